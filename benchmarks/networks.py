"""Committee training against the ML frameworks, and the slowdown under CPU contention."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

import minispec
from minispec.learn import mlp
from minispec.learn.estimators.scaling import scale_columns
from minispec.learn.metrics import sigma_68
from minispec.parallel import get_thread_count

from .harness import Job, Row, agree, run_minispec
from .network_peers import PEERS, TrainingTask
from .samples import compute_line_spectra, load_typed_stars, make_pca_coefficients, spectra

PAPER_SIGMA_68 = 0.82  # SpT, of the best committee of Bailer-Jones et al. (1998)
MEMBER_COUNT = 10
COMMITTEE_COUNT = 8  # whose σ68 are averaged to select a step count
STEP_COUNTS = (10, 14, 20, 28, 40, 50, 70, 100, 140, 200, 280, 400, 560, 800, 1120, 1600)
# minispec's hyperparameters in `benchmark_time_to_error`, by optimizer.
OPTIMIZER_SETTINGS = {"adam": {"gain": 0.03, "batch_size": 64}, "rprop": {}}


class Dataset(NamedTuple):
    """Inputs (stars, components) and types (stars,) of the training stars and the test stars."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


class Convergence(NamedTuple):
    """The settings with which an implementation reached the target σ68."""

    optimizer: str
    step_count: int
    test_sigma_68: float
    trainer: Callable  # the function to time

    def __str__(self):
        return f"{self.optimizer}, {self.step_count} steps, σ68 {self.test_sigma_68:.2f}"


def load_miles_dataset():
    """Return 25 line-only PCA coefficients of normal MILES stars. Every third is a test star."""
    stars = load_typed_stars()
    in_range = (stars.luminosity >= 3) & (stars.spt >= 10) & (stars.spt <= 55)
    is_metal_poor = stars.feh < -0.5  # False where [Fe/H] is NaN
    stars = stars.select(in_range & ~is_metal_poor)
    line_spectra = compute_line_spectra(stars, 820)
    is_test = np.arange(len(stars)) % 3 == 0
    A = minispec.PCA(25).fit(line_spectra[~is_test]).transform(line_spectra)
    return Dataset(A[~is_test], stars.spt[~is_test], A[is_test], stars.spt[is_test])


def build_training_task(committee, X, y, X_test):
    """Return the TrainingTask with a fitted committee's initial weights, data and settings."""
    network = committee.network_
    initial_weights = mlp.initial_weights(network, committee.seeds_).astype(np.float32)
    layers = [(W.copy(), b.copy()) for W, b in mlp.layers(network, initial_weights)]
    batch_indices = None
    if committee.optimizer == "adam":
        # Batching the sample indices themselves recovers minispec's sample order.
        indices = np.arange(len(X))[:, None]
        batches = mlp.batches(indices, indices, indices[None], committee.batch_size)
        batch_indices = np.array(
            [batch.t.ravel() for batch in islice(batches, committee.iterations)]
        )
    return TrainingTask(
        layers,
        x=scale_columns(X, committee.x_scale_, "f4").T.copy(),
        t=scale_columns(y[:, None], committee.y_scale_, "f4")[:, 0],
        x_test=scale_columns(X_test, committee.x_scale_, "f4").T.copy(),
        iterations=committee.iterations,
        optimizer=committee.optimizer,
        learning_rate=committee.gain_,
        activation=committee.activation,
        batch_indices=batch_indices,
    )


def build_trainer(name, committee, X, y, X_test, **task_overrides):
    """Return a function that trains with the implementation `name`: "minispec" or a key of PEERS.

    That function returns the votes (members, test samples) in the unit of `y`.
    """
    if name == "minispec":
        return lambda: committee.fit(X, y).votes(X_test)
    committee.fit(X, y)  # sets the scales, seeds and gain that the task copies
    task = replace(build_training_task(committee, X, y, X_test), **task_overrides)
    trainer = PEERS[name].build_trainer(task)
    offset, scale = committee.y_scale_
    return lambda: offset + scale * trainer()


def get_available_peers(run):
    return [name for name, peer in PEERS.items() if run.can_use_peer(peer.package)]


