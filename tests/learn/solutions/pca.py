"""A reference solution to assignments/pca.py, in a student's style."""

import numpy as np


def principal_components(centred, count):
    S = centred.T @ centred / (len(centred) - 1)
    eigenvalues, eigenvectors = np.linalg.eigh(S)
    eigenvalues = np.maximum(eigenvalues[::-1], 0)
    u = eigenvectors.T[::-1][:count]
    for row in u:
        row *= np.sign(row[np.abs(row).argmax()])
    return eigenvalues[:count], u, eigenvalues.sum()


def project(x, mean, u):
    return (x - mean) @ u.T


def reconstruct(a, mean, u):
    return mean + a @ u[: a.shape[1]]


def reconstruction_quality(eigenvalues, total):
    return 100 * np.cumsum(eigenvalues) / total


def reconstruction_error(x, y):
    return 100 * np.nansum(abs(y - x), axis=1) / np.nansum(x, axis=1)


def project_incomplete(centred, weights, u, prior):
    a = []
    for x, w in zip(centred, weights):
        a.append(np.linalg.solve((w * u) @ u.T + np.diag(prior), u @ (w * x)))
    return np.array(a)
