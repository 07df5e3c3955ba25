"""The multi-layer perceptron and backpropagation: Bailer-Jones et al. (1998), section 4.

The paper cites the method (Rumelhart, Hinton & Williams 1986) without printing it. With a_0 the
inputs, f the activation and E the loss averaged over the samples, for the layers l = 0, 1, ...:

    z_l = W_l a_l + b_l,   a_{l+1} = f(z_l)       forward; the last z is left to the loss    (F)
    δ_l = ∂E/∂z_l                                 of the last layer, from the loss           (B1)
    δ_{l-1} = (W_lᵀ δ_l) f'(z_{l-1})              back through a layer                       (B2)
    ∂E/∂W_l = δ_l a_lᵀ                            summed over the samples                    (B3)
    ∂E/∂b_l = δ_l                                 summed over the samples                    (B4)

An a, z or δ is (members, units, samples). `@` multiplies the last two axes once for each member, so
one line processes a whole committee. All members share the inputs a_0 = x (inputs, samples).
An optimizer sees each member's W and b as one row of `weights`, which `layers` unpacks.

    network = Network((X.shape[1], 5, 5, 1))
    steps = batches(X, T, np.full((1, len(X), 1), 1 / len(X)))
    start = initial_weights(network, seeds=range(10))
    weights, errors = train(network, start, steps, Momentum(gain=0.2, momentum=0.9), 1000)
    predictions = compute_outputs(network, weights, X)
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise, repeat
from typing import NamedTuple

import numpy as np

from .activations import SIGMOID, Activation, ElementwiseFunction
from .arrays import FloatArray
from .loss_check import check_loss_axes
from .losses import Loss, squared
from .operands import get_ones_column, reshape_for_gradient
from .optimizers import Momentum, Optimizer  # noqa: F401  Momentum is for the example above

BIAS_RANGE = 0.5  # of the initial biases


class Network(NamedTuple):
    """An architecture: the paper's 25:5:5:1 has the sizes (25, 5, 5, 1)."""

    sizes: Sequence[int]
    activation: Activation = SIGMOID
    loss: Loss = squared

    @property
    def n_weights(self) -> int:
        """The number of weights and biases in one network."""
        return sum(units * (inputs + 1) for inputs, units in pairwise(self.sizes))


class Layer(NamedTuple):
    """One layer's weights and biases, or the gradients of E with respect to them."""

    W: FloatArray  # (members, units, inputs)
    b: FloatArray  # (members, units, 1)


class Batch(NamedTuple):
    """The samples of one training step."""

    x: FloatArray  # (inputs, samples)
    t: FloatArray  # (outputs, samples): the targets
    sample_weight: FloatArray  # (members or 1, outputs or 1, samples): weights in the average


def forward(parameters: Sequence[Layer], x: FloatArray, f: ElementwiseFunction) -> list[FloatArray]:
    """The forward pass.

    Parameters
    ----------
    parameters : sequence of (W, b)
        One pair for each layer.
    x : ndarray of shape (inputs, samples)
    f : callable
        The hidden units' activation.

    Returns
    -------
    list of ndarray
        x, and then each layer's output (members, units, samples). The last is z, without f.
    """
    a = x
    activations = [a]
    for l, (W, b) in enumerate(parameters):
        members, units, inputs = W.shape
        if l == 0:  # the members share x, so stack their W into one tall matrix: it is faster
            W = W.reshape(members * units, inputs)
            b = b.reshape(members * units, 1)
        z = W @ a + b  # (F)
        if l == 0:
            z = z.reshape(members, units, -1)
        a = f(z) if l < len(parameters) - 1 else z  # (F)
        activations.append(a)
    return activations


def backward(
    parameters: Sequence[Layer],
    activations: Sequence[FloatArray],
    delta: FloatArray,
    derivative: ElementwiseFunction,
) -> list[Layer]:
    """The backward pass.

    Parameters
    ----------
    parameters : sequence of (W, b)
        One pair for each layer.
    activations : sequence of ndarray
        The result of `forward`.
    delta : ndarray of shape (members, outputs, samples)
        The last layer's δ.
    derivative : callable
        f'(z), as a function of a = f(z).

    Returns
    -------
    list of (∂E/∂W, ∂E/∂b)
        In the order and the shapes of `parameters`.
    """
    gradients: list[Layer] = []
    ones = get_ones_column(delta.shape[-1], delta.dtype)  # a product with it is a faster np.sum
    for l in reversed(range(len(parameters))):
        W, _ = parameters[l]
        a = activations[l]
        delta_view, a_view = reshape_for_gradient(delta, a)  # the same values, for a faster product
        dW = delta_view @ a_view.mT  # (B3)
        db = delta @ ones  # (B4)
        gradients.insert(0, Layer(dW.reshape(W.shape), db))
        if l > 0:
            # With one unit the product has no sum, so * equals @, and NumPy runs it much faster.
            delta = (W.mT @ delta if W.shape[1] > 1 else W.mT * delta) * derivative(a)  # (B2)
    return gradients


