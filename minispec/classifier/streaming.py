"""Classification of any number of files as a stream, in this process or on an Executor.

paths -> list_sources -> read_chunks -> classify_chunks -> results
"""

import copy
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
lazy from concurrent.futures import Executor, Future

import numpy as np

from ..formats.archive import FilePath
from ..formats.axis import OPTICAL_START
from ..formats.cards import Cards
from ..formats.directories import InputFile, SkippedFile, find_files, is_skipped
from ..formats.files import read_file_in_chunks
from ..formats.provenance import read_date, read_position
from ..spectra.errors import InputError
from ..spectra.library import Library
from ..spectra.spectrum import Spectrum
from .options import Options
from .pipeline import classify_chunk
from .preprocessing.grid import validate_range
from .results.result import Failure, Result

FILES_PER_TASK = 64
MAX_PENDING_TASKS = 64  # bounds the memory of results that wait for earlier ones
MAX_BUFFERED_PIXELS = 2_000_000  # spectra from several files are buffered up to this size
CHUNK_SIZE = 2048  # rows of a batch file in memory at once

type Source = InputFile | SkippedFile | PathEnd
type ReadOutcome = Chunk | Failure | SkippedFile | PathEnd
type Outcome = Result | Failure | SkippedFile | PathEnd


class PathEnd(NamedTuple):
    """The marker after the entries of one path, which is a Failure if all were skipped."""

    path: str
    entry_count: int


class Chunk(NamedTuple):
    """Spectra from one file. `file` is "" for spectra that were passed as objects."""

    file: str
    spectra: Library | list[Spectrum]


class _UnusableSpectrumError(InputError):
    """A file was read as a spectrum, but has nothing to classify."""


def classify_sources(
    sources: Iterable[Source], options: Options, executor: Executor | None
) -> Iterator[Outcome]:
    """Yield an outcome for each spectrum, bad file or skipped file, in order."""
    tasks = _group_into_tasks(sources)
    if executor is not None:
        yield from _run_on_executor(tasks, options, executor)
        return
    for task in tasks:
        yield from classify_chunks(read_chunks(task, options), options)


def filter_skipped(
    outcomes: Iterable[Outcome], on_skipped: Callable[[SkippedFile], object] | None = None
) -> Iterator[Result | Failure]:
    """Yield the outcomes that get a row, and pass the skipped files to `on_skipped`."""
    skipped_count = 0
    for outcome in outcomes:
        if isinstance(outcome, SkippedFile):
            skipped_count += 1
            if on_skipped:
                on_skipped(outcome)
        elif isinstance(outcome, PathEnd):
            if skipped_count == outcome.entry_count:
                yield Failure(outcome.path, "the directory contains no spectra")
            skipped_count = 0
        else:
            yield outcome


def _group_into_tasks(sources: Iterable[Source]) -> Iterator[list[Source]]:
    """Group `sources` in order into lists with at most FILES_PER_TASK files to read.

    Skipped files do not count. Otherwise a hidden file would change which spectra are batched
    together, and so the rounding of their results.
    """
    task: list[Source] = []
    file_count = 0
    for source in sources:
        task.append(source)
        if isinstance(source, InputFile):
            file_count += 1
        if file_count == FILES_PER_TASK:
            yield task
            task = []
            file_count = 0
    if task:
        yield task


def _run_on_executor(
    tasks: Iterable[list[Source]], options: Options, executor: Executor
) -> Iterator[Outcome]:
    """Yield the outcomes in order, with at most MAX_PENDING_TASKS tasks submitted at a time.

    `Executor.map(buffersize=)` does the same, but Dask's executor rejects that parameter.
    """
    pending: deque[Future[list[Outcome]]] = deque()
    try:
        for task in tasks:
            pending.append(executor.submit(_run_task, task, options, os.urandom(16)))
            if len(pending) >= MAX_PENDING_TASKS:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _run_task(task: list[Source], options: Options, nonce: bytes) -> list[Outcome]:
    """Read and classify one task in a worker.

    The unused `nonce` makes every call unique. Dask would otherwise return a cached result for a
    file that has changed.
    """
    return list(classify_chunks(read_chunks(task, options), options))


def list_sources(paths: Iterable[FilePath]) -> Iterator[Source]:
    """Expand files, directories and patterns, without reading any file."""
    for path in paths:
        entry_count = 0
        for entry in find_files(path):
            entry_count += 1
            yield entry
        yield PathEnd(os.fspath(path), entry_count)


def read_chunks(sources: Iterable[Source], options: Options) -> Iterator[ReadOutcome]:
    """Yield the spectra of each file, or the reason why it has no usable one."""
    for source in sources:
        if not isinstance(source, InputFile):
            yield source
            continue
        try:
            yield from _read_usable_chunks(source.path, options)
        except _UnusableSpectrumError as error:
            yield Failure(source.path, str(error))
        except InputError as error:
            if is_skipped(source, error):
                yield SkippedFile(source.path, str(error))
            else:
                yield Failure(source.path, str(error))


