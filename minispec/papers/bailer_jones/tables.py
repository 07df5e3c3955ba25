"""The tables of Bailer-Jones et al. (1998) and our additional ones, built from the results."""

from collections.abc import Mapping

from ..report import Results, Table, format_number
from . import published
from .baselines import LOW_SNR
from .context import ReportContext
from .experiments import CLASS_NETWORK
from .luminosity import CLASSES, SENSITIVE_LINES
from .published import BEST_NETWORK, TABLE_4

ERROR_LABELS = {"sigma_68": "σ68", "sigma_rms": "σ_rms"}
COMPARISON_HEADER = ("σ68", "Paper", "σ_rms", "Paper")
TABLE_4_DIGITS = {"sigma_68": 2, "epsilon": 3, "sigma_rms": 2, "sigma_int": 2, "weights": 0}


def build_summary_table(results: Results) -> Table:
    """Build the table that compares our 25:5:5:1 committees with the paper's lowest errors."""
    published_scores = results["published"]["table_4"][BEST_NETWORK]
    scores_by_name = {
        spectrum_format: results["table_4"][f"25:5:5:1 {spectrum_format}"]
        for spectrum_format in results["data"]["formats"]
    }
    scores_by_name["line-only, sigmoid output"] = results["sigmoid_outputs"]
    scores_by_name["settings chosen within each training half"] = results["routes"]["test"]
    rows = []
    for name, scores in scores_by_name.items():
        exceeded_labels = [
            label
            for key, label in ERROR_LABELS.items()
            if scores[key]["mean"] > published_scores[key]
        ]
        outcome = f"higher {' and '.join(exceeded_labels)}" if exceeded_labels else "neither higher"
        rows.append([*_format_comparison_row(name, scores, published_scores), outcome])
    caption = (
        "Errors in SpT against the paper's best, which is line-only. Ours are for normal stars "
        f"(see Data), from {results['data']['set_a']['train']} training spectra; it had 2500."
    )
    return Table(
        "25:5:5:1", caption, ["Spectra", *COMPARISON_HEADER, "Our mean against the paper"], rows
    )


def build_claims_table(results: Results) -> Table:
    """Build the table of the paper's claims, with their verdicts and margins."""
    rows = [
        [claim, evaluation["verdict"], format_number(evaluation["margin"]), evaluation["measure"]]
        for claim, evaluation in results["verdicts"].items()
    ]
    caption = (
        "A positive margin supports the claim. A mean within two standard deviations of zero is a "
        "tie, which supports 'no worse' and leaves 'better' not resolved. The last two claims are "
        "methods that the paper proposes but does not test."
    )
    return Table("Claims", caption, ["Claim", "Verdict", "Margin", "Measured as"], rows)


def build_table_3(context: ReportContext) -> Table:
    """Build Table 3: the reconstruction quality."""
    rows = []
    for component_count, values in context.results["table_3"]["rows"].items():
        row = [component_count]
        for value, published_value in zip(values, published.TABLE_3[component_count]):
            row += [format_number(value, 3), format_number(published_value, 3)]
        rows.append(row)
    header = ["Components", "R", "Paper", "dR/dn", "Paper", "d²R/dn²", "Paper"]
    return Table(
        "Table 3",
        "The cumulative explained variance, in percent, on the first split.",
        header,
        rows,
    )


def build_table_4(context: ReportContext) -> Table:
    """Build Table 4: the errors of the paper's twelve committees, or of the user's."""
    results = context.results
    names = results["table_4"] if context.trial.user_networks else TABLE_4
    rows = []
    for name in names:
        scores = results["table_4"].get(name, {})  # empty if its format is unavailable
        published_scores = results["published"]["table_4"].get(name, {})
        cells = name.split()  # the layer sizes, and the format
        for key, digits in TABLE_4_DIGITS.items():
            value = scores.get(key)
            if key == "epsilon" and value is not None:
                value = value["mean"]  # ε is itself an uncertainty, so it is shown with no ±
            cells.append(format_number(value, digits))
            cells.append(format_number(published_scores.get(key), digits))
        rows.append(cells)
    header = ["Network", "Format"]
    for heading in ("σ68", "ε", "σ_rms", "σ_int", "Weights"):
        header += [heading, "Paper"]
    caption = "Errors in SpT. The error of the paper's catalogue is σ68 = 0.63."
    return Table("Table 4", caption, header, rows)


