"""The kind of object, decided by which template fits the spectrum."""

import numpy as np

from ...learn.arrays import BoolArray, StrArray
from ..config import Config
from ..measurement import Measurements
from ..preprocessing.grid import PIXEL_WIDTH, is_too_short
from ..template_fit.library import TemplateLibrary

NON_MK_KINDS = (
    "white dwarf", "hot subdwarf", "cool subdwarf", "carbon star", "S star", "Wolf-Rayet",
)  # fmt: skip


def determine_kinds(
    measurements: Measurements,
    library: TemplateLibrary,
    config: Config,
    is_composite: BoolArray | bool = False,
) -> StrArray:
    """Return each spectrum's kind (n,): "star", one of NON_MK_KINDS, "composite", "unknown" or "".

    "unknown" means that the data suffice and no template fits; "" that the data do not suffice.
    """
    # The hypothesis that explains the spectrum, if any does.
    non_mk_kind = library.kind[measurements.non_mk_fit.best_template]
    is_non_mk = _is_non_mk_preferred(measurements, non_mk_kind, config)
    has_ordinary_fit = measurements.quality.misfit <= config.kinds.max_misfit
    # At a large enough FWHM, some ordinary star resembles any spectrum with broad features.
    is_ordinary = has_ordinary_fit & (measurements.fwhm <= config.data_limits.max_fwhm)
    hypotheses = [
        _has_extragalactic_velocity(measurements, config),
        is_composite,
        is_non_mk,
        is_ordinary,
    ]
    kind = np.select(hypotheses, ["unknown", "composite", non_mk_kind, "star"], "unknown")

    # Whether the data can decide between the hypotheses.
    is_undecided = has_negative_continuum(measurements, config)
    is_undecided |= is_too_short(measurements.valid, config.data_limits)
    is_undecided |= has_low_signal(measurements, config) & has_ordinary_fit
    is_undecided |= (kind != "star") & has_low_stated_resolution(measurements, config)
    is_undecided |= is_non_mk & is_too_short_for_kind(measurements, config)
    is_undecided |= (kind == "star") & _is_tied_with_white_dwarf(measurements, non_mk_kind, config)
    return np.where(is_undecided, "", kind)


def _is_non_mk_preferred(
    measurements: Measurements, non_mk_kind: StrArray, config: Config
) -> BoolArray:
    """Return True (n,) where the non-MK template fits significantly better than ordinary stars."""
    quality = measurements.quality
    thresholds = np.array([config.kinds.min_improvement[kind] for kind in non_mk_kind.tolist()])
    is_significant = quality.non_mk_improvement > thresholds
    is_good_fit = quality.non_mk_misfit < config.kinds.max_misfit
    # Subdwarfs are old and inactive. Weak lines with emission indicate a veiled or a Be star.
    is_subdwarf = np.isin(non_mk_kind, ("cool subdwarf", "hot subdwarf"))
    is_excluded = has_low_signal(measurements, config) | (is_subdwarf & measurements.has_emission)
    return is_significant & is_good_fit & ~is_excluded


def _is_tied_with_white_dwarf(
    measurements: Measurements, non_mk_kind: StrArray, config: Config
) -> BoolArray:
    """Return True (n,) where a white dwarf fits about as well as an ordinary star.

    This applies only if the ordinary star needs far more broadening than the file's stated FWHM,
    or its pixels, suggest: a white dwarf's lines resemble a hot star's at low resolution.
    """
    is_tied = measurements.quality.non_mk_improvement > config.kinds.white_dwarf_tie_improvement
    pixel_fwhm = config.kinds.nominal_pixels_per_fwhm * measurements.correlation_length
    stated_fwhm = measurements.stated_fwhm
    nominal_fwhm = np.where(np.isnan(stated_fwhm), pixel_fwhm, stated_fwhm)
    max_fwhm = np.hypot(nominal_fwhm, config.kinds.white_dwarf_tie_broadening)
    return (non_mk_kind == "white dwarf") & is_tied & (measurements.fwhm > max_fwhm)


def _has_extragalactic_velocity(measurements: Measurements, config: Config) -> BoolArray:
    """Return True (n,) where the velocity is too high for a star of the Galaxy."""
    kinds = config.kinds
    limit = kinds.galactic_velocity + kinds.velocity_per_fwhm * measurements.fwhm
    return np.abs(measurements.velocity) > np.minimum(limit, kinds.max_velocity)


def is_too_short_for_kind(measurements: Measurements, config: Config) -> BoolArray:
    """Return True (n,) where the range is so short that a continuum error could mimic a band."""
    is_short: BoolArray = measurements.valid @ PIXEL_WIDTH < config.data_limits.min_range_for_kind
    return is_short


def has_low_stated_resolution(measurements: Measurements, config: Config) -> BoolArray:
    """Return True (n,) where the file's pixels, or its stated FWHM, are too wide for a type."""
    pixel_fwhm = config.resolution.min_pixels_per_fwhm * measurements.correlation_length
    return np.fmax(measurements.stated_fwhm, pixel_fwhm) > config.data_limits.max_fwhm


def has_low_signal(measurements: Measurements, config: Config) -> BoolArray:
    """Return True (n,) where no template's lines are detected above the noise."""
    return ~(measurements.quality.line_snr >= config.data_limits.min_line_snr)  # True for NaN too


def has_negative_continuum(measurements: Measurements, config: Config) -> BoolArray:
    """Return True (n,) where so much flux is negative that an offset must have been subtracted."""
    return measurements.negative_fraction > config.data_limits.max_negative_fraction
