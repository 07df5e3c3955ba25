"""The `minispec` command.

Modules that the interpreter has not already loaded are imported inside `main`, where Ctrl-C is
handled.
"""

import io
import os
import sys
lazy from collections.abc import Sequence

lazy from .arguments import build_parser
lazy from .signals import defer_sigint

# A shell reports a command that a signal terminated as 128 + the signal's number.
_EXIT_SIGINT = 130
_EXIT_SIGPIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Parse a command line and run its subcommand.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments after the program name. The default is ``sys.argv[1:]``.

    Returns
    -------
    int
        The exit status: 0 on success, 1 if some input could not be used or the run failed, 130
        after Ctrl-C, and 141 if standard output is a closed pipe.

    Raises
    ------
    SystemExit
        With status 2 for a usage error, and 0 after ``--help`` or ``--version``.
    """
    try:
        _set_stream_encodings()
        # A KeyboardInterrupt during an import can be discarded by one of importlib's callbacks.
        with defer_sigint():
            arguments = build_parser().parse_args(argv)
            from .commands import run_command  # after parsing, so that --help loads no NumPy
        exit_status = run_command(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _EXIT_SIGINT
    except BrokenPipeError:
        # Python flushes standard output again at exit, so redirect it to the null device.
        null_descriptor = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null_descriptor, sys.stdout.fileno())
        return _EXIT_SIGPIPE
    return exit_status


def _set_stream_encodings() -> None:
    """Write UTF-8 to files and pipes in any locale; escape what a terminal cannot encode."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
