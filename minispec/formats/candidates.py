"""The rule for a table or a group of images in which several arrays could be the spectrum.

Every flux gives a spectrum, unless the user or a survey's documented layout selects one. Each
takes the wavelengths, errors and masks that its name identifies. If the names identify no single
array, AmbiguousInputError lists the alternatives and the option that selects one.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..learn.arrays import AnyArray
from ..spectra.errors import InputError
from .axis import find_unit_scale, parse_medium
from .columns import (
    AXIS_ROLES,
    ERROR_ROLES,
    MASK_ROLES,
    format_names,
    infer_role,
    is_auxiliary,
    make_missing_column_error,
    split_words,
)
from .options import ReadOptions
from .survey import Survey


class AmbiguousInputError(InputError):
    """Several arrays could have one role. It is reported even if another HDU can be read."""


class Column(NamedTuple):
    """A table column or an image: its zero-based position, its name, and its role or None."""

    position: int
    name: str
    role: str | None

    @property
    def words(self) -> frozenset[str]:
        """The words of the name."""
        return split_words(self.name)


class Candidate(NamedTuple):
    """One spectrum of a table or a group of images.

    Attributes
    ----------
    positions : dict of str to int
        The position of the column for each role. A second mask of one role has the key "mask 1",
        and the same axis in a stated medium has "in_air" or "in_vacuum".
    label : str
        The name of the flux if there are several candidates, else "".
    """

    positions: dict[str, int]
    label: str

    def select_arrays(self, arrays: Sequence[AnyArray]) -> dict[str, AnyArray]:
        """Return the array for each role, from `arrays` indexed by position."""
        return {role: arrays[position] for role, position in self.positions.items()}


def describe_columns(names: Sequence[str], surveys: Iterable[Survey] = ()) -> list[Column]:
    """Return a Column for each of `names`, with the role that `surveys` or else the name gives."""
    upper_names = {name.upper() for name in names}
    overrides: dict[str, str] = {}
    for survey in surveys:
        overrides |= survey.get_role_overrides(upper_names)
    return [
        Column(position, name, overrides.get(name.upper()) or infer_role(name))
        for position, name in enumerate(names)
    ]


def apply_column_options(columns: list[Column], options: ReadOptions) -> list[Column]:
    """Give each column that `options` names its role, and remove that role from the others.

    Other fluxes keep their role, so that their errors are not attributed to the selected one.
    """
    for role, name in options.column_names.items():
        selected = _find_named_columns(columns, name)
        if not selected:
            raise _make_unknown_column_error(columns, role, name)
        superseded_roles: Sequence[str] = ()
        if role == "wavelength":
            role = "loglam" if selected[0].role == "loglam" else role
            superseded_roles = AXIS_ROLES
        elif role == "error":
            role = selected[0].role if selected[0].role in ERROR_ROLES else role
            superseded_roles = ERROR_ROLES[: ERROR_ROLES.index(role) + 1]
        columns = [
            column._replace(role=role) if column in selected else column
            for column in columns
            if column in selected or column.role not in superseded_roles
        ]
    return columns


def _find_named_columns(columns: list[Column], name: str) -> list[Column]:
    """Return the columns named `name`: exactly, or else ignoring case, or else also a unit."""
    return (
        [column for column in columns if column.name == name]
        or [column for column in columns if column.name.lower() == name.lower()]
        or [column for column in columns if column.words and column.words == split_words(name)]
    )


def _make_unknown_column_error(columns: list[Column], role: str, name: str) -> InputError:
    names = [column.name for column in columns]
    error_type = type(make_missing_column_error(names))
    if any(column.role in ("flux", *AXIS_ROLES) for column in columns):
        error_type = InputError
    return error_type(f"--{role}-column must be one of {format_names(names)}, got {name!r}")


def find_candidates(
    columns: list[Column], options: ReadOptions, surveys: Iterable[Survey] = ()
) -> list[Candidate]:
    """Return a Candidate for each flux among `columns`, to which `options` have been applied."""
    fluxes = _select_fluxes(columns, options, surveys)
    candidates = []
    for flux in fluxes:
        positions = {"flux": flux.position} | _find_companions(flux, columns, options)
        candidates.append(Candidate(positions, _make_label(flux, fluxes)))
    return candidates


def _select_fluxes(
    columns: list[Column], options: ReadOptions, surveys: Iterable[Survey]
) -> list[Column]:
    """Return the flux that the user or a survey names, or else all but those of a sky or model."""
    fluxes = [column for column in columns if column.role == "flux"]
    if options.flux_column:
        return _find_named_columns(fluxes, options.flux_column)
    for name in (name for survey in surveys for name in survey.flux_names):
        if documented := [flux for flux in fluxes if flux.name.upper() == name]:
            return documented
    if targets := [flux for flux in fluxes if not is_auxiliary(flux.name)]:
        return targets
    unknown = [column for column in columns if column.name and column.role is None]
    # A flux with the word "cont" may be the target's, divided by its continuum.
    if unknown and any("cont" not in flux.words for flux in fluxes):
        names = format_names([column.name for column in sorted(fluxes + unknown)])
        raise InputError(f"the flux could be any of {names}: specify --flux-column")
    return fluxes


def _make_label(flux: Column, fluxes: list[Column]) -> str:
    if len(fluxes) == 1:
        return ""
    is_unique = sum(other.name == flux.name for other in fluxes) == 1
    return flux.name if is_unique else f"{flux.name} (column {flux.position + 1})"


def _find_companions(flux: Column, columns: list[Column], options: ReadOptions) -> dict[str, int]:
    """Return the position of the axis, errors and masks of `flux`, by role."""
    selected = [
        _find_named_columns(columns, name)
        for name in (options.wavelength_column, options.error_column)
        if name
    ]
    positions: dict[str, int] = {}
    # This order is also the precedence of ERROR_ROLES.
    for role in sorted({column.role or "" for column in columns} - {"", "flux", "other", "pixel"}):
        matches = [column for column in columns if column.role == role]
        if len(matches) > 1 or matches not in selected:
            matches = _match_columns(flux, matches, columns)
        if not matches:
            continue
        if role in AXIS_ROLES:
            positions |= _resolve_axis(role, flux, matches)
            continue
        first, *others = _select_least_qualified(flux, matches)
        if others and role in ERROR_ROLES:
            if positions.keys() & ERROR_ROLES:
                continue  # the terms of a variance, beside the total error
            raise _make_ambiguity_error("error", flux, [first, *others])
        positions[role] = first.position
        if role in MASK_ROLES:
            positions |= {f"{role} {n}": other.position for n, other in enumerate(others, 1)}
    return positions


def _match_columns(flux: Column, companions: list[Column], columns: list[Column]) -> list[Column]:
    """Return those of the `companions`, which all have one role, that belong to `flux`."""
    owners = {companion: _find_owners(companion, columns) for companion in companions}
    matches = [companion for companion in companions if flux in owners[companion]]
    if not matches:
        return []
    most_shared = max(len(match.words & flux.words) for match in matches)
    matches = [match for match in matches if len(match.words & flux.words) == most_shared]
    fluxes = owners[matches[0]]
    if len(fluxes) == 1:
        return matches
    if len(matches) == len(fluxes) and not any(parse_medium(match.name) for match in matches):
        return [matches[fluxes.index(flux)]]  # side by side: wavelength, flux, wavelength, flux
    # Spectra can share an axis or a mask, but not their errors.
    return [] if matches[0].role in ERROR_ROLES else matches


def _find_owners(companion: Column, columns: list[Column]) -> list[Column]:
    """Return the columns to which `companion` may belong: those that share most of its words."""
    fluxes = [column for column in columns if column.role == "flux"]
    if not is_auxiliary(companion.name):
        fluxes = [flux for flux in fluxes if not is_auxiliary(flux.name)] or fluxes
    elif not any(is_auxiliary(flux.name) for flux in fluxes):
        return []  # FLUX_SKY_ERR is not the error of FLUX
    is_error = companion.role in ERROR_ROLES
    # NET_ERROR belongs to NET, although that is not a flux.
    others = [
        column
        for column in columns
        if is_error and column.role is None and column.words and column.words < companion.words
    ]

    def compute_similarity(owner: Column) -> tuple[int, bool]:
        has_no_other_qualifier = owner.words <= companion.words | {"flux"}
        return len(owner.words & companion.words), is_error and has_no_other_qualifier

    best = max(map(compute_similarity, fluxes + others))
    return [owner for owner in fluxes + others if compute_similarity(owner) == best]


def _select_least_qualified(flux: Column, matches: list[Column]) -> list[Column]:
    """Return the `matches` without additional words: ERROR is the error, not ERROR_LOWER."""
    fewest = min(len(match.words - flux.words) for match in matches)
    return [match for match in matches if len(match.words - flux.words) == fewest]


def _resolve_axis(role: str, flux: Column, matches: list[Column]) -> dict[str, int]:
    """Return the position of the axis. Several are one axis if each states its unit or medium."""
    axes = _select_least_qualified(flux, matches)
    representations = {(parse_medium(axis.name), find_unit_scale(axis.name)) for axis in axes}
    if len(axes) > 1 and len(representations - {(None, None)}) < len(axes):
        raise _make_ambiguity_error("wavelength", flux, axes)
    positions = {role: axes[0].position}
    for match in matches:
        if match != axes[0] and (medium := parse_medium(match.name)):
            positions[f"in_{medium}"] = match.position
    return positions


def _make_ambiguity_error(role: str, flux: Column, matches: list[Column]) -> InputError:
    names = format_names([match.name for match in matches])
    return AmbiguousInputError(
        f"the {role} of {flux.name} could be any of {names}: specify --{role}-column"
    )
