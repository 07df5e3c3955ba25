"""The study's experiments by name, and their scheduling over the splits."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ...learn.arrays import FloatArray, StrArray
from ...parallel import one_blas_thread
from ..report import ProgressCallback, Results, map_tasks
from . import baselines, compression, luminosity, spectral_type
from .architecture import Architecture
from .data import Split
from .published import BEST_NETWORK, TABLE_4
from .spectral_type import FittedCommittee

ONE_LAYER_NETWORK = "50:5:1"  # of Figures 11 to 13
TWO_LAYER_NETWORK = "25:5:5:1"  # of Figure 16 and the baselines
CLASS_NETWORK = "50:5:5:3"  # of Table 7 and Figure 17


@dataclass
class Trial:
    """One split, with a cache of the committees that have been trained on it.

    Attributes
    ----------
    full_split : Split
        The split, abnormal stars included.
    abnormal_stars : dict of str to ndarray
        The keys of the stars to exclude, by reason.
    user_networks : sequence of Architecture
        Networks that replace the paper's.
    """

    full_split: Split
    abnormal_stars: dict[str, StrArray]
    user_networks: Sequence[Architecture] = ()
    _committee_cache: dict[Architecture, FittedCommittee] = field(default_factory=dict, init=False)
    _probability_cache: dict[Architecture, FloatArray] = field(default_factory=dict, init=False)

    @cached_property
    def set_a(self) -> Split:
        """Data set A: the normal stars."""
        return self.full_split.select_set_a(self.abnormal_stars)

    @cached_property
    def set_b(self) -> Split:
        """Data set B: the normal stars with integer luminosity classes."""
        return self.set_a.select_set_b()

    @cached_property
    def relevance_results(self) -> Results:
        """The result of `luminosity.relevance_determination`."""
        return luminosity.relevance_determination(self.set_b)

    def resolve_networks(self, *default_names: str) -> list[Architecture]:
        """Return the user's networks, or the defaults, in each available format that they allow."""
        requested = self.user_networks or [Architecture.from_name(name) for name in default_names]
        networks = []
        for spectrum_format in self.full_split.formats:
            for network in requested:
                if network.spectrum_format in ("", spectrum_format):
                    networks.append(network._replace(spectrum_format=spectrum_format))
        return networks

    def resolve_network(self, default_name: str) -> Architecture:
        """Return the user's network, or the default. An unspecified format becomes the paper's."""
        default = Architecture.from_name(default_name)
        network = self.user_networks[0] if self.user_networks else default
        spectrum_format = (
            network.spectrum_format or default.spectrum_format or self.full_split.main_format
        )
        return network._replace(spectrum_format=spectrum_format)

    def fit_committee(self, network: Architecture) -> FittedCommittee:
        """Return a cached spectral type committee. That of Figure 15 records its test error."""
        if network not in self._committee_cache:
            is_first_split = self.full_split.seed == 0
            record_test_error = is_first_split and network == self.resolve_network(BEST_NETWORK)
            fitted = spectral_type.fit(self.set_a, str(network), record_test_error)
            self._committee_cache[network] = fitted
        return self._committee_cache[network]

    def predict_probabilities(self, network: Architecture) -> FloatArray:
        """Return the cached luminosity class probabilities (stars, 3) of the test half."""
        if network not in self._probability_cache:
            self._probability_cache[network] = luminosity.classify_test_half(self.set_b, network)
        return self._probability_cache[network]


def table_4(trial: Trial) -> Results:
    """Compute Table 4: the spectral type errors of each architecture.

    Parameters
    ----------
    trial : Trial
        A split, and any networks that replace the paper's twelve.

    Returns
    -------
    dict
        The `spectral_type.table_4_row` of each network, by name.
    """
    return {
        str(network): spectral_type.table_4_row(trial.fit_committee(network))
        for network in trial.resolve_networks(*TABLE_4)
    }


