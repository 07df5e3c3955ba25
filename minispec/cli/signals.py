"""Context managers that change how the command responds to SIGINT (Ctrl-C) and SIGTERM."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def defer_sigint() -> Iterator[None]:
    """Postpone Ctrl-C until the body ends. Processes that the body starts never receive it.

    Both a handler and a mask are needed: another thread may receive a signal that this one
    blocks, and a child process inherits the mask but not the handler.
    """
    was_interrupted = False

    def record_signal(signal_number: int, frame: FrameType | None) -> None:
        nonlocal was_interrupted
        was_interrupted = True

    try:
        with _install_handler(signal.SIGINT, record_signal), _block_signal(signal.SIGINT):
            yield
    finally:
        if was_interrupted:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Convert SIGTERM into SystemExit, so that cleanup code runs."""

    def raise_system_exit(signal_number: int, frame: FrameType | None) -> None:
        sys.exit(128 + signal_number)

    with _install_handler(signal.SIGTERM, raise_system_exit):
        yield


@contextmanager
def _install_handler(
    signal_number: int, handler: Callable[[int, FrameType | None], None]
) -> Iterator[None]:
    """Set a signal's handler temporarily. Does nothing outside the main thread, which alone can."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal_number, handler)
    try:
        yield
    finally:
        signal.signal(signal_number, previous_handler)


@contextmanager
def _block_signal(signal_number: int) -> Iterator[None]:
    """Add a signal to this thread's mask temporarily. Does nothing on Windows, which has none."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal_number})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
