"""The conditions under which a type is withheld or flagged, and their notes."""

from typing import NamedTuple

import numpy as np

from ...learn.arrays import BoolArray, FloatArray, StrArray
from ..config import Config
from ..inference.applicability import compute_class_coverage, compute_extrapolation
from ..inference.committees import Estimates
from ..inference.projection import Features
from ..measurement import Measurements
from ..model import Model
from ..preprocessing.grid import PIXEL_WIDTH, is_too_short
from . import kinds


class WithholdingRule(NamedTuple):
    """One reason to withhold a type, evaluated for n spectra."""

    flag: str
    note: str
    applies: BoolArray  # (n,)


def check_data_quality(
    measurements: Measurements, kind: StrArray, config: Config
) -> list[WithholdingRule]:
    """Evaluate the rules for data that are insufficient for any result."""
    limits = config.data_limits
    is_short = is_too_short(measurements.valid, limits)
    range_with_telluric = measurements.valid @ PIXEL_WIDTH + measurements.telluric_range
    is_undecided = kind == ""
    return [
        WithholdingRule(
            "no_data",
            "Much of the flux is negative: was a level subtracted?",
            kinds.has_negative_continuum(measurements, config),
        ),
        WithholdingRule(
            "no_data",
            f"Under {limits.min_range:.0f} Å are left once the telluric bands are taken out.",
            is_short & (range_with_telluric >= limits.min_range),
        ),
        WithholdingRule("no_data", f"Under {limits.min_range:.0f} Å hold a measurement.", is_short),
        WithholdingRule(
            "low_resolution",
            f"The FWHM is over {limits.max_fwhm:.0f} Å.",
            is_undecided & kinds.has_low_stated_resolution(measurements, config),
        ),
        WithholdingRule(
            "low_signal",
            "No lines stand out of the noise.",
            is_undecided & kinds.has_low_signal(measurements, config),
        ),
    ]


def check_kind(measurements: Measurements, kind: StrArray, config: Config) -> list[WithholdingRule]:
    """Evaluate the rules for a spectrum that is not one ordinary star, most specific first."""
    max_fwhm = config.data_limits.max_fwhm
    is_unknown = kind == "unknown"
    has_ordinary_fit = measurements.quality.misfit <= config.kinds.max_misfit
    flag = "not_a_normal_star"
    named_kind_rules = [
        WithholdingRule(flag, f"It looks like {_add_article(name)}.", kind == name)
        for name in kinds.NON_MK_KINDS
    ]
    return [
        *named_kind_rules,
        WithholdingRule(
            flag,
            f"No star fits it at any FWHM up to {max_fwhm:.0f} Å.",
            is_unknown & has_ordinary_fit & (measurements.fwhm > max_fwhm),
        ),
        WithholdingRule(
            flag,
            "It fits a star only at a velocity that the Galaxy's stars do not have.",
            is_unknown & has_ordinary_fit,
        ),
        WithholdingRule(
            flag,
            "It has hydrogen in emission, and no star that minispec knows fits the rest.",
            is_unknown & measurements.has_emission,
        ),
        WithholdingRule(flag, "No star that minispec knows fits it.", is_unknown),
        # The rules of `check_data_quality` take precedence, and cover every other empty kind.
        WithholdingRule(
            flag,
            "It may be no ordinary star, but the range is too short to tell what it is.",
            (kind == "") & kinds.is_too_short_for_kind(measurements, config),
        ),
        WithholdingRule(
            flag,
            "It is a white dwarf, or a hot star at a far lower resolution than the file implies.",
            kind == "",
        ),
        WithholdingRule("composite", "It looks like two stars.", kind == "composite"),
    ]


def _add_article(kind: str) -> str:
    """Return `kind` with its indefinite article: "a white dwarf"."""
    irregular = {"S star": "an S star", "Wolf-Rayet": "a Wolf-Rayet star"}
    return irregular.get(kind, f"a {kind}")


def check_model_range(
    measurements: Measurements,
    bundled: Estimates,
    spt_error: FloatArray,
    model: Model,
    config: Config,
) -> list[WithholdingRule]:
    """Evaluate the rules for a star outside a user's `model`, from the `bundled` estimates."""
    limits = config.withholding
    committees = model.committees
    extrapolation = compute_extrapolation(bundled, committees) + spt_error
    library_distance = np.abs(bundled.spt[:, None] - committees.histogram.spt).min(axis=1)
    is_other_type = extrapolation > limits.max_extrapolation
    is_other_type |= library_distance > limits.max_library_distance
    coverage = compute_class_coverage(bundled, committees, model.stars.luminosity, 1.5, config)
    is_other_class = coverage < limits.min_coverage_for_type
    is_other_range = is_too_short(measurements.valid & model.projector.mask, config.data_limits)
    first, last = model.wavelength_range
    flag = "outside_model_range"
    return [
        WithholdingRule(flag, f"The model covers only {first:.0f}-{last:.0f} Å.", is_other_range),
        WithholdingRule(flag, "The model has no stars of this temperature.", is_other_type),
        WithholdingRule(flag, "The model has no stars of this luminosity.", is_other_class),
    ]


def check_uncertainty(spt_error: FloatArray, config: Config) -> WithholdingRule:
    """Evaluate the rule for a type whose error is too large to be useful."""
    max_error = config.withholding.max_spt_error
    note = f"The error would be over {max_error:.0f} subtypes."
    return WithholdingRule("uncertain", note, ~(spt_error <= max_error))  # True for NaN too


def select_first_rules(rules: list[WithholdingRule]) -> list[WithholdingRule | None]:
    """Return, for each spectrum, the first of `rules` that applies to it, or None."""
    first_rules: list[WithholdingRule | None] = [None] * len(rules[0].applies)
    for rule in reversed(rules):
        for row in np.flatnonzero(rule.applies):
            first_rules[row] = rule
    return first_rules


def check_warnings(
    measurements: Measurements,
    features: Features,
    estimates: Estimates,
    model: Model,
    config: Config,
) -> dict[str, BoolArray]:
    """Return True (n,) where each flag accompanies a type, by flag name."""
    limits = config.warnings
    has_feh = model.committees.is_trained_on("feh", estimates.spt, config.neighborhood)
    committee_spt = estimates.votes.mean(axis=1)
    return {
        "emission": measurements.has_emission,
        "weak_metals": has_feh & (estimates.feh < limits.min_feh),
        "disagreement": np.abs(committee_spt - features.pnn_spt) > limits.max_disagreement,
        "library_edge": estimates.neighbor_count < limits.min_neighbor_count,
        "wavelength_scale": measurements.velocity_range > limits.max_velocity_range,
        "poor_fit": measurements.quality.misfit > limits.max_misfit,
    }
