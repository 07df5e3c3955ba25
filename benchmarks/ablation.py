"""Ablation study of the classifier: python -m benchmarks.ablation DIRECTORY

Each mechanism is disabled in turn, and the stars are classified again: JHC and Indo-US unmodified,
and Indo-US under every condition and defect. A model is retrained for each augmentation, with a
third of the bundled model's copies. DIRECTORY is as for benchmarks.defects, with libraries/jhc.npz.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minispec.classifier.config import DEFAULT_CONFIG
from minispec.classifier.model import load_bundle
from minispec.classifier.options import Options
from minispec.classifier.pipeline import classify_chunk
from minispec.classifier.training.bundle import build_bundle, read_training_libraries

from .conditions import CONDITIONS, NARROW_RANGES
from .datasets import load_library, parse_directory
from .defects import load_normal_stars
from .mixtures import add_solar_light
from .scoring import Evaluation, print_heading, print_row
from .simulation import Condition, simulate_observation
from .spectrographs import DEFECTS, make_blue_cutoff_defect, make_ripple_defect

UNREACHABLE = 1e6  # as a penalty or a threshold

SIMULATED_CONDITIONS = (
    Condition(5446, 7400, 4.7, 100, ("filter edge",)),
    Condition(3774, 4198, 1.9, 100, ("interpolated line",)),
    Condition(5639, 6216, 2.4, 100, ("interstellar lines",)),
    Condition(4000, 6900, 6, 100, ("nebular lines",)),
    Condition(3800, 5000, 3, 100, ("scattered light",)),
)

override = DEFAULT_CONFIG.override
MEASUREMENT_ABLATIONS = {
    "a resolution that changes along the spectrum": override(
        "template_fit", fwhm_change_penalty=UNREACHABLE
    ),
    "the mean of three templates": override("template_fit", candidate_count=1),
    "a running mean after the median": override("continuum", background_sigma=1000.0),
    "noise measured over half a FWHM": override("noise", min_correlated_fwhm=UNREACHABLE),
    "a linear or quadratic wavelength error": override("radial_velocity", warp_penalty=1.0),
    "masking spikes and emission": override("spikes", min_height=UNREACHABLE),
    "masking an edge of the response": override("response_edge", min_sigmas=UNREACHABLE),
    "masking nebular and interstellar lines": override("nuisance_lines", min_height=UNREACHABLE),
    "masking interpolated runs": override("rebinning", max_interpolated_curvature=-1.0),
    "a second component": override(
        "two_components", min_screening_gain=UNREACHABLE, unconfirmed_spt_error=0.0
    ),
    "the error of an unconfirmed secondary": override("two_components", unconfirmed_spt_error=0.0),
    "the PNN's weight in the type": override("pnn", weight=0.0),
    "errors that grow with the misfit": override("systematic_errors", misfit_scale=UNREACHABLE),
    "the scatter between peculiar lines": override("normal_star_fit", scatter_margin=0.0),
    "no peculiar line near an edge": override("normal_star_fit", wide_gap_size=10_000).override(
        "peculiarity", min_gap_size=10_000
    ),
}
AUGMENTATION_ABLATIONS = {
    "Be and Me stars": override("augmentation_rates", emission=0),
    "interstellar lines": override("augmentation_rates", interstellar=0),
    "nebular lines": override("augmentation_rates", nebular=0),
    "scattered light": override("augmentation_rates", scattered_light=0),
    "gaps over main lines": override("augmentation_rates", gap=0),
    "sharpening": override("augmentation_rates", sharpening=0),
    "coarse spectrographs": override("augmentation_rates", low_resolution=0),
    "low S/N": override("augmentation_rates", low_snr=0),
    "response errors": override("augmentation_rates", response_error=0),
    "rectification": override("augmentation_rates", rectification=0),
}


class Metric(NamedTuple):
    """A statistic that is better when lower."""

    compute: Callable[[Evaluation], float]
    scale: float  # a notable change, by which different metrics are compared
    format_spec: str


METRICS = {
    "MAE": Metric(lambda e: np.mean(np.abs(e.residual[e.has_residual])), 0.03, ".2f"),
    "outside the error bar": Metric(lambda e: 1 - e.coverage, 0.03, ".0%"),
    "white dwarf or subdwarf": Metric(lambda e: e.compact.mean(), 0.002, ".1%"),
    "wrong class": Metric(lambda e: e.wrong_class.mean(), 0.01, ".1%"),
    "withheld": Metric(lambda e: e.withheld.mean(), 0.01, ".1%"),
    "peculiar": Metric(lambda e: e.peculiar.mean(), 0.01, ".1%"),
    "`poor_fit`": Metric(lambda e: e.poor_fit.mean(), 0.02, ".1%"),
}


def make_test_sets(directory):
    """Return the libraries to classify, by name: Indo-US, JHC, and each degradation of Indo-US."""
    stars = load_normal_stars(directory)
    jhc = load_library(directory, "jhc")
    degradations = {
        **CONDITIONS,
        "6463-6700 Å only": NARROW_RANGES["6463-6700 Å only"],
        **DEFECTS,
        "from 3920 Å": make_blue_cutoff_defect(3920),
        "ripples of 2% at 30 Å": make_ripple_defect(0.02, 30, 30),
    }
    test_sets = {"Indo-US": stars, "JHC": jhc.select(np.isfinite(jhc.spt))}
    for name, degrade_spectra in degradations.items():
        test_sets[name] = degrade_spectra(stars, np.random.default_rng(0))
    test_sets["30% moonlight"] = add_solar_light(stars, 0.3)
    for condition in SIMULATED_CONDITIONS:
        test_sets[str(condition)] = simulate_observation(stars, condition)
    return test_sets


def compute_scores(test_sets, bundle, config):
    """Return each metric on each test set, by (test set name, metric name)."""
    scores = {}
    for set_name, library in test_sets.items():
        evaluation = Evaluation(classify_chunk(library, Options(config=config), bundle), library)
        for metric_name, metric in METRICS.items():
            scores[set_name, metric_name] = metric.compute(evaluation)
    return scores


def print_scores(label, scores, baseline):
    """Print the mean absolute errors in `scores`, and the largest regression from `baseline`."""

    def compute_regression(key):
        _, metric_name = key
        return (scores[key] - baseline[key]) / METRICS[metric_name].scale

    worst = max(scores, key=compute_regression)
    set_name, metric_name = worst
    spec = METRICS[metric_name].format_spec
    regression = f"{set_name}: {metric_name} {baseline[worst]:{spec}} → {scores[worst]:{spec}}"
    errors = {name: value for (name, metric), value in scores.items() if metric == "MAE"}
    degraded_errors = [error for name, error in errors.items() if name not in ("Indo-US", "JHC")]
    cells = [f"{cell:.3f}" for cell in (errors["Indo-US"], errors["JHC"], np.mean(degraded_errors))]
    print_row(label, *cells, regression if compute_regression(worst) > 0 else "")


def print_ablation_table(title, ablations, get_bundle, test_sets):
    """Print a row for each configuration in `ablations`. `get_bundle` takes a configuration."""
    print_heading(title, "MAE: Indo-US", "JHC", "degraded", "largest regression")
    baseline = compute_scores(test_sets, get_bundle(DEFAULT_CONFIG), DEFAULT_CONFIG)
    print_scores("nothing", baseline, baseline)
    for label, config in ablations.items():
        print_scores(label, compute_scores(test_sets, get_bundle(config), config), baseline)
    print()


def train_bundle(config):
    return build_bundle(read_training_libraries(), config, copy_factor=1)


def main(argv=None):
    test_sets = make_test_sets(parse_directory(argv, __doc__))
    print_ablation_table(
        "Measured without", MEASUREMENT_ABLATIONS, lambda _: load_bundle(), test_sets
    )
    print_ablation_table("Trained without", AUGMENTATION_ABLATIONS, train_bundle, test_sets)


if __name__ == "__main__":
    main()
