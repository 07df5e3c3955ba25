"""FITS files: masks, errors, metadata, and the rejection of invalid files."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from astropy import nddata
from astropy.io import fits
from formats import writers
from formats.writers import (
    DESI_AXIS,
    LINEAR_AXIS,
    LOG_AXIS,
    make_binary_table,
    write_hdus,
    write_image,
    write_linear_image,
)

from minispec.formats import as_spectrum, read_spectra, read_spectrum, tables
from minispec.spectra.errors import InputError

WAVELENGTH = LINEAR_AXIS
FLUX = 2 + np.sin(LINEAR_AXIS)
ORDERS = 4000 + 90 * np.arange(12)[:, None] + np.linspace(0, 100, 200)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "star.fits"


def read_bad_pixel_indices(path):
    return list(np.flatnonzero(np.isnan(read_spectrum(path).flux)))


def test_sdss_masks_only_unusable_pixels(path):
    ivar = np.full(len(LOG_AXIS), 4.0)
    mask = np.full(len(LOG_AXIS), 0x800010)  # bright sky, bad columns
    ivar[3] = 0
    mask[5] = 1 << 24
    writers.write_sdss_spec(
        path,
        LOG_AXIS,
        FLUX[: len(LOG_AXIS)],
        ivar=ivar,
        and_mask=mask,
        or_mask=mask,
        wdisp=ivar / 4,
    )
    spectrum = read_spectrum(path)
    assert read_bad_pixel_indices(path) == [3, 5]
    assert (spectrum.error[0], spectrum.name) == (0.5, "266-51602-3")
    assert spectrum.fwhm == pytest.approx(2.355 * 69.03 / 299792 * 5390, rel=0.01)


def test_sky_flux_extension_is_not_a_second_spectrum(path, tmp_path):
    sky = make_binary_table({"wave": WAVELENGTH, "flux": 5 * FLUX}, EXTNAME="FLUX_SKY")
    write_hdus(path, sky, make_binary_table({"wave": WAVELENGTH, "flux": FLUX}))
    write_linear_image(
        tmp_path / "image", WAVELENGTH, [FLUX], fits.ImageHDU(5 * FLUX, name="FLUX_SKY")
    )
    for file in (path, tmp_path / "image"):
        np.testing.assert_allclose(read_spectrum(file).flux, FLUX)


def test_tile_compressed_image_may_exceed_the_file_size(path):
    counts = np.arange(len(WAVELENGTH), dtype="i4") // 100
    write_hdus(
        path, fits.CompImageHDU(counts, fits.Header({"CRVAL1": WAVELENGTH[0], "CDELT1": 0.9}))
    )
    assert path.stat().st_size < counts.nbytes
    np.testing.assert_array_equal(read_spectrum(path).flux, counts)


def test_iraf_functions_are_weighted_offset_summed_and_shifted(path):
    functions = "0.25 4. 1 3 1. 101. 5000 400 8 0.75 0. 2 3 1. 101. 5000 400 8"
    cards = writers.make_wat2_cards(f"1 1 2 4609 8 101 0.001 1 9 {functions}")
    write_image(path, FLUX[:101], CTYPE1="MULTISPE", **cards)
    x = np.linspace(-1, 1, 101)
    chebyshev = 5000 + 400 * x + 8 * (2 * x**2 - 1)
    legendre = 5000 + 400 * x + 8 * (3 * x**2 - 1) / 2
    expected = (0.25 * (4 + chebyshev) + 0.75 * legendre) / 1.001
    np.testing.assert_allclose(read_spectrum(path).wavelength, expected)


@pytest.mark.parametrize(
    ("solutions", "message"),
    [
        (["1 1 2 4000 1 100 0. 1 9 1. 0. 3 1 1. 100. 1 2 3 4"], "resample"),
        (["1 1 2 4000 1 100 0. 1 9 1. 0. 1 4 1. 100. 4050 50"], "lacks some of its coefficients"),
        (
            [
                f"1 1 2 {start} 1 100 0. 1 9 1. 0. 2 2 1. 100. {start + 50} 50"
                for start in ORDERS[:, 0]
            ],
            "unmerged echelle",
        ),
    ],
)
def test_unsupported_iraf_solutions_are_rejected(solutions, message, path):
    write_image(
        path,
        np.ones((len(solutions), 100)),
        CTYPE1="MULTISPE",
        **writers.make_wat2_cards(*solutions),
    )
    with pytest.raises(InputError, match=message):
        read_spectra(path)


def test_quality_extension_masks_pixels(path):
    writers.write_xshooter(path, WAVELENGTH, FLUX, quality=np.arange(len(WAVELENGTH)) == 9)
    assert read_bad_pixel_indices(path) == [9]


def test_generic_mask_set_on_every_pixel_is_ignored(path):
    write_hdus(
        path,
        make_binary_table(
            {"wave": WAVELENGTH, "flux": FLUX, "mask": np.ones(len(WAVELENGTH), "i2")}
        ),
    )
    assert read_bad_pixel_indices(path) == []


@pytest.mark.parametrize("bad_fraction", [0.01, 0.12, 0.95])
@pytest.mark.parametrize(
    "writer",
    [
        lambda path, is_bad: writers.write_pypeit_coadd(path, WAVELENGTH, FLUX, ~is_bad),
        lambda path, is_bad: write_hdus(
            path, writers.make_pypeit_hdu(WAVELENGTH, FLUX, is_good=~is_bad)
        ),
        lambda path, is_bad: write_hdus(
            path, make_binary_table({"WAVE": WAVELENGTH, "FLUX": FLUX, "QUAL": 1 * is_bad}, True)
        ),
        lambda path, is_bad: write_hdus(
            path, make_binary_table({"wave": WAVELENGTH, "flux": FLUX, "mask": is_bad})
        ),
        lambda path, is_bad: writers.write_xshooter(path, WAVELENGTH, FLUX, is_bad),
    ],
)
def test_mask_polarity_does_not_depend_on_the_masked_fraction(writer, bad_fraction, path):
    is_bad = np.random.default_rng(0).random(len(WAVELENGTH)) < bad_fraction
    writer(path, is_bad)
    assert read_bad_pixel_indices(path) == list(np.flatnonzero(is_bad))


def test_quality_set_on_every_pixel_masks_all_pixels(path):
    writers.write_xshooter(path, WAVELENGTH, FLUX, quality=1)
    assert len(read_bad_pixel_indices(path)) == len(WAVELENGTH)


def test_blank_and_null_values_are_masked(path, tmp_path):
    counts = np.where(np.arange(len(WAVELENGTH)) == 4, 77, 1000).astype("i2")
    write_linear_image(path, WAVELENGTH, counts, BLANK=77)
    write_hdus(
        tmp_path / "table", make_binary_table({"wave": WAVELENGTH, "flux": counts}, TNULL2=77)
    )
    assert read_bad_pixel_indices(path) == read_bad_pixel_indices(tmp_path / "table") == [4]


def test_error_is_accurate_for_small_float32_flux(path):
    ivar = np.full(len(WAVELENGTH), 1e38, "f4")
    write_hdus(
        path,
        make_binary_table({"wave": WAVELENGTH, "flux": np.float32(FLUX * 1e-17), "ivar": ivar}),
    )
    np.testing.assert_allclose(read_spectrum(path).error, 1e-19, rtol=1e-6)


def test_desi_arms_are_merged_per_target(path):
    flux = np.outer([1, 2, 3], 2 + np.sin(DESI_AXIS))
    mask = np.zeros(flux.shape, "u4")
    mask[1, 10] = 1
    writers.write_desi(path, DESI_AXIS, flux, mask)
    spectra = read_spectra(path)
    assert [spectrum.name for spectrum in spectra] == ["39627", "39628", "39629"]
    assert [np.isnan(spectrum.flux).sum() for spectrum in spectra] == [0, 1, 0]
    np.testing.assert_allclose(read_spectrum(path, 2).flux, flux[2])
    assert spectra[0].error[2650] == pytest.approx(spectra[0].error[0] / 2**0.5)  # two arms
    assert spectra[0].fwhm == pytest.approx(2.355 * 0.8, rel=0.01)
    with pytest.raises(InputError, match="star.fits: contains 3 spectra"):
        read_spectrum(path)
    with pytest.raises(InputError, match="index 3 is outside"):
        read_spectrum(path, 3)


def test_rows_on_one_axis_are_separate_spectra(path, tmp_path):
    write_hdus(
        path, make_binary_table({"wave": [WAVELENGTH, WAVELENGTH], "flux": [FLUX, 2 * FLUX]})
    )
    write_linear_image(
        tmp_path / "apertures", WAVELENGTH, [FLUX, 2 * FLUX], APNUM1="1 1", APNUM2="2 1"
    )
    for file in (path, tmp_path / "apertures"):
        np.testing.assert_allclose(
            [spectrum.flux for spectrum in read_spectra(file)], [FLUX, 2 * FLUX]
        )


def test_table_is_read_after_a_2d_image(path):
    write_image(path, np.ones((9, 9)), make_binary_table({"wave": WAVELENGTH, "flux": FLUX}))
    np.testing.assert_allclose(read_spectrum(path).flux, FLUX)


@pytest.mark.parametrize(
    ("cards", "fwhm"),
    [
        ({"SPE_RPOW": 1000}, (3800 + WAVELENGTH[-1]) / 2000),
        ({"SPEC_RES": 500.0, "FWHM": 0.65}, (3800 + WAVELENGTH[-1]) / 1000),
        ({"BSS_ITRP": 0}, None),
        ({"BSS_ESRP": 1000, "BSS_SRPW": 6563.0, "BSS_ITRP": 1200}, 6.563),
        ({"BSS_ESRP": 1000, "BSS_SRPW": 486.1}, 4.861),
        ({"BSS_ESRP": 1000, "BSS_SRPW": 0}, (3800 + WAVELENGTH[-1]) / 2000),
        ({"FWHM": (2.5, "resolution (Angstrom)")}, 2.5),
        ({"FWHM": (1.2, "seeing at a zenith angle of 30")}, None),
        ({"FWHM": 3.1}, None),
    ],
)
def test_fwhm_is_read_from_the_header(cards, fwhm, path):
    write_linear_image(path, WAVELENGTH, FLUX, **cards)
    assert read_spectrum(path).fwhm == pytest.approx(fwhm)


@pytest.mark.parametrize(
    ("writer", "medium"),
    [
        (writers.make_image_writer(CTYPE1="WAVE"), "vacuum"),
        (writers.make_image_writer(CTYPE1="WAVE", VACUUM=False), "air"),
        (writers.make_image_writer(AIRORVAC="vac"), "vacuum"),
        (lambda *arguments: writers.write_eso_phase3(*arguments, ucd="em.wl"), "vacuum"),
        (
            lambda *arguments: writers.write_eso_phase3(
                *arguments, ucd="em.wl", INSTRUME="XSHOOTER"
            ),
            "air",
        ),
        (
            lambda path, wavelength, flux: write_hdus(
                path, make_binary_table({"WAVE_VAC": wavelength, "FLUX": flux})
            ),
            "vacuum",
        ),
        (
            lambda path, wavelength, flux: write_hdus(
                path, make_binary_table({"WAVE_AIR": wavelength, "FLUX": flux}), PYP_SPEC="x"
            ),
            "air",
        ),
        (
            lambda path, wavelength, flux: write_hdus(
                path, make_binary_table({"wave": wavelength, "flux": flux}, TCOMM1="in vacuum")
            ),
            "vacuum",
        ),
        (lambda *arguments: writers.write_eso_phase3(*arguments, TELESCOP="HST"), "air"),
        (partial(writers.write_eso_phase3, ucd="em.wl", INSTRUME="EFOSC"), "air"),
        (partial(writers.write_eso_phase3, ucd="em.wl", INSTRUME="FORS2"), "air"),
        (partial(writers.write_eso_phase3, ucd="em.wl", INSTRUME="ESPRESSO"), "vacuum"),
        (
            lambda path, wavelength, flux: write_hdus(  # specutils' tabular-fits
                path, make_binary_table({"wavelength": wavelength, "flux": flux}), CTYPE1="WAVE"
            ),
            "vacuum",
        ),
    ],
)
def test_medium_is_read_from_the_header(writer, medium, path):
    writer(path, WAVELENGTH, FLUX)
    assert read_spectrum(path).medium == medium


def test_object_name_is_read_from_an_unquoted_card(path):
    writers.write_malformed_cards(path, WAVELENGTH, FLUX)
    assert read_spectrum(path).name == "HD 10307"


@pytest.mark.parametrize(
    ("writer", "message"),
    [
        (lambda path: write_image(path, FLUX), "CRVAL1 is missing"),
        (lambda path: write_image(path, FLUX, CRVAL1=4000), "CDELT1 is missing"),
        (
            lambda path: write_image(path, FLUX, CRVAL1=1, CDELT1=1, CUNIT1="Angstrom"),
            "pixel numbers",
        ),
        (lambda path: write_image(path, FLUX, CRVAL1=3.58, CDELT1=1e-4), "no stated unit"),
        (lambda path: write_linear_image(path, WAVELENGTH, FLUX, CD1_1=1), "disagree"),
        (lambda path: write_linear_image(path, WAVELENGTH, FLUX, CUNIT1="pixel"), "not wavelength"),
        (lambda path: write_linear_image(path, WAVELENGTH, FLUX, CTYPE1="FREQ"), "not wavelength"),
        (lambda path: write_linear_image(path, WAVELENGTH, FLUX, CUNIT1="cm-1"), "not wavelength"),
        (lambda path: write_linear_image(path, WAVELENGTH, FLUX, CTYPE1="AWAV-GRA"), "not linear"),
        (lambda path: write_linear_image(path, WAVELENGTH, FLUX, **{"DC-FLAG": 2}), "not linear"),
        (
            lambda path: write_linear_image(path, WAVELENGTH, FLUX, **{"DC-FLAG": -1}),
            "no wavelength calibration",
        ),
        (lambda path: write_linear_image(path, WAVELENGTH, FLUX, **{"DC-FLAG": 1}), "logarithmic"),
        (lambda path: writers.write_multispec(path, WAVELENGTH, FLUX, kind=2), "not linear"),
        (lambda path: write_image(path, ORDERS, CTYPE1="MULTISPE"), "unmerged echelle"),
        (
            lambda path: write_image(path, ORDERS, fits.ImageHDU(ORDERS, name="WAVE")),
            "unmerged echelle",
        ),
        (
            lambda path: write_hdus(path, make_binary_table({"wave": ORDERS, "flux": ORDERS})),
            "unmerged echelle",
        ),
        (
            lambda path: write_hdus(
                path, *[make_binary_table({"wave": order, "flux": order}) for order in ORDERS]
            ),
            "unmerged echelle",
        ),
        (
            lambda path: write_hdus(path, make_binary_table({"source_id": [6], "flux": [FLUX]})),
            "^has a flux column but no",
        ),
        (
            lambda path: write_hdus(path, make_binary_table({"bp_coefficients": [FLUX]})),
            "Gaia XP coefficients",
        ),
        (lambda path: write_image(path, np.ones((20, 30))), "30 × 20 image"),
        (lambda path: write_image(path, np.ones((4, 5, 6))), "not a spectrum"),
        (
            lambda path: write_hdus(path, make_binary_table({"ra": WAVELENGTH, "dec": FLUX})),
            "not a spectrum",
        ),
        (lambda path: write_hdus(path), "not a spectrum"),
        (
            lambda path: write_linear_image(path, WAVELENGTH, np.zeros(5_000_001, "u1")),
            "over the limit",
        ),
    ],
)
def test_invalid_file_error_names_the_cause(writer, message, path):
    writer(path)
    with pytest.raises(InputError, match=message):
        read_spectra(path)


@pytest.mark.parametrize(
    "format_name", ["clean", "gzip", "SDSS spec", "X-shooter", "DESI", "Phase 3", "tile-compressed"]
)
@pytest.mark.parametrize("truncated_size", [20, 2880, 3000, 5760, 0.5, 0.9])
def test_truncated_file_is_rejected(format_name, truncated_size, path):
    writer, axis, _ = writers.FORMATS[format_name]
    writer(path, axis, 2 + np.sin(axis))
    data = path.read_bytes()
    path.write_bytes(
        data[: truncated_size if truncated_size > 1 else int(truncated_size * len(data))]
    )
    with pytest.raises(InputError, match="truncated"):
        read_spectra(path)


def test_negative_data_size_is_rejected(path):
    write_hdus(path, make_binary_table({"ra": np.ones(300)}))
    path.write_bytes(path.read_bytes().replace(b"   300 /", b"  -400 /"))
    with pytest.raises(InputError, match="damaged"):
        read_spectra(path)


@pytest.mark.parametrize(("card", "invalid"), [(b"NAXIS   =", b"NOXIS   ="), (b"=  ", b"= |")])
def test_unparsable_header_is_rejected(card, invalid, path):
    write_linear_image(path, WAVELENGTH, FLUX)
    path.write_bytes(path.read_bytes().replace(card, invalid, 1))
    with pytest.raises(InputError, match="damaged"):
        read_spectra(path)


def test_missing_final_padding_is_accepted(path):
    write_linear_image(path, WAVELENGTH, FLUX)
    path.write_bytes(path.read_bytes()[: 2880 + FLUX.nbytes])
    np.testing.assert_array_equal(read_spectrum(path).flux, FLUX)


def test_random_corruption_gives_a_spectrum_or_an_input_error(path):
    writers.write_eso_phase3(path, WAVELENGTH[:100], FLUX[:100])
    original = np.frombuffer(path.read_bytes(), "u1")
    rng = np.random.default_rng(0)
    error_count = 0
    for _ in range(100):
        data = original.copy()
        data[rng.integers(2880, 4200, 3)] = rng.integers(32, 127, 3)
        path.write_bytes(data.tobytes())
        try:
            read_spectra(path)
        except InputError as error:
            error_count += 1
            assert "\n" not in str(error)
    assert 0 < error_count < 100


def test_without_astropy_text_is_read_and_fits_error_names_the_dependency(path, tmp_path):
    write_linear_image(path, WAVELENGTH, FLUX)
    writers.write_text_columns(tmp_path / "star.txt", WAVELENGTH, FLUX)
    script = (
        "import sys; sys.modules['astropy'] = None; from minispec.formats import read_spectrum\n"
        "for path in sys.argv[1:]: print(len(read_spectrum(path).flux))"
    )
    command = [sys.executable, "-c", script, tmp_path / "star.txt", path]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.stdout.strip() == str(len(WAVELENGTH))
    assert process.stderr.strip().endswith('needs astropy: pip install ".[fits]"')


def test_bug_in_a_reader_is_not_reported_as_a_damaged_file(path, monkeypatch):
    write_hdus(path, make_binary_table({"wave": WAVELENGTH, "flux": FLUX}))
    monkeypatch.setattr(tables, "find_candidates", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        read_spectra(path)


def test_iraf_aperture_limits_may_be_indef(path):
    cards = writers.make_wat2_cards("1 1 0 4000. 2. 100 0. INDEF INDEF")
    write_image(path, FLUX[:100], CTYPE1="MULTISPE", **cards)
    np.testing.assert_allclose(read_spectrum(path).wavelength, 4000 + 2 * np.arange(100))


@pytest.mark.parametrize(
    ("uncertainty_type", "value"),
    [
        (nddata.StdDevUncertainty, 0.5),
        (nddata.VarianceUncertainty, 0.25),
        (nddata.InverseVariance, 4.0),
    ],
)
def test_ccddata_uncertainty_type_is_applied(uncertainty_type, value, path):
    uncertainty = uncertainty_type(np.full(len(FLUX), value))
    header = {"CRVAL1": WAVELENGTH[0], "CDELT1": 0.9}
    nddata.CCDData(FLUX, unit="adu", uncertainty=uncertainty, meta=header).write(path)
    np.testing.assert_allclose(read_spectrum(path).error, 0.5)


@pytest.mark.parametrize("label", [{"CUNIT1": "Angstrom"}, {"CTYPE1": "PIXEL"}, {"CUNIT1": "pix"}])
def test_unit_argument_replaces_a_label_that_gives_no_optical_range(label, path):
    write_linear_image(path, WAVELENGTH, FLUX, unit=10, **label)
    np.testing.assert_allclose(read_spectrum(path, unit="nm").wavelength, WAVELENGTH)


@pytest.mark.parametrize(
    ("cards", "message"),
    [
        ({"CRVAL1": 1, "CDELT1": 1, "CTYPE1": "PIXEL"}, "pixel numbers"),
        ({"CRVAL1": 101, "CDELT1": 1, "CTYPE1": "PIXEL"}, "pixel numbers"),
        ({"CRVAL1": 400, "CDELT1": 0.1, "CUNIT1": "THz"}, "not wavelength"),
    ],
)
def test_unit_argument_does_not_make_another_quantity_a_wavelength(cards, message, path):
    write_image(path, FLUX, **cards)
    with pytest.raises(InputError, match=message):
        read_spectrum(path, unit="nm")


@pytest.mark.parametrize(
    ("dtype", "cards"),
    [
        *((dtype, {}) for dtype in ("u1", "i2", "i4", "i8", "f4", "f8", "u2")),
        ("i2", {"TSCAL2": 0.5}),
    ],
)
def test_binary_table_fast_path_equals_astropy(dtype, cards, path):
    columns = {"wave": WAVELENGTH, "flux": (50 * FLUX).astype(dtype), "err": np.float32(FLUX)}
    write_hdus(path, make_binary_table(columns, **cards))
    spectrum = read_spectrum(path)
    with fits.open(path) as hdus:
        np.testing.assert_array_equal(spectrum.flux, hdus[1].data["flux"])
        np.testing.assert_array_equal(spectrum.error, as_spectrum(hdus).error)
