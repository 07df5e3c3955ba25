"""The papers' error metrics."""

import numpy as np
import pytest
from hypothesis import given
from strategies import generators, matrices

from minispec.learn import literal, metrics


@pytest.mark.parametrize("name", ["sigma_68", "sigma_rms", "sigma_68_error"])
@given(matrices(columns=(1, 1)))
def test_residual_metrics_match_literal_equations(name, column):
    residuals = column[:, 0] - 7
    assert getattr(metrics, name)(residuals) == pytest.approx(getattr(literal, name)(residuals))


@pytest.mark.parametrize("name", ["correlation", "scatter"])
@given(matrices(columns=(2, 2)))
def test_correlation_and_scatter_match_literal_equations(name, pairs):
    assert getattr(metrics, name)(*pairs.T) == pytest.approx(getattr(literal, name)(*pairs.T))


@given(generators)
def test_confusion_matrix_matches_literal_count(rng):
    classes = ["V", "III", "IV"]
    true, predicted = rng.choice(classes, (2, 20))
    counts = metrics.confusion_matrix(true, predicted, classes)
    assert counts.tolist() == literal.confusion_matrix(true, predicted, classes)


def test_sigma_68_equals_gaussian_sigma_and_is_robust_to_outlier():
    residuals = np.r_[np.random.default_rng(0).normal(0, 2, 10_000), 1000]
    assert metrics.sigma_68(residuals) == pytest.approx(2, rel=0.03)
    assert metrics.sigma_rms(residuals) > 10


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (metrics.sigma_68, [[]], "too few samples"),
        (metrics.sigma_rms, [[1, np.nan]], "contains NaN"),
        (metrics.scatter, [[1, 2], [1]], "same number of values"),
        (metrics.correlation, [[1, 2, 4], [0.1, 0.1, 0.1]], "predicted is constant"),
        (
            metrics.confusion_matrix,
            [[1], [3], [1, 2]],
            "predicted contains the label 3, which is not in classes",
        ),
        (metrics.confusion_matrix, [[1], [1, 2], [1, 2]], "differ in length"),
    ],
)
def test_undefined_metric_raises(metric, arguments, message):
    with pytest.raises(ValueError, match=message):
        metric(*arguments)
