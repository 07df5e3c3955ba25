"""Roles of columns whose names give none, from their position and their values."""

import re
from collections.abc import Sequence

import numpy as np

from ..learn.arrays import FloatArray
from ..spectra.errors import InputError
from .axis import is_mostly_monotonic, is_pixel_index
from .candidates import Column
from .columns import AXIS_ROLES, make_missing_column_error

SIGMA_PER_SECOND_DIFFERENCE = 0.6052  # white noise: σ over the median absolute second difference
MAX_NEGATIVE_ERROR_FRACTION = 0.05  # of the pixels
MAX_ERROR_SCATTER_RATIO = 10  # errors may be larger or smaller than the scatter by this factor
# A column above this fraction of the flux is probably a continuum, unless it is also within
# TYPICAL_ERROR_SCATTER_RATIO of the scatter.
MAX_RELATIVE_ERROR = 0.3
TYPICAL_ERROR_SCATTER_RATIO = 2
MAX_FLUX_RATIO = 30  # between two spectra of one table, in level and in relative scatter
MAX_FLAG_VALUES = 8  # distinct values
_PLACEHOLDER_NAME = re.compile(r"y|(?:c|col|column|field|v|var)[ _]?\d+", re.I)


def make_default_names(column_count: int) -> list[str]:
    """Return the names by which the user selects unnamed columns: col1, col2, ..."""
    return [f"col{n}" for n in range(1, column_count + 1)]


def describe_unnamed_columns(
    names: Sequence[str], arrays: Sequence[FloatArray], is_axis_selected: bool = False
) -> list[Column]:
    """Describe `arrays` (pixels,) as [index,] wavelength, flux[, error], and any further spectra.

    `names` are placeholders. Raises InputError unless there is an axis or `is_axis_selected`.
    """
    has_index = len(arrays) > 2 and is_pixel_index(arrays[0]) and is_mostly_monotonic(arrays[1])
    roles: list[str | None] = ["pixel"] if has_index else []
    roles += ["wavelength", "flux"]
    axis, flux = arrays[len(roles) - 2 : len(roles)]
    if not is_mostly_monotonic(axis):
        if is_axis_selected:
            return [Column(position, name, None) for position, name in enumerate(names)]
        raise InputError(
            "the first column is not wavelengths in order: "
            "name the columns, or specify --wavelength-column and --flux-column"
        )
    for position in range(len(roles), len(arrays)):
        values = arrays[position]
        following = arrays[position + 1 : position + 2]
        if roles[-1] == "flux" and is_error_like(arrays[position - 1], values):
            roles.append("error")
        elif following and _is_axis_like(axis, values) and is_flux_like(flux, following[0]):
            roles.append("wavelength")
        else:
            roles.append("flux" if is_flux_like(flux, values) else None)
    return [Column(position, name, roles[position]) for position, name in enumerate(names)]


def infer_missing_roles(columns: list[Column], arrays: Sequence[FloatArray]) -> list[Column]:
    """Add the axis and the flux that named `columns` lack, if the other columns leave no choice.

    `arrays` (pixels,) are indexed by position. Raises InputError if there is a choice.
    """
    roles = {column.role for column in columns}
    if roles.isdisjoint(AXIS_ROLES):
        axis = _infer_axis(columns, arrays, has_flux="flux" in roles)
        columns = _set_role(columns, [axis], "wavelength")
    if "flux" not in roles:
        columns = _set_role(columns, _infer_fluxes(columns, arrays), "flux")
    return columns


def _set_role(columns: list[Column], selected: list[Column], role: str) -> list[Column]:
    return [column._replace(role=role) if column in selected else column for column in columns]


