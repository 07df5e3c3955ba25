"""A committee of networks: Bailer-Jones et al. (1998), sections 4.1 and 4.2.

L identical networks are trained from different random weights. With C_l the vote of member l:

    C̄     = Σ_l C_l / L                      continuous mode: the mean vote
    P_k   ∝ Σ_l p_lk                         probabilistic mode: summed probabilities
    σ_int = √(Σ_l (C_l - C̄)² / (L - 1))      the internal error, eq. 1

The members are rows of one array of weights, which mlp.py trains together.
"""

import numpy as np

from .arrays import FloatArray


def member_seeds(seed: int, members: int) -> list[int]:
    """Derive a seed for each member. With seed + l, committees of seeds 0 and 1 would overlap.

    Parameters
    ----------
    seed : int
    members : int

    Returns
    -------
    list of int, of length `members`
        The first is `seed` itself.
    """
    return [seed, *np.random.SeedSequence(seed).generate_state(members - 1).tolist()]


def mean_vote(votes: FloatArray) -> FloatArray:
    """Compute C̄, the committee's prediction in continuous mode.

    Parameters
    ----------
    votes : ndarray of shape (members, samples, ...)

    Returns
    -------
    ndarray of shape (samples, ...)
    """
    return votes.mean(axis=0)


def class_probabilities(votes: FloatArray) -> FloatArray:
    """Compute P, the members' summed probabilities, normalized over the classes.

    Parameters
    ----------
    votes : ndarray of shape (members, samples, classes)

    Returns
    -------
    P : ndarray of shape (samples, classes)
    """
    summed = votes.sum(axis=0)
    P: FloatArray = summed / summed.sum(axis=1, keepdims=True)
    return P


def internal_error(votes: FloatArray) -> FloatArray:
    """Compute σ_int, the standard deviation of the members' votes.

    Parameters
    ----------
    votes : ndarray of shape (members, samples, ...)

    Returns
    -------
    sigma : ndarray of shape (samples, ...)
    """
    L = len(votes)
    sigma: FloatArray = np.sqrt(((votes - mean_vote(votes)) ** 2).sum(axis=0) / (L - 1))  # eq. 1
    return sigma
