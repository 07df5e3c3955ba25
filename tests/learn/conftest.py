"""Fixtures for the tests of minispec.learn."""

import os

import pytest


@pytest.fixture
def set_cpu_count(monkeypatch):
    """A function that sets how many CPUs minispec detects, and so how many threads it uses."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return lambda count: monkeypatch.setattr(os, "process_cpu_count", lambda: count)
