"""The position and date of an observation, from its header. An ambiguous value is left empty."""

import math
import re
from datetime import UTC, datetime, timedelta

from .axis import import_astropy
from .cards import Cards
from .files import suppress_warnings
from .surveys import load_surveys

_RA_CARDS = ("RA_OBJ", "OBJCTRA", "RA")  # the last may be the telescope's, and not the target's
_DEGREES_PER_UNIT = {"deg": 1.0, "hourangle": 15.0, "rad": math.degrees(1)}
_UNIT_PATTERNS = {
    "deg": r"\bdeg",
    "hourangle": r"hour|\bhrs?\b|\[h\]|^h$",
    "rad": r"\brad(?:ians?)?\b",
}
_HOURS_AND_MINUTES = re.compile(r"(?<![\d:.-])(?P<hours>\d\d)[: ](?P<minutes>\d\d)[: ]\d\d")
_ANGLE_TOLERANCE = 0.5  # degrees, between a right ascension and its hours and minutes
_VALID_YEARS = range(1800, 2100)  # any other is a placeholder

_ISO_DATE = re.compile(r"(?P<day>\d{4}-\d\d-\d\d)(?:[T ]+(?P<time>.*))?")
_OLD_DATE = re.compile(r"(\d\d)/(\d\d)/([5-9]\d)")  # the standard's first form: day/month/19yy
_TIME = re.compile(
    r"(?P<clock>\d\d?:\d\d(?::\d\d)?)(?P<fraction>\.\d*)? *(?:Z|UTC?|(?P<zone>[-+]\d\d:?\d\d))?"
)
_MJD_ZERO = datetime(1858, 11, 17)
_SECONDS_PER_DAY = 86_400
_MIN_MJD = 10_000  # in 1886
_MAX_MJD = 100_000  # in 2132


def read_position(cards: Cards) -> tuple[float | None, float | None]:
    """Read the target's position, or else the telescope's.

    Parameters
    ----------
    cards : Cards
        The header.

    Returns
    -------
    ra, dec : float or None
        In degrees. Both are None if the position is absent, ambiguous or not J2000.
    """
    if not _is_j2000(cards):
        return None, None
    survey_cards = [key for survey in load_surveys() for key in survey.ra_cards]
    for key in cards.select_keys_by_precedence([*survey_cards, *_RA_CARDS]):
        try:
            ra, dec = _parse_position(cards, key, key.replace("RA", "DEC"))
        except ValueError:
            continue
        if 0 <= ra < 360 and abs(dec) <= 90 and (ra, dec) != (0, 0):
            return round(ra, 6), round(dec, 6)
    return None, None


def _is_j2000(cards: Cards) -> bool:
    """Return whether the coordinates are J2000, the default if the header states no frame."""
    frame = (cards.get_text("RADESYS") or cards.get_text("RADECSYS")).strip().upper()
    if frame == "ICRS":  # ICRS has no equinox, so EPOCH is the epoch of the position
        return True
    if frame[:1].isalpha() and frame not in ("FK5", "J2000"):
        return False
    equinox = (cards.get_text("EQUINOX") or cards.get_text("EPOCH")).strip().upper()
    match = re.match(r"[BJ]?(?P<year>\d{4}(?:\.\d*)?)", equinox)
    if not match:
        return True
    year = float(match["year"])
    if int(year) not in _VALID_YEARS:
        return True
    return year == 2000 and not equinox.startswith("B")


def _parse_position(cards: Cards, ra_key: str, dec_key: str) -> tuple[float, float]:
    """Return the angles of two cards in degrees. Raises ValueError if they are ambiguous."""
    ra = cards.get_text(ra_key).strip().replace(",", ".")
    dec = cards.get_text(dec_key).strip().replace(",", ".").replace("−", "-")
    ra_unit = _infer_ra_unit(ra, cards.get_comment(ra_key))
    dec_units = _find_units(cards.get_comment(dec_key))
    in_radians = dec_units == ["rad"] or (ra_unit == "rad" and not dec_units)
    return _to_degrees(ra, ra_unit), _to_degrees(dec, "rad" if in_radians else "deg")


