"""Named arrays in an .npz file, read without unpickling and written atomically."""

import os
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ..learn.arrays import AnyArray
from ..spectra.errors import InputError
from ..spectra.library import STAR_COLUMNS
from .output import ANY_FILE, OutputKind, require_writable, write_atomically

type FilePath = str | os.PathLike[str]

MAX_ARCHIVE_BYTES = 8 * 2**30  # uncompressed: half a million spectra of 4,000 pixels
BATCH_ARRAY_NAMES = ("wavelength", "flux", "fwhm", *STAR_COLUMNS)


class NpyHeader(NamedTuple):
    """The fields of an .npy header, in the order in which NumPy returns them."""

    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]


def detect_archive_kind(archive: zipfile.ZipFile) -> str | None:
    """Return "model", "batch" or None, according to the array names in an open .npz file."""
    names = _get_array_names(archive)
    if "version" in names and any(name.startswith("stars.") for name in names):
        return "model"
    return "batch" if names & {"wavelength", "flux"} else None


def _get_array_names(archive: zipfile.ZipFile) -> set[str]:
    """Return the names of the arrays in an open .npz file."""
    return {name.removesuffix(".npy") for name in archive.namelist()}


def _is_model_file(path: Path) -> bool:
    """Return whether `path` is a model file."""
    with suppress(InputError), open_archive(path) as archive:
        return detect_archive_kind(archive) == "model"
    return False


def _is_plain_batch_file(path: Path) -> bool:
    """Return whether `path` is a batch file with no array that a Library lacks."""
    with suppress(InputError), open_archive(path) as archive:
        return {"wavelength", "flux"} <= _get_array_names(archive) <= set(BATCH_ARRAY_NAMES)
    return False


ARCHIVE_KINDS = {
    "model": OutputKind("a model file", _is_model_file),
    "batch": OutputKind("a batch file without other arrays", _is_plain_batch_file),
}


def require_replaceable(path: FilePath, kind: str) -> None:
    """Check that an archive can be written to `path`, before its arrays are computed.

    Parameters
    ----------
    path : str or os.PathLike
        The output path.
    kind : {"model", "batch"}
        The kind of archive to be written.

    Raises
    ------
    InputError
        If `path` is a non-empty file that is not an archive of that kind.
    OSError
        If `path` is not writable.
    """
    require_writable(Path(path), ARCHIVE_KINDS[kind])


def write_arrays(
    path: FilePath, arrays: Mapping[str, Any], compress: bool = False, kind: OutputKind = ANY_FILE
) -> None:
    """Write named arrays to an .npz file atomically.

    Parameters
    ----------
    path : str or os.PathLike
        The output path. No suffix is appended.
    arrays : mapping of str to array_like
        The arrays by name.
    compress : bool, default False
        Whether to compress the archive.
    kind : OutputKind, optional
        The files that may be replaced; by default, any regular file.
    """
    save = np.savez_compressed if compress else np.savez
    with write_atomically(path, kind) as file:
        save(file, **arrays)


@contextmanager
def convert_read_errors(default_message: str, *extra_types: type[Exception]) -> Iterator[None]:
    """Re-raise I/O errors, decompression errors and `extra_types` as InputError.

    The message is the error's `strerror`, such as "permission denied", or else `default_message`.
    """
    error_types: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error, *extra_types)
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError("there is not enough memory to read the file") from None
    except error_types as error:
        strerror = getattr(error, "strerror", None)
        raise InputError(strerror.lower() if strerror else default_message) from None


@contextmanager
def open_archive(path: FilePath) -> Iterator[zipfile.ZipFile]:
    """Open an .npz file for reading. Read errors in the block are raised as InputError."""
    corruption_errors = (zipfile.BadZipFile, ValueError, RuntimeError)
    with (
        convert_read_errors("damaged, truncated or not an .npz file", *corruption_errors),
        zipfile.ZipFile(path) as archive,
    ):
        yield archive


def read_arrays(path: FilePath) -> dict[str, AnyArray]:
    """Read every array of an .npz file.

    Parameters
    ----------
    path : str or os.PathLike
        The file to read.

    Returns
    -------
    dict of str to ndarray
        The arrays by name.

    Raises
    ------
    InputError
        If the file is unreadable, contains pickled objects or exceeds `MAX_ARCHIVE_BYTES`.
    """
    with open_archive(path) as archive:
        return read_members(archive)


def read_members(
    archive: zipfile.ZipFile, names: Collection[str] | None = None
) -> dict[str, AnyArray]:
    """Read the arrays of an open .npz file: those in `names`, or all if `names` is None."""
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    if names is not None:
        members = {name: member for name, member in members.items() if name in names}
    uncompressed_bytes = sum(member.file_size for member in members.values())
    if uncompressed_bytes > MAX_ARCHIVE_BYTES:
        raise InputError(
            f"the uncompressed size, {uncompressed_bytes:,} bytes, "
            f"is over the limit of {MAX_ARCHIVE_BYTES // 2**30} GiB"
        )
    return {name: _read_member(archive, member) for name, member in members.items()}


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> AnyArray:
    """Read the array in one .npy member of an archive."""
    with archive.open(member) as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except ValueError:
            # NumPy raises ValueError for both corruption and pickles: the dtype distinguishes them.
            file.seek(0)
            header = read_npy_header(file)
            if header is None or not header.dtype.hasobject:
                raise
    name = member.filename.removesuffix(".npy")
    raise InputError(
        f"the array '{name}' contains pickled objects, which are never loaded: save it as strings"
    )


def read_npy_header(file: IO[bytes]) -> NpyHeader | None:
    """Read an .npy header and leave `file` at the data; None unless the format version is 1.0."""
    if np.lib.format.read_magic(file) != (1, 0):
        return None  # NumPy writes later versions only for structured arrays with very many fields
    return NpyHeader(*np.lib.format.read_array_header_1_0(file))