def benchmark_same_steps(run):
    """Time identical momentum steps from identical initial weights. The votes must agree."""
    X, y = make_pca_coefficients(run.size(2500, 200), 50)
    peers = [name for name in get_available_peers(run) if name != "JAX, compiling too"]
    for activation in ("sigmoid", "tanh"):
        committee = minispec.Committee(
            iterations=run.size(1000, 20), gain=0.1, activation=activation
        )
        trainers = {
            name: build_trainer(name, committee, X, y, X[:100]) for name in ["minispec", *peers]
        }
        times, votes = run.race(trainers, budget=4)
        label = f"Ten 50:5:5:1 {activation} networks, 2500 samples, 1000 momentum steps"
        for peer in peers:
            check = agree(votes["minispec"], votes[peer], 0.02, "votes (SpT)")
            yield Row(label, times["minispec"], peer, times[peer], check)
        if not peers:
            yield Row(label, times["minispec"])


def benchmark_rprop_steps(run):
    """Time Rprop until it reaches the mean training error of 1000 momentum steps."""
    dataset = load_miles_dataset()
    X, y = make_pca_coefficients(run.size(2500, 200), 50)
    yield from compare_rprop_with_momentum(run, "2500 × 50", X, y, whiten=1)
    yield from compare_rprop_with_momentum(
        run, f"{len(dataset.y)} × 25", dataset.X, dataset.y, whiten=0.3
    )


def compare_rprop_with_momentum(run, dataset_label, X, y, whiten):
    """Yield a Row of `benchmark_rprop_steps` for each activation, on one training set."""
    for activation in ("sigmoid", "tanh"):
        settings = {"activation": activation, "whiten": whiten, "iterations": run.size(1000, 20)}
        momentum = minispec.Committee(gain=0.1, **settings).fit(X, y)
        rprop = minispec.Committee(optimizer="rprop", **settings).fit(X, y)
        target_error = momentum.train_error_[-1].mean()
        steps_at_target = np.flatnonzero(rprop.train_error_.mean(axis=1) <= target_error)
        check = "not reached"
        if len(steps_at_target) > 0:
            rprop.iterations = int(steps_at_target[0])
            check = f"{rprop.iterations} steps"
        trainers = {"rprop": partial(rprop.fit, X, y), "momentum": partial(momentum.fit, X, y)}
        times, _ = run.race(trainers, rounds=3)
        label = f"Rprop to momentum's training error, {dataset_label}, {activation}"
        yield Row(label, times["rprop"], "1000 momentum steps", times["momentum"], check)


def compute_target_sigma_68(dataset):
    """Return the paper's σ68 plus twice its uncertainty ε (eq. 2) on a test set of this size.

    On these stars the test σ68 levels off just above the paper's, and then fluctuates by about ε.
    So the step at which it first falls below the paper's own value depends on rounding errors.
    """
    epsilon = PAPER_SIGMA_68 / np.sqrt(2 * len(dataset.y_test))
    return PAPER_SIGMA_68 + 2 * epsilon


def build_convergence_trainer(name, optimizer, dataset, step_count, member_count):
    """Return the `build_trainer` function of one implementation in `benchmark_time_to_error`."""
    # For an optimizer that minispec lacks, the committee only supplies data and initial weights.
    minispec_optimizer = optimizer if optimizer in OPTIMIZER_SETTINGS else "rprop"
    committee = minispec.Committee(
        members=member_count,
        optimizer=minispec_optimizer,
        iterations=step_count,
        activation="tanh",
        whiten=0.3,
        **OPTIMIZER_SETTINGS[minispec_optimizer],
    )
    return build_trainer(name, committee, dataset.X, dataset.y, dataset.X_test, optimizer=optimizer)


def find_convergence(name, optimizer, dataset):
    """Return the Convergence at the first of STEP_COUNTS that reaches the target σ68, or None.

    The σ68 is the mean of several committees', which are trained as one large committee.
    """
    max_steps = PEERS[name].max_steps if name in PEERS else STEP_COUNTS[-1]
    for step_count in STEP_COUNTS:
        if step_count > max_steps:
            break
        build = partial(build_convergence_trainer, name, optimizer, dataset, step_count)
        train_committees = build(COMMITTEE_COUNT * MEMBER_COUNT)
        votes = train_committees().reshape(COMMITTEE_COUNT, MEMBER_COUNT, -1)
        residuals = votes.mean(axis=1) - dataset.y_test  # (committees, test stars)
        test_sigma_68 = np.mean([sigma_68(row) for row in residuals])
        if test_sigma_68 <= compute_target_sigma_68(dataset):
            return Convergence(optimizer, step_count, test_sigma_68, build(MEMBER_COUNT))
    return None