def _read_usable_chunks(file: str, options: Options) -> Iterator[Chunk]:
    """Yield the spectra of one file in chunks. Raises InputError if it has nothing to classify.

    One empty spectrum among many is no error: it gets a flag later.
    """
    for chunk_index, spectra in enumerate(read_file_in_chunks(file, options.reading, CHUNK_SIZE)):
        first = spectra[0]
        distinct_axes = [first] if isinstance(spectra, Library) else spectra
        if all(_get_range_error(spectrum, options) for spectrum in distinct_axes):
            may_be_mislabeled = (
                isinstance(spectra, list) and first.wavelength[-1] < OPTICAL_START / 2
            )
            hint = "; if the file's unit is wrong, specify --unit" if may_be_mislabeled else ""
            raise _UnusableSpectrumError(_get_range_error(first, options) + hint)
        is_only_spectrum = chunk_index == 0 and len(spectra) == 1
        if is_only_spectrum and not (np.abs(first.flux) > 0).any():
            raise _UnusableSpectrumError("no usable optical range: every flux is zero or missing")
        if isinstance(spectra, Library) and spectra.name.tolist() == ["0"]:  # one unnamed row
            spectra.name = np.array([_get_stem(file)])
        yield Chunk(file, spectra)


def classify_chunks(chunks: Iterable[ReadOutcome], options: Options) -> Iterator[Outcome]:
    """Yield an outcome for each spectrum or bad file, in order.

    Spectra of different files are buffered and classified together, which is faster.
    """
    buffer: list[Chunk] = []
    pixel_count = 0
    path_has_rows = False
    for chunk in chunks:
        # The end of a path without rows may become a Failure, which must follow the buffered rows.
        if isinstance(chunk, SkippedFile) or (isinstance(chunk, PathEnd) and path_has_rows):
            path_has_rows = path_has_rows and isinstance(chunk, SkippedFile)
            yield chunk
            continue
        path_has_rows = not isinstance(chunk, PathEnd)
        if isinstance(chunk, Chunk):
            chunk = _override_medium(chunk, options.medium)
        can_buffer = isinstance(chunk, Chunk) and isinstance(chunk.spectra, list)
        if not can_buffer or pixel_count > MAX_BUFFERED_PIXELS:
            yield from _classify_buffer(buffer, options)
            buffer = []
            pixel_count = 0
        if not isinstance(chunk, Chunk):
            yield chunk
        elif isinstance(chunk.spectra, Library):
            yield from _classify_library(chunk.file, chunk.spectra, options)
        else:
            buffer.append(chunk)
            pixel_count += sum(len(spectrum.flux) for spectrum in chunk.spectra)
    yield from _classify_buffer(buffer, options)


def _override_medium(chunk: Chunk, medium: str | None) -> Chunk:
    """Return copies of the spectra with the same wavelengths, declared to be in `medium`."""
    if medium is None or (medium == "air" and isinstance(chunk.spectra, Library)):
        return chunk
    spectra = [copy.copy(spectrum) for spectrum in chunk.spectra]
    for spectrum in spectra:
        spectrum.medium = medium
    return Chunk(chunk.file, spectra)


def _classify_library(file: str, library: Library, options: Options) -> Iterator[Result]:
    for result in classify_chunk(library, options):
        result.file = file
        result.cards = dict.fromkeys(options.header)
        yield result


def _classify_buffer(buffer: list[Chunk], options: Options) -> Iterator[Result]:
    """Yield a Result with its header's values for each spectrum; "no_data" if its range is bad."""
    spectra = [spectrum for chunk in buffer for spectrum in chunk.spectra]
    results = _classify_usable_spectra(spectra, options)
    for chunk in buffer:
        for row, spectrum in enumerate(chunk.spectra):
            default_name = str(row) if len(chunk.spectra) > 1 else _get_stem(chunk.file)
            cards = spectrum.header or Cards()
            result = next(results)
            result.file = chunk.file
            result.name = spectrum.name or default_name
            result.ra, result.dec = read_position(cards)
            result.date_obs = read_date(cards)
            result.cards = {key: cards.get_value(key) for key in options.header}
            yield result


def _classify_usable_spectra(spectra: list[Spectrum], options: Options) -> Iterator[Result]:
    """Yield a Result for each spectrum, with the flag "no_data" for those of too short a range."""
    errors = [_get_range_error(spectrum, options) for spectrum in spectra]
    usable = [spectrum for spectrum, error in zip(spectra, errors) if not error]
    results = iter(classify_chunk(usable, options) if usable else ())
    for error in errors:
        yield Result(flags=("no_data",), note=error) if error else next(results)


def _get_stem(file: str) -> str:
    """Return the file name without directory or extensions: "night/vega.fits.gz" gives "vega"."""
    return Path(file.removesuffix(".gz").removesuffix(".fz")).stem


def _get_range_error(spectrum: Spectrum, options: Options) -> str:
    """Return why `spectrum` covers too little to be classified, or ""."""
    try:
        validate_range(spectrum.wavelength, options.config.data_limits)
    except InputError as error:
        return str(error)
    return ""
