"""Groups' limits -> the limits of a comparison.

The pair of groups that is truly furthest apart is one fixed pair, so "at most this unfair" needs no correction for
their number. "At least this unfair" picks what looks worst, so it shares the error rate. It leaves equality exactly
when the test does: a group's distance from the mean of the others is never more than the gap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from torchfair._stats import comparison as comparisons
from torchfair._stats.comparison import Comparison, Context
from torchfair._stats.estimates import MAX_PAIRED_GROUPS
from torchfair._stats.groups import Groups
from torchfair._stats.limits import Pair, Shares, normal_quantile
from torchfair._stats.multiplicity import error_for_each
from torchfair._stats.results import IntervalOptions

Limits = tuple[float, float]


class Evidence(NamedTuple):
    """What is known of one statistic."""

    groups: Groups  # those that are compared
    everyone: Callable[[], Groups]
    context: Context
    options: IntervalOptions


def bounds(comparison: Comparison, evidence: Evidence, error: float) -> Limits:
    """Limits that miss the comparison's true value with probability `error`."""
    groups, tail = evidence.groups, error / 2
    z = normal_quantile(tail)
    match comparison:
        case comparisons.gap:
            return _at_least(groups, error, Pair.lowest_difference, 0), -_pairs(groups).lowest_difference(z).min()
        case comparisons.signed_difference:
            lowest = groups.pairs.lowest_difference(z)
            return lowest[1], -lowest[0]
        case comparisons.ratio:
            return _pairs(groups).lowest_ratio(z).min(), 1 / _at_least(groups, error, Pair.lowest_ratio, 1)
        case comparisons.signed_ratio:
            lowest = groups.pairs.lowest_ratio(z)
            return lowest[1], 1 / lowest[0]
        case comparisons.skewness:
            highest = 1 / _shortfalls(_pairs(groups)).lowest_ratio(z).min()
            return _at_least(groups, error, lambda pair, z: _shortfalls(pair).lowest_ratio(z), 1), highest
        case comparisons.worst | comparisons.best:
            alone, together = groups.shares.limits(tail), groups.shares.limits(tail / groups.size)
            if bool(evidence.context.higher_is_better) == (comparison is comparisons.worst):
                return alone[0].min(), together[1].min()
            return together[0].max(), alone[1].max()
        case comparisons.furthest:
            low, high = groups.shares.limits(tail / groups.size)
            return np.maximum(low, -high).max(initial=0), np.abs(groups.shares.limits(tail)).max()
        case comparisons.pooled:
            low, high = groups.shares.limits(tail)
            return low[0], high[0]
        case comparisons.std:
            return _deviation(evidence, error)
    return _equity_scaled(comparison, evidence, error)


def _at_least(groups: Groups, error: float, lowest: Callable[[Pair, float], np.ndarray], equal: float) -> float:
    """The lower limit of the largest difference or ratio between two groups, which is `equal` for a fair model."""
    z = groups.critical_z(error)
    shown = max(lowest(pair, z).max() for pair in (groups.against_others, groups.against_others.swapped()))
    if not shown > equal:
        return equal
    pairs = groups.size * (groups.size - 1) // 2
    return max(shown, lowest(_pairs(groups), normal_quantile(error_for_each(error, pairs) / 2)).max())


def _pairs(groups: Groups) -> Pair:
    """Of many groups, only those whose value or limit is an extreme, at the worst correlation that they could have."""
    if groups.size <= MAX_PAIRED_GROUPS:
        return groups.pairs
    ends = [end(z) for end in (groups.shares.lower, groups.shares.upper) for z in range(6)]
    extremes = np.unique([np.argmin(ends, 1), np.argmax(ends, 1)])
    first, second = (extremes[index] for index in np.nonzero(~np.eye(len(extremes), dtype=bool)))
    if len(extremes) == 1:  # all are alike
        first = second = extremes
    return Pair(groups.shares.take(first), groups.shares.take(second), np.full(len(first), -1.0))


def _shortfalls(pair: Pair) -> Pair:
    """Of 1 minus each value."""

    def flipped(shares: Shares) -> Shares:
        return shares._replace(value=1 - shares.value, floor=1 - shares.ceiling, ceiling=1 - shares.floor)

    return Pair(flipped(pair.first), flipped(pair.second), pair.overlap)


def _errors(groups: Groups, options: IntervalOptions, tail: float, stream: int) -> np.ndarray:
    """(resamples, groups) errors that pass each of a group's limits with probability `tail`."""
    draws = groups.normal_draws(options.generator(stream), options.shape_of_draws(groups.size))
    low, high = groups.shares.limits(tail)
    return draws * np.where(draws > 0, groups.value - low, high - groups.value) / normal_quantile(tail)


def _deviation(evidence: Evidence, error: float) -> Limits:
    """A deviation is a norm, so it errs by at most the deviation of the errors."""
    groups = evidence.groups
    value = groups.value.std()
    margin = np.quantile(_errors(groups, evidence.options, error / 2, 0).std(-1), 1 - error)
    highest = min(value + margin, (groups.shares.ceiling - groups.shares.floor).max() / 2)
    gap = _at_least(groups, error, Pair.lowest_difference, 0)
    if gap == 0:
        return 0, highest
    return max(value - margin, gap / np.sqrt(2 * groups.size)), highest  # no smaller deviation has room for the gap


def _equity_scaled(comparison: Comparison, evidence: Evidence, error: float) -> Limits:
    """overall / (1 + spread). Like a deviation, the spread is a norm."""

    def spread(values: np.ndarray, overall: np.ndarray) -> np.ndarray:
        # A spread ignores a shift, and with the overall value at 1 the comparison is 1 / (1 + spread).
        context = evidence.context._replace(pooled=lambda: np.ones(overall.shape[:-1]))
        return 1 / comparison(values - overall + 1, context) - 1

    groups, everyone, options, tail = evidence.groups, evidence.everyone(), evidence.options, error / 2
    value = spread(groups.value, everyone.value)
    margin = np.quantile(spread(_errors(groups, options, tail, 0), _errors(everyone, options, tail, 1)), 1 - error)
    low, high = everyone.shares.limits(tail)
    return low[0] / (1 + value + margin), high[0] / (1 + max(value - margin, 0))
