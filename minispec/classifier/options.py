"""The validated arguments of a classification run."""

import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..formats.archive import FilePath
from ..formats.options import ReadOptions, validate_read_options
from ..spectra.errors import InputError
from ..spectra.spectrum import to_angstrom, validate_fwhm
from .config import DEFAULT_CONFIG, Config
from .loading import load_model
from .model import Model

# Two wavelengths, as numbers in Å or astropy quantities.
type WavelengthRange = Iterable[Any]

_MIN_RANGE_END = 2000  # Å. A range that ends below is in nm, and would mask everything or nothing.


class Options(NamedTuple):
    """The arguments of `classify` after validation, as passed to the pipeline and to workers."""

    model: Model | None = None  # None selects the bundled model
    fwhm: float | None = None  # Å; it overrides each spectrum's own
    evidence: bool = False
    indices: bool = False
    masked_ranges: tuple[tuple[float, float], ...] = ()  # in Å of the file's own axis
    reading: ReadOptions = ReadOptions()  # the wavelength unit, the HDU and the columns
    header: tuple[str, ...] = ()  # the keywords of the cards to copy
    medium: str | None = None  # it overrides each spectrum's own
    config: Config = DEFAULT_CONFIG


def validate_options(
    model: Model | FilePath | None,
    fwhm: float | None,
    evidence: bool,
    *,
    range: WavelengthRange | None = None,
    mask: WavelengthRange | Iterable[WavelengthRange] | None = None,
    unit: str | None = None,
    medium: str | None = None,
    header: str | Iterable[str] = (),
    indices: bool = False,
    hdu: int | str | None = None,
    wavelength_column: str | None = None,
    flux_column: str | None = None,
    error_column: str | None = None,
) -> Options:
    """Validate the arguments that `classify` documents. Raises InputError."""
    if medium not in (None, "air", "vacuum"):
        raise InputError(f"medium must be 'air' or 'vacuum', got {medium!r}")
    return Options(
        model=_resolve_model(model),
        fwhm=validate_fwhm(fwhm),
        evidence=evidence,
        indices=indices,
        masked_ranges=(*_parse_mask(mask), *_complement_range(range)),
        reading=validate_read_options(unit, hdu, wavelength_column, flux_column, error_column),
        header=_normalize_keywords(header),
        medium=medium,
    )


def _resolve_model(model: object) -> Model | None:
    if isinstance(model, str | os.PathLike):
        return load_model(model)
    if model is None or isinstance(model, Model):
        return model
    raise InputError(f"model must be a Model or the path of one, got {type(model).__name__}")


def _parse_mask(mask: Any) -> list[tuple[float, float]]:
    """Return the ranges of a `mask` that is None, one range or several."""
    if mask is None:
        return []
    items = list(mask) if isinstance(mask, Iterable) else [mask]
    if all(map(_is_sequence, items)):
        return [_parse_range("mask", item) for item in items]
    return [_parse_range("mask", items)]


def _is_sequence(item: object) -> bool:
    return isinstance(item, list | tuple) or bool(getattr(item, "shape", ()))


def _complement_range(ends: WavelengthRange | None) -> list[tuple[float, float]]:
    """Return the two ranges outside `ends`, or none if `ends` is None."""
    if ends is None:
        return []
    first, last = _parse_range("range", ends)
    return [(-math.inf, first), (last, math.inf)]


def _parse_range(parameter: str, ends: WavelengthRange) -> tuple[float, float]:
    """Return (first, last) in Å from two `ends` in either order. The error names `parameter`."""
    try:
        first, last = sorted(float(to_angstrom(end)) for end in ends)
    except TypeError, ValueError:
        first = last = math.nan
    if not (first < last and last > _MIN_RANGE_END):
        raise InputError(f"{parameter} needs two different wavelengths in Å, got {ends!r}")
    return first, last


def _normalize_keywords(header: str | Iterable[str]) -> tuple[str, ...]:
    """Return the keywords of `header` without duplicates, as Cards spells them."""
    names = [header] if isinstance(header, str) else header
    keywords = [name.upper().removeprefix("HIERARCH").strip() for name in names]
    if "" in keywords:
        raise InputError(f"header needs the name of a card, got {header!r}")
    return tuple(dict.fromkeys(keywords))
