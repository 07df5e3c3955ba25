# %% [markdown]
# # 1. The MK sequence
#
# **What changes in a spectrum from O to M and from dwarf to supergiant, and how does a type
# become a number?**
#
# An MK type such as G2 V has two parts. The letter (O, B, A, F, G, K, M) and subtype follow the
# temperature, from hot to cool. The Roman numeral is the luminosity class, from I (supergiant)
# through III (giant) to V (dwarf). Our stars are from MILES (Sánchez-Blázquez et al. 2006).

# %%
from pathlib import Path

import numpy as np

import minispec
from minispec import plots
from minispec.spectra.coding import step_to_spt, to_code
from minispec.spectra.continuum import remove_continuum

OUTPUT_DIRECTORY = Path("tutorial-output")
OUTPUT_DIRECTORY.mkdir(exist_ok=True)

miles = minispec.read_library("miles")
# Metal-poor stars have weak lines for their temperature, so we exclude them.
stars = miles.select(np.isfinite(miles.spt) & ~(miles.feh < -0.7))
wavelength = stars.wavelength
lines = remove_continuum(wavelength, stars.flux)  # flux over continuum; tutorial 2 shows how


def plot_stars(names, min_wavelength, max_wavelength):
    """Plot the named stars between two wavelengths in Å, labelled with their types."""
    rows = [list(stars.name).index(name) for name in names]
    in_range = (wavelength > min_wavelength) & (wavelength < max_wavelength)
    labels = [minispec.format_type(stars.spt[i], stars.luminosity[i]) for i in rows]
    flux = lines[rows][:, in_range]
    return plots.plot_spectra(wavelength[in_range], flux, labels, "Line-only flux")


sequence = ["HD57061", "HD3369", "HD60179", "HD134083", "HD10307", "HD201091", "HD95735"]
plots.save_figure(plot_stars(sequence, 3850, 5300), OUTPUT_DIRECTORY / "01_sequence.png")

# %% [markdown]
# The O and B stars show helium. Hydrogen (Hβ, Hγ, Hδ) is strongest at A. Ionised calcium and the
# G band of CH grow through F and G, neutral calcium and magnesium at K, and TiO appears at M.
# The stars have similar compositions: temperature determines which atoms and molecules can absorb.
#
# ## Measuring a line
#
# The *equivalent width* is the area that a line removes from the continuum, in Å. With $r$ the flux
# over the continuum:
#
# $$ W = \sum_i (1 - r_i) \, Δλ_i $$
#
# First as a loop over the pixels of one star, then for all stars as one product.

# %%
H_GAMMA, CA_K, CA_I = 4340.5, 3933.7, 4226.7
pixel_width = np.gradient(wavelength)

star_index = list(stars.name).index("HD60179")  # Castor, A1 V
loop_width = 0.0
for i in range(len(wavelength)):
    if abs(wavelength[i] - H_GAMMA) < 15:
        loop_width += (1 - lines[star_index, i]) * pixel_width[i]


def measure_width(center, half_width=15):
    """Return W (stars,), integrated within `half_width` Å of the line at `center` Å."""
    in_line = np.abs(wavelength - center) < half_width
    return (1 - lines[:, in_line]) @ pixel_width[in_line]


assert np.isclose(measure_width(H_GAMMA)[star_index], loop_width)
print(f"Hγ in Castor: W = {loop_width:.1f} Å")

# %% [markdown]
# ## Types as numbers
#
# To plot against type, or to learn it, we need a number. The simplest is the *step*: 10 for each
# letter plus the subtype, so O0 is 0 and G2 is 42. But classifiers seldom use some subtypes.
# Bailer-Jones et al. (1998) count only those of the Michigan catalogue, from O3 = 1 to M9 = 57,
# and call the unit SpT. Bazarghan (2008) encodes both dimensions in one number:
#
# $$ \text{code} = 1000 A_1 + 100 A_2 + 1.5 + 2 A_3 $$
#
# with $A_1$ the letter (O = 1), $A_2$ the subtype and $A_3$ the luminosity class (I = 0).

