"""Nearest-neighbor imputation of the gaps in library spectra.

PCA needs every pixel of every star, but MILES ends at 7400 Å and the L dwarfs have no blue. A gap
is filled with the mean of the most similar stars of better coverage, scaled to its continuum.
"""

import numpy as np

from ...learn.arrays import FloatArray
from ...parallel import map_blocks
from ...spectra.continuum import continuum
from ...spectra.preparation import bridge_gaps, nan_median
from ..batching import BATCH_SIZE
from ..config import Config
from ..preprocessing.continuum import clip_lines
from ..preprocessing.grid import GRID
from ..stars import Stars
from .dataset import find_common_pixels, subsample_rows, to_half_precision


def impute_gaps(stars: Stars, config: Config) -> FloatArray:
    """Return the flux (n, pixels) of `stars` without gaps, as float16."""
    tiers = _assign_coverage_tiers(stars)
    imputed = stars.flux.copy()
    for tier in np.unique(tiers).tolist():
        rows = np.flatnonzero(tiers == tier)
        # The donors are the lower tiers, which are complete by now. Tier 0 is its own donor.
        donors = subsample_rows(np.flatnonzero(tiers < max(tier, 1)), config.training_set)
        donor_flux = bridge_gaps(GRID, imputed[donors].astype(np.float32))
        imputed[rows] = _impute_from_donors(imputed[rows], donor_flux, config)
    return imputed


def _assign_coverage_tiers(stars: Stars) -> FloatArray:
    """Return the missing fraction (n,) of each star's range, in tenths and rounded up.

    It is 0 for the ten stars of best coverage, and for those with almost as many pixels.
    """
    coverage = np.isfinite(stars.flux)[:, find_common_pixels(stars)].mean(axis=1)
    full_coverage = 0.97 * np.sort(coverage)[-10:].min()
    return np.maximum(np.ceil(10 * (full_coverage - coverage)), 0)


def _impute_from_donors(spectra: FloatArray, donors: FloatArray, config: Config) -> FloatArray:
    """Fill the gaps of `spectra` (n, pixels) from `donors`, which have none."""
    neighbor_count = config.training_set.imputation_neighbor_count
    donor_lines = _extract_matching_lines(donors, config)

    def impute_rows(rows: slice) -> FloatArray:
        flux = spectra[rows].astype(np.float32)
        valid = np.isfinite(flux).astype(np.float32)
        lines = _extract_matching_lines(flux, config)
        # The squared distance over the valid pixels, minus a constant for each row.
        distances = valid @ (donor_lines**2).T - 2 * lines @ donor_lines.T
        neighbors = donors[distances.argsort(axis=1)[:, :neighbor_count]]  # (n, neighbors, pixels)
        areas = np.vecdot(neighbors, valid[:, None])
        template = (neighbors / areas[:, :, None]).mean(axis=1)
        template = np.maximum(template / nan_median(template)[:, None], 1e-3)
        scaled_template = template * continuum(GRID, flux / template, window=100)
        return to_half_precision(bridge_gaps(GRID, np.where(valid, flux, scaled_template)))

    return map_blocks(impute_rows, len(spectra), BATCH_SIZE)


def _extract_matching_lines(flux: FloatArray, config: Config) -> FloatArray:
    """Return the lines (n, pixels) by which stars are compared, with 0 in the gaps."""
    level = np.maximum(continuum(GRID, flux, window=400), config.continuum.min_level)
    return clip_lines(flux / level - 1, config.continuum)
