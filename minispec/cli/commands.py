"""The subcommands. Each takes the parsed arguments and returns the exit status."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import classifier
from ..classifier.model import DEMO_STARS
from ..classifier.options import validate_options
from ..classifier.results.indices import INDEX_COLUMNS
from ..classifier.results.result import COLUMNS
from ..formats import read_library
from ..formats.archive import require_replaceable
from ..formats.directories import expand_pattern
from ..formats.options import ReadOptions
from ..parallel import get_thread_count
from ..spectra.errors import InputError
from .decisions import DecisionList
from .messages import print_error, print_message
from .metadata import build_ecsv_metadata
from .plot_writer import PlotWriter
from .progress import ProgressReporter
from .review_queue import ReviewQueue
from .row_writer import TABLE_COLUMNS, RowWriter
from .scores import print_scores
from .workers import choose_worker_count, open_executor
lazy from .. import papers
lazy from . import window

_DEMO_COLUMNS = ("name", "catalogue", "type", "spt", "spt_error", "teff", "nearest", "flags")
_MAX_FILE_COLUMN_WIDTH = 28  # characters


def run_command(arguments: Namespace) -> int:
    """Run the subcommand `arguments.command`, and report a failure as one line on stderr."""
    _expand_library_patterns(arguments)
    try:
        return COMMANDS[arguments.command](arguments)
    except InputError as error:
        print_error(str(error))
    except BrokenExecutor:
        print_error("stopped early: a worker was killed, perhaps out of memory; try fewer --jobs")
    except MemoryError:
        print_error("stopped early: there is not enough memory")
    except BrokenPipeError:  # an OSError, but `main` gives it its own exit status
        raise
    except OSError as error:
        print_error(f"{error.filename or 'cannot write'}: {error.strerror or error}")
    return 1


def run_demo(arguments: Namespace) -> int:
    """Classify STELIB stars along the MK sequence that the bundled model was not trained on."""
    stelib = read_library("stelib")
    star_names = stelib.star.tolist()
    stars = stelib.select([star_names.index(name) for name in DEMO_STARS])
    print_message("The model was not trained on these STELIB stars.")
    plot_writer = PlotWriter(arguments.plot, arguments.plot_format)
    with RowWriter("table", _DEMO_COLUMNS, column_widths={"name": 9}) as row_writer:
        results = classifier.classify_many(stars, evidence=True)
        for result, catalog_type in zip(results, stars.types):
            row_writer.write_row(result.row() | {"catalogue": str(catalog_type)})
            plot_writer.save_plot(result)
    return 0


def run_classify(arguments: Namespace) -> int:
    """Write a row for each spectrum and each unreadable file. Such a file does not stop the run."""
    # Validate the options now: `classify_files` is a generator, and would raise after the header.
    with _report_as_usage_error(arguments):
        options = validate_options(
            model=None,
            fwhm=None,
            evidence=False,
            header=arguments.header,
            indices=arguments.indices,
            **_get_spectrum_options(arguments),
        )
    model = _load_user_model(arguments)
    plot_writer = PlotWriter(arguments.plot, arguments.plot_format)
    columns = _select_columns(arguments, options.header)
    column_widths = {"file": _compute_file_column_width(arguments.paths)}
    metadata = build_ecsv_metadata(arguments, model) if arguments.format == "ecsv" else None
    with (
        open_executor(arguments.jobs or choose_worker_count(arguments.paths)) as executor,
        RowWriter(arguments.format, columns, metadata, column_widths) as row_writer,
        ProgressReporter(arguments.list_passed_over) as progress,
    ):
        results = classifier.classify_files(
            arguments.paths,
            model=model,
            fwhm=arguments.fwhm,
            executor=executor,
            evidence=bool(arguments.plot),
            on_passed_over=progress.report_skipped_file,
            header=arguments.header,
            indices=arguments.indices,
            **_get_spectrum_options(arguments),
        )
        for result in results:
            with progress.track_result(result):
                row_writer.write_row(result.row())
                if isinstance(result, classifier.Failure):
                    continue
                if "outside_model_range" in result.flags:
                    print_error(
                        f"{result.file}: the model does not cover this spectrum. {result.note}"
                    )
                plot_writer.save_plot(result)
    progress.print_summary()
    return progress.exit_status


def run_inspect(arguments: Namespace) -> int:
    """Show the spectra one at a time in a window, and record the user's decisions."""
    with _report_as_usage_error(arguments):
        options = validate_options(
            model=None,
            fwhm=arguments.fwhm,
            evidence=False,
            **_get_spectrum_options(arguments),
        )
        decisions = DecisionList(_validate_output_path(arguments), options.reading)
    with window.open_figure() as figure:
        options = options._replace(model=_load_user_model(arguments))
        with ProgressReporter(arguments.list_passed_over) as progress:
            queue = ReviewQueue(arguments.paths, options, decisions.types, progress)
        progress.print_summary()
        if queue.items:
            window.ReviewWindow(figure, queue, decisions).run_event_loop()
            decided_count = decisions.count_decided(queue.items)
            total_count = len(queue.items)
            print_message(
                f"{decided_count:,} of {total_count:,} spectra have a type in {decisions.path}."
            )
    return progress.exit_status


