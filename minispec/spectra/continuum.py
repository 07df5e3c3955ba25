"""Continuum normalisation with a non-linear filter, which gives line-only spectra.

A running mean is biased low by strong lines and high by cosmic rays. A running median is robust
to both, but piecewise constant; so the median is applied first and a running mean smooths it.
"""

from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..learn.arrays import FloatArray
from .preparation import bridge_gaps, nan_median

# For speed, the filters operate on blocks of pixels rather than on single pixels.
_MEDIAN_WINDOW_BLOCKS = 9
_MEAN_WINDOW_BLOCKS = 5


def compute_block_medians(values: FloatArray, block_size: int) -> FloatArray:
    """Compute the median of each block of consecutive pixels, ignoring NaN.

    Parameters
    ----------
    values : ndarray of shape (..., pixels)
    block_size : int
        Pixels per block. The last block may be shorter.

    Returns
    -------
    ndarray of shape (..., blocks)
        NaN for a block that is all NaN.
    """
    *batch_shape, pixel_count = values.shape
    padding_length = -pixel_count % block_size  # completes the last block
    if padding_length:
        padding = np.full((*batch_shape, padding_length), np.nan, np.float32)
        values = np.concatenate([values, padding], axis=-1)
    block_count = (pixel_count + padding_length) // block_size
    return nan_median(values.reshape(*batch_shape, block_count, block_size))


def interpolate_blocks(blocks: FloatArray, block_size: int, pixel_count: int) -> FloatArray:
    """Interpolate linearly from block centres to pixels.

    Parameters
    ----------
    blocks : ndarray of shape (..., blocks)
        The value at the centre of each block.
    block_size : int
        Pixels per block.
    pixel_count : int
        The length of the output, at most ``blocks * block_size``.

    Returns
    -------
    ndarray of shape (..., pixel_count)
        Constant before the first centre and after the last.
    """
    *batch_shape, block_count = blocks.shape
    padded = np.concatenate([blocks[..., :1], blocks, blocks[..., -1:]], axis=-1)
    # A pixel is a weighted mean of three blocks: the previous one, its own and the next.
    neighbors = np.array([padded[..., :-2], blocks, padded[..., 2:]]).reshape(3, -1).T
    offset = (np.arange(block_size) + 0.5) / block_size - 0.5  # from the block centre, in blocks
    weights = np.maximum([-offset, 1 - np.abs(offset), offset], 0)  # (3, block_size)
    interpolated: FloatArray = neighbors @ weights.astype(blocks.dtype)
    return interpolated.reshape(*batch_shape, block_count * block_size)[..., :pixel_count]


def continuum(wavelength: FloatArray, flux: FloatArray, window: float = 200.0) -> FloatArray:
    """Estimate the pseudo-continuum by a running median followed by a running mean.

    Parameters
    ----------
    wavelength : ndarray of shape (pixels,)
        In Å, ascending. `window` is converted to pixels with the median pixel width, so the
        spacing should be roughly uniform.
    flux : ndarray of shape (..., pixels)
        NaN where missing.
    window : float, default 200
        The width of the running median in Å. Wider features remain in the continuum.

    Returns
    -------
    ndarray of shape (..., pixels)
        The continuum in the unit of `flux`, interpolated across gaps.
    """
    pixel_width = float(np.median(np.diff(wavelength)))
    block_size = max(round(window / _MEDIAN_WINDOW_BLOCKS / pixel_width), 1)
    blocks = compute_block_medians(flux, block_size)  # (..., blocks)
    blocks = bridge_gaps(np.arange(blocks.shape[-1]), blocks)
    blocks = _apply_median_filter(blocks, _MEDIAN_WINDOW_BLOCKS)
    blocks = _apply_mean_filter(blocks, _MEAN_WINDOW_BLOCKS)
    return interpolate_blocks(blocks, block_size, len(wavelength))


def divide_by_continuum(
    flux: FloatArray, continuum_flux: FloatArray, min_continuum: float = 0
) -> FloatArray:
    """Divide spectra by a given continuum.

    Parameters
    ----------
    flux, continuum_flux : ndarray of shape (..., pixels)
        In the same unit.
    min_continuum : float, default 0
        The threshold that `continuum_flux` must exceed, in that unit.

    Returns
    -------
    ndarray of shape (..., pixels)
        The ratio; NaN where `continuum_flux` does not exceed `min_continuum`.
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio = flux / continuum_flux
    np.copyto(ratio, np.nan, where=continuum_flux <= min_continuum)  # faster than np.where
    return ratio


def remove_continuum(wavelength: FloatArray, flux: FloatArray, window: float = 200.0) -> FloatArray:
    """Divide spectra by their pseudo-continuum, as estimated by `continuum`.

    Parameters
    ----------
    wavelength : ndarray of shape (pixels,)
        In Å, ascending and roughly uniform.
    flux : ndarray of shape (..., pixels)
        NaN where missing.
    window : float, default 200
        The width of the running median in Å. Wider features are removed with the continuum.

    Returns
    -------
    ndarray of shape (..., pixels)
        Line-only spectra; NaN where `flux` is NaN or the continuum is not positive.
    """
    return divide_by_continuum(flux, continuum(wavelength, flux, window))


def _apply_median_filter(values: FloatArray, width: int) -> FloatArray:
    """Return the running median over an odd `width`: (..., n) -> (..., n)."""
    # An odd-even transposition sort handles all windows at once, where np.sort loops over them.
    ordered = np.moveaxis(_extract_windows(values, width), -1, 0).copy()  # (width, ..., n)
    for step in range(width):
        lower = ordered[step % 2 : -1 : 2]
        upper = ordered[step % 2 + 1 :: 2]
        minimum = np.minimum(lower, upper)
        np.maximum(lower, upper, out=upper)
        lower[...] = minimum
    median: FloatArray = ordered[width // 2]
    return median


def _apply_mean_filter(values: FloatArray, width: int) -> FloatArray:
    """Return the running mean over an odd `width`: (..., n) -> (..., n)."""
    shifted_copies = np.moveaxis(_extract_windows(values, width), -1, 0)  # (width, ..., n)
    window_sum: FloatArray = reduce(np.add, shifted_copies)  # faster than np.mean
    return window_sum / width


def _extract_windows(values: FloatArray, width: int) -> FloatArray:
    """Return the window of `width` values centred on each value: (..., n) -> (..., n, width)."""
    # Edge padding keeps the median of a monotonic sequence unbiased up to both ends.
    pad_width = [(0, 0)] * (values.ndim - 1) + [(width // 2, width // 2)]
    return sliding_window_view(np.pad(values, pad_width, mode="edge"), width, axis=-1)
