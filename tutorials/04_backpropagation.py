# %% [markdown]
# # 4. Backpropagation
#
# **How does a network know which way to move each weight?**
#
# We derive the rule, and then write it five times. Each version adds one idea, and is checked
# against the one before. The last is the code in `minispec/learn/mlp.py`.
#
# ## The equations
#
# A layer $l$ sums its inputs $a_l$ with weights $W_l$, adds a *bias* $b_l$, and passes the sums
# $z_l$ through an *activation* $f$:
#
# $$ z_{lj} = \sum_i W_{lji} a_{li} + b_{lj}, \quad a_{l+1,j} = f(z_{lj}) \tag{F} $$
#
# $a_0$ is the sample $x$. The last layer has no $f$: its $z$ is the prediction, and the *loss*
# against the target $t$ is $E = \sum_j (z_j - t_j)^2 / 2$. The bias shifts a unit's threshold away
# from $x = 0$.
#
# We want $∂E/∂W$ for every weight. A weight acts on $E$ only through the one sum that it enters. So
# define the *error signal* of each sum, $δ_{lj} = ∂E/∂z_{lj}$. In the last layer, differentiate
# $E$:
#
# $$ δ_{lj} = z_{lj} - t_j \tag{B1} $$
#
# An earlier sum $z_{l-1,i}$ acts through its output $a_{li}$, and that enters *every* sum of the
# next layer. The chain rule adds up those paths:
#
# $$ δ_{l-1,i} = \sum_j \frac{∂E}{∂z_{lj}} \frac{∂z_{lj}}{∂a_{li}} \frac{∂a_{li}}{∂z_{l-1,i}} $$
#
# $$ δ_{l-1,i} = f'(z_{l-1,i}) \sum_j W_{lji} δ_{lj} \tag{B2} $$
#
# So $δ$ propagates backwards through the same weights. Last, (F) gives $∂z_{lj}/∂W_{lji} = a_{li}$
# and $∂z_{lj}/∂b_{lj} = 1$:
#
# $$ \frac{∂E}{∂W_{lji}} = δ_{lj} a_{li} \tag{B3} $$
#
# $$ \frac{∂E}{∂b_{lj}} = δ_{lj} \tag{B4} $$
#
# For the sigmoid, $f(z) = 1 / (1 + \exp(-z))$, the derivative is $f' = \exp(-z) f^2 = f (1 - f)$.
# It needs only the unit's output, which the forward pass has stored.

# %%
import inspect
from itertools import pairwise
from pathlib import Path

import numpy as np

import minispec
from minispec import plots
from minispec.learn import mlp
from minispec.learn.activations import Activation
from minispec.learn.optimizers import Momentum, Rprop
from minispec.spectra.continuum import remove_continuum
from minispec.spectra.preparation import resample

OUTPUT_DIRECTORY = Path("tutorial-output")
OUTPUT_DIRECTORY.mkdir(exist_ok=True)


def f(z):
    return 1 / (1 + np.exp(-z))


def derivative(a):
    return a * (1 - a)


# %% [markdown]
# ## Step 1: one number at a time
#
# Two inputs, two hidden units and one output. The numbers are small enough to follow on paper:
# both hidden sums are 0.

# %%
W0 = np.array([[0.4, -0.3], [-0.6, 0.2]])
b0 = np.array([0.2, 0.2])
W1 = np.array([[0.8, -0.4]])
b1 = np.array([0.1])
x = np.array([1.0, 2.0])
t = 1.0

h = np.zeros(2)
for j in range(2):
    h[j] = f(sum(W0[j, i] * x[i] for i in range(2)) + b0[j])  # (F)
z = sum(W1[0, j] * h[j] for j in range(2)) + b1[0]  # (F)
delta = z - t  # (B1)

dW0 = np.zeros((2, 2))
db0 = np.zeros(2)
for j in range(2):
    hidden_delta = W1[0, j] * delta * derivative(h[j])  # (B2)
    for i in range(2):
        dW0[j, i] = hidden_delta * x[i]  # (B3)
    db0[j] = hidden_delta  # (B4)
print(f"h = {h}, δ = {delta:.1f}, ∂E/∂b_0 = {db0}, ∂E/∂W_0 =\n{dW0}")

# %% [markdown]
# A wrong gradient is often still a descent direction, so a decreasing loss proves little. The
# *gradient check* uses finite differences: $∂E/∂w \approx (E(w + ε) - E(w - ε)) / 2ε$. That costs
# two forward passes for every weight, where backpropagation gets them all from one pass each way.


# %%
def estimate_gradient(E, w, epsilon=1e-6):
    """Estimate the gradient of the function E at the array w, by central differences."""
    perturbations = epsilon * np.eye(w.size).reshape(-1, *w.shape)
    return np.reshape([(E(w + d) - E(w - d)) / (2 * epsilon) for d in perturbations], w.shape)


