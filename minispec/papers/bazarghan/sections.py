"""The tables and figures of Bazarghan (2008), numbered as in the paper."""

from collections.abc import Callable, Sequence
from functools import partial
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from ... import plots
from ...learn.arrays import BoolArray
from ..report import Block, FigureSpec, Results, Sections, Table, format_number
from . import published
from .experiments import CODE_UNITS_PER_CLASS, REJECTION_THRESHOLD, Match, disagreements
from .published import BEST_NETWORK, REJECTED_COUNTS

PANEL_COUNT = 16  # of Figure 4


class ReportContext(NamedTuple):
    """The study's results, and the name and classification of the network that the report shows."""

    results: Results
    network: str
    match: Match

    @property
    def input_description(self) -> str:
        """The network's inputs, as a phrase for captions."""
        return "the full spectra" if self.network == "full" else f"{self.network} components"


def build_all_sections(context: ReportContext) -> Sections:
    """Build the sections of the full study's report."""

    def build_parts(*names: str) -> list[Block]:
        return [PARTS[name](context) for name in names]

    return {
        "Data": _describe_data(context.results),
        "The network": build_parts("figure-1", "table-1"),
        "Before and after rejection": [
            "The paper rejects spectra whose code has an error of about 1000 "
            f"(here {REJECTION_THRESHOLD}) or more. "
            "That uses the true types, so the accuracy after rejection is not attainable in use.",
            *build_parts("table-5", "table-7", "figure-2", "figure-3", "figure-5"),
        ],
        "The largest errors": build_parts("figure-4", "table-2", "table-3", "table-6"),
    }


def build_selected_sections(context: ReportContext, only: Sequence[str]) -> Sections:
    """Build the sections of a report on the tables and figures in `only`."""
    builders = dict.fromkeys(PARTS[name] for name in only)  # Tables 3 and 4 have the same builder
    return {
        "Results": [build_part(context) for build_part in builders],
        "Data": _describe_data(context.results),
    }


def _describe_data(results: Results) -> list[str]:
    """Return paragraphs on the origin and the preprocessing of the spectra."""
    return [
        "The paper classifies 1959 ELODIE spectra with 158 of JHC, over 4000-6800 Å. Its numbers "
        "are shaded; they are for those libraries, whichever are used here. It fits PCA on the "
        "test spectra, where we use the training spectra alone.",
        *results["data"]["notes"],
    ]


def build_table_1(context: ReportContext) -> Table:
    """Build Table 1: r and s for each number of components."""
    rows = []
    for name, scores in context.results["table_1"].items():
        published_scores = published.TABLE_1.get(name, {})
        r_cells = [format_number(scores["r"], 3), format_number(published_scores.get("r"), 3)]
        s_cells = [format_number(scores["s"], 0), format_number(published_scores.get("s"), 0)]
        rows.append([name, *r_cells, *s_cells])
    caption = (
        "The correlation r of the catalogue and network codes, and the standard deviation s of "
        "their difference."
    )
    return Table("Table 1", caption, ["Components", "r", "Paper", "s", "Paper"], rows)


def build_table_2(context: ReportContext) -> Table:
    """Build Table 2: the spectra with the largest errors."""
    stars = disagreements(context.match, PANEL_COUNT)
    return _build_star_table("Table 2", "The spectra in Figure 4, from a onwards.", stars)


def build_tables_3_and_4(context: ReportContext) -> Table:
    """Build Tables 3 and 4, as one table: the spectra that are rejected with PCA."""
    rejected = context.results["rejected"][context.network]
    caption = (
        f"{len(rejected)} spectra are rejected with {context.input_description} (the paper lists "
        f"{REJECTED_COUNTS[BEST_NETWORK]} of 1959, with {BEST_NETWORK} components)."
    )
    return _build_star_table("Tables 3 and 4", caption, rejected)


def build_table_5(context: ReportContext) -> Table:
    """Build Table 5: the accuracy with PCA."""
    scores = context.results["table_1"][context.network]
    caption = f"With {context.input_description} (paper: {BEST_NETWORK} components)"
    return _build_accuracy_table("Table 5", caption, scores, published.ACCURACY[BEST_NETWORK])


def build_table_6(context: ReportContext) -> Table:
    """Build Table 6: the additional spectra that are rejected without PCA."""
    rejected = context.results["rejected"]
    rows_with_pca = {star["row"] for star in rejected[context.network]}
    additional = [star for star in rejected["full"] if star["row"] not in rows_with_pca]
    caption = (
        f"{len(additional)} more are rejected with the full spectra "
        f"(the paper lists {REJECTED_COUNTS['full']})."
    )
    return _build_star_table("Table 6", caption, additional)


def build_table_7(context: ReportContext) -> Table:
    """Build Table 7: the accuracy without PCA."""
    scores = context.results["table_1"]["full"]
    caption = "With the full spectra"
    return _build_accuracy_table("Table 7", caption, scores, published.ACCURACY["full"])


