"""Draw the panels of `plot_result`: the input spectrum, and the comparisons with atlas stars."""

import math

import numpy as np
lazy from matplotlib.axes import Axes

from ..classifier.preprocessing.grid import GRID
from ..classifier.results.result import Evidence
from ..learn.arrays import FloatArray
from ..spectra.lines import BALMER_LINES, SPEED_OF_LIGHT
from ..spectra.preparation import bin_edges, mask_fill_values, resample
from .atlas import Comparison, NormalizedSpectra, StarSelection, compute_flux_scale

MAX_PLOTTED_PIXELS = 8000  # a longer spectrum is binned
BEST_MATCH_COLOR = "C1"  # the best-matching atlas star, and the best fit
NEIGHBOR_COLOR = "C0"  # the other atlas stars
ABNORMAL_LINE_COLOR = "C3"  # peculiar lines and emission lines


def draw_input_spectrum(
    ax: Axes, evidence: Evidence, emission_names: list[str], show_fit: bool
) -> None:
    """Draw 3000-11,000 Å of the input spectrum on its own wavelength axis.

    `emission_names` are the keys of BALMER to label. `show_fit` adds the best fit.
    """
    spectrum = evidence.spectrum
    is_optical = (spectrum.wavelength > 3000) & (spectrum.wavelength < 11000)
    wavelength = spectrum.wavelength[is_optical]
    flux = mask_fill_values(spectrum.flux)[is_optical]
    caption = ["Flux as given,", f"Å in {spectrum.medium}."]
    bin_factor = math.ceil(len(wavelength) / MAX_PLOTTED_PIXELS)
    if bin_factor > 1:
        flux = resample(wavelength, flux, wavelength[::bin_factor])
        wavelength = wavelength[::bin_factor]
        caption.append(f"Binned by {bin_factor}.")
    caption.append("Shaded: not used.")

    _reset_panel(ax)
    ax.plot(wavelength, flux, "k", lw=0.5)
    _shade_unused_ranges(ax, evidence)
    transform = ax.get_xaxis_transform()  # x in data coordinates, y in axes coordinates
    for name in emission_names:
        label = f"   {name}"
        ax.text(
            BALMER_LINES[name],
            0.85,
            label,
            color=ABNORMAL_LINE_COLOR,
            transform=transform,
            clip_on=True,
        )
    is_on_grid = (GRID[0] < wavelength) & (wavelength < GRID[-1])
    bottom, top = _compute_flux_limits(flux[is_on_grid], headroom=3 if emission_names else 0.3)
    ax.set(xlim=(wavelength[0], wavelength[-1]), ylim=(bottom, top))
    _add_side_label(ax, bottom + 0.7 * (top - bottom), "\n".join(caption), "0.3")
    if show_fit:
        fit_wavelength = _to_input_wavelength(GRID, evidence)
        fit_flux = compute_flux_scale(evidence) * evidence.fit
        ax.plot(fit_wavelength, fit_flux, color=BEST_MATCH_COLOR, lw=0.7, alpha=0.85)
        label = f"Best fit:\n{evidence.fitted_type}"
        _add_side_label(ax, bottom + 0.15 * (top - bottom), label, BEST_MATCH_COLOR)


def _to_input_wavelength(rest_wavelength: FloatArray, evidence: Evidence) -> FloatArray:
    """Convert rest-frame air wavelengths in Å to the frame and medium of the input spectrum."""
    spectrum = evidence.spectrum
    air_wavelength = rest_wavelength * np.exp(evidence.velocity / SPEED_OF_LIGHT)
    wavelength: FloatArray = np.interp(air_wavelength, spectrum.air_wavelength, spectrum.wavelength)
    return wavelength


def _shade_unused_ranges(ax: Axes, evidence: Evidence) -> None:
    """Shade the wavelength ranges that the classifier did not use."""
    # The ranges below and above GRID are treated as one more unused pixel each.
    edges = np.concatenate([[0], bin_edges(GRID), [1e5]])
    is_unused = np.concatenate([[True], np.isnan(evidence.flux), [True]])
    is_gap_edge = np.diff(is_unused, prepend=False, append=False)
    gaps = _to_input_wavelength(edges[is_gap_edge], evidence).reshape(-1, 2)
    spans = [(start, end - start) for start, end in gaps.tolist()]
    ax.broken_barh(spans, (0, 1), transform=ax.get_xaxis_transform(), color="0.87", lw=0)


def _compute_flux_limits(flux: FloatArray, headroom: float) -> tuple[float, float]:
    """Return y limits that are robust to outliers, such as a cosmic ray or a noisy end.

    Outliers raise the upper limit by at most `headroom` times the 0.5-99.5 percentile range.
    """
    flux = flux[np.isfinite(flux)]
    if not len(flux):
        return 0, 1
    low, high = np.percentile(flux, [0.5, 99.5])
    span = high - low
    if span == 0:  # constant flux
        span = abs(high)
    top = min(flux.max(), high + headroom * span)
    return low - 0.15 * span, top + 0.08 * span


def draw_comparison_panel(
    ax: Axes, comparison: Comparison, selection: StarSelection, normalized: NormalizedSpectra
) -> None:
    """Draw the selected atlas stars with vertical offsets, and the spectrum over the best match."""
    region_mask = comparison.is_used_in_region
    star_flux = np.array([normalized.stars[row][region_mask] for row in selection.rows])
    low, high = np.percentile(star_flux[np.isfinite(star_flux)], [0.3, 99.7])
    spacing = max(high - low, 3 * np.nanstd(normalized.spectrum[region_mask]), 0.1)

    _reset_panel(ax)
    for index, row in enumerate(selection.rows):
        offset = index * spacing
        color = BEST_MATCH_COLOR if row == selection.best_row else NEIGHBOR_COLOR
        line_width = 1.1 if row == selection.best_row else 0.8
        ax.plot(GRID, normalized.stars[row] - offset, color=color, lw=line_width)
        _add_side_label(ax, float(1 - offset), comparison.format_star_label(row), color)

    flux = normalized.spectrum - selection.rows.index(selection.best_row) * spacing
    # Dilate the unused pixels by one, so that the gray line joins the black one.
    is_gray = np.convolve(~comparison.is_used, [1, 1, 1], "same") > 0
    ax.plot(GRID, np.where(is_gray, flux, np.nan), "0.65", lw=0.7)
    ax.plot(GRID, np.where(comparison.is_used, flux, np.nan), color="k", lw=0.7)
    bottom = np.nanmin(star_flux) - (len(selection.rows) - 0.95) * spacing
    top = max(high, np.nanpercentile(flux[region_mask], 97)) + 0.2 * spacing
    ax.set(ylim=(bottom, top))


def _add_side_label(ax: Axes, y: float, text: str, color: str) -> None:
    """Write `text` to the right of `ax`. It is hidden when a zoom puts `y` outside the limits."""
    ax.annotate(
        text,
        xy=(0.999, y),
        xycoords=ax.get_yaxis_transform(),
        xytext=(6, 0),
        textcoords="offset points",
        va="center",
        color=color,
        size=9,
        annotation_clip=True,
    )


def _reset_panel(ax: Axes) -> None:
    """Make `ax` visible and remove its artists. `Axes.clear` rebuilds the ticks, which is slow."""
    ax.set_visible(True)
    for artist in (*ax.lines, *ax.texts, *ax.collections):
        artist.remove()
