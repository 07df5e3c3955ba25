"""Simulated observing conditions, and synthetic spectra that have no MK type.

A condition takes a Library and a random generator, and returns a Library whose `fwhm` is None.
"""

import numpy as np

from minispec import Library, Spectrum
from minispec.spectra.lines import SPEED_OF_LIGHT
from minispec.spectra.preparation import resample, resample_spline, smooth

# The Balmer lines of a synthetic white dwarf: center in Å, then depth and width relative to Hβ.
DA_LINES = (
    (6563, 0.7, 1),
    (4861, 1, 1),
    (4340, 1, 0.85),
    (4102, 0.85, 0.7),
    (3970, 0.55, 0.5),
)


def replace_flux(library, flux, fwhm=None, wavelength=None):
    """Return a Library with the names and types of `library`, and this `flux` (n, pixels).

    `fwhm` is the stated resolution in Å, or None. `wavelength` defaults to that of `library`.
    """
    if wavelength is None:
        wavelength = library.wavelength
    return Library(wavelength, flux, library.name, library.sptype, fwhm=fwhm)


def add_constant_noise(library, rng, snr=15):
    """Add Gaussian noise with σ = median flux / `snr` in every pixel, as in sky-limited data."""
    median_flux = np.nanmedian(library.flux, axis=1, keepdims=True)
    noise = median_flux * rng.normal(size=library.flux.shape) / snr
    return replace_flux(library, library.flux + noise)


def apply_radial_velocity(library, rng, speed=400):
    """Doppler-shift each star by +`speed` or -`speed` in km/s, with a random sign."""
    wavelength = library.wavelength
    flux = np.empty_like(library.flux)
    is_receding = rng.random(len(library)) < 0.5
    for mask, radial_velocity in ((is_receding, speed), (~is_receding, -speed)):
        shifted_wavelength = wavelength * (1 + radial_velocity / SPEED_OF_LIGHT)
        flux[mask] = resample_spline(shifted_wavelength, library.flux[mask], wavelength)
    return replace_flux(library, flux)


def apply_extinction_and_response(library, rng):
    """Apply 3 mag of visual extinction, and a 20% sinusoidal response of period 600-1200 Å."""
    wavelength = library.wavelength
    column_shape = (len(library), 1)
    period = rng.uniform(600, 1200, column_shape)
    phase = rng.random(column_shape)
    response = 1 + 0.2 * np.sin(2 * np.pi * (wavelength / period + phase))
    visual_extinction = 3  # magnitudes at 5500 Å; extinction is proportional to 1 / λ
    transmission = 10 ** (-0.4 * visual_extinction * 5500 / wavelength)
    return replace_flux(library, library.flux * response * transmission)


def reduce_resolving_power(library, rng, resolving_power=400):
    """Smooth to a FWHM of λ / `resolving_power`."""
    fwhm = library.wavelength / resolving_power
    return replace_flux(library, smooth(library.wavelength, library.flux, fwhm, library.fwhm or 0))


def make_crop_condition(min_wavelength, max_wavelength):
    """Return the condition that keeps only `min_wavelength` to `max_wavelength`, in Å."""

    def crop_library(library, rng):
        wavelength = library.wavelength
        in_range = (wavelength >= min_wavelength) & (wavelength <= max_wavelength)
        return replace_flux(library, library.flux[:, in_range], wavelength=wavelength[in_range])

    return crop_library


CONDITIONS = {
    "S/N 15": add_constant_noise,
    "±400 km/s": apply_radial_velocity,
    "reddened, wavy response": apply_extinction_and_response,
    "R = 400": reduce_resolving_power,
    "3880-4650 Å only": make_crop_condition(3880, 4650),
    "4300-7000 Å only": make_crop_condition(4300, 7000),
}


NARROW_RANGES = {
    "6400-6720 Å only": make_crop_condition(6400, 6720),
    "6463-6700 Å only": make_crop_condition(6463, 6700),
    "8400-8800 Å only": make_crop_condition(8400, 8800),
    "8460-8700 Å only": make_crop_condition(8460, 8700),
}


def degrade_resolution(spectrum, fwhm, min_wavelength=0):
    """Smooth a Spectrum to `fwhm`, and resample at 3 pixels per FWHM from `min_wavelength` (Å)."""
    wavelength = spectrum.air_wavelength
    input_fwhm = 2.5  # Å, assumed
    flux = smooth(wavelength, spectrum.flux, fwhm, input_fwhm)
    new_wavelength = np.arange(max(min_wavelength, 3800), 9000, fwhm / 3)
    return Spectrum(new_wavelength, resample(wavelength, flux, new_wavelength))


