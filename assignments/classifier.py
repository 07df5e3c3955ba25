"""A classifier of real stars. Replace each `raise`, then:  python assignments/mark.py classifier

Your own pca.py, backpropagation.py and committee.py, which must be beside this file, become the
method of Bailer-Jones et al. (1998):

    spectra X  ->  admixture coefficients A  ->  a vote from each network  ->  their mean, a type

Spectra are rows: n for training and m for testing, with N = 820 bins and no continuum. A type y
is a number, SpT, from O3 = 1 to M9 = 57 (tutorial 1). No function may modify its arguments.

The autograder checks each function on small arrays. Then it trains your classifier on one half of
648 spectra, tests it on the other, and swaps the halves. For full marks, the σ68 of those residuals
must be at most 0.94 SpT, which is 15% above the paper's 0.82 (it had eight times as many spectra),
and at most 85% of the σ68 of least squares on 25 components.

`python assignments/classifier.py` scores your classifier on another split, and plots the result.

Questions for your report, which the autograder does not grade:

1. Why is σ_int so much smaller than σ68?
2. Which types have the largest residuals? Compare with the number of training stars of each type.
3. You chose the hyperparameters by their test score. Why is that score then optimistic, and how
   would you get an unbiased one?
"""

from itertools import repeat  # noqa: F401
from typing import NamedTuple

import backpropagation  # noqa: F401
import committee
import numpy as np
import pca  # noqa: F401

from minispec.learn.activations import Activation  # noqa: F401
from minispec.learn.mlp import Batch, Network, initial_weights, layers  # noqa: F401


class Hyperparameters(NamedTuple):
    """The choices that training does not make. This class is complete."""

    component_count: int  # r, the number of inputs of a network
    hidden: tuple[int, ...]  # the number of units in each hidden layer
    seeds: list[int]  # one for each member
    gain: float
    momentum: float
    iterations: int


def extract_features(
    X_train: np.ndarray, X_test: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Step 1: the scaled admixture coefficients A_train (n, count) and A_test (m, count).

    The mean spectrum and the components come from X_train alone. Divide every coefficient by the
    same number, the square root of the mean of the first `count` λ, so that the unit of flux does
    not matter. (Dividing each by its own √λ would amplify the components that are mostly noise.)
    """
    raise NotImplementedError


def predict_linear(A_train: np.ndarray, y_train: np.ndarray, A_test: np.ndarray) -> np.ndarray:
    """Step 2, the baseline: the types (m,) from y = A w + b, fitted to y_train (n,).

    w and b minimize the sum of the squared residuals. `np.linalg.lstsq` is allowed.
    """
    raise NotImplementedError


def train_committee(
    A: np.ndarray, t: np.ndarray, hyperparameters: Hyperparameters
) -> tuple[Network, np.ndarray]:
    """Step 3: a Network, and its weights (members, n_weights) trained on A (n, r) and t (n,).

    Build it from your sigmoid, its derivative and your squared loss, with r inputs and one output:

        Network(sizes, Activation(f, derivative), loss)       sizes such as (25, 5, 5, 1)

    Start from `initial_weights(network, seeds)`, and call your `train` with your `Momentum`. Every
    step uses all the samples, each with a weight of 1 / n, so `steps` can be

        repeat(Batch(x, t, sample_weight))                    shapes (r, n), (1, n) and (1, 1, n)
    """
    raise NotImplementedError


def compute_votes(network: Network, weights: np.ndarray, A: np.ndarray) -> np.ndarray:
    """Step 4: each member's output (members, m) for A (m, r), with the f of `network`."""
    raise NotImplementedError


def classify(
    X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray, hyperparameters: Hyperparameters
) -> np.ndarray:
    """Step 5: each member's type (members, m) for X_test, in SpT, from steps 1, 3 and 4.

    The initial outputs are of order 1, so train on t = (y - mean) / std, with the `np.mean` and
    `np.std` of y_train. Convert the votes back to SpT.
    """
    raise NotImplementedError


def score_votes(votes: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    """Step 6: for votes (members, m) and catalogue types y (m,), three errors in SpT.

    They are σ68 of the mean vote's residuals, its uncertainty ε, and the mean σ_int of the stars.
    """
    raise NotImplementedError


def choose_hyperparameters() -> Hyperparameters:
    """Step 7: your choice, with at least five members, whose seeds come from `member_seeds`.

    Start from the paper's ten 25:5:5:1 networks, and 1000 iterations. It gives no gain or momentum:
    tutorial 4 shows their effect. Run this file to try yours, and print the E that your `train`
    returns to see whether it has levelled off. Training two committees must take under 20 s.
    """
    raise NotImplementedError


def main() -> None:
    """Print the scores on held-out stars, and plot the types. This function is complete."""
    from minispec import plots
    from minispec.papers import load_dataset

    data = load_dataset("line-only", seed=1)
    votes = classify(data.X_train, data.y_train, data.X_test, choose_hyperparameters())
    sigma_68, epsilon, sigma_int = score_votes(votes, data.y_test)
    A_train, A_test = extract_features(data.X_train, data.X_test, 25)
    linear_types = predict_linear(A_train, data.y_train, A_test)
    print(f"Your committee  σ68 = {sigma_68:.2f} ± {epsilon:.2f} SpT, σ_int = {sigma_int:.2f}")
    print(f"Least squares   σ68 = {committee.sigma_68(linear_types - data.y_test):.2f}")
    print("The paper       σ68 = 0.82 ± 0.01 SpT, σ_int = 0.36")
    figure = plots.plot_predictions(data.y_test, committee.mean_vote(votes))
    plots.save_figure(figure, "classifier.png")
    print("Saved classifier.png")


if __name__ == "__main__":
    main()
