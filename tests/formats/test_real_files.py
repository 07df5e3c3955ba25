"""The real-file benchmark passes rows that match expected.csv and fails all others."""

from types import SimpleNamespace

import pytest
from formats.writers import write_linear_image, write_star

from benchmarks.real_files import main, satisfies_note, satisfies_parameter_note
from minispec import Result
from minispec.formats.batch import load_bundled_library


def make_row_result(**columns):
    return SimpleNamespace(row=lambda: columns)


@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        ("3650,7384.1,4150,air,type,G2V,3,", "ok"),
        ("3650.5,7384.1,4150,air,type,G2V,3,", "AXIS"),
        ("3650,7384.1,4150,air,type,A0V,3,", "OUTCOME"),
        (",,,,refused,,,", "OUTCOME"),
    ],
)
def test_verdict_reports_axis_and_outcome_mismatches(row, verdict, tmp_path, capsys):
    write_star(tmp_path / "star", load_bundled_library("miles").find("HD10307"), write_linear_image)
    header = "file,first_A,last_A,pixels,medium,outcome,type,tolerance,note"
    (tmp_path / "expected.csv").write_text(f"{header}\nstar,{row}\n")
    assert main([str(tmp_path)]) == (verdict != "ok")
    assert capsys.readouterr().out.startswith(verdict)


@pytest.mark.parametrize(
    ("note", "matching", "mismatching"),
    [
        ("no peculiarity", Result(type="A1 V"), Result(type="A1 V", peculiarity="Ap")),
        ("no kind of star", Result(kind="unknown"), Result(kind="carbon star")),
        ("no type, or the flag emission", Result(), Result(type="F5 V", flags=("weak_metals",))),
        (
            "no class I-III without a colon",
            Result(luminosity_class="III", mk="G8 III:"),
            Result(luminosity_class="III", mk="G8 III"),
        ),
        ("both must be found", make_row_result(secondary="DA"), make_row_result(secondary="")),
    ],
)
def test_expected_note_constrains_the_result(note, matching, mismatching):
    assert satisfies_note(matching, note)
    assert not satisfies_note(mismatching, note)


@pytest.mark.parametrize(
    ("row", "medium", "status"),
    [
        ("1,", "air", 0),
        ("2,", "air", 1),
        ("1,no type", "air", 1),
        ("1,", "vacuum", 1),
        ("1,vacuum", "air", 1),
        ("1,the error is 100", "air", 1),
        ("1,with --hdu 0", "air", 0),
        ("1,with --hdu 1", "air", 1),
    ],
)
def test_layout_mismatch_sets_the_exit_status(row, medium, status, tmp_path):
    star = load_bundled_library("miles").find("HD10307")
    write_star(tmp_path / "clean", star, write_linear_image)
    write_star(tmp_path / "other", star, write_linear_image, medium=medium)
    (tmp_path / "expected.csv").write_text(f"file,spectra,note\nclean,1,\nother,{row}\n")
    assert main([str(tmp_path)]) == status


@pytest.mark.parametrize(("error", "expected"), [(0.5, True), (0.2, False)])
def test_error_bars_must_cover_the_literature_value(error, expected):
    result = Result(feh=-2.5, feh_error=error, teff=4860, teff_error=1000 * error)
    for note in ("feh is empty or within two error bars", "Teff within two error bars"):
        row = {"note": note, "type_from": "literature: Teff 5460 K, [Fe/H] -3.1"}
        assert satisfies_parameter_note(result, row) == expected
