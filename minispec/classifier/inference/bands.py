"""The continuum-free representation of a spectrum: two bands of spatial frequency.

    fine    the flux over its running mean, minus 1: the lines, one value a pixel
    broad   the logarithm of that mean, minus its local linear regression: Balmer wings and
            molecular bands, one value a block

Rectification distorts the broad band but not the fine one, so the networks can learn how far to
rely on each. Both filters are linear, with weights that taper towards an end or a gap: the result
changes smoothly with the range, where a running median would jump.

A resolution `level` is an index into BandFilterConfig.fwhms.
"""

import math
from typing import NamedTuple

import numpy as np

from ...learn.arrays import BoolArray, FloatArray, IndexArray
from ...spectra.continuum import interpolate_blocks
from ...spectra.kernel import FWHM_PER_SIGMA
from ...spectra.preparation import smooth
from ..batching import BATCH_SIZE
from ..config import Config
from ..config.features import BandConfig, BandFilterConfig
from ..measurement import Measurements
from ..preprocessing.grid import (
    BLOCK_COUNT,
    BLOCK_DISTANCES,
    BLOCK_SIZE,
    GRID,
    PIXEL_COUNT,
    PIXEL_WIDTH,
    WINDOW_SIZE,
    compute_block_means,
    get_smoothing_matrix,
)

