"""Building the velocity templates and the template library from library stars."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...learn.arrays import FloatArray, IndexArray, StrArray
from ...learn.pca import principal_components
from ...parallel import map_threaded, one_blas_thread
from ...spectra.lines import BALMER_LINES
from ...spectra.mk import parse_type
from ...spectra.preparation import smooth
from ..batching import concatenate_batches, select_rows
from ..config import Config
from ..config.features import ContinuumConfig
from ..inference.projection import factor_depth
from ..measurement import Templates
from ..preprocessing.continuum import (
    clip_lines,
    compress_lines,
    estimate_background,
    estimate_continuum,
    extract_lines,
)
from ..preprocessing.grid import BLOCK_SIZE, GRID, PIXEL_COUNT, compute_block_means, make_range_mask
from ..preprocessing.radial_velocity import VelocityTemplates
from ..stars import Stars
from ..template_fit.library import TemplateLibrary
from .augmentation import make_balmer_emission
from .imputation import impute_gaps

_VELOCITY_TEMPLATE_EDGES = (13, 24, 35, 46, 51, 58)  # SpT between one template and the next
_OTHER_VELOCITY_TEMPLATES = ("WN", "WC", "C")
_MAX_AVERAGED_FWHM = 4.0  # Å, of a spectrum that goes into a mean
_COMMON_PIXELS = GRID < 7200  # observed for most of the library
_BALMER_SERIES = (3797.9, 3835.4, 3889.0, 3970.1, *sorted(BALMER_LINES.values()))  # Å
_F0 = 28  # SpT
_K4 = 46
_MIN_M_SPT = 47.5
_MIN_SPT_WITHOUT_BLUE = 54.5  # later stars of the library have mostly noise below 6100 Å

# The types of the secondary templates. Each is the mean of the library's similar stars.
_SECONDARY_TYPES = (
    "B2 V", "B7 V", "A1 V", "A7 V", "F4 V", "G2 V", "K0 III", "K4 III", "K5 V", "M1 V", "M4 V",
    "M1 III", "M5 III",
)  # fmt: skip


class _TemplateSpectra(NamedTuple):
    """Rest-frame spectra without gaps, from which the template library is built."""

    flux: FloatArray
    fwhm: FloatArray
    kind: StrArray
    sptype: StrArray
    spt: FloatArray
    luminosity: FloatArray
    star: StrArray


@one_blas_thread()
def build_templates(stars: Stars, config: Config) -> Templates:
    """Build both sets of templates from rest-frame `stars` of every kind."""
    flux = _clean_flux(stars, config)
    return Templates(
        velocity=_build_velocity_templates(stars, flux, config),
        library=_build_template_library(stars, flux, config),
    )


def _clean_flux(stars: Stars, config: Config) -> FloatArray:
    """Return the flux (n, pixels) with a mean of 1, and gaps, emission and noisy ends imputed."""
    flux = stars.flux.copy()
    cores = make_range_mask(*((center * 0.997, center * 1.003) for center in BALMER_LINES.values()))
    flux[np.ix_(stars.spt > _MIN_M_SPT, cores)] = np.nan
    flux[np.ix_(stars.spt > _MIN_SPT_WITHOUT_BLUE, GRID < 6100)] = np.nan
    imputed = impute_gaps(stars._replace(flux=flux), config).astype(np.float32)
    return imputed / imputed.mean(axis=1, keepdims=True)


def _extract_clipped_lines(flux: FloatArray, config: ContinuumConfig) -> FloatArray:
    lines = extract_lines(flux, estimate_continuum(flux, config), config)
    return clip_lines(lines, config)


def _build_velocity_templates(stars: Stars, flux: FloatArray, config: Config) -> VelocityTemplates:
    """Average the high-resolution stars in each range of types, and add a Be star."""
    type_bin = np.digitize(stars.spt, _VELOCITY_TEMPLATE_EDGES)
    groups = [np.isfinite(stars.spt) & (type_bin == index) for index in np.unique(type_bin)]
    groups += [np.char.startswith(stars.sptype, prefix) for prefix in _OTHER_VELOCITY_TEMPLATES]
    groups = [rows & (stars.fwhm < _MAX_AVERAGED_FWHM) for rows in groups]
    means = np.array([flux[rows].mean(axis=0) for rows in groups if rows.sum() > 1])

    one = np.ones((1, 1), np.float32)
    be_star = means[0] * (1 + make_balmer_emission(height=one, sigma=4 * one, decrement=0.3 * one))
    fwhm = config.radial_velocity.template_fwhm
    smoothed = smooth(GRID, np.vstack([means, be_star]), fwhm, config.template_fit.fwhms[0])
    return VelocityTemplates(_extract_clipped_lines(smoothed, config.continuum))


def _build_template_library(stars: Stars, flux: FloatArray, config: Config) -> TemplateLibrary:
    """Compress the templates at every FWHM to coefficients of their principal components."""
    spectra = _select_template_spectra(stars, flux, config)

    def prepare_at_fwhm(fwhm: float) -> FloatArray:
        return _prepare_lines(spectra.flux, spectra.fwhm, fwhm, config.continuum)

    T = np.array(map_threaded(prepare_at_fwhm, config.template_fit.fwhms))  # (fwhms, stars, pixels)
    sample = T[::2].reshape(-1, PIXEL_COUNT)  # every other FWHM
    patterns = sample / np.linalg.norm(sample, axis=1, keepdims=True)
    _, components, _ = principal_components(patterns, config.template_selection.component_count)
    components = components.astype(np.float16)
    coefficients = (T @ components.T.astype(np.float32)).astype(np.float16)
    # The power must be that of the templates as stored, or the fit would be biased to some.
    stored = coefficients.astype(np.float32) @ components.astype(np.float32)
    block_power = (BLOCK_SIZE * compute_block_means(stored**2, BLOCK_SIZE)).astype(np.float16)
    return TemplateLibrary(
        components,
        coefficients,
        block_power,
        spectra.kind,
        spectra.sptype,
        spectra.spt,
        spectra.luminosity,
        spectra.star,
    )


def _select_template_spectra(stars: Stars, flux: FloatArray, config: Config) -> _TemplateSpectra:
    """Return the ordinary templates, the non-MK ones and the secondaries."""
    spt = np.where(np.char.startswith(stars.name, "SDSS-K"), _K4, stars.spt)  # those have none
    spectra = _TemplateSpectra(
        flux, stars.fwhm, stars.kind, stars.sptype, spt, stars.luminosity, stars.star
    )
    # A DC white dwarf has no lines, so it would fit any spectrum without lines.
    is_non_mk = ~np.isin(spectra.kind, ("star", "")) & (stars.sptype != "DC")
    sharp_da = select_rows(spectra, (stars.sptype == "DA") & (stars.fwhm < _MAX_AVERAGED_FWHM))
    width_factor = config.template_selection.balmer_width_factor
    cool_da = sharp_da._replace(flux=_narrow_balmer_lines(sharp_da.flux, width_factor))
    return concatenate_batches(
        [
            select_rows(spectra, _select_ordinary_rows(stars, flux, config)),
            select_rows(spectra, is_non_mk),
            cool_da,
            _build_secondaries(stars, flux, [sharp_da.flux, cool_da.flux], config),
        ]
    )


def _prepare_lines(
    flux: FloatArray, native_fwhm: FloatArray, fwhm: float, config: ContinuumConfig
) -> FloatArray:
    """Smooth `flux` (n, pixels) to `fwhm`, and normalize it as a spectrum is for the fit."""
    smoothed = np.empty_like(flux)
    for native in set(native_fwhm.tolist()):
        rows = native_fwhm == native
        smoothed[rows] = smooth(GRID, flux[rows], fwhm, native)
    lines = compress_lines(
        extract_lines(smoothed, estimate_continuum(smoothed, config), config), config
    )
    return lines - estimate_background(lines, np.ones_like(lines), config)


def _select_ordinary_rows(stars: Stars, flux: FloatArray, config: Config) -> IndexArray:
    """Return the rows of every cool dwarf, and of the medoids of the other ordinary stars."""
    is_ordinary = stars.kind == "star"
    # The many cool subdwarfs would fit a dwarf better than a few dwarfs can.
    is_cool_dwarf = is_ordinary & (stars.luminosity >= 4.5)
    is_cool_dwarf &= (stars.spt >= _K4) | np.char.startswith(stars.name, "SDSS-K")
    # A cool star with a catalogued companion would fit every composite as an ordinary star.
    is_composite = (stars.spt > _F0) & np.array(["+" in mk.remarks for mk in stars.types])
    is_composite |= stars.star == "HD218640"  # catalogued as A3 IV:, but it shows a giant's lines
    is_covered = np.isfinite(stars.flux[:, _COMMON_PIXELS]).mean(axis=1) > 0.85
    is_candidate = is_ordinary & np.isfinite(stars.spt) & ~is_cool_dwarf & ~is_composite
    is_candidate &= is_covered | (stars.spt > _MIN_M_SPT)
    medoids = _select_medoids(stars, flux, np.flatnonzero(is_candidate), config)
    return np.concatenate([np.flatnonzero(is_cool_dwarf), medoids])


def _select_medoids(stars: Stars, flux: FloatArray, rows: IndexArray, config: Config) -> IndexArray:
    """Select from `rows` by greedy k-medoids, so that every star is near a selected one."""
    selection = config.template_selection
    lines = _prepare_lines(flux[rows], stars.fwhm[rows], selection.medoid_fwhm, config.continuum)
    points = factor_depth(lines[:, _COMMON_PIXELS], selection.depth_scale)
    squared_norms = np.vecdot(points, points)
    squared_distances = squared_norms[:, None] + squared_norms - 2 * points @ points.T
    distances = np.sqrt(np.maximum(squared_distances, 0))

    medoids = []
    medoid_distance = distances.max(axis=1)
    for _ in range(min(selection.medoid_count, len(rows))):
        gains = np.maximum(medoid_distance - distances, 0).sum(axis=1)
        medoids.append(gains.argmax())
        medoid_distance = np.minimum(medoid_distance, distances[medoids[-1]])
    return rows[medoids]


def _narrow_balmer_lines(flux: FloatArray, width_factor: float) -> FloatArray:
    """Simulate white dwarfs (n, pixels) below 10,000 K, of which the library has only one.

    The wavelength axis is compressed towards each line. The line's center and the midpoints
    between lines stay fixed.
    """
    centers = np.array([*_BALMER_SERIES, GRID[-1]])
    position = np.interp(GRID, centers, np.arange(len(centers)))  # an integer at each line
    line_index = np.round(position)
    offset = position - line_index  # from -0.5 to 0.5
    source = line_index + offset / (width_factor + 2 * (1 - width_factor) * np.abs(offset))
    wavelength = np.interp(source, np.arange(len(centers)), centers)
    return np.array([np.interp(wavelength, GRID, row) for row in flux], np.float32)


def _build_secondaries(
    stars: Stars, flux: FloatArray, white_dwarfs: Sequence[FloatArray], config: Config
) -> _TemplateSpectra:
    """Average the stars around each of _SECONDARY_TYPES, and each group of DA `white_dwarfs`."""
    types = list(map(parse_type, _SECONDARY_TYPES))
    is_typical = (stars.kind == "star") & (stars.fwhm < _MAX_AVERAGED_FWHM) & ~(stars.feh < -0.5)
    spt = np.array([mk.spt for mk in types], float)
    luminosity = np.array([mk.luminosity for mk in types], float)
    groups = []
    for center_spt, center_class in zip(spt, luminosity):
        class_radius = 2 if center_spt < _F0 else 0.5  # libraries have few hot dwarfs
        is_similar = np.abs(stars.luminosity - center_class) <= class_radius
        groups.append(flux[is_typical & is_similar & (np.abs(stars.spt - center_spt) <= 1.5)])
    groups += white_dwarfs
    no_labels = np.full(len(white_dwarfs), np.nan)
    sptype = np.array([*_SECONDARY_TYPES, *["DA"] * len(white_dwarfs)])
    return _TemplateSpectra(
        flux=np.array([group.mean(axis=0) for group in groups]),
        fwhm=np.full(len(groups), config.template_fit.fwhms[0]),
        kind=np.full(len(groups), "secondary"),
        sptype=sptype,
        spt=np.append(spt, no_labels),
        luminosity=np.append(luminosity, no_labels),
        star=sptype,
    )
