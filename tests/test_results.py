"""The Python API for results: accepted inputs, header-derived columns and result tables."""

import pickle
import subprocess
import sys
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import Table
from formats import writers
from held_out import load_star, save_text

import minispec
from minispec.classifier.options import validate_options
from minispec.formats.cards import Cards
from minispec.formats.provenance import read_date, read_position


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ({"RA": 72.5, "DEC": -8.25}, (72.5, -8.25)),
        ({"RA": "04:50:00.0", "DEC": "-00:30:36."}, (72.5, -0.51)),
        ({"OBJCTRA": "04 50 00", "OBJCTDEC": "+08 15 00", "EQUINOX": "J2000"}, (72.5, 8.25)),
        ({"RA": (4.5, "[hours]"), "DEC": 8}, (67.5, 8)),
        ({"RA": 21.6, "DEC": 0.1, "PLUG_RA": 21.9, "PLUG_DEC": 0.3}, (21.9, 0.3)),
        ({"RA": 0.12, "DEC": -0.07, "EQUINOX": "B1950.0"}, (None, None)),
        ({"RA": "unknown", "DEC": 3}, (None, None)),
        ({"RA": -9999, "DEC": -9999}, (None, None)),
        ({"RA": 0, "DEC": 0}, (None, None)),
        ({"RA": "010d30m00s", "DEC": "-08d15m00s"}, (10.5, -8.25)),
        ({"RA": "10h30m00s", "DEC": "+08:15"}, (157.5, 8.25)),
        ({"RA": "010:30:00", "DEC": "8 15 0"}, (10.5, 8.25)),
        ({"RA": "10:75:00", "DEC": "8:15:00"}, (None, None)),
        ({"RA": "10.5 deg", "DEC": "8,25"}, (10.5, 8.25)),
        ({"RA": (1.0, "[rad]"), "DEC": (-0.5, "radians")}, (57.29578, -28.64789)),
        ({"RA": (1.0, "Mean RA 03 49 11.0"), "DEC": -0.5}, (57.29578, -28.64789)),
        ({"RA": (72.5, "04:50:00.0 RA (J2000)"), "DEC": 8}, (72.5, 8)),
        ({"RA": 72.5, "DEC": 8, "RADESYS": "FK4"}, (None, None)),
        ({"RA": 72.5, "DEC": 8, "RADECSYS": "GAPPT", "EQUINOX": 2000}, (None, None)),
        ({"RA": 72.5, "DEC": 8, "RADESYS": "ICRS", "EPOCH": 2015.5}, (72.5, 8)),
        ({"RA": 72.5, "DEC": 8, "EPOCH": 2015.5}, (None, None)),
        ({"RA": 72.5, "DEC": 8, "EQUINOX": 2000.0, "EPOCH": 2015.5}, (72.5, 8)),
    ],
)
def test_position_is_parsed_from_header_cards(cards, expected):
    header = fits.Header()
    header.update(cards)
    assert read_position(Cards(header)) == expected


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ({"DATE-OBS": "2025-08-07T21:59:39.523"}, "2025-08-07T21:59:39.523"),
        ({"DATE-OBS": "2025-08-07 21:59:39Z"}, "2025-08-07T21:59:39"),
        ({"DATE-OBS": "25/12/94"}, "1994-12-25"),
        ({"DATE-OBS": "01/02/2024"}, ""),
        ({"MJD-OBS": 51544.5}, "2000-01-01T12:00:00"),
        ({"MJD": 51544}, "2000-01-01"),
        ({"MJD": 99999}, ""),
        ({"DATE-OBS": "12/25/94"}, ""),
        ({"DATE-OBS": "0000-00-00"}, ""),
        ({"DATE-OBS": "2023-02-30", "MJD": 51544}, "2000-01-01"),
        ({"DATE-OBS": "2025-08-07T25:61:00"}, "2025-08-07"),
        ({"DATE-OBS": "2025-08-07T01:30:00+02:00"}, "2025-08-06T23:30:00"),
        ({"DATE-OBS": "25/12/94", "TIME-OBS": "3:04:05.5"}, "1994-12-25T03:04:05.5"),
        ({"DATE-OBS": "2025-08-07T21:59", "TIME-OBS": "03:04:05"}, "2025-08-07T21:59"),
    ],
)
def test_date_is_parsed_from_header_cards(cards, expected):
    assert read_date(Cards(cards)) == expected


