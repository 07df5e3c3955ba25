"""Plots of classification errors: residuals, error trends and learning curves."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from ..learn import Committee
from ..learn.arrays import FloatArray
from ..learn.metrics import sigma_68, sigma_68_error, sigma_rms
from .annotations import add_panel_label, type_axis
from .canvas import new_figure

RESIDUAL_BIN_WIDTH = 0.5  # SpT
MIN_STARS_PER_BIN = 3  # σ68 of a smaller sample is not meaningful


def plot_predictions(true: FloatArray, predicted: FloatArray) -> Figure:
    """Plot predicted against catalogue types, and a histogram of the residuals.

    Parameters
    ----------
    true, predicted : ndarray of shape (stars,)
        Catalogue and predicted types in SpT.

    Returns
    -------
    Figure
    """
    residuals = predicted - true
    figure, (left_ax, right_ax) = new_figure(1, 2, (10, 4.6))
    _draw_predictions(left_ax, true, predicted)
    left_ax.set_xlabel("Catalogue type")
    half_width = RESIDUAL_BIN_WIDTH / 2
    last_edge = np.ceil(np.abs(residuals).max()) + half_width  # centers one bin on 0
    edges = np.arange(-last_edge, last_edge + half_width, RESIDUAL_BIN_WIDTH)
    right_ax.hist(residuals, edges)
    right_ax.set(xlabel="Predicted − catalogue (SpT)", ylabel="Spectra")
    add_panel_label(right_ax, _format_errors(residuals))
    return figure


def plot_error_trend(
    settings: Sequence[float],
    residuals: Sequence[FloatArray],
    xlabel: str,
    *,
    rms_linestyle: str = ":",
) -> Figure:
    """Plot σ68 and σ_rms against a hyperparameter.

    Parameters
    ----------
    settings : sequence of float
        Values of the hyperparameter.
    residuals : sequence of ndarray of shape (stars,)
        Residuals in SpT, one array per element of `settings`.
    xlabel : str
        Label of the x axis.
    rms_linestyle : str, default ":"
        The matplotlib line style of σ_rms.

    Returns
    -------
    Figure
    """
    figure, ax = new_figure()
    _draw_sigma_68(ax, settings, residuals, linestyle="-")
    ax.plot(
        settings, [sigma_rms(sample) for sample in residuals], f".{rms_linestyle}", label="σ_rms"
    )
    ax.set(xlabel=xlabel, ylabel="Error (SpT)", ylim=(0, None))
    ax.locator_params(axis="x", integer=True)
    ax.legend()
    return figure


def plot_error_by_type(
    true: FloatArray, predicted: FloatArray, internal: FloatArray, width: float = 5
) -> Figure:
    """Plot σ68 and the mean internal error in bins of catalogue type.

    Parameters
    ----------
    true, predicted : ndarray of shape (stars,)
        Catalogue and predicted types in SpT.
    internal : ndarray of shape (stars,)
        Internal error of each prediction, in SpT.
    width : float, default 5
        Bin width in SpT. Bins with fewer than three stars are omitted.

    Returns
    -------
    Figure
    """
    residuals = predicted - true
    bin_indices = true // width
    indices, star_counts = np.unique_counts(bin_indices)
    indices = indices[star_counts >= MIN_STARS_PER_BIN]
    bin_masks = [bin_indices == index for index in indices]  # each (stars,)
    mean_types = [true[mask].mean() for mask in bin_masks]
    bin_residuals = [residuals[mask] for mask in bin_masks]
    internal_errors = [internal[mask].mean() for mask in bin_masks]
    starts = width * indices
    figure, ax = new_figure()
    _draw_sigma_68(ax, mean_types, bin_residuals, linestyle="none")
    ax.hlines([sigma_68(sample) for sample in bin_residuals], starts, starts + width, "C0")
    ax.hlines(internal_errors, starts, starts + width, "C1", "dotted", label="σ_int")
    ax.set(xlabel="Catalogue type", ylabel="Error (SpT)", ylim=(0, None))
    type_axis(ax)
    ax.legend()
    return figure


def plot_learning_curves(
    committee: Committee, members: int = 5, *, test: tuple[FloatArray, FloatArray] | None = None
) -> Figure:
    """Plot the training error against the iteration, with a panel per committee member.

    Parameters
    ----------
    committee : Committee
        A fitted estimator. If `fit` was given a test set, the test error is plotted too.
    members : int, default 5
        Maximum number of members to plot, starting from the first.
    test : pair (X, spt), optional
        Inputs (stars, features) and catalogue types (stars,) in SpT. If given, a right-hand panel
        shows each member's predicted types.

    Returns
    -------
    Figure
    """
    members = min(members, committee.members)
    if test is None:
        size = (7, 1.5 + 1.3 * members)
        figure, axes = new_figure(members, 1, size, sharex=True, sharey=True, squeeze=False)
    else:
        size = (9, 1 + 2.2 * members)
        figure, axes = new_figure(
            members, 2, size, sharex="col", sharey="col", squeeze=False, width_ratios=(3, 2)
        )
        X, true = test
        for ax, predicted in zip(axes[:, 1], committee.votes(X)):
            _draw_predictions(ax, true, predicted)
            add_panel_label(ax, _format_errors(predicted - true))
        axes[-1, 1].set_xlabel("Catalogue type")
    iterations = np.arange(1, len(committee.train_error_) + 1)
    for member, ax in enumerate(axes[:, 0]):
        ax.loglog(iterations, committee.train_error_[:, member], "--", label="training set")
        if committee.test_error_ is not None:
            ax.loglog(iterations, committee.test_error_[:, member], label="test set")
        ax.set_ylabel(f"Member {member + 1}")
    axes[0, 0].legend()
    axes[-1, 0].set_xlabel("Iteration")
    figure.supylabel("Network error (scaled units)")
    return figure


def _draw_predictions(ax: Axes, true: FloatArray, predicted: FloatArray) -> None:
    """Draw `predicted` against `true` types (stars,) in SpT, with the line of equality."""
    limits = (np.min([true, predicted]) - 1, np.max([true, predicted]) + 1)
    ax.plot(limits, limits, color="0.6", linewidth=0.8)
    ax.plot(true, predicted, ".", markersize=4, alpha=0.6)
    ax.margins(0)  # unlike fixed limits, this covers the points of every panel that shares an axis
    ax.set_ylabel("Predicted type")
    type_axis(ax, "x")
    type_axis(ax, "y")


def _format_errors(residuals: FloatArray) -> str:
    """Return a two-line label with σ68 and σ_rms of `residuals` (stars,)."""
    return f"σ68 = {sigma_68(residuals):.2f}\nσ_rms = {sigma_rms(residuals):.2f}"


def _draw_sigma_68(ax: Axes, x: ArrayLike, residuals: Sequence[FloatArray], linestyle: str) -> None:
    """Draw σ68 with error bars of 3ε, from one array of `residuals` per element of `x`."""
    sigmas = [sigma_68(sample) for sample in residuals]
    error_bars = [3 * sigma_68_error(sample) for sample in residuals]
    ax.errorbar(
        x, sigmas, yerr=error_bars, fmt=".", linestyle=linestyle, capsize=2, label="σ68 ± 3ε"
    )
