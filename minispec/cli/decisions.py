"""The list that `inspect` writes: a CSV row for each spectrum whose type the user has decided."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..formats.files import prefix_errors
from ..formats.lists import Entry, Layout, Row, encode_lines, find_layout, read_entries, read_lines
from ..formats.options import ReadOptions
from ..formats.output import require_writable, write_atomically
from ..spectra.errors import InputError
from ..spectra.mk import parse_type

COLUMNS = ("file", "type", "spectrum_index", "wavelength_unit", "minispec_type")
# These are added to a list when a decision first needs them.
SELECTION_COLUMNS = ("hdu", "wavelength_column", "flux_column", "error_column")
_INVALID_LIST_MESSAGE = "it is not a list that inspect wrote: choose another --output"


class SpectrumKey(NamedTuple):
    """The identity of a spectrum, which is equal for all paths that resolve to its file."""

    real_path: str
    spectrum_index: int  # 0 in a file with one spectrum


class ReviewItem(NamedTuple):
    """A reference to one spectrum under review."""

    file: str  # the path as given
    spectrum_index: int | None  # None in a file with one spectrum
    name: str
    key: SpectrumKey


class DecisionList:
    """The list file and its types. Rows, columns and comments that the user added are preserved."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path.resolve()
        self.options = options
        self.types: dict[SpectrumKey, str] = {}
        self._resolve_path = cache(os.path.realpath)  # each decision resolves every row's path
        with prefix_errors(path):
            lines, layout = self._read_list()
            for entry in read_entries(lines, layout, self.path.parent):
                with prefix_errors(f"line {entry.line_number}"):
                    parse_type(entry.type)  # raises InputError for an invalid type
                if self._has_same_selection(entry):
                    self.types[self._make_key(entry)] = entry.type
        require_writable(self.path)

    def count_decided(self, items: Iterable[ReviewItem]) -> int:
        """Count the items that have a type in the list."""
        return sum(item.key in self.types for item in items)

    def record_type(self, item: ReviewItem, user_type: str, minispec_type: str) -> None:
        """Write the row of `item` to disk, replacing earlier ones. An empty `user_type` deletes it.

        `minispec_type` is the classifier's result, which is stored beside the user's decision.
        """
        lines, layout = self._read_list()
        if user_type:
            lines, layout = _add_columns(lines, layout, self._get_selection(), self.path.parent)
        entries = read_entries(lines, layout, self.path.parent)
        previous_rows = [
            entry.row
            for entry in entries
            if self._make_key(entry) == item.key and self._has_same_selection(entry)
        ]
        line_ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
        lines = _remove_rows(lines, previous_rows)
        if not lines[-1].endswith(("\r", "\n")):
            lines[-1] += line_ending
        if user_type:
            parse_type(user_type)  # raises InputError for an invalid type
            values = self._build_row_values(item, user_type, minispec_type)
            lines.append(_format_row(values, previous_rows, layout) + line_ending)
        with write_atomically(self.path) as output_file:
            output_file.write(encode_lines(lines))
        if user_type:
            self.types[item.key] = user_type
        else:
            self.types.pop(item.key, None)

    def _read_list(self) -> tuple[list[str], Layout]:
        """Read the file's current lines: the user or another window may have changed them."""
        lines = [",".join(COLUMNS) + "\n"]
        if self.path.exists() and self.path.stat().st_size:
            try:
                lines = read_lines(self.path)
            except InputError as error:
                raise InputError(f"{error}; {_INVALID_LIST_MESSAGE}") from None
        layout = find_layout(lines)
        if not layout or layout.delimiter == " " or not set(COLUMNS) <= set(layout.columns):
            raise InputError(_INVALID_LIST_MESSAGE)
        return lines, layout

    def _get_selection(self) -> dict[str, str]:
        """Return the value of each of SELECTION_COLUMNS whose option was given."""
        values = {name: getattr(self.options, name) for name in SELECTION_COLUMNS}
        return {name: value for name, value in values.items() if value}

    def _has_same_selection(self, entry: Entry) -> bool:
        """Return whether `entry` is of the same HDU and flux column, which its index refers to."""
        return all(
            getattr(entry.options, name).lower() == getattr(self.options, name).lower()
            for name in ("hdu", "flux_column")
        )

    def _make_key(self, entry: Entry) -> SpectrumKey:
        return SpectrumKey(self._resolve_path(str(entry.file)), entry.spectrum_index or 0)

    def _build_row_values(
        self, item: ReviewItem, user_type: str, minispec_type: str
    ) -> dict[str, str]:
        return self._get_selection() | {
            "file": self._format_path(Path(item.file)),
            "type": user_type,
            "spectrum_index": "" if item.spectrum_index is None else str(item.spectrum_index),
            "wavelength_unit": self.options.unit,
            "minispec_type": minispec_type,
        }

    def _format_path(self, file: Path) -> str:
        """Return the path relative to the list's directory, or absolute if that is impossible."""
        path = file.parent.resolve() / file.name
        try:
            path = Path(os.path.relpath(path, self.path.parent))
        except ValueError:  # Windows: the file is on another drive
            path = path.absolute()
        text = path.as_posix()
        if not text.isprintable() or "\\" in text or text != text.rstrip():
            raise InputError("a list cannot store this file's name: rename the file")
        if text[0].isalpha() or text.startswith(("../", "/")):
            return text
        return f"./{text}"  # otherwise a name such as =1 or #1 is read as a formula or comment


