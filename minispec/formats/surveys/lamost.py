"""LAMOST's images of five rows, and its tables."""

from collections.abc import Set

import numpy as np

from ..cards import Cards
from ..record import Record
from ..survey import Survey

MISSING_VALUE = "-9999"  # the value of any card that the pipeline did not fill


class Lamost(Survey):
    name_cards = ("DESIG",)
    default_medium = "vacuum"
    flux_names = ("FLUX",)

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        return "ANDMASK" in names or _is_from_lamost(cards)

    def get_plane_roles(self, shape: tuple[int, ...], cards: Cards) -> dict[str, int]:
        if shape[:-1] in ((4,), (5,)) and _is_from_lamost(cards):
            return {"flux": 0, "ivar": 1, "lamost_third_row": 2, "mask": 3}
        return {}

    def update_record(self, record: Record) -> None:
        """Use the third row as the wavelengths, except in early releases, where it is a flux."""
        third_row = record.arrays.pop("lamost_third_row", None)
        if third_row is None:
            return
        cards = record.cards
        if (np.diff(third_row) > 0).all():
            record.arrays["wavelength"] = third_row
        elif cards.get_text("CRPIX1").startswith(MISSING_VALUE):
            pixel = np.arange(len(third_row))
            record.arrays["loglam"] = (
                cards.get_number("COEFF0") + cards.get_number("COEFF1") * pixel
            )


def _is_from_lamost(cards: Cards) -> bool:
    return "LAMOST" in cards.get_text("TELESCOP").upper()


SURVEY = Lamost()
