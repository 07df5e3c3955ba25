"""What a committee with `warm_start=True` keeps from its previous fit."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import FloatArray


class ErrorCurves(NamedTuple):
    """Each member's loss (steps or epochs, members), or None if it was not recorded."""

    train: FloatArray | None
    test: FloatArray | None
    validation: FloatArray | None


class PreviousFit(NamedTuple):
    """The weights to continue from, the scaling that they assume, and their history."""

    weights: FloatArray  # (members, n_weights)
    x_scale: FloatArray  # (2, features)
    y_scale: FloatArray  # (2, outputs)
    curves: ErrorCurves
    structure: dict[str, Any]  # the values that the next fit must share, by name

    @property
    def step_count(self) -> int:
        """The number of recorded training steps."""
        return 0 if self.curves.train is None else len(self.curves.train)

    def require_same_structure(self, structure: dict[str, Any]) -> None:
        """Raise ValueError if the next fit's `structure` differs from this one's."""
        for name, expected in self.structure.items():
            if structure[name] != expected:
                raise ValueError(
                    f"warm_start=True requires the {name} of the previous fit, {expected!r}, "
                    f"got {structure[name]!r}"
                )

    def extend_curves(self, new: ErrorCurves) -> ErrorCurves:
        """Append the next fit's curves. The test error is NaN for a fit without a test set."""
        old = self.curves
        old_test = old.test
        new_test = new.test
        if old_test is not None or new_test is not None:  # keep its rows aligned with the steps
            old_test = _fill_missing_curve(old_test, old.train)
            new_test = _fill_missing_curve(new_test, new.train)
        return ErrorCurves(
            train=_concatenate_curves(old.train, new.train),
            test=_concatenate_curves(old_test, new_test),
            validation=_concatenate_curves(old.validation, new.validation),
        )


def _fill_missing_curve(curve: FloatArray | None, template: FloatArray | None) -> FloatArray | None:
    """Return `curve` or, if it is None, NaN in the shape of `template`."""
    if curve is None and template is not None:
        return np.full_like(template, np.nan)
    return curve


def _concatenate_curves(*curves: FloatArray | None) -> FloatArray | None:
    """Concatenate the curves that are not None. Return None if all are."""
    recorded = [curve for curve in curves if curve is not None]
    return np.concatenate(recorded) if recorded else None
