"""Data sets A and B (section 3), and their division into training and test halves (4.2)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...formats.batch import BUNDLED_LIBRARY_PATHS, load_bundled_library
from ...learn import PCA, Committee
from ...learn.arrays import BoolArray, FloatArray, StrArray
from ...learn.checks import require_count
from ...spectra.continuum import remove_continuum
from ...spectra.errors import InputError
from ...spectra.library import Library
from ...spectra.preparation import normalise_area
from ..preprocessing import CommonGrid, require_spectra
from .published import LINE_ONLY, LINE_PLUS_CONTINUUM
from .selection import find_abnormal_stars, select_type_range

# A prism's bins widen to the red, as (λ - λ0)². This λ0 gives Table 1's 1.05 Å to 2.84 Å.
LAMBDA_0 = 1656  # Å
WAVELENGTH = LAMBDA_0 + 1 / np.linspace(1 / (3802 - LAMBDA_0), 1 / (5186 - LAMBDA_0), 820)
FWHM = 3.0  # Å: about two bins at Hγ
CACHED_COMPONENT_COUNT = 50  # the largest number that the paper uses
MIN_TRAINING_COUNT = 30  # spectra
MIN_TEST_COUNT = 20  # spectra


class TrainingBudget(NamedTuple):
    """The numbers of splits, of members per committee, and of training iterations."""

    splits: int = 5
    members: int = 10
    iterations: int = 1000


class TrainTestArrays(NamedTuple):
    """An array with a row for each training spectrum, and one with a row for each test spectrum."""

    train: FloatArray
    test: FloatArray


@dataclass
class Split:
    """A train-test split, with the configuration of the committees that are trained on it.

    Attributes
    ----------
    train, test : Library
        Spectra of disjoint sets of stars.
    formats : tuple of str
        (LINE_PLUS_CONTINUUM, LINE_ONLY), or (LINE_ONLY,) for continuum-normalized libraries.
    effort : TrainingBudget
        The size of a committee and its number of iterations.
    seed : int
        The random seed of the committees, which is also the index of the split.
    window : float
        The width of the continuum filter, in Å.
    changes : mapping
        The user's `Committee` parameters, which override the study's.
    """

    train: Library
    test: Library
    formats: tuple[str, ...]
    effort: TrainingBudget
    seed: int = 0
    window: float = 200
    changes: Mapping[str, Any] = field(default_factory=dict)
    _spectra_cache: dict[str, TrainTestArrays] = field(default_factory=dict, init=False)

    def get_spectra(self, spectrum_format: str) -> TrainTestArrays:
        """Return area-normalized training and test spectra (stars, bins) in `spectrum_format`."""
        if spectrum_format not in self._spectra_cache:
            train = self._normalize_flux(self.train, spectrum_format)
            test = self._normalize_flux(self.test, spectrum_format)
            self._spectra_cache[spectrum_format] = TrainTestArrays(train, test)
        return self._spectra_cache[spectrum_format]

    def _normalize_flux(self, library: Library, spectrum_format: str) -> FloatArray:
        """Normalize the flux (stars, bins) by area, after removing the continuum if line-only."""
        if spectrum_format != LINE_ONLY:
            return normalise_area(library.flux)
        line_flux = remove_continuum(library.wavelength, library.flux, self.window)
        return normalise_area(np.nan_to_num(line_flux, nan=1))

    @cached_property
    def pca(self) -> dict[str, PCA]:
        """The PCA of the training half in each format, with at most 50 components."""
        component_count = min(CACHED_COMPONENT_COUNT, self.max_component_count)
        return {
            spectrum_format: PCA(component_count).fit(self.get_spectra(spectrum_format).train)
            for spectrum_format in self.formats
        }

    @property
    def main_format(self) -> str:
        """The format used where the paper uses line+continuum: that if available, or line-only."""
        return self.formats[0]

    @property
    def max_component_count(self) -> int:
        """The number of principal components that the training half has."""
        return min(len(self.train) - 1, len(self.train.wavelength))

    def require_components(self, input_count: int) -> None:
        """Raise InputError if the training half has fewer than `input_count` components."""
        if input_count > self.max_component_count:
            raise InputError(
                f"a network's input count must be at most {self.max_component_count} (the "
                f"components of {len(self.train)} training spectra) or {len(WAVELENGTH)} (every "
                f"bin), got {input_count}"
            )

    def compute_inputs(self, spectrum_format: str, input_count: int) -> TrainTestArrays:
        """Return the training and test admixture coefficients (stars, input_count).

        An `input_count` of 820, the paper's number of bins, gives the spectra (stars, bins).
        """
        spectra = self.get_spectra(spectrum_format)
        if input_count == len(WAVELENGTH):
            return spectra
        pca = self.pca[spectrum_format]
        if input_count > CACHED_COMPONENT_COUNT:
            self.require_components(input_count)
            pca = PCA(input_count).fit(spectra.train)
        return TrainTestArrays(
            train=_compute_coefficients(pca, spectra.train, input_count),
            test=_compute_coefficients(pca, spectra.test, input_count),
        )

    def create_committee(self, **settings: Any) -> Committee:
        """Create an unfitted committee with the paper's optimizer, `settings`, then `changes`."""
        parameters: dict[str, Any] = {
            "optimizer": "momentum",
            "seed": self.seed,
            "members": self.effort.members,
            "iterations": self.effort.iterations,
        }
        parameters.update(settings)
        parameters.update(self.changes)
        return Committee(**parameters)

    def select_rows(self, train_mask: BoolArray, test_mask: BoolArray) -> Split:
        """Return the split restricted to the rows where the masks (stars,) are True."""
        return replace(self, train=self.train.select(train_mask), test=self.test.select(test_mask))

    def exclude_stars(self, star_keys: StrArray) -> Split:
        """Return the split without the stars in `star_keys`."""
        train_mask = ~np.isin(self.train.star, star_keys)
        test_mask = ~np.isin(self.test.star, star_keys)
        return self.select_rows(train_mask, test_mask)

    def select_set_a(self, abnormal_stars: Mapping[str, StrArray]) -> Split:
        """Return data set A: the split without the star keys listed under any reason."""
        return self.exclude_stars(np.concatenate(list(abnormal_stars.values())))

    def select_set_b(self) -> Split:
        """Return data set B: the split without the intermediate luminosity classes."""
        return self.select_rows(self.train.luminosity % 1 == 0, self.test.luminosity % 1 == 0)


