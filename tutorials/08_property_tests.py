# %% [markdown]
# # 8. Testing numerical code with properties
#
# **How do you test code when you do not know the right answer?**
#
# State a *property* that every output must satisfy, and let the computer search for a
# *counterexample*. That is a *property test*.
#
# This tutorial needs hypothesis: `pip install hypothesis`.
#
# Our subject is binning, which replaces each $k$ pixels by their mean. With $n_j$ pixels in bin
# $j$:
#
# $$ g_j = \frac{1}{n_j} \sum_{i \in \text{bin } j} f_i $$
#
# Here it is as a loop, with a deliberate bug.

# %%
from contextlib import suppress
from pathlib import Path

import numpy as np
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

import minispec
from minispec import plots
from minispec.spectra.preparation import resample

OUTPUT_DIRECTORY = Path("tutorial-output")
OUTPUT_DIRECTORY.mkdir(exist_ok=True)


def bin_by_loop(flux, k):
    binned = []
    for start in range(0, len(flux), k):
        total = 0.0
        for value in flux[start : start + k]:
            total += value
        binned.append(total / k)
    return np.array(binned)


# %% [markdown]
# The usual *example-based* test takes a real star and a few round numbers, and compares the result
# with a reference implementation. It passes.

# %%
star = minispec.read_library("miles").find("HD10307")
for k in (2, 4, 5, 10):
    centers = star.wavelength.reshape(-1, k).mean(axis=1)
    expected = resample(star.wavelength, star.flux, centers)
    assert np.allclose(bin_by_loop(star.flux, k), expected, rtol=1e-3)

# %% [markdown]
# ## A property
#
# Binning must conserve flux, $\sum_j n_j g_j = \sum_i f_i$, for *any* spectrum and any $k$. A
# *strategy* tells hypothesis what inputs to generate. When one fails, it *shrinks* it: it tries
# simpler and simpler inputs, and keeps those that still fail.

# %%
spectra = st.lists(st.floats(0, 100), min_size=1, max_size=60).map(np.array)


def check_flux_conservation(binning, flux, k):
    pixel_counts = np.bincount(np.arange(len(flux)) // k)  # n_j
    return np.isclose(pixel_counts @ binning(flux, k), flux.sum())


def find_counterexamples(check_property, binning):
    """Return every (flux, k) found to violate a property, in order. The last is minimal."""
    counterexamples = []

    # In a test suite you write only this function, and pytest reports the minimal example.
    @seed(4)
    @settings(database=None, deadline=None, phases=[Phase.generate, Phase.shrink])
    @given(spectra, st.integers(1, 12))
    def test_property(flux, k):
        holds = check_property(binning, flux, k)
        if not holds:
            counterexamples.append((flux, k))
        assert holds

    with suppress(AssertionError):
        test_property()
    return counterexamples


counterexamples = find_counterexamples(check_flux_conservation, bin_by_loop)
for name, (flux, k) in (("first", counterexamples[0]), ("minimal", counterexamples[-1])):
    print(f"The {name} counterexample: k = {k}, flux = {flux}")

# %% [markdown]
# The minimal counterexample points to the bug. One pixel in a bin of two: the last bin is short,
# and we divided by $k$ rather than $n_j$. Our first test missed it, since each $k$ divides the
# star's pixel count. With another $k$, the red end drops.
#
# Here is the fixed version, vectorised. The search now finds no counterexample, which is evidence,
# though not proof.


# %%
def bin_vectorized(flux, k):
    bin_index = np.arange(len(flux)) // k
    return np.bincount(bin_index, flux) / np.bincount(bin_index)


assert counterexamples
assert not find_counterexamples(check_flux_conservation, bin_vectorized)
assert np.allclose(bin_vectorized(star.flux, 10), expected, rtol=1e-3)

figure, (left, right) = plots.new_figure(1, 2, (10, 3.8))
left.plot([len(flux) for flux, _ in counterexamples], ".-", label="pixels")
left.plot([k for _, k in counterexamples], ".-", label="k")
left.set(xlabel="Counterexamples, in order", ylim=(0, None), title="Shrinking")
left.legend()
binned_wavelength = bin_vectorized(star.wavelength, 12)
for binning, name in ((bin_by_loop, "with the bug"), (bin_vectorized, "fixed")):
    right.plot(binned_wavelength[-30:], binning(star.flux, 12)[-30:], ".-", label=name)
right.set(xlabel="Wavelength (Å)", ylabel="Flux", title=f"{star.name}, k = 12")
right.legend()
plots.save_figure(figure, OUTPUT_DIRECTORY / "08_shrinking.png")

# %% [markdown]
# One property is seldom enough. The package's property tests, which the autograder also runs on
# each submission, are in `assignments/property_tests/`. `docs/projects.md` shows how to add one.
#
# ## Exercises
#
# Replace each line marked `# TODO` with as many as you need, until its cell prints "passed". A
# property passes if `bin_vectorized` satisfies it and the faulty version does not. Compare arrays
# with `np.allclose`.
#
# **1.** This version conserves flux, but erases every line. Detect it. (What should $k = 1$ do?)


# %%
def bin_flat(flux, k):
    return np.full_like(bin_vectorized(flux, k), flux.mean())


def check_first_property(binning, flux, k):
    return check_flux_conservation(binning, flux, k)  # TODO


detects_bug = find_counterexamples(check_first_property, bin_flat)
is_correct = detects_bug and not find_counterexamples(check_first_property, bin_vectorized)
print("Exercise 1:", "passed" if is_correct else "failed")

# %% [markdown]
# **2.** This one clips negative flux, which real, sky-subtracted spectra have. Our strategy
# generates none, so the bug is undetected. Detect it with a property that relates two calls of
# `binning` (a *metamorphic test*).


# %%
def bin_clipped(flux, k):
    return bin_vectorized(np.maximum(flux, 0), k)


def check_second_property(binning, flux, k):
    return check_flux_conservation(binning, flux, k)  # TODO


detects_bug = find_counterexamples(check_second_property, bin_clipped)
is_correct = detects_bug and not find_counterexamples(check_second_property, bin_vectorized)
print("Exercise 2:", "passed" if is_correct else "failed")

# %% [markdown]
# **3.** Tests can be tested too: inject bugs, and see which survive (*mutation testing*). Here are
# four mutants. Kill them all with one property, which says what a single bright pixel may change,
# and by how much. Do not call `bin_vectorized` in it.

# %%
mutants = [
    bin_by_loop,
    bin_flat,
    lambda flux, k: bin_vectorized(flux, k)[::-1],
    lambda flux, k: bin_vectorized(np.roll(flux, k - 1), k),
]


def check_third_property(binning, flux, k):
    return check_flux_conservation(binning, flux, k)  # TODO


survivor_count = sum(not find_counterexamples(check_third_property, mutant) for mutant in mutants)
is_correct = not survivor_count and not find_counterexamples(check_third_property, bin_vectorized)
print("Exercise 3:", "passed" if is_correct else "failed", f"({survivor_count} of 4 survive)")
