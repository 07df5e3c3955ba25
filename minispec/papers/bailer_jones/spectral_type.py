"""The experiments on spectral type: section 6. All errors are in SpT, on the test half."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...learn import Committee
from ...learn.arrays import FloatArray, StrArray
from ...learn.estimators.settings import SIGMOID_OUTPUT_GAIN
from ...learn.metrics import sigma_68, sigma_68_error, sigma_rms
from ...spectra.errors import InputError
from ..report import Results
from .architecture import Architecture
from .data import Split
from .published import BEST_NETWORK, LINE_ONLY, LINE_PLUS_CONTINUUM
from .selection import EXCLUSION_REASONS

# The paper gives neither its gain (learning rate) nor its input scaling. The low-variance
# components are mostly noise, so they are only partly whitened. Tuned on the first training half.
GAIN = 0.2
WHITEN = 0.25
MAX_HIDDEN_SIZE = 250  # nodes, in Figure 13
SINGLE_NETWORK_GAIN = 0.05  # the limit in Figure 13: with one or two nodes, GAIN oscillates
MAX_INPUT_COUNT_AT_FULL_GAIN = 200
MAX_HIDDEN_SIZE_AT_FULL_GAIN = 25  # nodes
INTEGER_TYPES = np.arange(1, 58)  # SpT
SEARCH_FOLD_COUNT = 3
SEARCH_MEMBER_COUNT = 3  # of a committee, during the hyperparameter search

# Candidate hyperparameters for 25:5:5:1 line-only. Each is one change from the settings above.
HYPERPARAMETER_CANDIDATES: dict[str, dict[str, Any]] = {
    "as in Table 4": {},
    "gain 0.05": {"gain": 0.05},
    "inputs not whitened": {"whiten": 0},
    "inputs fully whitened": {"whiten": 1},
    "weight decay 0.0003": {"decay": 3e-4},
    "pseudo-Huber loss, gain 0.05": {"loss": "huber", "gain": 0.05},
    "continuum window 100 Å": {"window": 100},
    "continuum window 400 Å": {"window": 400},
    "continuum kept": {"spectrum_format": LINE_PLUS_CONTINUUM},
}


class FittedCommittee(NamedTuple):
    """A fitted committee with its test set.

    Attributes
    ----------
    name : str
        The architecture, such as "25:5:5:1 line-only".
    committee : Committee
        The fitted estimator.
    X : ndarray of shape (stars, inputs)
        The test inputs.
    true : ndarray of shape (stars,)
        The catalogue types of the test spectra, in SpT.
    """

    name: str
    committee: Committee
    X: FloatArray
    true: FloatArray

    @property
    def predicted(self) -> FloatArray:
        """The predicted types (stars,), in SpT."""
        return self.committee.predict(self.X)

    @property
    def residuals(self) -> FloatArray:
        """Predicted minus true types (stars,), in SpT."""
        return self.predicted - self.true


def compute_errors(residuals: FloatArray) -> Results:
    """Return σ68 and σ_rms of `residuals` (stars,)."""
    return {"sigma_68": sigma_68(residuals), "sigma_rms": sigma_rms(residuals)}


def _compute_gain(network: Architecture) -> float:
    """Return GAIN, reduced for a network with a wide layer, which steepens the error surface."""
    # With no hidden layer, the inputs feed the output, and vary four times as much as a sigmoid.
    max_width = max(network.hidden_sizes, default=4 * network.input_count)
    input_factor = MAX_INPUT_COUNT_AT_FULL_GAIN / network.input_count
    hidden_factor = MAX_HIDDEN_SIZE_AT_FULL_GAIN / max_width
    return GAIN * min(1, input_factor, hidden_factor)


def fit(split: Split, network: str, follow: bool = False, **settings: Any) -> FittedCommittee:
    """Fit a spectral type committee on the training half.

    Parameters
    ----------
    split : Split
        The training and test spectra.
    network : str
        The architecture and format, such as "25:5:5:1 line-only".
    follow : bool, default False
        Whether to record the test error during training, in the committee's `test_error_`.
    **settings
        `Committee` parameters that replace the study's.

    Returns
    -------
    FittedCommittee
        The committee, with the inputs and types of the test half.

    Raises
    ------
    InputError
        If `network` is malformed, has more than one output, or requires a format or more
        components than `split` has.
    """
    architecture = Architecture.from_name(network)
    if architecture.output_count != 1 or architecture.spectrum_format not in split.formats:
        raise InputError(
            f"network must have one output and be {' or '.join(split.formats)}, got {network!r}"
        )
    X_train, X_test = split.compute_inputs(architecture.spectrum_format, architecture.input_count)
    settings.setdefault("gain", _compute_gain(architecture))
    settings.setdefault("whiten", WHITEN)
    committee = split.create_committee(hidden=architecture.hidden_sizes, **settings)
    test_set = (X_test, split.test.spt) if follow else None
    committee.fit(X_train, split.train.spt, test=test_set)
    return FittedCommittee(network, committee, X_test, split.test.spt)


def table_4_row(trained: FittedCommittee) -> Results:
    """Compute a row of Table 4: the error measures of section 4.2.

    Parameters
    ----------
    trained : FittedCommittee
        The result of `fit`.

    Returns
    -------
    dict
        "sigma_68", "sigma_rms", "epsilon" and the mean "sigma_int", in SpT, and the number of
        "weights" in one member.
    """
    return compute_errors(trained.residuals) | {
        "epsilon": sigma_68_error(trained.residuals),
        "sigma_int": trained.committee.internal_error(trained.X).mean(),
        "weights": trained.committee.network_.n_weights,
    }


def sigmoid_outputs(split: Split) -> Results:
    """Evaluate the best architecture with a sigmoid output unit instead of a linear one.

    Parameters
    ----------
    split : Split
        A split of data set A.

    Returns
    -------
    dict
        "sigma_68" and "sigma_rms", in SpT.
    """
    fitted = fit(split, BEST_NETWORK, output="sigmoid", gain=GAIN * SIGMOID_OUTPUT_GAIN)
    return compute_errors(fitted.residuals)


def members(trained: FittedCommittee) -> list[Results]:
    """Compute Table 5: the errors of each member of a committee.

    Parameters
    ----------
    trained : FittedCommittee
        The result of `fit`.

    Returns
    -------
    list of dict
        "sigma_68" and "sigma_rms" of each member, in SpT.
    """
    return [compute_errors(votes - trained.true) for votes in trained.committee.votes(trained.X)]


def against_components(split: Split, network: Architecture) -> dict[int, FloatArray]:
    """Compute Figure 12: fit a committee for each of several numbers of components r.

    Parameters
    ----------
    split : Split
        A split of data set A.
    network : Architecture
        The network to vary. Its number of inputs is the largest r.

    Returns
    -------
    dict of int to ndarray of shape (stars,)
        The test residuals for each r, in SpT.
    """
    candidate_counts = (1, 2, 3, 5, 7, 10, 15, 20, 25, 35, 50, 70, 100)
    smaller_counts = [r for r in candidate_counts if r < network.input_count]
    input_counts = [*smaller_counts, network.input_count]
    names = {r: str(network._replace(input_count=r)) for r in input_counts}
    return {r: fit(split, name).residuals for r, name in names.items()}


def against_hidden_nodes(split: Split, network: Architecture) -> dict[int, FloatArray]:
    """Compute Figure 13: fit a single network for each of several first hidden layer sizes q.

    Parameters
    ----------
    split : Split
        A split of data set A.
    network : Architecture
        The network to vary.

    Returns
    -------
    dict of int to ndarray of shape (stars,)
        The test residuals for each q, in SpT.
    """
    first_sizes = (1, 2, 3, 4, 5, 7, 10, 15, 20, MAX_HIDDEN_SIZE)
    later_sizes = network.hidden_sizes[1:]
    residuals = {}
    for q in first_sizes:
        resized = network._replace(hidden_sizes=(q, *later_sizes))
        gain = min(_compute_gain(resized), SINGLE_NETWORK_GAIN)
        residuals[q] = fit(split, str(resized), members=1, gain=gain).residuals
    return residuals


def probabilistic(split: Split) -> Results:
    """Evaluate 50:5:5:57, which has one output per SpT and predicts the most probable.

    Parameters
    ----------
    split : Split
        A split of data set A.

    Returns
    -------
    dict
        "sigma_68" and "sigma_rms", in SpT, and the number of "weights" in one member.
    """
    X_train, X_test = split.compute_inputs(split.main_format, 50)
    # One zero-weight sample per type gives an output to the types that no training star has.
    # Its inputs are arbitrary, so training rows are repeated.
    X_padding = np.resize(X_train, (len(INTEGER_TYPES), X_train.shape[1]))
    X = np.concatenate([X_train, X_padding])
    y = np.concatenate([split.train.spt.round(), INTEGER_TYPES])
    sample_weight = np.concatenate([np.ones(len(X_train)), np.zeros(len(INTEGER_TYPES))])
    committee = split.create_committee(mode="probabilistic", whiten=WHITEN)
    committee.fit(X, y, sample_weight)
    residuals = committee.predict(X_test) - split.test.spt
    return compute_errors(residuals) | {"weights": committee.network_.n_weights}


def two_outputs(split: Split) -> Results:
    """Evaluate 50:5:5:2, which predicts type and luminosity as continuous outputs (section 7).

    Parameters
    ----------
    split : Split
        A split of data set A.

    Returns
    -------
    dict
        "sigma_68" and "sigma_rms" under "type", in SpT, and under "luminosity", in classes.
    """
    X_train, X_test = split.compute_inputs(split.main_format, 50)
    y = np.column_stack([split.train.spt, split.train.luminosity])
    committee = split.create_committee(whiten=WHITEN).fit(X_train, y)
    spt, luminosity = committee.predict(X_test).T
    return {
        "type": compute_errors(spt - split.test.spt),
        "luminosity": compute_errors(luminosity - split.test.luminosity),
    }


def evaluate_exclusions(split: Split, abnormal_stars: dict[str, StrArray]) -> Results:
    """Return the best architecture's errors as the EXCLUSION_REASONS are applied cumulatively."""
    scores = {}
    for reason in ("none", *EXCLUSION_REASONS):
        split = split.exclude_stars(abnormal_stars.get(reason, np.array([], str)))
        scores[reason] = compute_errors(fit(split, BEST_NETWORK).residuals)
    return scores


