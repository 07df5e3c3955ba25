"""The terms of the forward model that belong to the instrument and the line of sight.

    flux = response × (1 + star + nebular emission - interstellar absorption)

Each term is fitted to what the stellar templates leave. Where one is significant its pixels are
masked, and the spectrum is measured again.
"""

from typing import NamedTuple

import numpy as np

from ...learn.arrays import BoolArray, FloatArray, IndexArray
from ...spectra.kernel import FWHM_PER_SIGMA
from ...spectra.lines import BALMER_LINES, FORBIDDEN_LINES, INTERSTELLAR_LINES, NEBULAR_LINES
from ..config import Config
from ..config.features import NuisanceLineConfig, ResponseEdgeConfig
from ..preprocessing.grid import (
    GRID,
    PIXEL_COUNT,
    PIXEL_WIDTH,
    WINDOW_SIZE,
    compute_block_means,
    nan_to_zero,
)

_PIXEL_INDEX = np.arange(PIXEL_COUNT)
_EDGE_BIN_SIZE = 4  # pixels

_LINE_WAVELENGTHS = np.array([*NEBULAR_LINES, *INTERSTELLAR_LINES])
_LINE_POSITIONS = np.interp(_LINE_WAVELENGTHS, GRID, _PIXEL_INDEX).astype(np.float32)
_LINE_PIXELS = np.round(_LINE_POSITIONS).astype(int)
_IS_EMISSION = np.arange(len(_LINE_WAVELENGTHS)) < len(NEBULAR_LINES)
_IS_BALMER = np.isin(_LINE_WAVELENGTHS, list(BALMER_LINES.values()))
_IS_FORBIDDEN = np.isin(_LINE_WAVELENGTHS, FORBIDDEN_LINES)
_LINE_SIGNS = np.where(_IS_EMISSION, 1, -1).astype(np.float32)


class Nuisance(NamedTuple):
    """The nuisance terms that were detected in n spectra."""

    start: IndexArray  # (n,) the first pixel after an edge of the response, or 0
    stop: IndexArray  # (n,) the first pixel of an edge at the red end, or PIXEL_COUNT
    has_line: BoolArray  # (n, lines) for the nebular and then the interstellar lines

    @property
    def has_edge(self) -> BoolArray:
        """True (n,) where the response has an edge at either end."""
        return (self.start > 0) | (self.stop < PIXEL_COUNT)

    @property
    def is_present(self) -> BoolArray:
        """True (n,) where there is an edge or any line."""
        return self.has_edge | self.has_line.any(axis=1)

    @property
    def has_balmer_line(self) -> BoolArray:
        """True (n,) where a Balmer line is in emission."""
        return self.has_line[:, _IS_BALMER].any(axis=1)

    @property
    def has_forbidden_line(self) -> BoolArray:
        """True (n,) where a forbidden line is in emission, which only a nebula gives."""
        return self.has_line[:, _IS_FORBIDDEN].any(axis=1)


def find_response_edges(
    flux: FloatArray, fitted_lines: FloatArray, config: ResponseEdgeConfig
) -> tuple[IndexArray, IndexArray]:
    """Return the pixels (n,) at which each spectrum should start and stop.

    They exclude an end at which the response, `flux` over the fitted star, falls towards zero.
    """
    star = compute_block_means(1 + fitted_lines, _EDGE_BIN_SIZE)
    response = compute_block_means(flux, _EDGE_BIN_SIZE) / np.maximum(star, np.float32(0.2))
    start = _EDGE_BIN_SIZE * _fit_rising_edge(response, config)
    stop = PIXEL_COUNT - _EDGE_BIN_SIZE * _fit_rising_edge(response[:, ::-1], config)
    return start, stop


