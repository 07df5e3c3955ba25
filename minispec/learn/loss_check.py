"""Validation of a loss function's axis order.

If two axes have the same length, a loss that confuses them runs without an error and returns a
wrong gradient. So the loss is first called on a probe in which they differ.
"""

import numpy as np

from .arrays import FloatArray
from .losses import Loss, cross_entropy, pseudo_huber, squared

EXPECTED_SIGNATURE = (
    "loss(z, t, sample_weight) takes z of shape (members, outputs, samples) and t of shape "
    "(outputs, samples), and must return E of shape (members,) and δ of the shape of z"
)


@np.errstate(all="ignore")
def check_loss_axes(loss: Loss, t: FloatArray) -> None:
    """Check that a custom loss treats axis 0 as independent members.

    Parameters
    ----------
    loss : callable
    t : ndarray of shape (outputs, samples)
        Real targets, since a loss may depend on their values or on their shape.

    Raises
    ------
    ValueError
        If the loss fails on the probe, returns other shapes, or mixes the members.
    """
    if loss in (squared, pseudo_huber, cross_entropy):
        return
    member_count = min({2, 3, 4} - set(t.shape))
    rng = np.random.default_rng(0)
    z = rng.uniform(0.1, 0.9, (member_count, *t.shape))
    sample_weight = rng.uniform(0.1, 0.9, (member_count, 1, t.shape[1]))
    error, delta = _call_loss(loss, z, t, sample_weight)
    last_error, last_delta = _call_loss(loss, z[-1:], t, sample_weight[-1:])
    for stacked, alone in (error[-1:], last_error), (delta[-1:], last_delta):
        if (np.abs(stacked - alone) > 1e-4 * np.abs(alone).max()).any():
            raise ValueError(
                f"{EXPECTED_SIGNATURE}, but its result for one member depends on the others: "
                "sum over axes (1, 2), and index the outputs on axis 1"
            )


def _call_loss(
    loss: Loss, z: FloatArray, t: FloatArray, sample_weight: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the loss's E and δ for copies of the arguments, after checking their shapes."""
    try:
        error, delta = loss(z.copy(), t.copy(), sample_weight.copy())
    except (ValueError, IndexError) as cause:
        raise ValueError(f"{EXPECTED_SIGNATURE}, but for z {z.shape} it raised: {cause}") from cause
    if np.shape(error) != (len(z),) or np.shape(delta) != z.shape:
        raise ValueError(
            f"{EXPECTED_SIGNATURE}, got E {np.shape(error)} and δ {np.shape(delta)} "
            f"for z {z.shape}: sum over axes (1, 2)"
        )
    return np.asarray(error), np.asarray(delta)
