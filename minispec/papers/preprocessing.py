"""Conversion of libraries to a common wavelength grid, a common resolution and the rest frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..classifier.config import DEFAULT_CONFIG
from ..classifier.measurement import measure_spectra, rebin_spectra
from ..classifier.model import load_bundle
from ..formats.batch import BUNDLED_LIBRARY_PATHS, load_bundled_library
from ..learn.arrays import BoolArray, FloatArray
from ..spectra.continuum import continuum
from ..spectra.errors import InputError
from ..spectra.library import Library
from ..spectra.lines import SPEED_OF_LIGHT
from ..spectra.preparation import bridge_gaps, mask_fill_values, resample, smooth
from ..spectra.spectrum import Spectrum

MIN_BIN_COUNT = 200
MAX_GAP_FRACTION = 0.05  # of the bins
VELOCITY_STEP = 1  # km/s; spectra with the same rounded velocity are rebinned together
VELOCITY_ITERATIONS = 4  # one measurement of a sub-pixel shift is accurate to only about 10 km/s
MAX_NORMALIZED_VARIATION = 0.06  # coefficient of variation of the flux level along a spectrum


@dataclass
class CommonGrid:
    """The wavelength grid and resolution to which a study converts all of its libraries.

    Attributes
    ----------
    wavelength : ndarray of shape (bins,)
        Bin centers, in Å.
    fwhm : float
        Resolution, in Å.
    rebin : callable
        `rebin(wavelength, flux, new_wavelength)` returns the flux on the new grid.
    normalised : bool
        Whether any library converted so far was continuum-normalized.
    notes : list of str
        A description, for the report, of every conversion and selection so far.
    """

    wavelength: FloatArray
    fwhm: float
    rebin: Callable[[FloatArray, FloatArray, FloatArray], FloatArray] = resample
    normalised: bool = False
    notes: list[str] = field(default_factory=list)

    def restrict_to_coverage(self, libraries: Sequence[Library]) -> None:
        """Keep the bins that most spectra of every library cover, and adopt the largest FWHM."""
        is_covered = np.ones(len(self.wavelength), bool)
        for library in libraries:
            flux = resample(library.wavelength, mask_fill_values(library.flux), self.wavelength)
            finite_counts = np.isfinite(flux).sum(axis=0)
            is_covered &= finite_counts > len(library) / 2
        bin_count = is_covered.sum()
        if bin_count < MIN_BIN_COUNT:
            raise InputError(
                f"too little overlap: the libraries must all cover at least {MIN_BIN_COUNT} of "
                f"the paper's bins in {self._format_range()}, got {bin_count}"
            )
        self.wavelength = self.wavelength[is_covered]
        self.fwhm = max(self.fwhm, *map(_get_fwhm, libraries))
        self.notes.append(
            f"{bin_count} of the paper's {len(is_covered)} bins are covered: "
            f"{self._format_range()}, at {self.fwhm:.1f} Å FWHM."
        )

    def merge_libraries(self, libraries: Sequence[Library], role: str) -> Library:
        """Convert the typed spectra of `libraries` to this grid, fill gaps, and concatenate them.

        `role` is "Training" or "Test", and labels the libraries in `notes`.
        """
        converted = [
            self._convert_library(library, f"{role} library {number}")
            for number, library in enumerate(libraries, 1)
        ]
        return Library(
            self.wavelength,
            flux=np.concatenate([library.flux for library in converted]),
            name=np.concatenate([library.name for library in converted]),
            sptype=np.concatenate([library.sptype for library in converted]),
            feh=np.concatenate([library.feh for library in converted]),
            fwhm=self.fwhm,
        )

    def exclude_training_stars(self, test: Library, train: Library) -> Library:
        """Return the spectra of `test` whose stars are not in `train`, and add a note."""
        is_in_train = np.isin(test.star, train.star)
        self.notes.append(
            f"{is_in_train.sum()} test spectra are of training stars and are excluded."
        )
        return test.select(~is_in_train)

    def _format_range(self) -> str:
        """Format the wavelength range, as in "3802-5186 Å"."""
        return f"{self.wavelength[0]:.0f}-{self.wavelength[-1]:.0f} Å"

    def _convert_library(self, library: Library, label: str) -> Library:
        """Return a library's usable spectra on this grid. Adds a note, and may set `normalised`."""
        smoothed_flux = self._smooth_flux(library)
        flux = self.rebin(library.wavelength, smoothed_flux, self.wavelength)
        is_usable = np.isfinite(library.spt) & self._has_usable_flux(flux)
        if not is_usable.any():
            raise InputError(
                f"{label.lower()} has no typed star with a positive continuum and gaps in at most "
                f"{MAX_GAP_FRACTION:.0%} of the bins"
            )
        usable = library.select(is_usable)

        bundled_name = _get_bundled_name(library)
        note = _describe_selection(library, is_usable, bundled_name or label)
        if bundled_name:  # the bundled libraries are already in the rest frame
            flux = bridge_gaps(self.wavelength, flux[is_usable])
        else:
            flux = self._rebin_to_rest_frame(usable, smoothed_flux[is_usable])
            note += f" Each is shifted to the rest frame, to the nearest {VELOCITY_STEP} km/s."
        if is_continuum_normalized(flux):
            self.normalised = True
            note += " It is continuum-normalised, so all spectra are treated line-only."
        self.notes.append(note)
        return Library(self.wavelength, flux, usable.star, usable.sptype, feh=usable.feh)

    def _has_usable_flux(self, flux: FloatArray) -> BoolArray:
        """Return a mask (stars,) of spectra (stars, bins) with few gaps and positive continua."""
        has_few_gaps = np.isnan(flux).mean(axis=1) <= MAX_GAP_FRACTION
        has_positive_continuum = (continuum(self.wavelength, flux) > 0).all(axis=1)
        is_usable: BoolArray = has_few_gaps & has_positive_continuum
        return is_usable

    def _smooth_flux(self, library: Library) -> FloatArray:
        """Return a library's flux (stars, pixels) on its own axis, smoothed to `fwhm`."""
        flux = mask_fill_values(library.flux).astype(float)
        return smooth(library.wavelength, flux, self.fwhm, _get_fwhm(library))

    def _rebin_to_rest_frame(self, library: Library, flux: FloatArray) -> FloatArray:
        """Rebin a library's smoothed `flux` (stars, pixels) to the rest frame (stars, bins)."""
        velocity = np.round(_measure_radial_velocities(library) / VELOCITY_STEP) * VELOCITY_STEP
        doppler_factors = np.exp(velocity / SPEED_OF_LIGHT)
        rest_flux = np.empty((len(flux), len(self.wavelength)))
        for factor in np.unique(doppler_factors):
            rows = doppler_factors == factor
            rest_flux[rows] = self.rebin(library.wavelength / factor, flux[rows], self.wavelength)
        return bridge_gaps(self.wavelength, rest_flux)


