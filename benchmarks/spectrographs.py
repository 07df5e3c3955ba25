"""Simulated defects of spectrographs and of data reduction.

A defect takes a Library whose `fwhm` is set and a random generator, and returns a Library.
"""

import numpy as np

from minispec.spectra.continuum import continuum
from minispec.spectra.lines import BALMER_LINES
from minispec.spectra.preparation import bridge_gaps, resample, smooth

from .conditions import replace_flux


def add_proportional_noise(flux, rng, snr):
    """Return `flux` with Gaussian noise of σ = `flux` / `snr` in each pixel."""
    return flux * (1 + rng.normal(size=flux.shape) / snr)


def make_blue_cutoff_defect(min_wavelength):
    """Return the defect that removes the pixels below `min_wavelength`, in Å."""

    def crop_blue_end(library, rng):
        in_range = library.wavelength >= min_wavelength
        wavelength = library.wavelength[in_range]
        return replace_flux(library, library.flux[:, in_range], library.fwhm, wavelength)

    return crop_blue_end


def make_masked_cores_defect(half_width):
    """Return the defect that masks each Balmer line within `half_width` in Å, as LAMOST may."""

    def mask_cores(library, rng):
        distances = np.abs(library.wavelength[:, None] - list(BALMER_LINES.values()))
        in_core = distances.min(axis=1) < half_width
        return replace_flux(library, np.where(in_core, np.nan, library.flux), library.fwhm)

    return mask_cores


def make_ripple_defect(amplitude, min_period=30, max_period=80):
    """Return the defect of a sinusoidal response, with a random period (Å) and phase per star."""

    def add_ripples(library, rng):
        column_shape = (len(library), 1)
        period = rng.uniform(min_period, max_period, column_shape)
        phase = rng.random(column_shape)
        cycles = library.wavelength / period + phase
        response = 1 + amplitude * np.sin(2 * np.pi * cycles)
        return replace_flux(library, library.flux * response, library.fwhm)

    return add_ripples


def make_overstated_fwhm_defect(fwhm):
    """Return the defect that smooths to `fwhm` in Å, and states 3 × `fwhm`."""

    def overstate_fwhm(library, rng):
        flux = smooth(library.wavelength, library.flux, fwhm, library.fwhm)
        return replace_flux(library, flux, 3 * fwhm)

    return overstate_fwhm


def make_variable_fwhm_defect(wavelengths, fwhms, stated_fwhm=None):
    """Return the defect of a FWHM that depends on wavelength, at S/N 200 per pixel.

    The FWHM is linear between `fwhms` at the two `wavelengths`, and constant outside. All are in Å.
    """

    def apply_variable_fwhm(library, rng):
        fwhm = np.interp(library.wavelength, wavelengths, fwhms)
        flux = smooth(library.wavelength, library.flux, fwhm, library.fwhm)
        return replace_flux(library, add_proportional_noise(flux, rng, 200), stated_fwhm)

    return apply_variable_fwhm


def oversample_spectra(library, rng):
    """Smooth to a FWHM of 50 Å on 20 Å pixels at S/N 200, then interpolate to 1 Å pixels."""
    coarse_wavelength = np.arange(3700.0, 7400, 20)
    flux = bridge_gaps(library.wavelength, library.flux)
    flux = resample(library.wavelength, smooth(library.wavelength, flux, 50), coarse_wavelength)
    flux = add_proportional_noise(flux, rng, 200)
    fine_wavelength = np.arange(coarse_wavelength[0], coarse_wavelength[-1])
    rows = [np.interp(fine_wavelength, coarse_wavelength, row) for row in flux]
    return replace_flux(library, np.array(rows), wavelength=fine_wavelength)


def apply_asymmetric_profile(library, rng):
    """Smooth to a FWHM of 9 Å, with 30% of the flux in a ghost image 6 Å to the red."""
    flux = smooth(library.wavelength, library.flux, 9, library.fwhm)
    ghost = resample(library.wavelength + 6, flux, library.wavelength)
    return replace_flux(library, 0.7 * flux + 0.3 * ghost)


