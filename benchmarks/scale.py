"""Time and peak memory as each problem size grows to ten times its baseline. Writes scale.png."""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

import minispec
from minispec.plots import new_figure, save_figure

from .harness import Job, Row, measure_peak_memory
from .samples import load_typed_stars, make_noisy_flux, make_pca_coefficients, spectra
from .survey import write_survey

SCALE_FACTORS = (0.1, 0.3, 1, 3, 10)  # multiples of the baseline size


class Sweep(NamedTuple):
    """A workload and the one size parameter that is varied."""

    label: str
    parameter: str
    baseline_size: int
    prepare_workload: Callable  # takes a size, and returns the input of `measure_workload`


class Curve(NamedTuple):
    """A sweep's time and peak memory at each size. The field names are the keys in scale.json."""

    size: list[int]
    seconds: list[float]
    megabytes: list[float]


def prepare_pca(sample_count=5144, pixel_count=820):
    flux, _ = spectra(sample_count, pixel_count)
    X = flux.astype(np.float32)
    return lambda: minispec.PCA(min(25, pixel_count)).fit(X)


def prepare_committee(sample_count=2500, member_count=10):
    X, spt = make_pca_coefficients(max(sample_count, 60), 50)  # 50 components need > 50 spectra
    return lambda: minispec.Committee(members=member_count, iterations=100).fit(X, spt)


def prepare_pnn(pattern_count):
    coefficients, spt = make_pca_coefficients(5000 + pattern_count, 26)
    X = coefficients[:5000]
    patterns = coefficients[5000:]
    pattern_spt = spt[5000:]
    return lambda: minispec.PNN(sigma=0.3).fit(patterns, pattern_spt.round()).predict(X)


def prepare_classify_many(spectrum_count):
    wavelength = load_typed_stars().wavelength[::2]
    distinct_flux = make_noisy_flux(min(spectrum_count, 2000), wavelength, (60, 150))
    flux = np.resize(distinct_flux, (spectrum_count, len(wavelength)))  # repeats the rows
    library = minispec.Library(wavelength, flux, fwhm=3)
    return lambda: minispec.classify_many(library)


def prepare_fits_directory(parent_directory, file_count):
    """Return a new directory of `file_count` hard links to 20 distinct FITS files."""
    originals = sorted(write_survey(parent_directory / "scale", 20, (60, 100)).iterdir())
    directory = Path(tempfile.mkdtemp(dir=parent_directory))
    for index, path in zip(range(file_count), cycle(originals)):
        (directory / f"{index}.fits").hardlink_to(path)
    return directory


def build_sweeps(run):
    """Return the sweeps to measure. A smoke test omits those of the whole classifier."""
    sweeps = [
        Sweep("PCA", "spectra", 5144, lambda n: prepare_pca(sample_count=n)),
        Sweep("PCA", "pixels", 820, lambda n: prepare_pca(pixel_count=n)),
        Sweep("Committee, 100 steps", "spectra", 2500, lambda n: prepare_committee(sample_count=n)),
        Sweep("Committee, 100 steps", "members", 10, lambda n: prepare_committee(member_count=n)),
        Sweep("PNN, 5,000 spectra", "patterns", 5000, prepare_pnn),
    ]
    if not run.quick:
        prepare_files = partial(prepare_fits_directory, run.temporary_directory)
        sweeps += [
            Sweep("classify_many", "spectra", 20_000, prepare_classify_many),
            Sweep("minispec classify", "files", 2000, prepare_files),
        ]
    return sweeps


def measure_workload(run, workload):
    """Return the time in s and the peak memory in MB of a workload.

    `workload` is a function to call, or a directory for a `minispec classify` subprocess.
    """
    if callable(workload):
        megabytes = measure_peak_memory(workload)
        seconds, _ = run.time_function(workload, rounds=1, warm_up=False)
        return seconds, megabytes
    return run.measure_command("classify", workload)


def measure_curve(run, sweep):
    """Return the Curve of a sweep at SCALE_FACTORS times its baseline size."""
    factors = run.size(SCALE_FACTORS, SCALE_FACTORS[:2])
    sizes = [round(sweep.baseline_size * factor) for factor in factors]
    measure_workload(run, sweep.prepare_workload(sizes[0]))  # warm-up: loads modules and data
    curve = Curve(sizes, seconds=[], megabytes=[])
    for size in sizes:
        seconds, megabytes = measure_workload(run, sweep.prepare_workload(size))
        curve.seconds.append(seconds)
        curve.megabytes.append(megabytes)
    return curve


def summarize_curve(title, curve):
    """Return the Row with the time and memory at the largest size, relative to the baseline."""
    # A smoke test stops before the baseline size.
    baseline_index = min(SCALE_FACTORS.index(1), len(curve.size) - 1)
    time_ratio = curve.seconds[-1] / curve.seconds[baseline_index]
    memory_ratio = curve.megabytes[-1] / curve.megabytes[baseline_index]
    return Row(
        f"{title} from {curve.size[baseline_index]:,} to {curve.size[-1]:,}",
        curve.seconds[-1],
        check=f"time ×{time_ratio:.1f}, memory ×{memory_ratio:.1f}",
    )


def plot_curves(sweeps, curves):
    """Return a figure with one column per sweep: time in the top row, memory in the bottom row."""
    figure, axes = new_figure(2, len(sweeps), size=(2.3 * len(sweeps), 5), sharex="col")
    for sweep, curve, (time_ax, memory_ax) in zip(sweeps, curves, axes.T):
        linear_seconds = curve.seconds[-1] * np.divide(curve.size, curve.size[-1])
        time_ax.loglog(curve.size, curve.seconds, ".-", label="measured")
        time_ax.loglog(curve.size, linear_seconds, ":k", label="in proportion")
        time_ax.set_title(sweep.label, fontsize=9)
        memory_ax.semilogx(curve.size, curve.megabytes, ".-")
        memory_ax.set(xlabel=sweep.parameter, ylim=(0, 1.1 * max(curve.megabytes)))
    axes[0, 0].set_ylabel("Time (s)")
    axes[1, 0].set_ylabel("Peak memory (MB)")
    axes[0, 0].legend(fontsize=8)
    return figure


def benchmark_scaling(run):
    """Yield a Row for each sweep, then write scale.png and scale.json."""
    sweeps = build_sweeps(run)
    curves = {}
    for sweep in sweeps:
        title = f"{sweep.label}: {sweep.parameter}"
        curves[title] = measure_curve(run, sweep)
        yield summarize_curve(title, curves[title])
    save_figure(plot_curves(sweeps, curves.values()), run.output_directory / "scale.png")
    measurements = {title: curve._asdict() for title, curve in curves.items()}
    (run.output_directory / "scale.json").write_text(json.dumps(measurements, indent=1))


JOBS = (Job("growth", benchmark_scaling),)
