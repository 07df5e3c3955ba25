"""The report on Bailer-Jones et al. (1998): its text, and the order of its tables and figures."""

from collections.abc import Sequence

from ..report import Block, Results, Sections
from . import luminosity, spectral_type, tables
from .context import ReportContext
from .parts import PARTS
from .published import LINE_PLUS_CONTINUUM


def build_all_sections(context: ReportContext) -> Sections:
    """Build the sections of the full study's report."""
    results = context.results

    def build_parts(kind: str, *numbers: int) -> list[Block]:
        return [PARTS[f"{kind}-{number}"].build_block(context) for number in numbers]

    return {
        "Verdicts": [
            tables.build_summary_table(results),
            tables.build_claims_table(results),
            _describe_method(results),
        ],
        "Baselines": [tables.build_type_baselines(context), tables.build_class_baselines(context)],
        "Data": [
            *_describe_data(results["data"]),
            tables.build_exclusions_table(results),
            *build_parts("figure", 1),
        ],
        "Principal components": [
            *build_parts("figure", 2, 3, 4, 5, 6),
            *build_parts("table", 3),
            *build_parts("figure", 7, 8, 9, 10),
        ],
        "Spectral type": [
            *build_parts("table", 4, 5),
            *build_parts("figure", 11, 12, 13, 14, 15, 16),
            tables.build_other_outputs_table(results),
            tables.build_hyperparameter_table(results),
        ],
        "Luminosity class": [
            *build_parts("table", 6),
            *build_parts("figure", 17),
            *build_parts("table", 7),
            tables.build_class_iv_table(results),
            *build_parts("figure", 18),
        ],
    }


def build_selected_sections(context: ReportContext, only: Sequence[str]) -> Sections:
    """Build the sections of a report on the tables and figures in `only`."""
    results = context.results
    paragraphs = [_describe_method(results), *_describe_data(results["data"])]
    overrides = [f"{name} = {value}" for name, value in results["settings"].items()]
    if overrides:
        paragraphs.insert(0, f"This run departs from the method below: {', '.join(overrides)}.")
    return {
        "Results": [PARTS[name].build_block(context) for name in only],
        "Method and data": paragraphs,
    }


def _describe_method(results: Results) -> str:
    """Return a paragraph on the meaning of the ± values and on the training settings."""
    budget = results["effort"]
    split_description = (
        "random 50/50 splits by star"
        if results["data"]["halved"]
        else "runs: one on the test set as given, the others on its stars drawn with replacement"
    )
    return (
        f"Numbers are the mean ± standard deviation over {budget['splits']} {split_description}. "
        f"Figures show the first. A committee has {budget['members']} networks, trained for "
        f"{budget['iterations']} iterations with momentum 0.9 and gain {spectral_type.GAIN} (less "
        f"for very wide layers). For types, whiten = {spectral_type.WHITEN}; for luminosity, "
        f"whiten = 1 and the weight decay is {luminosity.WEIGHT_DECAY}. These were chosen by "
        "cross-validation within the first training half of the bundled data. The paper names "
        "neither its loss nor the output unit of its type networks, so ours are inferred: squared "
        "error on a linear output for types, and cross-entropy on a softmax for classes, except "
        "in the rows that say sigmoid."
    )


def _describe_data(data: Results) -> list[str]:
    """Return paragraphs on the excluded stars and on the sizes of data sets A and B."""
    excluded = data["left_out"]
    set_a = data["set_a"]
    set_b = data["set_b"]
    paragraphs = [
        *data["notes"],
        f"{data['in_range']} spectra are B2-M7 and III-V. The paper uses only normal stars, so we "
        f"exclude {len(excluded['metal-poor'])} that are metal-poor ([Fe/H] < -1), then "
        f"{len(excluded['peculiar'])} whose type is marked peculiar, composite or doubtful, then "
        f"{len(excluded['bogus'])} as bogus by section 5.4, with E over ten times the median "
        f"({', '.join(excluded['bogus']) or 'none'}).",
        f"Data set A has {set_a['train']} training and {set_a['test']} test spectra "
        "(paper: 5144 in all). "
        f"Data set B, of integer classes, has {set_b['train']} and {set_b['test']} (paper: 4795).",
    ]
    if LINE_PLUS_CONTINUUM not in data["formats"]:
        paragraphs.append(
            "With no continuum, half of Tables 4 and 6 cannot be computed, and line-only "
            "spectra replace line+continuum everywhere else."
        )
    if min(set_a["train"], set_b["train"]) <= 50:
        paragraphs.append("The training set has under 50 components: the other inputs are zero.")
    return paragraphs
