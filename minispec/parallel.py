"""Multithreading, kept separate from the mathematics.

BLAS splits every matrix product over its threads and busy-waits until all have finished. For small
products that gives no speedup, and on a loaded machine each product waits for a descheduled thread.
So BLAS is limited to one thread, and independent tasks run on a thread pool instead.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

_get_controller = cache(ThreadpoolController)  # scanning the loaded libraries is slow
_blas_lock = threading.Lock()
_blas_limiters: list[Any] = []  # one per active context; the first restores the original count
_worker_state = threading.local()  # in a worker thread, `errors` lists the exceptions of its pool


def get_thread_count() -> int:
    """Return the number of threads to use.

    Returns
    -------
    int
        The number of CPUs available to this process, or OMP_NUM_THREADS if that is smaller.
    """
    cpu_count = os.process_cpu_count() or 1
    # OpenMP allows a list, such as "4,2", whose first number is for the outermost level.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if not requested.isdecimal():
        return cpu_count
    return max(min(cpu_count, int(requested)), 1)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, as a context manager or a decorator.

    The limit is process-wide. Contexts may overlap, on any threads: the original thread count is
    restored when the last one exits.
    """
    with _blas_lock:
        if _blas_limiters:  # an active context has already set the limit
            _blas_limiters.append(None)
        else:
            _blas_limiters.append(_get_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limiter = _blas_limiters.pop()
            if limiter is not None:
                limiter.restore_original_limits()


def is_cancelled() -> bool:
    """Return whether the current thread's pool has failed or been interrupted.

    Returns
    -------
    bool
        If True, a long-running task should exit. Always False outside a worker thread.
    """
    return bool(getattr(_worker_state, "errors", None))


def map_threaded[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Apply a function to each item on a thread pool, with BLAS limited to one thread.

    A nested call runs serially on its own thread. After an exception or Ctrl-C, no further item is
    started, `is_cancelled` becomes True for the running ones, and the first exception is raised.

    Parameters
    ----------
    function : callable
        Called with one item.
    items : sequence

    Returns
    -------
    list
        The results, in the order of `items`.
    """
    thread_count = min(get_thread_count(), len(items))
    is_nested = hasattr(_worker_state, "errors")
    with one_blas_thread():
        if thread_count < 2 or is_nested:
            return [function(item) for item in items]
        return _map_on_pool(function, items, thread_count)


def _map_on_pool[T, R](
    function: Callable[[T], R], items: Sequence[T], thread_count: int
) -> list[R]:
    """Apply `function` to `items` on a new pool: a persistent one would not survive a fork."""
    results: list[Any] = [None] * len(items)
    errors: list[BaseException] = []  # in order of occurrence; later ones may be cancellations
    # Each thread runs one task that consumes this shared iterator. Executor.map would create a
    # future for every item, at about 10 µs each, and would not signal the running items on failure.
    pending_items = enumerate(items)

    def process_items(other_workers: Sequence[Future[None]] = ()) -> None:
        """Process items until none is pending, and then wait for `other_workers`."""
        _worker_state.errors = errors
        try:
            for index, item in pending_items:
                if not errors:
                    results[index] = function(item)
            wait(other_workers)
        except BaseException as error:  # including Ctrl-C, which must cancel the other threads too
            errors.append(error)
        finally:
            del _worker_state.errors

    with ThreadPoolExecutor(thread_count - 1) as pool:
        workers = [pool.submit(process_items) for _ in range(thread_count - 1)]
        process_items(workers)  # the calling thread is a worker too
    if errors:
        raise errors[0]
    return results


def map_blocks[T: np.generic](
    function: Callable[[slice], NDArray[T]], row_count: int, block_size: int
) -> NDArray[T]:
    """Apply a function to blocks of rows on a thread pool, which bounds its memory use.

    Parameters
    ----------
    function : callable
        Called with a slice of rows. It returns an array whose first axis is concatenated.
    row_count : int
        The total number of rows. If 0, one call with an empty block determines the result's shape.
    block_size : int
        The maximum number of rows in a block.

    Returns
    -------
    ndarray
        The results, concatenated in row order.
    """
    starts = range(0, max(row_count, 1), block_size)
    blocks = [slice(start, start + block_size) for start in starts]
    return np.concatenate(map_threaded(function, blocks))


# Otherwise a forked child could inherit the lock while a thread that it lacks holds it.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_blas_lock.acquire,
        after_in_parent=_blas_lock.release,
        after_in_child=_blas_lock.release,
    )
