"""PypeIt's `spec1d` files and coadds."""

from collections.abc import Set

from ..cards import Cards
from ..columns import infer_role
from ..survey import Survey


class PypeIt(Survey):
    name_cards = ("MASKDEF_OBJNAME",)
    default_medium = "vacuum"
    flux_names = ("OPT_FLAM", "OPT_COUNTS", "BOX_FLAM", "BOX_COUNTS", "FLUX")

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        if names & {"WAVE_GRID_MID", "OPT_WAVE", "BOX_WAVE"}:
            return True
        return "PYP_SPEC" in cards or "PYPELINE" in cards

    def get_role_overrides(self, names: Set[str]) -> dict[str, str]:
        """Treat masks as True for good pixels."""
        return {name: "good" for name in names if infer_role(name) == "mask"}


SURVEY = PypeIt()
