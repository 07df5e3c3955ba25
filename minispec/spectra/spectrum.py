"""A single spectrum, validated and sorted on construction so that callers can rely on both."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..learn.arrays import FloatArray, IndexArray
from .errors import InputError

MAX_PIXELS = 5_000_000  # a merged echelle spectrum has about 300,000
# ln(flux) per unit of a logarithmic scale, by the pattern of a column's name or unit. As in the
# FITS standard, "log" is decimal.
_LOG_SCALES = {
    re.compile(r"^(?:log(?:10)?|lg|dex)(?:[\W_]|$|f)|_log(?:10)?$", re.I): np.log(10),
    re.compile(r"^ln(?:[\W_]|f)|_ln$", re.I): 1.0,
    re.compile(r"(?:^|_)(?:ab|st)? ?mag(?:nitudes?)?(?:[\W_]|$)", re.I): -0.4 * np.log(10),
}


@dataclass(init=False, eq=False)
class Spectrum:
    """Flux as a function of wavelength.

    Parameters
    ----------
    wavelength : array_like of shape (pixels,)
        In Å, or an astropy quantity in any spectral unit. It is stored in Å, ascending, in the
        given `medium`. The fluxes at a duplicate wavelength are averaged.
    flux : array_like of shape (pixels,)
        On any scale, calibrated or not; NaN or masked where invalid. A quantity in magnitudes or
        dex is converted to a linear scale.
    error : array_like of shape (pixels,), optional
        The 1σ uncertainty, in the unit of `flux`.
    medium : {"air", "vacuum"}, default "air"
        The medium of `wavelength`.
    fwhm : float, optional
        The resolution in Å.
    name : str, default ""
        The object's name.

    Attributes
    ----------
    header : object or None
        The file's header cards, as in ``header.get_value("EXPTIME")``; None if there is no file.

    Raises
    ------
    InputError
        If the arrays are not numeric, one-dimensional and of equal length, if there are fewer
        than two distinct positive wavelengths, or if `medium` or `fwhm` is invalid.
    """

    wavelength: FloatArray
    flux: FloatArray
    error: FloatArray | None
    medium: str
    fwhm: float | None
    name: str
    header: Any = field(default=None, repr=False)

    def __init__(
        self,
        wavelength: ArrayLike,
        flux: ArrayLike,
        error: ArrayLike | None = None,
        *,
        medium: str = "air",
        fwhm: float | None = None,
        name: str = "",
    ) -> None:
        if medium not in ("air", "vacuum"):
            raise InputError(f"medium must be 'air' or 'vacuum', got {medium!r}")
        self.wavelength = _validate_column("wavelength", to_angstrom(wavelength))
        self.flux = _validate_column("flux", flux, len(self.wavelength))
        self.error = None
        flux_unit = getattr(flux, "unit", None)
        if error is not None:
            error = _to_flux_unit(error, flux_unit)
            self.error = _validate_column("error", error, len(self.wavelength))
        if flux_unit is not None:
            self.flux, self.error = to_linear_flux(self.flux, self.error, [str(flux_unit)])
        if not _is_ascending(self.wavelength):
            self._sort_pixels()
        if len(self.wavelength) < 2:
            raise InputError("a spectrum needs at least two different, positive wavelengths")
        self.medium = medium
        self.fwhm = validate_fwhm(fwhm)
        self.name = name

    def _sort_pixels(self) -> None:
        """Sort by wavelength, drop pixels with an invalid wavelength, and average duplicates."""
        has_wavelength = self.wavelength > 0
        valid_wavelength = self.wavelength[has_wavelength]
        self.wavelength, group_index = np.unique(valid_wavelength, return_inverse=True)
        self.flux = _average_groups(group_index, self.flux[has_wavelength])
        if self.error is not None:
            self.error = _average_groups(group_index, self.error[has_wavelength])

    @property
    def air_wavelength(self) -> FloatArray:
        """The wavelengths in air, in Å: (pixels,)."""
        return vacuum_to_air(self.wavelength) if self.medium == "vacuum" else self.wavelength


def vacuum_to_air(wavelength: FloatArray) -> FloatArray:
    """Convert vacuum wavelengths to air with the IAU standard refractive index (Morton 2000).

    Parameters
    ----------
    wavelength : ndarray
        In vacuum, in Å.

    Returns
    -------
    ndarray, shaped like `wavelength`
        In air, in Å.
    """
    s = 1e4 / np.maximum(wavelength, 2000.0)  # wavenumber in 1/µm; the formula has a pole at 1603 Å
    s2 = s**2
    refractive_index = 1 + 8.34254e-5 + 2.406147e-2 / (130 - s2) + 1.5998e-4 / (38.9 - s2)
    air_wavelength: FloatArray = wavelength / refractive_index
    return air_wavelength


def to_linear_flux(
    flux: FloatArray, error: FloatArray | None, labels: Iterable[str]
) -> tuple[FloatArray, FloatArray | None]:
    """Convert a flux in magnitudes or logarithms to a linear scale.

    Parameters
    ----------
    flux : ndarray of shape (pixels,)
    error : ndarray of shape (pixels,) or None
        The 1σ uncertainty, on the scale of `flux`.
    labels : iterable of str
        The name and the unit of `flux`, such as "log_flux" or "mag(AB)".

    Returns
    -------
    flux, error
        Unchanged unless one of `labels` states a logarithmic scale.
    """
    for label in labels:
        for pattern, log_scale in _LOG_SCALES.items():
            if pattern.search(label):
                linear_flux = np.exp(log_scale * flux)
                return linear_flux, None if error is None else abs(log_scale) * linear_flux * error
    return flux, error


def _to_flux_unit(error: Any, flux_unit: Any) -> Any:
    """Convert `error` to `flux_unit` if both are astropy's. The error of mag(AB) is in mag."""
    if flux_unit is None or getattr(error, "unit", None) in (None, flux_unit):
        return error
    try:
        return error.to(getattr(flux_unit, "function_unit", flux_unit))
    except ValueError, TypeError:
        raise InputError(f"error must be in the unit {flux_unit}, got {error.unit}") from None


