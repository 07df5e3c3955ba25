"""The metadata of a spectrum: the object name, the resolution, and air or vacuum."""

import re

import numpy as np

from .axis import MIN_RESOLVING_POWER, OPPOSITE_MEDIUM, parse_medium
from .cards import Cards
from .record import Record
from .surveys import load_surveys

_NAME_KEYS = ("OBJECT", "OBJNAME", "TARGNAME", "TARGET")


def find_object_name(cards: Cards) -> str:
    """Return the object name in `cards`, or "" if there is none."""
    surveys = load_surveys()
    preferred_keys = [key for survey in surveys for key in survey.name_cards]
    fallback_keys = [key for survey in surveys for key in survey.id_cards]
    product_types = {cards.get_text(key) for survey in surveys for key in survey.product_cards}
    for key in cards.select_keys_by_precedence([*preferred_keys, *_NAME_KEYS, *fallback_keys]):
        name = cards.get_text(key).strip()
        if name not in product_types:
            return name
    return next(filter(None, (survey.build_name(cards) for survey in surveys)), "")


def find_fwhm(cards: Cards, wavelength: float) -> float | None:
    """Return the FWHM in Å at `wavelength` in Å, or None if `cards` do not specify it."""
    resolving_power = cards.get_positive_number("SPEC_RES")
    if resolving_power and resolving_power >= MIN_RESOLVING_POWER:
        return wavelength / resolving_power
    for survey in load_surveys():
        if fwhm := survey.find_fwhm(cards, wavelength):
            return fwhm
    # The FWHM card is often the seeing or in pixels, so its comment must specify Å.
    if re.search(r"\bang(?:strom\w*)?\b|[(\[]a+[)\]]", cards.get_comment("FWHM").lower()):
        return cards.get_positive_number("FWHM")
    return None


def find_medium(record: Record) -> str:
    """Return "air" or "vacuum". The file's own metadata take precedence over any convention."""
    explicit_medium = (
        parse_medium(record.axis_label)
        or _infer_medium_from_second_axis(record)
        or parse_medium(record.axis_comments)
        or _infer_medium_from_cards(record.cards)
        or _infer_medium_from_axis_type(record.axis_type)
    )
    if explicit_medium:
        return explicit_medium
    return "vacuum" if "loglam" in record.arrays else record.default_medium


def _infer_medium_from_second_axis(record: Record) -> str | None:
    """Infer that WAVE is in vacuum if WAVE_AIR differs from it, and in air if they are equal."""
    arrays = record.arrays
    for medium, opposite in OPPOSITE_MEDIUM.items():
        if f"in_{medium}" in arrays and "wavelength" in arrays:
            is_equal = np.array_equal(arrays[f"in_{medium}"], arrays["wavelength"], equal_nan=True)
            return medium if is_equal else opposite
    return None


def _infer_medium_from_cards(cards: Cards) -> str | None:
    if flag := cards.get_text("VACUUM").upper():
        return "vacuum" if flag.startswith(("T", "1", "Y")) else "air"
    return parse_medium(f"{cards.get_text('AIRORVAC')} {cards.get_text('MEDIUM')}")


def _infer_medium_from_axis_type(axis_type: str) -> str | None:
    """Infer the medium from a CTYPE (Greisen et al. 2006, table 1) or a UCD."""
    if re.search(r"^AWAV\b|obs\.atmos", axis_type):
        return "air"
    if re.search(r"^WAVE\b|em\.wl", axis_type):
        return "vacuum"
    return None
