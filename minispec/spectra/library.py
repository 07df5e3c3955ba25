"""A spectral library: spectra on one wavelength axis, with catalogue data for each star."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..learn.arrays import AnyArray, BoolArray, FloatArray, IndexArray, StrArray
from .errors import InputError
from .mk import MKType, parse_type
from .preparation import mask_fill_values, resample
from .spectrum import Spectrum, validate_fwhm

STAR_COLUMNS = ("name", "sptype", "teff", "logg", "feh")
_COMMON_AXIS = np.arange(3200.0, 9500.0)  # Å, for spectra whose axes differ
# Names that do not identify a star: empty, a number, a path, or a placeholder such as "target".
_GENERIC_NAME_PATTERN = re.compile(
    r"\W*(?:\d*|.*/.*|STAR|OBJ(?:ECT)?|TARGET|SOURCE|SPEC(?:TRUM)?|SCI(?:ENCE)?|STD|STANDARD|TEST"
    r"|SKY|UNKNOWN|UNNAMED|UNTITLED|UNDEFINED|NONAME|NONE|NULL|NAN?|DEFAULT)\W*"
)


class Library:
    """A batch of spectra. `library[i]` is a Spectrum; `library.select(rows)` is a Library.

    Parameters
    ----------
    wavelength : array_like of shape (pixels,)
        In air, in Å. It is stored in ascending order.
    flux : array_like of shape (stars, pixels)
        NaN or masked where missing.
    name : array_like of str, shape (stars,), optional
        A missing or blank name is replaced by the row index.
    sptype : array_like of str, shape (stars,), optional
        Catalogue type strings; "" where unknown.
    teff, logg, feh : array_like of shape (stars,), optional
        In K, log(cm/s²) and dex; NaN where unknown.
    fwhm : float, optional
        The resolution in Å.

    Raises
    ------
    InputError
        If an argument has the wrong shape or dtype, or `wavelength` or `fwhm` is invalid.
    """

    wavelength: FloatArray
    flux: FloatArray
    name: StrArray
    sptype: StrArray
    teff: FloatArray
    logg: FloatArray
    feh: FloatArray
    fwhm: float | None

    def __init__(
        self,
        wavelength: ArrayLike,
        flux: ArrayLike,
        name: ArrayLike | None = None,
        sptype: ArrayLike | None = None,
        teff: ArrayLike | None = None,
        logg: ArrayLike | None = None,
        feh: ArrayLike | None = None,
        fwhm: float | None = None,
    ) -> None:
        input_flux = _validate_flux(flux, wavelength)
        self.flux = np.asarray(input_flux, np.result_type(input_flux.dtype, np.float32))
        if hasattr(input_flux, "mask"):
            self.flux = np.where(input_flux.mask, np.nan, self.flux)

        # Spectrum validates and sorts the axis. If that changes it, each row is sorted likewise.
        star_count, pixel_count = input_flux.shape
        self.wavelength = Spectrum(wavelength, np.ones(pixel_count)).wavelength
        if not np.array_equal(self.wavelength, np.asarray(wavelength)):
            self.flux = np.empty((star_count, len(self.wavelength)), self.flux.dtype)
            for row in range(star_count):
                self.flux[row] = Spectrum(wavelength, input_flux[row]).flux

        self.name = self._validate_column("name", name, str)
        is_blank = np.char.strip(self.name) == ""
        if is_blank.any():  # use the row index, so that blank names are distinct
            self.name = np.where(is_blank, np.arange(star_count).astype(str), self.name)
        self.sptype = self._validate_column("sptype", sptype, str)
        self.teff = self._validate_column("teff", teff, float)
        self.logg = self._validate_column("logg", logg, float)
        self.feh = self._validate_column("feh", feh, float)
        self.fwhm = validate_fwhm(fwhm)

    def _validate_column(self, column_name: str, values: ArrayLike | None, dtype: type) -> AnyArray:
        """Return `values` as a (stars,) column of `str` or `float`; all "" or NaN for None."""
        if values is None:
            return np.full(len(self), "" if dtype is str else np.nan)
        try:
            column: AnyArray = np.atleast_1d(values).astype(dtype)
        except ValueError as error:
            message = f"{column_name} must contain values of type {dtype.__name__}: {error}"
            raise InputError(message) from None
        if column.shape != (len(self),):
            raise InputError(f"{len(self)} spectra but {column_name} has shape {column.shape}")
        return column

    @classmethod
    def from_spectra(cls, spectra: Iterable[Spectrum], sptype: Sequence[str]) -> Library:
        """Build a float32 library from an iterable of spectra, with fill values replaced by NaN.

        Parameters
        ----------
        spectra : iterable of Spectrum
            Consumed one at a time. If their axes differ, all are rebinned to 1 Å over
            3200-9500 Å.
        sptype : sequence of str
            The type string of each spectrum.

        Returns
        -------
        Library
            Its `fwhm` is None unless all the spectra have the same one.

        Raises
        ------
        InputError
            If `sptype` is empty, or its length differs from the number of spectra.
        """
        star_count = len(sptype)
        if not star_count:
            raise InputError("a library needs at least one spectrum")
        names: list[str] = []
        resolutions = set()
        is_rebinned = False
        for row, spectrum in enumerate(spectra):
            row_wavelength = spectrum.air_wavelength
            row_flux = mask_fill_values(spectrum.flux)
            if row == 0:
                wavelength = row_wavelength
                flux: FloatArray = np.empty((star_count, len(wavelength)), np.float32)
            if row == star_count:
                raise InputError(f"more spectra than the {star_count} types")
            if not is_rebinned and not np.array_equal(row_wavelength, wavelength):
                flux = _rebin_to_common_axis(wavelength, flux, row_count=row)
                wavelength = _COMMON_AXIS
                is_rebinned = True
            if is_rebinned:
                row_flux = resample(row_wavelength, row_flux, wavelength)
            flux[row] = row_flux
            names.append(spectrum.name)
            resolutions.add(spectrum.fwhm)
        fwhm = resolutions.pop() if len(resolutions) == 1 else None
        return cls(wavelength, flux[: len(names)], names, sptype, fwhm=fwhm)

    def __repr__(self) -> str:
        first, last = self.wavelength[[0, -1]]
        return f"<Library of {len(self)} spectra, {first:.0f}-{last:.0f} Å>"

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, row: int) -> Spectrum:
        return Spectrum(self.wavelength, self.flux[row], fwhm=self.fwhm, name=str(self.name[row]))

    def __iter__(self) -> Iterator[Spectrum]:
        return (self[row] for row in range(len(self)))

    def select(self, rows: slice | Sequence[int] | IndexArray | BoolArray) -> Library:
        """Select a subset of the stars.

        Parameters
        ----------
        rows : slice, array_like of int, or boolean mask of shape (stars,)
            The rows to keep.

        Returns
        -------
        Library
            Those rows of `flux` and of every catalogue column.
        """
        columns = {key: getattr(self, key)[rows] for key in STAR_COLUMNS}
        return Library(self.wavelength, self.flux[rows], fwhm=self.fwhm, **columns)

    def find(self, name: str) -> Spectrum:
        """Look up a star's spectrum by name.

        Parameters
        ----------
        name : str
            Case, spaces and zero padding are ignored: "hd 010307" matches "HD10307".

        Returns
        -------
        Spectrum
            The first match.

        Raises
        ------
        InputError
            If no star has that name.
        """
        for row, row_name in enumerate(self.name):
            if normalize_star_name(row_name) == normalize_star_name(name):
                return self[row]
        raise InputError(f"no star named {name!r} in the library")

    @cached_property
    def star(self) -> StrArray:
        """(stars,) identifiers, equal for the same star in any library: the groups for a split.

        Each is the normalised name or, if that is a number, a path or a placeholder such as
        "star", a hash of the flux.
        """
        keys = [normalize_star_name(name) for name in self.name]
        for row, key in enumerate(keys):
            if is_generic_name(key):
                digest = hashlib.sha256(self.flux[row].astype("<f4")).hexdigest()
                keys[row] = "#" + digest[:16]
        return np.array(keys, dtype=str)

    @cached_property
    def types(self) -> list[MKType | None]:
        """Each star's parsed type; None where `sptype` is not on the MK sequence."""
        return [_parse_sequence_type(text) for text in self.sptype]

    @cached_property
    def spt(self) -> FloatArray:
        """(stars,) catalogue types on the 1-57 scale; NaN where there is none."""
        return np.array([np.nan if mk is None else mk.spt for mk in self.types])

    @cached_property
    def luminosity(self) -> FloatArray:
        """(stars,) catalogue luminosity, 1 (I) to 5 (V), in half classes; NaN where unknown."""
        classes = [None if mk is None else mk.luminosity for mk in self.types]
        return np.array(classes, dtype=float)  # None becomes NaN


