"""The other statistics, comparisons and kinds of samples, each at one small design."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logit, ndtr, ndtri

import torchfair as tf
from benchmarks.simulation import worlds
from benchmarks.simulation.trials import generator, interval
from benchmarks.simulation.worlds import DICE, Cohort, Means, Ranks

SHARES, SIZE = np.array([0.6, 0.3, 0.1]), 1000
_POPULATION = 100_000  # for each group

Maker = Callable[[Cohort, bool], dict[str, Any]]


def _from(world: worlds.World, unfair: float) -> Maker:
    def make(people: Cohort, fair: bool) -> dict[str, Any]:
        levels = np.array([world.level, world.level, world.level if fair else unfair])
        return {**world.data(people, levels), "groups": people.groups}

    return make


scores, dice = _from(Ranks(0.85, 0.3), 0.7), _from(DICE, 0.74)
skewed = _from(Means(stats.lognorm(1).ppf, "values"), 3.0)


def weighted(people: Cohort, fair: bool) -> dict[str, Any]:
    weight = np.random.default_rng(people.risk[:1].view(np.uint64)).lognormal(size=len(people.risk))
    return scores(people, fair) | ({"sample_weight": weight} if len(weight) == SIZE else {})


def three_labels(people: Cohort, fair: bool) -> dict[str, Any]:
    """Only the first label has a gap."""
    rolled = [people._replace(latent=np.roll(people.latent, k), risk=np.roll(people.risk, 2 * k)) for k in range(3)]
    labels = [scores(each, fair or k > 0) for k, each in enumerate(rolled)]
    return {name: np.column_stack([each[name] for each in labels]) for name in ("preds", "target")} | {
        "groups": people.groups
    }


def views(people: Cohort, fair: bool) -> dict[str, Any]:
    """A patient is in up to three groups, with a correlation of 0.8."""
    patients = np.arange(len(people.groups)) - np.searchsorted(people.groups, people.groups)
    latent = np.sqrt(0.2) * people.latent + np.sqrt(0.8) * people.risk[patients]
    return dice(people._replace(latent=latent), fair) | {"subject_ids": patients}


def mean_error(preds: Any, target: Any) -> float:
    return np.abs(preds.numpy() - target.numpy()).mean()


class Spot(NamedTuple):
    name: str
    metric: Callable[[], Any]
    make: Maker
    cost: int = 1  # runs are divided by this


def _disparity(statistic: str, comparison: str = "gap") -> Spot:
    options = {} if statistic in ("average_precision", "brier", "observed_expected") else {"threshold": 0.6}
    return Spot(f"{statistic} {comparison}", partial(tf.Disparity, statistic, comparison, **options), scores)


SPOTS = [
    Spot("worst group's AUC", tf.WorstGroupAUC, scores),
    Spot("equity-scaled AUC", tf.EquityScaledAUC, scores),
    Spot("cross-entropy gap", tf.BCEGap, scores),
    Spot("equalized odds score, best-F1 threshold", tf.EqualizedOddsScore, scores),
    Spot("equalized odds difference, best-F1 threshold", tf.EqualizedOddsDifference, scores),
    Spot(
        "equalized odds difference, privileged",
        partial(tf.EqualizedOddsDifference, threshold=0.6, privileged=2),
        scores,
    ),
    Spot("accuracy gap, best-F1 threshold", tf.AccuracyGap, scores),
    Spot("average odds difference, signed", partial(tf.AverageOddsDifference, threshold=0.6, privileged=2), scores),
    Spot("disparate impact, signed", partial(tf.DisparateImpact, threshold=0.6, privileged=2), scores),
    Spot("Theil index", partial(tf.TheilIndex, threshold=0.6), scores),
    *map(_disparity, ("average_precision", "brier", "f1", "balanced_accuracy", "theil_index")),
    _disparity("average_precision", "worst"),
    _disparity("precision", "ratio"),
    _disparity("observed_expected", "ratio"),
    _disparity("observed_expected", "worst"),
    _disparity("fpr", "worst"),
    _disparity("npv", "std"),
    Spot("worst group's Dice", tf.WorstGroupDice, dice),
    Spot("Dice deviation", tf.DiceStd, dice),
    Spot("Dice skewness", tf.DiceSkewness, dice),
    Spot("equity-scaled Dice", tf.EquityScaledDice, dice),
    Spot("score gap, log-normal", tf.ScoreGap, skewed),
    Spot("score ratio, log-normal", partial(tf.ScoreGap, "ratio"), skewed),
    Spot("AUC gap, log-normal weights", tf.AUCGap, weighted),
    Spot("TPR gap, log-normal weights", partial(tf.EqualOpportunityDifference, threshold=0.6), weighted),
    Spot("Dice gap, patients in several groups", tf.DiceGap, views),
    Spot("AUC gap, macro over 3 labels", partial(tf.AUCGap, num_labels=3), three_labels),
    Spot("AUC gap, worst of 3 labels", partial(tf.AUCGap, num_labels=3, average="worst"), three_labels),
    Spot("a function's gap", partial(tf.Disparity, mean_error), scores, cost=4),
]


def _truth(spot: Spot, fair: bool) -> float:
    """The metric on a large population in which every group has the same latent draws."""
    one = worlds.cohort(generator("population"), _POPULATION, np.ones(1), 1)
    groups = np.arange(3).repeat(_POPULATION)
    data = spot.make(Cohort(groups, np.arange(len(groups)), np.tile(one.latent, 3), np.tile(one.risk, 3)), fair)
    metric = spot.metric()
    metric.update(**data, **({} if spot.cost > 1 else {"sample_weight": SHARES[groups]}))
    # Where the groups' draws are not the same ones, a fair gap is still exactly 0.
    return 0.0 if fair and spot.make is views else metric.compute().item()


def check(spot: Spot, runs: int) -> tuple[float, float, float, float]:
    """Coverage without and with a gap, false alarms, and power."""
    found = []
    for fair in (True, False):
        rng, truth, metric = generator(spot.name, fair), _truth(spot, fair), spot.metric()
        results = [
            interval(metric, seed, 1000 // spot.cost**2, **spot.make(worlds.cohort(rng, SIZE, SHARES, 1), fair))
            for seed in range(runs // spot.cost)
        ]
        low, high, p_value = np.array([(each.low, each.high, each.p_value) for each in results]).T
        alarms = np.nan if np.isnan(p_value).all() else (p_value[~np.isnan(p_value)] < 0.05).mean()
        found.append((((low - 1e-6 <= truth) & (truth <= high + 1e-6)).mean(), alarms))
    return found[0][0], found[1][0], found[0][1], found[1][1]


def at_chosen_threshold(runs: int) -> float:
    """Coverage of the worst group's true positive rate at the best-F1 threshold that each data set chose."""
    rng, metric, covered = generator("chosen threshold"), tf.Disparity("tpr", "worst"), []
    for seed in range(runs):
        data = scores(worlds.cohort(rng, SIZE, SHARES, 1), False)
        order = np.argsort(-data["preds"])
        last = (data["target"][order].cumsum() / (np.arange(1, SIZE + 1) + data["target"].sum())).argmax()
        truth = ndtr(np.sqrt(2) * ndtri(0.7) - 2 * logit(data["preds"][order[last : last + 2]].mean()))
        found = interval(metric, seed, **data)
        covered.append(found.low <= truth <= found.high)
    return float(np.mean(covered))
