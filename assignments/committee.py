"""Committees. Replace each `raise`, then run:  python assignments/mark.py committee

Votes are (members, samples), or (members, samples, outputs). No function may modify its arguments.
Values may be as small as 1e-17, so add no epsilon to a denominator, a root or a logarithm.
The equations are numbered as in Bailer-Jones et al. (1998).
"""

import numpy as np


def member_seeds(seed: int, members: int) -> list[int]:
    """A different seed for each member, the first being `seed`, and the same on every call.

    Seeds are non-negative integers, and `seed` is below 2**32. The committees of ten consecutive
    seeds must share no member, which rules out `seed + l`.
    """
    raise NotImplementedError


def mean_vote(votes: np.ndarray) -> np.ndarray:
    """C̄ = Σ_l C_l / L."""
    raise NotImplementedError


def internal_error(votes: np.ndarray) -> np.ndarray:
    """Eq. 1:  σ_int = √(Σ_l (C_l - C̄)² / (L - 1))."""
    raise NotImplementedError


def sigma_68(residuals: np.ndarray) -> float:
    """The external error: half the distance between `np.percentile` 16 and 84."""
    raise NotImplementedError


def sigma_68_error(residuals: np.ndarray) -> float:
    """Eq. 2, for M residuals:  ε = σ68 / √(2M)."""
    raise NotImplementedError


def log_softmax(z: np.ndarray) -> np.ndarray:
    """log p, with p_k = exp z_k / Σ exp z, for z (members, classes, samples).

    It must be finite for z = 10,000, where exp overflows, and for a p that underflows to 0. What
    can be subtracted from every z_k without changing p?
    """
    raise NotImplementedError


def cross_entropy(
    z: np.ndarray, t: np.ndarray, sample_weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each member's E = -Σ sample_weight t log p, (members,), and δ = ∂E/∂z.

    t (classes, samples) sums to 1 over the classes; `sample_weight` is
    (members or 1, 1, samples). Differentiate on paper: most terms cancel.
    """
    raise NotImplementedError


def class_probabilities(votes: np.ndarray) -> np.ndarray:
    """(samples, classes): the outputs (members, samples, classes) summed over the members.

    Each sample's row is then normalized to sum to 1.
    """
    raise NotImplementedError


def confusion_matrix(true: np.ndarray, predicted: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Element [i, j] counts the samples of true class classes[i] predicted as classes[j]."""
    raise NotImplementedError
