"""Parsing of the numeric table in a text file: its delimiter, extent and number format."""

import csv
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..learn.arrays import FloatArray
from ..spectra.errors import InputError

COMMENT_PREFIXES = ("#", "%", "!", ";", "//", "\\")
SAMPLE_LINE_COUNT = 32
_MISSING_VALUE = re.compile(r"|-+|—|\.+|\?|\*+|#?n/?a|null|none|indef|masked|#\w+(?:/0)?[!?]", re.I)
_TRAILING_COMMENT = re.compile(r"(?:^|\s)#(?!N/A|\w+(?:/0)?[!?]).*")
# A thousands separator that cannot be a decimal separator: 4,080.5 or 4.080,5 or 4 080.
_GROUPED_NUMBER = re.compile(
    r"-?[1-9]\d{0,2}([,.'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+|(?<=['\s]\d{3}))"
)
_GROUPED_INTEGER = re.compile(r"-?(?:\d{1,3}|[1-9]\d{0,2}(?:[,.]\d{3})+)")  # 987, 1,234 or 1.234
# It starts like a number, but is no date or time: 1.2.3, 0.91* or <0.5.
_MALFORMED_NUMBER = re.compile(r"[<>~*(]?[-+]?\.?\d(?!\d*[-/:]\d).*")
_MARKED_NUMBER = re.compile(r"[<>~]?-?\d[\d.,]*(?:[eE][-+]?\d+)?[*:?]*")
_DECIMAL_NUMBER = re.compile(r"\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?")
MAX_ADJACENT_STEPS = 3  # a line this close to an end of the axis continues the table
_TRUNCATED_ROW = re.compile(r"\s*\d[-+\d.,;eE\s]*")


class NumericTable(NamedTuple):
    """The numeric table of a text file.

    Attributes
    ----------
    start : int
        The index of its first line.
    delimiter : str
        The column delimiter; " " means any run of whitespace.
    values : ndarray of shape (rows, columns)
        NaN for missing values and in non-numeric columns.
    parse_error : InputError or None
        The error for an invalid line, which is to be raised only if the file is a spectrum.
    """

    start: int
    delimiter: str
    values: FloatArray
    parse_error: InputError | None


class _Layout(NamedTuple):
    """The structure of a table, and the cells of the rows from which it was detected."""

    delimiter: str
    column_count: int
    numeric_columns: list[int]
    sample_rows: list[list[str]]


def split_line(line: str, delimiter: str) -> list[str]:
    """Split `line` into unquoted cells. The delimiter " " matches any run of whitespace."""
    if delimiter == " ":
        line = " ".join(line.split())
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def parse_number(cell: str, decimal_separator: str = ",") -> float | None:
    """Return the value of `cell`: NaN for a missing-value marker, None if it is not a number."""
    try:
        normalized = cell.replace(decimal_separator, ".").replace("−", "-").lstrip("'")
        return float(normalized.replace("D", "e").replace("d", "e"))  # Fortran's exponent
    except ValueError:
        return np.nan if _MISSING_VALUE.fullmatch(cell) else None


def parse_numeric_table(lines: Sequence[str]) -> NumericTable | None:
    """Locate and parse the table in `lines`; None if no sampled line has two numbers."""
    layout = _detect_layout(lines)
    if layout is None:
        return None
    start = next((index for index, line in enumerate(lines) if _is_data_row(line, layout)), 0)
    stop = len(lines)
    while stop > start and not _is_data_row(lines[stop - 1], layout):
        stop -= 1
    values, parse_error = _parse_rows(lines[start:stop], start, layout)
    if stop < len(lines) and _TRUNCATED_ROW.fullmatch(lines[stop]):
        parse_error = InputError(f"line {stop + 1} is incomplete: the file is truncated")
    outer_lines = (
        (range(start - 1, -1, -1), values[:2]),
        (range(stop, len(lines)), values[:-3:-1]),
    )
    for indices, end_rows in outer_lines:
        parse_error = parse_error or _check_adjacent_line(lines, indices, end_rows, layout)
    return NumericTable(start, layout.delimiter, values, parse_error)


