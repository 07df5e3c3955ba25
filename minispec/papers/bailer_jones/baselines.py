"""Simpler methods on a committee's inputs, to show what the networks add. The paper has none."""

from copy import copy
from dataclasses import replace

import numpy as np

from ...learn import PNN
from ...learn.arrays import FloatArray
from ...spectra.library import Library
from ..report import Results
from . import luminosity, spectral_type
from .architecture import Architecture
from .data import Split

LOW_SNR = 5  # per bin


def create_noise_conditions(split: Split) -> dict[str, Split]:
    """Return `split` as it is, with noise in both halves, and with noise in the test half only."""
    rng = np.random.default_rng(split.seed)
    noisy_train = _add_noise(split.train, rng)
    noisy_test = _add_noise(split.test, rng)
    return {
        "full S/N": split,
        f"S/N {LOW_SNR}": replace(split, train=noisy_train, test=noisy_test),
        f"S/N {LOW_SNR}, trained at full S/N": replace(split, test=noisy_test),
    }


def _add_noise(library: Library, rng: np.random.Generator) -> Library:
    """Return a copy of `library` with Gaussian noise of σ = flux / LOW_SNR in each bin."""
    noisy_library = copy(library)
    noisy_library.flux = library.flux * rng.normal(1, 1 / LOW_SNR, library.flux.shape)
    return noisy_library


def predict_least_squares(X_train: FloatArray, y: FloatArray, X_test: FloatArray) -> FloatArray:
    """Fit y (stars,) or (stars, outputs) by ordinary least squares with an intercept; predict."""
    X_mean = X_train.mean(axis=0)
    y_mean = y.mean(axis=0)
    coefficients, *_ = np.linalg.lstsq(X_train - X_mean, y - y_mean)
    predicted: FloatArray = y_mean + (X_test - X_mean) @ coefficients
    return predicted


def compare_types(split: Split, network: Architecture) -> Results:
    """Score a committee and the baselines on spectral type, all with the same inputs.

    Parameters
    ----------
    split : Split
        A split of data set A.
    network : Architecture
        The committee's architecture and format, which set the number of components.

    Returns
    -------
    dict
        The "sigma_68" and "sigma_rms" of the test half in SpT, by method.
    """
    X_train, X_test = split.compute_inputs(network.spectrum_format, network.input_count)
    y = split.train.spt
    pnn = PNN().fit(X_train, y, groups=split.train.star)
    continuous_pnn = PNN(mode="continuous").fit(X_train, y, groups=split.train.star)
    predictions = {
        "committee": spectral_type.fit(split, str(network)).predicted,
        "least squares": predict_least_squares(X_train, y, X_test),
        "nearest neighbour": y[pnn.nearest(X_test)],
        "PNN": pnn.predict(X_test),
        "PNN, continuous": continuous_pnn.predict(X_test),
    }
    return {
        method: spectral_type.compute_errors(predicted - split.test.spt)
        for method, predicted in predictions.items()
    }


def compare_classes(split: Split, network: Architecture) -> Results:
    """Score a committee and the baselines on luminosity class, all with the same inputs.

    Parameters
    ----------
    split : Split
        A split of data set B.
    network : Architecture
        The committee's architecture and format, which set the number of components.

    Returns
    -------
    dict
        The "accuracy" on the test half in percent, by method.
    """
    X_train, X_test = split.compute_inputs(network.spectrum_format, network.input_count)
    y = split.train.luminosity
    classes = np.array(list(luminosity.CLASSES.values()))
    one_hot = np.equal.outer(y, classes).astype(float)
    # The committee and least squares learn the class frequencies, so the PNN is given them too.
    pnn = PNN(priors="frequency").fit(X_train, y, groups=split.train.star)
    predictions = {
        "committee": classes[luminosity.classify_test_half(split, network).argmax(axis=1)],
        "least squares": classes[predict_least_squares(X_train, one_hot, X_test).argmax(axis=1)],
        "nearest neighbour": y[pnn.nearest(X_test)],
        "PNN": pnn.predict(X_test),
    }
    return {
        method: {"accuracy": 100 * np.mean(predicted == split.test.luminosity)}
        for method, predicted in predictions.items()
    }
