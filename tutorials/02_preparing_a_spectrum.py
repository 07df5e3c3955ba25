# %% [markdown]
# # 2. Preparing a spectrum
#
# **Two spectrographs observe one star. How do we make the spectra agree?**
#
# They differ in resolution, in wavelength sampling, and in continuum shape. A classifier would
# learn all three, so we remove them in turn. Our star is in both bundled libraries.

# %%
from pathlib import Path

import numpy as np

import minispec
from minispec import plots
from minispec.spectra.continuum import continuum, remove_continuum
from minispec.spectra.preparation import bin_edges, normalise_area, resample, smooth

OUTPUT_DIRECTORY = Path("tutorial-output")
OUTPUT_DIRECTORY.mkdir(exist_ok=True)

star = minispec.read_library("miles").find("HD134083")  # F5 V
stelib_star = minispec.read_library("stelib").find("HD134083")
is_blue = (star.wavelength > 3800) & (star.wavelength < 5400)
wavelength = star.wavelength[is_blue]
flux = star.flux[is_blue]
print(f"FWHM: MILES {star.fwhm} Å, STELIB {stelib_star.fwhm} Å")

# %% [markdown]
# ## Resolution
#
# A spectrograph convolves the spectrum with a roughly Gaussian *line-spread function*, whose full
# width at half maximum (FWHM) is $2.355 σ$. We can lower the resolution, but not raise it. Gaussian
# widths add in quadrature, so the *kernel* $K$ is:
#
# $$ σ = \sqrt{\text{FWHM}_{\text{target}}^2 - \text{FWHM}_{\text{native}}^2} / 2.355 $$
#
# $$
# K_{ji} = \exp\left(-\frac{(λ_j - λ_i)^2}{2σ^2}\right), \quad
# g_j = \frac{\sum_i K_{ji} f_i}{\sum_i K_{ji}}
# $$

# %%
FWHM = 8.0
sigma = np.sqrt(FWHM**2 - star.fwhm**2) / np.sqrt(8 * np.log(2))

j = 600
total = 0.0
weight = 0.0
for i in range(len(flux)):
    k = np.exp(-((wavelength[j] - wavelength[i]) ** 2) / (2 * sigma**2))
    total += k * flux[i]
    weight += k

K = np.exp(-((wavelength[:, None] - wavelength) ** 2) / (2 * sigma**2))  # every j at once
smoothed = K @ flux / K.sum(axis=1)

assert np.isclose(smoothed[j], total / weight)
assert np.allclose(smoothed, smooth(wavelength, flux, FWHM, star.fwhm), rtol=1e-4)

# %% [markdown]
# ## Resampling
#
# A pixel is a bin, not a point. A new bin takes from each old one in proportion to their overlap:
#
# $$ g_j = \frac{1}{Δλ_j} \sum_i f_i \, \text{overlap}_{ij} $$
#
# That sum is the cumulative integral of $f$ at the bin's upper edge, minus that at its lower edge.

# %%
grid = np.arange(3900.0, 5300.0, 3.0)
old_edges = bin_edges(wavelength)
new_edges = bin_edges(grid)

j = 147
total = 0.0
for i in range(len(flux)):
    overlap = min(old_edges[i + 1], new_edges[j + 1]) - max(old_edges[i], new_edges[j])
    total += smoothed[i] * max(overlap, 0)

integral = np.concatenate([[0], np.cumsum(smoothed * np.diff(old_edges))])
rebinned = np.diff(np.interp(new_edges, old_edges, integral)) / np.diff(new_edges)

assert np.isclose(rebinned[j], total / (new_edges[j + 1] - new_edges[j]))
assert np.allclose(rebinned, resample(wavelength, smoothed, grid))

# %% [markdown]
# ## The continuum
#
# Dust, air and the instrument all tilt a spectrum, so MK types depend on lines alone. We divide by
# a smooth curve (*continuum normalisation*). A running mean is biased low by each strong line; a
# running median is more robust.
#
# $$ c_j = \text{median of the } f_i \text{ within 100 Å of } λ_j $$
#
# The package takes medians of blocks and smooths them, which is faster and nearly the same.

# %%
half_window = 33  # pixels: about 100 Å
padded = np.pad(rebinned, half_window, mode="edge")
loop_median = [np.median(padded[j : j + 2 * half_window + 1]) for j in range(len(grid))]

windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * half_window + 1)  # (pixels, window)
running_median = np.median(windows, axis=1)

assert np.allclose(running_median, loop_median)
assert np.median(np.abs(running_median / continuum(grid, rebinned) - 1)) < 0.01

