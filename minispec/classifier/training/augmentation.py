"""Data augmentation: copies of the training stars as random spectrographs would record them.

The networks learn to be invariant to whatever is randomized here. Each copy is then measured like
a user's spectrum, so they also learn the errors of the measurement.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...learn.arrays import BoolArray, FloatArray, IndexArray
from ...spectra.continuum import continuum, divide_by_continuum, interpolate_blocks
from ...spectra.kernel import FWHM_PER_SIGMA
from ...spectra.lines import BALMER_LINES, MAIN_LINES
from ...spectra.preparation import resample, smooth
from ..config import Config
from ..config.training import Interval, RangeConfig
from ..preprocessing.grid import (
    BLOCK_SIZE,
    GRID,
    KM_S_PER_PIXEL,
    PIXEL_COUNT,
    PIXEL_WIDTH,
    SCALED_LOG_WAVELENGTH,
    TELLURIC_MASK,
    RebinnedSpectra,
    compute_block_means,
    compute_shift_variance,
    sharpen_spectra,
    shift_spectra,
)

_PIXEL_INDEX = np.arange(PIXEL_COUNT)
# Equivalent widths by (wavelength, FWHM), all in Å. A FWHM is at least what the grid can sample.
_INTERSTELLAR_WIDTHS = {  # for E(B - V) = 1
    (3933.7, 2.5): 0.5, (3968.5, 2.5): 0.3, (4428, 17): 2.0, (5780.5, 3.5): 0.5, (5797.1, 3): 0.18,
    (5890.0, 3): 0.8, (5895.9, 3): 0.7, (6203, 4): 0.15, (6613.6, 3.5): 0.2, (8620.4, 5.5): 0.3,
}  # fmt: skip
_NEBULAR_RATIOS = {  # over that of Hα
    (3970.1, 2.5): 0.05, (4101.7, 2.5): 0.08, (4340.5, 2.5): 0.15, (4861.3, 3): 0.3,
    (4958.9, 3): 0.12, (5006.8, 3): 0.35, (6548.0, 3.5): 0.08, (6562.8, 3.5): 1,
    (6583.5, 3.5): 0.25, (6716.4, 3.5): 0.12, (6730.8, 3.5): 0.1,
}  # fmt: skip
_MAX_BE_SPT = 19
_MIN_ME_SPT = 47
_MAX_RANGE_ATTEMPTS = 10  # for one copy, before it gets the whole grid
_MAX_STAR_ATTEMPTS = 20  # for one range, which few stars may cover


class CopyPlan(NamedTuple):
    """The star and the wavelength range of each copy. Fields are (copies,)."""

    star_row: IndexArray  # in the training set
    start: IndexArray  # the first pixel
    stop: IndexArray  # one past the last pixel


class _Sampler:
    """Draws random parameters for `n` copies, as columns (n, 1) unless noted."""

    def __init__(self, rng: Generator, n: int) -> None:
        self.rng = rng
        self.n = n

    def draw_bernoulli(self, probability: float) -> BoolArray:
        return self.rng.random((self.n, 1)) < probability

    def draw_log_uniform(self, bounds: Interval) -> FloatArray:
        exponent = self.rng.random((self.n, 1))
        return (bounds.low * (bounds.high / bounds.low) ** exponent).astype(np.float32)

    def draw_shared_log_uniform(self, bounds: Interval) -> float:
        """Draw one value for all the copies."""
        return _Sampler(self.rng, 1).draw_log_uniform(bounds).item()

    def draw_normal(self, sigma: float) -> FloatArray:
        return sigma * self.rng.standard_normal((self.n, 1), np.float32)

    def draw_curves(self, amplitude: Interval, length: int) -> FloatArray:
        """Draw piecewise linear curves (n, pixels), with knots `length` pixels apart."""
        knots = self.rng.standard_normal((self.n, PIXEL_COUNT // length), np.float32)
        return interpolate_blocks(self.draw_log_uniform(amplitude) * knots, length, PIXEL_COUNT)


def plan_copies(
    flux: FloatArray,
    imputed_flux: FloatArray,
    sampling_weights: FloatArray,
    count: int,
    rng: Generator,
    config: RangeConfig,
) -> CopyPlan:
    """Draw `count` ranges, and for each a star in proportion to `sampling_weights` (stars,).

    By rejection sampling, at least half of the star's flux in the range is observed, not imputed.
    """
    imputed_fraction = 1 - compute_block_means(np.isfinite(flux) | TELLURIC_MASK, BLOCK_SIZE)
    block_flux = np.abs(compute_block_means(imputed_flux, BLOCK_SIZE))
    imputed_minus_observed = block_flux * (2 * imputed_fraction - 1)
    # This cumulative sum rises over a range that is mostly imputed.
    cumulative = np.pad(imputed_minus_observed.cumsum(axis=1), ((0, 0), (1, 0)))
    probabilities = sampling_weights / sampling_weights.sum()

    star_row = np.zeros(count, int)
    start = np.zeros(count, int)
    stop = np.zeros(count, int)
    pending = np.arange(count)
    for _ in range(_MAX_RANGE_ATTEMPTS):
        start[pending], stop[pending] = _draw_ranges(len(pending), rng, config)
        for _ in range(_MAX_STAR_ATTEMPTS):
            star_row[pending] = rng.choice(len(probabilities), len(pending), p=probabilities)
            at_start = cumulative[star_row[pending], start[pending] // BLOCK_SIZE]
            at_stop = cumulative[star_row[pending], stop[pending] // BLOCK_SIZE]
            pending = pending[at_stop > at_start]
    start[pending] = 0
    stop[pending] = PIXEL_COUNT
    return CopyPlan(star_row, start, stop)


def _draw_ranges(n: int, rng: Generator, config: RangeConfig) -> tuple[IndexArray, IndexArray]:
    """Draw start and stop pixels (n,), from the common families of range or arbitrarily."""
    width = _Sampler(rng, n).draw_log_uniform(Interval(config.min_pixel_count, PIXEL_COUNT)).ravel()
    # A negative start is clipped to 0, so that many ranges include the blue end.
    start = np.maximum(rng.uniform(-200, PIXEL_COUNT - width), 0).astype(int)
    stop = start + width.astype(int)

    # A draw beyond the last family keeps its arbitrary range.
    cumulative_probability = np.cumsum([family.probability for family in config.common])
    family_index = np.searchsorted(cumulative_probability, rng.random(n))
    for index, family in enumerate(config.common):
        rows = np.flatnonzero(family_index == index)
        start[rows] = np.searchsorted(GRID, rng.uniform(*family.first, len(rows)))
        stop[rows] = np.searchsorted(GRID, rng.uniform(*family.last, len(rows)))
    return start, stop


def augment_spectra(
    plan: CopyPlan,
    star_flux: FloatArray,
    star_fwhm: FloatArray,
    star_spt: FloatArray,
    rng: Generator,
    config: Config,
) -> tuple[RebinnedSpectra, FloatArray]:
    """Simulate the copies of `plan` through one random spectrograph, each with its own defects.

    The three arrays have one row a training star. Returns the spectra and their true velocities
    (n,) in km/s.
    """
    rates = config.augmentation_rates
    sizes = config.augmentation
    sampler = _Sampler(rng, len(plan.star_row))
    is_low_resolution = rng.random() < rates.low_resolution
    fwhm_bounds = sizes.low_resolution_fwhm if is_low_resolution else sizes.high_resolution_fwhm
    added_fwhm = sampler.draw_shared_log_uniform(fwhm_bounds)  # at 5000 Å
    pixel_width = max(added_fwhm / rng.uniform(*sizes.pixels_per_fwhm), 1)
    flux: FloatArray = star_flux[plan.star_row].astype(np.float32)
    level = np.maximum(continuum(GRID, flux), 1e-3)

    flux = _add_emission(flux, level, star_spt[plan.star_row], sampler, config)
    shift = sampler.draw_normal(sizes.shift_sigma)
    velocity = -KM_S_PER_PIXEL * shift.ravel()  # a positive shift is blueward
    flux = shift_spectra(flux, shift)
    # Undo the interpolation's broadening and, in some copies, most of the library's own.
    native_fwhm = star_fwhm[plan.star_row, None].astype(np.float32)
    is_sharpened = sampler.draw_bernoulli(rates.sharpening) & (not is_low_resolution)
    removed_fwhm = is_sharpened * np.minimum(native_fwhm, np.float32(sizes.max_removed_fwhm))
    removed_variance = (removed_fwhm / FWHM_PER_SIGMA / PIXEL_WIDTH) ** 2
    flux = sharpen_spectra(flux, compute_shift_variance(shift) + removed_variance)
    flux = _add_foreground(flux, level, sampler, config)
    fwhm_profile = added_fwhm * (GRID / 5000) ** rng.uniform(*sizes.fwhm_exponent)
    flux = smooth(GRID, flux, fwhm_profile)
    flux = _crop_and_add_noise(flux, level, plan, pixel_width, sampler, config)
    flux = _add_response_error(flux, sampler, config)
    flux = _rectify_spectra(flux, added_fwhm, sampler, config)
    flux = _cut_gaps(flux, plan, sampler, config)

    central_fwhm = fwhm_profile[(plan.start + plan.stop) // 2, None]
    fwhm = np.sqrt(native_fwhm**2 - removed_fwhm**2 + central_fwhm**2)
    stated_fwhm = fwhm * np.exp(sampler.draw_normal(sizes.stated_fwhm_sigma))
    stated_fwhm = np.where(sampler.draw_bernoulli(rates.stated_fwhm), stated_fwhm, np.nan)
    return RebinnedSpectra(flux, np.full(sampler.n, pixel_width), stated_fwhm.ravel()), velocity


def _add_emission(
    flux: FloatArray, level: FloatArray, spt: FloatArray, sampler: _Sampler, config: Config
) -> FloatArray:
    """Add Balmer emission and slight veiling to some of the B and M stars."""
    sizes = config.augmentation
    is_b_or_m = (spt < _MAX_BE_SPT) | (spt > _MIN_ME_SPT)
    is_drawn = sampler.draw_bernoulli(config.augmentation_rates.emission).ravel()
    rows = np.flatnonzero(is_b_or_m & is_drawn)
    height = sampler.draw_log_uniform(sizes.h_alpha_height)[rows]
    sigma = sampler.draw_log_uniform(sizes.h_alpha_sigma)[rows]
    decrement = sampler.draw_log_uniform(sizes.balmer_decrement)[rows]
    lines = make_balmer_emission(height, sigma, decrement)
    veiling = height * sampler.draw_log_uniform(sizes.veiling)[rows]
    flux = flux.copy()
    flux[rows] += level[rows] * (lines + veiling)
    return flux


def make_balmer_emission(
    height: FloatArray, sigma: FloatArray, decrement: FloatArray
) -> FloatArray:
    """Return Gaussian lines (n, pixels) from columns (n, 1): Hα's height, σ in Å, the decrement."""
    lines = np.zeros((len(height), PIXEL_COUNT), np.float32)
    for order, center in enumerate(BALMER_LINES.values()):
        z = (GRID - center).astype(np.float32) / sigma
        lines += height * decrement**order * np.exp(-0.5 * np.minimum(z**2, 50))
    return lines


