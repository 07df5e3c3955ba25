"""Grade every mutant of the reference solutions, and report those that pass.

    python tests/mutation_testing.py [ASSIGNMENT ...]

It takes a few minutes, so pytest does not run it. The exit status is 1 unless the mutants that pass
are exactly those of equivalent_mutants.toml.
"""

import argparse
import inspect
import shutil
import signal
import sys
import tomllib
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import Phase, settings
from mutation_operators import generate_mutants

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from assignments.autograder import ASSIGNMENTS, runner  # noqa: E402
from assignments.autograder.submission import open_submission  # noqa: E402

SOLUTION_DIRECTORY = ROOT / "tests/learn/solutions"
EQUIVALENT_MUTANTS = tomllib.loads((ROOT / "tests/equivalent_mutants.toml").read_text())
NO_SHRINKING = settings(runner.GRADING_SETTINGS, phases=[Phase.generate])
TIMEOUT = 20  # seconds of CPU time for one mutant
get_source = cache(inspect.getsource)


class MutantTimeout(BaseException):
    """A mutant has exceeded TIMEOUT. Neither Hypothesis nor the runner catches a BaseException."""


def raise_timeout(signal_number, frame):
    raise MutantTimeout


def passes_all_tests(assignment, path, function_name=""):
    """Grade `path` up to its first failure, starting with the tests that name `function_name`."""
    tests = runner.collect_tests(assignment, NO_SHRINKING)
    titles = sorted(tests, key=lambda title: function_name not in get_source(tests[title]))
    signal.setitimer(signal.ITIMER_PROF, TIMEOUT)
    try:
        with open_submission(path) as code:
            return all(runner.run_test(title, tests[title], code).passed for title in titles)
    except MutantTimeout, SyntaxError:
        return False
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def check_assignment(assignment, directory):
    """Print the counts and each unexpected result. Return whether there was none."""
    shutil.copytree(SOLUTION_DIRECTORY, directory, dirs_exist_ok=True)
    path = directory / f"{assignment}.py"
    if not passes_all_tests(assignment, path):
        sys.exit(f"the reference solution of {assignment} fails")
    mutants = generate_mutants(path.read_text())
    survivors = []
    for mutant in mutants:
        path.write_text(mutant.source)
        if passes_all_tests(assignment, path, mutant.function_name):
            survivors.append(mutant.key)

    expected = [key for keys in EQUIVALENT_MUTANTS[assignment].values() for key in keys]
    for key in survivors:
        if key not in expected:
            print(f"  passes, but is not listed: {key}")
    for key in expected:
        if key not in survivors:
            print(f"  is listed, but does not pass: {key}")
    failure_count = len(mutants) - len(survivors)
    print(f"{assignment}: {len(mutants)} mutants, {failure_count} fail, {len(survivors)} pass")
    return set(survivors) == set(expected)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("assignments", nargs="*", choices=ASSIGNMENTS, help="default: all")
    assignments = parser.parse_args().assignments or ASSIGNMENTS
    signal.signal(signal.SIGPROF, raise_timeout)
    with TemporaryDirectory() as directory:
        results = [check_assignment(assignment, Path(directory)) for assignment in assignments]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
