"""Correct, with einsum, a closure as the optimizer, and imports inside a function."""

from itertools import islice
from types import SimpleNamespace

import numpy as np


def sigmoid(z):
    return np.exp(-np.logaddexp(0, -z))


sigmoid_derivative = np.polynomial.Polynomial([0, 1, -1])


def squared(z, t, sample_weight):
    delta = sample_weight * (z - t)
    return np.einsum("mos,mos->m", delta, z - t) / 2, delta


def forward(parameters, x, f):
    activations = [x]
    for depth, (W, b) in enumerate(parameters, 1):
        z = np.einsum("...ui,...is->...us", W, activations[-1]) + b
        activations += [z if depth == len(parameters) else f(z)]
    return activations


def backward(parameters, activations, delta, derivative):
    deltas = [delta]
    for (W, _), a in zip(parameters[:0:-1], activations[-2:0:-1]):
        deltas.insert(0, np.einsum("mui,mus->mis", W, deltas[0]) * derivative(a))
    pairs = zip(deltas, activations)
    return [(np.einsum("...us,...is->...ui", d, a), d.sum(-1, keepdims=True)) for d, a in pairs]


def Momentum(gain, momentum):
    velocity = 0

    def step(g):
        nonlocal velocity
        velocity = momentum * velocity + g
        return -gain * velocity

    return SimpleNamespace(step=step)


def train(network, weights, steps, optimizer, iterations):
    import minispec

    mlp = minispec.learn.mlp
    f, derivative = network._asdict()["activation"]
    weights = np.array(weights)
    parameters = mlp.layers(network, weights)  # views, which follow the updates
    errors = np.empty((iterations, len(weights)))
    for step, (x, t, sample_weight) in enumerate(islice(steps, iterations)):
        activations = forward(parameters, x, f)
        errors[step], delta = network.loss(activations[-1], t, sample_weight)
        gradients = backward(parameters, activations, delta, derivative)
        weights += optimizer.step(mlp.flatten_layers(mlp.Layer(*pair) for pair in gradients))
    return weights, errors
