"""The steps before inference: radial velocity, template fit, resolution, noise and bad pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..learn.arrays import BoolArray, FloatArray, IndexArray, StrArray
from ..spectra.continuum import interpolate_blocks
from ..spectra.kernel import FWHM_PER_SIGMA
from ..spectra.library import Library
from ..spectra.preparation import nan_median
from ..spectra.spectrum import Spectrum
from .batching import assign_rows, concatenate_batches, map_batches, select_rows
from .config import Config
from .preprocessing.bad_pixels import detect_bad_pixels, find_emission_candidates
from .preprocessing.continuum import (
    clip_lines,
    compress_lines,
    compute_block_weights,
    estimate_background,
    estimate_continuum,
    extract_lines,
    to_pixel_weights,
)
from .preprocessing.grid import (
    BLOCK_COUNT,
    BLOCK_SIZE,
    BLUE_PIXEL_WIDTH,
    KM_S_PER_PIXEL,
    PIXEL_WIDTH,
    TELLURIC_MASK,
    WINDOW_SIZE,
    RebinnedSpectra,
    compute_block_means,
    compute_shift_variance,
    mask_ranges,
    nan_to_zero,
    rebin_to_grid,
    sharpen_spectra,
    shift_spectra,
)
from .preprocessing.noise import (
    WINDOW_CENTERS,
    estimate_correlation_factor,
    estimate_noise,
    estimate_scatter,
    fill_noise_gaps,
)
from .preprocessing.radial_velocity import VelocityTemplates
from .template_fit.library import TemplateFit, TemplateLibrary
from .template_fit.nuisance import (
    Nuisance,
    find_nuisance_lines,
    find_response_edges,
    make_nuisance_mask,
)
from .template_fit.quality import BinnedSpectra, FitQuality, bin_spectra, compute_fit_quality
from .template_fit.resolution import compute_fwhm_agreement, estimate_fwhm


@dataclass(eq=False)
class Templates:
    """The templates that spectra are measured against."""

    velocity: VelocityTemplates
    library: TemplateLibrary


class Measurements(NamedTuple):
    """Cleaned rest-frame spectra and what was measured in them. Fields are (n,) unless noted."""

    flux: FloatArray  # (n, pixels); the best fit replaces the pixels that are not valid
    valid: BoolArray  # (n, pixels); False in gaps, spikes, emission lines and telluric bands
    noise_density: FloatArray  # (n, windows): σ in one Å, over the continuum
    correlation_length: FloatArray  # of the noise in Å: the file's pixel, unless it was smoothed
    snr: FloatArray  # in one Å, the median over the windows
    stated_fwhm: FloatArray  # Å; NaN if the file states none
    fwhm: FloatArray  # Å, of the spectrograph, assuming an ordinary star
    velocity: FloatArray  # km/s
    velocity_range: FloatArray  # km/s along the spectrum, from an error of the wavelength scale
    has_emission: BoolArray  # in a Balmer line
    has_nebula: BoolArray  # whether forbidden lines are in emission
    negative_fraction: FloatArray  # of the range, whose continuum is far below zero
    telluric_range: FloatArray  # Å that have a flux but lie in the telluric bands
    ordinary_fit: TemplateFit
    non_mk_fit: TemplateFit  # white dwarfs, subdwarfs and the other kinds
    quality: FitQuality
    binned: BinnedSpectra  # the lines that were fitted
    nuisance: Nuisance  # what remains after the last fit


class _RestFrameSpectra(NamedTuple):
    """Spectra after the shift to the rest frame."""

    flux: FloatArray  # (n, pixels)
    lines: FloatArray  # (n, pixels)
    weights: FloatArray  # (n, blocks) of a pixel in the template fit
    offset: FloatArray  # (n, pixels): the shift plus the warp, in pixels
    has_emission_candidate: BoolArray  # (n,) in Hα or Hβ, before any fit


class _FittedSpectra(NamedTuple):
    """Rest-frame spectra and their fits. All lines are (n, pixels), minus their background."""

    ordinary_fit: TemplateFit
    non_mk_fit: TemplateFit
    background: FloatArray  # added to `best_lines`, it gives the model of the spectrum's lines
    lines: FloatArray
    ordinary_lines: FloatArray
    non_mk_lines: FloatArray  # only the `refined_rows` of `non_mk_fit`
    best_lines: FloatArray  # of the better fit
    has_small_residual: BoolArray  # (n,) small enough to be noise
    fwhm: FloatArray  # (n,) in the rest frame, from the ordinary templates


def rebin_spectra(
    spectra: Library | Sequence[Spectrum],
    config: Config,
    fwhm: float | None = None,
    masked_ranges: Sequence[tuple[float, float]] = (),
) -> RebinnedSpectra:
    """Rebin any number of spectra to the classifier's grid.

    Parameters
    ----------
    spectra : Library or sequence of Spectrum
    config : Config
    fwhm : float, optional
        In Å. It overrides each spectrum's stated FWHM.
    masked_ranges : sequence of (first, last)
        Wavelength ranges to ignore, in Å of each spectrum's own axis.

    Returns
    -------
    RebinnedSpectra
        One row for each spectrum.
    """

    def rebin_spectrum(spectrum: Spectrum) -> RebinnedSpectra:
        flux = mask_ranges(spectrum.wavelength, spectrum.flux[None], masked_ranges)
        return rebin_to_grid(
            spectrum.air_wavelength, flux, spectrum.error, fwhm or spectrum.fwhm, config.rebinning
        )

    if not isinstance(spectra, Library):
        # On one thread: the arrays of a single spectrum are so small that threads wait for the GIL.
        return concatenate_batches([rebin_spectrum(spectrum) for spectrum in spectra])

    def rebin_rows(rows: slice) -> RebinnedSpectra:
        flux = mask_ranges(spectra.wavelength, spectra.flux[rows], masked_ranges)
        return rebin_to_grid(spectra.wavelength, flux, None, fwhm or spectra.fwhm, config.rebinning)

    return map_batches(rebin_rows, len(spectra))


def measure_spectra(
    spectra: RebinnedSpectra,
    templates: Templates,
    config: Config,
    excluded_star: StrArray | None = None,
) -> Measurements:
    """Measure spectra, and again without the pixels that a nuisance term contaminates.

    Parameters
    ----------
    spectra : RebinnedSpectra
    templates : Templates
    config : Config
    excluded_star : ndarray of shape (n,), optional
        In training, the star that each spectrum must not be fitted with.

    Returns
    -------
    Measurements
        One row for each spectrum.
    """

    def measure_all(spectra: RebinnedSpectra, rows: IndexArray) -> Measurements:
        def measure_rows(batch: slice) -> Measurements:
            excluded = None if excluded_star is None else excluded_star[rows[batch]]
            return _measure_batch(select_rows(spectra, batch), templates, config, excluded)

        return map_batches(measure_rows, len(rows))

    rows = np.arange(len(spectra.flux))
    measurements = measure_all(spectra, rows)
    latest = measurements
    for _ in range(config.nuisance_lines.max_refit_count):
        has_nuisance = latest.nuisance.is_present
        if not has_nuisance.any():
            break
        previous = select_rows(latest, has_nuisance)
        rows = rows[has_nuisance]
        spectra = select_rows(spectra, has_nuisance)
        spectra.flux[make_nuisance_mask(previous.nuisance, previous.fwhm, config)] = np.nan
        latest = measure_all(spectra, rows)
        latest.has_emission[previous.has_emission & ~previous.nuisance.has_edge] = True
        latest.has_nebula[previous.has_nebula] = True
        assign_rows(measurements, rows, latest)
    return measurements


def _measure_batch(
    spectra: RebinnedSpectra, templates: Templates, config: Config, excluded_star: StrArray | None
) -> Measurements:
    """Measure up to BATCH_SIZE spectra once."""
    # 1. Mask the telluric bands, and shift the spectra to the rest frame.
    flux = spectra.flux + np.where(TELLURIC_MASK, np.float32(np.nan), np.float32(0))
    level = estimate_continuum(flux, config.continuum)
    rest_frame = _shift_to_rest_frame(flux, level, spectra.pixel_width, templates.velocity, config)

    # 2. Fit the templates, which measures the resolution.
    shift_variance = compute_shift_variance(rest_frame.offset)  # (n, pixels)
    broadening = shift_variance.mean(axis=1) * (FWHM_PER_SIGMA * BLUE_PIXEL_WIDTH) ** 2  # of FWHM²
    expected_fwhm = np.sqrt(spectra.stated_fwhm**2 + broadening)
    fitted = _fit_templates(rest_frame, templates.library, expected_fwhm, excluded_star, config)
    fwhm = _adopt_fwhm(spectra, fitted.fwhm, broadening, config)

    # 3. The residual of the best fit is noise, or else a spike or an emission line.
    model_lines = fitted.background + fitted.best_lines
    scatter, density = estimate_noise(
        rest_frame.lines, model_lines, spectra.pixel_width, rest_frame.offset, config.noise
    )
    scatter = fill_noise_gaps(scatter, config.noise)
    bad_pixels, has_emission = detect_bad_pixels(rest_frame.lines, model_lines, scatter, config)
    valid = ~np.isnan(rest_frame.lines) & ~bad_pixels
    density, correlation_length = _correct_correlated_noise(density, spectra, fitted, valid, config)
    filled_density = fill_noise_gaps(density, config.noise)

    # 4. Compare the fits with that noise, on the valid pixels.
    binned = bin_spectra(fitted.lines, valid, filled_density, correlation_length, config)
    quality = compute_fit_quality(
        binned,
        valid,
        fitted.ordinary_lines,
        fitted.non_mk_lines,
        fitted.non_mk_fit.refined_rows,
        config,
    )
    # If no template fits, the velocity is unknown, and so is the position of a line's core.
    has_no_fit = quality.misfit > config.kinds.max_misfit
    has_emission |= rest_frame.has_emission_candidate & has_no_fit

    velocity, velocity_range = _compute_velocity(rest_frame.offset, density)
    model_flux = np.fmax(level, config.continuum.min_level) * (1 + model_lines)
    cleaned_flux = np.where(valid, rest_frame.flux, model_flux)

    # 5. Fit the nuisance terms to the residual.
    is_detected = find_nuisance_lines(
        rest_frame.lines, model_lines, scatter, rest_frame.offset, fwhm, config.nuisance_lines
    )
    start, stop = find_response_edges(flux, fitted.ordinary_lines, config.response_edge)
    nuisance = Nuisance(start, stop, is_detected)
    nuisance.has_line[nuisance.has_edge] = False  # the fit is unreliable until the edge is masked
    return Measurements(
        flux=sharpen_spectra(cleaned_flux, shift_variance),
        valid=valid,
        noise_density=filled_density,
        correlation_length=correlation_length,
        snr=1 / nan_median(density),
        stated_fwhm=spectra.stated_fwhm.copy(),
        fwhm=fwhm,
        velocity=velocity,
        velocity_range=velocity_range,
        has_emission=has_emission | nuisance.has_balmer_line,
        has_nebula=nuisance.has_forbidden_line,
        negative_fraction=_compute_negative_fraction(flux, level, config.continuum.negative_level),
        telluric_range=~np.isnan(spectra.flux[:, TELLURIC_MASK]) @ PIXEL_WIDTH[TELLURIC_MASK],
        ordinary_fit=fitted.ordinary_fit,
        non_mk_fit=fitted.non_mk_fit,
        quality=quality,
        binned=binned,
        nuisance=nuisance,
    )


def _shift_to_rest_frame(
    flux: FloatArray,
    level: FloatArray,
    pixel_width: FloatArray,
    templates: VelocityTemplates,
    config: Config,
) -> _RestFrameSpectra:
    """Shift `flux` (n, pixels), whose continuum is `level`, by the offset of best correlation."""
    lines = extract_lines(flux, level, config.continuum)
    valid = ~np.isnan(lines)
    # This first estimate counts lines as noise. It only sets the weights of the two fits.
    scatter = nan_to_zero(estimate_scatter(lines, pixel_width))
    sigma = interpolate_blocks(scatter, WINDOW_SIZE // BLOCK_SIZE, BLOCK_COUNT)
    emission_candidates = find_emission_candidates(lines, sigma, config.emission)
    weights = compute_block_weights(valid, sigma**2, config.continuum)
    weights[emission_candidates] *= config.emission.fit_weight

    weighted_lines = to_pixel_weights(weights, valid) * clip_lines(lines, config.continuum)
    block_weights = weights * compute_block_means(valid, BLOCK_SIZE)
    shift, warp = templates.find_offset(weighted_lines, block_weights, config.radial_velocity)
    offset = shift.round(2)[:, None].astype(np.float32) + warp
    rest_frame_flux = shift_spectra(flux, offset)
    return _RestFrameSpectra(
        flux=rest_frame_flux,
        # The continuum is too smooth to need shifting.
        lines=extract_lines(rest_frame_flux, level, config.continuum),
        weights=weights,
        offset=offset,
        has_emission_candidate=emission_candidates.any(axis=1),
    )


def _fit_templates(
    spectra: _RestFrameSpectra,
    library: TemplateLibrary,
    expected_fwhm: FloatArray,
    excluded_star: StrArray | None,
    config: Config,
) -> _FittedSpectra:
    """Fit `library` to `spectra`. `expected_fwhm` (n,) follows from the stated one, or is NaN."""
    valid = ~np.isnan(spectra.lines)
    weights = to_pixel_weights(spectra.weights, valid)
    lines = compress_lines(spectra.lines, config.continuum)
    background = estimate_background(lines, weights, config.continuum)
    lines -= background

    # A template's power is summed over whole blocks, which is wrong for a block with a gap.
    valid_fraction = compute_block_means(valid, BLOCK_SIZE)
    block_weights = spectra.weights * valid_fraction**config.continuum.gap_exponent
    weighted_lines = to_pixel_weights(block_weights, valid) * lines
    power = np.vecdot(weighted_lines, lines)
    ordinary_fit, non_mk_fit, explained_by_fwhm = library.fit_spectra(
        weighted_lines, block_weights, power, excluded_star, config.template_fit
    )
    ordinary_lines = library.reconstruct_lines(ordinary_fit)
    rows = non_mk_fit.refined_rows
    non_mk_lines = library.reconstruct_lines(select_rows(non_mk_fit, rows))
    is_non_mk_better = non_mk_fit.explained[rows] > ordinary_fit.explained[rows]
    best_lines = ordinary_lines.copy()
    best_lines[rows[is_non_mk_better]] = non_mk_lines[is_non_mk_better]

    explained = np.maximum(ordinary_fit.explained, non_mk_fit.explained)
    pixel_count = np.count_nonzero(valid, axis=1)
    # Beside a gap, the spectrum's running mean lacks lines that the templates' includes.
    background_correction = estimate_background(lines - best_lines, weights, config.continuum)
    return _FittedSpectra(
        ordinary_fit=ordinary_fit,
        non_mk_fit=non_mk_fit,
        background=background + background_correction,
        lines=lines,
        ordinary_lines=ordinary_lines,
        non_mk_lines=non_mk_lines,
        best_lines=best_lines,
        has_small_residual=power - explained < config.noise.max_correlated_residual * explained,
        fwhm=estimate_fwhm(explained_by_fwhm, power, pixel_count, expected_fwhm, config),
    )


def _correct_correlated_noise(
    density: FloatArray,
    spectra: RebinnedSpectra,
    fitted: _FittedSpectra,
    valid: BoolArray,
    config: Config,
) -> tuple[FloatArray, FloatArray]:
    """Return `density` (n, windows) corrected for smoothing, and the correlation length (n,)."""
    # A stated FWHM may be too small, but the noise is not correlated over more than that.
    fwhm = np.fmin(fitted.fwhm, spectra.stated_fwhm)
    factor = np.ones(len(valid), np.float32)
    rows = fitted.has_small_residual & (fwhm > config.noise.min_correlated_fwhm)
    if rows.any():
        residual = np.where(valid[rows], fitted.lines[rows] - fitted.best_lines[rows], np.nan)
        factor[rows] = estimate_correlation_factor(residual, density[rows], fwhm[rows])
    # A mean of k pixels has 1 / √k of their noise, so k is the factor squared.
    smoothing_length = np.minimum(spectra.pixel_width * factor**2, fwhm / 2)
    return density * factor[:, None], np.maximum(spectra.pixel_width, smoothing_length)


def _adopt_fwhm(
    spectra: RebinnedSpectra, fitted_fwhm: FloatArray, broadening: FloatArray, config: Config
) -> FloatArray:
    """Return the spectrograph's FWHM (n,) in Å. `fitted_fwhm`² includes the shift's `broadening`.

    The stated FWHM is more precise than the measured one, so it is used as far as they agree.
    """
    min_template_fwhm = config.template_fit.fwhms[0]
    measured = np.sqrt(np.maximum(fitted_fwhm**2 - broadening, min_template_fwhm**2))
    agreement = compute_fwhm_agreement(measured, spectra.stated_fwhm, config)
    fwhm = agreement * np.nan_to_num(spectra.stated_fwhm) + (1 - agreement) * measured
    return np.maximum(fwhm, config.resolution.min_pixels_per_fwhm * spectra.pixel_width)


def _compute_velocity(offset: FloatArray, density: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the median (n,) and the range (n,) in km/s of `offset` (n, pixels).

    Only windows with a measured noise `density` count. If there are none, both are 0.
    """
    velocities = KM_S_PER_PIXEL * offset[:, WINDOW_CENTERS]
    velocities[np.isnan(density)] = np.nan
    maximum = np.fmax.reduce(velocities, axis=1)
    minimum = np.fmin.reduce(velocities, axis=1)
    return nan_to_zero(nan_median(velocities)), nan_to_zero(maximum - minimum)


def _compute_negative_fraction(flux: FloatArray, level: FloatArray, threshold: float) -> FloatArray:
    """Return the fraction (n,) of the range of `flux` whose continuum is below `threshold`."""
    has_flux = ~np.isnan(flux[:, ::BLOCK_SIZE])
    is_negative = has_flux & (level[:, ::BLOCK_SIZE] < threshold)
    return is_negative.sum(axis=1) / (has_flux.sum(axis=1) + 1)
