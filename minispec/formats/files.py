"""Opening of a spectrum file, and dispatch to a reader by the file's signature."""

import gzip
import io
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..spectra.errors import InputError, UnknownFormatError
from ..spectra.library import Library
from ..spectra.spectrum import MAX_PIXELS, Spectrum
from .archive import FilePath, convert_read_errors
from .arms import merge_arms
from .astropy_tables import is_votable, parse_votable
from .batch import read_batch, stream_batch
from .columns import format_names
from .fits import read_fits, read_records
from .options import ReadOptions, validate_read_options
from .tables import read_table
from .text import read_text

FITS_SIGNATURE = b"SIMPLE  ="
GZIP_SIGNATURE = b"\x1f\x8b"
ZIP_SIGNATURE = b"PK\x03\x04"
MAX_BYTES = 512 * 2**20  # of text or decompressed gzip data; a merged echelle spectrum is 10 MiB
CHUNK_BYTES = 2**22
# astropy saves and restores the warning filters, which all threads share.
_WARNING_FILTER_LOCK = threading.RLock()
# An entry of `warnings.filters`: (action, message, category, module, line number).
_IGNORE_FILTER = ("ignore", None, Warning, re.compile(r"astropy|minispec|numpy\.lib"), 0)


def read_spectra(
    path: FilePath,
    unit: str = "",
    *,
    hdu: int | str | None = None,
    wavelength_column: str | None = None,
    flux_column: str | None = None,
    error_column: str | None = None,
) -> list[Spectrum] | Library:
    """Read every spectrum in a file.

    Parameters
    ----------
    path : str or os.PathLike
        A FITS, text or batch file. FITS and text may be gzipped.
    unit : str, optional
        The wavelength unit, such as "nm", if the file specifies none, or one that gives no optical
        range.
    hdu : int or str, optional
        The zero-based number or the name of the HDU to read from a FITS file.
    wavelength_column, flux_column, error_column : str, optional
        The names of the columns to read from a table. Unnamed columns are "col1", "col2" and so on.

    Returns
    -------
    list of Spectrum or Library
        A Library for a batch file, otherwise one Spectrum per object, exposure or flux column.
        Wavelengths are in Å.

    Raises
    ------
    InputError
        If the file cannot be read as spectra. The message does not include `path`.
    """
    options = validate_read_options(unit, hdu, wavelength_column, flux_column, error_column)
    return read_file(path, options)


def read_file(path: FilePath, options: ReadOptions) -> list[Spectrum] | Library:
    """Do as `read_spectra`, with validated `options`."""
    with open_file(path) as file:
        if has_signature(file, ZIP_SIGNATURE):
            return read_batch(path)
        return _read_fits_or_text(file, options)


def read_file_in_chunks(
    path: FilePath, options: ReadOptions, chunk_size: int
) -> Iterator[list[Spectrum] | Library]:
    """Read every spectrum in a file, streaming a batch file so that it need not fit in memory.

    Parameters
    ----------
    path, options
        As for `read_file`.
    chunk_size : int
        The maximum number of spectra per chunk of a batch file.

    Yields
    ------
    list of Spectrum or Library
        One Library per chunk of a batch file, or a single list for any other file.

    Raises
    ------
    InputError
        If the file cannot be read as spectra. The message does not include `path`.
    """
    with open_file(path) as file:
        if has_signature(file, ZIP_SIGNATURE):
            yield from stream_batch(path, chunk_size)
        else:
            yield _read_fits_or_text(file, options)


def _read_fits_or_text(file: io.BufferedReader, options: ReadOptions) -> list[Spectrum]:
    """Read the spectra in an open FITS or text file, which may be gzipped."""
    with suppress_warnings():
        if has_signature(file, FITS_SIGNATURE) and file.seekable():
            return read_fits(file, options)
        stream = gzip.GzipFile(fileobj=file) if has_signature(file, GZIP_SIGNATURE) else file
        data = read_bounded_bytes(stream)
        if data.startswith(FITS_SIGNATURE):
            return read_fits(io.BytesIO(data), options)
        if is_votable(data):
            tables = parse_votable(data)
            return read_records(partial(read_table, table, options) for table in tables)
        lines = data.decode("utf-8-sig", errors="replace").splitlines()
        if not any(map(str.strip, lines)):
            raise UnknownFormatError("the file is empty")
        return merge_arms(read_text(lines, options))


