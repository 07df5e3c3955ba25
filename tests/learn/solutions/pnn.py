"""A reference solution to assignments/pnn.py, in a student's style."""

import numpy as np


def pattern_weights(patterns):
    return patterns, (patterns**2).sum(axis=1)


def squared_distances(X, weights):
    patterns, squared_norms = weights
    return (X**2).sum(axis=1)[:, None] + squared_norms - 2 * X @ patterns.T


def pattern_layer(distance2, sigma):
    distance2 = distance2 - distance2.min(axis=1)[:, None]
    return np.exp(-distance2 / (2 * sigma**2))


def summation_layer(P, omega, starts):
    ends = [*starts[1:], len(omega)]
    return np.column_stack([P[:, i:j] @ omega[i:j] for i, j in zip(starts, ends)])


def output_layer(S):
    return np.argmax(S, axis=1)


def posterior(S, priors):
    return S * priors / (S @ priors)[:, None]


def nadaraya_watson(P, omega, y):
    weights = P * omega
    return weights / weights.sum(axis=1)[:, None] @ y
