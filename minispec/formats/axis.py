"""Validation of a wavelength axis, and its conversion to Å.

A misread axis gives a wrong type with a small error bar, so an ambiguous axis raises InputError.
"""

import importlib
import re
from collections.abc import Iterable
from functools import lru_cache
from types import ModuleType

import numpy as np

from ..learn.arrays import FloatArray
from ..spectra.errors import InputError
from ..spectra.spectrum import MAX_PIXELS

OPTICAL_START = 3800.0  # Å
OPTICAL_END = 7400.0
RED_LIMIT = 9000.0
MAX_ARMS = 4  # more segments than this are echelle orders
MIN_RESOLVING_POWER = 20  # a smaller card value is a placeholder or a line width
ATMOSPHERIC_CUTOFF = 290  # nm
MAX_REVERSED_STEP_RATIO = 0.1  # steps against the direction of the axis, per step along it
MIN_SEGMENT_JUMP = 5  # median steps: a larger backward jump starts another segment
MIN_RESTART_JUMP = 0.9  # fraction of the range: a larger backward jump starts another spectrum
ENCODING_MESSAGE = "the file is not in UTF-8: save it with that encoding"
_ECHELLE_MESSAGE = (
    "holds unmerged echelle orders: remove the blaze and merge them into one spectrum"
)

_ANGSTROMS_PER_UNIT = {  # by the spellings found in files, few of which astropy.units parses
    r"a|aa|å|[aå]ng(?:s|str\w*)?": 1.0,
    r"nm|nanomet\w+": 10.0,
    r"[uµμ]m|microns?|micromet\w+": 1e4,
    r"mm": 1e7,
    r"cm": 1e8,
    r"m|met(?:er|re)s?": 1e10,
}
_COMMON_UNIT_SCALES = (1.0, 10.0, 1e4, 1e10)  # Å, nm, µm and m
_FACTOR = r"0\.\d+|1(?:\.0*)?e[-+]?\d+|10(?:\*\*|\^)?\(?[-+]?\d+\)?|10"
_UNIT_NAME = "|".join(_ANGSTROMS_PER_UNIT)
_UNIT_PATTERN = re.compile(
    rf"(?<![^\W_])(?:(?P<factor>{_FACTOR})[ *.]*)?(?P<name>{_UNIT_NAME})(?![^\W_])"
)
_PIXEL_PATTERN = re.compile(r"(?<![a-z])(?:pix(?:els?)?|px|channels?)(?![a-z])", re.I)
_NON_WAVELENGTH_PATTERN = re.compile(
    r"(?<![a-z])(?:[kmgt]?hz|freq\w*|k?ev|ener\w*|wavn|wave ?numbers?"
    r"|[cu]?m\W*-1|1 ?/ ?[cu]?m|k?m ?/ ?s|velo\w*|vrad|vopt|deg\w*|ra|time|[mhb]?jd)(?![a-z])"
)
_MEDIUM_PATTERN = re.compile(
    r"(?<![a-z])(?P<negation>(?:not|never) (?:been |yet )*)?"
    r"(?:(?P<source>(?:convert|correct|shift|transform)[a-z]* from )|"
    r"(?P<target>(?:(?:convert|correct|shift|transform)[a-z]* )?(?:in)?to[-_ ])|in )?"
    r"(?P<medium>air|vac)(?:uum|uo)?(?![a-z])"
)
OPPOSITE_MEDIUM = {"air": "vacuum", "vacuum": "air"}


def import_astropy(module: str, purpose: str) -> ModuleType:
    """Import a module of astropy, which is optional and slow to import.

    Parameters
    ----------
    module : str
        The module path below the package, such as "io.fits".
    purpose : str
        The data being read, such as "FITS", for the error message.

    Returns
    -------
    module
        The imported module.

    Raises
    ------
    InputError
        If the package is not installed.
    """
    try:
        return importlib.import_module(f"astropy.{module}")
    except ImportError:
        raise InputError(f'reading {purpose} needs astropy: pip install ".[fits]"') from None


@lru_cache(maxsize=256)
def parse_unit_scale(label: str) -> float | None:
    """Parse the wavelength unit in an axis label.

    Parameters
    ----------
    label : str
        A unit, or a label that may contain one, such as "WAVELENGTH [Ang]".

    Returns
    -------
    float or None
        The size of the unit in Å, or None if `label` contains no unit.

    Raises
    ------
    InputError
        If `label` names another quantity, such as frequency or pixel number.
    """
    if _PIXEL_PATTERN.search(label):
        raise InputError(
            f"the axis is '{label.strip()}', not wavelength: if that is wrong, specify --unit"
        )
    if _NON_WAVELENGTH_PATTERN.search(_drop_undecodable_words(label)):
        raise InputError(f"the axis is '{label.strip()}', not wavelength")
    return find_unit_scale(label)


def _drop_undecodable_words(label: str) -> str:
    """Return the other words of `label` in lower case. A mis-encoded "µm" would match "m"."""
    return re.sub(r"\w*\ufffd\w*", "", label.lower())


@lru_cache(maxsize=256)
def find_unit_scale(label: str) -> float | None:
    """Return the size in Å of the unit of length in `label`, or None if it contains none."""
    match = _UNIT_PATTERN.search(_drop_undecodable_words(label))
    if not match:
        return None
    scale = next(
        scale
        for pattern, scale in _ANGSTROMS_PER_UNIT.items()
        if re.fullmatch(pattern, match["name"])
    )
    if match["factor"]:
        scale *= import_astropy("units", "a scaled unit").Unit(f"{match['factor']} m").to("m")
    return scale