def _add_foreground(
    flux: FloatArray, level: FloatArray, sampler: _Sampler, config: Config
) -> FloatArray:
    """Add interstellar absorption, nebular emission and scattered light to some of the copies."""
    rates = config.augmentation_rates
    sizes = config.augmentation
    reddening = sampler.draw_bernoulli(rates.interstellar) * sampler.draw_log_uniform(
        sizes.reddening
    )
    flux = flux * np.exp(-reddening * _draw_lines(_INTERSTELLAR_WIDTHS, sampler))
    h_alpha_width = sampler.draw_log_uniform(sizes.nebular_equivalent_width)
    h_alpha_width *= sampler.draw_bernoulli(rates.nebular)
    flux += level * h_alpha_width * _draw_lines(_NEBULAR_RATIOS, sampler)
    scattered = sampler.draw_log_uniform(sizes.scattered_light)
    scattered *= sampler.draw_bernoulli(rates.scattered_light)
    return flux + scattered * level


def _draw_lines(
    equivalent_widths: dict[tuple[float, float], float], sampler: _Sampler
) -> FloatArray:
    """Draw Gaussian lines (n, pixels), with a log-normal scatter about `equivalent_widths` in Å."""
    center, fwhm = np.array(list(equivalent_widths)).T[:, :, None]
    sigma = fwhm / FWHM_PER_SIGMA
    z = (GRID - center) / sigma
    profiles = np.exp(-0.5 * np.minimum(z**2, 50)) / (sigma * np.sqrt(2 * np.pi))
    factors = np.exp(0.4 * sampler.rng.standard_normal((sampler.n, len(profiles)), np.float32))
    widths = factors * np.array(list(equivalent_widths.values()), np.float32)
    lines: FloatArray = widths @ profiles.astype(np.float32)
    return lines


