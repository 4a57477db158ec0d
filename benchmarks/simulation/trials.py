"""One setting, run many times."""

import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from benchmarks.simulation import references, worlds
from benchmarks.simulation.worlds import World
from torchfair import DisparateImpact


@dataclass(frozen=True)
class Case:
    """A metric on a kind of data."""

    name: str
    metric: Callable[..., Any]
    world: World
    deviation: float  # of one sample's influence on its group's value, roughly: sizes the true gap

    @property
    def kind(self) -> str:
        return {worlds.Ranks: "auc", worlds.Rates: "rate"}.get(type(self.world), "mean")


class Design(NamedTuple):
    groups: int
    split: str
    size: int
    images: int = 1


class Runs(NamedTuple):
    """One entry for each run in which the metric was defined."""

    covered: np.ndarray
    p_value: np.ndarray
    agrees: np.ndarray  # the test rejects exactly when the interval leaves out equality
    width: np.ndarray
    reference_width: np.ndarray
    reference_p_value: np.ndarray


class Outcome(NamedTuple):
    fair_coverage: float
    coverage: float
    agreement: float
    false_alarms: float
    power: float
    reference_false_alarms: float
    reference_power: float
    width_ratio: float  # NaN unless there are two large groups


def generator(*name: object) -> np.random.Generator:
    """Seeded by the setting's name, so that no seed is chosen."""
    return np.random.default_rng(zlib.crc32(" ".join(map(str, name)).encode()))


def unequal_levels(case: Case, design: Design) -> np.ndarray:
    """The last group is worse by about three standard errors, so that power is neither 0 nor 1, or by at most half."""
    sizes = worlds.shares(design.groups, design.split)[[0, -1]] * design.size
    inflation = 1 + (design.images - 1) * worlds.CORRELATION
    levels = np.full(design.groups, case.world.level)
    levels[-1] -= min(3 * case.deviation * np.sqrt(inflation * (1 / sizes).sum()), case.world.level / 2)
    return levels


def run(case: Case, design: Design, levels: np.ndarray, runs: int) -> Runs:
    rng = generator(case.name, *design, levels.round(6))
    metric, truth, rows = case.metric(), case.world.truth(levels), []
    is_ratio, shares = isinstance(metric, DisparateImpact), worlds.shares(design.groups, design.split)
    for seed in range(runs):
        people = worlds.cohort(rng, design.size, shares, design.images)
        data = case.world.data(people, levels)
        groups = references.by_group(case.kind, data, people.groups, people.patients, design.groups)
        present = truth[[group.size > 0 for group in groups]]
        if len(present) < 2:
            continue
        if design.images > 1:
            data["subject_ids"] = people.patients
        found = interval(metric, seed, 100, **data, groups=people.groups)
        if np.isnan(found.value):
            continue
        true, unequal = np.ptp(present), found.low > 0
        if is_ratio:
            true, unequal = present.min() / present.max(), found.high < 1
        usual, plain_rates = np.nan, case.kind == "rate" and design.images == 1
        if design.groups == 2 and smallest_group(case, design) >= 100:
            usual = references.width(*groups, plain_rates, is_ratio)
        covered = found.low - 1e-9 <= true <= found.high + 1e-9
        agrees, usual_p = unequal == (found.p_value < 0.05), references.p_value(groups, plain_rates)
        rows.append((covered, found.p_value, agrees, found.high - found.low, usual, usual_p))
    return Runs(*np.array(rows, dtype=float).reshape(-1, len(Runs._fields)).T)


def interval(metric: Any, seed: int, resamples: int = 1000, **data: Any) -> Any:
    metric.reset()
    metric.update(**data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # tiny groups are often left out
        return metric.interval(resamples=resamples, seed=seed)


def smallest_group(case: Case, design: Design) -> float:
    """Its patients; the positive ones, where that is what counts."""
    patients = worlds.shares(design.groups, design.split).min() * design.size / design.images
    return round(patients * getattr(case.world, "prevalence", 1), 6)


def outcome(case: Case, design: Design, fair_runs: int, unfair_runs: int) -> Outcome:
    fair = run(case, design, np.full(design.groups, case.world.level), fair_runs)
    unfair = run(case, design, unequal_levels(case, design), unfair_runs)
    return Outcome(
        fair.covered.mean(),
        unfair.covered.mean(),
        np.r_[fair.agrees, unfair.agrees].mean(),
        (fair.p_value < 0.05).mean(),
        (unfair.p_value < 0.05).mean(),
        (fair.reference_p_value < 0.05).mean(),
        (unfair.reference_p_value < 0.05).mean(),
        max(runs.width.mean() / runs.reference_width.mean() for runs in (fair, unfair)),
    )
