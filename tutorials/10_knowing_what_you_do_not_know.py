# %% [markdown]
# # 10. Knowing what you do not know
#
# **A network always answers. How do we learn when to believe it?**
#
# Four ideas turn the papers' method into a classifier that an observer can trust. We build a small
# version of each from the earlier tutorials. `minispec/classifier` takes them further.

# %%
from pathlib import Path

import numpy as np

import minispec
from minispec import plots
from minispec.learn.metrics import sigma_68
from minispec.learn.pca import principal_components, project_incomplete
from minispec.spectra.continuum import remove_continuum
from minispec.spectra.preparation import bridge_gaps, resample, smooth

OUTPUT_DIRECTORY = Path("tutorial-output")
OUTPUT_DIRECTORY.mkdir(exist_ok=True)
rng = np.random.default_rng(0)

miles = minispec.read_library("miles")
stars = miles.select((miles.spt > 20) & (miles.spt < 50) & (miles.feh > -0.7))
GRID = np.geomspace(3800, 5580, 960)
flux = bridge_gaps(GRID, resample(stars.wavelength, stars.flux, GRID))
# Split the stars equally into training, calibration and test sets.
train, calibration, test = (np.arange(start, len(stars), 3) for start in range(3))


def normalize_spectra(spectra):
    """Return flux / continuum - 1, clipped to ±1: (spectra, pixels)."""
    return np.clip(remove_continuum(GRID, spectra) - 1, -1, 1).astype(float)


lines = normalize_spectra(flux)
mean = lines[train].mean(axis=0)
eigenvalues, u, _ = principal_components(lines[train] - mean, 20)

# %% [markdown]
# ## Missing pixels
#
# The dot product $a = u \cdot (x - \bar{x})$ needs every pixel. Filling a gap with zeros (*mean
# imputation*) assumes that the star is average there. Instead, fit the components to the observed
# pixels with weights $w = 1 / \text{noise}^2$, and give each coefficient a Gaussian *prior* of
# variance $λ$, its variance among stars:
#
# $$
# \left(\sum_i w_i u_i u_i^\top + \text{diag}(1 / λ)\right) a = \sum_i w_i (x_i - \bar{x}_i) u_i
# $$
#
# This is probabilistic PCA. A coefficient that the data do not constrain stays near 0.


# %%
def fit_coefficients(x):
    """Return the coefficients (spectra, components) of x, which is NaN where missing."""
    is_valid = np.isfinite(x)
    noise = np.nanmedian(np.abs(np.diff(x)), axis=1, keepdims=True)  # a rough estimate
    centered = np.where(is_valid, x - mean, 0)
    return project_incomplete(centered, is_valid / (noise**2 + 0.01**2), u, 1 / eigenvalues)


true_coefficients = (lines[test] - mean) @ u.T
truncated = np.where(GRID > 4400, lines[test], np.nan)
estimates = {"zeros": np.nan_to_num(truncated - mean) @ u.T, "fitted": fit_coefficients(truncated)}
for name, a in estimates.items():
    relative_error = np.std(a[:, 0] - true_coefficients[:, 0]) / np.std(true_coefficients[:, 0])
    print(f"Without the blue, {name}: error in the first coefficient {relative_error:.0%} of its σ")
assert relative_error < 0.3

# %% [markdown]
# ## Data augmentation
#
# A network trained only on clean spectra interprets every instrumental effect as a property of the
# star. So train it on each star as seen by many random spectrographs: smoothed, shifted, noisy and
# truncated. It becomes *invariant* to whatever varies while the label does not.
#
# The stars were split *before* augmentation. Copies of one star in both the training and test sets
# would be *data leakage*, which inflates any model's score.