def _measure_radial_velocities(library: Library) -> FloatArray:
    """Measure radial velocities (stars,) in km/s by iterating the classifier's velocity search."""
    velocity = np.zeros(len(library))
    for _ in range(VELOCITY_ITERATIONS):
        rest_wavelengths = library.wavelength / np.exp(velocity[:, None] / SPEED_OF_LIGHT)
        spectra = [
            Spectrum(wavelength, flux, fwhm=library.fwhm)
            for wavelength, flux in zip(rest_wavelengths, library.flux)
        ]
        rebinned = rebin_spectra(spectra, DEFAULT_CONFIG)
        velocity += measure_spectra(rebinned, load_bundle().templates, DEFAULT_CONFIG).velocity
    return velocity


def _get_bundled_name(library: Library) -> str | None:
    """Return the name of a bundled library, such as "MILES", or None for any other library."""
    for name in BUNDLED_LIBRARY_PATHS:
        if library is load_bundled_library(name):
            return name.upper()
    return None


def _describe_selection(library: Library, is_usable: BoolArray, name: str) -> str:
    """Describe how many spectra the mask `is_usable` (stars,) keeps, and why it drops the rest."""
    has_type = np.isfinite(library.spt)
    note = (
        f"{name}: {is_usable.sum()} of {len(library)} spectra are usable; "
        f"{(~has_type).sum()} have no MK type and {(has_type & ~is_usable).sum()} have gaps in "
        f"over {MAX_GAP_FRACTION:.0%} of the bins or no positive continuum."
    )
    if library.fwhm is None:
        note += f" Its resolution is not given: taken as two pixels, {_get_fwhm(library):.1f} Å."
    return note


def _get_fwhm(library: Library) -> float:
    """Return a library's FWHM in Å, or the width of two pixels if it has none."""
    return library.fwhm or 2 * float(np.median(np.diff(library.wavelength)))


def is_continuum_normalized(flux: FloatArray) -> bool:
    """Return whether spectra (stars, pixels) have been divided by their continua.

    If so, the 50th or the 95th percentile of the flux is constant along a typical spectrum.
    """
    segments = np.array_split(flux, 10, axis=1)
    levels = np.array([np.percentile(segment, [50, 95], axis=1) for segment in segments])
    variation = levels.std(axis=0) / np.abs(levels).mean(axis=0)  # (2 percentiles, stars)
    median_variation = np.median(variation, axis=1)
    return bool(median_variation.min() < MAX_NORMALIZED_VARIATION)


def require_spectra(library: Library, min_count: int, description: str) -> None:
    """Raise InputError if `library` has fewer than `min_count` spectra."""
    if len(library) < min_count:
        raise InputError(
            f"too few {description}: at least {min_count} are required, got {len(library)}"
        )
