"""The writer of all output files: atomic, and replacing only an earlier output of the same kind."""

import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from ..spectra.errors import InputError


class OutputExistsError(InputError):
    """The output path has a file that must not be replaced."""


class OutputKind(NamedTuple):
    """The existing files that an output may replace.

    Attributes
    ----------
    description : str
        Completes the error message "the path exists and is not ...", such as "a model file".
    matches : callable
        Returns whether the regular file at a path is of this kind.
    includes_empty : bool, default True
        Whether an empty file, such as `tempfile` creates, is also replaced.
    """

    description: str
    matches: Callable[[Path], bool]
    includes_empty: bool = True


ANY_FILE = OutputKind("a regular file", lambda path: True)


@contextmanager
def write_atomically(
    path: str | os.PathLike[str], kind: OutputKind = ANY_FILE
) -> Iterator[IO[bytes]]:
    """Open a temporary file that becomes `path` if the block exits without an exception.

    A new file is created exclusively, so one that appears during the block is checked too.

    Parameters
    ----------
    path : str or os.PathLike
        The destination. A symbolic link is followed. An existing file keeps its group and mode.
    kind : OutputKind, optional
        The files that may be replaced. The default, any regular file, is for a caller that has
        read the file and is updating it.

    Yields
    ------
    file object
        The temporary file, open for binary writing.

    Raises
    ------
    OutputExistsError
        If `path` exists and is not of that kind.
    OSError
        If writing fails. The error names `path`, not the temporary file.
    """
    path = Path(path)
    require_kind(path, kind)
    target = path.resolve()
    with _create_temporary_file(path) as temporary:
        with temporary.open("wb") as file:
            _copy_permissions(target, temporary)
            yield file
        try:
            _create_exclusively(temporary, target)
        except FileExistsError:
            require_kind(path, kind)
            temporary.replace(target)


def require_writable(path: Path, kind: OutputKind = ANY_FILE) -> None:
    """Raise now what `write_atomically(path, kind)` would raise after a long computation.

    A file is created and deleted, since permission bits do not show a read-only file system.
    """
    require_kind(path, kind)
    with _create_temporary_file(path):
        pass


def require_kind(path: Path, kind: OutputKind) -> None:
    """Raise OutputExistsError if `path` is of another kind, or PermissionError if read-only."""
    try:
        status = path.stat()
    except FileNotFoundError, NotADirectoryError:
        return
    is_accepted_empty = kind.includes_empty and status.st_size == 0
    if not stat.S_ISREG(status.st_mode) or not (is_accepted_empty or kind.matches(path)):
        raise OutputExistsError(
            f"{path} exists and is not {kind.description}: move it, or choose another output path"
        )
    if not os.access(path, os.W_OK):  # a rename would ignore the file's write protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


@contextmanager
def _create_temporary_file(path: Path) -> Iterator[Path]:
    """Create an empty file beside the target of `path`, and delete it on exit."""
    temporary = path.resolve().parent / f".{os.urandom(8).hex()}.part"
    try:
        temporary.touch(exist_ok=False)
        yield temporary
    except OSError as error:
        if error.filename == str(temporary):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):  # it was renamed, or could not be created
            temporary.unlink()


def _create_exclusively(source: Path, target: Path) -> None:
    """Create `target` with the content of `source`. Raises FileExistsError if it exists."""
    try:
        target.hardlink_to(source)
    except OSError:  # `target` exists, or the file system has no hard links, as with FAT
        target.touch(exist_ok=False)
        source.replace(target)


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy the group and mode of `source` to `destination`, ignoring any OSError."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(destination, uid=-1, gid=source.stat().st_gid)  # -1 keeps the owner
    with suppress(OSError):
        shutil.copymode(source, destination)
