"""Detect a submission's calls to the packages that implement the assignments."""

import sys
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, FrameType
from typing import Any

import numpy as np

from minispec.learn import mlp

FORBIDDEN_PACKAGES = {"minispec", "sklearn", "scipy", "torch", "jax"}

# The functions that the stubs import. Whatever they call in turn is allowed too.
ALLOWED_CODE_OBJECTS = {
    mlp.layers.__code__,
    mlp.flatten_layers.__code__,
    mlp.initial_weights.__code__,
    mlp.Network.n_weights.fget.__code__,
}
# Python runs these to import a name or to read a signature, which computes no answer.
ALLOWED_CODE_NAMES = {"_find_and_load", "__getattr__", "__annotate__"}

MONITORING_TOOL_ID = 4  # one of the two that sys.monitoring does not reserve


class ForbiddenCallError(Exception):
    """A submission has called a function of one of FORBIDDEN_PACKAGES."""


def call_with_monitoring(function: Callable, arguments: list) -> Any:
    """Return `function(*arguments)`. A forbidden call in it raises ForbiddenCallError instead.

    Monitoring sees every call, however the function was imported. An unused import is allowed.
    """
    monitoring = sys.monitoring
    events = monitoring.events
    monitoring.use_tool_id(MONITORING_TOOL_ID, "autograder")
    try:
        monitoring.register_callback(MONITORING_TOOL_ID, events.PY_START, _check_python_function)
        monitoring.register_callback(MONITORING_TOOL_ID, events.CALL, _check_compiled_function)
        monitoring.set_events(MONITORING_TOOL_ID, events.PY_START | events.CALL)
        return function(*arguments)
    finally:
        monitoring.free_tool_id(MONITORING_TOOL_ID)


def _check_python_function(code: CodeType, offset: int) -> None:
    """Handle the start of a function that is written in Python."""
    frame = sys._getframe(1)
    _check_call(frame.f_globals.get("__name__"), code.co_qualname, frame)


def _check_compiled_function(code: CodeType, offset: int, function: Any, argument: Any) -> None:
    """Handle a call of a compiled function, such as scipy.special.expit, which has no frame."""
    if isinstance(function, BuiltinFunctionType):
        _check_call(function.__module__, function.__name__, sys._getframe(1))
    elif isinstance(function, np.ufunc):  # SciPy's have no __module__
        special = sys.modules.get("scipy.special")
        if special and vars(special).get(function.__name__) is function:
            _check_call("scipy.special", function.__name__, sys._getframe(1))


def _check_call(module: str | None, name: str, frame: FrameType | None) -> None:
    """Raise ForbiddenCallError if `module` is forbidden and no frame of the stack is allowed."""
    if not module or module.partition(".")[0] not in FORBIDDEN_PACKAGES:
        return
    while frame and frame.f_code is not call_with_monitoring.__code__:
        if frame.f_code in ALLOWED_CODE_OBJECTS or frame.f_code.co_name in ALLOWED_CODE_NAMES:
            return
        frame = frame.f_back
    raise ForbiddenCallError(f"the submission calls {module}.{name}")
