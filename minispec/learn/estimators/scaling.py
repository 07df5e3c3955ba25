"""Centering and scaling, so that the data may be in any unit."""

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import FloatArray


def compute_standard_scale(columns: FloatArray, whiten: float = 1.0) -> FloatArray:
    """Return the offset and scale (2, n) that give columns zero mean and a mean variance of 1.

    `whiten` = 1 gives every column the same variance, and 0 keeps their ratios. An intermediate
    value suits admixture coefficients, of which the small ones are informative but noisier. A
    constant column has scale 0.
    """
    mean = columns.mean(axis=0, dtype=float)
    std = columns.std(axis=0, dtype=float)
    is_varying = std > 1e-12 * np.abs(mean)  # the std of a constant is rounding error
    scale = np.where(is_varying, std, np.inf) ** whiten
    if is_varying.any():
        scaled_std = std[is_varying] / scale[is_varying]
        scale *= np.sqrt(np.mean(scaled_std**2))  # makes the mean variance 1
    return np.array([mean, np.where(is_varying, scale, 0)])


def compute_sigmoid_scale(columns: FloatArray) -> FloatArray:
    """Return the offset and scale (2, n) that map columns to [0.1, 0.9].

    The margin is needed because a sigmoid never reaches 0 or 1.
    """
    scale = np.ptp(columns, axis=0).astype(float) / 0.8
    offset = columns.min(axis=0) - 0.1 * scale
    return np.array([offset, scale])


def scale_columns(
    columns: FloatArray, offset_and_scale: FloatArray, dtype: DTypeLike
) -> FloatArray:
    """Subtract each column's offset, and divide by its scale.

    Parameters
    ----------
    columns : ndarray of shape (samples, n)
    offset_and_scale : ndarray of shape (2, n)
        Such as a committee's `x_scale_`. A column whose scale is 0 becomes 0.
    dtype : dtype
        The dtype of the result.

    Returns
    -------
    ndarray of shape (samples, n)
    """
    offset, scale = offset_and_scale
    result = np.empty(columns.shape, dtype)
    np.divide(columns - offset, np.where(scale > 0, scale, np.inf), out=result)
    return result