figure, ax = plots.new_figure(size=(9, 4))
ax.plot(grid, rebinned, "0.4", linewidth=0.7)
ax.plot(grid, windows.mean(axis=1), label="running mean")
ax.plot(grid, running_median, label="running median")
ax.plot(grid, continuum(grid, rebinned), "--", label="minispec")
ax.set(xlabel="Wavelength (Å)", ylabel="Flux")
ax.legend()
plots.save_figure(figure, OUTPUT_DIRECTORY / "02_continuum.png")

# %% [markdown]
# ## Do they agree now?
#
# Both libraries are flux-calibrated, which an observer's spectrum seldom is. So we tilt the second
# as an uncalibrated detector might, and follow the difference through the steps.

# %%
tilted = stelib_star.flux * (stelib_star.wavelength / 4500) ** 2
raw = np.array([resample(wavelength, flux, grid), resample(stelib_star.wavelength, tilted, grid)])
tilted_smoothed = smooth(stelib_star.wavelength, tilted, FWHM, stelib_star.fwhm)
matched = np.array([rebinned, resample(stelib_star.wavelength, tilted_smoothed, grid)])
stages = {
    "resampled": normalise_area(raw),
    "and continuum-normalised": remove_continuum(grid, raw),
    "and resolution-matched": remove_continuum(grid, matched),
}
figure, axes = plots.new_figure(3, 1, (9, 6), sharex=True)
for ax, (name, pair) in zip(axes, stages.items()):
    ax.plot(grid, pair.T, linewidth=0.8)
    ax.set(title=f"{name}: rms difference {np.std(pair[0] - pair[1]):.1%}", ylabel="Flux")
axes[0].legend(["MILES", "STELIB, tilted"])
axes[-1].set_xlabel("Wavelength (Å)")
plots.save_figure(figure, OUTPUT_DIRECTORY / "02_agreement.png")

# %% [markdown]
# ## Exercises
#
# Replace each line marked `# TODO` with as many as you need, until its cell prints "passed".
#
# **1.** Many spectrographs have a constant *resolving power* $R = λ / \text{FWHM}$, so the FWHM
# grows to the red. Degrade a spectrum on `wavelength` to a given $R$. Each row of $K$ then has its
# own $σ$.


# %%
def smooth_to_resolving_power(flux, native_fwhm, R):
    """Smooth a spectrum from a constant FWHM of `native_fwhm` Å to a FWHM of λ / R."""
    return smooth(wavelength, flux, 4500 / R, native_fwhm)  # TODO


actual = smooth_to_resolving_power(flux, star.fwhm, 800)
indices = [150, 600, 1500]
expected = [smooth(wavelength, flux, wavelength[j] / 800, star.fwhm)[j] for j in indices]
print("Exercise 1:", "passed" if np.allclose(actual[indices], expected, 1e-3) else "failed")

# %% [markdown]
# **2.** A star that recedes at $v$ has $λ_{\text{observed}} = λ_{\text{rest}} (1 + v / c)$. Measure
# this *radial velocity* to 15 km/s by grid search: `resample` the template for each trial $v$, and
# keep the best match.


# %%
def measure_velocity(observed, template):
    """Return v in km/s, within ±500, from line-only flux on `grid` and a rest-frame template."""
    return 0.0  # TODO


C = 299_792.458  # km/s
template = remove_continuum(grid, rebinned)
shifted = {v: resample(wavelength * (1 + v / C), smoothed, grid) for v in (-340, 65, 210)}
residuals = []
for v, observed in shifted.items():
    residuals.append(measure_velocity(remove_continuum(grid, observed), template) - v)
print("Exercise 2:", "passed" if np.abs(residuals).max() < 15 else "failed", np.round(residuals))

# %% [markdown]
# **3.** Lines bias even the median below the true continuum. Fit a cubic, reject the pixels below
# it, and iterate a few times. On this synthetic spectrum the error must be under 3%.


# %%
def fit_envelope(flux):
    """Return the continuum (pixels,) of a spectrum on `grid` whose lines are all in absorption."""
    return continuum(grid, flux)  # TODO


true_continuum = (grid / 4500) ** -2
line_centers = np.random.default_rng(0).uniform(3900, 5300, 120)
optical_depth = 0.2 * np.exp(-(((grid[:, None] - line_centers) / 4) ** 2)).sum(axis=1)
synthetic = true_continuum * np.exp(-optical_depth)
max_error = np.abs(fit_envelope(synthetic) / true_continuum - 1).max()
print("Exercise 3:", "passed" if max_error < 0.03 else "failed", f"(max error {max_error:.1%})")
