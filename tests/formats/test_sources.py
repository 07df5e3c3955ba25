"""Libraries, directories and in-memory spectra."""

import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from astropy import nddata, units
from astropy.io import fits
from astropy.table import QTable, Table
from formats.writers import (
    FORMATS,
    LINEAR_AXIS,
    make_binary_table,
    write_hdus,
    write_linear_image,
    write_text_columns,
)

from minispec import Failure, Spectrum, classify_files
from minispec.formats import as_spectrum, read_library, read_spectrum
from minispec.formats.batch import BUNDLED_LIBRARY_PATHS, load_bundled_library
from minispec.formats.directories import expand_pattern
from minispec.formats.libraries import is_type_list, read_type_list
from minispec.formats.objects import as_spectra
from minispec.spectra.errors import InputError

try:
    import specutils
except ImportError:
    specutils = None

WAVELENGTH = LINEAR_AXIS[::10]
FLUX = 2 + np.sin(WAVELENGTH)


@pytest.fixture
def list_path(tmp_path):
    (tmp_path / "night 1").mkdir()
    write_text_columns(tmp_path / "night 1" / "a.txt", WAVELENGTH, FLUX)
    write_linear_image(tmp_path / "b.fits", WAVELENGTH, FLUX, OBJECT="Vega")
    return tmp_path / "list.csv"


@pytest.mark.parametrize(
    "content",
    [
        "file,type\nnight 1/a.txt,G2 V\nb.fits,B0.5Ia\n",
        "night 1/a.txt,G2 V\nb.fits,B0.5Ia",
        "night 1/a.txt,G2\xa0V\nb.fits,B0.5Ia",
        "\ufeffType;Notes;File\r\nG2V;hazy, low;night 1\\a.txt\r\n;;\r\nB0,5 Ia;;b.fits\r\n",
        "My list of file and type\n\n# file\ttype\nnight 1/a.txt\tG2V\n# no\nb.fits\tB0.5Ia\n",
        'file  type\n"night 1/a.txt"  G2 V\nb.fits  B0.5 Ia  # fine\n',
        '"File name", "Spectral type"\n"night 1/a.txt", "G2 V"\nb.fits , B0.5Ia\n',
    ],
)
def test_list_formats_are_parsed(content, list_path):
    list_path.write_bytes(content.encode())
    library = read_library(list_path)
    assert list(library.name) == ["night 1/a.txt", "Vega"]
    assert [(mk.letter, mk.subtype, mk.luminosity) for mk in library.types] == [
        ("G", 2, 5),
        ("B", 0.5, 1),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,type\n\nb.fits,yellow\n", "line 3: 'yellow'"),
        ("file,type\nb.fits,G2V\nc.fits,G2V\n", r"line 3: .*c\.fits: no such file"),
        ("file,type\nb.fits,\n", "line 2 has no type"),
        ("file,type\nb.fits,B0,5V\n", "line 2 has 3 values"),
        ("file,type\nb.fits,G2\xa0V\n", "line 2: the file is not in UTF-8"),
        ("file,type,name\nb.fits,G2V,\xb5 Cas\n", "line 2: the file is not in UTF-8"),
        ("file,type\n", "the list contains no files"),
        ("4000 1.5\n4001 2.5\n", "not a library"),
    ],
)
def test_list_error_names_the_file_and_line(content, message, list_path):
    list_path.write_text(content, "cp1252")
    with pytest.raises(InputError, match=rf"list\.csv: {message}"):
        read_library(list_path)


