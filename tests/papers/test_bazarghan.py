"""The full study, and its scores against rows of the published tables."""

import numpy as np
import pytest

from minispec import InputError, Library
from minispec.formats.batch import load_bundled_library
from minispec.papers import bazarghan, reproduce
from minispec.papers.bazarghan.experiments import Match, classify, prepare, rejected_spectra, scores
from minispec.spectra.continuum import remove_continuum

pytestmark = pytest.mark.slow


def make_library(*types):
    """Return a library of constant spectra with these spectral types."""
    return Library([4000, 5000], np.ones((len(types), 2)), sptype=types)


def test_stelib_to_miles_scores_are_better_than_the_published_scores(tmp_path):
    progress_messages = []
    results = reproduce("bazarghan-2008", tmp_path, progress=progress_messages.append)
    assert (results["data"]["bins"], results["data"]["line_only"]) == (561, False)
    assert list(results["table_1"]) == ["57", "26", "16", "full"]
    for row in results["table_1"].values():
        assert 0.95 < row["r"] < 0.98
        assert 280 < row["s"] < 370
        assert (
            row["after"]["type"] < row["before"]["type"] == pytest.approx(row["s"] / 100, rel=0.01)
        )
    best_scores = results["table_1"]["26"]
    rejected = results["rejected"]["26"]
    assert len(rejected) == best_scores["before"]["spectra"] - best_scores["after"]["spectra"] > 0
    page = (tmp_path / "report.html").read_text()
    assert all(star["name"] in page for star in rejected)
    assert len(list(tmp_path.glob("*.png"))) == page.count("<img") == 5 < len(progress_messages)


def test_prediction_is_the_nearest_training_spectrum_of_another_star():
    train, test, _ = prepare((), ())
    assert not set(train.star) & set(test.star)
    assert np.vstack([train.flux, test.flux]).max(axis=1) == pytest.approx(1)
    nearest_rows = [np.linalg.norm(train.flux - flux, axis=1).argmin() for flux in test.flux]
    assert np.array_equal(classify(train, test, None).chosen.flux, train.flux[nearest_rows])


def test_errors_match_the_published_table_3():
    test = make_library("F1", "K1V", "O8V", "G2V", "G2V")
    chosen = make_library("G3V", "G0I", "B8III", "G2V", "G3III")
    match = Match(test, chosen, sigma=1)
    assert [star["error"] for star in rejected_spectra(match)] == [-1200, 1108, -996]
    after_rejection = scores(match)["after"]
    assert after_rejection == pytest.approx(
        {"spectra": 2, "type": 0.5**0.5, "luminosity": 8**0.5, "known_classes": 2**0.5}
    )


def test_short_normalized_library_with_cosmic_rays_makes_both_sets_line_only():
    stars = load_bundled_library("miles").select(slice(0, None, 6))
    is_blue = stars.wavelength < 5690
    flux = remove_continuum(stars.wavelength, stars.flux)[:, is_blue]
    flux[::2, 1500] += 3
    test = Library(stars.wavelength[is_blue], flux, stars.name, stars.sptype, fwhm=2.5)
    results = bazarghan.run_study(test=[test]).results
    assert results["data"]["line_only"]
    assert results["data"]["range"].tolist() == [4000, 5690]
    assert results["table_1"]["26"]["r"] > 0.925


def test_table_1_accepts_custom_component_counts(tmp_path):
    results = reproduce("bazarghan-2008", tmp_path, only="table-1", networks=["2", "100"])
    rows = results["table_1"]
    assert list(rows) == ["2", "100", "full"]
    assert rows["2"]["r"] < rows["100"]["r"] == pytest.approx(rows["full"]["r"], abs=0.005)
    page = (tmp_path / "report.html").read_text()
    assert (page.count("<table"), page.count("<img")) == (1, 0)


@pytest.mark.parametrize("network", ["500", "25:5:1"])
def test_invalid_component_count_raises_input_error(network, tmp_path):
    with pytest.raises(InputError, match="or 1 to 185 components"):
        reproduce("bazarghan-2008", tmp_path, only="figure-2", networks=network)
