"""The detection of a second star in a spectrum, and the measurement of the primary without it."""

from typing import NamedTuple

import numpy as np

from ..learn.arrays import BoolArray, FloatArray, IndexArray
from ..parallel import map_blocks
from ..spectra.continuum import interpolate_blocks
from .batching import assign_rows, select_rows, split_range
from .config import Config
from .config.thresholds import TwoComponentConfig
from .measurement import Measurements, Templates, measure_spectra
from .preprocessing.continuum import estimate_continuum
from .preprocessing.grid import (
    GRID,
    KM_S_PER_PIXEL,
    PIXEL_COUNT,
    PIXEL_WIDTH,
    RebinnedSpectra,
    compute_block_means,
    make_range_mask,
    nan_to_zero,
    shift_spectra,
)
from .results.kinds import determine_kinds, is_too_short_for_kind
from .template_fit.library import TemplateLibrary
from .template_fit.pair_fit import PairFit, fit_pair
from .template_fit.quality import BinnedSpectra, compute_improvement, compute_misfit
from .template_fit.two_components import fit_secondary, screen_for_secondary

_INTERSTELLAR_MASK = make_range_mask((4415, 4440), (5765, 5810), (5875, 5910))
_TEST_BATCH_SIZE = 64  # spectra, whose templates fit in the cache
_MAX_SUBTRACTED_FRACTION = 0.9  # at any wavelength


class Decomposition(NamedTuple):
    """The components of n spectra. Fields are (n,) unless noted."""

    measurements: Measurements  # of the primary alone where `is_separated`, else of the spectrum
    has_secondary: BoolArray
    is_certain: BoolArray  # whether the evidence for it suffices to name the kind "composite"
    is_separated: BoolArray  # whether the secondary was subtracted, so that the primary has a type
    primary_template: IndexArray  # into the TemplateLibrary, where `has_secondary`
    secondary_template: IndexArray
    secondary_fraction: FloatArray  # of the flux
    spt_error: FloatArray  # added to the primary's, for a subtracted or an unconfirmed secondary


def decompose_spectra(
    spectra: RebinnedSpectra, templates: Templates, config: Config
) -> Decomposition:
    """Measure `spectra`, and separate those that have two components."""
    measurements = measure_spectra(spectra, templates, config)
    settings = config.two_components
    screening_gain, improvement, weight = _test_for_secondaries(
        measurements, templates.library, config
    ).T
    is_short = is_too_short_for_kind(measurements, config)
    n = len(improvement)
    decomposition = Decomposition(
        measurements=measurements,
        has_secondary=weight * improvement > settings.min_improvement,
        is_certain=(improvement > settings.min_improvement_for_kind) & ~is_short,
        is_separated=np.zeros(n, bool),
        primary_template=np.zeros(n, int),
        secondary_template=np.zeros(n, int),
        secondary_fraction=np.zeros(n),
        spt_error=_compute_unconfirmed_error(screening_gain, settings),
    )
    rows = np.flatnonzero(decomposition.has_secondary)
    if len(rows):
        selected = select_rows(decomposition, rows)
        # The subtraction sets in gradually, so that a type does not jump at the threshold.
        excess = weight[rows] * improvement[rows] / settings.min_improvement - 1
        strength = np.minimum(excess / settings.ramp_width, 1).astype(np.float32)
        separated = _separate_components(
            select_rows(spectra, rows), selected, strength, templates, config
        )
        assign_rows(decomposition, rows, separated)
    return decomposition


def _compute_unconfirmed_error(
    screening_gain: FloatArray, config: TwoComponentConfig
) -> FloatArray:
    """Return the error (n,) in SpT from a secondary that is too weak to subtract."""
    gains = (config.min_unconfirmed_gain, config.min_screening_gain)
    variance = np.interp(screening_gain, gains, (0, config.unconfirmed_spt_error**2))
    return np.sqrt(variance)


def _mask_interstellar_bands(spectra: BinnedSpectra, config: Config) -> BinnedSpectra:
    """Give no weight to interstellar features, which a reddened hot template would explain."""
    keep = compute_block_means(~_INTERSTELLAR_MASK, config.fit_quality.bin_size)
    return spectra._replace(normalized_weights=spectra.normalized_weights * keep)


