"""The papers' error metrics. A residual is the predicted value minus the true value.

Every function raises ValueError for input on which its metric is undefined.
"""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import FloatArray, IndexArray
from .checks import as_float_array, as_label_array


def sigma_68(residuals: ArrayLike) -> float:
    """Compute σ68, the half-width of the central 68% of the residuals.

    Bailer-Jones et al. (1998), section 4.2. For a Gaussian it equals the standard deviation. It is
    insensitive to outliers and to a bias.

    Parameters
    ----------
    residuals : array-like of shape (samples,)

    Returns
    -------
    float
        In the unit of the residuals.
    """
    low, high = np.percentile(_as_vector("residuals", residuals), [16, 84])
    return float(high - low) / 2


def sigma_rms(residuals: ArrayLike) -> float:
    """Compute the root mean square of the residuals. Unlike σ68, it is sensitive to outliers.

    Parameters
    ----------
    residuals : array-like of shape (samples,)

    Returns
    -------
    float
        In the unit of the residuals.
    """
    return float(np.sqrt(np.mean(_as_vector("residuals", residuals) ** 2)))


def sigma_68_error(residuals: ArrayLike) -> float:
    """Compute ε = σ68 / √(2M), the uncertainty of σ68: Bailer-Jones et al. (1998), eq. 2.

    Parameters
    ----------
    residuals : array-like of shape (M,)

    Returns
    -------
    epsilon : float
        In the unit of the residuals.
    """
    epsilon: float = sigma_68(residuals) / (2 * np.size(residuals)) ** 0.5  # eq. 2
    return epsilon


def correlation(true: ArrayLike, predicted: ArrayLike) -> float:
    """Compute r, the linear correlation coefficient: Bazarghan (2008), Table 1.

    Parameters
    ----------
    true, predicted : array-like of shape (samples,)
        Neither may be constant.

    Returns
    -------
    float
        From -1 to 1.
    """
    x, y = _as_vector_pair(true, predicted)
    x = x - x.mean()
    y = y - y.mean()
    for name, values in ("true", x), ("predicted", y):
        if not np.ptp(values) > 0:
            raise ValueError(f"the correlation is undefined because {name} is constant")
    return float(x @ y / np.sqrt((x @ x) * (y @ y)))


def scatter(true: ArrayLike, predicted: ArrayLike) -> float:
    """Compute s, the standard deviation of the residuals: Bazarghan (2008), Table 1.

    Parameters
    ----------
    true, predicted : array-like of shape (samples,)

    Returns
    -------
    float
        In the unit of the inputs.
    """
    x, y = _as_vector_pair(true, predicted)
    return float(np.std(y - x, ddof=1))


def confusion_matrix(true: ArrayLike, predicted: ArrayLike, classes: ArrayLike) -> IndexArray:
    """Count the samples for each pair of true and predicted class.

    Parameters
    ----------
    true, predicted : array-like of shape (samples,)
        Labels, each of which must be in `classes`.
    classes : array-like of shape (classes,)
        The order of the rows and columns.

    Returns
    -------
    counts : ndarray of shape (classes, classes)
        Row i, column j is the number of samples of class i that were predicted as class j.
    """
    true = as_label_array(true)
    predicted = as_label_array(predicted)
    classes = as_label_array(classes)
    is_true = true[:, None] == classes  # (samples, classes)
    is_predicted = predicted[:, None] == classes
    if is_true.shape != is_predicted.shape:
        raise ValueError(f"true and predicted differ in length: {len(true)} and {len(predicted)}")
    for name, labels, one_hot in ("true", true, is_true), ("predicted", predicted, is_predicted):
        unknown = labels[~one_hot.any(axis=1)].tolist()
        if unknown:
            raise ValueError(f"{name} contains the label {unknown[0]!r}, which is not in classes")
    counts: IndexArray = (is_true.T.astype(float) @ is_predicted).astype(int)
    return counts


def _as_vector(name: str, values: ArrayLike) -> FloatArray:
    """Convert to a non-empty float64 vector (samples,) of finite values."""
    vector = as_float_array(name, values).astype(float).ravel()
    if vector.size == 0:
        raise ValueError(f"{name} has too few samples: got 0")
    return vector


def _as_vector_pair(true: ArrayLike, predicted: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Convert to two float64 vectors (samples,) of the same length, at least 2."""
    x = _as_vector("true", true)
    y = _as_vector("predicted", predicted)
    if len(x) != len(y) or len(x) < 2:
        raise ValueError(
            "true and predicted must have the same number of values, at least 2, "
            f"got {len(x)} and {len(y)}"
        )
    return x, y
