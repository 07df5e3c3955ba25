"""The probabilistic neural network. Replace each `raise`, then:  python assignments/mark.py pnn

    P_ki(X) = exp(-|X - X_ki|² / 2σ²) / (2πσ²)^(n/2)      eq. 1 of Bazarghan (2008)
    S_k(X)  = Σ_i ω_ki P_ki(X)                            eq. 2
    C(X)    = argmax_k S_k(X)                             eq. 3

Samples and patterns are rows of n features. No function may modify its arguments. A flux may be
1e-17 and a likelihood 1e-200, so never add an epsilon to avoid a division by 0.
"""

from typing import Any

import numpy as np


def pattern_weights(patterns: np.ndarray) -> Any:
    """Precompute whatever your `squared_distances` needs from the patterns, in any format."""
    raise NotImplementedError


def squared_distances(X: np.ndarray, weights: Any) -> np.ndarray:
    """|x - p|² (samples, patterns), given your `pattern_weights`.

    Vectorize it, by expanding the square into a matrix product. Nested Python loops fail, and so
    does allocating an array of shape (samples, patterns, n).
    """
    raise NotImplementedError


def pattern_layer(distance2: np.ndarray, sigma: float) -> np.ndarray:
    """Eq. 1 (samples, patterns), divided by the P of each sample's nearest pattern.

    Divide on paper first: for long spectra, every P of eq. 1 underflows to 0.
    """
    raise NotImplementedError


def summation_layer(P: np.ndarray, omega: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Eq. 2 (samples, classes), for P (samples, patterns) and ω (patterns,).

    The patterns are sorted by class: class k begins at index starts[k], and no class is empty.
    """
    raise NotImplementedError


def output_layer(S: np.ndarray) -> np.ndarray:
    """Eq. 3: the index of each sample's class."""
    raise NotImplementedError


def posterior(S: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Bayes's rule: probabilities (samples, classes) from likelihoods S and priors (classes,)."""
    raise NotImplementedError


def nadaraya_watson(P: np.ndarray, omega: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The weighted mean Σ ω P y / Σ ω P of the patterns' y, for each sample.

    y is (patterns,) or (patterns, outputs), and the result is (samples,) or (samples, outputs).
    """
    raise NotImplementedError
