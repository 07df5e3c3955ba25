"""A model's applicability domain: whether its training stars cover a type and a class.

`bundled` holds the bundled model's estimates, which serve as the reference for a user's model.
"""

import numpy as np

from ...learn.arrays import BoolArray, FloatArray, IndexArray
from ...spectra.coding import LETTERS, spt_to_step
from ..config import Config
from .committees import CLASS_NUMBERS, Committees, Estimates


def compute_extrapolation(bundled: Estimates, committees: Committees) -> FloatArray:
    """Return the distance (n,) in SpT beyond the training stars' range; negative inside it."""
    spt = committees.histogram.spt
    return np.maximum(spt.min() - bundled.spt, bundled.spt - spt.max())


def compute_class_coverage(
    bundled: Estimates,
    committees: Committees,
    training_luminosity: FloatArray,
    class_radius: float,
    config: Config,
) -> FloatArray:
    """Return the probability (n,) that training stars of a similar type lie in `class_radius`."""
    if np.isnan(training_luminosity).all():
        return np.ones(len(bundled.spt))
    histogram = committees.histogram
    spt_distance = np.abs(bundled.spt[:, None] - histogram.spt)  # (n, bins)
    class_distance = np.abs(histogram.luminosity[:, None] - CLASS_NUMBERS)  # (bins, 5)
    is_similar_type = spt_distance < config.withholding.class_spt_radius
    is_covered = is_similar_type @ (class_distance < class_radius)  # (n, 5)
    coverage: FloatArray = np.vecdot(bundled.probabilities, is_covered)
    return coverage


def can_assign_class(spt: FloatArray, committees: Committees, config: Config) -> BoolArray:
    """Return True (n,) where the letter of `spt` has enough training stars to separate classes."""
    histogram = committees.histogram
    limits = config.withholding
    counts = np.bincount(_to_letter_index(histogram.spt), histogram.counts, len(LETTERS))
    total_count = histogram.counts.sum()
    min_count = min(limits.min_stars_for_class, limits.min_fraction_for_class * total_count)
    has_enough_stars = counts >= min_count
    has_enough_stars[LETTERS.index("L")] = False  # the MK system defines no classes there
    is_trained = committees.is_trained_on("luminosity", spt, config.neighborhood)
    return has_enough_stars[_to_letter_index(spt)] & is_trained


def _to_letter_index(spt: FloatArray) -> IndexArray:
    """Return the index (n,) into LETTERS of each type, after rounding to a subtype."""
    letter_index: IndexArray = (spt_to_step(spt) + 0.5).astype(int) // 10
    return letter_index