def _validate_flux(flux: ArrayLike, wavelength: ArrayLike) -> AnyArray:
    """Return `flux` as (stars, pixels), preserving its dtype and mask. Raises InputError."""
    try:
        rows = np.atleast_2d(flux)
    except ValueError:
        raise InputError("the rows of flux differ in length") from None
    if rows.dtype.kind not in "fiu":
        raise InputError(f"flux must be an array of numbers, got dtype {rows.dtype}")
    if rows.ndim != 2 or rows.shape[1:] != np.shape(wavelength):
        raise InputError(
            f"flux has shape {rows.shape} but wavelength {np.shape(wavelength)}: "
            "flux needs one row per spectrum and one column per wavelength"
        )
    return rows


def _rebin_to_common_axis(wavelength: FloatArray, flux: FloatArray, row_count: int) -> FloatArray:
    """Rebin the first `row_count` rows of `flux`. The other output rows are uninitialised."""
    rebinned = np.empty((len(flux), len(_COMMON_AXIS)), np.float32)
    for row in range(row_count):
        rebinned[row] = resample(wavelength, flux[row], _COMMON_AXIS)
    return rebinned


def normalize_star_name(name: str) -> str:
    """Return the canonical form of `name`: "hd 010307" and "HD10307" both give "HD10307"."""
    unspaced = re.sub(r"[\s_]", "", name.upper())
    return re.sub(r"^(HD|HR|HIP|SAO)0+", r"\1", unspaced)


def is_generic_name(name: str) -> bool:
    """Test whether a name is too generic to identify a star.

    Parameters
    ----------
    name : str
        An object name.

    Returns
    -------
    bool
        True if `name` is empty, a number, a path, or a placeholder such as "target".
    """
    return bool(_GENERIC_NAME_PATTERN.fullmatch(normalize_star_name(name)))


def _parse_sequence_type(text: str) -> MKType | None:
    """Return the parsed type, or None if `text` is not an MK type or has no subtype."""
    try:
        mk = parse_type(text)
    except InputError:
        return None
    return mk if mk.subtype is not None else None
