"""Groups' limits -> the limits of a comparison.

The pair of groups that is truly furthest apart is one fixed pair, so "at most this unfair" needs no correction for
their number. "At least this unfair" picks the pair that looks worst, so it shares the error rate among all of them.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from torchfair._core import comparison as comparisons
from torchfair._core.comparison import Comparison, Context
from torchfair._uncertainty.estimates import MAX_PAIRED_GROUPS, Estimates, Scale, lowest_ratio, normal_quantile
from torchfair._uncertainty.results import IntervalOptions


class Evidence(NamedTuple):
    """What is known of one statistic."""

    groups: Estimates  # those that are compared
    everyone: Callable[[], Estimates]
    context: Context
    plan: IntervalOptions


def bounds(comparison: Comparison, evidence: Evidence, error: float) -> tuple[float, float]:
    """Limits that miss the comparison's true value with probability `error`."""
    groups, tail = evidence.groups, error / 2
    size = len(groups.value)
    shared = tail / (max(size * (size - 1) // 2, 1) if size <= MAX_PAIRED_GROUPS else size)  # among pairs, or groups
    match comparison:
        case comparisons.gap:
            return max(_differences(groups, shared).max(), 0), -_differences(groups, tail).min()
        case comparisons.signed_difference:
            lowest = _differences(groups, tail)
            return lowest[1, 0], -lowest[0, 1]
        case comparisons.ratio:
            return _ratios(groups, tail).min(), 1 / max(_ratios(groups, shared).max(), 1)
        case comparisons.signed_ratio:
            lowest = _ratios(groups, tail)
            return lowest[1, 0], 1 / lowest[0, 1]
        case comparisons.skewness:
            shortfalls = replace(groups, value=1 - groups.value, scale=Scale(unseen=groups.scale.unseen))
            return max(_ratios(shortfalls, shared).max(), 1), 1 / _ratios(shortfalls, tail).min()
        case comparisons.worst | comparisons.best:
            if bool(evidence.context.higher_is_better) == (comparison is comparisons.worst):
                return groups.limits(tail)[0].min(), groups.limits(tail / size)[1].min()
            return groups.limits(tail / size)[0].max(), groups.limits(tail)[1].max()
        case comparisons.pooled:
            low, high = groups.limits(tail)
            return low[0], high[0]
        case comparisons.std:
            value, margin = groups.value.std(), np.quantile(_errors(groups, evidence.plan, tail, 0).std(-1), 1 - error)
            return max(value - margin, 0), min(value + margin, groups.scale.width / 2)
    return _equity_scaled(comparison, evidence, error)


def _pairs(groups: Estimates, tail: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Broadcast over pairs: the first's value and margin below, the second's value and margin above, correlation."""
    value, (below, above), correlation = groups.value, groups.margins(tail), groups.correlation()
    if len(value) <= MAX_PAIRED_GROUPS:
        return value[:, None], below[:, None], value, above, np.zeros(()) if correlation is None else correlation
    # At a correlation of -1, the worst case, margins add up, so only the groups with extreme limits can matter.
    first, second = ([limits.argmin(), limits.argmax()] for limits in (value - below, value + above))
    return value[first, None], below[first, None], value[second], above[second], -np.ones(())


def _without_diagonal(pairs: np.ndarray, groups: Estimates) -> np.ndarray:
    """A group is not compared with itself: its cell repeats another pair's."""
    if len(pairs) == len(groups.value):
        np.fill_diagonal(pairs, pairs[0, 1])
    return pairs


def _differences(groups: Estimates, tail: float) -> np.ndarray:
    """The lower limit of row minus column. Margins add as standard errors do, as in Newcombe's interval."""
    first, below, second, above, correlation = _pairs(groups, tail)
    margin = np.sqrt(below**2 + above**2 - 2 * correlation * below * above)
    return _without_diagonal(first - second - margin, groups)


def _ratios(groups: Estimates, tail: float) -> np.ndarray:
    """The lower limit of row over column."""
    return _without_diagonal(lowest_ratio(*_pairs(groups, tail)), groups)


def _errors(groups: Estimates, plan: IntervalOptions, tail: float, stream: int) -> np.ndarray:
    """(resamples, groups) errors that pass each of a group's margins with probability `tail`."""
    draws = groups.normal_draws(plan.generator(stream), plan.shape_of_draws(len(groups.value)))
    below, above = groups.margins(tail)
    return draws * np.where(draws > 0, below, above) / normal_quantile(tail)


def _equity_scaled(comparison: Comparison, evidence: Evidence, error: float) -> tuple[float, float]:
    """overall / (1 + spread). Like a deviation, the spread is a norm: it errs by at most the spread of the errors."""

    def spread(values: np.ndarray, overall: np.ndarray) -> np.ndarray:
        # A spread ignores a shift, and with the overall value at 1 the comparison is 1 / (1 + spread).
        context = evidence.context._replace(pooled=lambda: np.ones(overall.shape[:-1]))
        return 1 / comparison(values - overall + 1, context) - 1

    groups, everyone, plan, tail = evidence.groups, evidence.everyone(), evidence.plan, error / 2
    value = spread(groups.value, everyone.value)
    margin = np.quantile(spread(_errors(groups, plan, tail, 0), _errors(everyone, plan, tail, 1)), 1 - error)
    low, high = everyone.limits(tail)
    return low[0] / (1 + value + margin), high[0] / (1 + max(value - margin, 0))
