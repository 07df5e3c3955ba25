"""Model files: named arrays with a format version. The classifier defines the arrays."""

from collections.abc import Mapping

import numpy as np

from ..learn.arrays import AnyArray
from ..spectra.errors import InputError
from .archive import ARCHIVE_KINDS, FilePath, read_arrays, write_arrays

VERSION_KEY = "version"
VERSION = 3


def write_model(path: FilePath, arrays: Mapping[str, AnyArray]) -> None:
    """Write the arrays of a model and the format version atomically.

    Parameters
    ----------
    path : str or os.PathLike
        The output path.
    arrays : mapping of str to ndarray
        The arrays by name.

    Raises
    ------
    InputError
        If `path` is a non-empty file that is not a model file.
    """
    versioned_arrays = {VERSION_KEY: np.array(VERSION), **arrays}
    write_arrays(path, versioned_arrays, compress=True, kind=ARCHIVE_KINDS["model"])


def read_model(path: FilePath) -> dict[str, AnyArray]:
    """Read the arrays of a model file.

    Parameters
    ----------
    path : str or os.PathLike
        The file to read.

    Returns
    -------
    dict of str to ndarray
        The arrays by name, including the format version.

    Raises
    ------
    InputError
        If the file is unreadable, is not a model file or has a newer format version. The message
        starts with `path`.
    """
    try:
        arrays = read_arrays(path)
    except InputError as error:
        raise InputError(f"{path}: cannot read the model: {error}") from None
    version = arrays.get(VERSION_KEY, np.array("")).tolist()
    if not isinstance(version, int):
        raise InputError(f"{path}: not a model file; `minispec train` creates one")
    if version > VERSION:
        raise InputError(
            f"{path}: the model has format version {version}, newer than the {VERSION} "
            "that this minispec reads: upgrade minispec"
        )
    return arrays
