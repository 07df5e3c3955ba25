"""Streaming the rows of `classify` to standard output as a table, CSV, ECSV or JSON."""

import csv
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from ..classifier.results.indices import INDEX_COLUMNS
from ..classifier.results.result import COLUMNS, describe_column
from ..formats.spreadsheet import escape_formula
from .messages import replace_unprintable

TABLE_COLUMNS = (  # the default table has these and then "flags"
    "file",
    "name",
    "type",
    "spt",
    "spt_error",
    "luminosity_probability",
    "teff",
    "velocity",
    "snr",
)
_MAX_LINE_WIDTH = 120  # characters; a longer line of the default table is truncated
_ELLIPSIS = ".."


class ColumnStyle(NamedTuple):
    """The appearance of a column in the "table" format. A text column has no `number_format`."""

    heading: str
    width: int
    number_format: str = ""


_COLUMN_STYLES = {
    "name": ColumnStyle("name", 17),
    "catalogue": ColumnStyle("catalogue", 9),
    "type": ColumnStyle("type", 11),
    "spt": ColumnStyle("spt", 4, ".1f"),
    "spt_error": ColumnStyle("error", 5, ".1f"),
    "teff": ColumnStyle("teff", 5, ".0f"),
    "luminosity_probability": ColumnStyle("prob", 4, ".2f"),
    "velocity": ColumnStyle("km/s", 5, ".0f"),
    "snr": ColumnStyle("snr", 4, ".0f"),
    "nearest": ColumnStyle("nearest", 19),
}
_SYMBOLS_TO_ASCII = str.maketrans({"Å": "Angstrom", "µ": "u", "σ": " sigma", "×": "x", "±": "+/-"})


class RowWriter:
    """A context manager that writes rows in one `output_format`: "table", "csv", "ecsv" or "json".

    `metadata` is written only in ECSV. `column_widths` overrides the default widths of a table.
    """

    def __init__(
        self,
        output_format: str,
        columns: Sequence[str],
        metadata: Mapping[str, str] | None = None,
        column_widths: Mapping[str, int] | None = None,
    ) -> None:
        self.output_format = output_format
        self.columns = columns
        self.metadata = metadata or {}
        self.row_count = 0
        widths = column_widths or {}
        self.styles = {name: _get_column_style(name, widths.get(name)) for name in columns}
        self.has_card_columns = any(
            name not in COLUMNS and name not in INDEX_COLUMNS for name in columns
        )
        # The ECSV header declares each column's datatype. That of a header card depends on all its
        # values, so rows with cards are buffered until the end.
        self.buffered_rows: list[dict[str, Any]] = []
        self.csv_writer = csv.writer(sys.stdout, lineterminator="\n")

    def __enter__(self) -> Self:
        if self.output_format == "csv":
            self._write_csv_row(self.columns)
        elif self.output_format == "json":
            sys.stdout.write("[")
        elif self.output_format == "ecsv" and not self.has_card_columns:
            self._write_ecsv_header()
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self.output_format == "json":
            sys.stdout.write("\n]\n")
        elif self.output_format == "ecsv" and self.has_card_columns:
            self._write_ecsv_header()
            for row in self.buffered_rows:
                print(_format_ecsv_row(row.values()))

    def write_row(self, row: Mapping[str, Any]) -> None:
        """Write one row and flush it. A column that is missing from `row` is empty."""
        cells = {name: row.get(name) for name in self.columns}
        if self.output_format == "csv":
            self._write_csv_row(cells.values())
        elif self.output_format == "json":
            sys.stdout.write(",\n" if self.row_count else "\n")
            sys.stdout.write(json.dumps(cells))
        elif self.output_format == "ecsv":
            self._write_ecsv_row(cells)
        else:
            self._write_table_row(cells | {"type": row["mk"] or row["type"]})
        self.row_count += 1
        sys.stdout.flush()

    def _write_csv_row(self, values: Iterable[object]) -> None:
        self.csv_writer.writerow(map(_escape_csv_cell, values))

    def _write_ecsv_row(self, cells: dict[str, Any]) -> None:
        if cells["note"]:
            cells["note"] = cells["note"].translate(_SYMBOLS_TO_ASCII)
        if self.has_card_columns:
            self.buffered_rows.append(cells)
        else:
            print(_format_ecsv_row(cells.values()))

    def _write_ecsv_header(self) -> None:
        print("# %ECSV 1.0\n# ---\n# delimiter: ','\n# datatype:")
        for name in self.columns:
            column = describe_column(name, [row[name] for row in self.buffered_rows])
            attributes = {"name": name} | column._asdict()
            print(f"# - {_format_yaml_mapping(attributes)}")
        if self.metadata:
            print("# meta:")
            for key, text in self.metadata.items():
                print(f"#   {key}: {json.dumps(_escape_non_ascii(text))}")
        names = (name if name.isidentifier() else _format_ecsv_cell(name) for name in self.columns)
        print(",".join(names))

    def _write_table_row(self, cells: dict[str, Any]) -> None:
        if not self.row_count:
            self._write_table_line([style.heading for style in self.styles.values()])
        texts = []
        for name, style in self.styles.items():
            texts.append("" if cells[name] is None else format(cells[name], style.number_format))
        self._write_table_line(texts)

    def _write_table_line(self, cells: list[str]) -> None:
        """Write cells aligned to the column widths. The last cell is not padded."""
        padded_cells = []
        for name, cell in zip(self.columns[:-1], cells):
            style = self.styles[name]
            if name in ("file", "name"):  # these usually differ in their last characters
                cell = _truncate_start(cell, style.width)
            if style.number_format:
                padded_cells.append(cell.rjust(style.width))
            else:
                padded_cells.append(cell.ljust(style.width))
        line = replace_unprintable(" ".join([*padded_cells, cells[-1]]).rstrip())
        if len(line) > _MAX_LINE_WIDTH and self.columns == [*TABLE_COLUMNS, "flags"]:
            line = line[: _MAX_LINE_WIDTH - len(_ELLIPSIS)] + _ELLIPSIS
        print(line)


