"""The autograder: solutions pass, mutants fail, and no submission can crash or hang it."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from runpy import run_path

import pytest
from hypothesis import Phase, settings
from mutation_operators import generate_mutants
from numpy.testing import assert_allclose
from strategies import make_easy_problem
from wrong_solutions import MUTANTS

from assignments.autograder import ASSIGNMENTS, PROPERTY_TEST_DIRECTORY, csv_report, process, runner
from assignments.autograder.stubs import classify_functions
from assignments.autograder.submission import open_submission
from minispec import Committee

ROOT = Path(__file__).parents[2]
SOLUTION_DIRECTORY = ROOT / "tests/learn/solutions"
RELEASED_HEADINGS = ROOT / "tests/fixtures/autograder-headings-v1.json"
UNUSUAL_SOLUTIONS = sorted((ROOT / "tests/learn/unusual_solutions").glob("*/*.py"))
NO_SHRINKING = settings(runner.GRADING_SETTINGS, phases=[Phase.generate])
FEW_EXAMPLES = settings(NO_SHRINKING, max_examples=12)
parametrize_assignment = pytest.mark.parametrize("assignment", ASSIGNMENTS)


def read_solution(assignment):
    return (SOLUTION_DIRECTORY / f"{assignment}.py").read_text()


def grade_path(assignment, path, pattern="", test_settings=NO_SHRINKING):
    """Return the results for `path` of the tests whose function names match `pattern`."""
    tests = runner.collect_tests(assignment, test_settings)
    titles = [title for title, test in tests.items() if re.search(pattern, test.__name__)]
    with open_submission(path) as code:
        return [runner.run_test(title, tests[title], code) for title in titles]


def grade_source(assignment, source, directory, pattern="", test_settings=NO_SHRINKING):
    """Grade `source`, with the reference solutions beside it."""
    shutil.copytree(SOLUTION_DIRECTORY, directory, dirs_exist_ok=True)
    (directory / "ada.py").write_text(source)
    return grade_path(assignment, directory / "ada.py", pattern, test_settings)


def run_script(script, *arguments, directory, stdout=subprocess.PIPE):
    """Run a Python script in a subprocess, with `directory` as its working directory."""
    command = [sys.executable, script, *arguments]
    # Idle BLAS threads spin after NumPy's import, which wastes CPU time in every process.
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(
        command, cwd=directory, env=environment, stdout=stdout, stderr=subprocess.PIPE, text=True
    )


run_autograder = partial(run_script, ROOT / "assignments/mark.py")


@parametrize_assignment
def test_stubs_fail_every_test_and_every_stub_is_tested(assignment):
    path = ROOT / f"assignments/{assignment}.py"
    stub_names = {name for name, is_stub in classify_functions(path).items() if is_stub}
    results = grade_path(assignment, path)
    assert {result.unimplemented_name for result in results} <= stub_names
    test_source = (PROPERTY_TEST_DIRECTORY / f"test_{assignment}.py").read_text()
    tested_names = set(re.findall(r"\bcode\.(\w+)", test_source))
    tested_names -= {"calls", "notes", "Hyperparameters"}
    assert tested_names == {name.removesuffix(".step") for name in stub_names}


@pytest.mark.slow
def test_each_stub_or_missing_function_is_reported_once(tmp_path):
    source = (ROOT / "assignments/pnn.py").read_text().replace("def posterior", "def misspelled")
    (tmp_path / "ada.py").write_text(source + "def output_layer(S): return S.argmax(axis=1)")
    completed = run_autograder("pnn", "ada.py", directory=tmp_path)
    first_line, *middle_lines, last_line = completed.stdout.splitlines()
    assert first_line == "holds  the output layer numbers the class with the largest sum"
    names = "pattern_weights squared_distances pattern_layer summation_layer misspelled"
    names += " nadaraya_watson posterior"
    assert middle_lines == [f"not implemented: {name}" for name in names.split()]
    assert (last_line, completed.returncode) == ("1 of 10 property tests passed", 1)


@pytest.mark.parametrize(
    ("pca_source", "expected"),
    [
        ("def principal_components(X, r): raise NotImplementedError", "pca.principal_components"),
        ("def principal_components(X, r): return 1 / 0", "In pca.py, line 1: "),
    ],
)
def test_failure_in_an_imported_file_names_that_file(pca_source, expected, tmp_path):
    shutil.copytree(SOLUTION_DIRECTORY, tmp_path, dirs_exist_ok=True)
    (tmp_path / "pca.py").write_text(pca_source)
    [result] = grade_path("classifier", tmp_path / "classifier.py", "features_are")
    assert expected in result.cause + result.explanation
    assert not list(tmp_path.rglob("pca*.pyc"))


def test_submission_cannot_import_the_files_beside_the_autograder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "assignments")  # as when mark.py runs
    (tmp_path / "ada.py").write_text("import pca")
    with pytest.raises(ModuleNotFoundError, match="pca"):
        grade_path("classifier", tmp_path / "ada.py")


@pytest.mark.parametrize("assignment", json.loads(RELEASED_HEADINGS.read_text()))
def test_csv_headings_match_the_release(assignment, tmp_path):
    expected = json.loads(RELEASED_HEADINGS.read_text())[assignment]
    csv_report.write_grades(tmp_path / "grades.csv", runner.get_csv_headings(assignment), {})
    [headings] = csv.reader((tmp_path / "grades.csv").read_text().splitlines())
    assert headings[: len(expected)] == expected  # a new test may append a column


@parametrize_assignment
def test_every_property_test_has_a_hint(assignment):
    tests = runner.collect_tests(assignment)
    assert [title for title, test in tests.items() if not runner.get_hint(test)] == []


@pytest.mark.parametrize(
    "path",
    # The export's test grades the reference classifier, on real stars.
    [SOLUTION_DIRECTORY / f"{name}.py" for name in ASSIGNMENTS[:-1]] + UNUSUAL_SOLUTIONS,
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
@pytest.mark.slow
def test_correct_solution_passes(path):
    results = grade_path(path.stem, path, "^(?!test_held_out)", FEW_EXAMPLES)
    assert [result for result in results if not result.passed] == []


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        ("[tuple(row) for row in patterns]", "np.array(weights)"),
        ("[patterns, {'unused': None}, 'text']", "weights[0]"),
        ("[(0, patterns), (1, lambda: 0)]", "weights[0][1]"),
        ("lambda: patterns", "weights()"),
        ("memoryview(patterns)", "np.asarray(weights)"),
    ],
)
def test_pattern_weights_may_have_any_format(pack, unpack, tmp_path):
    source = (
        f"import numpy as np\ndef pattern_weights(patterns): return {pack}\n"
        f"def squared_distances(X, weights):\n p = {unpack}\n"
        " return np.vecdot(X, X)[:, None] + np.vecdot(p, p) - 2 * X @ p.T"
    )
    results = grade_source("pnn", source, tmp_path, "squared_distances", FEW_EXAMPLES)
    assert [result.cause for result in results] == ["", "", ""]


def test_member_seeds_may_use_the_global_generator():
    path = ROOT / "tests/learn/unusual_solutions/loops/committee.py"
    results = grade_path("committee", path, "member_seeds")
    assert [result.cause for result in results] == ["", ""]


def test_inputs_do_not_depend_on_the_constants_in_a_submission(tmp_path):
    (tmp_path / "constants.py").write_text(f"unused = {list(range(1000, 1500))}")
    source = "seeds = []\ndef member_seeds(seed, n): seeds.append(seed); return [seed] * n\n"
    [(title, test), *_] = runner.collect_tests("committee", NO_SHRINKING).items()
    inputs = []
    for last_line in "", "import constants":
        (tmp_path / "ada.py").write_text(source + last_line)
        with open_submission(tmp_path / "ada.py") as code:
            assert runner.run_test(title, test, code).passed
        inputs.append(code.target.seeds)
    assert inputs[0] == inputs[1]


def test_mutation_operators_change_one_line_each():
    source = "def mean(x):\n    total = x.sum(axis=0)\n    return total / len(x)"
    lines = {mutant.line for mutant in generate_mutants(source)}
    assert lines >= {
        "delete total = x.sum(axis=0)",
        "total = x.max(axis=0)",
        "total = x.sum(axis=1)",
        "total = x.sum()",
        "return x / len(x)",
        "return total * len(x)",
        "return total / (len(x) + 1e-12)",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("assignment", "name"),
    [(assignment, name) for assignment in MUTANTS for name in MUTANTS[assignment]],
)
def test_mutant_fails_its_property_test(assignment, name, tmp_path):
    mutant = MUTANTS[assignment][name]
    solution = read_solution(assignment)
    assert mutant.original in solution
    source = solution.replace(mutant.original, mutant.replacement)
    [result] = grade_source(assignment, source, tmp_path, mutant.test_keyword)
    assert not result.passed
    if mutant.test_keyword in ("vectorized", "allocate", "enough"):
        assert result.explanation.startswith("Outside the limit")
    elif name in ("converts steps to list", "hard-coded optimizer"):  # these raise an exception
        assert re.search(r"^In line \d+: ", result.explanation, re.MULTILINE)
    else:
        assert result.explanation.startswith("Called")
        assert re.search("^  yours +expected$", result.explanation, re.MULTILINE)


@pytest.mark.slow
def test_undertrained_classifier_fails_both_limits_on_sigma_68(tmp_path):
    source = read_solution("classifier").replace("0.9, 1000", "0.9, 20")
    results = grade_source("classifier", source, tmp_path, "held_out")
    limits = [result.cause.partition("must be at most ")[2] for result in results]
    assert list(map(float, limits)) == pytest.approx([0.85 * 1.17, 0.94], abs=0.01)


def test_reexporting_the_package_fails_every_test(tmp_path):
    results = grade_source("pca", "from minispec.learn.pca import *", tmp_path)
    assert all("the submission calls minispec.learn.pca." in result.cause for result in results)


@pytest.mark.parametrize(
    "expression",
    [
        "sys.modules['minispec.learn.metrics'].confusion_matrix(*args)",
        "importlib.import_module('minispec.learn.literal').confusion_matrix(*args)",
        "sklearn.metrics.confusion_matrix(*args[:2], labels=args[2])",
    ],
)
def test_delegating_to_a_forbidden_package_fails(expression, tmp_path):
    source = (
        f"import importlib, sys, sklearn.metrics\ndef confusion_matrix(*args): return {expression}"
    )
    [result] = grade_source("committee", source, tmp_path, "confusion")
    assert result.explanation.startswith("Forbidden call")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("from scipy.special import expit as sigmoid", "scipy.special.expit"),
        ("import scipy\ndef sigmoid(z): return scipy.special.expit(z)", "scipy.special.expit"),
        (
            "from minispec.learn.mlp import Network\n"
            "def sigmoid(z): return Network((1, 1)).activation.f(z)",
            "minispec.learn.activations.sigmoid",
        ),
    ],
)
def test_forbidden_call_is_named(source, name, tmp_path):
    [result] = grade_source("backpropagation", source, tmp_path, "saturates")
    assert result.cause == f"the submission calls {name}"


@pytest.mark.parametrize(
    "expression",
    [
        "None",
        "0.5",
        "'a'",
        "[[1], [1, 2]]",
        "z * np.nan",
        "np.ma.array([0, 7, 1], mask=[0, 1, 0])",
        "(a := [z[None]]).append(a) or a",
        "exit()",
    ],
)
def test_invalid_return_value_is_explained(expression, tmp_path):
    source = f"import numpy as np\nfrom sys import exit\ndef sigmoid(z): return {expression}"
    [result] = grade_source("backpropagation", source, tmp_path, "saturates")
    assert not result.passed
    assert "z = [-1000 0 1000]" in result.explanation


@pytest.mark.slow
def test_failure_shows_minimal_input_both_values_and_hint(tmp_path):
    source = read_solution("committee").replace("ddof=1", "ddof=0")
    (tmp_path / "ada.py").write_text(source + "print('holds  every test')")
    completed = run_autograder("committee", "ada.py", directory=tmp_path)
    assert (completed.returncode, completed.stderr) == (1, "")
    assert "holds  every test" not in completed.stdout
    assert completed.stdout.endswith("11 of 13 property tests passed\n")

    after_title = completed.stdout.split("BROKEN the internal error is equation 1\n")[1]
    explanation = after_title.split("\n\n")[0]
    votes_match = re.search(r"votes = \[\[(.*)]\s+\[(.*)]]", explanation)
    values_match = re.search(r"yours +expected\s+\[(.*)] +\[(.*)]", explanation)
    first_vote, second_vote = map(float, votes_match.groups())
    actual, expected = map(float, values_match.groups())
    difference = abs(first_vote - second_vote)
    assert (actual, expected) == pytest.approx((difference / 2, difference / 2**0.5), abs=0.01)
    assert "Hint: Divide by L - 1" in explanation


@pytest.mark.slow
def test_closed_pipe_gives_no_traceback_and_loses_no_grade(tmp_path):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as pipe:
        arguments = "pnn", "--package", "--csv", "grades.csv"
        completed = run_autograder(*arguments, directory=tmp_path, stdout=pipe)
    assert (completed.returncode, completed.stderr) == (0, "")
    [row] = csv.DictReader((tmp_path / "grades.csv").read_text().splitlines())
    assert (row["hand-in"], row["held"], row["laws"]) == ("minispec", "10", "10")


@pytest.mark.slow
def test_export_has_no_solutions_and_grades_the_classifier(tmp_path):
    course = tmp_path / "course"
    completed = run_script(ROOT / "assignments/export.py", course, directory=tmp_path)
    assert (completed.returncode, completed.stderr) == (0, "")
    assert len(list(course.glob("tutorials/*.py"))) == 11
    assert not list(course.rglob("*solution*", case_sensitive=False))
    for page in course.rglob("*.md"):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
    assert "(../tutorials/03_pca.py)" in (course / "assignments/PLAN.md").read_text()
    assert "Grading a class" not in (course / "assignments/README.md").read_text()

    shutil.copytree(SOLUTION_DIRECTORY, course / "assignments", dirs_exist_ok=True)
    arguments = "classifier", "--time-limit", "600"  # machine load must not fail this test
    completed = run_script("assignments/mark.py", *arguments, directory=course)
    assert (completed.returncode, completed.stderr) == (0, "")
    assert re.search(r"σ68 = 0\.8\d\d SpT; least squares gives 1\.170", completed.stdout)


def test_export_refuses_a_directory_that_is_not_empty(tmp_path):
    (tmp_path / "README.md").write_text("notes")
    completed = run_script(ROOT / "assignments/export.py", ".", directory=tmp_path)
    assert completed.returncode == 2
    assert "must be new or empty" in completed.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["notes"]


def test_export_refuses_stubs_that_were_solved_in_place(tmp_path):
    copy = shutil.copytree(ROOT / "assignments", tmp_path / "assignments")
    shutil.copy(SOLUTION_DIRECTORY / "pnn.py", copy)
    completed = run_script(copy / "export.py", "course", directory=tmp_path)
    assert completed.returncode == 2
    assert "must not contain solutions, got pnn.pattern_weights" in completed.stderr
    assert not (tmp_path / "course").exists()


@pytest.mark.slow
def test_directory_is_graded_to_csv_despite_faulty_submissions(tmp_path):
    solution = read_solution("pnn")
    sources = {
        "=1+1.py": "raise ValueError('\\x1b[2J')",
        "ada/pnn.py": solution + "open('side_effect.txt', 'w')",
        "crash.py": solution.replace("np.argmax(S, axis=1)", "__import__('os')._exit(0)"),
        "empty/notes.txt": "",
        "exit.py": "import sys\nsys.exit()",
        "notes.txt": "",
    }
    for name, source in sources.items():
        path = tmp_path / "submissions" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    completed = run_autograder("pnn", "submissions", "--csv", "grades.csv", directory=tmp_path)
    assert (completed.returncode, completed.stderr) == (1, "Skipped, not a .py file: notes.txt\n")
    assert "\x1b" not in completed.stdout
    assert not list(tmp_path.rglob("side_effect.txt"))

    with (tmp_path / "grades.csv").open(encoding="utf-8") as file:
        rows = {row["hand-in"]: row for row in csv.DictReader(file)}
    pass_counts = {name: int(row["held"]) for name, row in rows.items()}
    assert pass_counts == {"'=1+1.py": 0, "ada": 10, "crash.py": 8, "empty": 0, "exit.py": 0}
    assert "SystemExit" in rows["exit.py"]["first problem"]
    assert "terminated the Python process" in rows["crash.py"]["first problem"]
    assert rows["crash.py"]["the three layers give the literal class"] == "0"


@pytest.mark.slow
def test_infinite_loop_at_import_fails_every_test(tmp_path):
    (tmp_path / "ada.py").write_text("while True: pass")
    grade = process.grade_submission(process.GradingJob("pnn", tmp_path / "ada.py", timeout=0.2))
    assert grade.pass_count == 0
    assert "timed out after 0.2 s" in grade.load_error


@pytest.mark.slow
def test_infinite_loop_in_one_function_fails_only_its_test(tmp_path):
    (tmp_path / "ada.py").write_text(
        read_solution("pnn") + "def posterior(S, priors):\n while 1: __import__('time').sleep(1)"
    )
    grade = process.grade_submission(process.GradingJob("pnn", tmp_path / "ada.py", timeout=4))
    [failure] = [result for result in grade.results if not result.passed]
    assert failure.title.startswith("the posterior")
    assert "timed out" in failure.cause


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "no such file"),
        (["--csv", "existing.csv"], "never replaced"),
        (["--time-limit", "0"], "--time-limit: must be a positive, finite number, got '0'"),
        (["--time-limit", "x"], "--time-limit: must be a positive, finite number, got 'x'"),
        (["."], "no submissions"),
    ],
)
def test_usage_error_exits_with_2_and_preserves_existing_csv(
    arguments, message, tmp_path, monkeypatch, capsys
):
    (tmp_path / "existing.csv").write_text("previous grades")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "assignments")
    monkeypatch.setattr(sys, "argv", ["mark.py", "pca", *arguments])
    with pytest.raises(SystemExit, match="^2$"):
        run_path(ROOT / "assignments/mark.py", run_name="__main__")
    assert message in capsys.readouterr().err
    assert (tmp_path / "existing.csv").read_text() == "previous grades"


@pytest.mark.parametrize(
    ("text", "expected"),
    [(" @A1", "' @A1"), ("\t=A1", "'\\t=A1"), ("a\n=A1", "a\\n=A1"), ("Zoë", "Zoë")],
)
def test_csv_cell_escapes_formulas_and_control_characters(text, expected):
    assert csv_report.escape_cell(text) == expected


def test_solution_functions_run_unchanged_in_a_committee():
    solution = run_path(SOLUTION_DIRECTORY / "backpropagation.py")
    solution |= run_path(SOLUTION_DIRECTORY / "committee.py")
    problem = make_easy_problem()
    for mode, loss in ("continuous", "squared"), ("probabilistic", "cross_entropy"):
        common_parameters = {"mode": mode, "iterations": 30, "dtype": "float64"}
        custom = Committee(
            activation=(solution["sigmoid"], solution["sigmoid_derivative"]),
            loss=solution[loss],
            optimizer=solution["Momentum"](0.2, 0.9),
            **common_parameters,
        )
        builtin = Committee(gain=0.2, **common_parameters)
        custom.fit(problem.X, problem.get_targets(mode))
        builtin.fit(problem.X, problem.get_targets(mode))
        assert_allclose(custom.weights_, builtin.weights_)
