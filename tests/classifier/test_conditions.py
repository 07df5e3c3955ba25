"""No false claims under random observing conditions. All stars are held out."""

from dataclasses import replace
from functools import cache

import held_out
import numpy as np
import pytest
from held_out import load_star, load_test_stars

import minispec
from benchmarks.false_claims import check_claims, run_trial, select_agreeing_stars
from benchmarks.scoring import get_numeric_column, get_text_column, has_flag
from benchmarks.simulation import (
    COMMON_DEFECTS,
    HELD_OUT_DEFECTS,
    Condition,
    draw_condition,
    make_line_profile,
)
from minispec.spectra.preparation import resample

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("held_out")]

STARS_PER_CONDITION = 40


@cache
def load_agreeing_stars():
    """Return the held-out ordinary stars of MILES and of STELIB, which reaches 9000 Å."""
    stelib = minispec.read_library("stelib")
    is_ordinary = np.isfinite(stelib.spt + stelib.luminosity) & ~(stelib.feh < -0.75)
    libraries = load_test_stars(), stelib.select(held_out.is_held_out(stelib) & is_ordinary)
    wavelength = np.arange(3700.0, 9100)
    stars = minispec.Library(
        wavelength,
        np.vstack([resample(each.wavelength, each.flux, wavelength) for each in libraries]),
        np.concatenate([each.name for each in libraries]),
        np.concatenate([each.sptype for each in libraries]),
        fwhm=2.6,
    )
    return select_agreeing_stars(stars, held_out.classify_spectra)


def run_condition(condition):
    """Run a trial on a seeded sample of the stars that were observed over the condition's range."""
    stars = load_agreeing_stars()
    first, last = np.searchsorted(
        stars.wavelength, [condition.first_wavelength, condition.last_wavelength]
    )
    rows = np.flatnonzero(np.isfinite(stars.flux[:, first:last]).mean(axis=1) > 0.8)
    rows = np.random.default_rng(condition.seed).permutation(rows)[:STARS_PER_CONDITION]
    return run_trial(condition, stars.select(rows), held_out.classify_spectra)


@pytest.mark.parametrize(
    ("defect_names", "condition_count"), [(COMMON_DEFECTS, 200), (HELD_OUT_DEFECTS, 60)]
)
def test_false_claims_are_rare_under_random_conditions(defect_names, condition_count):
    rng = np.random.default_rng(0)
    conditions = [draw_condition(rng, defect_names) for _ in range(condition_count)]
    trials = [run_condition(condition) for condition in conditions]
    worst = max(trials, key=lambda trial: trial.rates.is_false)
    assert worst.rates.is_false <= 0.2, worst.condition
    rates = [trial.rates for trial in trials]
    assert np.mean([rate.is_false for rate in rates]) <= 0.04
    assert np.mean([rate.has_invented_kind for rate in rates]) <= 0.002
    assert np.mean([rate.is_withheld for rate in rates]) <= 0.1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "condition",
    [
        Condition(5446, 7400, 4.7, 100, ("filter edge",)),
        Condition(3774, 4198, 2.6, 100, ("interpolated line",)),
        Condition(3900, 6900, 3, 100, ("interstellar lines",)),
        Condition(3900, 6900, 3, 100, ("nebular lines",)),
    ],
    ids=str,
)
def test_a_modeled_defect_leaves_the_type_and_class(condition, seed):
    trial = run_condition(replace(condition, seed=seed))
    assert trial.rates.is_false <= 0.05
    assert trial.rates.is_withheld <= 0.1


def test_nebular_emission_is_flagged_but_is_not_the_e_of_a_be_star():
    trial = run_condition(Condition(3900, 6900, 3, 100, ("nebular lines",)))
    assert has_flag(trial.results, "emission").mean() >= 0.9
    assert np.char.endswith(get_text_column(trial.results, "mk"), "e").mean() <= 0.1


def test_an_interpolated_run_gives_the_result_of_a_gap():
    wavelength, flux = load_star()
    flux = flux * (1 + np.random.default_rng(0).normal(size=len(flux)) / 100)
    keep = np.abs(wavelength - 4304) > 18
    interpolated = np.interp(wavelength, wavelength[keep], flux[keep])
    spectra = [
        minispec.Spectrum(wavelength, x) for x in (interpolated, np.where(keep, flux, np.nan))
    ]
    actual, expected = held_out.classify_spectra(spectra)
    assert actual.spt == pytest.approx(expected.spt, abs=0.1)
    assert actual.misfit == pytest.approx(expected.misfit, abs=0.005)


def test_the_calcium_triplet_alone_gives_few_confident_wrong_classes():
    trial = run_condition(Condition(8460, 8700, 3, 100))
    assert len(trial.stars) >= 20
    assert check_claims(trial.results, trial.stars).has_wrong_class.mean() <= 0.1


@pytest.mark.parametrize("width", [20, 35, 50])
def test_a_nova_is_not_classified_as_a_wolf_rayet_star(width):
    wavelength = np.arange(3700.0, 7400)
    equivalent_widths = {
        3970: 30, 4102: 60, 4340: 100, 4640: 60, 4686: 40, 4861: 200, 4924: 30, 5018: 40,
        5169: 40, 5876: 40, 6563: 900, 6678: 20,
    }  # fmt: skip
    emission = sum(
        strength * make_line_profile(wavelength, center, width)
        for center, strength in equivalent_widths.items()
    )
    noise = np.random.default_rng(0).normal(size=len(wavelength)) / 30
    result = minispec.classify((wavelength, 1 + emission + noise))
    assert (result.type, result.kind, result.mk) == ("", "unknown", "")


def test_feh_at_the_floor_of_the_library_is_empty_or_within_two_errors():
    miles = minispec.read_library("miles")
    stars = miles.select(held_out.is_held_out(miles) & (miles.feh < -2.4))
    results = held_out.classify_spectra(stars)
    residual = np.abs(get_numeric_column(results, "feh") - stars.feh)
    assert len(stars) >= 3
    assert not (residual > 2 * get_numeric_column(results, "feh_error")).any()
