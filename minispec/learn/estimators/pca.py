"""The PCA estimator, which wraps ../pca.py."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...parallel import get_thread_count, map_blocks, map_threaded, one_blas_thread
from .. import pca
from ..arrays import FloatArray
from ..checks import as_float_array, require_count
from .transformer import Transformer

MIN_ELEMENTS_PER_THREAD = 300_000  # of X; with fewer, a second thread gives no speedup
ZERO_MEAN_TOLERANCE = 1e-2  # relative to the flux's standard deviation or mean absolute value
MAX_BLOCK_ELEMENTS = 2**20  # in the normal matrices (spectra, r, r) of one block
MAX_BLOCK_SPECTRA = 1024
PLATEAU_WINDOW = 5  # components over which the decrease of dR/dn is measured


def _compute_mean_and_scale(blocks: list[FloatArray]) -> tuple[FloatArray, float]:
    """Return the mean (pixels,) of all rows of `blocks`, and the largest deviation (1 if 0)."""

    def summarize_block(block: FloatArray) -> tuple[FloatArray, ...]:
        return block.min(axis=0), block.max(axis=0), block.sum(axis=0, dtype=float)

    minima, maxima, sums = zip(*map_threaded(summarize_block, blocks))
    minimum = reduce(np.minimum, minima)
    maximum = reduce(np.maximum, maxima)
    mean = sum(sums) / sum(map(len, blocks))
    # The mean of a constant column has a rounding error, which could exceed the other columns.
    mean = np.clip(mean, minimum, maximum)
    scale = float(np.maximum(maximum - mean, mean - minimum).max())
    return mean.astype(minimum.dtype), scale or 1.0


def _compute_components(
    blocks: list[FloatArray], mean: FloatArray, scale: float, count: int
) -> pca.Components:
    """Compute `pca.principal_components` of (X - mean) / scale, on a thread for each block of X."""
    sample_count = sum(map(len, blocks))

    def center_block(block: FloatArray) -> FloatArray:
        centered = block - mean
        centered /= scale  # the square of a flux of 1e-17 is close to underflow in float32
        return centered

    def compute_block_covariance(block: FloatArray) -> FloatArray:
        return pca.compute_covariance(center_block(block), sample_count)

    if len(blocks) == 1:
        return pca.principal_components(center_block(blocks[0]), count)
    S = reduce(np.add, map_threaded(compute_block_covariance, blocks))
    return pca.components_of(S, count)


def _split_rows(X: FloatArray) -> list[FloatArray]:
    """Split X into a block of rows for each thread."""
    sample_count, pixel_count = X.shape
    if sample_count < pixel_count:  # the Gram matrix is not a sum over rows
        return [X]
    return np.array_split(X, min(get_thread_count(), X.size // MIN_ELEMENTS_PER_THREAD + 1))


@dataclass(eq=False)
class PCA(Transformer):
    """Principal components analysis of spectra. float32 input gives float32 output.

    Parameters
    ----------
    n_components : int, optional
        The number of components to keep. The default is min(samples, pixels).

    Attributes
    ----------
    mean_ : ndarray of shape (pixels,)
    components_ : ndarray of shape (components, pixels)
        Unit eigenvectors of the covariance matrix, in order of decreasing eigenvalue.
    eigenvalues_ : ndarray of shape (components,)
        The variance along each component, in the unit of X squared.
    total_variance_ : float
        The sum of all eigenvalues, including those of the discarded components.
    """

    n_components: int | None = None

    _STATE_AXES = dict(
        mean_="features",
        components_="components features",
        eigenvalues_="components",
        total_variance_="",
    )

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: object = None) -> PCA:
        """Compute the principal components.

        Parameters
        ----------
        X : array-like of shape (samples, pixels)
        y : ignored

        Returns
        -------
        self
        """
        X = self._begin_fit(X, min_samples=2)
        max_count = min(X.shape)
        count = max_count if self.n_components is None else self.n_components
        require_count("n_components", count)
        if count > max_count:
            raise ValueError(
                f"n_components must be at most min(samples, features) = {max_count}, got {count}"
            )
        blocks = _split_rows(X)
        self.mean_, scale = _compute_mean_and_scale(blocks)
        components = _compute_components(blocks, self.mean_, scale, count)
        self.components_ = components.u
        self.eigenvalues_ = components.eigenvalues.astype(float) * scale**2
        self.total_variance_ = components.total * scale**2
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X: ArrayLike) -> FloatArray:
        """Compute the admixture coefficients.

        Parameters
        ----------
        X : array-like of shape (samples, pixels)

        Returns
        -------
        ndarray of shape (samples, components)
            Or a data frame: see `set_output`.
        """
        a = pca.project(self._validate_samples(X), self.mean_, self.components_)
        return self._wrap_output(a, X)

    def fit_transform(self, X: ArrayLike, y: object = None) -> FloatArray:
        """Compute the principal components of X, and its admixture coefficients.

        Parameters
        ----------
        X : array-like of shape (samples, pixels)
        y : ignored

        Returns
        -------
        ndarray of shape (samples, components)
            Or a data frame: see `set_output`.
        """
        return self.fit(X).transform(X)

    def transform_incomplete(self, X: ArrayLike, weights: ArrayLike = 1.0) -> FloatArray:
        """Compute the admixture coefficients of spectra with missing or weighted pixels.

        Parameters
        ----------
        X : array-like of shape (samples, pixels)
            NaN and masked values are missing.
        weights : array-like, default=1.0
            Each pixel's weight, from 0 to 1, broadcast to the shape of X.

        Returns
        -------
        ndarray of shape (samples, components)

        Raises
        ------
        ValueError
            If a weight is out of range, or a spectrum has no pixel with a positive weight.
        """
        X = self._validate_samples(X, allow_nan=True)
        pixel_weights = as_float_array("weights", weights)
        out_of_range = pixel_weights[(pixel_weights < 0) | (pixel_weights > 1)]
        if out_of_range.size > 0:
            raise ValueError(f"weights must be between 0 and 1, got {out_of_range[0]:g}")
        pixel_weights = np.broadcast_to(pixel_weights.astype(X.dtype), X.shape)
        u = self.components_
        prior = self._compute_prior(X.dtype)

        def project_block(rows: slice) -> FloatArray:
            is_missing = np.isnan(X[rows])
            w = np.where(is_missing, 0, pixel_weights[rows])
            centered = np.where(is_missing, 0, X[rows] - self.mean_)
            has_pixels = w.any(axis=1)
            if not has_pixels.all():
                row_index = rows.start + has_pixels.argmin()
                raise ValueError(f"row {row_index} of X has no valid pixels to project")
            if (w == w[:1]).all():  # equal weights give equal normal matrices: compute only one
                w = w[:1]
            # Of each component's squared norm. With no missing pixels, the prior vanishes.
            missing_fraction = (1 - w) @ (u**2).T
            return pca.project_incomplete(centered, w, u, prior * missing_fraction)

        block_size = min(MAX_BLOCK_ELEMENTS // len(u) ** 2 + 1, MAX_BLOCK_SPECTRA)
        return map_blocks(project_block, len(X), block_size)

    def _compute_prior(self, dtype: np.dtype[np.floating]) -> FloatArray:
        """Return the ridge penalty (components,) on the coefficients when pixels are missing.

        It keeps a poorly constrained coefficient from fitting the noise. It is the unexplained
        variance per pixel, divided by the coefficient's variance.
        """
        pixel_count = len(self.mean_)
        noise_variance = max(self.total_variance_ - self.eigenvalues_.sum(), 0) / pixel_count
        min_variance = max(noise_variance, 1e-300)  # an eigenvalue may be 0
        variance_ratio = noise_variance / np.maximum(self.eigenvalues_, min_variance)
        min_prior = 100 * np.finfo(dtype).eps  # keeps the normal equations nonsingular
        prior: FloatArray = np.maximum(variance_ratio, min_prior)
        return prior

    def inverse_transform(self, coefficients: ArrayLike) -> FloatArray:
        """Reconstruct spectra from their first r coefficients.

        Parameters
        ----------
        coefficients : array-like of shape (samples, r)
            r is at most the number of components.

        Returns
        -------
        ndarray of shape (samples, pixels)
        """
        self._require_fitted()
        a = as_float_array("coefficients", coefficients)
        if a.ndim != 2:
            raise ValueError(f"coefficients must have shape (samples, r), got {a.shape}")
        if a.shape[1] > len(self.components_):
            raise ValueError(
                f"coefficients must have at most {len(self.components_)} columns, got {a.shape[1]}"
            )
        return pca.reconstruct(a, self.mean_, self.components_)

    def reconstruct(self, X: ArrayLike, n_components: int | None = None) -> FloatArray:
        """Project spectra onto the leading components, and reconstruct them.

        Parameters
        ----------
        X : array-like of shape (samples, pixels)
            NaN and masked values are missing, and are filled in.
        n_components : int, optional
            The number of components to use. The default is all of them.

        Returns
        -------
        ndarray of shape (samples, pixels)
        """
        X = self._validate_samples(X, allow_nan=True)
        max_count = len(self.components_)
        if not 0 <= (n_components or 0) <= max_count:
            raise ValueError(f"n_components must be from 0 to {max_count}, got {n_components}")
        if np.isnan(X).any():
            a = self.transform_incomplete(X)
        else:
            a = pca.project(X, self.mean_, self.components_)
        return self.inverse_transform(a[:, :n_components])

    def reconstruction_error(self, X: ArrayLike, n_components: int | None = None) -> FloatArray:
        """Compute E, each spectrum's absolute reconstruction error relative to its total flux.

        Parameters
        ----------
        X : array-like of shape (samples, pixels)
            NaN and masked values are ignored.
        n_components : int, optional
            The number of components to use. The default is all of them.

        Returns
        -------
        ndarray of shape (samples,)
            In percent.

        Raises
        ------
        ValueError
            If X or the training data are centered or standardized, so that the total flux is 0.
        """
        X = self._validate_samples(X, allow_nan=True)
        reconstructed = self.reconstruct(X, n_components)
        training_std = np.sqrt(self.total_variance_ / X.shape[1])
        has_positive_mean = self.mean_.mean() > ZERO_MEAN_TOLERANCE * training_std
        has_positive_sum = np.nansum(X, axis=1) > ZERO_MEAN_TOLERANCE * np.nansum(np.abs(X), axis=1)
        if not (has_positive_mean and has_positive_sum.all()):
            raise ValueError(
                "the reconstruction error is relative to the total flux, "
                "so X and the training set must be positive flux, not centered data"
            )
        return pca.reconstruction_error(X, reconstructed)

    def reconstruction_quality(self) -> FloatArray:
        """Compute R, the cumulative explained variance of 1, 2, ... components.

        Returns
        -------
        ndarray of shape (components,)
            In percent.
        """
        self._require_fitted()
        if self.total_variance_ == 0:
            return np.full(len(self.eigenvalues_), 100.0)
        return pca.reconstruction_quality(self.eigenvalues_, self.total_variance_)

    def optimal_components(self, tolerance: float = 0.005) -> int:
        """Find the n at which dR/dn reaches a plateau: Bailer-Jones et al. (1998), section 5.3.

        The later components are mostly noise.

        Parameters
        ----------
        tolerance : float, default=0.005
            The plateau begins where dR/dn decreases by less than this, in percent per component,
            over the next five. The default is |d²R/dn²| in the paper's Table 3 at its n = 25.

        Returns
        -------
        int
            n, or the number of fitted components if there is no plateau.
        """
        dR_dn = np.diff(self.reconstruction_quality())  # dR_dn[n - 1] is R(n + 1) - R(n)
        decrease_rate = (dR_dn[:-PLATEAU_WINDOW] - dR_dn[PLATEAU_WINDOW:]) / PLATEAU_WINDOW
        plateau_indices = np.flatnonzero(decrease_rate < tolerance)
        if len(plateau_indices) == 0:
            return len(self.eigenvalues_)
        return int(plateau_indices[0]) + 1

    def _get_output_count(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])
        return Tags(None, TargetTags(required=False), transformer_tags=transformer_tags)
