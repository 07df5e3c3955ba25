"""Instrumental defects must not be reported as stellar properties. All stars are held out."""

import held_out
import numpy as np
import pytest
from held_out import load_star, load_test_stars

from benchmarks.scoring import Evaluation, get_numeric_column, get_text_column, has_flag
from benchmarks.spectrographs import (
    RESOLUTION_DEFECTS,
    add_veiling,
    make_blue_cutoff_defect,
    make_masked_cores_defect,
    make_overstated_fwhm_defect,
    make_ripple_defect,
    oversample_spectra,
)
from minispec import Spectrum
from minispec.spectra.continuum import continuum
from minispec.spectra.preparation import smooth

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("held_out")]


def classify_with_defect(defect, stars):
    return held_out.classify_spectra(defect(stars, np.random.default_rng(0)))


def classify_spectrum(*arrays, **kwargs):
    [result] = held_out.classify_spectra([Spectrum(*arrays, **kwargs)])
    return result


def sum_gaussians(wavelength, centers, amplitudes, sigma):
    return sum(
        amplitude * np.exp(-0.5 * ((wavelength - center) / sigma) ** 2)
        for center, amplitude in zip(centers, amplitudes)
    )


@pytest.fixture(scope="module")
def normal_stars():
    """The held-out stars that get no peculiarity when their spectra have no defect."""
    return load_test_stars().select(
        get_text_column(held_out.classify_spectra(load_test_stars()), "peculiarity") == ""
    )


@pytest.mark.parametrize(
    "defect",
    [
        *map(make_blue_cutoff_defect, (3825, 3850, 3875, 3900, 3925)),
        make_ripple_defect(0.02),
        make_ripple_defect(0.04),
        make_ripple_defect(0.03, 30, 30),
        make_overstated_fwhm_defect(2.5),
    ],
)
def test_truncation_ripples_and_an_incorrect_fwhm_cause_no_false_peculiarity(defect, normal_stars):
    results = classify_with_defect(defect, normal_stars)
    assert Evaluation(results, normal_stars).peculiar.mean() <= 0.02


@pytest.mark.parametrize("half_width", [4, 8, 11, 14])
def test_masked_balmer_cores_cause_no_false_ap_stars(half_width, normal_stars):
    results = classify_with_defect(make_masked_cores_defect(half_width), normal_stars)
    assert "Ap" not in get_text_column(results, "peculiarity")


@pytest.mark.parametrize("name", RESOLUTION_DEFECTS)
def test_instrumental_defects_cause_no_false_compact_stars(name):
    hot_indices = np.flatnonzero((load_test_stars().spt >= 11) & (load_test_stars().spt < 28))
    copies = load_test_stars().select(np.tile(hot_indices, 4))
    outcome = Evaluation(classify_with_defect(RESOLUTION_DEFECTS[name], copies), copies)
    assert outcome.compact.mean() <= 0.01
    assert outcome.within_tolerance.mean() >= 0.85


def test_a_stated_fwhm_is_used_only_if_it_matches_the_line_widths():
    wavelength, flux = load_star()
    flux = smooth(wavelength, flux, 8, 2.5)
    assert classify_spectrum(wavelength, flux, fwhm=8.2).fwhm == 8.2
    for incorrect_fwhm in (2.5, 24, 200):
        result = classify_spectrum(wavelength, flux, fwhm=incorrect_fwhm)
        assert result.fwhm == pytest.approx(8, rel=0.15)
        assert result.spt == pytest.approx(classify_spectrum(wavelength, flux).spt, abs=0.1)


def test_upsampling_does_not_increase_the_snr():
    expected_snr = 200 / np.sqrt(20)  # per Å
    snr = get_numeric_column(classify_with_defect(oversample_spectra, load_test_stars()), "snr")
    assert np.median(snr) == pytest.approx(expected_snr, rel=0.3)


def test_a_comet_is_not_typed_as_a_noisy_g_star():
    wavelength, solar_flux = load_star()
    band_heads = (3883, 4050, 4215, 4380, 4715, 4737, 5129, 5165, 5585, 5635, 6000, 6122)
    amplitudes = (6, 1, 1, 1, 2, 2.5, 3, 5, 1.5, 1.5, 0.6, 0.6)
    bands = sum_gaussians(wavelength, band_heads, amplitudes, sigma=12)
    result = classify_spectrum(wavelength, solar_flux + bands * np.median(solar_flux))
    assert (result.type, result.kind, result.mk) == ("", "unknown", "")
    assert result.misfit > 1


