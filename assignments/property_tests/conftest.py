"""Property tests of the algorithms. pytest runs them on the package, and mark.py on a submission.

A property test takes `code` as its first argument and compares values with `same`. Its docstring
is the hint that a student sees when it fails. Its title (`set_title`) is the autograder's CSV
heading, so a released title must not change.
"""

import pytest
from checking import RecordingProxy

# minispec has no functions of this assignment. tests/learn runs it on the reference solution.
collect_ignore = ["test_classifier.py"]


@pytest.fixture(scope="module")
def code(request):
    """The package's functions under test. The autograder passes a submission's instead."""
    return RecordingProxy(request.module.PACKAGE)
