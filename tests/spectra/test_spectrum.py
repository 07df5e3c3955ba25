"""Validation, sorting and unit conversion of a Spectrum."""

import numpy as np
import pytest
from astropy import units
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from strategies import batches, generators

from minispec import InputError, Spectrum


@given(batches(), generators)
def test_spectrum_is_invariant_to_pixel_order(batch, rng):
    wavelength, fluxes = batch
    flux = fluxes[0]
    flux[:3] = [0, np.nan, -1]
    order = rng.permutation(len(flux))
    spectrum = Spectrum(wavelength[order], flux[order], error=flux[order] ** 2)
    assert_array_equal(spectrum.wavelength, wavelength)
    assert_array_equal(spectrum.flux, flux)
    assert_array_equal(spectrum.error, flux**2)


def test_duplicate_wavelengths_average_their_valid_fluxes():
    spectrum = Spectrum([1, 1, 2, 2, 3, 3], [2, 4, 0, 5, np.nan, 6])
    assert spectrum.flux.tolist() == [3, 5, 6]


@pytest.mark.parametrize("invalid_wavelength", [0, -1, np.nan, np.inf])
def test_pixel_with_an_invalid_wavelength_is_dropped(invalid_wavelength):
    assert Spectrum([invalid_wavelength, 4000, 4001], [1, 2, 3]).flux.tolist() == [2, 3]


def test_masked_and_infinite_fluxes_become_nan_in_a_copy():
    flux = np.ma.array([1, 2, np.inf], mask=[False, True, False])
    assert_array_equal(Spectrum([1, 2, 3], flux).flux, [1, np.nan, np.nan])
    assert flux.data.tolist() == [1, 2, np.inf]


@pytest.mark.parametrize("unit", ["nm", "um", "THz"])
def test_quantities_are_converted(unit):
    axis = ([4000, 5000] * units.AA).to(unit, units.spectral())
    spectrum = Spectrum(axis, [1, 2] * units.Jy, [100, 200] * units.mJy, fwhm=0.25 * units.nm)
    assert_allclose(
        [*spectrum.wavelength, *spectrum.error, spectrum.fwhm], [4e3, 5e3, 0.1, 0.2, 2.5]
    )


def test_vacuum_to_air_matches_known_lines():
    vacuum = [3934.777, 6564.614]  # Ca II K and Hα
    air = [3933.663, 6562.801]
    assert_allclose(Spectrum(vacuum, [1, 1], medium="vacuum").air_wavelength, air, 0, 0.002)
    assert Spectrum(air, [1, 1]).air_wavelength.tolist() == air


def test_air_wavelength_is_ascending_in_the_far_ultraviolet():
    spectrum = Spectrum(np.arange(800, 2500, 0.5), np.ones(3400), medium="vacuum")
    assert (np.diff(spectrum.air_wavelength) > 0).all()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"flux": [1, 2, 3]}, "2 wavelengths but 3 flux values"),
        ({"error": [1]}, "2 wavelengths but 1 error values"),
        ({"flux": [[1, 2]]}, "one-dimensional"),
        ({"flux": ["a", "b"]}, "array of numbers"),
        ({"wavelength": [5, 5]}, "at least two different"),
        ({"wavelength": [], "flux": []}, "at least two different"),
        ({"wavelength": [1, 2] * units.kg}, "not a unit of wavelength"),
        ({"wavelength": np.broadcast_to(1.0, 5_000_001)}, "over the limit"),
        ({"medium": "water"}, "'air' or 'vacuum'"),
        ({"fwhm": 0}, "fwhm must be a positive number"),
        ({"fwhm": "wide"}, "fwhm must be a positive number"),
    ],
)
def test_invalid_input_raises_input_error_with_the_cause(overrides, message):
    with pytest.raises(InputError, match=message):
        Spectrum(**{"wavelength": [4000, 4001], "flux": [1, 2]} | overrides)
