"""Detection of non-MK kinds and of peculiar stars, and their MK notation.

No object is scored by a model that was trained on it: `classify_leave_one_out` removes it from the
templates, and `held_out.train_bundle` excludes both the test stars and NAMED_TEST_STARS.
"""

import held_out
import numpy as np
import pytest
from held_out import load_star, load_test_stars
from hypothesis import given
from hypothesis import strategies as st

import minispec
from benchmarks.conditions import apply_radial_velocity, degrade_resolution
from benchmarks.decisions import classify_leave_one_out, predict_kinds_leave_one_out
from benchmarks.scoring import get_text_column
from minispec import Spectrum, parse_type
from minispec.classifier.model import load_bundle
from minispec.classifier.results import notation
from minispec.classifier.training.bundle import read_training_libraries
from minispec.spectra.coding import spt_to_step
from minispec.spectra.preparation import smooth

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("held_out")]


def load_bundled_spectrum(name):
    return next(library for library in read_training_libraries() if name in library.name).find(name)


def classify_held_out(wavelength, flux):
    [result] = held_out.classify_spectra([Spectrum(wavelength, flux)])
    return result


@pytest.mark.parametrize(
    ("name", "kind", "mk"),
    [
        ("HD86161", "Wolf-Rayet", "WN"), ("HD92809", "Wolf-Rayet", "WC"),
        ("EG274", "white dwarf", "DA"), ("FEIGE34", "hot subdwarf", "sdO"),
        ("HD149382", "hot subdwarf", "sdB"), ("HD187216", "carbon star", "C"),
        ("HD35155", "S star", "S"),
    ],
)  # fmt: skip
def test_non_mk_stars_get_a_kind_and_no_type(name, kind, mk):
    result = classify_leave_one_out(load_bundled_spectrum(name), name)
    assert (result.kind, result.mk, result.flags[0]) == (kind, mk, "not_a_normal_star")
    assert (result.type, result.spt, result.teff, result.nearest) == ("", None, None, "")
    assert result.reconstruction_error > 0
    assert parse_type(result.mk).kind == kind
    assert kind in result.note


@pytest.mark.parametrize(("name", "mk"), [("LDS749B", "DB"), ("LTT4364", "D")])
def test_the_only_template_of_a_subclass_gets_its_notation_and_no_type_when_held_out(name, mk):
    assert minispec.classify(load_bundled_spectrum(name)).mk == mk
    assert classify_leave_one_out(load_bundled_spectrum(name), name).type == ""


@pytest.mark.parametrize(
    ("name", "mk"), [("LHS515", "esdM5"), ("LHS156", "sdM3"), ("LHS364", "usdM1")]
)
def test_a_cool_subdwarf_gets_its_prefix_and_subtype(name, mk):
    result = minispec.classify(load_bundled_spectrum(name))
    assert (result.type, result.kind, result.mk[:-1]) == ("", "cool subdwarf", mk[:-1])
    assert parse_type(result.mk).spt == pytest.approx(parse_type(mk).spt, abs=1)


@pytest.mark.parametrize(
    ("kind", "type_prefix", "min_fraction"),
    [
        ("white dwarf", "DA", 1),
        ("Wolf-Rayet", "W", 0.8),
        ("cool subdwarf", "esd", 0.8),
        ("cool subdwarf", "usd", 0.8),
    ],
)
def test_held_out_objects_get_their_kind(kind, type_prefix, min_fraction):
    templates = load_bundle().templates.library
    is_selected = np.char.startswith(templates.sptype, type_prefix) & (templates.sptype != "DAH")
    is_selected &= templates.kind == kind
    stars = set(templates.star[is_selected])
    predicted_kinds = predict_kinds_leave_one_out(kind)
    assert len(stars) >= 6
    assert np.mean([set(predicted_kinds[name]) == {kind} for name in stars]) >= min_fraction


@pytest.mark.parametrize("min_wavelength", [0, 4250])
@pytest.mark.parametrize("name", ["SDSS-WDstar", "LTT7987", "LTT3218", "GD71"])
def test_a_white_dwarf_gets_no_type_at_any_common_resolution(name, min_wavelength):
    for fwhm in (3, 6, 10, 16):
        degraded = degrade_resolution(load_bundled_spectrum(name), fwhm, min_wavelength)
        assert classify_leave_one_out(degraded, name.upper()).type == ""


def test_a_noisy_white_dwarf_with_a_stated_fwhm_is_not_typed_as_a_low_resolution_star():
    dwarf = load_bundled_spectrum("LTT7987")
    rng = np.random.default_rng(0)
    for _ in range(10):
        flux = dwarf.flux * (1 + rng.normal(size=len(dwarf.flux)) / 4)
        assert (
            classify_leave_one_out(Spectrum(dwarf.wavelength, flux, fwhm=3), "LTT7987").type == ""
        )


@pytest.mark.parametrize("fwhm", [3.5, 7, 16])
@pytest.mark.parametrize("name", ["LTT7987", "LTT3218"])
def test_a_noisy_white_dwarf_without_a_stated_fwhm_gets_no_type(name, fwhm):
    dwarf = load_bundled_spectrum(name)
    wavelength = np.arange(3800, 7000, fwhm / 2.5)
    flux = np.interp(wavelength, dwarf.wavelength, smooth(dwarf.wavelength, dwarf.flux, fwhm))
    noisy = flux * (1 + np.random.default_rng(0).normal(size=len(flux)) / 30)
    assert classify_leave_one_out(Spectrum(wavelength, noisy), name).type == ""


@pytest.mark.parametrize("velocity", [1550, 3000, 9000])
def test_velocities_beyond_the_galactic_range_get_no_type(velocity):
    results = held_out.classify_spectra(
        apply_radial_velocity(load_test_stars(), np.random.default_rng(0), velocity)
    )
    assert not any(result.type or result.kind == "star" for result in results)


