"""Hypothesis profiles and the distribution of tests to processes, for all test directories.

The default profile is deterministic and quick. For more examples, with a new random seed:

    pytest --hypothesis-profile deep
"""

import pytest
from hypothesis import HealthCheck, settings

# No deadline and no `too_slow` health check: machine load must not fail a test.
settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "deep", settings.get_profile("quick"), max_examples=500, derandomize=False, print_blob=True
)


def pytest_configure(config):
    settings.load_profile(config.getoption("--hypothesis-profile") or "quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a file's tests in one process, unless it names a group, so that fixtures run once."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
