"""Batch files, which store many spectra on one axis in an .npz, and the two bundled libraries."""

import zipfile
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..learn.arrays import AnyArray
from ..spectra.errors import InputError, NotASpectrumError
from ..spectra.library import STAR_COLUMNS, Library
from .archive import (
    ARCHIVE_KINDS,
    BATCH_ARRAY_NAMES,
    FilePath,
    NpyHeader,
    detect_archive_kind,
    open_archive,
    read_members,
    read_npy_header,
    write_arrays,
)

_DATA_DIRECTORY = Path(__file__).parents[1] / "data"
BUNDLED_LIBRARY_PATHS = {
    "miles": _DATA_DIRECTORY / "miles.npz",
    "stelib": _DATA_DIRECTORY / "stelib.npz",
}


def read_batch(path: FilePath) -> Library:
    """Read a batch file.

    Parameters
    ----------
    path : str or os.PathLike
        An .npz file with `wavelength` (pixels,) in air, in Å, and `flux` (stars, pixels). Arrays
        that are not attributes of `Library` are ignored.

    Returns
    -------
    Library
        All spectra in the file.

    Raises
    ------
    InputError
        If the file is unreadable or is not a valid batch.
    """
    with open_archive(path) as archive:
        arrays = _read_batch_arrays(archive)
    return _build_library(arrays)


def stream_batch(path: FilePath, chunk_size: int) -> Iterator[Library]:
    """Yield a batch file as Libraries of at most `chunk_size` spectra.

    The flux is read incrementally, unless it fits in one chunk or is not stored in row-major order.
    """
    with open_archive(path) as archive:
        if "flux.npy" in archive.namelist():
            with archive.open("flux.npy") as flux_file:
                header = read_npy_header(flux_file)
                if header and _is_streamable(header) and header.shape[0] > chunk_size:
                    yield from _stream_chunks(archive, flux_file, header, chunk_size)
                    return
        arrays = _read_batch_arrays(archive)
    library = _build_library(arrays)
    del arrays  # the Library may hold converted copies
    for start in range(0, len(library), chunk_size):
        yield library.select(slice(start, start + chunk_size))


def _read_batch_arrays(archive: zipfile.ZipFile) -> dict[str, AnyArray]:
    """Read the arrays of a Library. Raises NotASpectrum for another kind of archive."""
    arrays = read_members(archive, BATCH_ARRAY_NAMES)
    if "flux" not in arrays and detect_archive_kind(archive) != "batch":
        raise NotASpectrumError("not a batch file: it has no 'flux' array")
    return arrays


def _is_streamable(header: NpyHeader) -> bool:
    """Return whether the array is a numeric matrix in row-major order."""
    return len(header.shape) == 2 and header.dtype.kind in "fiu" and not header.fortran_order


def _stream_chunks(
    archive: zipfile.ZipFile, flux_file: IO[bytes], header: NpyHeader, chunk_size: int
) -> Iterator[Library]:
    """Yield Libraries of at most `chunk_size` spectra. `flux_file` must be at its first row."""
    row_count = header.shape[0]
    arrays = read_members(archive, set(BATCH_ARRAY_NAMES) - {"flux"})
    # A Library of two-pixel placeholder spectra validates the per-star arrays and numbers the
    # unnamed rows, once for the whole file.
    placeholders = {"wavelength": [1, 2], "flux": np.ones((row_count, 2))}
    catalog = _build_library(arrays | placeholders)
    for start in range(0, row_count, chunk_size):
        stop = min(start + chunk_size, row_count)
        chunk = {key: getattr(catalog, key)[start:stop] for key in STAR_COLUMNS}
        chunk["flux"] = _read_rows(flux_file, header, stop - start)
        yield _build_library(arrays | chunk)


def _read_rows(flux_file: IO[bytes], header: NpyHeader, row_count: int) -> AnyArray:
    """Read the next (row_count, pixels) of the flux, row by row to avoid a second copy."""
    pixel_count = header.shape[1]
    flux = np.empty((row_count, pixel_count), header.dtype)
    for row in flux:
        row[:] = np.frombuffer(flux_file.read(row.nbytes), header.dtype, count=pixel_count)
    return flux


def _build_library(arrays: Mapping[str, Any]) -> Library:
    """Validate the arrays of a batch file and build its Library. Raises InputError."""
    for name in ("wavelength", "flux"):
        if name not in arrays:
            raise InputError(f"not a batch file: it has no '{name}' array")
    fwhm = arrays.get("fwhm")
    if fwhm is not None:
        if fwhm.size != 1 or fwhm.dtype.kind not in "fiu":
            raise InputError(
                f"fwhm must be one number, got shape {fwhm.shape} and dtype {fwhm.dtype}"
            )
        fwhm = fwhm.item()
    per_star = {key: arrays.get(key) for key in STAR_COLUMNS}
    library = Library(arrays["wavelength"], arrays["flux"], fwhm=fwhm, **per_star)
    if not len(library):
        raise InputError("the batch contains no spectra")
    return library


def write_batch(path: FilePath, library: Library) -> None:
    """Write a Library to a batch file atomically.

    Parameters
    ----------
    path : str or os.PathLike
        The output path. No suffix is appended.
    library : Library
        The spectra and their per-star arrays.

    Raises
    ------
    InputError
        If `path` is a non-empty file that is not a batch file, or has other arrays as well.
    """
    arrays = {name: getattr(library, name) for name in BATCH_ARRAY_NAMES}
    present_arrays = {name: array for name, array in arrays.items() if array is not None}
    write_arrays(path, present_arrays, kind=ARCHIVE_KINDS["batch"])


@cache
def load_bundled_library(name: str) -> Library:
    """Load a library that is distributed with the package.

    Parameters
    ----------
    name : {"miles", "stelib"}
        The name of the library.

    Returns
    -------
    Library
        A cached instance that all callers share, so its arrays are read-only.
    """
    library = read_batch(BUNDLED_LIBRARY_PATHS[name])
    for array_name in ("wavelength", "flux", *STAR_COLUMNS):
        getattr(library, array_name).flags.writeable = False
    return library
