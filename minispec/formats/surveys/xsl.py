"""The X-shooter Spectral Library, whose tables add corrected versions of FLUX."""

from collections.abc import Set

from ..cards import Cards
from ..survey import Survey


class Xsl(Survey):
    flux_names = ("FLUX",)

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        return bool(names & {"FLUX_DR", "FLUX_SC"})


SURVEY = Xsl()
