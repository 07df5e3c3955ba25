"""The README and the docs: examples run, links resolve, and listed facts match the code."""

import inspect
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from held_out import load_test_stars, save_text

import minispec
from docs.extensions.equations import convert_to_latex, find_equations
from minispec.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture
def example_directory(tmp_path, monkeypatch):
    """Create the input files of the examples in a temporary working directory."""
    from astropy.io import fits

    monkeypatch.chdir(tmp_path)
    Path("night").mkdir()
    save_text("night/star.txt")
    stars = load_test_stars().select(slice(60))
    fits.writeto("star.fits", stars.flux[0], fits.Header({"CRVAL1": 3540.5, "CDELT1": 0.9}))
    for name, indices in (("mine.csv", range(40)), ("others.csv", range(40, 60))):
        for i in indices:
            np.savetxt(f"{i}.txt", np.column_stack([stars.wavelength, stars.flux[i]]), "%.4f")
        rows = "".join(f"{i}.txt,{stars.sptype[i]}\n" for i in indices)
        Path(name).write_text("file,type\n" + rows)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
@pytest.mark.usefixtures("fast_training")
def test_examples_run(page, example_directory):
    lines = [line for block in extract_code_blocks(page, "sh") for line in block.splitlines()]
    # The Bailer-Jones study takes minutes; tests/papers runs it at reduced size.
    for line in lines:
        if line.startswith("minispec ") and "bailer-jones" not in line and "--train" not in line:
            assert main(shlex.split(line, comments=True)[1:]) == 0, line
    namespace = {}
    for block in extract_code_blocks(page, "python"):
        exec(block, namespace)


@pytest.mark.parametrize(
    "page",
    [*PAGES, *sorted(ROOT.glob("docs/algorithms/*.md")), ROOT / "tutorials/README.md"],
    ids=lambda page: page.name,
)
def test_relative_links_resolve(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_readme_line_counts_are_current():
    counts = re.findall(r"\]\((minispec/\S+\.py)\) \| (\d+) \|", PAGES[0].read_text())
    assert len(counts) >= 4
    for file, documented_count in counts:
        line_count = len((ROOT / file).read_text().splitlines())
        assert line_count == pytest.approx(int(documented_count), abs=10)


def test_every_public_name_has_a_docstring_and_a_reference_entry():
    reference = (ROOT / "docs/reference.md").read_text()
    for name in minispec.__all__:
        assert inspect.getdoc(getattr(minispec, name)), name
        assert re.search(rf"`{name}\b", reference), name


@pytest.mark.parametrize(
    ("docstring", "left_side", "expected_latex"),
    [
        ("  y   = x̄ + Σ_{k<=r} a_k    eq. 3", "y", r"y = \bar{x} + \sum _{k\le r} a_k"),
        ("z = W a,   a = f(z)    forward", "z", r"z = W a,\; a = f(z)"),
        ("S = Σ ω_ki P,  with Σ ω = 1", "S", r"S = \sum  ω_{ki} P"),
        ("Compute ε = σ68 / √(2M), the error.", "ε", r"ε = σ_{68} / \sqrt{2M}"),
        ("|p|² = p·p is a dot product.", "|p|²", r"|p|^2 = p\cdot p"),
        ("The rule:  Δw = -gain exp g.", "Δw", r"Δw = -\text{gain} \exp g"),
    ],
)
def test_docstring_equation_is_typeset_without_its_description(
    docstring, left_side, expected_latex
):
    [equation] = find_equations(docstring, left_side)
    assert convert_to_latex(equation) == expected_latex
