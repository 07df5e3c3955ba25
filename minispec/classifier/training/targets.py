"""The training targets of each star, and their sample weights."""

from typing import NamedTuple

import numpy as np

from ...learn import PNN
from ...learn.arrays import BoolArray, FloatArray, IndexArray
from ..config import Config
from ..config.training import LabelConfig
from ..stars import LABELS, Stars
from .dataset import subsample_rows

# The kernel bandwidths in log Teff, log g and [Fe/H] with which each label is inferred.
_BANDWIDTHS = {"spt": (0.01, 0.4, 0.3), "luminosity": (0.025, 0.2, 1.0)}
_F0 = 28  # SpT
_K0 = 42
_DENSITY_SIGMA = 3.0  # SpT, of the kernel with which stars are counted
_MIN_DENSITY = 10  # stars: rarer types are not sampled more often than this implies


class Targets(NamedTuple):
    """An array (stars,) for each of LABELS. An unknown value is NaN, with a weight of 0."""

    values: dict[str, FloatArray]
    weights: dict[str, FloatArray]

    def exclude_rows(self, rows: IndexArray) -> Targets:
        """Return a copy in which `rows` have a weight of 0."""
        weights = {name: weight.copy() for name, weight in self.weights.items()}
        for weight in weights.values():
            weight[rows] = 0
        return Targets(self.values, weights)


def has_unreliable_type(stars: Stars, config: LabelConfig) -> BoolArray:
    """Return True (n,) for a star with weak lines, a peculiarity or an old catalogue type."""
    is_peculiar = np.array([bool(mk.peculiarity) for mk in stars.types])
    is_unreliable = is_peculiar | (stars.feh < config.metal_poor_feh)
    has_no_class = np.isnan(stars.luminosity)
    if has_no_class.mean() < 0.5:  # in a library that gives classes, a type without one is old
        is_unreliable |= has_no_class
    return is_unreliable


def make_targets(stars: Stars, config: Config) -> Targets:
    """Complete and weight the catalogue's labels.

    A quarter of the stars lack a full type, and a few have a wrong one. Stars of similar
    temperature, gravity and metallicity supply the first and detect the second.
    """
    labels = config.labels
    values = {name: getattr(stars, name).copy() for name in LABELS}
    weights = {name: np.where(np.isnan(values[name]), 0, labels.weights[name]) for name in LABELS}
    weights["spt"][has_unreliable_type(stars, labels)] *= labels.unreliable_weight
    weights["luminosity"][stars.feh < labels.metal_poor_feh] *= labels.unreliable_weight
    for name in _BANDWIDTHS:
        catalogue = getattr(stars, name)
        inferred = _infer_from_parameters(stars, name, config)
        is_imputed = np.isnan(catalogue) & np.isfinite(inferred)
        values[name][is_imputed] = inferred[is_imputed]
        weights[name][is_imputed] = labels.unreliable_weight
        weights[name][np.abs(inferred - catalogue) > labels.outlier_spt] *= labels.outlier_weight
    weights["luminosity"] *= _compute_hot_dwarf_odds(values, weights["luminosity"], labels)
    return Targets(values, weights)


def _compute_hot_dwarf_odds(
    values: dict[str, FloatArray], weights: FloatArray, config: LabelConfig
) -> FloatArray:
    """Return factors (n,) on the class `weights` that make half of the hot stars dwarfs.

    Libraries favor luminous stars: only a sixth of MILES's B stars are dwarfs. In the sky about
    half of the stars hotter than F0 are, and the class probabilities should have that prior.
    """
    spt = values["spt"]
    is_dwarf = values["luminosity"] >= 4.75
    dwarf_density = _estimate_type_density(spt, np.where(is_dwarf, weights, 0))
    other_density = _estimate_type_density(spt, np.where(is_dwarf, 0, weights))
    odds = np.clip((other_density + 1) / (dwarf_density + 1), 1, config.max_dwarf_odds)
    return np.where(is_dwarf & (spt < _F0), odds, 1)


def compute_balancing_weights(spt: FloatArray, config: LabelConfig) -> FloatArray:
    """Return the sampling weight (n,) of each star. K stars outnumber O stars fifty to one."""
    density = _estimate_type_density(spt, np.ones(len(spt)))
    return np.maximum(density, _MIN_DENSITY) ** -config.balance_exponent


def _estimate_type_density(spt: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the kernel sum (n,) of `weights` around each `spt`. An untyped star counts as K0."""
    subtypes, index = np.unique_inverse(np.nan_to_num(spt, nan=_K0).round())
    kernel = np.exp(-0.5 * ((subtypes[:, None] - subtypes) / _DENSITY_SIGMA) ** 2)
    density: FloatArray = (kernel @ np.bincount(index, weights))[index]
    return density


def _infer_from_parameters(stars: Stars, name: str, config: Config) -> FloatArray:
    """Predict the label `name` (n,) by Nadaraya-Watson regression; NaN without parameters."""
    label = getattr(stars, name)
    parameters = np.column_stack([stars.log_teff, stars.logg, np.nan_to_num(stars.feh)])
    parameters /= _BANDWIDTHS[name]
    has_parameters = np.isfinite(parameters).all(axis=1)
    rows = subsample_rows(np.flatnonzero(has_parameters & np.isfinite(label)), config.training_set)
    inferred = np.full(len(label), np.nan)
    if len(rows) >= config.training_set.min_star_count:
        regression = PNN(1.0, "continuous").fit(parameters[rows], label[rows])
        inferred[has_parameters] = regression.predict(parameters[has_parameters])
    return inferred
