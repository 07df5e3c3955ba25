"""A trained model, and the bundle of model and reference data that the package includes."""

import hashlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from ..formats.archive import FilePath
from ..formats.model import read_model, write_model
from ..learn.arrays import FloatArray, StrArray
from .batching import select_rows
from .config import Config
from .inference.bands import group_by_resolution
from .inference.committees import Committees, Estimates, assemble_inputs
from .inference.normal_stars import NormalStars
from .inference.projection import Projector
from .inference.uncertainty import ErrorModel, assemble_error_inputs
from .measurement import Templates, measure_spectra
from .preprocessing.grid import GRID, RebinnedSpectra
from .serialization import (
    MODEL_SCHEMA,
    REFERENCE_SCHEMA,
    Nested,
    Schema,
    deserialize_attributes,
    serialize_attributes,
)
from .stars import Stars

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
BUNDLE_PATH = DATA_DIRECTORY / "model.npz"
# STELIB stars along the sequence that MILES lacks. `demo` classifies them, so none is trained on.
DEMO_STARS = (
    "HD34816", "HD147394", "HD77350", "HD116842", "G319", "HD113337", "HD39949", "HD41667",
    "HD94247", "HD12479",
)  # fmt: skip


@dataclass(eq=False)
class Model:
    """A classifier for any range, resolution and S/N, from `train` or `load_model`.

    Attributes
    ----------
    identifier : str
        Twelve hexadecimal digits that identify the trained weights.
    wavelength_range : tuple of float
        The first and last wavelength that the model uses, in Å.
    """

    stars: Stars = field(repr=False)
    grid: FloatArray = field(repr=False)  # the stars' wavelengths, in Å
    projector: Projector = field(repr=False)
    committees: Committees = field(repr=False)
    error_model: ErrorModel = field(repr=False)
    # For each training star, from the members that were trained without it.
    held_out_estimates: Estimates = field(repr=False)
    held_out_spt_error: FloatArray = field(repr=False)
    star_titles: StrArray = field(repr=False)  # name and type, for the `nearest` column
    # A few spectra, and the inputs that they gave at training time.
    probes: RebinnedSpectra = field(repr=False)
    probe_inputs: FloatArray = field(repr=False)

    @property
    def wavelength_range(self) -> tuple[float, float]:
        """The first and last wavelength that the model uses, in Å."""
        wavelength = GRID[self.projector.mask]
        return float(wavelength[0]), float(wavelength[-1])

    @property
    def identifier(self) -> str:
        """Twelve hexadecimal digits that identify the trained weights."""
        digest = hashlib.sha256()
        for committee in (self.committees.regressor, self.committees.classifier):
            digest.update(committee.weights_.astype("<f4").tobytes())
        return digest.hexdigest()[:12]

    def compute_probe_inputs(self, templates: Templates, config: Config) -> FloatArray:
        """Return all the networks' inputs (probes, inputs) for the probe spectra."""
        measurements = measure_spectra(self.probes, templates, config)
        inputs_by_row: dict[int, FloatArray] = {}
        for level, rows in group_by_resolution(measurements.fwhm, config.bands):
            group = select_rows(measurements, rows)
            features = self.projector.project_spectra(group, level, config).features
            estimates = self.committees.predict(features, config)
            error_inputs = assemble_error_inputs(features, estimates, config.inputs)
            inputs = np.column_stack([assemble_inputs(features), error_inputs, features.pnn_spt])
            inputs_by_row.update(zip(rows.tolist(), inputs))
        return np.array([inputs_by_row[row] for row in sorted(inputs_by_row)])

    def is_stale(self, templates: Templates, config: Config) -> bool:
        """Return whether the probe spectra now give other inputs than at training time."""
        differences = np.abs(self.compute_probe_inputs(templates, config) - self.probe_inputs)
        is_changed = ~(differences.max(axis=1) <= config.staleness.tolerance)  # True for NaN too
        return bool(np.mean(is_changed) > config.staleness.max_changed_fraction)

    def save(self, path: FilePath) -> None:
        """Write a model file atomically.

        Parameters
        ----------
        path : str or path-like
            A new file, or an existing model file to replace.

        Raises
        ------
        InputError
            If `path` is an existing file of any other kind.
        """
        write_model(path, serialize_attributes(self, MODEL_SCHEMA))


@dataclass(eq=False)
class Bundle:
    """The bundled model and its reference data. A user's model replaces only the estimates."""

    model: Model  # without its stars' flux, which the bundled libraries hold
    templates: Templates
    normal_stars: NormalStars
    atlas: Stars  # for plots: a typical star of each type and class, and the other kinds
    config_json: StrArray  # the feature and training parameters that it was built with


BUNDLE_SCHEMA: Schema = {"model": Nested("model", Model, MODEL_SCHEMA), **REFERENCE_SCHEMA}


@cache
def load_bundle() -> Bundle:
    """Return the package's Bundle. Its file is read on the first call."""
    return Bundle(**deserialize_attributes(read_model(BUNDLE_PATH), BUNDLE_SCHEMA))
