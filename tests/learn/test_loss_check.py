"""A loss that confuses the axes of z raises an error, even where their lengths coincide."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minispec import Committee, gradient_check
from minispec.learn import losses, mlp
from minispec.learn.optimizers import Momentum

# These assume (outputs, members, samples), where z is (members, outputs, samples).


def sum_over_axis_0(z, t, sample_weight):
    return (sample_weight * (z - t) ** 2).sum(axis=(0, 2)) / 2, sample_weight * (z - t)


def softmax_over_axis_0(z, t, sample_weight):
    return losses.squared(np.exp(z) / np.exp(z).sum(axis=0), t, sample_weight)


def mask_output_on_axis_0(z, t, sample_weight):
    error, delta = losses.squared(z, t, sample_weight)
    delta[0] = 0
    return error, delta


def weight_outputs_on_axis_0(z, t, sample_weight):
    return losses.squared(z, t, sample_weight * np.arange(1, len(z) + 1)[:, None, None])


def weight_three_outputs_on_axis_0(z, t, sample_weight):
    return losses.squared(z, t, sample_weight * np.array([1, 2, 3])[:, None, None])


def make_samples(sample_count, output_count):
    rng = np.random.default_rng(0)
    return rng.normal(size=(sample_count, 2)), rng.normal(size=(sample_count, output_count))


@pytest.mark.parametrize(
    "loss",
    [
        sum_over_axis_0,
        softmax_over_axis_0,
        mask_output_on_axis_0,
        weight_outputs_on_axis_0,
        weight_three_outputs_on_axis_0,
    ],
)
@pytest.mark.parametrize(
    ("members", "outputs", "samples"), [(1, 1, 5), (2, 2, 2), (3, 3, 3), (3, 3, 2), (4, 3, 9)]
)
def test_loss_with_outputs_on_axis_0_is_refused(loss, members, outputs, samples):
    X, T = make_samples(samples, outputs)
    network = mlp.Network((2, outputs), loss=loss)
    weights = mlp.initial_weights(network, range(members))
    batches = mlp.batches(X, T, np.ones((1, samples, 1)))
    message = r"z of shape \(members, outputs, samples\)"
    with pytest.raises(ValueError, match=message):
        Committee(members=members, loss=loss).fit(X, T)
    with pytest.raises(ValueError, match=message):
        mlp.train(network, weights, batches, Momentum(0.1, 0), 1)
    with pytest.raises(ValueError, match=message):
        mlp.backpropagate(network, weights, next(batches))
    with pytest.raises(ValueError, match=message):
        gradient_check((2, outputs), loss=loss)


def test_loss_may_have_constants_for_each_output_and_sample():
    X, T = make_samples(7, 3)
    factors = np.random.default_rng(1).dirichlet(np.ones(7), size=3)  # (outputs, samples)

    def compute_weighted_loss(z, t, sample_weight):
        return losses.squared(z, t, 7 * factors * sample_weight)

    params = {"members": 3, "iterations": 5, "dtype": "float64"}
    custom = Committee(loss=compute_weighted_loss, **params).fit(X, T)
    assert_allclose(custom.weights_, Committee(**params).fit(X, T, factors.T).weights_)
