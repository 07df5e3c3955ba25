"""Sample selection: the paper's range of types, and its restriction to normal stars (section 3)."""

import re

import numpy as np

from ...learn import PCA
from ...learn.arrays import BoolArray, FloatArray, StrArray
from ...spectra.library import Library
from ...spectra.preparation import normalise_area

MIN_SPT = 10  # B2, the paper's earliest type
MAX_SPT = 55  # M7, its latest

# "bogus" is the paper's term for an outlier in reconstruction error.
EXCLUSION_REASONS = ("metal-poor", "peculiar", "bogus")
NORMAL_REMARKS_PATTERN = r"(var|v|n+|s|sb|\.\.\.)?"  # variability and line width
MIN_FEH = -1  # dex; a star below it is metal-poor
OUTLIER_THRESHOLD = 10  # times the median reconstruction error
OUTLIER_FOLD_COUNT = 5
OUTLIER_MIN_SPECTRUM_COUNT = 100  # with fewer spectra, the median error is unreliable


def select_type_range(library: Library) -> Library:
    """Return the stars of types B2 to M7 and classes III to V, intermediate classes included."""
    is_type_in_range = (library.spt >= MIN_SPT) & (library.spt <= MAX_SPT)
    is_class_in_range = (library.luminosity >= 3) & (library.luminosity <= 5)
    return library.select(is_type_in_range & is_class_in_range)


def find_abnormal_stars(library: Library) -> dict[str, StrArray]:
    """Return the star keys to exclude for each of EXCLUSION_REASONS. No prediction is used."""
    return {
        "metal-poor": library.star[library.feh < MIN_FEH],
        "peculiar": library.star[_is_peculiar(library)],
        "bogus": library.star[_is_outlier(normalise_area(library.flux))],
    }


def _is_peculiar(library: Library) -> BoolArray:
    """Return a mask (stars,) of the catalogue types marked as peculiar, composite or doubtful."""
    is_peculiar = np.zeros(len(library), bool)
    for row, (mk, sptype) in enumerate(zip(library.types, library.sptype)):
        is_normal = mk is not None and re.fullmatch(NORMAL_REMARKS_PATTERN, mk.remarks)
        is_doubtful = ":" in sptype or "?" in sptype
        is_peculiar[row] = is_doubtful or not is_normal
    return is_peculiar


def _is_outlier(flux: FloatArray) -> BoolArray:
    """Return a mask (stars,) of spectra (stars, bins) with a large held-out E: section 5.4."""
    if len(flux) < OUTLIER_MIN_SPECTRUM_COUNT:
        return np.zeros(len(flux), bool)
    fold_index = np.arange(len(flux)) % OUTLIER_FOLD_COUNT
    error = np.empty(len(flux))
    for fold in range(OUTLIER_FOLD_COUNT):
        is_held_out = fold_index == fold  # an outlier in the fit would get its own component
        pca = PCA(25).fit(flux[~is_held_out])
        error[is_held_out] = pca.reconstruction_error(flux[is_held_out])
    is_outlier: BoolArray = error > OUTLIER_THRESHOLD * np.median(error)
    return is_outlier