_BLOCK_PIXEL_WIDTH = PIXEL_WIDTH[BLOCK_SIZE // 2 :: BLOCK_SIZE]  # (blocks,) in Å
_EPSILON = np.float32(1e-9)  # keeps a weighted mean defined where all weights are 0


class Band(NamedTuple):
    """One band of n spectra. Fields are (n, blocks) unless noted."""

    x: FloatArray  # (n, pixels) for the fine band
    weighted_x: FloatArray  # w x, in the shape of x
    weights: FloatArray  # the inverse variance of one value, model error included; 0 if missing
    white_variance: FloatArray  # of white noise with the same effect on a sum of values
    noise_variance: FloatArray  # of one value
    coverage: FloatArray  # from 0, missing or pure noise, to 1

    @property
    def block_size(self) -> int:
        """The number of values that share a weight."""
        size: int = self.x.shape[1] // BLOCK_COUNT
        return size

    def compute_weighted_sum(self, block_means: FloatArray) -> FloatArray:
        """Return Σ w v (n,) over all values, from the mean of v in each block."""
        weighted_sum: FloatArray = self.block_size * np.vecdot(self.weights, block_means)
        return weighted_sum

    def compute_power(self, values: FloatArray) -> FloatArray:
        """Return Σ w v² (n,) of `values` in the shape of x."""
        return self.compute_weighted_sum(compute_block_means(values * values, self.block_size))


def find_resolution_level(fwhm: FloatArray, config: BandFilterConfig) -> IndexArray:
    """Return the resolution level nearest to each `fwhm` in Å."""
    level: IndexArray = np.abs(np.log(fwhm[..., None] / config.fwhms)).argmin(axis=-1)
    return level


def group_by_resolution(fwhm: FloatArray, config: BandFilterConfig) -> list[tuple[int, IndexArray]]:
    """Partition spectra by `fwhm` (n,) into (level, rows), with at most BATCH_SIZE rows each."""
    levels = find_resolution_level(fwhm, config)
    groups: list[tuple[int, IndexArray]] = []
    for level in sorted(set(levels.tolist())):
        rows = np.flatnonzero(levels == level)
        chunks = np.array_split(rows, math.ceil(len(rows) / BATCH_SIZE))
        groups += [(level, chunk) for chunk in chunks]
    return groups


def smooth_band(
    x: FloatArray, fwhm: float, native_fwhm: float, wavelength: FloatArray = GRID
) -> FloatArray:
    """Smooth rows of either band from `native_fwhm` to `fwhm` in Å, as float32."""
    x = x.astype(np.float32)
    is_broad = x.shape[1] == BLOCK_COUNT  # no spectrograph is coarse enough to change that band
    if fwhm <= native_fwhm or is_broad:
        return x
    return smooth(wavelength, x, fwhm, native_fwhm)


def lower_resolution(
    measurements: Measurements, level: int, fwhm: float, config: Config
) -> Measurements:
    """Smooth spectra of one resolution `level` to a larger `fwhm` in Å."""
    native_fwhm = config.bands.fwhms[level] if level > 0 else config.template_fit.fwhms[0]
    fwhms = np.full(len(measurements.flux), fwhm)
    flux = smooth(GRID, measurements.flux, fwhm, native_fwhm)
    return measurements._replace(flux=flux, fwhm=fwhms, correlation_length=fwhms)


def split_into_bands(
    measurements: Measurements, model_mask: BoolArray, config: Config
) -> tuple[Band, Band]:
    """Return the fine and the broad band, using only the pixels in `model_mask` (pixels,)."""
    filters = config.bands
    # Sharp spectra are first smoothed to level 0, by a Gaussian of this variance in Å².
    fwhm = measurements.fwhm[:, None]
    smoothing_variance = np.maximum(filters.fwhms[0] ** 2 - fwhm**2, 0) / FWHM_PER_SIGMA**2
    flux = _smooth_by_diffusion(measurements.flux, smoothing_variance.astype(np.float32))
    white_variance, noise_variance = _compute_noise_variances(measurements, smoothing_variance)

    # The fine band. Every array but `fine` is (n, blocks).
    validity = compute_block_means(measurements.valid & model_mask, BLOCK_SIZE) ** 2
    fine_taper = (validity @ get_smoothing_matrix(filters.taper_sigma)) ** filters.taper_exponent
    fine_kernel = get_smoothing_matrix(config.fine_band.smoothing_sigma)
    support = validity @ fine_kernel + _EPSILON
    mean_flux = (validity * compute_block_means(flux, BLOCK_SIZE)) @ fine_kernel / support
    # A mean that is near zero, or mostly noise, is an unreliable divisor.
    validity[mean_flux <= config.continuum.min_level] = 0
    validity /= 1 + (white_variance / filters.half_weight_variance) ** 2
    mean_flux = np.maximum(mean_flux, config.continuum.min_level)
    fine = flux / interpolate_blocks(mean_flux, BLOCK_SIZE, PIXEL_COUNT) - 1

    # The broad band.
    log_mean = np.log(mean_flux)
    regression_weights = validity * support / (1 + white_variance) + _EPSILON
    broad = log_mean - _fit_local_linear(log_mean, regression_weights, config)
    broad_kernel = get_smoothing_matrix(config.broad_band.smoothing_sigma)
    broad_taper = support * (validity @ broad_kernel) ** 2
    broad_white = white_variance / BLOCK_SIZE
    broad_noise = white_variance / (3 * BLOCK_SIZE)  # the running mean spans about three blocks

    fine_band = _make_band(
        fine, validity * fine_taper, white_variance, noise_variance, config.fine_band, filters
    )
    broad_band = _make_band(
        broad, validity * broad_taper, broad_white, broad_noise, config.broad_band, filters
    )
    return fine_band, broad_band


def _compute_noise_variances(
    measurements: Measurements, smoothing_variance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return a pixel's variance (n, blocks) as it enters a long sum, and as it is in that pixel.

    Only the second is lowered by a Gaussian of `smoothing_variance` (n, 1) in Å².
    """
    density = interpolate_blocks(measurements.noise_density, WINDOW_SIZE // BLOCK_SIZE, BLOCK_COUNT)
    variance_per_angstrom = density**2
    pixel_width = np.maximum(_BLOCK_PIXEL_WIDTH, measurements.correlation_length[:, None])  # Å
    effective_width = np.hypot(pixel_width, np.sqrt(4 * np.pi * smoothing_variance))  # Å
    return variance_per_angstrom / _BLOCK_PIXEL_WIDTH, variance_per_angstrom / effective_width


def _make_band(
    x: FloatArray,
    validity: FloatArray,
    white_variance: FloatArray,
    noise_variance: FloatArray,
    band: BandConfig,
    filters: BandFilterConfig,
) -> Band:
    """Weight each block by its noise, and by a model error proportional to the lines' strength."""
    x = np.clip(x, -filters.max_abs_value, filters.max_abs_value)
    noise_variance = noise_variance.astype(np.float32)
    block_size = x.shape[1] // BLOCK_COUNT

    line_power = compute_block_means(x * x, block_size) - noise_variance
    floor_variance = np.float32(filters.strength_noise_floor**2)
    precision = validity / (white_variance + floor_variance) + np.float32(1e-12)
    mean_line_power = np.maximum(np.vecdot(precision, line_power) / precision.sum(axis=1), 0)
    model_variance = band.model_error**2 * mean_line_power[:, None] + band.error_floor**2

    weights = validity / (white_variance + model_variance)
    return Band(
        x=x,
        weighted_x=np.repeat(weights, block_size, axis=1) * x,
        weights=weights,
        white_variance=white_variance,
        noise_variance=noise_variance,
        coverage=weights * model_variance,
    )


def _smooth_by_diffusion(flux: FloatArray, variance: FloatArray) -> FloatArray:
    """Smooth spectra by a small `variance` (n, 1) in Å², in two steps of the diffusion equation.

    Unlike a convolution, this costs no more when every spectrum has its own variance.
    """
    step_count = 2
    rate = variance / (2 * step_count) / PIXEL_WIDTH[1:] ** 2
    flux = flux.copy()
    for _ in range(step_count):
        flow = rate * np.diff(flux)
        flux[:, :-1] += flow
        flux[:, 1:] -= flow
    return flux


def _fit_local_linear(y: FloatArray, w: FloatArray, config: Config) -> FloatArray:
    """Return the local linear regression of `y` (n, blocks), which follows a slope to the edge."""
    sigma = config.broad_band.smoothing_sigma
    kernel = get_smoothing_matrix(sigma)
    d = BLOCK_DISTANCES / np.float32(sigma)
    sum_w = w @ kernel
    sum_wd = w @ (kernel * d)
    sum_wdd = w @ (kernel * d**2) + config.bands.slope_regularization * sum_w
    sum_wy = (w * y) @ kernel
    sum_wdy = (w * y) @ (kernel * d)
    determinant = sum_wdd * sum_w - sum_wd * sum_wd
    intercept: FloatArray = (sum_wdd * sum_wy - sum_wd * sum_wdy) / (
        determinant + np.float32(1e-30)
    )
    return intercept
