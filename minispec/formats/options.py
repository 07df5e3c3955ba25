"""The user's choices of what to read from a file."""

import operator
from typing import Any, NamedTuple

from ..spectra.errors import InputError
from .axis import parse_unit_scale


class ReadOptions(NamedTuple):
    """The arguments of `read_spectra` after validation. An empty string selects nothing.

    Attributes
    ----------
    unit : str
        The wavelength unit, if the file states none or one that gives no optical range.
    hdu : str
        The name or the zero-based number of a FITS HDU.
    wavelength_column, flux_column, error_column : str
        The names of table columns.
    """

    unit: str = ""
    hdu: str = ""
    wavelength_column: str = ""
    flux_column: str = ""
    error_column: str = ""

    @property
    def column_names(self) -> dict[str, str]:
        """The name of each selected column, by role."""
        names = {
            "wavelength": self.wavelength_column,
            "flux": self.flux_column,
            "error": self.error_column,
        }
        return {role: name for role, name in names.items() if name}


def validate_read_options(
    unit: str | None = None,
    hdu: int | str | None = None,
    wavelength_column: str | None = None,
    flux_column: str | None = None,
    error_column: str | None = None,
) -> ReadOptions:
    """Validate the arguments that `read_spectra` documents. Raises InputError."""
    if unit and not parse_unit_scale(str(unit)):
        raise InputError(f"unit must be Angstrom, nm, um, mm, cm or m, got {unit!r}")
    return ReadOptions(
        unit=str(unit or ""),
        hdu=_validate_hdu(hdu),
        wavelength_column=_validate_column_name("wavelength_column", wavelength_column),
        flux_column=_validate_column_name("flux_column", flux_column),
        error_column=_validate_column_name("error_column", error_column),
    )


def _validate_hdu(hdu: Any) -> str:
    if hdu is None or isinstance(hdu, str):
        return (hdu or "").strip()
    if isinstance(hdu, bool) or not hasattr(hdu, "__index__") or hdu < 0:
        raise InputError(f"hdu must be a name or a non-negative integer, got {hdu!r}")
    return str(operator.index(hdu))


def _validate_column_name(parameter: str, name: object) -> str:
    if name is not None and not isinstance(name, str):
        raise InputError(f"{parameter} must be the name of a column, got {name!r}")
    return (name or "").strip()
