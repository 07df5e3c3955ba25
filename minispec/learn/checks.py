"""Input validation. Some messages contain phrases that scikit-learn's estimator checks match."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .arrays import AnyArray, FloatArray, IndexArray


class NonNumericError(ValueError, TypeError):
    """An input cannot be converted to an array of real numbers."""


def require_count(name: str, value: object) -> None:
    """Check that a parameter is a positive integer.

    Parameters
    ----------
    name : str
        The parameter's name, for the error message.
    value : object
        The value received.

    Raises
    ------
    ValueError
        If `value` is not an integer, or is less than 1.
    """
    if not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a positive integer, got {value!r}")


def require_choice(
    name: str, value: object, choices: Iterable[object], alternative: str | None = None
) -> None:
    """Raise ValueError unless `value` is in `choices`. `alternative` names another valid form."""
    choices = list(choices)
    if value not in choices:
        expected = f"one of {choices}"
        if alternative is not None:
            expected = f"{alternative} or {expected}"
        raise ValueError(f"{name} must be {expected}, got {value!r}")


def as_float_array(name: str, values: Any, *, allow_nan: bool = False) -> FloatArray:
    """Convert to finite floats. With `allow_nan`, NaN is accepted and masked values become NaN."""
    if hasattr(values, "toarray"):
        raise ValueError(f"{name} is sparse: pass {name}.toarray()")
    try:
        if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
            values = np.ma.stack(values)  # np.asarray would drop the rows' masks
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if array.dtype not in (np.float32, np.float64):
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise NonNumericError(f"{name} must be a rectangular array of numbers: {error}") from None
    if _has_masked_values(values):
        if not allow_nan:
            raise ValueError(f"{name} has masked values")
        array = np.where(np.ma.getmask(values), np.nan, array)
    if not np.isfinite(array).all():
        if np.isinf(array).any():
            raise ValueError(f"{name} contains infinity")
        if not allow_nan:
            raise ValueError(f"{name} contains NaN")
    return array


def as_sample_weight(sample_weight: ArrayLike | None, sample_count: int) -> FloatArray:
    """Convert to non-negative weights that are not all zero. None gives (sample_count,) ones."""
    if sample_weight is None:
        weights: FloatArray = np.ones(sample_count)
    else:
        weights = as_float_array("sample_weight", sample_weight)
    if (weights < 0).any():
        raise ValueError(f"sample_weight must be >= 0, got a minimum of {weights.min():g}")
    if not weights.any():
        raise ValueError("sample_weight must not be all zero")
    return weights


def as_sample_matrix(X: ArrayLike, *, min_samples: int = 1, allow_nan: bool = False) -> FloatArray:
    """Convert X to a float matrix (samples, features) with at least `min_samples` rows."""
    X = as_float_array("X", X, allow_nan=allow_nan)
    if X.ndim != 2:
        raise ValueError(
            f"X must have shape (samples, features), got {X.shape}. "
            "Reshape your data: one sample is X[None]"
        )
    if X.shape[1] == 0:
        raise ValueError(
            "X must have shape (samples, features), "
            f"got 0 feature(s) (shape={X.shape}) while a minimum of 1 is required."
        )
    if len(X) < min_samples:
        raise ValueError(f"X has too few samples: got {len(X)} sample(s), need {min_samples}")
    return X


def as_label_array(y: Any) -> AnyArray:
    """Convert labels to an array that preserves their types.

    np.asarray alone would convert [1, "a"] to strings, and tuples to rows.
    """
    if _has_masked_values(y):
        raise ValueError("y has masked values")
    label_types = set(map(type, y)) if isinstance(y, list | tuple) else set()
    is_string = [issubclass(label_type, str) for label_type in label_types]
    has_tuples = any(issubclass(label_type, tuple) for label_type in label_types)
    if has_tuples or (any(is_string) and not all(is_string)):
        return np.fromiter(y, object)
    return np.asarray(y)


def as_float_dtype(dtype: DTypeLike) -> np.dtype[np.floating]:
    """Convert to a dtype, which must be float32 or float64."""
    resolved_dtype: np.dtype = np.dtype(dtype)
    require_choice("dtype", resolved_dtype.name, ("float32", "float64"))
    return resolved_dtype


def encode_groups(groups: ArrayLike | None, sample_count: int) -> IndexArray:
    """Return each sample's group index (samples,). None puts each sample in its own group."""
    if groups is None:
        return np.arange(sample_count)
    if np.shape(groups) != (sample_count,):
        raise ValueError(f"groups must have shape ({sample_count},), got {np.shape(groups)}")
    return np.unique_inverse(groups).inverse_indices


def get_column_names(X: object) -> list[str] | None:
    """Return a data frame's column names as strings, or None for an array."""
    return [str(name) for name in X.columns] if hasattr(X, "columns") else None


def _has_masked_values(values: object) -> bool:
    """Return whether `values` is a masked array with at least one masked element."""
    return hasattr(values, "filled") and np.ma.is_masked(values)