def _find_units(comment: str) -> list[str]:
    return [unit for unit, pattern in _UNIT_PATTERNS.items() if re.search(pattern, comment.lower())]


def _infer_ra_unit(text: str, comment: str) -> str:
    """Infer the unit of a right ascension whose `text` names none."""
    if not _is_decimal(text):
        # Hours have two digits: 157:30:00 and 010:30:00 are degrees.
        return "deg" if re.match(r"\+?\d{3}", text) else "hourangle"
    units = _find_units(comment)
    if units:
        return units[0]
    if repeated := _HOURS_AND_MINUTES.search(comment):  # the same angle in sexagesimal
        degrees = 15 * (int(repeated["hours"]) + int(repeated["minutes"]) / 60)
        for unit, factor in _DEGREES_PER_UNIT.items():
            if abs(float(text) * factor - degrees) < _ANGLE_TOLERANCE:
                return unit
        raise ValueError(f"comment {comment!r} contradicts the angle {text}")
    return "deg"


def _is_decimal(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _to_degrees(text: str, unit: str) -> float:
    """Convert an angle to degrees. `unit` applies if `text` names none. Raises ValueError."""
    if _is_decimal(text):  # astropy.coordinates is slow to import, and optional
        return float(text) * _DEGREES_PER_UNIT[unit]
    if not re.match(r"[-+]? *\d", text):
        raise ValueError(f"text must be an angle, got {text!r}")
    with suppress_warnings():
        return float(import_astropy("coordinates", "an angle").Angle(text, unit).degree)


def read_date(cards: Cards) -> str:
    """Read the date of the observation.

    Parameters
    ----------
    cards : Cards
        The header.

    Returns
    -------
    str
        ISO 8601, with the time if the header gives it; "" if there is no valid date.
    """
    return _read_calendar_date(cards) or _read_julian_date(cards)


def _read_calendar_date(cards: Cards) -> str:
    """Return the date from DATE-OBS and TIME-OBS, or ""."""
    text = cards.get_text("DATE-OBS").strip()
    if old := _OLD_DATE.fullmatch(text):
        day, month, year = old.groups()
        text = f"19{year}-{month}-{day}"
    match = _ISO_DATE.fullmatch(text)
    if not match:
        return ""
    try:
        midnight = datetime.fromisoformat(match["day"])
    except ValueError:
        return ""
    if midnight.year not in _VALID_YEARS:
        return ""
    time = match["time"] or cards.get_text("TIME-OBS").strip()
    return _format_timestamp(match["day"], time) or match["day"]


def _format_timestamp(day: str, time: str) -> str:
    """Combine `day` and `time` in UTC, at the given precision; "" if `time` is invalid."""
    match = _TIME.fullmatch(time)
    if not match:
        return ""
    has_seconds = match["clock"].count(":") == 2
    time_format = "%H:%M:%S" if has_seconds else "%H:%M"
    fraction = (match["fraction"] or "").rstrip(".") if has_seconds else ""
    zone = match["zone"] or "+00:00"
    try:
        local = datetime.strptime(f"{day} {match['clock']} {zone}", f"%Y-%m-%d {time_format} %z")
    except ValueError:
        return ""
    return local.astimezone(UTC).strftime(f"%Y-%m-%dT{time_format}") + fraction


def _read_julian_date(cards: Cards) -> str:
    """Return the date from an MJD card, with the time unless it is an integer; or ""."""
    for key in cards.select_keys_by_precedence(("MJD-OBS", "MJD")):
        days = cards.get_positive_number(key) or 0
        if not _MIN_MJD <= days < _MAX_MJD:
            continue
        timestamp = _MJD_ZERO + timedelta(seconds=round(_SECONDS_PER_DAY * days))
        if timestamp.year in _VALID_YEARS:
            return timestamp.isoformat() if days % 1 else timestamp.date().isoformat()
    return ""
