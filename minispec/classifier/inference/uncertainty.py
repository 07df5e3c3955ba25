"""The 1σ error of each estimate, from a committee trained on cross-validation residuals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...learn import Committee
from ...learn.arrays import FloatArray
from ..config import Config
from ..config.features import ErrorScaleConfig, InputScalingConfig
from .committees import Estimates
from .projection import Features


class Errors(NamedTuple):
    """An error or an absolute residual (n,) for each quantity, in that quantity's unit."""

    spt: FloatArray
    log_teff: FloatArray
    logg: FloatArray
    feh: FloatArray
    velocity: FloatArray


def compute_error_scales(features: Features, config: ErrorScaleConfig) -> Errors:
    """Return the units in which the committee predicts absolute residuals."""
    ones = np.ones(len(features.fwhm))
    return Errors(
        spt=config.spt * ones,
        log_teff=config.log_teff * ones,
        logg=config.logg * ones,
        feh=config.feh * ones,
        velocity=config.velocity * features.fwhm,
    )


def assemble_error_inputs(
    features: Features, estimates: Estimates, config: InputScalingConfig
) -> FloatArray:
    """Return the error committee's inputs (n, inputs): the conditions, the fit and the star."""
    star_columns = [
        estimates.spt / config.spt_scale,
        estimates.luminosity,
        estimates.feh,
        np.minimum(estimates.member_spread, config.max_member_spread),
        np.log1p(np.abs(estimates.spt - features.pnn_spt)),
        np.log(np.minimum(features.misfit, 1) + config.misfit_floor),
    ]
    scaled = config.scale * np.column_stack(star_columns)
    return np.hstack([features.conditions, features.fit_ratios, scaled])


@dataclass(eq=False)
class ErrorModel:
    """The error committee, and the factors that calibrate its outputs to 68% coverage."""

    committee: Committee  # predicts √|residual|, which a wrong label biases less
    calibration_factors: FloatArray  # (5,) in the order of Errors

    def predict_residuals(self, features: Features, estimates: Estimates, config: Config) -> Errors:
        """Return the expected absolute residuals, before calibration.

        Held-out stars cannot show the error beyond the library's edge, so a term is added that
        grows as the number of similar training stars falls.
        """
        roots = self.committee.predict(assemble_error_inputs(features, estimates, config.inputs))
        scaled_residuals = np.maximum(roots, np.sqrt(config.error_scale.min_error)) ** 2
        scales = np.array(compute_error_scales(features, config.error_scale))  # (5, n)
        residuals = Errors(*(scaled_residuals.T * scales))
        variance = config.systematic_errors.sparse_library_variance / (1 + estimates.neighbor_count)
        return add_spt_error(residuals, np.sqrt(variance))

    def predict_errors(self, features: Features, estimates: Estimates, config: Config) -> Errors:
        """Return the 1σ errors, with the terms that cross-validation on one library omits."""
        systematic = config.systematic_errors
        residuals = np.array(self.predict_residuals(features, estimates, config))  # (5, n)
        errors = Errors(*(self.calibration_factors[:, None] * residuals))
        segment_count = np.maximum(features.segment_count, 0.5)
        errors = add_spt_error(errors, systematic.spectrograph / np.sqrt(segment_count))
        errors = errors._replace(velocity=np.hypot(errors.velocity, systematic.velocity))
        inflation = np.sqrt(1 + features.misfit / systematic.misfit_scale)
        return Errors(*(inflation * error for error in errors))


def add_spt_error(errors: Errors, spt_error: FloatArray) -> Errors:
    """Add `spt_error` (n,) in quadrature, and scale the parameters' errors by the same factor."""
    factor = np.hypot(errors.spt, spt_error) / errors.spt
    return errors._replace(
        spt=factor * errors.spt,
        log_teff=factor * errors.log_teff,
        logg=factor * errors.logg,
        feh=factor * errors.feh,
    )
