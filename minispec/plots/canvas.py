"""Create figures and save them as image files.

pyplot is not used, so there is no global state, no window, and no figure to close.
"""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

lazy from matplotlib.figure import Figure

from ..formats.archive import FilePath
from ..formats.output import OutputKind, write_atomically
lazy from .figure import NotebookFigure

_MAX_DEFAULT_SIZE = 11  # inches, for the width and the height when `size` is None
_HEADER_SIZE = 1024  # bytes searched for the file signature


class ImageFormat(NamedTuple):
    """The properties of an image file format that `save_figure` needs."""

    signature: bytes  # regular expression that matches the start of a file
    source_field: str  # metadata key under which `source` is stored


IMAGE_FORMATS = {
    "png": ImageFormat(rb"\x89PNG", "Source"),
    "pdf": ImageFormat(rb"%PDF-", "Subject"),
    "svg": ImageFormat(rb"(?s)(?:<\?xml.*?)?<svg", "Source"),
}


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **subplots_kw: Any
) -> tuple[Figure, Any]:
    """Create a figure with a grid of axes and constrained layout.

    Parameters
    ----------
    rows, columns : int, default 1
        Shape of the grid.
    size : (float, float), optional
        Width and height in inches. By default each grows with the grid, up to 11.
    **subplots_kw
        Passed to `Figure.subplots`.

    Returns
    -------
    figure : Figure
    axes : Axes or ndarray of Axes
        As returned by `Figure.subplots`.
    """
    if not size:
        width = min(4 + 3 * columns, _MAX_DEFAULT_SIZE)
        height = min(2.5 + 1.5 * rows, _MAX_DEFAULT_SIZE)
        size = (width, height)
    figure = NotebookFigure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, **subplots_kw)


def save_figure(figure: Figure, path: FilePath, source: str | None = None) -> Figure:
    """Write a figure to an image file atomically, at 100 dpi.

    Parameters
    ----------
    figure : Figure
        The figure to save.
    path : str or path-like
        Output file. The suffixes ".pdf" and ".svg" select those formats; any other selects PNG.
    source : str, optional
        ASCII identifier of the plotted data, stored in the file's metadata. If it is given, only
        an image with the same `source` is replaced.

    Returns
    -------
    Figure
        `figure`, so that a notebook also displays it.

    Raises
    ------
    InputError
        If `path` is an existing, non-empty file that is not an image of the selected format, or
        any existing file without the given `source`.
    """
    image_format = _infer_image_format(path)
    metadata = {IMAGE_FORMATS[image_format].source_field: source} if source else {}
    with write_atomically(path, build_image_kind(image_format, source)) as file:
        figure.savefig(file, format=image_format, dpi=100, metadata=metadata)
    return figure


def build_image_kind(image_format: str, source: str | None) -> OutputKind:
    """Return the files that `save_figure` replaces, for a key of IMAGE_FORMATS and a `source`."""
    description = f"a {image_format.upper()} file"
    if source:
        description += f" from `{source}`"
    matches = partial(_is_image, image_format=image_format, source=source or "")
    return OutputKind(description, matches, includes_empty=not source)


def _infer_image_format(path: FilePath) -> str:
    """Return the key of IMAGE_FORMATS for the suffix of `path`; "png" for an unknown suffix."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    return suffix if suffix in IMAGE_FORMATS else "png"


def _is_image(path: Path, image_format: str, source: str) -> bool:
    """Return whether `path` is readable, has the format's signature and contains `source`."""
    with suppress(OSError), path.open("rb") as file:
        header = file.read(_HEADER_SIZE)
        if re.match(IMAGE_FORMATS[image_format].signature, header):
            return source.encode() in header + file.read()
    return False
