"""ECSV metadata record the version, model and options that produced the table."""

import shlex

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from held_out import load_star, save_text, train_model

import minispec
from minispec.classifier.model import load_bundle
from minispec.cli import main


def classify_to_ecsv(capsys, *arguments):
    assert main(["classify", *arguments, "--format", "ecsv"]) == 0
    return capsys.readouterr().out


def test_metadata_record_the_version_and_the_bundled_model(tmp_path, capsys):
    output = classify_to_ecsv(capsys, save_text(tmp_path / "star.txt"))
    table = Table.read(output, format="ascii.ecsv")
    assert table.meta == {
        "minispec_version": minispec.__version__,
        "model": load_bundle().model.identifier,
        "options": "",
    }


@pytest.mark.parametrize("extra_options", [[], ["--header", "EXP TIME", "--indices"]])
@pytest.mark.slow
@pytest.mark.xdist_group("held_out")
def test_recorded_options_reproduce_the_table(extra_options, tmp_path, capsys):
    path = save_text(tmp_path / "star.txt")
    model_path = tmp_path / "my 'own' model.npz"
    train_model().save(model_path)
    options = [
        "--model",
        str(model_path),
        "--range",
        "3850.5:",
        "--fwhm",
        "2.6",
        "--medium",
        "vacuum",
    ]
    options += ["--mask", "4300:4380", "--mask", "5000:5100", "--unit", "Angstrom"]
    options += extra_options
    output = classify_to_ecsv(capsys, path, *options)
    metadata = Table.read(output, format="ascii.ecsv").meta
    assert metadata["model"] == train_model().identifier != load_bundle().model.identifier
    assert classify_to_ecsv(capsys, path, *shlex.split(metadata["options"])) == output


def test_hdu_and_columns_are_used_and_recorded(tmp_path, capsys):
    wavelength, flux = load_star()
    columns = {"X": wavelength, "A": flux[::-1], "B": flux, "C": np.abs(flux) / 100}
    hdus = [fits.PrimaryHDU(), *(fits.table_to_hdu(Table(columns)) for _ in range(2))]
    fits.HDUList(hdus).writeto(tmp_path / "star.fits")
    options = "--hdu 2 --wavelength-column X --flux-column B --error-column C"
    output = classify_to_ecsv(capsys, str(tmp_path / "star.fits"), *options.split())
    table = Table.read(output, format="ascii.ecsv")
    assert table.meta["options"] == options
    assert list(table["type"]) == [minispec.classify((wavelength, flux, columns["C"])).type]
