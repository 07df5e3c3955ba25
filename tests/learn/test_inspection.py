"""Callbacks, warm starts, activations and input gradients of a Committee, and its test set."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import as_layers, hidden_layers, make_easy_problem, problems

from minispec import MLP, Committee
from minispec.learn import literal
from minispec.learn.estimators.scaling import scale_columns

EASY = make_easy_problem()
SOFTSIGN = (lambda z: z / (1 + np.abs(z)), lambda a: (1 - np.abs(a)) ** 2)
parametrize_modes = pytest.mark.parametrize("mode", ["continuous", "probabilistic"])


def make_model(**params):
    """Create a committee whose optimizer has no state, so that two fits equal one longer fit."""
    defaults = {"members": 3, "iterations": 5, "dtype": "float64", "gain": 0.05, "momentum": 0}
    return Committee(**defaults | params)


def estimate_input_gradients(predict, X, steps):
    """Return central differences of `predict`, with the features on the last axis."""
    differences = [predict(X + dx) - predict(X - dx) for dx in np.diag(steps)]
    return np.stack(differences, axis=-1) / (2 * steps)


@pytest.mark.parametrize("hidden", [(), (4, 3)], ids=str)
@pytest.mark.parametrize("output", ["linear", "sigmoid"])
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu", SOFTSIGN])
@pytest.mark.parametrize("target", ["vector", "matrix", "labels"])
def test_input_gradients_match_finite_differences(target, activation, output, hidden):
    units = np.array([1e-6, 300, 1])
    X = np.column_stack([EASY.X, np.full(len(EASY.X), 7)]) * units  # the last feature is constant
    y = {"vector": 40 * EASY.values, "matrix": EASY.X * [1e3, 2], "labels": EASY.labels}[target]
    mode = "probabilistic" if target == "labels" else "continuous"
    model = make_model(hidden=hidden, mode=mode, activation=activation, output=output, whiten=0.9)
    model.fit(X, y)
    predict = model.predict_proba if target == "labels" else model.predict
    expected = estimate_input_gradients(predict, X[::9], 1e-6 * units) * units
    actual = model.compute_input_gradients(X[::9]) * units
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, atol=1e-6 * np.abs(expected).max())


def test_input_gradients_of_a_linear_model_are_its_coefficients_in_every_block():
    model = MLP(hidden=(), iterations=500).fit(EASY.X, EASY.values)
    gradients = model.compute_input_gradients(np.tile(EASY.X, (7, 1)))
    assert_allclose(gradients, np.tile([1, -0.5], (630, 1)), atol=1e-3)


@given(problems(), hidden_layers)
def test_activations_match_literal_loops(problem, hidden):
    model = make_model(hidden=hidden).fit(problem.X, problem.values)
    activations = model.compute_activations(problem.X_test)
    x = scale_columns(problem.X_test, model.x_scale_, float)
    for member, sample in np.ndindex(3, len(x)):
        layers = as_layers(model.network_, model.weights_[member])
        _, *expected = literal.forward(layers, x[sample])
        for actual_layer, expected_layer in zip(activations, expected, strict=True):
            assert_allclose(actual_layer[member, sample], expected_layer, atol=1e-12)


def test_last_activations_of_a_classifier_are_its_votes():
    model = make_model(mode="probabilistic").fit(EASY.X, EASY.labels)
    assert_allclose(model.compute_activations(EASY.X)[-1], model.votes(EASY.X))


@pytest.mark.parametrize(
    ("method", "expected_shape"),
    [("predict", (0,)), ("votes", (3, 0)), ("compute_input_gradients", (0, 2))],
)
def test_empty_input_gives_empty_result(method, expected_shape):
    model = make_model().fit(EASY.X, EASY.values)
    assert getattr(model, method)(EASY.X[:0]).shape == expected_shape


@pytest.mark.parametrize("method", ["compute_activations", "compute_input_gradients"])
def test_inspection_requires_a_fit_with_the_same_features(method):
    with pytest.raises(ValueError, match="not fitted"):
        getattr(make_model(), method)(EASY.X)
    with pytest.raises(ValueError, match="X has 1 features"):
        getattr(make_model().fit(EASY.X, EASY.values), method)(EASY.X[:, :1])


def test_callback_is_called_once_a_step_for_all_members_and_changes_nothing(set_cpu_count):
    set_cpu_count(2)
    problem = make_easy_problem(samples=2000)  # enough for two threads without a callback
    calls = []

    def record_and_overwrite(step, weights, loss):
        calls.append((step, weights.copy(), loss.copy()))
        weights[:] = loss[:] = 0

    model = make_model(members=10, callback=record_and_overwrite).fit(problem.X, problem.values)
    steps, weights, losses = zip(*calls)
    assert steps == (0, 1, 2, 3, 4)
    assert_array_equal(losses, model.train_error_)
    for iterations, actual in (4, weights[4]), (5, model.weights_):
        expected = make_model(members=10, iterations=iterations).fit(problem.X, problem.values)
        assert_allclose(actual, expected.weights_)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("last_step", [0, 3])
def test_callback_stops_training_at_the_weights_that_it_received(last_step, early_stopping):
    received = []

    def stop_at_last_step(step, weights, loss):
        received.append(weights)
        return step == last_step

    model = make_model(callback=stop_at_last_step, early_stopping=early_stopping)
    model.fit(EASY.X, EASY.values, test=(EASY.X, EASY.values))
    assert len(model.train_error_) == len(model.test_error_) == last_step + 1
    if not early_stopping:  # which would select the best of them
        assert_array_equal(model.weights_, received[-1])


def test_state_omits_the_callback_and_continues_with_a_warm_start():
    model = make_model(callback=lambda *_: None, warm_start=True).fit(EASY.X, EASY.values)
    restored = Committee.from_state(model.get_state()).fit(EASY.X, EASY.values)
    assert restored.callback is None
    assert_allclose(restored.weights_, model.fit(EASY.X, EASY.values).weights_)
    assert "warm_start" not in make_model().fit(EASY.X, EASY.values).get_state()


@parametrize_modes
@given(problems(), hidden_layers)
def test_two_warm_fits_equal_one_of_twice_the_length(mode, problem, hidden):
    y = problem.get_targets(mode)
    steps = []
    model = make_model(hidden=hidden, mode=mode, warm_start=True)
    model.set_params(callback=lambda step, *_: steps.append(step))
    model.fit(problem.X, y).fit(problem.X, y)
    expected = make_model(hidden=hidden, mode=mode, iterations=10).fit(problem.X, y)
    assert_allclose(model.weights_, expected.weights_)
    assert_allclose(model.train_error_, expected.train_error_)
    assert steps == list(range(10))


def test_warm_start_on_other_samples_keeps_the_function_that_was_learned():
    model = make_model(warm_start=True).fit(EASY.X, EASY.values)
    expected = model.predict(EASY.X)
    model.set_params(gain=1e-12).fit(EASY.X[:20], EASY.values[:20])
    assert_allclose(model.predict(EASY.X), expected, atol=1e-8)


def test_short_warm_starts_draw_different_mini_batches():
    model = make_model(warm_start=True, iterations=1, batch_size=4, gain=1e-12)
    for _ in range(5):
        model.fit(EASY.X, EASY.values)
    assert len(np.unique(model.train_error_[:, 0].round(6))) == 5


def test_warm_start_keeps_the_test_error_aligned_with_the_steps():
    model = make_model(warm_start=True)
    for test in None, (EASY.X, EASY.values), None:
        model.fit(EASY.X, EASY.values, test=test)
    assert_allclose(model.test_error_[5:10], model.train_error_[5:10])
    assert np.isnan(model.test_error_[:, 0]).tolist() == [True] * 5 + [False] * 5 + [True] * 5


@pytest.mark.parametrize(
    ("params", "X", "y", "message"),
    [
        ({"hidden": (4,)}, EASY.X, EASY.labels, r"layer sizes .* got \(2, 4, 3\)"),
        ({"members": 2}, EASY.X, EASY.labels, "number of members .* got 2"),
        ({"output": "sigmoid"}, EASY.X, EASY.labels, "output activation .* got 'sigmoid'"),
        ({"mode": "continuous"}, EASY.X, EASY.values, "classes .* got None"),
        ({}, EASY.X, EASY.labels + 1, r"classes .* got \[1, 2, 3\]"),
        ({}, EASY.X[:, :1], EASY.labels, "X has 1 features"),
        ({"gain": 1e6}, EASY.X, EASY.labels, "diverged"),
    ],
)
def test_failed_warm_start_names_the_cause_and_keeps_the_previous_fit(params, X, y, message):
    model = make_model(mode="probabilistic", warm_start=True).fit(EASY.X, EASY.labels)
    original_params = model.get_params()
    expected = model.predict_proba(EASY.X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(X, y)
    assert_array_equal(model.set_params(**original_params).predict_proba(EASY.X), expected)


@pytest.mark.parametrize("params", [{"callback": 3}, {"warm_start": "yes"}], ids=str)
def test_invalid_inspection_parameter_is_named(params):
    [name] = params
    with pytest.raises(ValueError, match=f"{name} must be"):
        make_model(**params).fit(EASY.X, EASY.values)


@given(
    problems(),
    st.sampled_from([[0, 1, 2, 3], ["I", "III", "IV", "V"]]),
    st.lists(st.sampled_from([9, 0.5, np.nan, "II", "0", None]), min_size=1, max_size=3),
)
def test_test_labels_absent_from_y_are_named(problem, classes, unknown_labels):
    y = [classes[index] for index in problem.labels]
    y_test = np.array([y[0], *unknown_labels], object)
    X_test = problem.X_test[: len(y_test)]
    with pytest.raises(ValueError, match="absent from y") as error_info:
        make_model(mode="probabilistic").fit(problem.X, y, test=(X_test, y_test))
    named_labels = str(error_info.value).split("absent from y: ")[1].split(". The")[0]
    assert set(named_labels.split(", ")) == set(map(repr, unknown_labels))


def test_test_set_may_lack_classes():
    model = make_model(mode="probabilistic")
    model.fit(EASY.X, EASY.labels, test=(EASY.X[:5], EASY.labels[:5]))
    assert (model.test_error_ > 0).all()
