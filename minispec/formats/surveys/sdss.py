"""The Sloan Digital Sky Survey's `spec` tables and `spSpec` images."""

from collections.abc import Set
from typing import Any

import numpy as np

from ...spectra.kernel import FWHM_PER_SIGMA
from ..axis import convert_to_angstrom
from ..cards import Cards
from ..record import Record
from ..survey import Survey, is_from_instrument

# Most bits of the mask are set on usable pixels, some on entire fibers.
FULLREJECT = 1 << 18
NODATA = 1 << 24
LOG_WAVELENGTH_STEP = 1e-4  # dex


class Sdss(Survey):
    ra_cards = ("PLUG_RA", "RAOBJ")
    default_medium = "vacuum"

    def build_name(self, cards: Cards) -> str:
        parts = [cards.get_text(key) for key in ("PLATEID", "MJD", "FIBERID")]
        return "-".join(parts) if all(parts) else ""

    def is_complete_spectrum(self, hdu: Any, primary: Cards) -> bool:
        # Parsing the many headers after the coadd would take longer than reading the coadd.
        return hdu.name == "COADD" and is_from_instrument(primary, "SDSS")

    def matches_file(self, cards: Cards, names: Set[str]) -> bool:
        if names & {"AND_MASK", "WDISP", "BESTFIT"}:
            return True
        return is_from_instrument(cards, "SDSS", "BOSS") or _is_sp_spec(cards)

    def get_role_overrides(self, names: Set[str]) -> dict[str, str]:
        mask_name = "MASK" if {"WDISP", "CALIB"} <= names else "AND_MASK"  # exposure or coadd
        return {mask_name: "sdss_bits", "WDISP": "sdss_wdisp"}

    def get_plane_roles(self, shape: tuple[int, ...], cards: Cards) -> dict[str, int]:
        if shape[:-1] in ((4,), (5,)) and _is_sp_spec(cards):
            return {"flux": 0, "error": 2, "sdss_bits": 3}
        return {}

    def update_record(self, record: Record) -> None:
        arrays = record.arrays
        if "sdss_bits" in arrays:
            bits = arrays.pop("sdss_bits").astype(np.int64)
            arrays["bad"] = (bits & (FULLREJECT | NODATA)) != 0
        # specutils masks a pixel if any bit is set, even an informational one for the entire fiber.
        if "masked" in arrays and arrays["masked"].mean() >= 0.5:
            del arrays["masked"]
        if "sdss_wdisp" in arrays:
            _add_resolution(record)


def _is_sp_spec(cards: Cards) -> bool:
    return "SDSS" in cards.get_text("TELESCOP").upper() or cards.get_text("ARRAY3") == "ERROR"


def _add_resolution(record: Record) -> None:
    """Add the FWHM in Å from `wdisp`, the σ of the line profile in pixels."""
    arrays = record.arrays
    sigma = arrays.pop("sdss_wdisp")
    if "wavelength" in arrays:
        wavelength = convert_to_angstrom(
            arrays["wavelength"], record.axis_label, record.cards.default_unit
        )
    elif "loglam" in arrays:
        wavelength = np.exp(np.log(10) * arrays["loglam"])
    else:
        return
    arrays["fwhm"] = FWHM_PER_SIGMA * np.log(10) * LOG_WAVELENGTH_STEP * sigma * wavelength


SURVEY = Sdss()
