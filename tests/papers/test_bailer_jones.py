"""The full study at reduced size, and its components against known values."""

import json
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from minispec import PCA, Committee, InputError, Library
from minispec.formats.batch import load_bundled_library
from minispec.papers import bailer_jones, reproduce
from minispec.papers.bailer_jones import data, differences, luminosity, parts, selection, verdicts
from minispec.papers.bailer_jones.published import BEST_NETWORK
from minispec.papers.report import FigureSpec, to_json_value
from minispec.spectra.continuum import remove_continuum

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("study") / "new"


@pytest.fixture(scope="module")
def results(output_directory):
    return reproduce("bailer-jones-1998", output_directory, quick=True)


@pytest.fixture(scope="module")
def prepared_data():
    return data.prepare((), (), bailer_jones.QUICK_BUDGET)


@pytest.fixture(scope="module")
def splits(prepared_data):
    return prepared_data[0]


def test_report_contains_every_figure_and_table(results, output_directory):
    page = (output_directory / "report.html").read_text()
    figure_names = [f"figure-{n:02}.png" for n in range(1, 19)]
    assert sorted(file.name for file in output_directory.iterdir()) == [
        *figure_names,
        "report.html",
        "results.json",
    ]
    assert all(f'src="{name}"' in page for name in figure_names)
    assert all(f"<b>Table {n}.</b>" in page for n in range(3, 8))
    assert f"{results['table_4'][BEST_NETWORK]['sigma_68']['mean']:.2f}\N{NBSP}±" in page
    assert json.loads((output_directory / "results.json").read_text()) == results


def test_weight_counts_match_the_published_values(results):
    weight_counts = [row["weights"] for row in results["table_4"].values()]
    assert weight_counts == [82, 136, 261, 166, 291, 4141, 82, 136, 261, 166, 291, 1326]
    assert results["probabilistic"]["weights"] == 51 * 5 + 6 * 5 + 6 * 57


def test_spectral_type_errors_are_about_one_subtype(results):
    for name, row in results["table_4"].items():
        assert 0.6 < row["sigma_68"]["mean"] < 1.5, name
        assert row["sigma_68"]["mean"] < row["sigma_rms"]["mean"] < 2.2, name
    assert results["sigmoid_outputs"]["sigma_68"]["mean"] < 1.6
    assert results["sigmoid_outputs"] != {
        key: results["table_4"]["25:5:5:1 line-only"][key] for key in ("sigma_68", "sigma_rms")
    }
    assert min(results["sigmoid_classes"]["percent"][k][k]["mean"] for k in (0, 2)) > 80
    assert results["two_outputs"]["type"]["sigma_68"]["mean"] < 1.6
    assert results["two_outputs"]["luminosity"]["sigma_68"]["mean"] < 0.6
    assert results["routes"]["test"]["sigma_68"]["mean"] < 1.3
    assert results["components"]["1"]["sigma_rms"] > 1.5 * results["components"]["25"]["sigma_rms"]


def test_committee_error_is_below_the_mean_member_error(results):
    mean_member_error = np.mean([member["sigma_rms"]["mean"] for member in results["table_5"]])
    assert results["table_4"][BEST_NETWORK]["sigma_rms"]["mean"] < mean_member_error


def test_recall_is_high_for_giants_and_dwarfs_and_low_for_subgiants(results):
    assert len(results["table_6"]) == 4
    for matrix in [*results["table_6"].values(), *results["remedies"].values()]:
        percent = np.array([[cell["mean"] for cell in row] for row in matrix["percent"]])
        assert percent.sum(axis=1) == pytest.approx(100)
        assert min(percent[0, 0], percent[2, 2]) > 80
        assert percent[1, 1] < 50
    assert results["verdicts"]["class IV fails"]["verdict"] == "holds"


def test_pca_reconstructs_stars_and_filters_noise_dust_and_sky(results):
    rows = results["table_3"]["rows"]
    filtering = results["filtering"]
    assert 99 < rows["25"][0] < rows["50"][0] < rows["820"][0] == pytest.approx(100)
    assert rows["2"][1] == pytest.approx(rows["2"][0] - rows["1"][0])
    assert rows["3"][2] == pytest.approx(rows["3"][1] - rows["2"][1])
    assert filtering["sky"] > 10 * filtering["stars_95_percent"]
    assert filtering["noise_left"] == pytest.approx((25 / 820) ** 0.5, abs=0.05)
    assert filtering["speck_left"] < 0.5


