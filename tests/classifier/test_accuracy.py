"""The classifier's accuracy on held-out stars, under realistic observing conditions."""

import held_out
import numpy as np
import pytest

import minispec
from benchmarks.conditions import (
    CONDITIONS,
    NARROW_RANGES,
    make_heterogeneous_spectra,
    make_non_mk_spectra,
)
from benchmarks.error_bars import make_shifted_copies
from benchmarks.scoring import get_numeric_column
from minispec import Spectrum
from minispec.classifier.model import DEMO_STARS
from minispec.learn.metrics import sigma_68

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("held_out")]


def compute_coverage(results, column, expected):
    """Return the fraction of finite residuals in `column` that lie within their 1σ error."""
    absolute_residual = np.abs(get_numeric_column(results, column) - expected)
    is_covered = absolute_residual <= get_numeric_column(results, f"{column}_error")
    return is_covered[np.isfinite(absolute_residual)].mean()


def test_held_out_stars_get_their_catalog_types_with_calibrated_errors():
    scores = minispec.evaluate(held_out.load_test_stars(), model=held_out.train_model())
    confusion = np.array(scores.confusion)
    assert scores.sigma_68 < 0.9
    assert scores.sigma_rms < 1.3
    assert abs(scores.bias) < 0.25
    assert scores.withheld <= 0.02
    assert 0.6 < scores.coverage < 0.8
    assert scores.luminosity_rms < 0.6
    assert confusion[2, 2] / confusion[2].sum() > 0.85
    assert confusion[4, 4] / confusion[4].sum() > 0.85


def test_class_probabilities_are_calibrated():
    stars = held_out.load_test_stars().select(held_out.load_test_stars().luminosity % 1 == 0)
    pairs = zip(minispec.classify_many(stars, held_out.train_model()), stars.types)
    outcomes = [
        (result.luminosity_probability, str(mk).endswith(f" {result.luminosity_class}"))
        for result, mk in pairs
        if result.luminosity_class
    ]
    mean_probability, accuracy = np.mean(outcomes, axis=0)
    assert mean_probability == pytest.approx(accuracy, abs=0.07)


def test_stellar_parameters_match_the_library_values():
    stars = held_out.load_test_stars()
    results = minispec.classify_many(stars, held_out.train_model())
    teff, logg, feh = (get_numeric_column(results, column) for column in ("teff", "logg", "feh"))
    assert np.nanmedian(np.abs(teff / stars.teff - 1)) < 0.02
    assert np.nanmedian(np.abs(logg - stars.logg)) < 0.25
    assert np.nanmedian(np.abs(feh - stars.feh)) < 0.1


@pytest.mark.parametrize("name", ["teff", "logg", "feh"])
def test_parameter_errors_cover_about_two_thirds_of_the_residuals(name):
    stars = held_out.load_test_stars()
    results = held_out.classify_spectra(stars)
    assert 0.55 < compute_coverage(results, name, getattr(stars, name)) < 0.85


def test_relative_teff_error_is_larger_for_a_hot_star():
    spectra = [Spectrum(*held_out.load_star(name)) for name in ("HD886", "HD10307")]
    hot, solar = held_out.classify_spectra(spectra)
    assert hot.teff_error / hot.teff > 0.06
    assert solar.teff_error / solar.teff < 0.025


@pytest.mark.parametrize("fwhm", [3, 8, 20])
def test_velocity_errors_cover_about_two_thirds_of_the_residuals(fwhm):
    copies, true_velocity = make_shifted_copies(
        held_out.load_test_stars(), fwhm, 40, np.random.default_rng(0)
    )
    results = held_out.classify_spectra(copies)
    assert 0.55 < compute_coverage(results, "velocity", true_velocity) < 0.85


@pytest.mark.parametrize("condition", CONDITIONS)
def test_degraded_spectra_keep_their_types(condition):
    coverage = []
    # One fold of 200 stars gives the coverage a standard error of 0.03, so use all three.
    # Fold 0 is the default argument: passing it would miss the cache and train its model again.
    for fold_args in ((), (1,), (2,)):
        degraded = CONDITIONS[condition](
            held_out.load_test_stars(*fold_args), np.random.default_rng(0)
        )
        scores = minispec.evaluate(degraded, model=held_out.train_model(*fold_args))
        assert scores.sigma_68 < 1.0
        assert scores.withheld <= 0.03
        coverage.append(scores.coverage)
    assert 0.6 < np.mean(coverage) < 0.82


def test_synthetic_non_stellar_spectra_are_flagged_and_get_no_type():
    synthetic = make_non_mk_spectra(held_out.load_test_stars(), np.random.default_rng(1), 20)
    for kind, spectra in synthetic.items():
        results = minispec.classify_many(spectra, held_out.train_model())
        assert not any(result.type for result in results), kind
        assert all(result.flags for result in results if not result.type), kind


def test_blue_only_white_dwarfs_are_not_typed_as_low_resolution_a_stars():
    rng = np.random.default_rng(1)
    white_dwarfs = make_non_mk_spectra(held_out.load_test_stars(), rng, 20)["white dwarf"]
    truncated = CONDITIONS["3880-4650 Å only"](white_dwarfs, rng)
    results = minispec.classify_many(truncated, held_out.train_model())
    assert sum(bool(result.type) for result in results) <= 2


def test_spectra_with_individual_ranges_gaps_and_noise_keep_their_types():
    spectra, catalog = make_heterogeneous_spectra(
        held_out.load_test_stars(), np.random.default_rng(0), 300
    )
    spt = get_numeric_column(minispec.classify_many(spectra, held_out.train_model()), "spt")
    assert np.isnan(spt).mean() < 0.05
    assert sigma_68((spt - catalog.spt)[np.isfinite(spt)]) < 0.9


@pytest.mark.parametrize("condition", ["6400-6720 Å only", "6463-6700 Å only"])
def test_h_alpha_alone_gives_a_type_with_few_outliers(condition):
    stars = NARROW_RANGES[condition](held_out.load_test_stars(), None)
    results = minispec.classify_many(stars, held_out.train_model())
    spt = get_numeric_column(results, "spt")
    error = get_numeric_column(results, "spt_error")
    residual = spt - stars.spt
    assert np.isnan(spt).mean() < 0.2
    assert sigma_68(residual[np.isfinite(residual)]) < 1.3
    assert (np.abs(residual) > np.maximum(3, 3 * error)).mean() < 0.03


@pytest.mark.parametrize("condition", ["8400-8800 Å only", "8460-8700 Å only"])
def test_calcium_triplet_alone_gives_a_type(condition):
    stelib = minispec.read_library("stelib")
    stars = NARROW_RANGES[condition](stelib.select(np.isin(stelib.star, DEMO_STARS)), None)
    stars = stars.select(np.isfinite(stars.flux).all(axis=1))
    results = minispec.classify_many(stars)
    assert sum(bool(result.type) for result in results) >= 0.8 * len(stars) >= 3
    z_scores = [
        abs(result.spt - spt) / result.spt_error
        for result, spt in zip(results, stars.spt)
        if result.type
    ]
    assert np.mean(np.less(z_scores, 2)) > 0.7
