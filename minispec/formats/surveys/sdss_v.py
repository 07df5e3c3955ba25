"""SDSS-V's `mwmStar` and `mwmVisit` files."""

from collections.abc import Set

import numpy as np

from ..cards import Cards
from ..columns import get_axis_role
from ..record import Record
from ..survey import Survey


class SdssV(Survey):
    id_cards = ("SDSS_ID",)
    default_medium = "vacuum"
    flux_names = ("FLUX",)

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        return "PIXEL_FLAGS" in names or "V_ASTRA" in cards or _has_log_axis(cards)

    def get_role_overrides(self, names: Set[str]) -> dict[str, str]:
        # PIXEL_FLAGS is the union over all exposures, so only `ivar` identifies bad pixels.
        return {"PIXEL_FLAGS": "other"}

    def update_record(self, record: Record) -> None:
        """Compute the wavelengths of a visit, which are defined only in the header."""
        arrays = record.arrays
        arrays.pop("masked", None)  # specutils derives its mask from PIXEL_FLAGS
        if get_axis_role(arrays) or "flux" not in arrays or not _has_log_axis(record.cards):
            return
        pixel = np.arange(np.atleast_1d(arrays["flux"]).shape[-1])
        arrays["loglam"] = (
            record.cards.get_number("CRVAL") + record.cards.get_number("CDELT") * pixel
        )


def _has_log_axis(cards: Cards) -> bool:
    return cards.get_text("CTYPE") == "LOG-LINEAR"


SURVEY = SdssV()
