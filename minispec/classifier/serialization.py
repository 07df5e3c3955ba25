"""The keys of a model file, written out, and the migration of earlier versions.

A schema maps each stored key to an attribute. The keys are a released format and never change; the
attributes can be renamed freely. Nested keys are joined by dots: "projector.fine.u". Every value
is a plain array, so that a model file needs no pickle.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..formats.model import VERSION_KEY
from ..learn import Committee
from ..learn.arrays import AnyArray, FloatArray
from ..spectra.preparation import resample
from .inference.committees import Committees, Estimates, TypeHistogram
from .inference.normal_stars import NormalStars
from .inference.projection import BandPCA, Projector
from .inference.uncertainty import ErrorModel
from .measurement import Templates
from .preprocessing.grid import GRID, RebinnedSpectra
from .preprocessing.radial_velocity import VelocityTemplates
from .stars import LABELS, Stars
from .template_fit.library import TemplateLibrary

type Arrays = dict[str, AnyArray]
type Schema = Mapping[str, str | Nested]


class Nested(NamedTuple):
    """An attribute that holds an object, stored under a key prefix."""

    attribute: str
    factory: Callable[..., object]
    schema: Schema | None  # None for a Committee, whose keys are those of `get_state`


_STARS: Schema = {
    "flux": "flux",
    "fwhm": "fwhm",
    "name": "name",
    "sptype": "sptype",
    "star": "star",
    "spt": "spt",
    "luminosity": "luminosity",
    "log_teff": "log_teff",
    "logg": "logg",
    "feh": "feh",
}
_BAND_PCA: Schema = {"u": "u", "eigenvalues": "eigenvalues", "stars": "pattern_coefficients"}
_PROJECTOR: Schema = {
    "usable": "mask",
    "fwhm": "native_fwhm",
    "fine": Nested("fine_pca", BandPCA, _BAND_PCA),
    "broad": Nested("broad_pca", BandPCA, _BAND_PCA),
    "rows": "pattern_rows",
    "spt": "pattern_spt",
    "omega": "pattern_weights",
}
_HISTOGRAM: Schema = {"spt": "spt", "luminosity": "luminosity", "stars": "counts"}
_COMMITTEES: Schema = {
    "continuous": Nested("regressor", Committee.from_state, None),
    "classes": Nested("classifier", Committee.from_state, None),
    "first_taught": "min_labelled_spt",
    "last_taught": "max_labelled_spt",
    "cells": Nested("histogram", TypeHistogram, _HISTOGRAM),
    "temperature": "temperature",
}
_ERROR_MODEL: Schema = {
    "committee": Nested("committee", Committee.from_state, None),
    "factors": "calibration_factors",
}
_ESTIMATES: Schema = {
    "spt": "spt",
    "luminosity": "luminosity",
    "log_teff": "log_teff",
    "logg": "logg",
    "feh": "feh",
    "probabilities": "probabilities",
    "votes": "votes",
    "member_spread": "member_spread",
    "like_stars": "neighbor_count",
}
_PROBES: Schema = {"flux": "flux", "sampling": "pixel_width", "fwhm": "stated_fwhm"}
MODEL_SCHEMA: Schema = {
    "stars": Nested("stars", Stars, _STARS),
    "grid": "grid",
    "projector": Nested("projector", Projector, _PROJECTOR),
    "networks": Nested("committees", Committees, _COMMITTEES),
    "error_bars": Nested("error_model", ErrorModel, _ERROR_MODEL),
    "held_out.estimates": Nested("held_out_estimates", Estimates, _ESTIMATES),
    "held_out.spt_error": "held_out_spt_error",
    "titles": "star_titles",
    "probes": Nested("probes", RebinnedSpectra, _PROBES),
    "probe_inputs": "probe_inputs",
}

_TEMPLATE_LIBRARY: Schema = {
    "components": "components",
    "coefficients": "coefficients",
    "power": "block_power",
    "kind": "kind",
    "sptype": "sptype",
    "spt": "spt",
    "luminosity": "luminosity",
    "star": "star",
}
_TEMPLATES: Schema = {
    "templates": Nested("velocity", VelocityTemplates, {"lines": "lines"}),
    "known": Nested("library", TemplateLibrary, _TEMPLATE_LIBRARY),
}
_NORMAL_STARS: Schema = {"lines": "lines", "normal": "is_normal", "scatter": "scatter"}
# What the package's own model file holds besides its model.
REFERENCE_SCHEMA: Schema = {
    "reference": Nested("templates", Templates, _TEMPLATES),
    "normal": Nested("normal_stars", NormalStars, _NORMAL_STARS),
    "atlas": Nested("atlas", Stars, _STARS),
    "settings": "config_json",
}

_VERSION_1_GRID = {"FIRST_WAVELENGTH": 3800, "STEP": 4e-4, "PIXELS": 1664}


def serialize_attributes(source: object, schema: Schema) -> Arrays:
    """Return the attributes of `source` as arrays, under the keys of `schema`."""
    arrays = {}
    for key, entry in schema.items():
        if isinstance(entry, str):
            arrays[key] = np.asarray(getattr(source, entry))
            continue
        value = getattr(source, entry.attribute)
        if entry.schema is None:
            nested_arrays = value.get_state()
        else:
            nested_arrays = serialize_attributes(value, entry.schema)
        arrays |= {f"{key}.{name}": array for name, array in nested_arrays.items()}
    return arrays


def deserialize_attributes(arrays: Arrays, schema: Schema) -> dict[str, Any]:
    """Invert `serialize_attributes`. Raises KeyError or ValueError if `arrays` do not match."""
    attributes: dict[str, Any] = {}
    for key, entry in schema.items():
        if isinstance(entry, str):
            attributes[entry] = arrays[key]
            continue
        nested_arrays = _select_prefix(arrays, key)
        if entry.schema is None:
            attributes[entry.attribute] = entry.factory(nested_arrays)
        else:
            arguments = deserialize_attributes(nested_arrays, entry.schema)
            attributes[entry.attribute] = entry.factory(**arguments)
    return attributes


def _select_prefix(arrays: Arrays, name: str) -> Arrays:
    """Return the arrays whose keys start with `name` and a dot, without that prefix."""
    prefix = f"{name}."
    return {
        key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)
    }


def migrate_stars(arrays: Arrays) -> Stars:
    """Return the training stars of a model file of any version, on the current grid."""
    columns = _select_prefix(arrays, "stars")
    if arrays[VERSION_KEY] == 1:
        columns |= dict(zip(LABELS, columns["labels"].T, strict=True))
    stars = Stars(**deserialize_attributes(columns, _STARS))
    grid = _get_stored_grid(arrays)
    lengths = {len(column) for column in stars}
    if len(lengths) > 1 or stars.flux.shape[1:] != grid.shape:
        raise ValueError(f"the stars' columns have lengths {lengths}, on a grid of {len(grid)}")
    if is_current_grid(grid):
        return stars
    return stars._replace(flux=resample(grid, stars.flux, GRID).astype(np.float16))


def _get_stored_grid(arrays: Arrays) -> FloatArray:
    """Return the wavelengths of a model file's stars, in Å."""
    if arrays[VERSION_KEY] == 1:
        settings = _VERSION_1_GRID
    elif arrays[VERSION_KEY] == 2:
        settings = json.loads(str(arrays["settings"]))
    else:
        return arrays["grid"]
    log_offsets = settings["STEP"] * np.arange(settings["PIXELS"])
    grid: FloatArray = settings["FIRST_WAVELENGTH"] * np.exp(log_offsets)
    return grid


def is_current_grid(grid: FloatArray) -> bool:
    """Return whether `grid` equals GRID, up to the rounding of another processor's exp."""
    return grid.shape == GRID.shape and np.allclose(grid, GRID, rtol=1e-12)
