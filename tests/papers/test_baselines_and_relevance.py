"""The baselines and automatic relevance determination, on synthetic data with known answers."""

import numpy as np
import pytest

from minispec import Committee, Library
from minispec.papers.bailer_jones import baselines, relevance
from minispec.papers.bailer_jones.data import Split, TrainingBudget

X = np.random.default_rng(0).normal(size=(200, 4))


def fit_committee(inputs, labels, weight_decay, **settings):
    committee = Committee(
        mode="probabilistic", members=2, iterations=300, input_decay=weight_decay, **settings
    )
    return committee.fit(inputs, labels)


def test_least_squares_recovers_a_linear_function_despite_a_zero_column():
    inputs = np.column_stack([X + 10, np.zeros(len(X))])
    y = inputs @ [1, -2, 0, 3, 0] + 7
    predicted = baselines.predict_least_squares(inputs[:100], y[:100], inputs[100:])
    assert predicted == pytest.approx(y[100:])


def test_noise_conditions_have_snr_5_and_leave_the_split_unchanged():
    flux = np.tile(np.linspace(1, 9, 500), (40, 1))
    library = Library(np.linspace(4000, 5000, 500), flux.copy())
    split = Split(library, library, ("line+continuum",), TrainingBudget())
    clean, noisy, noisy_test = baselines.create_noise_conditions(split).values()
    for half in (clean.train, clean.test, noisy_test.train):
        assert np.array_equal(half.flux, flux)
    for half in (noisy.train, noisy.test, noisy_test.test):
        assert np.std(half.flux / flux) == pytest.approx(1 / 5, rel=0.02)
    assert not np.array_equal(noisy.train.flux, noisy.test.flux)


def test_relevances_converge_to_a_fixed_point_that_prunes_noise_and_constant_inputs():
    inputs = np.column_stack([X, np.zeros(len(X))])
    labels = X[:, 0] + np.random.default_rng(1).normal(0, 1, len(X)) > 0

    def fit_with_decay(weight_decay):
        return fit_committee(inputs, labels, weight_decay - 1e-3, decay=1e-3)

    fit = relevance.determine_relevance(fit_with_decay, inputs, 1e-3, max_round_count=30)
    final = fit.history[-1]
    assert fit.converged
    assert final[0] > 10 * final[1:].max()
    assert final[-1] == 1 / relevance.MAX_WEIGHT_DECAY
    next_decay = relevance.estimate_weight_decay(fit_with_decay(1 / final), inputs, 1 / final)
    assert 1 / next_decay[0] == pytest.approx(final[0], rel=0.01)


def test_hessian_matches_the_curvature_of_the_cross_entropy_with_the_predictions_as_targets():
    committee = fit_committee(X, np.digitize(X[:, 0], [-0.5, 0.5]), 0.01, dtype="float64")
    hessian = relevance.compute_hessian(committee, X)
    targets = committee.votes(X)
    direction = 1e-4 * np.random.default_rng(1).normal(size=(5, 4))  # (units, inputs)
    with_zero_biases = np.pad(direction, [(0, 0), (0, 1)])
    committee.weights_[:, :25] += with_zero_biases.ravel()
    divergence = (targets * np.log(targets / committee.votes(X))).sum(axis=2).mean(axis=1)
    expected = direction.ravel() @ hessian @ direction.ravel() / 2
    assert divergence == pytest.approx(expected, rel=0.01)
