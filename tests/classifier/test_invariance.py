"""Transformations under which the type is invariant, and effects to be measured or flagged."""

import numpy as np
import pytest
from held_out import load_star, load_test_stars
from hypothesis import given
from hypothesis import strategies as st

import minispec
from benchmarks.conditions import make_crop_condition
from minispec.spectra.continuum import remove_continuum
from minispec.spectra.preparation import resample, smooth

SPEED_OF_LIGHT = 299_792.458  # km/s
STARS = ["HD886", "HD97633", "HD10307", "HD13520", "HD36395"]  # B2 IV to M1 V


def predict_spt(wavelength, flux, error=None):
    return minispec.classify(minispec.Spectrum(wavelength, flux, error)).spt


def replace_pixels(flux, pixels, value):
    """Return a copy of `flux` with `value` at `pixels` (indices or a mask)."""
    flux = flux.copy()
    flux[pixels] = value
    return flux


def classify_range(start, end):
    """Return (stars, 2) of SpT and luminosity for the held-out stars, cut to a range in Å."""
    results = minispec.classify_many(make_crop_condition(start, end)(load_test_stars(), None))
    return np.array([(result.spt, result.luminosity) for result in results], dtype=float)


@given(st.floats(-20, 12))
def test_type_is_invariant_to_flux_scaling(exponent):
    wavelength, flux = load_star()
    expected = predict_spt(wavelength, flux)
    assert predict_spt(wavelength, flux * 10**exponent) == pytest.approx(expected, abs=0.011)


@given(st.floats(-600, 600), st.sampled_from(STARS))
def test_radial_velocity_is_measured_and_does_not_change_the_type(velocity, name):
    wavelength, flux = load_star(name)
    at_rest = minispec.classify((wavelength, flux), fwhm=2.5)
    shifted = minispec.classify((wavelength * (1 + velocity / SPEED_OF_LIGHT), flux), fwhm=2.5)
    assert shifted.velocity - at_rest.velocity == pytest.approx(velocity, abs=15)
    assert shifted.spt == pytest.approx(at_rest.spt, abs=0.3)


@pytest.mark.parametrize("name", STARS)
def test_calibration_reddening_and_rectification_do_not_change_the_type(name):
    wavelength, flux = load_star(name)
    counts = flux * np.exp(-0.5 * ((wavelength - 5600) / 900) ** 2)
    reddened = flux * 10 ** (-1.2 * 5500 / wavelength)
    rectified = remove_continuum(wavelength, flux, 400)
    expected = predict_spt(wavelength, flux)
    for transformed in (counts, reddened, rectified):
        assert predict_spt(wavelength, transformed) == pytest.approx(expected, abs=0.5)


def test_tight_rectification_changes_cool_star_types_by_less_than_their_error():
    stars = load_test_stars().select(load_test_stars().spt > 28)
    wavelength, flux = stars.wavelength, stars.flux
    # Like an echelle pipeline, take the continuum from the maximum flux in each 18 Å bin.
    bin_centers = wavelength.reshape(-1, 20).mean(axis=1)
    bin_maxima = flux.reshape(len(flux), -1, 20).max(axis=2)
    envelopes = smooth(bin_centers, bin_maxima, 45)
    rectified = flux / [np.interp(wavelength, bin_centers, envelope) for envelope in envelopes]
    original_results = minispec.classify_many(minispec.Library(wavelength, flux, fwhm=2.5))
    rectified_results = minispec.classify_many(minispec.Library(wavelength, rectified, fwhm=2.5))
    pairs = [(old, new) for old, new in zip(original_results, rectified_results) if new.type]
    shift = np.array([abs(new.spt - old.spt) for old, new in pairs])
    error = np.array([old.spt_error for old, _ in pairs])
    assert len(shift) >= 0.98 * len(stars)
    assert shift.mean() < 0.25
    assert (shift < error).mean() > 0.95


def test_vacuum_wavelengths_do_not_bias_the_velocity():
    wavelength, flux = load_star()
    result = minispec.classify(minispec.Spectrum(wavelength * 1.000279, flux, medium="vacuum"))
    assert abs(result.velocity) < 10


@pytest.mark.parametrize("name", STARS[1:4])
def test_a_quadratic_wavelength_error_is_corrected_and_flagged(name):
    wavelength, flux = load_star(name)
    flux = smooth(wavelength, flux, 11, 2.5)
    x = (wavelength - 5500) / 1800  # about -1 to 1
    result = minispec.classify((wavelength + 10 - 8 * x + 4 * x**2, flux))
    assert result.spt == pytest.approx(predict_spt(wavelength, flux), abs=0.7)
    assert "wavelength_scale" in result.flags


