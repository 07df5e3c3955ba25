# %% [markdown]
# # 6. The probabilistic neural network
#
# **Can we classify with no training at all, just by comparing with labelled stars?**
#
# Put a Gaussian *kernel*, or *Parzen window*, of *bandwidth* $σ$ on each training spectrum
# $X_{ki}$, the $i$-th *pattern* of class $k$. Their mean is a *kernel density estimate* for the
# class, and the class of highest density is predicted (Bazarghan 2008):
#
# $$ P_{ki} = \frac{1}{(2πσ^2)^{n/2}} \exp\left(-\frac{|X - X_{ki}|^2}{2σ^2}\right) $$
#
# $$ S_k = \operatorname{mean}_i P_{ki}, \quad C = \operatorname{argmax}_k S_k $$
#
# Our classes are the letters A to M. At first, a spectrum is just $n = 2$ admixture coefficients.

# %%
import inspect
from pathlib import Path

import numpy as np

import minispec
from minispec import plots
from minispec.learn import literal
from minispec.learn import pnn as pnn_module
from minispec.spectra.continuum import remove_continuum
from minispec.spectra.preparation import resample

OUTPUT_DIRECTORY = Path("tutorial-output")
OUTPUT_DIRECTORY.mkdir(exist_ok=True)

miles = minispec.read_library("miles")
stars = miles.select((miles.spt >= minispec.parse_type("A0").spt) & (miles.feh > -0.7))
letter = np.array(["AFGKM".index(mk.letter) for mk in stars.types])
wavelength = np.arange(3850.0, 5200.0, 1.0)
flux = resample(stars.wavelength, stars.flux.astype(float), wavelength)
lines = remove_continuum(wavelength, flux)
train = slice(0, None, 2)
test = slice(1, None, 2)
X = minispec.PCA(2).fit(lines[train]).transform(lines)
patterns = X[train]
labels = letter[train]

# %% [markdown]
# First as a loop over the patterns for one star, then for all the test stars.

# %%
sigma = 0.5
x = X[test][0]
S = np.zeros(5)
for pattern, k in zip(patterns, labels):
    squared_distance = (x[0] - pattern[0]) ** 2 + (x[1] - pattern[1]) ** 2
    P = np.exp(-squared_distance / (2 * sigma**2)) / (2 * np.pi * sigma**2)
    S[k] += P / np.sum(labels == k)

# For all stars at once, the means over each class are one product with a matrix of weights.
one_hot = labels[:, None] == np.arange(5)  # (patterns, classes)
omega = one_hot / one_hot.sum(axis=0)
D2 = ((X[test][:, None] - patterns) ** 2).sum(axis=2)  # (stars, patterns)
sums = np.exp(-D2 / (2 * sigma**2)) @ omega / (2 * np.pi * sigma**2)

assert np.allclose(sums[0], S)
pnn = minispec.PNN(sigma).fit(patterns, labels)
assert np.allclose(sums / sums.sum(axis=1, keepdims=True), pnn.predict_proba(X[test]))

# %% [markdown]
# ## From nearest neighbour to oversmoothing
#
# $σ$ is the only *hyperparameter*. When it is tiny, the nearest pattern outweighs all others, and
# every outlier has its own decision region. When it is large, each class's density has a single
# broad peak, and the *decision boundaries* are straight.

# %%
nearest_labels = labels[D2.argmin(axis=1)]
assert (minispec.PNN(1e-4).fit(patterns, labels).predict(X[test]) == nearest_labels).all()

low, high = np.percentile(X, [1, 98], axis=0)  # a few extreme stars are off the plot
grid_x, grid_y = np.meshgrid(*np.linspace(low - 0.5, high + 0.5, 150).T)
grid_points = np.column_stack([grid_x.ravel(), grid_y.ravel()])
figure, axes = plots.new_figure(1, 3, (11, 3.8), sharey=True)
for ax, bandwidth in zip(axes, (0.001, 0.3, 10)):
    pnn = minispec.PNN(bandwidth).fit(patterns, labels)
    regions = pnn.predict(grid_points).reshape(grid_x.shape)
    ax.pcolormesh(grid_x, grid_y, regions, cmap="tab10", vmin=0, vmax=10, alpha=0.25)
    for k, name in enumerate("AFGKM"):
        ax.plot(*patterns[labels == k].T, ".", markersize=4, label=name)
    ax.set(xlim=grid_x[0, [0, -1]], ylim=grid_y[[0, -1], 0])
    ax.set(title=f"σ = {bandwidth}", xlabel="Coefficient 1")
axes[0].set_ylabel("Coefficient 2")
axes[-1].legend(loc="upper left")
plots.save_figure(figure, OUTPUT_DIRECTORY / "06_windows.png")

# %% [markdown]
# ## Underflow
#
# Bazarghan feeds in whole spectra, and then the equation as printed cannot be computed. The
# smallest float is about $\exp(-745)$. A narrow kernel's exponent is below that, and its
# normalising constant $(2πσ^2)^{n/2}$, with $n$ over a thousand, underflows to zero as well.

# %%
sigma = 0.01
x = lines[test][0]
exponent = -((x - lines[train]) ** 2).sum(axis=1) / (2 * sigma**2)
print(f"largest exponent {exponent.max():.0f}; sum of all kernels {np.exp(exponent).sum()}")
try:
    literal.pattern_neuron(x.tolist(), lines[0].tolist(), sigma)
except ZeroDivisionError as exception:
    print("The equation as printed:", exception)

# %% [markdown]
# But only ratios matter. The constant is the same for every kernel, so drop it; and subtract the
# largest exponent from all, so that the nearest pattern has $P = 1$ and the sum is never zero. This
# is the *log-sum-exp trick*.

