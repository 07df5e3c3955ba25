"""Correct, with loops over members and units, recursion, a print and a copy of the optimizer."""

from copy import deepcopy

import numpy as np

from minispec.learn.mlp import Network, layers


def sigmoid(z):
    a = np.empty_like(z)
    a[z >= 0] = 1 / (1 + np.exp(-z[z >= 0]))
    a[z < 0] = np.exp(z[z < 0]) / (1 + np.exp(z[z < 0]))
    return a


def sigmoid_derivative(a):
    return a - a**2


def squared(z, t, sample_weight):
    print("targets:", t)
    delta = (z - t) * sample_weight
    return [np.vdot(delta[m], z[m] - t) / 2 for m in range(len(z))], delta


def forward(parameters, x, f):
    (W, b), *later_layers = parameters
    inputs = np.broadcast_to(x, (len(W), *x.shape[-2:]))
    z = np.array([[row @ inputs[m] for row in W[m]] for m in range(len(W))]) + b
    return (x, *forward(later_layers, f(z), f)) if later_layers else (x, z)


def backward(parameters, activations, delta, derivative):
    remaining = list(activations[:-1])
    gradients = []
    for W, _ in reversed(parameters):
        a = remaining.pop()
        dW = np.array([delta[m] @ (a[m] if remaining else a).T for m in range(len(W))])
        gradients.insert(0, [dW, delta.sum(2)[..., None]])
        if remaining:
            delta = derivative(a) * np.array([W[m].T @ delta[m] for m in range(len(W))])
    return gradients


class Momentum:
    def __init__(self, gain, momentum):
        self.gain = gain
        self.momentum = momentum

    def step(self, g):
        if not hasattr(self, "velocity"):
            self.velocity = np.zeros_like(g)
        self.velocity *= self.momentum
        self.velocity -= self.gain * g
        return self.velocity


def train(network, weights, steps, optimizer, iterations):
    network = Network(list(network.sizes), network.activation, network.loss)
    optimizer = deepcopy(optimizer)
    errors = []
    for batch in steps:
        parameters = layers(network, weights)
        a = forward(parameters, batch.x, network.activation.f)
        error, delta = network.loss(a[-1], batch.t, sample_weight=batch.sample_weight)
        g = np.zeros((len(weights), network.n_weights))
        gradients = backward(parameters, a, delta, network.activation.derivative)
        for (W, b), (dW, db) in zip(layers(network, g), gradients):
            W[:] = dW
            b[:] = db
        weights = weights + optimizer.step(g=g)
        errors.append(error)
        if len(errors) == iterations:
            return weights, errors
    raise ValueError("steps must be infinite")
