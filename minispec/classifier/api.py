"""The classifier's entry points: classify, train and evaluate.

The training modules are imported lazily, so classifying never loads them.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from typing import Any
lazy from concurrent.futures import Executor

import numpy as np

from ..formats import as_spectrum, read_library
from ..formats.archive import FilePath
from ..formats.directories import SkippedFile
from ..formats.files import read_single_spectrum
from ..formats.libraries import is_type_list, read_type_list
from ..formats.objects import as_spectra, is_container
from ..learn.arrays import BoolArray
from ..spectra.errors import InputError
from ..spectra.library import Library
from .batching import concatenate_batches, split_range
from .config import DEFAULT_CONFIG
from .evaluation import Scores, collect_predictions, compute_scores
from .model import Model, load_bundle
from .options import Options, WavelengthRange, validate_options
from .preprocessing.grid import validate_range
from .results.result import Failure, Result
from .streaming import (
    CHUNK_SIZE,
    Chunk,
    ReadOutcome,
    classify_chunks,
    classify_sources,
    filter_skipped,
    list_sources,
    read_chunks,
)
lazy from .training.dataset import measure_libraries, select_trainable_stars
lazy from .training.model import fit_model


def classify(
    spectrum: Any,
    model: Model | FilePath | None = None,
    fwhm: float | None = None,
    evidence: bool = True,
    *,
    range: WavelengthRange | None = None,
    mask: WavelengthRange | Iterable[WavelengthRange] | None = None,
    unit: str | None = None,
    medium: str | None = None,
    header: str | Iterable[str] = (),
    indices: bool = False,
    hdu: int | str | None = None,
    wavelength_column: str | None = None,
    flux_column: str | None = None,
    error_column: str | None = None,
) -> Result:
    """Classify one spectrum.

    Parameters
    ----------
    spectrum : path, Spectrum, tuple or table
        A file, a Spectrum, (wavelength, flux[, error]), an astropy or Arrow table, a data frame,
        an HDUList or a specutils spectrum.
    model : Model or path, optional
        From `train` or `load_model`, or a model file. The default is the bundled model.
    fwhm : float, optional
        The resolution in Å, in place of the spectrum's own. Either is used only if it agrees with
        the measured one.
    evidence : bool, default True
        Whether the result keeps what `plots.plot_result` needs.
    range : (first, last), optional
        Use only this part, in Å of the spectrum's own axis.
    mask : (first, last) or list of them, optional
        Ignore these parts, in Å of the spectrum's own axis.
    unit : str, optional
        The unit of wavelengths that state none, or one that gives no optical range: "nm".
    medium : {"air", "vacuum"}, optional
        Overrides the medium that the spectrum states.
    header : str or list of str, optional
        The keywords of header cards to copy into `Result.cards`.
    indices : bool, default False
        Whether to measure `Result.indices`.
    hdu : int or str, optional
        The zero-based number or the name of the HDU to read from a FITS file.
    wavelength_column, flux_column, error_column : str, optional
        The names of the columns to read from a table.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If an argument is invalid, or the spectrum cannot be read or has no usable range.
    """
    options = validate_options(
        model,
        fwhm,
        evidence,
        range=range,
        mask=mask,
        unit=unit,
        medium=medium,
        header=header,
        indices=indices,
        hdu=hdu,
        wavelength_column=wavelength_column,
        flux_column=flux_column,
        error_column=error_column,
    )
    path = os.fspath(spectrum) if isinstance(spectrum, str | os.PathLike) else ""
    if path:
        spectrum = read_single_spectrum(path, options.reading)
    else:
        spectrum = as_spectrum(spectrum, options.reading)
    validate_range(spectrum.wavelength, options.config.data_limits)
    [result] = _classify_or_raise([Chunk(path, [spectrum])], options)
    return result


def classify_many(
    spectra: Library | Iterable[Any],
    model: Model | FilePath | None = None,
    fwhm: float | None = None,
    evidence: bool = False,
    *,
    range: WavelengthRange | None = None,
    mask: WavelengthRange | Iterable[WavelengthRange] | None = None,
    unit: str | None = None,
    medium: str | None = None,
    header: str | Iterable[str] = (),
    indices: bool = False,
    hdu: int | str | None = None,
    wavelength_column: str | None = None,
    flux_column: str | None = None,
    error_column: str | None = None,
) -> list[Result]:
    """Classify any number of spectra, much faster than a loop over `classify`.

    Parameters
    ----------
    spectra : Library or iterable
        A Library, or any number of the inputs that `classify` takes. A file, directory or table
        gives a result for each spectrum in it.
    model, fwhm, evidence, range, mask, unit, medium, header, indices
        As for `classify`, except that `evidence` defaults to False.
    hdu, wavelength_column, flux_column, error_column
        As for `classify`.

    Returns
    -------
    list of Result
        In input order.

    Raises
    ------
    InputError
        If an argument is invalid, or at the first file that cannot be used.
    """
    options = validate_options(
        model,
        fwhm,
        evidence,
        range=range,
        mask=mask,
        unit=unit,
        medium=medium,
        header=header,
        indices=indices,
        hdu=hdu,
        wavelength_column=wavelength_column,
        flux_column=flux_column,
        error_column=error_column,
    )
    is_one_source = isinstance(spectra, str | os.PathLike | Library) or is_container(spectra)
    sources = [spectra] if is_one_source else spectra
    return _classify_or_raise(_to_chunks(sources, options), options)


def classify_files(
    paths: FilePath | Iterable[FilePath],
    model: Model | FilePath | None = None,
    fwhm: float | None = None,
    executor: Executor | None = None,
    evidence: bool = False,
    on_passed_over: Callable[[SkippedFile], object] | None = None,
    *,
    range: WavelengthRange | None = None,
    mask: WavelengthRange | Iterable[WavelengthRange] | None = None,
    unit: str | None = None,
    medium: str | None = None,
    header: str | Iterable[str] = (),
    indices: bool = False,
    hdu: int | str | None = None,
    wavelength_column: str | None = None,
    flux_column: str | None = None,
    error_column: str | None = None,
) -> Iterator[Result | Failure]:
    """Classify files as a stream, in memory that does not grow with their number.

    Parameters
    ----------
    paths : path or iterable of paths
        Files, directories or patterns.
    executor : concurrent.futures.Executor, optional
        Runs the work in parallel. Its workers must have access to the same files.
    on_passed_over : callable, optional
        Called with the (file, cause) of each file in a directory that is not a spectrum.
    model, fwhm, evidence, range, mask, unit, medium, header, indices
        As for `classify`, except that `evidence` defaults to False.
    hdu, wavelength_column, flux_column, error_column
        As for `classify`.

    Yields
    ------
    Result or Failure
        A Result for each spectrum and a Failure for each bad file, in input order.
    """
    options = validate_options(
        model,
        fwhm,
        evidence,
        range=range,
        mask=mask,
        unit=unit,
        medium=medium,
        header=header,
        indices=indices,
        hdu=hdu,
        wavelength_column=wavelength_column,
        flux_column=flux_column,
        error_column=error_column,
    )
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    outcomes = classify_sources(list_sources(paths), options, executor)
    yield from filter_skipped(outcomes, on_passed_over)


def _to_chunks(sources: Iterable[Any], options: Options) -> Iterator[ReadOutcome]:
    """Yield the spectra of each path, Library or other object."""
    limits = options.config.data_limits
    for source in sources:
        if isinstance(source, str | os.PathLike):
            yield from read_chunks(list_sources([source]), options)
        elif isinstance(source, Library):
            validate_range(source.wavelength, limits)
            for rows in split_range(0, len(source), CHUNK_SIZE):
                yield Chunk("", source.select(rows))
        else:
            spectra = as_spectra(source, options.reading)
            if len(spectra) == 1:
                validate_range(spectra[0].wavelength, limits)
            yield Chunk("", spectra)


def _classify_or_raise(chunks: Iterable[ReadOutcome], options: Options) -> list[Result]:
    """Return a Result for each spectrum. Raises InputError at the first bad file."""
    results = []
    for outcome in filter_skipped(classify_chunks(chunks, options)):
        if isinstance(outcome, Failure):
            raise InputError(f"{outcome.file}: {outcome.cause}")
        results.append(outcome)
    return results


def train(*libraries: Library | FilePath) -> Model:
    """Train a model. The number of unusable spectra, with the reasons, is logged as a warning.

    Parameters
    ----------
    *libraries : Library, path, "miles" or "stelib"
        Spectra with catalogue types.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If a library cannot be read, or too few stars have a type.
    """
    if not libraries:
        raise InputError("no library was given")
    templates = load_bundle().templates
    stars = measure_libraries(list(map(_to_library, libraries)), templates, DEFAULT_CONFIG)
    return fit_model(select_trainable_stars(stars, DEFAULT_CONFIG), templates, DEFAULT_CONFIG)


def evaluate(*libraries: Library | FilePath, model: Model | None = None) -> Scores:
    """Score the results of `classify` on typed stars, excluding the model's training stars.

    Parameters
    ----------
    *libraries : Library, path, "miles" or "stelib"
        Spectra with catalogue types.
    model : Model, optional
        The default is the bundled model.

    Returns
    -------
    Scores

    Raises
    ------
    InputError
        If a library cannot be read, or no star can be scored.
    """
    if not libraries:
        raise InputError("no library was given")
    model = model or load_bundle().model
    predictions = []
    excluded_count = 0
    for source in libraries:
        library = _to_library(source)
        has_type = np.isfinite(library.spt)
        is_training_star = np.isin(library.star, model.stars.star)
        excluded_count += int(np.count_nonzero(has_type & is_training_star))
        rows = has_type & ~is_training_star
        if rows.any():
            results = _classify_rows(source, library, rows, model)
            true_luminosity = library.luminosity[rows]
            predictions.append(collect_predictions(results, library.spt[rows], true_luminosity))
    if predictions:
        return compute_scores(concatenate_batches(predictions), excluded_count)
    if excluded_count:
        raise InputError(f"no stars to score: the model was trained on all {excluded_count}")
    raise InputError("no stars to score: none has an MK type")


def _to_library(source: Library | FilePath) -> Library:
    return source if isinstance(source, Library) else read_library(source)


def _classify_rows(
    source: Library | FilePath, library: Library, rows: BoolArray, model: Model
) -> list[Result]:
    """Classify the `rows` (n,) of a `library` that was read from `source`."""
    if isinstance(source, Library) or not is_type_list(source):
        return classify_many(library.select(rows), model)
    # A Library has one axis, one FWHM and no errors, whereas each file of a list has its own.
    chunks = (Chunk("", [entry.spectrum]) for entry in compress(read_type_list(source), rows))
    return _classify_or_raise(chunks, Options(model))