def compute_loss(parameters, x, t):
    """Return E for one sample, given each layer's (W, b)."""
    a = x
    for W, b in parameters:
        z = W @ a + b
        a = f(z)
    return np.sum((z - t) ** 2) / 2


assert np.allclose(dW0, estimate_gradient(lambda W: compute_loss([(W, b0), (W1, b1)], x, t), W0))
assert np.allclose(db0, estimate_gradient(lambda b: compute_loss([(W0, b), (W1, b1)], x, t), b0))

# %% [markdown]
# ## Step 2: any number of layers
#
# The sum in (F) is $W a$, that in (B2) is $W^\top δ$, and (B3) is an outer product. The forward
# pass stores every $a$; the backward pass needs only the latest $δ$.


# %%
def forward_pass(parameters, x):
    """Return x, and then each layer's output. The last is z, without f."""
    activations = [x]
    for l, (W, b) in enumerate(parameters):
        z = W @ activations[l] + b  # (F)
        activations.append(f(z) if l < len(parameters) - 1 else z)
    return activations


def compute_sample_gradients(parameters, x, t):
    """Return each layer's (∂E/∂W, ∂E/∂b), for x (inputs,) and t (outputs,)."""
    activations = forward_pass(parameters, x)
    delta = activations[-1] - t  # (B1)
    gradients = []
    for l in reversed(range(len(parameters))):
        W, _ = parameters[l]
        a = activations[l]
        gradients.insert(0, (np.outer(delta, a), delta))  # (B3), (B4)
        delta = (W.T @ delta) * derivative(a)  # (B2); unused when l = 0
    return gradients


dW, db = compute_sample_gradients([(W0, b0), (W1, b1)], x, t)[0]
assert np.allclose(dW, dW0)
assert np.allclose(db, db0)

# %% [markdown]
# Now real stars, and the paper's network: 25 admixture coefficients in, two hidden layers of five,
# and the type out. Inputs and targets are scaled to unit variance.

# %%
miles = minispec.read_library("miles")
stars = miles.select(np.isfinite(miles.spt) & (miles.feh > -0.7))
wavelength = np.arange(3850.0, 5200.0, 3.0)
lines = remove_continuum(wavelength, resample(stars.wavelength, stars.flux, wavelength))
train = slice(0, None, 2)
test = slice(1, None, 2)
X = minispec.PCA(25).fit(lines[train]).transform(lines.astype(float))
spt = stars.spt

inputs = X[train] / X[train].std(axis=0)
targets = (spt[train, None] - spt[train].mean()) / spt[train].std()
n = len(inputs)
sizes = (25, 5, 5, 1)
rng = np.random.default_rng(0)
parameters = [
    (rng.normal(0, 0.5, (units, fan_in)), rng.normal(0, 0.5, units))
    for fan_in, units in pairwise(sizes)
]

(W0, b0), *later_layers = parameters
numerical_gradient = estimate_gradient(
    lambda W: compute_loss([(W, b0), *later_layers], inputs[0], targets[0]), W0
)
dW, _ = compute_sample_gradients(parameters, inputs[0], targets[0])[0]
assert np.allclose(dW, numerical_gradient)

# %% [markdown]
# ## Step 3: all the samples at once
#
# Give each sample a column, and make $b$ a column too, so that it is added to every sample. (F) and
# (B2) do not change at all. $E$ is now the mean over the samples, so each $δ$ is weighted by
# $1 / n$, and (B3) and (B4) are summed over the samples. A sum of outer products is a matrix
# product too: $\sum_s δ_{js} a_{is} = (δ a^\top)_{ji}$. `.mT` transposes the last two axes.


# %%
def backward_pass(parameters, activations, delta):
    """Return each layer's (∂E/∂W, ∂E/∂b), given the last layer's δ."""
    gradients = []
    for l in reversed(range(len(parameters))):
        W, _ = parameters[l]
        a = activations[l]
        dW = delta @ a.mT  # (B3)
        db = delta.sum(axis=-1, keepdims=True)  # (B4)
        gradients.insert(0, (dW, db))
        if l > 0:
            delta = (W.mT @ delta) * derivative(a)  # (B2)
    return gradients


def compute_gradients(parameters, x, t):
    """Return the gradients of the mean E, for x (inputs, samples) and t (outputs, samples)."""
    activations = forward_pass(parameters, x)
    delta = (activations[-1] - t) / n  # (B1)
    return backward_pass(parameters, activations, delta)


