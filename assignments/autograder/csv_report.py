"""Grades as a CSV file, with one row per submission and one column per property test."""

import csv
from pathlib import Path

from minispec.formats.spreadsheet import escape_formula

from .process import Grade

# Users' spreadsheets depend on these headings, and on the tests' headings that follow them.
SUMMARY_HEADINGS = ("hand-in", "held", "laws", "first problem")


def write_grades(path: Path, test_headings: list[str], grades: dict[str, Grade]) -> None:
    """Write a new CSV file. Raise FileExistsError if `path` exists: it may contain manual edits."""
    with path.open("x", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow([*SUMMARY_HEADINGS, *test_headings])
        for name, grade in grades.items():
            points = [int(result.passed) for result in grade.results]
            failure = escape_cell(format_first_failure(grade))
            writer.writerow(
                [escape_cell(name), grade.pass_count, len(test_headings), failure, *points]
            )


def format_first_failure(grade: Grade) -> str:
    """Return the load error, or else the title and cause of the first failed test, or else ""."""
    if grade.load_error:
        return grade.load_error
    for result in grade.results:
        if not result.passed:
            return f"{result.title}: {result.cause}"
    return ""


def escape_cell(text: str) -> str:
    """Escape `text` so that it is one line, which a spreadsheet will not evaluate as a formula."""
    return escape_formula(text, escape_unprintable(text))


def escape_unprintable(text: str) -> str:
    """Replace newlines and other unprintable characters with their escape sequences."""
    characters = []
    for character in text:
        if character.isprintable():
            characters.append(character)
        else:
            characters.append(ascii(character).strip("'"))  # ascii() quotes its result
    return "".join(characters)