@pytest.mark.parametrize("name", [None, "star", "Unknown", "obj_007", "12"])
def test_spectra_are_grouped_by_specific_name_or_identical_flux(name, tmp_path):
    fluxes = [FLUX, FLUX + 1, FLUX, FLUX + 2, FLUX + 3]
    names = [name, name, name, "HD 1", "hd001"]
    for night, (flux, object_name) in enumerate(zip(fluxes, names)):
        (tmp_path / str(night)).mkdir()
        write_linear_image(
            tmp_path / str(night) / "spectrum.fits", WAVELENGTH, flux, OBJECT=object_name
        )
    (tmp_path / "list").write_text("".join(f"{n}/spectrum.fits,G2V\n" for n in range(5)))
    stars = read_library(tmp_path / "list").star.tolist()
    assert [stars.index(star) for star in stars] == [0, 1, 0, 3, 3]


def test_list_preserves_axis_error_medium_and_fwhm(list_path):
    writer, axis, _ = FORMATS["SDSS spec"]
    writer(list_path.parent / "c.fits", axis, 2 + np.sin(axis), wdisp=np.ones(len(axis)))
    list_path.write_text("file,type,name\nb.fits,A0 V,\nc.fits,G2 V,HD 1\n")
    first, second = read_type_list(list_path)
    assert (first.type, first.name, second.type, second.name) == ("A0 V", "Vega", "G2 V", "HD 1")
    np.testing.assert_allclose(first.spectrum.wavelength, WAVELENGTH)
    expected = read_spectrum(list_path.parent / "c.fits")
    np.testing.assert_array_equal(second.spectrum.wavelength, expected.wavelength)
    np.testing.assert_array_equal(second.spectrum.error, expected.error)
    assert (second.spectrum.medium, second.spectrum.fwhm) == ("vacuum", expected.fwhm)
    assert is_type_list(list_path)
    other_files = [
        "miles",
        BUNDLED_LIBRARY_PATHS["miles"],
        list_path.parent / "b.fits",
        list_path.parent / "absent",
    ]
    assert not any(map(is_type_list, [*other_files, list_path.parent / "night 1" / "a.txt"]))


def test_released_list_keeps_the_flux_column_that_was_reviewed(list_path):
    header = "wavelength flux_norm flux\n"
    write_text_columns(list_path.parent / "c.txt", WAVELENGTH, FLUX / 2, FLUX, preamble=header)
    list_path.write_text("file,type,spectrum_index,wavelength_unit,minispec_type\nc.txt,G2V,,,G1 V")
    [entry] = read_type_list(list_path)
    np.testing.assert_allclose(entry.spectrum.flux, FLUX)
    list_path.write_text("file,type\nc.txt,G2V")
    with pytest.raises(InputError, match="line 2: .*flux_norm, flux.*flux_column"):
        read_library(list_path)


def test_list_is_read_into_one_copy_of_the_flux(tmp_path):
    write_linear_image(tmp_path / "a.fits", LINEAR_AXIS, 2 + np.sin(LINEAR_AXIS))
    (tmp_path / "list").write_text("a.fits,G2V\n" * 200)
    tracemalloc.start()
    library = read_library(tmp_path / "list")
    peak = tracemalloc.get_traced_memory()[1] - 2**22  # minus the read buffer
    tracemalloc.stop()
    assert peak < 1.1 * library.flux.nbytes == 1.1 * 200 * len(LINEAR_AXIS) * 4


def test_glob_pattern_is_expanded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b.fits", "a[1].fits", "a[1].txt"):
        Path(name).touch()
    assert expand_pattern("*.fits") == ["a[1].fits", "b.fits"]
    assert expand_pattern("a[1].*") == ["a[1].fits", "a[1].txt"]
    assert expand_pattern("*.dat") == ["*.dat"]


def test_bundled_and_labeled_batch_libraries_are_read(tmp_path):
    assert read_library("miles") is load_bundled_library("miles")
    assert len(read_library(BUNDLED_LIBRARY_PATHS["stelib"])) == len(load_bundled_library("stelib"))
    np.savez(tmp_path / "untyped.npz", wavelength=WAVELENGTH, flux=[FLUX])
    with pytest.raises(InputError, match="untyped.npz: not a library"):
        read_library(tmp_path / "untyped.npz")


