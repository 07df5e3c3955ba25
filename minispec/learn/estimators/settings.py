"""Conversion of a committee's parameters, names or custom callables, to objects for ../mlp.py."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from .. import losses, mlp
from ..activations import RELU, SIGMOID, TANH, Activation, ElementwiseFunction
from ..arrays import FloatArray
from ..checks import require_choice
from ..losses import Loss
from ..optimizers import Optimizer, Rprop, WithTrend

type ActivationLike = str | tuple[ElementwiseFunction, ElementwiseFunction]
type OptimizerLike = str | Optimizer | Callable[[], Optimizer]

ACTIVATIONS = {"sigmoid": SIGMOID, "tanh": TANH, "relu": RELU}
LOSSES = {"squared": losses.squared, "huber": losses.pseudo_huber}
DEFAULT_GAINS = {"momentum": 0.2, "adam": 0.02, "rprop": 0.02}  # for every built-in optimizer
SIGMOID_OUTPUT_GAIN = 16  # a factor: the output's derivative is at most 1/4, and enters squared
ADAM_BATCH_SIZE = 128
RPROP_REFERENCE_WIDTH = 50  # units; for a wider layer, Rprop's steps decrease in proportion
MAX_GAIN_TIMES_CURVATURE = 2.5  # with momentum 0.9, gradient descent is unstable above 3.8
POWER_ITERATIONS = 4


def create_network(
    sizes: Sequence[int], activation: ActivationLike, loss: str | Loss
) -> mlp.Network:
    """Create a network whose activation and loss are given by name or as custom functions."""
    if not callable(loss):
        require_choice("loss", loss, LOSSES, alternative="a function")
        loss = LOSSES[loss]
    return mlp.Network(sizes, as_activation(activation), loss)


def as_activation(activation: ActivationLike) -> Activation:
    """Convert a name or a pair (f, derivative). A pair is first called on a small test array."""
    is_pair = isinstance(activation, tuple | list) and len(activation) == 2
    if not is_pair or not all(map(callable, activation)):
        require_choice("activation", activation, ACTIVATIONS, alternative="a pair (f, derivative)")
        return ACTIVATIONS[str(activation)]
    pair = Activation._make(activation)
    z = np.linspace(-1, 1, 24).reshape(2, 3, 4)
    a = pair.f(z)
    if np.shape(a) != z.shape:
        raise ValueError(
            f"the activation's f(z) must return an array of the shape of z, {z.shape}, "
            f"got {type(a).__name__} of shape {np.shape(a)}"
        )
    if pair.derivative(a) is None:
        raise ValueError("the activation's derivative(a) must return an array, got None")
    return pair


def create_tuned_rprop(network: mlp.Network) -> WithTrend:
    """Create the optimizer for optimizer="rprop".

    The trend term, and these step limits instead of the usual ones, were tuned on the data of
    benchmarks/networks.py. All the weights of a unit change at once, and the changes add up in its
    weighted input. So the steps are smaller in a wide network, which they would otherwise saturate.
    """
    scale = min(1, RPROP_REFERENCE_WIDTH / max(network.sizes))
    rprop = Rprop(
        step_size=DEFAULT_GAINS["rprop"] * scale,
        decrease_factor=0.7,
        min_step_size=3e-4 * scale,
        max_step_size=0.03 * scale,
    )
    return WithTrend(rprop)


def create_custom_optimizer(source: Any) -> Optimizer:
    """Call `source` if it is a class or factory function, or deep-copy it if it is an instance."""
    is_class = isinstance(source, type)
    is_instance = hasattr(source, "step") and not is_class
    try:
        optimizer: Optimizer = deepcopy(source) if is_instance else source()
    except TypeError as error:
        raise ValueError(
            "optimizer must be a name, an instance, or a callable without arguments such as "
            f"lambda: Momentum(0.1, 0.9), got {source!r}: {error}"
        ) from error
    if not hasattr(optimizer, "step"):
        raise ValueError(f"optimizer must have a method step(g), got {optimizer!r}")
    return optimizer


def estimate_max_stable_gain(network: mlp.Network, X: FloatArray) -> float:
    """Estimate the largest gain at which gradient descent is stable on scaled X (samples, inputs).

    It diverges when the gain times the error's curvature exceeds 2 (1 + momentum). The curvature
    grows with the number of correlated values: correlated inputs, or the units of a layer.
    """
    correlated_input_count = max(_estimate_largest_eigenvalue(X), 1)
    hidden_sizes = network.sizes[1:-1]
    has_sigmoid_units = hidden_sizes and network.activation == SIGMOID
    typical_squared_output = 1 / 4 if has_sigmoid_units else 1
    curvature = typical_squared_output * max([correlated_input_count, *hidden_sizes])
    return MAX_GAIN_TIMES_CURVATURE / curvature


def _estimate_largest_eigenvalue(X: FloatArray) -> float:
    """Estimate the largest covariance eigenvalue of zero-mean X (samples, inputs).

    The method is power iteration.
    """
    v = np.asarray(np.random.default_rng(0).normal(size=X.shape[1]), X.dtype)
    for _ in range(POWER_ITERATIONS):
        norm = np.linalg.norm(v)
        if norm > 0:
            v = v / norm
        v = (X @ v) @ X / len(X)  # the covariance times v, without forming the covariance
    return float(np.linalg.norm(v))
