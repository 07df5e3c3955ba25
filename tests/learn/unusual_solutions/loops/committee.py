"""Correct, with NumPy's global generator and the standard library's statistics."""

import math
import statistics
from collections import Counter

import numpy as np


def member_seeds(seed, members):
    np.random.seed(seed)  # noqa: NPY002
    return [seed] + [np.random.randint(2**31) for _ in range(members - 1)]  # noqa: NPY002


def mean_vote(votes):
    return (sum(votes) / len(votes)).tolist()


def internal_error(votes):
    return np.apply_along_axis(statistics.stdev, 0, votes)


def sigma_68(residuals):
    percentiles = statistics.quantiles(residuals, n=100, method="inclusive")
    return (percentiles[83] - percentiles[15]) / 2


def sigma_68_error(residuals):
    return sigma_68(residuals) * (2 * len(residuals)) ** -0.5


def log_softmax(z):
    log_p = np.empty(z.shape)
    for member, sample in np.ndindex(z.shape[0], z.shape[2]):
        shifted = z[member, :, sample] - max(z[member, :, sample])
        log_p[member, :, sample] = shifted - math.log(sum(map(math.exp, shifted)))
    return log_p


def cross_entropy(z, t, sample_weight):
    log_p = log_softmax(z)
    errors = [-terms.sum() for terms in log_p * t * sample_weight]
    return errors, np.exp(log_p) * sample_weight - t * sample_weight


def class_probabilities(votes):
    return [[value / sum(row) for value in row] for row in sum(votes)]


def confusion_matrix(true, predicted, classes):
    counts = Counter(zip(true, predicted))
    return [[counts[row, column] for column in classes] for row in classes]