def table_6(trial: Trial) -> Results:
    """Compute Table 6: the luminosity confusion matrix for each format and number of inputs.

    Parameters
    ----------
    trial : Trial
        A split, and any networks that replace the paper's four.

    Returns
    -------
    dict
        The `luminosity.confusion` of each network, by name.
    """
    true_classes = trial.set_b.test.luminosity
    return {
        str(network): luminosity.confusion(true_classes, trial.predict_probabilities(network))
        for network in trial.resolve_networks("25:5:5:3", "50:5:5:3")
    }


def _fit_best_committee(trial: Trial) -> FittedCommittee:
    """Return the committee of Table 5 and of Figures 14 and 15."""
    return trial.fit_committee(trial.resolve_network(BEST_NETWORK))


def _predict_class_probabilities(trial: Trial) -> FloatArray:
    """Return the probabilities (stars, 3) of Table 7 and Figure 17."""
    return trial.predict_probabilities(trial.resolve_network(CLASS_NETWORK))


def _evaluate_class_iv_methods(trial: Trial) -> Results:
    """Return the confusion matrices of the two methods that the paper proposes for class IV."""
    relevance = trial.relevance_results
    return {
        "chosen lines": luminosity.chosen_lines(trial.set_b),
        "relevance determination": {
            "stars": relevance["stars"],
            "percent": relevance["percent"],
            # These are floats, so that `summarize_splits` averages them.
            "rounds": float(relevance["rounds"]),
            "converged": float(relevance["converged"]),
        },
    }


def _evaluate_baselines(
    compare_methods: Callable[[Split, Architecture], Results],
    split: Split,
    networks: list[Architecture],
) -> Results:
    """Return each method's scores, by network and then by noise condition."""
    conditions = baselines.create_noise_conditions(split)
    return {
        str(network): {name: compare_methods(data, network) for name, data in conditions.items()}
        for network in networks
    }


class Experiment(NamedTuple):
    """A computation on one trial. Experiments of the same `stage` reuse cached committees."""

    stage: str
    compute_result: Callable[[Trial], object]


TYPE_STAGE = "spectral types"
SETTINGS_STAGE = "other settings and selections"
CLASS_STAGE = "luminosity classes"
SWEEP_STAGE = "compression, and the numbers of components and hidden nodes"
BASELINE_STAGE = "baselines"
STAGES = (TYPE_STAGE, SETTINGS_STAGE, CLASS_STAGE, BASELINE_STAGE, SWEEP_STAGE)

# These run on every split. results.json holds their means and standard deviations under these keys.
PER_SPLIT_EXPERIMENTS = {
    "table_4": Experiment(TYPE_STAGE, table_4),
    "table_5": Experiment(
        TYPE_STAGE, lambda trial: spectral_type.members(_fit_best_committee(trial))
    ),
    "committee": Experiment(
        TYPE_STAGE, lambda trial: spectral_type.compute_errors(_fit_best_committee(trial).residuals)
    ),
    "sigmoid_outputs": Experiment(
        TYPE_STAGE, lambda trial: spectral_type.sigmoid_outputs(trial.set_a)
    ),
    "probabilistic": Experiment(TYPE_STAGE, lambda trial: spectral_type.probabilistic(trial.set_a)),
    "two_outputs": Experiment(TYPE_STAGE, lambda trial: spectral_type.two_outputs(trial.set_a)),
    "routes": Experiment(
        SETTINGS_STAGE, lambda trial: spectral_type.search_hyperparameters(trial.set_a)
    ),
    "selections": Experiment(
        SETTINGS_STAGE,
        lambda trial: spectral_type.evaluate_exclusions(trial.full_split, trial.abnormal_stars),
    ),
    "table_6": Experiment(CLASS_STAGE, table_6),
    "sigmoid_classes": Experiment(
        CLASS_STAGE, lambda trial: luminosity.sigmoid_outputs(trial.set_b)
    ),
    "table_7": Experiment(
        CLASS_STAGE,
        lambda trial: luminosity.overlap(trial.set_b, _predict_class_probabilities(trial)),
    ),
    "remedies": Experiment(CLASS_STAGE, _evaluate_class_iv_methods),
    "type_baselines": Experiment(
        BASELINE_STAGE,
        lambda trial: _evaluate_baselines(
            baselines.compare_types, trial.set_a, trial.resolve_networks(TWO_LAYER_NETWORK)
        ),
    ),
    "class_baselines": Experiment(
        BASELINE_STAGE,
        lambda trial: _evaluate_baselines(
            baselines.compare_classes, trial.set_b, trial.resolve_networks("25:5:5:3")
        ),
    ),
}

