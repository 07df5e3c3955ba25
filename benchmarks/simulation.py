"""A generator of random observing conditions, shared by a benchmark and a property test.

A Condition is a wavelength range, a resolution, an S/N and any combination of defects. This
simulator is independent of the classifier's training augmentation and of its forward model.
"""

from dataclasses import dataclass

import numpy as np

from minispec import Library
from minispec.spectra.continuum import continuum
from minispec.spectra.kernel import FWHM_PER_SIGMA
from minispec.spectra.preparation import resample, smooth

# The bounds of the first wavelength in Å, with their probabilities.
FIRST_WAVELENGTHS = {(3750, 4000): 0.45, (4000, 6500): 0.40, (6300, 8400): 0.15}
MAX_WAVELENGTH = 9000
STRONG_LINES = (3933.7, 3968.5, 4101.7, 4226.7, 4340.5, 4861.3, 5175, 5892.9, 6562.8, 8542.1)
# Equivalent widths relative to Hα, in an H II region.
NEBULAR_LINES = {
    3868.8: 0.03, 3970.1: 0.05, 4101.7: 0.09, 4340.5: 0.16, 4861.3: 0.35, 4958.9: 0.15,
    5006.8: 0.45, 5875.6: 0.04, 6548.0: 0.1, 6562.8: 1, 6583.5: 0.3, 6716.4: 0.15, 6730.8: 0.11,
}  # fmt: skip
# The equivalent width and the intrinsic FWHM in Å, for E(B - V) = 1.
INTERSTELLAR_LINES = {
    3933.7: (0.6, 0.5), 3968.5: (0.35, 0.5), 4428: (2.2, 18), 5780.5: (0.55, 2.1),
    5797.1: (0.15, 0.9), 5890.0: (0.9, 0.5), 5895.9: (0.75, 0.5), 6203: (0.2, 2),
    6283.8: (1.3, 5), 6613.6: (0.22, 1.1), 7699.0: (0.2, 0.3), 8620.4: (0.35, 4.3),
}  # fmt: skip


@dataclass(frozen=True)
class Condition:
    """One simulated instrument and reduction. Wavelengths and the FWHM are in Å."""

    first_wavelength: float
    last_wavelength: float
    fwhm: float
    snr: float  # per pixel, at the median flux
    defects: tuple[str, ...] = ()  # keys of DEFECTS
    states_fwhm: bool = False
    seed: int = 0  # of the noise and of the defects' parameters

    def __str__(self):
        setup = f"{self.first_wavelength:.0f}-{self.last_wavelength:.0f} Å at {self.fwhm:.1f} Å"
        return ", ".join([setup, f"S/N {self.snr:.0f}", *self.defects])


def draw_log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_condition(rng, defect_names, defect_probability=0.25):
    """Draw a Condition that has each of `defect_names` with `defect_probability`."""
    bounds = rng.choice(list(FIRST_WAVELENGTHS), p=list(FIRST_WAVELENGTHS.values()))
    first_wavelength = rng.uniform(*bounds)
    fwhm = draw_log_uniform(rng, 1.5, 20)
    length = fwhm * draw_log_uniform(rng, 150, 1200)
    return Condition(
        first_wavelength=first_wavelength,
        last_wavelength=min(first_wavelength + length, MAX_WAVELENGTH),
        fwhm=fwhm,
        snr=draw_log_uniform(rng, 15, 300),
        defects=tuple(name for name in defect_names if rng.random() < defect_probability),
        states_fwhm=bool(rng.random() < 0.5),
        seed=int(rng.integers(2**32)),
    )


def make_line_profile(wavelength, center, fwhm):
    """Return a Gaussian (pixels,) of unit area, in 1 / Å."""
    sigma = fwhm / FWHM_PER_SIGMA
    return np.exp(-0.5 * ((wavelength - center) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))


def add_interstellar_lines(wavelength, flux, fwhm, rng):
    """Multiply by Ca II, Na I, K I and the diffuse bands of E(B - V) = 0.3 to 1.2."""
    absorption = sum(
        width * make_line_profile(wavelength, center, np.hypot(fwhm, intrinsic_fwhm))
        for center, (width, intrinsic_fwhm) in INTERSTELLAR_LINES.items()
    )
    return flux * np.exp(-rng.uniform(0.3, 1.2) * absorption)


def add_nebular_lines(wavelength, flux, fwhm, rng):
    """Add the emission of an H II region, with an Hα equivalent width of 3 to 20 Å."""
    emission = sum(
        ratio * make_line_profile(wavelength, center, fwhm)
        for center, ratio in NEBULAR_LINES.items()
    )
    return flux + rng.uniform(3, 20) * emission * continuum(wavelength, flux)


