"""Plots of star counts by catalogue class and by predicted class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from ..learn.arrays import FloatArray, IndexArray
from ..spectra.mk import LUMINOSITY_CLASSES
from .annotations import type_axis
from .canvas import new_figure

LINE_STYLES = ("-.", "-.", ":", "--", "-")  # for the luminosity classes I to V
WHITE_TEXT_THRESHOLD = 55  # percent; a confusion matrix cell above it is too dark for black text


def plot_type_distribution(spt: FloatArray, luminosity: FloatArray | IndexArray) -> Figure:
    """Plot a histogram of spectral types for each luminosity class.

    Parameters
    ----------
    spt : ndarray of shape (stars,)
        Spectral types in SpT.
    luminosity : ndarray of shape (stars,)
        Luminosity classes, 1 (I) to 5 (V). Stars with any other value are omitted.

    Returns
    -------
    Figure
    """
    figure, ax = new_figure()
    bins = np.arange(np.floor(np.nanmin(spt)) - 0.5, np.nanmax(spt) + 1.5)  # 1 SpT wide
    for class_number, (name, style) in enumerate(zip(LUMINOSITY_CLASSES, LINE_STYLES), start=1):
        types = spt[luminosity == class_number]
        if len(types) > 0:
            ax.hist(types, bins, histtype="step", linestyle=style, label=f"{name} ({len(types)})")
    ax.set(xlabel="Spectral type", ylabel="Spectra")
    type_axis(ax)
    ax.legend(title="Luminosity class")
    return figure


def plot_confusion(counts: IndexArray, classes: Sequence[str]) -> Figure:
    """Plot a confusion matrix, normalized to percentages of each row.

    Parameters
    ----------
    counts : ndarray of shape (classes, classes)
        Number of stars, with a row per true class and a column per predicted class.
    classes : sequence of str
        Class names.

    Returns
    -------
    Figure
    """
    percent = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure, ax = new_figure(size=(2.5 + 0.7 * len(classes), 2 + 0.7 * len(classes)))
    ax.imshow(percent, cmap="Blues", vmin=0, vmax=100)
    for (row, column), value in np.ndenumerate(percent):
        text = f"{value:.0f}%\n({counts[row, column]})"
        color = "white" if value > WHITE_TEXT_THRESHOLD else "black"
        ax.text(column, row, text, color=color, ha="center", va="center")
    ax.set_xticks(range(len(classes)), classes, parse_math=False)
    ax.set_yticks(range(len(classes)), classes, parse_math=False)
    ax.set(xlabel="Predicted class", ylabel="Catalogue class")
    return figure


def plot_class_probabilities(
    true: IndexArray | FloatArray, probabilities: FloatArray, classes: Sequence[str]
) -> Figure:
    """Plot a grid of probability histograms: a row per true class, a column per output.

    Parameters
    ----------
    true : ndarray of shape (stars,)
        True class of each star, as an index into `classes`.
    probabilities : ndarray of shape (stars, classes)
        Predicted probability of each class.
    classes : sequence of str
        Class names.

    Returns
    -------
    Figure
    """
    class_count = len(classes)
    figure, axes = new_figure(class_count, class_count, sharex=True, sharey=True, squeeze=False)
    for (row, column), ax in np.ndenumerate(axes):
        values = probabilities[true == row, column]
        counts, edges = np.histogram(values, bins=20, range=(0, 1))
        ax.stairs(counts / max(len(values), 1), edges, fill=True)
    for name, left_ax, bottom_ax in zip(classes, axes[:, 0], axes[-1]):
        left_ax.set_ylabel(f"Fraction of catalogue {name}", parse_math=False)
        bottom_ax.set_xlabel(f"Probability of {name}", parse_math=False)
    return figure


def plot_counts_3d(
    x: FloatArray,
    y: FloatArray,
    xlabel: str,
    ylabel: str,
    types: bool = False,
    *,
    luminosity: FloatArray | None = None,
) -> Figure:
    """Plot the number of stars at each distinct (x, y) pair as a 3-D stem plot.

    Parameters
    ----------
    x, y : ndarray of shape (stars,)
        Coordinates of each star.
    xlabel, ylabel : str
        Axis labels.
    types : bool, default False
        If True, `x` and `y` are in SpT, and both axes are labelled with MK types.
    luminosity : ndarray of shape (stars,), optional
        Luminosity classes, 1 (I) to 5 (V), which are rounded. If given, each class has its own
        stems and color, and a second panel shows the number of stars at each `x` and class.

    Returns
    -------
    Figure
    """
    panel_count = 1 if luminosity is None else 2
    size = (1 + 7 * panel_count, 6.5)  # inches
    figure, [axes] = new_figure(
        1, panel_count, size, squeeze=False, subplot_kw={"projection": "3d"}
    )
    # Constrained layout miscalculates the extent of 3-D tick labels before matplotlib 3.11.
    figure.set_layout_engine("none")
    if luminosity is None:
        _draw_counts(axes[0], x, y)
    else:
        class_numbers = np.clip(np.round(luminosity), 1, len(LUMINOSITY_CLASSES))
        _draw_counts_by_class(axes[0], x, y, class_numbers)
        _draw_counts_by_class(axes[1], x, class_numbers, class_numbers)
        axes[1].set_yticks(range(1, len(LUMINOSITY_CLASSES) + 1), LUMINOSITY_CLASSES)
        axes[1].set_ylabel("Luminosity class")
    axes[0].set_ylabel(ylabel)
    for index, ax in enumerate(axes):
        ax.set(xlabel=xlabel, zlabel="Spectra")
        ax.set_zlim(bottom=0)
        ax.set_box_aspect((4, 4, 2.5), zoom=0.92)  # the zoom leaves a margin for the z label
        ax.set_position((index / panel_count, 0.02, 1 / panel_count, 0.98))
        if types:
            type_axis(ax, "x")
    if types:
        type_axis(axes[0], "y")
    return figure


def _draw_counts_by_class(ax: Any, x: FloatArray, y: FloatArray, class_numbers: FloatArray) -> None:
    """Draw the counts of each luminosity class in its own color on the 3-D `ax`, with a legend."""
    for class_number, name in enumerate(LUMINOSITY_CLASSES, start=1):
        is_in_class = class_numbers == class_number
        if is_in_class.any():
            _draw_counts(ax, x[is_in_class], y[is_in_class], f"C{class_number - 1}", name)
    if ax.has_data():
        ax.legend(title="Luminosity class", loc="upper left")


def _draw_counts(
    ax: Any, x: FloatArray, y: FloatArray, color: str | None = None, label: str = ""
) -> None:
    """Draw a stem per distinct (x, y) on the 3-D `ax`. By default the color shows its count."""
    (pair_x, pair_y), counts = np.unique([x, y], axis=1, return_counts=True)
    stems = ax.stem(pair_x, pair_y, counts, linefmt="0.75", markerfmt=" ")
    stems.baseline.set_visible(False)
    ax.scatter(pair_x, pair_y, counts, c=color or counts, s=12, depthshade=False, label=label)
