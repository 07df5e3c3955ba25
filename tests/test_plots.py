"""The plot functions draw their input data, and their labels do not overlap."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from minispec import PCA, Committee, parse_type, plots
from minispec.plots.components import plot_relevances
from minispec.spectra.lines import MAIN_LINES

WAVELENGTH = np.linspace(3800, 5200, 60)
FLUX = 1 + 0.1 * np.random.default_rng(0).normal(size=(30, 60))


def compute_bounding_boxes(figure, labels):
    figure.draw_without_rendering()
    return [label.get_window_extent() for label in labels]


def test_plots_load_neither_matplotlib_on_import_nor_pyplot_on_use():
    code = (
        "import sys, minispec.papers, minispec.plots as plots\n"
        "assert 'matplotlib' not in sys.modules\n"
        "plots.new_figure()\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("limits", [(3800, 5200), (3000, 10000), (3900, 4000), (8000, 9000)])
@pytest.mark.parametrize("width", [4, 10])
def test_mark_lines_labels_each_line_in_range_once_without_overlap(limits, width):
    figure, ax = plots.new_figure(size=(width, 3))
    ax.set_xlim(limits)
    plots.mark_lines(ax)
    low, high = limits
    expected = sorted((center, name) for name, center in MAIN_LINES if low < center < high)
    labels = [label for top_axis in ax.child_axes for label in top_axis.get_xticklabels()]
    assert [label.get_text() for label in labels] == [name for _, name in expected]
    assert [line.get_xdata()[0] for line in ax.lines] == [center for center, _ in expected]
    boxes = compute_bounding_boxes(figure, labels)
    assert all(left.x1 <= right.x0 for left, right in pairwise(boxes))
    assert ax.get_xlim() == limits


@pytest.mark.parametrize("limits", [(0, 58), (35, 43)])
@pytest.mark.parametrize("which", ["x", "y"])
def test_type_axis_puts_each_tick_at_its_spt_without_overlap(which, limits):
    figure, ax = plots.new_figure(size=(4, 3))
    ax.set(xlim=limits, ylim=limits)
    plots.type_axis(ax, which)
    axis = getattr(ax, f"{which}axis")
    labels = axis.get_ticklabels()
    assert len(labels) >= 5
    assert [parse_type(label.get_text()).spt for label in labels] == list(axis.get_ticklocs())
    boxes = compute_bounding_boxes(figure, labels)
    assert not any(first.overlaps(second) for first, second in pairwise(boxes))


def test_labels_are_not_parsed_as_mathtext(tmp_path):
    label = r"$\nosuch{$ star"
    for figure in (
        plots.plot_spectra(WAVELENGTH, FLUX[0], [label]),
        plots.plot_pairs(WAVELENGTH, FLUX[:1], FLUX[1:2], [label]),
        plots.plot_confusion(np.ones((1, 1), int), [label]),
    ):
        plots.save_figure(figure, tmp_path / "a.png")
        assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("content", "message"), [(b"old", "not a PNG file"), (b"\x89PNG old", "nosuch")]
)
def test_a_failed_save_keeps_the_existing_file(content, message, tmp_path):
    (tmp_path / "a.png").write_bytes(content)
    figure, ax = plots.new_figure()
    ax.set_title(r"$\nosuch{$")  # invalid mathtext, which raises during rendering
    with pytest.raises(ValueError, match=message):
        plots.save_figure(figure, tmp_path / "a.png")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [content]


def test_plot_spectra_adds_constant_decreasing_offsets():
    ax = plots.plot_spectra(WAVELENGTH, FLUX[:3]).axes[0]
    plotted = np.array([line.get_ydata() for line in ax.lines[:3]])
    offsets = plotted - FLUX[:3]
    assert np.ptp(offsets, axis=1) == pytest.approx(0)
    assert (np.diff(plotted, axis=0) < 0).all()


def test_plot_filtering_residual_is_reconstruction_minus_original():
    pca = PCA(5).fit(FLUX)
    ax = plots.plot_filtering(WAVELENGTH, pca, FLUX[0], 3).axes[0]
    expected = pca.reconstruct(FLUX[:1], 3)[0] - FLUX[0]
    assert np.ptp(ax.lines[2].get_ydata() - expected) == pytest.approx(0)


def test_plot_predictions_puts_catalog_types_on_the_x_axis():
    true = np.array([10.0, 30, 50])
    scatter_ax, histogram_ax = plots.plot_predictions(true, true + 2).axes
    assert scatter_ax.lines[1].get_xydata().tolist() == [[10, 12], [30, 32], [50, 52]]
    bars = [bar for bar in histogram_ax.patches if bar.get_height()]
    assert [(bar.get_center()[0], bar.get_height()) for bar in bars] == [(2, 3)]


def test_plot_error_by_type_omits_bins_with_too_few_stars():
    true = np.array([11.0, 12, 13, 31, 32, 33, 50])
    residuals = np.array([-1.0, 0, 1, -2, 0, 2, 9])
    line = plots.plot_error_by_type(true, true + residuals, abs(residuals)).axes[0].lines[0]
    assert np.allclose(line.get_xydata(), [[12, 0.68], [32, 1.36]])


def test_plot_confusion_normalizes_each_row_to_percent():
    ax = plots.plot_confusion(np.array([[3, 1], [0, 0]]), ["III", "V"]).axes[0]
    assert ax.images[0].get_array().tolist() == [[75, 25], [0, 0]]


def test_plot_learning_curves_draws_one_member_per_panel():
    committee = Committee(members=2, iterations=5).fit(FLUX, FLUX[:, 0])
    axes = plots.plot_learning_curves(committee).axes
    assert np.array_equal([ax.lines[0].get_ydata() for ax in axes], committee.train_error_.T)


def test_plot_learning_curves_with_a_test_set_adds_the_predictions_of_each_member():
    spt = np.linspace(10, 50, len(FLUX))
    committee = Committee(members=3, iterations=5).fit(FLUX, spt)
    right_axes = plots.plot_learning_curves(committee, 2, test=(FLUX, spt)).axes[1::2]
    assert np.array_equal([ax.lines[1].get_ydata() for ax in right_axes], committee.votes(FLUX)[:2])


def test_plot_filtering_arrow_points_at_the_line_in_the_reconstruction():
    line = ("Sr II", WAVELENGTH[12])
    ax = plots.plot_filtering(WAVELENGTH, PCA(5).fit(FLUX), FLUX[0], 3, marked_line=line).axes[0]
    [arrow] = [text for text in ax.texts if text.get_text() == "Sr II"]
    assert arrow.xy == pytest.approx(ax.lines[1].get_xydata()[12])


def test_plot_counts_3d_counts_each_type_and_luminosity_class():
    true = np.array([30.0, 30, 30, 42])
    predicted = np.array([30.0, 31, 31, 42])
    figure = plots.plot_counts_3d(true, predicted, "x", "y", luminosity=np.array([5, 5, 5, 3]))
    handles, labels = figure.axes[1].get_legend_handles_labels()
    assert labels == ["III", "V"]
    assert [np.ravel(handle._offsets3d).tolist() for handle in handles] == [[42, 3, 1], [30, 5, 3]]


def test_plot_relevances_draws_the_last_round_and_a_curve_per_component():
    history = FLUX[:4, :3]
    left_ax, right_ax = plot_relevances(history).axes
    assert np.array_equal(left_ax.containers[0].markerline.get_ydata(), history[-1])
    assert np.array_equal([line.get_ydata() for line in right_ax.lines], history.T)


def test_save_figure_returns_the_figure_and_its_repr_png_has_the_saved_size(tmp_path):
    figure, ax = plots.new_figure()
    ax.plot(WAVELENGTH, FLUX[0])
    returned = plots.save_figure(figure, tmp_path / "a.png")
    assert returned is figure
    header = slice(24)  # the PNG signature, width and height
    assert returned._repr_png_()[header] == (tmp_path / "a.png").read_bytes()[header]
