"""Plots of spectra, components and classifications. Each `plot_` function returns a Figure."""

from .annotations import mark_lines, type_axis
from .canvas import new_figure, save_figure
from .classes import (
    plot_class_probabilities,
    plot_confusion,
    plot_counts_3d,
    plot_type_distribution,
)
from .components import (
    plot_admixture,
    plot_build_up,
    plot_eigenspectra,
    plot_filtering,
    plot_reconstruction_errors,
    plot_reconstruction_quality,
    plot_relevances,
)
from .diagram import plot_pnn
from .errors import plot_error_by_type, plot_error_trend, plot_learning_curves, plot_predictions
from .result import plot_result
from .spectra import plot_pairs, plot_spectra

__all__ = [
    "mark_lines",
    "new_figure",
    "plot_admixture",
    "plot_build_up",
    "plot_class_probabilities",
    "plot_confusion",
    "plot_counts_3d",
    "plot_eigenspectra",
    "plot_error_by_type",
    "plot_error_trend",
    "plot_filtering",
    "plot_learning_curves",
    "plot_pairs",
    "plot_pnn",
    "plot_predictions",
    "plot_reconstruction_errors",
    "plot_reconstruction_quality",
    "plot_relevances",
    "plot_result",
    "plot_spectra",
    "plot_type_distribution",
    "save_figure",
    "type_axis",
]
