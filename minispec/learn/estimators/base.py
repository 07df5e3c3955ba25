"""Base classes: scikit-learn's estimator interface without that dependency, and serialization.

An estimator is a dataclass of its parameters. Attributes set by `fit` end in an underscore.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import AnyArray, FloatArray, IndexArray
from ..checks import (
    as_float_array,
    as_label_array,
    as_sample_matrix,
    as_sample_weight,
    get_column_names,
    require_choice,
)

FEATURE_NAMES_KEY = "feature_names_in_"  # set only by a fit on a data frame


class UnavailableError(ValueError, AttributeError):
    """An estimator was used before `fit`, or probabilities were requested in continuous mode."""


def require_probabilistic_mode[Method: Callable[..., Any]](method: Method) -> Method:
    """Hide a method in continuous mode, since scikit-learn detects capabilities with `hasattr`."""

    def bind_method(self: Predictor) -> Any:
        if self.mode != "probabilistic":
            raise UnavailableError(
                f"{method.__name__} requires mode='probabilistic', got mode={self.mode!r}"
            )
        return method.__get__(self)

    return cast(Method, property(bind_method, doc=method.__doc__))


@dataclass(eq=False)
class Estimator:
    """Parameters that can be read, set and cloned, and a fitted state that can be serialized."""

    # The axis names of each fitted array. An axis has the same length in every array.
    _STATE_AXES: ClassVar[dict[str, str]]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters.

        Parameters
        ----------
        deep : bool, default=True
            Ignored. It exists for compatibility with scikit-learn.

        Returns
        -------
        dict
            The value of each parameter, by name.
        """
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    def set_params(self, **params: Any) -> Self:
        """Set constructor parameters.

        Parameters
        ----------
        **params
            The new values, by name.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a name is not a parameter of this estimator.
        """
        for name, value in params.items():
            require_choice("parameter name", name, self.get_params())
            setattr(self, name, value)
        return self

    def get_state(self) -> dict[str, AnyArray]:
        """Return the parameters and fitted attributes as arrays that can be saved without pickle.

        Returns
        -------
        dict of str to ndarray
            Copies of the values, by name. Values that are None are omitted.

        Raises
        ------
        ValueError
            If the estimator is not fitted, or a value is neither numeric nor a string.
        """
        self._require_fitted()
        fitted_names = [*self._STATE_AXES, FEATURE_NAMES_KEY]
        fitted_values = {name: getattr(self, name, None) for name in fitted_names}
        values = self._get_stored_params() | fitted_values
        return {
            name: _as_state_array(name, value)
            for name, value in values.items()
            if value is not None
        }

    @classmethod
    def from_state(cls, state: Mapping[str, AnyArray]) -> Self:
        """Create a fitted estimator from the result of `get_state`.

        Parameters
        ----------
        state : mapping of str to ndarray

        Returns
        -------
        estimator

        Raises
        ------
        ValueError
            If an entry is missing, invalid or inconsistent with the others.
        """
        estimator = cls()
        try:
            estimator._load_params(state)
            axis_lengths = estimator._load_fitted_arrays(state)
            estimator._restore_derived_attributes(axis_lengths)
            estimator._load_feature_names(state, axis_lengths["features"])
        except (TypeError, ValueError) as error:
            raise ValueError(f"invalid state for {cls.__name__}: {error}") from None
        vars(estimator)["n_features_in_"] = axis_lengths["features"]  # marks it as fitted
        return estimator

    def _get_stored_params(self) -> dict[str, Any]:
        """Return the parameters that `get_state` stores."""
        return self.get_params()

    def _load_params(self, state: Mapping[str, AnyArray]) -> None:
        """Set the parameters from `state`: every entry that is not a fitted attribute."""
        fitted_names = {*self._STATE_AXES, FEATURE_NAMES_KEY}
        for name in state.keys() - fitted_names:
            value = np.asarray(state[name]).tolist()  # a built-in number, string or list
            if isinstance(value, list):
                value = tuple(value)
            self.set_params(**{name: value})

    def _load_feature_names(self, state: Mapping[str, AnyArray], feature_count: int) -> None:
        """Set the data frame's column names, if `state` has them."""
        if FEATURE_NAMES_KEY not in state:
            return
        names = np.array(state[FEATURE_NAMES_KEY], object)
        if names.shape != (feature_count,):
            raise ValueError(
                f"{FEATURE_NAMES_KEY} must have shape ({feature_count},), got {names.shape}"
            )
        setattr(self, FEATURE_NAMES_KEY, names)

    def _load_fitted_arrays(self, state: Mapping[str, AnyArray]) -> dict[str, int]:
        """Validate and set the fitted arrays from `state`. Return the length of each named axis."""
        axis_lengths: dict[str, int] = {}
        for name in sorted(self._STATE_AXES.keys() - self._get_unused_state_keys()):
            if name not in state:
                raise ValueError(f"{name} is missing")
            array = np.array(state[name])
            axes = self._STATE_AXES[name].split()
            if array.ndim != len(axes):
                raise ValueError(f"{name} must have {len(axes)} axes, got shape {array.shape}")
            for axis, length in zip(axes, array.shape):
                axis_lengths.setdefault(axis, length)  # the first array with this axis defines it
            expected_shape = tuple(axis_lengths[axis] for axis in axes)
            if array.shape != expected_shape:
                raise ValueError(f"{name} must have shape {expected_shape}, got {array.shape}")
            if name != "classes_" and not np.isfinite(array).all():
                raise ValueError(f"{name} contains NaN or infinity")
            setattr(self, name, array if axes else array.item())
        return axis_lengths

    def _get_unused_state_keys(self) -> set[str]:
        """Return the keys of `_STATE_AXES` that a fit with the current parameters does not set."""
        return set()

    def _restore_derived_attributes(self, axis_lengths: dict[str, int]) -> None:
        """Validate the loaded state, and rebuild the attributes that are derived from it."""

    def _begin_fit(self, X: ArrayLike, min_samples: int = 1) -> FloatArray:
        """Discard the previous fit, record X's column names, and return X validated.

        A fit that then fails leaves the estimator unfitted, not partly updated.
        """
        fitted_names = [name for name in vars(self) if name.endswith("_")]
        for name in fitted_names:
            delattr(self, name)
        column_names = get_column_names(X)
        if column_names:
            setattr(self, FEATURE_NAMES_KEY, np.array(column_names, object))
        return as_sample_matrix(X, min_samples=min_samples)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def _require_fitted(self) -> None:
        """Raise scikit-learn's NotFittedError, or else UnavailableError, unless fitted."""
        if not self.__sklearn_is_fitted__():
            # A caller that catches NotFittedError has imported it. Both have the same base classes.
            sklearn_errors = sys.modules.get("sklearn.exceptions")
            error_type = sklearn_errors.NotFittedError if sklearn_errors else UnavailableError
            raise error_type(f"this {type(self).__name__} is not fitted yet: call fit first")

    def _validate_samples(self, X: ArrayLike, *, allow_nan: bool = False) -> FloatArray:
        """Return X as a float matrix (samples, features) whose features match those of the fit."""
        self._require_fitted()
        samples = as_sample_matrix(X, min_samples=0, allow_nan=allow_nan)
        expected_count = vars(self)["n_features_in_"]
        if samples.shape[1] != expected_count:
            raise ValueError(
                f"X has {samples.shape[1]} features, "
                f"but {type(self).__name__} is expecting {expected_count} features as input"
            )
        self._require_same_columns(X)
        return samples

    def _require_same_columns(self, X: ArrayLike) -> None:
        """Raise ValueError if X is a data frame whose columns differ from the fit's, in order."""
        names = get_column_names(X) or []
        fitted_names = getattr(self, FEATURE_NAMES_KEY, [])
        for name, fitted_name in zip(names, fitted_names):
            if name != fitted_name:
                raise ValueError(
                    f"X has the column {name!r} where fit had {fitted_name!r}: "
                    "pass the same columns in the same order"
                )


