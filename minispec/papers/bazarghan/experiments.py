"""The data (section 2), the classification (sections 3 and 4) and its scores (section 5)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...formats.batch import load_bundled_library
from ...learn import PCA, PNN
from ...learn.arrays import BoolArray, FloatArray
from ...learn.metrics import correlation, scatter
from ...spectra.coding import from_code, spt_to_step, to_code
from ...spectra.continuum import remove_continuum
from ...spectra.errors import InputError
from ...spectra.library import Library
from ...spectra.preparation import normalise_unity, resample_spline
from ..preprocessing import CommonGrid, require_spectra
from ..report import Results

REJECTION_THRESHOLD = 990  # in code units; the smallest error in the paper's Table 3 is 992
CODE_UNITS_PER_CLASS = 2  # of luminosity, in eq. 4
MIN_SPECTRUM_COUNT = 10  # in the training set, and in the test set


class Match(NamedTuple):
    """The classification of a test set.

    Attributes
    ----------
    test : Library
        The test spectra.
    chosen : Library
        For each test spectrum, the training spectrum whose class the PNN predicted.
    sigma : float
        The kernel bandwidth σ of the PNN.
    """

    test: Library
    chosen: Library
    sigma: float

    @property
    def error(self) -> FloatArray:
        """Catalogue code minus network code (stars,), as in the paper's Table 3."""
        return encode_types(self.test) - encode_types(self.chosen)

    @property
    def kept(self) -> BoolArray:
        """Mask (stars,) of the spectra that pass the paper's rejection, which uses true types."""
        return np.abs(self.error) < REJECTION_THRESHOLD

    def decompose_error(self) -> tuple[FloatArray, FloatArray]:
        """Return the type error (stars,) in subtypes, and the luminosity error in code units."""
        spt, luminosity = from_code(encode_types(self.test))
        network_spt, network_luminosity = from_code(encode_types(self.chosen))
        type_error = np.round(spt_to_step(spt) - spt_to_step(network_spt), 1)
        luminosity_error = CODE_UNITS_PER_CLASS * (luminosity - network_luminosity)
        return type_error, luminosity_error


def prepare(
    train: Sequence[Library], test: Sequence[Library]
) -> tuple[Library, Library, CommonGrid]:
    """Convert libraries to the paper's common platform (section 2).

    The spectra are smoothed to 4.5 Å, resampled in 5 Å steps over 4000-6800 Å, and normalized to
    unity.

    Parameters
    ----------
    train : sequence of Library
        The training libraries. If empty, STELIB, or MILES if STELIB is in `test`.
    test : sequence of Library
        The test libraries. If empty, MILES, or STELIB if MILES is in `train`.

    Returns
    -------
    training_set : Library
        The usable training spectra.
    test_set : Library
        The usable test spectra of stars that are not in the training set.
    grid : CommonGrid
        Their wavelength grid and resolution, with notes on the selection.

    Raises
    ------
    InputError
        If the libraries cover too few bins, or either set has fewer than 10 usable spectra.
    """
    if not train:
        train = [
            load_bundled_library("miles" if load_bundled_library("stelib") in test else "stelib")
        ]
    if not test:
        test = [
            load_bundled_library("stelib" if load_bundled_library("miles") in train else "miles")
        ]
    grid = CommonGrid(wavelength=np.arange(4000.0, 6801, 5), fwhm=4.5, rebin=resample_spline)
    grid.restrict_to_coverage([*train, *test])
    training_set = grid.merge_libraries(train, "Training")
    test_set = grid.merge_libraries(test, "Test")
    test_set = grid.exclude_training_stars(test_set, training_set)
    require_spectra(training_set, MIN_SPECTRUM_COUNT, "typed training spectra")
    require_spectra(
        test_set, MIN_SPECTRUM_COUNT, "typed test spectra of stars outside the training set"
    )
    for library in training_set, test_set:
        if grid.normalised:  # the continuum is unity; the highest pixel may be a cosmic ray
            line_flux = remove_continuum(library.wavelength, library.flux)
            library.flux = np.nan_to_num(line_flux, nan=1)
        else:
            library.flux = normalise_unity(library.flux)
    grid.notes.append(
        f"{len(training_set)} spectra classify {len(test_set)}. As in the paper, those without a "
        f"luminosity class count as V: {np.isnan(training_set.luminosity).sum()} and "
        f"{np.isnan(test_set.luminosity).sum()}."
    )
    return training_set, test_set, grid


def encode_types(library: Library) -> FloatArray:
    """Return the catalogue types (stars,) in the code of eq. 4. A missing class counts as V."""
    return to_code(library.spt, np.nan_to_num(library.luminosity, nan=5))


