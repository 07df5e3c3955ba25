"""`minispec inspect`, driven by simulated key events."""

import csv
import json
import os
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.table import Table
from held_out import load_star, load_test_stars, save_text
from matplotlib import pyplot
from matplotlib.backend_bases import FigureManagerBase, KeyEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from test_cli import run_cli, save_batch, start_cli  # noqa: F401 (run_cli is a fixture)

import minispec
from minispec import parse_type
from minispec.cli import review_queue, window
from minispec.cli.decisions import DecisionList, ReviewItem, SpectrumKey
from minispec.formats.libraries import read_type_list
from minispec.formats.options import ReadOptions

pytestmark = pytest.mark.slow


class FakeFigureManager(FigureManagerBase):
    """A figure manager that passes the display check but opens no window."""


@pytest.fixture
def run_inspect(run_cli, monkeypatch):  # noqa: F811
    """A function that runs `inspect` and presses keys. A callable key is called with the window.

    It returns the exit status, stderr, and `states`: the initial state and one after each key.
    """
    pyplot.switch_backend("agg")
    monkeypatch.setattr(FigureCanvasAgg, "manager_class", FakeFigureManager)
    monkeypatch.setattr(FigureCanvasAgg, "draw_idle", lambda _: None)

    def run_with_keys(arguments, *keys):
        states = []

        def press_keys(review_window):
            for key in (None, *keys):
                if callable(key):
                    key(review_window)
                elif key:
                    event = KeyEvent("key_press_event", review_window.canvas, key)
                    review_window.canvas.callbacks.process(event.name, event)
                states.append(capture_state(review_window))
            review_window.canvas.draw()

        monkeypatch.setattr(window.ReviewWindow, "run_event_loop", press_keys)
        status, _, stderr = run_cli("inspect", *arguments.split())
        return SimpleNamespace(status=status, stderr=stderr, states=states)

    return run_with_keys


def capture_state(review_window):
    return SimpleNamespace(
        result=review_window.plot.result,
        proposed_type=review_window.proposed_type,
        status_line=review_window.status_line.get_text(),
        rows=read_list_rows(),
        panel_labels=[text.get_text() for text in review_window.plot.panels[0].texts],
    )


def read_list_rows(path="types.csv"):
    """Return (file, type, spectrum_index) for each row of a list; [] if it does not exist."""
    lines = Path(path).read_text().splitlines() if Path(path).exists() else []
    return [tuple(row[:3]) for row in csv.reader(lines[1:])]


def make_input_keys(text):
    """Return the keys that enter `text` as a type and record it."""
    return ["t", *text, "enter"]


@pytest.mark.usefixtures("fast_training")
def test_classify_inspect_and_train_on_one_directory(run_cli, run_inspect):  # noqa: F811
    Path("night").mkdir()
    stars = load_test_stars().select(slice(0, 120, 4))
    has_type = [bool(result.type) for result in minispec.classify_many(stars)]
    stars = stars.select(np.flatnonzero(has_type)[:24])
    for i in range(4):
        np.savetxt(f"night/{i}.txt", np.column_stack([stars.wavelength, stars.flux[i]]))
    minispec.write_batch("night/survey.npz", stars.select(slice(4, None)))
    Path("night/cut.fits").write_text("SIMPLE  =")

    status, output, _ = run_cli("classify", "night", "--format", "ecsv")
    table = Table.read(output, format="ascii.ecsv")
    assert (status, len(table), list(table["flags"]).count("unreadable")) == (1, 25, 1)

    first_run = run_inspect("night", *make_input_keys("K7 V"), "enter")
    assert (first_run.status, "night/cut.fits" in first_run.stderr) == (1, True)
    corrected, accepted, undecided = (first_run.states[index].result for index in (0, -2, -1))
    expected_rows = [(corrected.file, "K7 V"), (accepted.file, accepted.mk)]
    assert [row[:2] for row in read_list_rows()] == expected_rows

    second_run = run_inspect("night", *["enter"] * 22)
    assert second_run.states[0].result == undecided
    assert second_run.states[0].status_line.startswith("3 of 24")
    assert "End of the queue" in second_run.states[-1].status_line
    assert "24 of 24 spectra have a type" in second_run.stderr

    assert run_cli("train", "types.csv", "--output", "mine.npz")[0] == 0
    training_stars = minispec.load_model("mine.npz").stars
    expected = dict(zip(table["name"].tolist(), table["mk"].tolist())) | {corrected.name: "K7 V"}
    assert training_stars.sptype[0] == "K7 V"
    names_and_types = zip(training_stars.name, training_stars.sptype)
    assert all(expected[name] == sptype for name, sptype in names_and_types if "/" not in name)
    assert {*stars.name[4:]} <= {*training_stars.name}
    assert run_cli("classify", "night/0.txt", "--model", "mine.npz")[0] == 0


