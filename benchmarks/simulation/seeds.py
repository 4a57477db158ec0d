"""`combine`: runs of a way of training that is fair on average, or has a gap, though each of its models has its own."""

from typing import NamedTuple

import numpy as np

import torchfair as tf
from benchmarks.simulation.trials import generator

_SEPARATION, _GAP, _TEST_SHARE = 1.6, 0.55, 0.2  # sensitivity is about 0.77, and the gap about 0.19


class Setting(NamedTuple):
    kind: str  # "seeds" on one test set, or "splits" whose test sets overlap
    runs: int
    spread: float  # of the models' own shifts of one group's cases, in deviations of a score
    cases: tuple[int, int] = (200, 200)  # in a test set


class Outcome(NamedTuple):
    """Shares of studies whose test of the gap in sensitivity has p below 0.05."""

    false_alarms: float
    power: float
    joined_false_alarms: float  # of one evaluation: each seed as a label, or the splits' predictions joined


SETTINGS = [
    Setting("seeds", 3, 0),
    Setting("seeds", 3, 0.15),
    Setting("seeds", 3, 0.15, (2000, 2000)),
    Setting("seeds", 5, 0.15),
    Setting("seeds", 5, 0.15, (2000, 2000)),
    Setting("seeds", 5, 0.15, (15, 400)),
    Setting("seeds", 10, 0.3),
    Setting("splits", 3, 0.15),
    Setting("splits", 20, 0.15),
]


def _study(setting: Setting, gap: float, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each run's decisions on its cases, and their groups."""
    tested = sum(setting.cases)
    group = np.repeat([0, 1], setting.cases)
    if setting.kind == "splits":
        group = group.repeat(round(1 / _TEST_SHARE))
    difficulty, runs = rng.normal(size=len(group)), []
    for _ in range(setting.runs):
        score = difficulty + 0.3 * rng.normal(size=len(group)) + _SEPARATION / 2
        score += (setting.spread * rng.normal() - gap) * (group == 0) + setting.spread * rng.normal() * (group == 1)
        rows = np.sort(rng.permutation(len(group))[:tested])
        runs.append((score[rows] > 0, group[rows]))
    return runs


def _report(decisions: np.ndarray, group: np.ndarray, **options: int) -> tf.FairnessReport:
    return tf.evaluate(decisions, np.ones_like(decisions), group, metrics=["tpr_gap"], **options)


def _joined(setting: Setting, runs: list[tuple[np.ndarray, np.ndarray]]) -> tf.FairnessReport:
    decisions, groups = zip(*runs, strict=True)
    if setting.kind == "seeds":
        return _report(np.stack(decisions, 1), groups[0], num_labels=setting.runs)
    return _report(np.concatenate(decisions), np.concatenate(groups))


def outcome(setting: Setting, studies: int) -> Outcome:
    rng, found = generator(*setting), []
    for _ in range(studies):
        fair, unfair = _study(setting, 0, rng), _study(setting, _GAP, rng)
        tables = [tf.combine([_report(*run) for run in runs]) for runs in (fair, unfair)]
        found.append([table["p_value"].iloc[0] < 0.05 for table in (*tables, _joined(setting, fair).contrasts())])
    return Outcome(*np.mean(found, 0))
