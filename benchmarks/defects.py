"""The effect of spectrograph defects on the results: python -m benchmarks.defects DIRECTORY

DIRECTORY/libraries contains indous.npz and peculiar.csv. The defects are applied to the Indo-US
stars that are outside the bundled model's training set and that no catalogue lists as peculiar.
"""

import numpy as np

import minispec

from .datasets import is_in_training_set, load_library, load_peculiarities, parse_directory
from .scoring import Evaluation, get_numeric_column, print_heading, print_row
from .spectrographs import (
    DEFECTS,
    RESOLUTION_DEFECTS,
    make_blue_cutoff_defect,
    make_masked_cores_defect,
    make_overstated_fwhm_defect,
    make_ripple_defect,
)

B3 = 11  # SpT
F0 = 28
COPY_COUNT = 5  # noisy copies of each hot star


def load_normal_stars(directory):
    """Return the Indo-US stars that have a non-peculiar type and are outside the training set."""
    library = load_library(directory, "indous")
    has_normal_type = np.array([mk is not None and not mk.peculiarity for mk in library.types])
    is_listed_peculiar = np.isin(library.name, list(load_peculiarities(directory)))
    return library.select(has_normal_type & ~is_listed_peculiar & ~is_in_training_set(library))


def classify_with_defect(defect, stars):
    """Apply `defect` to the Library `stars` with seed 0, and return the results."""
    return minispec.classify_many(defect(stars, np.random.default_rng(0)))


def print_defect_scores(stars):
    """Print a table of the scores with no defect and with each of DEFECTS."""
    print_heading(
        f"{len(stars)} stars",
        "σ68",
        "within error",
        "far off",
        "withheld",
        "peculiar",
        "`poor_fit`",
        "median `misfit`",
    )
    for label, defect in {"no defect": make_blue_cutoff_defect(0), **DEFECTS}.items():
        results = classify_with_defect(defect, stars)
        evaluation = Evaluation(results, stars)
        fractions = [
            evaluation.coverage,
            evaluation.outlier_fraction,
            evaluation.withheld.mean(),
            evaluation.peculiar.mean(),
            evaluation.poor_fit.mean(),
        ]
        median_misfit = np.nanmedian(get_numeric_column(results, "misfit"))
        cells = [f"{fraction:.1%}" for fraction in fractions]
        print_row(label, f"{evaluation.sigma_68:.2f}", *cells, f"{median_misfit:.3f}")


def print_false_peculiarity_rates(stars):
    """Print, for each family of defects, the maximum fraction of normal stars labelled peculiar."""
    families = {
        "any start from 3800 to 3930 Å, in steps of 10": [
            make_blue_cutoff_defect(min_wavelength) for min_wavelength in range(3800, 3931, 10)
        ],
        "ripples of 2, 3 or 4%, at 30, 40, 50, 65 or 80 Å": [
            make_ripple_defect(amplitude, period, period)
            for amplitude in (0.02, 0.03, 0.04)
            for period in (30, 40, 50, 65, 80)
        ],
        "a FWHM of 1.3, 2.5 or 4 Å, stated as three times that": [
            make_overstated_fwhm_defect(fwhm) for fwhm in (1.3, 2.5, 4)
        ],
        "the Balmer cores masked within 4, 8, 11 or 14 Å": [
            make_masked_cores_defect(half_width) for half_width in (4, 8, 11, 14)
        ],
    }
    print_heading(f"{len(stars)} stars", "peculiar, at worst")
    for label, defects in families.items():
        evaluations = [Evaluation(classify_with_defect(defect, stars), stars) for defect in defects]
        max_rate = max(evaluation.peculiar.mean() for evaluation in evaluations)
        print_row(label, f"{max_rate:.1%}")


def print_false_white_dwarf_rates(stars):
    """Print, per resolution defect, the fraction of hot stars labelled white dwarf or subdwarf."""
    hot_stars = stars.select((stars.spt >= B3) & (stars.spt < F0))
    title = f"{len(hot_stars)} B3-A9 stars, {COPY_COUNT} noisy copies of each"
    copies = hot_stars.select(np.tile(np.arange(len(hot_stars)), COPY_COUNT))
    print_heading(title, "white dwarf or subdwarf", "typed within 3 SpT or 3 error bars")
    for label, defect in RESOLUTION_DEFECTS.items():
        evaluation = Evaluation(classify_with_defect(defect, copies), copies)
        fractions = [evaluation.compact.mean(), evaluation.within_tolerance.mean()]
        print_row(label, *(f"{fraction:.1%}" for fraction in fractions))


def main(argv=None):
    stars = load_normal_stars(parse_directory(argv, __doc__))
    print_defect_scores(stars)
    print()
    print_false_peculiarity_rates(stars)
    print()
    print_false_white_dwarf_rates(stars)
    print()


if __name__ == "__main__":
    main()