def _test_for_secondaries(
    measurements: Measurements, library: TemplateLibrary, config: Config
) -> FloatArray:
    """Return (n, 3): the screening's gain, the improvement, and the secondary's weight.

    The improvement is that of two stars over any one object, and 0 unless they fit well.
    """
    settings = config.two_components
    binned = _mask_interstellar_bands(measurements.binned, config)
    fit = measurements.ordinary_fit

    def screen_rows(rows: slice) -> FloatArray:
        return screen_for_secondary(
            select_rows(binned, rows), select_rows(fit, rows), library, config
        )

    explained = map_blocks(screen_rows, len(measurements.flux), _TEST_BATCH_SIZE)
    single = measurements.quality.ordinary
    screened = single._replace(residual=single.residual - explained)
    usable_width = PIXEL_WIDTH * (settings.max_wavelength > GRID)
    is_testable = measurements.valid @ usable_width >= settings.min_range
    screening_gain = is_testable * compute_improvement(binned, single, screened, config)
    candidates = np.flatnonzero(screening_gain > settings.min_screening_gain)

    def test_candidates(batch: slice) -> FloatArray:
        rows = candidates[batch]
        spectra = select_rows(binned, rows)
        *fitted_lines, weight = fit_secondary(spectra, select_rows(fit, rows), library, config)
        one_star, two_stars = (spectra.compute_fit_powers(x, config) for x in fitted_lines)
        best_residual = np.minimum(one_star.residual, measurements.quality.non_mk.residual[rows])
        one_object = one_star._replace(residual=best_residual)
        improvement = compute_improvement(spectra, one_object, two_stars, config)
        is_good_fit = compute_misfit(spectra, two_stars, config) < settings.max_misfit
        return np.column_stack([improvement * is_good_fit, weight])

    scores = np.zeros((len(screening_gain), 2))
    if len(candidates):
        scores[candidates] = map_blocks(test_candidates, len(candidates), _TEST_BATCH_SIZE)
    return np.column_stack([screening_gain, scores])


def _separate_components(
    spectra: RebinnedSpectra,
    detections: Decomposition,
    strength: FloatArray,
    templates: Templates,
    config: Config,
) -> Decomposition:
    """Identify both stars, subtract `strength` (n,) of the secondary, and measure again."""
    settings = config.two_components
    library = templates.library
    total = detections.measurements
    fwhm_index = total.ordinary_fit.fwhm_index
    bin_size = config.fit_quality.bin_size
    level = estimate_continuum(spectra.flux, config.continuum)
    flux_weights = compute_block_means(np.maximum(nan_to_zero(level), 0) * total.valid, bin_size)
    flux_weights /= flux_weights.sum(axis=1, keepdims=True) + np.float32(1e-12)
    binned = _mask_interstellar_bands(total.binned, config)

    def fit_row(row: slice) -> PairFit:
        spectrum = select_rows(binned, row)
        return fit_pair(spectrum, flux_weights[row][0], fwhm_index[row], library, config)

    pairs = [fit_row(row) for row in split_range(0, len(level), 1)]
    secondary = np.array([pair.secondary for pair in pairs])
    fraction = np.minimum([pair.fraction for pair in pairs], np.float32(_MAX_SUBTRACTED_FRACTION))
    mean_fraction = np.vecdot(fraction, flux_weights)

    secondary_fwhm_index = np.array([pair.fwhm_index for pair in pairs])
    offset = -total.velocity[:, None] / KM_S_PER_PIXEL  # to the observed frame
    lines = nan_to_zero(shift_spectra(library.get_lines(secondary, secondary_fwhm_index), offset))
    secondary_flux = level * interpolate_blocks(fraction, bin_size, PIXEL_COUNT) * (1 + lines)
    primary_spectra = spectra._replace(flux=spectra.flux - strength[:, None] * secondary_flux)
    primary = measure_spectra(primary_spectra, templates, config)

    is_separated = mean_fraction < settings.max_fraction
    is_separated &= primary.quality.misfit < config.warnings.max_misfit
    is_separated &= determine_kinds(primary, library, config) == "star"
    assign_rows(total, np.flatnonzero(is_separated), select_rows(primary, is_separated))
    spt_spread = np.array([pair.spt_spread for pair in pairs])
    error_terms = [
        spt_spread,
        settings.spt_error * mean_fraction,
        (1 - strength) * detections.spt_error,
    ]
    return detections._replace(
        is_separated=is_separated,
        primary_template=np.array([pair.primary for pair in pairs]),
        secondary_template=secondary,
        secondary_fraction=mean_fraction,
        spt_error=np.linalg.norm(error_terms, axis=0),
    )
