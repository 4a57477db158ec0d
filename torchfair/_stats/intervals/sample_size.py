"""How many times as large a test set must be for a fair model to pass a check, by simulating the groups' errors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from torchfair._stats.comparison import Definition, gap, ratio
from torchfair._stats.estimates import MAX_PAIRED_GROUPS
from torchfair._stats.evaluation import Evaluation, what_is_compared
from torchfair._stats.intervals.compared_groups import ComparedGroups
from torchfair._stats.intervals.limits import Shares, normal_quantile, student
from torchfair._stats.results import IntervalOptions, Row
from torchfair._stats.variance.bootstrap import NOT_RESAMPLED
from torchfair._stats.variance.estimation import Estimation, estimation_of

POWER = 0.8
_FEWEST_EVENTS = 10  # of all groups today. The size is in proportion to the rate, which fewer leave unknown
_FEWEST_PATIENTS = 20  # of a group at the advised size. With fewer, its interval turns on the shape of the data
_MOST_CORRELATION = 0.1  # between groups that share patients, which are simulated as independent
_DRAWS, _FEWEST_TEST_SETS = 8000, 500
_ROUNDS, _SETTLED = 8, 1.1
_MOST_TRIALS = 1e15


class Precision(NamedTuple):
    """One statistic in the groups of one class, as a fair model would have it."""

    n: int
    share: float  # the groups' common value, as a share of the way from `floor` to `ceiling`
    floor: float
    ceiling: float
    trials: list[float]  # of each group, as in `Shares`
    noise: list[float]
    least_growth: float  # below it the simulation does not hold


class Target(NamedTuple):
    """What an interval must not pass: distances from equality, of the logarithm for a ratio."""

    below: float
    above: float
    is_ratio: bool
    is_signed: bool  # of the second of two groups against the first. Otherwise the widest pair must be under `above`
    combine: Callable[[np.ndarray], np.ndarray]  # the distances of several statistics


def precision_rows(evaluation: Evaluation, definitions: Sequence[Definition], options: IntervalOptions) -> list[Row]:
    """For each attribute, gap or ratio, and class that can be simulated: a `Precision` of each statistic."""
    rows = []
    for attribute in evaluation.cohort.attributes:
        for definition in (each for each in definitions if each.comparison in (gap, ratio)):
            classes: dict[Any, Any] = evaluation.cohort.classes
            if not classes or not definition.per_class:
                classes = {None: evaluation.whole_of(definition)}
            comparison, between, _ = what_is_compared(definition, attribute)
            samples, statistics = tuple(classes.values()), definition.to_estimate(comparison)
            for index, name in enumerate(classes):
                if evaluation.compare(definition, samples[index], attribute).reason:
                    continue
                found = [estimation_of(evaluation, each, samples, between, options) for each in statistics]
                parts = [_precision(each, index) for each in found]
                if all(parts):
                    place = {"attribute": attribute.name, "class": name, "metric": definition.name}
                    rows.append(place | {"statistics": [part._asdict() for part in parts if part]})
    return rows


def _precision(found: Estimation, index: int) -> Precision | None:
    groups = ComparedGroups.of(found, [index]).of_class(0)
    own = groups.estimates
    if found.reason == NOT_RESAMPLED or groups.size > MAX_PAIRED_GROUPS or not own.has_limits.all():
        return None
    with np.errstate(all="ignore"):
        shares = groups.shares
    if groups.covariance is not None:
        deviation = np.sqrt(shares.variance)
        if (np.abs(groups.covariance) > _MOST_CORRELATION * np.outer(deviation, deviation)).any():
            return None
    floor, ceiling = own.floor.min(), own.ceiling.max()
    share = (np.average(own.value, weights=own.subjects) - floor) / (ceiling - floor)
    if shares.trials.sum() * min(share, 1 - share) < _FEWEST_EVENTS:
        return None
    least_growth = 0 if own.binomial.all() else _FEWEST_PATIENTS / own.patients.min()
    figures = share, floor, ceiling, shares.trials, shares.noise, least_growth
    # Without their last digits they are the same for rows and for counts, and so are the seeded draws.
    return Precision(int(own.n.sum()), *(np.asarray(each, np.float32).tolist() for each in figures))


def growth_needed(classes: Sequence[Sequence[Precision]], target: Target, confidence: float) -> float | None:
    """The factor on today's size at which all classes pass together with probability `POWER`. Their errors are taken
    to be independent. None where the simulation does not hold."""
    parts = [part for statistics in classes for part in statistics]
    test_sets = max(_DRAWS // sum(len(part.trials) for part in parts), _FEWEST_TEST_SETS)
    generator, z = np.random.default_rng(0), normal_quantile((1 - confidence) / 2)

    # Errors and margins both shrink as the root of the size, or nearly so. So one simulation says how far off a size
    # is, and the next corrects for the "nearly". The first is small, at a size where every group has 100 events.
    growth = max(100 / (min(part.trials) * min(part.share, 1 - part.share)) for part in parts)
    for size in (test_sets // 10, *[test_sets] * _ROUNDS):
        if not 0 < growth * max(max(part.trials) for part in parts) < _MOST_TRIALS:
            return None
        with np.errstate(all="ignore"):
            reach = np.max([_reach(statistics, target, growth, z, size, generator) for statistics in classes], 0)
        factor = float(np.quantile(np.nan_to_num(reach, nan=np.inf), POWER, method="higher")) ** 2
        if size == test_sets and 1 / _SETTLED < factor < _SETTLED:
            growth *= factor
            return growth if growth >= max(part.least_growth for part in parts) else None
        # Few events make a margin shrink faster than that, so a whole step would overshoot.
        growth *= factor if size < test_sets else min(factor, 16) ** 0.7
    return None


def _reach(
    statistics: Sequence[Precision], target: Target, growth: float, z: float, size: int, generator: np.random.Generator
) -> np.ndarray:
    """For each simulated test set, how much of the way to the band's edge the interval goes."""
    highest = [_highest_differences(part, target.is_ratio, growth, z, size, generator) for part in statistics]
    if target.is_signed:
        return np.maximum(highest[0][1] / target.above, highest[0][0] / target.below)
    return target.combine(np.array([each.max(0) for each in highest])) / target.above


def _highest_differences(
    part: Precision, of_logarithms: bool, growth: float, z: float, size: int, generator: np.random.Generator
) -> np.ndarray:
    """(groups, test sets) the highest upper limit of a group minus another.

    Two groups' margins are squared and added (Newcombe, Statistics in Medicine 17:873, 1998), which is close to what
    `Pair` gives, at a fraction of its cost.
    """
    expected = growth * np.array(part.trials)[:, None]
    hits, misses = (generator.poisson(expected * each, (len(expected), size)) for each in (part.share, 1 - part.share))
    trials, noise = hits + misses, np.array(part.noise)[:, None] / growth
    value = part.floor + (part.ceiling - part.floor) * hits / trials
    shares, radius = (
        Shares(value, trials, noise, noise, np.array(part.floor), np.array(part.ceiling)),
        student(z, noise),
    )
    ends = np.array([shares.lower(radius), value, shares.upper(radius)])
    low, value, high = np.log(ends) if of_logarithms else ends
    up, down = np.square(high - value), np.square(value - low)
    highest = np.empty_like(value)
    for group in range(len(value)):
        limits = value[group] - value + np.sqrt(up[group] + down)
        limits[group] = -np.inf
        highest[group] = limits.max(0)
    return highest
