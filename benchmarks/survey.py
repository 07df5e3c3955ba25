"""End-to-end times of `minispec classify`, from one file to a survey."""

import csv
import io
import logging
import os
import shutil
from pathlib import Path
from unittest import mock

import numpy as np

import minispec

from .conditions import make_heterogeneous_spectra
from .harness import Job, Row, agree, run_minispec, run_python
from .samples import load_typed_stars, make_noisy_flux

# Scripts for `python -c`. The first runs the CLI from a copy of the package in sys.argv[1].
RUN_PACKAGE_COPY_SCRIPT = """
import sys
sys.path.insert(0, sys.argv[1])
from minispec.cli import main
main(sys.argv[2:])
"""
OPEN_WITH_ASTROPY_SCRIPT = """
import pathlib, sys
from astropy.io import fits
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    with fits.open(path) as hdus:
        flux = hdus[1].data["flux"].copy()
        wavelength = 10 ** hdus[1].data["loglam"]
"""


def build_empty_sdss_hdus(loglam):
    """Return an SDSS `spec` HDUList on `loglam` (log10 λ): a full-length header, and zero flux."""
    from astropy.io import fits

    cards = [("TELESCOP", "SDSS 2.5-M")]
    cards += [(f"CARD{i}", 0.5 * i) for i in range(130)]
    names = ("flux", "loglam", "ivar", "and_mask", "or_mask", "wdisp", "sky", "model")
    columns = [(name, ">i4" if "mask" in name else ">f4") for name in names]
    table = np.zeros(len(loglam), columns)
    table["loglam"] = loglam
    table["wdisp"] = 0.9
    return fits.HDUList([fits.PrimaryHDU(header=fits.Header(cards)), fits.BinTableHDU(table)])


def write_survey(directory, file_count, snr_range):
    """Write `file_count` noisy spectra as SDSS FITS files in `directory`, and return it."""
    directory.mkdir(exist_ok=True)
    loglam = (3.58 + 1e-4 * np.arange(3850)).astype(np.float32)
    dummy_flux = np.ones(len(loglam))
    air_wavelength = minispec.Spectrum(10**loglam, dummy_flux, medium="vacuum").air_wavelength
    hdus = build_empty_sdss_hdus(loglam)
    for i, flux in enumerate(make_noisy_flux(file_count, air_wavelength, snr_range)):
        hdus[1].data["flux"] = np.nan_to_num(flux)
        hdus[1].data["ivar"] = np.where(np.isfinite(flux), 900, 0)
        hdus.writeto(directory / f"spec-{i:05}.fits", overwrite=True)
    return directory


def write_text_spectrum(path, spectrum):
    """Write a spectrum to `path` as wavelength and flux columns."""
    np.savetxt(path, np.column_stack([spectrum.wavelength, spectrum.flux]), "%.4f")


def parse_spt_column(output):
    """Return the `spt` column of the CLI's CSV `output` (bytes), with 0 for a withheld type."""
    rows = csv.DictReader(io.StringIO(output.decode()))
    return [float(row["spt"] or 0) for row in rows]


def benchmark_text_files(run):
    """Time one text file on the first run and on later runs, then many text files."""
    # The first run uses a copy of the package, so that no earlier run has left a cache in it.
    copy_directory = run.temporary_directory / "fresh"
    shutil.copytree(Path(minispec.__file__).parent, copy_directory / "minispec")
    run_python("-m", "compileall", "-q", "-f", copy_directory)  # as pip does
    path = run.temporary_directory / "star.txt"
    write_text_spectrum(path, minispec.read_library("stelib").find("HD94247"))

    def run_package_copy():
        return run_python("-c", RUN_PACKAGE_COPY_SCRIPT, copy_directory, "classify", path)

    cold_seconds, _ = run.time_function(run_package_copy, rounds=1, warm_up=False)
    warm_seconds, _ = run.time_function(lambda: run_minispec("classify", path))
    yield Row(
        "`classify`, one text file",
        warm_seconds,
        peer="the first run after installing",
        peer_seconds=cold_seconds,
    )
    yield from time_heterogeneous_spectra(run, one_file_seconds=warm_seconds)


