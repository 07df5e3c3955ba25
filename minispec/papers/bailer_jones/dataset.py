"""The study's stars as plain arrays, for projects that start from its data."""

from dataclasses import dataclass
from numbers import Integral

from ...learn.arrays import FloatArray, StrArray
from ...spectra.errors import InputError
from .data import TrainingBudget, prepare
from .published import LINE_ONLY, LINE_PLUS_CONTINUUM


@dataclass(frozen=True, eq=False)
class Dataset:
    """Data set A of the 1998 study: normal B2-M7, III-V stars, halved by star.

    Attributes
    ----------
    X_train, X_test : ndarray of shape (spectra, 820)
        The flux. Each spectrum has a mean of 1.
    y_train, y_test : ndarray of shape (spectra,)
        The catalogue types in SpT, the scale of the paper's Table 2.
    luminosity_train, luminosity_test : ndarray of shape (spectra,)
        The catalogue luminosity classes, from 3 (III) to 5 (V). III/IV is 3.5, and IV/V is 4.5.
        The rows with an integer class are data set B.
    star_train, star_test : ndarray of str, shape (spectra,)
        The stars' identifiers. Some stars have two spectra, so cross-validate with these as groups.
    wavelength : ndarray of shape (820,)
        The bin centers, in Å.
    """

    X_train: FloatArray
    y_train: FloatArray
    X_test: FloatArray
    y_test: FloatArray
    wavelength: FloatArray
    luminosity_train: FloatArray
    luminosity_test: FloatArray
    star_train: StrArray
    star_test: StrArray


def load_dataset(variant: str, seed: int = 0) -> Dataset:
    """Load the bundled stars as our reproduction of Bailer-Jones et al. (1998) uses them.

    Parameters
    ----------
    variant : {"line-only", "line+continuum"}
        Whether the spectra are divided by their continua, or keep them.
    seed : int, default 0
        The seed of the random split. 0 to 4 give the study's five splits.

    Returns
    -------
    Dataset
        The training and test halves, which have no star in common.

    Raises
    ------
    InputError
        If `variant` is unknown, or `seed` is not a non-negative integer.
    """
    if variant not in (LINE_ONLY, LINE_PLUS_CONTINUUM):
        raise InputError(
            f"variant must be {LINE_ONLY!r} or {LINE_PLUS_CONTINUUM!r}, got {variant!r}"
        )
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a non-negative integer, got {seed!r}")
    [split], abnormal_stars, _ = prepare((), (), TrainingBudget(splits=1), first_seed=seed)
    set_a = split.select_set_a(abnormal_stars)
    X_train, X_test = set_a.get_spectra(variant)
    return Dataset(
        X_train=X_train,
        y_train=set_a.train.spt,
        X_test=X_test,
        y_test=set_a.test.spt,
        wavelength=set_a.train.wavelength.copy(),
        luminosity_train=set_a.train.luminosity,
        luminosity_test=set_a.test.luminosity,
        star_train=set_a.train.star,
        star_test=set_a.test.star,
    )