def test_excluded_and_retained_spectra_sum_to_the_total(results):
    counts = results["data"]
    excluded_count = sum(map(len, counts["left_out"].values()))
    assert counts["in_range"] == excluded_count + sum(counts["set_a"].values())
    all_stars_error = results["selections"]["none"]["sigma_rms"]["mean"]
    normal_stars_error = results["selections"]["bogus"]["sigma_rms"]["mean"]
    assert (
        all_stars_error
        > normal_stars_error
        == results["table_4"][BEST_NETWORK]["sigma_rms"]["mean"]
    )


def test_wavelength_grid_matches_table_1():
    bin_widths = np.diff(data.WAVELENGTH)
    assert data.WAVELENGTH[[0, 819]] == pytest.approx([3802, 5186])
    assert bin_widths[[0, -1]] == pytest.approx([1.05, 2.84], rel=0.03)


def test_halves_are_disjoint_by_star_and_pca_is_fitted_on_the_training_half(splits):
    for split in splits:
        assert not set(split.train.star) & set(split.test.star)
        assert abs(len(set(split.train.star)) - len(set(split.test.star))) <= 1
        for spectrum_format in split.formats:
            train, test = split.get_spectra(spectrum_format)
            assert np.vstack([train, test]).mean(axis=1) == pytest.approx(1)
            assert split.pca[spectrum_format].mean_ == pytest.approx(train.mean(axis=0))
    assert set(splits[0].train.star) != set(splits[1].train.star)


def test_abnormal_stars_are_listed_under_the_correct_reason(splits):
    stars = splits[0].train.select(slice(120))
    types = ["G2V", "A0Vp", "G0III+A3", "K0III:", *["B9Vn"] * 116]
    flux = stars.flux.copy()
    flux[5] *= np.random.default_rng(0).uniform(0.5, 1.5, 820)
    library = Library(stars.wavelength, flux, stars.name, types, feh=[-2] + [0] * 119)
    abnormal = selection.find_abnormal_stars(library)
    assert abnormal["metal-poor"].tolist() == library.star[[0]].tolist()
    assert abnormal["peculiar"].tolist() == library.star[[1, 2, 3]].tolist()
    assert library.star[5] in abnormal["bogus"]
    assert len(abnormal["bogus"]) <= 3


def test_small_normalized_library_runs_only_the_line_only_networks(monkeypatch):
    miles = load_bundled_library("miles")
    stars = miles.select(np.isin(miles.luminosity, (3, 5)) & (miles.feh > -0.5))
    stars = stars.select(slice(0, None, 4))
    line_flux = remove_continuum(stars.wavelength, stars.flux)
    normalized = Library(stars.wavelength, line_flux, None, stars.sptype)
    monkeypatch.setattr(
        bailer_jones, "QUICK_BUDGET", data.TrainingBudget(splits=2, members=2, iterations=80)
    )
    results = bailer_jones.run_study([normalized], quick=True).results
    assert [row["weights"] for row in results["table_4"].values()] == [82, 136, 261, 166, 291, 1326]
    assert results["table_4"][BEST_NETWORK]["sigma_68"]["mean"] < 2.5
    assert results["verdicts"]["line-only is no worse"]["verdict"] == "not tested"
    assert results["verdicts"]["class IV fails"]["verdict"] == "not tested"


def test_relevance_determination_converges_and_prunes_most_components(results):
    relevances = results["relevances"]
    assert results["remedies"]["relevance determination"]["converged"]["mean"] == 1
    assert np.shape(relevances["history"]) == (relevances["rounds"] + 1, 50)
    assert np.median(relevances["history"][-1]) < 0.05 * max(relevances["history"][-1])


def test_unconverged_relevance_determination_is_reported(cached_prepare, monkeypatch):
    monkeypatch.setattr(luminosity, "MAX_RELEVANCE_ROUNDS", 2)
    [figure] = bailer_jones.run_study(quick=True, only=["figure-18"]).sections["Results"]
    assert "did not converge in 2 rounds" in figure.caption


@pytest.mark.parametrize(("converged", "expected"), [(1.0, "does not hold"), (0.0, "not resolved")])
def test_relevance_verdict_requires_convergence_on_every_split(converged, expected, monkeypatch):
    name = "relevance determination helps class IV"
    monkeypatch.setattr(verdicts, "CLAIMS", {name: verdicts.CLAIMS[name]})
    split_results = [
        {
            "table_6": {"50:5:5:3 line-only": {"percent": 30 * np.eye(3)}},
            "remedies": {"relevance determination": {"percent": np.eye(3), "converged": value}},
        }
        for value in (1.0, converged)
    ]
    assert verdicts.evaluate_claims(split_results)[name]["verdict"] == expected


