"""Continuum-normalized spectra, and the weights with which they are matched to templates.

`lines` is the flux over its continuum, minus 1: 0 in the continuum and -1 in a saturated line.
"""

import numpy as np

from ...learn.arrays import BoolArray, FloatArray
from ...spectra.continuum import continuum, divide_by_continuum, interpolate_blocks
from ..config.features import ContinuumConfig
from .grid import (
    BLOCK_COUNT,
    BLOCK_SIZE,
    GRID,
    compute_block_means,
    get_smoothing_matrix,
    nan_to_zero,
)


def estimate_continuum(flux: FloatArray, config: ContinuumConfig) -> FloatArray:
    """Return the continuum (n, pixels) of spectra on the grid."""
    return continuum(GRID, flux, config.window)


def extract_lines(flux: FloatArray, level: FloatArray, config: ContinuumConfig) -> FloatArray:
    """Return the lines (n, pixels) over the continuum `level`; NaN where either is missing."""
    return divide_by_continuum(flux, level, config.min_level) - 1


def clip_lines(lines: FloatArray, config: ContinuumConfig) -> FloatArray:
    """Prepare `lines` for matching: 0 in gaps, and clipped so that no cosmic ray dominates."""
    return nan_to_zero(np.clip(lines, config.min_line, config.max_line))


def compress_lines(lines: FloatArray, config: ContinuumConfig) -> FloatArray:
    """Like `clip_lines`, but broad emission grows logarithmically above the limit.

    The relative heights of emission lines distinguish a Wolf-Rayet star from a nova.
    """
    compressed = clip_lines(lines, config)
    distance = config.broad_emission_distance
    inner = slice(distance, -distance)
    is_high = lines > config.max_line
    is_broad = is_high[:, inner] & is_high[:, : -2 * distance] & is_high[:, 2 * distance :]
    compressed[:, inner][is_broad] *= 1 + np.log(lines[:, inner][is_broad] / config.max_line)
    return compressed


def estimate_background(
    values: FloatArray, weights: FloatArray | BoolArray, config: ContinuumConfig
) -> FloatArray:
    """Return the weighted running mean of `values` (n, columns), which span the grid.

    A running median cannot follow the peak of a blaze; this estimates what it leaves there. The
    result is 0 far from any weight.
    """
    column_count = values.shape[1]
    size = column_count // BLOCK_COUNT
    kernel = get_smoothing_matrix(config.background_sigma)
    weighted_sum = compute_block_means(weights * values, size) @ kernel
    weight_sum = compute_block_means(weights, size) @ kernel
    return interpolate_blocks(weighted_sum / (weight_sum + np.float32(1e-3)), size, column_count)


def compute_block_weights(
    valid: BoolArray, variance: FloatArray, config: ContinuumConfig
) -> FloatArray:
    """Return the weight (n, blocks) of a pixel in each block, from its `variance` (n, blocks).

    Weights taper to 0 towards an end or a gap, where the continuum is poorly constrained.
    """
    support = compute_block_means(valid, BLOCK_SIZE) @ get_smoothing_matrix(config.taper_sigma)
    taper = support**config.taper_exponent
    weights: FloatArray = taper / (variance + np.float32(config.noise_floor**2))
    return weights


def to_pixel_weights(block_weights: FloatArray, valid: BoolArray) -> FloatArray:
    """Repeat `block_weights` (n, blocks) for each pixel (n, pixels), with 0 in the gaps."""
    return np.repeat(block_weights, BLOCK_SIZE, axis=1) * valid
