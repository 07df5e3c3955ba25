"""Property tests of stacked networks: forward pass, backward pass and gradient descent.

The activations, losses and optimizers that these tests pass as arguments are defined here, because
a submission is not allowed to call the package's.
"""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from checking import at_most, count_extra_lines, same, set_title
from hypothesis import given
from hypothesis import strategies as st
from strategies import (
    as_layers,
    as_row,
    compute_numerical_gradient,
    copy_read_only,
    generators,
    hidden_layers,
    loss_arguments,
    scales,
    sizes,
)

from minispec.learn import activations, literal, losses, mlp, optimizers
from minispec.learn.activations import Activation

PACKAGE = SimpleNamespace(**vars(activations) | vars(losses) | vars(optimizers) | vars(mlp))


def tanh_derivative(a):
    return 1 - a**2


def softplus(z):
    return np.logaddexp(0, z) - 1  # shifted, so that f' depends on the sign of a


def softplus_derivative(a):
    return 1 - np.exp(-a - 1)


def squared(z, t, sample_weight):
    return (sample_weight * (z - t) ** 2).sum(axis=(1, 2)) / 2, sample_weight * (z - t)


def log_cosh(z, t, sample_weight):
    error = sample_weight * np.log(np.cosh(z - t) / 2)  # unlike a squared error, it can be negative
    return error.sum(axis=(1, 2)), sample_weight * np.tanh(z - t)


@dataclass
class InverseTimeDecay:
    """An optimizer other than momentum: Δw = -g / (10 t) at step t."""

    t: int = field(default=0, repr=False)

    def step(self, g):
        self.t += 1
        return -g / (10 * self.t)


class Case(NamedTuple):
    """Weights (members, n_weights), inputs X (samples, inputs) and targets T (samples, outputs)."""

    network: mlp.Network
    weights: np.ndarray
    X: np.ndarray
    T: np.ndarray

    @property
    def layers(self):
        return mlp.layers(self.network, self.weights)

    @property
    def batch(self):
        return mlp.as_batch(self.X, self.T, np.full((1, len(self.X), 1), 1 / len(self.X)))

    def compute_literal_activations(self):
        """Return x, and then a_1, a_2, ... (members, units, samples) from the literal loops."""
        members = len(self.weights)
        samples = len(self.X)
        a = [np.empty((members, units, samples)) for units in self.network.sizes[1:]]
        for member, sample in np.ndindex(members, samples):
            layers = as_layers(self.network, self.weights[member])
            _, *outputs = literal.forward(layers, self.X[sample], self.network.activation)
            for layer, values in zip(a, outputs):
                layer[member, :, sample] = values
        return [self.X.T, *a]

    def compute_literal_gradients(self):
        """Return each layer's (∂E/∂W, ∂E/∂b) for the mean squared error."""
        members = [as_layers(self.network, row) for row in self.weights]
        activation = self.network.activation
        gradients = [literal.gradient(layers, self.X, self.T, activation) for layers in members]
        return mlp.layers(self.network, np.array([as_row(gradient) for gradient in gradients]))


def assert_same_gradients(actual, expected, scale=1):
    """Compare a list of (∂E/∂W, ∂E/∂b) with `scale` times another."""
    same("the number of layers returned", len(actual), len(expected))
    for l, ((dW, db), (expected_dW, expected_db)) in enumerate(zip(actual, expected)):
        same(f"∂E/∂W_{l}", dW, np.multiply(scale, expected_dW), atol=1e-10 * scale)
        same(f"∂E/∂b_{l}", db, np.multiply(scale, expected_db), atol=1e-10 * scale)


@st.composite
def cases(draw):
    """A Case of any depth, with tanh or softplus units and the squared loss."""
    activation_choices = [
        Activation(np.tanh, tanh_derivative),
        Activation(softplus, softplus_derivative),
    ]
    layer_sizes = (draw(sizes), *draw(hidden_layers), draw(sizes))
    network = mlp.Network(layer_sizes, draw(st.sampled_from(activation_choices)), squared)
    rng = draw(generators)
    weights = rng.normal(0, 0.5, (draw(sizes), network.n_weights))
    X = rng.normal(size=(draw(sizes), layer_sizes[0]))
    return Case(network, weights, X, T=rng.normal(size=(len(X), layer_sizes[-1])))


@dataclass
class BatchCycle:
    """An infinite cycle of batches. It raises an error before `list(steps)` can exhaust memory."""

    batches: list[mlp.Batch]
    yield_count: int = 0

    def __iter__(self):
        return self

    def __next__(self):
        if self.yield_count > 1000:
            raise RuntimeError("`steps` is infinite: take only `iterations` batches from it")
        batch = self.batches[self.yield_count % len(self.batches)]
        self.yield_count += 1
        return mlp.Batch._make(copy_read_only(*batch))


