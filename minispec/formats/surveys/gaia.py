"""The Gaia archive's mean spectra: RVS is read, and XP is rejected for its low resolution.

The grids are those of the DR3 data model (`rvs_mean_spectrum`, `xp_sampled_mean_spectrum`).
The RAW structure has one row per source, with array cells and no wavelengths. INDIVIDUAL and
COMBINED have one row per pixel, and identify the source in additional columns or in the header.
"""

import csv
import re
from collections.abc import Sequence, Set
from typing import Any

import numpy as np

from ...learn.arrays import AnyArray, FloatArray
from ...spectra.errors import InputError
from ..cards import Cards, CommentedValues, extract_row_cards
from ..columns import get_axis_role, infer_role
from ..delimited import parse_number, split_line
from ..record import Record
from ..survey import Survey, make_position_cards

RVS_GRID = np.linspace(846, 870, 2401)  # nm, in vacuum and at rest
RVS_RESOLVING_POWER = 11_500
XP_GRID = np.linspace(336, 1020, 343)  # nm
GRID_TOLERANCE = 1e-3  # nm: single precision
MAX_HEADER_LINES = 1000
MAX_HEADER_LENGTH = 2000
LOW_RESOLUTION_MESSAGE = "whose resolution is too low for minispec"


class Gaia(Survey):
    def parse_text_table(self, lines: Sequence[str]) -> dict[str, AnyArray] | None:
        """Parse CSV, or ECSV ignoring its YAML header: astropy fails on some of Gaia's arrays."""
        for index, line in enumerate(lines[:MAX_HEADER_LINES]):
            header = line[:MAX_HEADER_LENGTH]
            if header.startswith("#") or "source_id" not in _normalize_name(header):
                continue
            delimiter = next((candidate for candidate in ",;\t" if candidate in header), " ")
            names = [_normalize_name(name) for name in split_line(header, delimiter)]
            if _is_archive_table(set(names)):
                rows = _parse_rows(lines, index + 1, delimiter, names)
                return {name: _parse_column(name, cells) for name, cells in zip(names, zip(*rows))}
        return None

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        archive_names = ("source_id", "flux_error", "bp_coefficients")
        return any(_normalize_name(name) in archive_names for name in names)

    def update_record(self, record: Record) -> None:
        names = {_normalize_name(name) for name in record.names}
        if "bp_coefficients" in names:
            raise InputError(f"contains Gaia XP coefficients, {LOW_RESOLUTION_MESSAGE}")
        arrays = record.arrays
        if "flux" not in arrays or "loglam" in arrays or record.extensions:
            return
        if "wavelength" in arrays:
            _update_pixel_rows(record, names)
        elif "source_id" in names and record.row_cards:
            _update_source_rows(record)


def _normalize_name(name: str) -> str:
    """Return a column name in the archive's spelling."""
    return name.lower().replace(" ", "_")


def _update_source_rows(record: Record) -> None:
    """Add the RVS grid. Only the array length distinguishes RVS from XP and GaiaXPy's output."""
    if record.arrays["flux"].shape[-1:] != RVS_GRID.shape:
        raise InputError(
            f"has a flux column but no wavelengths, like Gaia XP, {LOW_RESOLUTION_MESSAGE}"
        )
    record.arrays["wavelength"] = RVS_GRID
    record.axis_label = "nm"
    _add_rvs_metadata(record, record.row_cards)


def _update_pixel_rows(record: Record, names: Set[str]) -> None:
    """Split the rows by source. Only the grid identifies (wavelength, flux, flux_error) as Gaia."""
    arrays = record.arrays
    wavelength = arrays["wavelength"]
    if wavelength.ndim != 1 or wavelength.shape != arrays["flux"].shape:
        return
    if _is_tiled_grid(wavelength, XP_GRID):
        raise InputError(f"contains a Gaia XP spectrum, {LOW_RESOLUTION_MESSAGE}")
    if _is_tiled_grid(wavelength, RVS_GRID):
        pixel_count = len(RVS_GRID)
    elif "solution_id" in names and _is_within_grid(wavelength, RVS_GRID):  # filtered rows
        pixel_count = len(wavelength)
    else:
        return
    for role, values in arrays.items():
        arrays[role] = values.reshape(-1, pixel_count)
    arrays["wavelength"] = wavelength[:pixel_count]
    sources = [] if record.table is None else extract_row_cards(record.table, step=pixel_count)
    _add_rvs_metadata(record, sources)