def parse_component_count(network: str, train: Library) -> int | None:
    """Return the number of components in an entry of `networks`, or None for "full"."""
    if network == "full":
        return None
    max_count = min(len(train) - 1, len(train.wavelength))
    if not network.isdecimal() or not 1 <= int(network) <= max_count:
        raise InputError(
            f'each of networks must be "full" or 1 to {max_count} components, got {network!r}'
        )
    return int(network)


def classify(train: Library, test: Library, components: int | None) -> Match:
    """Classify test spectra with a PNN that has one class for each training spectrum.

    The paper fits PCA on its test spectra. Here it is fitted on the training spectra, so that the
    prediction for one star does not depend on the other test stars.

    Parameters
    ----------
    train, test : Library
        Spectra on one wavelength grid, from `prepare`.
    components : int or None
        The number of principal components, or None to use the full spectra.

    Returns
    -------
    Match
        The test spectra, and the training spectrum predicted for each.
    """
    X_train = train.flux
    X_test = test.flux
    if components:
        pca = PCA(min(components, len(train))).fit(X_train)  # further components have no variance
        X_train = pca.transform(X_train)
        X_test = pca.transform(X_test)
    pnn = PNN().fit(X_train, np.arange(len(train)))
    return Match(test, train.select(pnn.predict(X_test)), pnn.sigma_)


def scores(match: Match) -> Results:
    """Compute r and s (Table 1), and the errors before and after rejection (Tables 5 and 7).

    Parameters
    ----------
    match : Match
        The result of `classify`.

    Returns
    -------
    dict
        "r" and "s" are the correlation and scatter of the catalogue and network codes; "r" is NaN
        if either is constant. "sigma" is the PNN's bandwidth. "before" and "after" each hold the
        number of "spectra" and the standard deviations of the errors: "type" in subtypes,
        "luminosity" in code units, and "known_classes" in classes, over the pairs for which both
        catalogues give a class.
    """
    true_codes = encode_types(match.test)
    predicted_codes = encode_types(match.chosen)
    type_error, luminosity_error = match.decompose_error()
    class_error = match.test.luminosity - match.chosen.luminosity  # NaN where either has no class
    is_correlation_defined = np.ptp(true_codes) > 0 and np.ptp(predicted_codes) > 0

    def compute_accuracy(mask: BoolArray) -> Results:
        return {
            "spectra": mask.sum(),
            "type": _compute_sample_std(type_error[mask]),
            "luminosity": _compute_sample_std(luminosity_error[mask]),
            "known_classes": _compute_sample_std(class_error[mask & np.isfinite(class_error)]),
        }

    return {
        "r": correlation(true_codes, predicted_codes) if is_correlation_defined else np.nan,
        "s": scatter(true_codes, predicted_codes),
        "sigma": match.sigma,
        "before": compute_accuracy(np.ones(len(true_codes), bool)),
        "after": compute_accuracy(match.kept),
    }


def rejected_spectra(match: Match) -> list[Results]:
    """List the spectra that the paper would reject (Tables 3, 4 and 6).

    Parameters
    ----------
    match : Match
        The result of `classify`.

    Returns
    -------
    list of dict
        The `disagreements` whose absolute error is at least `REJECTION_THRESHOLD` code units.
    """
    rejected_count = int((~match.kept).sum())
    return disagreements(match, rejected_count)


def disagreements(match: Match, count: int) -> list[Results]:
    """List the test spectra with the largest errors (Table 2).

    Parameters
    ----------
    match : Match
        The result of `classify`.
    count : int
        The number of spectra to list.

    Returns
    -------
    list of dict
        In descending order of absolute error. Each has the test spectrum's index ("row"), "name",
        "type" and "code"; the training spectrum's name ("match"), "match_type" and "match_code";
        and the "error" in code units.
    """
    true_codes = encode_types(match.test)
    predicted_codes = encode_types(match.chosen)
    error = match.error
    descending_order = np.argsort(-np.abs(error), kind="stable")
    return [
        {
            "row": row,
            "name": match.test.name[row],
            "type": match.test.sptype[row],
            "code": true_codes[row],
            "match": match.chosen.name[row],
            "match_type": match.chosen.sptype[row],
            "match_code": predicted_codes[row],
            "error": error[row],
        }
        for row in descending_order[:count]
    ]


def _compute_sample_std(errors: FloatArray) -> float:
    """Return the sample standard deviation of `errors` (stars,), or NaN for fewer than two."""
    return float(np.std(errors, ddof=1)) if len(errors) > 1 else np.nan
