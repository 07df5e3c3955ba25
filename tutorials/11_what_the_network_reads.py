# %% [markdown]
# # 11. What the network reads
#
# **Does a network read the lines that an astronomer reads?**
#
# An astronomer takes the type of an A to K star from the Balmer lines, Ca II K and the G band, and
# its luminosity class from Sr II and the CN band. A network is given no line list. We train one
# committee for each label, inspect it while it trains and afterwards, and ask which pixels matter.

# %%
from pathlib import Path

import numpy as np

import minispec
from minispec import plots
from minispec.spectra.continuum import remove_continuum
from minispec.spectra.preparation import resample

OUTPUT_DIRECTORY = Path("tutorial-output")
OUTPUT_DIRECTORY.mkdir(exist_ok=True)

miles = minispec.read_library("miles")
is_a_to_k = (miles.spt >= 18) & (miles.spt < 48)
stars = miles.select(is_a_to_k & np.isfinite(miles.luminosity) & (miles.feh > -0.7))
wavelength = np.arange(3850.0, 4950.0, 2.0)
flux = remove_continuum(wavelength, resample(stars.wavelength, stars.flux, wavelength))
flux = flux.astype(float)
test = np.arange(len(stars)) % 4 == 0
train = ~test
pca = minispec.PCA(25).fit(flux[train])
X = pca.transform(flux)

# Without weight decay, the gradients would also show the noise that the network has fitted.
hyperparameters = {"activation": "tanh", "optimizer": "rprop", "whiten": 0.3, "decay": 0.01}

# %% [markdown]
# ## During the training: callbacks and warm starts
#
# A *callback* is called before each step, with the step number, the weights (members, n_weights)
# and each member's loss. This one records the loss, and stops the training by returning True.

# %%
mean_losses = []


def stop_at_low_loss(step, weights, loss):
    mean_losses.append(loss.mean())
    return loss.mean() < 0.05


type_committee = minispec.Committee(callback=stop_at_low_loss, **hyperparameters)
type_committee.fit(X[train], stars.spt[train])
first_score = type_committee.score(X[test], stars.spt[test])
print(f"stopped after {len(mean_losses) - 1} steps, with a test R² of {first_score:.2f}")

# %% [markdown]
# With a *warm start*, the next `fit` continues from those weights, and extends `train_error_`.

# %%
type_committee.set_params(warm_start=True, callback=None, iterations=200, dtype="float64")
type_committee.fit(X[train], stars.spt[train])
final_score = type_committee.score(X[test], stars.spt[test])
print(f"after 200 more steps: {final_score:.2f}")
assert len(type_committee.train_error_) == len(mean_losses) + 200
assert type_committee.train_error_[-1].mean() < mean_losses[-1]

class_committee = minispec.Committee(iterations=200, **hyperparameters)
class_committee.fit(X[train], stars.luminosity[train])  # 1 (I) to 5 (V)
print(f"luminosity class: test R² {class_committee.score(X[test], stars.luminosity[test]):.2f}")

# %% [markdown]
# ## The hidden units
#
# `compute_activations` returns one array (members, samples, units) for each layer. In the first
# layer, each unit is a different function of the spectrum, with its own scatter at a given type.
# The second layer has combined them, and its units depend on little but the type.

# %%
*hidden_activations, _ = type_committee.compute_activations(X)
figure, axes = plots.new_figure(1, 2, (10, 3.6), sharey=True)
for layer, (ax, activations) in enumerate(zip(axes, hidden_activations), 1):
    ax.plot(stars.spt, activations[0], ".", markersize=3)  # the first member's five units
    ax.set(xlabel="Catalogue type", title=f"Hidden layer {layer}")
    plots.type_axis(ax)
axes[0].set_ylabel("Activation")
plots.save_figure(figure, OUTPUT_DIRECTORY / "11_activations.png")

# %% [markdown]
# ## From the output back to wavelength
#
# Backpropagation (tutorial 4) can start from the prediction $y$ in place of the loss, and go one
# layer further, to the inputs. That is `compute_input_gradients`. Our inputs are the admixture
# coefficients $a_k = \sum_i u_{ki} (x_i - \bar{x}_i)$, so the chain rule takes one more step,
# through the PCA:
#
# $$ \frac{∂y}{∂x_i} = \sum_k \frac{∂y}{∂a_k} u_{ki} $$
#
# The result is a *saliency map*: how far the prediction moves per unit of flux in each pixel.


# %%
def compute_pixel_gradients(committee, X):
    """Return ∂y/∂flux (stars, pixels), for the stars' admixture coefficients X."""
    return committee.compute_input_gradients(X) @ pca.components_


def predict_type(flux):
    return type_committee.predict(pca.transform(flux))


# The gradient check: perturb each pixel of the first star in turn.
perturbations = 1e-5 * np.eye(len(wavelength))
differences = predict_type(flux[0] + perturbations) - predict_type(flux[0] - perturbations)
assert np.allclose(compute_pixel_gradients(type_committee, X[:1]), differences / 2e-5, atol=1e-6)

# %% [markdown]
# Every star has its own gradient. We average over the F, G and K stars, and change the sign, so
# that the curve shows the effect of *deeper absorption*. Above zero, a deeper line makes the type
# later, or the star more like a dwarf. We also rank each line among all the pixels.

