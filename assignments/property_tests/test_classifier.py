"""Property tests of the last assignment: each step on small arrays, then σ68 on real stars."""

from functools import cache

import numpy as np
from checking import at_least, at_most, same, set_title
from hypothesis import given
from hypothesis import strategies as st
from strategies import as_layers, as_row, generators, hidden_layers, scales, sizes

from minispec import PCA
from minispec.learn import literal, mlp
from minispec.learn.activations import Activation
from minispec.papers.bailer_jones import load_dataset, published

PACKAGE = None  # minispec has no functions of these names

PAPER_SIGMA_68 = published.TABLE_4[published.BEST_NETWORK].sigma_68
MAX_SIGMA_68 = 0.94  # SpT: 15% above the paper's, which had eight times as many spectra
MAX_BASELINE_RATIO = 0.85
BASELINE_COMPONENT_COUNT = 25
MIN_MEMBER_COUNT = 5


@st.composite
def hyperparameter_values(draw):
    """The fields of a Hyperparameters, in order, for a few steps of a small committee."""
    seeds = draw(st.lists(st.integers(0, 99), min_size=1, max_size=3, unique=True))
    gain = draw(st.sampled_from([0.1, 0.03]))
    momentum = draw(st.sampled_from([0.5, 0.8]))
    return draw(sizes), draw(hidden_layers), seeds, gain, momentum, draw(sizes)


def make_spectra(rng, count, test_count):
    """Return X_train and X_test, with more than `count` components and different means."""
    X_train = rng.normal(0.5, 1, (count + 2, count + 1))
    return X_train, rng.normal(1, 1, (test_count, count + 1))


def compute_expected_features(X_train, X_test, count):
    pca = PCA(count).fit(X_train)
    rms = np.sqrt(np.mean(pca.eigenvalues_))
    return pca.transform(X_train) / rms, pca.transform(X_test) / rms


def compute_expected_linear_types(A_train, y_train, A_test):
    covariance = np.cov(A_train.T, y_train)
    w = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
    return y_train.mean() + (A_test - A_train.mean(axis=0)) @ w


def train_with_literal_loops(A, t, values):
    """Return each member's trained layers, given the `hyperparameter_values`."""
    _, hidden, seeds, gain, momentum, iterations = values
    network = mlp.Network((A.shape[1], *hidden, 1))
    members = [as_layers(network, row) for row in mlp.initial_weights(network, seeds)]
    return [literal.train(layers, A, t[:, None], iterations, gain, momentum) for layers in members]


def compute_literal_votes(members, A, activation="sigmoid"):
    votes = [[literal.forward(layers, a, activation)[-1][0] for a in A] for layers in members]
    return np.array(votes)


@cache
def load_folds():
    """Return (X_train, y_train, X_test, y_test), and the same with the halves swapped."""
    data = load_dataset("line-only", seed=0)
    first_half = data.X_train, data.y_train
    second_half = data.X_test, data.y_test
    return (*first_half, *second_half), (*second_half, *first_half)


@cache  # two tests use the result
def measure_sigma_68(code):
    """Return σ68 of the submission's mean votes, with each star held out once."""
    hyperparameters = code.choose_hyperparameters()
    residuals = []
    for X_train, y_train, X_test, y_test in load_folds():
        votes = code.classify(X_train, y_train, X_test, hyperparameters)
        same("the shape of the votes", np.shape(votes), (len(hyperparameters.seeds), len(y_test)))
        residuals.extend(np.mean(votes, axis=0) - y_test)
    return literal.sigma_68(residuals) if np.isfinite(residuals).all() else np.nan


@cache
def measure_baseline_sigma_68():
    """Return σ68 of least squares, on the same folds."""
    residuals = []
    for X_train, y_train, X_test, y_test in load_folds():
        A_train, A_test = compute_expected_features(X_train, X_test, BASELINE_COMPONENT_COUNT)
        residuals.extend(compute_expected_linear_types(A_train, y_train, A_test) - y_test)
    return literal.sigma_68(residuals)


@set_title("the features are scaled coefficients on the components of the training set")
@given(sizes, sizes, scales, generators)
def test_features_are_scaled_coefficients_of_training_pca(code, count, test_count, scale, rng):
    """Use the mean, u and λ of X_train for both sets. A flux may be 1e-17: add no epsilon."""
    X_train, X_test = make_spectra(rng, count, test_count)
    expected_train, expected_test = compute_expected_features(X_train, X_test, count)
    A_train, A_test = code.extract_features(scale * X_train, scale * X_test, count)
    same("A_train", A_train, expected_train, atol=1e-7)
    same("A_test", A_test, expected_test, atol=1e-7)