def make_heterogeneous_spectra(library, rng, count):
    """Generate spectra that each have a random range of at least 1200 Å, a gap and S/N 15-150.

    Returns a list of `count` spectra, and a Library with the source star of each.
    """
    star_indices = rng.permutation(count) % len(library)
    spectra = []
    for index in star_indices:
        min_wavelength = rng.uniform(3800, 5000)
        max_wavelength = rng.uniform(min_wavelength + 1200, 7400)
        in_range = (library.wavelength > min_wavelength) & (library.wavelength < max_wavelength)
        wavelength = library.wavelength[in_range]
        flux = library.flux[index, in_range]

        snr = 15 * 10 ** rng.random()
        flux = flux + np.nanmedian(flux) * rng.normal(size=len(flux)) / snr

        gap_center = rng.choice(wavelength)
        gap_half_width = rng.uniform(10, 75)  # Å
        flux[np.abs(wavelength - gap_center) < gap_half_width] = np.nan
        spectra.append(Spectrum(wavelength, flux))
    return spectra, library.select(star_indices)


def make_gaussian_line_flux(wavelength, rng, line_count, depth_range, max_sigma):
    """Return a flat continuum (pixels,) with `line_count` Gaussian lines at random wavelengths.

    Depths are uniform in `depth_range`, negative for emission. σ is from 1 Å to `max_sigma`.
    """
    center = rng.uniform(wavelength[0], wavelength[-1], line_count)
    depth = rng.uniform(*depth_range, line_count)
    sigma = rng.uniform(1, max_sigma, line_count)
    profiles = np.exp(-0.5 * ((wavelength - center[:, None]) / sigma[:, None]) ** 2)
    return np.prod(1 - depth[:, None] * profiles, axis=0)


def make_white_dwarf_flux(wavelength, rng):
    """Return a λ⁻³ continuum (pixels,) with the very broad Balmer lines of a DA white dwarf."""
    width = rng.uniform(20, 45)  # Å, of Hβ
    depth = rng.uniform(0.35, 0.6)
    profiles = []
    for center, relative_depth, relative_width in DA_LINES:
        scaled_offset = np.abs((wavelength - center) / (width * relative_width))
        profiles.append(1 - depth * relative_depth / (1 + scaled_offset**1.5))
    return np.prod(profiles, axis=0) * (5000 / wavelength) ** 3


def make_non_mk_spectra(stars, rng, n=200):
    """Return a Library of up to `n` synthetic spectra for each category that has no MK type.

    The "reversed" and "redshifted" categories are derived from the Library `stars`.
    """
    wavelength = np.arange(3800.0, 7400.0)
    stellar_flux = resample(stars.wavelength, stars.flux[:n], wavelength)
    redshifts = rng.uniform(0.01, 0.15, len(stellar_flux))

    def draw_noise(min_snr, max_snr):
        """Return noise (n, pixels) for unit flux, with a log-uniform S/N per row."""
        deviates = rng.normal(size=(n, len(wavelength)))
        log_snr = rng.uniform(np.log(min_snr), np.log(max_snr), (n, 1))
        return deviates / np.exp(log_snr)

    def draw_lines(depth_range, max_sigma):
        """Return flux (n, pixels) with 10 to 149 Gaussian lines per row."""
        line_counts = rng.integers(10, 150, n)
        rows = [
            make_gaussian_line_flux(wavelength, rng, line_count, depth_range, max_sigma)
            for line_count in line_counts
        ]
        return np.array(rows)

    fluxes = {}
    offset = rng.integers(0, 2, (n, 1))  # 0 or 1
    fluxes["noise"] = offset + draw_noise(1, 10)
    power_law = (wavelength / 5000) ** rng.uniform(-2, 2, (n, 1))
    fluxes["flat"] = power_law * (1 + draw_noise(10, 1000))
    fluxes["reversed"] = stellar_flux[:, ::-1]
    fluxes["random lines"] = draw_lines(depth_range=(0.05, 0.7), max_sigma=8) + draw_noise(10, 300)
    fluxes["sky lines"] = draw_lines(depth_range=(-5, -0.2), max_sigma=3) + draw_noise(10, 300)
    fluxes["redshifted"] = [
        resample(wavelength * (1 + z), flux, wavelength) for z, flux in zip(redshifts, stellar_flux)
    ]
    white_dwarfs = np.array([make_white_dwarf_flux(wavelength, rng) for _ in range(n)])
    fluxes["white dwarf"] = white_dwarfs * (1 + draw_noise(15, 100))
    return {category: Library(wavelength, flux) for category, flux in fluxes.items()}
