"""A committee's training samples, and the validation split for early stopping."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import FloatArray, IndexArray


class Samples(NamedTuple):
    """Scaled samples, in the order of the arguments of `mlp.batches`."""

    X: FloatArray  # (samples, inputs)
    T: FloatArray  # (samples, outputs)
    sample_weight: FloatArray  # (members or 1, samples, outputs or 1)

    def select_members(self, members: slice) -> Samples:
        """Return the same samples, with the `sample_weight` of only these members."""
        if len(self.sample_weight) == 1:
            return self
        return self._replace(sample_weight=self.sample_weight[members])


def normalize_sample_weight(sample_weight: FloatArray, dtype: np.dtype[np.floating]) -> FloatArray:
    """Scale weights (members, samples, outputs) so that each member's largest output sum is 1."""
    max_sum = sample_weight.sum(axis=1, dtype=float).max(axis=1)
    normalized = np.empty(sample_weight.shape, dtype)
    np.divide(sample_weight, max_sum[:, None, None], out=normalized)
    return normalized


def split_train_validation(
    samples: Samples, groups: IndexArray, labels: IndexArray, fraction: float, seeds: Sequence[int]
) -> tuple[Samples, Samples]:
    """Return the training and validation sets: the same rows, each with weight 0 in one of them.

    Every member holds out its own `fraction` of the groups, so the committee as a whole still
    trains on all samples. `groups` and `labels` (samples,) are group and class indices.
    """
    shape = (len(seeds), *samples.sample_weight.shape[1:])
    sample_weight = np.broadcast_to(samples.sample_weight, shape)
    is_held_out = np.zeros((len(seeds), len(groups), 1), bool)
    for member, seed in enumerate(seeds):
        has_weight = sample_weight[member].any(axis=1)
        held_out = sample_stratified_groups(groups[has_weight], labels[has_weight], fraction, seed)
        is_held_out[member, :, 0] = np.isin(groups, held_out)
    dtype = sample_weight.dtype
    training_weight = normalize_sample_weight(np.where(is_held_out, 0, sample_weight), dtype)
    validation_weight = normalize_sample_weight(np.where(is_held_out, sample_weight, 0), dtype)
    training = samples._replace(sample_weight=training_weight)
    validation = samples._replace(sample_weight=validation_weight)
    return training, validation


def sample_stratified_groups(
    groups: IndexArray, labels: IndexArray, fraction: float, seed: int
) -> IndexArray:
    """Draw a random `fraction` of the groups, at least one and never all, stratified by class.

    Systematic sampling: the groups are shuffled, sorted by class, and taken at equal intervals.
    """
    unique_groups, first_indices = np.unique(groups, return_index=True)
    group_count = len(unique_groups)
    if group_count < 2:
        raise ValueError(
            f"early_stopping requires samples in at least 2 different groups, got {group_count}"
        )
    rng = np.random.default_rng([seed, 1])  # independent of the initial weights' random stream
    order = np.lexsort([rng.random(group_count), labels[first_indices]])
    selected_count = np.clip(round(fraction * group_count), 1, group_count - 1)
    positions = (np.arange(selected_count) + rng.random()) * group_count / selected_count
    selected_groups: IndexArray = unique_groups[order[positions.astype(int)]]
    return selected_groups
