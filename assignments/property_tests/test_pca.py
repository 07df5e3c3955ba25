"""Property tests of principal components analysis."""

import numpy as np
from checking import at_most, count_extra_lines, same, set_title
from hypothesis import given
from hypothesis import strategies as st
from strategies import flux_scales, generators, matrices, scales, sizes

from minispec.learn import literal, pca

PACKAGE = pca

spectra = matrices(columns=(2, 12))
centered_spectra = spectra.map(lambda X: X - X.mean(axis=0))


def make_orthonormal_rows(rng, row_count, pixel_count):
    return np.linalg.qr(rng.normal(size=(pixel_count, row_count))).Q.T


@set_title("the eigenvalues are the variances in falling order")
@given(centered_spectra)
def test_eigenvalues_are_variances_in_descending_order(code, centered):
    """S divides by n - 1. np.linalg.eigh returns the eigenvalues in ascending order."""
    eigenvalues, _, _ = code.principal_components(centered, min(centered.shape))
    singular_values = np.linalg.svd(centered, compute_uv=False)
    same("λ", eigenvalues, singular_values**2 / (len(centered) - 1))


@set_title("no eigenvalue is negative even by rounding")
@given(matrices(columns=(12, 12)))
def test_eigenvalues_are_nonnegative_despite_rounding(code, X):
    """n centered spectra have rank n - 1 at most. Rounding can make the other λ negative."""
    rank_one = np.outer(X[:, 0] - X[:, 0].mean(), X[0])  # only one λ is nonzero
    eigenvalues, _, _ = code.principal_components(rank_one, len(X))
    same("λ", eigenvalues, np.maximum(eigenvalues, 0), atol=0)


@set_title("components are orthonormal rows")
@given(centered_spectra)
def test_components_are_orthonormal_rows(code, centered):
    """eigh returns the eigenvectors as columns. Each u_k must be a row, of unit length."""
    _, u, _ = code.principal_components(centered, min(centered.shape))
    same("the shape of u", np.shape(u), (min(centered.shape), centered.shape[1]))
    same("u @ u.T", np.inner(u, u), np.eye(len(u)))


@set_title("the components are the leading eigenvectors")
@given(centered_spectra, sizes)
def test_components_are_the_leading_eigenvectors(code, centered, count):
    """Sort the eigenvectors by their λ before you keep the first `count`."""
    count = min(count, len(centered) - 1, centered.shape[1])
    eigenvalues, u, _ = code.principal_components(centered, count)
    _, singular_values, singular_vectors = np.linalg.svd(centered, full_matrices=False)
    same("λ", eigenvalues, singular_values[:count] ** 2 / (len(centered) - 1))
    same("|u|", np.abs(u), np.abs(singular_vectors[:count]), atol=1e-7)
    same("u @ S", u @ np.cov(centered.T), np.diag(eigenvalues) @ u, atol=1e-7)


@set_title("the largest element of each component is positive")
@given(centered_spectra)
def test_largest_element_of_each_component_is_positive(code, centered):
    """-u is an eigenvector too. Negate each row whose element of largest magnitude is negative."""
    _, u, _ = code.principal_components(centered, min(centered.shape))
    same("the maximum of each u", np.max(u, axis=1), np.abs(u).max(axis=1))


@set_title("the total is the variance of all pixels however few components are kept")
@given(centered_spectra)
def test_total_variance_includes_discarded_components(code, centered):
    """Sum the eigenvalues before you truncate them to `count`, or take the trace of S."""
    _, _, total = code.principal_components(centered, 1)
    same("the total variance", total, centered.var(axis=0, ddof=1).sum(), rtol=1e-9)


@set_title("the unit of flux changes nothing")
@given(centered_spectra, flux_scales)
def test_components_are_invariant_to_flux_scale(code, centered, scale):
    """A flux may be 1e-17, so do not add a fixed epsilon or treat small values as zero."""
    eigenvalues, u, total = code.principal_components(centered * scale, 1)
    _, singular_values, singular_vectors = np.linalg.svd(centered * scale, full_matrices=False)
    same("λ", eigenvalues, singular_values[:1] ** 2 / (len(centered) - 1), atol=0)
    same("|u|", np.abs(u), np.abs(singular_vectors[:1]), atol=1e-7)
    same("the maximum of u", np.max(u), np.abs(u).max())
    same("the total variance", total, np.sum(singular_values**2) / (len(centered) - 1), atol=0)


@set_title("coefficients are dot products with the spectrum less the mean")
@given(matrices(rows=(1, 6)), sizes, scales, generators)
def test_projection_subtracts_the_given_mean(code, X, count, scale, rng):
    """Subtract the `mean` argument, which is the training set's mean, not the mean of x."""
    X = scale * X
    mean = scale * rng.uniform(-10, 10, X.shape[1])
    u = make_orthonormal_rows(rng, min(count, X.shape[1]), X.shape[1])
    expected = [literal.project(x, mean, u) for x in X]
    same("a", code.project(X, mean, u), expected, atol=1e-10 * scale)


