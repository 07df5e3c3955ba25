# %% [markdown]
# # 3. Principal components
#
# **A spectrum has hundreds of pixels. How many numbers does it take to describe one?**
#
# Lines strengthen and fade together, so pixels are far from independent. Principal components
# analysis (PCA) finds the patterns in which they vary. We fit it to a *training set* of three
# stars in four, and hold out the rest as a *test set*.

# %%
import inspect
from pathlib import Path

import numpy as np

import minispec
from minispec import plots
from minispec.learn import literal
from minispec.learn import pca as pca_module
from minispec.spectra.preparation import bridge_gaps, normalise_area, resample

OUTPUT_DIRECTORY = Path("tutorial-output")
OUTPUT_DIRECTORY.mkdir(exist_ok=True)

wavelength = np.arange(3850.0, 5200.0, 3.0)


def preprocess_library(stars):
    """Return spectra (stars, pixels) on our axis, each with a mean flux of 1."""
    flux = resample(stars.wavelength, stars.flux.astype(float), wavelength)
    return normalise_area(bridge_gaps(wavelength, flux))


miles = minispec.read_library("miles")
spectra = preprocess_library(miles)
is_test = np.arange(len(miles)) % 4 == 0
X = spectra[~is_test]
X_test = spectra[is_test]

# %% [markdown]
# ## The direction of greatest variance
#
# The covariance of pixels $i$ and $j$ over $n$ stars is
#
# $$ S_{ij} = \frac{1}{n - 1} \sum_p (x_{pi} - \bar{x}_i)(x_{pj} - \bar{x}_j) $$
#
# Suppose that we may keep one number for each star: $a = u \cdot (x - \bar{x})$, its *projection*
# on a unit vector $u$. Which $u$ loses least? By Pythagoras,
# $|x - \bar{x}|^2 = a^2 + |\text{residual}|^2$. The left side is fixed, so the best $u$ is the one
# along which the stars vary most. That variance is
#
# $$ V = \frac{1}{n - 1} \sum_p a_p^2 = \sum_{ij} u_i S_{ij} u_j = u^\top S u $$
#
# $V$ grows with the length of $u$, so constrain $u^\top u = 1$ with a Lagrange multiplier $λ$. At
# the maximum, the gradient of $u^\top S u - λ (u^\top u - 1)$ with respect to $u$ is zero. Since
# $S$ is symmetric, that is
#
# $$ 2 S u - 2 λ u = 0, \quad \text{or} \quad S u = λ u $$
#
# So $u$ is an *eigenvector* of $S$. Its variance is $V = u^\top λ u = λ$, so take the largest
# *eigenvalue*. The same argument among the directions orthogonal to $u$ gives the second largest,
# and so on.
#
# With two pixels we can try every direction, and see.

# %%
pair = X[:, np.searchsorted(wavelength, [4030, 4500])]
S = np.cov(pair.T)
angles = np.arange(0, 180, 0.5)
directions = np.column_stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))])
variances = np.var(pair @ directions.T, axis=0, ddof=1)

eigenvalues, eigenvectors = np.linalg.eigh(S)  # ascending order, one eigenvector per column
assert np.allclose([variances.min(), variances.max()], eigenvalues, rtol=0.01)
assert abs(directions[variances.argmax()] @ eigenvectors[:, -1]) > 0.9999

figure, (left, right) = plots.new_figure(1, 2, (10, 4))
left.plot(*pair.T, ".", color="0.6", markersize=3)
right.plot(angles, variances, color="0.3")
for k in (1, 2):
    eigenvalue = eigenvalues[-k]
    u = eigenvectors[:, -k]
    endpoints = pair.mean(axis=0) + np.outer([-2, 2], np.sqrt(eigenvalue) * u)
    left.plot(*endpoints.T, linewidth=2.5, label=f"u{k}, over ±2√λ{k}")
    right.plot(np.degrees(np.arctan2(u[1], u[0])) % 180, eigenvalue, "o", label=f"λ{k}, at u{k}")
