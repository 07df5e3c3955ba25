"""Every array that could be the spectrum is read, or is identified, or is named in an error."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from formats.writers import make_binary_table, write_hdus, write_linear_image, write_text_columns
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from minispec import InputError, classify, read_spectra, read_spectrum

WAVELENGTH = 4000 + 2.0 * np.arange(60)
FLUXES = np.random.default_rng(0).normal(100, 2, (6, len(WAVELENGTH))).round(3)
FLUX_NAMES = ["flux", "flux_target", "flux_standard", "Flux_HD1", "flux_norm", "counts", "flam"]
UNKNOWN_NAMES = ["SCI_NORM", "vega"]
AUXILIARY_NAMES = ["sky", "model", "flux_sky", "continuum", "snr"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "star"


def write_csv(path, names, columns):
    write_text_columns(path, *columns, preamble=",".join(names) + "\n", sep=",")


def write_fits_table(path, names, columns):
    write_hdus(path, make_binary_table(dict(zip(names, columns))))


def make_astropy_writer(format_name):
    return lambda path, names, columns: Table(columns, names=names).write(path, format=format_name)


TABLE_WRITERS = {
    "CSV": write_csv,
    "FITS": write_fits_table,
    "one-row FITS": lambda path, names, columns: write_fits_table(
        path, names, [[column] for column in columns]
    ),
    "ECSV": make_astropy_writer("ascii.ecsv"),
    "VOTable": make_astropy_writer("votable"),
    "MRT": make_astropy_writer("ascii.mrt"),
    "IPAC": make_astropy_writer("ascii.ipac"),
}


@st.composite
def tables(draw):
    """Return the columns in any order, and the (flux, error) of each star by column name."""
    names = draw(st.lists(st.sampled_from(FLUX_NAMES), max_size=3, unique=True))
    if not names:
        names = UNKNOWN_NAMES
    columns = {"wavelength": WAVELENGTH}
    stars = {}
    for name, flux in zip(names, FLUXES):
        columns[name] = flux
        if draw(st.booleans()):
            columns[f"{name}_err"] = flux / 50
        stars[name] = (flux, columns.get(f"{name}_err"))
    for name in draw(st.sets(st.sampled_from(AUXILIARY_NAMES), max_size=2)):
        columns[name] = FLUXES[-1]
    return {name: columns[name] for name in draw(st.permutations(sorted(columns)))}, stars


def assert_has_arrays(spectrum, flux, error):
    assert_allclose([spectrum.wavelength, spectrum.flux], [WAVELENGTH, flux])
    assert (spectrum.error is None) == (error is None)
    if error is not None:
        assert_allclose(spectrum.error, error)


@given(tables(), st.sampled_from(list(TABLE_WRITERS)))
def test_each_star_is_read_or_listed_in_the_error_and_can_be_selected(table, format_name):
    columns, stars = table
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "star"
        TABLE_WRITERS[format_name](path, list(columns), list(columns.values()))
        for name, arrays in stars.items():
            assert_has_arrays(read_spectrum(path, flux_column=name), *arrays)
        if list(stars) == UNKNOWN_NAMES:
            with pytest.raises(InputError, match="--flux-column") as raised:
                read_spectra(path)
            assert all(name in str(raised.value) for name in stars)
            return
        spectra = read_spectra(path)
    names = [name for name in columns if name in stars]
    assert [spectrum.name for spectrum in spectra] == (names if len(names) > 1 else [""])
    for spectrum, name in zip(spectra, names):
        assert_has_arrays(spectrum, *stars[name])


@pytest.mark.parametrize(
    "header",
    [
        "wavelength,flux,error,wavelength,flux,error",
        "wave1,flux1,err1,wave2,flux2,err2",
        "wave_a,flux_a,flux_a_err,wave_b,flux_b,flux_b_err",
        "wave,flux,err,wave.1,flux.1,err.1",
        "",
    ],
)
def test_spectra_side_by_side_keep_their_axes_and_errors(header, path):
    first = [WAVELENGTH, FLUXES[0], FLUXES[0] / 50]
    second = [WAVELENGTH + 7, FLUXES[1], FLUXES[1] / 40]
    write_csv(path, [header], first + second)
    arrays = [[star.wavelength, star.flux, star.error] for star in read_spectra(path)]
    assert_allclose(arrays, [first, second])


def test_shorter_spectrum_beside_a_longer_one_is_read(path):
    rows = [
        f"{x},{y},{x},{z}" if x < 4045 else f"{x},{y},," for x, y, z in zip(WAVELENGTH, *FLUXES[:2])
    ]
    path.write_text("\n".join(["wave,flux,wave,flux", *rows]))
    assert [len(spectrum.flux) for spectrum in read_spectra(path)] == [60, 23]


@pytest.mark.parametrize("header", ["", "col1,col2,col3,col4"])
def test_unnamed_columns_that_resemble_a_spectrum_are_read(header, path):
    continuum = np.linspace(99, 101, len(WAVELENGTH))
    write_csv(path, [header], [WAVELENGTH, FLUXES[0], continuum, FLUXES[1]])
    assert [spectrum.name for spectrum in read_spectra(path)] == ["col2", "col4"]
    assert_allclose(read_spectrum(path, flux_column="col4").flux, FLUXES[1])


@pytest.mark.parametrize(
    ("header", "option", "role"),
    [
        ("wave_obs,flux,wave_rest,x", "wavelength_column", "wavelength"),
        ("wave,flux,err_lo,err_hi", "error_column", "error"),
    ],
)
def test_ambiguous_axis_or_error_is_listed_with_its_option(header, option, role, path):
    names = header.split(",")
    write_csv(path, names, [WAVELENGTH, FLUXES[0], WAVELENGTH + 1, WAVELENGTH + 2])
    with pytest.raises(InputError, match=f"any of .*{names[2]}.*: specify --{role}-column"):
        read_spectra(path)
    assert_allclose(getattr(read_spectrum(path, **{option: names[2]}), role), WAVELENGTH + 1)


@pytest.mark.parametrize("format_name", TABLE_WRITERS)
def test_columns_of_any_name_are_selected(format_name, path):
    columns = [FLUXES[0], WAVELENGTH, FLUXES[1], FLUXES[2]]
    TABLE_WRITERS[format_name](path, ["a", "b", "c", "d"], columns)
    spectrum = read_spectrum(path, wavelength_column="B", flux_column="c", error_column="a")
    assert_has_arrays(spectrum, FLUXES[1], FLUXES[0])
    with pytest.raises(InputError, match="--flux-column must be one of a, b, c, d, got 'e'"):
        read_spectrum(path, wavelength_column="b", flux_column="e")


@pytest.mark.parametrize(
    "header",
    [
        "wave,flux,error,variance_flat,variance_counts",
        "wave,flux,error,error_lower,net_error",
        "lambda,f_lambda,e_f_lambda,a,b",
        "WAVE,FLUX,ERR,FLUX_DR,a",
        "WAVE,FLUX,ERR,FLUX_REDUCED,ERR_REDUCED",
    ],
)
def test_documented_layouts_give_one_spectrum(header, path):
    write_csv(path, [header], [WAVELENGTH, *FLUXES[:4]])
    assert_has_arrays(read_spectrum(path), *FLUXES[:2])


def test_sky_flux_is_not_preferred_to_a_column_of_unknown_name(path):
    write_csv(path, ["wave", "vega", "flux_sky"], [WAVELENGTH, *FLUXES[:2]])
    with pytest.raises(InputError, match="any of vega, flux_sky: specify --flux-column"):
        read_spectra(path)


def test_selected_axis_applies_to_a_flux_of_another_name(path):
    write_csv(
        path, ["wave_a,flux_a,wave_b,flux_b"], [WAVELENGTH + 1, FLUXES[0], WAVELENGTH, FLUXES[1]]
    )
    spectrum = read_spectrum(path, wavelength_column="wave_b", flux_column="flux_a")
    assert_has_arrays(spectrum, FLUXES[0], None)


def test_selected_error_column_may_be_a_variance(path):
    write_csv(path, ["wave", "flux", "err", "var"], [WAVELENGTH, *FLUXES[:3]])
    assert_allclose(read_spectrum(path, error_column="var").error, FLUXES[2] ** 0.5)


@pytest.mark.parametrize(
    ("name", "encode"),
    [("log_flux", np.log10), ("logflux", np.log10), ("log10(flux)", np.log10), ("ln_flux", np.log)],
)
def test_logarithmic_flux_is_converted(name, encode, path):
    write_csv(path, ["wavelength", name], [WAVELENGTH, encode(FLUXES[0])])
    assert_allclose(read_spectrum(path).flux, FLUXES[0], rtol=1e-6)


def test_scalar_columns_beside_array_cells_are_not_candidates(path):
    scalars = {"g_flux": [1.0], "wavelength_min": [4000.0], "flux_unit": ["adu"]}
    write_hdus(path, make_binary_table(scalars | {"wave": [WAVELENGTH], "flux": FLUXES[:1]}))
    assert_has_arrays(read_spectrum(path), FLUXES[0], None)


def test_array_cells_on_one_row_per_pixel_are_separate_spectra(path):
    write_hdus(path, make_binary_table({"wavelength": WAVELENGTH, "flux": FLUXES.T}))
    assert_allclose([spectrum.flux for spectrum in read_spectra(path)], FLUXES)


def test_every_extension_that_could_be_a_spectrum_is_read_and_can_be_selected(path):
    arrays = {
        "COMBINED, SKY-SUBTRACTED": FLUXES[1],
        "SKY": FLUXES[5],
        "ERROR ON EXTENSION 2": FLUXES[1] / 30,
        "EXPOSURE 2": FLUXES[2],
        "ERROR ON EXPOSURE 2": FLUXES[2] / 50,
    }
    extensions = [fits.ImageHDU(data, name=name) for name, data in arrays.items()]
    table = make_binary_table({"wave": WAVELENGTH, "flux": FLUXES[3]}, EXTNAME="STANDARD")
    write_linear_image(path, WAVELENGTH, FLUXES[0], *extensions, table)
    spectra = read_spectra(path)
    assert_allclose([spectrum.flux for spectrum in spectra], FLUXES[[0, 1, 3, 2]])
    assert_allclose(spectra[3].error, FLUXES[2] / 50)
    for hdu, row in ((0, 0), ("1", 1), ("exposure 2", 2), (np.int64(6), 3), ("sky", 5)):
        assert_allclose(read_spectrum(path, hdu=hdu).flux, FLUXES[row])
    assert_allclose(read_spectrum(path, hdu=4).error, FLUXES[2] / 50)
    with pytest.raises(InputError, match=r"--hdu must be .*\(0 PRIMARY, 1 COMB.*got '7'"):
        read_spectrum(path, hdu=7)


def test_coadd_supersedes_only_exposures(path):
    names = ["COADD", "EXP1", "STANDARD"]
    columns = [{"wave": WAVELENGTH, "flux": flux} for flux in FLUXES]
    write_hdus(path, *(make_binary_table(c, EXTNAME=name) for c, name in zip(columns, names)))
    assert [spectrum.name for spectrum in read_spectra(path)] == ["COADD", "STANDARD"]


@pytest.mark.parametrize("options", [{"hdu": -1}, {"hdu": 1.5}, {"flux_column": 2}])
def test_invalid_selection_names_the_parameter(options):
    [(name, value)] = options.items()
    with pytest.raises(InputError, match=f"{name} must be .*, got {value}"):
        classify("absent", **options)


def test_votable_with_external_data_is_rejected(path):
    stream = f'<DATA><BINARY><STREAM href="{path.as_uri()}"/></BINARY></DATA>'
    path.write_text(f"<VOTABLE><RESOURCE><TABLE>{stream}</TABLE></RESOURCE></VOTABLE>")
    with pytest.raises(InputError, match="refers to external data"):
        read_spectra(path)
