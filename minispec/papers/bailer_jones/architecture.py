"""A network architecture in the paper's notation, such as "25:5:5:1 line-only"."""

import re
from typing import NamedTuple

from ...spectra.errors import InputError


class Architecture(NamedTuple):
    """The layer sizes of a network, and the format of its spectra ("" if unspecified)."""

    input_count: int
    hidden_sizes: tuple[int, ...]
    output_count: int
    spectrum_format: str = ""

    @classmethod
    def from_name(cls, name: str) -> Architecture:
        """Parse a name such as "25:5:5:1 line-only". Raises InputError if it is malformed."""
        sizes, _, spectrum_format = str(name).strip().partition(" ")
        if not re.fullmatch(r"[1-9][0-9]*(:[1-9][0-9]*)+", sizes):
            raise InputError(f'a network must be named like "25:5:5:1 line-only", got {name!r}')
        input_count, *hidden_sizes, output_count = map(int, sizes.split(":"))
        return cls(input_count, tuple(hidden_sizes), output_count, spectrum_format.strip())

    def __str__(self) -> str:
        sizes = ":".join(map(str, [self.input_count, *self.hidden_sizes, self.output_count]))
        return f"{sizes} {self.spectrum_format}".strip()
