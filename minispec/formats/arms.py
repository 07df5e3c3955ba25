"""Grouping of a file's spectra by object and exposure, and merging of spectrograph arms."""

import re
from collections import defaultdict
from collections.abc import Hashable
from functools import reduce

import numpy as np

from ..learn.arrays import FloatArray
from ..spectra.spectrum import Spectrum
from .axis import OPTICAL_START, RED_LIMIT, reject_echelle_orders

_COADD_PATTERN = re.compile(r"(?:\w+_)?(?:CO-?ADD|COMBINED|STACK|MERGED)(?:ED)?(?:[-_ ]\w+)?", re.I)
_EXPOSURE_PATTERN = re.compile(r"(?:EXP|VISIT)\D*\d+|\d{5,}", re.I)
# An object or exposure number in an EXTNAME. ARM1 and CCD2 do not match.
_ID_PATTERN = re.compile(r"(?:SPAT|OBJ|STAR|SLIT|FIB|AP|TARG|EXP)\D*\d+|\d{5,}", re.I)
MIN_PIXELS = 20  # a shorter table in the same file as a spectrum is a line list
WAVELENGTH_TOLERANCE = 1e-3  # Å: pixels that are closer than this coincide
# The red arm is rescaled only if the mean fluxes in the overlap differ significantly.
MIN_OVERLAP_PIXELS = 6  # valid in both arms
MIN_MEAN_FLUX_SNR = 20  # each arm's mean flux divided by its standard error
MIN_RELATIVE_FLUX_DIFFERENCE = 0.1


def merge_arms(segments: list[Spectrum]) -> list[Spectrum]:
    """Return one spectrum per object or exposure. A coadd supersedes its exposures.

    The elements of `segments` may be extended or renamed in place, and returned.
    """
    if len(segments) == 1:
        return segments
    coadded_names = {segment.name for segment in segments if _is_coadd(segment)}
    segments = [
        segment
        for segment in segments
        if not (segment.name in coadded_names and _is_exposure(segment))
    ]
    reject_echelle_orders(segment.wavelength[[0, -1]].tolist() for segment in segments)
    segments = [segment for segment in segments if _is_optical_spectrum(segment)] or segments
    spectra = []
    for arms in _group_arms(segments):
        arms.sort(key=lambda arm: arm.wavelength[0])
        spectra.append(reduce(_append_red_arm, arms))
    if len(spectra) > 1 and len({spectrum.name for spectrum in spectra}) == 1:
        _disambiguate_names(spectra)
    return spectra


def _is_coadd(segment: Spectrum) -> bool:
    return bool(_COADD_PATTERN.fullmatch(segment.header.get_text("EXTNAME")))


def _is_exposure(segment: Spectrum) -> bool:
    is_numbered = _EXPOSURE_PATTERN.search(segment.header.get_text("EXTNAME"))
    return bool(is_numbered) and not _is_coadd(segment)


def _is_optical_spectrum(segment: Spectrum) -> bool:
    first, last = segment.wavelength[[0, -1]]
    is_optical: bool = first < RED_LIMIT and last > OPTICAL_START
    return is_optical and len(segment.flux) >= MIN_PIXELS


def _group_arms(segments: list[Spectrum]) -> list[list[Spectrum]]:
    """Group the segments that have the same object and exposure but distinct wavelength ranges."""
    groups_by_key: dict[Hashable, list[list[Spectrum]]] = defaultdict(list)
    for segment in segments:
        identifiers = tuple(_ID_PATTERN.findall(segment.header.get_text("EXTNAME")))
        key = (segment.name, segment.header.get_value("ROW"), identifiers)
        groups = groups_by_key[key]
        for arms in groups:
            if all(_has_distinct_range(segment, arm) for arm in arms):
                arms.append(segment)
                break
        else:
            groups.append([segment])
    return [arms for groups in groups_by_key.values() for arms in groups]


