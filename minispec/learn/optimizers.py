"""Update rules that convert a gradient g into a weight change Δw. All are elementwise.

*Gain* is the paper's term for the learning rate.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .arrays import FloatArray


class Optimizer(Protocol):
    """The interface that training requires: any object with a `step` method."""

    def step(self, g: FloatArray) -> FloatArray:
        """Compute the weight change for one training step.

        Parameters
        ----------
        g : ndarray of shape (members, n_weights)
            The gradient ∂E/∂w.

        Returns
        -------
        ndarray of shape (members, n_weights)
            Δw, which the caller adds to the weights.
        """


@dataclass
class Momentum:
    """The paper's gradient descent:  Δw(t) = -gain g + momentum Δw(t - 1).

    Parameters
    ----------
    gain : float
        The learning rate.
    momentum : float
        In [0, 1).
    """

    gain: float
    momentum: float
    change: FloatArray | float = 0.0  # Δw(t - 1)

    def step(self, g: FloatArray) -> FloatArray:
        """Return Δw for the gradient g."""
        change: FloatArray = -self.gain * g + self.momentum * self.change
        self.change = change
        return change


@dataclass
class Rprop:
    """Resilient propagation (Riedmiller & Braun 1993), without weight backtracking.

        Δw = -Δ sign(g)

    Each weight has its own step length Δ, which increases while g keeps its sign. A change of sign
    means that the last step overshot a minimum: Δ decreases, and the weight skips one update. The
    gradient of a mini-batch changes sign at random, so Rprop requires full-batch training.

    Parameters
    ----------
    step_size : float
        The initial Δ.
    increase_factor, decrease_factor : float
        η⁺ and η⁻, the factors by which Δ increases and decreases.
    min_step_size, max_step_size : float
        The bounds on Δ.
    """

    step_size: FloatArray | float = 0.02
    increase_factor: float = 1.2
    decrease_factor: float = 0.5
    min_step_size: float = 1e-6
    max_step_size: float = 0.3
    last_sign: FloatArray | float = 0.0

    def step(self, g: FloatArray) -> FloatArray:
        """Return Δw for the gradient g."""
        sign = np.sign(g)
        sign_product = sign * self.last_sign  # 1 if the sign is unchanged, -1 if it has changed
        step_size = np.where(
            sign_product > 0, self.increase_factor * self.step_size, self.step_size
        )
        step_size = np.where(sign_product < 0, self.decrease_factor * step_size, step_size)
        self.step_size = step_size.clip(self.min_step_size, self.max_step_size).astype(g.dtype)
        self.last_sign = np.where(sign_product < 0, 0, sign)
        return -self.step_size * self.last_sign


@dataclass
class WithTrend:
    """Add a fraction of the trend, the exponential moving average of Δw, to an optimizer's step.

    This is momentum on a longer time scale. Steps that oscillate across a narrow valley of the
    error surface cancel in the average, which therefore points along the valley.

    Parameters
    ----------
    optimizer : Optimizer
        The optimizer to wrap.
    trend_weight : float
        The fraction of the trend that is added to each step.
    trend_decay : float
        The decay rate of the moving average, in [0, 1).
    """

    optimizer: Optimizer
    trend_weight: float = 0.6
    trend_decay: float = 0.8
    trend: FloatArray | float = 0.0

    def step(self, g: FloatArray) -> FloatArray:
        """Return Δw for the gradient g."""
        change = self.optimizer.step(g) + self.trend_weight * self.trend
        self.trend = self.trend_decay * self.trend + (1 - self.trend_decay) * change
        return change


@dataclass
class Adam:
    """Adam (Kingma & Ba 2015):  Δw = -gain m / √v, from moving averages m of g and v of g².

    Every weight changes at about the same rate, whatever the magnitude of its gradient. Unlike in
    their paper, the gain decays linearly to zero, so the weights converge despite mini-batch noise.

    Parameters
    ----------
    gain : float
        The initial learning rate.
    beta1, beta2 : float
        The decay rates of m and v.
    iterations : int
        The number of steps over which the gain decays to zero.
    """

    gain: float
    beta1: float
    iterations: int
    beta2: float = 0.99  # their 0.999 averages over 1000 steps, the length of a whole run here
    m: FloatArray | float = 0.0
    v: FloatArray | float = 0.0
    t: int = 0

    def step(self, g: FloatArray) -> FloatArray:
        """Return Δw for the gradient g."""
        gain = self.gain * (1 - self.t / self.iterations)
        self.t += 1
        self.m = self.beta1 * self.m + (1 - self.beta1) * g
        self.v = self.beta2 * self.v + (1 - self.beta2) * g**2
        # Bias correction: both averages start at zero, so they are too small in the first steps.
        gain *= math.sqrt(1 - self.beta2**self.t) / (1 - self.beta1**self.t)
        change: FloatArray = -gain * self.m / np.sqrt(self.v + 1e-16)
        return change
