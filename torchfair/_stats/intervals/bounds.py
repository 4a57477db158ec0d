"""Groups' limits -> the limits of a comparison, for all classes at once.

The pair of groups that is truly furthest apart is one fixed pair, so "at most this unfair" needs no correction for
their number. "At least this unfair" picks what looks worst, so it shares the error rate. It leaves equality exactly
when the test does: a group's distance from the mean of the others is never more than the gap.
"""

from collections.abc import Callable

import numpy as np

from torchfair._stats import comparison as comparisons
from torchfair._stats.comparison import Context, Reduction
from torchfair._stats.intervals.compared_groups import ComparedGroups
from torchfair._stats.intervals.limits import Pair, Shares, normal_quantile
from torchfair._stats.intervals.multiplicity import error_for_each
from torchfair._stats.results import IntervalOptions

Bounds = tuple[np.ndarray, np.ndarray]


def bounds(
    comparison: Reduction,
    groups: ComparedGroups,
    everyone: Callable[[], ComparedGroups],
    context: Context,
    options: IntervalOptions,
    error: float,
) -> Bounds:
    """For each class, limits that miss the comparison's true value with probability `error`."""
    tail = error / 2
    z = normal_quantile(tail)
    match comparison:
        case comparisons.gap:
            if error not in groups.gap_limits:
                lowest = _at_least(groups, error, Pair.lowest_difference, 0)
                groups.gap_limits[error] = lowest, -groups.pairs.lowest_difference(z).min(0)
            return groups.gap_limits[error]
        case comparisons.signed_difference:
            lowest = groups.pairs.lowest_difference(z)
            return lowest[1], -lowest[0]
        case comparisons.ratio:
            return groups.pairs.lowest_ratio(z).min(0), 1 / _at_least(groups, error, Pair.lowest_ratio, 1)
        case comparisons.signed_ratio:
            lowest = groups.pairs.lowest_ratio(z)
            return lowest[1], 1 / lowest[0]
        case comparisons.skewness:
            highest = 1 / _lowest_ratio_of_shortfalls(groups.pairs, z).min(0)
            return _at_least(groups, error, _lowest_ratio_of_shortfalls, 1), highest
        case comparisons.worst | comparisons.best:
            alone, together = groups.shares.limits(tail), groups.shares.limits(tail / groups.size)
            if bool(context.higher_is_better) == (comparison is comparisons.worst):
                return alone[0].min(0), together[1].min(0)
            return together[0].max(0), alone[1].max(0)
        case comparisons.furthest:
            low, high = groups.shares.limits(tail / groups.size)
            return np.maximum(low, -high).max(0, initial=0), np.abs(groups.shares.limits(tail)).max((0, 1))
        case comparisons.furthest_from_one:
            return _furthest_from_one(groups, tail)
        case comparisons.pooled:
            low, high = groups.shares.limits(tail)
            return low[0], high[0]
        case comparisons.std:
            return _deviation(groups, options, error)
    return _equity_scaled(comparison, groups, everyone(), context, options, error)


def _at_least(
    groups: ComparedGroups, error: float, lowest: Callable[[Pair, float], np.ndarray], equal: float
) -> np.ndarray:
    """The lower limit of the largest difference or ratio between two groups, which is `equal` for a fair model."""
    tested, z = groups.tested[0], groups.critical_z(error)
    shown = lowest(tested, z).max(0)
    if tested is not groups.pairs:
        shown = np.maximum(shown, lowest(tested.swapped(), z).max(0))
        if (shown > equal).any():
            of_pairs = lowest(groups.pairs, normal_quantile(error_for_each(error, groups.number_of_pairs) / 2))
            shown = np.where(shown > equal, np.maximum(shown, of_pairs.max(0)), equal)
    return np.where(shown > equal, shown, equal)


def _lowest_ratio_of_shortfalls(pair: Pair, z: float) -> np.ndarray:
    """Of 1 minus each value."""

    def flipped(shares: Shares) -> Shares:
        return shares._replace(value=1 - shares.value, floor=1 - shares.ceiling, ceiling=1 - shares.floor)

    return Pair(flipped(pair.first), flipped(pair.second), pair.overlap).lowest_ratio(z)


def _furthest_from_one(groups: ComparedGroups, tail: float) -> Bounds:
    """The joint limits of every group that could be the furthest."""
    low, high = groups.shares.limits(tail / groups.size)
    at_least, at_most = np.maximum(low, 1 / high).max(0), np.maximum(1 / low, high)
    candidates = at_most >= at_least
    return np.where(candidates, low, np.inf).min(0), np.where(candidates, high, 0).max(0)


def _errors(groups: ComparedGroups, options: IntervalOptions, tail: float, stream: int) -> list[np.ndarray]:
    """For each class, (resamples, groups) errors that pass each of a group's limits with probability `tail`."""
    low, high = groups.shares.limits(tail)
    below, above, errors = (groups.value - low).T, (high - groups.value).T, []
    for index in range(len(below)):
        draws = groups.of_class(index).normal_draws(options.generator(stream), options.shape_of_draws(groups.size))
        errors.append(draws * np.where(draws > 0, below[index], above[index]) / normal_quantile(tail))
    return errors


def _deviation(groups: ComparedGroups, options: IntervalOptions, error: float) -> Bounds:
    """A deviation is a norm, so it errs by at most the deviation of the errors."""
    value = groups.value.std(0)
    margin = np.quantile([each.std(-1) for each in _errors(groups, options, error / 2, 0)], 1 - error, axis=1)
    highest = np.minimum(value + margin, (groups.shares.ceiling - groups.shares.floor).max(0) / 2)
    gap = _at_least(groups, error, Pair.lowest_difference, 0)
    lowest = np.maximum(value - margin, gap / np.sqrt(2 * groups.size))  # no smaller deviation has room for the gap
    return np.where(gap == 0, 0, lowest), highest


def _equity_scaled(
    comparison: Reduction,
    groups: ComparedGroups,
    everyone: ComparedGroups,
    context: Context,
    options: IntervalOptions,
    error: float,
) -> Bounds:
    """overall / (1 + spread). Like a deviation, the spread is a norm."""

    def spread(values: np.ndarray, overall: np.ndarray) -> np.ndarray:
        # A spread ignores a shift, and with the overall value at 1 the comparison is 1 / (1 + spread).
        return 1 / comparison(values - overall + 1, context._replace(pooled=lambda: np.ones(len(overall)))) - 1

    tail, value = error / 2, spread(groups.value.T, everyone.value.T)
    errors = map(spread, _errors(groups, options, tail, 0), _errors(everyone, options, tail, 1))
    margin = np.quantile(list(errors), 1 - error, axis=1)
    low, high = everyone.shares.limits(tail)
    return low[0] / (1 + value + margin), high[0] / (1 + (value - margin).clip(0))
