"""The least-squares fit of library templates to a spectrum, with a free resolution.

Each template's lines T are stored at every FWHM of the configuration. Scaled by a depth d, it
lowers the weighted power of a spectrum's lines x by

    explained = Σ w x² - Σ w (x - d T)² = 2 d Σ w x T - d² Σ w T²

First every template is tried at every constant FWHM. The best few candidates are then fitted with
a FWHM that varies by segment, and the fit is their weighted mean, which averages their noise. That
is done separately for the ordinary stars and for the non-MK templates: white dwarfs, subdwarfs
and the other kinds.

T is stored as coefficients of its principal components, so each sum has about a hundred terms.

In the code, Σ w x T is `cross_product`, Σ w T² is `template_power` and Σ w x² is `power`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ...learn.arrays import FloatArray, IndexArray, StrArray
from ..batching import assign_rows, select_rows
from ..config.features import TemplateFitConfig
from ..preprocessing.grid import (
    BLOCK_SIZE,
    PIXEL_COUNT,
    SEGMENT_COUNT,
    SEGMENT_SIZE,
    compute_block_means,
    find_used_columns,
)
from .resolution import find_fwhm_path


class TemplateFit(NamedTuple):
    """The best few templates for each spectrum, and the resolution at which they fit."""

    best_template: IndexArray  # (n,) into the TemplateLibrary
    explained: FloatArray  # (n,) the power that the best template explains
    fwhm_index: IndexArray  # (n, segments) into TemplateFitConfig.fwhms
    candidates: IndexArray  # (n, candidates) into the TemplateLibrary
    neighbors: IndexArray  # (n, neighbors): the best templates at a constant FWHM, in order
    depth: FloatArray  # (n, candidates)
    weights: FloatArray  # (n, candidates) in the mean, summing to 1; all 0 until it is refined

    @property
    def refined_rows(self) -> IndexArray:
        """The spectra that were fitted with a varying FWHM. The others have no fitted lines."""
        return np.flatnonzero(self.weights.any(axis=1))


class _SufficientStatistics(NamedTuple):
    """The sums over a spectrum that determine its fit."""

    projections: FloatArray  # (n, components, segments): Σ w x u for each component u
    weights: FloatArray  # (n, blocks)
    power: FloatArray  # (n,) Σ w x²


@dataclass(eq=False)
class TemplateLibrary:
    """The templates that spectra are fitted with. In order: ordinary, non-MK and secondary."""

    components: FloatArray  # (components, pixels)
    coefficients: FloatArray  # (fwhms, templates, components)
    block_power: FloatArray  # (fwhms, templates, blocks): Σ T² in each block
    kind: StrArray  # (templates,) "star", "white dwarf", "secondary" and so on
    sptype: StrArray  # (templates,)
    spt: FloatArray  # (templates,) NaN off the MK sequence
    luminosity: FloatArray  # (templates,) NaN if unknown
    star: StrArray  # (templates,) as Library.star

    def __post_init__(self) -> None:
        self._ordinary_count = np.count_nonzero(self.kind == "star")
        self.secondary_rows = np.flatnonzero(self.kind == "secondary")
        # The arrays are stored as float16, which NumPy multiplies slowly.
        self._coefficients = self.coefficients.astype(np.float32)
        self._block_power = self.block_power.astype(np.float32)
        self._binned_lines_cache: dict[int, FloatArray] = {}

    @cached_property
    def _segment_components(self) -> FloatArray:
        """The components split into segments: (segments, components, SEGMENT_SIZE)."""
        by_segment = self.components.reshape(-1, SEGMENT_COUNT, SEGMENT_SIZE)
        return by_segment.swapaxes(0, 1).astype(np.float32, order="C")

    def exclude_stars(self, stars: ArrayLike) -> Self:
        """Return the library without the templates of `stars`, for a leave-one-out test."""
        keep = ~np.isin(self.star, stars)
        return replace(
            self,
            coefficients=np.ascontiguousarray(self.coefficients[:, keep]),
            block_power=np.ascontiguousarray(self.block_power[:, keep]),
            kind=self.kind[keep],
            sptype=self.sptype[keep],
            spt=self.spt[keep],
            luminosity=self.luminosity[keep],
            star=self.star[keep],
        )

    def fit_spectra(
        self,
        weighted_lines: FloatArray,
        weights: FloatArray,
        power: FloatArray,
        excluded_star: StrArray | None,
        config: TemplateFitConfig,
    ) -> tuple[TemplateFit, TemplateFit, FloatArray]:
        """Return the ordinary fit, the non-MK fit, and the best ordinary power (n, fwhms).

        The arguments are w x (n, pixels), w (n, blocks) and Σ w x² (n,). In training,
        `excluded_star` (n,) names a star that each spectrum must not be fitted with.
        """
        by_segment = weighted_lines.reshape(-1, SEGMENT_COUNT, SEGMENT_SIZE).swapaxes(0, 1)
        projections = by_segment @ self._segment_components.mT  # (segments, n, components)
        statistics = _SufficientStatistics(projections.transpose(1, 2, 0), weights, power)
        ordinary = slice(0, self._ordinary_count)
        non_mk = slice(self._ordinary_count, self.secondary_rows[0])
        ordinary_fit, explained_by_fwhm = self._fit_constant_fwhm(
            statistics, ordinary, excluded_star, config
        )
        non_mk_fit, _ = self._fit_constant_fwhm(statistics, non_mk, excluded_star, config)

        # Most spectra are fitted far worse by any non-MK template, which then needs no refinement.
        max_residual = config.non_mk_residual_ratio * (power - ordinary_fit.explained)
        rows = np.flatnonzero(power - non_mk_fit.explained < max_residual)
        if len(rows):
            refined = self._fit_varying_fwhm(
                select_rows(statistics, rows), select_rows(non_mk_fit, rows), config
            )
            assign_rows(non_mk_fit, rows, refined)
        ordinary_fit = self._fit_varying_fwhm(statistics, ordinary_fit, config)
        return ordinary_fit, non_mk_fit, explained_by_fwhm

    def reconstruct_lines(self, fit: TemplateFit) -> FloatArray:
        """Return the fitted lines (n, pixels): the weighted sum of the candidates."""
        fwhm_index = fit.fwhm_index.T[:, :, None]  # (segments, n, 1)
        candidates = self._coefficients[fwhm_index, fit.candidates]  # (..., candidates, components)
        factors = fit.weights * fit.depth
        mixed = (factors[:, None, :] @ candidates)[:, :, 0]  # (segments, n, components)
        by_segment = mixed @ self._segment_components  # (segments, n, SEGMENT_SIZE)
        lines: FloatArray = by_segment.swapaxes(0, 1).reshape(-1, PIXEL_COUNT)
        return lines

    def get_lines(self, templates: IndexArray, fwhm_index: IndexArray) -> FloatArray:
        """Return the lines (n, pixels) of `templates` (n,) at `fwhm_index` (n, segments)."""
        coefficients = self._coefficients[fwhm_index.T, templates]
        by_segment = coefficients @ self._segment_components  # (segments, n, SEGMENT_SIZE)
        lines: FloatArray = by_segment.swapaxes(0, 1).reshape(len(templates), -1)
        return lines

    def get_binned_lines(
        self, templates: IndexArray, fwhm_index: IndexArray, bin_size: int
    ) -> FloatArray:
        """Return the lines (n, k, bins) of `templates` (n, k), averaged over `bin_size` pixels."""
        if bin_size not in self._binned_lines_cache:
            components = compute_block_means(self.components, bin_size)
            lines = self._coefficients @ components
            self._binned_lines_cache[bin_size] = lines.reshape(-1, SEGMENT_SIZE // bin_size)
        rows = fwhm_index[:, None] * len(self.kind) + templates[:, :, None]  # (n, k, segments)
        segments = rows * SEGMENT_COUNT + np.arange(SEGMENT_COUNT)
        by_segment = self._binned_lines_cache[bin_size].take(segments, axis=0)
        return by_segment.reshape(*templates.shape, -1)

    def _fit_constant_fwhm(
        self,
        statistics: _SufficientStatistics,
        templates: slice,
        excluded_star: StrArray | None,
        config: TemplateFitConfig,
    ) -> tuple[TemplateFit, FloatArray]:
        """Try each of `templates` at each FWHM. Also return the best power at each (n, fwhms)."""
        projections = statistics.projections.sum(axis=2)  # (n, components)
        cross_product = projections @ self._coefficients[:, templates].mT  # (fwhms, n, templates)
        blocks = find_used_columns(statistics.weights)
        template_power = statistics.weights[:, blocks] @ self._block_power[:, templates, blocks].mT
        depth = _solve_depth(cross_product, template_power, config)
        explained = _compute_explained_power(cross_product, template_power, depth)
        if excluded_star is not None:
            explained[:, excluded_star[:, None] == self.star[templates]] = -np.inf

        ranking = _rank_largest(explained.max(axis=0), config.neighbor_count)
        candidates = ranking[:, : config.candidate_count]
        rows = np.arange(len(ranking))[:, None]
        fwhm_index = explained[:, rows, candidates].argmax(axis=0)  # (n, candidates)
        candidate_depth = depth[fwhm_index, rows, candidates]
        fit = TemplateFit(
            best_template=templates.start + candidates[:, 0],
            explained=explained[fwhm_index, rows, candidates][:, 0],
            fwhm_index=np.repeat(fwhm_index[:, :1], SEGMENT_COUNT, axis=1),
            candidates=templates.start + candidates,
            neighbors=templates.start + ranking,
            depth=candidate_depth,
            weights=np.zeros_like(candidate_depth),
        )
        return fit, explained.max(axis=2).T

    def _fit_varying_fwhm(
        self, statistics: _SufficientStatistics, initial: TemplateFit, config: TemplateFitConfig
    ) -> TemplateFit:
        """Refit the candidates of an `initial` fit with a FWHM that varies by segment."""
        candidates = initial.candidates

        # At the initial depth, choose the FWHM of each segment.
        cross_product, template_power = self._compute_segment_sums(statistics, candidates)
        gains = _compute_explained_power(
            cross_product, template_power, initial.depth[:, :, None, None]
        )
        penalty = config.fwhm_change_penalty * np.maximum(initial.explained, 0)
        path = find_fwhm_path(gains, penalty)

        # At those FWHMs, solve for the depth again. Each array is (n, candidates).
        cross_product = _sum_along_path(cross_product, path)
        template_power = _sum_along_path(template_power, path)
        final_depth = _solve_depth(cross_product, template_power, config)
        final_explained = _compute_explained_power(cross_product, template_power, final_depth)
        weights = _compute_mixing_weights(final_explained, statistics.power, config)
        return TemplateFit(
            best_template=candidates[np.arange(len(path)), final_explained.argmax(axis=1)],
            explained=final_explained.max(axis=1),
            fwhm_index=path,
            candidates=candidates,
            neighbors=initial.neighbors,
            depth=final_depth,
            weights=weights / weights.sum(axis=1, keepdims=True),
        )

    def _compute_segment_sums(
        self, statistics: _SufficientStatistics, candidates: IndexArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return Σ w x T and Σ w T² for `candidates`, each (n, candidates, fwhms, segments)."""
        fwhm_indices = np.arange(len(self._coefficients))
        coefficients = self._coefficients[fwhm_indices, candidates[:, :, None]]
        stacked = coefficients.reshape(len(candidates), -1, coefficients.shape[-1])
        cross_product = stacked @ np.ascontiguousarray(statistics.projections)
        cross_product = cross_product.reshape(*coefficients.shape[:-1], SEGMENT_COUNT)
        block_power = self._block_power[fwhm_indices, candidates[:, :, None]]
        weighted_power = block_power * statistics.weights[:, None, None]
        block_count = SEGMENT_SIZE // BLOCK_SIZE
        return cross_product, block_count * compute_block_means(weighted_power, block_count)