@set_title("the baseline is least squares with an intercept")
@given(sizes, sizes, generators)
def test_linear_baseline_is_least_squares_with_intercept(code, count, test_count, rng):
    """b is the coefficient of a column of ones. The columns of A need not have a mean of 0."""
    A_train = rng.normal(2, 2, (count + 3, count))
    y_train = rng.uniform(1, 57, count + 3)
    A_test = rng.normal(size=(test_count, count))
    expected = compute_expected_linear_types(A_train, y_train, A_test)
    same("the types", code.predict_linear(A_train, y_train, A_test), expected, atol=1e-7)


@set_title("the trained weights equal the literal loops")
@given(hyperparameter_values(), sizes, generators)
def test_committee_training_matches_literal_loops(code, values, sample_count, rng):
    """Pass your own activation and loss: a Network defaults to minispec's. Do not rescale t."""
    component_count, hidden, *_ = values
    A = rng.normal(size=(sample_count, component_count))
    t = rng.normal(size=sample_count)
    network, weights = code.train_committee(A, t, code.Hyperparameters(*values))
    same("network.sizes", network.sizes, (component_count, *hidden, 1))
    expected = [as_row(layers) for layers in train_with_literal_loops(A, t, values)]
    same("the weights", weights, expected)


@set_title("each vote is the output of one member")
@given(sizes, hidden_layers, sizes, sizes, generators)
def test_votes_match_literal_forward_pass(code, count, hidden, members, test_count, rng):
    """`forward` takes x (r, m), and its last array is (members, 1, m). Remove only that axis."""
    network = mlp.Network((count, *hidden, 1), Activation(np.tanh, lambda a: 1 - a**2))
    weights = rng.normal(size=(members, network.n_weights))
    A = rng.normal(size=(test_count, count))
    expected = compute_literal_votes([as_layers(network, row) for row in weights], A, "tanh")
    same("the votes", code.compute_votes(network, weights, A), expected)


@set_title("the classifier trains on standardized types and votes in SpT")
@given(hyperparameter_values(), sizes, scales, generators)
def test_classifier_combines_features_training_and_votes(code, values, test_count, scale, rng):
    """This test combines steps 1, 3 and 4. Undo the scaling of y: np.std divides by n."""
    component_count, *_ = values
    X_train, X_test = make_spectra(rng, component_count, test_count)
    y_train = rng.uniform(1, 57, len(X_train))
    A_train, A_test = compute_expected_features(X_train, X_test, component_count)
    members = train_with_literal_loops(A_train, (y_train - y_train.mean()) / y_train.std(), values)
    expected = y_train.mean() + y_train.std() * compute_literal_votes(members, A_test)
    votes = code.classify(scale * X_train, y_train, scale * X_test, code.Hyperparameters(*values))
    same("the votes", votes, expected, atol=1e-6)


@set_title("the scores are sigma 68 and its error and the mean internal error")
@given(st.integers(2, 4), st.integers(2, 12), generators)
def test_scores_match_literal_errors(code, members, test_count, rng):
    """Average the votes first, and then subtract y. σ_int is averaged over the stars."""
    votes = rng.normal(3, 4, (members, test_count))
    y = rng.uniform(1, 6, test_count)
    residuals = votes.mean(axis=0) - y
    sigma_68, epsilon, sigma_int = code.score_votes(votes, y)
    same("σ68", sigma_68, literal.sigma_68(residuals))
    same("ε", epsilon, literal.sigma_68_error(residuals))
    same("the mean σ_int", sigma_int, np.mean([literal.internal_error(star) for star in votes.T]))


@set_title("the committee has at least five members")
def test_chosen_committee_has_enough_distinct_members(code):
    """Return a Hyperparameters whose `seeds` has a different seed for each member."""
    distinct_seeds = set(code.choose_hyperparameters().seeds)
    at_least("the number of distinct seeds", len(distinct_seeds), MIN_MEMBER_COUNT)


@set_title("sigma 68 on held-out stars beats the linear baseline")
def test_held_out_sigma_68_beats_linear_baseline(code):
    """If E is still falling, raise the gain or the momentum. NaN means that training diverged."""
    sigma_68 = measure_sigma_68(code)
    baseline = measure_baseline_sigma_68()
    code.notes.append(f"σ68 = {sigma_68:.3f} SpT; least squares gives {baseline:.3f}")
    at_most("σ68", sigma_68, MAX_BASELINE_RATIO * baseline)


@set_title("sigma 68 on held-out stars is within 15 percent of the paper")
def test_held_out_sigma_68_is_close_to_published_value(code):
    """25:5:5:1 networks can reach this in 1000 iterations: tune the gain and the momentum."""
    sigma_68 = measure_sigma_68(code)
    code.notes.append(f"σ68 = {sigma_68:.3f} SpT; the paper gives {PAPER_SIGMA_68}")
    at_most("σ68", sigma_68, MAX_SIGMA_68)
