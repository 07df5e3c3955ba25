"""Activation functions f of a unit's weighted input z, and their derivatives.

Each function is elementwise: it takes a float array of any shape and returns one of that shape.
A derivative f'(z) takes the unit's output a = f(z) as its argument, not z.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import FloatArray

type ElementwiseFunction = Callable[[FloatArray], FloatArray]


class Activation(NamedTuple):
    """An activation function and its derivative.

    Parameters
    ----------
    f : callable
        `f(z)` returns the outputs a, in the shape of z.
    derivative : callable
        `derivative(a)` returns f'(z), given a = f(z).
    """

    f: ElementwiseFunction
    derivative: ElementwiseFunction


@np.errstate(over="ignore")  # for very negative z, exp(-z) overflows, and 1 / inf = 0 is correct
def sigmoid(z: FloatArray) -> FloatArray:
    """f(z) = 1 / (1 + exp(-z)), the logistic function."""
    return 1 / (1 + np.exp(-z))


def sigmoid_derivative(a: FloatArray) -> FloatArray:
    """f'(z) = a (1 - a)."""
    return a * (1 - a)


def tanh_derivative(a: FloatArray) -> FloatArray:
    """f'(z) = 1 - a², for f(z) = tanh z."""
    return 1 - a**2


def relu(z: FloatArray) -> FloatArray:
    """f(z) = max(z, 0), the rectified linear unit."""
    return np.maximum(z, 0)


def relu_derivative(a: FloatArray) -> FloatArray:
    """f'(z) = 1 where a > 0, and 0 elsewhere."""
    return (a > 0).astype(a.dtype)


SIGMOID = Activation(sigmoid, sigmoid_derivative)
TANH = Activation(np.tanh, tanh_derivative)
RELU = Activation(relu, relu_derivative)