def read_spectrum(
    path: FilePath,
    index: int | None = None,
    unit: str = "",
    *,
    hdu: int | str | None = None,
    wavelength_column: str | None = None,
    flux_column: str | None = None,
    error_column: str | None = None,
) -> Spectrum:
    """Read one spectrum from a file.

    Parameters
    ----------
    path : str or os.PathLike
        A FITS, text or batch file. FITS and text may be gzipped.
    index : int, optional
        The zero-based index of the spectrum. Required if the file contains several.
    unit, hdu, wavelength_column, flux_column, error_column
        As for `read_spectra`.

    Returns
    -------
    Spectrum
        The spectrum, with wavelengths (pixels,) in Å.

    Raises
    ------
    InputError
        If the file cannot be read as spectra, or `index` is missing or out of range. The message
        starts with `path`.
    """
    options = validate_read_options(unit, hdu, wavelength_column, flux_column, error_column)
    return read_single_spectrum(path, options, index)


def read_single_spectrum(
    path: FilePath, options: ReadOptions, index: int | None = None
) -> Spectrum:
    """Do as `read_spectrum`, with validated `options`."""
    with prefix_errors(path):
        return select_spectrum(read_file(path, options), index)


def select_spectrum(spectra: list[Spectrum] | Library, index: int | None = None) -> Spectrum:
    """Return `spectra[index]`, or the only spectrum if `index` is None. Raises InputError."""
    count = len(spectra)
    if index is None:
        if count > 1:
            raise InputError(_describe_choices(spectra))
        index = 0
    if not -count <= index < count:
        raise InputError(f"index {index} is outside 0 to {count - 1}")
    return spectra[index]


def _describe_choices(spectra: list[Spectrum] | Library) -> str:
    """Return the message for several `spectra` where one is expected."""
    count = len(spectra)
    index_choice = f"choose one by its index, 0 to {count - 1}"
    if isinstance(spectra, Library):
        return f"contains {count} spectra: {index_choice}"
    names = format_names([spectrum.name or str(row) for row, spectrum in enumerate(spectra)])
    return f"contains {count} spectra ({names}): {index_choice}, or with flux_column or hdu"


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Suppress the warnings of astropy and NumPy about input defects that the readers handle.

    The block holds a lock, so only one thread executes such a block at a time.
    """
    with _WARNING_FILTER_LOCK, np.errstate(all="ignore"):
        if sys.flags.context_aware_warnings:  # the default of free-threaded builds
            with warnings.catch_warnings(action="ignore"):
                yield
            return
        # Threads share these filters, and `catch_warnings` could restore a stale copy of them.
        filters: Any = warnings.filters
        filters.insert(0, _IGNORE_FILTER)
        try:
            yield
        finally:
            filters[:] = [entry for entry in filters if entry is not _IGNORE_FILTER]


@contextmanager
def prefix_errors(prefix: FilePath) -> Iterator[None]:
    """Prefix the message of any InputError that the block raises.

    Parameters
    ----------
    prefix : str or os.PathLike
        The location of the error, such as a path or "line 3".
    """
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}: {error}") from error.__cause__


@contextmanager
def open_file(path: FilePath) -> Iterator[io.BufferedReader]:
    """Open `path` for binary reading. Read errors in the block are raised as InputError."""
    if "\0" in str(path):
        raise InputError("no such file or directory")
    with convert_read_errors("damaged or truncated gzip file"), Path(path).open("rb") as file:
        yield file


def has_signature(file: io.BufferedReader, signature: bytes) -> bool:
    """Return whether the next bytes of `file` are `signature`, without consuming them."""
    return file.peek(len(signature)).startswith(signature)


def read_bounded_bytes(file: IO[bytes] | gzip.GzipFile) -> bytes:
    """Read a FITS or text file to its end. Raises InputError for other data or over a limit."""
    data = io.BytesIO()
    line_count = 0
    chunk = file.read(CHUNK_BYTES)
    is_text = not chunk.startswith(FITS_SIGNATURE)
    while chunk:
        if is_text:
            if b"\0" in chunk:
                raise UnknownFormatError("not a FITS, batch or UTF-8 text file")
            line_count += max(chunk.count(b"\n"), chunk.count(b"\r"))
        if line_count > MAX_PIXELS:
            raise InputError(f"has more lines than the limit of {MAX_PIXELS:,}")
        data.write(chunk)
        if data.tell() > MAX_BYTES:
            raise InputError(f"the uncompressed size is over the limit of {MAX_BYTES // 2**20} MiB")
        chunk = file.read(CHUNK_BYTES)
    return data.getvalue()
