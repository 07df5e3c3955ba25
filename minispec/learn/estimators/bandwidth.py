"""The inputs of the PNN's search for its bandwidth σ, made robust to duplicates and outliers."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import FloatArray, IndexArray

# Leaving out one of very few patterns removes the structure that it should test: from 0 and 2,
# nothing can be inferred about 1. σ is then narrow enough to reproduce the training targets.
MIN_DISTINCT_PATTERNS = 10
INTERPOLATION_FACTOR = 0.2  # that σ, over the neighbor distance: a neighbor's P is 4e-6

OUTLIER_DISTANCE_RATIO = 30  # an outlier's neighbor distance, over the median one
MAX_WEIGHT_RATIO = 10  # a pattern's weight with its duplicates, over the median one
CANDIDATES_PER_OCTAVE = 2
WIDEST_FACTOR = 8  # the candidates span at least these multiples of the rms neighbor distance
NARROWEST_FACTOR = 1 / 32


class Spacing(NamedTuple):
    """Statistics of the patterns' nearest-neighbor distances, in the unit of X."""

    small: float  # the 10th percentile
    rms: float  # without outliers
    large: float  # the 90th percentile


def find_first_occurrences(patterns: FloatArray) -> IndexArray:
    """Return, for each row of `patterns`, the index of the first row that equals it."""
    index_by_pattern: dict[bytes, int] = {}
    rows = enumerate(patterns + 0.0)  # -0.0 becomes 0.0
    return np.array([index_by_pattern.setdefault(row.tobytes(), index) for index, row in rows])


def is_discrete(distinct_patterns: FloatArray, copy_counts: IndexArray) -> bool:
    """Return whether the duplicates arise from discrete features, and not from copied rows.

    They do if the median pattern occurs at least as often as any feature has distinct values. A
    continuous feature has a different value in each of the `distinct_patterns`.
    """
    copy_count = np.sort(copy_counts)[len(copy_counts) // 2]
    return all(len(np.unique(column)) <= copy_count for column in distinct_patterns.T)


def limit_pattern_weights(weights: FloatArray, first_occurrences: IndexArray) -> FloatArray:
    """Reduce `weights` (patterns,) so that no pattern, with its duplicates, dominates a mean."""
    totals = np.bincount(first_occurrences, weights)
    limit = MAX_WEIGHT_RATIO * np.median(totals[totals > 0])
    limited: FloatArray = weights * (limit / np.maximum(totals[first_occurrences], limit))
    return limited


def winsorize_targets(targets: FloatArray, weights: FloatArray) -> FloatArray:
    """Clip each column of `targets` (patterns, outputs), so that no outlier dominates the error.

    The limits are the central 90% interval, extended by its own length on both sides.
    """
    low, high = np.quantile(targets, [0.05, 0.95], axis=0, weights=weights, method="inverted_cdf")
    margin = np.where(high > low, high - low, np.inf)  # in a nearly constant column, keep the rest
    clipped: FloatArray = np.clip(targets, low - margin, high + margin)
    return clipped


def measure_spacing(distances: FloatArray, weights: FloatArray) -> Spacing:
    """Summarize positive nearest-neighbor `distances` (patterns,), which have positive weights."""
    quantiles = np.quantile(distances, [0.1, 0.5, 0.9], weights=weights, method="inverted_cdf")
    small, median, large = quantiles.tolist()
    is_inlier = distances <= OUTLIER_DISTANCE_RATIO * median
    mean_square = np.average((distances[is_inlier] / median) ** 2, weights=weights[is_inlier])
    return Spacing(small, median * math.sqrt(mean_square), large)


def list_candidates(spacing: Spacing) -> list[float]:
    """Return the candidates for σ: a decreasing geometric sequence that includes `spacing.rms`.

    If the distances have two scales, as with many outliers or near-duplicates, it spans both.
    """
    widest = max(WIDEST_FACTOR, spacing.large / spacing.rms)
    narrowest = min(NARROWEST_FACTOR, spacing.small / spacing.rms / 2)
    first = math.ceil(CANDIDATES_PER_OCTAVE * math.log2(widest))
    last = math.floor(CANDIDATES_PER_OCTAVE * math.log2(narrowest))
    steps = range(first, last - 1, -1)
    return [spacing.rms * 2 ** (step / CANDIDATES_PER_OCTAVE) for step in steps]
