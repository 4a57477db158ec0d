"""How often a fair model is accused anywhere in a report: in any attribute, group, statistic or label."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

import torchfair as tf
from benchmarks.simulation import populations as of
from benchmarks.simulation.populations import ECG_LABELS, Population, real
from benchmarks.simulation.trials import generator
from torchfair._stats.results import IntervalOptions
from torchfair._stats.tables import contrast_rows

_SHARES = {"sex": [0.5, 0.5], "race": [0.6, 0.25, 0.12, 0.03], "age": [0.2, 0.5, 0.3]}


class Family(NamedTuple):
    name: str
    report: Callable[[np.random.Generator], Any]
    cost: int = 1  # runs are divided by this
    same_prevalence: bool = True  # if not, statistics that follow it do differ, and are no accusation


def _groups(rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
    """Drawn apart from everything else, so that the model is fair."""
    return {name: rng.choice(len(shares), size, p=shares) for name, shares in _SHARES.items()}


def _normal_scores(rng: np.random.Generator, size: int, labels: int, by_sex: float = 0) -> Any:
    groups = _groups(rng, size)
    prevalence = np.linspace(0.3, 0.05, labels) * (1 + by_sex * groups["sex"][:, None])
    target = rng.random((size, labels)) < prevalence
    preds = expit(0.6 * rng.normal(size=(size, 1)) + 0.8 * rng.normal(size=(size, labels)) + 1.8 * target - 1.5)
    if labels == 1:
        return tf.evaluate(preds[:, 0], target[:, 0], groups, intersectional=True)
    return tf.evaluate(preds, target, groups, num_labels=labels, intersectional=True)


def _age_bands(rng: np.random.Generator) -> Any:
    """A calibrated model with one AUC in every band. Pooled bands have a far higher one."""
    age = rng.integers(3, size=3000)
    prevalence = np.array([0.05, 0.15, 0.5])[age]
    target = rng.random(3000) < prevalence
    logits = rng.normal(size=3000) + target - 0.5 + logit(prevalence)
    return tf.evaluate(logits, target, {"age": age}, metrics=["auc_gap"])


def _ecg(rng: np.random.Generator) -> Any:
    table = real("ecg.csv")
    preds, target = (table[[prefix + label for label in ECG_LABELS]].to_numpy() for prefix in ("prob_", "y_"))
    return tf.evaluate(preds, target, _groups(rng, len(table)), num_labels=6, intersectional=True)


def _compas(rng: np.random.Generator) -> Any:
    table = real("compas.csv").sample(1500, random_state=rng)
    return tf.evaluate(table["decile_score"] / 10, table["two_year_recid"], _groups(rng, 1500), intersectional=True)


def _boston(rng: np.random.Generator) -> Any:
    table = real("boston_regression.csv")
    return tf.evaluate_regression(table["prediction"], table["MEDV"], _groups(rng, len(table)), intersectional=True)


class _Dice:
    def __init__(self, table: Callable[[], Any], patients: int) -> None:
        self.table, self.patients, self.population = table, patients, None

    def __call__(self, rng: np.random.Generator) -> Any:
        self.population = self.population or Population(self.table())
        sample = self.population.draw(rng, self.patients)
        patient = sample.get("patient", np.arange(self.patients))
        groups = {name: codes[patient] for name, codes in _groups(rng, self.patients).items()}
        return tf.evaluate_segmentation(dice=sample["dice"], groups=groups, subject_ids=patient, intersectional=True)


FAMILIES = [
    Family("normal scores, 6 labels, 2,000 samples", partial(_normal_scores, size=2000, labels=6), cost=4),
    Family("ECG, 6 labels, 827 patients", _ecg, cost=4),
    Family("normal scores, 5,000 samples", partial(_normal_scores, size=5000, labels=1), cost=2),
    Family(
        "normal scores, 1,000 samples, prevalence 0.3 and 0.6",
        partial(_normal_scores, size=1000, labels=1, by_sex=1),
        cost=2,
        same_prevalence=False,
    ),
    Family("AUC alone, 3 age bands with prevalence 0.05 to 0.5", _age_bands),
    Family("COMPAS, 1,500 defendants", _compas, cost=2),
    Family("Boston, 506 regression errors", _boston),
    Family("chest X-rays, 100 patients", _Dice(of.chest_xrays, 100)),
    Family("chest X-rays, 1,000 patients", _Dice(of.chest_xrays, 1000)),
    Family("Dice with 5% failures, 500 patients", _Dice(partial(of.failing, (0.05, 0.05)), 500)),
]


def outcome(family: Family, runs: int) -> tuple[int, float, float]:
    """The mean number of tests, and the shares of reports with an adjusted and with an own p-value under 0.05."""
    rng, found = generator(family.name), []
    for _ in range(runs):
        source = family.report(rng)._source
        rows = contrast_rows(source.evaluation, source.contents.statistics, IntervalOptions())
        tests = len({row["test"] for row in rows} - {None})
        rows = [row for row in rows if family.same_prevalence or not row["follows_prevalence"]]
        found.append([tests, *(any(row[name] < 0.05 for row in rows) for name in ("adjusted_p", "p_value"))])
    tests, adjusted, own = np.mean(found, 0)
    return round(tests), adjusted, own
