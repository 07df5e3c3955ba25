"""The significance of a spectrum's peculiar lines, relative to normal stars of the same type.

A spectrum is fitted with its nearest normal stars by ridge regression, with the tested lines
masked. The residual in each line is divided by its standard deviation, which has three sources:
the scatter among normal stars of that type, the noise, and the residual between the lines.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...learn.arrays import BoolArray, FloatArray, IndexArray
from ...parallel import map_blocks
from ..config import Config
from ..config.features import NormalStarFitConfig
from ..measurement import Measurements
from ..preprocessing.grid import BLOCK_SIZE, GRID, PIXEL_COUNT, make_range_mask
from .bands import smooth_band
from .projection import Projection

# Wavelength ranges in Å. Cr II 4172 is blended with iron and titanium.
PECULIAR_LINES = {
    "Ca": ((3928, 3940),),
    "Si": ((4125, 4134),),
    "Sr": ((4074, 4081), (4212, 4219)),
    "Cr": ((4168, 4175),),
    "Ba": ((4550, 4558), (4930, 4938)),
}
_OTHER_MASKED_LINES = ((3851, 3866), (3962, 3976), (4223, 4230))  # Si II, Ca II H and Ca I
_WING_WIDTH = 2  # Å on either side of a line, which are masked too
_CHUNK_SIZE = 32  # spectra that are fitted together
TESTED_SPT = np.arange(12.0, 47)  # B4 to K4

FIT_PIXELS = np.flatnonzero(make_range_mask((3840, 4620), (4900, 4965)))
_LINE_MASKS = np.array(
    [make_range_mask(*ranges)[FIT_PIXELS] for ranges in PECULIAR_LINES.values()], np.float32
)  # (lines, fit pixels)
_LINE_PIXEL_COUNTS = _LINE_MASKS.sum(axis=1)
_RANGES_WITH_WINGS = [
    (first - _WING_WIDTH, last + _WING_WIDTH)
    for ranges in PECULIAR_LINES.values()
    for first, last in ranges
]
_BETWEEN_LINES = ~make_range_mask(*_RANGES_WITH_WINGS, *_OTHER_MASKED_LINES)[FIT_PIXELS]


class LineSignificance(NamedTuple):
    """The excess absorption (n,) in each of PECULIAR_LINES, in σ; NaN where it is not measured."""

    Ca: FloatArray
    Si: FloatArray
    Sr: FloatArray
    Cr: FloatArray
    Ba: FloatArray


class LineExcess(NamedTuple):
    """The absorption (n, lines) in each of PECULIAR_LINES beyond that of normal stars."""

    depth: FloatArray  # summed over the line's pixels; NaN where it is not measured
    variance: FloatArray  # of that sum, estimated from the spectrum itself


@dataclass(eq=False)
class NormalStars:
    """The blue lines of the PNN's patterns, and the scatter of their own excess."""

    lines: FloatArray  # (patterns, fit pixels) from `renormalize_lines`
    is_normal: BoolArray  # (patterns,) False for stars that are peculiar or lack the blue
    scatter: FloatArray  # (resolution levels, TESTED_SPT, lines)
    _cache: dict[tuple[float, float], FloatArray] = field(default_factory=dict, init=False)

    def compute_significance(
        self,
        measurements: Measurements,
        projection: Projection,
        spt: FloatArray,
        is_tested: BoolArray,
        config: Config,
    ) -> LineSignificance:
        """Return each line's significance in the spectra that `is_tested`, of type `spt` (n,)."""
        sigmas = np.full((len(spt), len(PECULIAR_LINES)), np.nan)
        rows = np.flatnonzero(is_tested)
        if projection.level < config.normal_star_fit.level_count and len(rows):
            excess = self.measure_excess(measurements, projection, rows, config)
            sigmas[rows] = self.standardize_excess(excess, projection.level, spt[rows])
            distance = config.normal_star_fit.min_edge_distance
            gap_size = config.peculiarity.min_gap_size
            sigmas[_is_near_gap(measurements.valid, distance, gap_size)] = np.nan
        return LineSignificance(*sigmas.T)

    def standardize_excess(self, excess: LineExcess, level: int, spt: FloatArray) -> FloatArray:
        """Divide `excess` by its standard deviation at one resolution `level`: (n, lines)."""
        spt_index = np.abs(spt[:, None] - TESTED_SPT).argmin(axis=1)
        # About half of the variance among normal stars is the library's own noise. The spectrum's
        # variance replaces that half if it is larger.
        half_variance = self.scatter[level, spt_index] ** 2 / 2
        sigmas: FloatArray = excess.depth / np.sqrt(
            half_variance + np.maximum(half_variance, excess.variance)
        )
        return sigmas

    def measure_excess(
        self, measurements: Measurements, projection: Projection, rows: IndexArray, config: Config
    ) -> LineExcess:
        """Measure the excess absorption of the spectra in `rows`."""
        limits = config.normal_star_fit
        fine_band = projection.fine_band
        blocks = FIT_PIXELS // BLOCK_SIZE
        valid = measurements.valid[rows]
        valid_in_fit = valid.take(FIT_PIXELS, axis=1)
        weights = fine_band.weights[rows].take(blocks, axis=1) * valid_in_fit * _BETWEEN_LINES
        distances = np.where(self.is_normal, projection.distances[rows], np.inf)
        normal_lines = self._get_smoothed_lines(projection.level, config)
        x = renormalize_lines(fine_band.x[rows])
        residual = _fit_nearest_stars(x, weights, normal_lines, distances, limits)

        noise_variance = fine_band.white_variance[rows].take(blocks, axis=1) @ _LINE_MASKS.T
        missing_pixel_count = ~valid_in_fit @ _LINE_MASKS.T  # (n, lines)
        is_measured = noise_variance < limits.max_noise**2 * _LINE_PIXEL_COUNTS
        is_measured &= missing_pixel_count == 0
        is_measured &= valid_in_fit.mean(axis=1, keepdims=True) > limits.min_valid_fraction
        is_measured &= ~_is_near_gap(valid, limits.min_edge_distance, limits.wide_gap_size)
        residual_variance = _estimate_variance_between_lines(residual, weights, limits)
        return LineExcess(
            depth=np.where(is_measured, residual @ _LINE_MASKS.T, np.nan),
            variance=np.maximum(noise_variance, residual_variance),
        )

    def _get_smoothed_lines(self, level: int, config: Config) -> FloatArray:
        fwhms = (config.bands.fwhms[level], config.bands.fwhms[0])
        if fwhms not in self._cache:
            self._cache[fwhms] = smooth_band(self.lines, *fwhms, wavelength=GRID[FIT_PIXELS])
        return self._cache[fwhms]


