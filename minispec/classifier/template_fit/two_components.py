"""The linear fit of two stars to one spectrum.

If a secondary with lines S gives a fraction f(λ) of the flux, the lines of the sum are

    x = (1 - f) P + f S

S is one of a few mean templates. f is not negative, and piecewise linear between three knots.
`fit_secondary` tests for a secondary, with P a ridge regression on the spectrum's nearest
templates, so that a single star between them is not mistaken for two. Those templates resemble the
sum and not the primary, so pair_fit.py then tries every ordinary template as P.
"""

import numpy as np

from ...learn.arrays import BoolArray, FloatArray
from ..config import Config
from ..config.thresholds import TwoComponentConfig
from ..preprocessing.grid import compute_block_means, find_used_columns
from .library import TemplateFit, TemplateLibrary
from .quality import BinnedSpectra

_G2 = 37  # SpT
_COOL_DWARF_TYPES = ("K5 V", "M1 V", "M4 V")
KNOT_COUNT = 3
_COORDINATE_DESCENT_SWEEPS = 5


def screen_for_secondary(
    spectra: BinnedSpectra, single: TemplateFit, library: TemplateLibrary, config: Config
) -> FloatArray:
    """Return the power (n,) that the best secondary explains with a constant f, times its weight.

    With wider bins and no knots, this approximates `fit_secondary` at a fraction of its cost.
    """
    n, k = single.neighbors.shape
    secondaries = np.broadcast_to(library.secondary_rows, (n, len(library.secondary_rows)))
    templates = np.hstack([single.neighbors, secondaries])
    Z = library.get_binned_lines(templates, single.fwhm_index, 2 * config.fit_quality.bin_size)
    weights = 2 * compute_block_means(spectra.normalized_weights, 2)
    weighted_x = 2 * compute_block_means(spectra.normalized_weights * spectra.lines, 2)
    used = find_used_columns(weights)
    Z, weights, weighted_x = (array[..., used] for array in (Z, weights, weighted_x))
    cross_product = np.matvec(Z, weighted_x)  # (n, templates)
    gram = (Z[:, :k] * weights[:, None]) @ Z.mT  # (n, neighbors, templates)
    secondary_power = np.matvec(Z[:, k:] ** 2, weights)

    mean_power = np.trace(gram, axis1=1, axis2=2) / k + np.float32(1e-12)
    penalty = config.two_components.regularization * mean_power[:, None, None]
    response = np.linalg.inv(gram[:, :, :k] + penalty * np.eye(k, dtype=np.float32)) @ gram
    response, coupling = response[:, :, k:], gram[:, :, k:]
    gradient = cross_product[:, k:] - np.vecmat(cross_product[:, :k], response)
    curvature = secondary_power - (response * coupling).sum(axis=1) + np.float32(1e-12)
    explained = np.maximum(gradient, 0) ** 2 / curvature
    explained *= _get_detection_weights(single, library, config.two_components)
    best_explained: FloatArray = explained.max(axis=1)
    return best_explained


