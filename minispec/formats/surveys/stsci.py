"""Spectra from the Space Telescope Science Institute: HST, JWST and the CALSPEC standards."""

from collections.abc import Set

from ..cards import Cards
from ..survey import Survey, is_from_instrument


class Stsci(Survey):
    ra_cards = ("RA_TARG",)
    default_medium = "vacuum"
    flux_names = ("FLUX",)

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        if names & {"SYSERROR", "DATAQUAL"} or cards.get_text("MAPKEY").upper().startswith(
            "CALSPEC"
        ):
            return True
        return is_from_instrument(cards, "HST", "JWST", "CALSPEC")

    def get_role_overrides(self, names: Set[str]) -> dict[str, str]:
        return {"DATAQUAL": "good"}


SURVEY = Stsci()
