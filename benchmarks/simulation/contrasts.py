"""Contrasts on samples of a population, against the same contrast on all of it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import torchfair as tf
from benchmarks.simulation import populations as of
from benchmarks.simulation.populations import Population, twins
from benchmarks.simulation.trials import generator

Sample = dict[str, np.ndarray]


_METRICS = ["auc_gap", "equalized_odds_difference", "precision_gap", "observed_expected_ratio"]


def _at(rule: Any) -> Callable[..., Any]:
    return partial(tf.evaluate, threshold=rule, metrics=_METRICS)


class Study(NamedTuple):
    name: str
    population: Callable[[], pd.DataFrame]
    patients: int | tuple[int, ...]
    task: Callable[..., Any] = _at(0.5)
    adjust_for: str | None = None
    paired: bool = False
    weighted: bool = False
    fair: bool = False  # the model treats like cases alike


class Outcome(NamedTuple):
    """Shares of runs. The statistic with the lowest coverage is named."""

    coverage: float
    lowest_coverage: float
    lowest: str
    own_coverage: float  # the lowest of the first group's own intervals; NaN if adjusted or paired
    agreement: float
    alarms: float  # that any adjusted_p is under 0.05, where the model is fair
    width: float  # over Welch's, for one Dice score a patient


def dice(scores: np.ndarray, _: None, **arguments: Any) -> Any:
    return tf.evaluate_segmentation(dice=scores, **arguments)


def _shifted_sites() -> pd.DataFrame:
    """Each site has its own scale of scores."""
    table = of.scores((1.1, 1.8, 1.5, 2.2, 1.5))
    return table.assign(preds=expit(table["logit"] + np.take([1, -1, 0, -0.5, 1.5], table["group"])))


_FAIR, _GAP = (lambda: twins(of.scores((1.5,)))), partial(of.scores, (1.8, 1.1))
_TIGHT = partial(of.dice, lambda rng, group, size: rng.normal(0.934 - 0.036 * group, 0.015, size).clip(0, 1))
_RARE_FAILURES = partial(of.failing, (0.02, 0.1))

# 100 patients at a prevalence of 0.3 are about 30 cases.
STUDIES = [
    Study("scores, fair", _FAIR, (100, 100), fair=True),
    Study("scores", _GAP, (100, 100)),
    Study("scores, AUC 0.97 and 0.93", partial(of.scores, (2.7, 2.1)), (100, 600)),
    Study("scores, 5 sites with shifted scores", _shifted_sites, 600),
    Study("scores, 4 images a patient", partial(of.scores, (1.8, 1.1), 4), (100, 100)),
    Study("scores, log-normal weights", _GAP, (200, 200), weighted=True),
    Study("scores, Youden's threshold", _GAP, (100, 100), _at("youden")),
    Study("scores, at a sensitivity of 0.9", _GAP, (100, 100), _at({"sensitivity": 0.9})),
    Study("scores, paired", _GAP, (100, 100), paired=True),
    Study("case mix only, adjusted", partial(of.case_mix, 0), (100, 100), adjust_for="stratum", fair=True),
    Study("case mix only, adjusted", partial(of.case_mix, 0), (1000, 1000), adjust_for="stratum", fair=True),
    Study(
        "3 sites, case mix only, adjusted", partial(of.case_mix, 0, 3), (200, 200, 200), adjust_for="stratum", fair=True
    ),
    Study("case mix and a gap, adjusted", partial(of.case_mix, 0.6), (100, 100), adjust_for="stratum"),
    Study("tight Dice", _TIGHT, (30, 30), dice),
    Study("tight Dice, paired", _TIGHT, (30, 30), dice, paired=True),
    Study("Dice, 2% and 10% failures", _RARE_FAILURES, (30, 30), dice),
    Study("COMPAS by race", of.deciles, (80, 80), _at(0.4)),
    Study("COMPAS by race, adjusted for age", of.deciles, (80, 80), _at(0.4), adjust_for="stratum"),
    Study("COMPAS by race, paired", of.compas, (80, 80), _at(0.4), paired=True),
    Study("Adult by sex", of.adult, (300, 100), _at(0.4)),
    Study("ECG by sex, first-degree AV block", partial(of.ecg, "1dAVb"), (1000, 1000), _at(0.124)),
    Study("Boston by age, regression", of.boston, (30, 30), tf.evaluate_regression),
    Study("chest X-rays, fair", lambda: twins(of.chest_xrays()), (30, 30), dice, fair=True),
    Study("chest X-rays, fair", lambda: twins(of.chest_xrays()), (30, 300), dice, fair=True),
    Study("chest X-rays by sex", of.chest_xrays, (30, 30), dice),
    Study("chest X-rays by sex, adjusted for view", of.chest_xrays, (100, 100), dice, adjust_for="stratum"),
    # Where the level does not hold, or only just.
    Study("Dice, 5% failures, fair", lambda: twins(of.failing((0.05, 0.05))), (15, 15), dice, fair=True),
    Study("ECG by sex, 3 cases a group", partial(of.ecg, "1dAVb"), (100, 100), _at(0.124)),
]


def _report(study: Study, sample: Sample, column: str, weight: np.ndarray | None, task: Callable[..., Any]) -> Any:
    groups = {name: sample[name] for name in ("group", study.adjust_for) if name}
    more = {"subject_ids": sample.get("patient"), "sample_weight": weight}
    return task(sample[column], sample.get("target"), groups=groups, **more)


def _contrasts(study: Study, sample: Sample, weight: np.ndarray | None = None) -> tuple[pd.DataFrame, Any]:
    """The first group's, and the report."""
    model = next(name for name in ("preds", "dice") if name in sample)
    report, baseline = _report(study, sample, model, weight, study.task), None
    if study.paired:
        baseline = _report(study, sample, "baseline", weight, study.task)
    table = report.contrasts(adjust_for=study.adjust_for, baseline=baseline)
    return table.iloc[: table.index.levshape[-1]].droplevel([0, 1]), report


