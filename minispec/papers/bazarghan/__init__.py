"""Bazarghan (2008): a probabilistic neural network trained on one library classifies another."""

from collections.abc import Sequence

from ...spectra.errors import InputError
from ...spectra.library import Library
from ..report import ProgressCallback, Report, ignore_progress
from . import experiments, published, sections
from .sections import PARTS, ReportContext

__all__ = ["PARTS", "run_study"]


def run_study(
    train: Sequence[Library] = (),
    test: Sequence[Library] = (),
    progress: ProgressCallback = ignore_progress,
    only: Sequence[str] = (),
    networks: Sequence[str] = (),
) -> Report:
    """Run the full study, or the PARTS in `only`. See `papers.reproduce` for the parameters.

    `networks` are the rows of Table 1. In other parts, one network replaces that of 26 components.
    """
    if networks and not only:
        raise InputError(
            f"networks={networks!r} requires `only` to name the tables or figures to make"
        )
    if len(networks) > 1 and list(only) != ["table-1"]:
        raise InputError(
            f"networks must have one entry unless `only` is table-1 alone, got {len(networks)}"
        )
    progress("preparing the libraries")
    training_set, test_set, grid = experiments.prepare(train, test)
    progress(f"classifying {len(test_set)} spectra with {len(training_set)}")
    if networks:
        component_counts = {
            name: experiments.parse_component_count(name, training_set) for name in networks
        }
        component_counts["full"] = None  # Tables 6 and 7 compare with the full spectra
        main_network = networks[0]
    else:
        component_counts = published.COMPONENT_COUNTS
        main_network = published.BEST_NETWORK
    matches = {
        name: experiments.classify(training_set, test_set, count)
        for name, count in component_counts.items()
    }
    results = {
        "paper": "bazarghan-2008",
        "data": {
            "train": len(training_set),
            "test": len(test_set),
            "bins": len(grid.wavelength),
            "range": grid.wavelength[[0, -1]],
            "fwhm": grid.fwhm,
            "line_only": grid.normalised,
            "notes": grid.notes,
        },
        "table_1": {name: experiments.scores(match) for name, match in matches.items()},
        "rejected": {
            name: experiments.rejected_spectra(matches[name]) for name in (main_network, "full")
        },
        "published": {"table_1": published.TABLE_1, "accuracy": published.ACCURACY},
    }
    context = ReportContext(results, main_network, matches[main_network])
    if only:
        return Report(published.TITLE, results, sections.build_selected_sections(context, only))
    return Report(published.TITLE, results, sections.build_all_sections(context))
