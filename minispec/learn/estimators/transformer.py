"""scikit-learn's interface for the names and the container of a transformer's output."""

import sys
from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import AnyArray, FloatArray
from ..checks import require_choice
from .base import FEATURE_NAMES_KEY, Estimator

CONTAINERS = ("default", "pandas", "polars")


class Transformer(Estimator, ABC):
    """An estimator whose `transform` returns named columns, as an array or a data frame."""

    _sklearn_output_config: dict[str, str]  # `sklearn.clone` copies the attribute of this name

    def set_output(self, *, transform: str | None = None) -> Self:
        """Set the container that `transform` and `fit_transform` return.

        Until it is set, scikit-learn's global `transform_output` applies.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            An array, or a data frame of that library. None leaves the setting unchanged.

        Returns
        -------
        self
        """
        if transform is not None:
            require_choice("transform", transform, CONTAINERS)
            self._sklearn_output_config = {"transform": transform}
        return self

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> AnyArray:
        """Return the names of the output columns, such as "pca0", "pca1", ...

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the input columns. They are only validated.

        Returns
        -------
        ndarray of str objects, of shape (outputs,)

        Raises
        ------
        ValueError
            If `input_features` does not match the columns of the fit.
        """
        self._require_fitted()
        if input_features is not None:
            self._validate_input_features([str(name) for name in np.ravel(input_features)])
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{index}" for index in range(self._get_output_count())], object)

    @abstractmethod
    def _get_output_count(self) -> int:
        """Return the number of columns that the fitted `transform` returns."""

    def _validate_input_features(self, names: list[str]) -> None:
        """Raise ValueError, in scikit-learn's wording, unless `names` match the fit's columns."""
        for name, fitted_name in zip(names, getattr(self, FEATURE_NAMES_KEY, [])):
            if name != fitted_name:
                raise ValueError(
                    "input_features is not equal to feature_names_in_: "
                    f"got {name!r}, expected {fitted_name!r}"
                )
        feature_count = vars(self)["n_features_in_"]
        if len(names) != feature_count:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({feature_count}), got {len(names)}"
            )

    def _get_container(self) -> str:
        """Return the setting of `set_output`, or else scikit-learn's global one."""
        if hasattr(self, "_sklearn_output_config"):
            return self._sklearn_output_config["transform"]
        sklearn = sys.modules.get("sklearn")  # a caller that has configured it has imported it
        return sklearn.get_config()["transform_output"] if sklearn else "default"

    def _wrap_output(self, output: FloatArray, X: ArrayLike) -> FloatArray:
        """Return `output` (samples, outputs) in the configured container, with the index of X."""
        container = self._get_container()
        if container == "default":
            return output
        require_choice("transform_output", container, CONTAINERS)
        library: Any = import_module(container)
        names = self.get_feature_names_out().tolist()
        if container == "polars":
            frame = library.DataFrame(output, schema=names, orient="row")
        else:
            index = X.index if isinstance(X, library.DataFrame) else None
            frame = library.DataFrame(output, index=index, columns=names)
        return cast(FloatArray, frame)  # typed as the default, so that callers need no cast