@pytest.mark.parametrize("name", STARS)
def test_bad_pixels_do_not_change_the_type(name):
    wavelength, flux = load_star(name)
    rng = np.random.default_rng(0)
    expected = predict_spt(wavelength, flux)
    bad_pixels = rng.choice(len(wavelength), 30, replace=False)
    flux_by_defect = {
        "cosmic rays": replace_pixels(flux, bad_pixels, flux[bad_pixels] * rng.uniform(2, 50, 30)),
        "fill values": replace_pixels(flux, bad_pixels, -9999),
        "an extreme outlier": replace_pixels(flux, 1000, 1e30),
        "a gap": replace_pixels(flux, (wavelength > 4500) & (wavelength < 4650), np.nan),
        "a constant-filled gap": replace_pixels(
            flux, (wavelength > 5300) & (wavelength < 5450), 1e-4
        ),
        "airglow": flux * (1 + 5 * np.exp(-0.5 * ((wavelength - 5577.3) / 1.5) ** 2)),
        "a telluric band": flux * (1 - 0.4 * ((wavelength > 6867) & (wavelength < 6920))),
    }
    for defect, degraded in flux_by_defect.items():
        assert predict_spt(wavelength, degraded) == pytest.approx(expected, abs=0.4), defect
    outside_gap = (wavelength < 4500) | (wavelength > 4650)
    actual = predict_spt(wavelength[outside_gap], flux[outside_gap])
    assert actual == pytest.approx(expected, abs=0.4)


@pytest.mark.parametrize(("start", "end"), [(3826, 7000), (3830, 4620), (4020, 5170)])
def test_trimming_4_angstrom_from_either_end_has_little_effect(start, end):
    expected = classify_range(start, end)
    for trimmed in (classify_range(start + 4, end), classify_range(start, end - 4)):
        assert np.isfinite(trimmed[:, 0]).mean() > 0.98
        assert (np.nanmax(np.abs(trimmed - expected), axis=0) < (0.5, 0.4)).all()


@pytest.mark.parametrize("name", STARS)
def test_asymmetric_line_profiles_do_not_change_the_type(name):
    wavelength, flux = load_star(name)
    flux = smooth(wavelength, flux, 9, 2.5)
    asymmetric = 0.7 * flux + 0.3 * np.roll(flux, 7)
    expected = predict_spt(wavelength, flux)
    assert predict_spt(wavelength, asymmetric) == pytest.approx(expected, abs=0.7)


def test_a_late_m_dwarf_keeps_its_type_when_noise_dominates_the_blue():
    wavelength, flux = load_star("BD+195116B")
    white_noise = np.median(flux) * np.random.default_rng(0).normal(size=len(wavelength))
    noise = white_noise * np.exp((4600 - wavelength) / 500)
    expected = predict_spt(wavelength, flux)
    assert predict_spt(wavelength, flux + noise) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("name", STARS)
def test_missing_line_cores_or_flux_rounded_to_two_decimals_do_not_change_the_type(name):
    wavelength, flux = load_star(name)
    expected = predict_spt(wavelength, flux)
    line_centers = [3933.7, 3968.5, 4101.7, 4340.5, 4861.3, 6562.8]
    is_core = np.abs(wavelength[:, None] - line_centers).min(axis=1) < 2
    without_cores = replace_pixels(flux, is_core, np.nan)
    assert predict_spt(wavelength, without_cores) == pytest.approx(expected, abs=0.7)
    fine_wavelength = np.arange(3800, 7000, 0.05)
    rounded = np.interp(fine_wavelength, wavelength, flux).round(2)
    assert predict_spt(fine_wavelength, rounded) == pytest.approx(expected, abs=0.4)


def test_edge_padding_is_treated_as_missing_even_in_rounded_flux():
    wavelength, flux = load_star()
    has_data = wavelength < 6000
    padded = np.interp(wavelength, wavelength[has_data], flux[has_data]).round(3)
    expected = predict_spt(wavelength[has_data], flux[has_data])
    assert predict_spt(wavelength, padded) == pytest.approx(expected, abs=0.05)


def test_range_and_mask_exclude_their_pixels():
    wavelength, flux = load_star()
    _, other_flux = load_star("HD97633")
    is_bad = (wavelength > 5200) | ((wavelength > 4300) & (wavelength < 4380))
    options = {"range": (3900, 5200), "mask": (4300, 4380)}
    contaminated = np.where(is_bad, other_flux, flux)
    masked = np.where(is_bad | (wavelength < 3900), np.nan, flux)
    for container in (minispec.Spectrum, minispec.Library):
        [actual] = minispec.classify_many([container(wavelength, contaminated)], **options)
        [expected] = minispec.classify_many([container(wavelength, masked)])
        assert actual.spt == expected.spt


