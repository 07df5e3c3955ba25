"""The bundled model, users' own models, and their files."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from held_out import load_star, load_test_stars
from numpy.testing import assert_allclose, assert_array_equal

import minispec
from benchmarks.conditions import make_heterogeneous_spectra
from minispec.classifier.config import DEFAULT_CONFIG
from minispec.classifier.inference import projection
from minispec.classifier.model import BUNDLE_PATH, BUNDLE_SCHEMA, DEMO_STARS, load_bundle
from minispec.classifier.serialization import serialize_attributes
from minispec.classifier.training.bundle import serialize_config
from minispec.formats.archive import read_arrays, write_arrays
from minispec.spectra.preparation import smooth

pytestmark = pytest.mark.slow

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "model-v1.npz"
VERSION_2 = VERSION_1.with_name("model-v2.npz")
VERSION_3 = VERSION_1.with_name("model-v3.npz")
# Version 3 files may also have these settings of each committee, which the fixture lacks.
OPTIONAL_KEYS = {
    f"{committee}.{setting}"
    for committee in ("networks.continuous", "networks.classes", "error_bars.committee")
    for setting in ("early_stopping", "validation_fraction", "n_iter_no_change")
}


def crop_to_blue(library, **changes):
    in_range = (library.wavelength > 3900) & (library.wavelength < 5000)
    columns = {"name": library.name, "sptype": library.sptype} | changes
    return minispec.Library(library.wavelength[in_range], library.flux[:, in_range], **columns)


@pytest.fixture(scope="module")
def user_model():
    return minispec.train(crop_to_blue(load_test_stars()))


@pytest.fixture(scope="module")
def small_model():
    return minispec.train(load_test_stars().select(slice(60)))


@pytest.fixture
def no_training(monkeypatch):
    forbid_training(monkeypatch)


def forbid_training(monkeypatch):
    target = "minispec.classifier.training.model.impute_gaps"  # the first step of training
    monkeypatch.setattr(target, lambda *_: pytest.fail("a model was trained"))


def test_saved_model_gives_identical_results_without_training(user_model, tmp_path, no_training):
    user_model.save(tmp_path / "model.npz")
    loaded = minispec.load_model(tmp_path / "model.npz")
    for name in ("HD97633", "HD10307"):
        assert minispec.classify(load_star(name), loaded) == minispec.classify(
            load_star(name), user_model
        )
    assert os.listdir(tmp_path) == ["model.npz"]  # noqa: PTH208


def test_saved_models_have_exactly_the_released_keys(small_model, tmp_path):
    small_model.save(tmp_path / "model.npz")
    expected = set(read_arrays(VERSION_3)) | OPTIONAL_KEYS
    assert set(read_arrays(tmp_path / "model.npz")) == expected


def test_every_array_of_a_version_3_file_round_trips(tmp_path, monkeypatch, no_training):
    monkeypatch.setattr(minispec.Model, "is_stale", lambda *_: False)  # its features are older
    minispec.load_model(VERSION_3).save(tmp_path / "model.npz")
    saved = read_arrays(tmp_path / "model.npz")
    for key, expected in read_arrays(VERSION_3).items():
        assert_array_equal(saved[key], expected, err_msg=key, strict=True)


def test_bundle_schema_covers_every_array_of_the_bundled_file():
    stored = read_arrays(BUNDLE_PATH)
    del stored["version"]
    serialized = serialize_attributes(load_bundle(), BUNDLE_SCHEMA)
    assert set(serialized) == set(stored) | {f"model.{key}" for key in OPTIONAL_KEYS}
    for key, expected in stored.items():
        assert_array_equal(serialized[key], expected, err_msg=key)


def list_values(node):
    """Flatten parsed JSON to its values, so that renaming a parameter needs no rebuild."""
    if isinstance(node, dict):
        node = list(node.values())
    if isinstance(node, list):
        return [value for child in node for value in list_values(child)]
    return [node]


def test_bundled_model_was_trained_with_the_default_config():
    stored = list_values(json.loads(str(load_bundle().config_json)))
    current = list_values(json.loads(serialize_config(DEFAULT_CONFIG)))
    hint = "run python -m minispec.data.train"
    assert stored == current, hint
    assert not load_bundle().model.is_stale(load_bundle().templates, DEFAULT_CONFIG), hint


def test_this_version_heads_the_changelog_and_names_its_bundled_model():
    """A retrained model changes the results, so it must not keep the previous version."""
    newest = (Path(__file__).parents[2] / "CHANGELOG.md").read_text().split("\n## ")[1]
    assert newest.startswith(f"{minispec.__version__}\n")
    assert load_bundle().model.identifier in newest


def test_gj_866_is_an_m5_dwarf():
    stars = load_bundle().model.stars
    assert stars.sptype[stars.star == "G156-031"].tolist() == ["M5V"]


def test_the_bundled_model_is_not_trained_on_the_demo_stars():
    assert set(DEMO_STARS) <= set(minispec.read_library("stelib").star)
    assert not set(DEMO_STARS) & {
        *load_bundle().model.stars.star,
        *load_bundle().templates.library.star,
    }


def test_no_range_gap_resolution_or_noise_triggers_training(user_model, no_training):
    spectra, _ = make_heterogeneous_spectra(load_test_stars(), np.random.default_rng(0), 20)
    for model in (None, user_model):
        assert sum(bool(r.type) for r in minispec.classify_many(spectra, model, fwhm=3)) >= 8


def test_a_version_1_model_file_loads_completely_and_needs_no_training_after_saving(
    tmp_path, monkeypatch, caplog
):
    model, stored = minispec.load_model(VERSION_1), read_arrays(VERSION_1)
    [warning] = caplog.messages
    assert "training it again" in warning
    assert f"minispec.load_model({str(VERSION_1)!r}).save({str(VERSION_1)!r})" in warning
    stars = model.stars
    for column in ("name", "sptype", "star", "fwhm"):
        assert_array_equal(getattr(stars, column), stored[f"stars.{column}"])
    labels = [stars.spt, stars.luminosity, stars.log_teff, stars.logg, stars.feh]
    assert_array_equal(np.transpose(labels), stored["stars.labels"])
    assert_allclose(stars.flux[:, :1664], stored["stars.flux"], rtol=2e-3)
    result = minispec.classify(load_star(), model)
    assert result.luminosity_class == "V"
    assert result.spt == pytest.approx(36.14, abs=result.spt_error)  # version 1's result

    model.save(tmp_path / "model.npz")
    forbid_training(monkeypatch)
    assert minispec.classify(load_star(), minispec.load_model(tmp_path / "model.npz")) == result


@pytest.mark.parametrize(("path", "version"), [(VERSION_2, 2), (VERSION_3, 3)])
def test_a_later_model_file_loads_completely(path, version):
    model = minispec.load_model(path)
    stored = read_arrays(path)
    assert stored["version"] == version
    for column in ("name", "sptype", "star", "fwhm", "spt", "luminosity", "log_teff", "feh"):
        assert_array_equal(getattr(model.stars, column), stored[f"stars.{column}"])
    assert_allclose(model.stars.flux, stored["stars.flux"], rtol=2e-3)
    result = minispec.classify(load_star(), model)
    assert result.luminosity_class == "V"
    assert result.spt == pytest.approx(36.0, abs=result.spt_error)  # those versions' result


@pytest.mark.parametrize(
    ("group", "name"),
    [
        ("fine_band", "smoothing_sigma"),
        ("inputs", "coverage_gain"),
        ("inputs", "depth_scale"),
        ("broad_band", "model_error"),
        ("pnn", "bandwidth_factor"),
    ],
)
def test_a_change_to_the_features_makes_a_model_stale(group, name, small_model):
    assert not small_model.is_stale(load_bundle().templates, DEFAULT_CONFIG)
    value = getattr(getattr(DEFAULT_CONFIG, group), name)
    config = DEFAULT_CONFIG.override(group, **{name: 1.1 * value})
    assert small_model.is_stale(load_bundle().templates, config)


def test_a_change_to_the_code_of_the_features_triggers_retraining(
    small_model, tmp_path, caplog, monkeypatch
):
    small_model.save(path := tmp_path / "model.npz")
    encode_conditions = projection._encode_conditions
    monkeypatch.setattr(projection, "_encode_conditions", lambda *args: -encode_conditions(*args))
    loaded = minispec.load_model(path)
    assert "training it again" in caplog.text
    assert loaded.identifier != small_model.identifier
    assert minispec.classify(load_star(), loaded).spt == pytest.approx(36.5, abs=1.5)


def test_a_change_to_a_threshold_or_to_training_triggers_no_retraining(
    small_model, tmp_path, caplog, monkeypatch, no_training
):
    small_model.save(path := tmp_path / "model.npz")
    config = DEFAULT_CONFIG.override("warnings", min_neighbor_count=5, max_misfit=0.5)
    config = config.override("committees", learning_rate=0.5)
    monkeypatch.setattr("minispec.classifier.loading.DEFAULT_CONFIG", config)
    assert minispec.load_model(path).identifier == small_model.identifier
    assert not caplog.text


def test_classifying_imports_no_training_module(small_model, tmp_path):
    small_model.save(tmp_path / "model.npz")
    code = f"""
