"""The directories that the build reads and writes."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DOCS_DIRECTORY = ROOT / "docs"
TUTORIAL_DIRECTORY = ROOT / "tutorials"
GENERATED_DIRECTORY = DOCS_DIRECTORY / "generated"  # Sphinx reads only pages under docs/
CACHE_DIRECTORY = ROOT / "build" / "manual"

# Glob patterns of the files outside docs/ that become pages.
MARKDOWN_PATTERNS = ["*.md", "assignments/*.md", "tutorials/*.md", "minispec/data/*.md"]
LESSON_PATTERN = "tutorials/*.py"


def find_page(path: Path) -> Path | None:
    """Return the file under docs/ that renders the file `path`, or None if it is not a page."""
    relative_path = path.relative_to(ROOT)
    if path.is_relative_to(DOCS_DIRECTORY) and path.suffix == ".md":
        return path
    if any(relative_path.full_match(pattern) for pattern in MARKDOWN_PATTERNS):
        return GENERATED_DIRECTORY / relative_path
    if relative_path.full_match(LESSON_PATTERN):
        return GENERATED_DIRECTORY / relative_path.with_suffix(".ipynb")
    return None
