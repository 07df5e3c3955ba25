"""A reference solution to assignments/committee.py, in a student's style."""

import numpy as np


def member_seeds(seed, members):
    return [seed, *np.random.default_rng(seed).integers(2**62, size=members - 1)]


def mean_vote(votes):
    return np.mean(votes, axis=0)


def internal_error(votes):
    return np.std(votes, axis=0, ddof=1)


def sigma_68(residuals):
    return (np.percentile(residuals, 84) - np.percentile(residuals, 16)) / 2


def sigma_68_error(residuals):
    return sigma_68(residuals) / np.sqrt(2 * len(residuals))


def log_softmax(z):
    z = z - z.max(axis=1, keepdims=True)
    return z - np.log(np.exp(z).sum(axis=1, keepdims=True))


def cross_entropy(z, t, sample_weight):
    log_p = log_softmax(z)
    return -np.sum(sample_weight * t * log_p, axis=(1, 2)), sample_weight * (np.exp(log_p) - t)


def class_probabilities(votes):
    total = votes.sum(axis=0)
    return total / total.sum(axis=1)[:, None]


def confusion_matrix(true, predicted, classes):
    return np.array([[np.sum((true == i) & (predicted == j)) for j in classes] for i in classes])
