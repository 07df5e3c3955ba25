"""Properties of smoothing, resampling and normalising."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from strategies import batches, flux_scales, generators, wavelength_grids

from minispec.spectra.continuum import remove_continuum
from minispec.spectra.preparation import (
    bin_edges,
    bridge_gaps,
    mask_fill_values,
    normalise_area,
    normalise_unity,
    resample,
    resample_spline,
    smooth,
)

STEPS = {
    "smooth": lambda wavelength, flux: smooth(wavelength, flux, 6),
    "resample": lambda wavelength, flux: resample(wavelength, flux, wavelength[1:-1:2]),
    "spline": lambda wavelength, flux: resample_spline(wavelength, flux, wavelength[:-1] + 0.01),
    "area": lambda _, flux: normalise_area(flux),
    "unity": lambda _, flux: normalise_unity(flux),
    "line-only": remove_continuum,
}
AVERAGING_STEPS = list(STEPS)[:3]
NORMALIZING_STEPS = list(STEPS)[3:]


def make_gaussian_line(wavelength, fwhm):
    """Return a Gaussian at 5000 Å whose area is independent of `fwhm`."""
    return 0.5 ** (2 * (wavelength - 5000) / fwhm) ** 2 / fwhm


@pytest.mark.parametrize("step", STEPS)
@given(batches())
def test_batch_matches_single_spectra_and_input_is_not_modified(step, batch):
    wavelength, flux = batch
    flux[0, 3] = np.nan
    flux.flags.writeable = False
    assert_allclose(STEPS[step](wavelength, flux), [STEPS[step](wavelength, f) for f in flux])


@pytest.mark.parametrize("step", NORMALIZING_STEPS)
@given(batches(), flux_scales)
def test_normalization_is_scale_invariant(step, batch, scale):
    wavelength, flux = batch
    assert_allclose(STEPS[step](wavelength, flux * scale), STEPS[step](wavelength, flux))


@pytest.mark.parametrize("step", AVERAGING_STEPS)
@given(wavelength_grids(), flux_scales)
def test_constant_flux_is_preserved_up_to_edges_and_gaps(step, wavelength, constant):
    flux = np.full(len(wavelength), constant)
    flux[4] = np.nan
    result = STEPS[step](wavelength, flux)
    assert np.isnan(result).sum() <= 1
    assert_allclose(result[~np.isnan(result)], constant)


@given(batches(), st.integers(2, 400))
def test_resampling_conserves_flux(batch, bin_count):
    wavelength, flux = batch
    edges = bin_edges(wavelength)
    new_edges, width = np.linspace(edges[0], edges[-1], bin_count + 1, retstep=True)
    rebinned = resample(wavelength, flux, new_edges[:-1] + width / 2)
    assert_allclose(rebinned.sum(axis=1) * width, flux @ np.diff(edges))


@given(batches(pixels=(8, 40)), generators)
def test_resample_equals_the_overlap_weighted_mean(batch, rng):
    wavelength, flux = batch
    new_wavelength = np.linspace(wavelength[2], wavelength[-3], rng.integers(5, 50))
    old_edges = bin_edges(wavelength)
    new_edges = bin_edges(new_wavelength)
    overlap = np.diff(np.clip(old_edges, new_edges[:-1, None], new_edges[1:, None]))
    assert_allclose(
        resample(wavelength, flux, new_wavelength), flux @ overlap.T / overlap.sum(axis=1)
    )


def test_bin_edges_are_midpoints_and_the_end_bins_are_centered():
    assert bin_edges(np.array([10.0, 12, 16])).tolist() == [9, 11, 14, 18]


def test_bin_over_half_missing_or_out_of_range_is_nan():
    flux = np.array([1, 2, np.nan, 4, np.nan, np.nan, 7, 8, 9, 10])
    rebinned = resample(np.arange(10.0), flux, np.arange(-2.0, 12, 3))
    assert_allclose(rebinned, [np.nan, 1.5, np.nan, 8, np.nan])


@given(batches(), generators)
def test_resample_spline_matches_scipy_natural_spline(batch, rng):
    wavelength, flux = batch
    new_wavelength = np.r_[wavelength, rng.uniform(wavelength[0] - 5, wavelength[-1] + 5, 50)]
    oracle = CubicSpline(wavelength, flux, axis=1, bc_type="natural", extrapolate=False)
    assert_allclose(
        resample_spline(wavelength, flux, new_wavelength), oracle(new_wavelength), atol=1e-9
    )


def test_resample_spline_is_nan_nearest_to_a_missing_pixel():
    values = resample_spline(np.arange(4.0), np.array([0, 1, np.nan, 3]), np.array([1.4, 1.6, 2.6]))
    assert_allclose(values, [1.4, np.nan, 2.6])


@given(generators, st.floats(1, 20), st.floats(0.5, 2))
def test_smooth_matches_scipy_gaussian_filter(rng, fwhm, step):
    flux = rng.uniform(0.5, 2, 300)
    sigma = fwhm / np.sqrt(8 * np.log(2)) / step
    blurred, weight = gaussian_filter1d([flux, np.ones(300)], sigma, mode="constant", truncate=8)
    assert_allclose(smooth(4000 + step * np.arange(300), flux, fwhm), blurred / weight, rtol=1e-5)


def test_widths_add_in_quadrature_on_a_nonuniform_axis():
    wavelength = 4970 + np.cumsum(np.linspace(0.05, 0.35, 300))
    smoothed = smooth(wavelength, make_gaussian_line(wavelength, 3), fwhm=5, native_fwhm=3)
    assert_allclose(smoothed, make_gaussian_line(wavelength, 5), atol=1e-5)


@given(batches())
def test_smooth_accepts_a_per_pixel_fwhm(batch):
    wavelength, flux = batch
    is_red = wavelength > wavelength.mean()
    expected = np.where(is_red, smooth(wavelength, flux, 9), smooth(wavelength, flux, 2))
    assert_allclose(smooth(wavelength, flux, np.where(is_red, 9, 2)), expected)


@given(batches())
def test_smooth_is_the_identity_when_fwhm_is_below_native_fwhm(batch):
    wavelength, flux = batch
    flux[:, 3] = np.nan
    assert_allclose(smooth(wavelength, flux, fwhm=2, native_fwhm=3), flux)


def test_smooth_preserves_nan():
    smoothed = smooth(np.arange(4.0), np.array([1, np.nan, 1, 1]), fwhm=5)
    assert_allclose(smoothed, [1, np.nan, 1, 1])


def test_normalization_gives_unit_mean_or_unit_maximum():
    flux = np.array([1, np.nan, 2, 9])
    assert_allclose(normalise_area(flux), flux / 4)
    assert_allclose(normalise_unity(flux), flux / 9)


def test_bridge_gaps_interpolates_linearly_in_wavelength():
    flux = np.array([[np.nan, 1, np.nan, 5, np.nan], [np.nan] * 5])
    assert_allclose(bridge_gaps(np.array([0, 1, 2, 5, 6]), flux), [[1, 1, 2, 5, 5], flux[1]])


@pytest.mark.parametrize(
    ("indices", "value", "is_fill"),
    [
        ([3], 0, True), ([3], np.inf, True), ([2, 9, 15], -999, True), (range(14, 20), 7.7, True),
        ([2, 9], -0.3, False), (range(5), 7.7, False),
    ],
)  # fmt: skip
def test_fill_values_become_nan_and_measurements_are_preserved(indices, value, is_fill):
    flux = np.arange(1.0, 21)
    flux[indices] = value
    assert_array_equal(mask_fill_values(flux), np.where((flux == value) & is_fill, np.nan, flux))


@pytest.mark.parametrize("quantize", [lambda f: f.round(2), lambda f: np.repeat(f[::12], 12)])
def test_fill_run_is_distinguished_from_rounding_and_oversampling(quantize):
    flux = quantize(
        1 - 4 * make_gaussian_line(np.linspace(4900, 5100, 6000), 10) + np.linspace(0, 0.3, 6000)
    )
    assert_array_equal(mask_fill_values(flux), flux)
    flux[1200:2400] = 0.5
    assert_array_equal(np.flatnonzero(np.isnan(mask_fill_values(flux))), np.arange(1200, 2400))


@pytest.mark.parametrize("rebin", [resample, resample_spline])
def test_resampling_gives_nan_across_a_gap_in_the_axis(rebin):
    wavelength = np.r_[4000.0:4100, 4300.0:4400]
    new_wavelength = np.arange(4010.0, 4390)
    flux = rebin(wavelength, np.ones(200), new_wavelength)
    assert np.isnan(flux[(new_wavelength > 4100) & (new_wavelength < 4299)]).all()
    assert_allclose(flux[(new_wavelength < 4095) | (new_wavelength > 4305)], 1)


@pytest.mark.parametrize("normalize", [normalise_area, normalise_unity])
def test_normalization_returns_nan_without_positive_flux(normalize):
    assert np.isnan(normalize(np.array([[-1.0, -2.0], [np.nan, np.nan]]))).all()