def test_calcium_lines_alone_get_no_type_or_a_poor_fit_flag():
    wavelength = np.arange(3700.0, 9000)
    calcium_lines = ((3933.7, 2.2), (3968.5, 1.6))
    optical_depth = sum(
        peak / (1 + ((wavelength - center) / 14) ** 2) for center, peak in calcium_lines
    )
    noise = np.random.default_rng(0).normal(size=len(wavelength)) / 100
    result = classify_spectrum(wavelength, np.exp(-optical_depth) + noise)
    assert not result.type or "poor_fit" in result.flags


def test_misfit_is_flagged_increases_every_error_and_is_not_counted_as_noise():
    wavelength, flux = load_star("HD97633")
    clean = classify_spectrum(wavelength, flux)
    degraded = classify_spectrum(wavelength, flux * (1 + 0.07 * np.sin(wavelength / 12)))
    assert clean.misfit < 0.05 < 0.15 < degraded.misfit
    assert "poor_fit" in degraded.flags
    assert "poor_fit" not in clean.flags
    assert degraded.snr > 100  # it would be 20 if the sinusoid were counted as noise
    for name in ("spt_error", "teff_error", "logg_error", "feh_error", "velocity_error"):
        assert getattr(degraded, name) > getattr(clean, name)


def test_noise_alone_is_not_flagged_as_poor_fit():
    noise = np.random.default_rng(0).normal(size=load_test_stars().flux.shape) / 8
    stars = load_test_stars().select(slice(None))
    stars.flux = stars.flux * (1 + noise)
    assert has_flag(held_out.classify_spectra(stars), "poor_fit").mean() < 0.02


def test_veiling_is_not_flagged_as_composite():
    assert (
        has_flag(classify_with_defect(add_veiling, load_test_stars()), "composite").mean() <= 0.01
    )


def test_a_veiled_m_dwarf_with_emission_is_not_classified_as_a_subdwarf():
    wavelength, flux = load_star("HD36395")
    continuum_flux = continuum(wavelength, flux, 600)
    emission = sum_gaussians(wavelength, (6562.8, 4861.3, 4340.5), (8, 5, 3), sigma=2.5)
    result = classify_spectrum(wavelength, flux + continuum_flux * (0.8 + emission))
    assert "emission" in result.flags
    assert "subdwarf" not in result.kind


def test_pure_noise_is_flagged_as_low_signal_and_has_no_fwhm():
    wavelength = np.arange(3800.0, 7400, 0.5)
    for seed in range(5):
        noise = np.random.default_rng(seed).normal(size=len(wavelength)) / 10
        result = classify_spectrum(wavelength, 1 + noise)
        assert (result.flags, result.fwhm) == (("low_signal",), None)


def test_a_short_curved_continuum_is_not_classified_as_a_rare_kind():
    rng = np.random.default_rng(0)
    spectra = []
    for _ in range(300):
        wavelength = rng.uniform(3800, 8300) + np.arange(0, rng.uniform(200, 700), 2)
        x = np.linspace(-1, 1, len(wavelength))
        blaze = 1 + rng.uniform(-0.5, 0.5) * x - rng.uniform(0, 0.4) * x**2
        spectra.append(Spectrum(wavelength, blaze * (1 + rng.normal(size=len(wavelength)) / 100)))
    results = held_out.classify_spectra(spectra)
    assert set(get_text_column(results, "kind")) <= {"", "unknown", "star"}
    assert np.mean(get_text_column(results, "type") != "") <= 0.02


def test_a_finely_sampled_supernova_is_flagged_as_not_a_normal_star_rather_than_low_resolution():
    wavelength = np.arange(3800.0, 7400)
    centers = (3950, 4350, 4900, 5350, 5750, 6150)
    troughs = sum_gaussians(wavelength, centers, (0.3, 0.4, 0.35, 0.3, 0.15, 0.6), 55)
    noise = np.random.default_rng(0).normal(size=len(wavelength)) / 100
    result = classify_spectrum(wavelength, 1 - troughs + noise)
    assert (result.type, result.flags) == ("", ("not_a_normal_star",))


def test_a_range_within_telluric_bands_is_flagged_as_no_data_with_a_note():
    wavelength, flux = load_star()
    in_range = (wavelength > 7120) & (wavelength < 7380)
    result = classify_spectrum(wavelength[in_range], flux[in_range])
    assert result.flags == ("no_data",)
    assert "telluric" in result.note