def _build_accuracy_table(
    title: str, caption: str, scores: Results, published_scores: Results
) -> Table:
    """Build a table of the errors in type and luminosity, before and after rejection."""
    rows = []
    for stage, published_accuracy in published_scores.items():
        accuracy = scores[stage]
        row = [stage, accuracy["spectra"]]
        for quantity in ("type", "luminosity"):
            row.append(format_number(accuracy[quantity], 1))
            row.append(format_number(published_accuracy[quantity], 1))
        row.append(format_number(accuracy["known_classes"], 1))
        rows.append(row)
    header = ["Rejection", "Spectra", "Type (subtypes)", "Paper", "Luminosity (code)", "Paper"]
    caption += (
        ": standard deviations. The code has two units to a luminosity class. The last column is "
        "in classes, over the pairs for which both catalogues give one."
    )
    return Table(title, caption, [*header, "Luminosity (classes)"], rows)


def _build_star_table(title: str, caption: str, stars: list[Results]) -> Table:
    """Build a table of test spectra, each with its matched training spectrum."""
    header = ["Test star", "Type", "Code", "Training star", "Type", "Code", "Error"]
    keys = ("name", "type", "code", "match", "match_type", "match_code", "error")
    rows = [[star[key] for key in keys] for star in stars]
    return Table(title, caption, header, rows)


def build_figure_1(context: ReportContext) -> FigureSpec:
    """Build Figure 1: the diagram of a PNN."""
    caption = (
        "A probabilistic neural network. Like the paper's, this schematic has several "
        "patterns per class. Both studies use one, so the nearest training spectrum is predicted "
        "for any σ."
    )
    return FigureSpec(1, caption, plots.plot_pnn)


def build_figure_2(context: ReportContext) -> FigureSpec:
    """Build Figure 2: predicted against catalogue types, before rejection."""
    return _build_scatter_figure(2, "before", context, slice(None))


def build_figure_3(context: ReportContext) -> FigureSpec:
    """Build Figure 3: the 2-D histogram of the errors in type and luminosity."""
    type_error, luminosity_error = context.match.decompose_error()
    class_error = luminosity_error / CODE_UNITS_PER_CLASS
    create_figure = partial(
        plots.plot_counts_3d,
        type_error,
        class_error,
        xlabel="Error in type (subtypes)",
        ylabel="Error in luminosity (classes)",
    )
    caption = (
        "The errors, catalogue minus network, before rejection. The paper's caption "
        "repeats that of its Figure 2, so we follow its text, which gives no units. Ours are "
        "subtypes and classes; Tables 5 and 7 use two code units per class."
    )
    return FigureSpec(3, caption, create_figure)


def build_figure_4(context: ReportContext) -> FigureSpec:
    """Build Figure 4: the spectra with the largest errors, each with its matched spectrum."""
    match = context.match
    stars = disagreements(match, PANEL_COUNT)
    rows = [star["row"] for star in stars]
    labels = [
        f"{letter}) {star['name']} {star['type']}\nas {star['match']} {star['match_type']}"
        for letter, star in zip(ascii_lowercase, stars)
    ]
    create_figure = partial(
        plots.plot_pairs,
        match.test.wavelength,
        match.test.flux[rows],
        match.chosen.flux[rows],
        labels,
    )
    caption = (
        "The largest errors: test spectra (solid) and their training spectra (dotted). "
        "The paper selects 16 of its large errors by no stated rule, and concludes from the close "
        "matches that the catalogue is wrong. We show the largest. A close match is no evidence of "
        "that, because each training spectrum was selected as the closest: reddening or a low "
        "metallicity can make stars of different types look alike."
    )
    return FigureSpec(4, caption, create_figure)


def build_figure_5(context: ReportContext) -> FigureSpec:
    """Build Figure 5: predicted against catalogue types, after rejection."""
    return _build_scatter_figure(5, "after", context, context.match.kept)


def _build_scatter_figure(
    number: int, stage: str, context: ReportContext, rows: BoolArray | slice
) -> FigureSpec:
    """Build the 2-D histogram of catalogue and predicted types for the test spectra in `rows`."""
    match = context.match
    create_figure = partial(
        plots.plot_counts_3d,
        match.test.spt[rows],
        match.chosen.spt[rows],
        "Catalogue type",
        "Network type",
        types=True,
        luminosity=np.nan_to_num(match.test.luminosity[rows], nan=5),
    )
    caption = (
        f"The classification with {context.input_description}, {stage} rejection, and the number "
        "of spectra of each catalogue type and luminosity class. The paper shows both "
        "in one 3-D plot, whose axes its text does not name. We use two panels, with one colour "
        "per class. A missing class counts as V, as in the paper."
    )
    return FigureSpec(number, caption, create_figure)


PARTS: dict[str, Callable[[ReportContext], Block]] = {
    "table-1": build_table_1,
    "table-2": build_table_2,
    "table-3": build_tables_3_and_4,
    "table-4": build_tables_3_and_4,
    "table-5": build_table_5,
    "table-6": build_table_6,
    "table-7": build_table_7,
    "figure-1": build_figure_1,
    "figure-2": build_figure_2,
    "figure-3": build_figure_3,
    "figure-4": build_figure_4,
    "figure-5": build_figure_5,
}