left.set(xlabel="Flux at 4030 Å", ylabel="Flux at 4500 Å", aspect="equal")
right.set(xlabel="Direction of u (degrees)", ylabel="Variance along u", ylim=(0, None))
left.legend()
right.legend()
plots.save_figure(figure, OUTPUT_DIRECTORY / "03_two_pixels.png")

# %% [markdown]
# ## Eigenspectra
#
# With more pixels we need a method. Write any vector as a sum of eigenvectors: multiplying it by
# $S$ multiplies each term by its own $λ$. After many repetitions, only the term with the largest
# $λ$ remains (*power iteration*). Python loops are slow, so we subsample to every 40th pixel.

# %%
subsampled = X[:, ::40]
n, pixel_count = subsampled.shape
mean = subsampled.mean(axis=0)
S = np.zeros((pixel_count, pixel_count))
for x in subsampled:
    for i in range(pixel_count):
        for j in range(pixel_count):
            S[i, j] += (x[i] - mean[i]) * (x[j] - mean[j]) / (n - 1)

u = np.ones(pixel_count)
for _ in range(100):
    u = S @ u / np.linalg.norm(S @ u)

deviations = subsampled - mean
assert np.allclose(S, deviations.T @ deviations / (n - 1))  # three loops are one product
assert np.allclose(S, literal.covariance(subsampled.tolist()))
first_component = minispec.PCA(1).fit(subsampled).components_[0]
assert np.isclose(abs(u @ first_component), 1)  # the sign is arbitrary

# %% [markdown]
# With the product and a library eigensolver we can afford every pixel.

# %%
centered = X - X.mean(axis=0)
eigenvalues, eigenvectors = np.linalg.eigh(centered.T @ centered / (len(X) - 1))
eigenvalues = eigenvalues[::-1]  # largest first
U = eigenvectors.T[::-1][:25]  # one eigenvector per row

pca = minispec.PCA(25).fit(X)
assert np.allclose(pca.eigenvalues_, eigenvalues[:25])
figure = plots.plot_eigenspectra(wavelength, pca, 4)
plots.save_figure(figure, OUTPUT_DIRECTORY / "03_eigenspectra.png")

# %% [markdown]
# Each is labelled with its *explained variance ratio*. The first is mostly colour, blue against
# red. The second has the saw-tooth TiO bands of M stars. PCA is *unsupervised*: it used no types.
#
# ## How many components?
#
# Each $λ$ is the variance along its component, so the cumulative explained variance of the first
# $r$ is
#
# $$ R = 100\% \, \frac{\sum_{k \le r} λ_k}{\sum_k λ_k} $$
#
# $R$ always increases, so look at its slope, the increment from one more component (a *scree
# plot*). Noise is isotropic, and adds about as much to every $λ$. Where the slope levels off, the
# components describe little but noise and the peculiarities of single stars. That is the paper's
# criterion for $r$. Added noise makes the plateau clearer, and it starts earlier. Our spectra have
# so little noise that the slope never quite stops decreasing, but only becomes negligible.

# %%
R = 100 * np.cumsum(eigenvalues) / eigenvalues.sum()
assert np.allclose(R[:25], pca.reconstruction_quality())

figure, (left, right) = plots.new_figure(1, 2, (10, 4))
counts = np.arange(1, 41)
X_noisy = X + np.random.default_rng(0).normal(0, 0.1, X.shape)
optimal_counts = {}
for name, stars in (("as observed", X), ("with 10% noise", X_noisy)):
    full_pca = minispec.PCA().fit(stars)
    quality = full_pca.reconstruction_quality()[:40]
    slope = np.diff(quality, prepend=0)
    r = full_pca.optimal_components()  # where the slope falls by under 0.005 per component
    optimal_counts[name] = r
    left.plot(counts, quality, "o-", markevery=[r - 1], label=f"{name}: r = {r}")
    right.semilogy(counts, slope, "o-", markevery=[r - 1])
    print(f"{name}: {r} components explain {quality[r - 1]:.1f}% of the variance")
