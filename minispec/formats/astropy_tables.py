"""Text formats that describe their own columns, which astropy reads: ECSV, VOTable, CDS, IPAC."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..spectra.errors import InputError, NotASpectrumError
from .axis import import_astropy

MAX_HEADER_LINES = 1000
MAX_HEADER_BYTES = 2**16
_VOTABLE_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<[?!].*)?<(?:\w+:)?VOTABLE\b", re.S)
_EXTERNAL_STREAM = re.compile(rb"""STREAM\s(?:[^>"']|"[^"]*"|'[^']*')*?href|<!ENTITY|<!ATTLIST""")


def is_votable(data: bytes) -> bool:
    """Return whether `data`, the content of a file, is a VOTable."""
    return bool(_VOTABLE_START.match(data[:MAX_HEADER_BYTES]))


def parse_votable(data: bytes) -> list[Any]:
    """Return an astropy Table for each TABLE in `data`, with the PARAM elements as its meta."""
    if _EXTERNAL_STREAM.search(data):  # astropy would open the URL
        raise InputError("the VOTable refers to external data: save it with the data included")
    votable = import_astropy("io.votable", "VOTable")
    tables = []
    with _convert_parser_errors("VOTable"):
        for element in votable.parse(io.BytesIO(data), verify="ignore").iter_tables():
            table = element.to_table(use_names_over_ids=True)
            table.meta = dict(map(_convert_parameter, _list_parameters(element)))
            tables.append(table)
    if not tables:
        raise NotASpectrumError("not a spectrum: the VOTable has no TABLE element")
    return tables


def _list_parameters(element: Any) -> list[Any]:
    """Return the PARAM elements of a TABLE or GROUP `element`, including those of its groups."""
    children = getattr(element, "entries", None) or [
        *getattr(element, "params", ()),
        *getattr(element, "groups", ()),
    ]
    parameters = [child for child in children if hasattr(child, "value")]
    for group in (child for child in children if hasattr(child, "entries")):
        parameters += _list_parameters(group)
    return parameters


def _convert_parameter(parameter: Any) -> tuple[str, str]:
    """Return the keyword and text of a card for a PARAM. A pair of coordinates becomes POS."""
    is_position = (parameter.ucd or "").partition(";")[0] == "pos.eq"
    text = " ".join(map(str, np.ravel(parameter.value)))
    return "POS" if is_position else parameter.name, text


def detect_ascii_format(lines: Sequence[str]) -> str | None:
    """Return astropy's name for the format of `lines`: "ecsv", "cds" or "ipac"; else None."""
    if lines[0].startswith("# %ECSV"):
        return "ecsv"
    header = lines[:MAX_HEADER_LINES]
    # The machine-readable tables of the AAS journals are CDS tables that include their ReadMe.
    if any(line.lower().startswith("byte-by-byte description") for line in header):
        return "cds"
    content = [line.rstrip() for line in header if line.strip() and not line.startswith("\\")]
    has_ipac_header = content and content[0].startswith("|") and content[0].endswith("|")
    return "ipac" if has_ipac_header and "|" not in content[-1] else None


def parse_ascii_table(lines: Sequence[str], format_name: str) -> Any:
    """Return the astropy Table in `lines`. `format_name` is from `detect_ascii_format`."""
    reader = import_astropy("io.ascii", format_name.upper())
    with _convert_parser_errors(format_name.upper()):
        table = reader.read(lines, format=format_name, guess=False)
    if format_name == "ipac":
        table.meta = {key: card["value"] for key, card in table.meta["keywords"].items()}
    return table


@contextmanager
def _convert_parser_errors(format_name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # XML, YAML, JSON and astropy each raise their own exception types
        raise InputError(f"astropy cannot read this {format_name} file: {error!r:.150}") from error
