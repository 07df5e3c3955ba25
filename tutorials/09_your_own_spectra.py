# %% [markdown]
# # 9. Your own spectra
#
# **What type is my star, and can I trust the answer?**
#
# `minispec.classify("star.fits")` is all it takes. But the default model was trained on the
# bundled stars, so testing it on one of those would prove nothing. We start instead where you would
# with a library of your own: by training, with some stars held out as a test set.
#
# ## Train on your own library
#
# A library is wavelengths, fluxes and types. (Or a CSV with the columns `file` and `type`.)

# %%
from pathlib import Path

import numpy as np

import minispec
from minispec import plots
from minispec.plots import plot_result
from minispec.spectra.continuum import remove_continuum

OUTPUT_DIRECTORY = Path("tutorial-output")
OUTPUT_DIRECTORY.mkdir(exist_ok=True)

miles = minispec.read_library("miles")
is_test = (np.arange(len(miles)) % 2 == 0) | (miles.name == "HD10307")
train = miles.select(~is_test & np.isfinite(miles.spt))
library = minispec.Library(train.wavelength, train.flux, train.name, train.sptype, fwhm=train.fwhm)

minispec.train(library).save(OUTPUT_DIRECTORY / "model.npz")
model = minispec.load_model(OUTPUT_DIRECTORY / "model.npz")

# %% [markdown]
# ## Classify a file
#
# Two columns of text are enough. The resolution, radial velocity and noise are measured from the
# spectrum, so one model covers them all. To use your own file, change `path`.

# %%
star = miles.find("HD10307")  # G2 V in the catalogue
path = OUTPUT_DIRECTORY / "star.txt"
np.savetxt(path, np.column_stack([star.wavelength, star.flux]))

result = minispec.classify(path, model)
print(f"{result.mk}: SpT {result.spt:.1f} ± {result.spt_error:.1f}, flags {result.flags}")
plots.save_figure(plot_result(result), OUTPUT_DIRECTORY / "09_result.png")

# %% [markdown]
# ## Read the plot
#
# At the top is the spectrum as you gave it. Below, as in an atlas, it lies among library stars of
# neighbouring types and luminosity classes. Check the marked lines: those are what a classifier
# would decide by. `minispec inspect` shows the same plot in a window, where keys step through
# the library.
#
# The heading's $E$ is the error of the PCA reconstruction (tutorial 3). The result has both curves:
#
# $$ E = 100\% \, \frac{\sum_i |y_i - x_i|}{\sum_i x_i} $$

# %%
x = result.evidence.lines
y = result.evidence.reconstruction
absolute_error = 0.0
total = 0.0
for i in range(len(x)):
    if np.isfinite(x[i]):  # NaN marks a pixel that was not used
        absolute_error += abs(y[i] - x[i])
        total += x[i]

E = 100 * np.nansum(np.abs(y - x)) / np.nansum(x)
assert np.isclose(E, 100 * absolute_error / total, rtol=1e-3)
assert abs(E - result.reconstruction_error) < 0.1
print(f"E = {E:.2f}%")

# %% [markdown]
# ## Read the flags
#
# Some flags are warnings beside a type. With others the type is withheld, since no prediction is
# better than a wrong one, and `note` says why. Here is our star degraded in two ways, and a
# Wolf-Rayet star, which has a `kind` but no MK type. Tutorial 10 shows how these are decided.

# %%
rng = np.random.default_rng(0)
emission = 1 + 2 * np.exp(-0.5 * ((star.wavelength - 6562.8) / 3) ** 2)
anomalies = {
    "Hα in emission": (star.wavelength, star.flux * emission),
    "very low S/N": (star.wavelength, star.flux + rng.normal(0, 5, len(star.flux))),
    "Wolf-Rayet star": minispec.read_library("stelib").find("HD86161"),
}
for name, spectrum in anomalies.items():
    flagged = minispec.classify(spectrum, model)
    print(f"{name}: {flagged.mk or 'no type'}, flags {flagged.flags}. {flagged.note}")
    assert flagged.flags

