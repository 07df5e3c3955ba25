"""The lifetime of the worker processes of `--jobs`: none outlives the command."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from itertools import islice

from ..formats.directories import InputFile, find_files
from ..parallel import get_thread_count
from .signals import defer_sigint, exit_on_sigterm
lazy from .process_pool import ProcessPool

_MAX_WORKERS = 61  # the limit of ProcessPoolExecutor on Windows
MIN_FILES_PER_WORKER = 192  # starting a worker takes about as long as classifying these


def choose_worker_count(paths: Iterable[str]) -> int:
    """Return the default of `--jobs`: one process a core, if `paths` have enough files for each."""
    entries = (entry for path in paths for entry in find_files(path))
    files = (entry for entry in entries if isinstance(entry, InputFile))
    file_count = sum(1 for _ in islice(files, get_thread_count() * MIN_FILES_PER_WORKER))
    return max(file_count // MIN_FILES_PER_WORKER, 1)


@contextmanager
def open_executor(worker_count: int) -> Iterator[Executor | None]:
    """Yield a pool of `worker_count` processes, or None if `worker_count` is 1."""
    if worker_count == 1:
        yield None
        return
    with exit_on_sigterm():  # otherwise the pool's named semaphores are not unlinked
        with defer_sigint():  # the same is true of a partly constructed pool
            executor = ProcessPool(min(worker_count, _MAX_WORKERS))
        with executor:
            try:
                yield executor
            except BaseException:
                executor.terminate_workers()
                raise
