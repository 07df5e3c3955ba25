"""A reference solution to assignments/classifier.py, in a student's style."""

from itertools import repeat
from typing import NamedTuple

import backpropagation
import committee
import numpy as np
import pca

from minispec.learn.activations import Activation
from minispec.learn.mlp import Batch, Network, initial_weights, layers


class Hyperparameters(NamedTuple):
    component_count: int
    hidden: tuple[int, ...]
    seeds: list[int]
    gain: float
    momentum: float
    iterations: int


def extract_features(X_train, X_test, count):
    mean = X_train.mean(axis=0)
    eigenvalues, u, _ = pca.principal_components(X_train - mean, count)
    scale = np.sqrt(eigenvalues.mean())
    return pca.project(X_train, mean, u) / scale, pca.project(X_test, mean, u) / scale


def predict_linear(A_train, y_train, A_test):
    design = np.column_stack([A_train, np.ones(len(A_train))])
    coefficients = np.linalg.lstsq(design, y_train)[0]
    return A_test @ coefficients[:-1] + coefficients[-1]


def train_committee(A, t, hyperparameters):
    n, r = A.shape
    activation = Activation(backpropagation.sigmoid, backpropagation.sigmoid_derivative)
    network = Network((r, *hyperparameters.hidden, 1), activation, backpropagation.squared)
    weights = initial_weights(network, hyperparameters.seeds)
    steps = repeat(Batch(A.T, t[None], np.full((1, 1, n), 1 / n)))
    optimizer = backpropagation.Momentum(hyperparameters.gain, hyperparameters.momentum)
    iterations = hyperparameters.iterations
    weights, _ = backpropagation.train(network, weights, steps, optimizer, iterations)
    return network, weights


def compute_votes(network, weights, A):
    activations = backpropagation.forward(layers(network, weights), A.T, network.activation.f)
    return activations[-1][:, 0]


def classify(X_train, y_train, X_test, hyperparameters):
    A_train, A_test = extract_features(X_train, X_test, hyperparameters.component_count)
    t = (y_train - y_train.mean()) / y_train.std()
    network, weights = train_committee(A_train, t, hyperparameters)
    return compute_votes(network, weights, A_test) * y_train.std() + y_train.mean()


def score_votes(votes, y):
    residuals = committee.mean_vote(votes) - y
    sigma_int = committee.internal_error(votes).mean()
    return committee.sigma_68(residuals), committee.sigma_68_error(residuals), sigma_int


def choose_hyperparameters():
    return Hyperparameters(25, (5, 5), committee.member_seeds(0, 10), 0.2, 0.9, 1000)
