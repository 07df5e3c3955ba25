"""Libraries of labeled spectra: a bundled library, a batch file or a `file,type` list."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..spectra.errors import InputError
from ..spectra.library import Library, is_generic_name
from ..spectra.mk import parse_type
from ..spectra.spectrum import Spectrum
from .archive import FilePath
from .batch import BUNDLED_LIBRARY_PATHS, load_bundled_library, read_batch
from .columns import split_words
from .files import (
    FITS_SIGNATURE,
    ZIP_SIGNATURE,
    has_signature,
    open_file,
    prefix_errors,
    read_file,
    read_file_in_chunks,
    read_single_spectrum,
    select_spectrum,
)
from .lists import Entry, find_layout, has_list_layout, read_entries, read_lines
from .options import ReadOptions

_CHUNK_SIZE = 512  # rows of a batch file


class LabeledSpectrum(NamedTuple):
    """One entry of a `file,type` list, with its spectrum.

    Attributes
    ----------
    spectrum : Spectrum
        The spectrum as `classify` reads it, with its name set to `name`.
    type : str
        The spectral type in the list.
    name : str
        The name of the star: from the list, else the header, else the end of the path.
    """

    spectrum: Spectrum
    type: str
    name: str


@dataclass(frozen=True)
class TypeList:
    """A `file,type` list. Iteration reads its files lazily and yields LabeledSpectrum objects."""

    path: FilePath
    entries: list[Entry]

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[LabeledSpectrum]:
        reader = _EntryReader(self.entries)
        for entry in self.entries:
            with prefix_errors(f"{self.path}: line {entry.line_number}"):
                parse_type(entry.type)  # raises if the type is invalid
                spectrum = reader.read_entry(entry)
            spectrum.name = _choose_star_name(entry, spectrum)
            yield LabeledSpectrum(spectrum, entry.type, spectrum.name)


def read_library(source: FilePath) -> Library:
    """Read a library of spectra with known types.

    Parameters
    ----------
    source : str or os.PathLike
        "miles", "stelib", a batch file with an `sptype` array, or a `file,type` list.

    Returns
    -------
    Library
        The flux (stars, pixels) on one wavelength axis in air, in Å. The arrays of "miles" and
        "stelib" are shared and read-only.

    Raises
    ------
    InputError
        If `source` or a listed file is unreadable, or the types are missing or invalid.
    """
    if _is_bundled(source):
        return load_bundled_library(str(source))
    with prefix_errors(source):
        if _is_file_with_signature(source, ZIP_SIGNATURE):
            return _read_labeled_batch(source)
    type_list = read_type_list(source)
    types = [entry.type for entry in type_list.entries]
    return Library.from_spectra((labeled.spectrum for labeled in type_list), types)


def is_type_list(source: FilePath) -> bool:
    """Return whether a library source is a `file,type` list.

    Parameters
    ----------
    source : str or os.PathLike
        As for `read_library`.

    Returns
    -------
    bool
        False for a bundled library, an unreadable file or a file in another format.
    """
    return not _is_bundled(source) and has_list_layout(source)


def read_type_list(path: FilePath) -> TypeList:
    """Read a `file,type` list, without reading its spectra yet.

    Parameters
    ----------
    path : str or os.PathLike
        The list. The paths in it are relative to its directory.

    Returns
    -------
    TypeList
        An iterable in which each spectrum keeps its own axis, errors, medium and FWHM.

    Raises
    ------
    InputError
        If the file is not a valid list or has no entries.
    """
    with prefix_errors(path):
        lines = [] if _is_file_with_signature(path, FITS_SIGNATURE) else read_lines(path)
        layout = find_layout(lines)
        if layout is None:
            raise InputError("not a library: it needs the columns 'file' and 'type'")
        entries = list(read_entries(lines, layout, Path(path).parent))
        if not entries:
            raise InputError("the list contains no files")
    return TypeList(path, entries)


def read_selected_spectra(
    path: FilePath, indices: Collection[int], options: ReadOptions
) -> dict[int, Spectrum]:
    """Read selected spectra of a file in one pass, with one chunk in memory at a time.

    Parameters
    ----------
    path : str or os.PathLike
        The file to read.
    indices : collection of int
        The zero-based indices of the spectra; at least one.
    options : ReadOptions
        The wavelength unit, and the HDU and the columns to read.

    Returns
    -------
    dict of int to Spectrum
        The spectra by index.

    Raises
    ------
    InputError
        If the file is unreadable or an index is out of range.
    """
    spectra = {}
    start = 0
    with prefix_errors(path):
        for chunk in read_file_in_chunks(path, options, _CHUNK_SIZE):
            for index in indices:
                if start <= index < start + len(chunk):
                    spectra[index] = chunk[index - start]
            start += len(chunk)
        if max(indices) >= start:
            raise InputError(f"index {max(indices)} is outside 0 to {start - 1}")
    return spectra


def _is_bundled(source: FilePath) -> bool:
    return isinstance(source, str) and source in BUNDLED_LIBRARY_PATHS


def _is_file_with_signature(path: FilePath, signature: bytes) -> bool:
    """Return whether a regular file starts with `signature`. Opening a pipe would consume it."""
    if not Path(path).is_file():
        return False
    with open_file(path) as file:
        return has_signature(file, signature)


def _read_labeled_batch(path: FilePath) -> Library:
    library = read_batch(path)
    if not any(library.sptype):
        raise InputError("not a library: the batch has no types in an 'sptype' array")
    return library


class _EntryReader:
    """A reader of list entries that reads a file once for all of its indexed entries."""

    def __init__(self, entries: list[Entry]) -> None:
        self.indices_by_source = defaultdict[tuple[Path, ReadOptions], list[int]](list)
        self.cache = defaultdict[tuple[Path, ReadOptions], dict[int, Spectrum]](dict)
        for entry in entries:
            if entry.spectrum_index is not None:
                self.indices_by_source[entry.file, entry.options].append(entry.spectrum_index)

    def read_entry(self, entry: Entry) -> Spectrum:
        """Return the spectrum that `entry` refers to."""
        if entry.spectrum_index is None and entry.is_reviewed:
            return _read_reviewed_spectrum(entry)
        if entry.spectrum_index is None:
            return read_single_spectrum(entry.file, entry.options)
        source = (entry.file, entry.options)
        if entry.spectrum_index not in self.cache[source]:
            indices = self.indices_by_source[source]
            self.cache[source] = read_selected_spectra(entry.file, indices, entry.options)
        return self.cache[source].pop(entry.spectrum_index)


def _read_reviewed_spectrum(entry: Entry) -> Spectrum:
    """Return the spectrum that `inspect` showed as the only one in its file.

    Releases up to 0.4 showed one of several flux columns: the first with the fewest words.
    """
    with prefix_errors(entry.file):
        spectra = read_file(entry.file, entry.options)
        if isinstance(spectra, Library):
            return select_spectrum(spectra)
    return min(spectra, key=lambda spectrum: len(split_words(spectrum.name)))


def _choose_star_name(entry: Entry, spectrum: Spectrum) -> str:
    """Return the name in the list, else the name in the header, else the end of the path.

    A generic header name such as "star 1" is ignored, as it denotes a different star each night.
    A path identifies the spectrum to the user, and `Library.star` never groups spectra by path.
    """
    if entry.name:
        return entry.name
    if not is_generic_name(spectrum.name.rstrip("0123456789")):
        return spectrum.name
    short_path = f"{entry.file.absolute().parent.name}/{entry.file.name}"
    return f"{short_path} {entry.spectrum_index}" if entry.spectrum_index else short_path
