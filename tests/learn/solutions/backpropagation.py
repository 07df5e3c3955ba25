"""A reference solution to assignments/backpropagation.py, in a student's style."""

import numpy as np

from minispec.learn.mlp import flatten_layers, layers


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def sigmoid_derivative(a):
    return a * (1 - a)


def squared(z, t, sample_weight):
    return (sample_weight * (z - t) ** 2).sum(axis=(1, 2)) / 2, sample_weight * (z - t)


def forward(parameters, x, f):
    activations = [x]
    for l, (W, b) in enumerate(parameters):
        z = W @ activations[l] + b
        if l < len(parameters) - 1:
            z = f(z)
        activations.append(z)
    return activations


def backward(parameters, activations, delta, derivative):
    gradients = []
    for l in reversed(range(len(parameters))):
        W, _ = parameters[l]
        a = activations[l]
        gradients.append((delta @ a.mT, delta.sum(axis=2, keepdims=True)))
        delta = (W.mT @ delta) * derivative(a)
    return gradients[::-1]


class Momentum:
    def __init__(self, gain, momentum):
        self.gain = gain
        self.momentum = momentum
        self.velocity = 0

    def step(self, g):
        self.velocity = -self.gain * g + self.momentum * self.velocity
        return self.velocity


def train(network, weights, steps, optimizer, iterations):
    weights = weights.copy()
    f, derivative = network.activation
    errors = []
    for _ in range(iterations):
        x, t, sample_weight = next(steps)
        parameters = layers(network, weights)
        activations = forward(parameters, x, f)
        error, delta = network.loss(activations[-1], t, sample_weight)
        g = flatten_layers(backward(parameters, activations, delta, derivative))
        weights += optimizer.step(g)
        errors.append(error)
    return weights, np.array(errors)