def _is_tiled_grid(wavelength: FloatArray, grid: FloatArray) -> bool:
    """Return whether `wavelength` consists of one or more repetitions of `grid`."""
    if not len(wavelength) or len(wavelength) % len(grid):
        return False
    return bool((np.abs(wavelength.reshape(-1, len(grid)) - grid) < GRID_TOLERANCE).all())


def _is_within_grid(wavelength: FloatArray, grid: FloatArray) -> bool:
    is_inside = (wavelength > grid[0] - GRID_TOLERANCE) & (wavelength < grid[-1] + GRID_TOLERANCE)
    return bool(len(wavelength) and is_inside.all())


def _add_rvs_metadata(record: Record, sources: Sequence[Any]) -> None:
    """Add the medium, the resolution, and each source's name and position."""
    record.axis_type = record.axis_type or "WAVE"
    record.cards = record.cards.override_with({"SPEC_RES": RVS_RESOLVING_POWER})
    rows = []
    for source in sources:
        cards = record.cards.override_with(source)
        name = cards.get_text("SOURCE_ID") or cards.get_text("SOURCEID") or cards.get_text("OBJECT")
        # The INDIVIDUAL structure has both coordinates in one value: "(ra, dec)".
        angles = re.findall(r"[-+]?\d[-+.\deE]*", cards.get_text("POS"))
        position = make_position_cards(*angles) if len(angles) == 2 else {}
        rows.append(CommentedValues({**source, **position, "OBJECT": name}, source.comments))
    record.row_cards = rows


def _is_archive_table(names: Set[str]) -> bool:
    if "source_id" not in names or not names & {"flux", "bp_coefficients"}:
        return False
    return "solution_id" in names or not get_axis_role(set(map(infer_role, names)))


def _parse_rows(
    lines: Sequence[str], start: int, delimiter: str, names: list[str]
) -> list[list[str]]:
    """Return the cells of the data rows, skipping comments, units and totals (no source_id)."""
    rows = []
    for line_number, line in enumerate(lines[start:], start + 1):
        if line.startswith("#") or not re.search(r"\d", line):
            continue
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            cells = []
        row = dict(zip(names, cells))
        if "source_id" in row and not re.search(r"\d", row["source_id"]):
            continue
        if len(cells) < len(names) or any(cells[len(names) :]) or line.count('"') % 2:
            raise InputError(
                f"line {line_number} does not have {len(names)} values, or is truncated"
            )
        rows.append(cells)
    if not rows:
        raise InputError("the table has a header but no rows")
    return rows


def _parse_column(name: str, cells: Sequence[str]) -> AnyArray:
    """Parse the spectral columns as floats. Others remain strings: floats would round the IDs."""
    if name in ("flux", "flux_error") and cells[0].startswith(("(", "[")):
        arrays = [_parse_numbers(name, cell.strip("()[]").split(",")) for cell in cells]
        if len({len(array) for array in arrays}) > 1:
            raise InputError(f"the arrays in the column {name} differ in length")
        return np.stack(arrays)
    if name in ("wavelength", "flux", "flux_error"):
        return _parse_numbers(name, cells)
    return np.array(cells, dtype=object)


def _parse_numbers(name: str, cells: Sequence[str]) -> FloatArray:
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        values = [parse_number(cell.strip()) for cell in cells]  # missing: "" or "null"
    if None in values:
        raise InputError(f"{cells[values.index(None)][:30]!r} in the column {name} is not a number")
    return np.array(values)


SURVEY = Gaia()
