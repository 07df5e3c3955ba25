"""The remaining public functions and subcommands, each on a small input and on a large one."""

import itertools
from functools import partial

import numpy as np

import minispec
from minispec.learn import metrics
from minispec.plots import plot_result, save_figure
from minispec.spectra import coding, continuum, preparation

from .harness import Job, Row, run_minispec
from .samples import load_typed_stars, make_noisy_flux

SNR_RANGE = (50, 99)
PCA_PIXELS = slice(400, None)
GAP_WIDTH = 100  # pixels


def insert_gaps(flux):
    """Return a copy of `flux` (n, pixels) with one NaN gap per row, each after the previous one."""
    spectrum_count, pixel_count = flux.shape
    segment_of_pixel = np.arange(pixel_count) // GAP_WIDTH
    missing_segment = np.arange(spectrum_count) % (pixel_count // GAP_WIDTH)
    return np.where(segment_of_pixel == missing_segment[:, None], np.nan, flux)


def build_calls(spectrum_count, directory):
    """Return the calls to time, by name, on `spectrum_count` spectra of 4,300 pixels."""
    stars = load_typed_stars()
    wavelength = stars.wavelength
    spt = np.resize(stars.spt, spectrum_count)
    noisy_flux = make_noisy_flux(spectrum_count, wavelength, SNR_RANGE)
    flux = preparation.bridge_gaps(wavelength, noisy_flux)
    new_axis = np.arange(3800.0, 7000, 2)
    library = minispec.Library(wavelength, flux)
    batch_path = directory / f"{spectrum_count}.npz"
    pca = minispec.PCA(25).fit(make_noisy_flux(100, wavelength[PCA_PIXELS], SNR_RANGE))
    flux_with_gaps = insert_gaps(flux[:, PCA_PIXELS])
    counter = itertools.count()  # makes every type string unique, to prevent cache hits
    return {
        "smooth": lambda: preparation.smooth(wavelength, flux, 8, 2.5),
        "resample": lambda: preparation.resample(wavelength, flux, new_axis),
        "resample_spline": lambda: preparation.resample_spline(wavelength, flux, new_axis),
        "normalise_area": lambda: preparation.normalise_area(flux),
        "remove_continuum": lambda: continuum.remove_continuum(wavelength, flux),
        "PCA.reconstruction_error": lambda: pca.reconstruction_error(flux[:, PCA_PIXELS]),
        "PCA.transform_incomplete": lambda: pca.transform_incomplete(flux_with_gaps),
        "parse_type": lambda: [minispec.parse_type(f"G8/K0III+{next(counter)}") for _ in spt],
        "format_type": lambda: [minispec.format_type(value, 3) for value in spt],
        "to_code, from_code": lambda: coding.from_code(coding.to_code(spt, 3)),
        "sigma_68": lambda: metrics.sigma_68(spt),
        "write_batch": lambda: minispec.write_batch(batch_path, library),
        "read_spectra, batch": lambda: minispec.read_spectra(batch_path),
    }


def benchmark_functions(run):
    """Time each function on 5,000 spectra. `Row.check` holds its time for one spectrum."""
    single_calls = build_calls(1, run.temporary_directory)
    batch_calls = build_calls(run.size(5000, 3), run.temporary_directory)
    for name in single_calls:
        single_seconds, _ = run.time_function(single_calls[name], rounds=3)
        batch_seconds, _ = run.time_function(batch_calls[name], rounds=3)
        check = f"one: {1e3 * single_seconds:.2g} ms"
        yield Row(f"`{name}`, 5,000 spectra", batch_seconds, check=check)


def benchmark_single_spectra(run):
    """Time reading, classifying and plotting one spectrum."""
    star = load_typed_stars()[0]
    path = run.temporary_directory / "one.txt"
    for pixel_count in run.size((4_000, 400_000), (4_000,)):
        wavelength = np.linspace(3600, 7400, pixel_count)
        flux = np.interp(wavelength, star.wavelength, star.flux)
        np.savetxt(path, np.column_stack([wavelength, flux]), "%.5f")
        seconds, spectrum = run.time_function(partial(minispec.read_spectrum, path), rounds=3)
        yield Row(f"`read_spectrum`, text of {pixel_count:,} lines", seconds)
        seconds, _ = run.time_function(partial(minispec.classify, spectrum), rounds=3)
        yield Row(f"`classify`, {pixel_count:,} pixels", seconds)

    seconds, _ = run.time_function(lambda: minispec.classify(star, indices=True))
    yield Row("`classify` with `indices`", seconds)

    result = minispec.classify(star)
    plot_path = run.temporary_directory / "plot.png"
    seconds, _ = run.time_function(lambda: save_figure(plot_result(result), plot_path), rounds=3)
    yield Row("`plot_result`, saved", seconds)


def benchmark_subcommands(run):
    """Time each subcommand once, in a subprocess. A smoke test runs only --help."""
    model_path = run.temporary_directory / "miles.npz"
    commands = {
        "--help": ["--help"],
        "demo": ["demo"],
        "train miles": ["train", "miles", "--output", model_path],
        "evaluate stelib --model": ["evaluate", "stelib", "--model", model_path],
    }
    for paper in ("bazarghan-2008", "bailer-jones-1998"):
        output_directory = run.temporary_directory / paper
        commands[f"reproduce {paper}"] = ["reproduce", paper, "--output", output_directory]
    for name in run.size(list(commands), ["--help"]):
        call = partial(run_minispec, *commands[name])
        seconds, _ = run.time_function(call, rounds=1, warm_up=False)
        yield Row(f"`minispec {name}`", seconds)


JOBS = (
    Job("functions", benchmark_functions),
    Job("single_spectra", benchmark_single_spectra),
    Job("subcommands", benchmark_subcommands),
)