# %%
for text in ("B5V", "F3II", "G2V", "K5III", "M0III"):
    mk = minispec.parse_type(text)
    letter = "OBAFGKM".index(mk.letter)
    code = 1000 * (letter + 1) + 100 * mk.subtype + 1.5 + 2 * (mk.luminosity - 1)
    assert code == to_code(mk.spt, mk.luminosity)
    assert mk.spt == step_to_spt(10 * letter + mk.subtype)
    print(f"{mk!s:7} step {10 * letter + mk.subtype:2.0f}   SpT {mk.spt:2.0f}   code {code}")

# %% [markdown]
# K5 and M0 are five steps apart, but neighbours in SpT. Now the whole library:

# %%
is_dwarf = stars.luminosity == 5
is_supergiant = stars.luminosity == 1
figure, axes = plots.new_figure(1, 3, (11, 3.6), sharex=True)
widths = {
    "Hγ": measure_width(H_GAMMA),
    "Ca II K": measure_width(CA_K),
    "Ca I": measure_width(CA_I, 5),
}
for ax, (name, W) in zip(axes, widths.items()):
    ax.plot(stars.spt[is_dwarf], W[is_dwarf], ".", label="dwarfs")
    ax.plot(stars.spt[is_supergiant], W[is_supergiant], "x", label="supergiants")
    ax.set(title=name, xlabel="Spectral type", ylabel="W (Å)")
    plots.type_axis(ax)
axes[0].legend()
plots.save_figure(figure, OUTPUT_DIRECTORY / "01_widths.png")

# %% [markdown]
# No single line determines the type: a dwarf's Hγ has the same width on either side of its peak.
# $W$ is negative for a line in emission, and also where lines are so crowded that our continuum,
# which passes through the middle of them, lies below the pixels measured.
#
# ## Luminosity
#
# The two classes differ in Ca I among cool stars, and in Hγ near A0. Both are effects of pressure.
# A dwarf's atmosphere is dense: more of its calcium stays neutral, and the electric fields of
# nearby ions and electrons broaden its hydrogen lines into wide wings (Stark broadening).
# A supergiant's is thin, and its hydrogen lines are narrow.

# %%
is_early_a = np.abs(stars.spt - minispec.parse_type("A1").spt) <= 2
dwarf_width = np.median(widths["Hγ"][is_early_a & is_dwarf])
supergiant_width = np.median(widths["Hγ"][is_early_a & is_supergiant])
assert dwarf_width > 2 * supergiant_width
print(f"Hγ in early A stars: dwarfs {dwarf_width:.1f} Å, supergiants {supergiant_width:.1f} Å")
figure = plot_stars(["HD39970", "HD174567"], 4000, 4450)
plots.save_figure(figure, OUTPUT_DIRECTORY / "01_luminosity.png")

# %% [markdown]
# ## Exercises
#
# Replace each line marked `# TODO` with as many as you need, until its cell prints "passed".
#
# **1.** Decode Bazarghan's code: 5809.5 is "G8 V". Subtypes may be halves, as in B0.5, and the code
# stays unambiguous: why?


# %%
def decode_type(code):
    """Return the type string for a code."""
    return "G8 V"  # TODO


types = [minispec.parse_type(text) for text in ("G8V", "O9.5I", "B0.5IV", "F3II", "M2III")]
decoded = [minispec.parse_type(decode_type(to_code(mk.spt, mk.luminosity))) for mk in types]
print("Exercise 1:", "passed" if decoded == types else "failed")

# %% [markdown]
# **2.** Build your first classifier, for dwarfs from A0 on. Measure several lines with
# `measure_width`, and fit the linear regression $\text{SpT} = c_0 + \sum_k c_k W_k$ to the training
# stars with `np.linalg.lstsq`. The rms error on the test stars must be under 2 SpT. Try Hβ at
# 4861.3 Å, the G band at 4304 Å and Mg b at 5175 Å too.


# %%
def predict_spt(is_train):
    """Return the SpT (stars,) of every star, from a fit to those where `is_train` is True."""
    return np.full(len(stars), stars.spt[is_train].mean())  # TODO


is_selected = is_dwarf & (stars.spt >= minispec.parse_type("A0").spt)
is_even = np.arange(len(stars)) % 2 == 0
residuals = predict_spt(is_selected & is_even) - stars.spt
rms = np.sqrt(np.mean(residuals[is_selected & ~is_even] ** 2))
print("Exercise 2:", "passed" if rms < 2 else "failed", f"(rms {rms:.2f} SpT)")
