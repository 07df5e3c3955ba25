"""The conversion of the pipeline's arrays into one Result a spectrum."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ...learn.arrays import FloatArray, StrArray
from ...learn.pca import reconstruction_error
from ...spectra.coding import spt_to_step
from ...spectra.lines import SPEED_OF_LIGHT
from ...spectra.mk import LUMINOSITY_CLASSES, format_type
from ...spectra.preparation import mask_fill_values
from ...spectra.spectrum import Spectrum
from ..batching import select_rows
from ..config import Config
from ..config.features import ContinuumConfig
from ..decomposition import Decomposition
from ..inference.applicability import can_assign_class, compute_class_coverage
from ..inference.committees import Estimates
from ..inference.normal_stars import LineSignificance
from ..inference.projection import Projection
from ..inference.uncertainty import Errors
from ..measurement import Measurements
from ..model import Model
from ..preprocessing.continuum import (
    clip_lines,
    estimate_background,
    estimate_continuum,
    extract_lines,
)
from ..preprocessing.grid import mask_ranges
from ..preprocessing.noise import estimate_pixel_errors, select_pixel_errors
from ..template_fit.library import TemplateLibrary
from . import notation
from .flags import WithholdingRule, check_warnings
from .indices import INDEX_COLUMNS, measure_indices
from .kinds import NON_MK_KINDS
from .peculiarity import detect_peculiarities, list_peculiar_lines
from .result import Evidence, Result

_DATA_QUALITY_FLAGS = ("no_data", "low_resolution", "low_signal")
_O_STAR_NOTE = (
    "The library has too few O stars to tell a class; see 'Classes for O stars' in the manual."
)

type Row = dict[str, Any]


class PipelineOutput(NamedTuple):
    """Everything that the pipeline computes for n spectra of one resolution level."""

    model: Model
    template_library: TemplateLibrary
    decomposition: Decomposition
    kind: StrArray
    projection: Projection
    estimates: Estimates
    errors: Errors
    bundled_estimates: Estimates  # of the bundled model, which covers subdwarfs and every class
    line_significance: LineSignificance
    withholding_rules: list[WithholdingRule | None]  # None for a spectrum that gets a type

    @property
    def measurements(self) -> Measurements:
        """The measurements of each spectrum, or of its primary if that was separated."""
        return self.decomposition.measurements


def assemble_results(output: PipelineOutput, config: Config) -> Iterator[Result]:
    """Yield a Result for each spectrum, rounded to its significant digits."""
    features = output.projection.features
    estimates = output.estimates
    significance = output.line_significance
    warnings = check_warnings(output.measurements, features, estimates, output.model, config)
    has_secondary = output.decomposition.has_secondary
    warnings["two_components"] = has_secondary
    peculiarity = detect_peculiarities(significance, output.bundled_estimates, config.peculiarity)
    # Lists, since indexing a single element of an array is slow.
    warning_masks = np.column_stack(list(warnings.values())).tolist()
    nearest_titles = output.model.star_titles[features.nearest_star].tolist()
    peculiarities = peculiarity.tolist()
    is_emitter = (output.measurements.has_emission & ~output.measurements.has_nebula).tolist()
    probabilities = estimates.probabilities.tolist()
    steps = spt_to_step(estimates.spt.round(2)).tolist()
    spectrum_columns = _compute_spectrum_columns(output, config)
    star_columns = _compute_star_columns(output, config)

    for row, rule in enumerate(output.withholding_rules):
        if rule:
            yield _make_withheld_result(output, row, rule, spectrum_columns[row])
            continue
        result = Result(
            kind="star",
            nearest=nearest_titles[row],
            flags=tuple(compress(warnings, warning_masks[row])),
            peculiarity=peculiarities[row],
            **spectrum_columns[row],
            **star_columns[row],
        )
        if has_secondary[row]:
            _set_secondary_columns(result, output, row)
        lines = list_peculiar_lines(significance, row, result.peculiarity, config.peculiarity)
        _set_type_columns(result, steps[row], probabilities[row], lines, is_emitter[row])
        yield result


def _set_type_columns(
    result: Result,
    step: float,
    probabilities: list[float],
    peculiar_lines: tuple[str, ...],
    is_emitter: bool,
) -> None:
    """Set the text columns of the type, from its `step` from O0."""
    result.type = notation.format_subtype(step)
    result.mk = notation.format_subtype(step, result.spt_error)
    if result.luminosity is not None:
        result.luminosity_class = LUMINOSITY_CLASSES[probabilities.index(max(probabilities))]
        result.type += f" {result.luminosity_class}"
        result.mk += f" {notation.format_luminosity_class(probabilities)}"
    elif result.type.startswith("O"):
        result.note = _O_STAR_NOTE
    result.mk += notation.format_suffix(is_emitter, result.peculiarity, peculiar_lines)


def _make_withheld_result(
    output: PipelineOutput, row: int, rule: WithholdingRule, columns: Row
) -> Result:
    """Return the Result of a `row` without a type. `columns` describe its spectrum."""
    measurements = output.measurements
    flags = (rule.flag, "emission") if measurements.has_emission[row] else (rule.flag,)
    if rule.flag in _DATA_QUALITY_FLAGS:
        return Result(flags=flags, note=rule.note, snr=columns["snr"], fwhm=columns["fwhm"])
    kind = str(output.kind[row])
    template_type = str(output.template_library.sptype[measurements.non_mk_fit.best_template[row]])
    mk = notation.format_kind(kind, template_type, output.bundled_estimates.spt[row])
    result = Result(flags=flags, kind=kind, mk=mk, note=rule.note, **columns)
    if output.decomposition.has_secondary[row] and kind in ("star", "composite"):
        _set_secondary_columns(result, output, row)
        library = output.template_library
        primary = output.decomposition.primary_template[row]
        primary_type = format_type(library.spt[primary], library.luminosity[primary])
        result.note = notation.format_composite_note(primary_type, result.secondary)
        if kind == "composite" and not output.decomposition.is_certain[row]:
            result.kind = ""  # enough evidence to withhold the type, but not to name the kind
    return result


def _set_secondary_columns(result: Result, output: PipelineOutput, row: int) -> None:
    decomposition = output.decomposition
    result.secondary = str(output.template_library.sptype[decomposition.secondary_template[row]])
    result.secondary_fraction = round(float(decomposition.secondary_fraction[row]), 2)


def _compute_spectrum_columns(output: PipelineOutput, config: Config) -> list[Row]:
    """Return the columns that describe each spectrum, whether or not it has a type."""
    measurements = output.measurements
    used = measurements.valid & output.model.projector.mask
    normalized_flux = (1 + output.projection.fine_band.x) * used
    reconstruction = (1 + output.projection.reconstruction) * used
    with np.errstate(invalid="ignore", divide="ignore"):
        E = reconstruction_error(normalized_flux, reconstruction)
    return _to_rows(
        snr=_round_values(measurements.snr, 1),
        fwhm=_round_values(_select_reported_fwhm(output, config), 1),
        reconstruction_error=_round_values(E, 2),
        misfit=_round_values(measurements.quality.misfit, 3),
    )


def _select_reported_fwhm(output: PipelineOutput, config: Config) -> FloatArray:
    """Return the measured FWHM (n,) in Å; if no sharp lines measure it, the stated one or NaN."""
    measurements = output.measurements
    has_sharp_lines = np.isin(output.kind, ("star", "composite", "cool subdwarf", "S star"))
    fwhm = np.where(has_sharp_lines, measurements.fwhm, measurements.stated_fwhm)
    is_identified = ~np.isin(output.kind, ("", "unknown"))
    non_mk_fwhm = np.take(config.template_fit.fwhms, measurements.non_mk_fit.fwhm_index.min(axis=1))
    return np.where(np.isnan(fwhm) & is_identified, non_mk_fwhm, fwhm)


def _compute_star_columns(output: PipelineOutput, config: Config) -> list[Row]:
    """Return the numeric columns of each star; None for a label that the model lacks."""
    committees = output.model.committees
    estimates = output.estimates
    errors = output.errors
    # A model's class probabilities are valid only if its training stars cover the class.
    coverage = compute_class_coverage(
        output.bundled_estimates, committees, output.model.stars.luminosity, 1, config
    )
    probability = estimates.probabilities.max(axis=1) * coverage
    has_class = can_assign_class(estimates.spt, committees, config)
    has_class &= coverage >= config.withholding.min_coverage_for_class

    def mask_untrained(label: str, values: FloatArray) -> FloatArray:
        is_trained = committees.is_trained_on(label, estimates.spt, config.neighborhood)
        return np.where(is_trained, values, np.nan)

    # Near the library's lowest [Fe/H], an estimate is only an upper limit.
    known_feh = output.model.stars.feh[np.isfinite(output.model.stars.feh)]
    min_feh = np.quantile(known_feh, config.withholding.min_feh_quantile) if len(known_feh) else 0
    is_feh_limit = estimates.feh < min(min_feh, config.warnings.min_feh)
    feh = mask_untrained("feh", np.where(is_feh_limit, np.nan, estimates.feh))
    teff = mask_untrained("log_teff", 10**estimates.log_teff)
    return _to_rows(
        spt=_round_values(estimates.spt, 2),
        spt_error=_round_values(errors.spt, 2),
        luminosity=_round_values(np.where(has_class, estimates.luminosity, np.nan), 2),
        luminosity_probability=_round_values(np.where(has_class, probability, np.nan), 2),
        teff=_round_values(teff, -1),
        teff_error=_round_values(teff * np.log(10) * errors.log_teff, -1),
        logg=_round_values(mask_untrained("logg", estimates.logg), 2),
        logg_error=_round_values(mask_untrained("logg", errors.logg), 2),
        feh=_round_values(feh, 2),
        feh_error=_round_values(np.where(np.isnan(feh), np.nan, errors.feh), 2),
        velocity=_round_values(output.measurements.velocity, 0),
        velocity_error=_round_values(errors.velocity, 1),
    )


def _round_values(values: FloatArray, decimals: int) -> list[float | None]:
    """Round `values` (n,) to Python floats, with None for those that are not finite."""
    rounded = np.round(values.astype(float), decimals) + 0.0  # adding 0 turns -0.0 into 0.0
    floats: list[float | None] = np.where(
        np.isfinite(rounded), rounded.astype(object), np.array(None)
    ).tolist()
    return floats


def _to_rows(**columns: list[float | None]) -> list[Row]:
    """Transpose `columns` of equal length into one dictionary a row."""
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


def assemble_evidence(
    result: Result, output: PipelineOutput, row: int, spectrum: Spectrum, config: Config
) -> Evidence:
    """Collect what `plots.plot_result` draws for one `row`, whose input was `spectrum`."""
    measurements = select_rows(output.measurements, slice(row, row + 1))
    library = output.template_library
    projection = output.projection
    estimates = output.estimates
    used = measurements.valid & output.model.projector.mask

    def mask_unused(values: FloatArray) -> FloatArray:
        return np.where(used, values, np.nan)

    fit = measurements.non_mk_fit if result.kind in NON_MK_KINDS else measurements.ordinary_fit
    flux = mask_unused(measurements.flux)
    fitted_flux = _restore_continuum(library.reconstruct_lines(fit), flux, config.continuum)
    min_fwhm = max(config.template_fit.fwhms[0], measurements.correlation_length.item())
    return Evidence(
        spectrum=spectrum,
        velocity=measurements.velocity.item(),
        fwhm=result.fwhm or min_fwhm,
        flux=flux[0],
        fit=mask_unused(fitted_flux)[0],
        fitted_star=library.star[fit.best_template].item(),
        fitted_type=library.sptype[fit.best_template].item(),
        lines=mask_unused(1 + projection.fine_band.x[row])[0],
        reconstruction=mask_unused(1 + projection.reconstruction[row])[0],
        spt=float(estimates.spt[row]),
        luminosity=float(estimates.luminosity[row]),
        votes=estimates.votes[row].copy(),
        pnn_spt=float(projection.features.pnn_spt[row]),
        probabilities=estimates.probabilities[row].copy(),
        peculiar_lines=list_peculiar_lines(
            output.line_significance, row, result.peculiarity, config.peculiarity
        ),
    )


def _restore_continuum(
    fitted_lines: FloatArray, flux: FloatArray, config: ContinuumConfig
) -> FloatArray:
    """Convert `fitted_lines` (n, pixels) to a flux, on the continuum of `flux`."""
    level = estimate_continuum(flux, config)
    lines = extract_lines(flux, level, config)
    residual = clip_lines(lines, config) - fitted_lines
    background = estimate_background(residual, ~np.isnan(lines), config)
    return level * (1 + background + fitted_lines)


def assemble_indices(
    output: PipelineOutput,
    row: int,
    spectrum: Spectrum,
    masked_ranges: Sequence[tuple[float, float]],
    config: Config,
) -> dict[str, float | None]:
    """Measure the line indices of one `row`, with the file's errors or else the measured noise."""
    if output.kind[row] in ("", "unknown"):  # its rest frame is unknown
        return dict.fromkeys(INDEX_COLUMNS)
    measurements = output.measurements
    flux = mask_ranges(spectrum.wavelength, mask_fill_values(spectrum.flux), masked_ranges)
    rest_wavelength = spectrum.air_wavelength / np.exp(measurements.velocity[row] / SPEED_OF_LIGHT)
    measured_error = estimate_pixel_errors(
        rest_wavelength, flux, measurements.noise_density[row], config
    )
    error = select_pixel_errors(spectrum.error, measured_error, config.pixel_errors)
    return measure_indices(rest_wavelength, flux, error)
