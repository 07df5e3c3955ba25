"""Training the committees by cross-validation, and calibrating them on held-out estimates."""

from functools import partial

import numpy as np

from ...learn import Committee
from ...learn.arrays import BoolArray, FloatArray, IndexArray, StrArray
from ..config import Config
from ..inference.committees import (
    Committees,
    Estimates,
    TypeHistogram,
    apply_temperature,
    assemble_inputs,
)
from ..inference.projection import Features
from ..inference.uncertainty import ErrorModel, Errors, assemble_error_inputs, compute_error_scales
from ..stars import LABELS, Stars
from .targets import Targets, has_unreliable_type

_TEMPERATURES = np.geomspace(0.6, 1.7, 22)
_make_committee = partial(Committee, optimizer="adam", activation="tanh")


def assign_folds(star: StrArray, spt: FloatArray, fold_count: int) -> BoolArray:
    """Return True (members, spectra) where a spectrum is held out from a member.

    The folds are grouped by star and stratified by type. Members i and i + `fold_count` share one.
    """
    _, first_spectrum, star_index = np.unique(star, return_index=True, return_inverse=True)
    rank = spt[first_spectrum].argsort(kind="stable").argsort()  # of each star, by type
    spectrum_fold = rank[star_index] % fold_count
    member_fold = np.tile(np.arange(fold_count), 2)
    return spectrum_fold == member_fold[:, None]


def fit_committees(
    features: Features,
    star_rows: IndexArray,
    targets: Targets,
    is_held_out: BoolArray,
    config: Config,
) -> Committees:
    """Train on copies of the stars `star_rows` (copies,), except `is_held_out` (members, stars)."""
    settings = config.committees
    weights = np.column_stack([targets.weights[name] for name in LABELS])
    is_labelled = weights > 0
    values = np.column_stack([targets.values[name] for name in LABELS])
    values = _impute_means(values, is_labelled)
    class_column = LABELS.index("luminosity")
    values[:, class_column] = np.clip(values[:, class_column], 1, 5)

    X = assemble_inputs(features)
    # A tiny weight keeps a member trainable if the library has no classes at all.
    copy_weights = weights[star_rows].astype(np.float32) + np.float32(1e-9)
    member_weights = np.where(is_held_out[:, star_rows, None], 0, copy_weights)
    step_count = round(settings.steps_per_copy * len(star_rows)) + settings.extra_steps
    make_committee = partial(
        _make_committee,
        hidden=settings.hidden,
        members=len(is_held_out),
        gain=settings.learning_rate,
        whiten=settings.whiten,
    )
    regressor = make_committee(
        iterations=step_count, decay=settings.regressor_weight_decay, loss="huber"
    )
    regressor.fit(X, values[star_rows], member_weights)
    classifier = make_committee(
        iterations=step_count // 2, decay=settings.classifier_weight_decay, mode="probabilistic"
    )
    classes = _round_classes_stochastically(values[star_rows, class_column])
    classifier.fit(X, classes, member_weights[:, :, [class_column]])

    spt = targets.values["spt"]
    labelled_spt = np.where(is_labelled, spt[:, None], np.nan)
    has_type = targets.weights["spt"] > 0
    return Committees(
        regressor=regressor,
        classifier=classifier,
        min_labelled_spt=np.fmin.reduce(labelled_spt),
        max_labelled_spt=np.fmax.reduce(labelled_spt),
        histogram=_make_histogram(spt[has_type], values[has_type, class_column]),
        temperature=np.array(1.0),
    )


def _impute_means(values: FloatArray, is_known: BoolArray) -> FloatArray:
    """Replace the unknown `values` (stars, labels) by the mean of each label."""
    means = np.where(is_known, values, 0).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
    return np.where(is_known, values, means)


def _round_classes_stochastically(luminosity: FloatArray) -> FloatArray:
    """Round to 1-5 at random: a III-IV star is III in half of its copies, and IV in half."""
    dither = np.random.default_rng(0).random(len(luminosity))
    return np.clip(np.floor(luminosity + dither), 1, 5)


