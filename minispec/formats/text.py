"""Spectra in text files: detection of the format, and of the role and unit of each column."""

import re
from collections.abc import Sequence

import numpy as np

from ..learn.arrays import FloatArray
from ..spectra.errors import InputError, NotASpectrumError
from ..spectra.spectrum import Spectrum
from .astropy_tables import detect_ascii_format, parse_ascii_table
from .axis import ENCODING_MESSAGE
from .build import build_spectra
from .candidates import Column, apply_column_options, describe_columns, find_candidates
from .cards import Cards
from .columns import get_axis_role, infer_role, make_missing_column_error
from .delimited import COMMENT_PREFIXES, NumericTable, parse_numeric_table
from .options import ReadOptions
from .positions import describe_unnamed_columns, infer_missing_roles, make_default_names
from .preamble import ColumnHeader, find_column_header, parse_cards
from .record import Record
from .survey import Survey, apply_surveys
from .surveys import identify_surveys, load_surveys
from .tables import read_table

MAX_PREAMBLE_LINES = 1000
MAX_LINE_LENGTH = 2000
_UNDECODABLE_NUMBER = re.compile(r'[-\d\s.,;|"]*(?:\d\ufffd|\ufffd\d)')
_AXIS_COMMENT = re.compile("wave|lambda|medium", re.I)


def read_text(lines: Sequence[str], options: ReadOptions) -> list[Spectrum]:
    """Read the spectra in `lines`: a survey's own format, one of astropy's or delimited columns."""
    for survey in load_surveys():
        if table := survey.parse_text_table(lines):
            return build_spectra(read_table(table, options))
    if format_name := detect_ascii_format(lines):
        table = parse_ascii_table(lines, format_name)
        return build_spectra(read_table(table, options, infer_roles=format_name != "ecsv"))
    undecodable_lines = [line for line in lines if "\ufffd" in line]  # invalid UTF-8
    if any(map(_UNDECODABLE_NUMBER.match, undecodable_lines)):
        raise InputError(ENCODING_MESSAGE)
    try:
        return _read_delimited_text(lines, options)
    except InputError as error:
        if undecodable_lines:
            raise type(error)(f"{error}; {ENCODING_MESSAGE}") from None
        raise


def _read_delimited_text(lines: Sequence[str], options: ReadOptions) -> list[Spectrum]:
    table = parse_numeric_table(lines)
    if table is None or min(table.values.shape) < 2:
        raise _make_no_data_error(lines, table.parse_error if table else None)
    leading_lines = lines[: table.start][-MAX_PREAMBLE_LINES:]
    preamble = [line[:MAX_LINE_LENGTH] for line in leading_lines if line.strip(' \t,;"')]
    header = find_column_header(
        preamble, table.delimiter, table.values, options.column_names.values()
    )
    try:
        return build_spectra(_build_records(table, header, preamble, options))
    except InputError as error:
        if _has_spectrum_column(header.names) or not _is_mostly_prose(lines, table.values):
            raise
        raise NotASpectrumError(str(error)) from None


def _make_no_data_error(lines: Sequence[str], parse_error: InputError | None) -> InputError:
    """Return the error for text with fewer than two numeric rows, based on its first line."""
    first_line = lines[0][:MAX_LINE_LENGTH].lstrip("# ")
    names = [name.strip('" ') for name in re.split(r"[,;\t]", first_line)]
    if len(names) == 1:
        words = first_line.split()
        names = words if len(words) <= 3 else []
    roles = set(map(infer_role, names))
    if get_axis_role(roles) and "flux" in roles:
        message = "not a spectrum, or truncated: it has fewer than two rows of data"
        return parse_error or InputError(message)
    return make_missing_column_error(names if "flux" in names else [])


def _has_spectrum_column(names: Sequence[str]) -> bool:
    roles = set(map(infer_role, names))
    return "flux" in roles or bool(get_axis_role(roles))


def _is_mostly_prose(lines: Sequence[str], values: FloatArray) -> bool:
    """Return whether the `values` (rows, columns) are incidental, as in notes or a log."""
    if np.isnan(values[:, :2]).all(axis=0).any():
        return True
    content_lines = [
        line for line in lines if line.strip() and not line.lstrip().startswith(COMMENT_PREFIXES)
    ]
    return 2 * len(values) <= len(content_lines)


def _build_records(
    table: NumericTable, header: ColumnHeader, preamble: list[str], options: ReadOptions
) -> list[Record]:
    """Build a Record for each flux of `table`, with the cards in `preamble`. Raises InputError."""
    values = table.values
    may_have_decimal_commas = table.delimiter == "," and not header.names and values.shape[1] > 3
    if may_have_decimal_commas and _has_only_integers(values):
        raise InputError("commas seem to mark both decimals and columns: separate with semicolons")
    cards = Cards(parse_cards(preamble), options.unit)
    surveys = identify_surveys(cards, header.names)
    columns = _describe_text_columns(header.names, table, options, surveys)
    if table.parse_error is not None:
        raise table.parse_error
    axis_comments = " ".join(filter(_AXIS_COMMENT.search, preamble))
    records = []
    for candidate in find_candidates(columns, options, surveys):
        record = Record(candidate.select_arrays(list(values.T)), cards, header.names)
        axis_role = get_axis_role(candidate.positions)
        if not axis_role:
            raise make_missing_column_error(header.names)
        record.label = candidate.label
        record.flux_labels = _get_column_labels(header, candidate.positions["flux"])
        record.axis_label = " ".join(_get_column_labels(header, candidate.positions[axis_role]))
        record.axis_comments = axis_comments
        apply_surveys(record, surveys)
        records.append(record)
    return records


def _has_only_integers(values: FloatArray) -> bool:
    return bool((values[np.isfinite(values)] % 1 == 0).all())


def _get_column_labels(header: ColumnHeader, position: int) -> list[str]:
    """Return the column name and unit, omitting single letters such as the "M" of "M dwarf"."""
    labels = [row[position] for row in (header.names, header.units) if row]
    return [label for label in labels if len(label) > 1]


def _describe_text_columns(
    names: Sequence[str], table: NumericTable, options: ReadOptions, surveys: Sequence[Survey]
) -> list[Column]:
    """Return the columns with their roles: by name, or by position if `names` have no role."""
    arrays = list(table.values.T)
    selected_names = set(map(str.lower, options.column_names.values()))
    has_known_name = any(infer_role(name) or name.lower() in selected_names for name in names)
    may_be_title = table.delimiter == " " and not has_known_name
    default_names = make_default_names(len(arrays))
    if not names or may_be_title or list(names) == default_names:
        columns = describe_unnamed_columns(default_names, arrays, bool(options.wavelength_column))
    else:
        columns = describe_columns(names, surveys)
    columns = infer_missing_roles(apply_column_options(columns, options), arrays)
    has_numbers = [not np.isnan(values).all() for values in arrays]
    fluxes = [column for column in columns if column.role == "flux"]
    empty_fluxes = [flux for flux in fluxes if not has_numbers[flux.position]]
    if empty_fluxes == fluxes or options.flux_column:
        empty_fluxes = []
    # The unit of a FWHM is unknown.
    return [column for column in columns if column.role != "fwhm" and column not in empty_fluxes]
