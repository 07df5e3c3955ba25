"""Text files, both hand-written and exported from spreadsheets."""

import gzip
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from formats.writers import write_text_columns
from hypothesis import given
from hypothesis import strategies as st

from minispec.formats import files, read_spectra, read_spectrum
from minispec.spectra.errors import InputError

WAVELENGTH = np.arange(4000.0, 4400.0)
FLUX = np.random.default_rng(0).normal(100, 2, len(WAVELENGTH))
ROWS = "4000.5 1100.5\n4001.5 2.5\n4002.5 -3.5\n"
GAIA_ECSV = """# %ECSV 1.0
# ---
# datatype:
# - {name: source_id, datatype: int64}
# - {name: flux, datatype: string, subtype: 'float32[null]'}
source_id flux
6 "(1, 2)"
"""


def read_content(content):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "star"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_spectra(path)[0]


@pytest.mark.parametrize(
    "content",
    [
        *(
            f"{title}\n{ROWS}"
            for title in (
                "M dwarf",
                "Spectrum Vega",
                "# Flux calibrated",
                "x y",
                "wavelength model",
                "3",
                "3 rows",
                "2024-01-05 300",
                "% wavelength (A)  flux (erg/s/cm2/A)",
                "#Columns WAVELENGTH FLUX\n#Units Angstroms FLAM",
                "wavelength flux\n---------- ----",
            )
        ),
        "sep=,\nNight report,\n,\n" + ROWS.replace(" ", ","),
        "# wavelength and flux\n" + ROWS.replace("\n", " 0.1\n"),
        ROWS.replace("\n", " # fine\n\n") + "End of data\n",
        ROWS.replace(" ", ";").replace("\n", ";;\n") + ";;;\n",
        '"4000,5","1100,5"\n"4001,5","2,5"\n"4002,5","-3,5"',
        '"4,000.5","1,100.5"\n"4,001.5",2.5\n"4,002.5",-3.5',
        "4.000,5;1.100,5\n4.001,5;2,5\n4.002,5;−3,5",
        "4.0005D+03 1.1005D+03\n4.0015D+03 2.5D0\n4.0025D+03 -3.5D0",
        "0 4000.5 1100.5\n1 4001.5 2.5\n2 4002.5 -3.5",
        ",flux,star,wavelength\n0,2.5,Vega,4001.5\n1,-3.5,Vega,4002.5\n2,1100.5,Vega,4000.5",
        "pixel,lambda,flux\n1,4000.5,1100.5\n2,4001.5,2.5\n3,4002.5,-3.5",
        "wave;flux\nnm;adu\n400,05;1100,5\n400,15;2,5\n400,25;-3,5",
        ("# Étoile, Å\n" + ROWS).encode("latin-1"),
    ],
)
def test_layouts_are_parsed(content):
    spectrum = read_content(content)
    np.testing.assert_allclose(spectrum.wavelength, [4000.5, 4001.5, 4002.5])
    np.testing.assert_allclose(spectrum.flux, [1100.5, 2.5, -3.5])


@pytest.mark.parametrize("missing_value", ["", "nan", "NA", "#N/A", "--", "INDEF", "inf"])
def test_missing_flux_is_nan(missing_value):
    spectrum = read_content(f"4000,1.5\n4001,{missing_value}\n4002,3.5\n4003,4.5\n")
    np.testing.assert_array_equal(spectrum.flux, [1.5, np.nan, 3.5, 4.5])


@pytest.mark.parametrize(
    ("preamble", "third_column", "error"),
    [
        ("", 2.0, 2.0),
        ("", 100.0, None),  # a continuum
        ("", 1.0, None),  # a flag
        ("", -2.0, None),
        ("", 1e-4, None),
        ("wave flux sky\n", 2.0, None),
        ("# wave flux airmass\n", 2.0, None),
        ("wave flux wave_err\n", 2.0, None),
        ("wave flux e_flux\n", 50.0, 50.0),
        ("wave flux ivar\n", 4.0, 0.5),
        ("wave flux variance\n", 4.0, 2.0),
    ],
)
def test_third_column_is_the_error_only_if_named_or_plausible(
    preamble, third_column, error, tmp_path
):
    write_text_columns(
        tmp_path / "star",
        WAVELENGTH,
        FLUX,
        np.full(len(WAVELENGTH), third_column),
        preamble=preamble,
    )
    actual_error = read_spectrum(tmp_path / "star").error
    assert (None if actual_error is None else actual_error[0]) == error