# %%
S = np.exp(exponent - exponent.max()) @ omega
full_spectrum_pnn = minispec.PNN(sigma).fit(lines[train], labels)
assert np.allclose(S / S.sum(), full_spectrum_pnn.predict_proba([x])[0])

# %% [markdown]
# ## Choosing σ
#
# Now no $σ$ underflows, so we can search over it, on our two coefficients. Accuracy hardly
# separates the candidates, because it ignores the confidence of each prediction. So score the
# probabilities: $\sum_k (p_k - t_k)^2$, with $t_k = 1$ for the true class and 0 for the others (the
# *Brier score*).
#
# A tiny $σ$ is certain of every prediction, the wrong ones too. A huge $σ$ gives 1/5 to every
# class. The optimum lies between. The training score cannot show it, since each star is its own
# nearest pattern, and selecting $σ$ on the test set would bias the test score. So given no $σ$, the
# package uses *leave-one-out cross-validation*: it scores each training star with that star left
# out.


# %%
def compute_brier_score(probabilities, true_labels):
    return np.mean(np.sum((probabilities - np.eye(5)[true_labels]) ** 2, axis=1))


bandwidths = np.geomspace(0.003, 30, 25)
scores = {"test": [], "training": [], "leave-one-out": []}
for bandwidth in bandwidths:
    pnn = minispec.PNN(bandwidth).fit(patterns, labels)
    scores["test"].append(compute_brier_score(pnn.predict_proba(X[test]), letter[test]))
    scores["training"].append(compute_brier_score(pnn.predict_proba(patterns), labels))
    scores["leave-one-out"].append(compute_brier_score(pnn.leave_one_out(), labels))
selected_sigma = minispec.PNN().fit(patterns, labels).sigma_
assert 0.5 < selected_sigma / bandwidths[np.argmin(scores["test"])] < 2
assert min(scores["test"]) < 0.7 * min(scores["test"][0], scores["test"][-1])

figure, ax = plots.new_figure()
for name, curve in scores.items():
    ax.semilogx(bandwidths, curve, ".-", label=name)
ax.axvline(selected_sigma, color="0.6", label="selected by minispec")
ax.set(xlabel="σ", ylabel="Brier score (lower is better)")
ax.legend()
plots.save_figure(figure, OUTPUT_DIRECTORY / "06_sigma.png")

# %% [markdown]
# ## Reading `minispec/learn/pnn.py`
#
# The three layers are three functions, and they are what `minispec.PNN` runs.
# `docs/algorithms/pnn.md` puts each equation beside its code and its property test.

# %%
for function in (
    pnn_module.squared_distances,
    pnn_module.pattern_layer,
    pnn_module.summation_layer,
):
    print(inspect.getsource(function))

order = labels.argsort()
class_starts = np.searchsorted(labels[order], range(5))
sample_weight = omega.sum(axis=1)[order]
weights = pnn_module.pattern_weights(patterns[order])
squared_distance = pnn_module.squared_distances(X[test], weights)
P = pnn_module.pattern_layer(squared_distance, 0.5)
S = pnn_module.summation_layer(P, sample_weight, class_starts)
assert np.allclose(squared_distance, D2[:, order])
assert (pnn_module.output_layer(S) == sums.argmax(axis=1)).all()

# %% [markdown]
# | Difference | Benefit |
# |---|---|
# | Distances come from one matrix product | No array of (stars, patterns, pixels) |
# | The nearest pattern's distance is subtracted | No underflow, and no normalising constant |
# | Patterns are sorted by class, and summed in segments | No weight matrix that is mostly zero |
# | The exp and the sums come from `kernels.py` | Speed only |
#
# ## Exercises
#
# Replace each line marked `# TODO` with as many as you need, until its cell prints "passed".
#
# **1.** Dividing by the nearest pattern's $P$ protects the most probable class, but the others
# still underflow to 0, and so cannot be ranked. Find $\log S$ of every class, however small,
# omitting the constant $(2πσ^2)^{n/2}$.


# %%
def compute_log_densities(exponent, labels):
    """Return log mean exp(exponent) over the patterns of each of the five classes: (5,)."""
    return np.full(5, exponent.max())  # TODO


is_correct = np.allclose(np.exp(compute_log_densities(-D2[0], labels)), np.exp(-D2[0]) @ omega)
# With exponents this large, each class's nearest pattern dominates its sum.
log_densities = compute_log_densities(-1e4 * (D2[0] + 1), labels)
expected = [1 + D2[0, labels == k].min() for k in range(5)]
is_correct = is_correct and np.allclose(log_densities / -1e4, expected, 0.01)
print("Exercise 1:", "passed" if is_correct else "failed")

# %% [markdown]
# **2.** The same kernels give a continuous type: the mean of the patterns' SpT, weighted by $P$
# (*Nadaraya-Watson regression*). Find the leave-one-out prediction for every pattern, from one
# distance matrix and no loop. It must work for a $σ$ of 0.001 too.


# %%
def predict_leave_one_out(patterns, y, sigma):
    """Return each pattern's weighted mean of the other patterns' y: (patterns,)."""
    return y  # TODO


y = stars.spt[train]
expected = {s: minispec.PNN(s, "continuous").fit(patterns, y).leave_one_out() for s in (0.5, 0.001)}
is_correct = all(np.allclose(predict_leave_one_out(patterns, y, s), expected[s]) for s in expected)
print("Exercise 2:", "passed" if is_correct else "failed")

# %% [markdown]
# To write the whole module yourself, go on to `assignments/pnn.py`.
