"""Find which functions of a file are still stubs."""

import ast
from collections.abc import Iterator
from pathlib import Path


def classify_functions(path: Path) -> dict[str, bool]:
    """Map each function and method of the file `path` to whether it is a stub, in file order."""
    module = ast.parse(path.read_bytes())
    return {name: _is_stub(function) for name, function in _walk_functions(module)}


def _walk_functions(
    scope: ast.Module | ast.ClassDef, prefix: str = ""
) -> Iterator[tuple[str, ast.FunctionDef]]:
    """Yield the qualified name and the node of each function of `scope` and of its classes."""
    for node in scope.body:
        if isinstance(node, ast.FunctionDef):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _walk_functions(node, f"{prefix}{node.name}.")


def _is_stub(function: ast.FunctionDef) -> bool:
    """Whether the body of `function`, after any docstring, is `raise NotImplementedError`."""
    statements = function.body[1:] if ast.get_docstring(function) else function.body
    return [ast.unparse(statement) for statement in statements] == ["raise NotImplementedError"]
