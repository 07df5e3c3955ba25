"""Records from FITS images: a single row, stacked rows, or one extension per array."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..learn.arrays import AnyArray
from ..spectra.errors import InputError, NotASpectrumError
from .axis import check_pixel_count, is_mostly_monotonic
from .candidates import Column, describe_columns, find_candidates
from .cards import Cards
from .columns import get_axis_role, infer_role, is_auxiliary
from .options import ReadOptions
from .positions import describe_unnamed_columns, is_flag_like, is_flux_like, make_default_names
from .record import Record
from .survey import Survey, apply_surveys
from .surveys import identify_surveys
from .wcs import compute_image_axis

_ARM_OR_NUMBER = re.compile(r"\d+(?!D)|(?<![A-Z])(?:[BRZ]|BLUE|GREEN|RED|UVB|VIS|NIR)(?![A-Z])")
_IDENTIFYING_KEYS = ("CRVAL1", "OBJECT")
_CALIBRATION_NAME = re.compile(
    r"(?<![A-Z])(?:WEIGHTS?|WH?T|ARC|LAMP|FLAT|SENS\w*|RESOLUTION|LSF|W?DISP|EXPTIME)(?![A-Z])"
)
_ROLES_BY_UTYPE = {"VarianceUncertainty": "variance", "InverseVariance": "ivar"}  # of CCDData


def group_images(images: list[Any]) -> list[list[Any]]:
    """Group related image HDUs: B_FLUX with B_IVAR, or SCI with the VAR of the same EXTVER."""
    if not images:
        return []
    first_cards = Cards(images[0].header)
    groups = defaultdict(list)
    occurrence_counts = Counter[tuple[str, int]]()
    for hdu in images:
        name = hdu.name.upper()
        # An image of unknown role is a separate spectrum only if its axis or object differs.
        differences: set[str] = set()
        if infer_role(name) is None:
            cards = first_cards.override_with(hdu.header)
            differences = {cards.get_text(key) for key in _IDENTIFYING_KEYS}
            differences -= {first_cards.get_text(key) for key in _IDENTIFYING_KEYS}
        arm = tuple(_ARM_OR_NUMBER.findall(name))
        occurrence = occurrence_counts[name, hdu.ver]  # a second FLUX starts a second group
        group_key = (hdu.ver, occurrence, frozenset(differences), arm)
        groups[group_key].append(hdu)
        if name:
            occurrence_counts[name, hdu.ver] += 1
    return list(groups.values())


def find_plane_roles(
    shape: tuple[int, ...], cards: Cards, surveys: Sequence[Survey]
) -> dict[str, int]:
    """Return the plane index for each role if the image stacks the flux with other arrays."""
    for survey in surveys:
        if plane_roles := survey.get_plane_roles(shape, cards):
            return plane_roles
    # Every survey that stores four or five rows on a logarithmic axis stores the flux first.
    if not surveys and shape[:-1] in ((4,), (5,)) and cards.get_number("DC-FLAG", 0) == 1:
        return {"flux": 0}
    return {}


def read_image_group(
    group: list[Any], primary: Cards, extensions: Mapping[str, Any], hdus: Any, selected: list[Any]
) -> list[Record]:
    """Read each flux in a `group` of images, or only those `selected` by the user, if any.

    `extensions` are the `hdus` by name.
    """
    if selected and not any(hdu in selected for hdu in group):
        return []
    has_survey = bool(identify_surveys(primary.override_with(group[0].header), extensions))
    columns = _describe_images(group, has_survey)
    columns = [
        column._replace(role="flux") if hdu in selected else column
        for column, hdu in zip(columns, group)
    ]
    options = ReadOptions(flux_column=selected[0].name) if selected else ReadOptions()
    records = []
    for candidate in find_candidates(columns, options):
        images = {role: group[position] for role, position in candidate.positions.items()}
        if not selected or images["flux"] in selected:
            records += _read_images(images, primary, extensions, hdus)
    return records


def _describe_images(group: list[Any], has_survey: bool) -> list[Column]:
    """Return the role of each image. One of unknown name is a flux if it could be a spectrum."""
    columns = describe_columns([hdu.name for hdu in group])
    for position, (column, hdu) in enumerate(zip(columns, group)):
        if column.role == "flux" and is_auxiliary(column.name):
            columns[position] = column._replace(role="other")
        elif column.role == "error":
            role = _ROLES_BY_UTYPE.get(Cards(hdu.header).get_text("UTYPE"), "error")
            columns[position] = column._replace(role=role)
    fluxes = [hdu for column, hdu in zip(columns, group) if column.role == "flux"]
    first = group[0]
    is_calibrated_row = "CRVAL1" in first.header and len(first.shape) == 1
    if columns[0].role is None and (not fluxes or is_calibrated_row):
        columns[0] = columns[0]._replace(role="flux")
        fluxes.insert(0, first)
    if has_survey:  # its other extensions are documented
        return columns
    reference = fluxes[0] if fluxes else first
    return [
        column._replace(role="flux")
        if column.role is None and _could_be_spectrum(hdu, reference)
        else column
        for column, hdu in zip(columns, group)
    ]


def _could_be_spectrum(hdu: Any, flux_hdu: Any) -> bool:
    """Return whether the image `hdu`, whose name has no role, could be a second spectrum."""
    if sum(length > 1 for length in hdu.shape) != 1 or _CALIBRATION_NAME.search(hdu.name.upper()):
        return False
    has_same_shape = hdu.shape == flux_hdu.shape
    if not has_same_shape and "CRVAL1" not in hdu.header:
        return False
    values = np.ravel(hdu.data).astype(np.float64)
    if hdu.name or not has_same_shape:
        return not is_flag_like(values)
    return is_flux_like(np.ravel(flux_hdu.data).astype(np.float64), values)


def _read_images(
    images: Mapping[str, Any], primary: Cards, extensions: Mapping[str, Any], hdus: Any
) -> list[Record]:
    """Read one flux image and its companions. `images` are HDUs by role."""
    hdu = images["flux"]
    cards = primary.override_with(hdu.header)
    surveys = identify_surveys(cards, extensions)
    plane_roles = find_plane_roles(hdu.shape, cards, surveys)
    arrays = _extract_arrays(images, plane_roles)
    record = Record(arrays, cards, names=[*extensions], extensions=extensions)
    record.flux_labels = [cards.get_text("BUNIT")]
    if axis_role := get_axis_role(images):
        axis_hdu = images[axis_role]
        record.arrays[axis_role] = np.squeeze(axis_hdu.data)
        record.axis_label = f"{axis_hdu.name} {Cards(axis_hdu.header).get_text('BUNIT')}"
    apply_surveys(record, surveys)

    if get_axis_role(record.arrays):
        return [record]
    if record.arrays["flux"].ndim == 2 and not record.row_cards:
        return _read_image_as_table(record)
    axis = compute_image_axis(hdus, hdu)
    record.arrays["wavelength"] = axis.values
    record.axis_label = axis.unit
    record.axis_comments = axis.comments
    record.axis_type = axis.ctype
    return [record]


def _extract_arrays(
    images: Mapping[str, Any], plane_roles: Mapping[str, int]
) -> dict[str, AnyArray]:
    """Return the planes of the flux image, or else all images of its shape, by role."""
    hdu = images["flux"]
    shape = hdu.shape[1:] if plane_roles else hdu.shape
    if sum(length > 1 for length in shape) not in (1, 2):
        raise NotASpectrumError(f"not a spectrum: it is an image of shape {hdu.shape}")
    check_pixel_count(max(hdu.shape))
    if plane_roles:
        return {role: np.squeeze(hdu.data[plane]) for role, plane in plane_roles.items()}
    arrays = {}
    for role, image in images.items():
        if role != "fwhm" and image.shape == hdu.shape:  # the unit of a FWHM image is unknown
            arrays[role.replace("mask", "bad")] = np.squeeze(image.data)
    return arrays


def _read_image_as_table(record: Record) -> list[Record]:
    """Read a 2D image whose rows or columns are wavelength, flux and an error or second flux."""
    image = record.arrays["flux"]
    height, width = image.shape
    if min(height, width) <= 3 and not record.cards.get_text("CRVAL1"):
        arrays = list(np.asarray(image if height <= 3 else image.T, np.float64))
        if is_mostly_monotonic(arrays[0]):
            columns = describe_unnamed_columns(make_default_names(len(arrays)), arrays)
            return [
                replace(record, arrays=candidate.select_arrays(arrays), label=candidate.label)
                for candidate in find_candidates(columns, ReadOptions())
            ]
    raise InputError(
        f"is a {width} × {height} image: extract the spectrum from it or, "
        "if its rows are unmerged echelle orders, merge them"
    )
