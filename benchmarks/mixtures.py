"""Synthetic spectra with more than one component, over the 3750-7400 Å that MILES covers."""

import numpy as np

from minispec import Library, read_library
from minispec.spectra.preparation import nan_median, resample, smooth

WAVELENGTH = np.arange(3750.0, 7400)
# The fraction of a galaxy's flux at 5500 Å, by (first SpT, last SpT, luminosity class).
GALAXY_POPULATION = {(35, 41, 5): 0.4, (42, 44, 3): 0.25, (43, 47, 3): 0.25, (48, 54, 3): 0.1}


def normalize_flux(stars, reference_wavelength):
    """Return the flux (n, pixels) of `stars` on WAVELENGTH, with 1 at `reference_wavelength`."""
    flux = resample(stars.wavelength, stars.flux, WAVELENGTH)
    is_near = np.abs(WAVELENGTH - reference_wavelength) < 50
    return flux / nan_median(flux[..., is_near])[..., None]


def draw_stars(stars, min_spt, max_spt, luminosity, count, rng):
    """Draw `count` stars of one class and a range of types, with replacement."""
    is_member = (stars.spt >= min_spt) & (stars.spt <= max_spt) & (stars.luminosity == luminosity)
    return stars.select(rng.choice(np.flatnonzero(is_member), count))


def add_solar_light(stars, fraction):
    """Mix in a G2 dwarf that gives `fraction` of the flux at 4500 Å, as moonlight does."""
    solar_flux = normalize_flux(read_library("miles").find("HD10307"), 4500)
    flux = (1 - fraction) * normalize_flux(stars, 4500) + fraction * solar_flux
    return Library(WAVELENGTH, flux, stars.name, stars.sptype)


def make_hot_cool_pairs(stars, rng, count=100, max_spt=31):
    """Return sums of a dwarf from B4 to `max_spt` and a G8-K4 giant, equally bright at 4500 Å."""
    hot_flux = normalize_flux(draw_stars(stars, 12, max_spt, 5, count, rng), 4500)
    cool_flux = normalize_flux(draw_stars(stars, 41, 46, 3, count, rng), 4500)
    return Library(WAVELENGTH, hot_flux + cool_flux)


def make_galaxies(stars, rng, count=100):
    """Return old stellar populations at rest, with a velocity dispersion of about 150 km/s."""
    flux = sum(
        fraction * normalize_flux(draw_stars(stars, *group, count, rng), 5500)
        for group, fraction in GALAXY_POPULATION.items()
    )
    return Library(WAVELENGTH, smooth(WAVELENGTH, flux, 6.5, stars.fwhm))
