"""The steps of training: PCA on the clean stars, committees on augmented copies, calibration.

Each committee member is trained without one fold of the stars. Its estimates for that fold are a
cross-validation by star at no extra cost, and calibrate the errors and the class probabilities.
"""

from dataclasses import replace

import numpy as np

from ...learn.arrays import StrArray
from ...spectra.mk import format_type
from ..batching import concatenate_batches, select_rows
from ..config import Config
from ..inference.projection import Features, Projection, Projector
from ..measurement import Measurements, Templates
from ..model import Model
from ..preprocessing.grid import GRID, RebinnedSpectra
from ..stars import Stars
from .augmentation import augment_spectra, plan_copies
from .committees import (
    assign_folds,
    fit_committees,
    fit_error_model,
    fit_temperature,
    select_calibration_stars,
)
from .imputation import impute_gaps
from .projection import as_rebinned, fit_projector, project_held_out
from .targets import compute_balancing_weights, make_targets


def fit_model(stars: Stars, templates: Templates, config: Config, copy_factor: int = 1) -> Model:
    """Train a model on MK `stars`, deterministically, with `copy_factor` times the usual copies."""
    # 1. Fit the PCA and the PNN to the stars, with their gaps imputed.
    imputed_flux = impute_gaps(stars, config)
    targets = make_targets(stars, config)
    projector, targets = fit_projector(stars, imputed_flux, targets, templates, config)
    spt = targets.values["spt"]
    is_trusted = targets.weights["spt"] > 0
    is_held_out = assign_folds(stars.star, spt, config.committees.fold_count)  # (members, stars)

    # 2. Train the committees and the error model on augmented copies.
    copy_count = config.committees.copies_per_star * len(spt)
    copy_count = copy_factor * int(np.clip(copy_count, *config.committees.copy_count))
    sampling_weights = compute_balancing_weights(spt, config.labels)
    rng = np.random.default_rng(0)
    plan = plan_copies(stars.flux, imputed_flux, sampling_weights, copy_count, rng, config.ranges)
    true_velocity = np.empty(copy_count, np.float32)

    def make_copies(rows: slice) -> RebinnedSpectra:
        """Augment the copies in `rows`, and record their `true_velocity`."""
        rng = np.random.default_rng(rows.start)
        spectra, true_velocity[rows] = augment_spectra(
            select_rows(plan, rows), imputed_flux, stars.fwhm, spt, rng, config
        )
        return spectra

    features = project_held_out(
        stars, plan.star_row, make_copies, _get_features, projector, templates, config
    )
    committees = fit_committees(features, plan.star_row, targets, is_held_out, config)
    estimates = committees.predict(features, config, is_held_out[:, plan.star_row])
    error_model = fit_error_model(
        features, estimates, true_velocity, stars, plan.star_row, is_trusted, config
    )

    # 3. Calibrate the class probabilities on held-out estimates for the unmodified stars.
    def get_originals(rows: slice) -> RebinnedSpectra:
        return as_rebinned(stars.flux[rows], stars.fwhm[rows])

    features = project_held_out(
        stars, np.arange(len(spt)), get_originals, _get_features, projector, templates, config
    )
    is_calibrator = select_calibration_stars(stars, is_trusted, config)
    classes = np.where(is_calibrator, stars.luminosity, np.nan)
    probabilities = committees.predict(features, config, is_held_out).probabilities
    committees = replace(committees, temperature=fit_temperature(probabilities, classes))
    estimates = committees.predict(features, config, is_held_out)

    # 4. Store probe spectra, each from its own spectrograph, to detect a change of the inputs.
    probes = [make_copies(slice(row, row + 1)) for row in range(config.committees.probe_count)]
    model = Model(
        stars=stars,
        grid=GRID,
        projector=projector,
        committees=committees,
        error_model=error_model,
        held_out_estimates=estimates,
        held_out_spt_error=error_model.predict_errors(features, estimates, config).spt,
        star_titles=_format_star_titles(stars, projector),
        probes=concatenate_batches(probes),
        probe_inputs=np.array([]),
    )
    return replace(model, probe_inputs=model.compute_probe_inputs(templates, config))


def _get_features(measurements: Measurements, projection: Projection) -> Features:
    return projection.features


def _format_star_titles(stars: Stars, projector: Projector) -> StrArray:
    """Return each star's name and type (n,) for the `nearest` column; ~ marks an inferred type."""
    inferred_spt = np.full(len(stars.name), np.nan)
    inferred_spt[projector.pattern_rows] = projector.pattern_spt
    titles = []
    for row, mk in enumerate(stars.types):
        if np.isnan(stars.spt[row]):
            type_text = f"~{format_type(inferred_spt[row])}"
        else:
            type_text = format_type(stars.spt[row], stars.luminosity[row])
        titles.append(f"{stars.name[row]} {type_text} {mk.peculiarity}".strip())
    return np.array(titles)
