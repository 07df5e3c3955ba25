# %% [markdown]
# # 5. Committees
#
# **Networks that start from different weights give different answers. Which should we believe?**
#
# Their mean. Such a *committee* is today called an *ensemble*, and a *vote* is one member's
# prediction. We train twenty members on half of the stars, and test them on the other half.

# %%
from pathlib import Path

import numpy as np

import minispec
from minispec import plots
from minispec.learn import literal, losses
from minispec.learn.metrics import confusion_matrix, sigma_68
from minispec.spectra.continuum import remove_continuum
from minispec.spectra.preparation import resample

OUTPUT_DIRECTORY = Path("tutorial-output")
OUTPUT_DIRECTORY.mkdir(exist_ok=True)

miles = minispec.read_library("miles")
stars = miles.select(np.isin(miles.luminosity, (3, 4, 5)) & (miles.feh > -0.7))
stars = stars.select(np.isfinite(stars.spt))
wavelength = np.arange(3850.0, 5200.0, 2.0)
lines = remove_continuum(wavelength, resample(stars.wavelength, stars.flux, wavelength))
train = slice(0, None, 2)
test = slice(1, None, 2)
X = minispec.PCA(25).fit(lines[train]).transform(lines)

committee = minispec.Committee(members=20).fit(X[train], stars.spt[train])
votes = committee.votes(X[test])  # (members, stars)
y_test = stars.spt[test]

# %% [markdown]
# ## Why averaging helps
#
# With votes $C_l$, their mean $\bar{C}$ and the target $t$, write
# $C_l - t = (C_l - \bar{C}) + (\bar{C} - t)$, square it and average over the $L$ members. The cross
# term vanishes, leaving
#
# $$ (\bar{C} - t)^2 = \frac{1}{L} \sum_l (C_l - t)^2 - \frac{1}{L} \sum_l (C_l - \bar{C})^2 $$
#
# The committee's squared error is that of its average member, *minus* their variance. So it is
# never worse than the average member, whatever the networks are like.

# %%
L = len(votes)
member_error = 0.0
variance = 0.0
mean = sum(votes[:, 0]) / L
for vote in votes[:, 0]:  # on the first star
    member_error += (vote - y_test[0]) ** 2 / L
    variance += (vote - mean) ** 2 / L
assert np.isclose((mean - y_test[0]) ** 2, member_error - variance)

prediction = votes.mean(axis=0)  # on all stars
residuals = prediction - y_test
assert np.allclose(residuals**2, ((votes - y_test) ** 2).mean(axis=0) - votes.var(axis=0))
assert np.allclose(prediction, committee.predict(X[test]))

# %% [markdown]
# ## Internal and external error
#
# The *internal* error of one star is the standard deviation of the members' predictions,
# $σ_{\text{int}} = \sqrt{\sum_l (C_l - \bar{C})^2 / (L - 1)}$, and the paper quotes its mean over
# the stars. It needs no catalogue. The *external* error, or test error, is against the catalogue:
# $σ_{68}$ is half the range of the central 68% of the *residuals* $\bar{C} - t$. Members train on
# the same stars, so their errors are correlated, and the catalogue has errors of its own. The
# internal error is therefore too small to use as an error bar.

# %%
internal_error = votes.std(axis=0, ddof=1)
assert np.isclose(internal_error[0], literal.internal_error(votes[:, 0]))
assert np.allclose(internal_error, committee.internal_error(X[test]))
assert internal_error.mean() < sigma_68(residuals)
print(f"mean σ_int {internal_error.mean():.2f} SpT, external σ68 {sigma_68(residuals):.2f}")

rng = np.random.default_rng(0)
sizes = range(1, L + 1)
orderings = np.array([rng.permutation(L) for _ in range(50)])  # to average over orderings
rms = []
for size in sizes:
    subset_predictions = votes[orderings[:, :size]].mean(axis=1)  # (orderings, stars)
    rms.append(np.sqrt(np.mean((subset_predictions - y_test) ** 2)))
figure, (left, right) = plots.new_figure(1, 2, (10, 4))
left.plot(sizes, rms, ".-")
left.set(xlabel="Members", ylabel="rms error (SpT)", xticks=[1, 5, 10, 15, 20])
right.loglog(internal_error, np.abs(residuals), ".")
right.axline((1, 1), (2, 2), color="0.6", label="equal")
right.legend()
right.set(xlim=(0.1, 20), xlabel="σ_int (SpT)", ylabel="|committee − catalogue| (SpT)")
plots.save_figure(figure, OUTPUT_DIRECTORY / "05_averaging.png")

# %% [markdown]
# ## Probabilities and the cross-entropy
#
# For classes, a network has one output $z_k$, a *logit*, for each. The *softmax* turns the logits
# into probabilities:
#
# $$ p_k = \frac{\exp z_k}{\sum_j \exp z_j} $$
#
# $$ \log p_k = z_k - \log \sum_j \exp z_j $$
#
# The target $t$ is *one-hot*: 1 for the star's class and 0 for the others. The best weights
# maximise the *likelihood* of the catalogue's classes. That is a product over the stars, so the
# negative log-likelihood is a sum, of one *cross-entropy* for each star. Since $\sum_k t_k = 1$,
#
# $$ E = -\sum_k t_k \log p_k = -\sum_k t_k z_k + \log \sum_j \exp z_j $$
#
# The derivative of the last term with respect to $z_k$ is $p_k$ itself. So (B1) of tutorial 4
# becomes
#
# $$ δ_k = \frac{∂E}{∂z_k} = p_k - t_k $$
#
# and the rest of backpropagation is unchanged. A confident wrong prediction has the largest $δ$.
# With a squared error on $p$, its gradient would almost vanish, since the softmax saturates there.

