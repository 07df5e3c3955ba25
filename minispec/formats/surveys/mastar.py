"""The MaNGA Stellar Library's `mastar-goodspec` and `mastar-combspec` tables: a row a spectrum."""

from collections.abc import Set

from ..cards import Cards, CommentedValues
from ..record import Record
from ..survey import Survey, make_position_cards


class MaStar(Survey):
    id_cards = ("MANGAID",)
    default_medium = "vacuum"
    flux_names = ("FLUX",)

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        return "MANGAID" in names

    def update_record(self, record: Record) -> None:
        """Add each row's position, which is in degrees."""
        rows = []
        for row in record.row_cards:
            cards = Cards(row)
            position = make_position_cards(cards.get_text("OBJRA"), cards.get_text("OBJDEC"))
            rows.append(CommentedValues({**row, **position}))
        record.row_cards = rows


SURVEY = MaStar()