# These run on the first split only. The last five keys are also keys of results.json.
FIRST_SPLIT_EXPERIMENTS = {
    "one_layer": Experiment(
        TYPE_STAGE, lambda trial: trial.fit_committee(trial.resolve_network(ONE_LAYER_NETWORK))
    ),
    "two_layers": Experiment(
        TYPE_STAGE, lambda trial: trial.fit_committee(trial.resolve_network(TWO_LAYER_NETWORK))
    ),
    "best": Experiment(TYPE_STAGE, _fit_best_committee),
    "probabilities": Experiment(CLASS_STAGE, _predict_class_probabilities),
    "relevances": Experiment(CLASS_STAGE, lambda trial: trial.relevance_results),
    "table_3": Experiment(
        SWEEP_STAGE, lambda trial: compression.reconstruction_quality(trial.set_a)
    ),
    "filtering": Experiment(SWEEP_STAGE, lambda trial: compression.evaluate_filtering(trial.set_a)),
    "components": Experiment(
        SWEEP_STAGE,
        lambda trial: spectral_type.against_components(
            trial.set_a, trial.resolve_network(ONE_LAYER_NETWORK)
        ),
    ),
    "hidden_nodes": Experiment(
        SWEEP_STAGE,
        lambda trial: spectral_type.against_hidden_nodes(
            trial.set_a, trial.resolve_network(ONE_LAYER_NETWORK)
        ),
    ),
}
EXPERIMENTS = PER_SPLIT_EXPERIMENTS | FIRST_SPLIT_EXPERIMENTS


class Task(NamedTuple):
    """The unit of work for an executor: the experiments of one stage on one split."""

    stage: str
    experiment_names: list[str]
    trial: Trial


@one_blas_thread()
def _run_task(task: Task) -> Results:
    """Return the result of each experiment of `task`, by name."""
    return {name: EXPERIMENTS[name].compute_result(task.trial) for name in task.experiment_names}


def _create_tasks(experiment_names: Collection[str], trials: list[Trial]) -> list[Task]:
    """Group experiments into tasks. Only PER_SPLIT_EXPERIMENTS run after the first split."""
    first_trial, *other_trials = trials
    tasks = []
    for stage in STAGES:
        stage_names = [
            name
            for name, experiment in EXPERIMENTS.items()
            if experiment.stage == stage and name in experiment_names
        ]
        per_split_names = [name for name in stage_names if name in PER_SPLIT_EXPERIMENTS]
        if stage_names:
            tasks.append(Task(stage, stage_names, first_trial))
        if per_split_names:
            tasks += [Task(stage, per_split_names, trial) for trial in other_trials]
    return tasks


def run_experiments(
    experiment_names: Collection[str],
    trials: list[Trial],
    progress: ProgressCallback,
    executor: Executor | None,
) -> list[Results]:
    """Run the named experiments. Returns, for each split, their results by name."""
    tasks = _create_tasks(experiment_names, trials)
    split_results: list[Results] = [{} for _ in trials]
    for task, task_results in zip(tasks, map_tasks(_run_task, tasks, executor)):
        split_index = task.trial.full_split.seed  # the seeds of `trials` are 0, 1, ...
        progress(f"split {split_index + 1} of {len(trials)}: {task.stage}")
        split_results[split_index].update(task_results)
    return split_results
