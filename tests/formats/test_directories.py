"""A directory gives the same results as its spectrum files, and reports every skipped entry."""

import gzip
import os
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from formats.writers import FORMATS, PERTURBED_WRITERS, write_star, write_text_columns
from hypothesis import given
from hypothesis import strategies as st

import minispec
from minispec.cli import main
from minispec.formats import files
from minispec.formats.batch import load_bundled_library

ALL_FORMATS = FORMATS | {name: [writer] for name, writer in PERTURBED_WRITERS.items()}
SUFFIXES = ["", ".fits", ".txt", ".CSV", ".tsv.gz", ".asc.gz", ".dat", ".sp", ".log", ".0001"]
NON_SPECTRUM_FILES = {
    "README": b"1 2\n3 4\n",
    "notes.txt": b"Seeing 1.2 1.4\nWind 3 4\nThe flux is low, 3 stars done\n",
    "log.txt": b"1 vega.fits 300 1.2\n2 deneb.fits 60 1.4\n3 altair.fits 30 1.1\n",
    "weather.csv": b"hour,seeing,wind\n20,1.2,3\n21,1.4,calm\n22,1.3,5\n23,1.3,5\n",
    "types.csv": b"file,type,spectrum_index,seeing\na.fits,G2 V,0,1.2\na.fits,A0 V,1,1.5\n",
    "types.dat": b"a.fits G2V\nb.fits A0V\n",
    "plot.png": b"\x89PNG\r\n\x1a\n\0\0",
    "frames.tar.gz": gzip.compress(bytes(999)),
    "reduce.py": b"BANDS = [\n4000, 4100,\n3900, 3950,\n]\n",
    "lock": b"",
    ".DS_Store": b"\0\0\0\1",
    "star.txt~": b"4000 1\n4001 2\n",
}


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    """The file content of one star in every format, by format name."""
    directory = tmp_path_factory.mktemp("formats")
    star = load_bundled_library("miles").find("HD10307")
    contents = {}
    for index, (name, writer_arguments) in enumerate(ALL_FORMATS.items()):
        write_star(directory / str(index), star, *writer_arguments)
        contents[name] = (directory / str(index)).read_bytes()
    return contents


def assert_directory_matches_explicit_files(directory, spectra, other_names):
    paths = []
    for index, (content, suffix) in enumerate(spectra):
        needs_compression = suffix.endswith(".gz") and not content.startswith(b"\x1f\x8b")
        paths.append(directory / f"{index:03}{suffix}")
        paths[-1].write_bytes(gzip.compress(content, 1) if needs_compression else content)
    for name in other_names:
        (directory / name).write_bytes(NON_SPECTRUM_FILES[name])
    skipped = []
    results = list(minispec.classify_files(directory, on_passed_over=skipped.append))
    assert results == list(minispec.classify_files(paths))
    assert [result.file for result in results if result.type] == list(map(str, paths))
    assert {Path(entry.file).name for entry in skipped} == set(other_names)


@pytest.mark.parametrize("rotation", range(3))
@pytest.mark.slow
def test_every_format_is_found(contents, tmp_path, rotation):
    suffixes = np.resize(np.roll(SUFFIXES, 3 * rotation), len(contents))
    assert_directory_matches_explicit_files(
        tmp_path, zip(contents.values(), suffixes), NON_SPECTRUM_FILES
    )


@given(
    st.lists(
        st.tuples(st.sampled_from(list(ALL_FORMATS)), st.sampled_from(SUFFIXES)),
        min_size=1,
        max_size=4,
    ),
    st.sets(st.sampled_from(list(NON_SPECTRUM_FILES))),
)
def test_directory_scan_handles_any_formats_suffixes_and_other_files(
    contents, samples, other_names
):
    spectra = [(contents[format_name], suffix) for format_name, suffix in samples]
    with tempfile.TemporaryDirectory() as directory:
        assert_directory_matches_explicit_files(Path(directory), spectra, other_names)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a", b"4000 1\n4001 2\n4002 3\n400", "truncated"),
        ("a.asc.gz", gzip.compress(b"4000 1\n4001 2\n")[:-9], "truncated gzip"),
        ("a.txt", "4000 1\n4001 2\n".encode("utf-16"), "UTF-8"),
        ("a.csv", b"wavelength,a,b\n4000,1,2\n4001,2,3\n", "no column is named flux"),
        ("a.log", b"4000 1\n4001 2\n", "no usable optical range"),
        ("a.raw", b"SIMPLE  =", "damaged"),
        ("a.dat", b"1.5\n2.5\n", "not a spectrum"),
    ],
)
def test_unusable_spectrum_fails_as_if_named_explicitly(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    [failure] = minispec.classify_files(tmp_path)
    assert message in failure.cause
    assert [failure] == list(minispec.classify_files(tmp_path / name))


def test_minispec_output_files_are_skipped(tmp_path, capsys):
    directory = tmp_path / "night"
    directory.mkdir()
    for index in range(3):
        write_star(
            directory / f"{index}.txt", load_bundled_library("miles")[index], write_text_columns
        )
    for format_name, plot_format in (
        ("table", "png"),
        ("csv", "pdf"),
        ("ecsv", "svg"),
        ("json", "png"),
    ):
        main(
            [
                "classify",
                str(directory / "0.txt"),
                "--plot",
                str(directory),
                "--plot-format",
                plot_format,
            ]
        )
        capsys.readouterr()
        assert main(["classify", str(directory), "--format", format_name]) == 0
        (directory / f"results.{format_name}").write_text(capsys.readouterr().out)
    with zipfile.ZipFile(directory / "log.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "")
    skipped = []
    with ThreadPoolExecutor(1) as executor:
        results = minispec.classify_files(
            directory, executor=executor, on_passed_over=skipped.append
        )
        assert [result.name for result in results] == ["0", "1", "2"]
    assert len(skipped) == 8


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_directory_without_spectra_fails_and_reports_skipped_files(tmp_path):
    os.mkfifo(tmp_path / "pipe.txt")
    (tmp_path / "notes.txt").write_text("Clouds.")
    skipped = []
    results = list(minispec.classify_files(tmp_path, on_passed_over=skipped.append))
    assert results == [minispec.Failure(str(tmp_path), "the directory contains no spectra")]
    assert [Path(entry.file).name for entry in skipped] == ["notes.txt", "pipe.txt"]


def test_each_file_is_opened_once_and_failures_keep_the_input_order(tmp_path, monkeypatch):
    star = load_bundled_library("miles").find("HD10307")
    for name in ("a", "b", "c"):
        (tmp_path / name).mkdir()
    paths = [tmp_path / "a" / "star.txt", tmp_path / "b" / "README", tmp_path / "c" / "star.txt"]
    write_star(paths[0], star, write_text_columns)
    paths[1].write_text("Clouds.")
    write_star(paths[2], star, write_text_columns)
    open_file = mock.Mock(wraps=files.open_file)
    monkeypatch.setattr(files, "open_file", open_file)
    outcomes = list(minispec.classify_files(path.parent for path in paths))
    assert [Path(outcome.file) for outcome in outcomes] == [paths[0], paths[1].parent, paths[2]]
    assert [Path(call.args[0]) for call in open_file.call_args_list] == paths