def test_directory_gives_rows_only_for_valid_and_damaged_spectra(list_path):
    directory = list_path.parent
    list_path.write_text("file,type\nb.fits,G2V\n")
    other_files = {
        "README": "1 2\n3 4\n",
        ".hidden.fits": "",
        "notes.txt": "Clouds after 2 am, 3 stars done\n",
        "plot.png": "\x89PNG\0",
        "results.csv": "file,name,type,spt,snr\n" + "b.fits,,G2 V,37.1,80\n" * 9,
        "empty.txt": "",
        "junk.fits": "<html>Not found</html>",
        "header.csv": "wavelength,flux\n",
    }
    for name, content in other_files.items():
        (directory / name).write_bytes(content.encode())
    np.savez(directory / "model.npz", version=1, wavelength=WAVELENGTH, **{"stars.flux": [FLUX]})
    np.savez(directory / "batch.npz", wavelength=WAVELENGTH, flux=[FLUX])
    (directory / "cut.npz").write_bytes((directory / "batch.npz").read_bytes()[:99])
    write_text_columns(directory / "m0001V", WAVELENGTH, FLUX)
    (directory / "night 1" / "loop").symlink_to(directory)
    paths = [Path(row.file).relative_to(directory).as_posix() for row in classify_files(directory)]
    expected = "b.fits batch.npz cut.npz empty.txt header.csv junk.fits m0001V"
    assert paths == [*expected.split(), "night 1/a.txt"]


def test_named_file_and_empty_directory_each_give_a_failure(tmp_path):
    assert list(classify_files(["./absent.png", tmp_path])) == [
        Failure("./absent.png", "no such file or directory"),
        Failure(str(tmp_path), "the directory contains no spectra"),
    ]


@pytest.mark.parametrize(
    "source",
    [
        (WAVELENGTH, FLUX),
        [list(WAVELENGTH), list(FLUX), FLUX / 10],
        (WAVELENGTH / 10, FLUX),
        (WAVELENGTH / 1e4 * units.um, FLUX * units.Jy),
        ((WAVELENGTH * units.AA).to(units.THz, units.spectral()), FLUX),
        np.column_stack([WAVELENGTH, FLUX]),
        np.column_stack([WAVELENGTH, FLUX, FLUX / 10]),
        np.array([WAVELENGTH, FLUX]),
        Table([WAVELENGTH, FLUX]),
    ],
)
def test_arrays_and_quantities_are_converted(source):
    spectrum = as_spectrum(source)
    np.testing.assert_allclose([spectrum.wavelength, spectrum.flux], [WAVELENGTH, FLUX])
    assert as_spectrum(spectrum) is spectrum


@pytest.mark.parametrize(
    "uncertainty",
    [
        nddata.StdDevUncertainty(np.full(len(WAVELENGTH), 500.0), unit="mJy"),
        nddata.VarianceUncertainty(np.full(len(WAVELENGTH), 0.25), unit="Jy2"),
        nddata.InverseVariance(np.full(len(WAVELENGTH), 4.0)),
    ],
)
def test_specutils_uncertainty_and_mask_are_converted(uncertainty):
    axis = WAVELENGTH / 10 * units.nm
    mask = np.arange(len(WAVELENGTH)) == 3
    spectrum = as_spectrum(
        SimpleNamespace(
            spectral_axis=axis, flux=FLUX * units.Jy, uncertainty=uncertainty, mask=mask
        )
    )
    np.testing.assert_allclose(spectrum.wavelength, WAVELENGTH)
    np.testing.assert_allclose(spectrum.flux, np.where(mask, np.nan, FLUX))
    np.testing.assert_allclose(spectrum.error, 0.5)


@pytest.mark.parametrize(
    "source",
    [FLUX, None, (WAVELENGTH, FLUX[1:]), np.ones((9, 9)), (np.arange(2000), np.ones(2000))],
)
def test_invalid_objects_are_rejected(source):
    with pytest.raises(InputError):
        as_spectrum(source)


