"""For each figure, how ours compares with the paper's caption and text, and why it differs.

Every number of ours is computed, so that the text is also true of other libraries and networks.
The paper's spectra are not available, so a cause that depends on them is marked as probable.
"""

import numpy as np

from ...learn.arrays import FloatArray
from ...learn.metrics import correlation, sigma_68, sigma_68_error, sigma_rms
from . import compression
from .baselines import predict_least_squares
from .context import ReportContext
from .experiments import ONE_LAYER_NETWORK
from .luminosity import CLASSES, SENSITIVE_LINES
from .published import LINE_ONLY, TABLE_4
from .spectral_type import MAX_HIDDEN_SIZE, SINGLE_NETWORK_GAIN, FittedCommittee

SR_II_WAVELENGTH = SENSITIVE_LINES["Sr II 4078"]
TIO_BAND_HEAD = 4954  # Å
TIO_WINDOW = 30  # Å, on each side of the band head


def compare_figure_1(context: ReportContext) -> str:
    """Compare the sizes of the samples."""
    split = context.trial.set_b
    classes = np.concatenate([split.train.luminosity, split.test.luminosity])
    return (
        f"The paper has 4795 spectra from a survey, with 1.6 dwarfs per giant. We have "
        f"{len(classes)} from spectral libraries: {_format_class_counts(classes)}."
    )


def compare_figure_2(context: ReportContext) -> str:
    """Compare the stars and the calibration of the mean spectrum."""
    return (
        "The paper's mean and components are of all of data set A. We fit them on the training "
        "half, so that no test spectrum affects the inputs. Its spectra are scans of IIaO plates "
        "and include their response; ours do not, so the continuum has another shape."
    )


def compare_figure_3(context: ReportContext) -> str:
    """Compare the variance of the first component, and the component with the TiO bands."""
    return (
        f"The first component has {context.pca.reconstruction_quality()[0]:.0f}% of the variance "
        f"(paper: 71%). {_describe_tio_component(context)} Components are ordered by variance, "
        "which depends on the sample and its noise: the paper expects other spectra to give "
        "different ones (section 5.1)."
    )


def compare_figure_4(context: ReportContext, spt: FloatArray, coefficients: FloatArray) -> str:
    """Compare the strongest correlation of `coefficients` (stars, 10) with `spt` (stars,)."""
    correlations = np.abs([correlation(spt, column) for column in coefficients.T])
    text = (
        "In the paper, no coefficient correlates strongly with type over the full range. Here "
        f"coefficient {correlations.argmax() + 1} has |r| = {correlations.max():.2f}."
    )
    if context.spectrum_format != LINE_ONLY:
        text += (
            " The slope of a flux-calibrated continuum measures temperature. The paper's continua "
            "are contaminated by reddening and a non-linear plate response (section 6), which "
            "probably hides that."
        )
    return (
        f"{text} The paper attributes the trend of coefficient 7 in M stars to TiO. "
        f"{_describe_tio_component(context)}"
    )


def compare_figure_5(context: ReportContext) -> str:
    """Compare the plateau of dR/dn, and R at 25 components."""
    table = context.results["table_3"]
    quality, *_ = table["rows"][compression.RETAINED_COMPONENT_COUNT]
    return (
        f"dR/dn levels off at n = {table['levels_off']} (paper: about 25), and 25 components keep "
        f"{quality:.1f}% of the variance (paper: 95.8%). The remainder is mostly noise, so it "
        "is smaller at a higher S/N. The logarithmic axis shows the slow decrease that remains."
    )


def compare_figure_6(context: ReportContext) -> str:
    """Compare the 95th percentile of the reconstruction error."""
    return (
        "With 25 components, 95% of the errors are under "
        f"{context.results['filtering']['stars_95_percent']:.1f}% (paper: 4.6%): E is mostly the "
        "noise that reconstruction removes. The paper's spectra are those that define its "
        "components; ours are held out."
    )


