"""The progress line and the summary of a run, on standard error."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from ..classifier import Failure, Result
from ..formats.directories import SkippedFile
from .messages import print_error, print_message

_MIN_ROWS_FOR_SUMMARY = 10
_CLEAR_LINE = "\r\x1b[K"  # ANSI: move the cursor to the start of the line, and erase the line


class ProgressReporter:
    """Counts results by outcome, and shows a progress line if standard error is a terminal."""

    def __init__(self, list_skipped_files: bool = False) -> None:
        self.list_skipped_files = list_skipped_files
        self.is_terminal = sys.stderr.isatty()
        self.start_time = time.monotonic()
        self.outcome_counts = Counter(typed=0, withheld=0, unreadable=0)
        self.skipped_count = 0

    @property
    def exit_status(self) -> int:
        """1 if any file was unreadable, otherwise 0."""
        return 1 if self.outcome_counts["unreadable"] else 0

    def __enter__(self) -> Self:
        self._set_progress_line("classifying")
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._set_progress_line("")

    @contextmanager
    def track_result(self, result: Result | Failure) -> Iterator[None]:
        """Count `result` and report a Failure. The progress line is hidden while the body runs."""
        self._set_progress_line("")
        if isinstance(result, Failure):
            print_error(f"{result.file}: {result.cause}")
            self.outcome_counts["unreadable"] += 1
        elif result.type:
            self.outcome_counts["typed"] += 1
        else:
            self.outcome_counts["withheld"] += 1
        yield
        if self.is_terminal:
            elapsed = time.monotonic() - self.start_time
            self._set_progress_line(f"{self.outcome_counts.total():,} done in {elapsed:.0f} s")

    def report_skipped_file(self, skipped: SkippedFile) -> None:
        """Count a directory entry that is not a spectrum, and print it if `list_skipped_files`."""
        self.skipped_count += 1
        if self.list_skipped_files:
            self._set_progress_line("")
            print_message(f"skipped {skipped.file}: {skipped.cause}")

    def print_summary(self) -> None:
        """Print the count of each outcome, if there were many rows or any file was skipped."""
        parts = [f"{count:,} {outcome}" for outcome, count in self.outcome_counts.items()]
        if self.skipped_count:
            hint = "" if self.list_skipped_files else " (--list-passed-over lists them)"
            parts.append(f"{self.skipped_count:,} skipped{hint}")
        if self.skipped_count or self.outcome_counts.total() >= _MIN_ROWS_FOR_SUMMARY:
            print_message(", ".join(parts))

    def _set_progress_line(self, text: str) -> None:
        if self.is_terminal:
            print(_CLEAR_LINE + text, end="", file=sys.stderr, flush=True)
