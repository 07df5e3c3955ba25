"""The `mk` column: a type in standard MK notation."""

import re

from ...spectra.coding import LETTERS
from ...spectra.mk import LUMINOSITY_CLASSES, format_type
from ..template_fit.pair_fit import SOLAR_TYPE

# The subtypes, in steps from O0, after which the MK standards have a half subtype:
# O, early B, B9, K, M and L.
_STEPS_WITH_HALF_SUBTYPES = {*range(4, 13), 19, *range(50, 55), *range(60, 79)}
_MAX_HALF_SUBTYPE_ERROR = 1.3  # SpT: with a larger error, a half subtype is not significant
_MIN_JOINT_PROBABILITY = 0.35  # of each of two adjacent classes, for both to be named
_MIN_CERTAIN_PROBABILITY = 0.6  # below this, a class is marked as uncertain
_M0 = 48  # SpT


def format_subtype(step: float, error: float | None = None) -> str:
    """Format a `step` from O0 as a temperature type: "G2" or, if its `error` allows, "B0.5"."""
    half_step = round(2 * step) / 2
    is_precise = error is not None and error <= _MAX_HALF_SUBTYPE_ERROR
    allows_halves = is_precise and int(half_step) in _STEPS_WITH_HALF_SUBTYPES
    letter, number = divmod(half_step if allows_halves else round(step), 10)
    return f"{LETTERS[int(letter)]}{number:g}"


def format_luminosity_class(probabilities: list[float]) -> str:
    """Format the `probabilities` of I to V as "III", "III-IV" or an uncertain "III:"."""
    for brighter in range(len(probabilities) - 1):
        fainter = brighter + 1
        if min(probabilities[brighter], probabilities[fainter]) >= _MIN_JOINT_PROBABILITY:
            return f"{LUMINOSITY_CLASSES[brighter]}-{LUMINOSITY_CLASSES[fainter]}"
    best = max(probabilities)
    name = LUMINOSITY_CLASSES[probabilities.index(best)]
    return name if best >= _MIN_CERTAIN_PROBABILITY else f"{name}:"


def format_suffix(has_emission: bool, peculiarity: str, lines: tuple[str, ...]) -> str:
    """Format the text after the class: "e", "m", "p Si Cr" or " Ba"."""
    suffixes = {"": "", "Am": "m", "Ap": "p " + " ".join(lines), "Ba": " Ba"}
    return f"e{suffixes[peculiarity]}" if has_emission else suffixes[peculiarity]


def format_kind(kind: str, template_type: str, spt: float) -> str:
    """Format a non-MK `kind`, from the type of its best template: "DA", "esdM1"."""
    if kind == "cool subdwarf":
        prefix = re.split("[KM]", template_type)[0]  # "sd", "esd" or "usd"
        return prefix + ("K7" if spt < _M0 - 0.3 else format_type(max(spt, _M0)))
    if kind == "white dwarf":
        return template_type if template_type in ("DA", "DB") else "D"
    abbreviations = {
        "hot subdwarf": template_type,
        "carbon star": "C",
        "S star": "S",
        "Wolf-Rayet": template_type[:2],
    }
    return abbreviations.get(kind, "")


def format_composite_note(primary_type: str, secondary_type: str) -> str:
    """Format the note for a composite, from the types of its two templates."""
    note = f"It looks like two stars: one like {primary_type}, and one like {secondary_type}."
    if SOLAR_TYPE in (primary_type, secondary_type):
        note += " Moonlight or twilight looks the same as the G2 V star."
    return note
