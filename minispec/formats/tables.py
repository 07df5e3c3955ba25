"""Records from tables: one row per pixel, or one row per spectrum with an array in each cell."""

import re
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from ..learn.arrays import AnyArray, FloatArray
from ..spectra.errors import InputError, NotASpectrumError
from .axis import check_pixel_count
from .binary_table import read_plain_rows
from .candidates import Candidate, Column, apply_column_options, describe_columns, find_candidates
from .cards import Cards, extract_row_cards
from .columns import AXIS_ROLES, get_axis_role, infer_role_from_ucd, make_missing_column_error
from .options import ReadOptions
from .positions import describe_unnamed_columns, infer_missing_roles
from .record import Record
from .survey import apply_surveys
from .surveys import identify_surveys

MAX_COLUMNS = 999  # of a FITS table
_ALL_AXIS_ROLES = (*AXIS_ROLES, "in_air", "in_vacuum")


def read_fits_table(
    hdu: Any, primary: Cards, options: ReadOptions, file: IO[bytes] | None = None
) -> list[Record]:
    """Read a table HDU, from `file` if it is unmodified. `primary` is the primary header."""
    cards = primary.override_with(hdu.header)
    row_count = cards.get_value("NAXIS2")
    column_count = cards.get_value("TFIELDS")
    if not isinstance(row_count, int) or not isinstance(column_count, int):
        raise InputError(f"damaged table: NAXIS2 is {row_count!r} and TFIELDS is {column_count!r}")
    check_pixel_count(row_count)
    names = [cards.get_text(f"TTYPE{n}") for n in range(1, min(column_count, MAX_COLUMNS) + 1)]
    rows = read_plain_rows(file, hdu, cards) if file else None

    def get_column(position: int) -> AnyArray:
        return _read_fits_column(hdu, position) if rows is None else rows[f"f{position}"]

    return _build_records(names, get_column, cards, hdu, options)


def _read_fits_column(hdu: Any, position: int) -> AnyArray:
    """Return the values of the column at `position`, with NaN for its TNULL value."""
    values: AnyArray = hdu.data.field(position)
    null = hdu.columns[position].null
    if null is None:
        return values
    raw_values = np.asarray(hdu.data)[hdu.data.dtype.names[position]]
    if raw_values.dtype.kind not in "iu":
        return values
    return np.where(raw_values == null, np.nan, values)


def read_table(table: Any, options: ReadOptions, infer_roles: bool = False) -> list[Record]:
    """Read an astropy Table, a data frame, an Arrow table, a structured array or a dict.

    With `infer_roles`, a column of unknown name is the axis or the flux if no other can be.
    """
    if hasattr(table, "isna") and table.index.name:  # pandas, indexed by wavelength
        table = table.reset_index()
    if hasattr(table, "schema"):  # polars or pyarrow
        names = getattr(table, "column_names", None) or table.columns
        table = {name: np.asarray(table[name]) for name in names}
    keys = list(table.keys() if hasattr(table, "keys") else table.dtype.names)

    def get_column(position: int) -> Any:
        # The names of a pandas DataFrame need not be unique.
        return table.iloc[:, position] if hasattr(table, "isna") else table[keys[position]]

    cards = _build_table_cards(table, list(map(get_column, range(len(keys)))), options.unit)
    return _build_records(list(map(str, keys)), get_column, cards, table, options, infer_roles)


def _build_table_cards(table: Any, columns: list[Any], unit: str) -> Cards:
    """Convert the metadata of `table` and of its `columns` to FITS keywords."""
    meta = table.meta if hasattr(table, "colnames") else getattr(table, "attrs", {})
    column_cards: dict[str, str | None] = {}
    for n, column in enumerate(columns, 1):
        info = getattr(column, "info", None)
        column_cards[f"TUNIT{n}"] = str(getattr(column, "unit", None) or "")
        column_cards[f"TCOMM{n}"] = getattr(info, "description", None)
        if ucd := (getattr(info, "meta", None) or {}).get("ucd"):
            column_cards[f"TUCD{n}"] = ucd
    name_card = Cards({"OBJECT": meta.get("name", meta.get("NAME"))}, unit)
    return name_card.override_with(meta).override_with(column_cards)


