"""Detection of pixels outside the absorption spectrum: spikes, dead pixels and Balmer emission."""

from functools import cache

import numpy as np

from ...learn.arrays import BoolArray, FloatArray, IndexArray
from ...spectra.continuum import interpolate_blocks
from ...spectra.lines import BALMER_LINES
from ..config import Config
from ..config.features import EmissionConfig
from .grid import BLOCK_COUNT, BLOCK_SIZE, PIXEL_COUNT, WINDOW_SIZE, make_range_mask


@cache
def _get_line_pixels(center: float, half_width: float) -> IndexArray:
    """Return the indices of the pixels within `half_width` in ln λ of `center` in Å."""
    return np.flatnonzero(make_range_mask((center * (1 - half_width), center * (1 + half_width))))


def find_emission_candidates(
    lines: FloatArray, sigma: FloatArray, config: EmissionConfig
) -> BoolArray:
    """Return True (n, blocks) around Hα or Hβ if it seems to be in emission, at any velocity.

    `sigma` (n, blocks) is the scatter per pixel. Emission anticorrelates with the right template.
    """
    candidates = np.zeros((len(lines), BLOCK_COUNT), bool)
    for name in ("Hα", "Hβ"):
        pixels = _get_line_pixels(BALMER_LINES[name], config.search_half_width)
        blocks = pixels // BLOCK_SIZE
        threshold = config.min_height + config.min_sigmas * sigma[:, blocks]
        is_emitting = (lines[:, pixels] > threshold).sum(axis=1) >= config.min_pixel_count
        candidates[np.ix_(is_emitting, blocks)] = True
    return candidates


def detect_bad_pixels(
    lines: FloatArray, fitted_lines: FloatArray, scatter: FloatArray, config: Config
) -> tuple[BoolArray, BoolArray]:
    """Return the mask of bad pixels (n, pixels), and whether a Balmer line is in emission (n,).

    `scatter` (n, windows) is the σ per pixel of `lines` about `fitted_lines`.
    """
    spikes = config.spikes
    sigma = interpolate_blocks(scatter, WINDOW_SIZE, PIXEL_COUNT)
    excess = lines - spikes.template_peak_margin * np.clip(fitted_lines, 0, np.inf)
    threshold = spikes.min_height + spikes.min_sigmas * sigma
    is_bright = excess > threshold
    min_flux = spikes.dead_flux_fraction * (1 + fitted_lines) - spikes.dead_sigmas * sigma
    is_dead = 1 + lines < min_flux
    is_spike = is_dead | (is_bright & _is_narrow(excess, threshold, spikes.neighbor_distance))

    has_emission = np.zeros(len(lines), bool)
    emission_mask = np.zeros_like(is_spike)
    for center in BALMER_LINES.values():
        core = _get_line_pixels(center, config.emission.core_half_width)
        wings = _get_line_pixels(center, config.emission.wing_half_width)
        is_emitting = is_bright[:, core].sum(axis=1) >= config.emission.min_pixel_count
        emission_mask[np.ix_(is_emitting, wings)] = True
        has_emission |= is_emitting
    bad_pixels = emission_mask | _dilate_mask(is_spike & ~emission_mask)
    return bad_pixels, has_emission


def _is_narrow(excess: FloatArray, threshold: FloatArray, distance: int) -> BoolArray:
    """Return True (n, pixels) where `excess` stands above the pixels `distance` to either side.

    Broad emission must not be masked: it identifies a Wolf-Rayet star.
    """
    is_narrow = np.zeros(excess.shape, bool)
    inner = slice(distance, -distance)
    neighbors = np.fmax(excess[:, : -2 * distance], excess[:, 2 * distance :])
    is_narrow[:, inner] = excess[:, inner] - neighbors > threshold[:, inner] / 2
    # The first pixels have one neighbor only, and a continuum that is often too low.
    first = slice(0, distance)
    red_neighbors = excess[:, distance : 2 * distance]
    is_narrow[:, first] = excess[:, first] - red_neighbors > threshold[:, first]
    return is_narrow


def _dilate_mask(mask: BoolArray) -> BoolArray:
    """Extend each run of `mask` (n, pixels) by one pixel on either side."""
    dilated = mask.copy()
    dilated[:, 1:] |= mask[:, :-1]
    dilated[:, :-1] |= mask[:, 1:]
    return dilated
