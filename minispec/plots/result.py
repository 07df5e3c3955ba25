"""The plot of a classification result, used by `--plot` and by `minispec inspect`."""

import numpy as np
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from ..classifier.inference.normal_stars import PECULIAR_LINES
from ..classifier.preprocessing.grid import GRID
from ..classifier.results.result import Evidence, Result
from ..spectra.lines import BALMER_LINES, LUMINOSITY_LINES, TEMPERATURE_LINES
from ..spectra.mk import MKType, format_type, parse_type
from .annotations import WAVELENGTH_LABEL, SpectralLine, lay_out_line_labels
from .atlas import SUBDWARF, Comparison, StarSelection
from .captions import format_subtitle, format_title
from .panels import ABNORMAL_LINE_COLOR, draw_comparison_panel, draw_input_spectrum
lazy from .figure import NotebookFigure

RESULT_FIGURE_SIZE = (12, 8)  # inches
_PANEL_LEFT = 0.05  # fraction of the figure width
_PANEL_WIDTH = 0.83  # fraction of the figure width
_HOT_KINDS = ("Wolf-Rayet", "hot subdwarf")  # the estimated SpT is meaningless for these
_HOT_KIND_SPT = 5.0  # O7, the type with which _HOT_KINDS are compared
_LINE_MATCH_TOLERANCE = 4  # Å; wavelengths at most this far apart are treated as one line


def plot_result(result: Result) -> Figure:
    """Plot a classified spectrum with its best fit, and beside the most similar library stars.

    Parameters
    ----------
    result : Result
        A result with its `evidence`, which `classify` keeps by default.

    Returns
    -------
    Figure
        Three panels: the input spectrum, a temperature sequence and a luminosity sequence.

    Raises
    ------
    ValueError
        If `result` has a type but no evidence.
    """
    if result.evidence is None and result.type:
        raise ValueError("result.evidence is required, got None: classify with evidence=True")
    view = ResultView(NotebookFigure(figsize=RESULT_FIGURE_SIZE))
    view.draw_result(result, result.mk)
    return view.figure


