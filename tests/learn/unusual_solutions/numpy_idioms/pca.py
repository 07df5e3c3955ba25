"""Correct, with an SVD, einsum, masked arrays and a pseudoinverse."""

import numpy as np


def principal_components(centred, count):
    _, singular_values, u = np.linalg.svd(centred, full_matrices=False)
    signs = np.where(u.max(axis=1) > -u.min(axis=1), 1, -1)
    variances = singular_values**2 / (len(centred) - 1)
    return variances[:count], (signs * u.T).T[:count], centred.var(axis=0, ddof=1).sum()


def project(x, mean, u):
    return np.einsum("ni,ki->nk", x, u, optimize=True) - u @ mean


def reconstruct(a, mean, u):
    return np.pad(a, [(0, 0), (0, len(u) - a.shape[1])]) @ u + mean


def reconstruction_quality(eigenvalues, total):
    return np.tri(len(eigenvalues)) @ (eigenvalues / total) * 100


def reconstruction_error(x, y):
    x = np.ma.masked_invalid(x)
    return 100 * abs(x - y).mean(axis=1) / x.mean(axis=1)


def project_incomplete(centred, weights, u, prior):
    lhs = np.einsum("ni,ki,li->nkl", weights, u, u) + prior * np.eye(len(u))
    return np.matvec(np.linalg.pinv(lhs, hermitian=True), (weights * centred) @ u.T)
