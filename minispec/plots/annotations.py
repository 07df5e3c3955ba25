"""Annotate axes with spectral line markers, MK type ticks and panel labels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from ..learn.arrays import FloatArray
from ..spectra.coding import LETTERS, step_to_spt
from ..spectra.lines import MAIN_LINES

type SpectralLine = tuple[str, float]  # name, and wavelength in Å

WAVELENGTH_LABEL = "Wavelength (Å)"
_POINTS_PER_INCH = 72
_LINE_LABEL_WIDTH = 9  # points along the x axis that a vertical line label occupies


class LineLabel(NamedTuple):
    """A spectral line and the position of its label."""

    name: str
    wavelength: float  # Å
    position: float  # Å; shifted from `wavelength` where labels would overlap


def mark_lines(ax: Axes, labels: bool = True) -> None:
    """Draw a vertical marker at each main spectral line within the x limits.

    Call it last, because the label positions depend on the limits and the size of the axes.

    Parameters
    ----------
    ax : Axes
        Axes whose x axis is the wavelength in Å.
    labels : bool, default True
        Whether to write the names of the lines above the axes.
    """
    lines = lay_out_line_labels(ax, MAIN_LINES)
    for line in lines:
        ax.axvline(line.wavelength, color="0.8", linewidth=0.6, zorder=0)
    if labels and lines:
        names = [line.name for line in lines]
        positions = [line.position for line in lines]
        top_axis = ax.secondary_xaxis("top")
        top_axis.set_xticks(positions, names, rotation=90, fontsize=7, color="0.3")
        top_axis.tick_params(length=0, pad=2)


def lay_out_line_labels(ax: Axes, lines: Iterable[SpectralLine]) -> list[LineLabel]:
    """Return non-overlapping labels for the `lines` within the x limits, sorted by wavelength."""
    low, high = sorted(ax.get_xlim())
    visible = sorted((wavelength, name) for name, wavelength in lines if low <= wavelength <= high)
    if not visible:
        return []
    wavelengths = np.array([wavelength for wavelength, _ in visible])
    min_spacing = _LINE_LABEL_WIDTH * _get_data_units_per_point(ax, "x")
    positions = _separate_positions(wavelengths, min_spacing, low, high)
    return [
        LineLabel(name, wavelength, position)
        for (wavelength, name), position in zip(visible, positions)
    ]


def type_axis(ax: Axes, which: str = "x") -> None:
    """Label an axis with as many MK types as fit without overlap.

    Parameters
    ----------
    ax : Axes
        Axes whose limits have been set.
    which : {"x", "y"}, default "x"
        The axis to label. Its data must be in SpT.
    """
    low, high = sorted(ax.get_xlim() if which == "x" else ax.get_ylim())
    label_size = 24 if which == "x" else 14  # points
    if ax.name == "3d":
        label_size = 50
    min_spacing = label_size * _get_data_units_per_point(ax, which)
    ticks = _select_type_ticks(low, high, min_spacing)
    positions = sorted(ticks)
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_ticks(positions, [ticks[spt] for spt in positions])


def _select_type_ticks(low: float, high: float, min_spacing: float) -> dict[float, str]:
    """Map SpT in [`low`, `high`] to labels such as "G5", at least `min_spacing` SpT apart."""
    # Subtypes are in order of priority. An axis longer than 15 SpT gets only 0 and 5.
    subtypes = [0, 5]
    if high - low <= 15:
        subtypes += [2, 8, 3, 7, 1, 4, 6, 9]
    ticks: dict[float, str] = {}
    for subtype in subtypes:
        for letter_index, letter in enumerate(LETTERS):
            spt = float(step_to_spt(10 * letter_index + subtype))
            is_separated = all(abs(spt - other) >= min_spacing for other in ticks)
            if low <= spt <= high and is_separated:
                ticks[spt] = f"{letter}{subtype}"
    return ticks


def add_panel_label(ax: Axes, text: str) -> None:
    """Write `text`, without mathtext parsing, in the top left corner of `ax`."""
    ax.text(
        0.02,
        0.96,
        text,
        transform=ax.transAxes,
        va="top",
        fontsize=8,
        bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
        parse_math=False,
        in_layout=False,
    )


def _get_data_units_per_point(ax: Axes, which: str) -> float:
    """Return the length of one typographic point along the "x" or "y" axis, in data units."""
    start, end = ax.get_xlim() if which == "x" else ax.get_ylim()
    pixels = ax.bbox.width if which == "x" else ax.bbox.height
    points = _POINTS_PER_INCH * pixels / ax.figure.dpi
    return abs(end - start) / points


def _separate_positions(
    positions: FloatArray, min_spacing: float, low: float, high: float
) -> FloatArray:
    """Shift ascending `positions` (n,) to be `min_spacing` apart within [`low`, `high`].

    The spacing is reduced if n positions would not fit in the interval.
    """
    min_spacing = min(min_spacing, (high - low) / len(positions))
    packed = min_spacing * np.arange(len(positions))  # the densest valid layout, from 0
    # The spacing is sufficient if and only if `slack` is non-decreasing. Both a running maximum
    # (later positions move up) and a reversed running minimum (earlier ones move down) make it
    # so. Their mean splits the displacement between the two sides.
    slack = positions - packed
    upper_envelope = np.maximum.accumulate(slack)
    lower_envelope = np.minimum.accumulate(slack[::-1])[::-1]
    monotonic_slack = (upper_envelope + lower_envelope) / 2
    separated: FloatArray = np.clip(monotonic_slack, low, high - packed[-1]) + packed
    return separated