def test_baselines_use_the_committee_of_table_4_and_are_worse_with_noise(results):
    assert list(results["type_baselines"]) == ["25:5:5:1 line+continuum", BEST_NETWORK]
    for network, scores in results["type_baselines"].items():
        full_snr = scores["full S/N"]
        assert full_snr["committee"]["sigma_68"] == results["table_4"][network]["sigma_68"]
        assert {"least squares", "nearest neighbour", "PNN"} < full_snr.keys()
        assert all(0.6 < errors["sigma_rms"]["mean"] < 2.2 for errors in full_snr.values())
        noisy_error = scores["S/N 5"]["least squares"]["sigma_rms"]["mean"]
        assert noisy_error > full_snr["least squares"]["sigma_rms"]["mean"]
    for scores in results["class_baselines"].values():
        for method, full_snr in scores["full S/N"].items():
            assert full_snr["accuracy"]["mean"] > max(
                70, scores["S/N 5"][method]["accuracy"]["mean"]
            )


def test_every_caption_compares_its_figure_with_the_paper(results, output_directory):
    captions = re.findall(r'alt="([^"]*)"', (output_directory / "report.html").read_text())
    assert len(captions) == 18
    assert all("paper" in caption for caption in captions)


def test_tio_component_is_the_one_with_a_step_at_the_band_head():
    components = np.zeros((10, 820))
    components[0] = np.linspace(-1, 1, 820)
    components[4] = -0.5 * (data.WAVELENGTH > 4954)
    context = SimpleNamespace(
        wavelength=data.WAVELENGTH, pca=SimpleNamespace(components_=components)
    )
    assert "component 5 " in differences._describe_tio_component(context)
    context.wavelength = data.WAVELENGTH - 500
    assert "do not cover" in differences._describe_tio_component(context)


@pytest.mark.parametrize(("variant", "seed"), [("line-only", 0), ("line+continuum", 1)])
def test_load_dataset_returns_the_data_of_the_study(variant, seed, prepared_data):
    splits, abnormal_stars, _ = prepared_data
    expected = splits[seed].select_set_a(abnormal_stars)
    dataset = bailer_jones.load_dataset(variant, seed)
    assert np.array_equal(dataset.wavelength, data.WAVELENGTH)
    for half in ("train", "test"):
        library = getattr(expected, half)
        spectra = getattr(expected.get_spectra(variant), half)
        assert np.array_equal(getattr(dataset, f"X_{half}"), spectra)
        assert np.array_equal(getattr(dataset, f"y_{half}"), library.spt)
        assert np.array_equal(getattr(dataset, f"luminosity_{half}"), library.luminosity)
        assert np.array_equal(getattr(dataset, f"star_{half}"), library.star)


@pytest.mark.parametrize(
    ("variant", "seed", "message"),
    [
        ("lines", 0, "variant .* got 'lines'"),
        ("line-only", -1, "seed .* got -1"),
        ("line-only", 0.5, "seed .* got 0.5"),
    ],
)
def test_load_dataset_rejects_invalid_arguments(variant, seed, message):
    with pytest.raises(InputError, match=message):
        bailer_jones.load_dataset(variant, seed)


@pytest.mark.parametrize(
    ("margins", "expected_if_better", "expected_if_no_worse"),
    [
        ([0.9, 1.0, 1.1], "holds", "holds"),
        ([-0.5, 0.5, 1.5], "not resolved", "holds (a tie)"),
        ([-0.9, -1.0, -1.1], "does not hold", "does not hold"),
        ([np.nan, np.nan, 1.0], "not tested", "not tested"),
    ],
)
def test_verdict_compares_the_mean_margin_with_its_standard_deviation(
    margins, expected_if_better, expected_if_no_worse
):
    margin = verdicts.summarize_splits(margins)
    assert verdicts.judge(margin, tie_holds=False) == expected_if_better
    assert verdicts.judge(margin, tie_holds=True) == expected_if_no_worse


def test_margins_of_the_published_table_4_match_known_values(results):
    scores = {"table_4": results["published"]["table_4"]}
    margins = [claim.margin(scores) for claim in list(verdicts.CLAIMS.values())[:3]]
    expected = [(-4 + 2 - 1 + 4) / 400, (25 + 19 + 22 + 17) / 400, (2 + 7 + 4 + 4 + 2) / 500]
    assert margins == pytest.approx(expected)


@pytest.fixture
def cached_prepare(monkeypatch, prepared_data):
    monkeypatch.setattr(bailer_jones, "prepare", lambda *_: prepared_data)


def reproduce_parts(output_directory, only, **options):
    return reproduce("bailer-jones-1998", output_directory, quick=True, only=only, **options)


