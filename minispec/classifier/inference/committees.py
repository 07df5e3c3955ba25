"""The committees that estimate the type, the luminosity class and the stellar parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...learn import Committee
from ...learn.arrays import BoolArray, FloatArray, IndexArray
from ..config import Config
from ..config.features import NeighborhoodConfig
from ..stars import LABELS
from .projection import Features

CLASS_NUMBERS = np.arange(1, 6)  # I to V
MIN_SPT = 1  # O3
MAX_SPT = 67  # L9


class Estimates(NamedTuple):
    """A model's estimates. Fields are (n,) unless noted."""

    spt: FloatArray
    luminosity: FloatArray
    log_teff: FloatArray
    logg: FloatArray
    feh: FloatArray
    probabilities: FloatArray  # (n, 5) of the classes I to V
    votes: FloatArray  # (n, members) in SpT
    member_spread: FloatArray  # the mean SpT difference between two members of one fold
    neighbor_count: FloatArray  # of training stars with a similar type and class


class TypeHistogram(NamedTuple):
    """The training stars, counted in bins of half a subtype by half a class. Fields are (bins,)."""

    spt: FloatArray
    luminosity: FloatArray
    counts: IndexArray

    def count_neighbors(
        self, spt: FloatArray, luminosity: FloatArray, config: NeighborhoodConfig
    ) -> FloatArray:
        """Return the soft count (n,) of stars near each `spt` (n,) and `luminosity` (n,)."""
        spt_distance = np.abs(spt[:, None] - self.spt) / config.spt_radius
        class_distance = np.abs(luminosity[:, None] - self.luminosity) / config.luminosity_radius
        distance = np.maximum(spt_distance, class_distance)  # (n, bins); 1 at the boundary
        neighbor_count: FloatArray = (
            np.clip(0.5 + (1 - distance) / config.taper_width, 0, 1) @ self.counts
        )
        return neighbor_count


def assemble_inputs(features: Features) -> FloatArray:
    """Return the input matrix (n, inputs) of the committees of type and class."""
    return np.hstack([features.coefficients, features.conditions])


@dataclass(eq=False)
class Committees:
    """Two committees, and the range of their training labels.

    Members i and i + members / 2 were trained without the same fold of the stars.
    """

    regressor: Committee  # predicts LABELS
    classifier: Committee  # predicts the probability of each luminosity class
    min_labelled_spt: FloatArray  # (labels,) of the stars that had each label; NaN if none did
    max_labelled_spt: FloatArray
    histogram: TypeHistogram
    temperature: FloatArray  # a scalar array that calibrates the class probabilities

    def is_trained_on(self, label: str, spt: FloatArray, config: NeighborhoodConfig) -> BoolArray:
        """Return True (n,) where training stars near each `spt` had `label`, one of LABELS."""
        first = self.min_labelled_spt[LABELS.index(label)] - config.spt_radius
        last = self.max_labelled_spt[LABELS.index(label)] + config.spt_radius
        in_range: BoolArray = (first < spt) & (spt < last)
        return in_range

    def predict(
        self, features: Features, config: Config, member_mask: BoolArray | None = None
    ) -> Estimates:
        """Average all members or, in cross-validation, those in `member_mask` (members, n)."""
        X = assemble_inputs(features)
        if member_mask is None:
            member_mask = np.ones((self.regressor.members, len(X)), bool)
        votes = self.regressor.votes(X)  # (members, n, labels)
        means = dict(zip(LABELS, _average_members(votes, member_mask).T))
        spt_votes = votes[:, :, LABELS.index("spt")]

        max_difference = config.pnn.max_difference
        pnn_difference = np.clip(features.pnn_spt - means["spt"], -max_difference, max_difference)
        spt = np.clip(means["spt"] + config.pnn.weight * pnn_difference, MIN_SPT, MAX_SPT)
        probabilities = self._predict_class_probabilities(X, member_mask)
        # The expectation is more accurate than the regressor's output, which estimates a median.
        luminosity = probabilities @ CLASS_NUMBERS
        return Estimates(
            spt=spt,
            luminosity=luminosity,
            log_teff=means["log_teff"],
            logg=means["logg"],
            feh=means["feh"],
            probabilities=probabilities,
            votes=spt_votes.T,
            member_spread=_compute_member_spread(spt_votes, member_mask),
            neighbor_count=self.histogram.count_neighbors(spt, luminosity, config.neighborhood),
        )

    def _predict_class_probabilities(self, X: FloatArray, member_mask: BoolArray) -> FloatArray:
        """Return probabilities (n, 5) of I to V, with 0 for a class that the library lacks."""
        probabilities = _average_members(self.classifier.votes(X), member_mask)
        one_hot = self.classifier.classes_[:, None] == CLASS_NUMBERS  # (trained classes, 5)
        return apply_temperature(probabilities @ one_hot, self.temperature)


def _average_members(votes: FloatArray, member_mask: BoolArray) -> FloatArray:
    """Average `votes` (members, n, outputs) over the members in `member_mask` (members, n)."""
    mean: FloatArray = (member_mask[:, :, None] * votes).sum(axis=0) / member_mask.sum(axis=0)[
        :, None
    ]
    return mean


def _compute_member_spread(votes: FloatArray, member_mask: BoolArray) -> FloatArray:
    """Return the mean absolute difference (n,) between the two members of each fold."""
    fold_count = len(votes) // 2
    differences = np.abs(votes[:fold_count] - votes[fold_count:])
    return _average_members(differences[:, :, None], member_mask[:fold_count])[:, 0]


def apply_temperature(probabilities: FloatArray, temperature: FloatArray | float) -> FloatArray:
    """Apply temperature scaling (Guo et al. 2017) to `probabilities` (n, classes)."""
    unnormalized = probabilities ** (1 / temperature)
    return unnormalized / unnormalized.sum(axis=1, keepdims=True)
