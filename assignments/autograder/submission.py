"""Import a submission, with the student's other files beside it."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from checking import RecordingProxy

from . import ASSIGNMENT_DIRECTORY
from .forbidden_calls import call_with_monitoring


class MissingFunctionError(AttributeError):
    """The submission does not define the function whose name is the exception's argument."""


class SubmissionProxy(RecordingProxy):
    """A RecordingProxy for a student's code, which may lack a function or call a forbidden one."""

    def __getattr__(self, name: str) -> Callable:
        if not hasattr(self.target, name):
            raise MissingFunctionError(name)
        return super().__getattr__(name)

    def call_function(self, function: Callable, arguments: list) -> Any:
        return call_with_monitoring(function, arguments)


@contextmanager
def open_submission(path: Path) -> Iterator[SubmissionProxy]:
    """Import the file `path`, and yield its functions. In the context, it can import its siblings.

    Its directory replaces that of mark.py in `sys.path`, so that `import pca` finds the student's
    pca.py and never the instructor's.
    """
    previous_path = sys.path[:]
    previous_names = set(sys.modules)
    previous_flag = sys.dont_write_bytecode
    other_entries = [entry for entry in sys.path if Path(entry).resolve() != ASSIGNMENT_DIRECTORY]
    sys.path[:] = [str(path.parent), *other_entries]
    sys.dont_write_bytecode = True  # no __pycache__ among the submissions
    importlib.invalidate_caches()
    try:
        with np.errstate():  # undoes any np.seterr in the submission
            yield SubmissionProxy(import_file("submission", path))
    finally:
        sys.path[:] = previous_path
        sys.dont_write_bytecode = previous_flag
        for name in set(sys.modules) - previous_names:
            if is_beside(getattr(sys.modules[name], "__file__", None) or "", path):
                del sys.modules[name]


def is_beside(filename: str, path: Path) -> bool:
    """Whether `filename` is in the directory of the submission `path`."""
    return Path(filename).parent == path.parent


def import_file(name: str, path: Path) -> ModuleType:
    """Import `path` as the module `name`, with the `__spec__` that tracebacks need."""
    loader = SourceFileLoader(name, str(path))
    module = module_from_spec(spec_from_loader(name, loader))
    sys.modules[name] = module  # @dataclass looks up the module in sys.modules
    exec(compile(path.read_bytes(), path, "exec"), vars(module))  # writes no __pycache__
    return module
