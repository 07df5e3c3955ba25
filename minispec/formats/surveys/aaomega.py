"""2dF/AAOmega fields reduced by 2dfdr: one row per fiber, described by the FIBRES table."""

from collections.abc import Set

from ...spectra.errors import InputError
from ..cards import Cards, CommentedValues, extract_row_cards
from ..record import Record
from ..survey import Survey

NON_TARGET_TYPES = ("S", "U", "N", "F")  # values of TYPE: sky, unused, broken, guide star


class AAOmega(Survey):
    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        return "FIBRES" in names

    def update_record(self, record: Record) -> None:
        """Select the fibers that are on targets, and add their names and coordinates."""
        if "FIBRES" not in record.extensions or "CRVAL1" not in record.cards:
            return  # a raw frame has the table too, but no wavelengths
        fibers = extract_row_cards(record.extensions["FIBRES"])
        shape = record.arrays["flux"].shape
        if shape[:-1] != (len(fibers),):
            return
        target_rows = [row for row, fiber in enumerate(fibers) if _is_on_target(fiber)]
        if not target_rows:
            raise InputError("no fiber in the FIBRES table is on a target")
        for role, values in record.arrays.items():
            if values.shape == shape:
                record.arrays[role] = values[target_rows]
        record.row_cards = [_build_target_cards(fibers[row]) for row in target_rows]


def _is_on_target(fiber: CommentedValues) -> bool:
    return Cards(fiber).get_text("TYPE") not in NON_TARGET_TYPES


def _build_target_cards(fiber: CommentedValues) -> CommentedValues:
    """Override OBJECT, which names the field, and default the coordinate units to radians."""
    units = {key: fiber.comments.get(key) or "rad" for key in ("RA", "DEC")}
    return CommentedValues({**fiber, "OBJECT": Cards(fiber).get_text("NAME")}, units)


SURVEY = AAOmega()