# %%
LINES = {
    "Ca II K": 3933.7,
    "Ca II H, Hε": 3969.0,
    "Sr II": 4077.7,
    "Hδ": 4101.7,
    "CN": 4215.0,  # just blueward of the band head
    "G band": 4304.0,
    "Hγ": 4340.5,
    "Hβ": 4861.3,
}

is_f_to_k = stars.spt >= 28
type_effect = -compute_pixel_gradients(type_committee, X[is_f_to_k]).mean(axis=0)
class_effect = -compute_pixel_gradients(class_committee, X[is_f_to_k]).mean(axis=0)


def get_line_effect(effect, line):
    """Return the mean effect of the two pixels nearest to a line."""
    nearest = np.abs(wavelength - LINES[line]).argsort()[:2]
    return effect[nearest].mean()


def compute_percentile_rank(effect, line):
    """Return the percentage of pairs of adjacent pixels whose effect is weaker than a line's."""
    pair_effects = (effect[:-1] + effect[1:]) / 2
    return 100 * np.mean(np.abs(pair_effects) < abs(get_line_effect(effect, line)))


print(f"{'':12}{'type':>7} rank{'class':>8} rank")
for line in LINES:
    cells = [
        f"{get_line_effect(effect, line):+7.2f} {compute_percentile_rank(effect, line):3.0f}%"
        for effect in (type_effect, class_effect)
    ]
    print(f"{line:12}{' '.join(cells)}")

figure, axes = plots.new_figure(3, 1, (10, 6.5), sharex=True)
curves = {
    "Mean line-only flux": flux[is_f_to_k].mean(axis=0),
    "-∂ type / ∂ flux\n(up: later)": type_effect,
    "-∂ class / ∂ flux\n(up: towards V)": class_effect,
}
for ax, (label, curve) in zip(axes, curves.items()):
    ax.plot(wavelength, curve, linewidth=0.9)
    ax.set_ylabel(label)
    for line_wavelength in LINES.values():
        ax.axvline(line_wavelength, color="0.8", linewidth=0.8, zorder=0)
for ax in axes[1:]:
    ax.axhline(0, color="0.5", linewidth=0.5)
axes[0].secondary_xaxis("top").set_xticks(list(LINES.values()), list(LINES), rotation=90)
axes[-1].set(xlabel="Wavelength (Å)", xlim=(wavelength[0], wavelength[-1]))
plots.save_figure(figure, OUTPUT_DIRECTORY / "11_gradients.png")

# %% [markdown]
# These assertions check the signs and ranks on which our answer rests.

# %%
for line in ("Hβ", "Hγ", "Hδ"):
    assert get_line_effect(type_effect, line) < 0
for line in ("Ca II K", "G band"):
    assert get_line_effect(type_effect, line) > 0
for line in ("Hβ", "Hγ", "Ca II K"):
    assert compute_percentile_rank(type_effect, line) > 90
for line in ("Sr II", "CN"):
    assert get_line_effect(class_effect, line) < 0
    assert compute_percentile_rank(class_effect, line) < 90

# %% [markdown]
# ## The answer
#
# **For the type, yes.** The Balmer lines and Ca II K are among the strongest features, with the
# astronomer's signs: deeper hydrogen lines mean an earlier star, and a deeper K line or G band a
# later one. The G band counts for less, and CN, which also deepens in cool stars, for more.
#
# **For the luminosity class, only in part.** Deeper Sr II or CN means a more luminous star, as it
# should. But neither stands out. The network spreads its weight over dozens of weak metal lines,
# and over the cores of Ca II H and K.
#
# A gradient needs care. It is *local*: it describes a small change to these stars. It shows what
# this network uses, not where the information is, since a redundant line can have no gradient.
# And it is a combination of 25 components, so it cannot isolate a line from those that vary with
# it. That is why the curves are nowhere flat.
#
# ## Exercises
#
# Replace each line marked `# TODO` with as many as you need, until its cell prints "passed".
#
# **1.** Propagate noise through the network. If every pixel has independent noise $σ$, the type has
# the variance $σ^2 \sum_i (∂y/∂x_i)^2$. Compute the standard deviation for the first star.

# %%
noise = 0.01
predicted_std = noise  # TODO
noisy_copies = flux[0] + np.random.default_rng(0).normal(0, noise, (2000, len(wavelength)))
simulated_std = predict_type(noisy_copies).std()
is_correct = np.isclose(predicted_std, simulated_std, rtol=0.1)
print("Exercise 1:", "passed" if is_correct else "failed", f"(simulated: {simulated_std:.3f} SpT)")

# %% [markdown]
# **2.** *Integrated gradients* attribute the difference between two stars' predictions to the
# pixels. Average the gradient along the straight path from one spectrum to the other, and multiply
# it by the difference in flux. The contributions must sum to the difference in type.


# %%
def compute_integrated_gradients(start, end):
    """Return each pixel's contribution (pixels,) to the change in type from `start` to `end`."""
    return np.zeros(len(wavelength))  # TODO


earliest, latest = flux[[stars.spt.argmin(), stars.spt.argmax()]]
type_difference = np.diff(predict_type(np.array([earliest, latest])))[0]
contributions = compute_integrated_gradients(earliest, latest)
is_correct = np.isclose(contributions.sum(), type_difference, rtol=0.01)
print("Exercise 2:", "passed" if is_correct else "failed")
