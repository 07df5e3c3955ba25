"""Code common to both studies: library preprocessing, input validation and report files."""

import json

import numpy as np
import pytest

from minispec import InputError, Library
from minispec.formats.batch import load_bundled_library
from minispec.papers import PAPERS, reproduce
from minispec.papers.preprocessing import CommonGrid, is_continuum_normalized
from minispec.papers.report import Report, Table, format_number, write_report
from minispec.spectra.continuum import remove_continuum

SAMPLE = load_bundled_library("miles").select(
    np.flatnonzero(load_bundled_library("miles").spt > 30)[:400:20]
)


def make_library(**overrides):
    """Return a copy of SAMPLE with the `Library` arguments in `overrides` replaced."""
    arguments = {
        key: getattr(SAMPLE, key) for key in ("wavelength", "flux", "name", "sptype", "fwhm")
    }
    return Library(**arguments | overrides)


def convert_to_grid(library):
    """Return `library` on a 2 Å grid over 4000-5000 Å, and that grid."""
    grid = CommonGrid(np.arange(4000.0, 5000, 2), 4.5)
    grid.restrict_to_coverage([library])
    return grid.merge_libraries([library], "Training"), grid


@pytest.mark.parametrize("paper", PAPERS)
@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        ([SAMPLE.select(slice(3))], [], "too few"),
        ([SAMPLE], [SAMPLE], "too few"),
        ([make_library(sptype=None)], [], "no typed star"),
        ([make_library(flux=-SAMPLE.flux)], [], "no typed star"),
        ([make_library(wavelength=SAMPLE.wavelength + 5000)], [], "overlap"),
        ([make_library(flux=SAMPLE.flux * np.nan)], [], "overlap"),
    ],
)
def test_unusable_libraries_raise_input_error(paper, train, test, message, tmp_path):
    with pytest.raises(InputError, match=message):
        reproduce(paper, tmp_path, train, test)
    assert not list(tmp_path.iterdir())


def test_unknown_paper_or_file_as_output_directory_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="bazarghan-2008"):
        reproduce("bazarghan", tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write"):
        reproduce(PAPERS[0], tmp_path / "file")


def test_study_does_not_overwrite_unrelated_files(tmp_path):
    (tmp_path / "results.json").write_text("[1]")
    with pytest.raises(InputError, match="is not from a run of"):
        reproduce(PAPERS[1], tmp_path)
    assert (tmp_path / "results.json").read_text() == "[1]"


def test_conversion_is_invariant_to_radial_velocity_and_flux_unit():
    shifted_wavelength = SAMPLE.wavelength * (1 + 200 / 299_792.458)
    shifted = make_library(wavelength=shifted_wavelength, flux=SAMPLE.flux * 1e-17)
    actual, _ = convert_to_grid(shifted)
    expected, _ = convert_to_grid(SAMPLE)
    assert actual.flux * 1e17 == pytest.approx(expected.flux, rel=0.01)


def test_small_gaps_are_interpolated_and_spectra_with_large_gaps_are_excluded():
    flux = SAMPLE.flux.copy()
    flux[0, 700:720] = np.nan
    flux[1, 700:900] = 0
    library, _ = convert_to_grid(make_library(flux=flux))
    assert library.name.tolist() == np.delete(SAMPLE.name, 1).tolist()
    assert library.flux.min() > 0


def test_missing_fwhm_defaults_to_two_pixels():
    coarse = make_library(wavelength=SAMPLE.wavelength[::4], flux=SAMPLE.flux[:, ::4], fwhm=None)
    _, grid = convert_to_grid(coarse)
    assert grid.fwhm == pytest.approx(7.2)


def test_unnamed_spectra_are_the_same_star_only_if_their_flux_is_identical():
    train, grid = convert_to_grid(make_library(name=None))
    test_flux = np.vstack([SAMPLE.flux[:5], SAMPLE.flux[:4:-1] * 2])
    test, _ = convert_to_grid(make_library(name=None, flux=test_flux))
    assert len(grid.exclude_training_stars(test, train)) == len(SAMPLE) - 5


def test_continuum_normalization_is_detected_from_the_flux():
    assert not is_continuum_normalized(SAMPLE.flux)
    assert is_continuum_normalized(100 * remove_continuum(SAMPLE.wavelength, SAMPLE.flux))


def test_report_escapes_html_and_writes_strict_json(tmp_path):
    text = "<script>&"
    table = Table(text, text, [text], [[text]])
    report = Report(text, {1: np.array([np.nan, 2])}, {text: [text, table]})
    results = write_report(report, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;&amp;") == 8
    assert results == json.loads((tmp_path / "results.json").read_text()) == {"1": [None, 2]}


def test_format_number_handles_negative_zero_missing_values_and_summaries():
    values = [-0.001, None, {"mean": 1, "sd": 0.25}, {"mean": 1, "sd": np.nan}]
    assert [format_number(value) for value in values] == ["0.00", "–", "1.00\xa0±\xa00.25", "1.00"]
