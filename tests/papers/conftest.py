"""Limits BLAS to one thread, as `reproduce` does, for tests that call a study directly."""

import pytest

from minispec.parallel import one_blas_thread


@pytest.fixture(scope="module", autouse=True)
def single_blas_thread():
    with one_blas_thread():
        yield
