"""Noise estimation from second differences, since few files state reliable errors.

Second differences are a high-pass filter, so broad structure that no template explains does not
count as noise. The noise `density` is σ in one Å, over the continuum.
"""

import math

import numpy as np

from ...learn.arrays import FloatArray
from ...spectra.continuum import compute_block_medians, interpolate_blocks
from ...spectra.preparation import bridge_gaps, nan_median, resample
from ..config import Config
from ..config.features import NoiseConfig
from ..config.thresholds import PixelErrorConfig
from .continuum import estimate_continuum
from .grid import GRID, PIXEL_COUNT, PIXEL_WIDTH, WINDOW_SIZE, compute_block_means, nan_to_zero

WINDOW_CENTERS = slice(WINDOW_SIZE // 2, None, WINDOW_SIZE)
WINDOW_PIXEL_WIDTH = PIXEL_WIDTH[WINDOW_CENTERS]  # (windows,) in Å
SIGMA_PER_MAD = 1.4826  # of a normal distribution


def estimate_scatter(lines: FloatArray, pixel_width: FloatArray) -> FloatArray:
    """Return σ per pixel (n, windows), with the spectral lines counted as noise."""
    return _estimate_robust_sigma(_compute_second_differences(lines, pixel_width))


def estimate_noise(
    lines: FloatArray,
    fitted_lines: FloatArray,
    pixel_width: FloatArray,
    offset: FloatArray,
    config: NoiseConfig,
) -> tuple[FloatArray, FloatArray]:
    """Return the scatter per pixel about `fitted_lines`, and the noise density.

    Both are (n, windows), and NaN where too few pixels are valid. The scatter includes the
    template's mismatch. `pixel_width` (n,) is the file's in Å, and `offset` (n, pixels) is the
    shift to the rest frame.
    """
    # In each window, scale the template's differences to the spectrum's by least squares.
    observed = _compute_second_differences(lines, pixel_width)
    expected = nan_to_zero(_compute_second_differences(fitted_lines, pixel_width))
    power = np.vecdot(expected, expected) + np.float32(1e-12)
    # A cosmic ray must not set the scale.
    limit = config.max_template_scale * np.abs(expected).max(axis=2, keepdims=True)
    cross_product = np.vecdot(nan_to_zero(np.clip(observed, -limit, limit)), expected)
    scale = np.clip(cross_product / power, 0, config.max_template_scale)
    scatter = _estimate_robust_sigma(observed - scale[:, :, None] * expected)

    # Linear interpolation between two pixels lowers their noise by a known factor.
    fraction = offset[:, WINDOW_CENTERS] % 1
    scatter /= np.hypot(fraction, 1 - fraction)
    valid_fraction = compute_block_means(~np.isnan(lines), WINDOW_SIZE)
    scatter[valid_fraction <= config.min_valid_fraction] = np.nan

    # Part of the scatter is the difference between the star and the template.
    mismatch = config.template_mismatch**2 * power / WINDOW_SIZE
    variance = np.maximum(scatter**2 - mismatch, (config.min_noise_fraction * scatter) ** 2)
    density = np.sqrt(variance * np.maximum(WINDOW_PIXEL_WIDTH, pixel_width[:, None]))
    density = np.clip(density, config.min_density, config.max_density)
    return scatter, density.astype(np.float32)


def estimate_correlation_factor(
    residual: FloatArray, density: FloatArray, fwhm: FloatArray
) -> FloatArray:
    """Return the factor (n,), at least 1, by which correlated noise exceeds `density`.

    Adjacent pixels of a smoothed or oversampled spectrum have correlated noise. Means over half a
    FWHM are independent, and still too narrow to contain lines, so the noise is measured again in
    those. `residual` (n, pixels) is that of a good fit, with NaN in gaps.
    """
    sigma = np.repeat(density / np.sqrt(WINDOW_PIXEL_WIDTH), WINDOW_SIZE, axis=1)
    standardized = residual / sigma
    typical_pixel_width = np.median(PIXEL_WIDTH[: PIXEL_COUNT // 2])  # Å
    bin_sizes = np.maximum(np.round(fwhm / 2 / typical_pixel_width), 1).astype(int)
    factor = np.ones(len(residual), np.float32)
    for size in set(bin_sizes.tolist()):
        rows = bin_sizes == size
        means = compute_block_means(standardized[rows, : PIXEL_COUNT - PIXEL_COUNT % size], size)
        # For white noise, a mean has 1 / size of the variance, and a second difference 6 times it.
        factor[rows] = _estimate_robust_sigma(np.diff(means, 2)) * np.sqrt(size / 6)
    return np.fmax(factor, 1)


def fill_noise_gaps(noise: FloatArray, config: NoiseConfig) -> FloatArray:
    """Interpolate `noise` (n, windows) over the windows in which it is NaN."""
    return np.fmin(bridge_gaps(WINDOW_PIXEL_WIDTH, noise), config.max_density)


def _compute_second_differences(values: FloatArray, pixel_width: FloatArray) -> FloatArray:
    """Return second differences (n, windows, WINDOW_SIZE), scaled to the σ of white noise.

    The lag exceeds the file's pixel, since rebinning correlates the noise of adjacent pixels.
    """
    file_pixel_size = np.ceil(pixel_width / WINDOW_PIXEL_WIDTH[0]).astype(int)  # in grid pixels
    lags = np.clip(file_pixel_size + 1, 2, WINDOW_SIZE // 2)
    differences = np.full_like(values, np.nan)
    for lag in set(lags.tolist()):
        rows = slice(None) if (lags == lag).all() else lags == lag  # a slice avoids a copy
        first = values[rows, lag:] - values[rows, :-lag]
        differences[rows, lag:-lag] = first[:, :-lag] - first[:, lag:]
    differences *= np.float32(6**-0.5)  # 6 = 1² + 2² + 1²
    return differences.reshape(len(values), -1, WINDOW_SIZE)


def _estimate_robust_sigma(deviates: FloatArray) -> FloatArray:
    """Return σ along the last axis from the median absolute value, which ignores spikes."""
    return SIGMA_PER_MAD * nan_median(np.abs(deviates))


def estimate_pixel_errors(
    wavelength: FloatArray, flux: FloatArray, density: FloatArray, config: Config
) -> FloatArray:
    """Return 1σ errors for a rest-frame spectrum's own pixels, from its flux alone.

    The noise `density` (windows,) from the grid is reliable where lines are weak, but not where
    they far exceed the noise. High-order differences of the file's pixels suppress well-sampled
    lines, but omit the noise that resampling has spread over neighbors. So the differences give
    the variation along the spectrum, and the grid gives the scale.
    """
    level = estimate_continuum(resample(wavelength, flux, GRID), config.continuum)
    flux_density = interpolate_blocks(density, WINDOW_SIZE, PIXEL_COUNT) * level
    pixel_widths = np.gradient(wavelength)
    grid_sigma: FloatArray = np.interp(wavelength, GRID, flux_density) / np.sqrt(pixel_widths)
    difference_sigma = _estimate_sigma_from_differences(wavelength, flux, config.pixel_errors)
    is_comparable = np.isfinite(flux) & (difference_sigma > 0) & (grid_sigma > 0)
    if not is_comparable.any():
        return grid_sigma
    ratios = grid_sigma[is_comparable] / difference_sigma[is_comparable]
    scale = np.maximum(np.percentile(ratios, config.pixel_errors.scale_percentile), 1)
    # Unresolved lines would count as noise in the differences.
    sigma: FloatArray = np.fmin(
        scale * difference_sigma, config.pixel_errors.max_ratio_to_grid * grid_sigma
    )
    return sigma


def select_pixel_errors(
    stated: FloatArray | None, measured: FloatArray, config: PixelErrorConfig
) -> FloatArray:
    """Return the file's `stated` errors, unless it has none or the `measured` ones refute them."""
    if stated is None:
        return measured
    is_comparable = (stated > 0) & (measured > 0)
    if not is_comparable.any():
        return stated if (stated > 0).any() else measured
    ratio = np.median(stated[is_comparable] / measured[is_comparable])
    is_plausible = 1 / config.max_stated_ratio < ratio < config.max_stated_ratio
    return stated if is_plausible else measured


def _estimate_sigma_from_differences(
    wavelength: FloatArray, flux: FloatArray, config: PixelErrorConfig
) -> FloatArray:
    """Return σ for each pixel from the local median of absolute differences, for white noise."""
    order = config.difference_order
    noise_gain = math.sqrt(math.comb(2 * order, order))
    differences = np.pad(np.abs(np.diff(flux, order)), order // 2, constant_values=np.nan)
    pixel_width = float(np.median(np.diff(wavelength)))
    block_size = max(config.min_window_pixels, round(config.window / pixel_width))
    medians = compute_block_medians(differences, block_size)
    medians = bridge_gaps(np.arange(len(medians)), medians)
    return SIGMA_PER_MAD / noise_gain * interpolate_blocks(medians, block_size, len(flux))
