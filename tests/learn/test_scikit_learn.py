"""Compatibility with scikit-learn's estimator checks, ensembles and metrics."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from sklearn import clone, config_context
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import check_estimator
from strategies import generators, make_easy_problem, matrices

from minispec import MLP, PCA, PNN, Committee

EASY = make_easy_problem()
# The checks compare rows to 1e-9, and in float32 BLAS's rounding depends on the row index.
NETWORK_PARAMS = {"iterations": 200, "dtype": "float64"}
CLASSIFIER_XFAILS = {
    "check_classifiers_regression_target": "Bazarghan's classes are floats, such as 4303.5",
    "check_supervised_y_2d": "a column of labels raises; scikit-learn flattens it and warns",
}
NETWORK_XFAILS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "inputs are scaled without the weights, so training follows another trajectory"
    )
}


@pytest.mark.filterwarnings("ignore:.*does not inherit from")
@pytest.mark.parametrize(
    ("model", "expected_failures"),
    [
        (PCA(), {}),
        (PNN(mode="continuous"), {}),
        (PNN(), CLASSIFIER_XFAILS),
        (MLP(**NETWORK_PARAMS), NETWORK_XFAILS),
        (
            Committee(members=2, mode="probabilistic", **NETWORK_PARAMS),
            NETWORK_XFAILS | CLASSIFIER_XFAILS,
        ),
    ],
    ids=["PCA", "continuous PNN", "PNN", "MLP", "Committee"],
)
def test_estimator_checks_pass_except_expected_failures(model, expected_failures):
    results = check_estimator(model, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 40
    assert failed.keys() == expected_failures.keys(), failed


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_set_output_transform_polars,
    ],
)
def test_pca_passes_output_checks_that_check_estimator_omits(check):
    check("PCA", PCA(2))


@given(matrices(columns=(2, 12)), generators)
def test_cloned_pandas_pipeline_keeps_index_and_values_and_names_components(X, rng):
    frame = pd.DataFrame(X, index=rng.permutation(len(X))).add_prefix("pixel")
    pipeline = make_pipeline(StandardScaler(), PCA(2))
    expected = pipeline.fit_transform(X)
    pipeline = clone(pipeline.set_output(transform="pandas"))
    output = pipeline.fit_transform(frame)
    assert output.columns.tolist() == pipeline.get_feature_names_out().tolist() == ["pca0", "pca1"]
    assert output.index.equals(frame.index)
    assert_allclose(output, expected, atol=1e-9)


def test_set_output_overrides_global_setting_and_affects_only_transform():
    pca = PCA(2).fit(EASY.X)
    with config_context(transform_output="pandas"):
        assert isinstance(pca.set_output(transform=None).transform(EASY.X), pd.DataFrame)
        assert isinstance(pca.reconstruct(EASY.X, 1), np.ndarray)
        assert isinstance(pca.set_output(transform="default").transform(EASY.X), np.ndarray)


def test_unknown_output_container_raises():
    with pytest.raises(ValueError, match=r"transform must be one of .*, got 'numpy'"):
        PCA().set_output(transform="numpy")


def test_bagging_works_with_zero_sample_weights():
    classifier = BaggingClassifier(PNN(), random_state=0).fit(EASY.X, EASY.labels)
    regressor = BaggingRegressor(PNN(mode="continuous"), random_state=0).fit(EASY.X, EASY.values)
    assert classifier.score(EASY.X_test, EASY.labels) > 0.97
    assert regressor.score(EASY.X_test, EASY.X_test @ [1, -0.5]) > 0.97


@pytest.mark.parametrize("method", [PCA().transform, PNN().predict, MLP().predict])
def test_unfitted_estimator_raises_scikit_learn_not_fitted_error(method):
    with pytest.raises(NotFittedError):
        method(EASY.X)


@pytest.mark.parametrize(
    ("mode", "sklearn_metric"), [("continuous", r2_score), ("probabilistic", accuracy_score)]
)
def test_weighted_score_matches_scikit_learn(mode, sklearn_metric):
    rng = np.random.default_rng(0)
    model = PNN(1, mode).fit(EASY.X, EASY.get_targets(mode))
    y = rng.permutation(EASY.get_targets(mode))
    weight = rng.integers(0, 4, 90)
    expected = sklearn_metric(y, model.predict(EASY.X), sample_weight=weight)
    assert model.score(EASY.X, y, sample_weight=weight) == pytest.approx(expected)