def test_carbon_bands_in_emission_are_not_classified_as_a_carbon_star():
    wavelength, flux = load_star("HD187216")
    carbon_bands = np.maximum(smooth(wavelength, flux, 8) / smooth(wavelength, flux, 500), 0.2)
    _, solar_flux = load_star()
    result = classify_held_out(wavelength, solar_flux / carbon_bands)
    assert (result.type, result.mk) == ("", "")


@pytest.mark.parametrize(
    ("name", "mk"), [("SDSS-M8V", "M8"), ("2MASS1146+2230", "L3"), ("SDSS-L5V", "L5")]
)
def test_the_coolest_dwarfs_get_types(name, mk):
    [result] = held_out.classify_spectra([load_bundled_spectrum(name)])
    # The library has one star of each of these types, so the model sees only adjacent types.
    assert result.spt == pytest.approx(parse_type(mk).spt, abs=2)
    if mk.startswith("L"):
        assert result.luminosity_class == ""
        assert result.teff is None  # no L dwarf in the library has a teff


def test_a_late_m_dwarf_gets_a_class():
    result = minispec.classify(load_bundled_spectrum("SDSS-M8V"))
    assert result.spt == pytest.approx(56, abs=1.5)
    assert result.luminosity_class == "V"


def test_an_o_star_gets_no_class_and_an_explanatory_note():
    result = minispec.classify(load_bundled_spectrum("HD46223"))
    assert result.type[0] == "O"
    assert result.luminosity_class == ""
    assert result.luminosity is result.luminosity_probability is None
    assert "Classes for O stars" in result.note


PECULIAR_STARS = [
    ("HD78209", "Am", "m"), ("HD223640", "Ap", "p Si"), ("HD140160", "Ap", "Sr"),
    ("HD204075", "Ba", " Ba"),
]  # fmt: skip


@pytest.mark.parametrize(("name", "peculiarity", "notation_text"), PECULIAR_STARS)
def test_peculiarity_is_reported_only_with_sufficient_range_resolution_and_snr(
    name, peculiarity, notation_text
):
    wavelength, flux = load_star(name)
    result = classify_held_out(wavelength, flux)
    assert result.peculiarity == parse_type(result.mk).peculiarity == peculiarity
    assert notation_text in result.mk

    noisy = flux * (1 + np.random.default_rng(0).normal(size=len(wavelength)) / 3)
    is_red = wavelength > 5000
    assert classify_held_out(wavelength[is_red], flux[is_red]).peculiarity == ""
    assert classify_held_out(wavelength, smooth(wavelength, flux, 20)).peculiarity == ""
    assert classify_held_out(wavelength, noisy).peculiarity == ""


@pytest.mark.parametrize(("name", "peculiarity", "_"), PECULIAR_STARS)
def test_nearest_includes_the_peculiarity_of_the_library_star(name, peculiarity, _):
    nearest = minispec.classify(load_star(name)).nearest
    assert nearest.startswith(name)
    assert nearest.endswith(peculiarity)


@pytest.mark.parametrize("snr", [15, 1000])
def test_false_peculiarity_rate_is_low(snr):
    stars = load_test_stars().select([not mk.remarks for mk in load_test_stars().types])
    noisy = stars.flux * (1 + np.random.default_rng(0).normal(size=stars.flux.shape) / snr)
    results = held_out.classify_spectra(minispec.Library(stars.wavelength, noisy))
    assert np.mean(get_text_column(results, "peculiarity") != "") < 0.04


def test_mk_parses_back_to_the_reported_type_and_class():
    for result in minispec.classify_many(load_test_stars()):
        if result.luminosity_class:
            parsed = parse_type(result.mk)
            assert abs(parsed.spt - result.spt) <= 0.51
            assert abs(parsed.luminosity - parse_type(result.type).luminosity) <= 0.5


@pytest.mark.parametrize(
    ("spt", "error", "expected"),
    [(8.5, 1, "B0.5"), (8.6, 2, "B1"), (7.5, 1, "O9.5"), (17.4, 1, "B9.5"), (21.4, 0.5, "A3"),
     (52.6, 0.5, "M4.5"), (58.5, 1, "L0.5")],
)  # fmt: skip
def test_half_subtypes_are_formatted_where_mk_convention_uses_them(spt, error, expected):
    assert notation.format_subtype(spt_to_step(spt), error) == expected


@given(st.floats(1, 67))
def test_a_whole_subtype_matches_format_type(spt):
    assert notation.format_subtype(spt_to_step(spt)) == minispec.format_type(spt)


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ([0, 0, 0.9, 0.1, 0], "III"),
        ([0, 0, 0.5, 0.4, 0.1], "III-IV"),
        ([0.3, 0, 0.5, 0, 0.2], "III:"),
    ],
)
def test_luminosity_class_notation_shows_its_uncertainty(probabilities, expected):
    assert notation.format_luminosity_class(probabilities) == expected


def test_emission_suffix_follows_the_class():
    wavelength, flux = load_star("HD886")
    emission = 3 * np.exp(-0.5 * ((wavelength - 6562.8) / 3) ** 2)
    mk = minispec.classify((wavelength, flux * (1 + emission))).mk
    assert mk[0] + mk[-1] == "Be"


def test_no_cataloged_supergiant_is_labeled_am_or_ap():
    model = load_bundle().model
    is_cataloged_normal = np.array(["p" not in sptype for sptype in model.stars.sptype])
    titles = model.star_titles[is_cataloged_normal & (model.stars.luminosity <= 2)].tolist()
    assert len(titles) > 80
    assert [title for title in titles if title.endswith((" Am", " Ap"))] == []
