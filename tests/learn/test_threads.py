"""minispec.parallel: result order, nesting, cancellation, BLAS limits and fork safety."""

import multiprocessing
import signal
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

from minispec import PCA
from minispec.parallel import (
    _blas_lock,
    _get_controller,
    get_thread_count,
    is_cancelled,
    map_blocks,
    map_threaded,
    one_blas_thread,
)


@pytest.fixture
def two_cpus(set_cpu_count):
    set_cpu_count(2)


def wait_for_cancellation(timeout=60):
    """Poll `is_cancelled`, and return whether it became True within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not is_cancelled() and time.monotonic() < deadline:
        time.sleep(0.01)
    return is_cancelled()


def get_blas_thread_count():
    return _get_controller().select(user_api="blas").info()[0]["num_threads"]


@given(st.integers(0, 30), st.integers(1, 40))
def test_blocks_cover_every_row_once_and_in_order(row_count, block_size):
    values = np.arange(row_count)
    assert_array_equal(map_blocks(values.__getitem__, row_count, block_size), values)


def test_items_run_concurrently_and_nested_calls_stay_on_their_thread(two_cpus):
    barrier = threading.Barrier(2, timeout=60)

    def get_nested_thread_ids(_):
        barrier.wait()
        return map_threaded(lambda _: threading.get_ident(), range(3))

    first, second = map_threaded(get_nested_thread_ids, range(2))
    assert len(set(first)) == len(set(second)) == 1
    assert first != second


@pytest.mark.parametrize("error_type", [ValueError, KeyboardInterrupt])
def test_exception_propagates_and_cancels_running_and_pending_items(error_type, two_cpus):
    barrier = threading.Barrier(2, timeout=60)
    cancellations = []

    def process_item(item):
        if item < 2:
            barrier.wait()
        if item == 1:
            raise error_type
        cancellations.append(wait_for_cancellation())

    with pytest.raises(error_type):
        map_threaded(process_item, range(100))
    assert cancellations == [True]
    assert not is_cancelled()


def test_sigint_cancels_worker_threads(two_cpus):
    barrier = threading.Barrier(2, timeout=60)
    cancellations = []

    def process_item(_):
        barrier.wait()
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.2)  # until the main thread has finished its item and waits for this one
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            cancellations.append(wait_for_cancellation())

    # A background job starts with SIGINT ignored.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        map_threaded(process_item, range(2))
    signal.signal(signal.SIGINT, previous_handler)
    assert cancellations == [True]


def test_blas_limit_lasts_until_last_context_exits():
    with threadpool_limits(2):
        first = one_blas_thread()
        second = one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert get_blas_thread_count() == 1
        second.__exit__(None, None, None)
        assert map_threaded(lambda _: get_blas_thread_count(), range(2)) == [1, 1]
        assert get_blas_thread_count() == 2


@pytest.mark.parametrize(
    ("requested", "expected"), [("1", 1), ("3,1", 3), ("64", 4), ("", 4), ("0", 1)]
)
def test_omp_num_threads_limits_thread_count(requested, expected, set_cpu_count, monkeypatch):
    set_cpu_count(4)
    monkeypatch.setenv("OMP_NUM_THREADS", requested)
    assert get_thread_count() == expected
    assert len(set(map_threaded(lambda _: threading.get_ident(), range(50)))) <= expected


@pytest.mark.filterwarnings("ignore:.*fork")
def test_thread_pool_works_in_forked_process(two_cpus):
    assert map_threaded(abs, [-1, -2]) == [1, 2]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(map_threaded, (abs, [-3, -4])).get(60) == [3, 4]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_fork_waits_for_blas_lock():
    _blas_lock.acquire()
    threading.Timer(0.2, _blas_lock.release).start()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(map_threaded, (abs, [-3])).get(20) == [3]


def test_pca_fit_uses_one_blas_thread(monkeypatch):
    thread_counts = []
    eigh = np.linalg.eigh

    def record_eigh(S):
        thread_counts.append(get_blas_thread_count())
        return eigh(S)

    monkeypatch.setattr(np.linalg, "eigh", record_eigh)
    with threadpool_limits(2):
        PCA().fit(np.eye(3))
    assert thread_counts == [1]
