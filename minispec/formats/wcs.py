"""Image wavelength axes, per the FITS standard (Greisen et al. 2006) and IRAF's `specwcs`.

As in the standard, `n` is the one-based axis number in keywords such as CRVALn.
"""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..learn.arrays import FloatArray
from ..spectra.errors import InputError
from .axis import import_astropy, parse_unit_scale
from .cards import Cards
from .multispec import compute_multispec_axis

_NONLINEAR_MESSAGE = "the wavelength solution is not linear or logarithmic: resample the spectrum"
_NONLINEAR_CTYPE = re.compile(r"(?:WAVE|AWAV)-(?!LIN|WAV)\w{3}")
MAX_LOG_WAVELENGTH = 20  # a larger CRVAL is a wavelength, not a logarithm
MAX_LOG10_WAVELENGTH = 7  # a larger logarithm is a natural one: e⁸ is 2981 Å


class Axis(NamedTuple):
    """World coordinates, (pixels,) or (rows, pixels), and their metadata from the header."""

    values: FloatArray
    unit: str
    ctype: str
    comments: str


def compute_image_axis(hdus: Any, hdu: Any) -> Axis:
    """Compute the spectral axis of the image `hdu` in the HDUList `hdus`."""
    lengths = hdu.shape[::-1]  # FITS orders the axes in reverse
    dispersion_axis = next(n for n, length in enumerate(lengths, 1) if length > 1)
    pixel = np.arange(1.0, lengths[dispersion_axis - 1] + 1)
    cards = Cards(hdu.header)
    if not {"CRVAL1", f"CRVAL{dispersion_axis}", "WAT2_001"} & set(cards):
        hdu = hdus[0]  # the two headers are never merged, since one may have a celestial WCS
        cards = Cards(hdu.header)

    n = _find_wcs_axis_number(cards, dispersion_axis)
    ctype = cards.get_text(f"CTYPE{n}").strip().upper()
    attributes = cards.get_text(f"WAT{n}_001")
    unit = cards.get_text(f"CUNIT{n}") or _parse_wat_unit(attributes)
    parse_unit_scale(ctype.replace("PIXEL", ""))  # raises for a frequency or celestial axis
    comments = f"{unit} {ctype} {attributes}"

    if ctype.startswith("MULTISP"):
        values = compute_multispec_axis(cards, pixel, _get_line_numbers(cards, lengths))
        return Axis(values, unit, ctype, comments)
    _check_dispersion_flag(cards)
    if not cards.get_text(f"CRVAL{n}") and cards.get_text("COEFF0"):
        log_wavelength = cards.get_number("COEFF0") + cards.get_number("COEFF1") * (pixel - 1)
        return Axis(10**log_wavelength, unit, ctype, comments)
    if _is_nonlinear(cards, n, ctype, unit):
        values, si_unit = _evaluate_nonlinear_axis(hdus, hdu, n, ctype, pixel)
        return Axis(values, si_unit if unit else "", ctype, comments)
    return Axis(_evaluate_linear_axis(cards, n, ctype, pixel), unit or ctype, ctype, comments)


def _parse_wat_unit(attributes: str) -> str:
    match = re.search(r"units=(\w+)", attributes)
    return match[1] if match else ""


def _parse_axis_map(cards: Cards) -> list[int]:
    """Parse WAXMAP01: for each axis of the parent frame, its axis in this section and an offset."""
    words = cards.get_text("WAXMAP01").split()
    if len(words) % 2 or not all(map(str.isdecimal, words)):
        raise InputError(f"WAXMAP01 must be pairs of integers, got {' '.join(words)!r}")
    return list(map(int, words))


def _find_wcs_axis_number(cards: Cards, dispersion_axis: int) -> int:
    """Return the n of the keywords that describe the image axis `dispersion_axis`."""
    if section_axes := _parse_axis_map(cards)[::2]:
        if dispersion_axis not in section_axes:
            raise InputError(f"no wavelength calibration: WAXMAP01 lacks axis {dispersion_axis}")
        return section_axes.index(dispersion_axis) + 1
    has_own_wcs = cards.get_number(f"CRVAL{dispersion_axis}", 0) not in (0, 1)
    return dispersion_axis if has_own_wcs else 1


