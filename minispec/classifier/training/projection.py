"""Fitting a model's PCA and PNN, and projecting training spectra with their own star held out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...learn import PNN
from ...learn.arrays import BoolArray, FloatArray, IndexArray, StrArray
from ...learn.pca import principal_components
from ...parallel import map_threaded
from ..batching import BATCH_SIZE, concatenate_batches, select_rows, split_range
from ..config import Config
from ..inference.bands import Band, group_by_resolution, split_into_bands
from ..inference.projection import BandPCA, Projection, Projector, factor_depth
from ..measurement import Measurements, Templates, measure_spectra
from ..preprocessing.grid import RebinnedSpectra
from ..stars import Stars
from .dataset import find_common_pixels, subsample_rows
from .targets import Targets, compute_balancing_weights

_COPIES_PER_SPECTROGRAPH = 64  # augmented together
_CHUNK_SIZE = 16 * BATCH_SIZE  # spectra in memory at once


def as_rebinned(flux: FloatArray, fwhm: FloatArray) -> RebinnedSpectra:
    """Wrap the `flux` (n, pixels) and `fwhm` (n,) of training stars for measurement."""
    return RebinnedSpectra(flux.astype(np.float32), np.ones(len(flux)), fwhm)


def fit_projector(
    stars: Stars, imputed_flux: FloatArray, targets: Targets, templates: Templates, config: Config
) -> tuple[Projector, Targets]:
    """Return the projector, and `targets` with a weight of 0 for the mislabelled stars."""
    spt = targets.values["spt"]
    balancing_weights = compute_balancing_weights(spt, config.labels)
    mask = find_common_pixels(stars)
    rows = subsample_rows(np.arange(len(imputed_flux)), config.training_set)
    spectra = as_rebinned(imputed_flux[rows], stars.fwhm[rows])
    measurements = measure_spectra(spectra, templates, config)
    fine_band, broad_band = split_into_bands(measurements, mask, config)
    fine = _fit_pca(fine_band, balancing_weights[rows], config.committees.fine_component_count)
    broad = _fit_pca(broad_band, balancing_weights[rows], config.committees.broad_component_count)

    # The committees' loss is robust to a mislabelled star, but the PNN and `nearest` are not.
    has_type = targets.weights["spt"][rows] > 0
    typed_rows = rows[has_type]
    is_mislabelled = _detect_mislabelled_stars(
        fine.pattern_coefficients[has_type], spt[typed_rows], stars.star[typed_rows], config
    )
    targets = targets.exclude_rows(typed_rows[is_mislabelled])

    is_pattern = (targets.weights["spt"][rows] > 0) & (stars.kind[rows] == "star")
    pattern_rows = rows[is_pattern]
    weights = targets.weights["spt"] * balancing_weights
    projector = Projector(
        mask=mask,
        native_fwhm=np.array(np.median(stars.fwhm)),
        fine_pca=BandPCA(fine.u, fine.eigenvalues, fine.pattern_coefficients[is_pattern]),
        broad_pca=BandPCA(broad.u, broad.eigenvalues, broad.pattern_coefficients[is_pattern]),
        pattern_rows=pattern_rows,
        pattern_spt=spt[pattern_rows].astype(np.float32),
        pattern_weights=weights[pattern_rows].astype(np.float32),
    )
    return projector, targets


def _fit_pca(band: Band, weights: FloatArray, max_component_count: int) -> BandPCA:
    """Fit a PCA to the unit patterns of `band`, under the sample `weights` (stars,).

    The data are not centered, so the coefficients are proportional to the lines' depth.
    """
    x = band.x * np.repeat(band.coverage > 0, band.block_size, axis=1)
    patterns = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-6)
    patterns *= np.sqrt(weights / weights.mean())[:, None]
    # A small library or a short range constrains few components.
    feature_count = int(np.count_nonzero(x.any(axis=0)))
    component_count = max(min(max_component_count, len(x) // 2, feature_count // 4), 1)
    eigenvalues, u, _ = principal_components(patterns, component_count)
    return BandPCA(u, np.maximum(eigenvalues, 1e-6), x @ u.T)


def _detect_mislabelled_stars(
    coefficients: FloatArray, spt: FloatArray, star: StrArray, config: Config
) -> BoolArray:
    """Return True (n,) where `spt` is far from a PNN's leave-one-out estimate."""
    inputs = factor_depth(coefficients, config.inputs.depth_scale)
    pnn = PNN(mode="continuous").fit(inputs, spt, groups=star)
    residuals = np.abs(pnn.leave_one_out() - spt)
    threshold = np.maximum(config.labels.outlier_spt, 10 * np.median(residuals))
    is_outlier: BoolArray = residuals > threshold
    return is_outlier


def project_held_out[Batch: tuple[Any, ...]](
    stars: Stars,
    star_rows: IndexArray,
    make_spectra: Callable[[slice], RebinnedSpectra],
    extract_output: Callable[[Measurements, Projection], Batch],
    projector: Projector,
    templates: Templates,
    config: Config,
) -> Batch:
    """Measure and project one spectrum for each of `star_rows` (n,), without its own star.

    `make_spectra` returns the spectra for a slice of `star_rows`. Only what `extract_output`
    returns is kept, so that memory stays bounded.
    """
    star_index = stars.star_index

    def measure_slice(rows: slice) -> Measurements:
        return measure_spectra(make_spectra(rows), templates, config, stars.star[star_rows[rows]])

    def project_chunk(chunk: slice) -> Batch:
        slices = split_range(chunk.start, chunk.stop, _COPIES_PER_SPECTROGRAPH)
        measurements = concatenate_batches(map_threaded(measure_slice, slices))

        def project_group(group: tuple[int, IndexArray]) -> Batch:
            level, rows = group
            selected = select_rows(measurements, rows)
            own_star_index = star_index[star_rows[chunk][rows]]
            is_own_star = own_star_index[:, None] == star_index  # (spectra, training stars)
            projection = projector.project_spectra(selected, level, config, is_own_star)
            return extract_output(selected, projection)

        groups = group_by_resolution(measurements.fwhm, config.bands)
        outputs = concatenate_batches(map_threaded(project_group, groups))
        input_order = np.concatenate([rows for _, rows in groups]).argsort()
        return select_rows(outputs, input_order)

    chunks = split_range(0, len(star_rows), _CHUNK_SIZE)
    return concatenate_batches([project_chunk(chunk) for chunk in chunks])