@set_title("the sigmoid is the logistic function")
@given(st.lists(sizes, min_size=1, max_size=3), generators)
def test_sigmoid_is_the_logistic_function(code, shape, rng):
    """Return 1 / (1 + exp(-z)) for each element, in a new array."""
    z = rng.normal(0, 6, shape)
    same("f(z)", code.sigmoid(z), (1 + np.tanh(z / 2)) / 2, rtol=1e-10)


@set_title("the sigmoid levels off at 0 and 1")
def test_sigmoid_saturates_at_0_and_1(code):
    """exp(z) / (1 + exp(z)) is inf / inf for large z. 1 / (1 + inf) is 0, which is correct."""
    same("f(z)", code.sigmoid(np.array([-1000.0, 0, 1000])), [0, 0.5, 1])


@set_title("the slope of the sigmoid equals finite differences")
@given(st.lists(sizes, min_size=1, max_size=3), generators)
def test_sigmoid_derivative_matches_finite_differences(code, shape, rng):
    """The argument is the output a = f(z), so do not apply f again."""
    z = rng.normal(0, 2, shape)
    numerical_gradient = compute_numerical_gradient(lambda z: activations.sigmoid(z).sum(), z)
    same("f'", code.sigmoid_derivative(activations.sigmoid(z)), numerical_gradient, atol=1e-7)
    same("f' of a saturated unit", code.sigmoid_derivative(np.array([0.0, 1.0])), [0, 0], atol=0)


@set_title("the squared error is a weighted sum and delta is its derivative")
@given(loss_arguments(), scales)
def test_squared_loss_is_weighted_sum_and_delta_is_its_gradient(code, arguments, scale):
    """Sum over outputs and samples, not members, and halve. δ includes `sample_weight` too."""
    z, t, sample_weight = arguments
    error, delta = code.squared(scale * z, scale * t, sample_weight)
    same("E", error, scale**2 * squared(z, t, sample_weight)[0], atol=1e-10 * scale**2)
    numerical_gradient = compute_numerical_gradient(
        lambda z: squared(z, t, sample_weight)[0].sum(), z
    )
    same("δ", delta, scale * numerical_gradient, atol=1e-7 * scale)


@set_title(
    "every layers output equals the literal loops",
    csv_heading="every layers output equals the literal loops and ends in a bias node",
)
@given(cases())
def test_forward_matches_literal_loops(code, case):
    """Start the list with x. Use the return value of the given f, except in the last layer."""
    expected = case.compute_literal_activations()
    activations = code.forward(case.layers, case.batch.x, case.network.activation.f)
    same("the number of arrays returned", len(activations), len(expected))
    for l, (actual_layer, expected_layer) in enumerate(zip(activations, expected)):
        same(f"a_{l}", actual_layer, expected_layer)


@set_title("the gradient of one sample is as worked by hand")
def test_backward_matches_worked_example(code):
    """Return layer 0 first. The output's δ is 2, and the hidden unit's 2 × 2 × a (1 - a) = 1."""
    # x = 2, hidden unit (w, b) = (0.5, -1), output unit (2, 1), target 0.
    #   z = 0.5 * 2 - 1 = 0,  a = 1/2,  y = 2 * 1/2 + 1 = 2
    #   output: δ = 2,                      ∂E/∂w = δ a = 1,  ∂E/∂b = 2
    #   hidden: δ = 2 * 2 * a (1 - a) = 1,  ∂E/∂w = δ x = 2,  ∂E/∂b = 1
    layers = mlp.layers(mlp.Network((1, 1, 1)), np.array([[0.5, -1, 2, 1]]))
    activations = [np.array([[2.0]]), np.array([[[0.5]]]), np.array([[[2.0]]])]
    gradients = code.backward(layers, activations, np.array([[[2.0]]]), lambda a: a * (1 - a))
    assert_same_gradients(gradients, [([[[2]]], [[[1]]]), ([[[1]]], [[[2]]])])


@set_title("each members gradient equals the literal loops")
@given(cases(), scales)
def test_backward_matches_literal_gradient_for_each_member(code, case, scale):
    """Sum over the samples, since δ already includes their weights. Use the given `derivative`."""
    activations = case.compute_literal_activations()
    _, delta = squared(activations[-1], case.batch.t, case.batch.sample_weight)
    derivative = case.network.activation.derivative
    gradients = code.backward(case.layers, activations, scale * delta, derivative)
    assert_same_gradients(gradients, case.compute_literal_gradients(), scale)  # linear in δ


@set_title("momentum sums past gradients each faded once a step")
@given(st.sampled_from([0.1, 0.003, 2]), st.sampled_from([0.5, 0.9, 0]), sizes, scales, generators)
def test_momentum_sums_exponentially_decayed_gradients(code, gain, momentum, members, scale, rng):
    """Store the previous Δw in the instance, starting at 0. The gain multiplies only the new g."""
    optimizer = code.Momentum(gain, momentum)
    gradients = scale * rng.normal(0, 3, (4, members, 2))
    for t, g in enumerate(gradients):
        decayed_sum = sum(momentum ** (t - k) * gradients[k] for k in range(t + 1))
        same(f"Δw at step {t + 1}", optimizer.step(g), -gain * decayed_sum, atol=1e-10 * scale)


