"""The gradient check, optimizers, losses and training loop.

The property tests shared with the assignment cover backpropagation itself.
"""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from strategies import (
    activations,
    as_layers,
    as_row,
    generators,
    hidden_layers,
    networks,
    problems,
    seeds,
)

from minispec import MLP, gradient_check
from minispec.learn import literal, losses, mlp
from minispec.learn.activations import SIGMOID, Activation, sigmoid_derivative
from minispec.learn.optimizers import Adam, Momentum, Rprop, WithTrend

LITERAL_LOSSES = {losses.squared: "squared", losses.cross_entropy: "cross-entropy"}


@pytest.mark.parametrize("loss", ["squared", "huber", "cross-entropy"])
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
@pytest.mark.parametrize("hidden", [(), (3,), (4, 1), (2, 3, 2)], ids=str)
def test_gradients_equal_finite_differences_for_every_depth(hidden, activation, loss):
    assert gradient_check((3, *hidden, 2), activation, loss) < 1e-6


@given(networks(), seeds)
def test_gradients_equal_finite_differences_for_any_network(network, seed):
    assert gradient_check(network.sizes, network.activation, network.loss, seed) < 1e-6


def test_the_gradient_check_catches_a_wrong_derivative():
    assert gradient_check(activation=(np.tanh, sigmoid_derivative)) > 0.01


@pytest.mark.parametrize("mode", ["continuous", "probabilistic"])
@given(problems(), hidden_layers, activations, st.floats(0, 0.9))
def test_training_equals_the_literal_gain_and_momentum_rule(mode, problem, hidden, f, momentum):
    X, y = ((v - v.mean(axis=0)) / v.std(axis=0) for v in (problem.X, problem.values[:, None]))
    T = y if mode == "continuous" else np.eye(problem.labels.max() + 1)[problem.labels]
    net = MLP(hidden, mode, iterations=4, gain=0.1, momentum=momentum, activation=f, dtype="f8")
    network = net.fit(problem.X, problem.get_targets(mode)).network_
    start = as_layers(network, mlp.initial_weights(network, [0])[0])
    slow = literal.train(start, X, T, 4, 0.1, momentum, f, LITERAL_LOSSES[network.loss])
    assert_allclose(net.weights_[0], as_row(slow), atol=1e-10)


def test_adam_follows_a_steady_gradient_of_any_size_at_its_falling_gain():
    rule = Adam(gain=0.4, beta1=0.9, iterations=4)
    g = np.array([1e-3, -50])
    assert_allclose([rule.step(g) for _ in range(4)], np.outer([4, 3, 2, 1], [-0.1, 0.1]), 1e-6)


@given(generators)
def test_adam_steps_by_the_faded_mean_of_the_gradients_over_their_faded_rms(rng):
    rule = Adam(gain=1, beta1=0.5, iterations=10)
    gradients = rng.normal(size=(5, 3))
    last = [rule.step(g) for g in gradients][-1]
    age = np.arange(5)[::-1]
    mean = np.average(gradients, axis=0, weights=0.5**age)
    assert_allclose(last, -0.6 * mean / np.average(gradients**2, axis=0, weights=0.99**age) ** 0.5)


@pytest.mark.parametrize("inputs", [2, 1000])
def test_hidden_units_start_neither_flat_nor_saturated_however_many_inputs(inputs):
    network = mlp.Network((inputs, 5, 1))
    x = np.random.default_rng(0).normal(size=(50, inputs))
    layers = mlp.layers(network, mlp.initial_weights(network, range(5)))
    assert 0.1 < mlp.forward(layers, x.T, network.activation.f)[1].std() < 0.35


@pytest.mark.parametrize("loss", [losses.squared, losses.pseudo_huber])
def test_a_perfect_answer_has_no_error(loss):
    assert_allclose(loss(np.ones((2, 1, 3)), np.ones((2, 1, 3)), np.ones(3))[0], 0, atol=1e-15)


def test_huber_pulls_no_harder_on_a_wilder_label():
    _, delta = losses.pseudo_huber(np.array([[[0, 0.0075, 10, -1e3]]]), np.zeros(4), np.ones(4))
    assert_allclose(delta, [[[0, 0.6, 1, -1]]], rtol=1e-4)  # 0.0075 / HUBER_WIDTH = 3 / 4


def test_each_pass_of_mini_batches_sees_every_sample_once_in_a_new_order():
    x = np.arange(12.0)[:, None]
    steps = list(islice(mlp.batches(x, -x, x[None], 4), 6))
    first, second = np.reshape([step.x[0] for step in steps], (2, 12)).tolist()
    assert sorted(first) == sorted(second) == list(range(12))
    assert first != second
    for x, t, sample_weight in steps:
        assert_allclose(t, -x)
        assert_allclose(sample_weight[0], -3 * t)  # each weight is rescaled by 12 / 4


