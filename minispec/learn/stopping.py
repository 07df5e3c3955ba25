"""Early stopping: keep the weights with the lowest error on samples held out of the training.

The training error continues to decrease as a network overfits. The *validation error*, on the
held-out samples, decreases only while the network generalizes. It can increase temporarily and then
decrease again (Bailer-Jones et al. 1998, Figure 15), so training stops only after
`n_iter_no_change` updates without improvement.

    early_stopping = EarlyStopping(initial_weights, n_iter_no_change=100)
    def callback(weights, error):
        validation_error = compute_loss(network, weights, validation_batch)
        return early_stopping.update_best_weights(weights, validation_error)
    train(network, initial_weights, steps, optimizer, 10_000, callback=callback)
    best_weights = early_stopping.best_weights
"""

import numpy as np

from .arrays import BoolArray, FloatArray


class EarlyStopping:
    """Track each member's best weights, and whether it has stopped improving.

    Parameters
    ----------
    initial_weights : ndarray of shape (members, n_weights)
    n_iter_no_change : int
        A member stops after this many consecutive updates without a lower validation error.

    Attributes
    ----------
    best_weights : ndarray of shape (members, n_weights)
    best_error : ndarray of shape (members,)
    """

    def __init__(self, initial_weights: FloatArray, n_iter_no_change: int) -> None:
        self.n_iter_no_change = n_iter_no_change
        self.best_weights = initial_weights.copy()
        self.best_error = np.full(len(initial_weights), np.inf)
        self.no_improvement_count = np.zeros(len(initial_weights), int)

    @property
    def stopped(self) -> BoolArray:
        """Mask (members,) of the members that have stopped."""
        return self.no_improvement_count >= self.n_iter_no_change

    def update_best_weights(self, weights: FloatArray, validation_error: FloatArray) -> bool:
        """Store the weights of each running member whose validation error is its lowest so far.

        Parameters
        ----------
        weights : ndarray of shape (members, n_weights)
        validation_error : ndarray of shape (members,)

        Returns
        -------
        bool
            Whether all members have stopped.
        """
        improved = (validation_error < self.best_error) & ~self.stopped
        self.best_weights[improved] = weights[improved]
        self.best_error[improved] = validation_error[improved]
        self.no_improvement_count = np.where(improved, 0, self.no_improvement_count + 1)
        return bool(self.stopped.all())