@pytest.mark.parametrize(
    ("preamble", "flux", "error"),
    [
        ("wavelength,flux_telluric_corrected,standard,b", 1, None),
        ("wavelength,a,flux_skysub,flux_skysub_err", 2, 3),
        ("wavelength,flux_sky,flux_obj,flux_sky_err", 2, None),
        ("wavelength,flux_model,counts_bg_removed,error", 2, 3),
        ("wavelength,sky,Intensity_cont,b", 2, None),
        ("wavelength,sky_subtracted_flux,sky_flux,b", 1, None),
        ("x,y,err,b", 1, 2),
    ],
)
def test_flux_column_is_selected_by_name(preamble, flux, error, tmp_path):
    write_text_columns(
        tmp_path / "star", WAVELENGTH, FLUX, 2 * FLUX, 3 * FLUX, preamble=preamble + "\n", sep=","
    )
    spectrum = read_spectrum(tmp_path / "star")
    np.testing.assert_allclose(spectrum.flux, flux * FLUX)
    if error is None:
        assert spectrum.error is None
    else:
        np.testing.assert_allclose(spectrum.error, error * FLUX)


@pytest.mark.parametrize(
    "preamble", ["wavelength,telluric,standard", "wavelength,standard,error", "a,b,c", "a,sky,c"]
)
def test_unrecognized_column_is_not_used_as_the_flux(preamble, tmp_path):
    write_text_columns(
        tmp_path / "star", WAVELENGTH, FLUX, 2 * FLUX, preamble=preamble + "\n", sep=","
    )
    with pytest.raises(InputError, match="flux among " + preamble.replace(",", ", ")):
        read_spectrum(tmp_path / "star")


def test_title_with_one_word_per_column_is_ignored(tmp_path):
    write_text_columns(
        tmp_path / "star", WAVELENGTH, FLUX, 0 * WAVELENGTH + 2, preamble="Vega last night\n"
    )
    spectrum = read_spectrum(tmp_path / "star")
    np.testing.assert_allclose([spectrum.flux, spectrum.error], [FLUX, 0 * WAVELENGTH + 2])


@pytest.mark.parametrize("scale", [1, 0.1, 1e-4])
def test_infrared_range_error_does_not_suggest_the_unit_option(scale):
    with pytest.raises(InputError, match="the range is not supported by minispec") as raised:
        read_content(format_rows(4 * WAVELENGTH * scale))
    assert "--unit" not in str(raised.value)


@pytest.mark.parametrize(
    ("preamble", "offset", "medium"),
    [
        ("wave flux wave_air", -1.2, "vacuum"),
        ("wave flux wave_air", 0, "air"),
        ("wave flux wave_vac", 1.2, "air"),
        ("# VACUUM = T\nwave flux other", 0, "vacuum"),
    ],
)
def test_medium_is_inferred_from_a_second_column_or_a_card(preamble, offset, medium, tmp_path):
    write_text_columns(
        tmp_path / "star", WAVELENGTH, FLUX, WAVELENGTH + offset, preamble=preamble + "\n"
    )
    assert read_spectrum(tmp_path / "star").medium == medium


def test_explicit_unit_resolves_an_ambiguous_range():
    rows = "100 1\n5000 2\n90000 3\n"
    assert read_content("wavelength(nm) flux\n" + rows).wavelength[0] == 1000
    with pytest.raises(InputError, match="more than one unit"):
        read_content(rows)


