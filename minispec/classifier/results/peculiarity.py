"""The detection of chemically peculiar stars, from the significance of their lines."""

import numpy as np

from ...learn.arrays import BoolArray, FloatArray, StrArray
from ..config.thresholds import PeculiarityConfig
from ..inference.committees import Estimates
from ..inference.normal_stars import TESTED_SPT, LineSignificance


def select_testable_stars(
    estimates: Estimates, config: PeculiarityConfig
) -> tuple[BoolArray, BoolArray]:
    """Return True (n,) where a star can be Am or Ap, and where it can be a barium star."""
    spt = estimates.spt
    is_early = (TESTED_SPT[0] <= spt) & (spt < config.max_am_ap_spt)
    is_early &= estimates.luminosity > config.min_luminosity
    is_early &= estimates.feh > config.min_feh
    is_late = (config.min_barium_spt < spt) & (spt <= TESTED_SPT[-1])
    return is_early, is_late


def detect_peculiarities(
    sigmas: LineSignificance, estimates: Estimates, config: PeculiarityConfig
) -> StrArray:
    """Return "Am", "Ap", "Ba" or "" for each spectrum (n,). A NaN line supports none of them."""
    spt = estimates.spt
    is_early, is_late = select_testable_stars(estimates, config)
    is_ap = np.linalg.norm(_compute_ap_sigmas(sigmas, spt, config), axis=1) > config.ap_sigmas

    # A composite has weak calcium too, but it also has weak silicon.
    is_am = (spt > config.min_am_spt) & (sigmas.Ca < -config.am_sigmas)
    is_am &= sigmas.Si > -config.am_sigmas
    # A metal-poor star or a line profile with broad wings weakens strontium with the calcium.
    is_am &= sigmas.Sr > 0

    is_barium = is_late & (sigmas.Ba + sigmas.Sr / 2 > config.barium_sigmas)
    is_barium &= (sigmas.Ba > config.barium_line_sigmas) & (sigmas.Sr > 0)
    return np.select([is_early & is_ap, is_early & is_am, is_barium], ["Ap", "Am", "Ba"], "")


def _compute_ap_sigmas(
    sigmas: LineSignificance, spt: FloatArray, config: PeculiarityConfig
) -> FloatArray:
    """Return the evidence (n, 3) of Si, Sr and Cr for an Ap star, in σ; 0 where there is none."""
    # Am stars have strong strontium too, so it counts only if it exceeds the calcium deficit.
    cannot_be_am = (spt <= config.min_am_spt) & np.isnan(sigmas.Ca)
    exceeds_calcium = sigmas.Sr > -sigmas.Ca
    strontium = np.where(cannot_be_am | exceeds_calcium, sigmas.Sr, 0)
    return np.fmax(np.column_stack([sigmas.Si, strontium, sigmas.Cr]), 0)


def list_peculiar_lines(
    sigmas: LineSignificance, row: int, peculiarity: str, config: PeculiarityConfig
) -> tuple[str, ...]:
    """Return the names of the lines that gave the spectrum in `row` its `peculiarity`."""
    if peculiarity != "Ap":
        return {"Am": ("Ca",), "Ba": ("Sr", "Ba")}.get(peculiarity, ())
    strengths = {"Si": sigmas.Si[row], "Sr": sigmas.Sr[row], "Cr": sigmas.Cr[row]}
    max_strength = np.nanmax(list(strengths.values()))
    threshold = min(config.ap_line_fraction * config.ap_sigmas, max_strength)
    return tuple(name for name, strength in strengths.items() if strength >= threshold)