@set_title("the reconstruction is equation 3 with as many terms as coefficients")
@given(sizes, sizes, st.integers(0, 2), scales, generators)
def test_reconstruction_matches_equation_3(code, n, r, unused_count, scale, rng):
    """With r coefficients, use the first r components. Add the mean back."""
    pixel_count = r + unused_count + 1
    a = scale * rng.normal(size=(n, r))
    mean = scale * rng.uniform(-10, 10, pixel_count)
    u = make_orthonormal_rows(rng, r + unused_count, pixel_count)
    expected = [literal.reconstruct(row, mean, u) for row in a]
    same("y", code.reconstruct(a, mean, u), expected, atol=1e-10 * scale)


@set_title("the mean squared residual equals the discarded eigenvalues")
@given(spectra)
def test_mean_squared_residual_equals_discarded_eigenvalues(code, X):
    """This test combines three functions: fix the failures above first."""
    mean = X.mean(axis=0)
    eigenvalues, u, total = code.principal_components(X - mean, 1)
    residual = code.reconstruct(code.project(X, mean, u), mean, u) - X
    same("Σ (y - x)² / (n - 1)", np.sum(residual**2) / (len(X) - 1), total - eigenvalues[0])


@set_title("r is the percentage of the total in the first eigenvalues")
@given(sizes, st.integers(0, 2), scales, generators)
def test_reconstruction_quality_is_cumulative_percentage_of_total(
    code, r, discarded_count, scale, rng
):
    """R is a cumulative sum, in percent of the given `total`. That may be 1e-34: add no epsilon."""
    eigenvalues = scale**2 * np.sort(rng.random(r + discarded_count))[::-1]
    expected = [literal.reconstruction_quality(eigenvalues, k) for k in range(1, r + 1)]
    same("R", code.reconstruction_quality(eigenvalues[:r], eigenvalues.sum()), expected)


@set_title("e is equation 6 over the pixels that are there")
@given(spectra, scales, generators)
def test_reconstruction_error_matches_equation_6_and_ignores_nan(code, X, scale, rng):
    """E is in percent of Σ x, per spectrum. Exclude the pixels where x is NaN from both sums.

    A flux may be 1e-17, so add no epsilon.
    """
    # Noise can make a flux negative, and a flux of 0 is not a missing pixel.
    X = scale * np.column_stack([X, np.zeros(len(X)), -rng.random(len(X))])
    Y = X + scale * rng.normal(size=X.shape)
    missing_columns = rng.integers(X.shape[1] - 2, size=len(X))
    X[np.arange(len(X)), missing_columns] = np.nan
    expected = []
    for x, y in zip(X, Y):
        is_valid = ~np.isnan(x)
        expected.append(literal.reconstruction_error(x[is_valid], y[is_valid]))
    same("E", code.reconstruction_error(X, Y), expected)


@set_title("with no gaps and no prior the fit is the dot product")
@given(centered_spectra, sizes, generators)
def test_incomplete_projection_without_gaps_or_prior_is_dot_product(code, centered, count, rng):
    """With w = 1 and orthonormal u, the matrix of the normal equations is the identity."""
    u = make_orthonormal_rows(rng, min(count, centered.shape[1]), centered.shape[1])
    a = code.project_incomplete(centered, np.ones(centered.shape), u, np.zeros(len(u)))
    same("a", a, centered @ u.T)


@set_title("with any weights and prior the fit is penalised least squares")
@given(spectra, sizes, scales, generators)
def test_incomplete_projection_is_regularized_least_squares(code, X, count, scale, rng):
    """Each spectrum has its own w, once on each side of the equations. prior is a diagonal term.

    w and prior are in units of 1 / flux², of any magnitude, so add no epsilon.
    """
    weights = np.where(rng.random(X.shape) < 0.7, rng.uniform(0, 50, X.shape), 0)
    u = rng.normal(size=(count, X.shape[1]))
    prior = rng.uniform(0.1, 2, count)
    expected = []
    for x, sqrt_weight in zip(X, np.sqrt(weights)):
        # The prior is equivalent to `count` extra observations of 0.
        design = np.vstack([(sqrt_weight * u).T, np.diag(np.sqrt(prior))])
        observations = np.concatenate([sqrt_weight * x, np.zeros(count)])
        expected.append(np.linalg.lstsq(design, observations)[0])
    a = code.project_incomplete(scale * X, weights / scale**2, u, prior / scale**2)
    same("a", a, scale * np.array(expected), atol=1e-8 * scale)


@set_title("no nested loops run over spectra and pixels")
def test_components_and_projection_are_vectorized(code):
    """A sum of products is a matrix product: tutorial 3 replaces three loops by one `@`."""
    pixel_count = 40
    few = np.random.default_rng(0).normal(size=(50, pixel_count)) * 0.7 ** np.arange(pixel_count)
    few -= few.mean(axis=0)
    many = np.tile(few, (5, 1))  # the same components, so an iterative solver does the same work
    limit = (len(many) - len(few)) * pixel_count - 1  # under one line for each added flux value
    quantity = "the number of extra lines of Python that {} executes for 200 more spectra"

    line_count, (_, u, _) = count_extra_lines(code.principal_components, (few, 2), (many, 2))
    at_most(quantity.format("principal_components"), line_count, limit)
    expected_u = pca.principal_components(many, 2).u
    same("u", u, expected_u, atol=1e-7)

    basis = np.ones(pixel_count), expected_u
    line_count, a = count_extra_lines(code.project, (few, *basis), (many, *basis))
    at_most(quantity.format("project"), line_count, limit)
    same("a", a, pca.project(many, *basis))
