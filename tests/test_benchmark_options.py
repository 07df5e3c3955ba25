"""The --no-avx512 option of the benchmarks, and their report of missing peer packages."""

import json
import re
from pathlib import Path

import pytest

from benchmarks.__main__ import CHOICES, main
from benchmarks.harness import Row

pytestmark = pytest.mark.slow


def test_no_avx512_option_disables_avx512(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1])
    main(["literal_loops", "--quick", "--no-avx512", "--output", str(tmp_path)])
    machine = json.loads((tmp_path / "results.json").read_text())["machine"]
    assert not re.search("AVX512|X86_V4", machine["NumPy's extensions"])
    assert machine["OPENBLAS_CORETYPE"] == "Haswell"


def test_missing_peer_package_is_reported(tmp_path, monkeypatch):
    def run_job(run):
        assert not run.can_use_peer("absent_peer")
        yield Row("a job", 1.0)

    monkeypatch.setitem(CHOICES, "job", (run_job,))
    main(["job", "--output", str(tmp_path)])
    assert "not installed: absent_peer" in (tmp_path / "results.md").read_text()