def _build_records(
    names: list[str],
    get_column: Callable[[int], Any],
    cards: Cards,
    table: Any,
    options: ReadOptions,
    infer_roles: bool = False,
) -> list[Record]:
    """Build a Record for each flux of any kind of table. `get_column` takes a position."""
    surveys = identify_surveys(cards, names)
    columns = _add_roles_from_ucds(describe_columns(names, surveys), cards)
    is_unnamed = len(names) > 1 and all(re.fullmatch(r"(?:col)?\d+", name) for name in names)
    if is_unnamed or infer_roles:
        all_arrays = np.broadcast_arrays(*(_to_float_array(get_column(n)) for n, *_ in columns))
    if is_unnamed:
        columns = describe_unnamed_columns(names, all_arrays, bool(options.wavelength_column))
    columns = apply_column_options(columns, options)
    if infer_roles:
        columns = infer_missing_roles(columns, all_arrays)

    arrays = {}
    if any(column.role == "flux" for column in columns):
        used = [column for column in columns if column.role not in (None, "other", "pixel")]
        arrays = {column: _to_float_array(get_column(column.position)) for column in used}
        unusable = _find_unusable_columns(arrays, cards)
        columns = [column for column in columns if column not in unusable]
    arrays_by_position = {column.position: values for column, values in arrays.items()}
    records = []
    # Without a candidate, a survey may still know the table and the reason why it is unusable.
    for candidate in find_candidates(columns, options, surveys) or [Candidate({}, "")]:
        record = Record({}, cards, names, table=table, label=candidate.label)
        if candidate.positions:
            _add_arrays(record, candidate, arrays_by_position)
            _add_column_metadata(record, candidate)
        apply_surveys(record, surveys)
        _validate_record(record)
        records.append(record)
    return records


def _add_roles_from_ucds(columns: list[Column], cards: Cards) -> list[Column]:
    """Give a column of unknown name the role of its UCD, if no column has that role by name."""
    named_roles = {column.role for column in columns}
    described = []
    for column in columns:
        role = column.role or infer_role_from_ucd(cards.get_text(f"TUCD{column.position + 1}"))
        described.append(column if role in named_roles else column._replace(role=role))
    return described


def _find_unusable_columns(arrays: dict[Column, FloatArray], cards: Cards) -> set[Column]:
    """Return the columns of text, of scalars beside array cells, and of a FWHM that is not in Å."""
    flux_ndim = max(values.ndim for column, values in arrays.items() if column.role == "flux")
    axis_ndim = max(
        (values.ndim for column, values in arrays.items() if column.role in AXIS_ROLES), default=0
    )
    unusable = set()
    for column, values in arrays.items():
        unit = cards.get_text(f"TUNIT{column.position + 1}") if column.role == "fwhm" else "ang"
        expected_ndim = axis_ndim if column.role in AXIS_ROLES else flux_ndim
        if values.ndim < min(expected_ndim, 2) or not unit.lower().startswith("ang"):
            unusable.add(column)
    return unusable


def _add_arrays(record: Record, candidate: Candidate, arrays: dict[int, FloatArray]) -> None:
    """Add the axis, the arrays with the shape of the flux, and any per-row cards to `record`."""
    columns = {role: arrays[position] for role, position in candidate.positions.items()}
    flux = columns["flux"]
    axis = columns.get(get_axis_role(columns) or "")
    # specutils writes several spectra as one row per pixel, with an array in each flux cell.
    is_transposed = flux.ndim == 2 and axis is not None and axis.shape == flux.shape[:1] != (1,)
    for role, values in columns.items():
        values = np.squeeze(values)
        if role in _ALL_AXIS_ROLES or values.shape == np.squeeze(flux).shape:
            record.arrays[role] = values.T if is_transposed else values
    has_spectrum_per_row = flux.ndim > 1 and flux.size > len(flux) and not is_transposed
    if has_spectrum_per_row:
        record.row_cards = extract_row_cards(record.table)


def _add_column_metadata(record: Record, candidate: Candidate) -> None:
    """Set the flux label and the axis fields of `record` from the cards of their columns."""
    cards = record.cards
    n = candidate.positions["flux"] + 1
    record.flux_labels = (record.names[n - 1], cards.get_text(f"TUNIT{n}"))
    if axis_role := get_axis_role(candidate.positions):
        n = candidate.positions[axis_role] + 1
        record.axis_label = f"{record.names[n - 1]} {cards.get_text(f'TUNIT{n}')}"
        record.axis_comments = f"{cards.get_comment(f'TTYPE{n}')} {cards.get_text(f'TCOMM{n}')}"
        # specutils keeps the CTYPE1 of an image in the primary header of the table that it writes.
        axis_types = map(cards.get_text, (f"TUCD{n}", f"TCTYP{n}", "CTYPE1"))
        record.axis_type = next(filter(None, axis_types), "")


def _validate_record(record: Record) -> None:
    axis_role = get_axis_role(record.arrays)
    if not axis_role:
        raise make_missing_column_error(record.names)
    if record.arrays["flux"].ndim not in (1, 2) or not record.arrays[axis_role].ndim:
        raise NotASpectrumError(
            "not a spectrum: its wavelengths and fluxes are not arrays of numbers"
        )


def _to_float_array(values: Any) -> FloatArray:
    """Convert a column to float64 with NaN where masked; a scalar NaN if it is not numeric."""
    try:
        if hasattr(values, "isna") and not np.ndim(values.iloc[0]):  # pandas
            values = values.to_numpy(float, na_value=np.nan)
        elif getattr(values, "dtype", None) == "O":  # variable-length arrays
            values = np.ma.stack(list(values))
        numbers = np.array(values, dtype=np.float64)
    except TypeError, ValueError, IndexError:
        return np.array(np.nan)
    if isinstance(getattr(values, "mask", None), np.ndarray):
        numbers[values.mask] = np.nan
    return numbers