def _get_column_style(name: str, width: int | None) -> ColumnStyle:
    """Return a column's style, with `width` if given, and never narrower than its heading."""
    style = _COLUMN_STYLES.get(name, ColumnStyle(name, 10))
    return style._replace(width=max(width or style.width, len(style.heading)))


def _truncate_start(text: str, width: int) -> str:
    """Shorten `text` to at most `width` characters by replacing its start with ".."."""
    if len(text) <= width:
        return text
    suffix_length = width - len(_ELLIPSIS)
    return _ELLIPSIS + text[-suffix_length:].lstrip("/")  # "../" would read as a different path


def _escape_csv_cell(value: object) -> object:
    """Escape a string so that a spreadsheet does not evaluate it. Other values are unchanged."""
    if isinstance(value, str):
        return escape_formula(value, replace_unprintable(value))
    return value


def _escape_non_ascii(text: str) -> str:
    """Backslash-escape non-ASCII characters, so that the table can be converted to FITS."""
    return replace_unprintable(text).encode("ascii", "backslashreplace").decode()


def _format_yaml_mapping(values: Mapping[str, str]) -> str:
    """Format the non-empty values as a one-line YAML mapping."""
    entries = []
    for key, text in values.items():
        if text:
            ascii_text = _escape_non_ascii(text.translate(_SYMBOLS_TO_ASCII))
            entries.append(f"{key}: {json.dumps(ascii_text)}")
    return "{" + ", ".join(entries) + "}"


def _format_ecsv_row(values: Iterable[object]) -> str:
    return ",".join(map(_format_ecsv_cell, values))


def _format_ecsv_cell(value: object) -> str:
    """Format one value. Strings are always quoted: a file named #1 would start a comment."""
    if isinstance(value, str) and value:
        return '"' + _escape_non_ascii(value).replace('"', '""') + '"'
    return "" if value is None else str(value)
