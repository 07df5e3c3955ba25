"""Convert the plain-text mathematics of docstrings to valid reStructuredText.

The docstrings are written to be read in an editor, so they contain no escapes and no `::`.
"""

import inspect
import re

from sphinx.application import Sphinx

import minispec

# A code span, which is left as it is, or a character that would start or end inline markup.
CODE_OR_MARKUP = re.compile(r"(`[^`]*`)|(\||(?<=\w)_(?!\w))")
PAGE_PATH = re.compile(r"(?<!`)docs/\w+\.md")  # as a code span, links.py makes it a link
PARAMETER_LINE = re.compile(r"[\w*, ]+ :( |$)")
SECTION_UNDERLINE = re.compile(r"^-{3,}$", re.MULTILINE)


def convert_paragraph(paragraph: str, is_in_section: bool) -> str:
    """Make an indented paragraph a literal block, and escape the markup in any other."""
    if paragraph.startswith("    ") and not is_in_section:
        return f"::\n\n{paragraph}"
    lines = [
        line if PARAMETER_LINE.match(line) else CODE_OR_MARKUP.sub(escape_markup, line)
        for line in paragraph.split("\n")
    ]
    return PAGE_PATH.sub(r"`\g<0>`", "\n".join(lines))


def escape_markup(match: re.Match[str]) -> str:
    """Return the replacement for a match of CODE_OR_MARKUP."""
    return match[1] or f"\\{match[2]}"


def convert_docstring(
    app: Sphinx, kind: str, name: str, definition: object, options: object, lines: list[str]
) -> None:
    """Convert `lines` in place."""
    paragraphs = []
    is_in_section = False  # in a numpydoc section, indentation marks a description
    for paragraph in "\n".join(lines).split("\n\n"):
        is_in_section = is_in_section or bool(SECTION_UNDERLINE.search(paragraph))
        paragraphs.append(convert_paragraph(paragraph, is_in_section))
    lines[:] = "\n\n".join(paragraphs).split("\n")


def skip_tuple_field(
    app: Sphinx, kind: str, name: str, member: object, skip: bool, options: object
) -> bool:
    """Omit the fields of a NamedTuple, whose docstrings are only "Alias for field number 0"."""
    return skip or (inspect.getdoc(member) or "").startswith("Alias for field number")


def unwrap_predict_proba(app: Sphinx, env: object, docnames: list[str]) -> None:
    """Document `predict_proba` as a method: `require_probabilistic_mode` makes it a property."""
    for estimator in (minispec.Committee, minispec.PNN):
        getter = estimator.predict_proba.fget
        estimator.predict_proba = inspect.getclosurevars(getter).nonlocals["method"]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("autodoc-skip-member", skip_tuple_field)
    app.connect("env-before-read-docs", unwrap_predict_proba)
    app.connect("autodoc-process-docstring", convert_docstring, priority=400)  # before numpydoc
    return {"parallel_read_safe": True}