x = inputs.T  # a column for each star
t = targets.T
dW, db = compute_gradients([(W, b[:, None]) for W, b in parameters], x, t)[0]
per_sample = [compute_sample_gradients(parameters, x[:, s], t[:, s])[0] for s in range(n)]
assert np.allclose(dW, np.mean([sample_dW for sample_dW, _ in per_sample], axis=0))
assert np.allclose(db[:, 0], np.mean([sample_db for _, sample_db in per_sample], axis=0))

# %% [markdown]
# ## Step 4: many networks at once
#
# A committee (tutorial 5) trains several networks, its *members*, on the same $x$. Give each $W$
# and $b$ a first axis of members. `@` multiplies the last two axes and broadcasts over the others,
# so every $a$, $z$ and $δ$ becomes (members, units, samples), and the code of step 3 needs no
# change.
#
# The package stores each member's weights and biases as one row of an array. `mlp.layers` unpacks
# the rows into each layer's $(W, b)$, and `mlp.flatten_layers` packs such a list again.

# %%
network = mlp.Network(sizes, Activation(f, derivative))  # our own two functions
initial_weights = mlp.initial_weights(network, seeds=range(3))  # (members, 166)
parameters = mlp.layers(network, initial_weights)
dW, _ = compute_gradients(parameters, x, t)[0]  # (members, units, inputs)

third_member = [(W[2], b[2]) for W, b in parameters]
third_dW, _ = compute_gradients(third_member, x, t)[0]
assert np.allclose(dW[2], third_dW)

# %% [markdown]
# ## Step 5: the training loop
#
# *Gradient descent* repeatedly steps against the gradient. The step size is the *learning rate*,
# which the paper and minispec call `gain`. *Momentum* retains a fraction of the previous update:
#
# $$ Δw(t) = -\text{gain} \, \frac{∂E}{∂w} + \text{momentum} \, Δw(t - 1) $$
#
# With the weights in rows, that is one line for every layer of every member.

# %%
weights = initial_weights.copy()
update = 0
losses = []
for _ in range(200):
    parameters = mlp.layers(network, weights)
    activations = forward_pass(parameters, x)
    residual = activations[-1] - t
    losses.append((residual**2).sum(axis=(1, 2)) / (2 * n))
    g = mlp.flatten_layers(backward_pass(parameters, activations, residual / n))
    update = -0.2 * g + 0.9 * update
    weights += update
print(f"E of each member: {losses[0].round(3)} initially, {losses[-1].round(3)} finally")

batches = mlp.batches(inputs, targets, sample_weight=np.full((1, n, 1), 1 / n))
optimizer = Momentum(0.2, 0.9)
package_weights, package_losses = mlp.train(network, initial_weights, batches, optimizer, 200)
assert np.allclose(weights, package_weights)
assert np.allclose(losses, package_losses)

# %% [markdown]
# ## Reading `minispec/learn/mlp.py`
#
# The package ends at the same weights, because it has the same lines.
# `docs/algorithms/backpropagation.md` puts each equation beside its code and its property test.

# %%
for function in (mlp.forward, mlp.backward, mlp.backpropagate, mlp.train):
    print(inspect.getsource(function))

# %% [markdown]
# | Difference | Benefit |
# |---|---|
# | $f$, its derivative, the loss and the optimizer are arguments | Each can be replaced alone |
# | Some operands are reshaped before a product | Speed: tutorial 7 times it |
# | `callback` is called at each step, and may stop training | Early stopping, below |
# | `batches` may yield mini-batches | Cheap steps on a large training set |
#
# ## Learning rate and momentum
#
# From here on we call `minispec.MLP`, which scales the data and runs that loop.
#
# For a constant gradient, the effective learning rate is $\text{gain} / (1 - \text{momentum})$. So
# a momentum of 0.9 acts like ten times the learning rate: two of the curves nearly coincide. Too
# high a learning rate overshoots, and $E$ diverges.
#
# *Rprop* has no learning rate. It uses only the sign of each $∂E/∂w$, and gives each weight its own
# step size, which grows while that sign persists and shrinks when it flips. Here is the basic rule;
# `optimizer="rprop"` adds a kind of momentum to it (see `optimizers.py`).

# %%
figure, ax = plots.new_figure()
for gain, momentum in ((0.01, 0), (0.1, 0), (0.01, 0.9), (0.1, 0.9)):
    trained = minispec.MLP((5,), gain=gain, momentum=momentum).fit(X[train], spt[train])
    label = f"learning rate {gain}, momentum {momentum}"
    ax.loglog(range(1, 1001), trained.train_error_, label=label)