def test_unit_argument_does_not_override_a_unit_that_gives_an_optical_range(tmp_path):
    rows = "100 1\n5000 2\n90000 3\n"
    for preamble, first_wavelength in (("", 1000), ("wave(A) flux\n", 100)):
        (tmp_path / "star").write_text(preamble + rows)
        assert read_spectrum(tmp_path / "star", unit="nm").wavelength[0] == first_wavelength


def test_nanometers_are_inferred_in_the_far_red():
    assert read_content("850.5 1\n860 2\n870 3\n").wavelength[0] == 8505


def test_windows_1252_micrometers_are_not_read_as_meters():
    content = "wavelength (µm),flux\n0.4,1\n0.5,2\n".encode("cp1252")
    assert read_content(content).wavelength.tolist() == [4000, 5000]


@pytest.mark.parametrize(
    ("rows", "flux"),
    [
        ("4000\t987\n4001\t1,234\n4002\t12,000", [987, 1234, 12000]),
        ("4000;987\n4001;1.234\n4002;1.000.000", [987, 1234, 1e6]),
        ("4,000\t1,234\n4,001\t999\n4,002\t5", [1234, 999, 5]),
        ('4000,987\n4001,"1,234"\n4002,5', [987, 1234, 5]),
        ("4000,0\t987\n4001,0\t1 234\n4002,0\t1 000", [987, 1234, 1000]),
        ("4000,0\t987\n4001,0\t1.234\n4002,0\t1.000", [987, 1234, 1000]),
        ("4000\t2\n4001\t1,234\n4002\t1,5", [2, 1.234, 1.5]),
        ("4000\t1,234\n4001\t0\n4002\t2,345", [1.234, 0, 2.345]),
    ],
)
def test_thousands_separators_are_detected_among_integers(rows, flux):
    spectrum = read_content(rows)
    assert (spectrum.wavelength.tolist(), spectrum.flux.tolist()) == ([4000, 4001, 4002], flux)


def test_single_thousands_separator_is_detected_in_a_long_file():
    rows = [f"{4000 + i}\t{'1,234' if i == 101 else 900 + i % 50}\n" for i in range(400)]
    assert read_content("".join(rows)).flux.max() == 1234


def test_name_and_medium_are_read_from_comments():
    spectrum = read_content(
        "# OBJECT = 'HD 1'\n# wavelengths converted from air to vacuum\n" + ROWS
    )
    assert (spectrum.name, spectrum.medium) == ("HD 1", "vacuum")
    assert read_content("# wavelengths converted from vacuum to air\n" + ROWS).medium == "air"


@pytest.mark.parametrize(
    ("comment", "medium"),
    [
        ("were converted from vacuum", "air"),
        ("were converted from air", "vacuum"),
        ("were converted\xa0from  vacuum", "air"),
        ("after air-to-vacuum conversion", "vacuum"),
        ("have not been converted to air", "vacuum"),
        ("not converted from vacuum to air", "vacuum"),
        ("not converted from air", "air"),
        ("are in vacuum, not in air", "vacuum"),
    ],
)
def test_comment_on_a_conversion_gives_the_resulting_medium(comment, medium):
    assert read_content(f"# Wavelengths {comment}\n{ROWS}").medium == medium


