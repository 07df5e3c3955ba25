"""Explain a failed property test: the arguments, and the actual value beside the expected one."""

import inspect
import re
import textwrap
import traceback
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from checking import Call, LimitError, MismatchError, Opaque, RecordingProxy

from minispec.learn.mlp import Batch, Layer, Network

from .forbidden_calls import ForbiddenCallError
from .submission import MissingFunctionError, is_beside

MAX_CALLS_SHOWN = 5
MAX_TEXT_LENGTH = 2000  # characters, for one value or message
CALL_RULE = "Allowed: NumPy, the standard library, and the names that the stub imports."


def find_unimplemented_name(error: BaseException, path: Path) -> str:
    """Return the name of the stub or missing function that `error` is due to, or else "".

    A function of another file than the submission `path` is qualified with its module's name.
    """
    if isinstance(error, MissingFunctionError):
        return str(error)
    *_, (innermost_frame, _) = traceback.walk_tb(error.__traceback__)
    code = innermost_frame.f_code
    if not isinstance(error, NotImplementedError) or not is_beside(code.co_filename, path):
        return ""
    source_path = Path(code.co_filename)
    return code.co_qualname if source_path == path else f"{source_path.stem}.{code.co_qualname}"


def explain_failure(
    error: BaseException, calls: list[Call], path: Path, details: bool
) -> tuple[str, str]:
    """Return the one-line cause and the full explanation. `path` is the submission's."""
    if isinstance(error, ForbiddenCallError):
        cause = str(error)
        lines = [f"Forbidden call: {cause}", *format_submission_location(error, path), CALL_RULE]
    elif isinstance(error, LimitError):
        cause = str(error)
        lines = [f"Outside the limit: {cause}"]
    elif isinstance(error, MismatchError):
        cause = f"wrong value for {error.quantity}"
        lines = [*format_calls(calls), *format_comparison(error)]
    else:
        cause = format_error(error)
        location = format_submission_location(error, path) or format_test_location(error)
        lines = [*format_calls(calls), *location, cause]
    if details:
        lines.append("".join(traceback.format_exception(error)).rstrip())
    return cause, "\n".join(lines)


def format_error(error: BaseException) -> str:
    """Format an exception's type and message on one line."""
    message = " ".join(str(error).split())[:MAX_TEXT_LENGTH]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def format_submission_location(error: BaseException, path: Path) -> list[str]:
    """Return at most one line: the innermost frame in the submission `path` or a file beside it."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if is_beside(frame.filename, path):
            prefix = "" if frame.filename == str(path) else f"{Path(frame.filename).name}, "
            return [f"In {prefix}line {frame.lineno}: {frame.line}"]
    return []


def format_test_location(error: BaseException) -> list[str]:
    """Return at most one line: the innermost frame in a property test."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.name.startswith("test_"):
            return [f"In the property test: {frame.line}"]
    return []


def format_calls(calls: list[Call]) -> list[str]:
    """Format the first MAX_CALLS_SHOWN calls, and count the others."""
    lines = [line for call in calls[:MAX_CALLS_SHOWN] for line in format_call(call)]
    if len(calls) > MAX_CALLS_SHOWN:
        lines.append(f"... and {len(calls) - MAX_CALLS_SHOWN} more calls")
    return lines


def format_call(call: Call) -> list[str]:
    """Format a call as a heading, followed by one aligned block per argument."""
    lines = [f"Called {call.name} with" if call.arguments else f"Called {call.name}"]
    for name, value in zip(get_parameter_names(call), call.arguments):
        label = f"  {name} = "
        aligned = textwrap.indent(format_value(value), " " * len(label))
        lines.append(label + aligned.lstrip())
    return lines


def get_parameter_names(call: Call) -> list[str]:
    """Return the called function's parameter names, and "argument N" for any further argument."""
    try:
        names = list(inspect.signature(call.function).parameters)
    except TypeError, ValueError:  # not callable, or a builtin without a signature
        names = []
    return names + [f"argument {index + 1}" for index in range(len(names), len(call.arguments))]


def format_comparison(mismatch: MismatchError) -> list[str]:
    """Format the actual and expected values in two columns, and their largest difference."""
    left_column = ["yours", *format_value(mismatch.actual).splitlines()]
    right_column = ["expected", *format_value(mismatch.expected).splitlines()]
    width = max(map(len, left_column)) + 4
    pairs = zip_longest(left_column, right_column, fillvalue="")
    rows = [f"  {left:{width}}{right}".rstrip() for left, right in pairs]
    return [f"This gives, for {mismatch.quantity}:", *rows, *format_largest_difference(mismatch)]


def format_largest_difference(mismatch: MismatchError) -> list[str]:
    """Return at most one line: the two shapes, or the element with the largest relative error."""
    try:
        actual = np.asarray(mismatch.actual).astype(float, casting="same_kind")
        expected = np.asarray(mismatch.expected, float)
    except TypeError, ValueError:  # not real numbers, which the two columns already show
        return []
    if actual.shape != expected.shape:
        return [f"Its shape is {actual.shape}, and should be {expected.shape}."]
    floor = 1e-6 * np.abs(expected).max() or 1  # otherwise an expected 0 would always be selected
    relative_error = np.abs(actual - expected) / (np.abs(expected) + floor)
    flat_index = relative_error.argmax()  # a NaN counts as the maximum
    index = tuple(map(int, np.unravel_index(flat_index, actual.shape)))  # empty for a scalar
    prefix = f"At {list(index)}, yours" if index else "Yours"
    return [f"{prefix} is {actual[index]:.9g}, and should be {expected[index]:.9g}."]


def format_value(value: Any) -> str:
    """Format an argument or a return value, with four significant digits."""
    if isinstance(value, Network):
        activation = format_value(value.activation.f)
        return f"sizes {value.sizes}, f {activation}, loss {format_value(value.loss)}"
    if isinstance(value, RecordingProxy):
        return f"your {type(value.target).__name__}"
    if isinstance(value, Opaque):
        return "what your function returned"
    if isinstance(value, tuple) and not isinstance(value, Batch | Layer):  # such as Hyperparameters
        return repr(value)[:MAX_TEXT_LENGTH]
    if isinstance(getattr(value, "batches", None), list):  # the `steps` argument of `train`
        return "\n".join(map(format_value, value.batches[:MAX_CALLS_SHOWN]))
    if isinstance(value, Batch | Layer):
        fields = value._asdict()
        return ", ".join(f"{name} {_format_single_line(array)}" for name, array in fields.items())
    if callable(value):
        return getattr(value, "__name__", "a function")
    if _is_layer_list(value):
        return ",\n".join(map(format_value, value))
    return _format_array(value)


def _is_layer_list(value: Any) -> bool:
    """Whether `value` is a list that contains a Layer, or an array of two or more dimensions."""
    if not isinstance(value, list) or any(item is value for item in value):  # x.append(x)
        return False
    return any(isinstance(item, Layer) or getattr(item, "ndim", 0) > 1 for item in value)


def _format_array(value: Any) -> str:
    """Format `value` as NumPy does, without blank lines, and abbreviated above 60 elements."""
    try:
        array = np.asarray(value)
    except ValueError:  # a ragged list
        return repr(value)[:MAX_TEXT_LENGTH]
    formatter = {"float_kind": "{:.4g}".format}
    text = np.array2string(
        array, max_line_width=200, formatter=formatter, threshold=60, edgeitems=2
    )
    return re.sub("\n+", "\n", text)[:MAX_TEXT_LENGTH]


def _format_single_line(value: Any) -> str:
    """Format `value` with each run of whitespace collapsed to one space."""
    return " ".join(format_value(value).split())
