"""Loss functions. Each returns the error together with its derivative, so the two always match.

z is the last layer's weighted input and t the target. `sample_weight` is each sample's weight in
the average over the samples: 1 / samples if they are unweighted.
"""

from collections.abc import Callable

import numpy as np

from .activations import sigmoid, sigmoid_derivative
from .arrays import FloatArray

type ErrorAndDelta = tuple[FloatArray, FloatArray]
type Loss = Callable[[FloatArray, FloatArray, FloatArray], ErrorAndDelta]

HUBER_WIDTH = 0.01  # c, in standard deviations of the target


def squared(z: FloatArray, t: FloatArray, sample_weight: FloatArray) -> ErrorAndDelta:
    """E = Σ sample_weight (z - t)² / 2, for continuous mode. The paper does not name its loss.

    Parameters
    ----------
    z : ndarray of shape (members, outputs, samples)
    t : ndarray of shape (outputs, samples)
    sample_weight : ndarray of shape (members or 1, outputs or 1, samples)

    Returns
    -------
    error : ndarray of shape (members,)
    delta : ndarray of shape (members, outputs, samples)
        δ = ∂E/∂z.
    """
    residual = z - t
    delta = sample_weight * residual
    error = np.vecdot(delta, residual).sum(axis=1) / 2
    return error, delta


def pseudo_huber(z: FloatArray, t: FloatArray, sample_weight: FloatArray) -> ErrorAndDelta:
    """E = Σ sample_weight (√(c² + (z - t)²) - c), after Charbonnier.

    δ is bounded, which limits the influence of a wrong label. Parameters and returns are those of
    `squared`.
    """
    residual = z - t
    smooth_abs = np.sqrt(HUBER_WIDTH**2 + residual**2)
    error = (sample_weight * (smooth_abs - HUBER_WIDTH)).sum(axis=(1, 2))
    delta = sample_weight * residual / smooth_abs
    return error, delta


def cross_entropy(z: FloatArray, t: FloatArray, sample_weight: FloatArray) -> ErrorAndDelta:
    """E = -Σ sample_weight t log p, with p = softmax(z), for probabilistic mode.

    Parameters
    ----------
    z : ndarray of shape (members, classes, samples)
    t : ndarray of shape (classes, samples)
        Sums to 1 over the classes.
    sample_weight : ndarray of shape (members or 1, 1, samples)

    Returns
    -------
    error : ndarray of shape (members,)
    delta : ndarray of shape (members, classes, samples)
        δ = ∂E/∂z.
    """
    log_p = log_softmax(z)
    error = -(sample_weight * t * log_p).sum(axis=(1, 2))
    delta = sample_weight * (np.exp(log_p) - t)
    return error, delta


def log_softmax(z: FloatArray) -> FloatArray:
    """log p = log(exp z / Σ exp z), with the sum over the classes.

    Parameters
    ----------
    z : ndarray of shape (members, classes, samples)

    Returns
    -------
    log_p : ndarray of shape (members, classes, samples)
    """
    z = z - z.max(axis=1, keepdims=True)  # otherwise exp(z) can overflow
    log_p: FloatArray = z - np.log(np.exp(z).sum(axis=1, keepdims=True))
    return log_p


def of_sigmoid(
    loss: Loss, z: FloatArray, t: FloatArray, sample_weight: FloatArray
) -> ErrorAndDelta:
    """Apply a loss to sigmoid output units y = sigmoid(z): ∂E/∂z = ∂E/∂y f'(z).

    Parameters
    ----------
    loss : callable
        The loss of y, such as `squared`.
    z, t, sample_weight : ndarray
        As for `squared`.

    Returns
    -------
    error, delta : ndarray
        As for `squared`.
    """
    y = sigmoid(z)
    error, delta = loss(y, t, sample_weight)
    return error, delta * sigmoid_derivative(y)
