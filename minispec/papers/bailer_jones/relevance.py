"""Automatic relevance determination (MacKay 1995), which section 7 proposes for class IV.

The weights w from input i have their own weight decay α_i. Training alternates with MacKay's
update, whose fixed point maximizes the evidence of the N samples:

    γ_i = Σ [(H + diag α)⁻¹ H]_ww      the number of well-determined weights from input i
    α_i = γ_i / (N Σ w²)

The sums are over those weights in every member. H is the Gauss-Newton Hessian of the mean
cross-entropy with respect to the first layer's weights, with all other parameters held fixed.
"""

from collections.abc import Callable
from copy import copy
from typing import NamedTuple

import numpy as np

from ...learn import Committee
from ...learn.arrays import FloatArray
from ...learn.estimators.scaling import scale_columns

MAX_WEIGHT_DECAY = 1.0  # above it, the decay term alone would make a gradient step overshoot
TOLERANCE = 0.002  # on the change of any relevance in one round, as a fraction of the largest
FINITE_DIFFERENCE_STEP = 0.01  # of a bias; large enough for float32 weights


class RelevanceFit(NamedTuple):
    """The result of `determine_relevance`.

    Attributes
    ----------
    committee : Committee
        The committee of the last round.
    history : ndarray of shape (rounds + 1, inputs)
        Each input's relevance 1 / α, at the start and after each round.
    converged : bool
        Whether the last round changed no relevance by more than `TOLERANCE` times the largest.
    """

    committee: Committee
    history: FloatArray
    converged: bool


def determine_relevance(
    fit_committee: Callable[[FloatArray], Committee],
    X: FloatArray,
    initial_decay: float,
    max_round_count: int,
) -> RelevanceFit:
    """Alternate training and MacKay's update until the relevances converge.

    Parameters
    ----------
    fit_committee : callable
        Given each input's weight decay (inputs,), returns a probabilistic committee fitted to `X`.
    X : ndarray of shape (samples, inputs)
        The training inputs.
    initial_decay : float
        Every input's weight decay in the first round, which is also the lower bound.
    max_round_count : int
        The maximum number of committees to train.

    Returns
    -------
    RelevanceFit
        The last committee, the relevances of every round, and whether they converged.
    """
    alpha = np.full(X.shape[1], initial_decay)
    history = [1 / alpha]
    for _ in range(max_round_count):
        committee = fit_committee(alpha)
        alpha = estimate_weight_decay(committee, X, alpha)
        alpha = np.clip(alpha, initial_decay, MAX_WEIGHT_DECAY)
        history.append(1 / alpha)
        max_change = np.abs(history[-1] - history[-2]).max()
        if max_change <= TOLERANCE * history[-1].max():
            return RelevanceFit(committee, np.array(history), converged=True)
    return RelevanceFit(committee, np.array(history), converged=False)


def estimate_weight_decay(committee: Committee, X: FloatArray, alpha: FloatArray) -> FloatArray:
    """Return MacKay's update of the decays `alpha` (inputs,) with which `committee` was trained."""
    w = _get_first_layer(committee)[:, :, :-1].astype(float)  # (members, units, inputs)
    H = compute_hessian(committee, X)
    prior_precision = np.diag(np.tile(alpha, w.shape[1]))
    gamma_by_weight = np.linalg.diagonal(np.linalg.solve(H + prior_precision, H)).reshape(w.shape)
    gamma = gamma_by_weight.sum(axis=(0, 1))
    squared_sum = np.maximum((w**2).sum(axis=(0, 1)), 1e-30)
    # An input that is constant has γ = 0 and no effect: prune it, instead of computing 0 / 0.
    new_alpha: FloatArray = np.where(gamma > 0, gamma / (len(X) * squared_sum), np.inf)
    return new_alpha


def compute_hessian(committee: Committee, X: FloatArray) -> FloatArray:
    """Return H = mean of Σ_classes p J Jᵀ, with J = ∂log p/∂w: (members, weights, weights).

    w are the first layer's weights, in the order (units, inputs), without the biases.
    """
    x = scale_columns(X, committee.x_scale_, float)  # (samples, inputs)
    p = committee.votes(X)  # (members, samples, classes)
    delta = np.sqrt(p)[..., None] * _compute_bias_derivatives(committee, X)
    hessians = []
    for member_delta in delta:  # (samples, classes, units)
        J = member_delta[..., None] * x[:, None, None]  # ∂/∂w = ∂/∂bias times the weight's input
        J = J.reshape(-1, J.shape[2] * J.shape[3])  # (samples × classes, weights)
        hessians.append(J.T @ J / len(X))
    return np.array(hessians)


def _compute_bias_derivatives(committee: Committee, X: FloatArray) -> FloatArray:
    """Return ∂log p/∂bias of the first layer (members, samples, classes, units), numerically."""

    def compute_log_p(unit: int, bias_shift: float) -> FloatArray:
        shifted = copy(committee)
        shifted.weights_ = committee.weights_.copy()
        _get_first_layer(shifted)[:, unit, -1] += bias_shift
        return np.log(shifted.votes(X))

    step = FINITE_DIFFERENCE_STEP
    derivatives = [
        (compute_log_p(unit, step) - compute_log_p(unit, -step)) / (2 * step)
        for unit in range(committee.hidden[0])
    ]
    return np.stack(derivatives, axis=-1)


def _get_first_layer(committee: Committee) -> FloatArray:
    """Return a view (members, units, inputs + 1) of `weights_`. The last column is the biases."""
    shape = (committee.members, committee.hidden[0], committee.n_features_in_ + 1)
    return committee.weights_[:, : shape[1] * shape[2]].reshape(shape, copy=False)
