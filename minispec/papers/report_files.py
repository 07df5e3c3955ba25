"""The files of a study: their names, and how one from an earlier run is identified.

Each file records its own source, so those of an interrupted run are identified too.
"""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..formats.output import OutputKind
from ..plots.canvas import build_image_kind

PAGE_NAME = "report.html"
RESULTS_NAME = "results.json"
_FIGURE_PATTERN = "figure-[0-9][0-9].png"


def format_figure_name(number: int) -> str:
    """Return the filename of the paper's figure `number`."""
    return f"figure-{number:02}.png"


def list_filenames(parts: Iterable[str]) -> list[str]:
    """Return the names of the files that are written for `parts`, such as "figure-2"."""
    figures = [part for part in parts if part.startswith("figure-")]
    numbers = [int(figure.removeprefix("figure-")) for figure in figures]
    return [RESULTS_NAME, PAGE_NAME, *map(format_figure_name, numbers)]


def format_source(paper: str, filename: str) -> str:
    """Return the identifier that a figure or the page stores. A renamed copy does not match it."""
    return f"minispec reproduce {paper}: {filename}"


def build_file_kind(paper: str, filename: str) -> OutputKind:
    """Return the kind that matches only a `filename` that a run of `paper` wrote."""
    description = f"from a run of {paper}"
    source = format_source(paper, filename)
    if filename == RESULTS_NAME:
        return OutputKind(description, lambda path: read_results(path).get("paper") == paper)
    if filename == PAGE_NAME:
        return OutputKind(description, lambda path: source.encode() in path.read_bytes())
    return build_image_kind("png", source)._replace(description=description)


def read_results(path: Path) -> dict[str, Any]:
    """Read a results.json. Returns {} if it is missing, unreadable or not a JSON object."""
    results = None
    with suppress(OSError, ValueError):
        results = json.loads(path.read_bytes())
    return results if isinstance(results, dict) else {}


def delete_stale_figures(directory: Path, paper: str, current_names: Collection[str]) -> None:
    """Delete the figures of earlier runs of `paper` whose names are not in `current_names`."""
    for path in directory.glob(_FIGURE_PATTERN):
        is_stale = path.name not in current_names and path.is_file()
        if is_stale and build_file_kind(paper, path.name).matches(path):
            path.unlink()
