"""The benchmarks' job names, and smoke tests with small inputs, no peers and no speed assertion."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.__main__ import CHOICES, GROUPS, main

ROOT = Path(__file__).parents[1]

# Users type these names on the command line, so none may be renamed or removed.
RELEASED_JOB_NAMES = {
    "networks": ["same_steps", "rprop_steps", "time_to_error", "busy_machine"],
    "kernels": ["pnn", "pca"],
    "survey": ["first_and_later", "batch_file", "fits_files", "large_training"],
    "claims": ["papers", "literal_loops"],
    "scale": ["growth"],
    "functions": ["functions", "single_spectra", "subcommands"],
}

# Appended to a copy of benchmarks/kernels.py. It uses the imports that docs/projects.md promises.
PLAIN_JOB_SOURCE = """
def count_components(run):
    X, _ = spectra(run.size(2000, 10), 20)
    times, counts = run.race({"pca": lambda: np.size(minispec.PCA(3).fit(X).eigenvalues_)})
    yield Row("plain job", times["pca"], check=agree(counts["pca"], 3, 0, "counts"))

JOBS += (count_components,)
"""


@pytest.mark.parametrize(("group", "job_names"), RELEASED_JOB_NAMES.items())
def test_released_group_and_job_names_are_accepted(group, job_names):
    assert set(job_names) <= set(GROUPS[group])
    assert {group, *job_names} <= set(CHOICES)


@pytest.mark.slow
def test_plain_function_in_jobs_runs_under_its_own_name(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "benchmarks", tmp_path / "benchmarks")
    with (tmp_path / "benchmarks/kernels.py").open("a") as file:
        file.write(PLAIN_JOB_SOURCE)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, "-m", "benchmarks", "count_components", "--quick"]
    subprocess.run(command, cwd=tmp_path, check=True)
    [row] = json.loads((tmp_path / "benchmark-results/results.json").read_text())["rows"]
    assert (row["job"], row["check"]) == ("plain job", "counts equal")


@pytest.mark.slow
def test_all_jobs_run_and_write_results(tmp_path):
    main(["--quick", "--output", str(tmp_path)])
    results = json.loads((tmp_path / "results.json").read_text())
    assert len(results["rows"]) >= sum(map(len, GROUPS.values()))
    assert results["machine"]["numpy"]
    assert {"results.md", "ratios.png", "scale.png"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.slow
def test_job_name_selects_one_job_and_unknown_name_exits(tmp_path):
    main(["literal_loops", "--quick", "--output", str(tmp_path)])
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert {row["peer"] for row in rows} == {"the literal loops"}
    with pytest.raises(SystemExit):
        main(["loops"])


@pytest.mark.slow
def test_each_timing_claim_has_the_published_time_a_ratio_and_a_caveat(tmp_path):
    main(["papers", "--quick", "--output", str(tmp_path)])
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    claims = [row for row in rows if "paper" in row["peer"]]
    assert [row["peer_seconds"] for row in claims] == [3600, 3, 3]
    assert all("hardware" in row["check"] for row in claims)
    assert (tmp_path / "results.md").read_text().count("× |") == len(rows)
