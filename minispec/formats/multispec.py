"""Wavelength solutions in WAT2 cards, one per aperture, as defined by IRAF's `specwcs`.

    specN = "aperture beam type start step pixels redshift low high [function ...]"
    function = weight offset kind order first_pixel last_pixel coefficient ...

For type 2 the wavelength is the sum over the functions of weight × (offset + polynomial).
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Legendre

from ..learn.arrays import FloatArray
from ..spectra.errors import InputError
from .axis import reject_echelle_orders
from .cards import Cards

CARD_LENGTH = 68  # characters of text per card, including the trailing spaces that FITS strips
LINEAR = 0
LOGARITHMIC = 1
NONLINEAR = 2
POLYNOMIALS = {1: Chebyshev, 2: Legendre}
_UNSUPPORTED_MESSAGE = (
    "the wavelength solution is not linear, logarithmic, Chebyshev or Legendre: "
    "resample the spectrum"
)


class Solution(NamedTuple):
    """The wavelength solution of one aperture, from its specN attribute."""

    dispersion_type: int
    start: float
    step: float
    pixel_count: int
    redshift: float
    function_parameters: list[float]


def compute_multispec_axis(
    cards: Cards, pixel: FloatArray, line_numbers: Sequence[int]
) -> FloatArray:
    """Return the wavelengths, (pixels,) or (lines, pixels), of one-based image `line_numbers`."""
    solutions = _parse_solutions(cards)
    if not set(line_numbers) <= set(solutions):
        raise InputError("WAT2 gives no wavelengths for these apertures or unmerged echelle orders")
    selected = [solutions[line_number] for line_number in line_numbers]
    physical_pixel = (pixel - cards.get_number("LTV1", 0)) / cards.get_number("LTM1_1", 1)
    # Use the linear terms, so that orders are reported even if their functions are unsupported.
    end_pixels = physical_pixel[[0, -1]]
    reject_echelle_orders(sorted(_evaluate_linear(solution, end_pixels)) for solution in selected)
    axes = []
    for solution in selected:
        axis = _evaluate_solution(solution, physical_pixel) / (1 + solution.redshift)
        axes.append(np.where(pixel <= solution.pixel_count, axis, np.nan))
    return np.squeeze(axes)


def _parse_solutions(cards: Cards) -> dict[int, Solution]:
    """Parse each specN of the WAT2 cards, keyed by N. The module docstring lists the fields."""
    keys = sorted(key for key in cards if key.startswith("WAT2_"))
    attributes = "".join(cards.get_text(key).ljust(CARD_LENGTH) for key in keys)
    solutions = {}
    for line_number, fields in re.findall(r'spec(\d+) *= *"([^"]*)', attributes):
        try:
            solutions[int(line_number)] = _parse_solution(fields.upper().split())
        except ValueError, OverflowError:
            raise InputError(f"spec{line_number} in WAT2 is invalid: {fields[:60]!r}") from None
    return solutions


def _parse_solution(fields: list[str]) -> Solution:
    """Parse the `fields` of one specN. The aperture's limits, which may be INDEF, are unused."""
    numbers = [np.nan if field == "INDEF" else float(field.replace("D", "E")) for field in fields]
    dispersion_type, start, step, pixel_count, redshift = numbers[2:7]
    redshift = 0.0 if np.isnan(redshift) else redshift
    return Solution(int(dispersion_type), start, step, int(pixel_count), redshift, numbers[9:])


def _evaluate_linear(solution: Solution, pixel: FloatArray) -> FloatArray:
    """Return the linear or log-linear wavelengths at `pixel` (pixels,), ignoring any functions."""
    axis = solution.start + solution.step * (pixel - 1)
    return 10**axis if solution.dispersion_type == LOGARITHMIC else axis


def _evaluate_solution(solution: Solution, pixel: FloatArray) -> FloatArray:
    if solution.dispersion_type < 0:
        raise InputError(
            f"no wavelength calibration: the dispersion type in WAT2 is {solution.dispersion_type}"
        )
    if solution.dispersion_type in (LINEAR, LOGARITHMIC):
        return _evaluate_linear(solution, pixel)
    if solution.dispersion_type != NONLINEAR or not solution.function_parameters:
        raise InputError(_UNSUPPORTED_MESSAGE)
    return _sum_functions(solution.function_parameters, pixel)


def _sum_functions(parameters: list[float], pixel: FloatArray) -> FloatArray:
    axis = np.zeros(len(pixel))
    while parameters:
        if len(parameters) < 6:
            raise InputError(_UNSUPPORTED_MESSAGE)
        weight, offset, kind = parameters[:3]
        if kind not in POLYNOMIALS:
            raise InputError(_UNSUPPORTED_MESSAGE)
        order, first_pixel, last_pixel = parameters[3:6]
        if not 1 <= order <= len(parameters) - 6:
            raise InputError("the wavelength solution in WAT2 lacks some of its coefficients")
        end = 6 + int(order)
        polynomial = POLYNOMIALS[int(kind)](parameters[6:end], domain=[first_pixel, last_pixel])
        axis += weight * (offset + polynomial(pixel))
        parameters = parameters[end:]
    return axis