def _cut_gaps(flux: FloatArray, plan: CopyPlan, sampler: _Sampler, config: Config) -> FloatArray:
    """Mask a random one of the main lines in some of the copies."""
    centers = np.searchsorted(GRID, [wavelength for _, wavelength in MAIN_LINES])
    in_range = (plan.start[:, None] < centers) & (centers < plan.stop[:, None])
    center = centers[(in_range * sampler.rng.random(in_range.shape)).argmax(axis=1)][:, None]
    half_width = sampler.draw_log_uniform(config.augmentation.gap_half_width)
    half_width *= sampler.draw_bernoulli(config.augmentation_rates.gap)
    return np.where(np.abs(_PIXEL_INDEX - center) < half_width, np.nan, flux)


def _crop_and_add_noise(
    flux: FloatArray,
    level: FloatArray,
    plan: CopyPlan,
    pixel_width: float,
    sampler: _Sampler,
    config: Config,
) -> FloatArray:
    """Add noise to `flux`, and set NaN outside each copy's range."""
    sizes = config.augmentation
    in_range = (plan.start[:, None] <= _PIXEL_INDEX) & (plan.stop[:, None] > _PIXEL_INDEX)
    mean_level = level.mean(axis=1, where=in_range, keepdims=True)
    is_noisy = sampler.draw_bernoulli(config.augmentation_rates.low_snr)
    low_snr = sampler.draw_log_uniform(sizes.low_snr)
    high_snr = sampler.draw_log_uniform(sizes.high_snr)
    snr = np.where(is_noisy, low_snr, high_snr)
    # From 0, for constant sky noise, to 1, for noise proportional to the star's flux.
    exponent = sampler.rng.random((sampler.n, 1), np.float32)
    sigma = mean_level / snr * (level / mean_level) ** exponent
    flux = flux + sigma * _draw_detector_noise(pixel_width, sampler)
    cropped: FloatArray = np.where(in_range, flux, np.nan)
    return cropped


