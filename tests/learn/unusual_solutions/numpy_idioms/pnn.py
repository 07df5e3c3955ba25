"""Correct, with an object as the weights, distances in chunks, and sums of logarithms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass
class pattern_weights:
    patterns: np.ndarray
    step: int = 16  # samples in a chunk

    @cached_property
    def center(self):
        return self.patterns.mean(axis=0)


def squared_distances(X, weights):
    p = weights.patterns - weights.center
    chunks = np.split(X - weights.center, range(weights.step, len(X), weights.step))
    distance2 = [np.add.outer(np.vecdot(x, x), np.vecdot(p, p)) - 2 * x @ p.T for x in chunks]
    return np.vstack(distance2).clip(0)


def pattern_layer(distance2, sigma):
    log_P = distance2 / (-2 * sigma**2)
    return np.exp(log_P - log_P.max(axis=-1, keepdims=True))


def summation_layer(P, omega, starts):
    return np.add.reduceat(P * omega, starts, axis=1)


def output_layer(S):
    return np.argsort(-S)[:, 0].astype(np.uint8)


def posterior(S, priors):
    log_joint = np.log(S) + np.log(priors)
    return np.exp(log_joint - np.logaddexp.reduce(log_joint, axis=1)[:, None])


def nadaraya_watson(P, omega, y):
    return (np.einsum("sp,p,p...->s...", P, omega, y).T / (P @ omega)).T
