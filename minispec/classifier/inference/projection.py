"""Projection of the two bands on their principal components, which gives the networks' features.

Lines are ten times deeper in a K star than in a B star, so plain PCA would spend every component
on cool stars. Each band is therefore factored into a *depth*, its norm, and a unit *pattern*: the
components describe patterns, and the depth is one more feature.

The coefficients are those of probabilistic PCA (Tipping & Bishop 1999): a noise-weighted fit to
the valid pixels, by components smoothed to the spectrum's resolution. The prior keeps unconstrained
coefficients near 0. So any range, gap, S/N or resolution estimates the same coefficients, and one
set of networks serves them all.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...learn.arrays import BoolArray, FloatArray, IndexArray
from ...learn.pca import project_incomplete
from ...learn.pnn import nadaraya_watson, pattern_layer
from ..config import Config
from ..config.features import InputScalingConfig, PNNConfig
from ..measurement import Measurements
from ..preprocessing.grid import (
    BLOCK_COUNT,
    BLOCK_SIZE,
    SEGMENT_SIZE,
    compute_block_means,
    find_used_columns,
)
from .bands import Band, find_resolution_level, lower_resolution, smooth_band, split_into_bands


class BandFit(NamedTuple):
    """The fit of the components to one band. Each power is (n,) and weighted: Σ w ( )²."""

    coefficients: FloatArray  # (n, components)
    reconstruction: FloatArray  # in the shape of the band
    power: FloatArray  # of the band
    residual_power: FloatArray  # of the band minus its reconstruction
    noise_power: FloatArray  # expected from noise alone
    distances: FloatArray  # (n, patterns): the power of the band minus each library star's

    @property
    def explained_power(self) -> FloatArray:
        """The power (n,) that the components explain."""
        return np.maximum(self.power - self.residual_power, 0)

    def get_distance_to(self, patterns: IndexArray) -> FloatArray:
        """Return the squared distance (n,) from each reconstruction to one of `patterns` (n,)."""
        distances = self.distances[np.arange(len(patterns)), patterns]
        return np.maximum(distances - self.residual_power, 0)


class _SmoothedComponents(NamedTuple):
    """The components at one resolution."""

    u: FloatArray  # (components, values)
    unit_depth_power: FloatArray  # (blocks,): the mean square of a pattern of depth 1
    pattern_power: FloatArray  # (patterns, blocks): the sum of squares of each library star


@dataclass(eq=False)
class BandPCA:
    """The principal components of one band, and the coefficients of the library's stars."""

    u: FloatArray  # (components, values)
    eigenvalues: FloatArray  # (components,)
    pattern_coefficients: FloatArray  # (patterns, components)
    _cache: dict[tuple[float, float], _SmoothedComponents] = field(default_factory=dict, init=False)

    def _get_smoothed_components(self, fwhm: float, native_fwhm: float) -> _SmoothedComponents:
        if (fwhm, native_fwhm) not in self._cache:
            u = smooth_band(self.u, fwhm, native_fwhm)
            size = u.shape[1] // BLOCK_COUNT
            patterns = self.pattern_coefficients @ u
            self._cache[fwhm, native_fwhm] = _SmoothedComponents(
                u=u,
                unit_depth_power=self.eigenvalues @ compute_block_means(u * u, size),
                pattern_power=size * compute_block_means(patterns**2, size),
            )
        return self._cache[fwhm, native_fwhm]

    def fit_band(self, band: Band, fwhm: float, native_fwhm: float, config: Config) -> BandFit:
        """Project `band` at a `fwhm` in Å, which is at least the library's `native_fwhm`."""
        smoothed = self._get_smoothed_components(fwhm, native_fwhm)
        u = smoothed.u
        power = np.vecdot(band.weighted_x, band.x)
        noise_power = band.compute_weighted_sum(band.noise_variance)
        # The prior variance of a coefficient is its eigenvalue times the squared depth.
        unit_depth_power = band.compute_weighted_sum(smoothed.unit_depth_power)
        depth_squared = np.maximum(power - noise_power, 1) / (unit_depth_power + 1e-6)
        depth_squared = np.clip(
            depth_squared, config.fine_band.min_depth**2, config.inputs.max_depth**2
        )
        prior_precision = 1 / (depth_squared[:, None] * self.eigenvalues)
        blocks = find_used_columns(band.weights)
        block_size = u.shape[1] // BLOCK_COUNT
        used = slice(block_size * blocks.start, block_size * blocks.stop)
        a = project_incomplete(
            band.x[:, used], band.weights[:, blocks], u[:, used], prior_precision
        )
        a = a.astype(np.float32)
        reconstruction = a @ u

        # |x - t|² = |x|² - 2 x·t + |t|², over each spectrum's valid pixels.
        cross_terms = (-2 * (band.weighted_x @ u.T)) @ self.pattern_coefficients.T
        distances = band.weights[:, blocks] @ smoothed.pattern_power[:, blocks].T
        distances += cross_terms
        distances += power[:, None]
        return BandFit(
            coefficients=a,
            reconstruction=reconstruction,
            power=power,
            residual_power=band.compute_power(band.x - reconstruction),
            noise_power=noise_power,
            distances=distances,
        )


class Features(NamedTuple):
    """The quantities from which the networks' inputs are assembled. One row a spectrum."""

    coefficients: FloatArray  # each band's pattern and log depth
    conditions: FloatArray  # the coverage of each segment, the resolution and the noise
    fit_ratios: FloatArray  # log ratios: how well the components and the nearest star fit
    pnn_spt: FloatArray
    nearest_star: IndexArray  # its row in the training set
    segment_count: FloatArray  # the number of valid pixels, in units of a segment
    fwhm: FloatArray  # Å, at least InputScalingConfig.min_fwhm
    misfit: FloatArray  # of the ordinary templates
    velocity: FloatArray  # km/s


