"""Figures 1 to 17 of Bailer-Jones et al. (1998), and our Figure 18, all from the first split."""

from functools import partial

import numpy as np

from ... import plots
from ...learn.arrays import FloatArray
from ..report import FigureFactory, FigureSpec
from . import compression, differences, relevance
from .context import ReportContext
from .experiments import CLASS_NETWORK, ONE_LAYER_NETWORK
from .luminosity import CLASSES
from .spectral_type import MAX_HIDDEN_SIZE, FittedCommittee


def build_figure_1(context: ReportContext) -> FigureSpec:
    """Build Figure 1: the distribution of spectral types."""
    split = context.trial.set_b
    spt = np.concatenate([split.train.spt, split.test.spt])
    classes = np.concatenate([split.train.luminosity, split.test.luminosity])
    create_figure = partial(plots.plot_type_distribution, spt, classes)
    caption = "Spectral types in data set B, for each luminosity class."
    return _create_spec(1, caption, differences.compare_figure_1(context), create_figure)


def build_figure_2(context: ReportContext) -> FigureSpec:
    """Build Figure 2: the mean spectrum."""
    caption = f"The mean {context.spectrum_format} spectrum of the training half."
    create_figure = partial(plots.plot_spectra, context.wavelength, context.pca.mean_)
    return _create_spec(2, caption, differences.compare_figure_2(context), create_figure)


def build_figure_3(context: ReportContext) -> FigureSpec:
    """Build Figure 3: the eigenspectra."""
    caption = "The first ten principal components, each with its fraction of the variance."
    create_figure = partial(plots.plot_eigenspectra, context.wavelength, context.pca)
    return _create_spec(3, caption, differences.compare_figure_3(context), create_figure)


def build_figure_4(context: ReportContext) -> FigureSpec:
    """Build Figure 4: the admixture coefficients against spectral type."""
    split = context.trial.set_a
    spt = np.concatenate([split.train.spt, split.test.spt])
    coefficients = np.concatenate(split.compute_inputs(context.spectrum_format, 10))
    caption = f"The first ten admixture coefficients of data set A, {context.spectrum_format}."
    create_figure = partial(plots.plot_admixture, spt, coefficients)
    return _create_spec(
        4, caption, differences.compare_figure_4(context, spt, coefficients), create_figure
    )


def build_figure_5(context: ReportContext) -> FigureSpec:
    """Build Figure 5: the reconstruction quality R against the number of components n."""
    caption = "The reconstruction quality R, and its derivative."
    create_figure = partial(plots.plot_reconstruction_quality, context.pca)
    return _create_spec(5, caption, differences.compare_figure_5(context), create_figure)


def build_figure_6(context: ReportContext) -> FigureSpec:
    """Build Figure 6: the distribution of the reconstruction error E."""
    caption = "Reconstruction errors in the test half."
    test_flux = context.trial.set_a.get_spectra(context.spectrum_format).test
    component_counts = (compression.RETAINED_COMPONENT_COUNT, len(context.pca.components_))
    create_figure = partial(
        plots.plot_reconstruction_errors, context.pca, test_flux, component_counts
    )
    return _create_spec(6, caption, differences.compare_figure_6(context), create_figure)


def build_figure_7(context: ReportContext) -> FigureSpec:
    """Build Figure 7: an M star reconstructed from increasing numbers of components."""
    label, flux = compression.find_nearest_star(context.trial.set_a, compression.SPT_M3_4)
    component_counts = (1, 2, 3, 4, 5, 6, 7, 10, 25)
    caption = "The test star nearest to M3/4, reconstructed from more and more components."
    create_figure = partial(
        plots.plot_build_up, context.wavelength, context.pca, flux, component_counts
    )
    return _create_spec(
        7, caption, differences.compare_figure_7(context, flux), create_figure, suptitle=label
    )


def build_figure_8(context: ReportContext) -> FigureSpec:
    """Build Figure 8: the reconstruction of a noisy spectrum."""
    label, flux = compression.find_nearest_star(context.trial.set_a, compression.SPT_G3)
    noisy_flux = compression.with_noise(flux)
    retained_fraction = context.results["filtering"]["noise_left"]
    caption = f"A faint star. The reconstruction retains {retained_fraction:.0%} of the noise rms."
    create_figure = partial(
        plots.plot_filtering,
        context.wavelength,
        context.pca,
        noisy_flux,
        marked_line=("Sr II", differences.SR_II_WAVELENGTH),
    )
    suptitle = f"{label}, with noise added (S/N {compression.FAINT_STAR_SNR})"
    return _create_spec(8, caption, differences.compare_figure_8(context), create_figure, suptitle)


def build_figure_9(context: ReportContext) -> FigureSpec:
    """Build Figure 9: the reconstruction of a spectrum with a dust speck."""
    label, flux = compression.find_nearest_star(context.trial.set_a, compression.SPT_F5)
    degraded_flux = compression.with_speck(flux)
    retained_fraction = context.results["filtering"]["speck_left"]
    caption = f"An artefact. The reconstruction retains {retained_fraction:.0%} of its rms."
    create_figure = partial(plots.plot_filtering, context.wavelength, context.pca, degraded_flux)
    suptitle = f"{label}, with a simulated dust speck added"
    return _create_spec(9, caption, differences.compare_figure_9(context), create_figure, suptitle)


