"""Selecting the normal library stars, and measuring the scatter of their peculiar lines."""

from dataclasses import replace

import numpy as np

from ...learn.arrays import BoolArray, FloatArray, StrArray
from ...learn.metrics import sigma_68
from ...spectra.preparation import smooth
from ..config import Config
from ..inference.bands import split_into_bands
from ..inference.normal_stars import (
    FIT_PIXELS,
    PECULIAR_LINES,
    TESTED_SPT,
    LineExcess,
    LineSignificance,
    NormalStars,
    renormalize_lines,
)
from ..inference.projection import Projection
from ..measurement import Measurements, Templates, measure_spectra
from ..model import Model
from ..preprocessing.grid import GRID, RebinnedSpectra
from ..results.peculiarity import detect_peculiarities
from .imputation import impute_gaps
from .projection import as_rebinned, project_held_out

_SCATTER_SAMPLE_SIZE = 60  # stars, the nearest in type


def fit_normal_stars(
    model: Model, templates: Templates, config: Config
) -> tuple[NormalStars, StrArray]:
    """Return the normal stars of `model`, and the peculiarity (stars,) detected in each star."""
    stars = model.stars
    estimates = model.held_out_estimates
    pattern_rows = model.projector.pattern_rows
    flux = impute_gaps(stars, config).astype(np.float32)
    spectra = as_rebinned(flux[pattern_rows], stars.fwhm[pattern_rows])
    measurements = measure_spectra(spectra, templates, config)
    fine_band, _ = split_into_bands(measurements, model.projector.mask, config)
    lines = renormalize_lines(fine_band.x).astype(np.float16)

    has_blue = np.isfinite(stars.flux[:, FIT_PIXELS]).mean(axis=1) > 0.9
    is_catalogued = np.array([bool(mk.peculiarity) or "p" in mk.remarks for mk in stars.types])
    is_normal = has_blue & ~is_catalogued

    # Catalogues omit many peculiar stars, so detect those first.
    initial = NormalStars(lines, is_normal[pattern_rows], scatter=np.array([]))
    excess = _measure_held_out_excess(model, flux, initial, 0, templates, config)
    initial = replace(initial, scatter=_compute_scatter(excess, estimates.spt, is_normal)[None])
    sigmas = initial.standardize_excess(excess, 0, estimates.spt)
    significance = LineSignificance(*np.where(has_blue[:, None], sigmas, np.nan).T)
    # A star counts as a supergiant if either the catalogue or the model says so.
    estimates = estimates._replace(luminosity=np.fmin(estimates.luminosity, stars.luminosity))
    peculiarity = detect_peculiarities(significance, estimates, config.peculiarity)
    is_normal &= peculiarity == ""

    # Then measure the scatter without them, at each resolution level.
    cleaned = NormalStars(lines, is_normal[pattern_rows], scatter=np.array([]))
    scatter = []
    for level in range(config.normal_star_fit.level_count):
        excess = _measure_held_out_excess(model, flux, cleaned, level, templates, config)
        scatter.append(_compute_scatter(excess, estimates.spt, is_normal))
    return replace(cleaned, scatter=np.array(scatter)), peculiarity


def _measure_held_out_excess(
    model: Model,
    flux: FloatArray,
    normal_stars: NormalStars,
    level: int,
    templates: Templates,
    config: Config,
) -> LineExcess:
    """Measure each training star's excess against the others, at one resolution `level`."""
    fwhm = np.full(len(flux), config.bands.fwhms[level])
    smoothed = smooth(GRID, flux, config.bands.fwhms[level], float(model.projector.native_fwhm))

    def get_spectra(rows: slice) -> RebinnedSpectra:
        return as_rebinned(smoothed[rows], fwhm[rows])

    def measure_excess(measurements: Measurements, projection: Projection) -> LineExcess:
        all_rows = np.arange(len(measurements.flux))
        return normal_stars.measure_excess(measurements, projection, all_rows, config)

    star_rows = np.arange(len(flux))
    return project_held_out(
        model.stars, star_rows, get_spectra, measure_excess, model.projector, templates, config
    )


def _compute_scatter(excess: LineExcess, spt: FloatArray, is_normal: BoolArray) -> FloatArray:
    """Return σ68 (TESTED_SPT, lines) of `excess` among the normal stars nearest to each type."""
    scatter = np.zeros((len(TESTED_SPT), len(PECULIAR_LINES)))
    for index, center in enumerate(TESTED_SPT):
        nearest = np.argsort(np.abs(spt[is_normal] - center))[:_SCATTER_SAMPLE_SIZE]
        depths = excess.depth[is_normal][nearest]
        scatter[index] = [sigma_68(line[np.isfinite(line)]) for line in depths.T]
    return scatter
