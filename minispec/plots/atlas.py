"""Select the wavelength region and the atlas stars for `plot_result`, and normalize their flux.

The atlas is the set of comparison stars in the bundled model. A `row` is an index into it.
"""

from typing import NamedTuple

import numpy as np

from ..classifier.model import load_bundle
from ..classifier.preprocessing.grid import GRID, KM_S_PER_PIXEL, shift_spectra
from ..classifier.results.result import Evidence
from ..learn.arrays import BoolArray, FloatArray
from ..spectra.continuum import continuum, divide_by_continuum
from ..spectra.lines import SPEED_OF_LIGHT
from ..spectra.preparation import mask_fill_values, nan_median, resample, smooth

SUBDWARF = 6  # the luminosity class number after V
NEIGHBOR_OFFSET = 2.0  # SpT from the requested type to the earlier and the later star

# Terms of the distance between an atlas star and a requested type, in SpT.
CLASS_PENALTY = 1.5  # per luminosity class of difference
GAP_PENALTY = 4.0  # times the fraction of the region in which the star has no data
FALLBACK_PENALTY = 100.0  # for a star that must be selected only if there is no other candidate

_MIN_RESOLUTION_ELEMENTS = 50  # minimum width of a region, in units of the FWHM
_MAX_BLUE_START = 4500  # Å; a region that starts at a longer wavelength has few lines
_MIN_RED_WIDTH = 1600  # Å; minimum width of such a region


class Region(NamedTuple):
    """The default wavelength region for types up to `max_spt`."""

    max_spt: float
    start: float  # Å
    width: float  # Å


REGIONS = (
    Region(17.5, 3900, 800),  # O and B
    Region(47.5, 3900, 700),  # A to K
    Region(54.5, 5800, 1600),  # M
    Region(np.inf, 6800, 2100),  # late M and L
)


class StarSelection(NamedTuple):
    """The atlas stars of one panel."""

    rows: list[int]  # from top to bottom
    best_row: int  # the best match, over which the spectrum is drawn


class NormalizedSpectra(NamedTuple):
    """The spectrum and some atlas stars, divided by their continua."""

    fwhm: float  # Å; the common resolution
    spectrum: FloatArray  # (PIXELS,), including the pixels that the classifier did not use
    stars: dict[int, FloatArray]  # (PIXELS,) for each atlas row


