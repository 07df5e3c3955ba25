"""Grade one submission, or a directory of submissions, with the package's property tests."""

import argparse
import math
import os
import sys
from pathlib import Path

try:
    from autograder import ASSIGNMENT_DIRECTORY, ASSIGNMENTS
    from autograder.csv_report import escape_unprintable, write_grades
    from autograder.process import Grade, GradingJob, grade_submission
    from autograder.runner import PropertyResult, get_csv_headings, import_tests
    from autograder.stubs import classify_functions
except ModuleNotFoundError as error:
    sys.exit(f"{error}: install minispec and hypothesis, as README.md describes")

REFERENCE_DIRECTORY = ASSIGNMENT_DIRECTORY.parent / "tests/learn/solutions"  # only in a checkout


def build_parser() -> argparse.ArgumentParser:
    """Build the command-line parser."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignment", choices=ASSIGNMENTS)
    parser.add_argument(
        "path", nargs="?", type=Path, help="a file or a directory (default: the assignment's stub)"
    )
    parser.add_argument("--package", action="store_true", help="grade minispec's own functions")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write the grades to a new file")
    parser.add_argument(
        "--time-limit",
        type=parse_timeout,
        default=20,
        metavar="SECONDS",
        help="timeout for each property test (default: 20)",
    )
    parser.add_argument(
        "--details", action="store_true", help="show tracebacks and the submission's output"
    )
    return parser


def parse_timeout(text: str) -> float:
    """Parse a timeout in seconds, which must be positive and finite."""
    error = argparse.ArgumentTypeError(f"must be a positive, finite number, got {text!r}")
    try:
        timeout = float(text)
    except ValueError:
        raise error from None
    if not 0 < timeout < math.inf:
        raise error
    return timeout


def find_submissions(directory: Path, assignment: str) -> dict[str, Path]:
    """Map each submission's name to its file: ada.py to itself, and ada/ to ada/pca.py."""
    submissions = {}
    for entry in sorted(directory.iterdir()):
        if entry.name.startswith((".", "__")):
            continue
        if entry.is_dir():
            submissions[entry.name] = entry / f"{assignment}.py"
        elif entry.suffix.lower() == ".py":
            submissions[entry.name] = entry
        else:
            print(f"Skipped, not a .py file: {escape_unprintable(entry.name)}", file=sys.stderr)
    return submissions


def find_package_solution(parser: argparse.ArgumentParser, assignment: str) -> Path | None:
    """Return None if minispec has the assignment's functions, or else the reference solution."""
    if import_tests(assignment).PACKAGE is not None:
        return None
    path = REFERENCE_DIRECTORY / f"{assignment}.py"
    if not path.exists():
        parser.error(f"--package: minispec does not have the functions of {assignment}.py")
    return path


def validate_csv_path(parser: argparse.ArgumentParser, path: Path) -> None:
    """Exit with a usage error, before any grading, if `path` exists or its directory does not."""
    if os.path.lexists(path):
        parser.error(f"{path} exists, and is never replaced: choose another name, or delete it")
    if not path.parent.is_dir():
        parser.error(f"no such directory: {path.parent}")


def print_line(text: str = "") -> None:
    """Print a line. If the pipe is closed, as by `head`, discard the output and keep grading."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_result(result: PropertyResult) -> None:
    """Print a test's status and title, followed by its explanation."""
    print_line(f"{'holds ' if result.passed else 'BROKEN'} {result.title}")
    for line in result.explanation.splitlines():
        print_line(f"       {escape_unprintable(line)}")
    if not result.passed:
        print_line()


def list_unimplemented_names(grade: Grade, path: Path) -> list[str]:
    """Return each stub or missing function once. A test reports only the first that it calls."""
    names = [result.unimplemented_name for result in grade.results if result.unimplemented_name]
    if not names:
        return []
    stub_names = [name for name, is_stub in classify_functions(path).items() if is_stub]
    return list(dict.fromkeys(stub_names + names))


def format_summary(grade: Grade) -> str:
    """Format the score on one line, with the load error if there is one."""
    score = f"{grade.pass_count} of {len(grade.results)} property tests passed"
    return f"{score}: {escape_unprintable(grade.load_error)}" if grade.load_error else score


def grade_file(job: GradingJob) -> Grade:
    """Grade one submission, and print each test's result and each function that is left to do."""
    grade = grade_submission(job)
    if not grade.load_error:
        for result in grade.results:
            if not result.unimplemented_name:
                print_result(result)
        for name in list_unimplemented_names(grade, job.path):
            print_line(f"not implemented: {escape_unprintable(name)}")
    print_line(format_summary(grade))
    return grade


def grade_submissions(job: GradingJob, submissions: dict[str, Path]) -> dict[str, Grade]:
    """Grade each submission with the options of `job`, and print one summary line for each."""
    grades = {}
    for name, path in submissions.items():
        grades[name] = grade_submission(job._replace(path=path))
        print_line(f"{escape_unprintable(name)}: {format_summary(grades[name])}")
    return grades


def main() -> int:
    """Return the exit status: 0 if every test passes, and 1 if not. A usage error exits with 2."""
    sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal can encode δ and λ
    parser = build_parser()
    arguments = parser.parse_intermixed_args()
    assignment = arguments.assignment
    path = (arguments.path or ASSIGNMENT_DIRECTORY / f"{assignment}.py").resolve()
    if arguments.package and arguments.path:
        parser.error("give a path or --package, not both")
    if arguments.package:
        path = find_package_solution(parser, assignment)
    elif not path.exists():
        parser.error(f"no such file or directory: {path}")
    if arguments.csv:
        validate_csv_path(parser, arguments.csv)

    job = GradingJob(assignment, path, arguments.time_limit, arguments.details)
    if arguments.package:
        grades = {"minispec": grade_file(job)}
    elif not path.is_dir():
        grades = {path.name: grade_file(job)}
    else:
        submissions = find_submissions(path, assignment)
        if not submissions:
            parser.error(f"no submissions in {path}")
        grades = grade_submissions(job, submissions)

    if arguments.csv:
        try:
            write_grades(arguments.csv, get_csv_headings(assignment), grades)
        except OSError as error:
            parser.error(f"cannot write {arguments.csv}: {error.strerror}")
    all_passed = all(grade.pass_count == len(grade.results) for grade in grades.values())
    return 0 if all_passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)  # the shell's status for Ctrl-C
