"""Principal components. Replace each `raise`, then run:  python assignments/mark.py pca

Spectra are rows: n of them, with N pixels. u contains r components, also as rows. No function may
modify its arguments. A flux may be 1e-17 or 1e6, so never add an epsilon to avoid a division by 0.
The equations are numbered as in Bailer-Jones et al. (1998).

Vectorize `principal_components` and `project`, which the last assignment runs on real spectra:
nested Python loops over the spectra and the pixels fail.
"""

import numpy as np


def principal_components(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Of zero-mean spectra (n, N): the first λ (count,) and u (count, N), and the sum of all λ.

    They solve S u = λ u for the covariance S, which divides by n - 1. The λ are in descending
    order, and none is negative, even by rounding. The u are orthonormal, even where λ is 0, and in
    each the element of largest magnitude is positive. `count` is at most min(n, N).

    `np.linalg.eigh` is allowed: check its sort order, and whether it returns rows or columns.
    """
    raise NotImplementedError


def project(x: np.ndarray, mean: np.ndarray, u: np.ndarray) -> np.ndarray:
    """The admixture coefficients (n, r):  a_k = u_k · (x - x̄)."""
    raise NotImplementedError


def reconstruct(a: np.ndarray, mean: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Eq. 3, (n, N):  y = x̄ + Σ_k a_k u_k.  There may be fewer coefficients than components."""
    raise NotImplementedError


def reconstruction_quality(eigenvalues: np.ndarray, total: float) -> np.ndarray:
    """Eq. 5 for r = 1, 2, ...: the sum of the first r eigenvalues, in percent of `total`."""
    raise NotImplementedError


def reconstruction_error(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Eq. 6, (n,):  E = 100 Σ_i |y_i - x_i| / Σ_i x_i,  over the pixels where x is not NaN."""
    raise NotImplementedError


def project_incomplete(
    centred: np.ndarray, weights: np.ndarray, u: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """For each spectrum, the a that minimize  Σ_i w_i (x_i - Σ_k a_k u_ki)² + Σ_k prior_k a_k².

    The result is (n, r). `centred` is (n, N) and has no NaN; `weights` is (n, N), with 0 for a
    missing pixel; `prior` is (r,). Set the derivative with respect to each a_k to zero, on paper:
    that gives r linear equations for `np.linalg.solve`.
    """
    raise NotImplementedError
