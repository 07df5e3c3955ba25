"""The papers' claims about time and memory at their data sizes, and the gain from vectorization."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

import minispec
from minispec.learn import literal, mlp
from minispec.learn.metrics import sigma_68, sigma_rms

from .harness import Job, Row, agree
from .samples import draw_star_indices, load_typed_stars, spectra

FEW_SECONDS = 3  # the value assumed for the papers' "a few seconds"


class PublishedTime(NamedTuple):
    """A time that a paper claims: the year, its words, and their value in s."""

    year: int
    quotation: str
    seconds: float

    def create_row(self, job, seconds, check=""):
        """Return the Row that compares our time for `job`, in s, with this claim."""
        caveat = (
            f"the paper's time is approximate, on unnamed hardware of {self.year} or earlier, so "
            "the ratio compares computers as well as code"
        )
        peer = f'the {self.year} paper: "{self.quotation}"'
        return Row(job, seconds, peer, self.seconds, f"{check}; {caveat}" if check else caveat)


TRAINING_CLAIM = PublishedTime(1998, "about an hour", 3600)
CLASSIFICATION_CLAIM = PublishedTime(1998, "a few seconds", FEW_SECONDS)
PNN_CLAIM = PublishedTime(2008, "few seconds", FEW_SECONDS)


class Split(NamedTuple):
    """Half of the stars, noisy copies X (spectra, 820) of them, and their types y (spectra,)."""

    stars: minispec.Library
    X: np.ndarray
    y: np.ndarray


def make_splits(spectrum_count):
    """Return a training and a test Split of `spectrum_count` spectra each, with no common star."""
    stars = load_typed_stars()
    star_index = np.unique_inverse(stars.star).inverse_indices
    train_stars = stars.select(star_index % 2 == 0)
    test_stars = stars.select(star_index % 2 == 1)
    train = Split(train_stars, *spectra(spectrum_count, 820, seed=0, stars=train_stars))
    test = Split(test_stars, *spectra(spectrum_count, 820, seed=1, stars=test_stars))
    return train, test


def format_errors(predicted, test):
    """Format "σ68 / σ_rms" of the types `predicted` (spectra,) for the Split `test`."""
    residuals = predicted - test.y
    return f"{sigma_68(residuals):.2f} / {sigma_rms(residuals):.2f}"


def get_state_kilobytes(estimator):
    """Return the total size in kB of the arrays in a fitted estimator's `get_state()`."""
    return sum(array.nbytes for array in estimator.get_state().values()) / 1e3


def benchmark_paper_claims(run):
    """Measure the times that the papers quote, and repeat their comparisons."""
    train, test = make_splits(run.size(2500, 200))
    iterations = run.size(1000, 20)

    def fit_with_pca(members=10):
        pca = minispec.PCA(50).fit(train.X)
        committee = minispec.Committee(members=members, iterations=iterations, whiten=0.3)
        committee.fit(pca.transform(train.X), train.y)
        return pca, committee

    def fit_without_pca():
        return minispec.Committee(iterations=iterations).fit(train.X, train.y)

    seconds, _ = run.time_function(lambda: fit_with_pca(members=1))
    yield TRAINING_CLAIM.create_row(f"PCA and one network, {len(train.X)} spectra", seconds)

    times, fitted = run.race({"pca": fit_with_pca, "no_pca": fit_without_pca}, rounds=3)
    pca, committee = fitted["pca"]
    seconds, predicted = run.time_function(lambda: committee.predict(pca.transform(test.X)))
    errors_with_pca = format_errors(predicted, test)
    yield CLASSIFICATION_CLAIM.create_row(
        f"Classifying {len(test.X)} with a committee",
        seconds,
        check=f"σ68 / σ_rms {errors_with_pca} on {len(test.stars)} other stars",
    )
    errors_without_pca = format_errors(fitted["no_pca"].predict(test.X), test)
    check = f"{errors_with_pca}; with 820, {errors_without_pca}"
    yield Row(
        "PCA and a committee on 50 components", times["pca"], "820 inputs", times["no_pca"], check
    )

    yield time_bazarghan_pnn(run)
    yield compare_pnn_with_committee(run, pca, committee, train, test)


def time_bazarghan_pnn(run):
    """Return the Row for classifying 1959 spectra with 158 patterns, one per class."""
    flux, _ = spectra(158 + 1959, 561)
    patterns = flux[:158]
    X = flux[158:]
    seconds, _ = run.time_function(lambda: minispec.PNN().fit(patterns, np.arange(158)).predict(X))
    return PNN_CLAIM.create_row("PNN, 1959 spectra against 158, σ chosen", seconds)


