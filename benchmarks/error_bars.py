"""Calibration of the reported errors of stellar parameters, radial velocities and line indices.

    python -m benchmarks.error_bars DIRECTORY

DIRECTORY/libraries contains indous.npz, with the parameters of Wu et al. (2011), and
indous_wide.npz. Only stars outside the bundled model's training set are scored.
"""

import numpy as np

import minispec
from minispec.classifier.results.indices import INDICES
from minispec.learn.metrics import sigma_68
from minispec.spectra.lines import SPEED_OF_LIGHT
from minispec.spectra.preparation import nan_median, resample_spline, smooth

from .datasets import is_in_training_set, load_library, parse_directory
from .scoring import get_numeric_column, print_heading, print_row

HOT_STAR_TEFF = 10_000  # K
COPY_COUNT = 100  # noisy copies of each star, to measure the scatter of its line indices

# Each maps the flux (pixels,) to the σ of its noise.
NOISE_MODELS = {
    "S/N 20, alike in every pixel": lambda flux: nan_median(flux) / 20,
    "S/N 30, of photons": lambda flux: np.sqrt(np.abs(flux) * nan_median(flux)) / 30,
    "S/N 100, of photons": lambda flux: np.sqrt(np.abs(flux) * nan_median(flux)) / 100,
}


def print_coverage(label, residuals, errors):
    """Print a row that compares `residuals` (n,) with `errors` (n,), where both are finite."""
    is_finite = np.isfinite(residuals + errors)
    residuals = residuals[is_finite]
    errors = errors[is_finite]
    coverage = np.mean(np.abs(residuals) <= errors)
    print_row(
        label,
        str(len(residuals)),
        f"{sigma_68(residuals):.3g}",
        f"{np.median(errors):.3g}",
        f"{coverage:.1%}",
    )


def score_parameter_errors(stars):
    """Print the rows for Teff, log g and [Fe/H]."""
    results = minispec.classify_many(stars)
    residuals = {}
    errors = {}
    for name in ("teff", "logg", "feh"):
        residuals[name] = get_numeric_column(results, name) - getattr(stars, name)
        errors[name] = get_numeric_column(results, f"{name}_error")
        print_coverage(f"`{name}`", residuals[name], errors[name])
    is_hot = stars.teff > HOT_STAR_TEFF
    label = f"`teff`, over {HOT_STAR_TEFF:,} K"
    print_coverage(label, residuals["teff"][is_hot], errors["teff"][is_hot])


def make_shifted_copies(stars, fwhm, snr, rng):
    """Return Doppler-shifted copies of `stars`, and their radial velocities (n,) within ±300 km/s.

    The copies are smoothed to `fwhm` in Å, which they do not state, and have `snr` per pixel.
    """
    wavelength = stars.wavelength
    velocities = rng.uniform(-300, 300, 8)
    velocity_indices = rng.integers(len(velocities), size=len(stars))
    flux = smooth(wavelength, stars.flux, fwhm, stars.fwhm)
    for index, velocity in enumerate(velocities):
        mask = velocity_indices == index
        shifted_wavelength = wavelength * np.exp(velocity / SPEED_OF_LIGHT)
        flux[mask] = resample_spline(shifted_wavelength, flux[mask], wavelength)
    flux *= 1 + rng.normal(size=flux.shape) / snr
    return minispec.Library(wavelength, flux), velocities[velocity_indices]


def score_velocity_errors(stars, rng):
    """Print a row for the radial velocity at each combination of FWHM and S/N."""
    for fwhm in (2.5, 8, 20):
        for snr in (20, 100):
            copies, true_velocities = make_shifted_copies(stars, fwhm, snr, rng)
            results = minispec.classify_many(copies)
            residuals = get_numeric_column(results, "velocity") - true_velocities
            label = f"`velocity`, at {fwhm} Å and S/N {snr}"
            print_coverage(label, residuals, get_numeric_column(results, "velocity_error"))


def compute_error_to_scatter_ratios(spectrum, sigma, rng):
    """Return each line index's median error / standard deviation, over copies of noise `sigma`."""
    flux = spectrum.flux + sigma * rng.normal(size=(COPY_COUNT, len(spectrum.flux)))
    results = minispec.classify_many(minispec.Library(spectrum.wavelength, flux), indices=True)

    def get_column(name):
        return np.array([result.indices[name] for result in results], dtype=float)

    return [
        np.median(get_column(f"{name}_error")) / np.std(get_column(name), ddof=1)
        for name in INDICES
    ]


def score_index_errors(stars, rng):
    """Print a table of error / scatter by noise model and spectral class.

    A cell is the minimum and maximum, over the line indices, of the median ratio of six stars.
    """
    letters = np.array([mk.letter for mk in stars.types])
    print_heading("Index error over scatter", *"BAFGKM")
    for label, compute_sigma in NOISE_MODELS.items():
        cells = []
        for letter in "BAFGKM":
            subset = stars.select(letters == letter).select(slice(6))
            ratios = [
                compute_error_to_scatter_ratios(star, compute_sigma(star.flux), rng)
                for star in subset
            ]
            median_ratios = nan_median(np.array(ratios).T)  # (indices,)
            cells.append(f"{np.nanmin(median_ratios):.2f}-{np.nanmax(median_ratios):.2f}")
        print_row(label, *cells)


def load_held_out_stars(directory, name):
    """Return the stars of the library `name` that have a type and are outside the training set."""
    library = load_library(directory, name)
    return library.select(np.isfinite(library.spt) & ~is_in_training_set(library))


def main(argv=None):
    directory = parse_directory(argv, __doc__)
    rng = np.random.default_rng(0)
    stars = load_held_out_stars(directory, "indous")
    print_heading("", "stars", "σ68 of the residuals", "median error", "within error")
    score_parameter_errors(stars)
    score_velocity_errors(stars, rng)
    print()
    score_index_errors(load_held_out_stars(directory, "indous_wide"), rng)


if __name__ == "__main__":
    main()
