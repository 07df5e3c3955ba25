"""Principal components analysis: Bailer-Jones, Irwin & von Hippel (1998), section 5.

The components u_k are the unit eigenvectors of the covariance matrix S of the spectra, in order of
decreasing eigenvalue λ_k. With x̄ the mean of the n spectra and r of the N components kept:

    S   = Σ (x - x̄)(x - x̄)ᵀ / (n - 1)          covariance matrix, section 5.1
    a_k = u_k · (x - x̄)                       admixture coefficients, section 5.2
    y   = x̄ + Σ_{k<=r} a_k u_k                 reduced reconstruction, eq. 3
    R   = 100% Σ_{k<=r} λ_k / Σ_{k<=N} λ_k     explained variance, eq. 5
    E   = 100% Σ_i |y_i - x_i| / Σ_i x_i       error of one reconstruction, eq. 6
"""

from typing import NamedTuple

import numpy as np

from .arrays import FloatArray
from .kernels import compute_weighted_projections, leading_eigenpairs, sum_weighted_outer_products


class Components(NamedTuple):
    """The first r principal components of spectra with N pixels."""

    eigenvalues: FloatArray  # (r,): λ, the variance along each component
    u: FloatArray  # (r, N)
    total: float  # the sum of all N eigenvalues


def principal_components(centred: FloatArray, count: int) -> Components:
    """Compute the leading principal components of zero-mean spectra.

    Parameters
    ----------
    centred : ndarray of shape (n, N)
    count : int
        r, the number of components.

    Returns
    -------
    Components
    """
    n, N = centred.shape
    if n >= N:
        return components_of(compute_covariance(centred, n), count)
    # With fewer spectra than pixels, the smaller Gram matrix has the same eigenvalues, and
    # centred.T maps its eigenvectors onto those of S. Dividing them by √λ would fail where λ is 0,
    # so a QR decomposition normalizes them.
    gram_matrix = compute_covariance(centred.T, n)  # (n, n)
    gram_components = components_of(gram_matrix, count)
    u = np.linalg.qr(centred.T @ gram_components.u.T).Q.T
    return gram_components._replace(u=normalize_signs(u))


def compute_covariance(centred: FloatArray, n: int) -> FloatArray:
    """Compute S. It is a sum over the spectra, so the results for blocks of rows add up to it.

    Parameters
    ----------
    centred : ndarray of shape (n or fewer, N)
    n : int
        The number of spectra in all blocks.

    Returns
    -------
    S : ndarray of shape (N, N)
    """
    S: FloatArray = centred.T @ centred / (n - 1)  # section 5.1
    return S


def components_of(S: FloatArray, count: int) -> Components:
    """Solve S u = λ u for the largest eigenvalues of a covariance matrix.

    Parameters
    ----------
    S : ndarray of shape (N, N)
    count : int
        r, the number of components.

    Returns
    -------
    Components
    """
    eigenvalues, eigenvectors = leading_eigenpairs(S, count)
    eigenvalues = np.maximum(eigenvalues, 0)  # rounding can make a zero variance negative
    return Components(eigenvalues, normalize_signs(eigenvectors.T), total=float(S.trace()))


def normalize_signs(u: FloatArray) -> FloatArray:
    """Make the largest element of each row of u (r, N) positive: -u is an eigenvector too."""
    largest_elements = u[np.arange(len(u)), np.abs(u).argmax(axis=1)]
    return np.ascontiguousarray(u * np.sign(largest_elements)[:, None])


def project(x: FloatArray, mean: FloatArray, u: FloatArray) -> FloatArray:
    """Compute the admixture coefficients of spectra.

    Parameters
    ----------
    x : ndarray of shape (n, N)
    mean : ndarray of shape (N,)
    u : ndarray of shape (r, N)

    Returns
    -------
    a : ndarray of shape (n, r)
    """
    a: FloatArray = (x - mean) @ u.T  # section 5.2
    return a


def reconstruct(a: FloatArray, mean: FloatArray, u: FloatArray) -> FloatArray:
    """Reconstruct spectra from their first r coefficients.

    Parameters
    ----------
    a : ndarray of shape (n, r)
    mean : ndarray of shape (N,)
    u : ndarray of shape (r or more, N)

    Returns
    -------
    y : ndarray of shape (n, N)
    """
    r = a.shape[1]
    y: FloatArray = mean + a @ u[:r]  # eq. 3
    return y


def reconstruction_quality(eigenvalues: FloatArray, total: float) -> FloatArray:
    """Compute R, in percent, for 1, 2, ..., r components.

    Parameters
    ----------
    eigenvalues : ndarray of shape (r,)
    total : float
        The sum of all N eigenvalues.

    Returns
    -------
    ndarray of shape (r,)
    """
    return 100 * np.cumsum(eigenvalues) / total  # eq. 5


def reconstruction_error(x: FloatArray, y: FloatArray) -> FloatArray:
    """Compute E, in percent. It is relative to Σ x, so it is meaningless for centered spectra.

    Parameters
    ----------
    x, y : ndarray of shape (..., N)
        The spectra and their reconstructions. NaN pixels are ignored.

    Returns
    -------
    E : ndarray of shape (...,)
    """
    E: FloatArray = 100 * np.nansum(np.abs(y - x), axis=-1) / np.nansum(x, axis=-1)  # eq. 6
    return E


def project_incomplete(
    centred: FloatArray, weights: FloatArray, u: FloatArray, prior: FloatArray
) -> FloatArray:
    """Compute the coefficients of zero-mean spectra with weighted or missing pixels.

    Over part of a spectrum the components are not orthogonal, so a dot product is incorrect.
    Weighted least squares ("gappy PCA") minimizes  Σ_i w_i (x_i - a · u_i)² + Σ_k prior_k a_k²,
    where u_i (r,) is pixel i of every component. Its normal equations are

        (Σ_i w_i u_i u_iᵀ + diag(prior)) a = Σ_i w_i x_i u_i

    With w = 1 / noise² and prior = 1 / λ, this is probabilistic PCA.

    Parameters
    ----------
    centred : ndarray of shape (n, N)
    weights : ndarray of shape (n, N)
        w, which is 0 for a missing pixel. `kernels.expand_weights` lists the compact shapes.
    u : ndarray of shape (r, N)
    prior : ndarray of shape (r,) or (n, r)

    Returns
    -------
    a : ndarray of shape (n, r)
    """
    lhs = sum_weighted_outer_products(weights, u)  # (n, r, r): Σ_i w_i u_i u_iᵀ
    diagonal = np.arange(len(u))
    lhs[:, diagonal, diagonal] += prior
    rhs = compute_weighted_projections(weights, centred, u)  # (n, r): Σ_i w_i x_i u_i
    a = np.linalg.solve(lhs, rhs[:, :, None])  # solve takes and returns column vectors: (n, r, 1)
    return a[:, :, 0]
