"""Operands for which the matrix products of `mlp.backward` are faster. They change no result.

BLAS copies both operands into its own layout before it multiplies two matrices. For a narrow
layer, that copy takes longer than the arithmetic. Each choice here depends on the shapes alone.
"""

from functools import lru_cache

import numpy as np

from .arrays import FloatArray

MAX_NARROW_LAYER_WEIGHTS = 64  # units × inputs; above it, the copy is worth its time
MIN_NARROW_LAYER_SAMPLES = 256  # below it, the copy is cheaper than one BLAS call for each unit


@lru_cache(maxsize=4)
def get_ones_column(length: int, dtype: np.dtype[np.floating]) -> FloatArray:
    """Return a read-only column of ones (length, 1). It is cached, since every step needs it."""
    ones = np.ones((length, 1), dtype)
    ones.flags.writeable = False
    return ones


def reshape_for_gradient(delta: FloatArray, a: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Reshape δ and a so that `delta @ a.mT` has the same elements in the same order.

    Parameters
    ----------
    delta : ndarray of shape (members, units, samples)
    a : ndarray of shape (members, inputs, samples), or (inputs, samples) if the members share it

    Returns
    -------
    delta, a : ndarray
    """
    members, units, samples = delta.shape
    if a.ndim == 2:
        return delta.reshape(members * units, samples), a  # copies a once, not once a member
    inputs = a.shape[1]
    is_narrow = units > 1 and units * inputs <= MAX_NARROW_LAYER_WEIGHTS
    if is_narrow and samples >= MIN_NARROW_LAYER_SAMPLES:
        return delta[:, :, None], a[:, None]  # a vector-matrix product for each unit: no copy
    return delta, a