def _check_adjacent_line(
    lines: Sequence[str], indices: range, end_rows: FloatArray, layout: _Layout
) -> InputError | None:
    """Return an error if the first line of text at `indices` is no title or footer, but a row.

    It is a row if its first number continues the `end_rows` (2, columns), the outermost first.
    """
    texts = ((index, lines[index].strip()) for index in indices)
    content = (item for item in texts if item[1] and not item[1].startswith(COMMENT_PREFIXES))
    index, text = next(content, (0, ""))
    if len(end_rows) < 2 or not layout.numeric_columns:
        return None
    column = layout.numeric_columns[0]
    cells = _extract_cells(text, layout.delimiter)
    # With whitespace as the delimiter, a word before the number is a cell of its own.
    is_shifted = layout.delimiter == " " and len(cells) == layout.column_count + 1
    match = _DECIMAL_NUMBER.search(" ".join(cells[column : column + 1 + is_shifted]))
    if len(cells) < 2 or not match:
        return None
    outer, inner = end_rows[:, column]
    step_count = (float(match[0].replace(",", ".")) - outer) / (outer - inner)
    if 0.5 < step_count <= MAX_ADJACENT_STEPS and (match.start() == 0 or _is_number(cells[-1])):
        return InputError(f"line {index + 1}: {text[:40]!r} is not a row of numbers")
    return None


def _extract_cells(line: str, delimiter: str) -> list[str]:
    """Split `line`, removing a trailing comment and unambiguous thousands separators."""
    cells = []
    for cell in split_line(_TRAILING_COMMENT.sub("", line), delimiter):
        match = _GROUPED_NUMBER.fullmatch(cell)
        cells.append(cell.replace(match[1], "") if match else cell)
    return cells


def _is_number(cell: str) -> bool:
    value = parse_number(cell)
    return value is not None and not math.isnan(value)


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(map(_is_number, cells))


def _detect_delimiter(line: str) -> str | None:
    """Return the delimiter between the numbers in `line`; None if it is not a data row."""
    if line.lstrip().startswith(COMMENT_PREFIXES):
        return None
    for delimiter in ";|\t ,":  # the comma is last, as it may be decimal: 3800,5 1,25
        if delimiter != " " and delimiter not in line:
            continue
        cells = _extract_cells(line, delimiter)
        if delimiter in "\t " and any(map(_has_delimiting_comma, cells)):
            continue
        if delimiter == "\t" and any(_count_numbers(cell.split()) > 1 for cell in cells):
            continue
        if _count_numbers(cells) >= 2:
            return delimiter
    return None


def _has_delimiting_comma(cell: str) -> bool:
    return "," in cell and (cell.endswith(",") or parse_number(cell) is None)


def _detect_layout(lines: Sequence[str]) -> _Layout | None:
    """Return the most common layout across the whole file, since a title can resemble data."""
    rows_by_format: dict[tuple[str, int], list[list[str]]] = {}
    stride = len(lines) // SAMPLE_LINE_COUNT + 1
    for line in reversed(lines[::stride]):  # reversed, so that the last layout wins a tie
        if delimiter := _detect_delimiter(line):
            cells = _extract_cells(line, delimiter)
            rows_by_format.setdefault((delimiter, len(cells)), []).append(cells)
    if not rows_by_format:
        return None
    delimiter, column_count = max(rows_by_format, key=lambda key: len(rows_by_format[key]))
    sample_rows = rows_by_format[delimiter, column_count]
    columns = enumerate(zip(*sample_rows))
    numeric_columns = [index for index, cells in columns if _is_numeric_column(cells)]
    return _Layout(delimiter, column_count, numeric_columns, sample_rows)


def _is_numeric_column(cells: Sequence[str]) -> bool:
    """Return whether most `cells` are numbers, valid or not, or several are and the rest empty."""
    number_count = sum(_is_number(cell) or bool(_MARKED_NUMBER.fullmatch(cell)) for cell in cells)
    has_text = any(parse_number(cell) is None for cell in cells)
    return number_count >= len(cells) / 2 or (number_count > 1 and not has_text)


