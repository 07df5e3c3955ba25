"""The goodness of fit of the templates.

    misfit = (power of the residual - power expected from noise) / power of the fitted lines

Bailer-Jones et al. (1998, section 5.4) detect a bogus spectrum in the same way: by the error of
its reconstruction from real stars.
"""

from typing import NamedTuple

import numpy as np

from ...learn.arrays import BoolArray, FloatArray, IndexArray
from ..batching import assign_rows, select_rows
from ..config import Config
from ..preprocessing.continuum import compute_block_weights, estimate_background
from ..preprocessing.grid import BLOCK_SIZE, PIXEL_WIDTH, WINDOW_SIZE, compute_block_means
from ..preprocessing.noise import WINDOW_PIXEL_WIDTH


class FitPowers(NamedTuple):
    """The weighted mean squares (n,) of one fit."""

    lines: FloatArray
    residual: FloatArray


class FitQuality(NamedTuple):
    """How well the ordinary and the non-MK templates fit. Each field is (n,)."""

    misfit: FloatArray  # of the ordinary templates
    non_mk_misfit: FloatArray
    non_mk_improvement: FloatArray  # the fraction of the ordinary residual that they explain
    ordinary: FitPowers
    non_mk: FitPowers
    line_snr: FloatArray  # of the better fit's lines, all together


class BinnedSpectra(NamedTuple):
    """Spectra averaged in bins of a few pixels. Fields are (n, bins) unless noted."""

    lines: FloatArray
    variance: FloatArray  # of the noise, if the bins were independent
    valid_fraction: FloatArray  # of the bin's pixels
    weights: FloatArray  # those of the fit, times the bin's fraction of valid pixels
    normalized_weights: FloatArray  # summing to 1
    noise_power: FloatArray  # (n,) the weighted mean square that noise alone gives
    sample_size: FloatArray  # (n,) the effective number of independent bins

    @property
    def standard_error(self) -> FloatArray:
        """The standard error (n,) of a mean square, relative to it."""
        return np.sqrt(2 / self.sample_size)

    def compute_power(self, values: FloatArray) -> FloatArray:
        """Return the weighted mean square (n,) of binned `values`."""
        power: FloatArray = np.vecdot(self.normalized_weights, values * values)
        return power

    def compute_fit_powers(self, fitted: FloatArray, config: Config) -> FitPowers:
        """Return the powers of binned `fitted` lines. Continuum errors are not in the residual."""
        residual = self.lines - fitted
        background = estimate_background(residual, self.weights, config.continuum)
        return FitPowers(
            lines=self.compute_power(fitted) + config.fit_quality.line_rms_floor**2,
            residual=self.compute_power(residual - background),
        )

    def compute_line_snr(self, fitted: FloatArray, config: Config) -> FloatArray:
        """Return the S/N (n,) of a matched filter for the binned `fitted` lines."""
        quality = config.fit_quality
        variance = self.variance + np.float32(quality.signal_noise_floor**2 / quality.bin_size)
        kernel = self.normalized_weights * fitted
        response = np.vecdot(kernel, self.lines)
        response_variance = np.vecdot(kernel**2, variance)
        snr: FloatArray = response / np.sqrt(response_variance + 1e-20)
        return snr