def benchmark_time_to_error(run):
    """Time each implementation for the fewest steps at which it reaches the target σ68.

    Each minispec optimizer is compared with each peer's fastest. The test set selects the step
    count, so the σ68 is a stopping criterion and not an estimate of accuracy.
    """
    dataset = load_miles_dataset()
    peers = get_available_peers(run)
    keys = [("minispec", optimizer) for optimizer in OPTIMIZER_SETTINGS]
    keys += [(name, optimizer) for name in peers for optimizer in PEERS[name].optimizers]
    convergences = {key: find_convergence(*key, dataset) for key in keys}
    trainers = {key: convergences[key].trainer for key in keys if convergences[key] is not None}
    times, _ = run.race(trainers, budget=2)
    star_count = len(dataset.y)
    target = compute_target_sigma_68(dataset)
    for optimizer in OPTIMIZER_SETTINGS:
        minispec_key = ("minispec", optimizer)
        label = f"Ten 25:5:5:1 networks to a test σ68 of {target:.2f}, {star_count} MILES stars"
        if minispec_key in trainers:
            label += f": {convergences[minispec_key]}"
        else:
            label += f": {optimizer} does not reach it"
        seconds = times.get(minispec_key, np.nan)
        for peer in peers:
            peer_keys = [
                (name, peer_optimizer) for name, peer_optimizer in trainers if name == peer
            ]
            if peer_keys:
                fastest = min(peer_keys, key=times.get)
                yield Row(label, seconds, peer, times[fastest], str(convergences[fastest]))
            else:
                yield Row(label, seconds, peer, check="not reached")
        if not peers:
            yield Row(label, seconds)


@contextmanager
def saturate_cpu():
    """Run one busy-loop process per core until the context exits, for at most 120 s."""
    script = "import time\nend = time.time() + 120\nwhile time.time() < end: pass"
    processes = [
        subprocess.Popen([sys.executable, "-c", script]) for _ in range(get_thread_count())
    ]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def compare_idle_with_busy(run, label, function, rounds=5):
    """Return the Row for `function` on an idle CPU and a saturated one. Outputs must be equal."""
    idle = run.time_function(function, rounds, warm_up=False)
    with saturate_cpu():
        busy = run.time_function(function, rounds, warm_up=False)
    check = agree(busy.output, idle.output, 0, "answers")
    return Row(
        f"{label}, on a quiet machine", idle.seconds, "itself, every core busy", busy.seconds, check
    )


def benchmark_busy_machine(run):
    """Measure the slowdown of each algorithm, and of `minispec train`, on a saturated CPU."""
    X, y = make_pca_coefficients(run.size(2500, 200), 50)
    flux, spt = spectra(run.size(5144, 200), 820)

    def fit_committee():
        return minispec.Committee(iterations=run.size(1000, 20)).fit(X, y).predict(X)

    def fit_pca():
        return minispec.PCA(25).fit(flux).eigenvalues_

    def fit_pnn():
        return minispec.PNN(sigma=0.3).fit(flux[::2], spt[::2]).predict(flux[1::2])

    def train_model():
        model_path = run.temporary_directory / "model.npz"
        run_minispec("train", "miles", "stelib", "--output", model_path)
        return minispec.cross_validate(minispec.load_model(model_path)).sigma_68

    yield compare_idle_with_busy(run, "`Committee().fit`, 2500 × 50", fit_committee)
    yield compare_idle_with_busy(run, "PCA, 5144 × 820", fit_pca)
    yield compare_idle_with_busy(run, "PNN, 2572 × 2572 × 820", fit_pnn)
    if not run.quick:
        yield compare_idle_with_busy(run, "`minispec train miles stelib`", train_model, rounds=1)


JOBS = (
    Job("same_steps", benchmark_same_steps),
    Job("rprop_steps", benchmark_rprop_steps),
    Job("time_to_error", benchmark_time_to_error),
    Job("busy_machine", benchmark_busy_machine),
)
