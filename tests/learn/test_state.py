"""Serialization of fitted estimators with `get_state` and `from_state`."""

import enum

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from strategies import make_easy_problem

from minispec import MLP, PCA, PNN, Committee

X, VALUES, LABELS, NEW = make_easy_problem()
NAMES = np.array(["V", "I", "III"], object)[LABELS]  # pandas stores strings as objects
CASES = {
    "PCA": (PCA(1), None),
    "committee": (Committee((3,), 2, iterations=5, input_decay=(0, 1), loss="huber"), X),
    "classes": (Committee((), 2, "probabilistic", "adam", 5, activation="tanh"), NAMES),
    "sigmoid MLP": (MLP(iterations=5, output="sigmoid", dtype="float64"), VALUES),
    "PNN": (PNN(priors={"I": 0.25, "III": 0.25, "V": 0.5}), NAMES),
    "continuous PNN": (PNN(0.3, "continuous", dtype="float32"), VALUES),
}


@pytest.fixture(params=CASES)
def model(request):
    model, y = CASES[request.param]
    return clone(model).fit(X, y)


def test_state_round_trip_through_npz_preserves_params_and_outputs(model, tmp_path):
    np.savez(tmp_path / "state.npz", **model.get_state())
    with np.load(tmp_path / "state.npz", allow_pickle=False) as stored:
        restored = type(model).from_state(stored)
    assert restored.get_params() == model.get_params()
    for method in "transform", "predict", "predict_proba", "votes", "nearest":
        if hasattr(model, method):
            assert_array_equal(getattr(restored, method)(NEW), getattr(model, method)(NEW))


def test_missing_reshaped_truncated_or_nan_array_raises(model):
    state = model.get_state()
    fitted_names = [name for name in state if name.endswith("_")]
    for name in fitted_names:
        array = state[name]
        corrupted_arrays = [array[None]]
        if array.ndim:
            corrupted_arrays.append(array[1:])
        if name != "classes_":
            corrupted_arrays.append(array * np.nan)
        incomplete_state = {key: value for key, value in state.items() if key != name}
        corrupted_states = [incomplete_state | {name: value} for value in corrupted_arrays]
        for invalid_state in incomplete_state, *corrupted_states:
            with pytest.raises(ValueError, match="invalid state"):
                type(model).from_state(invalid_state)


@pytest.mark.parametrize("overrides", [{"hidden": np.array([4])}, {"members": 3}, {"color": "red"}])
def test_params_inconsistent_with_weights_raise(overrides):
    state = Committee(iterations=1).fit(X, VALUES).get_state()
    with pytest.raises(ValueError, match="invalid state"):
        Committee.from_state(state | overrides)


def test_state_arrays_are_copies():
    pca = PCA(1).fit(X)
    state = pca.get_state()
    restored = PCA.from_state(state)
    state["mean_"] += 1
    assert_array_equal([pca.mean_, restored.mean_], [X.mean(axis=0)] * 2)


def test_get_state_names_value_that_requires_pickle():
    colors = list(enum.Enum("Color", "RED WHITE"))
    with pytest.raises(ValueError, match="classes_ cannot be stored"):
        PNN().fit([[0], [1]], colors).get_state()
    with pytest.raises(ValueError, match="activation cannot be stored"):
        MLP(iterations=1, activation=(np.tanh, np.cos)).fit(X, VALUES).get_state()


@pytest.mark.parametrize("overrides", [{"sigma_": 0.0}, {"targets_": LABELS[:, None] + 1}])
def test_invalid_pnn_state_raises(overrides):
    with pytest.raises(ValueError, match="invalid state"):
        PNN.from_state(PNN().fit(X, LABELS).get_state() | overrides)
