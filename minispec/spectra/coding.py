"""The two papers' numeric encodings of MK types, and their inverses.

Both start from a type's *step*, its index in the uniform sequence O0 = 0, B0 = 10 ... L9 = 79.

Bailer-Jones et al. (1998), Table 2, numbers the types that the Michigan catalogue uses from
O3 = 1 to M9 = 57. The catalogue omits some (F1, F4, F9, G4, G7, G9, K6-K9); those are
interpolated, so G7 is 40.5, midway between G6 = 40 and G8 = 41. The scale is extrapolated
beyond the table to the L dwarfs: L0 = 58.

Bazarghan (2008), eq. 4:  code = 1000 A1 + 100 A2 + (1.5 + 2 A3), where A1 is the letter
(O = 1 ... M = 7), A2 the subtype and A3 the luminosity class (I = 0 ... V = 4).
"""

import numpy as np
from numpy.typing import ArrayLike

from ..learn.arrays import FloatArray

LETTERS = "OBAFGKML"

# Table 2 is linear between these knots. The first and last extend it to O0 and to the end of L9.
_TABLE_2_KNOTS = {
    "O0": -2, "F0": 28, "F2": 29, "F3": 30, "F5": 31, "F8": 34, "G0": 35, "G3": 38, "G5": 39,
    "G6": 40, "G8": 41, "K0": 42, "K5": 47, "M0": 48, "L10": 68,
}  # fmt: skip


def type_to_step(letter: str, subtype: float) -> float:
    """Convert a letter and subtype to a step.

    Parameters
    ----------
    letter : str
        One of OBAFGKML.
    subtype : float
        From 0 to 10.

    Returns
    -------
    float
        The number of subtypes after O0: G2 is 42.
    """
    return 10 * LETTERS.index(letter) + subtype


_KNOT_STEPS = [type_to_step(name[0], int(name[1:])) for name in _TABLE_2_KNOTS]
_KNOT_SPTS = list(_TABLE_2_KNOTS.values())


def step_to_spt(step: ArrayLike) -> FloatArray:
    """Convert steps to SpT, the 1-57 scale of Bailer-Jones's Table 2.

    Parameters
    ----------
    step : array_like
        Subtypes after O0: G2 is 42.

    Returns
    -------
    ndarray, shaped like `step`
        SpT: G2 is 37.
    """
    spt: FloatArray = np.interp(np.asarray(step, float), _KNOT_STEPS, _KNOT_SPTS)
    return spt


def spt_to_step(spt: ArrayLike) -> FloatArray:
    """Convert SpT to steps: the inverse of `step_to_spt`.

    Parameters
    ----------
    spt : array_like
        Types on the 1-57 scale: G2 is 37.

    Returns
    -------
    ndarray, shaped like `spt`
        Subtypes after O0: G2 is 42.
    """
    step: FloatArray = np.interp(np.asarray(spt, float), _KNOT_SPTS, _KNOT_STEPS)
    return step


def to_code(spt: ArrayLike, luminosity: ArrayLike) -> FloatArray:
    """Encode SpT and luminosity as Bazarghan's code.

    Parameters
    ----------
    spt : array_like
        Types on the 1-57 scale. They are rounded to half a subtype.
    luminosity : array_like
        From 1 (I) to 5 (V).

    Returns
    -------
    ndarray, of the broadcast shape of `spt` and `luminosity`
        The codes: F3 II is 4303.5.
    """
    step = np.round(2 * spt_to_step(spt)) / 2  # a finer subtype would overlap the class digits
    code: FloatArray = 1000 + 100 * step + 1.5 + 2 * (np.asarray(luminosity) - 1)  # eq. 4
    return code


def from_code(code: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Decode Bazarghan's code: the inverse of `to_code`.

    Parameters
    ----------
    code : array_like
        The codes: F3 II is 4303.5.

    Returns
    -------
    spt : ndarray, shaped like `code`
        Types on the 1-57 scale.
    luminosity : ndarray, shaped like `code`
        From 1 (I) to 5 (V).
    """
    half_steps, class_digits = np.divmod(np.asarray(code, float) - 1000, 50)  # 100 per subtype
    spt = step_to_spt(half_steps / 2)
    luminosity = (class_digits - 1.5) / 2 + 1
    return spt, luminosity
