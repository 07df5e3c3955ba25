"""The classifier's wavelength grid, and rebinning to it.

The grid is uniform in log λ, so a Doppler shift moves every line by the same number of pixels.
Array shapes throughout the classifier use its four subdivisions:

    pixels     2176
    blocks     of 16 pixels, which share a weight
    windows    of 64 pixels, in which the noise is measured
    segments   of 128 pixels, which share a resolution and are cross-correlated together
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...learn.arrays import BoolArray, FloatArray
from ...spectra.errors import InputError
from ...spectra.lines import ATMOSPHERIC_BANDS, SPEED_OF_LIGHT
from ...spectra.preparation import mask_fill_values, nan_median, resample
from ..config.features import RebinningConfig
from ..config.thresholds import DataLimitConfig

# These are not in the configuration, because they fix the shapes of a model file's arrays.
FIRST_WAVELENGTH = 3800.0  # Å
LOG_STEP = 4e-4  # in ln λ: 1.6 Å at 4000 Å
PIXEL_COUNT = 2176  # to 9070 Å
BLOCK_SIZE = 16
WINDOW_SIZE = 64
SEGMENT_SIZE = 128
BLOCK_COUNT = PIXEL_COUNT // BLOCK_SIZE
SEGMENT_COUNT = PIXEL_COUNT // SEGMENT_SIZE

GRID: FloatArray = FIRST_WAVELENGTH * np.exp(LOG_STEP * np.arange(PIXEL_COUNT))
PIXEL_WIDTH: FloatArray = (LOG_STEP * GRID).astype(np.float32)  # Å
KM_S_PER_PIXEL = SPEED_OF_LIGHT * LOG_STEP
# The argument of polynomials along the spectrum: -1 at 3800 Å and 1 at 7400 Å.
SCALED_LOG_WAVELENGTH: FloatArray = (np.log(GRID / 5300) * 3).astype(np.float32)
BLUE_PIXEL_WIDTH = LOG_STEP * 4300  # Å, where most of the lines are

_BLOCK_STARTS = BLOCK_SIZE * np.arange(BLOCK_COUNT, dtype=np.float32)
BLOCK_DISTANCES: FloatArray = _BLOCK_STARTS[:, None] - _BLOCK_STARTS  # (blocks, blocks) in pixels


def make_range_mask(*ranges: tuple[float, float], wavelength: FloatArray = GRID) -> BoolArray:
    """Return True (pixels,) inside any of `ranges`, each a first and a last wavelength in Å."""
    inside = [(first < wavelength) & (wavelength < last) for first, last in ranges]
    return np.any(inside, axis=0)


TELLURIC_MASK = make_range_mask(*ATMOSPHERIC_BANDS)


class RebinnedSpectra(NamedTuple):
    """Spectra on GRID, in the observed frame."""

    flux: FloatArray  # (n, pixels) with a median near 1; NaN where missing
    pixel_width: FloatArray  # (n,) of the file's own pixels, in Å
    stated_fwhm: FloatArray  # (n,) in Å, or NaN


def validate_range(wavelength: FloatArray, limits: DataLimitConfig) -> None:
    """Raise InputError if `wavelength` covers too little of the grid to classify."""
    first = max(wavelength[0], GRID[0])
    last = min(wavelength[-1], GRID[-1])
    grid_range = f"between {GRID[0]:.0f} and {GRID[-1]:.0f} Å"
    if last - first < limits.min_range:
        raise InputError(
            f"no usable optical range: it covers {wavelength[0]:.6g}-{wavelength[-1]:.6g} Å, "
            f"but a type needs {limits.min_range:.0f} Å {grid_range}"
        )
    start, stop = np.searchsorted(wavelength, [first, last])
    if stop - start < limits.min_pixel_count:
        raise InputError(
            f"no usable optical range: under {limits.min_pixel_count} pixels lie {grid_range}"
        )


def is_too_short(valid: BoolArray, limits: DataLimitConfig) -> BoolArray:
    """Return True (n,) where the `valid` pixels (n, pixels) cover too few Å for a type."""
    # Each end can lose one pixel to rebinning, and another to the shift to the rest frame.
    end_loss = 4 * PIXEL_WIDTH[-1]
    is_short: BoolArray = valid.astype(np.float32) @ PIXEL_WIDTH < limits.min_range - end_loss
    return is_short


def rebin_to_grid(
    wavelength: FloatArray,
    flux: FloatArray,
    error: FloatArray | None,
    stated_fwhm: float | None,
    config: RebinningConfig,
) -> RebinnedSpectra:
    """Rebin `flux` (n, file pixels) on an air axis, masking fill values and large errors."""
    first, last = np.searchsorted(wavelength, [GRID[0], GRID[-1]])
    margin = 8  # file pixels, so that the grid's end bins are full
    optical = slice(max(first - margin, 0), last + margin)
    wavelength = wavelength[optical]
    flux = mask_fill_values(flux[:, optical])
    if error is not None:
        flux = _mask_large_errors(flux, error[None, optical], config.max_error_ratio)
    pixel_width = float(nan_median(_subsample_columns(np.diff(wavelength), 64)))
    flux = _mask_interpolated_runs(flux, pixel_width, config)

    flux = resample(wavelength, flux, GRID)
    median_flux = nan_median(np.abs(flux[:, ::8]))
    flux /= median_flux[:, None] + np.finfo(flux.dtype).tiny
    return RebinnedSpectra(
        flux=flux.astype(np.float32, copy=False),
        pixel_width=np.full(len(flux), pixel_width),
        stated_fwhm=np.full(len(flux), stated_fwhm or np.nan),
    )


def _subsample_columns(values: FloatArray, count: int) -> FloatArray:
    """Return about `count` evenly spaced values along the last axis, for a fast median."""
    return values[..., :: values.shape[-1] // count + 1]


def _mask_large_errors(flux: FloatArray, error: FloatArray, max_ratio: float) -> FloatArray:
    """Set NaN where both the absolute and the relative error exceed `max_ratio` medians."""

    def is_outlier(values: FloatArray) -> BoolArray:
        return values > max_ratio * nan_median(_subsample_columns(values, 256))[:, None]

    absolute = np.where(error > 0, error, np.nan)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        relative = absolute / np.abs(flux)
    return np.where(is_outlier(absolute) & is_outlier(relative), np.nan, flux)


def _mask_interpolated_runs(
    flux: FloatArray, pixel_width: float, config: RebinningConfig
) -> FloatArray:
    """Set NaN where `flux` is a straight line, as reduction software leaves over a bad region."""
    stride = max(round(BLUE_PIXEL_WIDTH / pixel_width), 1)
    samples = flux[:, ::stride]
    run_length = round(config.min_interpolated_length / (stride * pixel_width))
    run_length = max(run_length, config.min_interpolated_pixels)
    if samples.shape[1] < 2 * run_length + 2:
        return flux
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        curvature = np.abs(np.diff(samples, 2) / samples[:, 1:-1])
    median = nan_median(_subsample_columns(curvature, 128))[:, None]
    is_linear = curvature <= config.max_interpolated_curvature * median
    # A spectrum that was interpolated to finer pixels is linear nearly everywhere.
    is_linear[is_linear.mean(axis=1) > config.max_interpolated_fraction] = False
    starts_run = is_linear[:, : is_linear.shape[1] - run_length + 1].copy()
    for lag in range(1, run_length):
        starts_run &= is_linear[:, lag : lag + starts_run.shape[1]]
    if not starts_run.any():
        return flux
    flux = flux.copy()
    for row, start in zip(*np.nonzero(starts_run)):
        flux[row, start * stride : (start + run_length + 1) * stride + 1] = np.nan
    return flux


def mask_ranges(
    wavelength: FloatArray, flux: FloatArray, ranges: Sequence[tuple[float, float]]
) -> FloatArray:
    """Return `flux` (..., file pixels) with NaN inside `ranges` of its own axis."""
    if not ranges:
        return flux
    return np.where(make_range_mask(*ranges, wavelength=wavelength), np.nan, flux)


def shift_spectra(flux: FloatArray, offset: FloatArray) -> FloatArray:
    """Interpolate spectra on the grid at each pixel's index plus an offset.

    Parameters
    ----------
    flux : ndarray of shape (n, pixels)
    offset : ndarray of shape (n, 1) or (n, pixels)
        In pixels. A positive offset moves the lines to the blue.

    Returns
    -------
    ndarray of shape (n, pixels)
        NaN where the position is off the grid.
    """
    # A position off either end reads the one NaN before each row or the two after it.
    padded = np.full((len(flux), PIXEL_COUNT + 3), np.nan, np.float32)
    padded[:, 1:-2] = flux
    position = np.arange(1, PIXEL_COUNT + 1, dtype=np.float32)
    position = position + offset.astype(np.float32, copy=False)
    np.clip(position, 0, PIXEL_COUNT + 1, out=position)
    floor = np.floor(position)
    row_starts = padded.shape[1] * np.arange(len(flux))
    index = floor.astype(np.intp) + row_starts[:, None]
    left = padded.ravel().take(index)
    right = padded.ravel()[1:].take(index)
    return left + (position - floor) * (right - left)


def compute_shift_variance(offset: FloatArray) -> FloatArray:
    """Return the variance in pixels² of the smoothing that `shift_spectra` adds at `offset`."""
    fraction: FloatArray = offset - np.floor(offset)
    return fraction * (1 - fraction)


def sharpen_spectra(flux: FloatArray, variance: FloatArray) -> FloatArray:
    """Undo a small smoothing of `variance` (n, 1) or (n, pixels) in pixels², by unsharp masking."""
    curvature = np.zeros_like(flux)
    curvature[:, 1:-1] = np.diff(flux, 2)
    return flux - variance / 2 * curvature


def compute_block_means(values: FloatArray | BoolArray, size: int) -> FloatArray:
    """Average each `size` consecutive columns: (..., columns) -> (..., columns / size)."""
    floats = values.astype(np.float32, copy=False)
    if size == 1:
        return floats
    if size == 4:  # BLAS is faster on two passes of pairs
        return compute_block_means(compute_block_means(floats, 2), 2)
    means = floats.reshape(-1, size) @ np.full(size, 1 / size, np.float32)  # faster than np.mean
    return means.reshape(*values.shape[:-1], values.shape[-1] // size)


@cache
def get_smoothing_matrix(sigma: float) -> FloatArray:
    """Return the matrix (blocks, blocks) of a Gaussian running mean, with `sigma` in pixels."""
    # The tails are kept above the subnormal numbers, which are slow to multiply.
    kernel = np.exp(-0.5 * np.minimum((BLOCK_DISTANCES / sigma) ** 2, 40))
    normalized_kernel: FloatArray = kernel / kernel[BLOCK_COUNT // 2].sum()
    return normalized_kernel


def nan_to_zero(values: FloatArray) -> FloatArray:
    """Replace NaN by 0, so that missing pixels drop out of sums."""
    filled = values.copy()
    filled[np.isnan(values)] = 0  # twice as fast as np.where
    return filled


def find_used_columns(weights: FloatArray) -> slice:
    """Return the columns of `weights` (n, columns) from the first to the last that is not all 0.

    Few spectra cover the whole grid, so a matrix product over this slice alone is faster.
    """
    columns = np.flatnonzero(weights.any(axis=0))
    return slice(columns[0], columns[-1] + 1) if len(columns) else slice(0, 1)