def bin_spectra(
    lines: FloatArray,
    valid: BoolArray,
    noise_density: FloatArray,
    correlation_length: FloatArray,
    config: Config,
) -> BinnedSpectra:
    """Average the `valid` pixels of `lines` (n, pixels) in bins, and propagate their noise.

    `noise_density` is (n, windows), and the noise's `correlation_length` (n,) is in Å.
    """
    bin_size = config.fit_quality.bin_size
    bin_width = bin_size * compute_block_means(PIXEL_WIDTH, bin_size)  # Å
    valid_fraction = compute_block_means(valid, bin_size)  # (n, bins)
    window_variance = noise_density**2 / WINDOW_PIXEL_WIDTH
    pixel_variance = np.repeat(window_variance, WINDOW_SIZE // BLOCK_SIZE, axis=1)  # (n, blocks)
    block_weights = compute_block_weights(valid, pixel_variance, config.continuum)
    bins_per_block = BLOCK_SIZE // bin_size
    weights = np.repeat(block_weights, bins_per_block, axis=1) * valid_fraction
    normalized_weights = weights / (weights.sum(axis=1, keepdims=True) + np.float32(1e-9))

    pixels_per_bin = np.maximum(bin_size * valid_fraction, 1)
    variance = np.repeat(pixel_variance, bins_per_block, axis=1) / pixels_per_bin
    correlated_bins = np.maximum(correlation_length[:, None].astype(np.float32) / bin_width, 1)
    return BinnedSpectra(
        lines=_average_bins(lines, valid, valid_fraction),
        variance=variance,
        valid_fraction=valid_fraction,
        weights=weights,
        normalized_weights=normalized_weights,
        noise_power=np.vecdot(normalized_weights, variance / correlated_bins),
        sample_size=1 / (np.vecdot(normalized_weights**2, correlated_bins) + 1e-9),
    )


def _average_bins(values: FloatArray, valid: BoolArray, valid_fraction: FloatArray) -> FloatArray:
    """Return the mean (n, bins) of each bin's `valid` pixels; 0 if it has none."""
    bin_size = valid.shape[1] // valid_fraction.shape[1]
    return compute_block_means(values * valid, bin_size) / (valid_fraction + np.float32(1e-9))


def compute_fit_quality(
    spectra: BinnedSpectra,
    valid: BoolArray,
    ordinary_lines: FloatArray,
    non_mk_lines: FloatArray,
    non_mk_rows: IndexArray,
    config: Config,
) -> FitQuality:
    """Compare two fits with `spectra` over the `valid` pixels (n, pixels).

    `non_mk_lines` has only the `non_mk_rows`. The others get an infinite non-MK residual.
    """
    ordinary_bins = _average_bins(ordinary_lines, valid, spectra.valid_fraction)
    ordinary = spectra.compute_fit_powers(ordinary_bins, config)
    line_snr = spectra.compute_line_snr(ordinary_bins, config)
    non_mk = FitPowers(ordinary.lines.copy(), np.full_like(ordinary.residual, np.inf))
    if len(non_mk_rows):
        selected = select_rows(spectra, non_mk_rows)
        non_mk_bins = _average_bins(non_mk_lines, valid[non_mk_rows], selected.valid_fraction)
        assign_rows(non_mk, non_mk_rows, selected.compute_fit_powers(non_mk_bins, config))
        non_mk_snr = selected.compute_line_snr(non_mk_bins, config)
        line_snr[non_mk_rows] = np.maximum(line_snr[non_mk_rows], non_mk_snr)
    return FitQuality(
        misfit=compute_misfit(spectra, ordinary, config),
        non_mk_misfit=compute_misfit(spectra, non_mk, config),
        non_mk_improvement=compute_improvement(spectra, ordinary, non_mk, config),
        ordinary=ordinary,
        non_mk=non_mk,
        line_snr=line_snr,
    )


def compute_misfit(spectra: BinnedSpectra, fit: FitPowers, config: Config) -> FloatArray:
    """Return the residual power (n,) beyond what noise may leave, over the power of the lines."""
    quality = config.fit_quality
    noise_factor = quality.noise_margin + quality.noise_sigmas * spectra.standard_error
    allowed_power = spectra.noise_power * noise_factor + quality.flat_field_error**2
    return np.maximum(fit.residual - allowed_power, 0) / fit.lines


def compute_improvement(
    spectra: BinnedSpectra, baseline: FitPowers, alternative: FitPowers, config: Config
) -> FloatArray:
    """Return the fraction (n,) of the `baseline`'s residual that the `alternative` explains.

    The divisor is the residual beyond noise plus its error, so that the improvement is small if
    the residual is, or the sample size is.
    """
    quality = config.fit_quality
    excess_residual = np.maximum(baseline.residual - spectra.noise_power, 0)
    sampling_error = quality.improvement_sigmas * spectra.standard_error * baseline.residual
    sampling_error += quality.improvement_chi2 * spectra.noise_power / spectra.sample_size
    scale = excess_residual + sampling_error + quality.template_error * baseline.lines
    return (baseline.residual - alternative.residual) / scale