@pytest.mark.parametrize(
    "format_name", ["WAVE-LOG", "air on an SDSS telescope", "SDSS spec", "clean"]
)
def test_specutils_header_sets_medium_name_and_fwhm(format_name, tmp_path):
    writer, axis, medium = FORMATS[format_name]
    writer(tmp_path / "star", axis, 2 + np.sin(axis))
    header = fits.getheader(tmp_path / "star")
    header.update(OBJECT="Vega", SPEC_RES=2000)
    fiber_mask = np.full(len(axis), format_name == "SDSS spec")  # such as a flat-field warning
    spectrum = as_spectrum(
        SimpleNamespace(
            spectral_axis=axis * units.AA,
            flux=axis * units.Jy,
            mask=fiber_mask,
            meta={"header": header},
        )
    )
    assert (spectrum.medium, spectrum.name) == (medium, "Vega")
    assert spectrum.fwhm == pytest.approx(2.8, abs=0.01)
    np.testing.assert_array_equal(spectrum.flux, axis)


@pytest.mark.parametrize(
    "make_table",
    [
        lambda columns: columns,
        Table,
        QTable,
        lambda columns: Table(columns).as_array(),
        lambda columns: fits.table_to_hdu(Table(columns)),
        lambda columns: fits.HDUList([fits.PrimaryHDU(), fits.table_to_hdu(Table(columns))]),
    ],
)
def test_tables_and_hdus_are_converted(make_table):
    flux = np.ma.masked_array(FLUX, np.arange(len(WAVELENGTH)) == 3)
    columns = {
        "star": ["Vega"] * len(WAVELENGTH),
        "flux": flux,
        "wave_vac": WAVELENGTH / 10 * units.nm,
        "err": FLUX / 9,
    }
    spectrum = as_spectrum(make_table(columns))
    np.testing.assert_allclose(spectrum.wavelength, WAVELENGTH)
    np.testing.assert_allclose([spectrum.flux, spectrum.error], [flux.filled(np.nan), FLUX / 9])
    assert spectrum.medium == "vacuum"


def test_data_frame_is_converted():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"Flux": FLUX, "Wavelength (nm)": WAVELENGTH / 10}).convert_dtypes()
    frame.loc[3, "Flux"] = pandas.NA
    spectrum = as_spectrum(frame[2:])
    np.testing.assert_allclose(spectrum.wavelength, WAVELENGTH[2:])
    np.testing.assert_allclose(spectrum.flux, [FLUX[2], np.nan, *FLUX[4:]])
    for other in (
        frame.set_index("Wavelength (nm)"),
        pandas.DataFrame(np.column_stack([WAVELENGTH, FLUX])),
    ):
        np.testing.assert_allclose(as_spectrum(other).wavelength, WAVELENGTH)


def test_open_hdu_list_includes_in_memory_changes(tmp_path):
    write_hdus(
        tmp_path / "star", make_binary_table({"wave": WAVELENGTH, "flux": FLUX}), OBJECT="Vega"
    )
    with fits.open(tmp_path / "star") as hdus:
        np.testing.assert_allclose(as_spectrum(hdus).flux, FLUX)
        hdus[1].data["flux"] *= 2
        np.testing.assert_allclose(as_spectrum(hdus).flux, 2 * FLUX)
        assert as_spectrum(hdus).name == "Vega"


def make_specutils_spectrum(**attributes):
    """Return a specutils Spectrum if that package is installed, else an object like one."""
    spectrum_type = specutils.Spectrum if specutils else SimpleNamespace
    return spectrum_type(spectral_axis=WAVELENGTH * units.AA, **attributes)