assert optimal_counts["with 10% noise"] < optimal_counts["as observed"] < 25
left.set(xlabel="Components, r", ylabel="R (%)")
right.set(xlabel="Components, r", ylabel="Increase in R from component r (%)")
left.legend()
plots.save_figure(figure, OUTPUT_DIRECTORY / "03_explained_variance.png")

# %% [markdown]
# So the answer to our question is **about 15 numbers**, for 450 pixels. The paper, with more stars
# and finer pixels, finds about 25. We continue with its 25: a few too many cost little.
#
# ## Compression
#
# A spectrum becomes a few *admixture coefficients* $a$, today called PCA *scores*. From them we get
# its *reconstruction* $y$, with the *reconstruction error* $E$:
#
# $$ a_k = u_k \cdot (x - \bar{x}), \quad y = \bar{x} + \sum_k a_k u_k $$
#
# $$ E = 100\% \, \frac{\sum_i |y_i - x_i|}{\sum_i x_i} $$

# %%
a = (X_test - pca.mean_) @ U.T  # (stars, 25)
y = pca.mean_ + a @ U
E = 100 * np.abs(y - X_test).sum(axis=1) / X_test.sum(axis=1)
assert np.allclose(E, pca.reconstruction_error(X_test))
print(f"{X.shape[1]} pixels to 25 numbers: median E on test stars {np.median(E):.2f}%")

# %% [markdown]
# ## Noise and gaps
#
# White noise is spread evenly over all directions and we keep 25 of them, so most of it is removed.
#
# With a gap, the dot product fails: the components are not orthogonal over part of a spectrum.
# Instead, find the $a$ that best fit the pixels we have. The same $a$ then *impute* the missing
# ones.

# %%
noisy = X_test + np.random.default_rng(0).normal(0, 0.1, X_test.shape)
denoised = pca.reconstruct(noisy)
noisy_rms = np.std(noisy - X_test)
denoised_rms = np.std(denoised - X_test)
assert denoised_rms < noisy_rms / 2
print(f"rms error: noisy {noisy_rms:.3f}, denoised {denoised_rms:.3f}")

is_gap = (wavelength > 4280) & (wavelength < 4400)  # the G band and Hγ
masked = np.where(is_gap, np.nan, X_test)
coefficients = np.linalg.lstsq(U[:, ~is_gap].T, (X_test - pca.mean_)[:, ~is_gap].T)[0].T
for name, imputed in (
    ("linear interpolation", bridge_gaps(wavelength, masked)),
    ("least squares", pca.mean_ + coefficients @ U),
    ("minispec", pca.reconstruct(masked)),  # least squares, regularised towards a = 0
):
    print(f"gap filled by {name}: mean error {np.abs(imputed - X_test)[:, is_gap].mean():.3f}")

star_index = np.nanargmin(np.abs(miles.spt[is_test] - minispec.parse_type("F0").spt))
rows = [batch[star_index] for batch in (X_test, noisy, denoised, masked, pca.reconstruct(masked))]
labels = ["original", "noisy", "denoised", "with a gap", "imputed"]
figure = plots.plot_spectra(wavelength, rows, labels)
plots.save_figure(figure, OUTPUT_DIRECTORY / "03_denoising.png")

# %% [markdown]
# ## Outliers
#
# The components can only reconstruct spectra like the training stars. A Wolf-Rayet star, with its
# broad emission lines, has a large $E$. That is *outlier detection* with no need for labels.

# %%
stelib = minispec.read_library("stelib")
outliers = stelib.select(np.char.startswith(stelib.sptype, "W"))
outlier_E = pca.reconstruction_error(preprocess_library(outliers))
assert outlier_E.min() > np.percentile(E, 95)
print(f"E of Wolf-Rayet stars: {np.sort(outlier_E).round(1)}")
print(f"95% of the MILES test stars are under {np.percentile(E, 95):.1f}")
worst_outlier = preprocess_library(outliers)[outlier_E.argmax()]
figure = plots.plot_filtering(wavelength, pca, worst_outlier)
plots.save_figure(figure, OUTPUT_DIRECTORY / "03_outlier.png")