def _in_proportion(population: Population, patients: int | tuple[int, ...]) -> np.ndarray | None:
    """Weights that give the population's groups the sizes that a study draws, on which the joint mix depends."""
    if isinstance(patients, int):
        return None
    table = population.table.assign(patient=population.columns.get("patient", population.table.index))
    group = np.unique(table["group"], return_inverse=True)[1]
    return (np.array(patients) / table.groupby("group")["patient"].nunique().to_numpy())[group]


def _rates_at(population: Population, threshold: float) -> pd.DataFrame:
    """The first group's true values at one threshold, and its differences."""
    group, target, preds = (population.columns[name] for name in ("group", "target", "preds"))
    decision = preds > threshold
    cells = np.bincount(4 * group + 2 * target + decision).reshape(2, 4).T
    tn, fp, fn, tp = cells
    rates = {"tpr": tp / (tp + fn), "fpr": fp / (fp + tn), "tnr": tn / (fp + tn), "precision": tp / (tp + fp)}
    first, second = np.transpose(list(rates.values()))
    return pd.DataFrame({"value": first, "difference": first - second}, list(rates))


def _coverage(low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Of each statistic, over the runs in which it has an interval."""
    with np.errstate(invalid="ignore"):
        return ((low - 1e-9 <= truth) & (truth <= high + 1e-9)).sum(0) / (~np.isnan(low)).sum(0)


def outcome(study: Study, runs: int) -> Outcome:
    population, rng = Population(study.population()), generator(study.name, study.patients)
    truth = _contrasts(study, population.columns, _in_proportion(population, study.patients))[0]
    truth, found, widths = truth[["value", "difference"]].copy(), [], []
    for _ in range(runs):
        sample, weight = population.draw(rng, study.patients), None
        if study.weighted:
            weight = rng.lognormal(size=len(sample["group"]))
        table, report = _contrasts(study, sample, weight)
        if report.metadata.get("threshold_rule"):  # the interval is for the threshold that these data chose
            truth.update(_rates_at(population, report.metadata["threshold"]))
        own = np.full((len(table), 2), np.nan)
        if not study.adjust_for and not study.paired:
            own[:] = report.group_intervals()[["low", "high"]].iloc[: len(table)]
        found.append(np.column_stack([table[["low", "high", "p_value", "adjusted_p"]], own, truth]))
        if study.task is dice and "patient" not in sample and not study.paired and not study.adjust_for:
            welch = stats.ttest_ind(*(sample["dice"][sample["group"] == k] for k in (0, 1)), equal_var=False)
            widths.append((np.ptp(found[-1][0, :2]), np.ptp(welch.confidence_interval())))
    low, high, p_value, adjusted, own_low, own_high, value, difference = np.moveaxis(found, -1, 0)
    tested = ~np.isnan(p_value)
    usual = tested.mean(0) > 0.5
    coverage, own_coverage = (
        _coverage(*(each[:, usual] for each in ends)) for ends in ((low, high, difference), (own_low, own_high, value))
    )
    agreement = ((p_value < 0.05) == ((low > 0) | (high < 0)))[tested].mean()
    alarms = width = np.nan
    if study.fair:
        alarms = (adjusted < 0.05).any(1).mean()
    if widths:
        width = np.divide(*np.mean(widths, 0))
    lowest = truth.index[usual][coverage.argmin()]
    return Outcome(coverage.mean(), coverage.min(), lowest, own_coverage.min(), agreement, alarms, width)