def compare_figure_7(context: ReportContext, flux: FloatArray) -> str:
    """Compare the component that most improves the reconstruction of `flux` (bins,)."""
    errors = [context.pca.reconstruction_error(flux[None], count)[0] for count in range(1, 11)]
    component = np.diff(errors).argmin() + 2  # the first difference is due to component 2
    return (
        "The paper shows HD 14002, whose E drops when component 7 is added. Here the largest drop "
        f"is at component {component}. {_describe_tio_component(context)}"
    )


def compare_figure_8(context: ReportContext) -> str:
    """State the paper's star and error, and the line that the arrow marks."""
    if context.wavelength[0] <= SR_II_WAVELENGTH <= context.wavelength[-1]:
        arrow = f"Its arrow marks a Sr II line, which we take to be {SR_II_WAVELENGTH:.0f} Å."
    else:
        arrow = "Its arrow marks Sr II, which is outside the range of these spectra."
    return (
        "The paper shows HD 219795, one of its faintest stars, with E = 4.26%. We have no plate "
        f"scans, so the noise is simulated. {arrow}"
    )


def compare_figure_9(context: ReportContext) -> str:
    """State the paper's star and error."""
    return (
        "The paper shows HD 3391, with real dust and E = 5.30%, which includes the noise of a "
        "faint star. Our speck is simulated, and no noise is added."
    )


def compare_figure_10(context: ReportContext) -> str:
    """Compare the reconstruction error of sky."""
    return (
        f"With 25 components, E = {context.results['filtering']['sky']:.0f}% (paper: 28%, for real "
        "sky). We chose the simulated noise level, so this does not test the paper's value."
    )


def compare_predictions(fitted: FittedCommittee) -> str:
    """Compare the errors of Figure 11 or 14."""
    if fitted.name not in TABLE_4:
        return "The paper does not have this network."
    published_row = TABLE_4[fitted.name]
    return (
        f"σ68 = {sigma_68(fitted.residuals):.2f} ± {sigma_68_error(fitted.residuals):.2f} (paper: "
        f"{published_row.sigma_68}), and σ_rms = {sigma_rms(fitted.residuals):.2f} (paper: "
        f"{published_row.sigma_rms}). This is one split, of {len(fitted.true)} test spectra with "
        "types from several sources; the paper has about 2500 plate scans, typed by one person. "
        "Table 4 gives the variation between splits."
    )


def compare_figure_12(context: ReportContext) -> str:
    """Compare the number of components beyond which the error is constant."""
    residuals = context.first_split_results["components"]
    best_residuals = min(residuals.values(), key=sigma_68)
    threshold = sigma_68(best_residuals) + 3 * sigma_68_error(best_residuals)
    sufficient_count = min(r for r, sample in residuals.items() if sigma_68(sample) <= threshold)
    return (
        "The paper's error drops significantly up to r ≈ 25. Ours is within 3ε of its minimum at "
        f"r = {sufficient_count}. As in the paper, the error follows R (Figure 5), which sets how "
        "early it levels off. A smaller test set also has a larger ε: "
        f"{sigma_68_error(best_residuals):.3f} (paper: 0.015)."
    )


