"""The classifier's steps in order, from spectra to results."""

import math
from collections.abc import Sequence

import numpy as np

from ..learn.arrays import IndexArray
from ..parallel import get_thread_count, map_threaded
from ..spectra.library import Library
from ..spectra.spectrum import Spectrum
from .batching import select_rows, split_range
from .config import Config
from .decomposition import Decomposition, decompose_spectra
from .inference.applicability import compute_extrapolation
from .inference.bands import group_by_resolution
from .inference.committees import Estimates
from .inference.projection import Projection
from .inference.uncertainty import Errors, add_spt_error
from .measurement import Measurements, rebin_spectra
from .model import Bundle, Model, load_bundle
from .options import Options
from .results import flags
from .results.assembly import PipelineOutput, assemble_evidence, assemble_indices, assemble_results
from .results.kinds import determine_kinds
from .results.peculiarity import select_testable_stars
from .results.result import Result

_MIN_PARTITION_SIZE = 64  # spectra


def classify_chunk(
    spectra: Library | Sequence[Spectrum], options: Options, bundle: Bundle | None = None
) -> list[Result]:
    """Classify spectra that fit in memory together, and whose range has been validated.

    Parameters
    ----------
    spectra : Library or sequence of Spectrum
    options : Options
        The model, the configuration and the other arguments of `classify`.
    bundle : Bundle, optional
        Replaces the package's, for example by one that was trained without these stars.

    Returns
    -------
    list of Result
        One for each spectrum, in order.
    """
    bundle = bundle or load_bundle()
    rebinned = rebin_spectra(spectra, options.config, options.fwhm, options.masked_ranges)
    names = _get_names(spectra)
    model = options.model or bundle.model
    config = options.config
    results: dict[int, Result] = {}

    def classify_partition(partition: slice) -> None:
        # 1. Shift each spectrum to the rest frame. Fit templates to it, which measures its
        #    resolution and its noise, and detects bad pixels. Subtract any second star.
        selected = select_rows(rebinned, partition)
        decomposition = decompose_spectra(selected, bundle.templates, config)
        for level, rows in group_by_resolution(decomposition.measurements.fwhm, config.bands):
            group = select_rows(decomposition, rows)
            output = classify_measurements(group, level, model, bundle, config)
            store_results(output, partition.start + rows)

    def store_results(output: PipelineOutput, rows: IndexArray) -> None:
        for index, result in enumerate(assemble_results(output, config)):
            row = int(rows[index])
            result.name = names[row]
            if options.evidence:
                result.evidence = assemble_evidence(result, output, index, spectra[row], config)
            if options.indices:
                result.indices = assemble_indices(
                    output, index, spectra[row], options.masked_ranges, config
                )
            results[row] = result

    # One partition a thread, so that no thread waits for a step that few spectra need.
    partition_size = max(math.ceil(len(names) / get_thread_count()), _MIN_PARTITION_SIZE)
    map_threaded(classify_partition, split_range(0, len(names), partition_size))
    return [results[row] for row in range(len(names))]


def _get_names(spectra: Library | Sequence[Spectrum]) -> list[str]:
    if isinstance(spectra, Library):
        names: list[str] = spectra.name.tolist()
        return names
    return [spectrum.name for spectrum in spectra]


def classify_measurements(
    decomposition: Decomposition, level: int, model: Model, bundle: Bundle, config: Config
) -> PipelineOutput:
    """Compute the kind, type, errors and peculiar lines of spectra of one resolution `level`."""
    # 2. Determine the kind of star, from the template that fits.
    measurements = decomposition.measurements
    is_composite = decomposition.has_secondary & ~decomposition.is_separated
    kind = determine_kinds(measurements, bundle.templates.library, config, is_composite)
    rules = flags.check_data_quality(measurements, kind, config)
    rules += flags.check_kind(measurements, kind, config)

    # 3. Project on the principal components, and estimate the type with the committees and the PNN.
    projection, estimates, errors = _apply_model(bundle.model, measurements, level, config)
    bundled_estimates = estimates

    # 4. Measure the peculiar lines against normal stars of that type.
    is_early, is_late = select_testable_stars(estimates, config.peculiarity)
    is_tested = (is_early | is_late) & ~decomposition.has_secondary
    line_significance = bundle.normal_stars.compute_significance(
        measurements, projection, estimates.spt, is_tested, config
    )

    # 5. A user's model gives its own estimates. The bundled ones show whether it covers the star.
    if model is not bundle.model:
        rules += flags.check_model_range(measurements, bundled_estimates, errors.spt, model, config)
        projection, estimates, errors = _apply_model(model, measurements, level, config)
        extrapolation = compute_extrapolation(bundled_estimates, model.committees)
        errors = add_spt_error(errors, np.maximum(extrapolation, 0))

    # 6. Add the error that a secondary causes. Withhold under the first rule that applies.
    errors = add_spt_error(errors, decomposition.spt_error)
    rules.append(flags.check_uncertainty(errors.spt, config))
    return PipelineOutput(
        model=model,
        template_library=bundle.templates.library,
        decomposition=decomposition,
        kind=kind,
        projection=projection,
        estimates=estimates,
        errors=errors,
        bundled_estimates=bundled_estimates,
        line_significance=line_significance,
        withholding_rules=flags.select_first_rules(rules),
    )


def _apply_model(
    model: Model, measurements: Measurements, level: int, config: Config
) -> tuple[Projection, Estimates, Errors]:
    projection = model.projector.project_spectra(measurements, level, config)
    estimates = model.committees.predict(projection.features, config)
    errors = model.error_model.predict_errors(projection.features, estimates, config)
    return projection, estimates, errors