def _compute_coefficients(pca: PCA, flux: FloatArray, count: int) -> FloatArray:
    """Return the first admixture coefficients (stars, count), zero-padded if `pca` has fewer.

    The padding lets the paper's networks train on fewer than 51 spectra. The report notes this.
    """
    coefficients = pca.transform(flux)[:, :count]
    missing_count = count - coefficients.shape[1]
    return np.pad(coefficients, [(0, 0), (0, missing_count)])


def validate_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `Committee` overrides for the user's `settings`, or raise InputError."""
    for name in ("hidden", "mode", "members", "seed", "input_decay"):
        if name in settings:
            raise InputError(
                f"settings must not contain {name}, which the study or `networks` sets, "
                f"got {name}={settings[name]!r}"
            )
    if not settings:
        return {}
    try:  # one step on two samples detects an invalid setting before the study begins
        committee = Committee(members=1).set_params(**settings)
        committee.set_params(iterations=1).fit(np.eye(2), [0, 1])
        require_count("iterations", settings.get("iterations", 1))
    except (TypeError, ValueError) as error:
        raise InputError(f"invalid settings: {error}") from None
    if {"optimizer", "activation", "output"} & settings.keys():
        return {"gain": None, **settings}  # the study's gain is tuned for its own values of these
    return dict(settings)


