"""Loading a user's model file of any version, with retraining if its networks are stale."""

import logging
import os

from ..formats.archive import FilePath
from ..formats.model import VERSION, VERSION_KEY, read_model
from ..spectra.errors import InputError
from .config import DEFAULT_CONFIG
from .model import Model, load_bundle
from .serialization import (
    MODEL_SCHEMA,
    Arrays,
    deserialize_attributes,
    is_current_grid,
    migrate_stars,
)
lazy from .training.model import fit_model

logger = logging.getLogger("minispec")


def load_model(path: FilePath) -> Model:
    """Read a model file.

    If this release computes other network inputs than the one that saved the model, the model is
    retrained from its stored stars, and a warning is logged.

    Parameters
    ----------
    path : str or path-like
        A file from `Model.save` or `minispec train`, of any released version.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If the file is damaged, or from a newer release.
    """
    arrays = read_model(path)
    try:
        stars = migrate_stars(arrays)
        model = _deserialize_current_model(arrays)
    except LookupError, TypeError, ValueError:
        raise InputError(f"{path}: damaged model file: arrays are missing or mismatched") from None
    if model is not None:
        return model
    name = os.fspath(path)
    upgrade_code = f"minispec.load_model({name!r}).save({name!r})"
    logger.warning(
        "%s is from an earlier minispec: training it again. To upgrade it, run in Python: %s",
        name,
        upgrade_code,
    )
    return fit_model(stars, load_bundle().templates, DEFAULT_CONFIG)


def _deserialize_current_model(arrays: Arrays) -> Model | None:
    """Return the model as it was saved, or None if its networks are stale."""
    if arrays[VERSION_KEY] < VERSION or not is_current_grid(arrays["grid"]):
        return None
    model = Model(**deserialize_attributes(arrays, MODEL_SCHEMA))
    star_count = len(model.stars.name)
    if len(model.star_titles) != star_count:
        raise ValueError(f"expected {star_count} titles, got {len(model.star_titles)}")
    # Arrays of mismatched shapes fail here, and not in the middle of a run.
    return None if model.is_stale(load_bundle().templates, DEFAULT_CONFIG) else model
