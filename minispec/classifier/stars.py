"""Library stars on the grid and in the rest frame, with their catalogue labels."""

from typing import NamedTuple

import numpy as np

from ..learn.arrays import FloatArray, IndexArray, StrArray
from ..spectra.errors import InputError
from ..spectra.mk import MKType, parse_type

LABELS = ("spt", "luminosity", "log_teff", "logg", "feh")


class Stars(NamedTuple):
    """One row a spectrum. The five LABELS are the catalogue's, and NaN where it has none."""

    flux: FloatArray  # (n, pixels) as float16; NaN where missing
    fwhm: FloatArray  # Å
    name: StrArray
    sptype: StrArray  # the catalogue's string
    star: StrArray  # a key that is equal for two spectra of one star
    spt: FloatArray
    luminosity: FloatArray
    log_teff: FloatArray
    logg: FloatArray
    feh: FloatArray

    @property
    def types(self) -> list[MKType]:
        """Each `sptype`, parsed. A string that is no type gives an empty MKType."""
        strings = self.sptype.tolist()
        parsed = {text: _parse_type_or_empty(text) for text in set(strings)}
        return [parsed[text] for text in strings]

    @property
    def star_index(self) -> IndexArray:
        """`star` encoded as integers (n,) from 0."""
        return np.unique_inverse(self.star).inverse_indices

    @property
    def kind(self) -> StrArray:
        """The kind (n,) of each star: "star", "white dwarf" and so on."""
        return np.array([mk.kind for mk in self.types], dtype=str)


def _parse_type_or_empty(text: str) -> MKType:
    try:
        return parse_type(text)
    except InputError:
        return MKType()
