"""Spectra from in-memory objects: arrays, tables, HDULists and specutils objects."""

from typing import Any, NamedTuple

import numpy as np

from ..spectra.errors import InputError
from ..spectra.spectrum import Spectrum, to_angstrom
from .arms import merge_arms
from .axis import convert_to_angstrom
from .build import build_spectra
from .cards import Cards
from .files import select_spectrum, suppress_warnings
from .fits import read_hdus
from .options import ReadOptions
from .record import Record
from .survey import apply_surveys
from .surveys import identify_surveys
from .tables import read_table


class _UncertaintyType(NamedTuple):
    role: str
    exponent: int  # of the flux unit


_UNCERTAINTY_TYPES = {  # by astropy's `uncertainty_type`
    "std": _UncertaintyType("error", 1),
    "var": _UncertaintyType("variance", 2),
    "ivar": _UncertaintyType("ivar", -2),
}
_DEFAULT_OPTIONS = ReadOptions()


def is_container(source: Any) -> bool:
    """Return whether an object must be converted as a whole, rather than iterated over.

    Parameters
    ----------
    source : object
        Any object.

    Returns
    -------
    bool
        True for a table, a dict, an HDU or HDUList, or a specutils object.
    """
    field_names = getattr(getattr(source, "dtype", None), "names", None)
    is_known_type = any(hasattr(source, name) for name in ("columns", "fileinfo", "spectral_axis"))
    return is_known_type or bool(field_names) or isinstance(source, dict)


def as_spectra(source: Any, options: ReadOptions = _DEFAULT_OPTIONS) -> list[Spectrum]:
    """Convert an in-memory object to spectra.

    Parameters
    ----------
    source : object
        A Spectrum, (wavelength, flux[, error]) of shape (pixels,) each, an array with those as
        columns or rows, a table, a dict of columns, an HDU or HDUList, or a specutils spectrum.
    options : ReadOptions, optional
        The wavelength unit, and the HDU and the columns to read.

    Returns
    -------
    list of Spectrum
        One per object or exposure, with wavelengths in Å.

    Raises
    ------
    InputError
        If `source` contains no valid spectrum.
    """
    if isinstance(source, Spectrum):
        return [source]
    if hasattr(source, "collect"):  # a lazy polars frame has columns, but no values
        raise InputError(f"spectrum must be collected first, got {type(source).__name__}")
    if not is_container(source):
        return [_convert_arrays(source, options.unit)]
    with suppress_warnings():
        if hasattr(source, "fileinfo"):
            return read_hdus(source if isinstance(source, list) else [source], options)
        if hasattr(source, "spectral_axis"):
            return merge_arms(build_spectra(_read_specutils(source)))
        return merge_arms(build_spectra(read_table(source, options)))


def as_spectrum(source: Any, options: ReadOptions = _DEFAULT_OPTIONS) -> Spectrum:
    """Convert an in-memory object to a single spectrum.

    Parameters
    ----------
    source, options
        As for `as_spectra`.

    Returns
    -------
    Spectrum
        The spectrum, with wavelengths (pixels,) in Å.

    Raises
    ------
    InputError
        Unless `source` contains exactly one valid spectrum.
    """
    return select_spectrum(as_spectra(source, options))


def _convert_arrays(arrays: Any, unit: str) -> Spectrum:
    """Convert (wavelength, flux[, error]), or a 2D array with those as columns or rows."""
    if isinstance(arrays, np.ndarray) and arrays.ndim == 2:
        row_count, column_count = arrays.shape
        if column_count in (2, 3):
            arrays = tuple(arrays.T)
        elif row_count in (2, 3):
            arrays = tuple(arrays)
    if not isinstance(arrays, tuple | list) or len(arrays) not in (2, 3):
        is_array = isinstance(arrays, np.ndarray)
        received = f"shape {arrays.shape}" if is_array else type(arrays).__name__
        raise InputError(
            f"spectrum must be (wavelength, flux[, error]) or a Spectrum, got {received}"
        )
    wavelength, *flux_and_error = arrays
    spectrum = Spectrum(wavelength, *flux_and_error)
    if getattr(wavelength, "unit", None) is None:
        spectrum.wavelength = convert_to_angstrom(spectrum.wavelength, "", unit)
    return spectrum


def _read_specutils(source: Any) -> list[Record]:
    """Read a specutils Spectrum, or a SpectrumCollection, which has a `meta` for each spectrum."""
    meta = getattr(source, "meta", None) or {}
    if isinstance(meta, dict):
        return [_read_specutils_arrays(source, meta)]
    return [_read_specutils_arrays(source[row], item or {}) for row, item in enumerate(meta)]


def _read_specutils_arrays(source: Any, meta: dict[str, Any]) -> Record:
    if hasattr(source, "data"):  # `flux` raises for a logarithmic unit, such as mag(AB)
        flux, flux_unit = np.asarray(source.data), source.unit
    else:
        flux, flux_unit = source.flux.value, source.flux.unit
    arrays = {"flux": flux}
    uncertainty = getattr(source, "uncertainty", None)
    if uncertainty and uncertainty.uncertainty_type in _UNCERTAINTY_TYPES:
        role, exponent = _UNCERTAINTY_TYPES[uncertainty.uncertainty_type]
        arrays[role] = uncertainty.array * _get_uncertainty_scale(uncertainty, flux_unit, exponent)
    if getattr(source, "mask", None) is not None:
        arrays["masked"] = np.broadcast_to(source.mask, flux.shape) != 0
    spectral_axis_index = getattr(source, "spectral_axis_index", None)
    if spectral_axis_index is None:
        spectral_axis_index = -1
    arrays = {role: np.moveaxis(values, spectral_axis_index, -1) for role, values in arrays.items()}
    arrays["wavelength"] = to_angstrom(source.spectral_axis)
    pixel_count = arrays["wavelength"].shape[-1]
    arrays = {role: np.squeeze(values.reshape(-1, pixel_count)) for role, values in arrays.items()}

    cards = Cards(meta).override_with(meta.get("header", {}))
    axis_type = cards.get_text("CTYPE1") or cards.get_text("TUCD1")
    record = Record(arrays, cards, axis_label="Å", axis_type=axis_type)
    record.flux_labels = [str(flux_unit)]
    apply_surveys(record, identify_surveys(cards))
    return record


def _get_uncertainty_scale(uncertainty: Any, flux_unit: Any, exponent: int) -> float:
    """Return the factor that converts `uncertainty` to `flux_unit` to the power `exponent`."""
    if uncertainty.unit is None or hasattr(flux_unit, "function_unit"):  # mag(AB) has no powers
        return 1.0
    return float(uncertainty.unit.to(flux_unit**exponent))
