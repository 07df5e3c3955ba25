"""The files of the built site: links resolve, nothing is remote, and no content is missing."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest

import minispec
from docs.extensions.solutions import read_solutions
from minispec.papers import PARTS

ROOT = Path(__file__).parents[2]
TUTORIALS = sorted((ROOT / "tutorials").glob("*.py"))


def resolve_url(origin, url):
    """Return the file that the relative `url` in the file `origin` refers to."""
    path = unquote(urlsplit(url).path)
    return (origin.parent / path).resolve() if path else origin


def test_internal_links_and_anchors_resolve(site_directory, documents):
    ids = {path: {tag["id"] for tag in page.find_all(id=True)} for path, page in documents.items()}
    broken_links = []
    for path, document in documents.items():
        for url in {tag["href"] for tag in document.find_all(href=True)}:
            if urlsplit(url).scheme in ("http", "https"):
                continue
            target = resolve_url(path, url)
            anchor = unquote(urlsplit(url).fragment)
            is_in_site = target.is_file() and target.is_relative_to(site_directory)
            if not is_in_site or (anchor and anchor not in ids[target]):
                broken_links.append((path, url))
    assert not broken_links


def test_scripts_stylesheets_images_and_fonts_are_local_files(site_directory, documents):
    resources = []
    for path, document in documents.items():
        resources += [(path, tag["src"]) for tag in document.find_all(src=True)]
        resources += [(path, tag["href"]) for tag in document.find_all("link")]
    for path in site_directory.rglob("*.css"):
        urls = re.findall(r"""(?:url\(|@import +(?!url))["']?([^"')]+)""", path.read_text("utf-8"))
        resources += [(path, url) for url in urls if not url.startswith("data:")]
    assert any(url.endswith(".ttf") for _, url in resources)
    for path, url in resources:
        assert not urlsplit(url).netloc and resolve_url(path, url).is_file(), (path, url)


@pytest.mark.parametrize("tutorial", TUTORIALS, ids=lambda path: path.stem)
def test_lesson_has_its_outputs_equations_solutions_and_downloads(
    tutorial, site_directory, documents
):
    path = site_directory / "generated/tutorials" / f"{tutorial.stem}.html"
    article = documents[path].article
    source = tutorial.read_text("utf-8")
    solutions = read_solutions(tutorial)

    assert len(article.select(".cell_output img")) == source.count("plots.save_figure(")
    assert len(article.select(".equation math")) == source.count("$$") // 2
    assert not re.search(r"[$\\]", "".join(paragraph.text for paragraph in article.select("p")))
    assert not article.select(".stderr")
    outputs = "".join(output.text for output in article.select(".cell_output"))
    assert len(re.findall(r"Exercise \d: failed", outputs)) == len(solutions)
    assert [block.text.rstrip() for block in article.select("details pre")] == solutions

    downloads = article.select("a.download")
    notebook_path, script_path = (resolve_url(path, link["href"]) for link in downloads)
    assert script_path.read_text("utf-8") == source
    notebook = nbformat.read(notebook_path, as_version=4)
    nbformat.validate(notebook)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert len(code_cells) == source.count("# %%\n")
    assert all(cell.source in source and cell.execution_count for cell in code_cells)


@pytest.mark.parametrize("paper", PARTS)
def test_report_has_every_figure_and_table(paper, site_directory, documents):
    article = documents[site_directory / "generated/reports" / f"{paper}.html"].article
    captions = " ".join(title.text for title in article.select("figcaption b"))
    for part in PARTS[paper]:
        if match := re.fullmatch(r"(table|figure)-(\d+)", part):
            assert re.search(rf"{match[1].title()}(s|s \d+ and)? {match[2]}\b", captions), part
    figure_count = sum(part.startswith("figure-") for part in PARTS[paper])
    assert len(article.select("figure img")) == figure_count


@pytest.mark.parametrize("name", minispec.__all__)
def test_public_name_has_an_api_page_that_links_to_its_definition(name, site_directory, documents):
    path = site_directory / "generated/api" / f"minispec.{name}.html"
    url = documents[path].find(id=f"minispec.{name}").select_one("a:has(.viewcode-link)")["href"]
    line = documents[resolve_url(path, url)].find(id=urlsplit(url).fragment)
    assert re.match(rf" *\d+(@|(def|class) {name}\b)", line.text)
