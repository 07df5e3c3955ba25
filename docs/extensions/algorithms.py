"""Directives that include an equation, its code, its loop and its test from their source files.

A name that no longer exists is an error, so `sphinx-build -W` fails instead of showing stale code.
"""

import ast
from pathlib import Path

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from tests.equation_lines import EQUATION_NUMBER

from .equations import convert_to_latex, find_equations
from .paths import ROOT
from .source_pages import create_source_url

LEARN_DIRECTORY = ROOT / "minispec" / "learn"
PROPERTY_TEST_DIRECTORY = ROOT / "assignments" / "property_tests"


class SourceDirective(SphinxDirective):
    """A directive that reads definitions, which it names as "module" or "module.function"."""

    def find_definition(self, directory: Path, name: str) -> tuple[Path, ast.AST]:
        """Return the file and the syntax tree of `name`, whose module is in `directory`."""
        module_name, *attribute_names = name.split(".")
        path = directory / f"{module_name}.py"
        self.env.note_dependency(path)
        definition = ast.parse(path.read_text(encoding="utf-8"))
        for attribute_name in attribute_names:
            children = {getattr(child, "name", None): child for child in definition.body}
            if attribute_name not in children:
                raise self.error(f"{path.relative_to(ROOT)} does not define {name!r}")
            definition = children[attribute_name]
        return path, definition


class DocstringEquation(SourceDirective):
    """`{docstring-equation} pca R` typesets the equation R = ... of learn/pca.py's docstring."""

    required_arguments = 2
    final_argument_whitespace = True
    option_spec = {"tag": directives.unchanged_required}

    def run(self) -> list[nodes.Node]:
        name, left_side = self.arguments
        _, definition = self.find_definition(LEARN_DIRECTORY, name)
        equations = find_equations(ast.get_docstring(definition), left_side)
        if len(equations) != 1:
            raise self.error(f"expected one equation for {left_side!r} in {name}, got {equations}")
        latex = convert_to_latex(equations[0])
        if "tag" in self.options:
            latex += rf" \tag{{{self.options['tag']}}}"
        node = nodes.math_block(latex, latex, number=None, label=None)
        self.set_source_info(node)
        return [node]


class Implementation(SourceDirective):
    """`{implementation} pca.project` lists functions, their `:loop:` and their `:test:`."""

    required_arguments = 1
    final_argument_whitespace = True
    option_spec = {"loop": directives.unchanged_required, "test": directives.unchanged_required}

    def run(self) -> list[nodes.Node]:
        container = nodes.container(classes=["implementation"])
        for name in self.arguments[0].split():
            container += self.create_listing("NumPy", LEARN_DIRECTORY, name)
        for name in self.options.get("loop", "").split():
            container += self.create_listing("Literal loop", LEARN_DIRECTORY, f"literal.{name}")
        for name in self.options["test"].split():
            container += self.create_listing("Property test", PROPERTY_TEST_DIRECTORY, name)
        return [container]

    def create_listing(self, label: str, directory: Path, name: str) -> nodes.container:
        """Return a function's code, under a caption that links to its line in the file."""
        path, function = self.find_definition(directory, name)
        lines = extract_code_lines(path, function)
        numbered_lines = [
            line_number
            for line_number, line in enumerate(lines, 1)
            if EQUATION_NUMBER.search(line.partition("  # ")[2])
        ]
        code = "\n".join(lines)
        block = nodes.literal_block(code, code, language="python")
        block["highlight_args"] = {"hl_lines": numbered_lines}
        url = create_source_url(self.env, self.env.docname, path, function.lineno)
        link = nodes.reference(text=path.relative_to(ROOT).as_posix(), refuri=url)
        caption = nodes.paragraph("", "", nodes.strong(text=label), link, classes=["listing-title"])
        return nodes.container("", caption, block, classes=["listing"])


def extract_code_lines(path: Path, function: ast.FunctionDef) -> list[str]:
    """Return the dedented lines of `function`, with its docstring cut to the summary line."""
    lines = path.read_text(encoding="utf-8").splitlines()
    first_line_number = min(node.lineno for node in [function, *function.decorator_list])
    line_numbers = range(first_line_number, function.end_lineno + 1)
    docstring = function.body[0]
    if ast.get_docstring(function) and docstring.end_lineno > docstring.lineno:
        lines[docstring.lineno - 1] += '"""'
        omitted = range(docstring.lineno + 1, docstring.end_lineno + 1)
        line_numbers = [number for number in line_numbers if number not in omitted]
    return [lines[number - 1][function.col_offset :] for number in line_numbers]


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("docstring-equation", DocstringEquation)
    app.add_directive("implementation", Implementation)
    return {"parallel_read_safe": True}
