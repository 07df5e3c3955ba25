"""ESO's Phase 3 tables and the products of its pipelines."""

from collections.abc import Set

from ..cards import Cards
from ..record import Record
from ..survey import Survey

# ESO's standard defines "em.wl" alone as vacuum, but these pipelines formerly wrote it for air.
AIR_INSTRUMENTS = ("XSHOOTER", "SHOOT", "UVES", "FEROS", "HARPS", "GIRAFFE", "EFOSC", "FORS")


class Eso(Survey):
    id_cards = ("ESO OBS TARG NAME",)
    product_cards = ("ESO PRO CATG",)
    flux_names = ("FLUX",)  # the Phase 3 standard calls the other versions FLUX_REDUCED and so on

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        is_phase3 = "PRODCATG" in cards or "FLUX_REDUCED" in names
        return is_phase3 or _is_in_air(cards)

    def update_record(self, record: Record) -> None:
        if "em.wl" in record.axis_type and _is_in_air(record.cards):
            record.axis_type = "em.wl;obs.atmos"


def _is_in_air(cards: Cards) -> bool:
    return cards.get_text("INSTRUME").startswith(AIR_INSTRUMENTS)


SURVEY = Eso()