def backpropagate(
    network: Network, weights: FloatArray, batch: Batch, *, check_loss: bool = True
) -> tuple[FloatArray, FloatArray]:
    """Compute the loss on a batch, and its gradient.

    Parameters
    ----------
    network : Network
    weights : ndarray of shape (members, n_weights)
    batch : Batch
    check_loss : bool, default=True
        Whether to check the axis order of a custom loss first. Once is enough for a training.

    Returns
    -------
    error : ndarray of shape (members,)
    g : ndarray of shape (members, n_weights)
        ∂E/∂weights.
    """
    if check_loss:
        check_loss_axes(network.loss, batch.t)
    f, derivative = network.activation
    parameters = layers(network, weights)
    activations = forward(parameters, batch.x, f)
    error, delta = network.loss(activations[-1], batch.t, batch.sample_weight)  # (B1)
    gradients = backward(parameters, activations, delta, derivative)
    return error, flatten_layers(gradients)


def train(
    network: Network,
    weights: FloatArray,
    steps: Iterable[Batch],
    optimizer: Optimizer,
    iterations: int,
    decay: FloatArray | None = None,
    callback: Callable[[FloatArray, FloatArray], bool | None] | None = None,
) -> tuple[FloatArray, FloatArray]:
    """Gradient descent.

    Parameters
    ----------
    network : Network
    weights : ndarray of shape (members, n_weights)
        The initial weights. They are not modified.
    steps : iterable of Batch
    optimizer : Optimizer
    iterations : int
    decay : ndarray of shape (1, n_weights), optional
        Each weight's weight decay.
    callback : callable, optional
        `callback(weights, error)` is called before each step. It may keep references to both
        arrays, and stops the training by returning True.

    Returns
    -------
    weights : ndarray of shape (members, n_weights)
    errors : ndarray of shape (iterations, members)
        E before each step.
    """
    errors: list[FloatArray] = []
    for step, batch in enumerate(islice(steps, iterations)):
        error, g = backpropagate(network, weights, batch, check_loss=step == 0)
        errors.append(error)
        if callback is not None and callback(weights, error):
            break
        if decay is not None:
            g += decay * weights  # from a penalty of decay w² / 2
        # Not +=, which would modify an array that `callback` may still reference.
        weights = weights + optimizer.step(g)
    return weights, np.array(errors)


def compute_outputs(network: Network, weights: FloatArray, X: FloatArray) -> FloatArray:
    """Return the last layer's z (members, outputs, samples) for X (samples, inputs)."""
    return forward(layers(network, weights), X.T, network.activation.f)[-1]


def compute_loss(network: Network, weights: FloatArray, batch: Batch) -> FloatArray:
    """Return each member's E (members,) on a batch."""
    z = compute_outputs(network, weights, batch.x.T)
    error, _ = network.loss(z, batch.t, batch.sample_weight)
    return error


def layers(network: Network, weights: FloatArray) -> list[Layer]:
    """Unpack weights (members, n_weights) into each layer's W and b, as views.

    A row holds layer after layer, and within a layer each unit's weights and then its bias.
    Saved models have this layout.
    """
    unpacked = []
    start = 0
    for inputs, units in pairwise(network.sizes):
        end = start + units * (inputs + 1)
        block = weights[:, start:end].reshape(-1, units, inputs + 1)
        unpacked.append(Layer(block[..., :-1], block[..., -1:]))
        start = end
    return unpacked


def flatten_layers(parameters: Sequence[Layer]) -> FloatArray:
    """Pack each layer's (W, b) into rows (members, n_weights): the inverse of `layers`."""
    blocks = [np.concatenate((W, b), axis=2).reshape(len(W), -1) for W, b in parameters]
    return np.concatenate(blocks, axis=1)


def initial_weights(network: Network, seeds: Iterable[int]) -> FloatArray:
    """Return random weights (members, n_weights), a row for each seed: Glorot initialisation."""
    rows = [np.random.default_rng(seed).uniform(-1, 1, network.n_weights) for seed in seeds]
    weights = np.array(rows)
    for W, b in layers(network, weights):
        _, units, inputs = W.shape
        # In this range, a unit is initially neither constant nor saturated, for any input count.
        W *= np.sqrt(6 / (inputs + units))
        # Glorot's biases are 0. Random biases give the units different thresholds.
        b *= BIAS_RANGE
    return weights


def as_batch(X: FloatArray, T: FloatArray, sample_weight: FloatArray) -> Batch:
    """Transpose X (samples, inputs), T (samples, outputs) and the sample weights to a Batch.

    `sample_weight` is (members or 1, samples, outputs or 1).
    """
    return Batch(X.T, np.ascontiguousarray(T.T), np.ascontiguousarray(sample_weight.mT))


def batches(
    X: FloatArray, T: FloatArray, sample_weight: FloatArray, size: int | None = None, seed: int = 0
) -> Iterator[Batch]:
    """Yield batches indefinitely: the full set or, given `size`, mini-batches shuffled by `seed`.

    The arrays are those of `as_batch`.
    """
    samples = len(X)
    if size is None or size >= samples:
        yield from repeat(as_batch(X, T, sample_weight))
        return
    sample_weight = sample_weight * (samples / size)  # rescale to the full set's total weight
    rng = np.random.default_rng(seed)  # members share the order, and differ in initial weights
    while True:
        order = rng.permutation(samples)
        for start in range(0, samples - size + 1, size):
            rows = order[start : start + size]
            batch_weight = sample_weight.take(rows, axis=1)
            yield as_batch(X.take(rows, axis=0), T.take(rows, axis=0), batch_weight)
