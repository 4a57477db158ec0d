"""Survival: calibrated proportional hazards, in groups of which the first is followed a quarter as long."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

import torchfair as tf
from benchmarks.simulation.trials import generator

STATISTICS = ("c_index", "auc", "observed_expected")
_HAZARD, _SHORT, _LONG = 0.25, 2.5, 10.0  # follow-up is uniform up to one of the last two


class Setting(NamedTuple):
    name: str
    patients: int  # in each group
    horizon: float | None = 2.0
    groups: int = 2
    spread: float = 1.0  # of the first group's log hazards; the others have 1
    images: int = 1  # of each patient
    adjust_for: str | None = None  # "age" raises the hazard, and "site" sets the follow-up


class Outcome(NamedTuple):
    """Shares of the runs that gave an interval, for each of `STATISTICS`."""

    own_coverage: np.ndarray  # of the first group's value
    coverage: np.ndarray  # of its contrast
    findings: float  # that the summary has one


SETTINGS = [
    *(Setting("fair", patients) for patients in (50, 200, 2000)),
    *(Setting("fair, default horizon", patients, None) for patients in (50, 200, 2000)),
    Setting("fair, 4 groups", 200, groups=4),
    Setting("fair, 3 images a patient", 200, images=3),
    Setting("a true gap", 200, spread=0.5),
    *(
        Setting(f"fair at one {name}", patients, adjust_for=name)
        for name in ("age", "site")
        for patients in (200, 2000)
    ),
]


def truth(spread: float, horizon: float) -> np.ndarray:
    """By integrating over the hazards, with no censoring."""
    hazard = _HAZARD * np.exp(spread * ndtri((np.arange(300) + 0.5) / 300))
    higher = (1 + np.sign(hazard[:, None] - hazard)) / 2
    either, risk = hazard[:, None] + hazard, -np.expm1(-hazard * horizon)
    first = hazard[:, None] / either * -np.expm1(-either * horizon)
    return np.array([np.average(higher, weights=first), np.average(higher, weights=np.outer(risk, 1 - risk)), 1])


def _report(rng: np.random.Generator, setting: Setting) -> tf.FairnessReport:
    group = np.arange(setting.groups).repeat(setting.patients)
    is_short, covariate = group == 0, rng.normal(0.5 * (group == 0))
    log_hazard = rng.normal(0, np.where(group == 0, setting.spread, 1))
    if setting.adjust_for == "age":
        log_hazard = 0.7 * (log_hazard + covariate)
    elif setting.adjust_for == "site":
        is_short = covariate = rng.random(len(group)) < np.where(group == 0, 0.75, 0.25)
        log_hazard += 0.7 * covariate
    hazard = _HAZARD * np.exp(log_hazard)
    failure, leaving = rng.exponential(1 / hazard), rng.uniform(0, np.where(is_short, _SHORT, _LONG))
    rows = np.arange(len(group)).repeat(setting.images)
    risk = -np.expm1(-hazard[rows] * 2)
    more = {"covariates": {"x": covariate[rows]}}
    if setting.images > 1:
        risk, more = risk * rng.uniform(0.97, 1.03, len(rows)), {"subject_ids": rows}
    time, event = np.minimum(failure, leaving), failure <= leaving
    return tf.evaluate_survival(risk, time[rows], event[rows], group[rows], horizon=setting.horizon, **more)


def _trial(rng: np.random.Generator, setting: Setting) -> list[float]:
    report = _report(rng, setting)
    first, others = (truth(spread, report.metadata["horizon"]) for spread in (setting.spread, 1))
    contrasts = report.contrasts(adjust_for=setting.adjust_for and "x")

    def covers(table, expected: np.ndarray) -> np.ndarray:
        low, high = table.loc["group"].loc["0"].loc[list(STATISTICS), ["low", "high"]].to_numpy(float).T
        return np.where(np.isnan(low), np.nan, (low <= expected) & (expected <= high))

    if setting.adjust_for:
        return [*[np.nan] * 3, *covers(contrasts, first - others), np.nan]
    found = "more than chance" in report.explain().partition("\n\n")[0]
    return [*covers(report.group_intervals(), first), *covers(contrasts, first - others), found]


def outcome(setting: Setting, runs: int) -> Outcome:
    rng = generator(*setting)
    shares = np.ma.masked_invalid([_trial(rng, setting) for _ in range(runs)]).mean(0).filled(np.nan)
    return Outcome(shares[:3], shares[3:6], shares[6])
