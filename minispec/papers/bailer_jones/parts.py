"""The paper's tables and figures by name, each with the experiments that it requires."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...spectra.errors import InputError
from ..report import Block
from . import figures, tables
from .architecture import Architecture
from .context import ReportContext
from .data import WAVELENGTH, Split


class Part(NamedTuple):
    """A table or figure of the report."""

    build_block: Callable[[ReportContext], Block]
    experiments: tuple[str, ...] = ()  # keys of experiments.EXPERIMENTS
    output_count: int | None = None  # of its networks; None if it trains none
    compares_networks: bool = False  # whether it accepts more than one network


PARTS = {
    "table-3": Part(tables.build_table_3, ("table_3",)),
    "table-4": Part(tables.build_table_4, ("table_4",), output_count=1, compares_networks=True),
    "table-5": Part(tables.build_table_5, ("table_5", "committee"), output_count=1),
    "table-6": Part(tables.build_table_6, ("table_6",), output_count=3, compares_networks=True),
    "table-7": Part(tables.build_table_7, ("table_7",), output_count=3),
    "figure-1": Part(figures.build_figure_1),
    "figure-2": Part(figures.build_figure_2),
    "figure-3": Part(figures.build_figure_3),
    "figure-4": Part(figures.build_figure_4),
    "figure-5": Part(figures.build_figure_5, ("table_3",)),
    "figure-6": Part(figures.build_figure_6, ("filtering",)),
    "figure-7": Part(figures.build_figure_7),
    "figure-8": Part(figures.build_figure_8, ("filtering",)),
    "figure-9": Part(figures.build_figure_9, ("filtering",)),
    "figure-10": Part(figures.build_figure_10, ("filtering",)),
    "figure-11": Part(figures.build_figure_11, ("one_layer",), output_count=1),
    "figure-12": Part(figures.build_figure_12, ("components",), output_count=1),
    "figure-13": Part(figures.build_figure_13, ("hidden_nodes",), output_count=1),
    "figure-14": Part(figures.build_figure_14, ("best",), output_count=1),
    "figure-15": Part(figures.build_figure_15, ("best",), output_count=1),
    "figure-16": Part(figures.build_figure_16, ("two_layers",), output_count=1),
    "figure-17": Part(figures.build_figure_17, ("probabilities",), output_count=3),
    # These are our additions.
    "figure-18": Part(figures.build_figure_18, ("relevances",)),
    "type-baselines": Part(
        tables.build_type_baselines, ("type_baselines",), output_count=1, compares_networks=True
    ),
    "class-baselines": Part(
        tables.build_class_baselines, ("class_baselines",), output_count=3, compares_networks=True
    ),
}


def get_required_experiments(only: Sequence[str]) -> set[str]:
    """Return the names of the experiments that the parts in `only` require."""
    experiment_names: set[str] = set()
    for name in only:
        experiment_names.update(PARTS[name].experiments)
    return experiment_names


def require_compatible_parts(only: Sequence[str], networks: Sequence[Architecture]) -> None:
    """Raise InputError unless a part in `only` trains networks, and all such accept `networks`."""
    training_parts = [name for name in only if PARTS[name].output_count]
    if not training_parts:
        raise InputError(
            "networks and settings require `only` to name a part that trains networks, "
            f"got {list(only)}"
        )
    for name in training_parts:
        part = PARTS[name]
        if len(networks) > 1 and not part.compares_networks:
            raise InputError(f"networks must have one entry for {name}, got {len(networks)}")
        for network in networks:
            if network.output_count != part.output_count:
                raise InputError(
                    f"networks must have {part.output_count} output(s) for {name}, got {network}"
                )


def require_inputs(network: Architecture, split: Split) -> None:
    """Raise InputError unless `split` has the format and the components that `network` requires."""
    if network.spectrum_format not in ("", *split.formats):
        raise InputError(
            f"a network's format must be {' or '.join(split.formats)} for these spectra, "
            f"got {network}"
        )
    if network.input_count != len(WAVELENGTH):
        split.require_components(network.input_count)