def _as_state_array(name: str, value: Any) -> AnyArray:
    """Convert a parameter or fitted attribute to a numeric or string array."""
    if name == "dtype":
        value = np.dtype(value).name
    array = np.array(value)
    if array.dtype == object:  # such as strings from pandas
        array = as_label_array(array.tolist())
    if array.dtype == object:
        raise ValueError(f"{name} cannot be stored as a numeric or string array: use pickle")
    return array


def _compute_r_squared(y: FloatArray, predicted: FloatArray, sample_weight: FloatArray) -> float:
    """Compute the weighted R², averaged over the outputs.

    An output whose y is constant scores 1 if it is predicted exactly, and 0 otherwise.
    """
    residual_sum_of_squares = sample_weight @ (predicted - y) ** 2
    mean = sample_weight @ y / sample_weight.sum()
    total_sum_of_squares = sample_weight @ (y - mean) ** 2
    is_varying = np.ptp(y[sample_weight > 0], axis=0) > 0
    score_if_varying = 1 - residual_sum_of_squares / np.where(is_varying, total_sum_of_squares, 1)
    score_if_constant = np.where(residual_sum_of_squares == 0, 1.0, 0.0)
    return float(np.mean(np.where(is_varying, score_if_varying, score_if_constant)))


def _encode_labels(y: AnyArray) -> tuple[AnyArray, IndexArray]:
    """Return the distinct labels (classes,) of y (samples,), and each sample's index into them."""
    if not np.all(y == y):  # np.isnan rejects strings, and only NaN is unequal to itself
        raise ValueError("y contains NaN")
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError("y contains infinity")
    try:
        classes, indices = np.unique(y, return_inverse=True)
    except TypeError:  # unorderable labels, such as enums, are kept in order of first appearance
        index_by_label = {label: index for index, label in enumerate(dict.fromkeys(y))}
        classes = np.fromiter(index_by_label, object)
        indices = np.array([index_by_label[label] for label in y])
    return classes, indices