def test_position_uses_the_unit_of_its_column_or_comment(tmp_path):
    wavelength, flux = load_star()
    columns = {"wave": [wavelength, wavelength], "flux": [flux, flux], "RA": [1, 2] * units.rad}
    writers.write_hdus(
        tmp_path / "a.fits", writers.make_binary_table(columns | {"DEC": [0.5, 1] * units.rad})
    )
    header = "# RA = 1 / radians\n# DEC = 0.5 / radians\n"
    writers.write_text_columns(tmp_path / "b.txt", wavelength, flux, preamble=header)
    table_result, _, text_result = minispec.classify_many(tmp_path)
    assert (table_result.ra, table_result.dec) == (57.29578, 28.64789)
    assert (text_result.ra, text_result.dec) == (57.29578, 28.64789)


@pytest.mark.slow
@pytest.mark.usefixtures("fast_training")
def test_model_accepts_a_path(tmp_path):
    path = Path(__file__).parent / "fixtures" / "model-v2.npz"
    minispec.load_model(path).save(tmp_path / "mine.npz")
    expected = minispec.classify(load_star(), model=minispec.load_model(tmp_path / "mine.npz"))
    assert minispec.classify(load_star(), model=str(tmp_path / "mine.npz")) == expected
    assert expected != minispec.classify(load_star())


def test_evidence_false_omits_the_evidence():
    assert minispec.classify(load_star(), evidence=False).evidence is None
    assert minispec.classify(load_star()).evidence is not None


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"model": "absent.npz"}, "absent.npz: cannot read the model"),
        ({"model": 3}, "must be a Model"),
        ({"medium": "water"}, "'air' or 'vacuum'"),
    ],
)
def test_an_invalid_option_raises_input_error_with_its_cause(option, message):
    with pytest.raises(minispec.InputError, match=message):
        minispec.classify(load_star(), **option)


def test_medium_overrides_that_of_a_file_a_spectrum_and_a_library(tmp_path):
    wavelength, flux = load_star()
    writers.write_linear_image(
        tmp_path / "wrong.fits", wavelength, np.nan_to_num(flux), CTYPE1="WAVE"
    )
    spectrum = minispec.Spectrum(wavelength, flux, medium="vacuum")
    air_velocity = minispec.classify(load_star()).velocity
    vacuum_velocity = minispec.classify(spectrum).velocity
    assert air_velocity - vacuum_velocity == pytest.approx(84, abs=10)
    for result in minispec.classify_many([tmp_path / "wrong.fits", spectrum], medium="air"):
        assert result.velocity == pytest.approx(air_velocity, abs=3)
    assert spectrum.medium == "vacuum"
    [result] = minispec.classify_many(minispec.Library(wavelength, flux, ["Vega"]), medium="vacuum")
    assert (result.name, result.velocity) == ("Vega", pytest.approx(vacuum_velocity, abs=3))


def test_each_target_has_its_own_name_position_and_cards(tmp_path):
    writers.write_desi(
        tmp_path / "tile.fits", writers.DESI_AXIS, np.outer([1, 2], 2 + np.sin(writers.DESI_AXIS))
    )
    results = minispec.classify_many(tmp_path / "tile.fits", header="lambda_ref")
    actual = [
        (result.name, result.ra, result.dec, result.row()["LAMBDA_REF"]) for result in results
    ]
    assert actual == [("39627", 10, -5, 5400), ("39628", 11, -4, 5401)]


def test_a_single_unnamed_spectrum_is_named_after_its_file(tmp_path):
    writers.make_gzip_writer(writers.write_text_columns)(tmp_path / "a.txt.gz", *load_star())
    minispec.write_batch(tmp_path / "b.npz", minispec.Library(*load_star()))
    assert [result.name for result in minispec.classify_files(tmp_path)] == ["a", "b"]
    assert minispec.classify(tmp_path / "a.txt.gz").name == "a"


def test_an_unusable_spectrum_does_not_affect_the_others_in_its_file(tmp_path):
    wavelength, flux = load_star()
    slices = {"OBJ1": slice(900, 950), "OBJ2": slice(None)}
    tables = [
        writers.make_binary_table({"wave": wavelength[pixels], "flux": flux[pixels]}, EXTNAME=name)
        for name, pixels in slices.items()
    ]
    writers.write_hdus(tmp_path / "two.fits", *tables)
    truncated, complete = minispec.classify_files(tmp_path / "two.fits")
    assert (truncated.type, truncated.flags, complete.type[0]) == ("", ("no_data",), "G")
    assert "no usable optical range" in truncated.note