def test_queue_is_sorted_by_priority_with_no_data_last(run_inspect):
    wavelength, flux = load_star()
    noisy = flux * (1 + 0.25 * np.random.default_rng(0).normal(size=len(wavelength)))
    names = ["no_data", "clean", "noisy", "reversed"]
    minispec.write_batch(
        "a.npz", minispec.Library(wavelength, [flux * np.nan, flux, noisy, flux[::-1]], names)
    )
    states = run_inspect("a.npz a.npz", " ", " ", " ", " ", "backspace").states
    expected_names = ["reversed", "noisy", "clean", "no_data", "no_data", "clean"]
    assert [state.result.name for state in states] == expected_names
    assert run_inspect("a.npz", " ", " ", " ", "right", "enter").states[-1].proposed_type == ""
    assert not Path("types.csv").exists()


def test_arrow_keys_shift_the_type_and_decisions_are_saved_at_once(run_inspect):
    save_text("g.txt")
    arrow_keys = ["right", "right", "right", "up", "up", "left", "down"]
    keys = [*make_input_keys("G2 Ve"), *arrow_keys, "enter", "x"]
    states = run_inspect("g.txt", *keys).states[-10:]
    expected_types = ["G2 Ve", "G3 Ve", "G4 Ve", "G5 Ve", "G5 IVe", "G5 IIIe", "G4 IIIe", "G4 IVe"]
    assert [state.proposed_type for state in states[:8]] == expected_types
    assert states[0].panel_labels != states[3].panel_labels != states[5].panel_labels
    assert [state.rows for state in states[-3:]] == [
        [("g.txt", "G2 Ve", "")],
        [("g.txt", "G4 IVe", "")],
        [],
    ]


@pytest.mark.parametrize(
    ("initial_type", "keys", "expected_type"),
    [
        ("M1.5 V", "down", "sdM1.5"),
        ("M1.5 V", "left", "M1 V"),
        ("esdM1", "right", "esdM2"),
        ("M9 V", "right", "L0"),
        ("L9", "right up", "L9"),
        ("O3", "left", "O3"),
        ("A0 V", "down up up up up up", "A0 I"),
    ],
)
def test_type_is_clipped_to_the_mk_system(run_inspect, initial_type, keys, expected_type):
    save_text("g.txt")
    states = run_inspect("g.txt", *make_input_keys(initial_type), *keys.split()).states
    assert states[-1].proposed_type == expected_type


def test_withheld_spectrum_accepts_only_a_valid_type_or_kind(run_inspect):
    wavelength, flux = load_star()
    np.savetxt("reversed.txt", np.column_stack([wavelength, flux[::-1]]))
    states = run_inspect("reversed.txt", "enter", "right", "enter").states
    assert (states[0].proposed_type, states[1].rows) == ("", [])
    assert parse_type(states[2].proposed_type).subtype is not None
    assert states[3].rows == [("reversed.txt", states[2].proposed_type, "")]
    for text in ("DA", "sdM1", "L3", "A5 Vp Si"):
        run_inspect("reversed.txt", *make_input_keys(text))
        assert run_inspect("reversed.txt", "enter").states[0].proposed_type == text
        assert minispec.read_library("types.csv").sptype.tolist() == [text]
    states = run_inspect("reversed.txt", *make_input_keys("=quasar"), "escape").states
    assert "'=quasar' is not an MK type" in states[-2].status_line
    assert read_list_rows() == [("reversed.txt", "A5 Vp Si", "")]