def _add_columns(
    lines: list[str], layout: Layout, names: Iterable[str], directory: Path
) -> tuple[list[str], Layout]:
    """Return the list with an empty column appended for each of `names` that it lacks."""
    missing = [name for name in names if name not in layout.columns]
    if not missing:
        return lines, layout
    rows = [entry.row for entry in read_entries(lines, layout, directory)]
    lines = lines.copy()
    header_index = layout.start - 1
    lines[header_index] = _append_cells(lines[header_index], missing, "", layout.delimiter)
    for row in rows:
        empty_cells = [""] * (len(layout.column_names) + len(missing) - len(row.cells))
        index = row.lines[-1]
        lines[index] = _append_cells(lines[index], empty_cells, row.comment, layout.delimiter)
    new_columns = {name: index for index, name in enumerate(missing, len(layout.column_names))}
    column_names = [*layout.column_names, *missing]
    return lines, layout._replace(column_names=column_names, columns=layout.columns | new_columns)


def _append_cells(line: str, cells: list[str], comment: str, delimiter: str) -> str:
    """Insert `cells` before the trailing `comment` and the line ending of `line`."""
    content = line.rstrip("\r\n").removesuffix(comment)
    return delimiter.join([content, *cells]) + line[len(content) :]


def _remove_rows(lines: Sequence[str], rows: Sequence[Row]) -> list[str]:
    """Return `lines` without the lines that `rows` span."""
    removed_indices = {index for row in rows for index in row.lines}
    return [line for index, line in enumerate(lines) if index not in removed_indices]


def _format_row(values: dict[str, str], previous_rows: Sequence[Row], layout: Layout) -> str:
    """Format `values` as a CSV row, keeping the user's cells and comment from `previous_rows`."""
    cells = [""] * len(layout.column_names)
    comment = ""
    for row in previous_rows:
        comment = row.comment or comment
        for index, cell in enumerate(row.cells[: len(cells)]):
            cells[index] = cell or cells[index]
    for name, index in layout.columns.items():
        if name in values or name in SELECTION_COLUMNS:
            cells[index] = values.get(name, "")
    needs_quotes = any("#" in cell for cell in cells)  # an unquoted "#" could start a comment
    buffer = io.StringIO()
    writer = csv.writer(
        buffer,
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_ALL if needs_quotes else csv.QUOTE_MINIMAL,
    )
    writer.writerow(cells)
    return buffer.getvalue().removesuffix("\r\n") + comment
