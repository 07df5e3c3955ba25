"""Generate mutants of Python source code: copies with one small change each."""

import ast
import re
from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

EPSILONS = (1e-8, 1e-12, 1e-30)
BINARY_OPERATORS = {
    ast.Add: (ast.Sub, ast.Mult),
    ast.Sub: (ast.Add, ast.Div),
    ast.Mult: (ast.Div, ast.Add, ast.MatMult),
    ast.Div: (ast.Mult, ast.FloorDiv),
    ast.Pow: (ast.Mult,),
    ast.MatMult: (ast.Mult,),
    ast.BitAnd: (ast.BitOr,),
}
COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
# Each name of a group is replaced with each of the others.
CONFUSABLE_NAMES = (
    ("sum", "mean", "max", "min", "cumsum", "nansum"),
    ("mean", "median", "std", "var"),
    ("argmax", "argmin", "max"),
    ("maximum", "minimum"),
    ("exp", "log", "sqrt", "abs", "sign", "square", "tanh"),
    ("log", "log2", "log10", "log1p"),
    ("ones", "zeros"),
    ("eigh", "eig"),
    ("percentile", "quantile"),
    ("column_stack", "vstack"),
    ("gain", "momentum"),
    ("sigmoid", "sigmoid_derivative"),
    ("sigma_68", "sigma_68_error"),
    ("mean_vote", "internal_error"),
)


class Mutant(NamedTuple):
    """The source of a mutated module, and the line that differs."""

    source: str
    function_name: str
    line: str

    @property
    def key(self):
        """An identifier that does not depend on line numbers."""
        return f"{self.function_name}: {self.line}"


def generate_mutants(source: str) -> list[Mutant]:
    """Return every distinct mutant of the bodies of the functions in `source`."""
    module = ast.parse(source)
    original = ast.unparse(module)
    mutants = {}
    for function in [node for node in ast.walk(module) if isinstance(node, ast.FunctionDef)]:
        variables = list_variables(function)
        for body in replace_in_list(function.body, variables):
            original_body, function.body = function.body, body
            mutated = ast.unparse(ast.fix_missing_locations(module))
            function.body = original_body
            if mutated != original:
                line = find_changed_line(original, mutated)
                mutants[mutated] = Mutant(mutated, function.name, line)
    return list(mutants.values())


def list_variables(function: ast.FunctionDef) -> list[str]:
    """Return the names of a function's parameters and local variables."""
    names = [argument.arg for argument in function.args.args]
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.append(node.id)
    return sorted(set(names) - {"self", "_"})


def find_changed_line(original: str, mutated: str) -> str:
    """Return the first line of `mutated` that differs, or the deleted line after "delete"."""
    for before, after in zip(original.splitlines(), mutated.splitlines()):
        if before != after:
            return f"delete {before.strip()}" if after.strip() == "pass" else after.strip()
    raise ValueError("mutated must differ from original")


def replace_in_list(nodes: list, variables: list[str]) -> Iterator[list]:
    """Yield copies of `nodes` with one mutation in one of them."""
    for index, node in enumerate(nodes):
        for replacement in replace_in_tree(node, variables):
            yield [*nodes[:index], replacement, *nodes[index + 1 :]]


def replace_in_tree(node: object, variables: list[str]) -> Iterator[ast.AST]:
    """Yield copies of `node` with one mutation, in itself or in a descendant."""
    if not isinstance(node, ast.AST):
        return
    yield from mutate_node(node, variables)
    for field, value in ast.iter_fields(node):
        replace = replace_in_list if isinstance(value, list) else replace_in_tree
        for replacement in replace(value, variables):
            yield replace_fields(node, **{field: replacement})


