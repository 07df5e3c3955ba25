"""Every tutorial runs from any directory and saves its figures, and its solutions pass."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from docs.extensions.solutions import TODO_LINE, read_solutions

ROOT = Path(__file__).parents[1]
TUTORIAL_DIRECTORY = ROOT / "tutorials"
TUTORIALS = sorted(TUTORIAL_DIRECTORY.glob("*.py"))


def insert_solutions(source, solutions):
    """Return the exercise section of `source`, with each TODO line replaced by its solution."""
    exercises = source[source.index("# ## Exercises") :]
    remaining = iter(solutions)
    return TODO_LINE.sub(lambda line: textwrap.indent(next(remaining), line[1]), exercises)


@pytest.mark.parametrize("tutorial", TUTORIALS, ids=lambda path: path.stem)
@pytest.mark.slow
def test_tutorial_saves_its_figures_and_exercises_pass_only_with_solutions(tutorial, tmp_path):
    source = tutorial.read_text()
    solutions = read_solutions(tutorial)
    # One process runs the unmodified tutorial, then its exercises again with the solutions.
    (tmp_path / tutorial.name).write_text(source + insert_solutions(source, solutions))
    process = subprocess.run(
        [sys.executable, "-W", "error", tutorial.name],
        cwd=tmp_path,
        # On a busy machine, BLAS threads spend their time waiting for each other.
        env=os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr) == (0, "")

    outcomes = re.findall(r"^Exercise \d: (passed|failed)", process.stdout, re.MULTILINE)
    assert len(solutions) in (2, 3)
    assert outcomes == ["failed"] * len(solutions) + ["passed"] * len(solutions), process.stdout

    saved_figures = {path.name for path in (tmp_path / "tutorial-output").glob("*.png")}
    assert saved_figures and saved_figures == set(re.findall(r'"(\w+\.png)"', source))


def test_readme_lists_every_tutorial_in_order_with_one_of_its_figures():
    readme = (TUTORIAL_DIRECTORY / "README.md").read_text()
    assert re.findall(r"\]\((\w+\.py)\)", readme) == [path.name for path in TUTORIALS]
    pictures = re.findall(r"\]\(pictures/(\w+\.png)\)", readme)
    assert pictures == sorted(path.name for path in (TUTORIAL_DIRECTORY / "pictures").iterdir())
    for tutorial, picture in zip(TUTORIALS, pictures, strict=True):
        assert picture in tutorial.read_text()
