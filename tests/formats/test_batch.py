"""Batch files and the underlying .npz archives."""

import tracemalloc
import zipfile

import numpy as np
import pytest

from minispec.formats import archive, read_spectra
from minispec.formats.batch import load_bundled_library, stream_batch, write_batch
from minispec.spectra.errors import InputError

WAVELENGTH = np.arange(4000.0, 4010.0)
VALID_ARRAYS = {"wavelength": WAVELENGTH, "flux": np.ones((2, 10))}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "batch.npz"


def test_round_trip_without_an_npz_suffix(tmp_path):
    library = load_bundled_library("miles").select(slice(3))
    write_batch(tmp_path / "stars", library)
    copy = read_spectra(tmp_path / "stars")
    for name in ("wavelength", "flux", "name", "sptype", "teff", "logg", "feh", "fwhm"):
        np.testing.assert_array_equal(getattr(copy, name), getattr(library, name))


def test_unknown_arrays_are_not_loaded(path):
    np.savez(path, **VALID_ARRAYS, notes=np.array([{}]))
    assert len(read_spectra(path)) == 2


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"flux": WAVELENGTH}, "no 'wavelength'"),
        (VALID_ARRAYS | {"name": np.array(["a", None])}, "pickled"),
        (VALID_ARRAYS | {"name": ["a"]}, "2 spectra but name"),
        (VALID_ARRAYS | {"flux": np.ones((10, 2))}, "shape"),
        (VALID_ARRAYS | {"flux": np.ones((0, 10))}, "no spectra"),
        (VALID_ARRAYS | {"fwhm": [1, 2]}, "one number"),
        (VALID_ARRAYS | {"fwhm": -1}, "positive"),
        (VALID_ARRAYS | {"teff": ["hot", "cool"]}, "teff"),
        (VALID_ARRAYS | {"wavelength": ["a"] * 10}, "numbers"),
    ],
)
def test_invalid_batch_error_names_the_cause(arrays, message, path):
    np.savez(path, **arrays)
    with pytest.raises(InputError, match=message):
        read_spectra(path)


def test_truncated_or_corrupt_archive_is_rejected(path):
    np.savez(path, **VALID_ARRAYS)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="truncated"):
        read_spectra(path)
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("flux.npy", "words")
    with pytest.raises(InputError, match="damaged"):
        read_spectra(path)


def test_uncompressed_size_is_limited(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ARCHIVE_BYTES", 100)
    np.savez_compressed(path, **VALID_ARRAYS)
    with pytest.raises(InputError, match="over the limit"):
        read_spectra(path)


def test_interrupted_write_keeps_the_old_file_and_no_temporary_file(path):
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), archive.write_atomically(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_bundled_arrays_are_read_only():
    with pytest.raises(ValueError, match="read-only"):
        load_bundled_library("miles").flux[0, 0] = 0


def test_write_error_names_the_target_path(tmp_path):
    with pytest.raises(OSError, match=r"absent.out\.npz"):
        archive.write_arrays(tmp_path / "absent" / "out.npz", {})


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_streamed_chunks_equal_the_full_batch(save, order, path):
    flux = np.arange(70, dtype=">f4").reshape(7, 10).copy(order)
    save(path, wavelength=WAVELENGTH[::-1], flux=flux, teff=np.arange(7), fwhm=2)
    chunks, expected = list(stream_batch(path, 3)), read_spectra(path)
    assert [(len(chunk), chunk.fwhm) for chunk in chunks] == [(3, 2), (3, 2), (1, 2)]
    for name in ("flux", "name", "teff"):
        concatenated = np.concatenate([getattr(chunk, name) for chunk in chunks])
        np.testing.assert_array_equal(concatenated, getattr(expected, name))


def test_streaming_peak_memory_is_a_fraction_of_the_file_size(path):
    np.savez(path, wavelength=4000.0 + np.arange(1000), flux=np.ones((4000, 1000), "f4"))
    tracemalloc.start()
    assert sum(map(len, stream_batch(path, 100))) == 4000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5


def test_memory_error_is_not_reported_as_corruption(path, monkeypatch):
    def raise_memory_error(*_, **__):
        raise MemoryError

    np.savez(path, **VALID_ARRAYS)
    monkeypatch.setattr(np.lib.format, "read_array", raise_memory_error)
    with pytest.raises(InputError, match="^there is not enough memory"):
        read_spectra(path)


def test_write_batch_overwrites_only_a_batch_file(path):
    library = load_bundled_library("miles").select(slice(2))
    for _ in range(2):
        write_batch(path, library)
    np.savez(path, version=1, **{"stars.flux": WAVELENGTH})
    (path.parent / "star.txt").write_text("4000 1")
    for existing in (path, path.parent / "star.txt"):
        original_bytes = existing.read_bytes()
        with pytest.raises(InputError, match="is not a batch file"):
            write_batch(existing, library)
        assert existing.read_bytes() == original_bytes
