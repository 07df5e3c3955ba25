"""Scores of estimated types against catalogue types."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..learn.arrays import FloatArray
from ..learn.metrics import confusion_matrix, sigma_68, sigma_rms
from ..spectra.coding import LETTERS, spt_to_step
from ..spectra.errors import InputError
from ..spectra.mk import LUMINOSITY_CLASSES
from .batching import select_rows
from .config import DEFAULT_CONFIG
from .inference.committees import CLASS_NUMBERS
from .model import Model
from .results.result import Result


class TypeScores(NamedTuple):
    """The residuals in SpT of the stars of one letter."""

    spectra: int
    sigma_68: float
    sigma_rms: float
    bias: float


@dataclass
class Scores:
    """Statistics of the residuals against the catalogue, for the spectra that were given a type.

    Attributes
    ----------
    spectra : int
        The number of spectra scored, including the withheld ones.
    left_out : int
        The number that were excluded because the model was trained on their star.
    withheld : float
        The fraction of `spectra` without a type.
    sigma_68, sigma_rms, bias : float
        In SpT.
    coverage : float
        The fraction of catalogue types within `spt_error`.
    luminosity_rms : float or None
        In classes; None if there are no classes to compare.
    by_type : dict of str to (spectra, sigma_68, sigma_rms, bias)
        By the catalogue's letter.
    confusion : list of shape (5, 5)
        Counts, with catalogue classes I to V in rows and `luminosity_class` in columns. Stars of
        an intermediate class are excluded.
    """

    spectra: int
    left_out: int
    withheld: float
    sigma_68: float
    sigma_rms: float
    bias: float
    coverage: float
    luminosity_rms: float | None
    by_type: dict[str, TypeScores]
    confusion: list[list[int]]


class Predictions(NamedTuple):
    """Catalogue labels (n,) and a model's estimates, which are NaN where they were withheld."""

    true_spt: FloatArray
    true_luminosity: FloatArray
    spt: FloatArray
    spt_error: FloatArray
    luminosity: FloatArray
    luminosity_class: FloatArray  # 1 to 5


def collect_predictions(
    results: list[Result], true_spt: FloatArray, true_luminosity: FloatArray
) -> Predictions:
    """Convert `results` to arrays, beside the catalogue's labels (n,)."""

    def get_column(name: str) -> FloatArray:
        return np.array([getattr(result, name) for result in results], dtype=float)

    class_numbers = dict(zip(LUMINOSITY_CLASSES, CLASS_NUMBERS))
    classes = [class_numbers.get(result.luminosity_class, np.nan) for result in results]
    return Predictions(
        true_spt=true_spt,
        true_luminosity=true_luminosity,
        spt=get_column("spt"),
        spt_error=get_column("spt_error"),
        luminosity=get_column("luminosity"),
        luminosity_class=np.array(classes),
    )


def cross_validate(model: Model) -> Scores:
    """Score each training star with the committee members that were trained without it.

    The stars' kinds are known, so a type is withheld only if its error is too large.

    Parameters
    ----------
    model : Model

    Returns
    -------
    Scores
    """
    estimates = model.held_out_estimates
    spt_error = model.held_out_spt_error
    has_type = spt_error <= DEFAULT_CONFIG.withholding.max_spt_error
    predictions = Predictions(
        true_spt=model.stars.spt,
        true_luminosity=model.stars.luminosity,
        spt=np.where(has_type, estimates.spt, np.nan),
        spt_error=spt_error,
        luminosity=estimates.luminosity,
        luminosity_class=CLASS_NUMBERS[estimates.probabilities.argmax(axis=1)].astype(float),
    )
    return compute_scores(select_rows(predictions, np.isfinite(model.stars.spt)), excluded_count=0)


def compute_scores(predictions: Predictions, excluded_count: int) -> Scores:
    """Score the `predictions` that have a type. Raises InputError if none has."""
    has_type = np.isfinite(predictions.spt)
    if not has_type.any():
        raise InputError(f"no stars to score: the type of all {len(has_type)} was withheld")
    typed = select_rows(predictions, has_type)
    residuals = typed.spt - typed.true_spt
    overall = _summarize_residuals(residuals)
    letter_index = spt_to_step(typed.true_spt) // 10
    by_type = {}
    for index, letter in enumerate(LETTERS):
        if (letter_index == index).any():
            by_type[letter] = _summarize_residuals(residuals[letter_index == index])

    true_class = np.minimum(typed.true_luminosity, 5)  # subdwarfs count as dwarfs
    class_residuals = typed.luminosity - true_class
    class_residuals = class_residuals[np.isfinite(class_residuals)]
    has_integer_class = (true_class % 1 == 0) & np.isfinite(typed.luminosity_class)
    confusion = confusion_matrix(
        true_class[has_integer_class], typed.luminosity_class[has_integer_class], CLASS_NUMBERS
    )
    return Scores(
        spectra=len(has_type),
        left_out=excluded_count,
        withheld=float(1 - has_type.mean()),
        sigma_68=overall.sigma_68,
        sigma_rms=overall.sigma_rms,
        bias=overall.bias,
        coverage=float(np.mean(np.abs(residuals) <= typed.spt_error)),
        luminosity_rms=sigma_rms(class_residuals) if len(class_residuals) else None,
        by_type=by_type,
        confusion=confusion.tolist(),
    )


def _summarize_residuals(residuals: FloatArray) -> TypeScores:
    bias = float(residuals.mean())
    return TypeScores(len(residuals), sigma_68(residuals), sigma_rms(residuals), bias)
