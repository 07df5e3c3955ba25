"""The spectral resolution, estimated from how well the templates fit at each FWHM."""

from functools import cache

import numpy as np

from ...learn.arrays import FloatArray, IndexArray
from ...spectra.preparation import resample_spline
from ..config import Config


def find_fwhm_path(gains: FloatArray, penalty: FloatArray) -> IndexArray:
    """Return the best candidate's FWHM index in each segment (n, segments): the Viterbi algorithm.

    `gains` (n, candidates, fwhms, segments) is the explained power. Between adjacent segments the
    index may change by one, at a cost of `penalty` (n,).
    """
    gains = np.ascontiguousarray(gains.transpose(3, 2, 1, 0))  # (segments, fwhms, candidates, n)
    scores = [gains[0]]  # of the best path to each FWHM of each segment
    for gain in gains[1:]:
        incoming = scores[-1].copy()
        after_change = scores[-1] - penalty
        np.maximum(incoming[1:], after_change[:-1], out=incoming[1:])
        np.maximum(incoming[:-1], after_change[1:], out=incoming[:-1])
        scores.append(incoming + gain)

    best_candidate = scores[-1].max(axis=0).argmax(axis=0)
    best_scores = np.array(scores)[:, :, best_candidate, np.arange(len(best_candidate))]
    return _backtrack_path(best_scores, penalty)


def _backtrack_path(scores: FloatArray, penalty: FloatArray) -> IndexArray:
    """Return the path (n, segments) to the best final value of `scores` (segments, fwhms, n)."""
    fwhm_indices = np.arange(scores.shape[1])[:, None]
    path = [scores[-1].argmax(axis=0)]
    for score in scores[-2::-1]:
        change = np.abs(fwhm_indices - path[-1])
        incoming = np.where(change <= 1, score - change * penalty, -np.inf)
        path.append(incoming.argmax(axis=0))
    return np.array(path[::-1]).T


def estimate_fwhm(
    explained: FloatArray,
    power: FloatArray,
    pixel_count: IndexArray,
    expected_fwhm: FloatArray,
    config: Config,
) -> FloatArray:
    """Return the posterior mean FWHM (n,) in Å, taken in the logarithm.

    `explained` (n, fwhms) is the part of `power` (n,) that the best template explains at each FWHM.
    `expected_fwhm` (n,) follows from the file's stated one, or is NaN.

    A hot star's own line widths are degenerate with the spectrograph's, so the maximum of the
    likelihood would jump between templates that fit almost equally.
    """
    resolution = config.resolution
    log_fwhms, spline = _get_fwhm_spline(config.template_fit.fwhms)
    explained = explained @ spline
    best = explained.max(axis=1)
    residual = np.maximum(power - best, 0)
    mismatch = np.minimum(residual, resolution.max_mismatch * np.abs(best))
    noise_variance = residual / (pixel_count + 1)
    tolerance = resolution.tolerance * mismatch + 2 * noise_variance + 1e-9
    log_likelihood = (explained - best[:, None]) / tolerance[:, None]
    likelihood = np.exp(np.maximum(log_likelihood, -30))

    agreement = compute_fwhm_agreement(np.exp(log_fwhms), expected_fwhm[:, None], config)
    prior = 1 + resolution.stated_prior_odds * agreement
    posterior = likelihood * prior
    fwhm: FloatArray = np.exp(posterior @ log_fwhms / posterior.sum(axis=1))
    return fwhm


@cache
def _get_fwhm_spline(fwhms: tuple[float, ...]) -> tuple[FloatArray, FloatArray]:
    """Return a four times finer grid of ln FWHM, and the matrix of spline interpolation to it."""
    log_fwhms = np.log(fwhms)
    fine_log_fwhms = np.linspace(log_fwhms[0], log_fwhms[-1], 4 * len(fwhms))
    return fine_log_fwhms, resample_spline(log_fwhms, np.eye(len(fwhms)), fine_log_fwhms)


def compute_fwhm_agreement(
    measured: FloatArray, expected: FloatArray, config: Config
) -> FloatArray:
    """Return 1 where the `measured` FWHM confirms `expected`, falling to 0; 0 if that is NaN."""
    resolution = config.resolution
    # The templates cannot distinguish spectrographs that are sharper than they are.
    expected = np.maximum(expected, config.template_fit.fwhms[0])
    distance = np.abs(np.log(measured / expected))
    taper_width = resolution.no_agreement - resolution.full_agreement
    agreement = (resolution.no_agreement - distance) / taper_width
    return np.nan_to_num(np.clip(agreement, 0, 1))
