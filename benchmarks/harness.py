"""The benchmark harness: named jobs, time and memory measurement, and result rows."""

import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib import util
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# The delay between two timed functions: the previous one's thread pool busy-waits after it returns.
COOLDOWN_SECONDS = 0.25

# A child process inherits its parent's peak RSS, so a small intermediate process starts it.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
command = [sys.executable, "-m", "minispec", *sys.argv[1:]]
subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Row:
    """One row of the results table. The field names are the keys in results.json.

    Parameters
    ----------
    job : str
        Description of what was timed.
    seconds : float
        minispec's median time, in s.
    peer : str, optional
        Name of the implementation that it is compared with.
    peer_seconds : float, optional
        The peer's median time, in s.
    check : str, optional
        How the outputs compared, usually as returned by `agree`.
    """

    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    check: str = ""


class Timing(NamedTuple):
    """A function's median time in s, and its last return value."""

    seconds: float
    output: Any


@dataclass
class Run:
    """The settings and the timing methods that every job function receives.

    Parameters
    ----------
    quick : bool
        Whether this is a smoke test, with small inputs, one round and no peers.
    output_directory : Path
        Directory for the results.
    temporary_directory : Path
        Directory for intermediate files, deleted after the run.
    skipped_peers : set of str
        Peer packages that a job requested and that are not installed.
    """

    quick: bool
    output_directory: Path
    temporary_directory: Path
    skipped_peers: set[str] = field(default_factory=set)

    def size(self, full, quick):
        """Select a problem size for this run.

        Parameters
        ----------
        full : object
            The value for a full run.
        quick : object
            The value for a smoke test (`--quick`).

        Returns
        -------
        object
            `full` or `quick`.
        """
        return quick if self.quick else full

    def can_use_peer(self, package):
        """Return whether to run the peers that need `package`. Record it if it is not installed."""
        if self.quick:
            return False
        if util.find_spec(package) is None:
            self.skipped_peers.add(package)
            return False
        return True

    def race(self, contestants, rounds=7, warm_up=True, budget=np.inf):
        """Time several functions in interleaved rounds.

        Parameters
        ----------
        contestants : dict
            The functions to time, by name. They take no arguments.
        rounds : int, default 7
            Number of timed calls of each function. A smoke test makes one.
        warm_up : bool, default True
            Whether to start with an untimed round. A smoke test never does.
        budget : float, default inf
            Time limit for each function, in s. Once its timed calls exceed this in total, it is
            skipped in the remaining rounds.

        Returns
        -------
        medians : dict
            Each function's median time in s, by name.
        outputs : dict
            Each function's last return value, by name.
        """
        if self.quick:
            rounds = 1
        warm_up_rounds = 1 if warm_up and not self.quick else 0
        times = {name: [] for name in contestants}
        outputs = {}
        for _ in range(warm_up_rounds + rounds):
            for name, function in contestants.items():
                if sum(times[name][warm_up_rounds:]) > budget:
                    continue
                if len(contestants) > 1 and not self.quick:
                    time.sleep(COOLDOWN_SECONDS)
                start = time.perf_counter()
                outputs[name] = function()
                times[name].append(time.perf_counter() - start)
        medians = {name: statistics.median(times[name][warm_up_rounds:]) for name in contestants}
        return medians, outputs

    def time_function(self, function, rounds=5, warm_up=True):
        """Return the Timing of one function. `rounds` and `warm_up` are as in `race`."""
        times, outputs = self.race({"function": function}, rounds, warm_up)
        return Timing(times["function"], outputs["function"])

    def measure_command(self, *arguments):
        """Run the `minispec` command once, and return its time in s and its peak RSS in MB."""
        seconds, peak_rss = self.time_function(
            lambda: run_python("-c", PEAK_MEMORY_SCRIPT, *arguments), rounds=1, warm_up=False
        )
        units_per_megabyte = 1e6 if sys.platform == "darwin" else 1e3  # bytes on macOS, kB on Linux
        return seconds, int(peak_rss) / units_per_megabyte


class Job(NamedTuple):
    """A job's name on the command line, and the function that yields its rows."""

    name: str
    function: Callable[[Run], Iterable[Row]]


def index_jobs(jobs):
    """Return the job functions in a module's JOBS, by command-line name.

    An entry is a Job, or a plain function, which is listed under its `__name__`.
    """
    functions = {}
    for job in jobs:
        if isinstance(job, Job):
            functions[job.name] = job.function
        else:
            functions[job.__name__] = job
    return functions


def run_python(*arguments):
    """Run Python with `arguments` in a subprocess, and return its standard output as bytes."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def run_minispec(*arguments):
    """Run the `minispec` command in a subprocess, and return its standard output as bytes."""
    return run_python("-m", "minispec", *arguments)


def measure_peak_memory(function):
    """Call `function`, and return the peak of the memory that it allocates, in MB."""
    tracemalloc.start()
    function()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes / 1e6


def agree(ours, theirs, tolerance, what):
    """Assert that two outputs match, and describe their largest difference.

    Parameters
    ----------
    ours, theirs : array_like
        The outputs to compare. Their shapes must broadcast.
    tolerance : float
        The largest absolute difference allowed, in the unit of the outputs.
    what : str
        Name of the outputs, in the plural, such as "eigenvalues".

    Returns
    -------
    str
        The text for `Row.check`, such as "eigenvalues within 2e-12" or "eigenvalues equal".

    Raises
    ------
    AssertionError
        If the largest absolute difference exceeds `tolerance` or is NaN.
    """
    differences = np.asarray(ours, float) - np.asarray(theirs, float)
    max_difference = float(np.max(np.abs(differences)))
    if not max_difference <= tolerance:  # unlike `>`, this also rejects NaN
        raise AssertionError(
            f"{what} must match within tolerance={tolerance:g}, "
            f"got a difference of {max_difference:.2g}"
        )
    return f"{what} within {max_difference:.0e}" if max_difference else f"{what} equal"
