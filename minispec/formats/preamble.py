"""Parsing of the lines above the table in a text file: column names, units and header cards."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..learn.arrays import FloatArray
from .axis import is_mostly_monotonic
from .cards import CommentedValues
from .columns import get_axis_role, infer_role
from .delimited import COMMENT_PREFIXES, parse_number, split_line

_CARD_PATTERN = re.compile(
    r"\W*(?:K )?(?P<key>\w[\w-]*)(?:\s*[=:]\s*|\s+(?=['\"]))"
    r"['\"]?(?P<value>.*?)(?:['\"]| / |$)(?P<comment>.*)"
)
_HEADER_PREFIX = re.compile(r"^\s*[#%!]*\s*(?:(?:columns?|units?)\b:?\s)?", re.I)
_COLUMN_LABEL = re.compile(r"\"[^\"]*\"|[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?|\S+")  # wavelength (nm)
_STOP_WORDS = {"and", "of", "in", "is", "the", "vs", "vs.", "versus", "against"}


class ColumnHeader(NamedTuple):
    """The column names and the row of units below them. Either list may be empty."""

    names: list[str]
    units: list[str]


def find_column_header(
    preamble: Sequence[str], delimiter: str, table: FloatArray, selected_names: Iterable[str]
) -> ColumnHeader:
    """Find the column header in `preamble`, the lines above `table` (rows, columns).

    A line that has all of the user's `selected_names` is the header.
    """
    selected = set(map(str.lower, selected_names))
    column_count = table.shape[1]
    is_monotonic = [is_mostly_monotonic(column) for column in table.T]
    for index in reversed(range(len(preamble))):
        for names in _generate_splits(preamble[index], delimiter, column_count):
            is_selected = selected and selected <= set(map(str.lower, names))
            if is_selected or _has_axis_and_flux(names, is_monotonic):
                next_line = preamble[index + 1] if index + 1 < len(preamble) else ""
                units = next(_generate_splits(next_line, delimiter, column_count), [])
                return ColumnHeader(names, units)
    if preamble:
        is_comment = preamble[-1].lstrip().startswith(COMMENT_PREFIXES)
        for names in _generate_splits(preamble[-1], delimiter, column_count):
            if _is_plausible_header(names, is_comment, is_first_monotonic=is_monotonic[0]):
                return ColumnHeader(names, [])
    return ColumnHeader([], [])


def _has_axis_and_flux(names: list[str], is_monotonic: list[bool]) -> bool:
    roles = list(map(infer_role, names))
    axis_role = get_axis_role(roles)
    if not axis_role or "flux" not in roles:
        return False
    # The line is a title if the data contradict it: only other columns are monotonic.
    return (axis_role, True) in zip(roles, is_monotonic) or not any(is_monotonic)


def _is_plausible_header(names: list[str], is_comment: bool, is_first_monotonic: bool) -> bool:
    """Return whether `names`, which lack the wavelength or the flux, can still be column names."""
    first, *others = names
    if first[:1].isdigit() and parse_number(first) is not None:  # an invalid row
        return False
    if not all(name and parse_number(name) is None for name in others):
        return False
    if is_comment and not any(map(infer_role, others)):
        return False
    return not (is_first_monotonic and infer_role(first) in ("flux", "error", "other"))


def _generate_splits(line: str, delimiter: str, column_count: int) -> Iterator[list[str]]:
    """Yield each split of `line` into `column_count` names. Its delimiter may not be the data's."""
    line = _HEADER_PREFIX.sub("", line)
    candidates = [
        split_line(line.strip(" |"), "|") if delimiter == " " else split_line(line, delimiter),
        *(split_line(line.strip(), alternative) for alternative in ",;\t"),
        re.split(r"\s{2,}", line.strip()),
        [label.strip('"') for label in _COLUMN_LABEL.findall(line)],
    ]
    for names in candidates:
        if len(names) == column_count and not _STOP_WORDS.intersection(map(str.lower, names)):
            yield names


def parse_cards(preamble: Sequence[str]) -> CommentedValues:
    """Parse lines like `# RA = 10.5 / deg` as cards, keeping the first one of each keyword."""
    values: dict[str, str] = {}
    comments: dict[str, str] = {}
    for line in preamble:
        card = _CARD_PATTERN.match(line)
        if card and card["key"] not in values and "\ufffd" not in card["value"]:
            values[card["key"]] = card["value"].strip(" \t,;")
            comments[card["key"]] = card["comment"].strip(" /")
    return CommentedValues(values, comments)
