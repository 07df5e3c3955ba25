"""Write a copy of the course for students: the lessons, stubs and autograder, without solutions."""

import argparse
import os
import re
import shlex
import shutil
from importlib.metadata import distributions
from pathlib import Path

from autograder import ASSIGNMENT_DIRECTORY, ASSIGNMENTS
from autograder.stubs import classify_functions

import minispec

ROOT = ASSIGNMENT_DIRECTORY.parent
LESSON_PATTERN = "tutorials/[0-9][0-9]_*.py"
# An allowlist, so that a file of solutions or submissions is never exported by accident.
FILE_PATTERNS = (
    LESSON_PATTERN,
    *(f"assignments/{assignment}.py" for assignment in ASSIGNMENTS),
    "assignments/README.md",
    "assignments/PLAN.md",
    "assignments/mark.py",
    "assignments/autograder/*.py",
    "assignments/property_tests/checking.py",
    "assignments/property_tests/strategies.py",
    "assignments/property_tests/test_*.py",
    "docs/glossary.md",
)
PROVIDED_FUNCTIONS = {"main", "Momentum.__init__"}  # complete in the stubs
INSTRUCTOR_HEADING = "\n## Grading a class\n"  # a page is exported up to this heading

START_PAGE = """\
# Classifying stellar spectra with machine learning

Write principal components analysis, backpropagation, committees and the probabilistic neural
network in NumPy, and then classify real stars with your own code.

You need Python 3.15, and the minispec wheel from your instructor. With it in this directory:

    python3 -m venv .venv
    source .venv/bin/activate             # on Windows: .venv\\Scripts\\activate
    pip install {wheel} hypothesis{hypothesis_pin}
    python tutorials/01_mk_sequence.py
    python assignments/mark.py pca

Then follow the [four-week plan](assignments/PLAN.md). The [assignments](assignments/README.md)
page explains the autograder, and the [glossary](docs/glossary.md) has the terms and symbols.

## Tutorials

Each is a script that saves its figures in `tutorial-output/`, and ends with exercises: replace the
line marked `# TODO` until "failed" turns to "passed". The `# %%` cells also open as a notebook, in
VS Code or in Jupyter with Jupytext. Any other file that a tutorial names is in minispec's
repository, and is optional.

{lessons}
"""


def find_solved_functions() -> list[str]:
    """Return the functions of the stub files that someone has implemented in place."""
    names = []
    for assignment in ASSIGNMENTS:
        functions = classify_functions(ASSIGNMENT_DIRECTORY / f"{assignment}.py")
        for name, is_stub in functions.items():
            if not is_stub and name not in PROVIDED_FUNCTIONS:
                names.append(f"{assignment}.{name}")
    return names


def export_course(output_directory: Path) -> None:
    """Copy the files of FILE_PATTERNS to `output_directory`, and write its README.md."""
    sources = [path for pattern in FILE_PATTERNS for path in sorted(ROOT.glob(pattern))]
    for source in sources:
        destination = output_directory / source.relative_to(ROOT)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, destination)
    for page in output_directory.rglob("*.md"):
        student_text, _, _ = page.read_text().partition(INSTRUCTOR_HEADING)
        page.write_text(remove_dangling_links(student_text, page.parent))
    (output_directory / "README.md").write_text(format_start_page())


def remove_dangling_links(text: str, directory: Path) -> str:
    """Replace each Markdown link whose target is not found from `directory` with its label."""

    def replace_link(link: re.Match) -> str:
        return link[0] if (directory / link["target"]).exists() else link["label"]

    return re.sub(r"\[(?P<label>[^][]*)]\((?!http)(?P<target>[^)#]*)[^)]*\)", replace_link, text)


def format_start_page() -> str:
    """Return the students' README.md, with the title of each lesson."""
    lessons = []
    for path in sorted(ROOT.glob(LESSON_PATTERN)):
        title = re.search(r"^# # (.*)", path.read_text(), re.MULTILINE)[1]
        lessons.append(f"- [{title}](tutorials/{path.name})")
    # Pinned if it is installed, since another version may generate other test inputs.
    hypothesis = next(iter(distributions(name="hypothesis")), None)
    return START_PAGE.format(
        wheel=f"minispec-{minispec.__version__}-py3-none-any.whl",
        hypothesis_pin=f"=={hypothesis.version}" if hypothesis else "",
        lessons="\n".join(lessons),
    )


def main() -> None:
    """Export the course. A usage error exits with 2, before anything is written."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY", help="new, or empty")
    directory = parser.parse_args().directory
    if solved_names := find_solved_functions():
        parser.error(f"the stubs must not contain solutions, got {', '.join(solved_names)}")
    try:
        if os.path.lexists(directory) and any(directory.iterdir()):
            parser.error(f"DIRECTORY must be new or empty, got {directory}")
        export_course(directory)
    except OSError as error:
        parser.error(f"cannot write to {directory}: {error.strerror}")
    wheel_command = shlex.join(["pip", "wheel", "--no-deps", "-w", str(directory), str(ROOT)])
    print(f"Wrote {directory}. Students also need minispec's wheel:\n\n    {wheel_command}")


if __name__ == "__main__":
    main()
