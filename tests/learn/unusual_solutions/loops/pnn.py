"""Correct, with a list of tuples as the weights, and loops wherever they are allowed."""

import math
from bisect import bisect

import numpy as np


def pattern_weights(patterns):
    return [(pattern, float(pattern @ pattern)) for pattern in patterns]


def squared_distances(X, weights):
    norms = np.linalg.norm(X, axis=1) ** 2
    return np.transpose([norms - 2 * X @ pattern + norm for pattern, norm in weights])


def pattern_layer(distance2, sigma):
    return [[math.exp((min(row) - d) / 2 / sigma / sigma) for d in row] for row in distance2]


def summation_layer(P, omega, starts):
    S = np.zeros((len(P), len(starts)))
    for sample, row in enumerate(P):
        for index, value in enumerate(row):
            S[sample, bisect(starts, index) - 1] += omega[index] * value
    return S


def output_layer(S):
    return [max(range(len(row)), key=row.__getitem__) for row in S]


def posterior(S, priors):
    return [row * priors / math.fsum(row * priors) for row in S]


def nadaraya_watson(P, omega, y):
    return [sum(w * y_i for w, y_i in zip(omega * row, y)) / (omega @ row) for row in P]
