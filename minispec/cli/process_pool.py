"""A process pool in which only the parent process responds to Ctrl-C."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import parent_process
from typing import Any

from .signals import defer_sigint


class ProcessPool(ProcessPoolExecutor):
    """A ProcessPoolExecutor whose workers ignore Ctrl-C and exit with their parent."""

    def __init__(self, worker_count: int) -> None:
        super().__init__(worker_count, initializer=_initialize_worker)

    def submit[**P, T](
        self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        """Schedule a call, with Ctrl-C deferred because this may start a worker.

        A terminal sends SIGINT to the whole process group, so a fork server or worker that is
        still starting would print a traceback. So would a worker whose parent was interrupted
        before recording it, since `terminate_workers` cannot reach that one.
        """
        with defer_sigint():
            return super().submit(function, *args, **kwargs)

    def terminate_workers(self) -> None:
        """Terminate the workers, and close this process's end of the pipe that they write to.

        A worker may be terminated in the middle of sending a result. The pool's manager thread
        would then wait for the rest forever, and block the exit. No public method closes the pipe.
        """
        result_queue: Any = self._result_queue
        super().terminate_workers()
        result_queue._writer.close()


def _initialize_worker() -> None:
    """Make this worker ignore Ctrl-C, and exit when the command ends, even by SIGKILL."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # for Windows, where no signal mask is inherited
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = parent_process()
    assert parent is not None  # this runs in a worker
    parent.join()
    os._exit(1)