def build_figure_10(context: ReportContext) -> FigureSpec:
    """Build Figure 10: the reconstruction of blank sky."""
    flux = compression.sky(len(context.wavelength))
    component_counts = (1, 5, 10, 25)
    caption = "Blank sky can be rejected by its large reconstruction error."
    create_figure = partial(
        plots.plot_build_up, context.wavelength, context.pca, flux, component_counts
    )
    return _create_spec(
        10,
        caption,
        differences.compare_figure_10(context),
        create_figure,
        suptitle="A simulated patch of sky",
    )


def build_figure_11(context: ReportContext) -> FigureSpec:
    """Build Figure 11: the predictions of a committee with one hidden layer."""
    return _build_prediction_figure(11, context.first_split_results["one_layer"])


def build_figure_12(context: ReportContext) -> FigureSpec:
    """Build Figure 12: the error against the number of components r."""
    network = context.trial.resolve_network(ONE_LAYER_NETWORK)
    _, _, name_suffix = str(network).partition(":")
    create_figure = _create_trend_factory(
        context.first_split_results["components"], "Components, r"
    )
    caption = f"Committees of r:{name_suffix} networks."
    return _create_spec(12, caption, differences.compare_figure_12(context), create_figure)


def build_figure_13(context: ReportContext) -> FigureSpec:
    """Build Figure 13: the error against the size q of the first hidden layer."""
    network = context.trial.resolve_network(ONE_LAYER_NETWORK)
    sizes = ":".join(map(str, [network.input_count, "q", *network.hidden_sizes[1:], 1]))
    caption = f"Single {sizes} {network.spectrum_format} networks."
    plotted_residuals = {
        q: residuals
        for q, residuals in context.first_split_results["hidden_nodes"].items()
        if q < MAX_HIDDEN_SIZE
    }
    create_figure = _create_trend_factory(plotted_residuals, "Hidden nodes, q", "--")
    return _create_spec(13, caption, differences.compare_figure_13(context), create_figure)


def build_figure_14(context: ReportContext) -> FigureSpec:
    """Build Figure 14: the predictions of the best committee."""
    return _build_prediction_figure(14, context.first_split_results["best"])


def build_figure_15(context: ReportContext) -> FigureSpec:
    """Build Figure 15: the learning curves of the best committee."""
    fitted: FittedCommittee = context.first_split_results["best"]
    caption = (
        f"The first members of the {fitted.name} committee: their learning curves, and their "
        "predictions for the test half."
    )
    test_set = (fitted.X, fitted.true)
    create_figure = partial(plots.plot_learning_curves, fitted.committee, test=test_set)
    return _create_spec(15, caption, differences.compare_figure_15(fitted), create_figure)


def build_figure_16(context: ReportContext) -> FigureSpec:
    """Build Figure 16: the external and internal errors against spectral type."""
    fitted: FittedCommittee = context.first_split_results["two_layers"]
    internal_error = fitted.committee.internal_error(fitted.X)
    caption = f"External and internal errors by type, for {fitted.name}."
    create_figure = partial(plots.plot_error_by_type, fitted.true, fitted.predicted, internal_error)
    return _create_spec(16, caption, differences.compare_figure_16(fitted), create_figure)


def build_figure_17(context: ReportContext) -> FigureSpec:
    """Build Figure 17: the distribution of the luminosity class probabilities."""
    class_index = context.trial.set_b.test.luminosity - CLASSES["III"]  # 0, 1 or 2
    probabilities = context.first_split_results["probabilities"]
    network = context.trial.resolve_network(CLASS_NETWORK)
    caption = f"The probabilities that the {network} committee assigns."
    create_figure = partial(
        plots.plot_class_probabilities, class_index, probabilities, list(CLASSES)
    )
    return _create_spec(17, caption, differences.compare_figure_17(context), create_figure)


def build_figure_18(context: ReportContext) -> FigureSpec:
    """Build Figure 18, which is not in the paper: the relevances and their convergence."""
    results = context.results["relevances"]
    status = "converged in" if results["converged"] else "did not converge in"
    caption = (
        "Not in the paper. The relevance 1/α of each line-only component to the luminosity class, "
        f"where α is the decay of its weights. The iteration {status} {results['rounds']} rounds; "
        f"it stops when no relevance changes by more than {relevance.TOLERANCE:.1%} of the "
        f"largest. A relevance of {1 / relevance.MAX_WEIGHT_DECAY:g} is the lower bound, at which "
        "an input is effectively pruned."
    )
    return FigureSpec(18, caption, partial(plots.plot_relevances, results["history"]))


def _create_spec(
    number: int, caption: str, comparison: str, create_figure: FigureFactory, suptitle: str = ""
) -> FigureSpec:
    """Create a FigureSpec whose caption ends with the `comparison` with the paper's figure."""
    return FigureSpec(number, f"{caption} {comparison}", create_figure, suptitle)


def _build_prediction_figure(number: int, fitted: FittedCommittee) -> FigureSpec:
    """Build a plot of predicted against catalogue types, with a histogram of the residuals."""
    caption = f"The committee of {fitted.name} networks."
    create_figure = partial(plots.plot_predictions, fitted.true, fitted.predicted)
    return _create_spec(number, caption, differences.compare_predictions(fitted), create_figure)


def _create_trend_factory(
    residuals_by_size: dict[int, FloatArray], xlabel: str, rms_linestyle: str = ":"
) -> FigureFactory:
    """Return a function that plots the error against a layer size, from residuals (stars,)."""
    sizes = list(residuals_by_size)
    residuals = list(residuals_by_size.values())
    return partial(plots.plot_error_trend, sizes, residuals, xlabel, rms_linestyle=rms_linestyle)
