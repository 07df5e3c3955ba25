"""Correct, with a dataclass, a generator of plain tuples, and names imported from its siblings."""

from dataclasses import dataclass

import numpy as np
from backpropagation import Momentum, forward, sigmoid, sigmoid_derivative, squared, train
from committee import internal_error, mean_vote, member_seeds, sigma_68, sigma_68_error
from pca import principal_components, project

from minispec.learn.mlp import Network, initial_weights, layers


@dataclass
class Hyperparameters:
    component_count: int = 40
    hidden: tuple[int, ...] = (6, 6)
    seeds: tuple[int, ...] = member_seeds(2027, 5)
    gain: float = 0.1
    momentum: float = 0.97
    iterations: int = 600


choose_hyperparameters = Hyperparameters


def extract_features(X_train, X_test, count):
    mean = mean_vote(X_train)
    _, u, _ = principal_components(X_train - mean, count)
    A = project(np.vstack([X_train, X_test]), mean, u)
    return np.split(A / np.sqrt(A[: len(X_train)].var(axis=0, ddof=1).mean()), [len(X_train)])


def predict_linear(A_train, y_train, A_test):
    design = np.insert(A_train, 0, 1, axis=1)
    return np.insert(A_test, 0, 1, axis=1) @ np.linalg.solve(design.T @ design, y_train @ design)


def train_committee(A, t, settings):
    network = Network([A.shape[1], *settings.hidden, 1], (sigmoid, sigmoid_derivative))
    network = network._replace(loss=squared)
    steps = ((A.T, t, 1 / len(t)) for _ in range(settings.iterations))
    optimizer = Momentum(settings.gain, settings.momentum)
    weights = initial_weights(network, iter(settings.seeds))
    return network, train(network, weights, steps, optimizer, settings.iterations)[0]


def compute_votes(network, weights, A):
    *_, z = forward(layers(network, weights), A.T, network.activation[0])
    return z.squeeze(axis=1)


def classify(X_train, y_train, X_test, settings):
    A_train, A_test = extract_features(X_train, X_test, settings.component_count)
    centered = y_train - y_train.mean()
    trained = train_committee(A_train, centered / centered.std(), settings)
    return y_train.mean() + centered.std() * compute_votes(*trained, A_test)


def score_votes(votes, y):
    residuals = mean_vote(votes - y)
    return np.array([sigma_68(residuals), sigma_68_error(residuals), internal_error(votes).mean()])
