"""Accuracy on independent libraries, against MKCLASS and PyHammer, and under degraded conditions.

    python -m benchmarks.accuracy DIRECTORY

DIRECTORY contains peer_types.csv (library, name, catalogue, mkclass, pyhammer) and, under
libraries/, the batch files indous.npz, indous_wide.npz and jhc.npz.
"""

import numpy as np

import minispec
from minispec.learn.metrics import sigma_68, sigma_rms

from .conditions import CONDITIONS, NARROW_RANGES, make_heterogeneous_spectra
from .datasets import get_library_path, load_peer_stars, parse_directory
from .scoring import CLASS_NUMBERS, get_class_numbers, get_numeric_column, print_row

TABLE_HEADER = (
    "| | σ68 | σ_rms | luminosity rms | giants right | dwarfs right | withheld | within error "
    "| far off |\n|---|---|---|---|---|---|---|---|---|"
)


def format_type_cells(residuals):
    """Format σ68 and σ_rms of `residuals` (n,), in SpT."""
    return [f"{sigma_68(residuals):.3f}", f"{sigma_rms(residuals):.3f}"]


def format_class_cells(library, has_type, luminosity, predicted_class, class_tolerance):
    """Format the rms luminosity residual, and the recall of giants and of dwarfs.

    A `predicted_class` (n,) is correct if it is within `class_tolerance` of the catalogue class.
    The recall counts a star with no predicted class as incorrect.
    """
    residuals = (luminosity - library.luminosity)[has_type]
    residuals = residuals[np.isfinite(residuals)]
    if not len(residuals):
        return ["none", "none", "none"]
    is_correct = np.abs(predicted_class - library.luminosity) <= class_tolerance
    giant_recall = is_correct[library.luminosity == CLASS_NUMBERS["III"]].mean()
    dwarf_recall = is_correct[library.luminosity == CLASS_NUMBERS["V"]].mean()
    return [f"{sigma_rms(residuals):.3f}", f"{giant_recall:.1%}", f"{dwarf_recall:.1%}"]


def format_error_cells(residuals, spt_error):
    """Format the fractions of `residuals` (n,) that are within `spt_error` (n,), and outliers.

    An outlier exceeds 3 SpT and, unless `spt_error` is None, also 3 × `spt_error`.
    """
    absolute_residuals = np.abs(residuals)
    is_outlier = absolute_residuals > 3
    if spt_error is None:
        return ["none", f"{is_outlier.mean():.1%}"]
    is_outlier &= absolute_residuals > 3 * spt_error
    coverage = np.mean(absolute_residuals <= spt_error)
    return [f"{coverage:.1%}", f"{is_outlier.mean():.1%}"]


def print_scores(
    label, library, spt, luminosity, predicted_class, spt_error=None, class_tolerance=0.0
):
    """Print a row under TABLE_HEADER from the predictions (n,) for `library`. NaN is withheld."""
    has_type = np.isfinite(spt)
    residuals = (spt - library.spt)[has_type]
    if spt_error is not None:
        spt_error = spt_error[has_type]
    print_row(
        label,
        *format_type_cells(residuals),
        *format_class_cells(library, has_type, luminosity, predicted_class, class_tolerance),
        f"{1 - has_type.mean():.1%}",
        *format_error_cells(residuals, spt_error),
    )


def score_minispec(label, library, spectra=None):
    """Print minispec's row for `library`, or for other `spectra` of the same stars."""
    results = minispec.classify_many(spectra or library)
    print_scores(
        label,
        library,
        spt=get_numeric_column(results, "spt"),
        luminosity=get_numeric_column(results, "luminosity"),
        predicted_class=get_class_numbers(results),
        spt_error=get_numeric_column(results, "spt_error"),
    )


def score_peer(label, library, predicted_types):
    """Print the row for another program's `predicted_types`, which are MK type strings."""
    predicted = minispec.Library(library.wavelength, library.flux, sptype=predicted_types)
    print_scores(
        label,
        library,
        spt=predicted.spt,
        luminosity=predicted.luminosity,
        predicted_class=predicted.luminosity,
        class_tolerance=0.5,  # III-IV counts as correct for a giant
    )


def compare_with_peers(title, library, peer_rows):
    """Print the rows of both peers and of minispec, from the output of `load_peer_stars`."""
    for peer in ("PyHammer", "MKCLASS"):
        predicted_types = [row[peer.lower()] for row in peer_rows]
        score_peer(f"{title}, {peer}", library, predicted_types)
    score_minispec(f"{title}, minispec", library)


def score_degraded_spectra(indous):
    """Print a row for Indo-US under each of CONDITIONS, and one for heterogeneous spectra."""
    for label, apply_condition in CONDITIONS.items():
        score_minispec(f"Indo-US, {label}", apply_condition(indous, np.random.default_rng(0)))
    spectra, source_stars = make_heterogeneous_spectra(indous, np.random.default_rng(0), 2000)
    score_minispec("Indo-US, each with its own range, gap and noise", source_stars, spectra)


def score_wide_library(path):
    """Print the rows of indous_wide.npz: full range, NARROW_RANGES, and against standard types."""
    wide = minispec.read_library(path)
    score_minispec("Indo-US, 3800-9070 Å", wide)
    for label, crop_library in NARROW_RANGES.items():
        cropped = crop_library(wide, None)
        missing_fraction = np.isnan(cropped.flux).mean(axis=1)  # some stars lack this range
        score_minispec(f"Indo-US, {label}", cropped.select(missing_fraction < 0.2))
    standard_types = np.load(path)["sptype_standard"]
    standards = minispec.Library(wide.wavelength, wide.flux, sptype=standard_types, fwhm=wide.fwhm)
    score_minispec("Indo-US, against MK standard types", standards.select(standard_types != ""))


def main(argv=None):
    directory = parse_directory(argv, __doc__)
    print(TABLE_HEADER)
    jhc, jhc_peer_rows = load_peer_stars(directory, "jhc")
    compare_with_peers("JHC", jhc, jhc_peer_rows)
    indous, indous_peer_rows = load_peer_stars(directory, "indous")
    compare_with_peers("Indo-US", indous, indous_peer_rows)
    score_degraded_spectra(indous)
    score_wide_library(get_library_path(directory, "indous_wide"))


if __name__ == "__main__":
    main()
