"""Read tutorials/SOLUTIONS.md. The tests import this module too, so it must not import Sphinx."""

import re
from pathlib import Path

TODO_LINE = re.compile(r"^( *)\S.*  # TODO$", re.MULTILINE)  # group 1 is the indentation


def read_solutions(tutorial: Path) -> list[str]:
    """Return the code blocks of the section of SOLUTIONS.md for the script `tutorial`."""
    sections = tutorial.with_name("SOLUTIONS.md").read_text(encoding="utf-8").split("\n## ")
    [section] = [text for text in sections if text.startswith(tutorial.name)]
    return re.findall(r"^```python\n(.*?)\n```", section, re.MULTILINE | re.DOTALL)
