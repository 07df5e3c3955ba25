"""The metadata of ECSV output: the version, model and options needed to reproduce the table."""

import math
import shlex
from argparse import Namespace

from .. import __version__
from ..classifier import Model
from ..classifier.model import load_bundle
from ..formats.options import ReadOptions


def build_ecsv_metadata(arguments: Namespace, model: Model | None) -> dict[str, str]:
    """Return the version, the identifier of the model's weights, and the options in shell syntax.

    A `model` of None means the bundled model.
    """
    model = model or load_bundle().model
    return {
        "minispec_version": __version__,
        "model": model.identifier,
        "options": shlex.join(_serialize_options(arguments)),
    }


def _serialize_options(arguments: Namespace) -> list[str]:
    """Return the command-line tokens of the `classify` options that affect its rows."""
    tokens = []
    for name in ("model", "fwhm", *ReadOptions._fields, "medium"):
        value = getattr(arguments, name)
        if value is not None:
            tokens += [f"--{name.replace('_', '-')}", str(value)]
    if arguments.range:
        tokens += ["--range", _format_wavelength_range(*arguments.range)]
    for masked_range in arguments.mask or ():
        tokens += ["--mask", _format_wavelength_range(*masked_range)]
    for card_name in arguments.header:
        tokens += ["--header", card_name]
    if arguments.indices:
        tokens.append("--indices")
    return tokens


def _format_wavelength_range(first: float, last: float) -> str:
    return f"{first}:{last}" if math.isfinite(last) else f"{first}:"
