# %% [markdown]
# # 7. From loops to matrix products
#
# **Where does the speed come from, when it is all Python and NumPy?**
#
# We take one workload from plain loops to the code that is benchmarked against compiled JAX: ten
# 50:5:5:1 networks, trained on 2500 spectra. Every version must give the same weights. The slow
# ones run only a part of the workload, so we compare the time per sample, member and step. The
# timings are measured anew by each run, and depend on the machine.

# %%
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

import minispec
from minispec import plots
from minispec.learn import literal, mlp, pnn
from minispec.learn.activations import TANH
from minispec.learn.optimizers import Momentum
from minispec.parallel import one_blas_thread
from minispec.spectra.preparation import normalise_area, resample

OUTPUT_DIRECTORY = Path("tutorial-output")
OUTPUT_DIRECTORY.mkdir(exist_ok=True)

miles = minispec.read_library("miles")
stars = miles.select(np.isfinite(miles.spt))
wavelength = np.arange(3900.0, 5100.0, 3.0)
spectra = normalise_area(resample(stars.wavelength, stars.flux.astype(float), wavelength))
rows = np.arange(2500) % len(stars)  # duplicates are fine for timing
X = minispec.PCA(50).fit_transform(spectra)[rows]
T = stars.spt[rows, None]
X, T = ((values - values.mean(axis=0)) / values.std(axis=0) for values in (X, T))

LEARNING_RATE = 0.05
MOMENTUM = 0.9
committee = minispec.Committee(gain=LEARNING_RATE, activation="tanh", iterations=1).fit(X, T)
network = mlp.Network((50, 5, 5, 1), TANH)
initial_weights = mlp.initial_weights(network, committee.seeds_)
times = {}


def train_with_package(weights, X, T, steps):
    batches = mlp.batches(X, T, np.full((1, len(X), 1), 1 / len(X), X.dtype))
    return mlp.train(network, weights, batches, Momentum(LEARNING_RATE, MOMENTUM), steps)[0]


@one_blas_thread()  # BLAS's own threads gain nothing on matrices this small
def measure_time(name, train, members=10, samples=2500, steps=50, dtype="float64"):
    """Verify `train`, and record the minimum of three timings: system load only adds time."""
    arrays = (initial_weights[:members], X[:samples], T[:samples])
    arguments = [array.astype(dtype) for array in arrays]
    assert np.allclose(train(*arguments, steps), train_with_package(*arguments, steps), atol=1e-3)
    seconds = min(timeit.repeat(lambda: train(*arguments, steps), number=1, repeat=3))
    times[name] = 1e9 * seconds / (members * samples * steps)
    print(f"{name}: {times[name]:,.0f} ns")


# %% [markdown]
# **Plain loops**, from `minispec/learn/literal.py`. For every multiplication, the interpreter looks
# up types and allocates a new float.


# %%
def train_with_loops(weights, X, T, steps):
    layers = [(W[0].tolist(), b[0, :, 0].tolist()) for W, b in mlp.layers(network, weights)]
    trained = literal.train(layers, X.tolist(), T.tolist(), steps, LEARNING_RATE, MOMENTUM, "tanh")
    return np.concatenate([np.column_stack(layer).ravel() for layer in trained])


measure_time("plain loops", train_with_loops, members=1, samples=200, steps=3)

# %% [markdown]
# **NumPy.** Here is the gradient of tutorial 4 in plain expressions, with arrays of (members,
# units, samples). We choose how many samples and members each call processes.


# %%
def compute_gradient(weights, X, T):
    """Return the gradient summed over the samples: (members, n_weights)."""
    parameters = mlp.layers(network, weights)
    a = [X.T]
    for l, (W, b) in enumerate(parameters):
        z = W @ a[l] + b
        a.append(np.tanh(z) if l < len(parameters) - 1 else z)
    delta = a[-1] - T.T
    gradients = []
    for l in reversed(range(len(parameters))):
        gradients.insert(0, (delta @ a[l].mT, delta.sum(axis=2, keepdims=True)))
        if l > 0:
            delta = (parameters[l].W.mT @ delta) * (1 - a[l] ** 2)
    return mlp.flatten_layers(gradients)


def train_with_numpy(weights, X, T, steps, gradient_function=compute_gradient):
    optimizer = Momentum(LEARNING_RATE, MOMENTUM)
    for _ in range(steps):
        weights = weights + optimizer.step(gradient_function(weights, X, T) / len(X))
    return weights


# %% [markdown]
# **One sample a call** gains little or nothing. A NumPy call has an overhead of about a
# microsecond, and these arrays have a few hundred elements at most.
#
# **All samples in a call** (*vectorisation*) is the largest speedup: the overhead is amortised over
# thousands of samples, and BLAS computes the products with SIMD instructions.
#
# **All members in a call** saves calls too, but they no longer matter much, and its arrays may not
# fit in the processor's cache. It helps on small data sets, and it prepares the steps that follow.
#
# **float32** halves the memory traffic, and doubles the elements per SIMD instruction.


# %%
def accumulate_sample_gradients(weights, X, T):
    return sum(compute_gradient(weights, X[[s]], T[[s]]) for s in range(len(X)))


train_per_sample = partial(train_with_numpy, gradient_function=accumulate_sample_gradients)
measure_time("one sample a call", train_per_sample, members=1, samples=200, steps=3)
measure_time("all samples in a call", train_with_numpy, members=1)
measure_time("all members in a call", train_with_numpy)
measure_time("in float32", train_with_numpy, dtype="float32")

