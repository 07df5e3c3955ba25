"""The identification of both stars in a spectrum that has two. See two_components.py."""

from typing import NamedTuple

import numpy as np

from ...learn.arrays import FloatArray, IndexArray
from ..config import Config
from ..config.thresholds import TwoComponentConfig
from ..preprocessing.grid import find_used_columns
from .library import TemplateLibrary
from .quality import BinnedSpectra
from .two_components import KNOT_COUNT, are_distinct, make_hat_functions, solve_nonnegative

SOLAR_TYPE = "G2 V"
_F0 = 28  # SpT
_G2 = 37
_K0 = 42
_K4 = 46


class PairFit(NamedTuple):
    """The best pair of templates for one spectrum."""

    primary: int  # indices into the TemplateLibrary
    secondary: int
    fraction: FloatArray  # (bins,): f
    fwhm_index: IndexArray  # (segments,)
    spt_spread: float  # the rms difference of the primary's SpT among pairs that fit about as well


def fit_pair(
    spectrum: BinnedSpectra,
    flux_weights: FloatArray,
    fwhm_index: IndexArray,
    library: TemplateLibrary,
    config: Config,
) -> PairFit:
    """Return the best pair of templates for a batch of one `spectrum`.

    `flux_weights` (bins,) averages f to a fraction of the flux. `fwhm_index` (1, segments) is from
    the fit of one star, which compensates for the other with a larger FWHM, so smaller are tried.
    """
    settings = config.two_components
    bin_size = config.fit_quality.bin_size
    primaries = np.flatnonzero(library.kind == "star")
    steps = np.arange(0, fwhm_index.max() + 1, 2)
    fwhm_indices = np.maximum(fwhm_index - steps[:, None], 0)  # (trials, segments)
    [hats] = make_hat_functions(spectrum.normalized_weights)
    used = find_used_columns(spectrum.normalized_weights)
    x = spectrum.lines[0, used]
    weights = spectrum.normalized_weights[0, used]

    def get_trial_lines(templates: IndexArray) -> FloatArray:
        repeated = np.tile(templates, (len(fwhm_indices), 1))
        return library.get_binned_lines(repeated, fwhm_indices, bin_size)[..., used]

    P = get_trial_lines(primaries)
    S = get_trial_lines(library.secondary_rows)
    knot_fractions, residual = _fit_all_pairs(x, weights, hats[:, used], P, S)
    mean_fraction = knot_fractions @ (hats @ flux_weights)
    residual[mean_fraction > _get_max_fractions(primaries, library, settings)] = np.inf

    excess = max(float(residual.min()) - spectrum.noise_power.item(), 0)
    tolerance = settings.pair_tolerance * excess + 4 * residual.min() / spectrum.sample_size.item()
    is_common = np.isin(library.sptype[library.secondary_rows], (SOLAR_TYPE, "DA"))
    log_posterior = (residual.min() - residual) / (tolerance + 1e-20)
    log_posterior += np.log(settings.common_secondary_odds) * is_common
    trial, primary, secondary = np.unravel_index(log_posterior.argmax(), log_posterior.shape)

    probability = np.exp(np.maximum(log_posterior, -30)).sum(axis=(0, 2))
    spt_difference = np.nan_to_num(library.spt[primaries] - library.spt[primaries[primary]])
    return PairFit(
        primary=int(primaries[primary]),
        secondary=int(library.secondary_rows[secondary]),
        fraction=knot_fractions[trial, primary, secondary] @ hats,
        fwhm_index=fwhm_indices[trial],
        spt_spread=float(np.sqrt(np.average(spt_difference**2, weights=probability))),
    )


def _fit_all_pairs(
    x: FloatArray, weights: FloatArray, hats: FloatArray, P: FloatArray, S: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Fit x - P = f (S - P) for all pairs of `P` and `S`, which are (trials, templates, bins).

    Returns f at the knots (trials, primaries, secondaries, knots), and the power of each residual.
    """

    def sum_with_secondaries(values: FloatArray, factors: FloatArray) -> FloatArray:
        """Return Σ values S factor over the bins: (trials, primaries, secondaries, factors)."""
        products = (S[:, :, None] * factors).reshape(len(S), -1, len(x))
        sums: FloatArray = values @ products.mT
        return sums.reshape(*P.shape[:2], -1, len(factors))

    # With D = S - P and r = x - P, each sum over bins expands into products of P and of S.
    # Only a hat and its neighbor overlap, so the Gram matrix is tridiagonal.
    weighted_hats = weights * hats
    overlaps = np.vstack([weighted_hats * hats, weighted_hats[1:] * hats[:-1]])
    primary_terms = (P * P @ overlaps.T)[:, :, None]
    secondary_terms = (S * S @ overlaps.T)[:, None]
    diagonals = primary_terms - 2 * sum_with_secondaries(P, overlaps) + secondary_terms
    knots = np.arange(KNOT_COUNT)
    gram = np.zeros((*diagonals.shape[:-1], KNOT_COUNT, KNOT_COUNT), np.float32)
    diagonal, off_diagonal = np.split(diagonals, [KNOT_COUNT], axis=-1)
    gram[..., knots, knots] = diagonal
    gram[..., knots[1:], knots[:-1]] = off_diagonal
    gram[..., knots[:-1], knots[1:]] = off_diagonal
    r = x - P
    cross_product = sum_with_secondaries(r, weighted_hats) - (r * P @ weighted_hats.T)[:, :, None]
    knot_fractions, explained = solve_nonnegative(gram, cross_product)
    return knot_fractions, (r * r @ weights)[:, :, None] - explained


def _get_max_fractions(
    primaries: IndexArray, library: TemplateLibrary, config: TwoComponentConfig
) -> FloatArray:
    """Return the largest fraction (primaries, secondaries) that each pair may have, or -1.

    Exchanging the two stars gives the same spectrum, so a convention is needed. The secondary is
    the fainter star. But a white dwarf always is the secondary, and so is a solar spectrum, which
    may be moonlight, unless the other star is cool and much fainter.
    """
    is_dwarf = library.luminosity >= 4.5
    is_hot = library.spt < _F0
    is_cool_dwarf = is_dwarf & (library.spt >= _K4)
    is_sunlike = is_dwarf & (np.abs(library.spt - _G2) < config.solar_spt_radius)
    P = primaries[:, None]
    S = library.secondary_rows
    is_solar = library.sptype[S] == SOLAR_TYPE
    is_white_dwarf = library.sptype[S] == "DA"
    # A hot star or a giant outshines a cool dwarf, and all but a cool dwarf a white dwarf.
    is_impossible = (is_hot[P] & is_cool_dwarf[S]) | (is_cool_dwarf[P] & is_hot[S])
    is_impossible |= (library.luminosity < 4)[P] & is_cool_dwarf[S]
    is_impossible |= is_white_dwarf & ~(is_dwarf & (library.spt >= _K0))[P]
    is_impossible |= ~are_distinct(library.spt[primaries], library, config)
    rules = [
        (is_impossible, -1),
        (is_white_dwarf, 1),
        (is_solar & is_hot[P], 1),
        (is_sunlike[P] & is_hot[S], -1),
        (is_solar, 1 - config.max_fraction_beside_sun),
        (is_sunlike[P], config.max_fraction_beside_sun),
    ]
    conditions = [condition for condition, _ in rules]
    max_fractions = [max_fraction for _, max_fraction in rules]
    return np.select(conditions, max_fractions, default=0.5)
