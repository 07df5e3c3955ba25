"""The scores that `train` and `evaluate` print on standard output."""

import json
from dataclasses import asdict

from ..classifier import Scores
from ..spectra.mk import LUMINOSITY_CLASSES


def print_scores(scores: Scores, output_format: str, title: str) -> None:
    """Print a model's scores. `output_format` is "json" or "table"; only a table has the title."""
    if output_format == "json":
        print(json.dumps(asdict(scores), indent=1))
        return
    exclusion_note = f"; {scores.left_out} more left out, as trained on" if scores.left_out else ""
    print(f"{title}: {scores.spectra} spectra{exclusion_note}\n")
    _print_errors_by_type(scores)
    print(f"\nwithheld             {scores.withheld:.1%}")
    print(f"error-bar coverage   {scores.coverage:.1%} (68% is ideal)")
    if scores.luminosity_rms is not None:
        print(f"luminosity rms       {scores.luminosity_rms:.2f} classes\n")
        _print_confusion_matrix(scores.confusion)


def _print_errors_by_type(scores: Scores) -> None:
    """Print a row of errors, in SpT, for each spectral letter and one for all types."""
    print(f"{'type':<5}{'spectra':>8}{'σ68':>7}{'σ_rms':>7}{'bias':>7}  (SpT)")
    for letter, errors in scores.by_type.items():
        _print_score_row(letter, errors.spectra, errors.sigma_68, errors.sigma_rms, errors.bias)
    typed_count = sum(errors.spectra for errors in scores.by_type.values())
    _print_score_row("all", typed_count, scores.sigma_68, scores.sigma_rms, scores.bias)


def _print_score_row(
    label: str, spectrum_count: int, sigma_68: float, sigma_rms: float, bias: float
) -> None:
    print(f"{label:<5}{spectrum_count:>8}{sigma_68:>7.2f}{sigma_rms:>7.2f}{bias:>+7.2f}")


def _print_confusion_matrix(matrix: list[list[int]]) -> None:
    print("confusion matrix: catalogue class in rows, minispec's in columns")
    print(" " * 5 + "".join(f"{name:>6}" for name in LUMINOSITY_CLASSES))
    for name, counts in zip(LUMINOSITY_CLASSES, matrix):
        print(f"{name:<5}" + "".join(f"{count:>6}" for count in counts))
