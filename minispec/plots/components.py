"""Plots of a fitted PCA: its components, coefficients and reconstructions."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np
lazy from matplotlib.figure import Figure

from ..learn import PCA
from ..learn.arrays import FloatArray
from .annotations import SpectralLine, add_panel_label, type_axis
from .canvas import new_figure
from .spectra import plot_spectra


def plot_eigenspectra(wavelength: FloatArray, pca: PCA, count: int = 10) -> Figure:
    """Plot the leading components on one scale, labelled with their explained variance.

    Parameters
    ----------
    wavelength : ndarray of shape (pixels,)
        Wavelengths in Å.
    pca : PCA
        Fitted to spectra on `wavelength`.
    count : int, default 10
        Number of components to plot.

    Returns
    -------
    Figure
    """
    variance_percent = np.diff(pca.reconstruction_quality(), prepend=0)[:count]
    labels = [f"{k}: {percent:.2g}%" for k, percent in enumerate(variance_percent, 1)]
    return plot_spectra(wavelength, pca.components_[:count], labels, "Eigenvector")


def plot_admixture(spt: FloatArray, coefficients: FloatArray) -> Figure:
    """Plot the admixture coefficients against spectral type, with a panel per component.

    Parameters
    ----------
    spt : ndarray of shape (stars,)
        Spectral types in SpT.
    coefficients : ndarray of shape (stars, components)
        As returned by `PCA.transform`.

    Returns
    -------
    Figure
    """
    component_count = coefficients.shape[1]
    row_count = math.ceil(component_count / 2)
    figure, axes = new_figure(row_count, 2, sharex=True, squeeze=False)
    for k in range(component_count):
        ax = axes.flat[k]
        ax.plot(spt, coefficients[:, k], ".", markersize=3, alpha=0.6)
        add_panel_label(ax, f"component {k + 1}")
    type_axis(axes[-1, 0])
    figure.supxlabel("Spectral type")
    figure.supylabel("Admixture coefficient")
    return figure


def plot_reconstruction_quality(pca: PCA) -> Figure:
    """Plot the cumulative explained variance R, and dR/dn, against the number of components n.

    Parameters
    ----------
    pca : PCA
        A fitted estimator.

    Returns
    -------
    Figure
    """
    quality = pca.reconstruction_quality()
    n = np.arange(1, len(quality) + 1)
    figure, (left_ax, right_ax) = new_figure(1, 2)
    left_ax.plot(n, quality, ".-")
    left_ax.set(xlabel="Components, n", ylabel="R (%)")
    derivative = np.maximum(np.diff(quality), 1e-9)  # a logarithmic axis cannot show 0
    right_ax.semilogy(n[1:], derivative, ".-")
    right_ax.set(xlabel="Components, n", ylabel="dR/dn (% per component)")
    return figure


def plot_reconstruction_errors(
    pca: PCA, flux: FloatArray, counts: Sequence[int] = (25, 50)
) -> Figure:
    """Plot the histogram and the cumulative distribution of the reconstruction error E.

    Parameters
    ----------
    pca : PCA
        A fitted estimator.
    flux : ndarray of shape (stars, pixels)
        Spectra to reconstruct, not centered.
    counts : sequence of int, default (25, 50)
        Numbers of components; each gets one curve per panel, alternately dashed and solid.

    Returns
    -------
    Figure
    """
    errors = [pca.reconstruction_error(flux, count) for count in counts]
    bins = np.histogram_bin_edges(errors, bins=40)
    figure, (left_ax, right_ax) = new_figure(1, 2)
    for count, error, style in zip(counts, errors, cycle(["--", "-"])):
        left_ax.hist(error, bins, histtype="step", linestyle=style, label=f"{count} components")
        right_ax.ecdf(error, linestyle=style)
    left_ax.set(xlabel="Reconstruction error, E (%)", ylabel="Spectra")
    right_ax.set(xlabel="Reconstruction error, E (%)", ylabel="Cumulative fraction of spectra")
    left_ax.legend()
    return figure


def plot_build_up(
    wavelength: FloatArray, pca: PCA, flux: FloatArray, counts: Sequence[int]
) -> Figure:
    """Plot one spectrum above its reconstructions from different numbers of components.

    Parameters
    ----------
    wavelength : ndarray of shape (pixels,)
        Wavelengths in Å.
    pca : PCA
        Fitted to spectra on `wavelength`.
    flux : ndarray of shape (pixels,)
        Spectrum to reconstruct, not centered.
    counts : sequence of int
        Number of components in each reconstruction.

    Returns
    -------
    Figure
    """
    reconstructions = [_reconstruct_spectrum(pca, flux, count) for count in counts]
    labels = [f"{count}: {_format_reconstruction_error(pca, flux, count)}" for count in counts]
    return plot_spectra(wavelength, [flux, *reconstructions], ["original", *labels])


def plot_filtering(
    wavelength: FloatArray,
    pca: PCA,
    flux: FloatArray,
    count: int = 25,
    *,
    marked_line: SpectralLine | None = None,
) -> Figure:
    """Plot one spectrum, its reconstruction, and the residual (reconstruction - original).

    Parameters
    ----------
    wavelength : ndarray of shape (pixels,)
        Wavelengths in Å.
    pca : PCA
        Fitted to spectra on `wavelength`.
    flux : ndarray of shape (pixels,)
        Spectrum to reconstruct, not centered.
    count : int, default 25
        Number of components in the reconstruction.
    marked_line : (str, float), optional
        The name and wavelength in Å of a line to mark with an arrow under the reconstruction.

    Returns
    -------
    Figure
    """
    reconstruction = _reconstruct_spectrum(pca, flux, count)
    residual = reconstruction - flux
    label = f"{count} components\n{_format_reconstruction_error(pca, flux, count)}"
    figure = plot_spectra(
        wavelength, [flux, reconstruction, residual], ["original", label, "residual"]
    )
    if marked_line is not None:
        name, center = marked_line
        ax = figure.axes[0]
        offset_flux = np.interp(center, wavelength, np.asarray(ax.lines[1].get_ydata()))
        ax.annotate(
            name,
            (center, float(offset_flux)),
            xytext=(0, -32),
            textcoords="offset points",
            ha="center",
            arrowprops={"arrowstyle": "->"},
            parse_math=False,
        )
    return figure


def plot_relevances(history: FloatArray) -> Figure:
    """Plot the final relevance of each component, and its value in each round of the iteration.

    Parameters
    ----------
    history : ndarray of shape (rounds + 1, components)
        Positive relevances, from the initial to the final ones.

    Returns
    -------
    Figure
    """
    figure, (left_ax, right_ax) = new_figure(1, 2, sharey=True)
    components = np.arange(1, history.shape[1] + 1)
    left_ax.stem(components, history[-1], bottom=history.min(), basefmt=" ")
    left_ax.set(xlabel="Component", ylabel="Relevance, 1/α", yscale="log")
    right_ax.plot(history, color="C0", linewidth=0.7)
    right_ax.set_xlabel("Round")
    right_ax.locator_params(axis="x", integer=True)
    return figure


def _reconstruct_spectrum(pca: PCA, flux: FloatArray, component_count: int) -> FloatArray:
    """Reconstruct one spectrum (pixels,) from its first `component_count` components."""
    reconstruction: FloatArray = pca.reconstruct(flux[None], component_count)[0]
    return reconstruction


def _format_reconstruction_error(pca: PCA, flux: FloatArray, component_count: int) -> str:
    """Return a label such as "E = 1.2%" for one spectrum (pixels,)."""
    [error] = pca.reconstruction_error(flux[None], component_count)
    return f"E = {error:.1f}%"
