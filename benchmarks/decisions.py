"""Error rates of the decisions to withhold a type, and to assign a kind or a peculiarity.

    python -m benchmarks.decisions DIRECTORY

DIRECTORY contains the files that benchmarks.accuracy needs; mk_standards.npz and peculiar.csv
(name, peculiarity) under libraries/; and spectra/white_dwarf_DA.fits.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

import minispec
from minispec.classifier.model import load_bundle
from minispec.classifier.options import Options
from minispec.classifier.pipeline import classify_chunk
from minispec.classifier.results.kinds import NON_MK_KINDS
from minispec.classifier.training.bundle import read_training_libraries
from minispec.spectra.mk import LUMINOSITY_CLASSES

from .conditions import (
    apply_radial_velocity,
    degrade_resolution,
    make_crop_condition,
    make_non_mk_spectra,
    replace_flux,
)
from .datasets import load_library, load_peculiarities, load_peer_stars, parse_directory
from .scoring import get_numeric_column, get_text_column, print_heading, print_row

B0 = 8  # SpT
F0 = 28
M0 = 48


def print_count(label, mask):
    """Print a row with the count and the fraction of True values in `mask` (n,)."""
    print_row(label, f"{np.sum(mask)} of {len(mask)}", f"{np.mean(mask):.1%}")


def is_withheld(spectra, model=None):
    """Classify n spectra, and return a mask (n,) of those whose type is withheld."""
    return get_text_column(minispec.classify_many(spectra, model), "type") == ""


def is_confidently_wrong(result, true_class):
    """Return whether the class differs from `true_class` by ≥ 2, at a probability ≥ 0.6."""
    if not result.luminosity_class:
        return False
    predicted_class = LUMINOSITY_CLASSES.index(result.luminosity_class) + 1
    return result.luminosity_probability >= 0.6 and abs(predicted_class - true_class) >= 2


def score_standards(library):
    """Print the rows for a library of MK standards."""
    results = minispec.classify_many(library)
    is_o_star = library.spt < B0
    has_no_type = get_text_column(results, "type") == ""
    print_count("B-K standards withheld", has_no_type[~is_o_star])
    print_count("O standards withheld", has_no_type[is_o_star])
    is_wrong = [
        is_confidently_wrong(result, true_class)
        for result, true_class in zip(results, library.luminosity)
    ]
    label = "O standards two classes off, at probability 0.6 or more"
    print_count(label, np.array(is_wrong)[is_o_star])


def compute_trimming_changes(library, min_wavelength, max_wavelength, column):
    """Return the absolute changes (2 n,) in `column` when either end of a range loses 4 Å."""

    def classify_range(min_wavelength, max_wavelength):
        crop_library = make_crop_condition(min_wavelength, max_wavelength)
        return get_numeric_column(minispec.classify_many(crop_library(library, None)), column)

    baseline = classify_range(min_wavelength, max_wavelength)
    blue_changes = classify_range(min_wavelength + 4, max_wavelength) - baseline
    red_changes = classify_range(min_wavelength, max_wavelength - 4) - baseline
    return np.abs(np.concatenate([blue_changes, red_changes]))


def score_range_sensitivity(library, title):
    """Print how often trimming 4 Å from a range changes `spt` or `luminosity` beyond a limit."""
    ranges = ((3826, 7000), (3830, 4620), (3930, 5170), (4300, 6560))
    for column, limit in (("spt", 0.5), ("luminosity", 0.4)):
        changes = np.concatenate(
            [compute_trimming_changes(library, *bounds, column) for bounds in ranges]
        )
        label = f"{title}: 4 Å off an end moves `{column}` by over {limit}"
        print_count(f"{label} (most: {np.nanmax(changes):.2f})", changes > limit)


def score_non_mk_spectra(directory, stars, rng):
    """Print the rows for spectra whose type must be withheld, some derived from `stars`."""
    white_dwarf = minispec.read_spectrum(directory / "spectra" / "white_dwarf_DA.fits")
    degraded_spectra = [
        degrade_resolution(white_dwarf, fwhm, min_wavelength)
        for fwhm in (3, 5, 8, 12, 16)
        for min_wavelength in (0, 4250)
    ]
    label = "A real DA at 3-16 Å, whole and from 4250 Å, withheld"
    print_count(label, is_withheld(degraded_spectra))

    speeds = (1550, 2000, 3000, 6000)  # km/s
    shifted_flux = np.vstack([apply_radial_velocity(stars, rng, speed).flux for speed in speeds])
    high_velocity_stars = minispec.Library(stars.wavelength, shifted_flux)
    print_count("Stars at 1,550-6,000 km/s, withheld", is_withheld(high_velocity_stars))

    for category, library in make_non_mk_spectra(stars, rng).items():
        print_count(f"Synthetic, withheld: {category}", is_withheld(library))


def score_subset_models(library):
    """Print how models trained on a subset of MILES classify stars outside that subset's range."""
    miles = minispec.read_library("miles")
    fk_model = minispec.train(miles.select((miles.spt >= F0) & (miles.spt < M0)))
    outside = library.select((library.spt < F0 - 4) | (library.spt > M0 + 3.4))
    inside = library.select((library.spt > F0) & (library.spt < M0 - 0.6))
    print_count("Over 4 SpT outside a model of F-K stars, withheld", is_withheld(outside, fk_model))
    print_count("Inside it, withheld", is_withheld(inside, fk_model))

    dwarf_model = minispec.train(miles.select(miles.luminosity == 5))
    giant_results = minispec.classify_many(library.select(library.luminosity == 3), dwarf_model)
    predicted_classes = get_text_column(giant_results, "luminosity_class")
    print_count("Giants called V by a model of dwarfs", predicted_classes == "V")


