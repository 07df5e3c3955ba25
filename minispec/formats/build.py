"""Conversion of a Record to Spectrum objects: wavelengths in Å, bad pixels, errors and FWHM."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..learn.arrays import AnyArray, BoolArray, FloatArray
from ..spectra.errors import InputError
from ..spectra.spectrum import Spectrum, to_linear_flux
from .axis import (
    MAX_ARMS,
    OPTICAL_END,
    OPTICAL_START,
    check_pixel_count,
    convert_to_angstrom,
    reject_concatenated_spectra,
)
from .cards import Cards
from .columns import ERROR_ROLES, get_axis_role
from .metadata import find_fwhm, find_medium, find_object_name
from .record import Record


def build_spectra(records: Iterable[Record]) -> list[Spectrum]:
    """Build one Spectrum per row of each of `records`, which must have a flux and an axis."""
    return [spectrum for record in records for spectrum in _build_rows(record)]


def _build_rows(record: Record) -> list[Spectrum]:
    medium = find_medium(record)
    row_count = len(np.atleast_2d(record.arrays["flux"]))
    spectra = []
    for row in range(row_count):
        arrays = {role: _select_row(values, row) for role, values in record.arrays.items()}
        cards = _merge_row_cards(record, row, row_count)
        spectra.append(_build_spectrum(arrays, cards, record, medium))
    return spectra


def _select_row(values: AnyArray, row: int) -> FloatArray:
    """Return one row (pixels,) in float64. A one-dimensional array applies to every row."""
    return np.asarray(values[row] if values.ndim > 1 else values, np.float64)


def _merge_row_cards(record: Record, row: int, row_count: int) -> Cards:
    """Override the header with the row's cards. A ROW card prevents merging the row as an arm."""
    cards = record.cards
    axis = record.arrays[get_axis_role(record.arrays) or ""]
    may_be_arms = row_count <= MAX_ARMS and axis.ndim > 1
    if row_count > 1 and not may_be_arms:
        cards = cards.override_with({"ROW": row})
    if len(record.row_cards) == row_count:
        cards = cards.override_with(record.row_cards[row])
    return cards


def _build_spectrum(
    arrays: Mapping[str, FloatArray], cards: Cards, record: Record, medium: str
) -> Spectrum:
    """Build a Spectrum from the arrays (pixels,) of one row, keyed by role."""
    check_pixel_count(len(arrays["flux"]))
    if len({values.shape for values in arrays.values()}) > 1:
        shapes = ", ".join(f"{role} {values.shape}" for role, values in arrays.items())
        raise InputError(f"the wavelengths, fluxes and errors differ in length: {shapes}")
    if "wavelength" in arrays:
        wavelength = convert_to_angstrom(
            arrays["wavelength"], record.axis_label, cards.default_unit
        )
    else:
        wavelength = convert_to_angstrom(np.exp(np.log(10) * arrays["loglam"]), "")
    reject_concatenated_spectra(wavelength, arrays["flux"])
    flux = np.where(_compute_bad_pixel_mask(arrays), np.nan, arrays["flux"])
    flux, error = to_linear_flux(flux, _compute_flux_error(arrays), record.flux_labels)
    name = f"{find_object_name(cards)} {record.label}".strip()
    spectrum = Spectrum(wavelength, flux, error, medium=medium, name=name)
    mean_fwhm = _compute_mean_fwhm(arrays, wavelength)
    spectrum.fwhm = mean_fwhm or find_fwhm(cards, _compute_central_wavelength(spectrum))
    spectrum.header = cards
    return spectrum


def _compute_central_wavelength(spectrum: Spectrum) -> float:
    """Return the midpoint in Å of the optical part, or of the full range if all is infrared."""
    limits: list[float] = spectrum.wavelength[[0, -1]].tolist()
    first, last = limits
    if first < OPTICAL_END:
        last = min(last, OPTICAL_END)
    return (max(first, OPTICAL_START) + last) / 2


def _compute_bad_pixel_mask(arrays: Mapping[str, FloatArray]) -> BoolArray:
    """Combine the inverse variance and all masks into one mask (pixels,), True where bad."""
    is_bad = np.zeros(len(arrays["flux"]), dtype=bool)
    if "ivar" in arrays:
        is_bad |= arrays["ivar"] <= 0
    for key, values in arrays.items():
        role = key.partition(" ")[0]  # a second mask is "mask 1"
        if role == "good":
            is_bad |= values == 0
        elif role in ("bad", "masked", "mask"):
            is_flagged = np.abs(values) > 0
            # No standard defines a generic mask, and one that flags every pixel is uninformative.
            if role != "mask" or not is_flagged.all():
                is_bad |= is_flagged
    return is_bad


def _compute_flux_error(arrays: Mapping[str, FloatArray]) -> FloatArray | None:
    """Return 1σ errors (pixels,), NaN where unknown, from the first role with a positive value."""
    for role in ERROR_ROLES:
        if role not in arrays or not (arrays[role] > 0).any():
            continue
        values = np.where(arrays[role] > 0, arrays[role], np.nan)
        if role == "error":
            return values
        return np.sqrt(1 / values if role == "ivar" else values)
    return None


def _compute_mean_fwhm(arrays: Mapping[str, FloatArray], wavelength: FloatArray) -> float | None:
    """Return the mean per-pixel FWHM in Å, over the optical pixels if there are any."""
    if "fwhm" not in arrays:
        return None
    widths = arrays["fwhm"]
    is_optical = (wavelength > OPTICAL_START) & (wavelength < OPTICAL_END)
    if is_optical.any():
        widths = widths[is_optical]
    widths = widths[np.isfinite(widths) & (widths > 0)]
    return float(widths.mean()) if len(widths) else None
