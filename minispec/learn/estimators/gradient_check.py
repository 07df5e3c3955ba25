"""Verification of backpropagation by finite differences, for built-in or custom functions."""

from collections.abc import Sequence

import numpy as np

from .. import losses, mlp
from .settings import ActivationLike, create_network

FINITE_DIFFERENCE_STEP = 1e-6
MIN_GRADIENT_SCALE = 1e-3  # below it, the finite differences are mostly rounding error
SAMPLE_COUNT = 8


def gradient_check(
    sizes: Sequence[int] = (4, 5, 5, 2),
    activation: ActivationLike = "sigmoid",
    loss: str | losses.Loss = "squared",
    seed: int = 0,
) -> float:
    """Compare backpropagation with central differences on a random network and random data.

    Parameters
    ----------
    sizes : sequence of int, default=(4, 5, 5, 2)
        The number of units in each layer, from the inputs to the outputs.
    activation : str or pair of callables, default="sigmoid"
        As for `Committee`.
    loss : str or callable, default="squared"
        As for `Committee`, or "cross-entropy".
    seed : int, default=0
        The seed of the weights and the data.

    Returns
    -------
    float
        The largest absolute difference, divided by the largest absolute gradient. It is below 1e-6
        if the gradient is correct.
    """
    if loss == "cross-entropy":
        loss = losses.cross_entropy
    network = create_network(sizes, activation, loss)
    weights = mlp.initial_weights(network, [seed])

    rng = np.random.default_rng(seed)
    X = rng.normal(size=(SAMPLE_COUNT, sizes[0]))
    sample_weight = rng.uniform(size=(1, SAMPLE_COUNT, 1))
    T = rng.dirichlet(np.ones(sizes[-1]), size=SAMPLE_COUNT)  # rows sum to 1, as class targets must
    batch = mlp.as_batch(X, T, sample_weight)

    _, analytic_gradient = mlp.backpropagate(network, weights, batch)
    # Evaluated as one committee, in which member i has weight i perturbed.
    perturbations = FINITE_DIFFERENCE_STEP * np.eye(network.n_weights)
    error_plus = mlp.compute_loss(network, weights + perturbations, batch)
    error_minus = mlp.compute_loss(network, weights - perturbations, batch)
    numerical_gradient = (error_plus - error_minus) / (2 * FINITE_DIFFERENCE_STEP)
    max_difference = np.abs(analytic_gradient - numerical_gradient).max()
    gradient_scale = np.abs(numerical_gradient).max(initial=MIN_GRADIENT_SCALE)
    return float(max_difference / gradient_scale)
