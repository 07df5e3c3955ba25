"""The probabilistic neural network (Specht 1990): Bazarghan (2008), section 3.

Each training pattern X_ki, the i-th of class k, is the center of a Parzen window of width σ:

    P_ki(X) = exp(-|X - X_ki|² / 2σ²) / (2πσ²)^(n/2)      pattern layer, eq. 1
    S_k(X)  = Σ_i ω_ki P_ki(X),  with Σ_i ω_ki = 1        summation layer, eq. 2
    C(X)    = argmax_k S_k(X)                             output layer, eq. 3

n is the number of features. The patterns are sorted by class.
"""

import numpy as np

from .arrays import FloatArray, IndexArray
from .kernels import gaussian, sum_by_class


def pattern_weights(patterns: FloatArray) -> FloatArray:
    """Build the weights of the pattern layer: the row (-2p, 1, |p|²) for each pattern p.

    Parameters
    ----------
    patterns : ndarray of shape (patterns, n)

    Returns
    -------
    ndarray of shape (patterns, n + 2)
    """
    ones = np.ones(len(patterns), patterns.dtype)
    return np.column_stack([-2 * patterns, ones, np.vecdot(patterns, patterns)])


def squared_distances(X: FloatArray, weights: FloatArray) -> FloatArray:
    """Compute |x - p|² for every sample x and pattern p.

    |x - p|² = -2 x·p + |x|² + |p|² is the dot product of (x, |x|², 1) with (-2p, 1, |p|²), so one
    matrix product gives all of them. Far from the origin the terms cancel catastrophically: center
    the data first.

    Parameters
    ----------
    X : ndarray of shape (samples, n)
    weights : ndarray of shape (patterns, n + 2)
        From `pattern_weights`.

    Returns
    -------
    distance2 : ndarray of shape (samples, patterns)
    """
    ones = np.ones(len(X), X.dtype)
    distance2: FloatArray = np.column_stack([X, np.vecdot(X, X), ones]) @ weights.T
    return distance2


def pattern_layer(distance2: FloatArray, sigma: float) -> FloatArray:
    """Compute P, relative to the nearest pattern's P.

    As printed, every P underflows to 0 for long spectra or small σ. Only ratios of P matter, and
    dividing by the nearest pattern's cancels (2πσ²)^(n/2) and leaves one P of exactly 1.

    Parameters
    ----------
    distance2 : ndarray of shape (samples, patterns)
    sigma : float
        The window's width, in the unit of the distances.

    Returns
    -------
    P : ndarray of shape (samples, patterns)
    """
    excess_distance2 = distance2 - distance2.min(axis=1, keepdims=True)
    return gaussian(excess_distance2, sigma)  # eq. 1: exp(-excess_distance2 / 2σ²)


def summation_layer(P: FloatArray, omega: FloatArray, starts: IndexArray) -> FloatArray:
    """Compute S, the weighted sum of P over each class.

    Parameters
    ----------
    P : ndarray of shape (samples, patterns)
    omega : ndarray of shape (patterns,)
    starts : ndarray of shape (classes,)
        The index of each class's first pattern.

    Returns
    -------
    S : ndarray of shape (samples, classes)
    """
    return sum_by_class(omega * P, starts)  # eq. 2


def output_layer(S: FloatArray) -> IndexArray:
    """Compute C, the index of each sample's predicted class.

    Parameters
    ----------
    S : ndarray of shape (samples, classes)

    Returns
    -------
    C : ndarray of shape (samples,)
    """
    return S.argmax(axis=1)  # eq. 3


def posterior(S: FloatArray, priors: FloatArray) -> FloatArray:
    """Compute the probability of each class by Bayes's rule.

    Parameters
    ----------
    S : ndarray of shape (samples, classes)
    priors : ndarray of shape (classes,)

    Returns
    -------
    probabilities : ndarray of shape (samples, classes)
    """
    joint = priors * S
    probabilities: FloatArray = joint / joint.sum(axis=1, keepdims=True)
    return probabilities


def nadaraya_watson(P: FloatArray, omega: FloatArray, y: FloatArray) -> FloatArray:
    """Regress with the same windows: ŷ = Σ ω P y / Σ ω P, the weighted mean of the targets y.

    Parameters
    ----------
    P : ndarray of shape (samples, patterns)
    omega : ndarray of shape (patterns,)
    y : ndarray of shape (patterns,) or (patterns, outputs)

    Returns
    -------
    mean : ndarray of shape (samples,) or (samples, outputs)
    """
    if y.ndim == 2:
        omega = omega[:, None]  # broadcasts over the outputs
    mean: FloatArray = (P @ (omega * y)) / (P @ omega)
    return mean
