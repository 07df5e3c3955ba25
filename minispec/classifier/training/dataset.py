"""The training set: library spectra on the grid and in the rest frame, with their labels."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...learn.arrays import AnyArray, BoolArray, FloatArray, IndexArray
from ...spectra.continuum import interpolate_blocks
from ...spectra.errors import InputError
from ...spectra.library import Library
from ...spectra.preparation import smooth
from ..batching import BATCH_SIZE, concatenate_batches, select_rows, split_range
from ..config import Config
from ..config.training import TrainingSetConfig
from ..measurement import Templates, measure_spectra, rebin_spectra
from ..preprocessing.grid import GRID, PIXEL_COUNT, WINDOW_SIZE, is_too_short, validate_range
from ..stars import LABELS, Stars

logger = logging.getLogger("minispec")

_MAX_FLUX = 1e4  # over the median; float16 can represent it
_CHUNK_SIZE = 8 * BATCH_SIZE  # spectra in memory at once


def measure_libraries(libraries: Sequence[Library], templates: Templates, config: Config) -> Stars:
    """Measure all the spectra of `libraries`, and share labels between spectra of one star."""
    for library in libraries:
        validate_range(library.wavelength, config.data_limits)
    chunks = []
    for library in libraries:
        for rows in split_range(0, len(library), _CHUNK_SIZE):
            chunks.append(_measure_library(library.select(rows), templates, config))
    return merge_labels(concatenate_batches(chunks))


def _measure_library(library: Library, templates: Templates, config: Config) -> Stars:
    """Shift `library` to the rest frame. Noisy pixels are smoothed, and the noisiest masked."""
    limits = config.training_set
    measurements = measure_spectra(rebin_spectra(library, config), templates, config)
    noise = interpolate_blocks(measurements.noise_density, WINDOW_SIZE, PIXEL_COUNT)
    flux = np.where(measurements.valid & (noise < limits.max_noise), measurements.flux, np.nan)
    lowest_noise = np.percentile(measurements.noise_density, 20, axis=1, keepdims=True)
    threshold = np.maximum(limits.smoothing_noise_ratio * lowest_noise, limits.smoothing_noise)
    flux = np.where(noise > threshold, smooth(GRID, flux, limits.smoothing_fwhm), flux)
    return to_stars(library, flux, measurements.fwhm)


def to_stars(library: Library, flux: FloatArray, fwhm: FloatArray) -> Stars:
    """Combine the labels of `library` with its rest-frame `flux` (n, pixels) and `fwhm` (n,)."""
    teff = np.where(library.teff > 0, library.teff, np.nan)
    return Stars(
        flux=to_half_precision(flux),
        fwhm=fwhm,
        name=library.name,
        sptype=library.sptype,
        star=library.star,
        spt=library.spt,
        luminosity=np.minimum(library.luminosity, 5),  # subdwarfs count as dwarfs
        log_teff=_mask_placeholders(np.log10(teff), 6),
        logg=_mask_placeholders(library.logg, 9),
        feh=_mask_placeholders(library.feh, 9),
    )


def to_half_precision(flux: FloatArray) -> FloatArray:
    """Convert `flux` to float16, clipped so that it cannot overflow."""
    return np.clip(flux, -_MAX_FLUX, _MAX_FLUX).astype(np.float16)


def _mask_placeholders(label: FloatArray, limit: float) -> FloatArray:
    """Set NaN where |label| reaches `limit`: catalogues write 99.9 for an unknown value."""
    return np.where(np.abs(label) < limit, label, np.nan)


def merge_labels(stars: Stars) -> Stars:
    """Fill each missing label from another spectrum of the same star."""
    star_index = stars.star_index

    def fill_label(label: FloatArray) -> FloatArray:
        is_known = ~np.isnan(label)
        by_star = np.full(len(label), np.nan)
        by_star[star_index[is_known]] = label[is_known]
        return np.where(is_known, label, by_star[star_index])

    labels: dict[str, AnyArray] = {name: fill_label(getattr(stars, name)) for name in LABELS}
    return stars._replace(**labels)


def select_trainable_stars(stars: Stars, config: Config) -> Stars:
    """Drop the spectra that cannot be trained on, and log their number with the reasons."""
    is_short = [bool(is_too_short(np.isfinite(flux), config.data_limits)) for flux in stars.flux]
    is_unlabelled = np.isnan(stars.spt) & np.isnan(stars.log_teff)
    reasons = np.array(
        list(map(_get_exclusion_reason, stars.kind, is_unlabelled, is_short, strict=True))
    )
    counts = Counter(reasons[reasons != ""].tolist())
    if counts:
        summary = "; ".join(f"{count} ({reason})" for reason, count in counts.most_common())
        logger.warning("Left out %d of %d spectra: %s.", counts.total(), len(reasons), summary)

    stars = select_rows(stars, reasons == "")
    typed_count = len(set(stars.star[np.isfinite(stars.spt)]))
    min_count = config.training_set.min_star_count
    if typed_count < min_count:
        raise InputError(
            f"too few stars to train on: at least {min_count} must have a type, got {typed_count}"
        )
    return stars


def _get_exclusion_reason(kind: str, is_unlabelled: bool, is_short: bool) -> str:
    """Return why a spectrum cannot be trained on, or ""."""
    if kind != "star":
        return f"{kind or 'brown dwarf'}, off the MK sequence"
    if is_unlabelled:
        return "no subtype or temperature"
    if is_short:
        return "too few good pixels"
    return ""


def find_common_pixels(stars: Stars) -> BoolArray:
    """Return True (pixels,) for the pixels that half of the stars have, or at least a hundred."""
    return np.isfinite(stars.flux).sum(axis=0) >= min(len(stars.flux) / 2, 100)


def subsample_rows(rows: IndexArray, config: TrainingSetConfig) -> IndexArray:
    """Return at most `max_pattern_count` of `rows`, evenly spaced."""
    count = min(config.max_pattern_count, len(rows))
    return rows[np.linspace(0, len(rows) - 1, count).astype(int)]
