"""Grade a submission in a subprocess, since its code may crash, exit or never return."""

import multiprocessing
import os
import sys
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from checking import RecordingProxy

from .explanation import format_error, format_submission_location
from .runner import PropertyResult, collect_tests, get_hint, import_tests, run_test
from .submission import open_submission


class GradingJob(NamedTuple):
    """A submission and the options for grading it."""

    assignment: str
    path: Path | None  # None selects the package's own functions
    timeout: float  # seconds, for loading the file and for each test
    details: bool = False  # show tracebacks and the submission's output


class Grade(NamedTuple):
    """A submission's test results. `load_error` is empty unless the file could not be loaded."""

    results: list[PropertyResult]
    load_error: str = ""

    @property
    def pass_count(self) -> int:
        """The number of tests that passed."""
        return sum(result.passed for result in self.results)


class WorkerError(Exception):
    """The worker process has exited or timed out."""


def grade_submission(job: GradingJob) -> Grade:
    """Run every test. One that ends the worker or times out fails; the rest get a new worker."""
    titles = list(collect_tests(job.assignment))
    results: list[PropertyResult] = []
    while len(results) < len(titles):
        remaining_titles = titles[len(results) :]
        partial_grade = _grade_in_subprocess(job, remaining_titles)
        if partial_grade.load_error:
            failures = [PropertyResult(title, passed=False) for title in titles]
            return Grade(failures, partial_grade.load_error)
        results += partial_grade.results
    return Grade(results)


def _grade_in_subprocess(job: GradingJob, titles: list[str]) -> Grade:
    """Run the tests `titles` in one worker, up to and including the first that ends or hangs it."""
    context = multiprocessing.get_context("spawn")
    reader, writer = context.Pipe(duplex=False)
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory, reader:
        worker = context.Process(target=_run_worker, args=(job, titles, directory, writer))
        worker.start()
        writer.close()  # otherwise the reader never gets EOF
        try:
            reader.recv()  # interpreter startup does not count towards the timeout
            return _receive_results(job, titles, reader)
        finally:
            worker.kill()
            worker.join()


def _receive_results(job: GradingJob, titles: list[str], reader: Connection) -> Grade:
    """Collect what `_run_worker` sends. A WorkerError fails the current test and ends the list."""
    try:
        load_error = _receive_message(reader, job.timeout)
    except WorkerError as error:
        load_error = str(error)
    if load_error:
        return Grade([], f"the file could not be loaded: {load_error}")
    results = []
    for title in titles:
        try:
            results.append(_receive_message(reader, job.timeout))
        except WorkerError as error:
            hint = get_hint(collect_tests(job.assignment)[title])
            explanation = f"No result: {error}\nHint: {hint}"
            failure = PropertyResult(title, passed=False, cause=str(error), explanation=explanation)
            results.append(failure)
            break
    return Grade(results)


def _receive_message(reader: Connection, timeout: float) -> Any:
    """Return the next message. Raise WorkerError on EOF, or after `timeout` seconds."""
    try:
        if reader.poll(timeout):
            return reader.recv()
    except EOFError, BrokenPipeError:
        raise WorkerError("the submission terminated the Python process") from None
    raise WorkerError(f"timed out after {timeout:g} s: an infinite loop, or too slow")


def _run_worker(job: GradingJob, titles: list[str], directory: str, writer: Connection) -> None:
    """Run in the subprocess. Send "ready", then the load error or "", then each test's result."""
    os.chdir(directory)  # files that the submission writes stay out of the user's directory
    tests = collect_tests(job.assignment)  # imports them before the timeout starts
    if job.details:
        sys.stdout.reconfigure(line_buffering=True)  # the worker is killed, without a final flush
    else:
        _suppress_output()
    writer.send("ready")
    with ExitStack() as stack:
        try:
            if job.path is None:
                code = RecordingProxy(import_tests(job.assignment).PACKAGE)
            else:
                code = stack.enter_context(open_submission(job.path))
        except BaseException as error:  # includes SystemExit
            location = format_submission_location(error, job.path)
            writer.send(". ".join([format_error(error), *location]))
            return
        writer.send("")  # no load error
        for title in titles:
            writer.send(run_test(title, tests[title], code, job.details))


def _suppress_output() -> None:
    """Redirect stdout and stderr to the null device, to keep them out of the report."""
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    for standard_descriptor in (1, 2):
        os.dup2(null_descriptor, standard_descriptor)
