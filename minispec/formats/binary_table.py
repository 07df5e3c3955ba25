"""A fast path for FITS binary tables of plain numbers (FITS standard 4.0, section 7.3).

astropy builds and validates an object for each column, twice. For a survey's spectrum that takes
as long as all the rest of reading it.
"""

from typing import IO, Any

import numpy as np

from ..learn.arrays import AnyArray
from .cards import Cards

_DTYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}  # by TFORM
_CONVERSION_KEYWORDS = ("TSCAL", "TZERO", "TNULL", "TDIM")


def read_plain_rows(file: IO[bytes], hdu: Any, cards: Cards) -> AnyArray | None:
    """Return `hdu.data` with the fields f0, f1, ...; None unless each cell is one plain number."""
    if cards.get_text("XTENSION") != "BINTABLE":
        return None
    if any(key.startswith(_CONVERSION_KEYWORDS) for key in cards):
        return None
    fields = []
    for n in range(1, hdu.header["TFIELDS"] + 1):
        column_format = cards.get_text(f"TFORM{n}").removeprefix("1")
        if column_format not in _DTYPES:
            return None
        fields.append(("", _DTYPES[column_format]))
    dtype = np.dtype(fields)
    byte_count = dtype.itemsize * hdu.header["NAXIS2"]
    if dtype.itemsize != cards.get_value("NAXIS1") or not 0 < byte_count <= hdu.size:
        return None
    file.seek(hdu.fileinfo()["datLoc"])
    return np.frombuffer(file.read(byte_count), dtype)