def _disambiguate_names(spectra: list[Spectrum]) -> None:
    """Rename spectra that share one name: append the EXTNAME, or else use the row index."""
    names = [
        f"{spectrum.name} {spectrum.header.get_text('EXTNAME')}".strip() for spectrum in spectra
    ]
    for row, spectrum in enumerate(spectra):
        spectrum.name = names[row] if names[0] != names[1] else str(row)


def _has_distinct_range(segment: Spectrum, other: Spectrum) -> bool:
    """Return whether neither wavelength range contains the other's midpoint. Ends may overlap."""
    return not (_contains_midpoint(segment, other) or _contains_midpoint(other, segment))


def _contains_midpoint(segment: Spectrum, other: Spectrum) -> bool:
    midpoint = other.wavelength[[0, -1]].mean()
    is_inside: bool = segment.wavelength[0] < midpoint < segment.wavelength[-1]
    return is_inside


def _append_red_arm(blue: Spectrum, red: Spectrum) -> Spectrum:
    """Extend `blue` with `red` in place, and return `blue`.

    The overlap is the inverse-variance weighted mean of both arms, on the pixels of `blue`.
    """
    has_errors = blue.error is not None and red.error is not None
    blue_error = _copy_error_or_ones(blue, has_errors)
    red_error = _copy_error_or_ones(red, has_errors)
    in_overlap = blue.wavelength > red.wavelength[0] - WAVELENGTH_TOLERANCE

    def stack_overlap(blue_values: FloatArray, red_values: FloatArray) -> FloatArray:
        interpolated = np.interp(blue.wavelength[in_overlap], red.wavelength, red_values)
        return np.stack([blue_values[in_overlap], interpolated])  # (arms, overlap pixels)

    overlap_flux = stack_overlap(blue.flux, red.flux)
    is_valid = (np.abs(overlap_flux) > 0) & (stack_overlap(blue_error, red_error) > 0)
    is_valid_in_both = is_valid.all(axis=0)
    scale = _estimate_red_scale(overlap_flux[:, is_valid_in_both])
    red_flux = red.flux * scale
    if has_errors:
        red_error = red_error * scale

    weight = np.where(is_valid, stack_overlap(blue_error, red_error) ** -2.0, 0)
    total_weight = weight.sum(axis=0)
    weighted_flux = weight * stack_overlap(blue.flux, red_flux)
    blue.flux[in_overlap] = np.nansum(weighted_flux, axis=0) / total_weight
    blue_error[in_overlap] = total_weight**-0.5

    is_red_only = red.wavelength > blue.wavelength[-1] + WAVELENGTH_TOLERANCE
    error = np.concatenate([blue_error, red_error[is_red_only]])
    blue.wavelength = np.concatenate([blue.wavelength, red.wavelength[is_red_only]])
    blue.flux = np.concatenate([blue.flux, red_flux[is_red_only]])
    blue.error = np.where(np.isfinite(error), error, np.nan) if has_errors else None
    return blue


def _copy_error_or_ones(arm: Spectrum, use_errors: bool) -> FloatArray:
    return np.array(arm.error) if use_errors else np.ones(len(arm.flux))


def _estimate_red_scale(overlap_flux: FloatArray) -> float:
    """Return the blue-to-red ratio of mean flux if it differs significantly from 1, else 1.

    `overlap_flux` is (2, pixels): both arms at the same wavelengths. Raw counts need this scale.
    """
    pixel_count = overlap_flux.shape[1]
    if pixel_count < MIN_OVERLAP_PIXELS:
        return 1.0
    means = overlap_flux.mean(axis=1)
    standard_errors = overlap_flux.std(axis=1) / np.sqrt(pixel_count)
    if not (means > MIN_MEAN_FLUX_SNR * standard_errors).all():
        return 1.0
    blue_mean, red_mean = means
    ratio: float = blue_mean / red_mean
    return ratio if abs(ratio - 1) > MIN_RELATIVE_FLUX_DIFFERENCE else 1.0