# %%
def augment_spectra(spectra):
    """Return line-only copies (spectra, pixels), each with random instrumental effects."""
    copies = np.array(spectra, float)
    fwhms = rng.choice([3, 5, 8, 12], len(copies))  # FWHM in Å
    for fwhm in np.unique(fwhms):
        copies[fwhms == fwhm] = smooth(GRID, copies[fwhms == fwhm], fwhm, miles.fwhm)
    for copy in copies:
        copy[:] = np.interp(GRID, GRID * (1 + rng.normal(0, 1e-4)), copy)  # by about 30 km/s
        copy += rng.normal(0, np.median(copy) / rng.uniform(8, 80), len(GRID))
        first_pixel = rng.integers(0, 500)
        copy[:first_pixel] = np.nan
        copy[rng.integers(first_pixel + 300, 1300) :] = np.nan
    return normalize_spectra(copies)


def build_committee(**hyperparameters):
    return minispec.Committee((16, 16), 5, optimizer="adam", activation="tanh", **hyperparameters)


rows = {
    "train": np.tile(train, 12),
    "calibration": np.tile(calibration, 6),
    "test": np.tile(test, 6),
}
x = {split: augment_spectra(flux[indices]) for split, indices in rows.items()}
a = {split: fit_coefficients(x[split]) for split in rows}
y = {split: stars.spt[indices] for split, indices in rows.items()}

baseline_model = build_committee(whiten=0.5)
baseline_model.fit(fit_coefficients(lines[train]), stars.spt[train])
augmented_model = build_committee(whiten=0.5, loss="huber", decay=1e-3)
augmented_model.fit(a["train"], y["train"])
models = (baseline_model, augmented_model)
scores = [sigma_68(model.predict(a["test"]) - y["test"]) for model in models]
print("σ68 on degraded spectra: {:.2f} trained on clean ones, {:.2f} augmented".format(*scores))
assert scores[1] < scores[0]

# %% [markdown]
# ## Calibrated error bars
#
# The internal error (tutorial 5) ranks predictions by uncertainty, but it is far too small: all
# members inherit the same label noise and data defects. So use it only as a *feature*. On the
# calibration set, which the committee was not trained on, regress the absolute residual on such
# features, and then scale the estimate to a *coverage* of 68%.


# %%
def compute_error_features(split):
    """Return the features (spectra, 3) from which the absolute residual is predicted."""
    pixel_count = np.isfinite(x[split]).sum(axis=1)
    internal_error = augmented_model.internal_error(a[split])
    return np.log(np.column_stack([pixel_count, internal_error, np.nanstd(x[split], axis=1)]))


absolute_error = {}
for split in ("calibration", "test"):
    absolute_error[split] = np.abs(augmented_model.predict(a[split]) - y[split])
error_model = minispec.PNN(0.4, mode="continuous")
error_model.fit(compute_error_features("calibration"), absolute_error["calibration"])
predicted_error = error_model.predict(compute_error_features("calibration"))
scale = np.percentile(absolute_error["calibration"] / predicted_error, 68)
error_bars = {
    "internal error": augmented_model.internal_error(a["test"]),
    "calibrated": scale * error_model.predict(compute_error_features("test")),
}
for name, error_bar in error_bars.items():
    coverage = np.mean(absolute_error["test"] <= error_bar)
    print(f"{name}: {coverage:.0%} coverage on the test set")
assert 0.6 < coverage < 0.76  # of the calibrated error bars

# %% [markdown]
# ## Rejecting out-of-distribution spectra
#
# A galaxy gets a type too, with a small error bar: it is *out of distribution*, unlike anything in
# the training set. Its reconstruction error is large (tutorial 3), but so is that of a noisy star,
# so no single threshold on the residual works. Train a second committee as a binary classifier,
# on *negative examples* with the same augmentation.


# %%
def compute_outlier_features(spectra):
    """Return the features (spectra, 3 + components) that separate stars from other objects."""
    coefficients = fit_coefficients(spectra)
    reconstruction = np.where(np.isfinite(spectra), mean + coefficients @ u, np.nan)
    signals = (spectra - reconstruction, reconstruction, np.diff(spectra))
    deviations = [np.nanstd(signal, axis=1) for signal in signals]
    return np.column_stack([np.log(deviations).T, coefficients / np.sqrt(eigenvalues)])