def score_peculiarities(library, true_peculiarities):
    """Print the rows for peculiarities. `true_peculiarities` maps star names to labels."""
    results = minispec.classify_many(library)
    is_listed = np.isin(library.name, list(true_peculiarities))
    predicted = get_text_column(results, "peculiarity")
    expected = [true_peculiarities[name] for name in library.name[is_listed]]
    print_count("Am, Ap and Ba stars named", predicted[is_listed] == expected)
    is_abnormal = (predicted != "") | ~np.isin(get_text_column(results, "kind"), ("star", ""))
    print_count("Other stars given a peculiarity or kind", is_abnormal[~is_listed])
    print_count("Indo-US stars given a secondary", get_text_column(results, "secondary") != "")


def classify_leave_one_out(spectrum, star):
    """Return the Result for a bundled spectrum, with `star` removed from the template library."""
    bundle = load_bundle()
    templates = replace(bundle.templates, library=bundle.templates.library.exclude_stars([star]))
    [result] = classify_chunk([spectrum], Options(), replace(bundle, templates=templates))
    return result


def predict_kinds_leave_one_out(kind):
    """Return, for each bundled object of `kind`, the leave-one-out kinds of its spectra."""
    templates = load_bundle().templates.library
    # A DC white dwarf is in the atlas but not in the template library.
    atlas = load_bundle().atlas
    objects = {*templates.star[templates.kind == kind], *atlas.star[atlas.kind == kind]}
    predicted_kinds = {str(star): [] for star in objects}
    for library in read_training_libraries():
        for index in np.flatnonzero(np.isin(library.star, list(objects))):
            star = library.star[index]
            predicted_kinds[star].append(classify_leave_one_out(library[index], star).kind)
    return predicted_kinds


def score_kinds():
    """Print the leave-one-out recall of each kind, and the counts of the wrong predictions."""
    for kind in NON_MK_KINDS:
        predictions = predict_kinds_leave_one_out(kind).values()
        wrong_kinds = [set(kinds) - {kind} for kinds in predictions]
        # An object counts once, under the alphabetically first of its wrong kinds.
        wrong_counts = Counter(min(kinds) or "empty" for kinds in wrong_kinds if kinds)
        is_correct = [not kinds for kinds in wrong_kinds]
        print_count(f"Left out, named: {kind}; others {dict(wrong_counts)}", is_correct)


def main(argv=None):
    directory = parse_directory(argv, __doc__)
    indous_subset, _ = load_peer_stars(directory, "indous")
    indous = load_library(directory, "indous")
    miles = minispec.read_library("miles")
    miles_without_fwhm = replace_flux(miles, miles.flux).select(np.isfinite(miles.spt))

    print_heading("", "count", "fraction")
    score_standards(load_library(directory, "mk_standards"))
    score_range_sensitivity(indous_subset, "Indo-US")
    score_range_sensitivity(miles_without_fwhm, "MILES, which was trained on")
    score_non_mk_spectra(directory, indous_subset, np.random.default_rng(0))
    score_peculiarities(indous, load_peculiarities(directory))
    score_kinds()
    score_subset_models(indous)


if __name__ == "__main__":
    main()