def _is_data_row(line: str, layout: _Layout) -> bool:
    """Return whether `line` is a row of the table, valid or not."""
    cells = _extract_cells(line, layout.delimiter)
    numeric_cells = [cells[column] for column in layout.numeric_columns if column < len(cells)]
    if len(numeric_cells) < 2 or not _count_numbers(numeric_cells):
        return False
    # A malformed number is an error to report, whereas a word indicates a title or a footer.
    return all(
        parse_number(cell) is not None or _MALFORMED_NUMBER.fullmatch(cell)
        for cell in numeric_cells
    )


def _parse_rows(
    lines: Sequence[str], start: int, layout: _Layout
) -> tuple[FloatArray, InputError | None]:
    """Return the values (rows, columns) and the first error. `start` is the line offset."""
    grouped_columns = [
        column
        for column in layout.numeric_columns
        if _has_thousands_separator(column, lines, layout)
    ]
    decimal_separator = _detect_decimal_separator(layout, grouped_columns)
    if lines and len(layout.numeric_columns) == layout.column_count and not grouped_columns:
        has_decimal_commas = decimal_separator == ","
        normalized = [line.replace(",", ".") for line in lines] if has_decimal_commas else lines
        delimiter = None if layout.delimiter == " " else layout.delimiter
        try:
            return np.loadtxt(normalized, delimiter=delimiter, ndmin=2), None
        except ValueError:
            pass  # the slow path handles missing values and quotes, and locates an invalid line
    return _parse_rows_by_cell(lines, start, layout, grouped_columns, decimal_separator)


def _parse_rows_by_cell(
    lines: Sequence[str],
    start: int,
    layout: _Layout,
    grouped_columns: list[int],
    decimal_separator: str,
) -> tuple[FloatArray, InputError | None]:
    """Run the slow path of `_parse_rows`. `grouped_columns` have thousands separators."""
    table = np.full((len(lines), layout.column_count), np.nan)
    first_error = None
    for row, line in enumerate(lines):
        if line.lstrip().startswith(COMMENT_PREFIXES) and not _is_data_row(line, layout):
            continue
        cells = _extract_cells(line, layout.delimiter)
        cells += [""] * (layout.column_count - len(cells))
        for column in grouped_columns:
            cells[column] = re.sub("[,.]", "", cells[column])
        values = [
            parse_number(cells[column], decimal_separator) for column in layout.numeric_columns
        ]
        if None not in values and not any(cells[layout.column_count :]):
            table[row, layout.numeric_columns] = values
        elif first_error is None:
            first_error = _make_row_error(cells, values, layout, start + row + 1)
    is_empty = np.isnan(table).all(axis=1)
    return table[~is_empty], first_error


def _make_row_error(
    cells: list[str], values: list[float | None], layout: _Layout, line_number: int
) -> InputError:
    """Return the error for a row that has too many cells or a non-numeric cell."""
    if any(cells[layout.column_count :]):
        return InputError(
            f"line {line_number} has {len(cells)} values, expected {layout.column_count}"
        )
    cell = cells[layout.numeric_columns[values.index(None)]]
    return InputError(f"line {line_number}: {cell[:30]!r} is not a number")


def _detect_decimal_separator(layout: _Layout, grouped_columns: list[int]) -> str:
    columns = [column for column in layout.numeric_columns if column not in grouped_columns]
    text = "".join(row[column] for row in layout.sample_rows for column in columns)
    return "," if "," in text and "." not in text else "."


def _has_thousands_separator(column: int, lines: Sequence[str], layout: _Layout) -> bool:
    """Return whether `column` has 1,234 among integers, or is an axis like 4,000, 4,001, ..."""
    sample = [row[column] for row in layout.sample_rows if _is_number(row[column])]
    if not all(map(_GROUPED_INTEGER.fullmatch, sample)) or all(len(cell) < 3 for cell in sample):
        return False
    if column == 0 and all(re.match("[3-9],", cell) for cell in sample):
        return True
    rows = (_extract_cells(line, layout.delimiter) for line in lines)
    cells = [row[column] for row in rows if column < len(row) and _is_number(row[column])]
    if not all(map(_GROUPED_INTEGER.fullmatch, cells)):
        return False
    integers = [cell for cell in cells if cell.lstrip("-").isdigit()]
    has_separators = len(integers) < len(cells)
    return has_separators and any(int(cell) != 0 for cell in integers)  # decimals also have "0"