def build_table_5(context: ReportContext) -> Table:
    """Build Table 5: the errors of each member and of their committee."""
    results = context.results
    rows = []
    for index, scores in enumerate(results["table_5"][: len(published.TABLE_5)]):
        sigma_68, sigma_rms = published.TABLE_5[index]
        published_scores = {"sigma_68": sigma_68, "sigma_rms": sigma_rms}
        rows.append(_format_comparison_row(f"member {index + 1}", scores, published_scores))
    published_scores = results["published"]["table_4"][BEST_NETWORK]
    rows.append(_format_comparison_row("committee", results["committee"], published_scores))
    network = context.trial.resolve_network(BEST_NETWORK)
    caption = f"The members of the {network} committee (paper: {BEST_NETWORK})."
    return _build_comparison_table("Table 5", caption, rows)


def build_table_6(context: ReportContext) -> Table:
    """Build Table 6: the confusion matrices of the luminosity classes."""
    matrices = dict(context.results["table_6"])
    if "sigmoid_classes" in context.results:
        matrices["50:5:5:3 line-only, sigmoid"] = context.results["sigmoid_classes"]
    caption = f"The paper's text gives {published.TABLE_6_SUMMARY}."
    return _build_confusion_table("Table 6", caption, matrices)


def build_table_7(context: ReportContext) -> Table:
    """Build Table 7: the confusion matrix for the types at which the classes overlap."""
    network = context.trial.resolve_network(CLASS_NETWORK)
    matrices = {str(network): context.results["table_7"]}
    caption = f"G5/G6 to G8 alone. The paper has {published.TABLE_7_SUMMARY}."
    return _build_confusion_table("Table 7", caption, matrices)


def build_class_iv_table(results: Results) -> Table:
    """Build the confusion matrices of the two methods that the paper proposes for class IV."""
    relevance = results["remedies"]["relevance determination"]
    split_count = results["effort"]["splits"]
    converged_count = round(relevance["converged"]["mean"] * split_count)
    caption = (
        f"The depths of up to {len(SENSITIVE_LINES)} luminosity-sensitive features as "
        "the only inputs; and 50 line-only components, each with a weight decay that maximizes the "
        f"evidence. That iteration converged on {converged_count} of {split_count} splits, and ran "
        f"for {format_number(relevance['rounds'], 0)} rounds. Compare 50:5:5:3 line-only in "
        "Table 6."
    )
    return _build_confusion_table("Proposed methods for class IV", caption, results["remedies"])


def build_type_baselines(context: ReportContext) -> Table:
    """Build the table that compares committees with simpler methods on spectral type."""
    caption = (
        "Errors in SpT. The PNN has one class per type and equal priors; its continuous mode is "
        "Nadaraya-Watson regression."
    )
    scores = context.results["type_baselines"]
    return _build_baseline_table("Type baselines", caption, scores, ERROR_LABELS, digits=2)


def build_class_baselines(context: ReportContext) -> Table:
    """Build the table that compares committees with simpler methods on luminosity class."""
    caption = (
        "The percentage of III, IV and V spectra that are classified correctly. Least squares is "
        "fitted to one-hot targets. The PNN's priors are the class frequencies."
    )
    scores = context.results["class_baselines"]
    return _build_baseline_table(
        "Class baselines", caption, scores, {"accuracy": "Accuracy"}, digits=1
    )


