"""The PNN estimator. The shared property tests cover the mathematics."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from strategies import flux_scales, generators, make_easy_problem, problems, sigmas

from minispec import PNN
from minispec.learn import literal

parametrize_modes = pytest.mark.parametrize("mode", ["continuous", "probabilistic"])


def predict_outputs(pnn, X):
    """Return the weighted means or, in probabilistic mode, the class probabilities."""
    return pnn.predict(X) if pnn.mode == "continuous" else pnn.predict_proba(X)


def compute_squared_distances(A, B):
    return ((A[:, None] - B) ** 2).sum(axis=2)


@given(problems(), sigmas)
def test_probabilities_and_classes_match_literal_equations(problem, sigma):
    X, _, labels, new = problem
    pnn = PNN(sigma).fit(X, labels)
    for x, p, predicted in zip(new, pnn.predict_proba(new), pnn.predict(new)):
        s = literal.summation_layer(x, X, labels, sigma)
        assert_allclose(p, [s[k] / sum(s.values()) for k in pnn.classes_])
        assert predicted == literal.output_layer(x, X, labels, sigma)


@given(problems(), sigmas)
def test_multi_output_regression_matches_literal_equation(problem, sigma):
    X = problem.X
    y = np.c_[problem.values, problem.labels]
    expected = [
        [literal.nadaraya_watson(x, X, column, sigma) for column in y.T] for x in problem.X_test
    ]
    assert_allclose(PNN(sigma, "continuous").fit(X, y).predict(problem.X_test), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(problems(), st.floats(min_value=0, exclude_min=True))
def test_probabilities_are_finite_and_sum_to_1_for_any_sigma(dtype, problem, sigma):
    pnn = PNN(sigma, dtype=dtype).fit(problem.X, problem.labels)
    for p in pnn.predict_proba(problem.X_test * 1e3), pnn.leave_one_out():
        assert p.dtype == dtype
        assert_allclose(p.sum(axis=1), 1, rtol=1e-5)


@parametrize_modes
@given(problems())
def test_tiny_sigma_equals_nearest_neighbor(mode, problem):
    y = problem.get_targets(mode)
    nearest = compute_squared_distances(problem.X_test, problem.X).argmin(axis=1)
    pnn = PNN(1e-9, mode).fit(problem.X, y)
    assert_array_equal(pnn.nearest(problem.X_test), nearest)
    assert_allclose(pnn.predict(problem.X_test), y[nearest])


@pytest.mark.parametrize(
    ("priors", "expected"),
    [(None, [0.5, 0.5]), ("frequency", [0.75, 0.25]), ({"b": 4, "a": 1}, [0.2, 0.8])],
)
def test_huge_sigma_predicts_priors(priors, expected):
    pnn = PNN(1e9, priors=priors).fit([[0], [1], [2], [3]], list("abaa"))
    assert_allclose(pnn.predict_proba([[1]]), [expected])


@parametrize_modes
@given(problems(), sigmas, generators)
def test_outputs_are_invariant_to_pattern_order(mode, problem, sigma, rng):
    X, y = problem.X, problem.get_targets(mode)
    order = rng.permutation(len(problem.X))
    reference = PNN(sigma, mode).fit(X, y)
    shuffled = PNN(sigma, mode).fit(X[order], y[order])
    assert_allclose(
        predict_outputs(shuffled, problem.X_test), predict_outputs(reference, problem.X_test)
    )


@parametrize_modes
@given(problems(), st.integers(1, 60))
def test_outputs_are_invariant_to_block_size(mode, problem, size):
    X, y = problem.X, problem.get_targets(mode)
    unblocked = PNN(1, mode).fit(X, y)
    blocked = PNN(1, mode, block_size=size).fit(X, y)
    assert_allclose(
        predict_outputs(blocked, problem.X_test), predict_outputs(unblocked, problem.X_test)
    )
    assert_allclose(blocked.leave_one_out(), unblocked.leave_one_out())


@given(problems(), sigmas, st.permutations(["O", "B", "A", "F"]).map(np.array))
def test_relabeling_classes_relabels_predictions(problem, sigma, names):
    X, _, labels, new = problem
    renamed = PNN(sigma).fit(X, names[labels]).predict(new)
    assert_array_equal(renamed, names[PNN(sigma).fit(X, labels).predict(new)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(problems(), sigmas)
def test_probabilities_are_invariant_to_large_offset(dtype, problem, sigma):
    X, _, labels, new = problem
    shifted = PNN(sigma, dtype=dtype).fit(X + 1e8, labels).predict_proba(new + 1e8)
    assert_allclose(shifted, PNN(sigma).fit(X, labels).predict_proba(new), atol=1e-4)


@parametrize_modes
@given(problems(), sigmas, generators)
def test_integer_sample_weight_equals_repeated_patterns(mode, problem, sigma, rng):
    X, y = problem.X, problem.get_targets(mode)
    counts = rng.integers(1, 4, len(problem.X))
    weighted = PNN(sigma, mode, "frequency").fit(X, y, sample_weight=counts)
    repeated = PNN(sigma, mode, "frequency").fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(
        predict_outputs(weighted, problem.X_test), predict_outputs(repeated, problem.X_test)
    )


@pytest.mark.parametrize(
    ("mode", "priors"),
    [
        ("continuous", None),
        ("probabilistic", None),
        ("probabilistic", "frequency"),
        ("probabilistic", {0: 1, 1: 2, 2: 3, 3: 4}),
    ],
)
@given(problems(), sigmas, st.sampled_from([2, 100]), generators)
def test_leave_one_out_equals_refitting(mode, priors, problem, sigma, group_count, rng):
    X, y = problem.X, problem.get_targets(mode)
    weight = rng.uniform(1, 3, len(X))
    groups = np.arange(len(X)) % group_count
    left_out = PNN(sigma, mode, priors).fit(X, y, weight, groups=groups).leave_one_out()
    for i in range(len(X)):
        is_kept = groups != groups[i]
        refitted = PNN(sigma, mode, priors).fit(X[is_kept], y[is_kept], weight[is_kept])
        columns = ... if mode == "continuous" else refitted.classes_
        assert_allclose(left_out[i][columns], predict_outputs(refitted, X[[i]])[0])


@parametrize_modes
@pytest.mark.parametrize("block_size", [500, 500_000])
def test_selected_sigma_is_local_minimum_of_leave_one_out_error(mode, block_size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 3))
    noisy = X[:, 0] + rng.normal(0, 0.5, 120)
    y = noisy if mode == "continuous" else noisy > 0
    targets = noisy if mode == "continuous" else np.c_[noisy < 0, noisy > 0]
    best_sigma = PNN(mode=mode, block_size=block_size).fit(X, y).sigma_
    left_out = [PNN(best_sigma * f, mode).fit(X, y).leave_one_out() for f in (0.5**0.5, 1, 2**0.5)]
    assert np.argmin([np.sum((output - targets) ** 2) for output in left_out]) == 1


@given(flux_scales)
def test_sigma_is_rms_neighbor_distance_per_feature_for_singleton_classes(unit):
    X = np.array([[0, 0], [3, 4], [3, 5]]) * unit  # squared neighbor distances: 25, 1 and 1
    assert_allclose(PNN().fit(X, list("abc")).sigma_, np.sqrt(27 / 3 / 2) * unit)


def test_selected_sigma_can_be_far_below_neighbor_distance():
    X = np.arange(40) + np.tile([0, -0.1], 20)  # pairs 0.9 apart, with 1.1 between pairs
    y = np.arange(40) // 2 % 2
    assert_allclose(PNN(mode="continuous").fit(X[:, None], y).leave_one_out(), y, atol=0.01)


@given(problems())
def test_large_constant_column_does_not_affect_tiny_features(problem):
    X, new = (np.c_[A * 1e-20, np.full(len(A), 1e6 + 0.1)] for A in (problem.X, problem.X_test))
    reference = PNN(1).fit(problem.X, problem.labels).predict_proba(problem.X_test)
    assert_allclose(PNN(1e-20).fit(X, problem.labels).predict_proba(new), reference)


def test_sigma_selection_is_robust_to_outlier():
    X, y, _, _ = make_easy_problem()
    pnn = PNN(mode="continuous").fit([*X, [1e5, 0]], [*y, 0])
    assert pnn.score(X, y) > 0.98


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(
    st.sampled_from([1e-17, 1e-13, 1]),
    st.sampled_from([-9999, 1e12]),
    st.sampled_from([1, 2, 5, 40]),
    generators,
)
def test_accuracy_is_robust_to_sentinel_values(dtype, unit, sentinel, outlier_count, rng):
    X, y = load_iris(return_X_y=True)
    X = X * unit
    X[rng.choice(150, outlier_count, replace=False), rng.integers(4, size=outlier_count)] = sentinel
    assert PNN(dtype=dtype).fit(X, y).score(X, y) >= 0.95


@parametrize_modes
@given(st.integers(1, 40), st.sampled_from([1e4, 1e17]), generators)
def test_score_is_robust_to_scattered_outliers(mode, outlier_count, distance, rng):
    easy = make_easy_problem()
    y = easy.get_targets(mode)
    X = np.r_[easy.X, rng.normal(0, distance, (outlier_count, 2))]
    assert PNN(mode=mode).fit(X, np.r_[y, rng.choice(y, outlier_count)]).score(easy.X, y) > 0.97


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(problems(), sigmas, st.sampled_from([1e3, 1e9, 1e20]), st.integers(1, 60))
def test_distant_clusters_do_not_affect_each_other(dtype, problem, sigma, offset, block_size):
    X, y, _, new = problem
    clusters = np.r_[np.c_[X, np.zeros(len(X))], np.c_[X, np.full(len(X), offset)]]
    pnn = PNN(sigma, "continuous", block_size=block_size, dtype=dtype)
    pnn.fit(clusters, np.r_[y, -y])
    expected = PNN(sigma, "continuous").fit(X, y).predict(new)
    assert_allclose(pnn.predict(np.c_[new, np.zeros(5)]), expected, atol=0.01)
    assert_allclose(pnn.predict(np.c_[new, np.full(5, offset)]), -expected, atol=0.01)


@given(generators)
def test_sigma_is_robust_to_outlying_target(rng):
    X = rng.normal(size=(150, 2))
    signal = np.sin(2 * X[:, 0])
    y = signal + rng.normal(0, 0.2, 150)
    y[0] = -9999
    errors = PNN(mode="continuous").fit(X, y).predict(X) - signal
    assert np.mean(np.abs(errors) < 0.3) > 0.25  # with a wide σ, the outlier affects every one


def test_sigma_is_robust_to_many_copies_of_mislabeled_pattern():
    X, y = load_iris(return_X_y=True)
    copies = np.tile(X[60] + 0.01, (500, 1))
    assert PNN().fit(np.r_[X, copies], np.r_[y, np.zeros(500)]).score(X, y) > 0.97


@parametrize_modes
@given(st.integers(2, 9), st.sampled_from([1, 2, 200]), generators)
def test_few_distinct_patterns_are_reproduced_for_any_copy_count(mode, count, copy_count, rng):
    X = np.arange(count)[:, None].repeat(copy_count, axis=0)
    y = rng.permutation(np.arange(count) % 2).repeat(copy_count)
    assert PNN(mode=mode).fit(X, y).score(X, y) > 0.999


@parametrize_modes
@given(st.sampled_from([(12,), (4, 4), (2, 2, 2, 2), (3, 5)]), flux_scales, generators)
def test_repeated_discrete_patterns_are_reproduced(mode, shape, unit, rng):
    grid = np.argwhere(np.ones(shape)) * unit
    copy_counts = rng.integers(max(shape), 20, len(grid))
    X = grid.repeat(copy_counts, axis=0)
    y = rng.permutation(np.arange(len(grid)) % 3).repeat(copy_counts)
    assert PNN(mode=mode).fit(X, y).score(X, y) > 0.999


def test_outlier_beyond_floating_point_range_raises():
    X, y = load_iris(return_X_y=True)
    X[70, 0] = 1e308
    with pytest.raises(ValueError, match="overflow float64"):
        PNN().fit(X, y)


@pytest.mark.parametrize("X", [[[1.0]], [[1.0], [1.0]], [[1.0], [1.0], [2.0], [2.0]]], ids=str)
def test_sigma_is_positive_for_single_and_duplicate_patterns(X):
    labels = np.ravel(X).astype(int)
    pnn = PNN().fit(X, labels)
    assert pnn.sigma_ > 0
    assert_array_equal(pnn.predict(X), labels)


@pytest.mark.parametrize(
    ("params", "fit_params", "message"),
    [
        ({"sigma": 0}, {}, "sigma must be positive"),
        ({"sigma": np.nan}, {}, "sigma must be positive"),
        ({"block_size": 0}, {}, "block_size"),
        ({"priors": "equal"}, {}, "priors must be"),
        ({"priors": {"a": 1}}, {}, "every class"),
        ({}, {"sample_weight": [1, 1]}, r"sample_weight must have shape \(3,\), got \(2,\)"),
        ({}, {"groups": [1, 2]}, r"groups must have shape \(3,\), got \(2,\)"),
        ({}, {"groups": [1, 1, 1]}, "requires at least 2 samples or groups"),
    ],
)
def test_invalid_argument_raises_with_cause(params, fit_params, message):
    with pytest.raises(ValueError, match=message):
        PNN(**params).fit(np.eye(3), list("aab"), **fit_params).leave_one_out()


@parametrize_modes
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_duplicating_all_patterns_does_not_change_sigma(mode, dtype):
    X = np.random.default_rng(0).normal(size=(90, 3))
    y = make_easy_problem().get_targets(mode)
    once, twice = (PNN(None, mode, dtype=dtype).fit(X.repeat(n, 0), y.repeat(n)) for n in (1, 2))
    assert_allclose(twice.sigma_, once.sigma_, rtol=1e-3)


@parametrize_modes
@given(problems(), st.sampled_from([None, 1e-9, 1]))
def test_zero_weight_patterns_are_ignored(mode, problem, sigma):
    X, y, new = problem.X, problem.get_targets(mode), problem.X_test
    weight = np.r_[np.ones(len(X)), np.zeros(5)]
    padded = PNN(sigma, mode).fit(np.r_[X, new], np.r_[y, np.resize(y, 5)], weight)
    reference = PNN(sigma, mode).fit(X, y)
    assert_allclose(predict_outputs(padded, new), predict_outputs(reference, new), atol=1e-9)
    assert_array_equal(padded.nearest(new), reference.nearest(new))
    assert_allclose(padded.leave_one_out()[len(X) :], predict_outputs(reference, new), atol=1e-9)


def test_zero_weight_class_has_zero_probability():
    pnn = PNN().fit([[0], [1], [2]], list("abc"), sample_weight=[1, 0, 1])
    assert_allclose(pnn.predict_proba([[1]]), [[0.5, 0, 0.5]])


def test_distance_overflow_raises():
    with pytest.raises(ValueError, match="too far from the patterns"):
        PNN(dtype="float32").fit([[0], [1]], [0, 1]).predict([[1e30]])


@parametrize_modes
@given(problems(), generators)
def test_sigma_selection_treats_integer_weights_as_repeated_patterns(mode, problem, rng):
    X, y = problem.X, problem.get_targets(mode)
    counts = rng.integers(1, 9, len(problem.X))
    repeated = PNN(mode=mode).fit(X.repeat(counts, axis=0), y.repeat(counts))
    weighted = PNN(mode=mode).fit(X, y, sample_weight=counts)
    assert_allclose(
        predict_outputs(weighted, problem.X_test),
        predict_outputs(repeated, problem.X_test),
        atol=1e-3,
    )


def test_sigma_selection_leaves_out_whole_groups():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    y = rng.normal(size=40)
    copies = X.repeat(2, axis=0) + rng.normal(0, 1e-4, (80, 2))
    groups = np.arange(80) // 2
    grouped = PNN(mode="continuous").fit(copies, y[groups], groups=groups)
    assert_allclose(grouped.sigma_, PNN(mode="continuous").fit(X, y).sigma_, rtol=0.01)


def test_fit_copies_training_data():
    X, y, _, _ = make_easy_problem()
    pnn = PNN(1, "continuous").fit(X, y)
    expected = pnn.leave_one_out()
    X[:] = 0
    y[:] = 0
    assert_array_equal(pnn.leave_one_out(), expected)
