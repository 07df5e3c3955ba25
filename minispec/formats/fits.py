"""FITS files: integrity checks, and selection of the HDUs that contain spectra."""

import io
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Any

from ..spectra.errors import InputError, NotASpectrumError
from ..spectra.spectrum import Spectrum
from .arms import merge_arms
from .axis import import_astropy
from .build import build_spectra
from .candidates import AmbiguousInputError
from .cards import Cards
from .columns import format_names, has_auxiliary_word, infer_role, is_auxiliary
from .images import find_plane_roles, group_images, read_image_group
from .options import ReadOptions
from .record import Record
from .surveys import identify_surveys, load_surveys
from .tables import read_fits_table

type _RecordReader = Callable[[], list[Record]]

BLOCK_BYTES = 2880  # headers and data are padded to a multiple of this
MAX_DECOMPRESSED_BYTES = 2**31  # of one tile-compressed image
_DAMAGED_MESSAGE = "damaged or truncated FITS file"


def read_fits(file: IO[bytes], options: ReadOptions) -> list[Spectrum]:
    """Read every spectrum in an open FITS file, or those that `options` select."""
    fits = import_astropy("io.fits", "FITS")
    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    try:
        with fits.open(file, uint=False) as hdus:
            if file_size % BLOCK_BYTES:
                _reject_truncated_file(file, hdus, file_size)
            return read_hdus(hdus, options, file, file_size)
    except InputError, MemoryError:
        raise
    except Exception as error:  # astropy raises many exception types for a corrupt file
        if not _is_from_astropy(error):
            raise
        raise InputError(_DAMAGED_MESSAGE) from error