def _fit_rising_edge(response: FloatArray, config: ResponseEdgeConfig) -> IndexArray:
    """Return the first bin (n,) after an edge in `response` (n, bins), or 0 if there is none.

    The model is piecewise linear in the distance x from the first valid bin, with a knot at k:

        response = intercept + slope x + rise max(1 - x / k, 0)
    """
    knots = np.array(config.knots, np.float32) / _EDGE_BIN_SIZE
    x = np.arange(config.fit_length // _EDGE_BIN_SIZE)
    first = np.isfinite(response).argmax(axis=1)
    index = np.minimum(first[:, None] + x, response.shape[1] - 1)
    y = np.take_along_axis(response, index, axis=1).astype(float)  # (n, x)
    w = np.isfinite(y).astype(float)
    y = nan_to_zero(y)

    hinge = np.maximum(1 - x / knots[:, None], 0)  # (knots, x)
    linear = np.broadcast_to(x / len(x), hinge.shape)
    basis = np.stack([np.ones_like(hinge), linear, hinge], axis=1)  # (knots, 3, x)
    products = basis[:, :, None] * basis[:, None]  # (knots, 3, 3, x)
    gram = (w @ products.reshape(-1, len(x)).T).reshape(len(y), -1, 3, 3) + 1e-6 * np.eye(3)
    cross_product = (y @ basis.reshape(-1, len(x)).T).reshape(len(y), -1, 3)
    coefficients = np.linalg.solve(gram, cross_product[..., None])[..., 0]  # (n, knots, 3)
    explained = np.vecdot(coefficients, cross_product)

    best = explained.argmax(axis=1)
    intercept, slope, rise = coefficients[np.arange(len(y)), best].T
    knot = knots[best]
    at_end = intercept + rise
    at_knot = intercept + slope * knot / len(x)
    residual_variance = (np.vecdot(y, y) - explained.max(axis=1)) / (w.sum(axis=1) + 1)
    is_edge = at_end < config.max_end_response * at_knot
    is_edge &= -rise > config.min_bend * at_knot
    is_edge &= rise**2 * knot > config.min_sigmas**2 * residual_variance
    edge_end = first + np.ceil(config.mask_margin * knot).astype(int)
    start: IndexArray = np.where(is_edge, edge_end, 0)
    return start


def find_nuisance_lines(
    lines: FloatArray,
    fitted_lines: FloatArray,
    scatter: FloatArray,
    offset: FloatArray,
    fwhm: FloatArray,
    config: NuisanceLineConfig,
) -> BoolArray:
    """Return True (n, nuisance lines) where a matched filter detects a line in the fit's residual.

    The spectra (n, pixels) were shifted to the star's rest frame by `offset`, but the lines are
    sought at rest in the observed frame. `scatter` is (n, windows), and `fwhm` (n,) is in Å.
    """
    rows = np.arange(len(lines))[:, None, None]
    center = _LINE_POSITIONS - offset[:, _LINE_PIXELS]  # (n, lines)
    steps = np.arange(-config.half_window, config.half_window + 1)
    pixels = np.clip(np.round(center).astype(int)[:, :, None] + steps, 0, PIXEL_COUNT - 1)
    flat_index = rows * PIXEL_COUNT + pixels
    template = fitted_lines.take(flat_index)  # (n, lines, window)
    residual = lines.take(flat_index) - template
    valid = np.isfinite(residual).astype(np.float32)

    sigma = _to_pixels(fwhm, config) / np.float32(FWHM_PER_SIGMA)
    z = (pixels.astype(np.float32) - center[:, :, None]) / sigma[:, :, None]
    profile = np.exp(-0.5 * np.minimum(z * z, 50)) * valid
    # Subtracting its mean makes the filter insensitive to an error of the continuum.
    mean = profile.sum(axis=2) / (valid.sum(axis=2) + np.float32(1e-6))
    kernel = profile - mean[:, :, None] * valid
    norm = np.vecdot(kernel, kernel) + np.float32(1e-6)
    height = _LINE_SIGNS * np.vecdot(kernel, nan_to_zero(residual)) / norm

    noise = scatter[:, _LINE_PIXELS // WINDOW_SIZE] / np.sqrt(norm)
    template_depth = np.abs(np.vecdot(kernel, template)) / norm
    threshold = config.min_height + config.min_sigmas * noise
    is_detected: BoolArray = height > threshold + config.template_error * template_depth

    # Balmer lines that are only weaker than the template's are no evidence of emission.
    is_peak = np.vecdot(kernel, nan_to_zero(residual + template)) / norm > threshold
    has_emission = (is_detected & is_peak & _IS_EMISSION).any(axis=1)
    is_detected &= has_emission[:, None] | ~_IS_EMISSION
    return is_detected


def make_nuisance_mask(nuisance: Nuisance, fwhm: FloatArray, config: Config) -> BoolArray:
    """Return True (n, pixels) in the observed frame, over the edges and the detected lines."""
    mask = (nuisance.start[:, None] > _PIXEL_INDEX) | (nuisance.stop[:, None] <= _PIXEL_INDEX)
    half_width = config.nuisance_lines.mask_half_width * _to_pixels(fwhm, config.nuisance_lines)
    for row, line in zip(*np.nonzero(nuisance.has_line)):
        mask[row] |= np.abs(_PIXEL_INDEX - _LINE_POSITIONS[line]) < half_width[row, line]
    return mask


def _to_pixels(fwhm: FloatArray, config: NuisanceLineConfig) -> FloatArray:
    """Convert `fwhm` (n,) in Å to pixels at each line: (n, lines)."""
    width = np.minimum(fwhm, config.max_fwhm).astype(np.float32)[:, None]
    pixel_fwhm: FloatArray = np.maximum(
        width / PIXEL_WIDTH[_LINE_PIXELS], np.float32(config.min_pixel_fwhm)
    )
    return pixel_fwhm
