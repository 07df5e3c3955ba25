"""Fixtures for the tests of the built site. `sphinx-build -W docs site` must have run."""

from pathlib import Path

import pytest
from bs4 import BeautifulSoup


@pytest.fixture(scope="session")
def site_directory():
    directory = Path(__file__).resolve().parents[2] / "site"
    assert (directory / "index.html").exists(), "run `sphinx-build -W docs site` first"
    return directory


@pytest.fixture(scope="session")
def documents(site_directory):
    """The parsed HTML of every page, by path."""
    paths = sorted(site_directory.rglob("*.html"))
    return {path: BeautifulSoup(path.read_bytes(), "html.parser") for path in paths}
