"""The gradient of a committee's prediction y with respect to its inputs x: a saliency map.

Backpropagation works for any function of the last layer's z, not only for a loss. Start from
δ = ∂y/∂z, go back through the layers as in mlp.py, and take one more step, to the inputs:

    ∂y/∂x = W_0ᵀ δ_0        summed over the members, since they all read the same x
"""

from collections.abc import Sequence

import numpy as np

from .activations import ElementwiseFunction
from .arrays import FloatArray
from .mlp import Layer


def backpropagate_to_inputs(
    parameters: Sequence[Layer],
    activations: Sequence[FloatArray],
    delta: FloatArray,
    derivative: ElementwiseFunction,
) -> FloatArray:
    """Return ∂y/∂x (inputs, samples), given δ = ∂y/∂z and the other arguments of `mlp.backward`."""
    for l in reversed(range(1, len(parameters))):
        delta = (parameters[l].W.mT @ delta) * derivative(activations[l])
    gradient: FloatArray = (parameters[0].W.mT @ delta).sum(axis=0)
    return gradient


def differentiate_mean_vote(votes: FloatArray, k: int) -> FloatArray:
    """Return ∂C̄_k/∂votes, for the mean C̄ of votes (members, outputs, samples)."""
    gradient = np.zeros_like(votes)
    gradient[:, k] = 1 / len(votes)
    return gradient


def differentiate_class_probability(votes: FloatArray, k: int) -> FloatArray:
    """Return ∂P_k/∂votes, for the normalized sum P of votes (members, classes, samples)."""
    total = votes.sum(axis=(0, 1))
    P_k = votes[:, k].sum(axis=0) / total
    is_class_k = np.zeros_like(votes)
    is_class_k[:, k] = 1
    gradient: FloatArray = (is_class_k - P_k) / total
    return gradient


def backpropagate_softmax(p: FloatArray, dp: FloatArray) -> FloatArray:
    """Return ∂y/∂z, given p = softmax(z) and dp = ∂y/∂p, each (members, classes, samples)."""
    delta: FloatArray = p * (dp - (p * dp).sum(axis=1, keepdims=True))
    return delta
