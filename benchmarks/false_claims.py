"""False claims under random observing conditions: python -m benchmarks.false_claims DIRECTORY

DIRECTORY/libraries contains indous_wide.npz. Its stars are used if they are outside the bundled
model's training set, and their clean spectra agree with their catalogue types.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

import minispec

from .datasets import is_in_training_set, load_library, parse_directory
from .mixtures import add_solar_light, make_galaxies, make_hot_cool_pairs
from .scoring import (
    get_class_numbers,
    get_numeric_column,
    get_text_column,
    has_wrong_class,
    print_heading,
    print_row,
)
from .simulation import COMMON_DEFECTS, HELD_OUT_DEFECTS, draw_condition, simulate_observation
from .spectrographs import add_proportional_noise

CONDITION_COUNT = 200
SEARCH_STEP_COUNT = 40
MAX_STAR_COUNT = 150


class Claims(NamedTuple):
    """What was claimed of n ordinary single stars. Each field is (n,), or its mean."""

    is_false: np.ndarray  # any of the next four
    is_far_off: np.ndarray  # by over both 3 SpT and 3 error bars
    has_wrong_class: np.ndarray  # off by two or more, at a probability of 0.6 or more
    has_invented_kind: np.ndarray
    has_peculiarity: np.ndarray
    has_secondary: np.ndarray
    is_withheld: np.ndarray


def check_claims(results, stars):
    """Compare `results` with the catalogue types of the Library `stars`."""
    residual = np.abs(get_numeric_column(results, "spt") - stars.spt)
    is_far_off = residual > np.maximum(3, 3 * get_numeric_column(results, "spt_error"))
    is_wrong_class = has_wrong_class(results, stars)
    has_invented_kind = ~np.isin(get_text_column(results, "kind"), ("star", "unknown", ""))
    has_peculiarity = get_text_column(results, "peculiarity") != ""
    return Claims(
        is_false=is_far_off | is_wrong_class | has_invented_kind | has_peculiarity,
        is_far_off=is_far_off,
        has_wrong_class=is_wrong_class,
        has_invented_kind=has_invented_kind,
        has_peculiarity=has_peculiarity,
        has_secondary=get_text_column(results, "secondary") != "",
        is_withheld=get_text_column(results, "type") == "",
    )


def select_agreeing_stars(stars, classify_spectra):
    """Return the stars whose clean spectra are within 2 SpT and one class of the catalogue."""
    results = classify_spectra(stars)
    agrees = np.abs(get_numeric_column(results, "spt") - stars.spt) < 2
    agrees &= np.abs(get_numeric_column(results, "luminosity") - stars.luminosity) < 1
    return stars.select(agrees & (get_text_column(results, "peculiarity") == ""))


class Trial(NamedTuple):
    """The results for the stars that cover one condition's range."""

    condition: object
    stars: minispec.Library
    results: list

    @property
    def rates(self):
        """The mean of each claim."""
        return Claims(*np.mean(check_claims(self.results, self.stars), axis=1))


def run_trial(condition, stars, classify_spectra):
    observed = simulate_observation(stars, condition)
    return Trial(condition, observed, classify_spectra(observed))


def search_worst_condition(trials, stars, rng):
    """Hill-climb from the worst of `trials`, redrawing the defects, resolution or S/N."""
    worst = max(trials, key=lambda trial: trial.rates.is_false)
    for _ in range(SEARCH_STEP_COUNT):
        other = draw_condition(rng, COMMON_DEFECTS + HELD_OUT_DEFECTS, defect_probability=0.4)
        name = rng.choice(["defects", "fwhm", "snr"])
        condition = replace(worst.condition, **{name: getattr(other, name)}, seed=other.seed)
        trial = run_trial(condition, stars, minispec.classify_many)
        if trial.rates.is_false > worst.rates.is_false:
            worst = trial
    return worst


def print_rates(label, trials):
    rates = np.mean([trial.rates for trial in trials], axis=0)
    print_row(label, str(len(trials)), *(f"{rate:.1%}" for rate in rates))