def compare_figure_13(context: ReportContext) -> str:
    """Compare the drop from q = 1 to 2, and explain it by the error of a linear model."""
    split = context.trial.set_a
    network = context.trial.resolve_network(ONE_LAYER_NETWORK)
    X_train, X_test = split.compute_inputs(network.spectrum_format, network.input_count)
    linear_residuals = predict_least_squares(X_train, split.train.spt, X_test) - split.test.spt
    residuals = context.first_split_results["hidden_nodes"]
    drop = sigma_68(residuals[1]) - sigma_68(residuals[2])
    significant_difference = 3 * sigma_68_error(residuals[1])
    significance = "a" if drop > significant_difference else "no"
    finding = f"So ours has {significance} significant drop."
    if sigma_68(linear_residuals) < min(map(sigma_68, residuals.values())) + significant_difference:
        finding += (
            " No q is significantly better than least squares: the type is nearly linear in these "
            "components. On the paper's plates, whose response is non-linear, it probably is not."
        )
    return (
        "The paper's σ68 drops sharply from q = 1 to 2, because one node is only a linear "
        f"discriminant, and improves up to q ≈ 7. Here least squares gives σ68 = "
        f"{sigma_68(linear_residuals):.2f}, q = 1 gives {sigma_68(residuals[1]):.2f}, and q = 2 "
        f"gives {sigma_68(residuals[2]):.2f}. {finding} q = {MAX_HIDDEN_SIZE} gives "
        f"{sigma_68(residuals[MAX_HIDDEN_SIZE]):.2f} (paper: 1.00). With {len(split.test)} test "
        "spectra, a single outlier can dominate σ_rms. The study's gain is limited to "
        f"{SINGLE_NETWORK_GAIN} here, because the narrowest networks oscillate at that of Table 4."
    )


def compare_figure_15(fitted: FittedCommittee) -> str:
    """Compare the speed of learning, and state what the right-hand panels are assumed to show."""
    error = np.nanmean(fitted.committee.train_error_, axis=1)  # (iterations,)
    threshold = error.min() + 0.1 * (error[0] - error.min())
    iteration = np.argmax(error <= threshold) + 1
    return (
        "The paper's caption describes only its left-hand panels. Its text says that the figure "
        "shows the reproducibility of the results, so we infer the right-hand ones. Most of its "
        "training takes place in the first few iterations. Ours makes 90% of its decrease in "
        f"{iteration} iterations, which depends on the gain and the number of weight updates per "
        "iteration (one here). The paper gives neither."
    )


def compare_figure_16(fitted: FittedCommittee) -> str:
    """Compare the significance of the differences between types, and the internal error."""
    internal_error = fitted.committee.internal_error(fitted.X).mean()
    return (
        "The paper's σ68 varies significantly, and is highest where training spectra are few. It "
        f"has about 2500 test spectra and we have {len(fitted.true)}, so our bins are 5 SpT wide, "
        "and a difference within their error bars is not resolved. The mean σ_int is "
        f"{internal_error:.2f} (paper: 0.33); it depends on the initial weights and the input "
        "scaling, which the paper does not give."
    )


def compare_figure_17(context: ReportContext) -> str:
    """Compare the numbers of stars and the output units."""
    classes = context.trial.set_b.test.luminosity
    return (
        "In the paper, most giants and dwarfs get a high probability of their own class, and most "
        "subgiants a low one. It has 848 III, 185 IV and 1364 V; we have "
        f"{_format_class_counts(classes)}, so our histograms are noisier. Its outputs are "
        "sigmoids, and ours a softmax: the full study's Table 6 has both."
    )


def _format_class_counts(classes: FloatArray) -> str:
    """Format the number of spectra in each class, as in "257 III, 63 IV, 296 V"."""
    return ", ".join(f"{np.sum(classes == value)} {name}" for name, value in CLASSES.items())


def _describe_tio_component(context: ReportContext) -> str:
    """Name the one of the first ten components with the largest step at a TiO band head."""
    offset = context.wavelength - TIO_BAND_HEAD
    if offset[0] > -TIO_WINDOW or offset[-1] < TIO_WINDOW:
        return f"These spectra do not cover the TiO band head at {TIO_BAND_HEAD} Å."
    components = context.pca.components_[:10]
    blue_level = components[:, (offset > -TIO_WINDOW) & (offset < 0)].mean(axis=1)
    red_level = components[:, (offset > 0) & (offset < TIO_WINDOW)].mean(axis=1)
    component = np.abs(blue_level - red_level).argmax() + 1
    return f"The TiO band at {TIO_BAND_HEAD} Å is strongest in component {component} (paper: 7)."