def _infer_axis(columns: list[Column], arrays: Sequence[FloatArray], has_flux: bool) -> Column:
    """Return the only monotonic column without a role. It must be the first, unless `has_flux`."""
    unknown = [
        column
        for column in columns
        if column.name and not column.role and not np.isnan(arrays[column.position]).all()
    ]
    candidates = unknown if has_flux else unknown[:1]
    monotonic = [column for column in candidates if is_mostly_monotonic(arrays[column.position])]
    if len(monotonic) != 1:
        raise make_missing_column_error([column.name for column in columns])
    return monotonic[0]


def _infer_fluxes(columns: list[Column], arrays: Sequence[FloatArray]) -> list[Column]:
    """Return the placeholders ("y", "col2") from the axis on, or else the only other column."""
    axis = next(column for column in columns if column.role in AXIS_ROLES)
    placeholders = [
        column
        for column in columns
        if column.position > axis.position and _PLACEHOLDER_NAME.fullmatch(column.name)
    ]
    if placeholders and placeholders[0].position == axis.position + 1:
        first, *others = placeholders
        flux = arrays[first.position]
        return [first, *(other for other in others if is_flux_like(flux, arrays[other.position]))]
    others = [column for column in columns if column.name and column != axis]
    others = [column for column in others if column.role != "pixel"]
    if len(others) == 1 and (others[0].role is None or others[0].name.lower() == "model"):
        return others
    raise make_missing_column_error([column.name for column in columns])


def _is_axis_like(axis: FloatArray, values: FloatArray) -> bool:
    """Return whether `values` (pixels,) are monotonic and within a factor of 3 of `axis`."""
    if not is_mostly_monotonic(values):
        return False
    return bool(1 / 3 < np.nanmedian(values) / np.nanmedian(axis) < 3)


def _estimate_scatter(values: FloatArray) -> float:
    """Return the pixel-to-pixel σ of `values` (pixels,), which must be finite."""
    return SIGMA_PER_SECOND_DIFFERENCE * float(np.median(np.abs(np.diff(values, 2))))


def is_flag_like(values: FloatArray) -> bool:
    """Return whether `values` have too few distinct numbers to be a spectrum."""
    return len(np.unique(values[np.isfinite(values)])) <= MAX_FLAG_VALUES


def is_flux_like(flux: FloatArray, values: FloatArray) -> bool:
    """Return whether `values` (pixels,) could be a second spectrum beside `flux`.

    This excludes an error, a flag, an axis, a smooth continuum and a quantity in another unit.
    """
    if is_flag_like(flux) or is_flag_like(values) or is_mostly_monotonic(values):
        return False
    if is_error_like(flux, values):
        return False
    flux, values = (array[np.isfinite(array) & (array != 0)] for array in (flux, values))
    level_ratio = np.median(values) / np.median(flux)
    is_smooth = MAX_FLUX_RATIO * _estimate_scatter(values) <= level_ratio * _estimate_scatter(flux)
    return bool(1 / MAX_FLUX_RATIO < level_ratio < MAX_FLUX_RATIO and not is_smooth)


def is_error_like(flux: FloatArray, values: FloatArray) -> bool:
    """Return whether `values` (pixels,) are positive and comparable to the scatter of `flux`.

    This excludes a continuum, a sky spectrum and a flag.
    """
    is_valid = np.isfinite(flux) & np.isfinite(values) & (flux != 0)
    flux = flux[is_valid]
    values = values[is_valid]
    if len(flux) < 3:
        return False
    is_often_negative = (values < 0).mean() > MAX_NEGATIVE_ERROR_FRACTION
    is_flag = np.isin(values, (0, 1)).all()
    if is_often_negative or is_flag:
        return False
    scatter = _estimate_scatter(flux)
    lower_bound = scatter / MAX_ERROR_SCATTER_RATIO
    upper_bound = np.clip(
        MAX_RELATIVE_ERROR * np.median(flux),
        TYPICAL_ERROR_SCATTER_RATIO * scatter,
        MAX_ERROR_SCATTER_RATIO * scatter,
    )
    return bool(lower_bound < np.median(values) < upper_bound)