def _rank_largest(values: FloatArray, count: int) -> IndexArray:
    """Return the columns (n, count) of each row's largest `values`, in descending order."""
    largest = np.argpartition(values, -count)[:, -count:]
    order = np.argsort(-np.take_along_axis(values, largest, axis=1))
    return np.take_along_axis(largest, order, axis=1)


def _compute_mixing_weights(
    explained: FloatArray, power: FloatArray, config: TemplateFitConfig
) -> FloatArray:
    """Return each candidate's weight (n, candidates) in the mean. The best one's is 1."""
    residual = np.maximum(power[:, None] - explained, np.float32(1e-6))
    ratio = np.maximum(explained, np.float32(1e-6)) / residual
    weights: FloatArray = (ratio / ratio.max(axis=1, keepdims=True)) ** config.mixing_exponent
    return weights


def _sum_along_path(sums: FloatArray, path: IndexArray) -> FloatArray:
    """Add `sums` (n, candidates, fwhms, segments) along `path` (n, segments): (n, candidates)."""
    return np.take_along_axis(sums, path[:, None, None], axis=2).sum(axis=(2, 3))


def _solve_depth(
    cross_product: FloatArray, template_power: FloatArray, config: TemplateFitConfig
) -> FloatArray:
    """Return the least-squares depth Σ w x T / Σ w T², clipped to its bounds."""
    depth = template_power + np.float32(1e-9)
    np.divide(cross_product, depth, out=depth)  # in place: these are the fit's largest arrays
    return np.clip(depth, config.min_depth, config.max_depth, out=depth)


def _compute_explained_power(
    cross_product: FloatArray, template_power: FloatArray, depth: FloatArray
) -> FloatArray:
    """Return 2 d Σ w x T - d² Σ w T², with a single allocation."""
    explained = depth * template_power
    np.subtract(cross_product, explained, out=explained)
    explained += cross_product
    explained *= depth
    return explained
