"""The intermediate representation between a file and its Spectrum objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..learn.arrays import AnyArray
from .cards import Cards


@dataclass
class Record:
    """The arrays and metadata of one table or one group of images.

    Attributes
    ----------
    arrays : dict of str to ndarray
        By role ("flux", "wavelength", "error", ...); each (pixels,) or (rows, pixels).
    cards : Cards
        The header.
    names : sequence of str
        The names of the table's columns or the file's extensions.
    label : str
        What distinguishes the flux from others in its table, or "".
    flux_labels : sequence of str
        The name and the unit of the flux, either of which may state a logarithmic scale.
    axis_label : str
        The name and unit of the wavelength axis, as written.
    axis_comments : str
        The comments on the wavelength axis.
    axis_type : str
        The CTYPE or UCD of the wavelength axis.
    default_medium : {"air", "vacuum"}
        The medium if the file specifies none.
    row_cards : sequence of mapping
        The cards of each row, if there are several spectra.
    table : object
        The source table, or None.
    extensions : mapping of str to HDU
        The HDUs by name, if the arrays are from images.
    """

    arrays: dict[str, AnyArray]
    cards: Cards
    names: Sequence[str] = ()
    label: str = ""
    flux_labels: Sequence[str] = ()
    axis_label: str = ""
    axis_comments: str = ""
    axis_type: str = ""
    default_medium: str = "air"
    row_cards: Sequence[Mapping[str, Any]] = ()
    table: Any = None
    extensions: Mapping[str, Any] = field(default_factory=dict)
