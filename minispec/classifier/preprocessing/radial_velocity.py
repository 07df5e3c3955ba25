"""Radial velocity by cross-correlation with mean library spectra.

The search maximizes the correlation  Σ w x T / √(Σ w T²)  of the lines x over the templates T and
the shifts. Each segment is correlated separately, so that an error of the wavelength scale appears
as a shift that varies along the spectrum: a warp, with a linear and a quadratic term.
"""

from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...learn.arrays import FloatArray, IndexArray
from ..config.features import RadialVelocityConfig
from .grid import (
    BLOCK_SIZE,
    PIXEL_COUNT,
    SCALED_LOG_WAVELENGTH,
    SEGMENT_COUNT,
    SEGMENT_SIZE,
    compute_block_means,
    find_used_columns,
)


@dataclass(eq=False)
class VelocityTemplates:
    """The mean lines of a few distinct spectral types."""

    lines: FloatArray  # (types, pixels)
    _cache: dict[tuple[int, int], FloatArray] = field(default_factory=dict, init=False)

    @cached_property
    def _block_power(self) -> FloatArray:
        """Σ T² in each block: (blocks, types)."""
        return BLOCK_SIZE * compute_block_means(self.lines**2, BLOCK_SIZE).T

    def _get_shifted_lines(self, max_shift: int, bin_size: int) -> FloatArray:
        """Return the shifted templates (types, shifts, bins), in bins of `bin_size` pixels."""
        if (max_shift, bin_size) not in self._cache:
            padded = np.pad(self.lines, ((0, 0), (max_shift, max_shift)))
            windows = sliding_window_view(padded, PIXEL_COUNT, axis=1)[:, ::-bin_size]
            self._cache[max_shift, bin_size] = compute_block_means(windows.copy(), bin_size)
        return self._cache[max_shift, bin_size]

    def find_offset(
        self, weighted_lines: FloatArray, weights: FloatArray, config: RadialVelocityConfig
    ) -> tuple[FloatArray, FloatArray]:
        """Return the shift (n,) and the warp (n, pixels) to the rest frame, in pixels.

        `weighted_lines` is w x (n, pixels), and `weights` is w (n, blocks).
        """
        segments = find_used_columns(compute_block_means(weights, SEGMENT_SIZE // BLOCK_SIZE))
        best = self._select_templates(weighted_lines, weights, config.max_shift)
        correlations = self._correlate_segments(weighted_lines, best, segments, config.max_shift)
        shift_count = 2 * config.max_shift + 1
        rows = slice(segments.start * shift_count, segments.stop * shift_count)

        linear_count = len(config.linear_terms)
        scores = correlations @ _get_warp_matrix(linear_count, config)[rows]
        shift, warp_index = _select_shift_and_warp(scores, config)
        # Few spectra need a linear term, and only those are tried with a quadratic one.
        is_warped = warp_index > 0
        if is_warped.any():
            warp_count = linear_count * len(config.quadratic_terms)
            scores = correlations[is_warped] @ _get_warp_matrix(warp_count, config)[rows]
            shift[is_warped], warp_index[is_warped] = _select_shift_and_warp(scores, config)
        return shift, _get_warp_offsets(config)[warp_index]

    def _select_templates(
        self, weighted_lines: FloatArray, weights: FloatArray, max_shift: int
    ) -> IndexArray:
        """Return the template (n,) of highest correlation, for which pairs of pixels suffice."""
        binned = compute_block_means(weighted_lines, 2)
        used = find_used_columns(binned)
        shifted = self._get_shifted_lines(max_shift, 2)[:, :, used]
        products = shifted.reshape(-1, shifted.shape[2]) @ binned[:, used].T
        peaks = products.reshape(len(self.lines), -1, len(binned)).max(axis=1).T  # (n, types)
        template_norms = np.sqrt(weights @ self._block_power + 1e-12)  # (n, types)
        best: IndexArray = (peaks / template_norms).argmax(axis=1)
        return best

    def _correlate_segments(
        self, weighted_lines: FloatArray, templates: IndexArray, segments: slice, max_shift: int
    ) -> FloatArray:
        """Return Σ w x T with each spectrum's one of `templates` (n,): (n, segments × shifts)."""
        n = len(weighted_lines)
        shift_count = 2 * max_shift + 1
        x = weighted_lines.reshape(n, SEGMENT_COUNT, SEGMENT_SIZE)[:, segments]
        correlations = np.empty((n, x.shape[1], shift_count), np.float32)
        for template in np.unique(templates):
            rows = templates == template
            shifted = self._get_shifted_lines(max_shift, 1)[template]
            T = shifted.reshape(shift_count, SEGMENT_COUNT, SEGMENT_SIZE)[:, segments]
            correlations[rows] = (x[rows].swapaxes(0, 1) @ T.transpose(1, 2, 0)).swapaxes(0, 1)
        return correlations.reshape(n, -1)


@cache
def _get_warp_coefficients(config: RadialVelocityConfig) -> FloatArray:
    """Return the linear and quadratic terms (warps, 2). The linear warps come first, from 0."""
    return np.array([(a, b) for b in config.quadratic_terms for a in config.linear_terms])


@cache
def _get_warp_offsets(config: RadialVelocityConfig) -> FloatArray:
    """Return the offset of each warp (warps, pixels), in pixels."""
    basis = np.array([SCALED_LOG_WAVELENGTH, SCALED_LOG_WAVELENGTH**2])
    offsets: FloatArray = _get_warp_coefficients(config).astype(np.float32) @ basis
    return offsets


@cache
def _get_warp_matrix(warp_count: int, config: RadialVelocityConfig) -> FloatArray:
    """Return the matrix (segments × shifts, warps × shifts) that sums correlations along a warp.

    A warp and a shift give one lag in each segment, which is read by linear interpolation.
    """
    offsets = _get_warp_offsets(config)[:warp_count]
    segment_offsets = compute_block_means(offsets, SEGMENT_SIZE).T  # (segments, warps)
    shifts = np.arange(-config.max_shift, config.max_shift + 1)
    shift_differences = (shifts - shifts[:, None, None]).astype(np.float32)  # (shifts, 1, shifts)
    distances = segment_offsets[:, None, :, None] + shift_differences
    return np.maximum(1 - np.abs(distances), 0).reshape(SEGMENT_COUNT * len(shifts), -1)


def _select_shift_and_warp(
    scores: FloatArray, config: RadialVelocityConfig
) -> tuple[FloatArray, IndexArray]:
    """Return the best shift (n,) in pixels and warp index (n,), of `scores` (n, warps × shifts)."""
    n = len(scores)
    scores = scores.reshape(n, -1, 2 * config.max_shift + 1)
    # Some warp always fits the noise slightly better than none, so each term is penalized.
    sizes = np.abs(_get_warp_coefficients(config)[: scores.shape[1]])
    penalties = np.where(sizes > 0, config.warp_penalty + config.warp_penalty_per_pixel * sizes, 0)
    peaks = np.maximum(scores.max(axis=2), 0)
    warp_index = (peaks * (1 - penalties.sum(axis=1))).argmax(axis=1)
    shift = _interpolate_peak(scores[np.arange(n), warp_index]) - config.max_shift
    return shift, warp_index


def _interpolate_peak(curves: FloatArray) -> FloatArray:
    """Return the position (n,) of each curve's maximum (n, points), by parabolic interpolation."""
    rows = np.arange(len(curves))
    peak = curves.argmax(axis=1)
    center = np.clip(peak, 1, curves.shape[1] - 2)
    left = curves[rows, center - 1]
    right = curves[rows, center + 1]
    curvature = np.maximum(2 * curves[rows, center] - left - right, 1e-20)
    return np.where(peak == center, peak + (right - left) / (2 * curvature), peak)