def time_heterogeneous_spectra(run, one_file_seconds):
    """Yield rows for spectra that all have different axes, as text files and in memory."""
    directory = run.temporary_directory / "mixed"
    directory.mkdir()
    rng = np.random.default_rng(0)
    spectra, _ = make_heterogeneous_spectra(load_typed_stars(), rng, run.size(2000, 3))
    for i, spectrum in enumerate(spectra):
        write_text_spectrum(directory / f"{i}.txt", spectrum)
    calls = {
        "`classify`, 2,000 text files": lambda: run_minispec("classify", directory),
        "`classify_many`, 2,000 spectra": lambda: minispec.classify_many(spectra),
    }
    for label, call in calls.items():
        seconds, _ = run.time_function(call, rounds=3)
        check = f"{seconds / one_file_seconds:.1f} times one file"
        yield Row(f"{label}, each with its own range, gap and noise", seconds, check=check)


def benchmark_batch_file(run):
    """Time many spectra on one wavelength axis, as a batch file and in memory."""
    spectrum_count = run.size(20_000, 20)
    wavelength = load_typed_stars().wavelength
    flux = make_noisy_flux(spectrum_count, wavelength, snr_range=(40, 150))
    library = minispec.Library(wavelength, flux, fwhm=2.5)
    path = run.temporary_directory / "batch.npz"
    minispec.write_batch(path, library)
    calls = {
        "`classify`, a batch file": lambda: run_minispec("classify", path, "--format", "csv"),
        "`classify_many`, a `Library`": lambda: minispec.classify_many(library),
    }
    for label, call in calls.items():
        seconds, _ = run.time_function(call, rounds=3)
        check = f"{spectrum_count / seconds:,.0f} a second"
        yield Row(f"{label} of 20,000 spectra", seconds, check=check)


def benchmark_large_training(run):
    """Measure the time and the peak memory of training on 50,000 spectra."""
    if run.quick:
        return
    stars = load_typed_stars()
    flux = make_noisy_flux(50_000, stars.wavelength, snr_range=(30, 150))
    types = np.resize(stars.sptype, len(flux))  # cycles through the stars, as `flux` does
    path = run.temporary_directory / "library.npz"
    minispec.write_batch(path, minispec.Library(stars.wavelength, flux, sptype=types, fwhm=2.5))
    model_path = run.temporary_directory / "large.npz"
    seconds, megabytes = run.measure_command("train", path, "--output", model_path)
    yield Row("`train`, 50,000 spectra", seconds, check=f"{megabytes / 1e3:.1f} GB at the peak")


def benchmark_fits_files(run):
    """Time a survey's FITS files in one process and by default, against astropy's reading."""
    file_count = run.size(2000, 2)
    snr_range = run.size(full=(15, 60), quick=(99, 100))
    directory = write_survey(run.temporary_directory / "survey", file_count, snr_range)

    def classify_directory(*options):
        return run_minispec("classify", directory, "--format", "csv", *options)

    calls = {
        "`--jobs 1`": lambda: classify_directory("--jobs", 1),
        "default options": classify_directory,
        "astropy": lambda: run_python("-c", OPEN_WITH_ASTROPY_SCRIPT, directory),
    }
    times, outputs = run.race(calls, rounds=3)
    serial_spt = parse_spt_column(outputs["`--jobs 1`"])
    default_spt = parse_spt_column(outputs["default options"])
    check = agree(serial_spt, default_spt, 0, "types from one process and by default")
    for name in ("`--jobs 1`", "default options"):
        label = f"`classify`, 2,000 survey FITS files, {name}"
        yield Row(label, times[name], "opening them with astropy", times["astropy"], check)
    if run.can_use_peer("distributed"):
        yield compare_dask_with_serial(run, directory)


def compare_dask_with_serial(run, directory):
    """Return the Row for classifying `directory` on a local Dask cluster and in one process."""
    from dask.distributed import Client

    def classify_directory(executor):
        return list(minispec.classify_files(directory, executor=executor))

    # Dask sets OMP_NUM_THREADS and a malloc threshold, which would slow every later benchmark.
    with (
        mock.patch.dict(os.environ),
        Client(
            n_workers=2, threads_per_worker=1, dashboard_address=None, silence_logs=logging.CRITICAL
        ) as client,
    ):
        dask = run.time_function(lambda: classify_directory(client.get_executor()), rounds=1)
    serial = run.time_function(lambda: classify_directory(None), rounds=1)
    check = agree(dask.output == serial.output, True, 0, "all columns")
    label = "`classify_files`, the same files, on a local Dask cluster of 2"
    return Row(label, dask.seconds, "one process", serial.seconds, check)


JOBS = (
    Job("first_and_later", benchmark_text_files),
    Job("batch_file", benchmark_batch_file),
    Job("fits_files", benchmark_fits_files),
    Job("large_training", benchmark_large_training),
)