def test_enter_records_a_proposed_non_mk_type(run_inspect):
    stelib = minispec.read_library("stelib")
    minispec.write_batch("wr.npz", stelib.select(stelib.star == "HD86161"))
    assert run_inspect("wr.npz", "enter").states[-1].rows == [("wr.npz", "WN", "")]


def test_paths_are_relative_escaped_and_round_trip(run_inspect):
    Path("night").mkdir()
    Path("lists").mkdir()
    names = ["=1+1.txt", "@a.txt", "-b.txt", "#1.txt", 'c # "d", e.txt', " é.txt"]
    for name in names:
        save_text(f"night/{name}")
    for output, prefix in (("night/types.csv", ""), ("lists/types.csv", "../night/")):
        run_inspect(f"night --output {output}", *["enter"] * 6)
        cells = {row[0] for row in read_list_rows(output)}
        assert {cell.removeprefix("./") for cell in cells} == {prefix + name for name in names}
        assert not any(cell.startswith((*"=+-@# ",)) for cell in cells)
        assert len(minispec.read_library(output)) == 6
        resumed_run = run_inspect(f"{Path('night').resolve()} --output {output}")
        assert "6 of 6 spectra" in resumed_run.stderr


def test_file_name_that_cannot_round_trip_is_not_recorded(run_inspect):
    Path("night").mkdir()
    save_text("night/two\nlines.txt")
    final_state = run_inspect("night", "enter").states[-1]
    assert (final_state.rows, "rename the file" in final_state.status_line) == ([], True)


def test_user_files_are_not_overwritten(run_inspect):
    Path("mine.csv").write_text("file,type\ng.txt,G2 V\n")
    save_batch("a.npz", ["Vega"])
    before = {path: path.read_bytes() for path in Path(save_text("g.txt")).parent.iterdir()}
    for name in ("mine.csv", "g.txt", "a.npz"):
        completed_run = run_inspect(f"g.txt --output {name}", "enter")
        assert (completed_run.status, "not a list that inspect wrote" in completed_run.stderr) == (
            2,
            True,
        )
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    states = run_inspect("g.txt", lambda _: Path("types.csv").write_text("notes"), "enter").states
    assert "Not recorded" in states[-1].status_line
    assert Path("types.csv").read_text() == "notes"


def test_spreadsheet_edits_are_preserved(run_inspect):
    header = "\ufefffile;seeing;type;spectrum_index;wavelength_unit;minispec_type"
    other_lines = ["# cloudy", "absent.txt;;A0 V;;;"]
    lines = [header, "g.txt;1,5;F0 V;;;", *other_lines]
    Path("types.csv").write_bytes("\r\n".join(lines).encode())
    result = run_inspect(save_text("g.txt"), "right", "enter").states[0].result
    expected = [header, *other_lines, f"g.txt;1,5;F1 V;;;{result.mk}"]
    assert Path("types.csv").read_text().splitlines() == expected


COLUMNS_AFTER_FILE = "type,spectrum_index,wavelength_unit,minispec_type"


def make_item(path):
    return ReviewItem(str(path), None, "", SpectrumKey(os.path.realpath(path), 0))


