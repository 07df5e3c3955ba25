"""Spectra of two stars: moonlight, binaries and galaxies. The primaries are held out."""

import held_out
import numpy as np
import pytest
from held_out import load_star, load_test_stars

import minispec
from benchmarks.false_claims import check_claims, select_agreeing_stars
from benchmarks.mixtures import (
    WAVELENGTH,
    add_solar_light,
    make_galaxies,
    make_hot_cool_pairs,
    normalize_flux,
)
from benchmarks.scoring import get_numeric_column, get_text_column
from benchmarks.spectrographs import add_proportional_noise
from minispec.classifier.training.bundle import read_training_libraries
from minispec.plots.captions import format_subtitle

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("held_out")]


@pytest.fixture(scope="module")
def stars():
    return select_agreeing_stars(load_test_stars(), held_out.classify_spectra)


def classify_with_noise(library):
    flux = add_proportional_noise(library.flux, np.random.default_rng(0), 100)
    return held_out.classify_spectra(minispec.Library(library.wavelength, flux))


def test_few_single_stars_get_a_secondary(stars):
    results = classify_with_noise(stars)
    assert check_claims(results, stars).has_secondary.mean() <= 0.015
    for result in results:
        assert (result.secondary == "") == (result.secondary_fraction is None)


def test_moonlight_is_named_and_leaves_few_types_far_off(stars):
    results = classify_with_noise(add_solar_light(stars, 0.3))
    assert check_claims(results, stars).is_far_off.mean() <= 0.01
    hot_results = [result for result, spt in zip(results, stars.spt) if spt < 20]
    assert np.mean(get_text_column(hot_results, "secondary") == "G2 V") >= 0.8
    fraction = get_numeric_column(hot_results, "secondary_fraction")
    assert 0.3 < np.nanmedian(fraction) < 0.55  # 0.3 at 4500 Å, and more in the red


def test_a_hot_star_in_bright_moonlight_is_withheld_with_the_solar_component_named():
    star = minispec.read_library("miles").find("HD886")
    library = minispec.Library(star.wavelength, [star.flux])
    [result] = classify_with_noise(add_solar_light(library, 0.75))
    assert (result.type, result.kind, result.flags) == ("", "composite", ("composite",))
    assert result.secondary == "G2 V"
    assert "Moonlight" in result.note


def test_a_hot_dwarf_with_a_cool_giant_has_a_secondary_and_a_flag_or_a_note(stars):
    results = classify_with_noise(
        make_hot_cool_pairs(stars, np.random.default_rng(0), 40, max_spt=27)
    )
    detected = [result for result in results if result.secondary]
    assert len(detected) >= 38
    for result in detected:
        assert "two_components" in result.flags if result.type else "two stars" in result.note


def test_galaxies_at_rest_are_withheld_or_have_a_secondary(stars):
    results = classify_with_noise(make_galaxies(stars, np.random.default_rng(0), 50))
    assert np.mean([bool(result.secondary or not result.type) for result in results]) >= 0.9


def classify_m_dwarf_with_white_dwarf(white_dwarf_fraction):
    """Classify an M1.5 dwarf plus a DA that has `white_dwarf_fraction` of the flux at 5500 Å."""
    library = next(each for each in read_training_libraries() if "LTT3218" in each.name)
    white_dwarf_flux = normalize_flux(library.find("LTT3218"), 5500)
    m_dwarf_flux = normalize_flux(minispec.Spectrum(*load_star("HD36395")), 5500)  # M1.5 V
    flux = (1 - white_dwarf_fraction) * m_dwarf_flux + white_dwarf_fraction * white_dwarf_flux
    [result] = held_out.classify_spectra([minispec.Spectrum(WAVELENGTH, flux)])
    return result


def test_an_m_dwarf_with_a_faint_white_dwarf_is_typed():
    result = classify_m_dwarf_with_white_dwarf(0.1)
    assert result.secondary == "DA"
    assert result.secondary_fraction == pytest.approx(0.1, abs=0.05)
    assert "two_components" in result.flags
    assert result.spt == pytest.approx(49.5, abs=2)
    assert "like DA" in format_subtitle(result)


@pytest.mark.parametrize("white_dwarf_fraction", [0.2, 0.3])
def test_an_m_dwarf_with_a_white_dwarf_has_both_found(white_dwarf_fraction):
    result = classify_m_dwarf_with_white_dwarf(white_dwarf_fraction)
    assert result.secondary == "DA"
    assert result.type.startswith("M") or "one like M" in result.note


def test_alpha_equulei_has_a_giant_and_an_a_star():
    [result] = held_out.classify_spectra([minispec.read_library("miles").find("HD202447")])
    assert result.secondary
    assert result.type.startswith("A") or "one like A" in result.note


@pytest.mark.parametrize("white_dwarf_fraction", [0.35, 0.5, 0.7])
def test_an_m_dwarf_with_a_bright_white_dwarf_is_not_typed_as_an_a_star(white_dwarf_fraction):
    result = classify_m_dwarf_with_white_dwarf(white_dwarf_fraction)
    assert result.secondary
    assert not result.type or result.spt == pytest.approx(49.5, abs=2)