def _draw_detector_noise(pixel_width: float, sampler: _Sampler) -> FloatArray:
    """Draw noise (n, pixels) of unit density, white in detector pixels of `pixel_width` Å."""
    is_coarser = pixel_width > 2  # than the grid
    wavelength = np.arange(GRID[0], GRID[-1] + pixel_width, pixel_width) if is_coarser else GRID
    noise = sampler.rng.standard_normal((sampler.n, len(wavelength)), np.float32)
    noise /= np.sqrt(np.gradient(wavelength))
    return resample(wavelength, noise, GRID) if is_coarser else noise


def _add_response_error(flux: FloatArray, sampler: _Sampler, config: Config) -> FloatArray:
    """Multiply `flux` by ripples, broad waves and a tilt."""
    sizes = config.augmentation
    log_response = sampler.draw_curves(sizes.ripple_amplitude, sizes.ripple_length)
    log_response += sampler.draw_curves(sizes.wave_amplitude, sizes.wave_length)
    log_response += sampler.draw_normal(sizes.tilt_sigma) * SCALED_LOG_WAVELENGTH
    has_error = sampler.draw_bernoulli(config.augmentation_rates.response_error)
    return np.where(has_error, flux * np.exp(log_response), flux)


def _rectify_spectra(
    flux: FloatArray, fwhm: float, sampler: _Sampler, config: Config
) -> FloatArray:
    """Divide some of the copies by a continuum that follows their upper envelope or median."""
    rates = config.augmentation_rates
    rows = np.flatnonzero(sampler.draw_bernoulli(rates.rectification))
    if not len(rows):
        return flux
    block_maxima = flux[rows].reshape(len(rows), -1, BLOCK_SIZE).max(axis=2)
    envelope = np.repeat(block_maxima, BLOCK_SIZE, axis=1)
    use_envelope = sampler.draw_bernoulli(rates.upper_envelope)[rows] & ~np.isnan(envelope)
    window = sampler.draw_shared_log_uniform(config.augmentation.rectification_window) + 4 * fwhm
    level = continuum(GRID, np.where(use_envelope, envelope, flux[rows]), window)
    flux = flux.copy()
    flux[rows] = divide_by_continuum(flux[rows], level)
    return flux