def add_cosmic_rays(library, rng):
    """Multiply about 30 random pixels of each spectrum by 2 to 20."""
    is_hit = rng.random(library.flux.shape) < 30 / len(library.wavelength)
    factor = np.where(is_hit, rng.uniform(2, 20, is_hit.shape), 1)
    return replace_flux(library, library.flux * factor, library.fwhm)


def distort_wavelength_scale(library, rng):
    """Smooth to a FWHM of 11 Å, with a wavelength error of 20 Å in the blue and 6 Å in the red."""
    x = (library.wavelength - 5500) / 1800  # -1 at 3700 Å and 1 at 7300 Å
    flux = smooth(library.wavelength, library.flux, 11, library.fwhm)
    distorted_wavelength = library.wavelength + 9 - 7 * x + 4 * x**2
    return replace_flux(library, flux, wavelength=distorted_wavelength)


def add_be_emission(library, rng):
    """Add to the B stars Hα emission of 3 × the continuum, weaker Balmer lines and 15% veiling."""
    heights = {6562.8: 3, 4861.3: 0.7, 4340.5: 0.25, 4101.7: 0.12}
    disk_flux = 0.15  # relative to the stellar continuum
    for center, height in heights.items():
        disk_flux = disk_flux + height * np.exp(-0.5 * ((library.wavelength - center) / 3) ** 2)
    continuum_flux = continuum(library.wavelength, library.flux)
    is_b_star = (library.spt >= 8) & (library.spt < 18)
    flux = np.where(is_b_star[:, None], library.flux + continuum_flux * disk_flux, library.flux)
    return replace_flux(library, flux, library.fwhm)


def insert_gap(library, rng):
    """Set 200 Å of each spectrum to NaN, around a random center in 3900-4900 Å."""
    centers = rng.uniform(3900, 4900, (len(library), 1))
    in_gap = np.abs(library.wavelength - centers) < 100
    return replace_flux(library, np.where(in_gap, np.nan, library.flux), library.fwhm)


def rectify_spectra(library, rng):
    """Divide each spectrum by its running median over 100 Å."""
    flux = library.flux / continuum(library.wavelength, library.flux, 100)
    return replace_flux(library, flux, library.fwhm)


def add_veiling(library, rng):
    """Replace 30% of the flux by continuum, as from an accretion disk or unsubtracted sky."""
    continuum_flux = continuum(library.wavelength, library.flux, 600)
    return replace_flux(library, 0.7 * library.flux + 0.3 * continuum_flux, library.fwhm)


RESOLUTION_DEFECTS = {
    "blue at 20 Å, stated as 4.8": make_variable_fwhm_defect(
        wavelengths=(4400, 5500), fwhms=(20, 4.8), stated_fwhm=4.8
    ),
    "30 to 4.8 Å within the blue": make_variable_fwhm_defect(
        wavelengths=(3800, 4900), fwhms=(30, 4.8), stated_fwhm=4.8
    ),
    "FWHM from 40 to 15 Å": make_variable_fwhm_defect(wavelengths=(3800, 7400), fwhms=(40, 15)),
    "50 Å, interpolated to 1 Å": oversample_spectra,
}

DEFECTS = {
    "from 3850 Å": make_blue_cutoff_defect(3850),
    "from 3900 Å": make_blue_cutoff_defect(3900),
    "ripples of 2%": make_ripple_defect(0.02),
    "ripples of 4%": make_ripple_defect(0.04),
    "2.5 Å, stated as 7.5": make_overstated_fwhm_defect(2.5),
    **RESOLUTION_DEFECTS,
    "lopsided lines": apply_asymmetric_profile,
    "cosmic rays": add_cosmic_rays,
    "stretched wavelength scale": distort_wavelength_scale,
    "B stars with emission": add_be_emission,
    "a gap of 200 Å": insert_gap,
    "rectified over 100 Å": rectify_spectra,
    "30% veiling": add_veiling,
}
