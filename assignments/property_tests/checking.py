"""Helpers for the property tests: assertions, test titles, a loop detector and a call recorder."""

import sys
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np


class MismatchError(AssertionError):
    """The actual value of the named `quantity` differs from the expected value."""

    def __init__(self, quantity, actual, expected):
        super().__init__(f"wrong value for {quantity}: expected\n{expected!r}\ngot\n{actual!r}")
        self.quantity = quantity
        self.actual = actual
        self.expected = expected


class LimitError(AssertionError):
    """A measured value is outside its allowed range."""


def same(what, yours, expected, atol=1e-10, rtol=1e-7):
    """Assert that two values have the same shape, and equal elements within a tolerance.

    Parameters
    ----------
    what : str
        The name of the quantity, for the failure message.
    yours : array_like
        The actual value, from the code under test.
    expected : array_like
        The expected value.
    atol, rtol : float
        The absolute and relative tolerances.

    Raises
    ------
    MismatchError
        If the shapes or the elements differ, or `yours` is not numeric.
    """
    try:
        actual = np.asarray(yours)  # np.allclose would skip the masked elements of a masked array
        shapes_match = actual.shape == np.shape(expected)
        is_close = shapes_match and np.allclose(actual, expected, rtol=rtol, atol=atol)
    except TypeError, ValueError:  # such as None, or a ragged list
        is_close = False
    if not is_close:
        raise MismatchError(what, yours, expected)


def at_most(what, yours, limit):
    """Raise LimitError if the number `yours`, named `what`, is above `limit` or is NaN."""
    if not yours <= limit:
        raise LimitError(f"{what} is {yours:.4g}, and must be at most {limit:.4g}")


def at_least(what, yours, limit):
    """Raise LimitError if the number `yours`, named `what`, is below `limit` or is NaN."""
    if not yours >= limit:
        raise LimitError(f"{what} is {yours:.4g}, and must be at least {limit:.4g}")


def set_title(title, csv_heading=None):
    """Return a decorator that sets the title of a property test.

    Parameters
    ----------
    title : str
        The name that the autograder prints, and the heading of the test's CSV column. Without
        this decorator, the title is the function's name with spaces and without `test_`.
    csv_heading : str, optional
        A different heading for the CSV column. It keeps spreadsheets valid when a title changes.

    Returns
    -------
    callable
        The decorator. Put it above `@given`.
    """

    def decorate_test(test):
        test.title = title
        test.csv_heading = csv_heading or title
        return test

    return decorate_test


def count_extra_lines(function, small_arguments, large_arguments):
    """Count how many more lines of Python a call executes for large arrays than for small ones.

    This detects loops without timing them, so the result does not depend on the machine's load.

    Parameters
    ----------
    function : callable
    small_arguments, large_arguments : sequence

    Returns
    -------
    extra_line_count : int
        About 0 for vectorized code.
    result : object
        The return value for `large_arguments`.
    """
    function(*small_arguments)  # a first call may execute imports
    small_line_count, _ = _count_lines(function, small_arguments)
    large_line_count, result = _count_lines(function, large_arguments)
    return large_line_count - small_line_count, result


def _count_lines(function, arguments):
    """Return the number of lines of Python that `function(*arguments)` executes, and its result."""
    line_count = 0

    def count_line(frame, event, _):
        nonlocal line_count
        if frame.f_code.co_filename.endswith("arrayprint.py"):
            return None  # printing an array loops over its elements, and is allowed
        line_count += event == "line"
        return count_line

    previous_tracer = sys.gettrace()
    sys.settrace(count_line)
    try:
        result = function(*arguments)
    finally:
        sys.settrace(previous_tracer)
    return line_count, result


class Opaque(NamedTuple):
    """An argument whose format the code under test defines. It is not copied, compared or shown."""

    target: Any


class Call(NamedTuple):
    """One call of a function under test."""

    name: str
    function: Any
    arguments: tuple


class RecordingProxy:
    """A proxy that records calls, and raises MismatchError if a call modifies an argument.

    Parameters
    ----------
    target : object
        The module or instance whose functions are under test.
    calls : list of Call, optional
        The list to append the calls to. The default is a new list.

    Attributes
    ----------
    notes : list of str
        Lines that a test appends, for the autograder to print below its title.
    """

    def __init__(self, target, calls=None):
        self.target = target
        self.calls = [] if calls is None else calls
        self.notes = []

    def __getattr__(self, name):
        return partial(self._record_call, name, getattr(self.target, name))

    def call_function(self, function, arguments):
        """Return `function(*arguments)`. The autograder extends this to detect forbidden calls."""
        return function(*arguments)

    def _record_call(self, name, function, *arguments):
        """Record a call and run it on copies of the arrays. Wrap a returned optimizer too."""
        self.calls.append(Call(name, function, arguments))
        copies = [prepare_argument(value) for value in arguments]
        result = self.call_function(function, copies)
        for position, (before, after) in enumerate(zip(arguments, copies), 1):
            if is_input_array(before) and not is_unchanged(before, after):
                quantity = f"argument {position} of {name} after the call (it must not be modified)"
                raise MismatchError(quantity, after, before)
        return type(self)(result, self.calls) if name == "Momentum" else result


def prepare_argument(argument):
    """Return what the code under test receives: a copy of an array, and never a wrapper."""
    if isinstance(argument, Opaque | RecordingProxy):
        return argument.target
    return deepcopy(argument) if is_input_array(argument) else argument


def is_input_array(argument):
    """Whether `argument` is an array, or a list of arrays, that a function must not modify."""
    return isinstance(argument, np.ndarray | list)


def is_unchanged(before, after):
    """Whether two arrays, or nested sequences of arrays, are exactly equal. NaN equals NaN."""
    if isinstance(before, list | tuple):
        return len(before) == len(after) and all(map(is_unchanged, before, after, strict=True))
    return np.array_equal(before, after, equal_nan=np.asarray(before).dtype.kind == "f")
