"""The examples in docs/projects.md that extend the checkout. test_docs.py runs the others."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from checking import MismatchError, RecordingProxy

import benchmarks.__main__ as benchmarks
from minispec.learn import metrics

PAGE = Path(__file__).parents[1] / "docs/projects.md"


def load_example_function(name):
    """Execute the page's code block that defines the function `name`, and return the function."""
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.M | re.S)
    [block] = [block for block in blocks if f"def {name}(" in block]
    namespace = {}
    exec(block, namespace)
    return namespace[name]


def test_example_property_test_passes_for_package_and_fails_for_mutant():
    property_test = load_example_function("test_sigma_68_is_shift_invariant")
    property_test(RecordingProxy(metrics))
    mutant = SimpleNamespace(sigma_68=lambda residuals: np.percentile(np.abs(residuals), 68))
    with pytest.raises(MismatchError, match="with 5 added"):
        property_test(RecordingProxy(mutant))


def test_example_benchmark_writes_its_row(tmp_path, monkeypatch):
    monkeypatch.setitem(benchmarks.CHOICES, "pca_by_svd", [load_example_function("pca_by_svd")])
    benchmarks.main(["pca_by_svd", "--quick", "--output", str(tmp_path)])
    [row] = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert row["peer"] == "NumPy's SVD"
    assert row["check"].startswith("eigenvalues")