def _is_from_astropy(error: Exception) -> bool:
    """Return whether `error` was raised inside astropy, as opposed to by a bug in this package."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__", "").startswith("astropy.") for frame, _ in frames)


def _reject_truncated_file(file: IO[bytes], hdus: Any, file_size: int) -> None:
    """Raise InputError unless the irregular `file_size` is due only to the final padding."""
    for hdu in hdus:
        _check_data_size(hdu, file_size)
    file_info = hdus[-1].fileinfo()
    file.seek(file_info["datLoc"] + file_info["datSpan"])
    if file.read(1) == b"X":  # the XTENSION card of an incomplete header
        raise InputError(_DAMAGED_MESSAGE)


def _check_data_size(hdu: Any, file_size: int) -> None:
    """Raise InputError if the data of `hdu` extend past `file_size`, which is 0 if unknown."""
    # astropy gives an HDU with an unparsable header a generic class, without these attributes.
    if not hasattr(hdu, "fileinfo") or (hdu.is_image and not hasattr(type(hdu), "shape")):
        raise InputError(_DAMAGED_MESSAGE)
    data_size = hdu.size
    if (
        not isinstance(data_size, int) or data_size < 0
    ):  # astropy would loop indefinitely on such a file
        raise InputError(_DAMAGED_MESSAGE)
    if not file_size:
        return
    file_info = hdu.fileinfo()
    if hasattr(hdu, "compression_type"):  # then `hdu.size` is the decompressed size
        if data_size > MAX_DECOMPRESSED_BYTES:
            raise InputError(
                f"the uncompressed size of an image, {data_size:,} bytes, "
                f"is over the limit of {MAX_DECOMPRESSED_BYTES // 2**30} GiB"
            )
        data_size = file_info["datSpan"] - BLOCK_BYTES + 1  # the minimum that pads to this span
    if file_info["datLoc"] + data_size > file_size:
        raise InputError(_DAMAGED_MESSAGE)


def read_hdus(
    hdus: Any, options: ReadOptions, file: IO[bytes] | None = None, file_size: int = 0
) -> list[Spectrum]:
    """Read the spectra in an HDUList. `file` is its source, if the HDUs are unmodified."""
    primary = Cards(hdus[0].header, options.unit)
    if options.hdu:
        data_hdus = list(_iterate_data_hdus(hdus, file_size))
        selected = _find_named_hdus(hdus, data_hdus, options.hdu)
        tables = _select_tables(selected)
    else:
        data_hdus = _select_data_hdus(hdus, primary, file_size)
        selected = []
        tables = _select_tables(data_hdus)
    image_readers: list[_RecordReader] = []
    if not (tables and options.column_names):
        extensions = {hdu.name.upper(): hdu for hdu in data_hdus}
        image_readers = [
            partial(read_image_group, group, primary, extensions, hdus, selected)
            for group in group_images([hdu for hdu in data_hdus if hdu.is_image])
        ]
    table_readers = [partial(read_fits_table, hdu, primary, options, file) for hdu in tables]
    if data_hdus and data_hdus[0].is_image:
        return read_records([*image_readers, *table_readers])
    return read_records([*table_readers, *image_readers])


def read_records(readers: Iterable[_RecordReader]) -> list[Spectrum]:
    """Return the spectra of all `readers`, one for each table or group of images of a file."""
    segments = []
    errors = []
    for read_record in readers:
        try:
            segments += build_spectra(read_record())
        except AmbiguousInputError:
            raise
        except InputError as error:  # the file may also contain a 2D image or a catalog
            errors.append(error)
    if not segments:
        raise _select_error(errors)
    return merge_arms(segments)


def _find_named_hdus(hdus: Any, data_hdus: list[Any], key: str) -> list[Any]:
    """Return the `data_hdus` whose name, or whose zero-based number in `hdus`, is `key`."""
    numbered = {str(number): hdu for number, hdu in enumerate(hdus) if hdu in data_hdus}
    if key in numbered:
        return [numbered[key]]
    if named := [hdu for hdu in data_hdus if hdu.name.upper() == key.upper()]:
        return named
    choices = [f"{number} {hdu.name}".strip() for number, hdu in numbered.items()]
    raise InputError(f"--hdu must be an HDU with data ({format_names(choices)}), got {key!r}")


def _select_error(errors: list[InputError]) -> InputError:
    """Return the error to report: one about an invalid spectrum in preference to NotASpectrum."""
    if not errors:
        return InputError("not a spectrum, or truncated: it has no wavelengths and fluxes")
    spectrum_errors = (error for error in errors if not isinstance(error, NotASpectrumError))
    return next(spectrum_errors, errors[0])


def _select_data_hdus(hdus: Any, primary: Cards, file_size: int) -> list[Any]:
    """Return the HDUs that have data, or only the one that contains the complete spectrum."""
    data_hdus = []
    for hdu in _iterate_data_hdus(hdus, file_size):
        if any(survey.is_complete_spectrum(hdu, primary) for survey in load_surveys()):
            return [hdu]
        data_hdus.append(hdu)
    for survey in load_surveys():
        data_hdus = survey.select_hdus(data_hdus)
    if data_hdus and data_hdus[0].name == "PRIMARY":
        surveys = identify_surveys(primary, [hdu.name for hdu in data_hdus])
        if find_plane_roles(data_hdus[0].shape, primary, surveys):
            return data_hdus[:1]
    return data_hdus


def _iterate_data_hdus(hdus: Any, file_size: int) -> Iterator[Any]:
    for hdu in hdus:
        _check_data_size(hdu, file_size)
        if hdu.size and (hdu.is_image or hasattr(type(hdu), "columns")):
            yield hdu


def _select_tables(hdus: list[Any]) -> list[Any]:
    """Return the table HDUs, excluding auxiliary ones (sky, model) unless there are no others."""
    tables = [hdu for hdu in hdus if not hdu.is_image]
    return [hdu for hdu in tables if not _is_auxiliary_table(hdu.name)] or tables


def _is_auxiliary_table(name: str) -> bool:
    is_correction = has_auxiliary_word(name) and name.upper().endswith("CORR")  # TELLURIC_CORR
    return is_correction or is_auxiliary(name) or infer_role(name) == "other"
