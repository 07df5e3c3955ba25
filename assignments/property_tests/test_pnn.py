"""Property tests of the probabilistic neural network's layers."""

import tracemalloc

import numpy as np
from checking import Opaque, at_most, count_extra_lines, same, set_title
from hypothesis import given
from hypothesis import strategies as st
from strategies import generators, likelihood_scales, problems, scales, sigmas, sizes

from minispec.learn import literal, pnn

PACKAGE = pnn

sizes_above_one = st.integers(2, 4)


def sum_squared_differences(X, patterns):
    return ((X[:, None] - patterns) ** 2).sum(axis=2)


@set_title("squared distances are sums of squared differences")
@given(sizes, sizes_above_one, sizes, scales, generators)
def test_squared_distances_match_sums_of_squared_differences(
    code, samples, pattern_count, features, scale, rng
):
    """|x - p|² = |x|² + |p|² - 2 x·p, with one row per x. Do not take the square root."""
    patterns = scale * rng.normal(size=(pattern_count, features))
    weights = Opaque(code.pattern_weights(patterns))
    code.pattern_weights(patterns + 1)  # a second call must not affect the first result
    for quantity in "|x - p|²", "|x - p|² when the same weights are used again":
        X = scale * rng.normal(size=(samples, features))
        expected = sum_squared_differences(X, patterns)
        same(quantity, code.squared_distances(X, weights), expected, atol=1e-10 * scale**2)


@set_title("distances never hold every difference at once")
def test_squared_distances_do_not_allocate_all_differences(code):
    """X[:, None] - patterns is (samples, patterns, n). One matrix product gives every x·p."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(601, 30))
    patterns = rng.normal(size=(30, 30))
    weights = Opaque(code.pattern_weights(patterns))
    code.squared_distances(X[:2], weights)  # a first call may allocate memory for imports
    tracemalloc.start()
    try:
        distance2 = code.squared_distances(X, weights)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    same("|x - p|²", distance2, sum_squared_differences(X, patterns))
    array_count = peak_bytes / (len(patterns) * X.nbytes)
    at_most("the peak memory, in arrays of (samples, patterns, n),", array_count, 0.99)


@set_title("the pattern layer is equation 1 over its largest")
@given(sizes, sizes_above_one, sigmas, generators)
def test_pattern_layer_matches_equation_1_divided_by_row_maximum(
    code, samples, pattern_count, sigma, rng
):
    """The distances are already squared. Divide by 2σ². Each row has its own nearest pattern."""
    X = rng.normal(size=(samples, 2))
    patterns = rng.normal(size=(pattern_count, 2))
    P = np.array([[literal.pattern_neuron(x, p, sigma) for p in patterns] for x in X])
    actual = code.pattern_layer(sum_squared_differences(X, patterns), sigma)
    same("P", actual, P / P.max(axis=1, keepdims=True), atol=1e-100)


@set_title("far patterns and narrow windows work where the printed kernel underflows")
def test_pattern_layer_avoids_underflow_for_large_distance_or_small_sigma(code):
    """exp(-5000) underflows to 0. Subtract each row's minimum distance before the exp.

    σ has the unit of flux and may be 1e-17, so add no epsilon.
    """
    distance2 = np.array([[1e4, 1e4 + 2, 1e4 + 200], [9e4, 5e4, 5e4 + 4]])
    expected = np.exp([[0, -1, -100], [-np.inf, 0, -2]])
    same("P", code.pattern_layer(distance2, 1.0), expected, atol=1e-100)
    same("P", code.pattern_layer(distance2 * 2.0**-120, 2.0**-60), expected, atol=1e-100)


@set_title("the summation layer adds the weighted windows of each class")
@given(sizes, st.lists(st.integers(1, 3), min_size=1, max_size=4), generators)
def test_summation_layer_sums_weighted_kernels_per_class(code, samples, counts, rng):
    """Class k is the slice starts[k]:starts[k + 1]; the last runs to the end. Use ω as given."""
    labels = np.repeat(np.arange(len(counts)), counts)
    P = rng.random((samples, len(labels)))
    omega = rng.random(len(labels))
    starts = np.cumsum(counts) - counts
    expected = np.column_stack([P[:, labels == k] @ omega[labels == k] for k in range(len(counts))])
    same("S", code.summation_layer(P, omega, starts), expected)


@set_title("the output layer numbers the class with the largest sum")
@given(sizes, sizes_above_one, likelihood_scales, generators)
def test_output_layer_returns_index_of_largest_sum(code, samples, classes, scale, rng):
    """Return the zero-based index of each row's largest S, not its value."""
    S = scale * rng.random((samples, classes))
    same("C", code.output_layer(S), [row.index(max(row)) for row in S.tolist()])


@set_title("the three layers give the literal class")
@given(problems(), sigmas)
def test_combined_layers_match_literal_classifier(code, problem, sigma):
    """This test combines five functions: fix the failures above first."""
    patterns = problem.X[problem.labels.argsort()]
    labels = np.sort(problem.labels)
    _, starts, counts = np.unique(labels, return_index=True, return_counts=True)
    distance2 = code.squared_distances(problem.X_test, Opaque(code.pattern_weights(patterns)))
    S = code.summation_layer(code.pattern_layer(distance2, sigma), 1 / counts[labels], starts)
    expected = [literal.output_layer(x, patterns, labels, sigma) for x in problem.X_test]
    same("C", code.output_layer(S), expected)


@set_title("the posterior is prior times likelihood scaled to sum to 1")
@given(sizes, sizes_above_one, likelihood_scales, generators)
def test_posterior_is_normalized_prior_times_likelihood(code, samples, classes, scale, rng):
    """Multiply by the priors first, and then divide each row by its own sum, however small."""
    S = scale * rng.uniform(0.1, 9, (samples, classes))
    priors = rng.dirichlet(np.ones(classes))
    same("p", code.posterior(S, priors), [priors * row / literal.dot(priors, row) for row in S])


@set_title("the regression is the mean of y weighted by omega p")
@given(sizes, sizes_above_one, st.sampled_from([(), (1,), (2,), (3,)]), generators)
def test_nadaraya_watson_is_mean_weighted_by_omega_p(
    code, samples, pattern_count, output_shape, rng
):
    """ω is in both sums, and may be tiny: add no epsilon. With several outputs, divide each row."""
    P = rng.random((samples, pattern_count))
    omega = rng.random(pattern_count) * rng.choice([1, 1e-200])
    y = rng.normal(size=(pattern_count, *output_shape))
    expected = [np.average(y, axis=0, weights=omega * row) for row in P]
    same("the weighted mean", code.nadaraya_watson(P, omega, y), expected)


@set_title("no nested loops compute the distances")
def test_squared_distances_are_vectorized(code):
    """X @ patterns.T gives every x·p at once. Broadcasting adds |x|² and |p|² to it."""
    size = 80
    X, patterns = np.random.default_rng(0).normal(size=(2, size, size))
    small_arguments = X[:2, :2], Opaque(code.pattern_weights(patterns[:2, :2]))
    large_arguments = X, Opaque(code.pattern_weights(patterns))
    line_count, distance2 = count_extra_lines(
        code.squared_distances, small_arguments, large_arguments
    )
    quantity = f"the number of extra lines of Python for {size} samples, patterns and features"
    at_most(quantity, line_count, size**2 // 2)
    same("|x - p|²", distance2, sum_squared_differences(X, patterns))
