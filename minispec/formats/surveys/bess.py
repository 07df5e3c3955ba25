"""The cards of the BeSS database, written by amateur software such as ISIS and specINTI."""

from ..axis import MIN_RESOLVING_POWER
from ..cards import Cards
from ..survey import Survey

RESOLVING_POWER_KEYS = (
    "BSS_ESRP",
    "BSS_ITRP",
    "SPE_RPOW",
)  # measured, theoretical, from the software
VALID_WAVELENGTH_RANGE = (2000, 30000)  # Å


class Bess(Survey):
    ra_cards = ("BSS_RA",)

    def find_fwhm(self, cards: Cards, wavelength: float) -> float | None:
        """Evaluate λ / R at the reference wavelength, as a grating's FWHM is nearly constant."""
        for key in RESOLVING_POWER_KEYS:
            resolving_power = cards.get_positive_number(key)
            if resolving_power and resolving_power >= MIN_RESOLVING_POWER:
                return (_get_reference_wavelength(cards) or wavelength) / resolving_power
        return None


def _get_reference_wavelength(cards: Cards) -> float | None:
    """Return BSS_SRPW, which is in Å or nm, in Å; None if it is absent or out of range."""
    card_value = cards.get_positive_number("BSS_SRPW") or 0
    minimum, maximum = VALID_WAVELENGTH_RANGE
    for wavelength in (card_value, 10 * card_value):
        if minimum < wavelength < maximum:
            return wavelength
    return None


SURVEY = Bess()