class Projection(NamedTuple):
    """Spectra of one resolution level after projection."""

    level: int
    fine_band: Band
    reconstruction: FloatArray  # (n, pixels) of the fine band
    distances: FloatArray  # (n, patterns), summed over both bands
    features: Features


@dataclass(eq=False)
class Projector:
    """The PCA of both bands, and the ordinary stars that are the PNN's patterns."""

    mask: BoolArray  # (pixels,) the wavelength range of the training stars
    native_fwhm: FloatArray  # their median resolution in Å, as a scalar array
    fine_pca: BandPCA
    broad_pca: BandPCA
    pattern_rows: IndexArray  # (patterns,) in the training set
    pattern_spt: FloatArray  # (patterns,)
    pattern_weights: FloatArray  # (patterns,)

    def project_spectra(
        self,
        measurements: Measurements,
        level: int,
        config: Config,
        excluded_stars: BoolArray | None = None,
    ) -> Projection:
        """Project spectra of one resolution `level`.

        In training, `excluded_stars` (n, training stars) keeps the PNN from each one's own star.
        """
        native_level = int(find_resolution_level(self.native_fwhm, config.bands))
        if level < native_level:
            measurements = lower_resolution(measurements, level, float(self.native_fwhm), config)
            level = native_level
        fwhm = config.bands.fwhms[level]
        native_fwhm = config.bands.fwhms[native_level]
        fine_band, broad_band = split_into_bands(measurements, self.mask, config)
        fine = self.fine_pca.fit_band(fine_band, fwhm, native_fwhm, config)
        broad = self.broad_pca.fit_band(broad_band, fwhm, native_fwhm, config)
        distances = fine.distances + broad.distances
        if excluded_stars is not None:
            distances[excluded_stars[:, self.pattern_rows]] = np.inf
        nearest = distances.argmin(axis=1)

        inputs = config.inputs
        coefficients = [
            factor_depth(fine.coefficients, inputs.depth_scale, config.fine_band.min_depth),
            factor_depth(broad.coefficients, inputs.depth_scale, config.broad_band.min_depth),
        ]
        fit_ratios = [_compute_fit_ratios(fit, nearest, inputs) for fit in (fine, broad)]
        features = Features(
            coefficients=np.hstack(coefficients),
            conditions=_encode_conditions(measurements, fine_band, inputs),
            fit_ratios=np.hstack(fit_ratios),
            pnn_spt=self._predict_pnn_spt(distances, fine, broad, nearest, config.pnn),
            nearest_star=self.pattern_rows[nearest],
            segment_count=np.count_nonzero(measurements.valid & self.mask, axis=1) / SEGMENT_SIZE,
            fwhm=np.maximum(measurements.fwhm, inputs.min_fwhm),
            misfit=measurements.quality.misfit,
            velocity=measurements.velocity,
        )
        return Projection(level, fine_band, fine.reconstruction, distances, features)

    def _predict_pnn_spt(
        self,
        distances: FloatArray,
        fine: BandFit,
        broad: BandFit,
        nearest: IndexArray,
        config: PNNConfig,
    ) -> FloatArray:
        """Return the PNN's SpT (n,), with a bandwidth set by the distance to the `nearest` star."""
        nearest_distance = fine.get_distance_to(nearest) + broad.get_distance_to(nearest)
        explained_power = fine.explained_power + broad.explained_power
        bandwidth = np.minimum(
            config.bandwidth_factor * nearest_distance,
            config.max_bandwidth_factor * explained_power,
        )
        sigma_squared = 1 + bandwidth  # distances are in units of the noise, which adds 1
        activations = pattern_layer(distances / sigma_squared[:, None], 1)
        return nadaraya_watson(activations, self.pattern_weights, self.pattern_spt)


def factor_depth(vectors: FloatArray, depth_scale: float, min_depth: float = 0) -> FloatArray:
    """Return `vectors` (n, k) over their norm, and the scaled log of that norm: (n, k + 1).

    `min_depth` is added to the norm in quadrature, so that a nearly empty band has no pattern.
    """
    depth = np.hypot(np.linalg.norm(vectors, axis=1, keepdims=True), min_depth)
    return np.hstack([vectors / depth, depth_scale * np.log(depth)])


def _compute_fit_ratios(
    fit: BandFit, nearest: IndexArray, config: InputScalingConfig
) -> FloatArray:
    """Return three scaled log ratios (n, 3) of the band's distances and powers."""
    ratios = [
        (fit.get_distance_to(nearest) + 1) / (fit.explained_power + 1),
        (fit.residual_power + 1) / (fit.explained_power + 1),
        (fit.residual_power + 1) / (fit.noise_power + 1),
    ]
    log_ratios: FloatArray = config.scale * np.log(np.column_stack(ratios))
    return log_ratios


def _encode_conditions(
    measurements: Measurements, fine_band: Band, config: InputScalingConfig
) -> FloatArray:
    """Encode each segment's coverage, the resolution, the noise and the total range: (n, 20)."""
    coverage = compute_block_means(fine_band.coverage, SEGMENT_SIZE // BLOCK_SIZE)
    weight_sum = fine_band.compute_weighted_sum(np.ones(BLOCK_COUNT))
    noise_variance = fine_band.compute_weighted_sum(fine_band.noise_variance) / (weight_sum + 1e-9)
    columns = [
        np.log1p(config.coverage_gain * coverage) / 2,
        np.log(np.maximum(measurements.fwhm, config.min_fwhm)),
        np.log(noise_variance + config.noise_floor**2) / 2,
        np.log(coverage.sum(axis=1) + 0.01),
    ]
    return config.scale * np.column_stack(columns).astype(np.float32)