def test_pixels_with_large_errors_do_not_change_the_type():
    wavelength, flux = load_star()
    is_bad = (wavelength > 4250) & (wavelength < 4400)
    contaminated = replace_pixels(flux, is_bad, load_star("HD97633")[1][is_bad])
    error = np.where(is_bad, 100, 0.01)
    expected = predict_spt(wavelength, flux)
    assert predict_spt(wavelength, contaminated, error) == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize("fwhm", [6, 12, 25])
def test_resolution_is_estimated_from_line_widths_rather_than_pixel_size(fwhm):
    stars = load_test_stars()
    smoothed = minispec.Library(stars.wavelength, smooth(stars.wavelength, stars.flux, fwhm, 2.5))
    estimates = [result.fwhm for result in minispec.classify_many(smoothed)]
    assert np.median(estimates) == pytest.approx(fwhm, rel=0.15)


@pytest.mark.parametrize("step", [1, 6])
def test_snr_is_reported_per_angstrom(step):
    wavelength, flux = load_star("HD97633")
    grid = np.arange(3600.0, 7400, step)
    noise = np.random.default_rng(0).normal(size=len(grid)) / 20 / np.sqrt(step)
    spectrum = minispec.Spectrum(grid, resample(wavelength, flux, grid) * (1 + noise))
    assert minispec.classify(spectrum).snr == pytest.approx(20, rel=0.25)


def test_a_result_is_independent_of_its_batch():
    stars = load_test_stars().select(slice(140))
    batch = minispec.classify_many(stars)
    reversed_batch = minispec.classify_many(list(stars)[::-1])[::-1]
    individual = [minispec.classify(spectrum) for spectrum in stars]
    # BLAS rounding depends on a row's index in its block, which can change the last reported digit.
    rounding_steps = {"spt": 0.01, "spt_error": 0.01, "luminosity": 0.01, "teff": 10, "velocity": 1}
    for expected, *others in zip(batch, reversed_batch, individual):
        for actual in others:
            assert actual.type == expected.type
            assert actual.nearest == expected.nearest
            assert actual.flags == expected.flags
            for column, step in rounding_steps.items():
                assert getattr(actual, column) == pytest.approx(
                    getattr(expected, column), abs=1.1 * step
                )


def test_emission_is_flagged_and_does_not_change_the_type():
    wavelength, flux = load_star("HD886")
    lines = ((6562.8, 3), (4861.3, 0.8))
    emission = sum(peak * np.exp(-0.5 * ((wavelength - center) / 3) ** 2) for center, peak in lines)
    result = minispec.classify((wavelength, flux * (1 + emission)))
    assert "emission" in result.flags
    assert result.spt == pytest.approx(predict_spt(wavelength, flux), abs=1)


def test_narrow_emission_in_an_m_dwarf_is_flagged():
    wavelength, flux = load_star("HD36395")
    emission = 2 * (abs(wavelength - 6562.8) < 2)
    assert "emission" in minispec.classify((wavelength, flux * (1 + emission))).flags


@pytest.mark.parametrize(
    ("name", "flags"),
    [("HD10307", ()), ("HD140283", ("weak_metals",)), ("HD57061", ("library_edge",))],
)
def test_flags_match_the_catalog_properties(name, flags):
    result = minispec.classify(load_star(name))
    assert result.type
    assert result.flags == flags


def test_a_mislabeled_library_star_is_never_the_nearest():
    # MILES's HD 216916 is listed as B2 IV, but its spectrum has a K star's lines.
    assert not minispec.classify(load_star("HD216916")).nearest.startswith("HD216916")


@pytest.mark.parametrize("name", STARS)
def test_a_spectrum_with_a_subtracted_baseline_gets_no_type(name):
    wavelength, flux = load_star(name)
    standardized = minispec.classify((wavelength, (flux - np.nanmean(flux)) / np.nanstd(flux)))
    assert standardized.flags == ("no_data",)
    assert "negative" in standardized.note
    assert minispec.classify((wavelength, remove_continuum(wavelength, flux) - 1)).type == ""


def test_low_signal_low_resolution_and_missing_data_are_flagged():
    wavelength, flux = load_star()
    noisy = flux * (1 + 2 * np.random.default_rng(0).normal(size=len(wavelength)))
    assert minispec.classify((wavelength, noisy)).flags == ("low_signal",)
    smoothed = smooth(wavelength, flux, 200)
    assert minispec.classify((wavelength, smoothed), fwhm=200).flags == ("low_resolution",)
    assert minispec.classify((wavelength, np.full(len(wavelength), np.nan))).flags == ("no_data",)
    assert minispec.classify((wavelength, np.ones(len(wavelength)))).flags == ("no_data",)


def test_a_spectrum_outside_the_optical_raises_input_error():
    wavelength, flux = load_star()
    with pytest.raises(minispec.InputError, match="no usable optical range"):
        minispec.classify(minispec.Spectrum(wavelength + 5400, flux))
