"""Line indices and their errors."""

import numpy as np
import pytest
from held_out import load_star, save_text

import minispec
from benchmarks.error_bars import NOISE_MODELS, compute_error_to_scatter_ratios
from minispec.classifier.results.indices import INDEX_COLUMNS, INDICES, measure_indices
from minispec.cli import main

WAVELENGTH = np.arange(3800, 9000, 0.7)
LINEAR_CONTINUUM = 3 - WAVELENGTH / 4000


@pytest.mark.parametrize("name", [name for name in INDICES if len(INDICES[name].sidebands) > 1])
def test_equivalent_width_of_a_gaussian_is_recovered_on_a_linear_continuum(name):
    center = np.mean(INDICES[name].lines[0])
    line = 0.5 * np.exp(-0.5 * ((WAVELENGTH - center) / 2) ** 2)
    measured = measure_indices(WAVELENGTH, LINEAR_CONTINUUM * (1 - line), 0 * WAVELENGTH)
    assert measured[name] == pytest.approx(0.5 * 2 * np.sqrt(2 * np.pi), abs=0.003)


def test_h_alpha_band_spans_6548_to_6578():
    flux = np.where((WAVELENGTH > 6530) & (WAVELENGTH < 6595), 0.5, 1)
    measured = measure_indices(WAVELENGTH, flux, 0 * WAVELENGTH)
    assert measured["Halpha"] == pytest.approx(15)


def test_a_band_index_is_a_ratio_of_mean_fluxes():
    measured = measure_indices(WAVELENGTH, np.where(WAVELENGTH > 7060, 0.4, 2.0), 0 * WAVELENGTH)
    assert (measured["TiO5"], measured["CaH2"], measured["CaH3"]) == (0.2, 1, 1)


def test_propagated_errors_match_the_monte_carlo_scatter():
    rng = np.random.default_rng(0)
    error = LINEAR_CONTINUUM / 30
    noisy_copies = LINEAR_CONTINUUM + error * rng.normal(size=(200, len(WAVELENGTH)))
    trials = [measure_indices(WAVELENGTH, flux, error) for flux in noisy_copies]
    for name in INDICES:
        scatter = np.std([trial[name] for trial in trials])
        assert trials[0][f"{name}_error"] == pytest.approx(scatter, rel=0.2), name


@pytest.mark.parametrize("noise", NOISE_MODELS)
@pytest.mark.parametrize("name", ["HD97633", "HD10307", "HD13520"])
@pytest.mark.slow
def test_errors_estimated_without_an_error_column_match_the_scatter_of_noisy_copies(name, noise):
    spectrum = minispec.Spectrum(*load_star(name))
    ratios = compute_error_to_scatter_ratios(
        spectrum, NOISE_MODELS[noise](spectrum.flux), np.random.default_rng(0)
    )
    measured = np.array(ratios)[np.isfinite(ratios)]
    assert len(measured) == len(INDICES) - 1  # MILES does not cover the calcium triplet
    assert (np.abs(np.log(measured)) < np.log(1.5)).all()


def test_errors_include_noise_correlated_by_resampling():
    wavelength, flux = load_star("HD97633")
    noisy = flux * (1 + np.random.default_rng(0).normal(size=len(wavelength)) / 20)
    fine_wavelength = np.arange(wavelength[0], wavelength[-1], 0.2)
    original = minispec.classify((wavelength, noisy), indices=True).indices
    fine_flux = np.interp(fine_wavelength, wavelength, noisy)
    resampled = minispec.classify((fine_wavelength, fine_flux), indices=True).indices
    for name in ("Hdelta_error", "Mgb_error", "Halpha_error"):
        assert resampled[name] == pytest.approx(original[name], rel=0.33)


@pytest.mark.parametrize(("factor", "expected_ratio"), [(1 / 200, 1), (2, 2), (200, 1)])
def test_stated_errors_are_used_unless_the_measured_noise_refutes_them(factor, expected_ratio):
    wavelength, flux = load_star("HD97633")
    sigma = flux / 30
    noisy = flux + sigma * np.random.default_rng(0).normal(size=len(wavelength))

    def measure_error(error):
        spectrum = minispec.Spectrum(wavelength, noisy, error=error)
        return minispec.classify(spectrum, indices=True).indices["Halpha_error"]

    ratio = measure_error(factor * sigma) / measure_error(sigma)
    assert ratio == pytest.approx(expected_ratio, rel=0.3)


def test_indices_are_measured_at_rest_and_only_where_there_are_data():
    wavelength, flux = load_star()
    at_rest = minispec.classify((wavelength, flux), indices=True).indices
    redshifted = minispec.classify((wavelength * 1.001, flux), indices=True).indices
    assert list(at_rest) == list(INDEX_COLUMNS)
    assert 2 < at_rest["Hbeta"] < 4
    assert at_rest["CaT"] is at_rest["CaT_error"] is None
    for name in ("Hbeta", "Mgb", "NaD", "Halpha", "CaK"):
        assert redshifted[name] == pytest.approx(at_rest[name], abs=0.03)
    masked = minispec.classify((wavelength, flux), indices=True, mask=(5880, 5900)).indices
    assert masked["NaD"] is None
    assert minispec.classify((wavelength, flux)).indices == {}


def test_indices_include_emission_that_the_classifier_masks():
    wavelength, flux = load_star("HD886")
    emission_flux = flux * (1 + 3 * np.exp(-0.5 * ((wavelength - 6562.8) / 3) ** 2))
    assert minispec.classify((wavelength, emission_flux), indices=True).indices["Halpha"] < -10


def test_indices_option_adds_the_index_columns(tmp_path, capsys):
    assert main(["classify", save_text(tmp_path / "star.txt"), "--indices", "--format", "csv"]) == 0
    header, row = (line.split(",") for line in capsys.readouterr().out.splitlines())
    assert header[-len(INDEX_COLUMNS) :] == list(INDEX_COLUMNS)
    assert float(row[header.index("Mgb")]) > 1
