"""Models trained on two of three folds of the bundled stars, and the test stars of the other.

`train_model` gives a user's model, which still relies on the bundled templates, built from all the
stars. `train_bundle` has its own templates and normal stars too. Tests that use either are in
the xdist group "held_out", so that only one process trains them.
"""

import zlib
from functools import cache

import numpy as np

import minispec
from minispec.classifier.config import DEFAULT_CONFIG
from minispec.classifier.options import Options
from minispec.classifier.pipeline import classify_chunk
from minispec.classifier.training.bundle import build_bundle, read_training_libraries

# Tests use these by name, so `train_bundle` excludes them too.
NAMED_TEST_STARS = (
    "HD78209", "HD223640", "HD140160", "HD204075", "SDSS-M8V", "2MASS1146+2230", "SDSS-L5V",
    "HD46223", "HD886", "HD10307", "HD97633", "HD36395",
)  # fmt: skip


def is_held_out(stars, fold=0):
    return np.array([zlib.crc32(key.encode()) % 3 == fold for key in stars.star])


@cache
def train_model(fold=0):
    sources = map(minispec.read_library, ("miles", "stelib"))
    return minispec.train(*(stars.select(~is_held_out(stars, fold)) for stars in sources))


@cache
def train_bundle():
    miles, stelib, *supplement = read_training_libraries()
    training = [stars.select(~is_held_out(stars)) for stars in (miles, stelib)] + supplement
    training = [stars.select(~np.isin(stars.star, NAMED_TEST_STARS)) for stars in training]
    return build_bundle(training, DEFAULT_CONFIG, copy_factor=1)


def classify_spectra(spectra):
    """Return the results of `train_bundle` for a Library or a list of Spectrum."""
    return classify_chunk(spectra, Options(), train_bundle())


@cache
def load_test_stars(fold=0):
    """Return the held-out MILES stars with a full type that are not metal-poor or composite."""
    miles = minispec.read_library("miles")
    is_ordinary = np.isfinite(miles.spt + miles.luminosity) & ~(miles.feh < -0.75)
    is_ordinary &= miles.name != "HD202447"  # α Equ: a G giant with an A star
    return miles.select(is_held_out(miles, fold) & is_ordinary & (miles.name != "HD216916"))


def load_star(name="HD10307"):
    """Return a MILES spectrum as (wavelength, flux); the default is of type G2 V."""
    spectrum = minispec.read_library("miles").find(name)
    return spectrum.wavelength, spectrum.flux


def save_text(path, name="HD10307"):
    np.savetxt(path, np.column_stack(load_star(name)))
    return str(path)
