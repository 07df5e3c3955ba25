"""Reproductions of the two papers: every experiment, table and figure, beside the published one."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from ..formats.archive import FilePath
from ..formats.output import require_kind, require_writable
from ..learn.estimators.training import DivergenceError
from ..parallel import one_blas_thread
from ..spectra.errors import InputError
from ..spectra.library import Library
from . import bailer_jones, bazarghan, report_files
from .bailer_jones import Dataset as Dataset
from .bailer_jones import load_dataset as load_dataset
from .report import ProgressCallback, ignore_progress, write_report

PARTS = {"bailer-jones-1998": [*bailer_jones.PARTS], "bazarghan-2008": [*bazarghan.PARTS]}
PAPERS = tuple(PARTS)
MAX_WORKER_COUNT = 8  # a study has too few independent tasks to use more processes


def require_parts(paper: str, only: Sequence[str]) -> None:
    """Validate the name of a paper and the names of its tables and figures.

    Parameters
    ----------
    paper : str
        The name of the paper.
    only : sequence of str
        Names of tables and figures, such as "table-4".

    Raises
    ------
    InputError
        If `paper` is not a key of `PARTS`, or a name in `only` is not in `PARTS[paper]`.
    """
    if paper not in PAPERS:
        raise InputError(f"paper must be {' or '.join(PAPERS)}, got {paper!r}")
    for name in only:
        if name not in PARTS[paper]:
            raise InputError(
                f"`only` must name a part of {paper}, got {name!r}: "
                f"choose {', '.join(PARTS[paper])}"
            )


def require_safe_output_directory(paper: str, output: FilePath, only: Sequence[str] = ()) -> None:
    """Check that a run would overwrite only the files of an earlier run of the same paper.

    Parameters
    ----------
    paper : str
        The name of the paper.
    output : str or path-like
        The output directory. It need not exist.
    only : sequence of str, default ()
        The tables and figures to make; empty for the full study.

    Raises
    ------
    InputError
        If a file that the run would write exists and is from another source, or if `only` is
        given and `output` contains a full study.
    """
    for filename in report_files.list_filenames(only or PARTS[paper]):
        require_kind(Path(output) / filename, report_files.build_file_kind(paper, filename))
    previous_results = report_files.read_results(Path(output) / report_files.RESULTS_NAME)
    if only and previous_results and "only" not in previous_results:
        raise InputError(
            f"output directory {output} contains a full study: "
            "choose another directory for a run with `only`"
        )


def reproduce(
    paper: str,
    output: FilePath,
    train: Sequence[Library] = (),
    test: Sequence[Library] = (),
    progress: ProgressCallback = ignore_progress,
    quick: bool = False,
    *,
    only: str | Sequence[str] = (),
    networks: str | Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
) -> dict[str, Any]:
    """Run a paper's study, and write results.json, report.html and the PNG figures.

    Parameters
    ----------
    paper : {"bailer-jones-1998", "bazarghan-2008"}
        The paper to reproduce.
    output : str or path-like
        The output directory. It is created if it does not exist.
    train, test : sequence of Library, default ()
        Libraries that replace the bundled ones.
    progress : callable, optional
        Called with a message at each stage of the study.
    quick : bool, default False
        Whether to train fewer and smaller committees.
    only : str or sequence of str, default ()
        The tables and figures to make, such as "table-4" or "figure-12": see `PARTS`.
        By default, the full study is run.
    networks : str or sequence of str, default ()
        Networks that replace the paper's; requires `only`. For Bailer-Jones, names such as
        "100:5:5:1" or "25:10:1 line-only"; for Bazarghan, numbers of components or "full".
    settings : mapping, optional
        `Committee` parameters for Bailer-Jones, such as {"activation": "relu"}; requires `only`.
    executor : concurrent.futures.Executor, optional
        Runs the splits and the figures in parallel. Threads gain little: use a
        ProcessPoolExecutor.

    Returns
    -------
    dict
        The contents of results.json.

    Raises
    ------
    InputError
        If an argument is invalid, the libraries have too few usable spectra, training diverges,
        or `output` cannot be written or contains files that must not be overwritten.
    """
    only = _as_name_list(only)
    networks = _as_name_list(networks)
    require_parts(paper, only)
    if settings and paper != "bailer-jones-1998":
        raise InputError(
            f"settings must be empty for {paper}, which trains no Committee, got {settings!r}"
        )
    try:
        # Check the directory first, so that a bad path fails before minutes of training.
        require_safe_output_directory(paper, output, only)
        Path(output).mkdir(parents=True, exist_ok=True)
        require_writable(Path(output) / report_files.RESULTS_NAME)
        with one_blas_thread():
            if paper == "bailer-jones-1998":
                report = bailer_jones.run_study(
                    train, test, progress, quick, only, networks, settings, executor
                )
            else:
                report = bazarghan.run_study(train, test, progress, only, networks)
            if only:
                report.results["only"] = only
            require_safe_output_directory(paper, output, only)  # it may have changed meanwhile
            return write_report(report, Path(output), progress, executor)
    except DivergenceError as error:
        detail = f" ({error})" if networks or settings else ""
        raise InputError(f"the networks do not converge on these libraries{detail}") from None
    except OSError as error:
        raise InputError(
            f"cannot write to output directory {output}: {error.strerror or error}"
        ) from None


def _as_name_list(names: str | Sequence[str]) -> list[str]:
    """Convert one name or a sequence of names to a list of unique strings."""
    if isinstance(names, str | int):
        return [str(names)]
    strings = [str(name) for name in names]
    return list(dict.fromkeys(strings))  # unlike a set, this preserves the order
