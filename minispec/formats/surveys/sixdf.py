"""6dF's images, and the 2dF redshift survey's: rows of flux, variance and sky."""

from collections.abc import Set
from typing import Any

from ..cards import Cards
from ..record import Record
from ..survey import Survey, is_from_instrument, make_position_cards


class SixDf(Survey):
    def select_hdus(self, hdus: list[Any]) -> list[Any]:
        """Select the spliced V and R arms of each visit, not the single arms or the field."""
        return [hdu for hdu in hdus if hdu.name.startswith("SPECTRUM VR")] or hdus

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        if "FIBRES" in names:  # then each row is a fiber
            return False
        return ("OBSRA" in cards and "OBSDEC" in cards) or is_from_instrument(cards, "UKST", "6DF")

    def get_plane_roles(self, shape: tuple[int, ...], cards: Cards) -> dict[str, int]:
        if shape[:-1] == (3,):
            return {"flux": 0, "variance": 1}
        if shape[:-1] == (4,):
            return {"flux": 0, "variance": 1, "wavelength": 3}
        return {}

    def update_record(self, record: Record) -> None:
        """Add 6dF's position. The same cards of the 2dF survey are not in degrees."""
        cards = record.cards
        if "OBSRA" in cards and cards.get_text("IMAGE").strip() not in ("SKYCHART", "SPECTRUM"):
            position = make_position_cards(cards.get_text("OBSRA"), cards.get_text("OBSDEC"))
            record.cards = cards.override_with(position)


SURVEY = SixDf()