def mutate_node(node: ast.AST, variables: list[str]) -> Iterator[ast.AST]:
    """Yield the replacements for `node` itself."""
    if isinstance(node, ast.stmt):
        yield ast.Pass()
    match node:
        case ast.Assign(targets=[ast.Name() as target], value=ast.BinOp() as value):
            if ast.unparse(value.left) == target.id:  # x = x - y becomes x -= y
                yield ast.AugAssign(target, value.op, value.right)
        case ast.AugAssign():
            yield from (replace_fields(node, op=op()) for op in BINARY_OPERATORS[type(node.op)])
            yield ast.Assign([node.target], node.value)
        case ast.If():
            yield from (replace_fields(node, test=ast.Constant(value)) for value in (True, False))
        case ast.BinOp():
            yield from mutate_binary_operation(node)
        case ast.UnaryOp():
            yield node.operand
        case ast.Compare():
            yield from (replace_fields(node, ops=[op()]) for op in COMPARISONS)
        case ast.Call():
            yield from mutate_call(node)
        case ast.Constant(value=bool()):
            yield ast.Constant(not node.value)
        case ast.Constant(value=int() | float()):
            for value in node.value + 1, node.value - 1, 2 * node.value, 0:
                yield parse_expression(repr(value))
        case ast.Name(ctx=ast.Load()) if node.id in variables:
            yield from (ast.Name(name) for name in variables)
            yield from (parse_expression(f"{form}({node.id})") for form in ("-", "abs"))
        case ast.Attribute(ctx=ast.Load()):
            yield from (replace_fields(node, attr=name) for name in find_confusable(node.attr))
            if node.attr in ("T", "mT"):
                yield node.value
            if node.attr == "mT":
                yield replace_fields(node, attr="T")
        case ast.Subscript(ctx=ast.Load()):
            yield node.value
        case ast.Slice():
            yield from (replace_fields(node, **{field: None}) for field in node._fields)
            yield replace_fields(node, lower=node.upper, upper=node.lower)
        case ast.Tuple() | ast.List():
            yield from (replace_fields(node, elts=elts) for elts in swap_neighbors(node.elts))


def mutate_binary_operation(node: ast.BinOp) -> Iterator[ast.AST]:
    """Change the operator, drop or swap the operands, or guard a denominator with an epsilon."""
    yield from (replace_fields(node, op=op()) for op in BINARY_OPERATORS[type(node.op)])
    yield node.left
    yield node.right
    if not isinstance(node.op, ast.Add | ast.Mult | ast.BitAnd):  # these commute
        yield replace_fields(node, left=node.right, right=node.left)
    if isinstance(node.op, ast.Div) and not isinstance(node.right, ast.Constant):
        yield from (replace_fields(node, right=right) for right in add_epsilons(node.right))


def mutate_call(node: ast.Call) -> Iterator[ast.AST]:
    """Drop the call or a keyword, swap two arguments, or add an epsilon to a log's or a root's."""
    yield from (argument for argument in node.args[:1] if not isinstance(argument, ast.Starred))
    if isinstance(node.func, ast.Attribute) and ast.unparse(node.func.value) != "np":
        yield node.func.value  # x.sum() becomes x
    for keyword in node.keywords:
        others = [other for other in node.keywords if other is not keyword]
        yield replace_fields(node, keywords=others)
    yield from (replace_fields(node, args=args) for args in swap_neighbors(node.args))
    if re.fullmatch(r"np\.(log|sqrt)", ast.unparse(node.func)):
        yield from (replace_fields(node, args=[value]) for value in add_epsilons(node.args[0]))


def add_epsilons(node: ast.expr) -> Iterator[ast.expr]:
    """Yield `node` plus each of EPSILONS, and `node` with each as its lower limit."""
    for epsilon in EPSILONS:
        yield parse_expression(f"({ast.unparse(node)}) + {epsilon}")
        yield parse_expression(f"np.maximum({ast.unparse(node)}, {epsilon})")


def swap_neighbors(items: list) -> Iterator[list]:
    """Yield copies of `items` with two adjacent elements swapped."""
    for index in range(len(items) - 1):
        yield [*items[:index], items[index + 1], items[index], *items[index + 2 :]]


def find_confusable(name: str) -> list[str]:
    """Return the names that share a group of CONFUSABLE_NAMES with `name`."""
    return [other for group in CONFUSABLE_NAMES if name in group for other in group]


def parse_expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def replace_fields(node: ast.AST, **fields: object) -> ast.AST:
    """Return a shallow copy of `node` with new values of `fields`."""
    result = copy(node)
    vars(result).update(fields)
    return result
