"""The result for one spectrum or one unreadable file, and results as table columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from ...learn.arrays import AnyArray, FloatArray
from ...spectra.spectrum import Spectrum
from .indices import INDEX_COLUMNS

_INT64_LIMIT = 2**63
_EXACT_FLOAT_LIMIT = 2**53  # a float64 represents every integer below this


class Evidence(NamedTuple):
    """The intermediate values that `plot_result` draws. They are kept even without a type."""

    spectrum: Spectrum  # the input
    velocity: float  # km/s
    fwhm: float  # Å, at which to compare it with other stars
    flux: FloatArray  # (pixels,) on the grid and in the rest frame; NaN where a pixel was not used
    fit: FloatArray  # (pixels,) the best templates, on the same continuum
    fitted_star: str  # the best template, as in Library.star
    fitted_type: str
    lines: FloatArray  # (pixels,) the continuum-normalized flux that was projected
    reconstruction: FloatArray  # (pixels,) of `lines`, from the principal components
    spt: float  # the estimates, even if they were withheld
    luminosity: float
    votes: FloatArray  # (members,) in SpT
    pnn_spt: float
    probabilities: FloatArray  # (5,) of the classes I to V
    peculiar_lines: tuple[str, ...]  # keys of PECULIAR_LINES


def _define_column(default: str | tuple[()] | None, description: str, unit: str = "") -> Any:
    return field(default=default, metadata={"unit": unit, "description": description})


@dataclass(repr=False)
class Result:
    """One row of `minispec classify`. Its attributes are the columns in docs/reference.md.

    If the type is withheld, `flags` and `note` give the reason, and the star's attributes are "" or
    None. So is any quantity that the model was not trained on.

    Attributes
    ----------
    indices : dict of str to float or None
        The line indices and their errors, if `indices=True` was passed.
    cards : dict
        The values of the header cards that `header=` named.
    evidence : Evidence or None
        The input of `plots.plot_result`, if `evidence=True` was passed.
    """

    file: str = _define_column("", "The path as given")
    name: str = _define_column("", "The object's name, else the file's or the row number")
    type: str = _define_column("", "MK type and luminosity class")
    spt: float | None = _define_column(None, "Type as a number: O3 = 1, A0 = 18, G0 = 35, M0 = 48")
    spt_error: float | None = _define_column(None, "1 sigma error of spt against a catalogue")
    luminosity: float | None = _define_column(None, "Continuous luminosity class, 1 (I) to 5 (V)")
    luminosity_class: str = _define_column("", "The most probable of I to V")
    luminosity_probability: float | None = _define_column(None, "Probability of that class")
    teff: float | None = _define_column(None, "Effective temperature", "K")
    logg: float | None = _define_column(None, "log10 of the surface gravity in cm/s^2")
    feh: float | None = _define_column(None, "[Fe/H] in dex")
    velocity: float | None = _define_column(
        None, "In the file's frame; positive is receding", "km / s"
    )
    snr: float | None = _define_column(None, "Signal to noise in one Angstrom")
    nearest: str = _define_column("", "The closest library star and its type")
    reconstruction_error: float | None = _define_column(
        None, "E of Bailer-Jones's eq. 6, in percent"
    )
    flags: tuple[str, ...] = _define_column(
        (), "Warnings, and why a type is missing, separated by ;"
    )
    kind: str = _define_column("", "Kind of star: star, white dwarf and so on")
    mk: str = _define_column("", "The type as a classifier would write it")
    peculiarity: str = _define_column("", "Am, Ap and so on, separated by ;")
    fwhm: float | None = _define_column(None, "The resolution that was used", "Angstrom")
    ra: float | None = _define_column(None, "Right ascension from the file, J2000", "deg")
    dec: float | None = _define_column(None, "Declination from the file, J2000", "deg")
    date_obs: str = _define_column("", "Date of the observation, ISO 8601")
    note: str = _define_column(
        "", "Why a type or a class is missing, or the file could not be read"
    )
    misfit: float | None = _define_column(
        None, "Power that the best ordinary star leaves, over its own"
    )
    teff_error: float | None = _define_column(None, "1 sigma error of teff", "K")
    logg_error: float | None = _define_column(None, "1 sigma error of logg")
    feh_error: float | None = _define_column(None, "1 sigma error of feh")
    velocity_error: float | None = _define_column(None, "1 sigma error of velocity", "km / s")
    secondary: str = _define_column("", "Type of a second component")
    secondary_fraction: float | None = _define_column(None, "Its fraction of the flux")
    indices: dict[str, float | None] = field(default_factory=dict)
    cards: dict[str, Any] = field(default_factory=dict)
    evidence: Evidence | None = field(default=None, compare=False)

    def row(self) -> dict[str, Any]:
        """Return the columns by name, with the flags joined by ";"."""
        row = {name: getattr(self, name) for name in COLUMNS}
        row["flags"] = ";".join(self.flags)
        return row | self.indices | self.cards

    def __repr__(self) -> str:
        type_text = self.mk or self.type or "no type"
        if self.spt_error:
            type_text += f" ± {self.spt_error:.1f} subtypes"
        parts = [type_text]
        if self.teff is not None:
            parts.append(f"{self.teff:.0f} K")
        if self.velocity is not None:
            parts.append(f"{self.velocity:+.0f} km/s")
        if self.snr is not None:
            parts.append(f"S/N {self.snr:.0f}")
        text = ", ".join([*parts, *self.flags])
        if self.note:
            text += f". {self.note}"
        if self.name:
            text = f"{self.name}: {text}"
        return " ".join(text.split())  # one line, even if the name contains line breaks


COLUMNS = {column.name: column for column in fields(Result) if column.metadata}


class Failure(NamedTuple):
    """A file that could not be read.

    Attributes
    ----------
    file : str
        The path as given.
    cause : str
        The error message.
    """

    file: str
    cause: str

    def row(self) -> dict[str, Any]:
        """Return the columns of a Result with only the file, the flag "unreadable" and the note."""
        return Result(file=self.file, flags=("unreadable",), note=self.cause).row()


class ColumnMetadata(NamedTuple):
    """A column's description, as in ECSV."""

    datatype: str  # "string", "float64" or "int64"
    unit: str
    description: str