def print_calibration(trials):
    """Print the coverage of `spt_error` and the accuracy of the class, by range and resolution."""
    groups = {
        "from under 4000 Å": lambda condition: condition.first_wavelength < 4000,
        "from 4000-5500 Å": lambda condition: 4000 <= condition.first_wavelength < 5500,
        "from 5500-7000 Å": lambda condition: 5500 <= condition.first_wavelength < 7000,
        "from over 7000 Å": lambda condition: condition.first_wavelength >= 7000,
        "FWHM under 4 Å": lambda condition: condition.fwhm < 4,
        "FWHM over 10 Å": lambda condition: condition.fwhm > 10,
        "S/N under 30": lambda condition: condition.snr < 30,
    }
    print_heading("", "within error", "mean class probability", "class right")
    for label, is_member in groups.items():
        members = [trial for trial in trials if is_member(trial.condition)]
        results = [result for trial in members for result in trial.results]
        spt = np.concatenate([trial.stars.spt for trial in members])
        luminosity = np.concatenate([trial.stars.luminosity for trial in members])
        z = (get_numeric_column(results, "spt") - spt) / get_numeric_column(results, "spt_error")
        probability = get_numeric_column(results, "luminosity_probability")
        has_class = np.isfinite(probability) & (luminosity % 1 == 0)
        is_right = get_class_numbers(results) == luminosity
        coverage = np.mean(np.abs(z[np.isfinite(z)]) <= 1)
        cells = [coverage, probability[has_class].mean(), is_right[has_class].mean()]
        print_row(label, *(f"{cell:.0%}" for cell in cells))


def print_two_component_scores(stars, rng):
    """Print the detection rate of a secondary, and the accuracy of the primary's type."""
    test_sets = {
        "Single stars": (stars, 100),
        "30% moonlight": (add_solar_light(stars, 0.3), 100),
        "30% moonlight, S/N 20": (add_solar_light(stars, 0.3), 20),
        "50% moonlight": (add_solar_light(stars, 0.5), 100),
        "An A or F dwarf with a K giant": (make_hot_cool_pairs(stars, rng), 100),
        "Galaxies at rest": (make_galaxies(stars, rng), 100),
    }
    print_heading("", "spectra", "secondary", "withheld", "within 2 SpT", "far off")
    for label, (library, snr) in test_sets.items():
        noisy = minispec.Library(library.wavelength, add_proportional_noise(library.flux, rng, snr))
        results = minispec.classify_many(noisy)
        claims = check_claims(results, library)
        cells = [f"{claims.has_secondary.mean():.1%}", f"{claims.is_withheld.mean():.1%}", "", ""]
        if np.isfinite(library.spt).any():
            is_close = np.abs(get_numeric_column(results, "spt") - library.spt) <= 2
            cells[2:] = f"{is_close.mean():.1%}", f"{claims.is_far_off.mean():.1%}"
        print_row(label, str(len(library)), *cells)


def main(argv=None):
    library = load_library(parse_directory(argv, __doc__), "indous_wide")
    library = library.select(~is_in_training_set(library))
    all_stars = select_agreeing_stars(library, minispec.classify_many)
    rng = np.random.default_rng(0)
    stars = all_stars.select(rng.permutation(len(all_stars))[:MAX_STAR_COUNT])

    def run_random_trials(count, defect_names):
        conditions = [draw_condition(rng, defect_names) for _ in range(count)]
        return [run_trial(condition, stars, minispec.classify_many) for condition in conditions]

    trials = run_random_trials(CONDITION_COUNT, COMMON_DEFECTS)
    held_out_trials = run_random_trials(CONDITION_COUNT // 2, HELD_OUT_DEFECTS)
    headings = ["false claims", "far off", "class", "kind", "peculiar", "secondary", "withheld"]
    print_heading(f"{len(stars)} stars", "conditions", *headings)
    print_rates("All conditions", trials)
    print_rates("No defect", [trial for trial in trials if not trial.condition.defects])
    for name in COMMON_DEFECTS + HELD_OUT_DEFECTS:
        with_defect = [each for each in trials + held_out_trials if name in each.condition.defects]
        print_rates(f"With {name}", with_defect)
    worst = max(trials, key=lambda trial: trial.rates.is_false)
    print_rates(f"The worst: {worst.condition}", [worst])
    worst = search_worst_condition(trials + held_out_trials, stars, rng)
    print_rates(f"The worst found by search: {worst.condition}", [worst])
    print()
    print_calibration(trials)
    print()
    print_two_component_scores(all_stars, rng)


if __name__ == "__main__":
    main()
