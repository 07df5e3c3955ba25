"""Hypothesis strategies and test data, shared by the property tests here and in tests/.

Hypothesis chooses the shapes, the settings and a seed, and NumPy fills the arrays from that seed.
The values then have no exact ties, and a failure still shrinks to the smallest shape. Edge cases,
such as constant columns and large offsets, are added explicitly by the tests that cover them.
"""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from minispec import MKType
from minispec.learn import losses
from minispec.learn.estimators.settings import ACTIVATIONS
from minispec.learn.mlp import Network, layers

seeds = st.integers(0, 2**32 - 1)
generators = seeds.map(np.random.default_rng)
sizes = st.integers(1, 4)
activations = st.sampled_from(["sigmoid", "tanh", "relu"])
hidden_layers = st.lists(st.integers(1, 4), max_size=3).map(tuple)
flux_scales = st.sampled_from([1e-17, 1e-3, 1e6])  # cgs fluxes, and raw counts
# Also 1 µJy in SI units. A failure shrinks to a scale of 1, unless it depends on the scale.
scales = st.sampled_from([1, 1e-17, 1e6, 1e-32])
likelihood_scales = st.sampled_from([1, 1e-200])
sigmas = st.floats(0.5, 5)  # large enough that the PNN's literal kernel does not underflow


def copy_read_only(*arrays):
    """Return read-only copies, so that a function that writes to its argument raises an error."""
    copies = [np.array(array) for array in arrays]
    for copy in copies:
        copy.flags.writeable = False
    return copies


def compute_numerical_gradient(function, z, step=1e-6):
    """Return the gradient of a scalar `function` at the array `z`, by central differences."""
    perturbations = step * np.eye(z.size).reshape(-1, *z.shape)
    differences = [function(z + dz) - function(z - dz) for dz in perturbations]
    return np.reshape(differences, z.shape) / (2 * step)


@st.composite
def matrices(draw, rows=(2, 12), columns=(1, 12)):
    """Read-only (samples, features), tall or wide, with correlated columns and a nonzero mean."""
    row_count = draw(st.integers(*rows))
    column_count = draw(st.integers(*columns))
    rng = draw(generators)
    noise = rng.normal(size=(row_count, column_count))
    row_offsets = rng.normal(size=(row_count, 1))
    column_means = rng.uniform(5, 10, column_count)
    [matrix] = copy_read_only(noise + row_offsets + column_means)
    return matrix


@st.composite
def loss_arguments(draw, min_outputs=1, weight_per_output=True):
    """(z, t, sample_weight) in every shape that a loss accepts. t sums to 1 over the outputs."""
    outputs = draw(st.integers(min_outputs, 4))
    members = draw(sizes)
    samples = draw(sizes)
    rng = draw(generators)
    z = rng.normal(size=(members, outputs, samples))
    t = rng.dirichlet(np.ones(outputs), samples).T
    weight_outputs = draw(st.sampled_from([1, outputs])) if weight_per_output else 1
    weight_members = draw(st.sampled_from([1, members]))
    sample_weight = rng.random((weight_members, weight_outputs, samples))
    return z, t, sample_weight


class Problem(NamedTuple):
    """Training samples X, their regression targets and class labels, and test samples."""

    X: np.ndarray
    values: np.ndarray
    labels: np.ndarray
    X_test: np.ndarray

    def get_targets(self, mode):
        """Return the training targets for an estimator's `mode`."""
        return self.values if mode == "continuous" else self.labels


@st.composite
def problems(draw):
    """A small Problem with two to four classes, of unequal sizes and shuffled."""
    rng = draw(generators)
    class_count = draw(st.integers(2, 4))
    sample_count = class_count + draw(st.integers(1, 12))
    feature_count = draw(sizes)
    extra_labels = rng.integers(class_count, size=sample_count - class_count)
    labels = rng.permutation([*range(class_count), *extra_labels])
    X = rng.normal(size=(sample_count, feature_count))
    X_test = rng.normal(size=(5, feature_count))
    values = rng.normal(3, 2, sample_count)
    return Problem(X, values, labels, X_test)


def make_easy_problem(samples=90, seed=0):
    """Return a Problem with three collinear clusters, and regression targets linear in X."""
    rng = np.random.default_rng(seed)
    labels = np.arange(samples) * 3 // samples
    X, X_test = rng.normal(0, 0.4, (2, samples, 2)) + np.outer(labels, [3, 1])
    return Problem(X, X @ [1, -0.5], labels, X_test)


@st.composite
def networks(draw, losses=(losses.squared, losses.pseudo_huber, losses.cross_entropy)):
    """An architecture of any depth, activation and loss."""
    layer_sizes = (draw(sizes), *draw(hidden_layers), draw(st.integers(1, 3)))
    return Network(layer_sizes, ACTIVATIONS[draw(activations)], draw(st.sampled_from(losses)))


def as_layers(network, row):
    """Convert one member's weight vector to the list of (W, b) that `literal` takes."""
    return [(W[0], b[0, :, 0]) for W, b in layers(network, row[None])]


def as_row(literal_layers):
    """Convert a list of (W, b) to one member's weight vector: the inverse of `as_layers`."""
    return np.concatenate([np.c_[W, b].ravel() for W, b in literal_layers])


@st.composite
def wavelength_grids(draw, pixels=(8, 300)):
    """Wavelengths in Å, ascending in uniform, logarithmic or irregular steps."""
    pixel_count = draw(st.integers(*pixels))
    rng = draw(generators)
    uniform_steps = np.ones(pixel_count)
    logarithmic_steps = 1.002 ** np.arange(pixel_count)
    irregular_steps = rng.uniform(0.5, 1.5, pixel_count)
    steps = draw(st.sampled_from([uniform_steps, logarithmic_steps, irregular_steps]))
    start = draw(st.floats(3500, 7000))
    dispersion = draw(st.floats(0.3, 3))
    return start + dispersion * np.cumsum(steps)


@st.composite
def batches(draw, pixels=(8, 300)):
    """Wavelengths (pixels,) and positive, noisy fluxes (spectra, pixels)."""
    wavelength = draw(wavelength_grids(pixels))
    spectrum_count = draw(st.integers(1, 3))
    return wavelength, draw(generators).uniform(0.5, 2, (spectrum_count, len(wavelength)))


mk_types = st.builds(
    MKType,
    letter=st.sampled_from("OBAFGKM"),
    subtype=st.integers(0, 19).map(lambda halves: halves / 2),
    luminosity=st.none() | st.integers(2, 12).map(lambda halves: halves / 2),
)

# The parser rejects almost all random text at the first character, so also join its tokens.
_TYPE_TOKENS = [*"OBAFGKMCDNSWIV0159./-+:() ,khmgdepab\n", "sd", "III", "Ia", "9" * 20, "９", "²"]
type_like_text = st.text() | st.lists(st.sampled_from(_TYPE_TOKENS), max_size=10).map("".join)
