"""Performance optimizations. The mathematics can be read without opening this file.

Each public function's docstring begins with the one-line expression that it equals, to rounding.
tests/learn/test_kernels.py evaluates that line and compares. docs/speed.md gives the speedup from
each optimization.
"""

import math
from collections.abc import Iterator

import numpy as np

from .arrays import FloatArray, IndexArray

# Principal components: pca.py

LANCZOS_BLOCK_SIZE = 8  # vectors; fewer need a smaller basis, but BLAS is slower on them
MIN_LANCZOS_SIZE = 130  # of S, below which the full eigensolver is faster
RESIDUAL_TOLERANCE = 30  # of |S u - λ u|, in units of machine epsilon times the largest λ
STALLED_RESIDUAL = 1e-3  # relative to λ; eigenvalues that converge this slowly are those of noise


def leading_eigenpairs(S: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """[part[..., ::-1][..., :count] for part in np.linalg.eigh(S)]

    Block Lanczos (Golub & Underwood 1977): repeated multiplication by S rotates a block of vectors
    B towards the leading eigenvectors. So extend a basis of S B, S² B, ... and solve the
    eigenproblem projected onto it (Rayleigh-Ritz), until S u = λ u holds to rounding error. If that
    needs a basis of over half the size of S, use the full eigensolver.

    Parameters
    ----------
    S : ndarray of shape (N, N)
        A covariance matrix.
    count : int
        The number of eigenpairs.

    Returns
    -------
    eigenvalues : ndarray of shape (count,)
        The largest, in decreasing order.
    eigenvectors : ndarray of shape (N, count)
        Their signs may differ from those of `np.linalg.eigh`.
    """
    # The basis that spectra typically need. It grows with the number of digits.
    required_size = (count + LANCZOS_BLOCK_SIZE - 1) * S.itemsize // 2
    max_size = len(S) // 2
    if len(S) < MIN_LANCZOS_SIZE or required_size > 0.8 * max_size or not S.any():
        return _solve_full_eigenproblem(S, count)
    for basis, S_basis in _iterate_krylov_bases(S, max_size):
        if len(basis) < required_size:
            continue
        eigenvalues, rotation = _solve_full_eigenproblem(basis @ S_basis.T, count)
        u = basis.T @ rotation
        # Relative to the largest eigenvalue, so that no square underflows.
        ratios = eigenvalues / eigenvalues[0]
        residuals = np.linalg.norm(S_basis.T @ rotation / eigenvalues[0] - u * ratios, axis=0)
        tolerance = RESIDUAL_TOLERANCE * float(np.finfo(S.dtype).eps)
        if residuals.max() <= tolerance:
            if _has_block_of_ties(ratios, 10 * tolerance):
                break
            return eigenvalues, u
        is_stalled = residuals[-1] > max(STALLED_RESIDUAL * ratios[-1], 100 * tolerance)
        if is_stalled and len(basis) > max_size / 3:
            break
        required_size = min(len(basis) * 5 // 4, max_size)
    return _solve_full_eigenproblem(S, count)


def _solve_full_eigenproblem(S: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """Return the result of `leading_eigenpairs`, from a full eigendecomposition of S (N, N)."""
    eigenvalues, eigenvectors = np.linalg.eigh(S)  # in increasing order
    return eigenvalues[::-1][:count], np.ascontiguousarray(eigenvectors[:, ::-1][:, :count])


def _iterate_krylov_bases(S: FloatArray, max_size: int) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield orthonormal rows (size, N) that span S B, S² B, ..., and their product with S.

    B is random. Each step adds one block, until the size reaches `max_size`.
    """
    dtype: np.dtype = S.dtype  # float32 or float64
    basis = np.empty((max_size + LANCZOS_BLOCK_SIZE, len(S)), dtype)
    S_basis = np.empty_like(basis)
    rng = np.random.default_rng(0)
    block = rng.standard_normal((LANCZOS_BLOCK_SIZE, len(S)), dtype) @ S
    for start in range(0, max_size, LANCZOS_BLOCK_SIZE):
        end = start + LANCZOS_BLOCK_SIZE
        basis[start:end] = _orthonormalize(block, basis[:start], rng)
        block = basis[start:end] @ S
        S_basis[start:end] = block
        yield basis[:end], S_basis[:end]


def _orthonormalize(block: FloatArray, basis: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Make the rows of `block` orthonormal, and orthogonal to the orthonormal rows of `basis`."""
    eps = float(np.finfo(block.dtype).eps)
    block = block - block @ basis.T @ basis
    while True:
        block = np.linalg.qr(block.T).Q.T
        overlap = block @ basis.T  # normalizing amplified the rounding error
        block -= overlap @ basis
        if not np.vdot(overlap, overlap) > eps:  # the subtraction left the rows orthonormal
            return block
        # If S has a low rank, nothing may remain of a row. Noise then gives it a new direction.
        block += rng.uniform(-eps, eps, block.shape) / block.shape[1]


def _has_block_of_ties(eigenvalues: FloatArray, tolerance: float) -> bool:
    """Return whether the decreasing `eigenvalues` have a whole block of ties, and a later gap.

    Lanczos may find only one block of a repeated eigenvalue, and so return smaller ones too early.
    """
    gap_indices = np.flatnonzero(-np.diff(eigenvalues) > tolerance)
    before_last_gap = eigenvalues[: gap_indices.max(initial=-1) + 1]
    block_ends = before_last_gap[LANCZOS_BLOCK_SIZE - 1 :]
    block_starts = before_last_gap[: len(block_ends)]
    return bool((block_starts - block_ends <= tolerance).any())


def expand_weights(weights: FloatArray, pixel_count: int) -> FloatArray:
    """np.repeat(weights, pixel_count // weights.shape[1], axis=1)

    One weight for each pixel. If the weight is constant within equal blocks of adjacent pixels,
    `weights` may be (n, blocks). If all spectra have the same weights, it may have a single row.
    """
    block_count = weights.shape[1]
    if block_count == pixel_count:
        return weights
    return np.repeat(weights, pixel_count // block_count, axis=1)


def compute_weighted_projections(weights: FloatArray, x: FloatArray, u: FloatArray) -> FloatArray:
    """np.einsum("...i,...i,ki->...k", expand_weights(weights, u.shape[1]), x, u)

    Σ_i w_i x_i u_i (n, r), for spectra x (n, N) and components u (r, N).
    """
    projections: FloatArray = (expand_weights(weights, u.shape[1]) * x) @ u.T
    return projections


def sum_weighted_outer_products(weights: FloatArray, u: FloatArray) -> FloatArray:
    """np.einsum("ni,ji,ki->njk", expand_weights(weights, u.shape[1]), u, u)

    Σ_i w_i u_i u_iᵀ (n, r, r). The sum of u_i u_iᵀ within a block is the same for every spectrum,
    so it is computed once, and one matrix product applies all the weights.
    """
    n, block_count = weights.shape
    r, pixel_count = u.shape
    if n * pixel_count < block_count * r:  # few spectra: weighting u for each uses less memory
        sums: FloatArray = (expand_weights(weights, pixel_count)[:, None] * u) @ u.T
    else:
        blocks = u.reshape(r, block_count, -1).swapaxes(0, 1)  # (blocks, r, pixels per block)
        block_sums = blocks @ blocks.mT  # (blocks, r, r)
        sums = (weights @ block_sums.reshape(block_count, r * r)).reshape(n, r, r)
    return sums


# The probabilistic neural network: pnn.py


def gaussian(distance2: FloatArray, sigma: float) -> FloatArray:
    """np.exp(-distance2 / (2 * sigma**2))

    The result overwrites `distance2` if that is a float array. exp is slow near underflow, so the
    result has a lower bound: the square root of the smallest normal float, 1e-19 in float32.
    """
    exponent = np.asarray(distance2, np.result_type(distance2, 1.0))
    max_distance2 = -float(np.log(np.finfo(exponent.dtype).tiny)) * sigma**2
    np.minimum(exponent, max_distance2, out=exponent)
    if exponent.dtype == np.float64:  # without AVX-512, only float32 has a vectorized exp
        exponent *= -math.log2(math.e) / (2 * sigma**2)
        return np.exp2(exponent, out=exponent)  # its scalar routine is faster than that of exp
    exponent *= -1 / (2 * sigma**2)
    return np.exp(exponent, out=exponent)


def sum_by_class(terms: FloatArray, starts: IndexArray) -> FloatArray:
    """np.column_stack([block.sum(axis=1) for block in np.split(terms, starts[1:], axis=1)])

    The sums (samples, classes) of terms (samples, patterns), where class k begins at starts[k].
    """
    if len(starts) == terms.shape[1]:  # every class has exactly one pattern
        return terms
    return np.add.reduceat(terms, starts, axis=1)
