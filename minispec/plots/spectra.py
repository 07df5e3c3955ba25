"""Plots of flux against wavelength, with the main spectral lines marked."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.figure import Figure

from ..learn.arrays import FloatArray
from .annotations import WAVELENGTH_LABEL, add_panel_label, mark_lines
from .canvas import new_figure


def plot_spectra(
    wavelength: FloatArray, flux: ArrayLike, labels: Sequence[str] = (), ylabel: str = "Flux"
) -> Figure:
    """Plot spectra on one scale, offset vertically with the first at the top.

    Parameters
    ----------
    wavelength : ndarray of shape (pixels,)
        Wavelengths in Å.
    flux : array-like of shape (pixels,) or (spectra, pixels)
        The spectra.
    labels : sequence of str, optional
        Text to the right of each spectrum.
    ylabel : str, default "Flux"
        Label of the y axis. With several spectra, " + offset" is appended.

    Returns
    -------
    Figure
    """
    spectra = np.atleast_2d(flux)
    figure, ax = new_figure(size=(9, min(3 + 0.6 * len(spectra), 12)))
    # With the minimum and maximum, one outlier would compress every spectrum.
    bottom, median, top = np.nanpercentile(spectra, [0.5, 50, 99.5], axis=1)
    margin = 0.1 * np.mean(top - bottom)
    spacings = top[1:] - bottom[:-1] + margin  # each top is `margin` below the previous bottom
    offsets = -np.cumsum([0, *spacings])
    ax.plot(wavelength, (spectra + offsets[:, None]).T, linewidth=0.8)
    transform = ax.get_yaxis_transform()  # x in axes coordinates, y in data coordinates
    for line, label, y in zip(ax.lines, labels, median + offsets):
        color = line.get_color()
        ax.text(1.01, y, label, transform=transform, va="center", color=color, parse_math=False)
    ax.set(xlim=wavelength[[0, -1]], xlabel=WAVELENGTH_LABEL)
    ax.set_ylabel(ylabel if len(spectra) == 1 else f"{ylabel} + offset")
    mark_lines(ax)
    return figure


def plot_pairs(
    wavelength: FloatArray, solid: FloatArray, dotted: FloatArray, labels: Sequence[str]
) -> Figure:
    """Overplot pairs of spectra, with a panel per pair.

    Parameters
    ----------
    wavelength : ndarray of shape (pixels,)
        Wavelengths in Å.
    solid, dotted : ndarray of shape (pairs, pixels)
        The spectra to draw with a solid and with a dotted line.
    labels : sequence of str
        Label of each panel.

    Returns
    -------
    Figure
    """
    column_count = min(len(solid), 2)
    row_count = math.ceil(len(solid) / column_count)
    size = (12, 1.5 + 1.6 * row_count)  # inches
    figure, axes = new_figure(row_count, column_count, size, sharex=True, squeeze=False)
    panels = zip(axes.flat, solid, dotted, labels)
    for index, (ax, solid_flux, dotted_flux, label) in enumerate(panels):
        ax.plot(wavelength, solid_flux, linewidth=0.7)
        ax.plot(wavelength, dotted_flux, ":", linewidth=1)
        low, high = ax.get_ylim()
        label_margin = 0.3 * (high - low)
        ax.set(xlim=wavelength[[0, -1]], ylim=(low, high + label_margin))
        ax.tick_params(labelsize=8)
        add_panel_label(ax, label)
        is_top_row = index < column_count
        mark_lines(ax, labels=is_top_row)
    for ax in axes.flat[len(solid) :]:
        ax.set_axis_off()
    figure.supxlabel(WAVELENGTH_LABEL)
    figure.supylabel("Flux")
    return figure