def simulate_galaxies(indices):
    """Return augmented copies of the stars at `indices`, redshifted by 0.1% to 2%."""
    shifted = [np.interp(GRID, GRID * rng.uniform(1.001, 1.02), row) for row in flux[indices]]
    return augment_spectra(shifted)


def simulate_blends(indices):
    """Return augmented copies of the stars at `indices`, each added to another star."""
    return augment_spectra(flux[indices] + flux[rng.permutation(indices)])


detector_spectra = np.concatenate([x["train"], simulate_galaxies(np.tile(train, 6))])
is_star = np.arange(len(detector_spectra)) < len(x["train"])
detector = build_committee(mode="probabilistic", decay=1e-3)
detector.fit(compute_outlier_features(detector_spectra), is_star)
test_sets = {
    "stars": x["test"],
    "galaxies": simulate_galaxies(test),
    "blends (not in training)": simulate_blends(test),
}
p_star = {}
for name, spectra in test_sets.items():
    p_star[name] = detector.predict_proba(compute_outlier_features(spectra))[:, 1]
for name, p in p_star.items():
    print(f"{name}: {np.mean(p < 0.5):.0%} rejected")
assert np.mean(p_star["stars"] < 0.5) < 0.15 < 0.6 < np.mean(p_star["galaxies"] < 0.5)

# %%
figure, (left, right) = plots.new_figure(1, 2, size=(9, 3.4))
for name, error_bar in error_bars.items():
    ratios = np.sort(absolute_error["test"] / error_bar)
    left.plot(ratios, np.linspace(0, 1, len(ratios)), label=name)
left.plot(1, 0.68, "k+", markersize=12, label="nominal 1σ coverage")
left.set(xlabel="|Residual| / error bar", ylabel="Cumulative fraction", xlim=(0, 4))
right.hist(list(p_star.values()), np.linspace(0, 1, 11), density=True, label=list(p_star))
right.set(xlabel="Predicted probability of a star", ylabel="Density")
left.legend()
right.legend(loc="upper center")
plots.save_figure(figure, OUTPUT_DIRECTORY / "10_calibration.png")

# %% [markdown]
# This detector has a weakness: it rejects only the kinds of outlier that it was trained on. So the
# full classifier uses no negative examples. It measures each spectrum's noise and resolution, fits
# templates at that resolution, and withholds a type if the residual is far larger than the noise.
# It finds a blend by fitting a second star, which succeeds only if the two differ enough in type.
#
# ## Exercises
#
# Rewrite each line marked `# TODO` until its cell prints "passed".
#
# **1.** Solve the normal equations yourself, for one spectrum `centered` with weights `w`.

# %%
centered = lines[test[0]] - mean
w = np.where(GRID > 4400, rng.uniform(0, 1e4, len(GRID)), 0)
actual = u @ centered  # TODO
expected = project_incomplete(centered[None], w[None], u, 1 / eigenvalues)[0]
print("Exercise 1:", "passed" if np.allclose(actual, expected) else "failed")

# %% [markdown]
# **2.** The residuals have heavier tails than a Gaussian, so twice the error bar need not give 95%
# coverage. Find the scale factor that does, without using the test set.

# %%
scale_95 = 2 * scale  # TODO
coverage = np.mean(absolute_error["calibration"] <= scale_95 * predicted_error)
print("Exercise 2:", "passed" if abs(coverage - 0.95) < 0.002 else "failed", f"({coverage:.1%})")

# %% [markdown]
# **3.** An observer would rather lose one star in five than publish a galaxy. Find the probability
# threshold that rejects that fraction of the calibration set.

# %%
p = detector.predict_proba(compute_outlier_features(x["calibration"]))[:, 1]
threshold = 0.5  # TODO
is_correct = abs(np.mean(p < threshold) - 0.2) < 0.005
recall = np.mean(p_star["galaxies"] < threshold)
print("Exercise 3:", "passed" if is_correct else "failed", f"({recall:.0%} of galaxies rejected)")
