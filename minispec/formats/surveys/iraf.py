"""The images that IRAF's `apall` extracts: (bands, apertures, pixels)."""

from collections.abc import Set

from ..cards import Cards
from ..columns import get_axis_role
from ..record import Record
from ..survey import Survey


class Iraf(Survey):
    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        return "BANDID1" in cards or _has_apertures(cards)

    def get_plane_roles(self, shape: tuple[int, ...], cards: Cards) -> dict[str, int]:
        if len(shape) != 3 or not cards.get_text("BANDID1"):
            return {}
        for band in range(shape[0]):
            if "sigma" in cards.get_text(f"BANDID{band + 1}"):
                return {"flux": 0, "error": band}
        return {"flux": 0}

    def update_record(self, record: Record) -> None:
        """Add per-row cards, so that each aperture is a separate spectrum with its own name."""
        if not record.extensions or get_axis_role(record.arrays):
            return
        cards = record.cards
        flux = record.arrays["flux"]
        if flux.ndim == 2 and (_has_apertures(cards) or cards.get_text("NAXIS") == "3"):
            apertures = range(len(flux))
            record.row_cards = [
                {"OBJECT": cards.get_text(f"APID{n + 1}"), "ROW": n} for n in apertures
            ]


def _has_apertures(cards: Cards) -> bool:
    return "APNUM2" in cards or cards.get_text("CTYPE1").startswith("MULTISP")


SURVEY = Iraf()