class Predictor(Estimator):
    """A regressor (mode "continuous") or a classifier (mode "probabilistic")."""

    mode: str
    predict: Callable[..., AnyArray]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the accuracy or, in continuous mode, R².

        Parameters
        ----------
        X : array-like of shape (samples, features)
        y : array-like of shape (samples,) or (samples, outputs)
            The true labels or values.
        sample_weight : array-like of shape (samples,), optional

        Returns
        -------
        float
            1 for a perfect prediction. R² is averaged over the outputs.
        """
        predicted = self.predict(X)
        is_classifier = self.mode == "probabilistic"
        y = as_label_array(y) if is_classifier else as_float_array("y", y).astype(float)
        if y.shape != predicted.shape:
            raise ValueError(f"y has shape {y.shape}, expected {predicted.shape}")
        weights = as_sample_weight(sample_weight, len(y)).astype(float)
        if weights.shape != (len(y),):
            raise ValueError(f"sample_weight must have shape ({len(y)},), got {weights.shape}")
        if is_classifier:
            return float(weights @ (predicted == y) / weights.sum())
        return _compute_r_squared(y, predicted, weights)

    def _encode_targets(self, y: ArrayLike, sample_count: int) -> AnyArray:
        """Return validated targets (samples, columns): the values, or indices into `classes_`.

        Sets `flat_`, whether y is one-dimensional, and in probabilistic mode `classes_`.
        """
        require_choice("mode", self.mode, ("continuous", "probabilistic"))
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        is_continuous = self.mode == "continuous"
        y = as_float_array("y", y) if is_continuous else as_label_array(y)
        is_multi_output = is_continuous and y.ndim == 2 and y.size > 0
        if not (y.ndim == 1 or is_multi_output) or len(y) != sample_count:
            raise ValueError(f"X has {sample_count} samples but y has shape {y.shape}")
        self.flat_ = y.ndim == 1
        if is_continuous:
            return y.reshape(sample_count, -1)
        self.classes_, indices = _encode_labels(y)
        return indices[:, None]

    def _get_unused_state_keys(self) -> set[str]:
        return {"classes_"} if self.mode == "continuous" else set()

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

        if self.mode == "probabilistic":  # without this tag, folds are silently unstratified
            return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())
        target_tags = TargetTags(required=True, multi_output=True)
        return Tags("regressor", target_tags, regressor_tags=RegressorTags())