@pytest.mark.parametrize("name", parts.PARTS)
def test_single_part_has_the_same_results_as_the_full_study(name, results, cached_prepare):
    report = bailer_jones.run_study(quick=True, only=[name])
    [block] = report.sections["Results"]
    title = f"Figure {block.number}" if isinstance(block, FigureSpec) else block.title
    assert title.lower() == name.replace("-", " ")
    result_keys = report.results.keys() - {"paper", "data", "effort", "published", "settings"}
    assert result_keys <= set(parts.PARTS[name].experiments)
    for key in result_keys:
        assert to_json_value(report.results[key]) == results[key]


def test_process_pool_gives_the_same_results_and_only_the_requested_files(results, tmp_path):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        part_results = reproduce_parts(tmp_path, ["table-5", "figure-15"], executor=executor)
    assert part_results["table_5"] == results["table_5"]
    assert part_results["only"] == ["table-5", "figure-15"]
    files = sorted(file.name for file in tmp_path.iterdir())
    assert files == ["figure-15.png", "report.html", "results.json"]


def test_run_with_only_does_not_overwrite_a_full_study(results, output_directory):
    with pytest.raises(InputError, match="contains a full study"):
        reproduce_parts(output_directory, "table-3")
    assert json.loads((output_directory / "results.json").read_text()) == results


def test_table_accepts_custom_networks_and_settings(results, tmp_path, cached_prepare):
    networks = ["100:5:5:1", "10:1 line-only", BEST_NETWORK]
    table = reproduce_parts(tmp_path, "table-4", networks=networks)["table_4"]
    assert {name: row["weights"] for name, row in table.items()} == {
        "100:5:5:1 line+continuum": 541,
        "100:5:5:1 line-only": 541,
        "10:1 line-only": 11,
        BEST_NETWORK: 166,
    }
    assert table[BEST_NETWORK] == results["table_4"][BEST_NETWORK]
    assert "<td>100:5:5:1</td>" in (tmp_path / "report.html").read_text()

    settings = {"optimizer": "rprop"}
    rprop_results = reproduce_parts(tmp_path, "table-4", networks=BEST_NETWORK, settings=settings)
    rprop_table = rprop_results["table_4"]
    assert rprop_table[BEST_NETWORK] != table[BEST_NETWORK]
    assert rprop_table[BEST_NETWORK]["sigma_68"]["mean"] < 1.3
    assert "optimizer = rprop" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", [name for name, part in parts.PARTS.items() if part.output_count])
def test_every_part_that_trains_uses_the_custom_network(name, cached_prepare, monkeypatch):
    recorded_sizes = []
    original_fit = Committee.fit

    def fit_and_record_sizes(committee, *args, **kwargs):
        original_fit(committee, *args, **kwargs)
        recorded_sizes.append(committee.network_.sizes)
        return committee

    monkeypatch.setattr(Committee, "fit", fit_and_record_sizes)
    output_count = parts.PARTS[name].output_count
    bailer_jones.run_study(quick=True, only=[name], networks=[f"3:7:2:{output_count}"])
    assert (3, 7, 2, output_count) in recorded_sizes
    assert {sizes[2:] for sizes in recorded_sizes} == {(2, output_count)}


def test_input_count_above_50_fits_that_many_components(splits):
    train, _ = splits[0].get_spectra("line-only")
    X, _ = splits[0].compute_inputs("line-only", 100)
    assert X.var(axis=0, ddof=1) == pytest.approx(PCA(100).fit(train).eigenvalues_)
    with pytest.raises(InputError, match="input count must be at most .* got 500"):
        splits[0].compute_inputs("line-only", 500)


@pytest.mark.parametrize(
    ("only", "options", "message"),
    [
        ("table-9", {}, "choose table-3, table-4"),
        ("table-4", {"networks": "500:5:1"}, "input count must be at most .* got 500"),
        ("table-4", {"networks": "25:5:3"}, "must have 1 output"),
        ("table-4", {"networks": "25:0:1"}, "named like"),
        ("table-4", {"networks": "25:5:1 lines"}, "format must be .* for these spectra"),
        ("table-5", {"networks": ["25:5:1", "25:6:1"]}, "must have one entry"),
        ("table-3", {"networks": "25:5:1"}, "a part that trains"),
        ((), {"settings": {"activation": "relu"}}, "a part that trains"),
        ("table-4", {"settings": {"activation": "elu"}}, "activation"),
        ("table-4", {"settings": {"colour": "red"}}, "colour"),
        ("table-4", {"settings": {"gain": "0.1"}}, "invalid settings"),
        ("table-4", {"settings": {"hidden": (9,)}}, "must not contain hidden"),
    ],
)
def test_invalid_part_options_raise_input_error(only, options, message, tmp_path, cached_prepare):
    with pytest.raises(InputError, match=message):
        reproduce_parts(tmp_path, only, **options)
    assert not list(tmp_path.iterdir())
