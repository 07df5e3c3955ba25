"""Fixtures for all of tests/."""

import pytest

from minispec.classifier.config import DEFAULT_CONFIG
from minispec.classifier.config.training import Interval


@pytest.fixture
def fast_training(monkeypatch):
    """Shorten `minispec.train`, for a test of files or commands and not of a model's accuracy."""
    config = DEFAULT_CONFIG.override("committees", copy_count=Interval(600, 600), extra_steps=200)
    config = config.override("error_committee", step_count=200)
    monkeypatch.setattr("minispec.classifier.api.DEFAULT_CONFIG", config)