def _fit_nearest_stars(
    x: FloatArray,
    weights: FloatArray,
    normal_lines: FloatArray,
    distances: FloatArray,
    config: NormalStarFitConfig,
) -> FloatArray:
    """Return the ridge fit of the nearest `normal_lines` minus the spectra `x` (n, fit pixels)."""
    count = config.neighbor_count
    neighbors = np.argpartition(distances, count)[:, :count]

    def compute_residual(rows: slice) -> FloatArray:
        T = normal_lines.take(neighbors[rows], axis=0)  # (n, count, fit pixels)
        weighted_T = T * weights[rows, None]
        gram = weighted_T @ T.mT
        mean_power = np.trace(gram, axis1=1, axis2=2) / count
        # The second term is a prior that each star contributes a small part of the fit.
        penalty = config.regularization * mean_power + count
        gram += penalty[:, None, None] * np.eye(count, dtype=np.float32)
        coefficients = np.linalg.solve(gram, weighted_T @ x[rows, :, None])  # (n, count, 1)
        residual: FloatArray = (coefficients.mT @ T)[:, 0] - x[rows]
        return residual

    return map_blocks(compute_residual, len(x), _CHUNK_SIZE)


def renormalize_lines(fine_band: FloatArray) -> FloatArray:
    """Divide the fine band's FIT_PIXELS by a running mean that excludes the tested lines.

    The band's own running mean includes them, and would leak their strength into the fit.
    """
    flux = 1 + fine_band.take(FIT_PIXELS, axis=1)
    lines: FloatArray = flux / np.clip(flux @ _get_masked_smoothing_matrix(), 0.1, np.inf) - 1
    return lines


@cache
def _get_masked_smoothing_matrix() -> FloatArray:
    """Return the matrix (fit pixels, fit pixels) of a running mean between the lines."""
    distances = (FIT_PIXELS[:, None] - FIT_PIXELS) / BLOCK_SIZE
    kernel = np.exp(-0.5 * np.minimum(distances**2, 50)) * _BETWEEN_LINES[:, None]
    return (kernel / kernel.sum(axis=0)).astype(np.float32)


def _estimate_variance_between_lines(
    residual: FloatArray, weights: FloatArray, config: NormalStarFitConfig
) -> FloatArray:
    """Return the variance (n, lines) of a line's summed residual, from the other pixels' residual.

    Unlike the noise, this includes ripples, a wrong resolution and a poor fit.
    """
    width = config.line_width
    windows = sliding_window_view(residual * (weights > 0), width, axis=1)
    sums = windows @ np.ones(width, np.float32)
    center_weights = weights[:, width // 2 : -(width // 2)]
    mean_square = np.vecdot(center_weights, sums**2) / (center_weights.sum(axis=1) + 1e-9)
    variance: FloatArray = (
        config.scatter_margin**2 * mean_square[:, None] * _LINE_PIXEL_COUNTS / width
    )
    return variance


def _is_near_gap(valid: BoolArray, distance: int, gap_size: int) -> BoolArray:
    """Return True (n, lines) within `distance` pixels of an end or of a gap of `gap_size`."""
    missing = (~valid).astype(np.float32)
    neighborhoods = _get_line_neighborhoods(distance + gap_size)
    is_near: BoolArray = missing @ neighborhoods >= gap_size
    return is_near


@cache
def _get_line_neighborhoods(radius: int) -> FloatArray:
    """Return 1 (pixels, lines) within `radius` pixels of each line, and 0 elsewhere."""
    neighborhoods = np.zeros((PIXEL_COUNT, len(PECULIAR_LINES)), np.float32)
    for line_index, ranges in enumerate(PECULIAR_LINES.values()):
        for wavelength_range in ranges:
            first, last = np.searchsorted(GRID, wavelength_range)
            neighborhoods[first - radius : last + radius, line_index] = 1
    return neighborhoods