def run_train(arguments: Namespace) -> int:
    """Train a model, write its file, and print its cross-validated scores."""
    output_path = _validate_output_path(arguments)
    with _report_as_usage_error(arguments):
        require_replaceable(output_path, "model")
    model = classifier.train(*arguments.libraries)
    model.save(output_path)
    spectrum_count = len(model.stars.name)
    first, last = model.wavelength_range
    print_message(f"Wrote {output_path}: {spectrum_count} spectra, {first:.0f}-{last:.0f} Å.")
    scores = classifier.cross_validate(model)
    print_scores(scores, arguments.format, "Cross-validated by star")
    return 0


def run_evaluate(arguments: Namespace) -> int:
    """Print a model's scores on the given libraries."""
    scores = classifier.evaluate(*arguments.libraries, model=_load_user_model(arguments))
    print_scores(scores, arguments.format, "Against the catalogue")
    return 0


def run_reproduce(arguments: Namespace) -> int:
    """Run a paper's study, or only some of its tables and figures."""
    with _report_as_usage_error(arguments):
        papers.require_parts(arguments.paper, arguments.only)
        papers.require_safe_output_directory(arguments.paper, arguments.output, arguments.only)
    train_libraries = [read_library(source) for source in arguments.train]
    test_libraries = [read_library(source) for source in arguments.test]
    worker_count = min(get_thread_count(), papers.MAX_WORKER_COUNT)
    with open_executor(worker_count) as executor:
        papers.reproduce(
            arguments.paper,
            arguments.output,
            train_libraries,
            test_libraries,
            progress=print_message,
            only=arguments.only,
            executor=executor,
        )
    print(Path(arguments.output) / "report.html")
    return 0


COMMANDS = {
    "demo": run_demo,
    "classify": run_classify,
    "inspect": run_inspect,
    "train": run_train,
    "evaluate": run_evaluate,
    "reproduce": run_reproduce,
}


def _expand_library_patterns(arguments: Namespace) -> None:
    """Expand * and ? in the library arguments, in place, since a Windows shell does not."""
    for name in ("libraries", "train", "test"):
        if hasattr(arguments, name):
            patterns = getattr(arguments, name)
            paths = [path for pattern in patterns for path in expand_pattern(pattern)]
            setattr(arguments, name, paths)


def _get_spectrum_options(arguments: Namespace) -> dict[str, Any]:
    """Return the keyword arguments that select what `classify` and `inspect` read of a file."""
    names = ("range", "mask", "medium", *ReadOptions._fields)
    return {name: getattr(arguments, name) for name in names}


def _select_columns(arguments: Namespace, card_names: Sequence[str]) -> list[str]:
    """Return the output columns of `classify`, with those of --indices and --header."""
    extra_columns = [*INDEX_COLUMNS, *card_names] if arguments.indices else card_names
    if arguments.format == "table":
        return [*TABLE_COLUMNS, *extra_columns, "flags"]
    return [*COLUMNS, *extra_columns]


def _compute_file_column_width(paths: Sequence[str]) -> int:
    """Return the width of the table's file column: the maximum, unless every path is a file."""
    if not all(Path(path).is_file() for path in paths):  # a directory has not been listed yet
        return _MAX_FILE_COLUMN_WIDTH
    return min(max(map(len, paths)), _MAX_FILE_COLUMN_WIDTH)


def _validate_output_path(arguments: Namespace) -> Path:
    """Return --output as a Path; exit with a usage error if it cannot name a file."""
    output_path = Path(arguments.output)
    if output_path.is_dir() or not output_path.parent.is_dir():
        arguments.raise_usage_error(
            f"--output must be a file in an existing directory, got {output_path}"
        )
    return output_path


def _load_user_model(arguments: Namespace) -> classifier.Model | None:
    """Load the file of --model. Without that option return None, which means the bundled model."""
    return None if arguments.model is None else classifier.load_model(arguments.model)


@contextmanager
def _report_as_usage_error(arguments: Namespace) -> Iterator[None]:
    """Convert an InputError into the subcommand's usage message and exit status 2."""
    try:
        yield
    except InputError as error:
        arguments.raise_usage_error(str(error))
