"""Round trips through every file format preserve the axis, the flux and the spectral type."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from formats.writers import (
    FORMATS,
    PERTURBED_WRITERS,
    make_binary_table,
    write_hdus,
    write_linear_image,
    write_star,
    write_text_columns,
)
from hypothesis import given
from hypothesis import strategies as st

import minispec
from minispec.formats import read_spectrum
from minispec.formats.batch import load_bundled_library


@pytest.fixture(scope="module")
def star():
    return load_bundled_library("miles").find("HD10307")


@pytest.fixture(scope="module")
def reference_result(star, tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "star"
    write_star(path, star, write_linear_image)
    return minispec.classify(read_spectrum(path))


@pytest.mark.parametrize("format_name", FORMATS)
def test_axis_medium_and_flux_are_preserved(format_name, star, tmp_path):
    _, axis, medium = FORMATS[format_name]
    flux = write_star(tmp_path / "star", star, *FORMATS[format_name])
    spectrum = read_spectrum(tmp_path / "star")
    np.testing.assert_allclose(spectrum.wavelength, axis, rtol=0, atol=0.01)
    np.testing.assert_allclose(spectrum.flux, flux, rtol=1e-6)
    assert spectrum.medium == medium
    if spectrum.error is not None:
        assert np.median(spectrum.error) == pytest.approx(np.median(flux) / 200, rel=1e-5)


@pytest.mark.parametrize("format_name", [*FORMATS, *PERTURBED_WRITERS])
def test_every_format_gives_the_reference_type(format_name, star, reference_result, tmp_path):
    write_star(
        tmp_path / "star", star, *FORMATS.get(format_name) or [PERTURBED_WRITERS[format_name]]
    )
    result = minispec.classify(read_spectrum(tmp_path / "star"))
    assert result.spt == pytest.approx(reference_result.spt, abs=0.3)
    assert result.velocity == pytest.approx(reference_result.velocity, abs=25)


@st.composite
def spectra(draw):
    """Wavelengths in Å, fluxes (some negative) on any scale, and a unit with its size in Å."""
    pixel_count = draw(st.integers(10, 200))
    wavelength = draw(st.floats(3800, 6000)) + draw(st.floats(0.01, 20)) * np.arange(pixel_count)
    noise = np.random.default_rng(draw(st.integers(0, 99))).normal(1, 1, pixel_count)
    unit = draw(st.sampled_from([("Angstrom", 1), ("nm", 10), ("micron", 1e4), ("m", 1e10)]))
    return wavelength, noise * 10.0 ** draw(st.integers(-20, 8)), *unit


def assert_round_trip(writer, wavelength, flux):
    with tempfile.TemporaryDirectory() as directory:
        writer(Path(directory) / "star")
        spectrum = read_spectrum(Path(directory) / "star")
    np.testing.assert_allclose(spectrum.wavelength, wavelength, rtol=1e-8)
    np.testing.assert_allclose(spectrum.flux, flux, rtol=1e-8)


@given(
    spectra(),
    st.sampled_from([" ", "\t", ";", ",", ", ", " | "]),
    st.sampled_from(["", "\ufeff", "# a comment\n", "Night 3\n\n"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.tuples(*[st.booleans()] * 4),
)
def test_text_round_trip(spectrum, sep, title, end, choices):
    wavelength, flux, unit, unit_scale = spectrum
    has_names, is_swapped, is_descending, has_decimal_comma = choices
    order = -1 if has_names and is_swapped else 1
    names = sep.join([f"Wavelength [{unit}]", "Flux"][::order]) + "\n"
    data = np.array([wavelength / unit_scale, flux])[::order, :: -1 if is_descending else 1]
    options = {
        "sep": sep,
        "end": end,
        "decimal": "," if has_decimal_comma and "," not in sep else ".",
    }
    preamble = title + names * has_names
    assert_round_trip(
        lambda path: write_text_columns(path, *data, preamble=preamble, **options), wavelength, flux
    )


@given(spectra(), st.integers(-50, 300), st.sampled_from(["CDELT1", "CD1_1"]), st.booleans())
def test_image_round_trip(spectrum, reference_pixel, key, has_unit):
    wavelength, flux, unit, unit_scale = spectrum
    step = (wavelength[1] - wavelength[0]) / unit_scale
    cards = {
        "CDELT1": 1,
        key: step,
        "CRPIX1": reference_pixel,
        "CUNIT1": unit if has_unit else None,
    }
    cards["CRVAL1"] = wavelength[0] / unit_scale + (reference_pixel - 1) * step
    assert_round_trip(
        lambda path: write_linear_image(path, wavelength, flux, **cards), wavelength, flux
    )


@given(spectra(), st.sampled_from(["WAVE", "wavelength", "Lambda"]), st.booleans())
def test_table_round_trip(spectrum, name, one_row):
    wavelength, flux, unit, unit_scale = spectrum
    hdu = make_binary_table({"Flux": flux, name: wavelength / unit_scale}, one_row, TUNIT2=unit)
    assert_round_trip(lambda path: write_hdus(path, hdu), wavelength, flux)
