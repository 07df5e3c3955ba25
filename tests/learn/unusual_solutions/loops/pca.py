"""Correct, with a Jacobi eigensolver, loops wherever they are allowed, and lists as results."""

import math
from itertools import combinations

import numpy as np

np.seterr(all="raise")


def diagonalize(S):
    vectors = np.eye(len(S))
    for _ in range(20):
        if np.abs(np.triu(S, 1)).max() <= 1e-15 * S.trace():
            break
        for i, j in combinations(range(len(S)), 2):
            angle = math.atan2(2 * S[i, j], S[i, i] - S[j, j]) / 2
            angle -= round(angle / (math.pi / 2)) * math.pi / 2
            cosine, sine = math.cos(angle), math.sin(angle)
            rotation = np.array([[cosine, sine], [-sine, cosine]])
            S[[i, j]] = rotation @ S[[i, j]]
            S[:, [i, j]] = S[:, [i, j]] @ rotation.T
            vectors[[i, j]] = rotation @ vectors[[i, j]]
    return S.diagonal(), vectors.T


def principal_components(spectra, r):
    S = sum(np.outer(x, x) for x in spectra) / (len(spectra) - 1)
    total = S.trace()
    values, vectors = diagonalize(S) if len(S) <= 4 else np.linalg.eigh(S)
    pairs = sorted(zip(values, vectors.T), key=lambda pair: -pair[0])[:r]
    u = [list(vector if max(vector, key=abs) > 0 else -vector) for _, vector in pairs]
    return [[max(value, 0) for value, _ in pairs], u, total]


def project(x, mean, u):
    return [np.dot(u, row - mean) for row in x]


def reconstruct(a, mean, u):
    return [mean + sum(a_k * np.array(u_k) for a_k, u_k in zip(row, u)) for row in a]


def reconstruction_quality(eigenvalues, total):
    return [100 * math.fsum(eigenvalues[: k + 1]) / total for k in range(len(eigenvalues))]


def reconstruction_error(x, y):
    errors = []
    for spectrum, reconstruction in zip(x, y):
        pairs = [(a, b) for a, b in zip(spectrum, reconstruction) if not math.isnan(a)]
        errors.append(100 * sum(abs(b - a) for a, b in pairs) / sum(a for a, _ in pairs))
    return errors


def project_incomplete(centred, weights, u, prior):
    a = np.empty((len(centred), len(u)))
    for index, (x, w) in enumerate(zip(centred, weights)):
        pixels = np.flatnonzero(w)
        lhs = sum((w[i] * np.outer(u[:, i], u[:, i]) for i in pixels), np.diag(prior))
        a[index] = np.linalg.inv(lhs) @ (u[:, pixels] @ (w * x)[pixels])
    return a