# %% [markdown]
# ## Reading `minispec/learn/pca.py`
#
# Each equation above is one line of that module. Four of its functions do more than we did.
# `docs/algorithms/pca.md` puts each equation beside its code and its property test.

# %%
for function in (
    pca_module.compute_covariance,
    pca_module.principal_components,
    pca_module.components_of,
    pca_module.project_incomplete,
):
    print(inspect.getsource(function))

# %% [markdown]
# | Difference | Benefit |
# |---|---|
# | With fewer stars than pixels, it works on (stars, stars) | The same λ from a smaller matrix |
# | Block Lanczos: power iteration that reuses every iterate | It computes only r components |
# | A sign convention | The same plots and coefficients on every machine |
# | Normal equations in place of `lstsq` | One call for many spectra, each with its own gaps |
# | A prior on each coefficient | Poorly constrained ones do not overfit the noise |
#
# We check the first and the last. On a narrow wavelength range, unregularised least squares is
# ill-conditioned.

# %%
subset = centered[:30] - centered[:30].mean(axis=0)
gram_eigenvalues = np.linalg.eigvalsh(subset @ subset.T)[-5:]  # from a (stars, stars) matrix
scatter_eigenvalues = np.linalg.eigvalsh(subset.T @ subset)[-5:]  # from a (pixels, pixels) matrix
assert np.allclose(gram_eigenvalues, scatter_eigenvalues)

weights = np.broadcast_to(wavelength < 4100, noisy.shape) / 0.1**2  # weights of 1 / noise²
errors = {}
for name, prior in (("no prior", np.zeros(25)), ("a prior of 1 / λ", 1 / pca.eigenvalues_)):
    a = pca_module.project_incomplete(noisy - pca.mean_, weights, pca.components_, prior)
    reconstruction = pca_module.reconstruct(a, pca.mean_, pca.components_)
    errors[name] = np.abs(reconstruction - X_test).mean()
    print(f"whole spectra from their first 250 Å, with {name}: mean error {errors[name]:.2f}")
assert errors["a prior of 1 / λ"] < errors["no prior"] / 5

# %% [markdown]
# ## Exercises
#
# Replace each line marked `# TODO` with as many as you need, until its cell prints "passed".
#
# **1.** Find several components with no eigensolver. After each power iteration, subtract that
# component from $S$ (*deflation*), so that the same iteration converges to the next.


# %%
def find_leading_eigenvectors(S, count):
    """Return the first `count` eigenvectors of S, as rows."""
    return np.eye(count, len(S))  # TODO


overlaps = np.vecdot(find_leading_eigenvectors(S, 4), minispec.PCA(4).fit(subsampled).components_)
print("Exercise 1:", "passed" if np.allclose(np.abs(overlaps), 1) else "failed")

# %% [markdown]
# **2.** Predict the rms of white noise that survives reconstruction, from the numbers of components
# and of pixels alone.


# %%
def predict_residual_noise(noise, component_count, pixel_count):
    """Return the rms after reconstruction of white noise whose rms is `noise`."""
    return noise  # TODO


measured = np.std(denoised - pca.reconstruct(X_test))
is_correct = abs(predict_residual_noise(0.1, 25, len(wavelength)) / measured - 1) < 0.05
print("Exercise 2:", "passed" if is_correct else "failed")

# %% [markdown]
# **3.** A cosmic ray biases every coefficient. Reconstruct, mask the pixels that are far above the
# reconstruction with NaN, and reconstruct again. Iterate a few times.


# %%
def reconstruct_without_spikes(spectra):
    """Return reconstructions (stars, pixels) that are robust to spikes at unknown pixels."""
    return pca.reconstruct(spectra)  # TODO


spiked = X_test + 5.0 * (np.random.default_rng(1).random(X_test.shape) < 0.01)
median_error = np.median(np.abs(reconstruct_without_spikes(spiked) - pca.reconstruct(X_test)))
print("Exercise 3:", "passed" if median_error < 0.002 else "failed", f"(error {median_error:.4f})")

# %% [markdown]
# To write the whole module yourself, go on to `assignments/pca.py`.