# %%
z = np.array([2.0, 0.5, -1.0])
t = np.array([0.0, 1.0, 0.0])
p = np.exp(z) / np.exp(z).sum()


def cross_entropy(z):
    z = z - z.max()  # leaves p unchanged, and prevents overflow
    log_p = z - np.log(np.exp(z).sum())  # np.log(p) would be -inf where p underflows to 0
    return -t @ log_p


perturbations = 1e-6 * np.eye(3)
numerical_gradient = [(cross_entropy(z + d) - cross_entropy(z - d)) / 2e-6 for d in perturbations]
assert np.allclose(numerical_gradient, p - t)
assert np.isclose(cross_entropy(1000 * z), 1500)

loss, delta = losses.cross_entropy(z[None, :, None], t[:, None], np.ones(1))
assert np.allclose(loss, -np.log(p[1]))
assert np.allclose(delta.ravel(), p - t)

# %% [markdown]
# ## Luminosity as probabilities
#
# `mode="probabilistic"` trains on that loss. The committee's probability is the mean of its
# members' probabilities.

# %%
classes = ["III", "IV", "V"]
classifier = minispec.Committee(mode="probabilistic", decay=1e-3)
classifier.fit(X[train], stars.luminosity[train])
probabilities = classifier.votes(X[test]).mean(axis=0)  # (stars, classes)
assert np.allclose(probabilities, classifier.predict_proba(X[test]))

confusion = confusion_matrix(stars.luminosity[test], classifier.predict(X[test]), (3, 4, 5))
recall = confusion.diagonal() / confusion.sum(axis=1)
assert recall.argmin() == 1  # class IV has the lowest recall
figure = plots.plot_confusion(confusion, classes)
plots.save_figure(figure, OUTPUT_DIRECTORY / "05_confusion.png")

# %% [markdown]
# ## Why class IV is hard
#
# A spectrum shows luminosity through surface gravity. MILES gives log g for its stars, so we can
# look: subgiants are few, and overlap the giants on one side and the dwarfs on the other. At most
# gravities a star is more likely to be something else, and a network that says so is not wrong.

# %%
figure, ax = plots.new_figure()
for luminosity, name in enumerate(classes, 3):
    logg = stars.logg[stars.luminosity == luminosity]
    ax.hist(logg, np.arange(0, 5.5, 0.2), histtype="step", linewidth=2, label=name)
ax.set(xlabel="log g (cm/s²)", ylabel="Stars")
ax.legend(title="Catalogue class")
plots.save_figure(figure, OUTPUT_DIRECTORY / "05_gravity.png")

# %% [markdown]
# ## Exercises
#
# Replace each line marked `# TODO` with as many as you need, until its cell prints "passed".
#
# **1.** The probabilities include the class frequencies of the training set, `priors`. Use Bayes's
# rule to convert them to those for a uniform prior. How much does the recall of class IV gain, and
# which classes lose?


# %%
def remove_priors(probabilities, priors):
    """Return probabilities (stars, classes) for a uniform prior; each row sums to 1."""
    return probabilities  # TODO


priors = np.array([np.mean(stars.luminosity[train] == luminosity) for luminosity in (3, 4, 5)])
balanced = remove_priors(probabilities, priors)
restored = balanced * priors / (balanced @ priors)[:, None]
is_correct = np.allclose(restored, probabilities) and np.allclose(balanced.sum(axis=1), 1)
print("Exercise 1:", "passed" if is_correct else "failed")
print(confusion_matrix(stars.luminosity[test], balanced.argmax(axis=1) + 3, (3, 4, 5)))

# %% [markdown]
# **2.** In *bagging*, each member trains on its own *bootstrap sample*: $n$ stars drawn from the
# $n$ with replacement. About a third are left *out of bag*, and its votes on those estimate the
# test error with no test set. Pass the counts as `sample_weight` (members, stars, 1), and average
# those votes.


# %%
def predict_out_of_bag(X, y, counts):
    """Return each star's mean vote among the members whose count (members, stars) for it is 0."""
    return committee.predict(X)  # TODO


y = stars.spt[train]
counts = rng.multinomial(len(y), np.full(len(y), 1 / len(y)), size=30)
train_rms = np.std(committee.predict(X[train]) - y)
oob_rms = np.std(predict_out_of_bag(X[train], y, counts) - y)
test_rms = np.std(residuals)
is_correct = 1.5 * train_rms < oob_rms < 1.5 * test_rms
print("Exercise 2:", "passed" if is_correct else "failed", end=" ")
print(f"(rms {oob_rms:.2f}; on training stars {train_rms:.2f}, on test stars {test_rms:.2f})")

# %% [markdown]
# **3.** Turn $σ_{\text{int}}$ into an error bar, $\sqrt{σ_{\text{int}}^2 + \text{floor}^2}$. Find
# the floor that gives 68% *coverage*, the fraction of catalogue types within the bar, by bisection
# or grid search.


# %%
def find_error_floor(absolute_errors, internal_error):
    """Return the floor in SpT, from |committee - catalogue| and σ_int, both (stars,)."""
    return 0.0  # TODO


absolute_errors = np.abs(residuals)
floor = find_error_floor(absolute_errors, internal_error)
coverage = np.mean(absolute_errors <= np.hypot(internal_error, floor))
is_correct = abs(coverage - 0.68) < 0.01
print("Exercise 3:", "passed" if is_correct else "failed", f"(coverage {coverage:.0%})")

# %% [markdown]
# These equations are in `minispec/learn/committee.py`, and `docs/algorithms/committee.md` puts each
# beside its code and its property test. To write them yourself, go on to
# `assignments/committee.py`.