import sys, minispec
star = minispec.read_library("miles")[0]
minispec.classify(star, minispec.load_model({str(tmp_path / "model.npz")!r}), indices=True)
print([name for name in sys.modules if name.startswith("minispec.classifier.training")])
"""
    process = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert process.stdout.strip() == "[]"


def test_a_model_replaces_only_a_model(small_model, tmp_path):
    minispec.write_batch(path := tmp_path / "library.npz", load_test_stars().select(slice(2)))
    with pytest.raises(minispec.InputError, match="is not a model file"):
        small_model.save(path)
    assert len(minispec.read_library(path)) == 2


@pytest.mark.usefixtures("fast_training")
def test_training_logs_excluded_spectra_with_reasons(caplog):
    subset = load_test_stars().select(slice(30))
    types = ["DA", "DA", "WN6", "sdM2", "G", *subset.sptype[5:]]
    model = minispec.train(crop_to_blue(subset, sptype=types))
    assert len(model.stars.name) == 25
    for fragment in (
        "5 of 30",
        "2 (white dwarf",
        "1 (Wolf-Rayet",
        "1 (cool subdwarf",
        "1 (no subtype",
    ):
        assert fragment in caplog.text


def test_a_model_estimates_only_its_training_labels(user_model):
    result = minispec.classify(load_star(), user_model)
    assert result.spt == pytest.approx(37, abs=1.5)
    assert (result.luminosity_class, result.teff, result.logg, result.feh) == (
        "V",
        None,
        None,
        None,
    )

    subset = load_test_stars().select(slice(60))
    classless = minispec.train(
        crop_to_blue(subset, sptype=[minispec.format_type(spt) for spt in subset.spt])
    )
    result = minispec.classify(load_star(), classless)
    assert result.type[0] in "FG"
    assert (result.luminosity, result.luminosity_class, result.luminosity_probability) == (
        None,
        "",
        None,
    )
    assert minispec.cross_validate(classless).luminosity_rms is None


def test_a_spectrum_that_a_model_does_not_cover_gets_no_type(user_model):
    w, flux = load_star()
    assert minispec.classify((w[w > 5500], flux[w > 5500]), user_model).flags == (
        "outside_model_range",
    )


def test_stars_outside_the_training_types_get_no_type():
    distance = np.abs(load_test_stars().spt - 37.7)
    model = minispec.train(crop_to_blue(load_test_stars().select(distance < 9.8)))  # F0 to K7
    beyond = minispec.classify_many(load_test_stars().select(distance > 13.8), model)
    assert {(r.type, r.flags[0]) for r in beyond} == {("", "outside_model_range")}
    assert all("temperature" in r.note for r in beyond)
    in_range = minispec.classify_many(load_test_stars().select(distance < 7), model)
    assert not any("outside_model_range" in r.flags for r in in_range)


def test_a_model_of_dwarfs_classifies_no_giant_as_a_dwarf():
    model = minispec.train(
        crop_to_blue(load_test_stars().select(load_test_stars().luminosity == 5))
    )
    giants = load_test_stars().select(
        (load_test_stars().luminosity <= 3) & (load_test_stars().spt > 39)
    )
    assert (
        np.mean([r.luminosity_class == "V" for r in minispec.classify_many(giants, model)]) < 0.03
    )
    assert minispec.classify(load_star(), model).luminosity_class == "V"


def test_a_low_resolution_model_gives_the_same_types_at_high_resolution():
    def degrade_resolution(stars):
        flux = smooth(stars.wavelength, stars.flux, 20, 2.5)
        return minispec.Library(stars.wavelength, flux, stars.name, stars.sptype, fwhm=20)

    model, test_stars = (
        minispec.train(degrade_resolution(load_test_stars().select(slice(120)))),
        load_test_stars().select(slice(120, None)),
    )
    sharp, blurred = (
        np.array([r.spt for r in minispec.classify_many(each, model)], dtype=float)
        for each in (test_stars, degrade_resolution(test_stars))
    )
    assert np.nanpercentile(np.abs(sharp - blurred), 90) < 0.5


def test_cross_validation_predicts_the_error_on_new_stars(user_model):
    miles = minispec.read_library("miles")
    test_stars = minispec.evaluate(
        crop_to_blue(miles.select((miles.feh > -0.5) & (miles.luminosity > 0))), model=user_model
    )
    assert test_stars.left_out > 100
    assert test_stars.sigma_68 == pytest.approx(
        minispec.cross_validate(user_model).sigma_68, rel=0.25
    )


@pytest.mark.usefixtures("fast_training")
def test_stars_without_names_are_distinguished_by_their_flux():
    first, second = (
        crop_to_blue(load_test_stars().select(slice(i, i + 40)), name=None) for i in (0, 30)
    )
    scores = minispec.evaluate(second, model=minispec.train(first))
    assert (scores.spectra, scores.left_out) == (30, 10)


def test_too_few_stars_are_rejected():
    with pytest.raises(minispec.InputError, match="too few stars"):
        minispec.train(load_test_stars().select(slice(5)))
    with pytest.raises(minispec.InputError, match="trained on all"):
        minispec.evaluate(load_test_stars())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a | {"version": np.array(4)}, "newer"),
        (lambda a: {k: v for k, v in a.items() if k != "version"}, "not a model"),
        (lambda a: {k: v for k, v in a.items() if k != "projector.fine.u"}, "damaged"),
        (lambda a: {k: v for k, v in a.items() if k != "grid"}, "damaged"),
        (lambda _: read_arrays(VERSION_2) | {"settings": np.array("{}")}, "damaged"),
        (lambda a: a | {"stars.name": a["stars.name"][:3]}, "damaged"),
        (lambda a: a | {"projector.spt": a["projector.spt"][:3]}, "damaged"),
        (lambda a: a | {"networks.continuous.weights_": np.zeros((3, 3))}, "damaged"),
        (lambda a: a | {"titles": np.array([{}])}, "pickle"),
        (lambda _: read_arrays(VERSION_1) | {"stars.labels": np.zeros((60, 2))}, "damaged"),
    ],
)
def test_a_newer_or_damaged_model_file_is_rejected(change, message, small_model, tmp_path):
    small_model.save(tmp_path / "model.npz")
    write_arrays(tmp_path / "model.npz", change(read_arrays(tmp_path / "model.npz")))
    with pytest.raises(minispec.InputError, match=message):
        minispec.load_model(tmp_path / "model.npz")


def test_a_truncated_model_file_is_rejected(tmp_path):
    (tmp_path / "model.npz").write_bytes(VERSION_1.read_bytes()[:5000])
    with pytest.raises(minispec.InputError, match="truncated"):
        minispec.load_model(tmp_path / "model.npz")