trained = minispec.MLP((5,), optimizer=Rprop).fit(X[train], spt[train])
ax.loglog(range(1, 1001), trained.train_error_, "k", label="Rprop")
ax.set(xlabel="Iteration", ylabel="Loss E (scaled units)", ylim=(1e-3, 1))
ax.legend(loc="lower left", fontsize="small")
plots.save_figure(figure, OUTPUT_DIRECTORY / "04_learning.png")

# %% [markdown]
# The package reports a divergence, instead of returning infinite weights.

# %%
try:
    minispec.MLP((5,), gain=10).fit(X[train], spt[train])
except ValueError as exception:
    print(exception)

# %% [markdown]
# ## Overfitting and early stopping
#
# A network with more weights than stars can memorise the training set, errors of the catalogue
# included. To show that clearly, we add *label noise* of 6 subtypes to the training types. The
# network first learns what generalises, and the test loss decreases. Then it fits the noise, and
# the test loss increases again.

# %%
noisy_spt = spt[train] + np.random.default_rng(0).normal(0, 6, n)
hyperparameters = {"hidden": (30,), "activation": "tanh", "iterations": 3000}
overfitted = minispec.MLP(**hyperparameters).fit(X[train], noisy_spt, test=(X[test], spt[test]))
print(f"{overfitted.network_.n_weights} weights, {n} stars")
assert overfitted.test_error_[-1, 0] > 5 * overfitted.test_error_.min()

# %% [markdown]
# The remedy is to stop in time. The test set must not decide when, or its loss would be biased.
# So *early stopping* holds out some training stars as a *validation set*, and keeps the weights
# with the lowest validation loss (`minispec/learn/stopping.py`).

# %%
early_stopped = minispec.MLP(early_stopping=True, **hyperparameters).fit(X[train], noisy_spt)
test_residuals = [model.predict(X[test]) - spt[test] for model in (overfitted, early_stopped)]
rms = np.sqrt(np.mean(np.square(test_residuals), axis=1))
print("rms test error: {:.1f} SpT at the end, {:.1f} with early stopping".format(*rms))
assert rms[1] < rms[0] / 2

figure, ax = plots.new_figure()
ax.semilogx(range(1, 3001), overfitted.train_error_, label="training loss")
ax.semilogx(range(1, 3001), overfitted.test_error_, label="test loss")
best_iteration = early_stopped.validation_error_.argmin() + 1
ax.axvline(best_iteration, color="0.6", label="lowest validation loss")
ax.set(xlabel="Iteration", ylabel="Loss E (scaled units)", ylim=(0, None))
ax.legend(loc="upper center", framealpha=1)
plots.save_figure(figure, OUTPUT_DIRECTORY / "04_overfitting.png")

# %% [markdown]
# ## Exercises
#
# Replace each line marked `# TODO` with as many as you need, until its cell prints "passed".
#
# **1.** Give the network your own activation, the *softplus* $f(z) = \log(1 + \exp z)$. Write its
# derivative in terms of the output $a$ alone. The pair then works in
# `minispec.MLP(activation=...)`.


# %%
def softplus_derivative(a):
    return derivative(a)  # TODO


difference = minispec.gradient_check(activation=(lambda z: np.logaddexp(0, z), softplus_derivative))
print("Exercise 1:", "passed" if difference < 1e-6 else "failed", f"({difference:.0e})")

# %% [markdown]
# **2.** Write a loss that is robust to wrong labels: $E = \sum w \log \cosh(z - t)$, where $w$ is
# `sample_weight`. Only (B1) changes. $z$ is (members, outputs, samples); return each member's $E$,
# and $δ$.


# %%
def log_cosh(z, t, sample_weight):
    return network.loss(z, t, sample_weight)  # TODO


delta = log_cosh(np.array([[[0.5]], [[30.0]]]), 0, 1)[1].ravel()
is_correct = minispec.gradient_check(loss=log_cosh) < 1e-6 and np.allclose(delta, [0.462117, 1])
print("Exercise 2:", "passed" if is_correct else "failed")

# %% [markdown]
# **3.** Rewrite the loop of step 5 with *weight decay*, or L2 regularisation, which reduces
# overfitting by adding `weight_decay` times $\sum w^2 / 2$ to $E$. The sum excludes the biases:
# why?


# %%
def train_with_weight_decay(initial_weights, weight_decay, iterations):
    """Return the weights after training with a learning rate of 0.2 and a momentum of 0.9."""
    return initial_weights  # TODO


expected = minispec.MLP(iterations=50, gain=0.2, decay=0.01, dtype="float64").fit(inputs, targets)
actual = train_with_weight_decay(initial_weights[:1], 0.01, 50)
is_correct = np.allclose(actual, expected.weights_, atol=1e-4)
print("Exercise 3:", "passed" if is_correct else "failed")

# %% [markdown]
# To write the whole module yourself, go on to `assignments/backpropagation.py`.