def test_initial_weights_have_glorots_variance():
    network = mlp.Network((300, 100))
    [(W, _)] = mlp.layers(network, mlp.initial_weights(network, [0]))
    assert W.var() == pytest.approx(2 / (300 + 100), rel=0.03)


def test_rprop_grows_a_step_while_the_sign_holds_and_halves_it_and_rests_when_it_changes():
    rule = Rprop()
    gradients = np.array([[5, -1e-30, 0], [1e-3, -1e-30, 0], [-9, -1e-30, 0], [-1, 1, 2]], "f4")
    by_hand = [[-0.02, 0.02, 0], [-0.024, 0.024, 0], [0, 0.0288, 0], [0.012, 0, -0.02]]
    steps = np.array([rule.step(g) for g in gradients])
    assert_allclose(steps, by_hand, rtol=1e-6)
    assert steps.dtype == np.float32


def test_rprops_steps_stay_between_their_limits():
    rule = Rprop()
    steps = [rule.step(np.array([1, (-1.0) ** t])) for t in range(50)]
    assert_allclose(np.abs(steps[-2]), [0.3, 1e-6])


def test_the_trend_adds_a_share_of_the_running_mean_of_the_changes():
    rule = WithTrend(Momentum(1, 0), trend_weight=0.5, trend_decay=0.75)
    assert_allclose([rule.step(np.array(g)) for g in (-8.0, 0, 0)], [8, 1, 0.875])


def trained(activation=SIGMOID, optimizer=None, callback=None, iterations=5):
    """The weights and errors of two small networks."""
    network = mlp.Network((2, 3, 1), activation)
    X = np.random.default_rng(0).normal(size=(6, 2))
    steps = mlp.batches(X, X[:, :1], np.full((1, 6, 1), 1 / 6))
    start = mlp.initial_weights(network, [0, 1])
    optimizer = optimizer or Momentum(0.2, 0.9)
    return mlp.train(network, start, steps, optimizer, iterations, callback=callback)


def in_place_sigmoid(z):
    z[:] = 1 / (1 + np.exp(-z))
    return z


@pytest.mark.parametrize(
    "f",
    [lambda z: 1 / (1 + np.exp(-z)), lambda z, out=None: 1 / (1 + np.exp(-z)), in_place_sigmoid],
    ids=["plain", "ignores out", "in place"],
)
def test_what_an_activation_returns_is_used(f):
    assert_allclose(trained(Activation(f, sigmoid_derivative))[0], trained()[0])


def test_an_activation_that_returns_nothing_is_refused():
    with pytest.raises(ValueError, match="must return an array"):
        gradient_check(activation=(lambda z: None, sigmoid_derivative))


def test_callback_may_keep_the_weights_and_stop_the_training():
    kept = []

    def callback(weights, error):
        kept.append(weights)
        return len(kept) == 3

    weights, errors = trained(callback=callback, iterations=100)
    assert_allclose(kept[1:], [trained(iterations=1)[0], trained(iterations=2)[0]])
    assert_allclose(weights, kept[-1])
    assert_allclose(errors, trained(iterations=3)[1])


def test_an_optimizer_may_keep_the_gradient():
    class Delayed:
        last = 0

        def step(self, g):
            change = -0.1 * self.last
            self.last = g
            return change

    start, _ = trained(iterations=0)
    one_step, _ = trained(optimizer=Momentum(0.1, 0), iterations=1)
    # Its first step is 0, so the next two both follow the gradient at the start.
    assert_allclose(trained(optimizer=Delayed(), iterations=3)[0], start + 2 * (one_step - start))


def test_the_literal_loops_take_a_pair_of_functions_and_refuse_an_unknown_name():
    layers = [([[2.0]], [1.0]), ([[3.0]], [0.0])]
    cube = (lambda z: z**3, lambda a: 3 * a ** (2 / 3))
    assert literal.forward(layers, [0.5], cube) == [[0.5], [8], [24]]
    assert_allclose(as_row(literal.gradient(layers, [[0.5]], [[23]], cube)), [18, 36, 8, 1])
    with pytest.raises(ValueError, match="activation must be"):
        literal.forward(layers, [0.5], "softplus")
    with pytest.raises(ValueError, match="loss must be"):
        literal.gradient(layers, [[0.5]], [[23]], loss="huber")
