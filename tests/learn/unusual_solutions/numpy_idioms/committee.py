"""Correct, with 256-bit seeds, ufunc methods and partial functions."""

from functools import partial
from hashlib import sha256

import numpy as np

mean_vote = partial(np.average, axis=0)


def member_seeds(seed, members):
    digests = (sha256(f"{seed} {l}".encode()).digest() for l in range(1, members))
    return (seed, *map(int.from_bytes, digests))


def internal_error(votes):
    return np.linalg.norm(votes - mean_vote(votes), axis=0) / np.sqrt(len(votes) - 1)


def sigma_68(residuals):
    return np.ptp(np.quantile(residuals, [0.16, 0.84])) / 2


def sigma_68_error(residuals):
    return np.sqrt(sigma_68(residuals) ** 2 / 2 / residuals.size)


def log_softmax(z):
    return z - np.logaddexp.reduce(z, axis=1, keepdims=True)


def cross_entropy(z, t, sample_weight):
    log_p = log_softmax(z)
    return -np.einsum("mks,ks->m", sample_weight * log_p, t), (np.exp(log_p) - t) * sample_weight


def class_probabilities(votes):
    return np.exp(log_softmax(np.log(mean_vote(votes))))


def confusion_matrix(true, predicted, classes):
    return np.equal.outer(classes, true).astype(float) @ np.equal.outer(predicted, classes)
