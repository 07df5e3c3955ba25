"""DESI's `coadd` and `spectra` files: one image per arm and array, one row per target."""

from collections.abc import Set

import numpy as np

from ...learn.arrays import FloatArray
from ..cards import Cards, extract_row_cards
from ..record import Record
from ..survey import Survey, is_from_instrument

FWHM_PER_EQUIVALENT_WIDTH = 0.9394  # of a Gaussian, whose equivalent width is its area / its peak


class Desi(Survey):
    id_cards = ("TARGETID",)
    ra_cards = ("TARGET_RA",)
    default_medium = "vacuum"

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        if names & {"FIBERMAP", "B_WAVELENGTH", "R_WAVELENGTH", "Z_WAVELENGTH"}:
            return True
        return "SPGRP" in cards or is_from_instrument(cards, "DESI")

    def update_record(self, record: Record) -> None:
        if "wavelength" not in record.arrays:
            return
        if "FIBERMAP" in record.extensions:
            record.row_cards = extract_row_cards(record.extensions["FIBERMAP"])
        arm = record.axis_label.partition("_WAVELENGTH")[0]
        if f"{arm}_RESOLUTION" in record.extensions:
            _add_resolution(record, record.extensions[f"{arm}_RESOLUTION"].data)


def _add_resolution(record: Record, resolution_matrix: FloatArray) -> None:
    """Add the FWHM at the central pixel. `resolution_matrix` is (targets, diagonals, pixels)."""
    shape = record.arrays["flux"].shape
    profile = resolution_matrix[..., shape[-1] // 2]
    step = np.diff(record.arrays["wavelength"][:2])
    fwhm = FWHM_PER_EQUIVALENT_WIDTH * step * profile.sum(axis=-1) / profile.max(axis=-1)
    record.arrays["fwhm"] = np.broadcast_to(np.squeeze(fwhm)[..., None], shape)


SURVEY = Desi()