def describe_column(name: str, values: Sequence[Any] = ()) -> ColumnMetadata:
    """Return the metadata of the column `name`. Only a header card's depends on its `values`."""
    if name in COLUMNS:
        datatype = "float64" if COLUMNS[name].default is None else "string"
        return ColumnMetadata(datatype, **COLUMNS[name].metadata)
    if name in INDEX_COLUMNS:
        return ColumnMetadata("float64", **INDEX_COLUMNS[name])
    return ColumnMetadata(_infer_card_datatype(values), "", "Header card")


def _infer_card_datatype(values: Sequence[Any]) -> str:
    """Return the narrowest datatype for a header card's `values`, in which None is missing."""
    value_types = set(map(type, values))
    if value_types == {int} and all(abs(value) < _INT64_LIMIT for value in values):
        return "int64"
    # A float can represent a missing number, but would round a survey's long identifiers.
    is_numeric = value_types <= {int, float, type(None)}
    if is_numeric and all(abs(value or 0) < _EXACT_FLOAT_LIMIT for value in values):
        return "float64"
    return "string"


def as_columns(results: Iterable[Result | Failure]) -> dict[str, AnyArray]:
    """Convert results to columns, for astropy's `Table` or pandas's `DataFrame`.

    Parameters
    ----------
    results : iterable of Result or Failure

    Returns
    -------
    dict of str to ndarray of shape (results,)
        One typed array for each column. Missing numbers are NaN, and missing text is "".
    """
    rows = [result.row() for result in results]
    names = dict.fromkeys(COLUMNS)  # an ordered set: indices and cards follow the standard columns
    for row in rows:
        names.update(dict.fromkeys(row))
    columns = {}
    for name in names:
        values = [row.get(name) for row in rows]
        datatype = describe_column(name, values).datatype
        if datatype == "string":
            columns[name] = np.array(["" if value is None else str(value) for value in values], str)
        else:
            columns[name] = np.array(values, datatype)
    return columns