@pytest.mark.parametrize("user_column", ["SpType", "MK", "class", "Type", "path"])
def test_user_column_with_a_similar_name_is_ignored(run_inspect, user_column):
    Path("types.csv").write_text(f"{user_column},file,{COLUMNS_AFTER_FILE}\nA0 V,g.txt,F0 V,,,\n")
    states = run_inspect(save_text("g.txt"), "right", "enter").states
    assert states[0].proposed_type == "F0 V"
    assert read_list_rows() == [("A0 V", "g.txt", "F1 V")]
    assert minispec.read_library("types.csv").sptype.tolist() == ["F1 V"]


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_notes_with_line_breaks_and_unbalanced_quotes_are_preserved(tmp_path, line_ending):
    names = [save_text(tmp_path / name) for name in ("a.txt", "b.txt", "c.txt")]
    header = f"file,{COLUMNS_AFTER_FILE},note{line_ending}"
    first_row = f'a.txt,F0 V,,,,"hazy,\n# twice\n\n""sic"""{line_ending}'
    other_lines = f'b.txt,A0 V,,,,"open{line_ending}c.txt,K0 V,,,,"two\nlines"{line_ending}'
    path = tmp_path / "types.csv"
    path.write_bytes((header + first_row + other_lines).encode())
    DecisionList(path, ReadOptions()).record_type(make_item(names[0]), "G2 V", "")
    written = path.read_bytes().decode()
    assert written.startswith(header + other_lines)
    [row] = csv.reader([written.removeprefix(header + other_lines)])
    assert row == ["a.txt", "G2 V", "", "", "", 'hazy,\n# twice\n\n"sic"']
    assert minispec.read_library(path).sptype.tolist() == ["A0 V", "K0 V", "G2 V"]


def test_trailing_comment_is_preserved_when_a_row_is_replaced(tmp_path):
    path = tmp_path / "types.csv"
    path.write_text(f"file,{COLUMNS_AFTER_FILE}\ng.txt,F0 V,,,F1 V  # ask, then decide")
    DecisionList(path, ReadOptions()).record_type(make_item(tmp_path / "g.txt"), "G2 V", "F1 V")
    assert path.read_text().splitlines()[1:] == ["g.txt,G2 V,,,F1 V  # ask, then decide"]


def test_selection_is_added_to_a_released_list_and_is_used_for_training(tmp_path):
    wavelength, flux = load_star()
    file = tmp_path / "pair.csv"
    columns = np.column_stack([wavelength, flux[::-1], flux])
    np.savetxt(file, columns, delimiter=",", header="wavelength,a,b", comments="")
    save_text(tmp_path / "g.txt")
    path = tmp_path / "types.csv"
    path.write_text(f"file,{COLUMNS_AFTER_FILE}\n# night 1\ng.txt,F0 V,,,F1 V  # ask\n")
    for name, user_type in (("a", "A0 V"), ("b", "G2 V")):
        decisions = DecisionList(path, ReadOptions(flux_column=name))
        assert decisions.types == {}
        decisions.record_type(make_item(file), user_type, "")
    assert path.read_text().splitlines() == [
        f"file,{COLUMNS_AFTER_FILE},flux_column",
        "# night 1",
        "g.txt,F0 V,,,F1 V,  # ask",
        "pair.csv,A0 V,,,,a",
        "pair.csv,G2 V,,,,b",
    ]
    assert list(DecisionList(path, ReadOptions(flux_column="b")).types.values()) == ["G2 V"]
    _, first, second = read_type_list(path)
    np.testing.assert_allclose([first.spectrum.flux, second.spectrum.flux], [flux[::-1], flux])


def test_two_windows_write_one_row_per_spectrum(tmp_path):
    path = tmp_path / "types.csv"
    first_list = DecisionList(path, ReadOptions())
    second_list = DecisionList(path, ReadOptions())
    first_list.record_type(make_item(tmp_path / "a.txt"), "A0 V", "")
    first_list.record_type(make_item(tmp_path / "b.txt"), "B0 V", "")
    second_list.record_type(make_item(tmp_path / "a.txt"), "A1 V", "")
    assert read_list_rows(path) == [("b.txt", "B0 V", ""), ("a.txt", "A1 V", "")]


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_list_permissions_are_preserved(tmp_path, mode):
    path = tmp_path / "types.csv"
    path.touch()
    path.chmod(mode)
    before = path.stat().st_mode
    DecisionList(path, ReadOptions()).record_type(make_item(tmp_path / "a.txt"), "A0 V", "")
    assert (path.stat().st_mode, read_list_rows(path)) == (before, [("a.txt", "A0 V", "")])


