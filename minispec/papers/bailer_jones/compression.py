"""Principal components analysis as compression and as a filter: section 5."""

import numpy as np

from ...learn import PCA
from ...learn.arrays import FloatArray
from ...spectra.preparation import normalise_area
from ..report import Results
from .data import Split
from .published import TABLE_3

# The types of the stars in Figures 7, 8 and 9.
SPT_M3_4 = 51.5
SPT_G3 = 38
SPT_F5 = 31

RETAINED_COMPONENT_COUNT = 25  # the paper's choice
FAINT_STAR_SNR = 20
SPECK_POSITION = 0.7  # as a fraction of the spectrum's length
SPECK_SIGMA = 2  # bins: the width of its Gaussian profile
SKY_NOISE_FRACTION = 0.25  # the rms of the plate grain, over the sky level


def reconstruction_quality(split: Split) -> Results:
    """Compute Table 3: the reconstruction quality R of the training half, and its derivatives.

    Parameters
    ----------
    split : Split
        A split of data set A.

    Returns
    -------
    dict
        "rows" maps each number of components n in Table 3 to [R, dR/dn, d²R/dn²], in percent.
        "levels_off" is the n at which dR/dn levels off.
    """
    pca = PCA().fit(split.get_spectra(split.main_format).train)
    quality = pca.reconstruction_quality()
    # The table extends to 820 components. Beyond the last available one, R is 100%.
    quality = np.pad(quality, (0, max(TABLE_3) - len(quality)), constant_values=100)
    first_derivative = np.diff(quality, prepend=0)
    second_derivative = np.diff(first_derivative, prepend=np.nan)
    first_derivative[0] = np.nan  # the paper omits it at n = 1, but uses it for d²R/dn² at n = 2
    rows = {n: [quality[n - 1], first_derivative[n - 1], second_derivative[n - 1]] for n in TABLE_3}
    return {"rows": rows, "levels_off": pca.optimal_components()}


def find_nearest_star(split: Split, spt: float) -> tuple[str, FloatArray]:
    """Return the label and spectrum (bins,) of the test star whose type is nearest to `spt`."""
    row = np.abs(split.test.spt - spt).argmin()
    label = f"{split.test.name[row]}, {split.test.sptype[row]}"
    return label, split.get_spectra(split.main_format).test[row]


def with_noise(flux: FloatArray) -> FloatArray:
    """Add seeded Gaussian noise to a spectrum, to simulate a faint star (Figure 8).

    Parameters
    ----------
    flux : ndarray of shape (bins,)
        The spectrum.

    Returns
    -------
    ndarray of shape (bins,)
        A copy with a signal-to-noise ratio of 20 at the mean flux.
    """
    noise_sigma = flux.mean() / FAINT_STAR_SNR
    return flux + np.random.default_rng(0).normal(0, noise_sigma, len(flux))


def with_speck(flux: FloatArray) -> FloatArray:
    """Add a dust speck, which a plate scanner reads as a spike in the flux (Figure 9).

    Parameters
    ----------
    flux : ndarray of shape (bins,)
        The spectrum, with a mean of 1.

    Returns
    -------
    ndarray of shape (bins,)
        A copy with a Gaussian of height 1 and σ = 2 bins, at 70% of its length.
    """
    offset = np.arange(len(flux)) - SPECK_POSITION * len(flux)  # in bins
    speck: FloatArray = np.exp(-0.5 * (offset / SPECK_SIGMA) ** 2)
    return flux + speck


def sky(bins: int) -> FloatArray:
    """Simulate blank sky: a constant level plus seeded noise from the plate grain (Figure 10).

    Parameters
    ----------
    bins : int
        The length of the spectrum.

    Returns
    -------
    ndarray of shape (bins,)
        The area-normalized spectrum.
    """
    flux = np.random.default_rng(0).normal(1, SKY_NOISE_FRACTION, bins)
    return normalise_area(np.abs(flux))


def _compute_retained_fraction(pca: PCA, degraded: FloatArray, clean: FloatArray) -> float:
    """Return the fraction, by rms, of `degraded - clean` (bins,) that reconstruction retains."""
    reconstructed_degraded, reconstructed_clean = pca.reconstruct(
        [degraded, clean], RETAINED_COMPONENT_COUNT
    )
    retained_norm = np.linalg.norm(reconstructed_degraded - reconstructed_clean)
    return float(retained_norm / np.linalg.norm(degraded - clean))


def evaluate_filtering(split: Split) -> Results:
    """Measure how 25 components reconstruct stars, noise, dust and sky (Figures 6 and 8-10)."""
    pca = split.pca[split.main_format]
    test_flux = split.get_spectra(split.main_format).test
    star_errors = pca.reconstruction_error(test_flux, RETAINED_COMPONENT_COUNT)
    sky_flux = sky(bins=test_flux.shape[1])
    [sky_error] = pca.reconstruction_error(sky_flux[None], RETAINED_COMPONENT_COUNT)
    _, g3_flux = find_nearest_star(split, SPT_G3)
    _, f5_flux = find_nearest_star(split, SPT_F5)
    return {
        "stars_95_percent": np.percentile(star_errors, 95),
        "sky": sky_error,
        "noise_left": _compute_retained_fraction(pca, with_noise(g3_flux), g3_flux),
        "speck_left": _compute_retained_fraction(pca, with_speck(f5_flux), f5_flux),
    }
