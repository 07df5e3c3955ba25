"""Every output replaces only an earlier output of its own kind."""

import errno
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from minispec import InputError, Library, classifier, write_batch
from minispec.cli import main, plot_writer
from minispec.formats.batch import read_batch
from minispec.formats.model import write_model
from minispec.formats.output import OutputKind, write_atomically
from minispec.papers import bazarghan, reproduce
from minispec.papers.report import FigureSpec, Report
from minispec.plots import new_figure, save_figure

PAPER = "bazarghan-2008"
LIBRARY = Library(np.arange(4000.0, 4010.0), np.ones((2, 10)))
NO_FILE = OutputKind("replaceable", lambda path: False)


def create_figure():
    figure, axes = new_figure(size=(0.5, 0.5))
    axes.remove()
    return figure


def write_bytes(path, content=b"new"):
    with write_atomically(path) as file:
        file.write(content)


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def make_raiser(error):
    def raise_error(*arguments):
        raise error

    return raise_error


WRITERS = {
    "batch": lambda path: write_batch(path, LIBRARY),
    "model": lambda path: write_model(path, {"stars.flux": LIBRARY.flux}),
    "figure": lambda path: save_figure(create_figure(), path),
    "list": write_bytes,
}


@pytest.mark.parametrize("target_exists", [False, True])
@pytest.mark.parametrize("writer", WRITERS)
def test_saving_to_a_symlink_writes_its_target(writer, target_exists, tmp_path):
    target = tmp_path / "storage" / "target"
    target.parent.mkdir()
    if target_exists:
        target.touch()
    link = tmp_path / "link"
    link.symlink_to("storage/target")
    for _ in range(2):
        WRITERS[writer](link)
        assert link.is_symlink()
        assert target.stat().st_size > 0
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize("writer", WRITERS)
def test_named_pipe_is_not_replaced(writer, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe exists and is not"):
        WRITERS[writer](tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


def test_write_protected_file_is_not_replaced(tmp_path, monkeypatch):
    write_bytes(tmp_path / "output", b"old")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root ignores permission bits
    with pytest.raises(PermissionError, match="output"):
        write_bytes(tmp_path / "output")
    assert read_directory(tmp_path) == {"output": b"old"}


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_file_that_appears_during_a_write_is_not_replaced(has_hard_links, tmp_path, monkeypatch):
    if not has_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", make_raiser(PermissionError()))
    path = tmp_path / "output"
    with pytest.raises(InputError, match="is not replaceable"), write_atomically(path, NO_FILE):
        write_bytes(path, b"concurrent")
    assert read_directory(tmp_path) == {"output": b"concurrent"}


@pytest.mark.parametrize("names", [("wavelength", "flux", "ivar"), ("wavelength",), ("flux",)])
def test_write_batch_keeps_an_archive_with_other_contents(names, tmp_path):
    np.savez(tmp_path / "mine.npz", **dict.fromkeys(names, LIBRARY.wavelength))
    before = read_directory(tmp_path)
    with pytest.raises(InputError, match="is not a batch file without other arrays"):
        write_batch(tmp_path / "mine.npz", LIBRARY)
    assert read_directory(tmp_path) == before


def test_write_batch_replaces_a_batch_that_numpy_saved(tmp_path):
    np.savez(tmp_path / "mine.npz", wavelength=LIBRARY.wavelength, flux=LIBRARY.flux[:1])
    write_batch(tmp_path / "mine.npz", LIBRARY)
    assert len(read_batch(tmp_path / "mine.npz")) == len(LIBRARY)


def test_train_rejects_an_unwritable_output_before_training(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(classifier, "train", make_raiser(AssertionError("training started")))
    link = tmp_path / "model.npz"
    link.symlink_to("unmounted/model.npz")  # unwritable even for root
    assert main(["train", "miles", "--output", str(link)]) == 1
    assert f"{link}: {os.strerror(errno.ENOENT)}" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [link]


def test_concurrent_runs_on_files_of_one_name_keep_every_plot(tmp_path, monkeypatch):
    run_count = 8
    barrier = threading.Barrier(run_count, timeout=60)

    def plot_result(result):
        """Return a figure whose first save waits until every run has chosen a filename."""
        barriers = [barrier]

        def savefig(file, metadata, **options):
            while barriers:
                barriers.pop().wait()
            file.write(b"\x89PNG" + metadata["Source"].encode())

        return SimpleNamespace(savefig=savefig)

    def save_plot(night):
        result = SimpleNamespace(file=f"night{night}/star.txt", name="star")
        plot_writer.PlotWriter(str(tmp_path), "png").save_plot(result)

    monkeypatch.setattr(plot_writer, "plot_result", plot_result)
    with ThreadPoolExecutor(run_count) as executor:
        list(executor.map(save_plot, range(run_count)))
    plots = read_directory(tmp_path)
    assert len(plots) == len(set(plots.values())) == run_count


@pytest.fixture
def study_calls(monkeypatch):
    """Replace the study with one that has only blank figures, and record each call's `only`."""
    calls = []

    def run_study(train, test, progress, only, networks):
        calls.append(only)
        numbers = [int(part.removeprefix("figure-")) for part in only] or [1, 2]
        figures = [FigureSpec(number, "", create_figure) for number in numbers]
        return Report("Title", {"paper": PAPER}, {"Figures": figures})

    monkeypatch.setattr(bazarghan, "run_study", run_study)
    return calls


@pytest.mark.parametrize("earlier_part", ["figure-1", "figure-2"])
@pytest.mark.parametrize("filename", ["figure-02.png", "report.html", "results.json"])
def test_reproduce_keeps_a_users_file_beside_an_earlier_run(
    filename, earlier_part, tmp_path, study_calls
):
    reproduce(PAPER, tmp_path, only=earlier_part)
    (tmp_path / filename).unlink(missing_ok=True)
    save_figure(create_figure(), tmp_path / filename)
    before = read_directory(tmp_path)
    with pytest.raises(InputError, match=f"{filename} exists and is not from a run of {PAPER}"):
        reproduce(PAPER, tmp_path)
    assert read_directory(tmp_path) == before
    assert study_calls == [[earlier_part]]


def test_interrupted_reproduce_does_not_block_the_next_run(tmp_path, study_calls):
    with pytest.raises(KeyboardInterrupt):
        reproduce(PAPER, tmp_path, progress=make_raiser(KeyboardInterrupt()))
    assert set(read_directory(tmp_path)) == {"figure-01.png"}
    reproduce(PAPER, tmp_path)
    expected = {"figure-01.png", "figure-02.png", "report.html", "results.json"}
    assert set(read_directory(tmp_path)) == expected


def test_second_partial_run_deletes_only_the_first_runs_figures(tmp_path, study_calls):
    reproduce(PAPER, tmp_path, only="figure-1")
    (tmp_path / "figure-01.png").copy(tmp_path / "figure-04.png")
    save_figure(create_figure(), tmp_path / "figure-05.png")
    reproduce(PAPER, tmp_path, only="figure-2")
    figure_names = {path.name for path in tmp_path.glob("*.png")}
    assert figure_names == {"figure-02.png", "figure-04.png", "figure-05.png"}
    assert json.loads((tmp_path / "results.json").read_text())["only"] == ["figure-2"]


def test_reproduce_rejects_an_unwritable_output_before_the_study(tmp_path, study_calls):
    (tmp_path / "results.json").symlink_to("unmounted/results.json")
    with pytest.raises(InputError, match="cannot write to output directory"):
        reproduce(PAPER, tmp_path)
    assert not study_calls