@set_title("two optimizers keep separate memories")
def test_momentum_instances_have_independent_state(code):
    """Store Δw on self, not on the class or in a global."""
    first = code.Momentum(1.0, 0.5)
    second = code.Momentum(1.0, 0.5)
    first.step(np.array([[4.0]]))
    same("the second optimizer's Δw at step 1", second.step(np.array([[1.0]])), [[-1]])
    same("the first optimizer's Δw at step 2", first.step(np.array([[0.0]])), [[-2]])


@set_title("training with momentum equals the literal loops")
@given(cases(), st.integers(1, 4))
def test_train_with_momentum_matches_literal_loops(code, case, iterations):
    """Take `iterations` steps on a copy of the weights, each adding optimizer.step(g) once."""
    expected = []
    for row in case.weights:
        initial_layers = as_layers(case.network, row)
        settings = iterations, 0.02, 0.5, case.network.activation
        trained_layers = literal.train(initial_layers, case.X, case.T, *settings)
        expected.append(as_row(trained_layers))
    optimizer = code.Momentum(0.02, 0.5)
    steps = BatchCycle([case.batch])
    weights, _ = code.train(case.network, case.weights, steps, optimizer, iterations)
    same("the weights", weights, expected)


@set_title("each step takes the next batch and records the error before it")
@given(cases(), st.integers(1, 12), generators)
def test_train_uses_next_batch_and_records_error_before_each_step(code, case, iterations, rng):
    """Each step has its own x, t, sample_weight and E. Use the given loss and optimizer."""
    network = case.network._replace(loss=log_cosh)
    batches = []
    for _ in range(iterations):
        sample_weight = rng.random((1, len(case.X), 1)) / len(case.X)
        X = rng.normal(size=case.X.shape)
        batches.append(mlp.as_batch(X, rng.normal(size=case.T.shape), sample_weight))
    reference_optimizer = InverseTimeDecay()
    expected_weights = case.weights
    expected_errors = []
    for batch in batches:
        error, g = mlp.backpropagate(network, expected_weights, batch)
        expected_errors.append(error)
        expected_weights = expected_weights + reference_optimizer.step(g)

    steps = BatchCycle(batches)
    weights, errors = code.train(network, case.weights, steps, InverseTimeDecay(), iterations)
    same("E before each step", errors, expected_errors)
    same("the weights", weights, expected_weights)


def build_calls(width, sample_count):
    """Return each function's arguments, for two members of width:width:2 networks."""
    rng = np.random.default_rng(0)
    network = mlp.Network((width, width, 2), Activation(np.tanh, tanh_derivative), squared)
    weights = rng.normal(0, 0.2, (2, network.n_weights))
    X = rng.normal(size=(sample_count, width))
    case = Case(network, weights, X, T=rng.normal(size=(sample_count, 2)))
    a = mlp.forward(case.layers, case.batch.x, np.tanh)
    gradient_descent = SimpleNamespace(step=lambda g: -g)
    return {
        "sigmoid": (a[1],),
        "sigmoid_derivative": (a[1] ** 2,),
        "squared": (a[2], case.batch.t, case.batch.sample_weight),
        "forward": (case.layers, case.batch.x, np.tanh),
        "backward": (case.layers, a, a[2], tanh_derivative),
        "Momentum.step": (weights,),
        "train": (network, weights, BatchCycle([case.batch]), gradient_descent, 1),
    }


def get_function(module, name):
    """Return a function of `module`. "Momentum.step" is the first step of a new optimizer."""
    if name == "Momentum.step":
        return lambda g: module.Momentum(0.1, 0.5).step(g)
    return getattr(module, name)


def flatten_result(result):
    """Concatenate the elements of an array, or of nested lists and tuples of arrays."""
    if isinstance(result, list | tuple):
        return np.concatenate([flatten_result(item) for item in result])
    return np.ravel(result)


@set_title("no loop runs over the samples or over single weights")
def test_functions_are_vectorized(code):
    """Treat all the samples at once, with `@` and broadcasting: step 3 of tutorial 4."""
    small_calls = build_calls(width=2, sample_count=2)
    for growth, large_calls, limit in (
        ("300 more samples", build_calls(width=2, sample_count=302), 250),
        ("7552 more weights", build_calls(width=60, sample_count=2), 3000),
    ):
        for name, arguments in large_calls.items():
            function = get_function(code, name)
            line_count, result = count_extra_lines(function, small_calls[name], arguments)
            quantity = f"the number of extra lines of Python that {name} executes for {growth}"
            at_most(quantity, line_count, limit)
            del code.calls[:-1]  # a failure shows only the last call
            expected = get_function(PACKAGE, name)(*arguments)
            same(f"{name}, flattened", flatten_result(result), flatten_result(expected))