def validate_fwhm(fwhm: object) -> float | None:
    """Validate a resolution and convert it to Å.

    Parameters
    ----------
    fwhm : float, astropy quantity or None
        A plain number is in Å. None means unknown.

    Returns
    -------
    float or None
        The resolution in Å, or None if `fwhm` is None.

    Raises
    ------
    InputError
        If `fwhm` is not a positive, finite number.
    """
    if fwhm is None:
        return None
    try:
        value = float(to_angstrom(fwhm))
    except TypeError, ValueError:
        value = np.nan
    if not 0 < value < np.inf:
        raise InputError(f"fwhm must be a positive number of Å, got {fwhm!r}")
    return value


def to_angstrom(value: Any) -> Any:
    """Convert an astropy quantity to plain numbers in Å.

    Parameters
    ----------
    value : object
        A quantity in a unit of wavelength, frequency, wavenumber or energy, or any other object.

    Returns
    -------
    object
        A float or ndarray in Å, or `value` unchanged if it has no unit.

    Raises
    ------
    InputError
        If the unit is not a spectral unit.
    """
    if getattr(value, "unit", None) is None:
        return value
    from astropy import units

    try:
        return units.Quantity(value).to_value(units.AA, equivalencies=units.spectral())
    except units.UnitsError:
        raise InputError(f"'{value.unit}' is not a unit of wavelength") from None


def _validate_column(
    parameter_name: str, values: Any, expected_length: int | None = None
) -> FloatArray:
    """Return a validated float64 copy (pixels,) of `values`, NaN where masked or infinite."""
    try:
        with np.errstate(invalid="ignore"):  # some files contain signalling NaNs
            column = np.array(values, dtype=np.float64)
    except TypeError, ValueError:
        raise InputError(f"{parameter_name} must be an array of numbers") from None
    if column.ndim != 1:
        raise InputError(f"{parameter_name} must be one-dimensional, got shape {column.shape}")
    if len(column) > MAX_PIXELS:
        raise InputError(f"{len(column):,} pixels is over the limit of {MAX_PIXELS:,}")
    if expected_length is not None and len(column) != expected_length:
        raise InputError(f"{expected_length} wavelengths but {len(column)} {parameter_name} values")
    if isinstance(getattr(values, "mask", None), np.ndarray):
        column[values.mask] = np.nan
    column[np.isinf(column)] = np.nan
    return column


def _is_ascending(wavelength: FloatArray) -> bool:
    """Return whether `wavelength` has two or more values, all positive and strictly ascending."""
    if len(wavelength) < 2:
        return False
    return bool(wavelength[0] > 0 and (wavelength[1:] > wavelength[:-1]).all())


def _average_groups(group_index: IndexArray, values: FloatArray) -> FloatArray:
    """Return the mean (groups,) of `values` (n,) for each `group_index` (n,), ignoring NaN.

    Overlapping orders are padded with zeros, so zeros count only in a group with no other value.
    """
    is_measured = np.abs(values) > 0  # neither zero nor NaN
    has_no_measurement = np.bincount(group_index, weights=is_measured) == 0  # (groups,)
    is_included = is_measured | ((values == 0) & has_no_measurement[group_index])
    total = np.bincount(group_index, weights=np.where(is_included, values, 0))
    count = np.bincount(group_index, weights=is_included)
    with np.errstate(invalid="ignore"):
        return total / count
