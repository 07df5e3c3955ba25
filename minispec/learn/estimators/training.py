"""The callback for `mlp.train`: divergence detection, learning curves and early stopping."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...parallel import is_cancelled
from .. import mlp
from ..arrays import FloatArray
from ..stopping import EarlyStopping

type Callback = Callable[[int, FloatArray, FloatArray], bool | None]  # step, weights, loss

DIVERGENCE_CHECK_INTERVAL = 32  # steps
DIVERGENCE_FACTOR = 20  # times (|initial error| + 1)


class DivergenceError(ValueError):
    """The training error became non-finite, or grew far beyond its initial value."""


class Validation(NamedTuple):
    """The validation set and schedule for early stopping."""

    batch: mlp.Batch
    steps_per_epoch: int  # the validation error is evaluated once per epoch
    n_iter_no_change: int  # epochs


class TrainedMember(NamedTuple):
    """A trained network, and its errors up to the step at which it stopped."""

    weights: FloatArray  # (n_weights,)
    train_error: FloatArray  # (steps,)
    test_error: FloatArray  # (steps,), or empty
    validation_error: FloatArray  # (epochs,), or empty


class TrainingMonitor:
    """The `callback` of `mlp.train`, for members with `initial_weights` (members, n_weights).

    `divergence_hint` is the remedy that a DivergenceError suggests. `callback` is the user's, and
    its step numbers start at `first_step`.
    """

    def __init__(
        self,
        network: mlp.Network,
        initial_weights: FloatArray,
        divergence_hint: str,
        test_batch: mlp.Batch | None,
        validation: Validation | None,
        callback: Callback | None,
        first_step: int,
    ) -> None:
        self.network = network
        self.divergence_hint = divergence_hint
        self.test_batch = test_batch
        self.validation = validation
        self.callback = callback
        self.first_step = first_step
        n_iter_no_change = validation.n_iter_no_change if validation else 1
        self.early_stopping = EarlyStopping(initial_weights, n_iter_no_change)
        self.train_error: list[FloatArray] = []
        self.test_error: list[FloatArray] = []
        self.validation_error: list[FloatArray] = []
        self.epoch_counts = np.zeros(len(initial_weights), int)  # begun before each member stopped

    def __call__(self, weights: FloatArray, error: FloatArray) -> bool:
        """Record one step. Return whether training should stop."""
        if is_cancelled():
            raise ValueError("training was cancelled by an error or interrupt in another thread")
        step = len(self.train_error)
        self.train_error.append(error)
        if (step + 1) % DIVERGENCE_CHECK_INTERVAL == 0:
            self.check_divergence(error)
        if self.test_batch is not None:
            self.test_error.append(mlp.compute_loss(self.network, weights, self.test_batch))
        # Copies, so that the callback cannot alter the training or the recorded errors.
        if self.callback is not None and self.callback(
            self.first_step + step, weights.copy(), error.copy()
        ):
            return True
        if self.validation is None or step % self.validation.steps_per_epoch != 0:
            return False
        return self._record_validation_error(weights, self.validation.batch)

    def check_divergence(self, error: FloatArray) -> None:
        """Raise DivergenceError if any member's `error` (members,) is far above its initial one."""
        limit = DIVERGENCE_FACTOR * (np.abs(self.train_error[0]) + 1)
        if not (error < limit).all():  # also true for NaN
            raise DivergenceError(f"training diverged: {self.divergence_hint}")

    def collect_members(self, final_weights: FloatArray) -> list[TrainedMember]:
        """Return each member with its final weights or, with early stopping, its best weights."""
        weights = final_weights
        step_counts = np.full(len(weights), len(self.train_error))
        if self.validation is not None:
            steps_to_last_validation = (self.epoch_counts - 1) * self.validation.steps_per_epoch + 1
            stopped = self.early_stopping.stopped
            step_counts = np.where(stopped, steps_to_last_validation, step_counts)
            self._record_validation_error(final_weights, self.validation.batch)
            weights = self.early_stopping.best_weights
        shape = (-1, len(weights))  # one column per member, even if nothing was recorded
        train_error = np.reshape(self.train_error, shape)
        test_error = np.reshape(self.test_error, shape)
        validation_error = np.reshape(self.validation_error, shape)
        return [
            TrainedMember(
                weights=weights[member],
                train_error=train_error[: step_counts[member], member],
                test_error=test_error[: step_counts[member], member],
                validation_error=validation_error[: self.epoch_counts[member], member],
            )
            for member in range(len(weights))
        ]

    def _record_validation_error(self, weights: FloatArray, batch: mlp.Batch) -> bool:
        """Record the error of `weights` on `batch`. Return whether all members have stopped."""
        error = mlp.compute_loss(self.network, weights, batch)
        self.validation_error.append(error)
        self.epoch_counts[~self.early_stopping.stopped] += 1
        return self.early_stopping.update_best_weights(weights, error)


def stack_error_curves(curves: list[FloatArray]) -> FloatArray | None:
    """Stack curves as columns (steps, members), padded with NaN. Return None if all are empty."""
    step_count = max(map(len, curves))
    if step_count == 0:
        return None
    columns = np.full((step_count, len(curves)), np.nan, np.result_type(curves[0], np.float32))
    for member, curve in enumerate(curves):
        columns[: len(curve), member] = curve
    return columns
