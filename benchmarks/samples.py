"""Synthetic data sets for the speed benchmarks: MILES stars, repeated with independent noise."""

import numpy as np

import minispec
from minispec.spectra.continuum import remove_continuum
from minispec.spectra.preparation import bridge_gaps, resample

SNR = 50  # per pixel
PIXEL_COUNT = 820  # of the spectra that `make_pca_coefficients` projects
MAX_PCA_SAMPLES = 2500  # the maximum number of spectra that its PCA is fitted to


def load_typed_stars():
    """Return the MILES stars with a type and a luminosity class, except those with [Fe/H] < -1."""
    miles = minispec.read_library("miles")
    has_type = np.isfinite(miles.spt) & np.isfinite(miles.luminosity)
    is_metal_poor = miles.feh < -1
    return miles.select(has_type & ~is_metal_poor)


def draw_star_indices(count, stars, seed=0):
    """Return `count` shuffled indices into `stars`: the source of each spectrum of `spectra`."""
    return np.random.default_rng(seed).permutation(count) % len(stars)


def compute_line_spectra(stars, pixel_count):
    """Return the line-only spectra (stars, pixel_count) of a Library, over 3802-5186 Å."""
    wavelength = np.linspace(3802, 5186, pixel_count)
    flux = bridge_gaps(wavelength, resample(stars.wavelength, stars.flux, wavelength))
    return remove_continuum(wavelength, flux)


def spectra(count, pixels, seed=0, stars=None):
    """Generate line-only spectra over 3802-5186 Å, at S/N 50 per pixel.

    Parameters
    ----------
    count : int
        Number of spectra. Stars are repeated as needed, each time with independent noise.
    pixels : int
        Number of pixels in each spectrum.
    seed : int, default 0
        Seed for the order of the stars and for the noise.
    stars : Library, optional
        The source stars. The default is `load_typed_stars()`.

    Returns
    -------
    X : ndarray of shape (count, pixels)
        The continuum-removed flux.
    spt : ndarray of shape (count,)
        The spectral types, in SpT.
    """
    stars = stars or load_typed_stars()
    rng = np.random.default_rng([seed, 1])  # independent of the stream in `draw_star_indices`
    star_indices = draw_star_indices(count, stars, seed)
    line_spectra = compute_line_spectra(stars, pixels)[star_indices]
    noise = rng.normal(size=line_spectra.shape) / SNR
    return line_spectra + noise, stars.spt[star_indices]


def make_pca_coefficients(count, component_count, seed=0):
    """Return admixture coefficients (count, component_count) of `spectra`, and types (count,)."""
    X, spt = spectra(count, PIXEL_COUNT, seed)
    pca = minispec.PCA(component_count).fit(X[:MAX_PCA_SAMPLES])
    return pca.transform(X), spt


def make_noisy_flux(count, wavelength, snr_range):
    """Return noisy MILES fluxes (count, pixels) on `wavelength`, cycling through the stars.

    The S/N of each spectrum is uniform in `snr_range`, a (minimum, maximum) pair.
    """
    stars = load_typed_stars()
    rng = np.random.default_rng(0)
    star_indices = np.arange(count) % len(stars)
    flux = resample(stars.wavelength, stars.flux, wavelength)[star_indices]
    deviates = rng.standard_normal(flux.shape, np.float32)
    noise = deviates / rng.uniform(*snr_range, (count, 1))
    return flux * (1 + noise).astype(np.float32)