def prepare(
    train: Sequence[Library], test: Sequence[Library], effort: TrainingBudget, first_seed: int = 0
) -> tuple[list[Split], dict[str, StrArray], CommonGrid]:
    """Convert libraries to the grid of Table 1, and divide them into train-test splits.

    Without test libraries, each split halves the training libraries at random. With them, each
    split after the first is a bootstrap sample of the test stars. In both cases, the standard
    deviation of a score over the splits approximates its standard error.

    Parameters
    ----------
    train : sequence of Library
        The training libraries. If empty, MILES and STELIB.
    test : sequence of Library
        The test libraries. May be empty.
    effort : TrainingBudget
        The number of splits, and the size and iterations of their committees.
    first_seed : int, default 0
        The seed of the first split. The others have consecutive seeds.

    Returns
    -------
    splits : list of Split
        The B2-M7, III-V stars of each split, abnormal stars included.
    abnormal_stars : dict of str to ndarray
        The keys of the stars to exclude, by reason.
    grid : CommonGrid
        The wavelength grid and resolution, with notes on the selection.

    Raises
    ------
    InputError
        If the libraries cover too few bins, or a split has too few spectra of normal stars.
    """
    train = train or [load_bundled_library(name) for name in BUNDLED_LIBRARY_PATHS]
    grid = CommonGrid(WAVELENGTH, FWHM)
    grid.restrict_to_coverage([*train, *test])
    training_set = select_type_range(grid.merge_libraries(train, "Training"))
    test_set = None
    if test:
        test_set = select_type_range(grid.merge_libraries(test, "Test"))
        test_set = grid.exclude_training_stars(test_set, training_set)

    formats = (LINE_ONLY,) if grid.normalised else (LINE_PLUS_CONTINUUM, LINE_ONLY)
    splits = []
    for seed in range(first_seed, first_seed + effort.splits):
        if test_set is None:
            first_half, second_half = _split_by_star(training_set, seed)
            splits.append(Split(first_half, second_half, formats, effort, seed))
        else:
            test_sample = _bootstrap_stars(test_set, seed)
            splits.append(Split(training_set, test_sample, formats, effort, seed))

    abnormal_stars = find_abnormal_stars(training_set)
    if test_set is not None:
        for reason, star_keys in find_abnormal_stars(test_set).items():
            abnormal_stars[reason] = np.concatenate([abnormal_stars[reason], star_keys])
    for split in splits:
        _require_normal_stars(split, abnormal_stars)
    return splits, abnormal_stars, grid


def _require_normal_stars(split: Split, abnormal_stars: dict[str, StrArray]) -> None:
    """Raise InputError if either half of data set B, the smaller set, has too few spectra."""
    set_b = split.select_set_a(abnormal_stars).select_set_b()
    require_spectra(
        set_b.train, MIN_TRAINING_COUNT, "training spectra of normal B2-M7, III-V stars"
    )
    require_spectra(set_b.test, MIN_TEST_COUNT, "test spectra of other normal B2-M7, III-V stars")


def _split_by_star(library: Library, seed: int) -> tuple[Library, Library]:
    """Split a library into random halves, with all the spectra of a star in the same half."""
    stars = np.random.default_rng(seed).permutation(np.unique(library.star))
    half_count = (len(stars) + 1) // 2
    is_in_first_half = np.isin(library.star, stars[:half_count])
    return library.select(is_in_first_half), library.select(~is_in_first_half)


def _bootstrap_stars(library: Library, seed: int) -> Library:
    """Sample stars with replacement, each with all of its spectra. Seed 0 returns `library`."""
    stars = np.unique(library.star)
    if seed == 0 or len(stars) == 0:
        return library
    sampled_stars = np.random.default_rng(seed).choice(stars, len(stars))
    rows = [np.flatnonzero(library.star == star) for star in sampled_stars]
    return library.select(np.concatenate(rows))