def add_scattered_light(wavelength, flux, fwhm, rng):
    """Add a constant 5 to 15% of the median flux."""
    return flux + rng.uniform(0.05, 0.15) * np.nanmedian(flux, axis=1, keepdims=True)


def apply_filter_edge(wavelength, flux, fwhm, rng):
    """Multiply by a response that rises from zero over 50 to 180 Å, mostly at the blue end."""
    end = wavelength[0] if rng.random() < 0.75 else wavelength[-1]
    ramp = np.clip(np.abs(wavelength - end) / rng.uniform(50, 180), 0, 1)
    response = ramp if rng.random() < 0.5 else np.sin(np.pi / 2 * ramp) ** 2
    return flux * response


def apply_fringes(wavelength, flux, fwhm, rng):
    """Multiply by a sinusoid of 1 to 3%, with a period of 30 to 80 Å."""
    cycles = wavelength / rng.uniform(30, 80) + rng.random((len(flux), 1))
    return flux * (1 + rng.uniform(0.01, 0.03) * np.sin(2 * np.pi * cycles))


def apply_arm_offset(wavelength, flux, fwhm, rng):
    """Scale the flux beyond a random wavelength by up to 15%, as at the join of two arms."""
    is_red_arm = wavelength > rng.uniform(wavelength[0], wavelength[-1])
    return flux * np.where(is_red_arm, rng.uniform(0.85, 1.15), 1)


def apply_ghost_image(wavelength, flux, fwhm, rng):
    """Move 10 to 25% of the flux by about one FWHM, which makes every line asymmetric."""
    fraction = rng.uniform(0.1, 0.25)
    ghost = resample(wavelength + rng.uniform(0.7, 1.3) * fwhm, flux, wavelength)
    return (1 - fraction) * flux + fraction * ghost


def add_cosmic_rays(wavelength, flux, fwhm, rng):
    """Multiply 0.3% of the pixels by 2 to 20."""
    is_hit = rng.random(flux.shape) < 0.003
    return flux * np.where(is_hit, rng.uniform(2, 20, flux.shape), 1)


def interpolate_over_line(wavelength, flux, fwhm, rng):
    """Replace 18 Å on either side of a strong line by a straight line."""
    centers = [line for line in STRONG_LINES if wavelength[0] + 30 < line < wavelength[-1] - 30]
    if not centers:
        return flux
    keep = np.abs(wavelength - rng.choice(centers)) > 18
    return np.array([np.interp(wavelength, wavelength[keep], row[keep]) for row in flux])


# In the order in which they affect the light. Each takes (wavelength, flux, fwhm, rng).
DEFECTS_BEFORE_NOISE = {
    "interstellar lines": add_interstellar_lines,
    "nebular lines": add_nebular_lines,
    "scattered light": add_scattered_light,
    "ghost image": apply_ghost_image,
    "fringes": apply_fringes,
    "filter edge": apply_filter_edge,
}
DEFECTS_AFTER_NOISE = {
    "cosmic rays": add_cosmic_rays,
    "arm offset": apply_arm_offset,
    "interpolated line": interpolate_over_line,
}
COMMON_DEFECTS = (
    "interstellar lines", "nebular lines", "scattered light", "filter edge", "interpolated line",
)  # fmt: skip
# The training augmentation simulates none of these, so they test generalization.
HELD_OUT_DEFECTS = ("ghost image", "fringes", "cosmic rays", "arm offset")


def simulate_observation(stars, condition):
    """Return the Library `stars` under `condition`, without those that lack much of its range."""
    rng = np.random.default_rng(condition.seed)
    fwhm = max(condition.fwhm, stars.fwhm)
    pixel_width = condition.fwhm / 2.5
    wavelength = np.arange(condition.first_wavelength, condition.last_wavelength, pixel_width)
    is_covered = np.isfinite(resample(stars.wavelength, stars.flux, wavelength)).mean(axis=1) > 0.8
    stars = stars.select(is_covered)
    smoothed = smooth(stars.wavelength, stars.flux, fwhm, stars.fwhm)
    flux = resample(stars.wavelength, smoothed, wavelength)
    sigma = np.nanmedian(flux, axis=1, keepdims=True) / condition.snr

    for name, apply_defect in DEFECTS_BEFORE_NOISE.items():
        if name in condition.defects:
            flux = apply_defect(wavelength, flux, fwhm, rng)
    flux = flux + sigma * rng.normal(size=flux.shape)
    for name, apply_defect in DEFECTS_AFTER_NOISE.items():
        if name in condition.defects:
            flux = apply_defect(wavelength, flux, fwhm, rng)
    stated_fwhm = fwhm if condition.states_fwhm else None
    return Library(wavelength, flux, stars.name, stars.sptype, fwhm=stated_fwhm)