def test_spectrum_on_another_drive_is_listed_by_absolute_path(tmp_path, monkeypatch):
    def raise_cross_drive_error(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    path = tmp_path / "types.csv"
    file = Path(save_text(tmp_path / "g.txt")).resolve()
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", raise_cross_drive_error)
        DecisionList(path, ReadOptions()).record_type(make_item(file), "G2 V", "")
    assert read_list_rows(path) == [(file.as_posix(), "G2 V", "")]
    assert DecisionList(path, ReadOptions()).types == {make_item(file).key: "G2 V"}


@pytest.mark.usefixtures("fast_training")
def test_version_1_list_resumes_and_trains(run_cli, run_inspect):  # noqa: F811
    shutil.copy(Path(__file__).parent / "fixtures" / "inspect-list-v1.csv", "types.csv")
    before = read_list_rows()
    Path("night").mkdir()
    for file, _, index in before:
        if not index:
            wavelength, flux = load_star(re.search(r"HD\d+", file)[0])
            np.savetxt(file, np.column_stack([wavelength / 10, flux]))
    names = ["HD175892", "HD186427", "HD197177", "HD204075"]
    batch = minispec.Library(wavelength, [load_star(name)[1] for name in names], names)
    minispec.write_batch("night/survey.npz", batch)
    save_text("new.txt")

    completed_run = run_inspect(". --medium air", *make_input_keys("G2 V"))
    assert completed_run.states[0].status_line.startswith("25 of 25")
    assert read_list_rows() == [*before, ("new.txt", "G2 V", "")]
    assert run_cli("train", "types.csv", "--output", "mine.npz")[0] == 0
    training_stars = minispec.load_model("mine.npz").stars
    assert sorted(training_stars.sptype) == sorted(row[1] for row in read_list_rows())


def test_options_match_classify_and_the_list_stores_the_unit(run_cli, run_inspect):  # noqa: F811
    wavelength, flux = load_star()
    np.savetxt("g.txt", np.column_stack([wavelength / 1e7, flux]))
    options = "g.txt --unit mm --fwhm 6 --range 4000:6000 --mask 4300:4400"
    result = run_inspect(options, "enter").states[0].result
    json_rows = json.loads(run_cli("classify", *options.split(), "--format", "json")[1])
    assert result.row() == json_rows[0]
    assert minispec.read_library("types.csv").wavelength == pytest.approx(wavelength)
    assert run_inspect("g.txt --model g.txt").status == 1


def test_cache_is_bounded_and_a_deleted_file_is_reported(run_inspect, monkeypatch):
    monkeypatch.setattr(review_queue, "PREFETCH_RADIUS", 2)
    save_batch("a.npz", [f"HD{n}" for n in range(12)])
    cache_sizes = []

    def record_cache_size(review_window):
        cache_sizes.append(len(review_window.queue.cache))

    run_inspect("a.npz", *[" ", record_cache_size] * 11)
    assert max(cache_sizes) <= 4
    states = run_inspect("a.npz", lambda _: Path("a.npz").unlink(), " ", " ", "right").states
    assert "no such file" in states[-1].result.note


def test_list_selects_spectra_by_index(tmp_path):
    stars = load_test_stars().select(np.arange(600) % 50)
    minispec.write_batch(tmp_path / "a.npz", stars)
    path = tmp_path / "list.csv"
    rows = [599, 0, 513, 0]
    header = "index,file,type,spectrum_index\n"
    path.write_text(header + "".join(f"7,a.npz,G2 V,{row}\n" for row in rows))
    assert np.array_equal(minispec.read_library(path).flux, stars.flux[rows], equal_nan=True)
    for index, cause in (("600", "outside 0 to 599"), ("-1", "whole number"), ("", "600 spectra")):
        path.write_text(f"{header}7,a.npz,G2 V,{index}\n")
        with pytest.raises(minispec.InputError, match=f"line 2.*{cause}"):
            minispec.read_library(path)


def test_missing_display_error_suggests_the_plot_option(tmp_path):
    arguments = ("inspect", save_text(tmp_path / "g.txt"), "--output", tmp_path / "types.csv")
    process = start_cli(*arguments, MPLBACKEND="agg")
    stderr = process.communicate()[1].decode()
    assert (process.returncode, stderr.count("\n"), "--plot" in stderr) == (1, 1, True)
