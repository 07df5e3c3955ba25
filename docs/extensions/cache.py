"""A cache of executed lessons and studies, valid until their inputs or the package change."""

import hashlib
import shutil
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from .paths import CACHE_DIRECTORY, ROOT


@cache
def compute_package_digest() -> bytes:
    """Hash the package's code and data, and the versions of the libraries that it runs on."""
    digest = hashlib.sha256(f"{version('numpy')} {version('matplotlib')}".encode())
    for path in sorted((ROOT / "minispec").rglob("*")):
        if path.suffix in (".py", ".npz"):
            digest.update(path.read_bytes())
    return digest.digest()


def get_cached_directory(name: str, key: str, write_files: Callable[[Path], object]) -> Path:
    """Return the directory that `write_files(directory)` filled, and call it on a cache miss.

    Each `name` has one entry, which is replaced when `key` or the package changes.
    """
    digest = hashlib.sha256(compute_package_digest() + key.encode()).hexdigest()
    directory = CACHE_DIRECTORY / name
    digest_path = directory / "digest.txt"
    if not digest_path.exists() or digest_path.read_text() != digest:
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        write_files(directory)
        digest_path.write_text(digest)  # last, so that an interrupted run is a cache miss
    return directory
