"""Run the speed benchmarks, and write results.md, results.json and plots.

pip install ".[peers]"
python -m benchmarks [GROUP or JOB...] [--output DIR] [--quick] [--no-avx512]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from minispec.plots import new_figure, save_figure

from . import claims, functions, kernels, networks, scale, survey
from .environment import get_environment_without_avx512, get_machine_info
from .harness import Run, index_jobs

# Group name -> job name -> job function.
GROUPS = {
    "networks": index_jobs(networks.JOBS),
    "kernels": index_jobs(kernels.JOBS),
    "survey": index_jobs(survey.JOBS),
    "claims": index_jobs(claims.JOBS),
    "scale": index_jobs(scale.JOBS),
    "functions": index_jobs(functions.JOBS),
}
# Command-line name -> the job functions that it selects. A group shadows a job of the same name.
CHOICES = {name: (function,) for jobs in GROUPS.values() for name, function in jobs.items()}
CHOICES |= {group: tuple(jobs.values()) for group, jobs in GROUPS.items()}
TABLE_HEADER = "| Job | minispec | Against | Its time | Ratio | Check |\n|---|---|---|---|---|---|"


def format_number(value):
    """Format `value` to three significant figures with no exponent: 1234.5 gives "1,230"."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,g}"


def format_duration(seconds):
    """Format a duration in s, or in ms if it rounds to less than 1 s."""
    if seconds < 0.9995:
        return f"{1e3 * seconds:.3g} ms"
    return f"{format_number(seconds)} s"


def format_row(row):
    """Format a Row as a line of the Markdown table under TABLE_HEADER."""
    peer_time = ""
    ratio = ""
    if row.peer_seconds:
        peer_time = format_duration(row.peer_seconds)
        ratio = f"{format_number(row.peer_seconds / row.seconds)}×"
    cells = [row.job, format_duration(row.seconds), row.peer, peer_time, ratio, row.check]
    return "| " + " | ".join(cells) + " |"


def plot_ratios(rows, path):
    """Save a bar chart of each row's `peer_seconds / seconds` to `path`."""
    figure, ax = new_figure(size=(11, 1 + 0.24 * len(rows)))
    ratios = [row.peer_seconds / row.seconds for row in rows]
    labels = [f"{row.job} / {row.peer}".replace("`", "") for row in rows]
    colors = ["C0" if ratio >= 1 else "C3" for ratio in ratios]
    ax.barh(range(len(rows)), [ratio - 1 for ratio in ratios], left=1, color=colors)
    ax.set_yticks(range(len(rows)), labels, fontsize=7)
    ax.set(xscale="log", xlabel="Peer time / minispec time", ylim=(len(rows), -1))
    ax.axvline(1, color="k", linewidth=0.8)
    save_figure(figure, path)


def parse_arguments(argv):
    """Parse the command line. Exit with status 2 if a name is not in CHOICES."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    listing = "\n".join(f"{group}: {' '.join(jobs)}" for group, jobs in GROUPS.items())
    parser.add_argument("names", nargs="*", metavar="GROUP or JOB", help=listing)
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"))
    parser.add_argument("--quick", action="store_true", help="smoke test: small inputs, no peers")
    parser.add_argument("--no-avx512", action="store_true", help="restrict every library to AVX2")
    arguments = parser.parse_args(argv)
    unknown_names = set(arguments.names) - set(CHOICES)
    if unknown_names:
        parser.error(f"no such group or job: {', '.join(sorted(unknown_names))}")
    return arguments


def run_without_avx512(arguments):
    """Run the selected benchmarks in a subprocess whose libraries load with AVX-512 disabled."""
    command = [sys.executable, "-m", "benchmarks", *arguments.names, "--output", arguments.output]
    if arguments.quick:
        command.append("--quick")
    subprocess.run(command, env=get_environment_without_avx512(), check=True)


def run_benchmarks(names, quick, output_directory):
    """Run the named groups and jobs in this process, print each row, and write the results."""
    job_functions = [function for name in names for function in CHOICES[name]]
    output_directory.mkdir(parents=True, exist_ok=True)
    machine_info = get_machine_info()
    rows = []
    lines = [", ".join(f"{key}: {value}" for key, value in machine_info.items()), "", TABLE_HEADER]
    print(*lines, sep="\n")
    with tempfile.TemporaryDirectory() as temporary_directory:
        run = Run(quick, output_directory, Path(temporary_directory))
        for function in job_functions:
            for row in function(run):
                rows.append(row)
                lines.append(format_row(row))
                print(lines[-1], flush=True)
    skipped_peers = sorted(run.skipped_peers)
    if skipped_peers:
        lines.append(f"\nSkipped, because they are not installed: {', '.join(skipped_peers)}")
        print(lines[-1])
    (output_directory / "results.md").write_text("\n".join(lines) + "\n")
    results = {
        "machine": machine_info,
        "quick": quick,
        "skipped_peers": skipped_peers,
        "rows": [asdict(row) for row in rows],
    }
    (output_directory / "results.json").write_text(json.dumps(results, indent=1))
    rows_with_peer = [row for row in rows if row.peer_seconds]
    if rows_with_peer:
        plot_ratios(rows_with_peer, output_directory / "ratios.png")


def main(argv=None):
    arguments = parse_arguments(argv)
    if arguments.no_avx512:
        run_without_avx512(arguments)
    else:
        run_benchmarks(arguments.names or list(GROUPS), arguments.quick, arguments.output)


if __name__ == "__main__":
    main()
