"""The argument parser: subcommands, options and their help texts."""

import argparse
import math
from contextlib import suppress

from .. import __version__

type _Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]

_LIBRARY_HELP = "a batch file with types, a CSV with columns file and type, or miles or stelib"


def build_parser() -> argparse.ArgumentParser:
    """Build the parser of the command and all its subcommands."""
    parser = argparse.ArgumentParser(
        prog="minispec",
        description="MK classification of stellar spectra.",
        epilog="example: minispec classify star.fits",
    )
    parser.add_argument("--version", action="version", version=f"minispec {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _add_demo_parser(subparsers)
    _add_classify_parser(subparsers)
    _add_inspect_parser(subparsers)
    _add_train_parser(subparsers)
    _add_evaluate_parser(subparsers)
    _add_reproduce_parser(subparsers)
    return parser


def _add_subparser(
    subparsers: _Subparsers, name: str, summary: str, example: str
) -> argparse.ArgumentParser:
    """Add a subcommand. Its namespace has `raise_usage_error`, for checks made after parsing."""
    epilog = f"example: minispec {name} {example}"
    parser = subparsers.add_parser(name, help=summary, description=summary, epilog=epilog)
    parser.set_defaults(raise_usage_error=parser.error)
    return parser


def _add_demo_parser(subparsers: _Subparsers) -> None:
    summary = "classify bundled stars that the model was not trained on"
    parser = _add_subparser(subparsers, "demo", summary, "--plot plots")
    _add_plot_options(parser)


def _add_classify_parser(subparsers: _Subparsers) -> None:
    example = "night/ --format csv --plot plots"
    parser = _add_subparser(subparsers, "classify", "estimate the MK type of spectra", example)
    parser.add_argument("--format", choices=("table", "csv", "ecsv", "json"), default="table")
    _add_spectrum_options(parser)
    parser.add_argument("--indices", action="store_true", help="add columns of line indices")
    parser.add_argument(
        "--header",
        action="append",
        default=[],
        metavar="KEY",
        help="add a column for this header card; repeatable",
    )
    parser.add_argument(
        "--jobs",
        type=_parse_positive_int,
        metavar="N",
        help="number of processes (default: one a core, if there are enough files)",
    )
    _add_plot_options(parser)
    _add_model_option(parser)


def _add_inspect_parser(subparsers: _Subparsers) -> None:
    example = "night/ --output types.csv"
    parser = _add_subparser(subparsers, "inspect", "review types visually, in a window", example)
    parser.add_argument(
        "--output",
        default="types.csv",
        metavar="FILE",
        help="the list of your decisions, to write or to resume (default: types.csv)",
    )
    _add_spectrum_options(parser)
    _add_model_option(parser)


def _add_train_parser(subparsers: _Subparsers) -> None:
    example = "mine.csv miles --output mine.npz"
    parser = _add_subparser(subparsers, "train", "train a model on spectra of known type", example)
    parser.add_argument("--output", required=True, metavar="FILE", help="the model file to write")
    _add_library_options(parser)


def _add_evaluate_parser(subparsers: _Subparsers) -> None:
    summary = "score a model on spectra of known type"
    parser = _add_subparser(subparsers, "evaluate", summary, "mine.csv --model mine.npz")
    _add_model_option(parser)
    _add_library_options(parser)


def _add_reproduce_parser(subparsers: _Subparsers) -> None:
    summary = "run a paper's study, or part of it"
    parser = _add_subparser(subparsers, "reproduce", summary, "bazarghan-2008 --output study")
    parser.add_argument("paper", choices=("bailer-jones-1998", "bazarghan-2008"))
    for option in ("--train", "--test"):
        parser.add_argument(option, nargs="+", default=[], metavar="LIBRARY", help=_LIBRARY_HELP)
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="one table or figure, such as table-4 or figure-12; repeatable",
    )
    parser.add_argument(
        "--output",
        required=True,
        metavar="DIR",
        help="the directory for results.json, report.html and the figures",
    )


def _add_spectrum_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a spectrum file, or a directory of them"
    )
    parser.add_argument(
        "--fwhm",
        type=_parse_positive_float,
        metavar="ANGSTROM",
        help="the resolution, used if it is consistent with the lines (default: the file's)",
    )
    parser.add_argument(
        "--range",
        type=_parse_wavelength_range,
        metavar="FIRST:LAST",
        help="use only this wavelength range, in Angstrom: 4000:5200",
    )
    parser.add_argument(
        "--mask",
        type=_parse_wavelength_range,
        action="append",
        metavar="FIRST:LAST",
        help="exclude this wavelength range; repeatable",
    )
    parser.add_argument(
        "--unit",
        help="the wavelength unit of files that state none, or one that gives no optical range: "
        "Angstrom, nm, um or m",
    )
    parser.add_argument("--hdu", help="the name or number (primary: 0) of the FITS HDU to read")
    for role in ("wavelength", "flux", "error"):
        parser.add_argument(
            f"--{role}-column",
            metavar="NAME",
            help=f"the {role} column of tables; unnamed ones are col1, col2, ...",
        )
    parser.add_argument(
        "--medium",
        choices=("air", "vacuum"),
        help="the medium of the wavelengths; overrides what the files state",
    )
    parser.add_argument(
        "--list-passed-over",
        action="store_true",
        help="list each file in a directory that is skipped as not a spectrum, with the reason",
    )


def _add_plot_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plot", metavar="DIR", help="save a plot of each spectrum in this directory"
    )
    parser.add_argument(
        "--plot-format",
        choices=("png", "pdf", "svg"),
        default="png",
        help="the file format of the plots (default: png)",
    )


def _add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="FILE", help="a model file from train (default: the bundled model)"
    )


def _add_library_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("libraries", nargs="+", metavar="LIBRARY", help=_LIBRARY_HELP)
    parser.add_argument("--format", choices=("table", "json"), default="table")


def _parse_positive_float(text: str) -> float:
    """Parse a finite number above 0."""
    with suppress(ValueError):
        value = float(text)
        if 0 < value < math.inf:
            return value
    raise argparse.ArgumentTypeError(f"must be a positive number, got {text!r}")


def _parse_positive_int(text: str) -> int:
    """Parse an integer above 0."""
    with suppress(ValueError):
        value = int(text)
        if value > 0:
            return value
    raise argparse.ArgumentTypeError(f"must be a positive integer, got {text!r}")


def _parse_wavelength_range(text: str) -> tuple[float, float]:
    """Parse FIRST:LAST or FIRST-LAST, in Å. An omitted FIRST is 0, and an omitted LAST is inf."""
    separator = ":" if ":" in text else "-"
    with suppress(ValueError):
        first, last = text.split(separator)
        return float(first or 0), float(last or math.inf)
    raise argparse.ArgumentTypeError(f"must be a range such as 4000:5200, got {text!r}")