def test_specutils_spectral_axis_need_not_be_the_last():
    flux = np.outer(FLUX, [1, 2, 3])
    source = make_specutils_spectrum(
        flux=flux * units.Jy,
        uncertainty=nddata.StdDevUncertainty(flux / 10),
        spectral_axis_index=0,
    )
    arrays = [[spectrum.flux, 10 * spectrum.error] for spectrum in as_spectra(source)]
    np.testing.assert_allclose(arrays, np.stack([flux.T, flux.T], axis=1))


def test_specutils_sdss_v_mask_is_ignored():
    source = make_specutils_spectrum(
        flux=FLUX * units.Jy,
        mask=np.ones(len(FLUX), bool),
        meta={"header": fits.Header({"V_ASTRA": "0.6.0", "SDSS_ID": 42})},
    )
    spectrum = as_spectrum(source)
    assert (spectrum.name, spectrum.medium) == ("42", "vacuum")
    np.testing.assert_array_equal(spectrum.flux, FLUX)


@pytest.mark.filterwarnings("ignore:Not all spectra have")
def test_specutils_collection_gives_a_spectrum_for_each_member():
    class Collection(list):
        spectral_axis = None
        meta = ({"OBJECT": "Vega"}, {"OBJECT": "Deneb"})

    members = [
        make_specutils_spectrum(flux=scale * FLUX * units.Jy, meta=meta)
        for scale, meta in enumerate(Collection.meta, 1)
    ]
    make_collection = specutils.SpectrumCollection.from_spectra if specutils else Collection
    spectra = as_spectra(make_collection(members))
    assert [spectrum.name for spectrum in spectra] == ["Vega", "Deneb"]
    np.testing.assert_allclose([spectrum.flux for spectrum in spectra], [FLUX, 2 * FLUX])


@pytest.mark.parametrize(
    "make_source",
    [
        lambda flux, error: (WAVELENGTH, flux, error),
        lambda flux, error: Spectrum(WAVELENGTH, flux, error.value),
        lambda flux, error: QTable({"wave": WAVELENGTH, "flux": flux, "error": error}),
        lambda flux, error: make_specutils_spectrum(
            flux=flux, uncertainty=nddata.StdDevUncertainty(error.value)
        ),
    ],
)
def test_ab_magnitudes_are_converted_to_linear_flux(make_source):
    magnitudes = (FLUX * units.Jy).to(units.ABmag)
    spectrum = as_spectrum(make_source(magnitudes, np.full(len(FLUX), 0.01) * units.mag))
    np.testing.assert_allclose(spectrum.flux / spectrum.flux[0], FLUX / FLUX[0])
    np.testing.assert_allclose(spectrum.error / spectrum.flux, 0.00921, rtol=1e-3)


@pytest.mark.parametrize(
    ("package", "constructor"), [("polars", "DataFrame"), ("pyarrow", "table")]
)
def test_arrow_tables_are_converted(package, constructor):
    make_table = getattr(pytest.importorskip(package), constructor)
    flux = [None, *FLUX[1:].tolist()]
    spectrum = as_spectrum(
        make_table({"star": ["a"] * len(flux), "wave": WAVELENGTH, "flux": flux})
    )
    np.testing.assert_allclose(
        [spectrum.wavelength, spectrum.flux], [WAVELENGTH, [np.nan, *FLUX[1:]]]
    )
    rows = {"OBJECT": ["a", "b"], "wave": [WAVELENGTH.tolist()] * 2, "flux": [FLUX.tolist()] * 2}
    assert [spectrum.name for spectrum in as_spectra(make_table(rows))] == ["a", "b"]


def test_column_ucd_gives_the_medium_and_an_unknown_name_its_role():
    table = Table({"sp": WAVELENGTH, "value": FLUX})
    table["sp"].meta["ucd"] = "em.wl"
    table["value"].meta["ucd"] = "phot.flux.density;em.wl"
    spectrum = as_spectrum(table)
    assert spectrum.medium == "vacuum"
    np.testing.assert_array_equal(spectrum.flux, FLUX)
