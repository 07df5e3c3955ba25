"""Properties of continuum estimation and removal."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from strategies import generators, matrices

from minispec.spectra.continuum import (
    compute_block_medians,
    continuum,
    divide_by_continuum,
    remove_continuum,
)
from minispec.spectra.preparation import nan_median

WAVELENGTH = np.arange(3800.0, 6000)
LINEAR_FLUX = 1 + (WAVELENGTH - 3800) / 1000


@given(matrices(), generators)
def test_nan_median_matches_numpy(values, rng):
    values = values.copy()
    values[:, 1:][rng.random(values[:, 1:].shape) < 0.4] = np.nan
    assert_allclose(nan_median(values), np.nanmedian(values, axis=1))


def test_block_medians_handle_a_partial_block_and_an_all_nan_block():
    values = np.array([1, 9, 2, np.nan, np.nan, np.nan, 4, 6])
    assert_allclose(compute_block_medians(values, 3), [2, np.nan, 5])


def test_linear_continuum_is_exact_in_the_interior_and_close_at_the_edges():
    estimate = continuum(WAVELENGTH, LINEAR_FLUX)
    assert_allclose(estimate[100:-100], LINEAR_FLUX[100:-100])
    assert_allclose(estimate, LINEAR_FLUX, rtol=0.03)


def test_continuum_is_robust_to_lines_and_cosmic_rays():
    flux = np.ones(len(WAVELENGTH))
    flux[500:560] = 0.3
    flux[1500] = 1000
    assert_allclose(remove_continuum(WAVELENGTH, 5 * flux), flux)


@pytest.mark.parametrize("step", [0.25, 1, 4])
def test_window_is_in_angstroms_and_wider_features_remain_in_the_continuum(step):
    wavelength = np.arange(4000, 6000, step)
    flux = np.where(np.abs(wavelength - 5000) < 150, 0.5, 1)
    center = len(wavelength) // 2
    assert continuum(wavelength, flux, window=200)[center] == pytest.approx(0.5)
    assert continuum(wavelength, flux, window=900)[center] == pytest.approx(1)


def test_continuum_smooths_a_flux_discontinuity():
    estimate = continuum(WAVELENGTH, np.where(WAVELENGTH < 5000, 1.0, 2.0))
    assert np.abs(np.diff(estimate)).max() < 1 / 100


def test_wide_gap_remains_nan_and_does_not_propagate():
    is_gap = np.abs(WAVELENGTH - 5000) < 200
    normalized = remove_continuum(WAVELENGTH, np.where(is_gap, np.nan, LINEAR_FLUX))
    assert_allclose(normalized, np.where(is_gap, np.nan, 1), rtol=0.03)


@pytest.mark.parametrize("scale", [0.0, -1.0, np.nan])
def test_remove_continuum_returns_nan_for_a_nonpositive_continuum(scale):
    assert np.isnan(remove_continuum(WAVELENGTH, scale * LINEAR_FLUX)).all()


def test_divide_by_continuum_returns_nan_at_or_below_min_continuum():
    flux = np.ones(4, np.float32)
    continuum_flux = np.array([0.25, 0.5, 2, np.nan], np.float32)
    normalized = divide_by_continuum(flux, continuum_flux, min_continuum=0.5)
    assert_allclose(normalized, [np.nan, np.nan, 0.5, np.nan])
    assert normalized.dtype == np.float32