def _build_baseline_table(
    title: str, caption: str, scores: Results, metric_labels: Mapping[str, str], digits: int
) -> Table:
    """Build a table of `scores[network][noise condition][method][metric]`, a row per method."""
    conditions = list(next(iter(scores.values())))
    columns = [(condition, metric) for condition in conditions for metric in metric_labels]
    rows = []
    for network, network_scores in scores.items():
        for method in network_scores[conditions[0]]:
            label = network if method == "committee" else ""  # on a network's first row only
            values = [network_scores[condition][method][metric] for condition, metric in columns]
            rows.append([label, method, *(format_number(value, digits) for value in values)])
    headings = [f"{metric_labels[metric]} at {condition}" for condition, metric in columns]
    caption += (
        " Every method has the same splits and principal components as the committee above it, and "
        "σ is chosen by leaving out one training star at a time. The PNN of Bazarghan (2008) has "
        f"one class per spectrum, which equals nearest neighbour. At S/N {LOW_SNR}, Gaussian noise "
        f"of 1/{LOW_SNR} of the flux is added to each bin before any preprocessing, in both halves "
        "unless the heading says otherwise. The committee's settings are not retuned for it."
    )
    return Table(title, caption, ["Network", "Method", *headings], rows)


def build_other_outputs_table(results: Results) -> Table:
    """Build the table of the probabilistic (50:5:5:57) and two-output (50:5:5:2) committees."""
    published_scores = {"sigma_rms": published.PROBABILISTIC_SIGMA_RMS}
    rows = [_format_comparison_row("50:5:5:57", results["probabilistic"], published_scores)]
    for output, published_scores in published.TWO_OUTPUT_ERRORS.items():
        scores = results["two_outputs"][output]
        rows.append(_format_comparison_row(f"50:5:5:2, {output}", scores, published_scores))
    caption = "Probabilistic mode for the type; two continuous outputs. Luminosity is in classes."
    return _build_comparison_table("Other outputs", caption, rows)


def build_exclusions_table(results: Results) -> Table:
    """Build the table of the best architecture's errors as abnormal stars are excluded."""
    rows = [
        ["all" if reason == "none" else f"also excluding {reason}", *_format_errors(scores)]
        for reason, scores in results["selections"].items()
    ]
    caption = f"{BEST_NETWORK}, as stars are excluded from both halves. The last row is data set A."
    return Table("Exclusions", caption, ["Stars", "σ68", "σ_rms"], rows)


def build_hyperparameter_table(results: Results) -> Table:
    """Build the table of the hyperparameter search for the best architecture."""
    split_count = results["effort"]["splits"]
    search = results["routes"]
    rows = []
    for name, scores in search["tried"].items():
        selection_count = round(scores["chosen"]["mean"] * split_count)
        rows.append([name, *_format_errors(scores), selection_count])
    rows.append(["each split's choice, on its test half", *_format_errors(search["test"]), ""])
    caption = (
        f"{BEST_NETWORK} with three members, by three-fold cross-validation within each training "
        "half. The lowest σ68 + σ_rms is selected and used to train a full committee."
    )
    return Table("Settings", caption, ["Setting", "σ68", "σ_rms", "Times chosen"], rows)


def _build_confusion_table(title: str, caption: str, matrices: Results) -> Table:
    """Build a table that stacks the confusion `matrices`, which are keyed by name."""
    rows = []
    for name, matrix in matrices.items():
        for true_class, count, percentages in zip(CLASSES, matrix["stars"], matrix["percent"]):
            label = name if true_class == "III" else ""  # on a matrix's first row only
            cells = [format_number(percentage, 1) for percentage in percentages]
            rows.append([label, true_class, format_number(count["mean"], 0), *cells])
    header = ["Network", "Catalogue", "Spectra", *(f"% predicted as {name}" for name in CLASSES)]
    return Table(title, caption, header, rows)


def _build_comparison_table(title: str, caption: str, rows: list[list[str]]) -> Table:
    """Build a table of rows from `_format_comparison_row`."""
    return Table(title, caption, ["Network", *COMPARISON_HEADER], rows)


def _format_errors(scores: Results) -> list[str]:
    """Return the cells for σ68 and σ_rms."""
    return [format_number(scores[key]) for key in ERROR_LABELS]


def _format_comparison_row(name: str, scores: Results, published_scores: Results) -> list[str]:
    """Return `name`, followed by the cells under COMPARISON_HEADER."""
    row = [name]
    for key in ERROR_LABELS:
        row += [format_number(scores[key]), format_number(published_scores.get(key))]
    return row