class Comparison:
    """A spectrum and the atlas, within the wavelength region that is diagnostic at a type."""

    def __init__(self, evidence: Evidence, spt: float, at_rest: bool) -> None:
        """Select the region for `spt`, and find the atlas stars that cover it.

        If `at_rest` is False, the shift to the rest frame is undone: the velocity is meaningless
        when no template matched.
        """
        if not at_rest:
            pixel_offset = np.full((1, 1), -evidence.velocity / KM_S_PER_PIXEL)
            observed_flux = shift_spectra(evidence.flux[None], pixel_offset)[0]
            evidence = evidence._replace(velocity=0.0, flux=observed_flux)
        self.at_rest = at_rest
        self.evidence = evidence
        self.is_used = np.isfinite(evidence.flux)  # (PIXELS,)
        self.region = _select_region(GRID[self.is_used], spt, evidence.fwhm)
        start, end = self.region
        self.is_used_in_region = self.is_used & (start <= GRID) & (end >= GRID)  # (PIXELS,)

        self.atlas = load_bundle().atlas
        self.types = self.atlas.types
        self.classes = np.where(self.atlas.kind == "star", self.atlas.luminosity, SUBDWARF)
        region_flux = self.atlas.flux[:, self.is_used_in_region]
        self.missing_fraction = np.isnan(region_flux).mean(axis=1)  # (stars,)
        self.has_coverage = self.missing_fraction < 0.5

    def select_by_type(self, spt: float, luminosity: int) -> StarSelection:
        """Select the best match to a type, between an earlier and a later star."""
        atlas_spt = self.atlas.spt
        best_row = self._find_best_match(spt, luminosity)
        is_earlier = self.has_coverage & (atlas_spt <= min(spt, atlas_spt[best_row]) - 1)
        is_later = self.has_coverage & (atlas_spt >= max(spt, atlas_spt[best_row]) + 1)
        earlier = self._find_nearest(spt - NEIGHBOR_OFFSET, luminosity, is_earlier)
        later = self._find_nearest(spt + NEIGHBOR_OFFSET, luminosity, is_later)
        return StarSelection([*earlier, best_row, *later], best_row)

    def select_by_class(self, spt: float, luminosity: int) -> StarSelection:
        """Select the best match to a type, and a star of each of the two nearest other classes."""
        best_row = self._find_best_match(spt, luminosity)
        is_near = self.has_coverage & (np.abs(self.atlas.spt - spt) < 2 * NEIGHBOR_OFFSET)
        other_classes = set(range(1, SUBDWARF + 1)) - {self.classes[best_row]}
        other_rows = []
        for class_number in sorted(other_classes, key=lambda number: abs(number - luminosity)):
            is_candidate = is_near & (self.classes == class_number)
            other_rows += self._find_nearest(spt, luminosity, is_candidate)
        brightest_first = sorted([best_row, *other_rows[:2]], key=lambda row: self.classes[row])
        return StarSelection(brightest_first, best_row)

    def select_by_kind(self, kind: str) -> StarSelection | None:
        """Select the best-fitting star of a `kind`, between two others of that kind.

        Returns None if no star of that kind covers the region.
        """
        atlas = self.atlas
        rows = np.flatnonzero(self.has_coverage & (atlas.kind == kind)).tolist()
        if not rows:
            return None
        rows.sort(key=lambda row: atlas.fwhm[row])  # each star's highest resolution comes first
        fitted_rows = [row for row in rows if atlas.star[row] == self.evidence.fitted_star]
        best_row = fitted_rows[0] if fitted_rows else rows[0]
        other_rows = [row for row in rows if atlas.star[row] != atlas.star[best_row]]
        # False sorts before True, so stars of the same type as the best match come first.
        other_rows.sort(key=lambda row: atlas.sptype[row] != atlas.sptype[best_row])
        return StarSelection([*other_rows[:1], best_row, *other_rows[1:2]], best_row)

    def _find_best_match(self, spt: float, luminosity: int) -> int:
        """Return the row nearest to a type, among all stars that have an SpT."""
        [row] = self._find_nearest(spt, luminosity, np.isfinite(self.atlas.spt))
        return row

    def _find_nearest(self, spt: float, luminosity: int, is_candidate: BoolArray) -> list[int]:
        """Return [row] of the candidate nearest to a type; [] if the mask (stars,) is all False."""
        distance = np.abs(self.atlas.spt - spt) + CLASS_PENALTY * np.abs(self.classes - luminosity)
        distance += GAP_PENALTY * self.missing_fraction
        is_unrequested_subdwarf = (self.classes == SUBDWARF) & (luminosity != SUBDWARF)
        distance[~self.has_coverage | is_unrequested_subdwarf] += FALLBACK_PENALTY
        rows = np.flatnonzero(is_candidate)
        nearest: list[int] = rows[np.argsort(distance[rows])[:1]].tolist()
        return nearest

    def format_star_label(self, row: int) -> str:
        """Return an atlas star's catalogue type and name, on two lines."""
        mk = self.types[row]
        displayed_type = mk if mk.kind == "star" else self.atlas.sptype[row]
        return f"{displayed_type}\n{self.atlas.name[row]}"

    def normalize_spectra(self, rows: list[int], best_row: int) -> NormalizedSpectra:
        """Smooth the spectrum and the stars in `rows` to one FWHM, and divide by their continua.

        The FWHM is the larger of the spectrum's and that of the star in `best_row`.
        """
        evidence = self.evidence
        fwhm = max(evidence.fwhm, float(self.atlas.fwhm[best_row]))
        stars = [smooth(GRID, self.atlas.flux[row], fwhm, self.atlas.fwhm[row]) for row in rows]
        spectrum = smooth(GRID, evidence.flux, fwhm, evidence.fwhm)
        flux = np.array([spectrum, *stars])
        # The same filter over the same pixels gives all rows the same continuum errors.
        start, end = self.region
        window = min(0.6 * (end - start), 900)  # Å
        continua = continuum(GRID, np.where(self.is_used, flux, np.nan), window)
        # Pixels that the classifier did not use show the input flux.
        input_flux = _resample_input_flux(evidence) / compute_flux_scale(evidence)
        flux[0] = np.where(self.is_used, flux[0], input_flux)
        flux = divide_by_continuum(flux, continua)
        return NormalizedSpectra(fwhm, flux[0], dict(zip(rows, flux[1:])))


def _resample_input_flux(evidence: Evidence) -> FloatArray:
    """Return the input flux (PIXELS,), shifted to the rest frame and resampled onto GRID."""
    spectrum = evidence.spectrum
    rest_wavelength = spectrum.air_wavelength / np.exp(evidence.velocity / SPEED_OF_LIGHT)
    return resample(rest_wavelength, mask_fill_values(spectrum.flux), GRID)


def compute_flux_scale(evidence: Evidence) -> float:
    """Return the factor that converts `evidence.flux` to the units of the input flux."""
    flux = np.where(evidence.flux == 0, np.nan, evidence.flux)
    return float(nan_median(_resample_input_flux(evidence) / flux))


def _select_region(wavelength: FloatArray, spt: float, fwhm: float) -> tuple[float, float]:
    """Return (start, end) in Å of the region for `spt`, moved onto the usable `wavelength`.

    It is widened at a large `fwhm` and in the red, where it would contain few lines.
    """
    # `not >` rather than `<=`, so that NaN selects the first region.
    default = next(region for region in REGIONS if not spt > region.max_spt)
    start_index = min(int(np.searchsorted(wavelength, default.start)), len(wavelength) - 1)
    start = wavelength[start_index]
    width = max(default.width, _MIN_RESOLUTION_ELEMENTS * fwhm)
    if start > _MAX_BLUE_START:
        width = max(width, _MIN_RED_WIDTH)
    # Shift a region that extends past the last wavelength, but not to before the first.
    start = min(start, wavelength[-1] - width)
    start = max(start, wavelength[0])
    return start, min(start + width, wavelength[-1])
