"""A diagram of the layers of a probabilistic neural network (PNN)."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from ..learn.arrays import FloatArray
from .canvas import new_figure

LAYER_LABELS = (
    "Input layer\nfluxes or\ncoefficients, X",
    "Pattern layer\none P for each\ntraining spectrum",
    "Summation layer\none S for\neach class",
    "Output layer\nC, the class with\nthe largest S",
)


def plot_pnn(inputs: int = 4, patterns: Sequence[int] = (3, 2, 2)) -> Figure:
    """Draw the input, pattern, summation and output layers of a PNN.

    Parameters
    ----------
    inputs : int, default 4
        Number of input units.
    patterns : sequence of int, default (3, 2, 2)
        Number of training spectra in each class.

    Returns
    -------
    Figure
    """
    classes = range(len(patterns))
    pattern_classes = np.repeat(classes, patterns).tolist()
    layer_sizes = (inputs, len(pattern_classes), len(classes), 1)
    unit_y = [(size - 1) / 2 - np.arange(size) for size in layer_sizes]  # centered on y = 0
    figure, ax = new_figure(size=(8, 5))

    inputs_to_patterns = product(range(inputs), range(len(pattern_classes)))
    patterns_to_sums = enumerate(pattern_classes)  # a pattern unit connects only to its own class
    sums_to_output = [(k, 0) for k in classes]
    _draw_connections(ax, unit_y, 0, inputs_to_patterns)
    _draw_connections(ax, unit_y, 1, patterns_to_sums)
    _draw_connections(ax, unit_y, 2, sums_to_output)

    pattern_colors = [f"C{k}" for k in pattern_classes]
    class_colors = [f"C{k}" for k in classes]
    colors = ("0.6", pattern_colors, class_colors, "0.2")
    for layer, label in enumerate(LAYER_LABELS):
        ax.scatter(np.full(layer_sizes[layer], layer), unit_y[layer], s=400, color=colors[layer])
        ax.text(layer, -max(layer_sizes) / 2, label, ha="center", va="top")
    ax.margins(0.1)
    ax.set_axis_off()
    return figure


def _draw_connections(
    ax: Axes, unit_y: Sequence[FloatArray], layer: int, connections: Iterable[tuple[int, int]]
) -> None:
    """Draw a line for each pair (unit index in `layer`, unit index in `layer + 1`)."""
    for source, target in connections:
        x = [layer, layer + 1]
        y = [unit_y[layer][source], unit_y[layer + 1][target]]
        ax.plot(x, y, color="0.7", linewidth=0.7, zorder=0)
