"""`plot_result`: the input spectrum, and the selection and display of the atlas stars."""

import numpy as np
import pytest
from held_out import load_star

import minispec
from minispec import parse_type, plots
from minispec.classifier.training.bundle import read_training_libraries
from minispec.spectra.preparation import smooth


def classify_and_plot(spectrum, **options):
    """Return the result, then the input, upper and lower axes of its plot."""
    result = minispec.classify(spectrum, **options)
    return result, *plots.plot_result(result).axes


def get_star_types(ax):
    """Return the MKType of each atlas star in a panel, from top to bottom."""
    labels = [text for text in ax.texts if "\n" in text.get_text()]
    labels.sort(key=lambda label: -label.xy[1])
    return [parse_type(label.get_text().split("\n")[0]) for label in labels]


def get_labels(ax, color=None):
    """Return the set of strings in a panel; only those in `color`, if it is given."""
    return {text.get_text().strip() for text in ax.texts if color in (None, text.get_color())}


def get_curves(ax, *colors):
    """Return the (points, 2) data of each line that has one of the `colors`."""
    return [line.get_xydata() for line in ax.lines if line.get_color() in colors]


def test_input_panel_shows_the_unmodified_spectrum_and_shades_unused_ranges():
    wavelength, flux = load_star()
    _, input_ax, *_ = classify_and_plot((wavelength, flux), range=(4000, 7000), mask=(5000, 5100))
    expected = np.column_stack([wavelength, flux])
    assert np.array_equal(input_ax.lines[0].get_xydata(), expected, equal_nan=True)
    rectangles = input_ax.collections[0].get_paths()
    spans = [(path.vertices[:, 0].min(), path.vertices[:, 0].max()) for path in rectangles]
    sample_wavelengths = (3600, 3990, 4010, 4990, 5010, 5090, 5110, 6900, 7010)
    shaded = [x for x in sample_wavelengths if any(start < x < end for start, end in spans)]
    assert shaded == [3600, 3990, 5010, 5090, 6900, 7010]


@pytest.mark.parametrize(
    ("name", "present_line", "absent_line"),
    [("HD10307", "G band", "He I"), ("HD97633", "Ca II K", "G band")],
)
def test_atlas_stars_bracket_the_type_and_diagnostic_lines_are_labeled(
    name, present_line, absent_line
):
    result, _, temperature_ax, luminosity_ax = classify_and_plot(load_star(name))
    earlier, best_match, later = get_star_types(temperature_ax)
    assert earlier.spt < best_match.spt < later.spt
    assert earlier.spt < result.spt < later.spt < earlier.spt + 8
    assert abs(best_match.luminosity - result.luminosity) <= 1
    classes = [mk.luminosity for mk in get_star_types(luminosity_ax)]
    assert (len(classes), classes) == (3, sorted(set(classes)))
    assert present_line in get_labels(temperature_ax)
    assert absent_line not in get_labels(temperature_ax)
    assert temperature_ax.get_xlim() == pytest.approx((3900, 4600), abs=101)


def test_atlas_stars_match_the_resolution_and_frame_of_the_spectrum():
    wavelength, flux = load_star()
    degraded = (wavelength * 1.0015, smooth(wavelength, flux, 20, 2.5))
    _, _, upper_ax, lower_ax = classify_and_plot(degraded, fwhm=20)
    assert "FWHM 20.0 Å" in lower_ax.get_xlabel()
    best_match = get_curves(upper_ax, "C1")[0]
    spectrum = get_curves(upper_ax, "k")[0]
    is_blue = (spectrum[:, 0] > 3900) & (spectrum[:, 0] < 4600)
    residual = (best_match - spectrum)[is_blue, 1]
    assert np.nanstd(residual) < 0.25 * np.nanstd(spectrum[is_blue, 1])


def test_region_and_atlas_stars_follow_the_coverage_of_a_red_spectrum():
    spectrum = minispec.read_library("stelib").find("HD94247")
    _, _, upper_ax, _ = classify_and_plot(spectrum, range=(8400, 8800))
    assert upper_ax.get_xlim() == pytest.approx((8400, 8800), abs=10)
    curves = get_curves(upper_ax, "C0", "C1")
    assert len(curves) >= 2
    for curve in curves:
        wavelength, flux = curve.T
        assert np.isfinite(flux[abs(wavelength - 8600) < 150]).mean() > 0.5


def test_emission_is_within_the_y_limits_and_abnormal_lines_are_labeled_in_red():
    wavelength, flux = load_star("HD97633")
    flux = flux * (1 + 4 * np.exp(-0.5 * ((wavelength - 6562.8) / 3) ** 2))
    result = minispec.classify((wavelength, flux))
    result.evidence = result.evidence._replace(peculiar_lines=("Si", "Cr"))
    input_ax, upper_ax, _ = plots.plot_result(result).axes
    assert input_ax.get_ylim()[1] > flux[abs(wavelength - 6563) < 5].max()
    assert get_labels(input_ax, "C3") == {"Hα"}
    assert get_labels(upper_ax, "C3") == {"Si II", "Cr II"}
    upper_ax.set_xlim(6000, 7000)
    assert get_labels(upper_ax, "C3") == {"Hα"}


def test_best_fit_is_drawn_in_the_units_and_frame_of_the_input():
    wavelength, flux = load_star()
    _, input_ax, *_ = classify_and_plot((wavelength * 1.001, 1e-13 * flux))
    spectrum, fit = (line.get_xydata() for line in input_ax.lines)
    fit_wavelength, fit_flux = fit[np.isfinite(fit[:, 1])].T
    ratio = np.interp(fit_wavelength, *spectrum.T) / fit_flux
    assert np.median(np.abs(ratio - 1)) < 0.01
    assert any(label.startswith("Best fit:\nG") for label in get_labels(input_ax))


def test_a_white_dwarf_is_compared_with_white_dwarfs_and_with_ordinary_stars():
    library = next(library for library in read_training_libraries() if "EG274" in library.name)
    _, _, upper_ax, lower_ax = classify_and_plot(library.find("EG274"))
    assert [mk.kind for mk in get_star_types(upper_ax)] == ["white dwarf"] * 3
    assert {mk.kind for mk in get_star_types(lower_ax)} == {"star"}


def test_plot_of_a_withheld_type_shows_the_flag_and_the_note(tmp_path):
    wavelength, flux = load_star()
    invalid_fluxes = [flux[::-1], flux * np.nan, np.ones(len(wavelength)), -flux]
    spectra = [(wavelength, invalid_flux) for invalid_flux in invalid_fluxes]
    results = minispec.classify_many(spectra, evidence=True)
    for result in [*results, minispec.Result(flags=("no_data",), note="It is infrared.")]:
        figure = plots.save_figure(plots.plot_result(result), tmp_path / "a.png")
        title, subtitle = (text.get_text() for text in figure.texts)
        assert "withheld" in title or result.mk in title.split()
        assert result.flags[0] in subtitle
        assert subtitle.endswith(f"\n{result.note}")