def format_rows(wavelength):
    return "".join(f"{x} {y}\n" for x, y in zip(wavelength, FLUX))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \r\n", "empty"),
        ("Clear night, good seeing.\n", "not a spectrum"),
        ("wavelength,flux\n", "not a spectrum"),
        ("1.5\n2.5\n", "not a spectrum"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a FITS"),
        (ROWS.encode("utf-16"), "UTF-8"),
        (gzip.compress(ROWS.encode())[:-9], "truncated gzip"),
        (ROWS + "400", "line 4 is incomplete"),
        (ROWS + "4003.5 x\n4004.5 1\n", "line 4: 'x' is not a number"),
        (ROWS + "4003.5 1.2.3\n", "line 4: '1.2.3' is not a number"),
        (ROWS + "4003.5 1 2\n4004.5 1\n", "line 4 has 3 values"),
        (ROWS + "4003.5 1.5*\n4004.5 2.5*\n", r"line 4: '1.5\*' is not a number"),
        (ROWS + "4003.5 saturated\n", "line 4: '4003.5 saturated' is not a row"),
        ("wave flux\n3999.5 <0.1\n" + ROWS, "line 2: '<0.1' is not a number"),
        ("39O9.5 0.1\n" + ROWS, "line 1: '39O9.5' is not a number"),
        ("about 3999.5 0.1\n" + ROWS, "line 1: 'about 3999.5 0.1' is not a row"),
        ("3999.5 bad\n" + ROWS, "line 1: '3999.5 bad' is not a row"),
        ("wave flux err\n" + ROWS.replace("\n", "* 1\n"), "line 2: '1100.5.' is not a number"),
        ("4000,5,1,25\n4001,5,1,75\n", "both decimals and columns"),
        ("wave,flux\n4000,5,1,25\n4001,5,1,75\n", "both decimals and columns"),
        (format_rows(range(400)), "pixel numbers"),
        (format_rows(range(200, 600)), "pixel numbers"),
        (format_rows(FLUX / 200), "not wavelengths in order"),
        (format_rows(WAVELENGTH * 4), "not optical"),
        (format_rows(np.tile(WAVELENGTH[:200], 2)), "wavelengths restart"),
        (format_rows(WAVELENGTH - np.arange(400) // 50 * 10), "unmerged echelle"),
        ("wavenumber flux\n" + ROWS, "not wavelength"),
        ("time,flux\n" + ROWS.replace(" ", ","), "not wavelength"),
        ("wavelength mag\n" + ROWS, "no column is named flux"),
        ("wave a b\n" + ROWS.replace("\n", " 1\n"), "no column is named flux"),
        ('id,ra,flux\n1,4.5,"(1, 2)"\n2,5.5,"(1, 2)"\n', "no wavelengths"),
        ('source_id,bp_coefficients\n6,"(1, 2)"\n', "Gaia XP coefficients"),
        (GAIA_ECSV, "^has a flux column but no wavelengths"),
        (GAIA_ECSV.replace("(1, 2)", "[1, 2]"), "^has a flux column but no wavelengths"),
        ("4\xa0000,5;1\n4\xa0001,5;2\n".encode("cp1252"), "not in UTF-8"),
        (("3999;1\xa0000;1\n" + ROWS.replace(" ", ";")).encode("cp1252"), "not in UTF-8"),
        ("wave(µm) flux\n0.1 1\n9000 2".encode("cp1252"), "more than one unit.*not in UTF-8"),
        ("# %ECSV 1.0\n# ---\n# datatype: [\n", "ECSV"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_text_error_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_content(content)


def test_only_read_spectrum_prefixes_errors_with_the_path(tmp_path):
    with pytest.raises(InputError, match="^no such file or directory$"):
        read_spectra(tmp_path / "absent")
    with pytest.raises(InputError, match="absent: no such file"):
        read_spectrum(tmp_path / "absent")


def test_uncompressed_size_is_limited(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        read_content(gzip.compress(b" " * 2**23))


def test_line_limit_is_enforced_during_decompression():
    compressed = gzip.compress(b"1 2\n" * 1_000_000, 1) * 40
    tracemalloc.start()
    with pytest.raises(InputError, match="more lines than the limit"):
        read_content(compressed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


TOKENS = [*'\n\n\n ,;\t|"#-.()', "4000", "4001.5", "5e3", "0", "1", "1e999", "nan", "wave", "flux"]
CELLS = st.sampled_from(["4000", "4001,5", "5e3", "0", "-1", "inf", "", "wave", "flux", "ivar"])
TABLES = st.builds(
    lambda rows, sep: "\n".join(map(sep.join, rows)),
    st.lists(st.lists(CELLS, min_size=2, max_size=3)),
    st.sampled_from(" ,;\t"),
)


@given(st.text() | st.binary() | st.lists(st.sampled_from(TOKENS)).map("".join) | TABLES)
def test_any_text_gives_a_spectrum_or_an_input_error(content):
    try:
        spectrum = read_content(content)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert (np.diff(spectrum.wavelength) > 0).all()
