"""The interface between the generic readers and the modules in `surveys/`."""

from collections.abc import Iterable, Sequence, Set
from typing import Any

from ..learn.arrays import AnyArray
from .cards import Cards
from .record import Record

_INSTRUMENT_KEYS = ("TELESCOP", "INSTRUME", "INSTRMNT")


class Survey:
    """The conventions of one survey or pipeline. A subclass overrides those that apply to it.

    In every method, `names` are the upper-case names of a table's columns or a file's extensions.

    Attributes
    ----------
    name_cards : tuple of str
        Keywords for the object name that take precedence over OBJECT.
    id_cards : tuple of str
        Keywords for the object name if no other card has one.
    product_cards : tuple of str
        Keywords for the type of data product. An OBJECT equal to one of their values is ignored.
    ra_cards : tuple of str
        Keywords for the target's right ascension. Replacing RA by DEC gives the declination's.
    default_medium : {"air", "vacuum"}
        The medium of wavelengths for which a file of this survey specifies none.
    flux_names : tuple of str
        The columns that the survey documents as the spectrum, in order of preference. The first
        that is present is read, and no other flux.
    """

    # These keywords are searched in every file, since headers are copied between formats.
    name_cards: tuple[str, ...] = ()
    id_cards: tuple[str, ...] = ()
    product_cards: tuple[str, ...] = ()
    ra_cards: tuple[str, ...] = ()

    default_medium = "air"
    flux_names: tuple[str, ...] = ()

    # Methods that are called for any file.

    def build_name(self, cards: Cards) -> str:
        """Return a name composed of several cards, or "". Called if no single card has a name."""
        return ""

    def find_fwhm(self, cards: Cards, wavelength: float) -> float | None:
        """Return the FWHM in Å at `wavelength` in Å, or None if `cards` do not specify it."""
        return None

    def is_complete_spectrum(self, hdu: Any, primary: Cards) -> bool:
        """Return whether `hdu` contains the complete spectrum, so that no other HDU is read."""
        return False

    def select_hdus(self, hdus: list[Any]) -> list[Any]:
        """Return the `hdus` without those that the survey documents as redundant."""
        return hdus

    def parse_text_table(self, lines: Sequence[str]) -> dict[str, AnyArray] | None:
        """Return the columns of a text file in the survey's own format; None for other text."""
        return None

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        """Return whether the file is from this survey."""
        return False

    # Methods that are called only if `matches_file` returns True.

    def get_role_overrides(self, names: Set[str]) -> dict[str, str]:
        """Return the role for each name that the generic rules misread; "other" ignores it."""
        return {}

    def get_plane_roles(self, shape: tuple[int, ...], cards: Cards) -> dict[str, int]:
        """Return the plane index for each role if the image stacks the flux with other arrays."""
        return {}

    def update_record(self, record: Record) -> None:
        """Convert survey-specific roles to generic ones and add implicit metadata, in place."""


def apply_surveys(record: Record, surveys: Iterable[Survey]) -> None:
    """Update `record` in place with the conventions of the `surveys` that match its file."""
    for survey in surveys:
        survey.update_record(record)
        if survey.default_medium == "vacuum":
            record.default_medium = "vacuum"


def is_from_instrument(cards: Cards, *prefixes: str) -> bool:
    """Return whether the telescope or instrument name starts with one of upper-case `prefixes`."""
    return any(cards.get_text(key).upper().startswith(prefixes) for key in _INSTRUMENT_KEYS)


def make_position_cards(ra: str, dec: str) -> dict[str, str]:
    """Return the generic cards for a target at `ra` and `dec`, in degrees."""
    return {"RA_OBJ": ra, "DEC_OBJ": dec}
