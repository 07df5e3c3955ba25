"""Early stopping: the stopping rule, the validation split, and the effect on the test error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from strategies import make_easy_problem

from minispec import Committee
from minispec.learn.estimators import committee as committee_module
from minispec.learn.estimators.samples import (
    Samples,
    sample_stratified_groups,
    split_train_validation,
)
from minispec.learn.stopping import EarlyStopping

X, Y = load_diabetes(return_X_y=True)


def make_overfitting_committee(**params):
    defaults = {"hidden": (20,), "members": 4, "activation": "tanh", "optimizer": "rprop"}
    return Committee(**defaults | {"iterations": 300} | params)


def test_member_keeps_best_weights_and_stops_after_n_iter_no_change():
    early_stopping = EarlyStopping(np.zeros((2, 1)), n_iter_no_change=2)
    errors = [[5, 5], [3, 6], [4, 6], [2, 1], [np.nan, 1], [2, 1]]  # member 1 stops at step 2
    all_stopped = [
        early_stopping.update_best_weights(np.full((2, 1), step), np.array(error))
        for step, error in enumerate(errors)
    ]
    assert all_stopped == [False] * 5 + [True]
    assert early_stopping.best_weights.tolist() == [[3], [0]]
    assert early_stopping.best_error.tolist() == [2, 5]


@pytest.mark.parametrize("optimizer", ["momentum", "rprop", "adam"])
def test_early_stopping_reduces_test_error_of_overfitted_committee_by_10_percent(optimizer):
    rms = {}
    for enabled in False, True:
        committee = make_overfitting_committee(
            optimizer=optimizer, iterations=1000, early_stopping=enabled
        )
        residuals = committee.fit(X[::2], Y[::2]).predict(X[1::2]) - Y[1::2]
        rms[enabled] = np.sqrt(np.mean(residuals**2))
    assert rms[True] < 0.9 * rms[False]


def test_fitted_weights_have_minimum_validation_error():
    committee = make_overfitting_committee(
        early_stopping=True, n_iter_no_change=20, dtype="float64"
    )
    committee.fit(X, Y, test=(X, Y))
    best_steps = np.nanargmin(committee.validation_error_, axis=0)
    final_error = ((committee.votes(X) - Y) ** 2).mean(axis=1) / (2 * Y.var())
    assert_allclose(committee.test_error_[best_steps, range(4)], final_error)
    assert_array_equal(np.isfinite(committee.train_error_).sum(axis=0), best_steps + 21)
    assert len(committee.train_error_) == best_steps.max() + 21 < 300


def test_final_weights_are_validated():
    X = make_easy_problem().X[:, :1]
    linear_model = Committee((), iterations=3, gain=0.1, momentum=0, early_stopping=True).fit(X, X)
    assert linear_model.validation_error_.shape == (4, 10)
    assert (linear_model.validation_error_.argmin(axis=0) == 3).all()


def test_early_stopping_is_independent_of_thread_count(monkeypatch, set_cpu_count):
    monkeypatch.setattr(committee_module, "MIN_ELEMENTS_PER_THREAD", 1)
    models = []
    for cpu_count in 1, 3:
        set_cpu_count(cpu_count)
        committee = make_overfitting_committee(
            optimizer="adam", early_stopping=True, n_iter_no_change=5
        )
        models.append(committee.set_params(dtype="float64").fit(X, Y))
    for name in "weights_", "train_error_", "validation_error_":
        assert_allclose(getattr(models[0], name), getattr(models[1], name), atol=1e-9)


def test_validation_split_holds_out_whole_groups_with_positive_weight():
    groups = np.arange(60) % 20
    sample_weight = np.where(groups < 10, 1.0, 0)[None, :, None]
    samples = Samples(X[:60], Y[:60], sample_weight)
    labels = np.zeros(60, int)
    training, validation = split_train_validation(samples, groups, labels, 0.2, range(5))
    shape = (5, 3, 20)  # (members, copies, groups)
    training_weight = training.sample_weight[:, :, 0].reshape(shape)
    validation_weight = validation.sample_weight[:, :, 0].reshape(shape)
    largest_weights = np.sort(validation_weight, axis=2)[:, :, -3:]
    assert_allclose(largest_weights, np.full((5, 3, 3), [0, 1 / 6, 1 / 6]))
    assert_array_equal(validation_weight[:, 0], validation_weight[:, 2])
    is_training = (validation_weight == 0) & (np.arange(20) < 10)
    assert_allclose(training_weight, np.where(is_training, 1 / 24, 0))
    assert len(np.unique(validation_weight, axis=0)) > 1


def test_duplicates_leak_into_validation_set_unless_grouped():
    star_indices = np.repeat(np.arange(80), 4)
    min_errors = []
    for groups in None, star_indices:
        committee = make_overfitting_committee(early_stopping=True)
        committee.fit(X[star_indices], Y[star_indices], groups=groups)
        min_errors.append(np.nanmin(committee.validation_error_, axis=0).mean())
    assert min_errors[0] < min_errors[1] / 10


def test_validation_split_is_stratified_by_class():
    labels = np.repeat([0, 1, 2], [70, 20, 10])
    for seed in range(5):
        held_out = sample_stratified_groups(np.arange(100), labels, 0.1, seed)
        assert np.bincount(labels[held_out]).tolist() == [7, 2, 1]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (np.zeros(len(X)), "different groups"),
        ([1, 2], r"groups must have shape \(442,\), got \(2,\)"),
    ],
)
def test_invalid_groups_raise(groups, message):
    with pytest.raises(ValueError, match=message):
        make_overfitting_committee(early_stopping=True).fit(X, Y, groups=groups)
