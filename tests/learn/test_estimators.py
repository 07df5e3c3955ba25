"""Behavior common to all estimators: scaling, labels, errors and the scikit-learn interface."""

import enum
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from strategies import make_easy_problem

from minispec import MLP, PCA, PNN, Committee

EASY = make_easy_problem()
X = EASY.X
CLASSIFIERS = [Committee(members=2, mode="probabilistic", iterations=150), PNN()]
REGRESSORS = [MLP(iterations=300), PNN(mode="continuous")]
Color = enum.Enum("Color", "RED WHITE BLUE")


def parametrize_models(models):
    names = [f"{type(model).__name__} {getattr(model, 'mode', '')}".strip() for model in models]
    return pytest.mark.parametrize("model", models, ids=names, indirect=True)


parametrize_predictors = parametrize_models(CLASSIFIERS + REGRESSORS)
parametrize_estimators = parametrize_models([PCA(2), *CLASSIFIERS, *REGRESSORS])


@pytest.fixture
def model(request):
    return clone(request.param)


@pytest.fixture
def y(model):
    return EASY.get_targets(getattr(model, "mode", None))


def apply_model(model, X):
    """Call `transform` on a PCA, and `predict` on any other estimator."""
    return model.transform(X) if isinstance(model, PCA) else model.predict(X)


TRANSFORMS = {
    "tiny": lambda X: X * 1e-17,
    "tiny float32": lambda X: (X * 1e-17).astype("float32"),
    "huge": lambda X: X * 1e6,
    "offset": lambda X: X + 1e9,
    "integers": lambda X: (X * 1000).astype("int16"),
    "constant columns": lambda X: np.c_[X * 1e-17, np.zeros(90), np.full(90, 1e6 + 0.1)],
}


@parametrize_predictors
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_defaults_work_on_unscaled_data(model, y, transform):
    unseen = make_easy_problem(seed=1)
    model.fit(TRANSFORMS[transform](X), y)
    assert model.score(TRANSFORMS[transform](unseen.X), unseen.get_targets(model.mode)) > 0.97


@parametrize_models(REGRESSORS)
@pytest.mark.parametrize(("unit", "offset"), [(1e-17, 0), (1e6, 0), (1, 1e9)])
def test_predictions_follow_target_scale_and_offset(model, y, unit, offset):
    expected = model.fit(X, y).predict(EASY.X_test)
    transformed = model.fit(X, y * unit + offset).predict(EASY.X_test)
    assert_allclose((transformed - offset) / unit, expected, atol=1e-3)


@pytest.mark.parametrize("estimator_class", [Committee, PNN])
def test_classifier_fits_two_samples(estimator_class):
    model = estimator_class(mode="probabilistic").fit([[1, 5], [2, 5]], ["a", "b"])
    assert model.predict([[0.9, 5], [2.1, 5]]).tolist() == ["a", "b"]


@parametrize_models(CLASSIFIERS)
@pytest.mark.parametrize(
    "class_labels",
    [
        ["V", "III", "I"], [7, -1, 10**12], [4303.5, 0.5, 2.0], [b"x", b"y", b"z"], list(Color),
        [None, "a", "b"], [1, "1", 2.5], [("G", 2), ("K", 0), ("A", 5)],
    ],
    ids=str,
)  # fmt: skip
def test_labels_of_any_type_are_preserved(model, class_labels):
    labels = [class_labels[k] for k in EASY.labels]
    assert model.fit(X, labels).predict(X).tolist() == labels
    assert model.score(X, labels) == 1


@parametrize_estimators
def test_fit_and_predict_do_not_modify_inputs(model, y):
    X_copy = X.copy()
    y_copy = y.copy()
    apply_model(model.fit(X_copy, y_copy), X_copy)
    assert_array_equal(np.c_[X_copy, y_copy], np.c_[X, y])


@parametrize_estimators
def test_output_is_independent_of_batch_size(model, y):
    model.fit(X, y)
    assert_allclose(
        apply_model(model, np.tile(X, (100, 1)))[-1:], apply_model(model, X[-1:]), rtol=1e-5
    )
    assert len(apply_model(model, X[:0])) == 0


