"""The paper's claims, each tested by the mean and standard deviation of a margin over splits."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..report import Results
from .luminosity import CLASSES
from .published import BEST_NETWORK, LINE_ONLY, LINE_PLUS_CONTINUUM


class Claim(NamedTuple):
    """A testable claim of the paper.

    Attributes
    ----------
    measure : str
        The definition of the margin, for the report.
    margin : callable
        Computes the margin from one split's scores. A positive margin supports the claim.
    tie_holds : bool
        True for a claim of "no worse than", False for one of "better than".
    has_converged : callable
        Whether the method converged on one split. Unless it did on all, the claim is not resolved.
    """

    measure: str
    margin: Callable[[Results], float]
    tie_holds: bool = False
    has_converged: Callable[[Results], bool] = lambda scores: True


def _compute_architecture_margin(scores: Results, baseline: str, alternative: str) -> float:
    """Return the mean rise in σ68 when `alternative` replaces `baseline` in a Table 4 name."""
    table = scores["table_4"]
    differences = []
    for name in table:
        alternative_name = name.replace(baseline, alternative, 1)
        if baseline in name and alternative_name in table:
            differences.append(table[alternative_name]["sigma_68"] - table[name]["sigma_68"])
    return float(np.mean(differences)) if differences else np.nan


def _compute_class_recall(scores: Results) -> dict[str, float]:
    """Return the recall of "III", "IV" and "V" in percent, averaged over Table 6's matrices."""
    diagonals = [np.diag(matrix["percent"]) for matrix in scores["table_6"].values()]
    return dict(zip(CLASSES, np.mean(diagonals, axis=0).tolist()))


def _compute_recall_margin(scores: Results) -> float:
    """Return the lower of the recalls of giants and dwarfs, in percent, minus 95."""
    recall = _compute_class_recall(scores)
    return float(np.minimum(recall["III"], recall["V"]) - 95)


def _compute_committee_margin(scores: Results) -> float:
    """Return the lowest σ68 of a member minus that of its committee."""
    best_member_error = min(member["sigma_68"] for member in scores["table_5"])
    return float(best_member_error - scores["table_4"][BEST_NETWORK]["sigma_68"])


def _compute_continuous_margin(scores: Results) -> float:
    """Return σ_rms of 50:5:5:57 minus that of 50:5:5:1 on the same spectra."""
    table = scores["table_4"]
    continuous = table.get(f"50:5:5:1 {LINE_PLUS_CONTINUUM}") or table[f"50:5:5:1 {LINE_ONLY}"]
    return float(scores["probabilistic"]["sigma_rms"] - continuous["sigma_rms"])


def _compute_class_iv_margin(scores: Results, method: str) -> float:
    """Return the recall of class IV with `method` minus that of 50:5:5:3 line-only, in percent."""
    method_matrix = scores["remedies"][method]["percent"]
    baseline_matrix = scores["table_6"][f"50:5:5:3 {LINE_ONLY}"]["percent"]
    index = list(CLASSES).index("IV")
    return float(method_matrix[index, index] - baseline_matrix[index, index])


# The keys and the measures are written to results.json.
CLAIMS = {
    "25 components suffice": Claim(
        "σ68 with 50 components minus σ68 with 25",
        lambda scores: _compute_architecture_margin(scores, "25:5", "50:5"),
        tie_holds=True,
    ),
    "two hidden layers beat one": Claim(
        "σ68 with one hidden layer of five nodes minus σ68 with two",
        lambda scores: _compute_architecture_margin(scores, ":5:5:1", ":5:1"),
    ),
    "line-only is no worse": Claim(
        "σ68 with the continuum minus σ68 without it",
        lambda scores: _compute_architecture_margin(scores, LINE_ONLY, LINE_PLUS_CONTINUUM),
        tie_holds=True,
    ),
    "the committee beats every member": Claim(
        "σ68 of the best member minus σ68 of the committee", _compute_committee_margin
    ),
    "continuous beats probabilistic": Claim(
        "σ_rms of 50:5:5:57 minus σ_rms of 50:5:5:1", _compute_continuous_margin
    ),
    "over 95% of dwarfs and giants": Claim(
        "the lower of the recalls of III and V (%) minus 95", _compute_recall_margin
    ),
    "class IV fails": Claim(
        "50 minus the recall of IV (%)",
        lambda scores: 50 - _compute_class_recall(scores)["IV"],
    ),
    "chosen lines help class IV": Claim(
        "increase in the recall of IV (%)",
        lambda scores: _compute_class_iv_margin(scores, "chosen lines"),
    ),
    "relevance determination helps class IV": Claim(
        "increase in the recall of IV (%)",
        lambda scores: _compute_class_iv_margin(scores, "relevance determination"),
        has_converged=lambda scores: scores["remedies"]["relevance determination"]["converged"],
    ),
}


def judge(margin: Results, tie_holds: bool) -> str:
    """Return the verdict on a claim. A mean margin within two sd of zero is a tie.

    Parameters
    ----------
    margin : dict
        The "mean" and "sd" of the claim's margin over the splits.
    tie_holds : bool
        Whether a tie supports the claim.

    Returns
    -------
    str
        "holds" or "does not hold"; for a tie, "holds (a tie)" or "not resolved"; "not tested" if
        the sd is NaN.
    """
    if np.isnan(margin["sd"]):
        return "not tested"
    if abs(margin["mean"]) > 2 * margin["sd"]:
        return "holds" if margin["mean"] > 0 else "does not hold"
    return "holds (a tie)" if tie_holds else "not resolved"


def evaluate_claims(split_results: Sequence[Results]) -> Results:
    """Return the verdict, margin and measure of each claim, from the scores of every split."""
    evaluations = {}
    for name, claim in CLAIMS.items():
        margin = summarize_splits([claim.margin(scores) for scores in split_results])
        verdict = judge(margin, claim.tie_holds)
        if verdict != "not tested" and not all(map(claim.has_converged, split_results)):
            verdict = "not resolved"
        evaluations[name] = {"verdict": verdict, "margin": margin, "measure": claim.measure}
    return evaluations


def summarize_splits(split_values: Sequence[Any]) -> Any:
    """Reduce equal nested structures, one per split, to one with {"mean", "sd"} for each number."""
    first = split_values[0]
    if isinstance(first, dict):
        return {key: summarize_splits([value[key] for value in split_values]) for key in first}
    if isinstance(first, list | np.ndarray):
        return [summarize_splits(items) for items in zip(*split_values)]
    if isinstance(first, int):  # a count of weights, the same on every split
        return first
    values = [value for value in split_values if not np.isnan(value)]
    mean = float(np.mean(values)) if values else np.nan
    sd = float(np.std(values, ddof=1)) if len(values) > 1 else np.nan
    return {"mean": mean, "sd": sd}