# %% [markdown]
# ## How good is the model?
#
# Evaluate it on the test set. A *calibrated* 1σ error bar contains about 68% of the catalogue's
# types; that fraction is its *coverage*. We exclude the metal-poor stars, whose catalogue types are
# the least reliable.

# %%
test = miles.select(is_test & np.isfinite(miles.spt) & (miles.feh > -0.7))
results = minispec.classify_many(test, model)
spt = np.array([r.spt for r in results], float)  # NaN where withheld
spt_error = np.array([r.spt_error for r in results], float)
is_typed = np.isfinite(spt)
spt = spt[is_typed]
spt_error = spt_error[is_typed]
catalog_spt = test.spt[is_typed]

scores = minispec.evaluate(test, model=model)
print(f"{scores.spectra} stars, {scores.withheld:.0%} withheld; σ68 = {scores.sigma_68:.2f} SpT")
print(f"{scores.coverage:.0%} of catalogue types are within the error bar")

figure = plots.plot_predictions(catalog_spt, spt)
residuals = spt - catalog_spt
worst_index = np.abs(residuals).argmax()
label = f"{test.name[is_typed][worst_index]}, listed as {test.sptype[is_typed][worst_index]}"
point = (catalog_spt[worst_index], spt[worst_index])
figure.axes[0].annotate(label, point, (8, -3), textcoords="offset points")
print(f"The largest residual, {abs(residuals[worst_index]):.0f} SpT: {label}")
plots.save_figure(figure, OUTPUT_DIRECTORY / "09_scores.png")

# %% [markdown]
# ## Inspect the largest residual
#
# One outlier can double $σ_{\text{rms}}$, while $σ_{68}$ is robust to it. Before you blame the
# classifier, look at the spectrum. The catalogue lists HD 216916 as a hot B2 IV star. But its MILES
# spectrum has the Ca II, G band and Mg b of a cool one, and none of a B star's broad hydrogen
# lines. This spectrum is mislabelled, and a classifier that agreed with it would be wrong.

# %%
suspect_index = np.flatnonzero(miles.name == "HD216916")[0]
hot_index = np.flatnonzero(miles.sptype == "B2IV")[0]
cool_index = np.flatnonzero(miles.sptype == "K3V")[0]
comparison = miles.select([hot_index, suspect_index, cool_index])
is_blue = (miles.wavelength > 3850) & (miles.wavelength < 5300)
rows = remove_continuum(comparison.wavelength, comparison.flux)[:, is_blue]
labels = [f"{name}\n{sptype}" for name, sptype in zip(comparison.name, comparison.sptype)]
figure = plots.plot_spectra(miles.wavelength[is_blue], rows, labels)
plots.save_figure(figure, OUTPUT_DIRECTORY / "09_outlier.png")

# %% [markdown]
# ## Exercises
#
# Rewrite each line marked `# TODO` until its cell prints "passed".
#
# **1.** Compute `scores.coverage` from `spt`, `spt_error` and `catalog_spt`.

# %%
coverage = 1.0  # TODO
print("Exercise 1:", "passed" if abs(coverage - scores.coverage) < 0.005 else "failed")

# %% [markdown]
# **2.** A survey gives our star on vacuum wavelengths. Interpreted as air, they shift every line
# to the red, like a radial velocity. Specify the medium: see `help(minispec.Spectrum)`.

# %%
vacuum_wavelength = star.wavelength * 1.00028
survey = minispec.Spectrum(vacuum_wavelength, star.flux)  # TODO
velocity_shift = minispec.classify(survey, model).velocity - result.velocity
is_correct = abs(velocity_shift) < 20
print("Exercise 2:", "passed" if is_correct else "failed", f"(error {velocity_shift:.0f} km/s)")