class ResultView:
    """The three panels and the titles of `plot_result`, reusable for successive results.

    The axes have fixed positions and are reused, because creating them and computing their
    layout takes longer than drawing.

    Parameters
    ----------
    figure : Figure
        An empty figure.
    bottom : float, default 0.06
        Bottom margin, as a fraction of the figure height.

    Attributes
    ----------
    result : Result
        The result that was last drawn.
    spt : float
        Type around which the comparison stars are selected, in SpT.
    luminosity : int
        Their luminosity class, 1 (I) to 6 (subdwarf).
    comparison : Comparison or None
        None if the result has no usable spectrum.
    panels : (Axes, Axes)
        The upper and the lower comparison panel.
    """

    def __init__(self, figure: Figure, bottom: float = 0.06) -> None:
        figure.set_layout_engine("none")
        self.figure = figure
        self.input_ax = figure.add_axes((_PANEL_LEFT, 0.71, _PANEL_WIDTH, 0.18))
        self.input_ax.locator_params(axis="y", nbins=3)
        self.input_ax.yaxis.set_major_formatter("{x:.3g}")
        self.input_ax.tick_params(axis="y", labelsize=8)
        height = (0.55 - bottom) / 2
        upper_rect = (_PANEL_LEFT, bottom + height + 0.06, _PANEL_WIDTH, height)
        lower_rect = (_PANEL_LEFT, bottom, _PANEL_WIDTH, height)
        self.upper_ax = figure.add_axes(upper_rect, yticks=[])
        self.upper_ax.tick_params(bottom=False, labelbottom=False)
        self.lower_ax = figure.add_axes(lower_rect, sharex=self.upper_ax, yticks=[])
        self.panels = (self.upper_ax, self.lower_ax)
        self.title = figure.text(_PANEL_LEFT, 0.96, "", size=14, weight="bold", parse_math=False)
        self.subtitle = figure.text(
            _PANEL_LEFT, 0.95, "", va="top", linespacing=1.4, parse_math=False
        )

        self.spt = 35.0
        self.luminosity = 5
        self.comparison: Comparison | None = None
        self.abnormal_lines: list[SpectralLine] = []  # peculiar lines and emission lines
        self.line_artists: dict[Axes, list[Artist]] = {ax: [] for ax in self.panels}
        # matplotlib keeps only a weak reference to a bound method. The lambda keeps `self` alive
        # after `plot_result` has returned the figure.
        for ax in self.panels:
            ax.callbacks.connect("xlim_changed", lambda changed_ax: self._mark_lines(changed_ax))

    def draw_result(self, result: Result, mk_text: str) -> None:
        """Draw a result in place of the previous one.

        Parameters
        ----------
        result : Result
            The result to draw. Without `evidence`, only the titles are drawn.
        mk_text : str
            MK type of the comparison stars, such as "G2 V", or "". A subtype or class that it
            omits is taken from the classifier's estimates.
        """
        self.result = result
        self.comparison = None
        self.title.set_text(format_title(result))
        self.subtitle.set_text(format_subtitle(result))
        for ax in (self.input_ax, *self.panels):
            ax.set_visible(False)
        evidence = result.evidence
        if evidence is None:
            return

        mk = parse_type(mk_text) if mk_text else MKType()
        self.spt = _select_comparison_spt(mk, evidence)
        most_probable_class = evidence.probabilities.argmax() + 1
        self.luminosity = min(int(mk.luminosity or most_probable_class), SUBDWARF)
        emission_names = _find_emission_lines(evidence) if "emission" in result.flags else []
        emission_lines = [(name, BALMER_LINES[name]) for name in emission_names]
        self.abnormal_lines = _get_peculiar_lines(evidence) + emission_lines
        has_fit = result.misfit is not None
        draw_input_spectrum(self.input_ax, evidence, emission_names, show_fit=has_fit)
        if "no_data" in result.flags or not result.snr:
            return

        self.comparison = Comparison(evidence, self.spt, at_rest=result.kind not in ("", "unknown"))
        self.upper_ax.set_xlim(self.comparison.region)
        is_non_mk = mk.subtype is None and mk.kind not in ("star", "")
        same_kind = self.comparison.select_by_kind(mk.kind) if is_non_mk else None
        if same_kind:
            self._draw_panels(self.comparison, same_kind, f"Known: {mk.kind}", "Ordinary stars")
        else:
            self.draw_comparison()

    def draw_comparison(self) -> None:
        """Draw the atlas stars around `spt` and `luminosity`, keeping the wavelength limits."""
        if self.comparison is not None:
            selection = self.comparison.select_by_type(self.spt, self.luminosity)
            self._draw_panels(self.comparison, selection, "Temperature", "Luminosity")

    def _draw_panels(
        self, comparison: Comparison, upper_stars: StarSelection, upper_label: str, lower_label: str
    ) -> None:
        """Draw `upper_stars` in the upper panel, and a luminosity sequence in the lower one."""
        lower_stars = comparison.select_by_class(self.spt, self.luminosity)
        rows = upper_stars.rows + lower_stars.rows
        normalized = comparison.normalize_spectra(rows, upper_stars.best_row)
        for ax, selection in zip(self.panels, (upper_stars, lower_stars)):
            draw_comparison_panel(ax, comparison, selection, normalized)
            self.line_artists[ax] = []  # draw_comparison_panel has removed them
            self._mark_lines(ax)
        frame = "at rest" if comparison.at_rest else "as observed"
        self.upper_ax.set_ylabel(upper_label)
        self.lower_ax.set_ylabel(lower_label)
        self.lower_ax.set_xlabel(
            f"{WAVELENGTH_LABEL} {frame}.  The spectrum (black; grey if not used) and library "
            f"stars, at FWHM {normalized.fwhm:.1f} Å"
        )

    def _mark_lines(self, ax: Axes) -> None:
        """Redraw the diagnostic lines (gray) and the abnormal lines (red) within the x limits."""
        for artist in self.line_artists[ax]:
            artist.remove()
        self.line_artists[ax] = []
        lines = self._select_diagnostic_lines(ax) + self.abnormal_lines
        for name, wavelength, label_position in lay_out_line_labels(ax, lines):
            color = ABNORMAL_LINE_COLOR if (name, wavelength) in self.abnormal_lines else "0.3"
            self.line_artists[ax] += _draw_line_marker(ax, name, wavelength, label_position, color)

    def _select_diagnostic_lines(self, ax: Axes) -> list[SpectralLine]:
        """Return the MK criteria for panel `ax` at `spt`, excluding the abnormal lines."""
        letter = format_type(self.spt)[0]
        criteria = TEMPERATURE_LINES if ax is self.upper_ax else LUMINOSITY_LINES
        lines = []
        for name, wavelength, letters in criteria:
            is_abnormal = any(
                abs(wavelength - abnormal_wavelength) <= _LINE_MATCH_TOLERANCE
                for _, abnormal_wavelength in self.abnormal_lines
            )
            if letter in letters and not is_abnormal:
                lines.append((name, wavelength))
        return lines


def _draw_line_marker(
    ax: Axes, name: str, wavelength: float, label_position: float, color: str
) -> list[Artist]:
    """Draw a vertical line at `wavelength`, and its `name` above `ax`. Returns both artists."""
    transform = ax.get_xaxis_transform()  # x in data coordinates, y in axes coordinates
    [marker] = ax.plot(
        [wavelength, wavelength],
        [0, 1],
        transform=transform,
        color=color,
        lw=0.6,
        alpha=0.4,
        zorder=0,
        scalex=False,
    )
    label = ax.text(
        label_position,
        1.02,
        name,
        transform=transform,
        color=color,
        size=8,
        rotation=90,
        ha="center",
        va="bottom",
    )
    return [marker, label]


def _select_comparison_spt(mk: MKType, evidence: Evidence) -> float:
    """Return the SpT of the ordinary stars to compare with: that of `mk`, if it has a subtype."""
    if mk.subtype is not None:
        return mk.spt
    return _HOT_KIND_SPT if mk.kind in _HOT_KINDS else evidence.spt


def _get_peculiar_lines(evidence: Evidence) -> list[SpectralLine]:
    """Return the lines on which the star's peculiarity was detected."""
    return [
        (f"{element} II", (start + end) / 2)
        for element in evidence.peculiar_lines
        for start, end in PECULIAR_LINES[element]
    ]


def _find_emission_lines(evidence: Evidence) -> list[str]:
    """Return the names of the Balmer lines with masked core pixels but data within 60 Å."""
    names = []
    for name, center in BALMER_LINES.items():
        core = evidence.flux[np.abs(GRID - center) < 5]
        neighborhood = evidence.flux[np.abs(GRID - center) < 60]
        if np.isnan(core).any() and not np.isnan(neighborhood).all():
            names.append(name)
    return names
