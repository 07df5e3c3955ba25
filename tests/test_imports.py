"""The package's import rules: layer order, no cycles, allowed dependencies and lazy loading."""

import ast
import shutil
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest
from held_out import save_text

import minispec

PACKAGE = Path(minispec.__file__).parent
LAYERS = ["learn", "spectra", "formats", "classifier", "plots", "papers", "cli"]
ALGORITHM_MODULES = """pca mlp activations losses optimizers stopping kernels committee pnn literal
    arrays operands loss_check input_gradients""".split()  # noqa: SIM905


def iter_imports(directory):
    """Yield (file, outermost enclosing function or None, parts of the dotted name) per import."""
    for path in sorted(directory.rglob("*.py")):
        file = path.relative_to(PACKAGE)
        for node, function in iter_import_nodes(ast.parse(path.read_text())):
            for alias in node.names:
                name = alias.name
                if isinstance(node, ast.ImportFrom):
                    source = "." * node.level + (node.module or "")
                    package = ".".join(("minispec", *file.parent.parts))
                    name = f"{resolve_name(source, package)}.{name}"
                yield file, function, name.split(".")


def iter_import_nodes(node, function=None):
    """Yield (import statement, outermost enclosing function or None) for an AST `node`."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node, function
    if isinstance(node, ast.FunctionDef):
        function = function or node.name
    for child in ast.iter_child_nodes(node):
        yield from iter_import_nodes(child, function)


def to_module_name(file):
    """Convert a path relative to PACKAGE to a dotted name; an `__init__.py` names its package."""
    return ".".join(("minispec", *file.with_suffix("").parts)).removesuffix(".__init__")


def build_import_graph():
    """Map each module of the package to those that it imports, lazily or in a function too.

    `from package import submodule` depends on the submodule alone, so an `__init__` that
    re-exports its submodules forms a cycle only if one of them imports a name from it.
    """
    graph = {to_module_name(path.relative_to(PACKAGE)): set() for path in PACKAGE.rglob("*.py")}
    for file, _, name_parts in iter_imports(PACKAGE):
        name = ".".join(name_parts)
        imported_module = name if name in graph else name.rpartition(".")[0]
        if imported_module in graph:
            graph[to_module_name(file)].add(imported_module)
    return graph


def run_python(code, directory):
    """Run `code` in a new interpreter, and return its standard output split at whitespace."""
    command = [sys.executable, "-c", code]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


def test_no_layer_imports_a_higher_layer():
    edges = {
        (file.with_suffix("").parts[0], module[1])
        for file, _, module in iter_imports(PACKAGE)
        if module[0] == "minispec" and module[1:]
    }
    assert ("spectra", "learn") in edges
    layer_edges = [edge for edge in edges if set(edge) <= set(LAYERS)]
    upward_edges = [
        (importer, imported)
        for importer, imported in layer_edges
        if LAYERS.index(importer) < LAYERS.index(imported)
    ]
    assert upward_edges == []


def test_modules_have_no_import_cycle():
    graph = build_import_graph()
    assert "minispec.plots.figure" in graph["minispec.plots.canvas"]  # a lazy import
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = reversed(error.args[1])  # graphlib lists each module before its importer
        pytest.fail(f"import cycle: {' -> '.join(cycle)}")


def test_algorithm_modules_import_only_numpy_the_standard_library_and_each_other():
    for file, _, module in iter_imports(PACKAGE / "learn"):
        if file.stem in ALGORITHM_MODULES and file.parent.name == "learn":
            is_algorithm = module[:2] == ["minispec", "learn"] and module[2] in ALGORITHM_MODULES
            assert is_algorithm or module[0] in {"numpy", *sys.stdlib_module_names}, (file, module)


def test_package_imports_only_its_declared_dependencies():
    imported = {
        module[0] for _, function, module in iter_imports(PACKAGE) if function != "__sklearn_tags__"
    }
    allowed = {"minispec", "numpy", "matplotlib", "astropy", "threadpoolctl"}
    assert imported - sys.stdlib_module_names <= allowed


def test_only_parallel_imports_threadpoolctl():
    importers = {
        str(file) for file, _, module in iter_imports(PACKAGE) if module[0] == "threadpoolctl"
    }
    assert importers == {"parallel.py"}


def test_algorithm_modules_run_outside_the_package(tmp_path):
    (tmp_path / "standalone").mkdir()
    for name in ALGORITHM_MODULES:
        shutil.copy(PACKAGE / "learn" / f"{name}.py", tmp_path / "standalone")
    code = """
import sys, textwrap
sys.modules.update(minispec=None, threadpoolctl=None)  # importing these now fails
from standalone import committee, literal, mlp, pca, pnn
from standalone.mlp import *
X = np.linspace(-1, 1, 20)[:, None]
T = X / 2
exec(textwrap.dedent(mlp.__doc__.split("\\n\\n")[-1]))  # the example in mlp.py's docstring
print(np.abs(committee.mean_vote(predictions) - T.T).max() < 0.05)
"""
    assert run_python(code, tmp_path) == ["True"]


def test_estimators_run_without_scikit_learn():
    code = """
import sys
sys.modules.update(sklearn=None, scipy=None)
from minispec import PCA, PNN, Committee
X = PCA(1).fit_transform([[0, 0], [1, 1], [8, 8], [9, 9]])
for model in PNN(), Committee(mode="probabilistic", iterations=200):
    try:
        model.predict(X)
    except ValueError:
        print("".join(model.fit(X, list("aabb")).predict(X)))
"""
    assert run_python(code, PACKAGE.parent) == ["aabb", "aabb"]


def test_classifying_text_does_not_load_astropy(tmp_path):
    code = f"""
import sys, numpy, minispec
star = minispec.read_library("miles")[0]
path = {str(tmp_path / "star.txt")!r}
cards = "RA = 10.5\\nDEC = -3\\nDATE-OBS = 2024-05-06"
numpy.savetxt(path, numpy.column_stack([star.wavelength, star.flux]), header=cards)
result = minispec.classify(path)
print(result.ra, result.date_obs, "astropy" in sys.modules)
"""
    assert run_python(code, PACKAGE.parent) == ["10.5", "2024-05-06", "False"]


def test_generic_readers_import_no_specific_survey():
    for file, _, module in iter_imports(PACKAGE):
        if "surveys" not in file.parts and module[:3] == ["minispec", "formats", "surveys"]:
            assert module[3] in ("load_surveys", "identify_surveys"), file


def get_modules_loaded_by_command(arguments):
    code = f"""
import contextlib, io, sys
from minispec.cli import main
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
    main({list(map(str, arguments))!r})
print(*sys.modules)
"""
    return run_python(code, PACKAGE.parent)


def test_help_does_not_import_numpy():
    loaded = get_modules_loaded_by_command(["--help"])
    assert "minispec.cli.arguments" in loaded
    assert "numpy" not in loaded


@pytest.mark.slow
def test_classify_imports_matplotlib_only_to_plot(tmp_path):
    arguments = ["classify", save_text(tmp_path / "star.txt")]
    loaded = get_modules_loaded_by_command(arguments)
    assert "minispec.classifier.pipeline" in loaded
    assert not {"matplotlib", "minispec.classifier.training"} & set(loaded)
    assert "matplotlib" in get_modules_loaded_by_command([*arguments, "--plot", tmp_path / "plots"])


def test_importing_minispec_loads_no_matplotlib_astropy_scipy_or_sklearn():
    loaded = run_python("import sys, minispec; print(*sys.modules)", PACKAGE.parent)
    assert "minispec" in loaded
    assert not {"matplotlib", "astropy", "scipy", "sklearn"} & set(loaded)
