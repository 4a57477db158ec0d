"""How often the summary of a fair model has a finding: in any attribute, group, primary statistic or label."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

import torchfair as tf
from benchmarks.simulation import populations as of
from benchmarks.simulation.populations import ECG_LABELS, Population, real
from benchmarks.simulation.trials import generator
from torchfair._stats.contrasts.rows import contrast_rows
from torchfair._stats.results import IntervalOptions

_SHARES = {"sex": [0.5, 0.5], "race": [0.6, 0.25, 0.12, 0.03], "age": [0.2, 0.5, 0.3]}


class Family(NamedTuple):
    name: str
    report: Callable[[np.random.Generator], Any]
    cost: int = 1  # runs are divided by this


def _groups(rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
    """Drawn apart from everything else, so that the model is fair."""
    return {name: rng.choice(len(shares), size, p=shares) for name, shares in _SHARES.items()}


def _normal_scores(rng: np.random.Generator, size: int, labels: int) -> Any:
    groups = _groups(rng, size)
    prevalence = np.linspace(0.3, 0.05, labels)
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
    Family("AUC alone, 3 age bands with prevalence 0.05 to 0.5", _age_bands),
    Family("COMPAS, 1,500 defendants", _compas, cost=2),
    Family("Boston, 506 regression errors", _boston),
    Family("chest X-rays, 100 patients", _Dice(of.chest_xrays, 100)),
    Family("chest X-rays, 1,000 patients", _Dice(of.chest_xrays, 1000)),
    Family("Dice with 5% failures, 500 patients", _Dice(partial(of.failing, (0.05, 0.05)), 500)),
]


def outcome(family: Family, runs: int) -> tuple[int, float, float]:
    """The mean number of tests, the share of summaries with a finding, and that of reports with an own p under 0.05."""
    rng, found = generator(family.name), []
    for _ in range(runs):
        report = family.report(rng)
        rows = contrast_rows(report._analysis.evaluation, report._analysis.primary, IntervalOptions())
        tests = len({row["test"] for row in rows} - {None})
        has_finding = "more than chance" in report._summary()
        found.append([tests, has_finding, any(row["p_value"] < 0.05 for row in rows)])
    tests, adjusted, own = np.mean(found, 0)
    return round(tests), adjusted, own