def convert_to_angstrom(axis: FloatArray, label: str, default_unit: str = "") -> FloatArray:
    """Convert `axis` (pixels,) to Å from the unit in `label`, `default_unit` or an inferred one.

    `default_unit` also replaces a `label` that says pixels, or whose unit gives no optical range.
    """
    default_scale = parse_unit_scale(default_unit)
    is_mislabeled = bool(default_scale and _PIXEL_PATTERN.search(label))
    scale = None if is_mislabeled else parse_unit_scale(label)
    finite = axis[np.isfinite(axis)]
    if len(finite) < 2:
        raise InputError(f"a spectrum needs at least two finite wavelengths, got {len(finite)}")
    if default_scale and scale and not _is_optical(finite * scale):
        scale = default_scale if _is_optical(finite * default_scale) else scale
    scale = scale or default_scale
    # Integer nanometers resemble pixel numbers, but do not start below the atmospheric cutoff.
    if is_pixel_index(finite, 2 if scale and not is_mislabeled else ATMOSPHERIC_CUTOFF):
        raise InputError("the axis is pixel numbers: the spectrum needs a wavelength calibration")
    return axis * (scale or _infer_unit_scale(finite))


def _is_optical(wavelength: FloatArray) -> bool:
    """Return whether the positive part of `wavelength` (pixels,) in Å overlaps the usable range."""
    first = np.min(wavelength, where=wavelength > 0, initial=np.inf)
    return bool(first < RED_LIMIT and wavelength.max() > OPTICAL_START)


def _infer_unit_scale(axis: FloatArray) -> float:
    """Return the size in Å of the only common unit in which `axis` (pixels,) is optical."""
    low = np.min(axis, where=axis > 0, initial=np.inf)
    high = axis.max()
    scales = [scale for scale in _COMMON_UNIT_SCALES if _is_optical(axis * scale)]
    scales = [scale for scale in scales if low * scale < OPTICAL_END] or scales
    if len(scales) == 1:
        return scales[0]
    prefix = f"wavelengths {axis.min():g} to {high:g} have no stated unit"
    if scales:
        raise InputError(f"{prefix} and could be in more than one unit: specify --unit")
    raise InputError(
        f"{prefix} and are not optical in Å, nm, µm or m: the range is not supported by minispec, "
        f"which needs part of {OPTICAL_START:.0f}-{RED_LIMIT:.0f} Å"
    )


def check_pixel_count(pixel_count: int) -> None:
    """Raise InputError if `pixel_count` exceeds `MAX_PIXELS`."""
    if pixel_count > MAX_PIXELS:
        raise InputError(f"{pixel_count:,} pixels is over the limit of {MAX_PIXELS:,}")


def is_pixel_index(values: FloatArray, start_limit: float = 2) -> bool:
    """Return whether `values` (pixels,) have unit steps and a minimum below `start_limit`."""
    return bool(values.min() < start_limit and (np.abs(np.diff(values)) == 1).all())


def is_mostly_monotonic(values: FloatArray) -> bool:
    """Return whether nearly all steps of `values` (pixels,) have the same sign."""
    steps = np.diff(values)
    step_counts = ((steps > 0).sum(), (steps < 0).sum())
    return bool(min(step_counts) < MAX_REVERSED_STEP_RATIO * max(step_counts))


def reject_concatenated_spectra(wavelength: FloatArray, flux: FloatArray) -> None:
    """Raise InputError for concatenated spectra or orders, which sorting would interleave."""
    steps = np.diff(wavelength)
    if (steps > 0).all() or not is_mostly_monotonic(wavelength):
        return
    median_step = np.nanmedian(steps[steps != 0])
    segment_ends = np.flatnonzero(steps / median_step < -MIN_SEGMENT_JUMP)
    full_range = np.ptp(wavelength[wavelength > 0])
    spectrum_ends = segment_ends[np.abs(steps[segment_ends]) > MIN_RESTART_JUMP * full_range]
    for end in spectrum_ends:
        is_padding = wavelength[end] <= 0 or wavelength[end + 1] <= 0
        is_duplicate = flux[end + 1] == flux[0]  # the same spectrum, written twice
        if not is_padding and not is_duplicate:
            raise InputError(
                f"the wavelengths restart at {wavelength[end + 1]:g} Å: save one spectrum per file"
            )
    if (wavelength[segment_ends + 1] > 0).sum() >= MAX_ARMS:
        raise InputError(_ECHELLE_MESSAGE)


def reject_echelle_orders(ranges: Iterable[list[float]]) -> None:
    """Raise InputError if the [first, last] wavelength `ranges` form over `MAX_ARMS` segments."""
    segment_count = 0
    segment_end = 0.0
    for first, last in sorted(ranges):
        if (first + last) / 2 > segment_end:
            segment_count += 1
            segment_end = last
    if segment_count > MAX_ARMS:
        raise InputError(_ECHELLE_MESSAGE)


def parse_medium(text: str) -> str | None:
    """Return the medium in a label or comment, "air" or "vacuum"; None if absent or ambiguous."""
    converted_to = set()
    stated = set()
    for match in _MEDIUM_PATTERN.finditer(" ".join(text.lower().split())):
        medium = "air" if match["medium"] == "air" else "vacuum"
        if match["source"] or match["target"]:
            is_result = bool(match["target"]) != bool(match["negation"])
            converted_to.add(medium if is_result else OPPOSITE_MEDIUM[medium])
            if match["source"] and match["negation"]:
                break  # "not converted from vacuum to air"
        elif not match["negation"]:
            stated.add(medium)
    media = converted_to or stated
    return media.pop() if len(media) == 1 else None