def _make_histogram(spt: FloatArray, luminosity: FloatArray) -> TypeHistogram:
    """Count stars (n,) in bins of half a subtype by half a class."""
    rounded = np.round(2 * np.column_stack([spt, luminosity])) / 2
    bins, counts = np.unique(rounded, axis=0, return_counts=True)
    return TypeHistogram(spt=bins[:, 0], luminosity=bins[:, 1], counts=counts)


def select_calibration_stars(stars: Stars, is_trusted: BoolArray, config: Config) -> BoolArray:
    """Return True (n,) for the stars of `is_trusted` (n,) whose type is reliable, if enough are.

    Unreliable catalogue types would inflate every error.
    """
    has_type = is_trusted & np.isfinite(stars.spt)
    is_reliable = has_type & ~has_unreliable_type(stars, config.labels)
    return is_reliable if is_reliable.sum() > 0.2 * has_type.sum() else has_type


def fit_error_model(
    features: Features,
    estimates: Estimates,
    true_velocity: FloatArray,
    stars: Stars,
    star_rows: IndexArray,
    is_trusted: BoolArray,
    config: Config,
) -> ErrorModel:
    """Train the error committee on the held-out `estimates` for copies of `star_rows` (copies,).

    `true_velocity` (copies,) is in km/s. `is_trusted` (stars,) is False for the stars that
    have no type or are mislabelled.
    """
    settings = config.error_committee

    def compute_residuals(label: str, is_included: BoolArray) -> FloatArray:
        true_values = np.where(is_included, getattr(stars, label), np.nan)
        absolute_residuals: FloatArray = np.abs(getattr(estimates, label) - true_values[star_rows])
        return absolute_residuals

    is_reliable = select_calibration_stars(stars, is_trusted, config)
    residuals = Errors(
        spt=compute_residuals("spt", is_reliable),
        log_teff=compute_residuals("log_teff", is_trusted),
        logg=compute_residuals("logg", is_trusted),
        feh=compute_residuals("feh", is_trusted),
        velocity=np.abs(features.velocity - true_velocity),
    )
    # Low metallicity shows in the spectrum, so the committee can learn larger errors for it.
    is_metal_poor = is_trusted & (stars.feh < config.labels.metal_poor_feh)
    targets = residuals._replace(spt=compute_residuals("spt", is_reliable | is_metal_poor))
    scales = compute_error_scales(features, config.error_scale)
    scaled_targets = np.column_stack(targets) / np.column_stack(scales)
    roots = np.sqrt(np.minimum(scaled_targets, settings.max_residual))

    committee = _make_committee(
        hidden=settings.hidden,
        members=settings.member_count,
        gain=config.committees.learning_rate,
        decay=settings.weight_decay,
        iterations=settings.step_count,
    )
    X = assemble_error_inputs(features, estimates, config.inputs)
    committee.fit(X, np.nan_to_num(roots, nan=1), np.where(np.isnan(roots), 0.0, 1.0))
    uncalibrated = ErrorModel(committee, calibration_factors=np.ones(len(residuals)))
    predicted = uncalibrated.predict_residuals(features, estimates, config)
    factors = [
        _compute_coverage_factor(actual, expected, settings.coverage[name])
        for name, actual, expected in zip(Errors._fields, residuals, predicted)
    ]
    return ErrorModel(committee, np.array(factors))


def _compute_coverage_factor(residuals: FloatArray, predicted: FloatArray, percent: float) -> float:
    """Return the factor on `predicted` (n,) that covers `percent` of the finite `residuals`."""
    ratios = (residuals / predicted)[np.isfinite(residuals)]
    return float(np.percentile(ratios, percent)) if len(ratios) else 1.0


def fit_temperature(probabilities: FloatArray, luminosity: FloatArray) -> FloatArray:
    """Return the temperature at which the mean confidence equals the accuracy.

    The usual likelihood would be dominated by the few catalogue classes that are far wrong.
    """
    has_integer_class = luminosity % 1 == 0
    if not has_integer_class.any():
        return np.array(1.0)
    probabilities = probabilities[has_integer_class]
    predicted_class = probabilities.argmax(axis=1) + 1
    accuracy = np.mean(predicted_class == luminosity[has_integer_class])
    confidences = [apply_temperature(probabilities, T).max(axis=1).mean() for T in _TEMPERATURES]
    return np.array(_TEMPERATURES[np.abs(np.array(confidences) - accuracy).argmin()])
