"""Parsing of a `file,type` list: its header row and its entries."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..spectra.errors import InputError
from .archive import FilePath
from .axis import ENCODING_MESSAGE
from .delimited import split_line
from .files import FITS_SIGNATURE, ZIP_SIGNATURE, has_signature, open_file, read_bounded_bytes
from .options import ReadOptions

# Canonical column name -> the pattern of its aliases, in lower case and without punctuation.
_COLUMN_ALIASES = {
    "file": r"file(?:name|path|s)?|path",
    "type": r"(?:mk|sp|spec|spectral)?(?:type|class)|spt|mk",
    "name": r"name|star|object",
    "spectrum_index": "spectrumindex",  # "index" alone is often the table's own row number
    "wavelength_unit": "wavelengthunit",
    "hdu": "hdu",
    "wavelength_column": "wavelengthcolumn",
    "flux_column": "fluxcolumn",
    "error_column": "errorcolumn",
    "minispec_type": "minispectype",  # the type that `inspect` proposed; it identifies its lists
}
_DELIMITERS = ";\t,| "
_BYTE_ORDER_MARK = "\ufeff"
_QUOTED_OR_COMMENT = re.compile(r'"[^"]*"|(?P<comment>[^\S\r\n]+#[^\S\r\n][^\r\n]*)')
_FILE_NAME = re.compile(r"[^#].*\.[A-Za-z]\w{1,4}")
_SPECTRUM_INDEX = re.compile(r"'?(?:(?P<digits>\d{1,12})(?:[.,]0+)?)?")  # spreadsheets: '3, 3.0
_UNDECODABLE_CHARACTER = re.compile("[\udc80-\udcff\ufffd]")
MAX_TITLE_LINES = 200
MAX_HEADER_LENGTH = 20_000


class Layout(NamedTuple):
    """The structure of a list.

    Attributes
    ----------
    start : int
        The index of the first line of data.
    delimiter : str
        The column delimiter; " " means any run of whitespace.
    column_names : list of str
        The column names as written.
    columns : dict of str to int
        The column index for each canonical name that is present.
    """

    start: int
    delimiter: str
    column_names: list[str]
    columns: dict[str, int]


class Row(NamedTuple):
    """One row of a list.

    Attributes
    ----------
    cells : list of str
        The unquoted cells.
    comment : str
        The trailing comment with its ` # `, or "".
    lines : range
        The indices of the lines that the row spans.
    """

    cells: list[str]
    comment: str
    lines: range


class Entry(NamedTuple):
    """The parsed values of one row.

    Attributes
    ----------
    row : Row
        The source row.
    file : Path
        The spectrum file, joined to the directory of the list.
    type : str
        The spectral type, not yet validated.
    name : str
        The name of the star, or "".
    spectrum_index : int or None
        The zero-based index of the spectrum in a file that contains several.
    options : ReadOptions
        The wavelength unit, and the HDU and the columns to read.
    is_reviewed : bool
        Whether `inspect` wrote the row, with a type of its own.
    """

    row: Row
    file: Path
    type: str
    name: str
    spectrum_index: int | None
    options: ReadOptions
    is_reviewed: bool

    @property
    def line_number(self) -> int:
        """The one-based number of the row's first line."""
        return self.row.lines.start + 1


def read_lines(path: FilePath) -> list[str]:
    """Read the lines of a text file losslessly.

    Parameters
    ----------
    path : str or os.PathLike
        The file to read.

    Returns
    -------
    list of str
        The lines with their line endings. `encode_lines` restores the original bytes.

    Raises
    ------
    InputError
        If the file is unreadable, binary or over the size limit.
    """
    with open_file(path) as file:
        if has_signature(file, FITS_SIGNATURE) or has_signature(file, ZIP_SIGNATURE):
            raise InputError("it is not a text file")
        data = read_bounded_bytes(file)
    return io.StringIO(data.decode(errors="surrogateescape"), newline="").readlines()


def encode_lines(lines: Sequence[str]) -> bytes:
    """Encode lines as the content of a file; the inverse of `read_lines`.

    Parameters
    ----------
    lines : sequence of str
        The lines with their line endings.

    Returns
    -------
    bytes
        UTF-8, with any bytes that `read_lines` could not decode restored.
    """
    return "".join(lines).encode(errors="surrogateescape")


def has_list_layout(path: FilePath) -> bool:
    """Return whether `path` is a readable text file with the layout of a `file,type` list."""
    try:
        return find_layout(read_lines(path)) is not None
    except InputError:
        return False


def find_layout(lines: Sequence[str]) -> Layout | None:
    """Detect the layout of a list, with or without a header row.

    Parameters
    ----------
    lines : sequence of str
        The lines of the file. Only the first `MAX_TITLE_LINES` are examined.

    Returns
    -------
    Layout or None
        None if `lines` are not a list.
    """
    first_lines = [_strip_line(line[:MAX_HEADER_LENGTH]) for line in lines[:MAX_TITLE_LINES]]
    return _find_layout_with_header(first_lines) or _find_layout_without_header(first_lines)


def _find_layout_with_header(lines: Sequence[str]) -> Layout | None:
    """Use the first line that names a file and a type column. Whitespace is tried last."""
    for delimiters in (_DELIMITERS.replace(" ", ""), " "):
        for index, line in enumerate(lines):
            for delimiter in delimiters:
                names = split_line(line, delimiter)
                columns = _find_columns(names)
                # When split at whitespace, a title may also contain the words "file" and "type".
                is_title = delimiter == " " and not all(map(_get_canonical_name, names))
                if "file" in columns and "type" in columns and not is_title:
                    return Layout(index + 1, delimiter, names, columns)
    return None


