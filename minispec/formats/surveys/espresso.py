"""ESPRESSO's S1D tables, which unlike those of ESO's older spectrographs are in vacuum."""

from collections.abc import Set

from ..cards import Cards
from ..survey import Survey, is_from_instrument


class Espresso(Survey):
    default_medium = "vacuum"
    flux_names = ("FLUX",)

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        return is_from_instrument(cards, "ESPRESSO")


SURVEY = Espresso()
