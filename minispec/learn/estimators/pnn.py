"""The PNN estimator, which wraps ../pnn.py."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ...parallel import map_blocks
from .. import kernels, pnn
from ..arrays import AnyArray, BoolArray, FloatArray, IndexArray
from ..checks import as_float_dtype, as_sample_weight, encode_groups, require_count
from . import bandwidth
from .allocator import keep_freed_memory
from .base import Predictor, require_probabilistic_mode

LOW_DIMENSION_THRESHOLD = 100  # features; with fewer, the Gaussians cost more than the distances
CENTER_SAMPLE_SIZE = 15  # patterns whose median is the origin of the scaled coordinates


def _compute_robust_center_and_scale(
    patterns: FloatArray, dtype: np.dtype[np.floating]
) -> tuple[FloatArray, float]:
    """Return an origin (features,) among the typical patterns, and a unit of length.

    The unit is the geometric mean of the typical and the largest deviation from the origin, so that
    neither square leaves the range of `dtype`. Neither choice affects the predictions.
    """
    stride = max(len(patterns) // CENTER_SAMPLE_SIZE, 1)
    sample = patterns[::stride].astype(float)
    center = np.sort(sample, axis=0)[len(sample) // 2]
    max_deviation = np.maximum(patterns.max(axis=0) - center, center - patterns.min(axis=0)).max()
    if max_deviation == 0:
        return center, 1.0
    deviations = np.append(np.abs(sample - center).max(axis=1), max_deviation)
    deviations = np.sort(deviations[deviations > 0])
    typical_deviation = deviations[len(deviations) // 4]  # half may be in another cluster
    # Beyond this, let the largest distance overflow, which is detected: an underflow is not.
    max_factor = float(np.finfo(dtype).max) ** 0.4
    factor = min(np.sqrt(max_deviation) / np.sqrt(typical_deviation), max_factor)
    return center, float(factor * typical_deviation)


@dataclass(eq=False)
class PNN(Predictor):
    """A probabilistic neural network: Parzen-window classification or Nadaraya-Watson regression.

    Parameters
    ----------
    sigma : float, optional
        The window's width, in the unit of X. By default it is chosen by leave-one-out, or
        from the distances between the patterns if fewer than 10 are distinct or every class has
        only one.
    mode : {"probabilistic", "continuous"}, default="probabilistic"
        Classification or regression.
    priors : "frequency" or mapping, optional
        "frequency" uses the class frequencies of the training set, and a mapping gives each class's
        prior. The default is equal priors, as in the paper.
    block_size : int, default=500_000
        The maximum number of distances that each thread holds in memory.
    dtype : {"float64", "float32"}, default="float64"
        The precision of the distances and predictions.

    Attributes
    ----------
    sigma_ : float
        The window's width that was used, in the unit of X.
    classes_ : ndarray of shape (classes,)
        The labels, in probabilistic mode.
    """

    sigma: float | None = None
    mode: str = "probabilistic"
    priors: str | Mapping[Any, float] | None = None
    block_size: int = 500_000
    dtype: DTypeLike = "float64"

    _STATE_AXES = dict(
        patterns_="patterns features",
        targets_="patterns outputs",
        weight_="patterns",
        group_="patterns",
        classes_="classes",
        flat_="",
        sigma_="",
    )

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> PNN:
        """Store the training patterns, and choose σ if it is not given.

        Parameters
        ----------
        X : array-like of shape (samples, features)
        y : array-like of shape (samples,) or, in continuous mode, (samples, outputs)
        sample_weight : array-like of shape (samples,), optional
            ω, before it is normalized within each class.
        groups : array-like of shape (samples,), optional
            Patterns with the same value, such as the spectra of one star, are left out together.

        Returns
        -------
        self
        """
        X = self._begin_fit(X)
        if self.sigma is not None and not self.sigma > 0:
            raise ValueError(f"sigma must be positive, got {self.sigma}")
        self.patterns_ = X.copy()
        self.targets_ = self._encode_targets(y, len(X)).copy()
        self.weight_ = as_sample_weight(sample_weight, len(X)).astype(float)
        if self.weight_.shape != (len(X),):
            raise ValueError(f"sample_weight must have shape ({len(X)},), got {self.weight_.shape}")
        self.group_ = encode_groups(groups, len(X))
        self._build_layers()
        self.sigma_ = self._select_sigma() if self.sigma is None else float(self.sigma)
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X: ArrayLike) -> AnyArray:
        """Predict the most probable class or, in continuous mode, the weighted mean of the targets.

        Parameters
        ----------
        X : array-like of shape (samples, features)

        Returns
        -------
        ndarray of shape (samples,) or (samples, outputs)
        """
        if self.mode == "continuous":
            return self._predict_outputs(X)

        def predict_class_indices(distance2: FloatArray) -> IndexArray:
            return pnn.output_layer(self._compute_outputs(distance2, self.sigma_))

        class_indices = self._map_distances(predict_class_indices, X)
        return self.classes_[class_indices]

    @require_probabilistic_mode
    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Predict class probabilities. Available only in probabilistic mode.

        Parameters
        ----------
        X : array-like of shape (samples, features)

        Returns
        -------
        ndarray of shape (samples, classes)
            The columns are in the order of `classes_`.
        """
        return self._predict_outputs(X)

    def nearest(self, X: ArrayLike) -> IndexArray:
        """Find each sample's nearest training pattern, by Euclidean distance.

        Parameters
        ----------
        X : array-like of shape (samples, features)

        Returns
        -------
        ndarray of shape (samples,)
            Row indices into the training set.
        """
        return self._map_distances(lambda distance2: self.order_[distance2.argmin(axis=1)], X)

    def leave_one_out(self) -> FloatArray:
        """Predict each training pattern with that pattern, or its whole group, left out.

        Returns
        -------
        ndarray of shape (samples, classes), (samples,) or (samples, outputs)
            Class probabilities or, in continuous mode, weighted means in the shape of y.

        Raises
        ------
        ValueError
            If only one sample or group has a positive weight.
        """
        self._require_fitted()
        if self._has_single_group(self.group_):
            raise ValueError(
                "leave_one_out requires at least 2 samples or groups with a positive weight, got 1"
            )

        def predict_block(
            distance2: FloatArray, remaining_omega: FloatArray, rows: slice
        ) -> FloatArray:
            return self._compute_outputs(distance2, self.sigma_, remaining_omega)

        return self._map_leave_one_out(predict_block, self.group_, self.sigma_)

    def get_state(self) -> dict[str, AnyArray]:
        """Return the parameters and fitted attributes as arrays that can be saved without pickle.

        Returns
        -------
        dict of str to ndarray
            A mapping of `priors` is stored normalized, in the order of `classes_`.
        """
        self._require_fitted()
        if isinstance(self.priors, Mapping):
            return copy(self).set_params(priors=self.priors_).get_state()
        return super().get_state()

    def _restore_derived_attributes(self, axis_lengths: dict[str, int]) -> None:
        if self.mode != "continuous":
            class_count = axis_lengths["classes"]
            if np.unique(self.targets_).tolist() != list(range(class_count)):
                raise ValueError(
                    f"targets_ must contain exactly the class indices 0 to {class_count - 1}"
                )
            if isinstance(self.priors, tuple):
                self.priors = dict(zip(self.classes_.tolist(), self.priors, strict=True))
        if self.sigma_ <= 0:
            raise ValueError(f"sigma_ must be positive, got {self.sigma_}")
        as_sample_weight(self.weight_, axis_lengths["patterns"])  # only for its validation
        self._build_layers()

    def _build_layers(self) -> None:
        """Prepare the patterns for ../pnn.py: centered, scaled, and sorted by class."""
        require_count("block_size", self.block_size)
        dtype = as_float_dtype(self.dtype)
        if self.mode == "probabilistic":
            labels = self.targets_[:, 0]
        else:  # regression treats all patterns as one class
            labels = np.zeros(len(self.targets_), int)
        order = np.argsort(labels, kind="stable")
        self.order_ = order

        self.center_, self.scale_ = _compute_robust_center_and_scale(self.patterns_, dtype)
        with np.errstate(over="ignore"):  # `_compute_squared_distances` reports it
            pattern_weights = pnn.pattern_weights(self._scale_samples(self.patterns_[order]))
        self.pattern_weights_ = np.asfortranarray(pattern_weights)  # it is used transposed
        # A squared distance to p that is below this has lost most of its digits to cancellation.
        self.cancellation_limits_ = np.finfo(dtype).eps ** 0.6 * pattern_weights[:, -1]
        self.max_cancellation_limit_ = float(self.cancellation_limits_.max())

        class_weight: FloatArray = np.bincount(labels, self.weight_)
        divisor = np.where(class_weight > 0, class_weight, 1)
        omega = self.weight_ / divisor[labels]  # Σ ω = 1 in each class
        self.omega_ = omega[order].astype(dtype)
        self.zero_weight_indices_ = np.flatnonzero(self.omega_ == 0)
        self.class_starts_ = np.searchsorted(labels[order], np.arange(len(class_weight)))
        priors = self._resolve_priors(class_weight)
        self.priors_ = (priors / priors.sum()).astype(dtype)

    def _resolve_priors(self, class_weight: FloatArray) -> FloatArray:
        """Return the unnormalized priors (classes,), given each class's total sample weight."""
        if self.priors is None or self.mode != "probabilistic":
            return np.ones(len(class_weight))
        if isinstance(self.priors, Mapping):
            priors = np.array([self.priors.get(label, 0) for label in self.classes_], float)
            if not (priors > 0).all():
                raise ValueError(
                    f"priors must have a positive value for every class, got {self.priors!r}"
                )
            return priors
        if self.priors != "frequency":
            raise ValueError(f"priors must be None, 'frequency' or a mapping, got {self.priors!r}")
        return class_weight

    def _scale_samples(self, X: FloatArray) -> FloatArray:
        """Return a copy of X (samples, features), centered and scaled like the patterns."""
        x = X - self.center_
        x *= 1 / self.scale_
        return x.astype(self.dtype, copy=False)

    def _predict_outputs(self, X: ArrayLike) -> FloatArray:
        """Return the probabilities or weighted means for each row of X, at the fitted σ."""
        return self._map_distances(
            lambda distance2: self._compute_outputs(distance2, self.sigma_), X
        )

    def _scale_sigma(self, sigma: float) -> float:
        """Convert σ from the unit of X to scaled units, within the range where σ² is finite."""
        max_sigma = float(np.finfo(self.dtype).max) ** 0.5 / 100
        return min(max(sigma / self.scale_, 1 / max_sigma), max_sigma)

    def _compute_outputs(
        self,
        distance2: FloatArray,
        sigma: float,
        remaining_omega: FloatArray | None = None,
        targets: FloatArray | None = None,
    ) -> FloatArray:
        """Return probabilities or weighted means, from scaled `distance2` (samples, patterns).

        `sigma` is in the unit of X. `remaining_omega` (samples, classes) is each class's Σ ω over
        the patterns that are not left out. `targets` replaces `targets_` in a weighted mean.
        """
        P = pnn.pattern_layer(distance2, self._scale_sigma(sigma))
        if self.mode == "continuous":
            y = self.targets_ if targets is None else targets
            mean = pnn.nadaraya_watson(P, self.omega_, y[self.order_].astype(P.dtype))
            return mean[:, 0] if self.flat_ else mean
        S = pnn.summation_layer(P, self.omega_, self.class_starts_)
        if remaining_omega is not None:
            # Renormalize to Σ ω = 1. A frequency prior decreases by the same factor, which cancels.
            divisor = 1 if self.priors == "frequency" else remaining_omega
            S = S / np.where(remaining_omega > 0, divisor, np.inf)  # an empty class gets 0
        return pnn.posterior(S, self.priors_)

    def _select_sigma(self) -> float:
        """Return the σ that minimizes the leave-one-out squared error of the outputs."""
        originals = bandwidth.find_first_occurrences(self.patterns_)
        # A duplicate is left out with its original: it would leak the target.
        groups = self.group_[originals]
        if self._has_single_group(groups):
            return self.scale_
        has_weight = self.weight_ > 0
        weights = bandwidth.limit_pattern_weights(self.weight_, originals)
        distances = self._compute_neighbor_distances(groups)
        spacing = bandwidth.measure_spacing(distances[has_weight], weights[has_weight])
        if self.mode == "probabilistic" and self._has_one_group_per_class(groups):
            # Leave-one-out then removes the true class, and any σ predicts the nearest pattern.
            # Use the σ that maximizes each pattern's likelihood in its nearest neighbor's window.
            feature_count = self.patterns_.shape[1]
            return float(spacing.rms / np.sqrt(feature_count))

        distinct_rows, copy_counts = np.unique_counts(originals[has_weight])
        if len(distinct_rows) < bandwidth.MIN_DISTINCT_PATTERNS:
            return bandwidth.INTERPOLATION_FACTOR * spacing.small
        is_discrete = bandwidth.is_discrete(self.patterns_[distinct_rows], copy_counts)
        if is_discrete and not self._has_single_group(self.group_):
            groups = self.group_  # new samples will be duplicates too, so these are no leak
        sigmas = bandwidth.list_candidates(spacing)
        errors = self._compute_leave_one_out_errors(groups, weights, sigmas)
        return sigmas[errors.argmin()]

    def _has_single_group(self, groups: IndexArray) -> bool:
        """Return whether all patterns with a positive weight are in the same group."""
        return bool(np.ptp(groups[self.weight_ > 0]) == 0)

    def _has_one_group_per_class(self, groups: IndexArray) -> bool:
        """Return whether there are no more distinct pairs (class, group) than classes."""
        has_weight = self.weight_ > 0
        pairs = set(zip(self.targets_[has_weight, 0], groups[has_weight]))
        return len(pairs) <= len(self.classes_)

    def _compute_leave_one_out_errors(
        self, groups: IndexArray, weights: FloatArray, sigmas: list[float]
    ) -> FloatArray:
        """Return the weighted squared error (sigmas,), with each pattern's group left out."""
        targets = self.targets_
        if self.mode == "continuous":
            targets = bandwidth.winsorize_targets(targets, weights)

        def compute_block_errors(
            distance2: FloatArray, remaining_omega: FloatArray, rows: slice
        ) -> FloatArray:
            expected = targets[rows]
            if self.mode == "probabilistic":
                expected = expected == np.arange(len(self.classes_))  # one-hot: (rows, classes)
            errors = []
            for sigma in sigmas:
                outputs = self._compute_outputs(distance2, sigma, remaining_omega, targets)
                residuals = outputs.reshape(expected.shape) - expected
                errors.append((weights[rows] @ residuals**2).sum())
            return np.array([errors])  # (1, sigmas)

        return self._map_leave_one_out(compute_block_errors, groups, min(sigmas)).sum(axis=0)

    def _compute_neighbor_distances(self, groups: IndexArray) -> FloatArray:
        """Return each pattern's distance to the nearest of another group, in the unit of X."""
        min_distance2 = self._map_leave_one_out(
            lambda distance2, remaining_omega, rows: distance2.min(axis=1), groups, sigma=0
        )
        min_distance2 = np.maximum(min_distance2, np.finfo(min_distance2.dtype).tiny)
        return self.scale_ * np.sqrt(min_distance2, dtype=float)

    def _compute_squared_distances(
        self, X: FloatArray, sigma: float, is_left_out: BoolArray | None = None
    ) -> FloatArray:
        """Return squared distances (samples, patterns) to the sorted patterns, in scaled units.

        They are accurate enough for windows of at least `sigma`, in the unit of X. They are
        infinite where `is_left_out` (samples, patterns), and for patterns with zero weight.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            distance2 = pnn.squared_distances(self._scale_samples(X), self.pattern_weights_)
        max_limit = self.max_cancellation_limit_
        if not (np.isfinite(distance2[:, 0]).all() and max_limit < np.inf):
            raise ValueError(
                f"X is too far from the patterns: the squared distances overflow {distance2.dtype}"
            )
        distance2[:, self.zero_weight_indices_] = np.inf
        if is_left_out is not None:
            distance2[is_left_out] = np.inf
        is_error_negligible = max_limit <= self._scale_sigma(sigma) ** 2  # the usual case
        if not is_error_negligible:
            self._recompute_canceled_distances(X, distance2)
        return distance2

    def _recompute_canceled_distances(self, X: FloatArray, distance2: FloatArray) -> None:
        """Replace the elements of `distance2` that cancellation has degraded by Σ (x - p)².

        They belong to close pairs far from the origin, such as two rows with one sentinel value.
        """
        pairs = np.flatnonzero(distance2 < self.cancellation_limits_)
        pairs_per_block = self.block_size // (4 * X.shape[1]) + 1
        for start in range(0, len(pairs), pairs_per_block):
            rows, columns = np.divmod(pairs[start : start + pairs_per_block], len(self.order_))
            differences = np.subtract(X[rows], self.patterns_[self.order_[columns]], dtype=float)
            differences /= self.scale_
            distance2[rows, columns] = np.vecdot(differences, differences)

    def _map_blocks[T: np.generic](
        self, function: Callable[[slice], NDArray[T]], row_count: int
    ) -> NDArray[T]:
        """Apply `function` to blocks of rows with at most `block_size` distances; concatenate."""
        keep_freed_memory()
        pattern_count, feature_count = self.patterns_.shape
        rows_per_block = self.block_size // max(pattern_count, 4 * feature_count)
        if feature_count < LOW_DIMENSION_THRESHOLD:
            rows_per_block //= 3  # three arrays of this size dominate the time: keep all in cache
        return map_blocks(function, row_count, max(rows_per_block, 1))

    def _map_distances[T: np.generic](
        self, function: Callable[[FloatArray], NDArray[T]], X: ArrayLike
    ) -> NDArray[T]:
        """Apply `function(distance2)` to each block of rows of X, and concatenate the results."""
        X = self._validate_samples(X)

        def process_block(rows: slice) -> NDArray[T]:
            return function(self._compute_squared_distances(X[rows], self.sigma_))

        return self._map_blocks(process_block, len(X))

    def _map_leave_one_out(
        self,
        function: Callable[[FloatArray, FloatArray, slice], FloatArray],
        groups: IndexArray,
        sigma: float,
    ) -> FloatArray:
        """Apply `function(distance2, remaining_omega, rows)` to blocks of patterns; concatenate.

        Each pattern's own group is left out: its distances are infinite, and Σ ω excludes it.
        `sigma` is the smallest window that `function` uses, in the unit of X.
        """

        def process_block(rows: slice) -> FloatArray:
            is_same_group = groups[rows, None] == groups[self.order_]  # (rows, patterns)
            distance2 = self._compute_squared_distances(self.patterns_[rows], sigma, is_same_group)
            remaining_omega = kernels.sum_by_class(self.omega_ * ~is_same_group, self.class_starts_)
            return function(distance2, remaining_omega, rows)

        return self._map_blocks(process_block, len(groups))