# %% [markdown]
# **The layout of `minispec/learn/mlp.py`.** It has the same lines, but gives their operands the
# shapes that are fastest. BLAS copies both matrices into its own layout before it multiplies them,
# and for a layer of five units that copy takes longer than the arithmetic.
#
# - The first layer's two products, (F) and (B3), are the largest. All members read the same $x$, so
#   their $W$, or their $δ$, are stacked into one tall matrix, and $x$ is copied only once.
# - In a narrow hidden layer, (B3) is one vector-matrix product for each unit, which needs no copy.
# - Behind a single output, the product in (B2) has no sum, and is a broadcast multiplication.
# - The sum in (B4) is a product with a column of ones.
#
# **Threads.** Members are independent, so `minispec.Committee` partitions them among threads. NumPy
# releases the global interpreter lock (GIL) while it computes, but the threads contend for it
# between calls. So the speedup on two cores is well below 2.

# %%
measure_time("the layout of mlp.py", train_with_package, steps=200, dtype="float32")


def train_with_threads(weights, X, T, steps):
    return committee.set_params(iterations=steps).fit(X, T).weights_


measure_time("and threads", train_with_threads, steps=200, dtype="float32")
print(f"1000 steps: {times['plain loops'] / 40:,.0f} s at first, {times['and threads'] / 40:.2f} s")

figure, ax = plots.new_figure(size=(8, 3.8))
bars = ax.barh(list(times), list(times.values()), log=True)
ax.bar_label(bars, fmt="{:,.0f}", padding=3)
ax.invert_yaxis()
ax.margins(x=0.15)
ax.set_xlabel("Nanoseconds for one sample, one member and one step")
plots.save_figure(figure, OUTPUT_DIRECTORY / "07_timings.png")

# %% [markdown]
# For the comparison with JAX, run `python -m benchmarks same_steps`; `docs/speed.md` has its
# results.
#
# ## The same idea for distances
#
# A PNN spends its time on $|x - p|^2$ for each spectrum $x$ and pattern $p$. Broadcasting would
# allocate every difference, (spectra, patterns, pixels), only to sum them. Expanding the square
# avoids that:
#
# $$ |x - p|^2 = |x|^2 + |p|^2 - 2 x \cdot p $$
#
# and all the $x \cdot p$ are one matrix product.


# %%
def compute_distances_directly(A, P):
    return np.array([((x - P) ** 2).sum(axis=1) for x in A])


def compute_distances_by_product(A, P):
    return pnn.squared_distances(A, pnn.pattern_weights(P))


A = spectra[:200]
P = spectra[200:700]
exact = compute_distances_directly(A, P)
assert np.allclose(compute_distances_by_product(A, P), exact)
with one_blas_thread():
    for function in (compute_distances_directly, compute_distances_by_product):
        seconds = min(timeit.repeat(lambda function=function: function(A, P), number=1))
        print(f"{function.__name__}: {1e3 * seconds:.1f} ms")

# %% [markdown]
# ## Exercises
#
# Replace each line marked `# TODO` with as many as you need, until its cell prints "passed".
#
# **1.** The product suffers from *catastrophic cancellation*: far from the origin its three terms
# are huge and nearly cancel, so float32 loses the result. Distances do not depend on the origin:
# choose a better one.


# %%
def compute_stable_distances(A, P):
    return compute_distances_by_product(A, P)  # TODO


actual = compute_stable_distances((A + 100).astype(np.float32), (P + 100).astype(np.float32))
max_error = np.abs(actual - exact).max()
is_correct = actual.dtype == np.float32 and max_error < 0.01
print("Exercise 1:", "passed" if is_correct else "failed", f"(largest error {max_error:.2g})")

# %% [markdown]
# **2.** Each spectrum has its own gaps and noise, so each has its own weights:
# $D = \sum_i w_i (x_i - p_i)^2$. Expand the square, and get all of $D$ from two products and no
# loop.


# %%
def compute_weighted_distances(A, w, P):
    """Return D (spectra, patterns), for A and w of (spectra, pixels)."""
    return compute_distances_by_product(A, P)  # TODO


w = np.random.default_rng(0).random(A.shape)
expected = [(x - P) ** 2 @ pixel_weights for x, pixel_weights in zip(A, w)]
is_correct = np.allclose(compute_weighted_distances(A, w, P), expected)
print("Exercise 2:", "passed" if is_correct else "failed")

# %% [markdown]
# **3.** For a survey, even (spectra, patterns) may not fit in memory. Find each spectrum's
# nearest pattern one chunk of rows at a time, within 5 MB.


# %%
def find_nearest_patterns(A, P):
    """Return the index of the nearest pattern: (spectra,)."""
    return compute_distances_by_product(A, P).argmin(axis=1)  # TODO


survey = np.tile(A, (25, 1))
tracemalloc.start()
actual = find_nearest_patterns(survey, P)
peak_megabytes = tracemalloc.get_traced_memory()[1] / 1e6
tracemalloc.stop()
is_correct = peak_megabytes < 5 and np.array_equal(actual, np.tile(exact.argmin(axis=1), 25))
print("Exercise 3:", "passed" if is_correct else "failed", f"({peak_megabytes:.0f} MB)")
