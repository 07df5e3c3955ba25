"""Gaussian smoothing as a matrix product, for non-uniform axes and variable widths.

The matrix is banded, so only small blocks along its diagonal are computed.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..learn.arrays import FloatArray

FWHM_PER_SIGMA = 2.354820045
_BLOCK_SIZE = 64  # output pixels per block
_CUTOFF_SIGMAS = 5  # the Gaussian is truncated to zero at this distance
_MIN_VARIANCE = 1e-12  # Å²: at this variance the kernel is the identity


class KernelBlock(NamedTuple):
    """The submatrix of the kernel that maps `input_pixels` to `output_pixels`."""

    input_pixels: slice
    output_pixels: slice
    weights: FloatArray  # (input pixels, output pixels)


def build_gaussian_kernel(
    wavelength: FloatArray, fwhm: float | FloatArray, native_fwhm: float, dtype: DTypeLike
) -> Iterator[KernelBlock]:
    """Yield the blocks of the kernel that degrades spectra from `native_fwhm` to `fwhm`, in Å.

    `fwhm` is a scalar or (pixels,). The weights are not normalised: `apply_kernel` does that.
    """
    variance = (np.square(fwhm) - native_fwhm**2) / FWHM_PER_SIGMA**2
    sigma = np.sqrt(np.maximum(variance, _MIN_VARIANCE))
    sigma = np.broadcast_to(sigma, wavelength.shape)
    pixel_width = np.gradient(wavelength).astype(dtype)
    for block_start in range(0, len(wavelength), _BLOCK_SIZE):
        output_pixels = slice(block_start, block_start + _BLOCK_SIZE)
        centers = wavelength[output_pixels]
        radius = _CUTOFF_SIGMAS * sigma[output_pixels].max()  # Å
        start, stop = np.searchsorted(wavelength, [centers[0] - radius, centers[-1] + radius])
        input_pixels = slice(start, stop)
        distance = (wavelength[input_pixels, None] - centers) / sigma[output_pixels]  # in σ
        gaussian = _evaluate_truncated_gaussian(distance.astype(dtype))
        yield KernelBlock(input_pixels, output_pixels, gaussian * pixel_width[input_pixels, None])


def _evaluate_truncated_gaussian(distance: FloatArray) -> FloatArray:
    """Return exp(-distance² / 2) for `distance` in σ, and zero at or beyond the cutoff."""
    squared_distance = distance**2
    clipped = np.minimum(squared_distance, _CUTOFF_SIGMAS**2)  # exp is slow where it underflows
    gaussian: FloatArray = np.exp(-0.5 * clipped)
    gaussian[squared_distance >= _CUTOFF_SIGMAS**2] = 0
    return gaussian


def apply_kernel(flux: FloatArray, kernel: Iterable[KernelBlock]) -> FloatArray:
    """Return the normalised convolution of `flux` with `kernel`: (..., pixels) -> (..., pixels).

    NaN pixels have zero weight, and remain NaN in the output.
    """
    is_missing = np.isnan(flux)
    values = np.where(is_missing, np.float32(0), flux)
    pixel_weight = (~is_missing).astype(values.dtype)
    smoothed = np.empty_like(values)
    with np.errstate(invalid="ignore"):
        for block in kernel:
            weighted_sum = values[..., block.input_pixels] @ block.weights
            total_weight = pixel_weight[..., block.input_pixels] @ block.weights
            smoothed[..., block.output_pixels] = weighted_sum / total_weight
    smoothed[is_missing] = np.nan
    return smoothed
