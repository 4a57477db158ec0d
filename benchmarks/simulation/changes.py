"""`compare`: a group's change from a baseline on samples of a population, against that on all of it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import torchfair as tf
from benchmarks.simulation import populations as of
from benchmarks.simulation.populations import Population
from benchmarks.simulation.trials import generator


class Setting(NamedTuple):
    name: str
    population: Callable[[], pd.DataFrame]
    patients: tuple[int, ...]
    task: Callable[..., Any] = partial(tf.evaluate, threshold=0.4, metrics=["auc_gap", "equalized_odds_difference"])


class Outcome(NamedTuple):
    """Shares of runs, over all samples, each group and each statistic that has an interval."""

    coverage: float
    lowest_coverage: float
    agreement: float
    false_alarms: float  # that explain() names a change, where each patient's two results are swapped at random


def _dice(scores: np.ndarray, _: None, **arguments: Any) -> Any:
    return tf.evaluate_segmentation(dice=scores, **arguments)


def _shifted() -> pd.DataFrame:
    """Every change is one way, and few decisions differ."""
    table = of.scores((1.8, 1.1))
    return table.assign(baseline=expit(table["logit"] + 0.15))


def _independent_failures() -> pd.DataFrame:
    table = of.failing((0.05, 0.05))
    return table.assign(baseline=generator("failures").permutation(table["dice"]))


def _new_failures() -> pd.DataFrame:
    """Six sites, where the model gains a little on most cases, and loses as much by failing on 3% of them."""
    rng, size = generator("new failures"), 120_000
    baseline = rng.uniform(0.8, 0.9, size)
    dice = (baseline + rng.normal(0.026, 0.01, size)) * (rng.random(size) >= 0.03)
    return pd.DataFrame({"group": np.arange(size) % 6, "baseline": baseline, "dice": dice})


def _boston() -> pd.DataFrame:
    table = of.boston()
    return table.assign(baseline=(table["preds"] + table["preds"].mean()) / 2)


_GAP = partial(of.scores, (1.8, 1.1))
_TIGHT = partial(of.dice, lambda rng, group, size: rng.normal(0.934 - 0.036 * group, 0.015, size).clip(0, 1))
_CALIBRATION = partial(tf.evaluate, threshold=0.4, metrics=["observed_expected_ratio", "precision_gap"])

SETTINGS = [
    Setting("scores", _GAP, (50, 50)),
    Setting("scores", _GAP, (100, 1000)),
    Setting("scores, observed/expected and PPV", _GAP, (100, 100), _CALIBRATION),
    Setting("scores, 4 images a patient", partial(of.scores, (1.8, 1.1), 4), (100, 100)),
    Setting("scores, a slightly higher threshold", _shifted, (200, 200)),
    Setting("COMPAS by race", of.compas, (80, 80)),
    Setting("tight Dice", _TIGHT, (15, 30), _dice),
    Setting("Dice, 5% failures in each model", _independent_failures, (30, 30), _dice),
    Setting("Dice, 3% new failures", _new_failures, (30,) * 6, _dice),
    Setting("Boston by age, regression", _boston, (30, 30), tf.evaluate_regression),
]


def _compared(setting: Setting, sample: dict[str, np.ndarray], swapped: Any = False) -> Any:
    ours, theirs = sample.get("preds", sample.get("dice")), sample["baseline"]
    scores = {"baseline": np.where(swapped, ours, theirs), "model": np.where(swapped, theirs, ours)}
    arguments = {"groups": sample["group"], "subject_ids": sample.get("patient")}
    return tf.compare({name: setting.task(each, sample.get("target"), **arguments) for name, each in scores.items()})


def outcome(setting: Setting, runs: int) -> Outcome:
    population, rng = Population(setting.population()), generator(setting.name, setting.patients)
    # All samples are in the mix that a study draws.
    sizes, groups = np.array(setting.patients), np.unique(population.columns["group"], return_inverse=True)[1]
    weighted = partial(setting.task, sample_weight=(sizes / np.bincount(groups))[groups])
    truth = _compared(setting._replace(task=weighted), population.columns).contrasts()["difference"].to_numpy()
    found, alarms = [], []
    for _ in range(runs):
        sample = population.draw(rng, setting.patients)
        found.append(_compared(setting, sample).contrasts()[["low", "high", "p_value"]])
        swapped = (rng.random(sizes.sum()) < 0.5)[sample.get("patient", slice(None))]
        alarms.append("no change beyond chance" not in _compared(setting, sample, swapped).explain())
    low, high, p_value = np.moveaxis(found, -1, 0)
    tested = ~np.isnan(p_value)
    usual = tested.mean(0) > 0.5
    coverage = ((low - 1e-9 <= truth) & (truth <= high + 1e-9)).sum(0)[usual] / tested.sum(0)[usual]
    agreement = ((p_value < 0.05) == ((low > 0) | (high < 0)))[tested].mean()
    return Outcome(coverage.mean(), coverage.min(), agreement, float(np.mean(alarms)))