def search_hyperparameters(split: Split) -> Results:
    """Cross-validate each candidate by star within the training half, and test only the best."""
    folds = _create_training_folds(split)
    validation_scores = {}
    for name, candidate in HYPERPARAMETER_CANDIDATES.items():
        if candidate.get("spectrum_format", LINE_ONLY) in split.formats:
            residuals = [
                _compute_candidate_residuals(fold, members=SEARCH_MEMBER_COUNT, **candidate)
                for fold in folds
            ]
            validation_scores[name] = compute_errors(np.concatenate(residuals))
    total_errors = {
        name: scores["sigma_68"] + scores["sigma_rms"] for name, scores in validation_scores.items()
    }
    best_name = min(total_errors, key=lambda name: total_errors[name])
    for name, scores in validation_scores.items():
        scores["chosen"] = 1.0 if name == best_name else 0.0  # its mean is a fraction of the splits
    test_residuals = _compute_candidate_residuals(split, **HYPERPARAMETER_CANDIDATES[best_name])
    return {"tried": validation_scores, "test": compute_errors(test_residuals)}


def _create_training_folds(split: Split) -> list[Split]:
    """Return cross-validation folds of the training half, grouped by star."""
    star_index = np.unique_inverse(split.train.star).inverse_indices
    fold_index = star_index % SEARCH_FOLD_COUNT
    training_half = replace(split, test=split.train)
    return [
        training_half.select_rows(train_mask=fold_index != fold, test_mask=fold_index == fold)
        for fold in range(SEARCH_FOLD_COUNT)
    ]


def _compute_candidate_residuals(
    split: Split, spectrum_format: str = LINE_ONLY, window: float | None = None, **settings: Any
) -> FloatArray:
    """Return the residuals (stars,) of 25:5:5:1 for one of the HYPERPARAMETER_CANDIDATES."""
    if window is not None:
        split = replace(split, window=window, formats=(spectrum_format,))
    return fit(split, f"25:5:5:1 {spectrum_format}", **settings).residuals
