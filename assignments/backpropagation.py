"""Backpropagation. Replace each `raise`, then run:  python assignments/mark.py backpropagation

Several networks, the *members*, are trained at once. For the layers l = 0, 1, ...:

    z_l = W_l a_l + b_l,   a_{l+1} = f(z_l)       the last layer has no f                (F)
    δ_l = ∂E/∂z_l                                 of the last layer, from the loss       (B1)
    δ_{l-1} = (W_lᵀ δ_l) f'(z_{l-1})                                                     (B2)
    ∂E/∂W_l = δ_l a_lᵀ                            summed over the samples                (B3)
    ∂E/∂b_l = δ_l                                 summed over the samples                (B4)

A layer is a pair of W (members, units, inputs) and b (members, units, 1). z, a and δ are (members,
units, samples), and all members share one a_0 = x (inputs, samples). `@` multiplies the last two
axes for each member, and `.mT` transposes them. No function may modify an array or a list that it
is given.

Vectorize every function. A Python loop over the layers, members or iterations is fine, but one
over the samples or over single weights fails: the last assignment trains on real stars.

Your functions run in the package without changes:

    Committee(activation=(sigmoid, sigmoid_derivative), loss=squared, optimizer=Momentum(0.2, 0.9))
"""

from collections.abc import Callable, Iterator

import numpy as np

from minispec.learn.mlp import Network, flatten_layers, layers  # noqa: F401


def sigmoid(z: np.ndarray) -> np.ndarray:
    """f(z) = 1 / (1 + exp(-z)), for z of any magnitude."""
    raise NotImplementedError


def sigmoid_derivative(a: np.ndarray) -> np.ndarray:
    """f'(z), from the output a = f(z) alone."""
    raise NotImplementedError


def squared(
    z: np.ndarray, t: np.ndarray, sample_weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(B1): each member's E = Σ sample_weight (z - t)² / 2, (members,), and δ = ∂E/∂z.

    z is (members, outputs, samples), and t is (outputs, samples). `sample_weight`, each sample's
    weight in the average, is (members or 1, outputs or 1, samples).
    """
    raise NotImplementedError


def forward(parameters: list[tuple], x: np.ndarray, f: Callable) -> list[np.ndarray]:
    """(F): the list [x, a_1, a_2, ...], given each layer's (W, b). Its last element is z."""
    raise NotImplementedError


def backward(
    parameters: list[tuple], activations: list[np.ndarray], delta: np.ndarray, derivative: Callable
) -> list[tuple]:
    """(B2) to (B4): each layer's (∂E/∂W, ∂E/∂b), in the order and the shapes of `parameters`.

    `activations` is the result of `forward`, and `delta` is the last layer's δ.
    """
    raise NotImplementedError


class Momentum:
    """Δw(t) = -gain g + momentum Δw(t - 1), starting from Δw = 0."""

    def __init__(self, gain: float, momentum: float) -> None:
        self.gain = gain
        self.momentum = momentum

    def step(self, g: np.ndarray) -> np.ndarray:
        """The weight update Δw for the gradient g."""
        raise NotImplementedError


def train(
    network: Network, weights: np.ndarray, steps: Iterator, optimizer: Momentum, iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """The trained weights (members, n_weights), and E before each step (iterations, members).

    `steps` is infinite, and yields a new batch (x, t, sample_weight) for each step. Use
    `network.loss` and the pair `f, derivative = network.activation`. `layers(network, weights)`
    unpacks the list of (W, b), and `flatten_layers` packs such a list into rows again. The
    optimizer may be any object whose `step(g)` takes the whole gradient (members, n_weights).
    """
    raise NotImplementedError
