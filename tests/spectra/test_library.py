"""Construction, validation, selection and lookup of a Library."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minispec import InputError, Library, Spectrum

WAVELENGTH = [4000, 4001, 4002]
FLUX = np.arange(1, 13).reshape(4, 3)


@pytest.fixture
def library():
    names = ["HD010307", "hd 10307", "HD103070", "Vega"]
    types = ["G2V", "K0", "Flat", "AmV"]
    return Library(
        WAVELENGTH, FLUX, names, types, [1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12], fwhm=2.5
    )


def test_spt_and_luminosity_are_parsed_and_nan_where_unknown(library):
    assert_array_equal(library.spt, [37, 42, np.nan, np.nan])
    assert_array_equal(library.luminosity, [5, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("rows", [[1, 3], slice(1, None, 2), np.array([0, 1, 0, 1], bool)])
def test_select_applies_the_same_rows_to_every_column(library, rows):
    selected = library.select(rows)
    assert_array_equal(selected.flux, FLUX[[1, 3]])
    assert_array_equal([selected.teff, selected.logg, selected.feh], [[2, 4], [6, 8], [10, 12]])
    assert selected.sptype.tolist() == ["K0", "AmV"]
    assert [(star.name, star.fwhm) for star in selected] == [("hd 10307", 2.5), ("Vega", 2.5)]


def test_star_identifier_ignores_case_spacing_and_zero_padding(library):
    assert library.star.tolist() == ["HD10307", "HD10307", "HD103070", "VEGA"]
    assert_array_equal(library.find("HD_0103070").flux, FLUX[2])
    assert_array_equal(library.find("HD 10307").flux, FLUX[0])  # the first of its two spectra
    with pytest.raises(InputError, match="no star named 'Sirius'"):
        library.find("Sirius")


def test_generic_names_get_distinct_star_identifiers():
    assert Library(WAVELENGTH, FLUX).name.tolist() == ["0", "1", "2", "3"]
    for names in (["", "Vega", " ", ""], ["star", "Vega", "star", "a/b.txt"]):
        stars = Library(WAVELENGTH, FLUX, names).star.tolist()
        assert (len(set(stars)), stars[1]) == (4, "VEGA")
        assert Library(WAVELENGTH, FLUX[::-1]).star[0] == stars[3]  # identified by its flux hash


def test_descending_wavelength_is_sorted_together_with_flux():
    library = Library(WAVELENGTH[::-1], FLUX[:, ::-1])
    assert_array_equal(library.wavelength, WAVELENGTH)
    assert_array_equal(library.flux, FLUX)


@pytest.mark.parametrize(
    ("input_dtype", "expected_dtype"), [("f4", "f4"), ("f8", "f8"), ("i2", "f4")]
)
def test_flux_dtype_preserves_precision(input_dtype, expected_dtype):
    assert Library(WAVELENGTH, FLUX.astype(input_dtype)).flux.dtype == expected_dtype


def test_masked_fluxes_become_nan():
    flux = Library(WAVELENGTH, np.ma.masked_equal(FLUX, 5)).flux
    assert type(flux) is np.ndarray
    assert_array_equal(flux, np.where(FLUX == 5, np.nan, FLUX))


def test_from_spectra_keeps_a_common_axis_and_masks_fill_values():
    spectra = [Spectrum(WAVELENGTH, flux, fwhm=3) for flux in ([1, 2, 3], [4, 0, 6])]
    library = Library.from_spectra(spectra, ["G2V", "K0III"])
    assert_array_equal(library.flux, [[1, 2, 3], [4, np.nan, 6]])
    assert library.fwhm == 3


def test_from_spectra_rebins_different_axes_to_air_wavelengths():
    axis = np.arange(4000, 5000, 0.1)
    vacuum = Spectrum(axis, axis, medium="vacuum", fwhm=1)
    library = Library.from_spectra([Spectrum(axis, axis, fwhm=2), vacuum], ["G2V", "G2V"])
    assert_allclose(library.flux[:, library.wavelength == 4500], [[4500], [4501.26]], 0, 0.01)
    assert library.fwhm is None


@pytest.mark.parametrize(
    ("build_library", "message"),
    [
        (lambda: Library(WAVELENGTH, FLUX.T), "one row per spectrum"),
        (lambda: Library(WAVELENGTH, [[1, 2, 3], [1, 2]]), "differ in length"),
        (lambda: Library(WAVELENGTH, [list("abc")]), "array of numbers"),
        (lambda: Library(WAVELENGTH, FLUX, sptype=["G2V"]), "4 spectra but sptype"),
        (lambda: Library(WAVELENGTH, FLUX, teff=["hot"] * 4), "teff must contain"),
        (lambda: Library.from_spectra([], []), "at least one spectrum"),
    ],
)
def test_invalid_input_raises_input_error_with_the_cause(build_library, message):
    with pytest.raises(InputError, match=message):
        build_library()
