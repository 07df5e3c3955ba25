"""The experiments on luminosity class: section 7. They take splits of data set B."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...learn import Committee
from ...learn.arrays import FloatArray
from ...learn.metrics import confusion_matrix
from ..report import Results
from .architecture import Architecture
from .data import Split
from .published import LINE_ONLY
from .relevance import determine_relevance

CLASSES = {"III": 3, "IV": 4, "V": 5}
WEIGHT_DECAY = 1e-3  # a few hundred stars overfit without it; tuned on the first training half
LINE_HALF_WIDTH = 3  # Å, of the window whose mean flux measures the depth of a line
MAX_RELEVANCE_ROUNDS = 100  # each trains a committee, then re-estimates every input's weight decay
OVERLAP_MIN_SPT = 39.5  # G5/G6, the earliest type of Table 7
OVERLAP_MAX_SPT = 41  # G8, its latest

# Luminosity-sensitive features, each with a neighboring comparison feature. Wavelengths in Å.
SENSITIVE_LINES = {
    "Ca II K": 3933.7, "Fe I 4046": 4045.8, "Fe I 4064": 4063.6, "Sr II 4078": 4077.7,
    "Hδ": 4101.7, "Hδ wing": 4112.0, "Fe II, Ti II 4173": 4173.0, "Fe II 4179": 4178.9,
    "CN": 4195.0, "Sr II 4216": 4215.5, "Ca I": 4226.7, "Fe I 4251": 4250.8, "G band": 4304.0,
    "Hγ": 4340.5, "Hγ wing": 4351.0, "Y II": 4374.9, "Fe I 4384": 4383.5, "Ti II 4395": 4395.0,
    "Ti II 4444": 4443.8, "Mg II": 4481.2, "Ba II": 4554.0, "MgH": 4780.0, "Hβ": 4861.3,
    "Mg b": 5172.7,
}  # fmt: skip


def _fit_committee(
    split: Split, X_train: FloatArray, weight_decay: float = WEIGHT_DECAY, **settings: Any
) -> Committee:
    """Fit a committee with one output per class on the training inputs (stars, inputs)."""
    committee = split.create_committee(mode="probabilistic", decay=weight_decay, **settings)
    return committee.fit(X_train, split.train.luminosity)


def _predict_probabilities(committee: Committee, X: FloatArray) -> FloatArray:
    """Return the probabilities (stars, 3) of III, IV and V; 0 for a class absent from training."""
    one_hot = np.equal.outer(committee.classes_, list(CLASSES.values()))  # (trained classes, 3)
    probabilities: FloatArray = committee.predict_proba(X) @ one_hot
    return probabilities


def confusion(true: FloatArray, p: FloatArray) -> Results:
    """Compute the row-normalized confusion matrix of classes III, IV and V (Table 6).

    Parameters
    ----------
    true : ndarray of shape (stars,)
        The catalogue classes: 3, 4 or 5.
    p : ndarray of shape (stars, 3)
        The predicted probabilities of those classes.

    Returns
    -------
    dict
        "stars", of shape (3,), is the number of spectra in each true class. "percent", of shape
        (3, 3), is the percentage of each true class (row) assigned to each class (column); NaN
        for a class with no spectra.
    """
    classes = np.array(list(CLASSES.values()))
    predicted = classes[p.argmax(axis=1)]
    counts = confusion_matrix(true, predicted, classes)
    class_counts = counts.sum(axis=1)
    divisor = np.where(class_counts > 0, class_counts, np.nan)
    return {"stars": class_counts, "percent": 100 * counts / divisor[:, None]}


def classify_test_half(split: Split, network: Architecture) -> FloatArray:
    """Fit a committee, and return its class probabilities (stars, 3) for the test half."""
    X_train, X_test = split.compute_inputs(network.spectrum_format, network.input_count)
    committee = _fit_committee(split, X_train, hidden=network.hidden_sizes)
    return _predict_probabilities(committee, X_test)


def sigmoid_outputs(split: Split) -> Results:
    """Evaluate 50:5:5:3 line-only with the paper's sigmoid output units instead of a softmax.

    Parameters
    ----------
    split : Split
        A split of data set B.

    Returns
    -------
    dict
        The `confusion` matrix of the test half.
    """
    X_train, X_test = split.compute_inputs(LINE_ONLY, 50)
    # The sigmoid's derivative scales the gradient by at most 1/4, so scale the weight decay too.
    committee = _fit_committee(split, X_train, WEIGHT_DECAY / 4, output="sigmoid")
    return confusion(split.test.luminosity, _predict_probabilities(committee, X_test))


def overlap(split: Split, p: FloatArray) -> Results:
    """Compute Table 7: the confusion matrix for G5/G6 to G8, where type barely predicts class.

    Parameters
    ----------
    split : Split
        A split of data set B.
    p : ndarray of shape (stars, 3)
        The probabilities of III, IV and V for the full test half.

    Returns
    -------
    dict
        The `confusion` matrix of the test spectra in that range of types.
    """
    is_in_overlap = (split.test.spt >= OVERLAP_MIN_SPT) & (split.test.spt <= OVERLAP_MAX_SPT)
    return confusion(split.test.luminosity[is_in_overlap], p[is_in_overlap])


def chosen_lines(split: Split) -> Results:
    """Evaluate the first proposal for class IV: luminosity-sensitive lines as the only inputs.

    Parameters
    ----------
    split : Split
        A split of data set B.

    Returns
    -------
    dict
        The `confusion` matrix of the test half.
    """
    spectra = split.get_spectra(LINE_ONLY)
    X_train = _measure_line_fluxes(split.train.wavelength, spectra.train)
    X_test = _measure_line_fluxes(split.train.wavelength, spectra.test)
    committee = _fit_committee(split, X_train)
    return confusion(split.test.luminosity, _predict_probabilities(committee, X_test))


def _measure_line_fluxes(wavelength: FloatArray, flux: FloatArray) -> FloatArray:
    """Return the mean flux (stars, lines) in the SENSITIVE_LINES that `wavelength` covers."""
    centers = np.array(list(SENSITIVE_LINES.values()))
    is_in_line = np.abs(wavelength[:, None] - centers) < LINE_HALF_WIDTH  # (bins, lines)
    is_covered = is_in_line.any(axis=0)
    is_in_line = is_in_line[:, is_covered]
    line_fluxes: FloatArray = flux @ is_in_line / is_in_line.sum(axis=0)
    return line_fluxes


def relevance_determination(split: Split) -> Results:
    """Evaluate the second proposal for class IV: automatic relevance determination (MacKay 1995).

    Each of 50 line-only components gets its own weight decay, estimated from the training data.

    Parameters
    ----------
    split : Split
        A split of data set B.

    Returns
    -------
    dict
        The `confusion` matrix of the test half, with the number of "rounds", whether the iteration
        "converged", and the "history" (rounds + 1, 50) of each input's relevance.
    """
    X_train, X_test = split.compute_inputs(LINE_ONLY, 50)
    # Committee adds `input_decay` to `decay`, so the user's settings must not change the latter.
    split = replace(split, changes={**split.changes, "decay": WEIGHT_DECAY})

    def fit_committee(weight_decay: FloatArray) -> Committee:
        return _fit_committee(split, X_train, input_decay=weight_decay - WEIGHT_DECAY)

    fit = determine_relevance(fit_committee, X_train, WEIGHT_DECAY, MAX_RELEVANCE_ROUNDS)
    matrix = confusion(split.test.luminosity, _predict_probabilities(fit.committee, X_test))
    rounds = len(fit.history) - 1
    return matrix | {"rounds": rounds, "converged": fit.converged, "history": fit.history}
