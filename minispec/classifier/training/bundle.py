"""Building the package's model file from the bundled libraries."""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields, replace

import numpy as np

from ...formats.batch import load_bundled_library, read_batch
from ...learn.arrays import BoolArray, IndexArray, StrArray
from ...spectra.library import Library
from ...spectra.preparation import resample
from ..batching import concatenate_batches, select_rows
from ..config import Config
from ..config.features import FeatureConfig
from ..config.training import TrainingConfig
from ..model import DATA_DIRECTORY, DEMO_STARS, Bundle, Model
from ..preprocessing.grid import GRID, TELLURIC_MASK, make_range_mask
from ..stars import Stars
from .dataset import measure_libraries, merge_labels, to_stars
from .model import fit_model
from .normal_stars import fit_normal_stars
from .targets import has_unreliable_type
from .templates import build_templates

TYPE_CORRECTIONS = {
    # The catalogue's string does not show the kind of these stars.
    "HD4539": "sdB", "HD149382": "sdB", "FEIGE110": "sdO", "LTT4364": "DQ",
    "HD7351": "S", "HD96360": "S",
    # MILES has these on the old scale for M dwarfs, up to 2.5 subtypes later than the current one.
    "HD1326B": "M3.5V", "HD173740": "M3.5V", "BD+195116B": "M4.5V", "G156-031": "M5V",
    # The SDSS K templates are typed two to four subtypes later than the MK standards would be.
    **{f"SDSS-K{n}{roman}": f"K{roman}" for n in range(8) for roman in ("III", "V")},
}  # fmt: skip
_MS_STARS = ("HD30959", "HD163990")  # intermediate between M and S, and a template of neither
_B0 = 8  # SpT


def read_training_libraries() -> list[Library]:
    """Read MILES, STELIB and the supplement, with corrected types and without the demo's stars."""
    supplement = [read_batch(path) for path in sorted(DATA_DIRECTORY.glob("supplement_*.npz"))]
    libraries = []
    for source in (load_bundled_library("miles"), load_bundled_library("stelib"), *supplement):
        library = source.select(~np.isin(source.star, DEMO_STARS + _MS_STARS))
        catalogue = zip(library.star, library.sptype)
        library.sptype = np.array([TYPE_CORRECTIONS.get(star, text) for star, text in catalogue])
        libraries.append(library)
    return libraries


def build_bundle(libraries: Sequence[Library], config: Config, copy_factor: int) -> Bundle:
    """Train a Bundle on `libraries` that state their FWHM, with `copy_factor` as in `fit_model`."""
    stars = _measure_stars(libraries, config)
    templates = build_templates(stars, config)
    is_mk_star = np.isin(stars.kind, ("star", "cool subdwarf"))
    model = fit_model(select_rows(stars, is_mk_star), templates, config, copy_factor)
    normal_stars, peculiarity = fit_normal_stars(model, templates, config)

    typical_stars = select_rows(model.stars, _select_atlas_rows(model, peculiarity == "", config))
    atlas = concatenate_batches([typical_stars, select_rows(stars, ~is_mk_star)])
    model = replace(
        model,
        star_titles=_append_peculiarities(model, peculiarity),
        stars=model.stars._replace(flux=model.stars.flux[:, :0]),  # see Bundle.model
    )
    return Bundle(model, templates, normal_stars, atlas, np.array(serialize_config(config)))


def serialize_config(config: Config) -> str:
    """Return the feature and training parameters as JSON, by which a test detects a stale build."""
    groups = (*fields(FeatureConfig), *fields(TrainingConfig))
    return json.dumps({group.name: asdict(getattr(config, group.name)) for group in groups})


def _measure_stars(libraries: Sequence[Library], config: Config) -> Stars:
    """Shift the stars to the rest frame, with templates built from the published spectra."""
    published = merge_labels(concatenate_batches([_rebin_library(each) for each in libraries]))
    measured = measure_libraries(libraries, build_templates(published, config), config)
    # These are published in the rest frame, and their lines are too few or too broad to improve it.
    keep_published = np.isin(published.kind, ("white dwarf", "Wolf-Rayet"))
    return published._replace(flux=np.where(keep_published[:, None], published.flux, measured.flux))


def _rebin_library(library: Library) -> Stars:
    flux = np.where(TELLURIC_MASK, np.nan, resample(library.wavelength, library.flux, GRID))
    return to_stars(library, flux, np.full(len(flux), library.fwhm))


def _append_peculiarities(model: Model, peculiarity: StrArray) -> StrArray:
    """Return the star titles with each detected `peculiarity` that the catalogue lacks."""
    titles = []
    for title, mk, detected in zip(model.star_titles, model.stars.types, peculiarity):
        titles.append(title if mk.peculiarity else f"{title} {detected}".strip())
    return np.array(titles)


def _select_atlas_rows(model: Model, is_normal: BoolArray, config: Config) -> IndexArray:
    """Select the star of smallest residual in each type and class, with and without the red."""
    stars = model.stars
    estimates = model.held_out_estimates
    spt_residual = np.abs(estimates.spt - stars.spt)
    class_residual = np.abs(estimates.luminosity - stars.luminosity)
    is_typical = is_normal & ~has_unreliable_type(stars, config.labels)
    is_typical &= stars.luminosity % 1 == 0
    is_typical &= spt_residual < np.clip(model.held_out_spt_error, 1, 2)
    is_typical &= class_residual < np.where(stars.spt < _B0, 2, 0.8)  # O stars' classes are poor

    candidates = np.flatnonzero(is_typical)
    total_residual = spt_residual + class_residual
    ranked = candidates[np.argsort(total_residual[candidates])]
    has_red = np.isfinite(stars.flux[:, make_range_mask((8420, 8800))]).mean(axis=1) > 0.9
    keys = np.column_stack([stars.spt, stars.luminosity, has_red])[ranked]
    _, first_of_key = np.unique(keys, axis=0, return_index=True)
    return ranked[first_of_key]
