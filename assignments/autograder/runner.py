"""Run the tests of assignments/property_tests on a submission, in the current process."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from checking import RecordingProxy
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import providers

from minispec.parallel import one_blas_thread

from . import PROPERTY_TEST_DIRECTORY
from .explanation import explain_failure, find_unimplemented_name
from .submission import import_file

# Every submission gets the same inputs on every run. One failure is shrunk, and none is stored.
GRADING_SETTINGS = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate, Phase.shrink],
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)


class PropertyResult(NamedTuple):
    """The result of one property test. A failure has a one-line cause."""

    title: str
    passed: bool
    cause: str = ""
    explanation: str = ""  # of a failure, or the measurements of a test that passed
    unimplemented_name: str = ""  # the stub or missing function that ended the test, if any


@cache
def import_tests(assignment: str, test_settings: settings = GRADING_SETTINGS) -> ModuleType:
    """Import an assignment's property tests, which bind `test_settings` as they are defined."""
    path = PROPERTY_TEST_DIRECTORY / f"test_{assignment}.py"
    previous_settings = settings.default
    settings.register_profile("grading", test_settings)
    settings.load_profile("grading")
    try:
        return import_file(f"property_tests_{assignment}", path)
    finally:
        settings.register_profile("before grading", previous_settings)
        settings.load_profile("before grading")


def collect_tests(
    assignment: str, test_settings: settings = GRADING_SETTINGS
) -> dict[str, Callable]:
    """Return an assignment's property tests by title, in the order of their definition."""
    namespace = vars(import_tests(assignment, test_settings))
    tests = {}
    for name, test in namespace.items():
        if name.startswith("test_"):
            default_title = name.removeprefix("test_").replace("_", " ")
            tests[getattr(test, "title", default_title)] = test
    return tests


def get_csv_headings(assignment: str) -> list[str]:
    """Return the CSV heading of each of an assignment's tests. The default is its title."""
    tests = collect_tests(assignment)
    return [getattr(test, "csv_heading", title) for title, test in tests.items()]


def get_hint(test: Callable) -> str:
    """Return the docstring of `test`, which is the hint shown when it fails."""
    return (inspect.getdoc(test) or "").replace("\n\n", "\n      ")  # aligned after "Hint: "


def run_test(
    title: str, test: Callable, code: RecordingProxy, details: bool = False
) -> PropertyResult:
    """Run `test` on `code`. With `details`, the explanation includes the traceback."""
    if hasattr(test, "hypothesis"):
        _clear_calls_before_each_example(test)
    code.calls.clear()
    code.notes.clear()
    with _standardize_environment():
        try:
            test(code)
        except (Exception, SystemExit) as error:
            path = Path(getattr(code.target, "__file__", ""))
            if name := find_unimplemented_name(error, path):
                cause = f"not implemented: {name}"
                return PropertyResult(title, passed=False, cause=cause, unimplemented_name=name)
            cause, explanation = explain_failure(error, code.calls, path, details)
            lines = [*code.notes, explanation, f"Hint: {get_hint(test)}"]
            return PropertyResult(title, passed=False, cause=cause, explanation="\n".join(lines))
    return PropertyResult(title, passed=True, explanation="\n".join(code.notes))


@contextmanager
def _standardize_environment() -> Iterator[None]:
    """Make a test independent of the submission's global settings, and of the machine's load."""
    # Hypothesis draws some inputs from the constants in the source of every imported local module,
    # so each submission would get different inputs. It has no setting to turn that off.
    no_constants = patch.object(providers, "_get_local_constants", providers.Constants, create=True)
    no_warnings = warnings.catch_warnings(action="ignore")
    with no_constants, no_warnings, np.errstate(all="ignore"), one_blas_thread():
        yield


def _clear_calls_before_each_example(test: Any) -> None:
    """Keep only the last example's calls. Hypothesis runs the minimal failing example last."""
    inner_test = inspect.unwrap(test.hypothesis.inner_test)

    @wraps(inner_test)
    def run_example(code: RecordingProxy, **example: Any) -> None:
        code.calls.clear()
        inner_test(code, **example)

    test.hypothesis.inner_test = run_example
