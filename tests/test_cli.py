"""End-to-end tests of the command line."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import repeat
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from formats.writers import write_linear_image
from held_out import load_star, load_test_stars, save_text

import minispec
from minispec.classifier import streaming
from minispec.cli import commands, main, workers

COLUMNS = (
    "file,name,type,spt,spt_error,luminosity,luminosity_class,luminosity_probability,"
    "teff,logg,feh,velocity,snr,nearest,reconstruction_error,flags,"
    "kind,mk,peculiarity,fwhm,ra,dec,date_obs,note,"
    "misfit,teff_error,logg_error,feh_error,velocity_error,secondary,secondary_fraction"
)


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    """A function that runs the command in an empty directory: (exit status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run_main(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as system_exit:
            status = system_exit.code
        return status, *capsys.readouterr()

    return run_main


def start_cli(*arguments, **environment):
    """Start the command as a subprocess in its own process group, with piped output."""
    return subprocess.Popen(
        [sys.executable, "-m", "minispec", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
        cwd=Path(__file__).parents[1],
        start_new_session=True,
    )


def parse_csv(output):
    return list(csv.DictReader(io.StringIO(output)))


def save_batch(path, names):
    wavelength, flux = load_star()
    minispec.write_batch(path, minispec.Library(wavelength, [flux] * len(names), names))


def test_demo_classifies_held_out_stars(run_cli):
    status, output, _ = run_cli("demo")
    lines = [line.split() for line in output.splitlines()[1:]]
    assert (status, len(lines)) == (0, 10)
    assert not set(minispec.read_library("miles").name) & {line[0] for line in lines}
    assert all(abs(float(line[5]) - minispec.parse_type(line[1]).spt) < 3 for line in lines)


def test_all_formats_give_the_same_rows_in_input_order(run_cli):
    files = [save_text("k.txt", "HD13520"), save_text("a.txt", "HD97633")]
    table = run_cli("classify", *files, "--format", "table")[1]
    csv_output = run_cli("classify", *files, "--format", "csv")[1]
    json_output = run_cli("classify", *files, "--format", "json")[1]
    assert csv_output.splitlines()[0] == COLUMNS
    assert [(row["file"], row["type"][0]) for row in parse_csv(csv_output)] == [
        ("k.txt", "K"),
        ("a.txt", "A"),
    ]
    json_rows_as_text = [
        {column: "" if value is None else str(value) for column, value in row.items()}
        for row in json.loads(json_output)
    ]
    assert json_rows_as_text == parse_csv(csv_output)
    expected_types = [row["mk"] or row["type"] for row in parse_csv(csv_output)]
    table_lines = table.splitlines()[1:]
    assert all(mk in line for mk, line in zip(expected_types, table_lines, strict=True))


def test_unreadable_files_are_reported_and_do_not_stop_the_run(run_cli):
    wavelength, flux = load_star()
    Path("empty.txt").touch()
    Path("prose.txt").write_text("not a spectrum at all\n")
    np.savetxt("infrared.txt", np.column_stack([wavelength + 9000, flux]))
    np.savetxt("zeros.txt", np.column_stack([wavelength, 0 * wavelength]))
    Path("directory").mkdir()
    bad_paths = ["empty.txt", "absent.txt", "prose.txt", "infrared.txt", "zeros.txt", "directory"]
    status, output, stderr = run_cli(
        "classify", *bad_paths[:3], save_text("good.txt"), *bad_paths[3:], "--format", "json"
    )
    assert status == 1
    table = json.loads(output)
    assert [row["file"] for row in table] == [*bad_paths[:3], "good.txt", *bad_paths[3:]]
    assert table.pop(3)["type"]
    assert {(row["type"], row["flags"]) for row in table} == {("", "unreadable")}
    assert stderr.splitlines() == [f"minispec: {row['file']}: {row['note']}" for row in table]


@pytest.mark.parametrize(
    "command_line",
    [
        "",
        "classify",
        "classify a --fwhm 0",
        "classify a --fwhm nan",
        "classify a --jobs 0",
        "classify a --range 4000",
        "classify a --range 400:520",
        "classify a --mask 5880:5880",
        "classify a --unit furlong",
        "classify a --medium water",
        "classify a --plot b --plot-format gif",
        "inspect a --range 400:520",
        "inspect a --output absent/types.csv",
        "train miles",
    ],
)
def test_usage_error_exits_with_status_2(run_cli, command_line):
    assert run_cli(*command_line.split())[:2] == (2, "")


@pytest.mark.parametrize(
    "command", ["demo", "classify", "inspect", "train", "evaluate", "reproduce"]
)
def test_help_has_an_example(run_cli, command):
    assert f"example: minispec {command}" in run_cli(command, "--help")[1]


def test_names_are_escaped_in_csv_tables_and_plot_paths(run_cli):
    names = ["=1+1", "@SUM(A1)", "../../$\\frac{$", "a\x1b[2J\nb", "=1+1"]
    save_batch("names.npz", names)
    status, output, _ = run_cli("classify", "names.npz", "--format", "csv", "--plot", "plots")
    assert status == 0
    assert [row["name"] for row in parse_csv(output)][:3] == ["'=1+1", "'@SUM(A1)", names[2]]
    assert len(list(Path("plots").glob("*.png"))) == len(list(Path().rglob("*.png"))) == 5
    assert "\x1b" not in run_cli("classify", "names.npz")[1]
    json_rows = json.loads(run_cli("classify", "names.npz", "--format", "json")[1])
    assert [row["name"] for row in json_rows] == names


def test_plot_name_collisions_overwrite_no_file(run_cli):
    Path("other").mkdir()
    files = [save_text("star.txt"), save_text("other/star.txt"), save_text("star.png")]
    before = Path("star.png").read_bytes()
    assert run_cli("classify", *files, "--plot", ".")[0] == 0
    assert Path("star.png").read_bytes() == before
    assert len(list(Path().glob("*.png"))) == 4


def test_plot_overwrites_only_a_plot_of_the_same_spectrum(run_cli):
    for night in ("night1", "night2"):
        Path(night).mkdir()
        save_text(f"{night}/star.txt")
    run_cli("classify", "night1", "--plot", "plots")
    before = Path("plots/star.png").stat().st_ino
    run_cli("classify", "night2", "--plot", "plots")
    assert Path("plots/star.png").stat().st_ino == before
    run_cli("classify", "night1", "--plot", "plots")
    assert sorted(path.name for path in Path("plots").iterdir()) == ["star-2.png", "star.png"]
    with pytest.raises(minispec.InputError, match="not a PNG"):
        minispec.plots.save_figure(minispec.plots.new_figure()[0], "night1/star.txt")


@pytest.mark.parametrize(("file_format", "signature"), [("pdf", b"%PDF-"), ("svg", b"<?xml")])
def test_vector_plot_overwrites_only_its_own_file(run_cli, file_format, signature):
    figure, _ = minispec.plots.new_figure()
    minispec.plots.save_figure(figure, f"star.{file_format}")
    Path(f"star-2.{file_format}").write_text("my notes")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for _ in range(2):
        options = ("--plot", ".", "--plot-format", file_format)
        assert run_cli("classify", save_text("star.txt"), *options)[0] == 0
    assert {path: path.read_bytes() for path in before} == before
    assert set(Path().glob(f"*.{file_format}")) - set(before) == {Path(f"star-3.{file_format}")}
    assert Path(f"star-3.{file_format}").read_bytes().startswith(signature)
    with pytest.raises(minispec.InputError, match=f"not a {file_format.upper()}"):
        minispec.plots.save_figure(figure, f"star-2.{file_format}")


def test_demo_uses_the_requested_plot_format(run_cli, monkeypatch):
    monkeypatch.setattr(commands, "DEMO_STARS", commands.DEMO_STARS[:1])
    assert run_cli("demo", "--plot", "plots", "--plot-format", "svg")[0] == 0
    assert [path.suffix for path in Path("plots").iterdir()] == [".svg"]


def test_skipped_files_are_counted_and_can_be_listed(run_cli):
    Path("night").mkdir()
    save_text("night/star.txt")
    Path("night/notes.txt").write_text("Clouds after two.\n")
    Path("night/.hidden").touch()
    status, _, stderr = run_cli("classify", "night")
    summary = "1 typed, 0 withheld, 0 unreadable, 2 skipped"
    assert (status, stderr) == (0, f"{summary} (--list-passed-over lists them)\n")
    assert run_cli("classify", "night", "--list-passed-over")[2].splitlines() == [
        "skipped night/.hidden: hidden, or a backup",
        "skipped night/notes.txt: not a spectrum: it has no columns of wavelength and flux",
        summary,
    ]


def test_medium_option_shifts_the_velocity(run_cli):
    arguments = ("classify", save_text("star.txt"), "--format", "json")
    [in_air] = json.loads(run_cli(*arguments)[1])
    [in_vacuum] = json.loads(run_cli(*arguments, "--medium", "vacuum")[1])
    assert in_air["velocity"] - in_vacuum["velocity"] == pytest.approx(84, abs=10)


def test_redirected_output_is_utf_8_in_any_locale(tmp_path):
    save_batch(tmp_path / "a.npz", ["µ Céphée α"])
    arguments = ("classify", tmp_path / "a.npz", "--format", "csv")
    output, _ = start_cli(*arguments, PYTHONIOENCODING="cp1252").communicate()
    assert parse_csv(output.decode("utf-8"))[0]["name"] == "µ Céphée α"


def test_train_and_reproduce_do_not_overwrite_user_files(run_cli):
    save_batch("library.npz", ["Vega"])
    Path("results.json").write_text('{"paper": "my own"}')
    before = {path: path.read_bytes() for path in Path(save_text("star.txt")).parent.iterdir()}
    for command_line in ("train miles --output library.npz", "train miles --output star.txt"):
        status, _, stderr = run_cli(*command_line.split())
        assert (status, "is not a model file" in stderr) == (2, True)
    assert run_cli("reproduce", "bazarghan-2008", "--output", ".")[0] == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_table_fits_120_columns_and_a_long_run_prints_a_summary(run_cli):
    wavelength, flux = load_star()
    directory = Path("a directory with long name, " * 3 + "too")
    directory.mkdir()
    names = [f"{'a long name ' * 3}{n}" for n in range(9)]
    batch = minispec.Library(wavelength, [flux] * 8 + [flux * np.nan], names)
    minispec.write_batch(directory / "night.npz", batch)
    (directory / "cut.fits").touch()
    _, output, stderr = run_cli("classify", directory)
    lines = output.splitlines()
    assert (len(lines), max(map(len, lines)) <= 120) == (11, True)
    assert re.search(r"night\.npz +\.\..*name 8 +no_data$", lines[-1])
    assert stderr.splitlines()[-1] == "8 typed, 1 withheld, 1 unreadable"


def test_the_summary_counts_a_named_kind_without_a_type_as_withheld(run_cli):
    stelib = minispec.read_library("stelib")
    wolf_rayet = stelib.find("HD86161")
    minispec.write_batch("night.npz", minispec.Library(stelib.wavelength, [wolf_rayet.flux] * 10))
    _, output, stderr = run_cli("classify", "night.npz")
    assert output.count("WN") == 10
    assert stderr.splitlines()[-1] == "0 typed, 10 withheld, 0 unreadable"


def test_truncated_path_does_not_resemble_a_parent_directory(run_cli):
    Path("night").mkdir()
    save_text(f"night/{'a' * 21}.txt")
    assert run_cli("classify", "night")[1].splitlines()[1].startswith(f"..{'a' * 21}.txt ")


@pytest.mark.parametrize("cards", [[], ["EXPTIME", "observer", "ESO OBS ID", "ABSENT"]])
def test_ecsv_opens_in_astropy_and_converts_to_fits(run_cli, cards):
    wavelength, flux = load_star()
    header = {"EXPTIME": 60, "OBSERVER": 'A "B", C', "HIERARCH ESO OBS ID": 2**60 + 1}
    write_linear_image("#1 é.fits", wavelength, flux, RA=10.5, DEC=-3.25, **header)
    minispec.write_batch("no_data.npz", minispec.Library(wavelength, [flux * np.nan] * 2))
    np.savetxt("infrared.txt", np.column_stack([wavelength + 9000, flux]), header="wave(A) flux")
    options = [token for key in cards for token in ("--header", key)]
    files = ["#1 é.fits", "no_data.npz", "infrared.txt"]
    output = run_cli("classify", *files, "--format=ecsv", *options)[1]
    with pytest.warns(UserWarning, match="'minispec_version' is greater than 8 characters"):
        Table.read(output, format="ascii.ecsv").write("night.fits")
    assert Table.read("night.fits").meta["minispec_version"] == minispec.__version__
    for table in (Table.read(output, format="ascii.ecsv"), Table.read("night.fits")):
        assert table.colnames == [*COLUMNS.split(","), *map(str.upper, cards)]
        assert [table[name].unit for name in ("teff", "velocity", "dec")] == ["K", "km/s", "deg"]
        assert all(column.description for column in table.itercols())
        assert table["spt"].mask.tolist() == [False, True, True, True]
        assert (table["name"][0], table["dec"][0]) == ("#1 \\xe9", -3.25)
        assert "Angstrom" in table["note"][3]
        if cards:
            assert list(table[0])[-4:-1] == [60, 'A "B", C', str(2**60 + 1)]


def test_options_are_passed_to_the_classifier(run_cli, monkeypatch):
    received_options = []

    def record_options(spectra, options):
        received_options.append(options)
        return [minispec.Result()]

    monkeypatch.setattr(streaming, "classify_chunk", record_options)
    options = "--range 4000: --mask 5880:5900 --mask 6570:6550 --indices --unit nm"
    np.savetxt("star.txt", np.column_stack(load_star()) / 10)
    assert run_cli("classify", "star.txt", *options.split())[0] == 0
    received = received_options[0]
    assert received.masked_ranges == ((5880, 5900), (6550, 6570), (-np.inf, 4000), (np.inf, np.inf))
    assert (received.indices, received.reading.unit) == (True, "nm")


def test_withheld_spectra_have_empty_columns_and_a_plot(run_cli):
    wavelength, flux = load_star()
    minispec.write_batch("withheld.npz", minispec.Library(wavelength, [flux[::-1], flux * np.nan]))
    status, output, _ = run_cli("classify", "withheld.npz", "--format", "csv", "--plot", "plots")
    assert status == 0
    assert [(row["name"], row["type"], row["spt"], row["flags"]) for row in parse_csv(output)] == [
        ("0", "", "", "not_a_normal_star"),
        ("1", "", "", "no_data"),
    ]
    assert len(list(Path("plots").iterdir())) == 2


@pytest.mark.slow
def test_train_evaluate_and_classify_with_a_user_library(run_cli):
    stars = load_test_stars()
    in_range = (stars.wavelength > 3900) & (stars.wavelength < 5000)
    for name, indices in (("train.csv", range(60)), ("test.csv", range(55, 80))):
        for i in indices:
            np.savetxt(f"s{i}.txt", np.column_stack([stars.wavelength, stars.flux[i]])[in_range])
        Path(name).write_text(
            "file,type\n" + "".join(f"s{i}.txt,{stars.sptype[i]}\n" for i in indices)
        )

    for existing_file in ("train.csv", "s3.txt"):
        before = Path(existing_file).read_bytes()
        assert run_cli("train", "train.csv", "--output", existing_file)[0] == 2
        assert Path(existing_file).read_bytes() == before
    status, output, _ = run_cli("train", "train.csv", "--output", "model")
    assert status == 0
    assert "Cross-validated by star: 60 spectra" in output

    scores = json.loads(run_cli("evaluate", "test.csv", "--model", "model", "--format", "json")[1])
    assert (scores["spectra"], scores["left_out"]) == (20, 5)
    assert scores["sigma_68"] < 2

    np.savetxt("red.txt", np.column_stack(load_star())[2500:])
    _, output, stderr = run_cli(
        "classify", "s70.txt", "red.txt", "--model", "model", "--format", "csv"
    )
    assert [bool(row["type"]) for row in parse_csv(output)] == [True, False]
    assert "red.txt: the model does not cover this spectrum" in stderr
    assert run_cli("classify", "red.txt", "--model", "train.csv")[0] == 1


@pytest.mark.slow
def test_reproduce_writes_the_report_and_results(run_cli):
    status, output, _ = run_cli("reproduce", "bazarghan-2008", "--output", "study")
    assert (status, output) == (0, f"{Path('study/report.html')}\n")
    assert json.loads(Path("study/results.json").read_text())


@pytest.mark.slow
def test_parallel_and_serial_runs_give_the_same_rows(tmp_path):
    files = [save_text(tmp_path / "g.txt"), save_text(tmp_path / "k.txt", "HD13520"), "absent"] * 30
    with ThreadPoolExecutor(2) as executor:
        threaded_results = list(minispec.classify_files(files, executor=executor))
    assert threaded_results == list(minispec.classify_files(files))
    serial_output = start_cli("classify", *files, "--jobs", 1).communicate()
    parallel_output = start_cli("classify", *files, "--jobs", 2).communicate()
    assert serial_output == parallel_output
    assert serial_output[0].count(b"\n") == 91


@pytest.mark.parametrize(("file_count", "expected"), [(1, 1), (383, 1), (384, 2), (5000, 4)])
def test_default_worker_count_grows_with_the_files_up_to_the_cores(
    file_count, expected, monkeypatch
):
    monkeypatch.setattr(workers, "get_thread_count", lambda: 4)
    assert workers.choose_worker_count(["star.fits"] * file_count) == expected


def test_files_are_streamed(tmp_path):
    infinite_paths = repeat(save_text(tmp_path / "star.txt"))
    assert next(minispec.classify_files(infinite_paths)).type.startswith("G")


def test_classify_writes_nothing_to_the_home_directory(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    arguments = ("classify", save_text(tmp_path / "star.txt"), "--format", "csv")
    output, _ = start_cli(*arguments, HOME=str(home), XDG_CACHE_HOME=str(home)).communicate()
    assert b"G" in output.splitlines()[1]
    assert not list(home.iterdir())


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("interruption", ["ctrl-c", "closed pipe"])
@pytest.mark.slow
def test_interruption_sets_the_exit_status_and_prints_no_error(interruption, jobs, tmp_path):
    files = [save_text(tmp_path / "star.txt")] * 3000
    with start_cli("classify", *files, "--jobs", jobs) as process:
        process.stdout.readline()
        if interruption == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == (130 if interruption == "ctrl-c" else 141)


# Each runs as `sitecustomize` in every process of the command, and sends SIGINT at one exact point.
STARTUP_INTERRUPTS = {
    "argparse import": """
def interrupt_import(event, arguments):
    if event == "import" and arguments[0] == "argparse":
        os.killpg(0, signal.SIGINT)
sys.addaudithook(interrupt_import)
""",
    "finalizer during NumPy import": """
class InterruptOnDelete:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
def interrupt_import(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        InterruptOnDelete()
sys.addaudithook(interrupt_import)
""",
    "fork server start": """
if "multiprocessing.forkserver" in " ".join(sys.orig_argv):
    os.killpg(0, signal.SIGINT)
""",
    "worker start": """
def interrupt_unpickling(event, arguments):
    if event == "pickle.find_class" and arguments[1] == "_initialize_worker":
        os.killpg(0, signal.SIGINT)
sys.addaudithook(interrupt_unpickling)
""",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the fork server is the default only on Linux")
@pytest.mark.parametrize("stage", STARTUP_INTERRUPTS)
@pytest.mark.slow
def test_ctrl_c_during_startup_exits_with_130_and_no_traceback(stage, tmp_path):
    source = "import os, signal, sys" + STARTUP_INTERRUPTS[stage]
    (tmp_path / "sitecustomize.py").write_text(source)
    files = [save_text(tmp_path / "star.txt")] * 200
    process = start_cli("classify", *files, "--jobs", 2, PYTHONPATH=str(tmp_path))
    _, stderr = process.communicate(timeout=120)
    assert (process.returncode, stderr.decode()) == (130, "")


@pytest.mark.slow
def test_workers_exit_when_the_command_is_terminated(tmp_path):
    files = [save_text(tmp_path / "star.txt")] * 3000
    with start_cli("classify", *files, "--jobs", 2) as process:
        process.stdout.readline()
        process.terminate()
        assert process.communicate(timeout=60)[1] == b""  # a live worker would hold the pipes open


def test_killed_worker_is_reported_in_one_line(run_cli, monkeypatch):
    class BrokenPool(ThreadPoolExecutor):
        def submit(self, *_):
            raise BrokenProcessPool

    monkeypatch.setattr(commands, "open_executor", BrokenPool)
    status, output, stderr = run_cli("classify", "a", "--jobs", 2, "--format", "json")
    assert (status, json.loads(output), stderr.count("\n")) == (1, [], 1)
    assert "a worker was killed" in stderr


@pytest.mark.slow
def test_reproduce_writes_only_the_requested_parts(run_cli):
    only = ["--only", "table-1", "--only", "figure-3"]
    assert run_cli("reproduce", "bazarghan-2008", *only, "--output", "part")[0] == 0
    files = sorted(file.name for file in Path("part").iterdir())
    assert files == ["figure-03.png", "report.html", "results.json"]
    assert run_cli("reproduce", "bazarghan-2008", "--only", "table-9", "--output", "other")[0] == 2


@pytest.mark.slow
def test_terminating_a_worker_that_is_sending_a_result_does_not_block_the_exit():
    code = """
import threading, time
from minispec.cli.process_pool import ProcessPool
pool = ProcessPool(1)
is_blocked = threading.Event()
is_terminated = threading.Event()

def block_manager_thread(future):
    is_blocked.set()
    is_terminated.wait()

pool.submit(time.sleep, 0.2).add_done_callback(block_manager_thread)
pool.submit(bytes, 10**7)  # larger than the pipe's buffer
is_blocked.wait()
time.sleep(0.5)  # for the worker to fill the pipe
pool.terminate_workers()
is_terminated.set()
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert (process.returncode, process.stderr) == (0, b"")
