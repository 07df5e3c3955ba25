"""Line indices by their published bands, on a spectrum's own pixels and at its own resolution.

With F the flux and C a straight line through its means in the side bands, an equivalent width is
∫ (1 - F / C) dλ over the line, positive in absorption. With one side band, the index is the ratio
of the mean F in the line to that in the band.
"""

from typing import NamedTuple

import numpy as np

from ...learn.arrays import FloatArray
from ...spectra.preparation import bin_edges

Passbands = tuple[tuple[float, float], ...]  # in air, Å


class IndexDefinition(NamedTuple):
    """The passbands of one index, and their published source."""

    source: str
    lines: Passbands
    sidebands: Passbands

    @property
    def is_ratio(self) -> bool:
        """Whether it is a ratio of two mean fluxes, and not an equivalent width."""
        return len(self.sidebands) == 1


_LICK = "Trager et al. 1998"
_BALMER = "Worthey & Ottaviani 1997"
_REID = "Reid et al. 1995"
_MIN_COVERAGE = 0.9  # the fraction of each band that must have a flux
INDICES = {
    "CaK": IndexDefinition(
        "K18 of Beers et al. 1999", ((3924.7, 3942.7),), ((3903, 3923), (4000, 4020))
    ),
    "Hdelta": IndexDefinition(
        f"HdA of {_BALMER}", ((4083.5, 4122.25),), ((4041.6, 4079.75), (4128.5, 4161))
    ),
    "Gband": IndexDefinition(
        f"G4300 of {_LICK}", ((4281.375, 4316.375),), ((4266.375, 4282.625), (4318.875, 4335.125))
    ),
    "Hgamma": IndexDefinition(
        f"HgA of {_BALMER}", ((4319.75, 4363.5),), ((4283.5, 4319.75), (4367.25, 4419.75))
    ),
    "Hbeta": IndexDefinition(
        _LICK, ((4847.875, 4876.625),), ((4827.875, 4847.875), (4876.625, 4891.625))
    ),
    "Mgb": IndexDefinition(
        _LICK, ((5160.125, 5192.625),), ((5142.625, 5161.375), (5191.375, 5206.375))
    ),
    "NaD": IndexDefinition(
        _LICK, ((5876.875, 5909.375),), ((5860.625, 5875.625), (5922.125, 5948.125))
    ),
    "Halpha": IndexDefinition("Cohen et al. 1998", ((6548, 6578),), ((6420, 6455), (6600, 6640))),
    "TiO5": IndexDefinition(_REID, ((7126, 7135),), ((7042, 7046),)),
    "CaH2": IndexDefinition(_REID, ((6814, 6846),), ((7042, 7046),)),
    "CaH3": IndexDefinition(_REID, ((6960, 6990),), ((7042, 7046),)),
    "CaT": IndexDefinition(
        "Cenarro et al. 2001",
        ((8484, 8513), (8522, 8562), (8642, 8682)),
        ((8474, 8484), (8563, 8577), (8619, 8642), (8700, 8725), (8776, 8792)),
    ),
}


def _describe_columns() -> dict[str, dict[str, str]]:
    """Return the unit and description of each index's column, and of its error's."""
    columns = {}
    for name, index in INDICES.items():
        unit = "" if index.is_ratio else "Angstrom"
        description = f"{name} index ({index.source})"
        columns[name] = {"unit": unit, "description": description}
        columns[f"{name}_error"] = {
            "unit": unit,
            "description": f"1 sigma error of the {description}",
        }
    return columns


INDEX_COLUMNS = _describe_columns()


class _IndexPixels(NamedTuple):
    """The valid pixels of one index."""

    offset: FloatArray  # Å from the center of the index
    flux: FloatArray
    error: FloatArray
    line_weights: FloatArray  # (pixels,) the overlap of each with the lines, in Å
    sideband_weights: FloatArray  # (sidebands, pixels) the same for each side band


def measure_indices(
    wavelength: FloatArray, flux: FloatArray, error: FloatArray
) -> dict[str, float | None]:
    """Return INDEX_COLUMNS for a rest-frame spectrum in air; None where it lacks the bands."""
    edges = bin_edges(wavelength)
    columns: dict[str, float | None] = dict.fromkeys(INDEX_COLUMNS)
    for name, index in INDICES.items():
        pixels = _select_pixels(index, wavelength, edges, flux, error)
        measured = _measure_index(index, pixels) if pixels else None
        if measured:
            columns[name], columns[f"{name}_error"] = measured
    return columns


def _select_pixels(
    index: IndexDefinition,
    wavelength: FloatArray,
    edges: FloatArray,
    flux: FloatArray,
    error: FloatArray,
) -> _IndexPixels | None:
    """Return the valid pixels of `index`; None if they cover too little of any band."""
    bands = np.array([*index.lines, *index.sidebands])  # (bands, 2)
    first, last = np.searchsorted(edges, [bands.min(), bands.max()])
    span = slice(max(first - 1, 0), last)
    valid = np.isfinite(flux[span] + error[span])
    edges_in_band = np.clip(edges[span.start : last + 1], bands[:, :1], bands[:, 1:])
    overlap = np.diff(edges_in_band)[:, valid]  # (bands, pixels) in Å

    widths = np.ptp(bands, axis=1)
    covered = overlap.sum(axis=1)
    if (covered < _MIN_COVERAGE * widths).any():
        return None
    overlap *= (widths / covered)[:, None]  # rescale for the missing pixels
    return _IndexPixels(
        offset=wavelength[span][valid] - bands.mean(),
        flux=flux[span][valid],
        error=error[span][valid],
        line_weights=overlap[: len(index.lines)].sum(axis=0),
        sideband_weights=overlap[len(index.lines) :],
    )


def _measure_index(index: IndexDefinition, pixels: _IndexPixels) -> tuple[float, float] | None:
    """Return the index and its 1σ error; None if the continuum under a line is not positive."""
    # The continuum is a least-squares fit, and so linear in the flux: C = basis @ (fit_matrix @ F).
    term_count = 1 if index.is_ratio else 2  # a constant, or a straight line
    basis = np.vander(pixels.offset, term_count)
    # Each side band is weighted by its width.
    weighted_means = pixels.sideband_weights / np.sqrt(
        pixels.sideband_weights.sum(axis=1, keepdims=True)
    )
    fit_matrix = np.linalg.pinv(weighted_means @ basis) @ weighted_means
    C = np.where(pixels.line_weights > 0, basis @ (fit_matrix @ pixels.flux), 1)
    if not (C > 0).all():
        return None

    # The integral of F / C depends on each flux directly, and through the continuum.
    integral = float(pixels.line_weights / C @ pixels.flux)
    continuum_gradient = (pixels.line_weights * pixels.flux / C**2) @ basis @ fit_matrix
    gradient = pixels.line_weights / C - continuum_gradient
    sigma = float(np.linalg.norm(gradient * pixels.error))
    width = float(pixels.line_weights.sum())
    if index.is_ratio:
        return round(integral / width, 4), round(sigma / width, 4)
    return round(width - integral, 3), round(sigma, 3)