def test_paths_tables_and_hdus_give_the_same_type(tmp_path):
    table = Table(load_star(), names=["wavelength", "flux"])
    hdus = fits.HDUList([fits.PrimaryHDU(), fits.table_to_hdu(table)])
    sources = [save_text(tmp_path / "star.txt"), tmp_path / "star.txt", table, hdus, load_star()]
    results = [*minispec.classify_many(sources), *map(minispec.classify, sources)]
    results += [*minispec.classify_many(table), *minispec.classify_many(hdus)]
    assert [result.spt for result in results] == pytest.approx([results[0].spt] * 12, abs=0.05)
    assert [result.file for result in results[:3]] == [sources[0], sources[0], ""]
    with pytest.raises(minispec.InputError, match="absent: no such file"):
        minispec.classify_many([table, tmp_path / "absent"])


@pytest.mark.parametrize(
    "mask",
    [(5880, 5900), [[5900, 5880]], np.array([[5880, 5900]]), [588, 590] * units.nm],
)
def test_mask_accepts_one_interval_or_a_sequence_of_intervals(mask):
    excluded = validate_options(None, None, False, mask=mask, range=(4000, 7000)).masked_ranges
    np.testing.assert_allclose(excluded, [(5880, 5900), (-np.inf, 4000), (7000, np.inf)])


@pytest.mark.parametrize("option", [{"mask": 5880}, {"range": "blue"}, {"mask": [(1, 2, 3)]}])
def test_an_invalid_interval_raises_input_error(option):
    with pytest.raises(minispec.InputError, match="needs two different wavelengths"):
        minispec.classify(load_star(), **option)


TYPED_RESULT = minispec.Result(
    name="Vega", type="A0 V", spt=18.1, spt_error=0.62, teff=9550.0, snr=80.0
)
WITHHELD_RESULT = minispec.Result(flags=("low_signal",), note="Too noisy.", cards={"EXPTIME": 60})


def test_as_columns_keeps_dtypes_when_values_are_missing():
    results = [TYPED_RESULT, WITHHELD_RESULT, minispec.Failure("a.fits", "is empty")]
    table = Table(minispec.as_columns(results))
    np.testing.assert_array_equal(table["spt"], [18.1, np.nan, np.nan])
    np.testing.assert_array_equal(table["EXPTIME"], [np.nan, 60, np.nan])
    assert table["flags"].tolist() == ["", "low_signal", "unreadable"]
    assert table["note"][2] == "is empty"
    for columns in (table, minispec.as_columns([])):
        assert [columns[name].dtype.kind for name in ("ra", "mk")] == ["f", "U"]


def test_result_repr_is_one_line():
    assert repr(TYPED_RESULT) == "Vega: A0 V ± 0.6 subtypes, 9550 K, S/N 80"
    assert str(WITHHELD_RESULT) == "no type, low_signal. Too noisy."


def test_a_caching_executor_rereads_a_modified_file(tmp_path):
    class CachingExecutor(dict):  # caches results by arguments, as Dask does by default
        def submit(self, function, *arguments):
            future = Future()
            future.set_result(self.setdefault(pickle.dumps(arguments), function(*arguments)))
            return future

    executor = CachingExecutor()
    letters = ""
    for name in ("HD10307", "HD97633"):
        [result] = minispec.classify_files(save_text(tmp_path / "a", name), executor=executor)
        letters += result.type[0]
    assert letters == "GA"


def test_reading_in_threads_does_not_change_the_callers_warning_filters(tmp_path):
    writers.write_malformed_cards(tmp_path / "star", *load_star())
    original_filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as executor:
        for _ in executor.map(minispec.read_spectrum, [tmp_path / "star"] * 100):
            with pytest.raises(UserWarning):
                warnings.warn("raised by the caller", stacklevel=1)
    assert warnings.filters == original_filters


@pytest.mark.parametrize("context_aware", [0, 1])
def test_reader_warnings_are_suppressed_inside_the_callers_filter(context_aware, tmp_path):
    writers.write_malformed_cards(tmp_path / "star", *load_star())
    code = """
import sys, warnings, minispec
with warnings.catch_warnings(record=True, action="always") as caught:
    minispec.read_spectrum(sys.argv[1])
print(len(caught))
"""
    option = f"context_aware_warnings={context_aware}"
    command = [sys.executable, "-X", option, "-c", code, tmp_path / "star"]
    assert subprocess.check_output(command, text=True) == "0\n"


def test_an_unknown_keyword_raises_type_error_that_names_it():
    with pytest.raises(TypeError, match="unexpected keyword argument 'units'"):
        minispec.classify(load_star(), units="nm")
