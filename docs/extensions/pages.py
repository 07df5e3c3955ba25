"""Write docs/generated/: the Markdown files outside docs/, the lessons and the papers' reports."""

from pathlib import Path

import nbformat
from sphinx.application import Sphinx

from minispec.papers import PAPERS

from . import lessons, reports
from .links import format_sphinx_path, translate_links
from .paths import (
    CACHE_DIRECTORY,
    GENERATED_DIRECTORY,
    LESSON_PATTERN,
    MARKDOWN_PATTERNS,
    ROOT,
    find_page,
)

type Files = dict[Path, bytes]

ORPHAN_FRONT_MATTER = "---\norphan: true\n---\n"  # the page may be absent from every toctree


def generate_markdown_pages(app: Sphinx) -> Files:
    """Return a copy of each Markdown file outside docs/, with its links translated."""
    files = {}
    for pattern in MARKDOWN_PATTERNS:
        for path in ROOT.glob(pattern):
            text = translate_links(app.env, path.read_text(encoding="utf-8"), path)
            title = "" if text.startswith("# ") else f"# {path.stem}\n\n"
            files[find_page(path)] = (ORPHAN_FRONT_MATTER + title + text).encode()
    return files


def generate_lesson_pages(app: Sphinx) -> Files:
    """Return each lesson's page, and the notebook that it offers for download."""
    files = {}
    for script in sorted(ROOT.glob(LESSON_PATTERN)):
        page_path = find_page(script)
        download_path = GENERATED_DIRECTORY / "downloads" / page_path.name
        notebook = lessons.build_notebook(script)
        links = format_sphinx_path(download_path), format_sphinx_path(script)
        page = lessons.build_page(notebook, *links)
        for cell in page.cells:
            if cell.cell_type == "markdown":
                cell.source = translate_links(app.env, cell.source, script)
        files[download_path] = nbformat.writes(notebook).encode()
        files[page_path] = nbformat.writes(page).encode()
    return files


def generate_report_pages(app: Sphinx) -> Files:
    """Return each paper's page, with its figures and results.json."""
    files = {}
    output_directory = GENERATED_DIRECTORY / "reports"
    for paper in PAPERS:
        quick = app.config.quick_study and paper == "bailer-jones-1998"  # the other has one size
        study_directory = reports.run_study(paper, quick)
        html = (study_directory / "report.html").read_text(encoding="utf-8")
        files[output_directory / f"{paper}.md"] = reports.convert_report(
            html, paper, quick
        ).encode()
        for path in [*study_directory.glob("*.png"), study_directory / "results.json"]:
            files[output_directory / paper / path.name] = path.read_bytes()
    return files


def write_pages(app: Sphinx) -> None:
    """Update docs/generated/. An unchanged file keeps its timestamp, so Sphinx skips it."""
    files = generate_markdown_pages(app) | generate_lesson_pages(app) | generate_report_pages(app)
    for path, content in files.items():
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    for path in list(GENERATED_DIRECTORY.rglob("*.*")):
        if path not in files:
            path.unlink()


def set_notebook_output_directory(app: Sphinx) -> None:
    """Keep MyST-NB's intermediate files in the cache: by default they are put beside the site."""
    output_directory = str(CACHE_DIRECTORY / "notebook-outputs")
    app.env.mystnb_config = app.env.mystnb_config.copy(output_folder=output_directory)


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_config_value("quick_study", False, "env", bool)
    app.connect("builder-inited", write_pages, priority=400)  # before autosummary writes there
    app.connect("builder-inited", set_notebook_output_directory, priority=600)  # after MyST-NB
    return {"parallel_read_safe": True}