def compare_pnn_with_committee(run, pca, committee, train, test):
    """Return the Row for fitting a PNN and refitting `committee`, on the same PCA coefficients."""
    X = pca.transform(train.X)
    X_test = pca.transform(test.X)
    pnn = minispec.PNN(mode="continuous")
    trainers = {
        "pnn": lambda: pnn.fit(X, train.y, groups=draw_star_indices(len(X), train.stars)),
        "mlp": lambda: committee.fit(X, train.y),
    }
    times, _ = run.race(trainers, rounds=3)
    sizes = f"{get_state_kilobytes(pnn):,.0f} kB and {get_state_kilobytes(committee):,.0f} kB"
    pnn_errors = format_errors(pnn.predict(X_test), test)
    committee_errors = format_errors(committee.predict(X_test), test)
    check = f"stored in {sizes}; {pnn_errors} and {committee_errors}"
    return Row("Training a PNN, σ chosen by star", times["pnn"], "a committee", times["mlp"], check)


def benchmark_literal_loops(run):
    """Time each algorithm against its reference implementation in learn/literal.py."""
    flux, spt = spectra(run.size(300, 20), 50)
    X = (flux - flux.mean(axis=0)) / flux.std(axis=0)
    t = (spt - spt.mean()) / spt.std()
    labels = (spt // 10).astype(int).tolist()
    yield compare_backpropagation_with_loops(run, X, t)
    yield compare_pca_with_loops(run, X)
    yield compare_pnn_with_loops(run, X, labels)


def compare_with_loops(run, label, run_vectorized, run_loops):
    """Return the Row for two functions whose outputs must match within 1e-6."""
    times, outputs = run.race({"vectorized": run_vectorized, "loops": run_loops}, rounds=3)
    check = agree(outputs["vectorized"], outputs["loops"], 1e-6, "answers")
    return Row(label, times["vectorized"], "the literal loops", times["loops"], check)


def unpack_weights(weights, sizes):
    """Convert one row of `weights_` to a list with each layer's (W, b), as nested lists."""
    layers = []
    for input_count, unit_count in pairwise(sizes):
        layer, weights = np.split(weights, [unit_count * (input_count + 1)])
        layer = layer.reshape(unit_count, input_count + 1)  # the last column is the biases
        layers.append((layer[:, :-1].tolist(), layer[:, -1].tolist()))
    return layers


def compare_backpropagation_with_loops(run, X, t):
    """Train both versions from the same initial weights, and compare the first layer's weights."""
    step_count = run.size(20, 2)
    estimator = minispec.MLP(iterations=step_count, gain=0.1, dtype="float64").fit(X, t)
    network = estimator.network_
    [initial_weights] = mlp.initial_weights(network, seeds=[0])
    initial_lists = unpack_weights(initial_weights, network.sizes)
    samples = X.tolist()
    targets = t[:, None].tolist()

    def run_vectorized():
        W, _ = unpack_weights(estimator.fit(X, t).weights_[0], network.sizes)[0]
        return W

    def run_loops():
        layers = literal.train(initial_lists, samples, targets, step_count, gain=0.1, momentum=0.9)
        W, _ = layers[0]
        return W

    return compare_with_loops(run, "Backpropagation, 300 × 50, 20 steps", run_vectorized, run_loops)


def compare_pca_with_loops(run, X):
    """Fit both versions to `X`, and compare the first three eigenvalues."""
    samples = X.tolist()

    def run_vectorized():
        return minispec.PCA(3).fit(X).eigenvalues_

    def run_loops():
        eigenvalues, _ = literal.leading_eigenpairs(literal.covariance(samples), 3)
        return eigenvalues

    return compare_with_loops(run, "PCA, 300 × 50, 3 components", run_vectorized, run_loops)


def compare_pnn_with_loops(run, X, labels):
    """Classify the training patterns `X` with both versions, and compare the predicted labels."""
    samples = X.tolist()

    def run_vectorized():
        return minispec.PNN(sigma=2.0).fit(X, labels).predict(X)

    def run_loops():
        return [literal.output_layer(sample, samples, labels, sigma=2.0) for sample in samples]

    return compare_with_loops(run, "PNN, 300 × 300 × 50", run_vectorized, run_loops)


JOBS = (
    Job("papers", benchmark_paper_claims),
    Job("literal_loops", benchmark_literal_loops),
)
