"""The PCA estimator and its eigensolver. The shared property tests cover the mathematics."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from strategies import flux_scales, generators, matrices

from minispec import PCA
from minispec.learn import literal
from minispec.learn.kernels import leading_eigenpairs
from minispec.learn.pca import principal_components, project_incomplete
from minispec.parallel import one_blas_thread


@pytest.fixture(scope="module", autouse=True)
def single_threaded_blas():
    """Use one BLAS thread: on matrices this small, more only add synchronization overhead."""
    with one_blas_thread():
        yield


def make_low_rank_spectra(rng, noise=0.0, rank=3, shape=(60, 40)):
    signal = rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))
    return 20 + signal + noise * rng.normal(size=shape)


@given(matrices())
def test_default_keeps_all_components(X):
    assert_allclose(PCA().fit(X).reconstruct(X), X)
    assert_allclose(PCA().fit(X).reconstruct(X, 0), 0 * X + X.mean(axis=0))


@pytest.mark.parametrize("shape", [(12, 5), (4, 7)], ids=["covariance", "gram"])
def test_pca_matches_literal_equations(shape):
    X = 10 + np.random.default_rng(0).normal(size=shape) * 0.6 ** np.arange(shape[1])
    pca = PCA(2).fit(X)
    mean = literal.compute_mean_spectrum(X)
    eigenvalues, u = literal.leading_eigenpairs(literal.covariance(X), min(shape[0] - 1, shape[1]))
    a = literal.project(X[0], mean, u[:2])
    y = literal.reconstruct(a, mean, u)
    assert_allclose(pca.eigenvalues_, eigenvalues[:2])
    assert_allclose(pca.components_, u[:2], atol=1e-8)
    assert_allclose(pca.transform(X)[0], a)
    assert_allclose(pca.reconstruct(X)[0], y)
    assert_allclose(pca.reconstruction_quality()[1], literal.reconstruction_quality(eigenvalues, 2))
    assert_allclose(pca.reconstruction_error(X)[0], literal.reconstruction_error(X[0], y))


@given(matrices())
def test_transform_incomplete_equals_transform_without_missing_pixels(X):
    pca = PCA(min(X.shape) // 2 + 1).fit(X)
    assert_allclose(pca.transform_incomplete(X), pca.transform(X), atol=1e-9)


@given(generators)
def test_missing_pixels_of_noiseless_spectra_are_recovered_for_any_batch_size(rng):
    X = make_low_rank_spectra(rng, shape=(1100, 40))
    pca = PCA(3).fit(X)
    incomplete = np.where(rng.random(X.shape) < 0.3, np.nan, X)
    assert_allclose(pca.reconstruct(incomplete), X)
    assert_allclose(pca.reconstruct(incomplete[:1]), X[:1])
    assert_allclose(pca.reconstruction_error(incomplete), 0, atol=1e-8)


@given(generators)
def test_zero_weight_pixel_equals_missing_pixel(rng):
    X = make_low_rank_spectra(rng, noise=0.1)
    pca = PCA(5).fit(X)
    is_valid = rng.random(X.shape) < 0.7
    weighted = pca.transform_incomplete(np.where(is_valid, X, 1e3), weights=is_valid)
    assert_allclose(weighted, pca.transform_incomplete(np.where(is_valid, X, np.nan)))


@given(generators)
def test_prior_keeps_poorly_constrained_coefficients_from_fitting_noise(rng):
    X = make_low_rank_spectra(rng, noise=0.3)
    incomplete = np.where(np.arange(40) < 10, X, np.nan)  # ten pixels for ten coefficients
    assert np.std(PCA(10).fit(X).reconstruct(incomplete) - X) < 2 * 0.3


@pytest.mark.parametrize("block_count", [12, 4, 1])
@pytest.mark.parametrize("n", [1, 9])
@given(generators)
def test_block_weights_and_per_spectrum_prior_match_per_pixel_call(block_count, n, rng):
    x = rng.normal(size=(n, 12))
    u = rng.normal(size=(5, 12))
    weights = rng.uniform(0, 50, (n, block_count))
    prior = rng.uniform(0.1, 2, (n, 5))
    for a, row, w, p in zip(project_incomplete(x, weights, u, prior), x, weights, prior):
        expected = project_incomplete(row[None], w.repeat(12 // block_count)[None], u, p)
        assert_allclose(a, expected[0], atol=1e-9)


def test_reconstructing_one_incomplete_spectrum_has_bounded_memory():
    X = np.random.default_rng(0).normal(size=(150, 200))
    pca = PCA().fit(X)
    X[0, 0] = np.nan
    tracemalloc.start()
    pca.reconstruct(X[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * X.nbytes


@pytest.mark.parametrize("rank", [1, 3, 8])
def test_optimal_components_equals_signal_rank(rank):
    X = make_low_rank_spectra(np.random.default_rng(0), noise=0.05, rank=rank)
    assert PCA().fit(X).optimal_components() == rank
    assert PCA(rank).fit(X).optimal_components() == rank  # no plateau: all are kept


@given(matrices(rows=(4, 12), columns=(2, 12)), flux_scales)
def test_fit_is_invariant_to_flux_unit_in_float32(X, unit):
    unscaled = PCA(2).fit(X)
    scaled = PCA(2).fit((X * unit).astype("float32"))
    assert_allclose(scaled.eigenvalues_, unscaled.eigenvalues_ * unit**2, rtol=1e-3)
    assert_allclose(scaled.reconstruction_quality(), unscaled.reconstruction_quality(), rtol=1e-3)


@given(matrices(), flux_scales)
def test_large_constant_column_adds_no_variance(X, unit):
    padded = np.c_[X * unit, np.full(len(X), 1e6 + 0.1)]
    assert_allclose(PCA().fit(padded).total_variance_, X.var(axis=0, ddof=1).sum() * unit**2)


def test_identical_spectra_are_reconstructed_from_mean():
    X = np.full((3, 4), 0.1)
    pca = PCA().fit(X)
    assert_allclose(pca.reconstruction_quality(), 100)
    assert_allclose(pca.reconstruct([[0.1, np.nan, 0.1, 0.1]]), 0.1)


@pytest.mark.parametrize(
    ("input_dtype", "output_dtype"), [("f4", "f4"), ("f8", "f8"), ("i2", "f8")]
)
def test_output_dtype_follows_input_dtype(input_dtype, output_dtype):
    X = make_low_rank_spectra(np.random.default_rng(0)).astype(input_dtype)
    pca = PCA(2).fit(X)
    assert pca.reconstruct(X).dtype == pca.transform_incomplete(X).dtype == output_dtype


INDICES = np.arange(160)
EIGENVALUES = {
    "steep": 0.5**INDICES,
    "power law": 1 / (INDICES + 1) ** 2,
    "slowly decaying": 0.995**INDICES,
    "flat": np.ones(160),
    "one dominant": np.where(INDICES == 0, 1e4, 0.9**INDICES),
    "tied": 0.5 ** (INDICES // 4),
    "rank-deficient": np.where(INDICES < 3, 3.0 - INDICES, 0),
    "zero": np.zeros(160),
}


def assert_leading_eigenpairs_are_accurate(S, count):
    eigenvalues, u = leading_eigenpairs(S, count)
    expected = np.linalg.eigvalsh(S)[::-1][:count]
    tolerance = 100 * np.finfo(S.dtype).eps
    assert_allclose(eigenvalues, expected, rtol=0, atol=tolerance * expected[0])
    assert_allclose(S @ u, u * eigenvalues, rtol=0, atol=tolerance * expected[0])
    assert_allclose(u.T @ u, np.eye(count), rtol=0, atol=tolerance)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", EIGENVALUES)
def test_partial_eigensolver_matches_full_eigensolver(name, dtype):
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(160, 160))).Q
    S = (rotation * EIGENVALUES[name] @ rotation.T).astype(dtype)
    assert_leading_eigenpairs_are_accurate(S, 6)
    assert_leading_eigenpairs_are_accurate(np.diag(EIGENVALUES[name]).astype(dtype), 6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(st.integers(1, 20), st.sampled_from([0, 1e-14, 1e-6]), flux_scales, generators)
def test_partial_eigensolver_finds_every_repeated_eigenvalue(dtype, tie_count, spread, unit, rng):
    eigenvalues = 0.9 ** np.arange(240)
    eigenvalues[1 : tie_count + 1] = 0.95 + spread * rng.random(tie_count)
    eigenvalues[tie_count + 1 :] = 0.5 ** np.arange(1, 240 - tie_count)
    assert_leading_eigenpairs_are_accurate(np.diag(eigenvalues * unit).astype(dtype), 16)


def test_partial_eigensolver_converges_without_full_decomposition(monkeypatch):
    sizes = []
    eigh = np.linalg.eigh

    def record_eigh(S):
        sizes.append(len(S))
        return eigh(S)

    monkeypatch.setattr(np.linalg, "eigh", record_eigh)
    S = np.diag(np.arange(1, 821) ** -0.6)  # a slower decay than that of stellar spectra
    leading_eigenpairs(S, 6)
    assert max(sizes) < len(S) / 4
    assert len(sizes) <= 9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pca, X: PCA(4).fit(X), "n_components must be at most .* 3, got 4"),
        (lambda pca, X: PCA(0.95).fit(X), "positive integer, got 0.95"),
        (lambda pca, X: pca.reconstruct(X, 3), "from 0 to 2"),
        (lambda pca, X: pca.reconstruct(X, -1), "from 0 to 2"),
        (lambda pca, X: pca.inverse_transform(X), "at most 2 columns, got 3"),
        (lambda pca, X: pca.transform_incomplete(X * np.nan), "row 0 of X has no valid pixels"),
        (lambda pca, X: pca.transform_incomplete(X, weights=2), "between 0 and 1"),
    ],
)
def test_invalid_argument_raises_with_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(PCA(2).fit(np.eye(3)), np.eye(3))


def test_masked_pixels_are_treated_as_missing():
    X = make_low_rank_spectra(np.random.default_rng(0))
    pca = PCA(3).fit(X)
    masked = np.ma.masked_greater(np.where(np.eye(60, 40), 1e9, X), 1e8)
    assert_allclose(pca.reconstruct(masked), X)
    assert_allclose(pca.reconstruction_error(list(masked)), 0, atol=1e-8)


def test_uniform_pixel_weight_sets_prior_strength():
    X = make_low_rank_spectra(np.random.default_rng(0), noise=2)
    pca = PCA(3).fit(X)
    prior = (pca.total_variance_ - pca.eigenvalues_.sum()) / 40 / pca.eigenvalues_
    assert_allclose(pca.transform_incomplete(X, 0.25), pca.transform(X) / (1 + 3 * prior))


@pytest.mark.parametrize("shape", [(9000, 50), (50, 9000)])
def test_multithreaded_fit_matches_serial_computation(shape, set_cpu_count):
    X = make_low_rank_spectra(np.random.default_rng(0), noise=0.1, shape=shape)
    set_cpu_count(3)
    assert_allclose(PCA(3).fit(X).eigenvalues_, principal_components(X - X.mean(axis=0), 3)[0])


@pytest.mark.parametrize("axis", [0, 1], ids=["by pixel", "by spectrum"])
def test_reconstruction_error_rejects_centered_data(axis):
    X = make_low_rank_spectra(np.random.default_rng(0), noise=0.1)
    centered = X - X.mean(axis=axis, keepdims=True)
    brightest = centered[[centered.sum(axis=1).argmax()]]
    cases = [(centered, centered), (centered, brightest), (X, centered), (X, 0 * X)]
    for X_train, X_test in cases:
        with pytest.raises(ValueError, match="not centered data"):
            PCA(2).fit(X_train).reconstruction_error(X_test)
