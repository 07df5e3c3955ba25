"""Header cards from a FITS header, the comments of a text file or a table row."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..spectra.errors import InputError


class CommentedValues(dict[str, Any]):
    """Values by keyword, with optional comments as in a FITS header."""

    def __init__(self, values: Any = (), comments: Mapping[str, str] | None = None) -> None:
        super().__init__(values)
        self.comments = comments or {}


class CardLocation(NamedTuple):
    """The header that contains a card, and the card's key in its original case."""

    header: Any
    original_key: Any


class Cards(dict[str, CardLocation]):
    """A view of one or more headers by upper-case keyword, which tolerates malformed cards.

    Parameters
    ----------
    header : astropy.io.fits.Header or mapping, optional
        The cards. Values are parsed only when they are accessed.
    default_unit : str, optional
        The user's unit, such as "nm", for wavelengths that have none.
    """

    def __init__(self, header: Any = (), default_unit: str = "") -> None:
        super().__init__({str(key).upper(): CardLocation(header, key) for key in header})
        self.default_unit = default_unit

    def override_with(self, header: Any) -> Cards:
        """Return new Cards in which those of `header` come first and take precedence."""
        cards = Cards(header, self.default_unit)
        cards.update({key: location for key, location in self.items() if key not in cards})
        return cards

    def get_value(self, key: str) -> str | float | None:
        """Return the value of a card.

        Parameters
        ----------
        key : str
            The keyword, in upper case.

        Returns
        -------
        str, float or None
            None if the card is absent, undefined, or neither a string nor a finite number.
        """
        if key not in self:
            return None
        header, original_key = self[key]
        try:
            card_value = header[original_key]
        except Exception:  # VerifyError, which cannot be named without importing astropy
            header.cards[original_key].verify("silentfix+ignore")
            card_value = header[original_key].split("/")[0]
        if isinstance(card_value, str):
            return card_value.rstrip()
        if isinstance(card_value, int):
            return card_value
        if isinstance(card_value, float) and math.isfinite(card_value):
            return card_value
        return None

    def get_text(self, key: str) -> str:
        """Return the value of a card as a string.

        Parameters
        ----------
        key : str
            The keyword, in upper case.

        Returns
        -------
        str
            Empty if the card has no value.
        """
        card_value = self.get_value(key)
        return "" if card_value is None else str(card_value)

    def get_comment(self, key: str) -> str:
        """Return the comment of a card or, for a table cell, the unit of its column.

        Parameters
        ----------
        key : str
            The keyword, in upper case.

        Returns
        -------
        str
            Empty if the card has no value or no comment.
        """
        if not self.get_text(key):
            return ""
        header, original_key = self[key]
        if isinstance(header, CommentedValues):
            return header.comments.get(original_key, "")
        return header.comments[original_key] if hasattr(header, "cards") else ""

    def get_number(self, key: str, default: float | None = None) -> float:
        """Parse a calibration card, even if quoted. It is required if `default` is None."""
        string = self.get_text(key)
        if not string and default is not None:
            return default
        try:
            return float(string.replace(",", ".").upper().replace("D", "E"))
        except ValueError:
            cause = f"is {string!r}, not a number" if string else "is missing"
            raise InputError(f"no wavelength calibration: {key} {cause}") from None

    def get_positive_number(self, key: str) -> float | None:
        """Return the value of a card as a positive number, even if it is quoted.

        Parameters
        ----------
        key : str
            The keyword, in upper case.

        Returns
        -------
        float or None
            None unless the value is a positive finite number.
        """
        try:
            number = float(self.get_text(key))
        except ValueError:
            return None
        return number if 0 < number < math.inf else None

    def select_keys_by_precedence(self, keys: Iterable[str]) -> list[str]:
        """Select the keywords that have a value, sorted by the precedence of their headers.

        Parameters
        ----------
        keys : iterable of str
            Upper-case keywords. Those from the same header keep this order.

        Returns
        -------
        list of str
            The keywords of a table row, then those of an extension, then all others.
        """
        present = [key for key in keys if key in self and self.get_text(key).strip()]
        if len(present) > 1:
            # `override_with` inserts cards in order of precedence.
            header_ids = [id(location.header) for location in self.values()]
            present.sort(key=lambda key: header_ids.index(id(self[key].header)))
        return present


def extract_row_cards(table: Any, step: int = 1) -> list[CommentedValues]:
    """Return the scalar cells of every `step`th row by column name, with units as comments."""
    if hasattr(table, "header"):
        units = {column.name: column.unit or "" for column in table.columns}
        table = table.data
    else:
        keys = table.keys() if hasattr(table, "keys") else table.dtype.names
        units = {key: str(getattr(table[key], "unit", None) or "") for key in keys}
    columns = {}
    for key in units:
        values = np.asarray(table[key])
        if values.ndim == 1:
            columns[key] = values[::step].tolist()
    return [CommentedValues(zip(columns, row), units) for row in zip(*columns.values())]
