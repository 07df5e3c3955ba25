"""Bailer-Jones, Irwin & von Hippel (1998): committees of networks on principal components."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from ...spectra.library import Library
from ..preprocessing import CommonGrid
from ..report import ProgressCallback, Report, Results, ignore_progress
from . import published, sections, spectral_type
from .architecture import Architecture
from .context import ReportContext
from .data import TrainingBudget, prepare, validate_settings
from .dataset import Dataset, load_dataset
from .experiments import EXPERIMENTS, PER_SPLIT_EXPERIMENTS, Trial, run_experiments
from .parts import PARTS, get_required_experiments, require_compatible_parts, require_inputs
from .verdicts import evaluate_claims, summarize_splits

__all__ = ["PARTS", "Dataset", "load_dataset", "run_study"]

QUICK_BUDGET = TrainingBudget(splits=2, members=3, iterations=200)


def run_study(
    train: Sequence[Library] = (),
    test: Sequence[Library] = (),
    progress: ProgressCallback = ignore_progress,
    quick: bool = False,
    only: Sequence[str] = (),
    networks: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
) -> Report:
    """Run the full study, or the PARTS in `only`. See `papers.reproduce` for the parameters."""
    settings = settings or {}
    user_networks = [Architecture.from_name(name) for name in networks]
    overrides = validate_settings(settings)
    if user_networks or overrides:
        require_compatible_parts(only, user_networks)
    progress("preparing the libraries")
    budget = QUICK_BUDGET if quick else TrainingBudget()
    splits, abnormal_stars, grid = prepare(train, test, budget)
    trials = [
        Trial(replace(split, changes=overrides), abnormal_stars, user_networks) for split in splits
    ]
    for trial in trials:
        for network in user_networks:
            predicts_type = network.output_count == 1
            require_inputs(network, trial.set_a if predicts_type else trial.set_b)

    experiment_names = get_required_experiments(only) if only else set(EXPERIMENTS)
    split_results = run_experiments(experiment_names, trials, progress, executor)
    results: Results = {
        "paper": "bailer-jones-1998",
        "data": _summarize_data(trials[0], grid) | {"halved": not test},
        "effort": {
            "splits": budget.splits,
            "members": budget.members,
            "iterations": budget.iterations,
        },
        **_aggregate_results(split_results),
        "published": published.as_results(),
    }
    context = ReportContext(results, trials[0], split_results[0])
    if only:
        results["settings"] = {name: str(value) for name, value in settings.items()}
        return Report(published.TITLE, results, sections.build_selected_sections(context, only))
    results["verdicts"] = evaluate_claims(split_results)
    return Report(published.TITLE, results, sections.build_all_sections(context))


def _aggregate_results(split_results: list[Results]) -> Results:
    """Combine the experiments' results on each split into entries of results.json.

    PER_SPLIT_EXPERIMENTS become a mean and sd over the splits. The rest are from the first split.
    """
    first_split = split_results[0]
    results = {}
    for name in PER_SPLIT_EXPERIMENTS:
        if name in first_split:
            results[name] = summarize_splits([split[name] for split in split_results])
    for name in ("table_3", "filtering", "relevances"):
        if name in first_split:
            results[name] = first_split[name]
    for name in ("components", "hidden_nodes"):
        if name in first_split:
            results[name] = {
                size: spectral_type.compute_errors(residuals)
                for size, residuals in first_split[name].items()
            }
    return results


def _summarize_data(trial: Trial, grid: CommonGrid) -> Results:
    """Return the grid, the sizes of the data sets, and the stars excluded for each reason."""
    stars = np.concatenate([trial.full_split.train.star, trial.full_split.test.star])
    in_range_count = len(stars)
    excluded_stars = {}
    for reason, star_keys in trial.abnormal_stars.items():
        is_excluded = np.isin(stars, star_keys)
        excluded_stars[reason] = stars[is_excluded].tolist()
        stars = stars[~is_excluded]  # a star counts under its first reason only
    return {
        "bins": len(grid.wavelength),
        "range": grid.wavelength[[0, -1]],
        "formats": trial.set_a.formats,
        "in_range": in_range_count,
        "left_out": excluded_stars,
        "set_a": {"train": len(trial.set_a.train), "test": len(trial.set_a.test)},
        "set_b": {"train": len(trial.set_b.train), "test": len(trial.set_b.test)},
        "notes": grid.notes,
    }