def fit_secondary(
    spectra: BinnedSpectra,
    single: TemplateFit,
    library: TemplateLibrary,
    config: Config,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the fitted lines (n, bins) without and with the best secondary, and its weight (n,).

    `single` is the fit of one star, whose neighbors make up the primary.
    """
    neighbors = single.neighbors
    fwhm_index = single.fwhm_index
    n = len(neighbors)
    rows = np.arange(n)
    weights = spectra.normalized_weights[:, None]  # (n, 1, bins)
    hats = make_hat_functions(spectra.normalized_weights)  # (n, knots, bins)
    weighted_hats = weights * hats
    x = spectra.lines[:, None]

    # The primary's basis: the neighbors' mean times each hat, and each one's offset from the mean.
    T = library.get_binned_lines(neighbors, fwhm_index, config.fit_quality.bin_size)
    mean = T.mean(axis=1, keepdims=True)
    A = np.concatenate([mean * hats, T - mean], axis=1)  # (n, terms, bins)
    weighted_A = weights * A
    gram = weighted_A @ A.mT
    mean_power = gram[:, :KNOT_COUNT, :KNOT_COUNT].sum(axis=(1, 2)) + np.float32(1e-12)
    is_offset = np.arange(KNOT_COUNT + neighbors.shape[1]) >= KNOT_COUNT
    penalty = np.where(is_offset, config.two_components.regularization, 1e-5).astype(np.float32)
    inverse = np.linalg.inv(gram + mean_power[:, None, None] * np.diag(penalty))
    one_star = (x @ weighted_A.mT) @ inverse @ A  # (n, 1, bins)

    # Eliminating the primary's coefficients leaves a problem in f alone for each secondary.
    secondaries = np.broadcast_to(library.secondary_rows, (n, len(library.secondary_rows)))
    S = library.get_binned_lines(secondaries, fwhm_index, config.fit_quality.bin_size)
    coupling = np.stack([(S * hats[:, [k]]) @ weighted_A.mT for k in range(KNOT_COUNT)], axis=2)
    response = coupling @ inverse[:, None]  # both are (n, secondaries, knots, terms)
    hat_products = (weighted_hats[:, :, None] * hats[:, None]).reshape(n, KNOT_COUNT**2, -1)
    secondary_gram = ((S * S) @ hat_products.mT).reshape(n, -1, KNOT_COUNT, KNOT_COUNT)
    schur_complement = secondary_gram - response @ coupling.mT
    cross_product = S @ (weighted_hats * (x - one_star)).mT
    knot_fractions, explained = solve_nonnegative(schur_complement, cross_product)

    detection_weights = _get_detection_weights(single, library, config.two_components)
    best = (detection_weights * explained).argmax(axis=1)
    f = knot_fractions[rows, best][:, None]  # (n, 1, knots)
    two_stars = one_star - f @ response[rows, best] @ A + (f @ hats) * S[rows, best][:, None]
    return one_star[:, 0], two_stars[:, 0], detection_weights[rows, best]


def _get_detection_weights(
    single: TemplateFit, library: TemplateLibrary, config: TwoComponentConfig
) -> FloatArray:
    """Return the weight (n, secondaries) of the power that each secondary explains.

    An error in a single star's line depths resembles most secondaries, but neither the He I lines
    of a B star nor the TiO bands of an M giant, which reveal a galaxy. Those count for more.
    """
    types = library.sptype[library.secondary_rows]
    weights = np.array([config.weights.get(name, 1) for name in types.tolist()], np.float32)
    nearest = single.neighbors[:, :3]
    primary_spt = np.median(library.spt[nearest], axis=1)
    is_cool_giant = (primary_spt >= _G2) & (np.median(library.luminosity[nearest], axis=1) < 4)
    # The primary would outshine these secondaries.
    is_hidden = (primary_spt[:, None] < _G2) & (types == "DA")
    is_hidden |= is_cool_giant[:, None] & np.isin(types, _COOL_DWARF_TYPES)
    is_detectable = are_distinct(primary_spt, library, config) & ~is_hidden
    detection_weights: FloatArray = weights * is_detectable
    return detection_weights


def are_distinct(
    primary_spt: FloatArray, library: TemplateLibrary, config: TwoComponentConfig
) -> BoolArray:
    """Return True (primaries, secondaries) where the types differ enough to be separated."""
    difference = np.abs(primary_spt[:, None] - library.spt[library.secondary_rows])
    return ~(difference < config.min_spt_difference)  # True for a white dwarf, whose SpT is NaN


def make_hat_functions(weights: FloatArray) -> FloatArray:
    """Return the basis (n, knots, bins) of piecewise linear functions over each one's range."""
    has_weight = weights > 0
    bin_count = weights.shape[1]
    first = has_weight.argmax(axis=1)[:, None]
    last = bin_count - 1 - has_weight[:, ::-1].argmax(axis=1)[:, None]
    position = np.clip((np.arange(bin_count) - first) / np.maximum(last - first, 1), 0, 1)
    distance = (KNOT_COUNT - 1) * position[:, None] - np.arange(KNOT_COUNT)[:, None]
    hats: FloatArray = np.maximum(1 - np.abs(distance), 0).astype(np.float32)
    return hats


def solve_nonnegative(gram: FloatArray, cross_product: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Maximize 2 c·b - c·G c over c ≥ 0 by coordinate descent, and return c and the maximum.

    `gram` is G (..., k, k), and `cross_product` is b (..., k).
    """
    G = np.ascontiguousarray(np.moveaxis(gram, (-2, -1), (0, 1)))
    b = np.ascontiguousarray(np.moveaxis(cross_product, -1, 0))
    c = np.zeros_like(b)
    diagonal = np.arange(len(b))
    step_sizes = 1 / (np.abs(G[diagonal, diagonal]) + np.float32(1e-12))
    # The step c + step_size (b - G c) is affine in c, so its terms are computed once.
    offset = step_sizes * b
    iteration_matrix = -step_sizes[:, None] * G
    iteration_matrix[diagonal, diagonal] += 1
    for _ in range(_COORDINATE_DESCENT_SWEEPS):
        for i in diagonal:
            unconstrained = offset[i] + np.einsum("j...,j...->...", iteration_matrix[i], c)
            np.clip(unconstrained, 0, np.inf, out=c[i])
    explained = np.einsum("i...,i...->...", c, 2 * b - np.einsum("ij...,j...->i...", G, c))
    return np.moveaxis(c, 0, -1), explained