def _get_line_numbers(cards: Cards, lengths: tuple[int, ...]) -> list[int]:
    """Return the one-based numbers of this image's lines in the parent multispec image."""
    second_axis = _parse_axis_map(cards)[2:4]
    if second_axis:
        section_axis, offset = second_axis
        if not section_axis:
            return [offset + 1]
    line_count = lengths[1] if len(lengths) > 1 else 1
    first = 1 - round(cards.get_number("LTV2", 0))
    return list(range(first, first + line_count))


def _check_dispersion_flag(cards: Cards) -> None:
    """Raise InputError unless DC-FLAG is absent, 0 (linear) or 1 (logarithmic)."""
    flag = cards.get_number("DC-FLAG", 0)
    if flag < 0:
        raise InputError(f"no wavelength calibration: DC-FLAG is {flag:g}")
    if flag not in (0, 1):
        raise InputError(_NONLINEAR_MESSAGE)


def _is_nonlinear(cards: Cards, n: int, ctype: str, unit: str) -> bool:
    """Return whether the axis uses one of the standard's nonlinear algorithms.

    Only those use astropy.wcs, whose import takes longer than classifying a spectrum.
    """
    if not _NONLINEAR_CTYPE.fullmatch(ctype):
        return False
    start = cards.get_number(f"CRVAL{n}", 0 if ctype.endswith("-TAB") else None)
    # Many programs use "-LOG" for an axis whose values are logarithms, contrary to the standard.
    has_log_values = parse_unit_scale(unit) in (None, 1) and 1 < start < MAX_LOG_WAVELENGTH
    return not (ctype.endswith("-LOG") and has_log_values)


def _evaluate_nonlinear_axis(
    hdus: Any, hdu: Any, n: int, ctype: str, pixel: FloatArray
) -> tuple[FloatArray, str]:
    """Return the coordinates (pixels,) from wcslib, and their unit."""
    with suppress(ValueError):
        solution = import_astropy("wcs", "FITS").WCS(hdu.header, hdus).sub([n])
        [values] = solution.wcs_pix2world(pixel, 1)
        if np.isfinite(values).all():
            return values, str(solution.wcs.cunit[0])
    raise InputError(f"{_NONLINEAR_MESSAGE}, or complete its {ctype} cards")


def _evaluate_linear_axis(cards: Cards, n: int, ctype: str, pixel: FloatArray) -> FloatArray:
    """Return the wavelengths (pixels,) of a linear or log-linear axis."""
    start = cards.get_number(f"CRVAL{n}")
    # A header without CTYPE is nonstandard, and its CRVAL refers to the first pixel.
    reference_pixel = cards.get_number(f"CRPIX{n}", 0 if ctype else 1)
    values = start + _get_pixel_step(cards, n, ctype) * (pixel - reference_pixel)
    has_log_label = "LOG" in ctype or "LOG" in cards.get_text("WFITTYPE").upper()
    if not has_log_label and cards.get_number("DC-FLAG", 0) != 1:
        return values
    if start > MAX_LOG_WAVELENGTH:
        raise InputError(f"the axis is declared logarithmic but CRVAL{n} is {start:g}")
    base = np.e if start > MAX_LOG10_WAVELENGTH else 10.0
    return base**values


def _get_pixel_step(cards: Cards, n: int, ctype: str) -> float:
    """Return the increment of coordinate `n` per pixel: CDn_n, or else CDELTn × PCn_n."""
    cd = cards.get_number(f"CD{n}_{n}", 0)
    cdelt = cards.get_number(f"CDELT{n}", 0)
    if cd == 1 and cdelt not in (0, 1):
        raise InputError(f"CD{n}_{n} = 1 and CDELT{n} = {cdelt:g} disagree about the step")
    if cd:
        return cd
    is_standard = ctype in ("WAVE", "AWAV") or f"PC{n}_{n}" in cards
    step = cards.get_number(f"CDELT{n}", 1 if is_standard else None)
    return step * cards.get_number(f"PC{n}_{n}", 1)