def _find_layout_without_header(lines: Sequence[str]) -> Layout | None:
    """Use the first line that has a file name followed by at least one more cell."""
    for index, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            first, *others = split_line(line, delimiter)
            if others and _FILE_NAME.fullmatch(first):
                return Layout(index, delimiter, ["file", "type"], {"file": 0, "type": 1})
    return None


def _strip_line(line: str) -> str:
    return line.removeprefix(_BYTE_ORDER_MARK).rstrip("\r\n")


def _normalize_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _get_canonical_name(cell: str) -> str | None:
    normalized = _normalize_name(cell)
    for name, aliases in _COLUMN_ALIASES.items():
        if re.fullmatch(aliases, normalized):
            return name
    return None


def _find_columns(names: list[str]) -> dict[str, int]:
    """Return the index for each canonical name, preferring `type`, then `Type`, then `SpType`."""
    candidates: dict[str, list[int]] = {}
    for index, cell in enumerate(names):
        if name := _get_canonical_name(cell):
            candidates.setdefault(name, []).append(index)
    columns = {}
    for name, indices in candidates.items():
        normalized = _normalize_name(name)
        exact = [index for index in indices if names[index] == name]
        equivalent = [index for index in indices if _normalize_name(names[index]) == normalized]
        columns[name] = (exact or equivalent or indices)[0]
    return columns


def read_entries(lines: Sequence[str], layout: Layout, directory: Path) -> Iterator[Entry]:
    """Parse the entries of a list, skipping comments, blank rows and repeated header rows.

    Parameters
    ----------
    lines : sequence of str
        The lines from `read_lines`.
    layout : Layout
        The layout from `find_layout`.
    directory : Path
        The directory to which the listed paths are relative.

    Yields
    ------
    Entry
        One per row of data.

    Raises
    ------
    InputError
        If a row is invalid. The message includes the line number.
    """
    canonical_header = [_get_canonical_name(cell) for cell in layout.column_names]
    for row in _parse_rows(lines, layout):
        is_header = [_get_canonical_name(cell) for cell in row.cells] == canonical_header
        if any(row.cells) and not is_header:
            yield _parse_entry(row, layout, directory)


def _parse_rows(lines: Sequence[str], layout: Layout) -> Iterator[Row]:
    """Yield the rows below the header row, skipping comment lines."""
    start = layout.start
    while start < len(lines):
        if _strip_line(lines[start]).lstrip(' \t"').startswith("#"):
            start += 1
            continue
        stop = start + _count_row_lines(lines, start, layout.delimiter)
        text, comment = _split_comment(_strip_line("".join(lines[start:stop])))
        yield Row(split_line(text, layout.delimiter), comment, range(start, stop))
        start = stop


def _count_row_lines(lines: Sequence[str], start: int, delimiter: str) -> int:
    """Count the lines of the row at `start`. Quoted cells span lines; unmatched quotes do not."""
    if '"' not in lines[start]:
        return 1
    remaining_lines = (lines[index] for index in range(start, len(lines)))
    reader = csv.reader(remaining_lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        next(reader)
    except csv.Error:
        return 1
    return reader.line_num


def _split_comment(text: str) -> tuple[str, str]:
    """Split `text` into the data and the comment, at the first ` # ` outside quotes."""
    for match in _QUOTED_OR_COMMENT.finditer(text):
        if match["comment"]:
            return text[: match.start()], match["comment"]
    return text, ""


def _parse_entry(row: Row, layout: Layout, directory: Path) -> Entry:
    location = f"line {row.lines.start + 1}"
    cells = _join_type_cells(row.cells, layout)
    column_count = len(layout.column_names)
    if any(cells[column_count:]):
        raise InputError(f"{location} has {len(cells)} values, expected {column_count}")
    values = dict.fromkeys(_COLUMN_ALIASES, "")
    values |= {name: cells[index] for name, index in layout.columns.items() if index < len(cells)}
    for name in ("file", "type"):
        if not values[name]:
            raise InputError(f"{location} has no {name}")
    if any(map(_UNDECODABLE_CHARACTER.search, values.values())):
        raise InputError(f"{location}: {ENCODING_MESSAGE}")
    index_match = _SPECTRUM_INDEX.fullmatch(values["spectrum_index"])
    if not index_match:
        raise InputError(
            f"{location}: spectrum_index must be a non-negative whole number, "
            f"got {values['spectrum_index'][:30]!r}"
        )
    hdu_match = _SPECTRUM_INDEX.fullmatch(values["hdu"])
    return Entry(
        row=row,
        file=directory / values["file"].replace("\\", "/"),  # accept Windows path separators
        type=" ".join(values["type"].split()),
        name=values["name"],
        spectrum_index=int(index_match["digits"]) if index_match["digits"] else None,
        options=ReadOptions(
            unit=values["wavelength_unit"],
            hdu=(hdu_match["digits"] or "") if hdu_match else values["hdu"],
            wavelength_column=values["wavelength_column"],
            flux_column=values["flux_column"],
            error_column=values["error_column"],
        ),
        is_reviewed=bool(values["minispec_type"]),
    )


def _join_type_cells(cells: list[str], layout: Layout) -> list[str]:
    """Join the extra cells of a whitespace-delimited row into its type, such as "G2 V"."""
    extra_count = len(cells) - len(layout.column_names)
    if layout.delimiter != " " or extra_count <= 0:
        return cells
    start = layout.columns["type"]
    stop = start + extra_count + 1
    return [*cells[:start], " ".join(cells[start:stop]), *cells[stop:]]
