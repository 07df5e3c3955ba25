"""Find the source lines that carry an equation number, and check that a call executes them."""

import inspect
import io
import re
import sys
import threading
import tokenize

# In a comment: "(F)", "(B2)", "eq. 1", "eqs. 3" or "section 5.1".
EQUATION_NUMBER = re.compile(r"\((F|B\d)\)|\b[Ee]qs?\. ?\d|\bsection \d")


def find_equation_lines(module):
    """Return the numbers of the lines of code in `module` whose comment has an equation number."""
    tokens = tokenize.generate_tokens(io.StringIO(inspect.getsource(module)).readline)
    return {
        token.start[0]
        for token in tokens
        if token.type == tokenize.COMMENT
        and EQUATION_NUMBER.search(token.string)
        and not token.line.lstrip().startswith("#")
    }


def record_executed_lines(module, function):
    """Call `function`, and return the numbers of the lines of `module` that any thread executed."""
    executed_lines = set()

    def trace_frame(frame, event, _):
        if frame.f_code.co_filename != module.__file__:
            return None
        if event == "line":
            executed_lines.add(frame.f_lineno)
        return trace_frame

    previous_trace = sys.gettrace()
    previous_thread_trace = threading.gettrace()
    threading.settrace(trace_frame)
    sys.settrace(trace_frame)
    try:
        function()
    finally:
        sys.settrace(previous_trace)
        threading.settrace(previous_thread_trace)
    return executed_lines


def assert_equation_lines_execute(module, function):
    """Assert that `module` has lines with an equation number, and that `function()` runs all."""
    equation_lines = find_equation_lines(module)
    assert equation_lines, f"{module.__name__} has no line with an equation number"
    source_lines = inspect.getsource(module).splitlines()
    missed_lines = sorted(equation_lines - record_executed_lines(module, function))
    missed_source = [f"{number}: {source_lines[number - 1].strip()}" for number in missed_lines]
    assert not missed_source, f"not executed in {module.__name__}: {missed_source}"