@parametrize_estimators
@pytest.mark.parametrize(
    ("invalid_X", "message"),
    [
        (np.where(X > 6, np.nan, X), "X contains NaN"),
        (np.where(X > 6, np.inf, X), "X contains infinity"),
        (X[:, 0], r"shape \(samples, features\), got \(90,\)"),
        (X[:, :0], r"shape \(samples, features\)"),
        ([[1, 2], [3]], "rectangular array of numbers"),
        ([["G2", "V"]], "rectangular array of numbers"),
        (X + 1j, "Complex data not supported"),
        (np.ma.masked_greater(X, 6), "X has masked values"),
        (list(np.ma.masked_greater(X, 6)), "X has masked values"),
    ],
)
def test_invalid_samples_raise_with_cause(model, y, invalid_X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(invalid_X, y)
    with pytest.raises(ValueError, match=message):
        apply_model(model.fit(X[::10], y[::10]), invalid_X)


@parametrize_estimators
def test_masked_array_without_masked_values_equals_plain_array(model, y):
    expected = apply_model(model.fit(X, y), X)
    assert_array_equal(
        apply_model(model.fit(np.ma.array(X), np.ma.array(y)), np.ma.array(X)), expected
    )


@parametrize_estimators
def test_too_few_samples_raise(model, y):
    sample_count = 0 if isinstance(model, PNN) else 1
    with pytest.raises(ValueError, match=f"too few samples: got {sample_count}"):
        model.fit(X[:sample_count], y[:sample_count])


@parametrize_estimators
def test_feature_count_mismatch_raises(model, y):
    with pytest.raises(ValueError, match="X has 1 features, but .* is expecting 2"):
        apply_model(model.fit(X, y), X[:, :1])


@parametrize_estimators
def test_unfitted_estimator_raises(model):
    with pytest.raises(ValueError, match="not fitted yet: call fit first"):
        apply_model(model, X)


@parametrize_predictors
def test_invalid_targets_or_weights_raise_and_leave_estimator_unfitted(model, y):
    with pytest.raises(ValueError, match=r"y has shape \(90, 1\)"):
        model.fit(X, y).score(X, y[:, None])
    with pytest.raises(ValueError, match=r"90 samples but y has shape \(89,\)"):
        model.fit(X, y[1:])
    with pytest.raises(ValueError, match="y contains NaN"):
        model.fit(X, np.r_[np.nan, y[1:]])
    with pytest.raises(ValueError, match="y has masked values"):
        model.fit(X, np.ma.masked_equal(y, y[0]))
    with pytest.raises(ValueError, match="weight must be >= 0"):
        model.fit(X, y, sample_weight=np.r_[-1, np.ones(89)])
    with pytest.raises(ValueError, match="not fitted yet"):
        model.predict(X)


@parametrize_estimators
def test_clone_and_pickle_reproduce_outputs(model, y):
    expected = apply_model(model.fit(X, y), X)
    assert not hasattr(clone(model), "n_features_in_")
    assert_array_equal(apply_model(clone(model).fit(X, y), X), expected)
    assert_array_equal(apply_model(pickle.loads(pickle.dumps(model)), X), expected)


def test_set_params_rejects_unknown_parameter():
    with pytest.raises(ValueError, match="got 'members'"):
        MLP().set_params(members=3)


@parametrize_predictors
def test_scikit_learn_distinguishes_classifiers_from_regressors(model):
    is_probabilistic = model.mode == "probabilistic"
    assert (is_classifier(model), is_regressor(model)) == (is_probabilistic, not is_probabilistic)
    assert hasattr(model, "predict_proba") == is_probabilistic
    assert hasattr(make_pipeline(PCA(), model), "predict_proba") == is_probabilistic


@parametrize_models(CLASSIFIERS)
def test_folds_are_stratified_for_classifiers(model, y):
    # The samples are sorted by class, so each unstratified fold would hold an unseen class.
    assert cross_val_score(model, X, y, cv=3).min() > 0.95
    assert cross_val_score(model, X, y, cv=3, scoring="neg_log_loss").min() > -0.2
    assert cross_val_predict(model, X, y, cv=3, method="predict_proba").shape == (90, 3)


@parametrize_predictors
def test_grid_search_over_pipeline_selects_informative_component(model, y):
    high_variance_noise = np.random.default_rng(0).normal(0, 6, 90)
    rows = np.argsort(np.arange(90) % 2, kind="stable")  # both halves hold every class
    search = GridSearchCV(make_pipeline(PCA(), model), {"pca__n_components": [1, 2]}, cv=2)
    search.fit(np.c_[X, high_variance_noise][rows], y[rows])
    assert search.best_params_ == {"pca__n_components": 2}
    assert search.predict(np.c_[X, high_variance_noise]).shape == (90,)


@pytest.mark.parametrize(
    "y_true", [EASY.X_test, np.full((90, 2), 100.0)], ids=["varied", "constant"]
)
def test_regressor_score_is_r_squared(y_true):
    pnn = PNN(1, "continuous").fit(X, X)
    assert pnn.score(X, y_true) == pytest.approx(r2_score(y_true, pnn.predict(X)))


def test_score_ignores_zero_weight_samples_and_validates_weight_shape():
    pnn = PNN(1, "continuous").fit(X, np.zeros(90))
    assert pnn.score(X[:3], [0, 0, 5], sample_weight=[1, 1, 0]) == 1
    with pytest.raises(ValueError, match=r"sample_weight must have shape \(3,\), got \(3, 3\)"):
        pnn.score(X[:3], [0, 0, 5], sample_weight=np.ones((3, 3)))


@parametrize_models(CLASSIFIERS)
def test_refit_discards_previous_fitted_attributes(model, y):
    assert not hasattr(model.fit(X, y).set_params(mode="continuous").fit(X, y), "classes_")


@parametrize_estimators
def test_column_name_mismatch_raises_before_and_after_serialization(model, y):
    frame = pd.DataFrame(X, columns=[4000.5, "color"])
    model.fit(frame, y)
    for fitted in model, type(model).from_state(model.get_state()):
        assert_allclose(apply_model(fitted, frame), apply_model(model, X), rtol=1e-6)
        for mismatched in frame[["color", 4000.5]], frame.rename(columns={"color": "mass"}):
            with pytest.raises(ValueError, match="same columns in the same order"):
                apply_model(fitted, mismatched)
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_test_set_with_reordered_columns_raises():
    frame = pd.DataFrame(X)
    with pytest.raises(ValueError, match="column '1' where fit had '0'"):
        MLP(iterations=1).fit(frame, EASY.values, test=(frame[[1, 0]], EASY.values))
