"""Directory traversal and glob expansion.

Every file that is not hidden or a backup is passed to the reader. Its name determines only whether
a read error is reported as a failure or the file is skipped.
"""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..spectra.errors import InputError, NotASpectrumError, UnknownFormatError
from .archive import FilePath
from .lists import has_list_layout

_HIDDEN_OR_BACKUP_NAME = re.compile(r"\..*|__macosx|~\$.*|.*~|.*\.bak", re.I | re.S)
_SPECTRUM_SUFFIXES = (".fits", ".fit", ".fts", ".fz", ".spec", ".dat", ".ascii")
# Spectra or other data.
_DATA_SUFFIXES = (".txt", ".csv", ".tsv", ".asc", ".ecsv", ".vot", ".mrt", ".tbl", ".npz")
_DOCUMENT_NAME = re.compile(
    r"(?:readme|licen[sc]e|changelog)\b.*"
    r"|.*\.(?:md|rst|py|ipynb|json|ya?ml|html?|xml|svg|e?ps|pdf|tex|log|sh)",
    re.S,
)


class InputFile(NamedTuple):
    """A file to read.

    Attributes
    ----------
    path : str
        The path, starting with the one that the user specified.
    from_directory : bool
        Whether it was found by directory traversal, rather than named by the user.
    """

    path: str
    from_directory: bool


class SkippedFile(NamedTuple):
    """A directory entry that is skipped because it is not a spectrum.

    Attributes
    ----------
    file : str
        The path of the entry.
    cause : str
        The reason for skipping it.
    """

    file: str
    cause: str


def expand_pattern(path: FilePath) -> list[str]:
    """Expand `*` and `?` in a path, which Windows shells leave to the program.

    Parameters
    ----------
    path : str or os.PathLike
        A path or a glob pattern. Brackets are literal.

    Returns
    -------
    list of str
        The sorted matches, or only `path` if it exists or has no matches.
    """
    pattern = os.fspath(path)
    if os.path.lexists(pattern) or not re.search(r"[*?]", pattern):
        return [pattern]
    matches = glob.glob(pattern.replace("[", "[[]"))  # noqa: PTH207 (preserves a leading ./)
    return sorted(matches) or [pattern]


def find_files(path: FilePath) -> Iterator[InputFile | SkippedFile]:
    """List the files that a path refers to, without reading them.

    Parameters
    ----------
    path : str or os.PathLike
        A file, a directory, which is traversed recursively, or a glob pattern.

    Yields
    ------
    File or PassedOver
        Each file to read and each skipped entry, sorted by name.
    """
    for match in expand_pattern(path):
        if os.path.isdir(match):  # noqa: PTH112 (Path treats "" as the current directory)
            yield from _walk_directory(match, frozenset())
        else:
            yield InputFile(match, from_directory=False)


def is_skipped(file: InputFile, error: InputError) -> bool:
    """Return whether a file that could not be read is skipped rather than reported as a failure.

    Parameters
    ----------
    file : File
        The file. One that the user named explicitly is never skipped.
    error : InputError
        The exception that the reader raised. Only its type is used.

    Returns
    -------
    bool
        True if the file name and the type of `error` indicate that it is not a spectrum.
    """
    if not file.from_directory:
        return False
    name = Path(file.path).name.lower().removesuffix(".gz")
    if _DOCUMENT_NAME.fullmatch(name):
        return True
    if isinstance(error, UnknownFormatError):
        return not name.endswith(_SPECTRUM_SUFFIXES + _DATA_SUFFIXES)
    if isinstance(error, NotASpectrumError):
        return not name.endswith(_SPECTRUM_SUFFIXES) or has_list_layout(file.path)
    return False


def _walk_directory(
    directory: str, ancestors: frozenset[Path]
) -> Iterator[InputFile | SkippedFile]:
    """Yield the entries of `directory` recursively, sorted. `ancestors` are resolved paths."""
    resolved = Path(directory).resolve()
    if resolved in ancestors:
        yield SkippedFile(directory, "a link to a parent directory")
        return
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    except OSError:
        yield InputFile(directory, from_directory=False)  # opening it reports the error
        return
    for entry in entries:
        if _HIDDEN_OR_BACKUP_NAME.fullmatch(entry.name):
            yield SkippedFile(entry.path, "hidden, or a backup")
        elif os.path.isdir(entry):  # noqa: PTH112 (Path.is_dir raises if permission is denied)
            yield from _walk_directory(entry.path, ancestors | {resolved})
        elif os.path.exists(entry) and not entry.is_file():  # noqa: PTH110
            yield SkippedFile(entry.path, "a pipe or a device")  # reading could block
        else:
            yield InputFile(entry.path, from_directory=True)
