"""Each group against its reference: the difference, its interval and its test."""

from collections.abc import Sequence

import numpy as np

from torchfair._stats.bootstrap import from_resamples
from torchfair._stats.estimates import MAX_PAIRED_GROUPS, Estimates, as_shares, overlap
from torchfair._stats.limits import Pair, normal_quantile, p_values
from torchfair._stats.results import IntervalOptions, NoIntervalError
from torchfair._stats.sides import Figures, Layout
from torchfair._stats.statistic import Statistic
from torchfair._stats.tally import can_tally, tallied

TEST_COLUMNS = ("low", "high", "value_low", "value_high", "p_value", "z")


def figures_of(
    layout: Layout, groups: np.ndarray, statistics: Sequence[Statistic], options: IntervalOptions
) -> list[Figures]:
    """For each statistic, the figures of these groups of the layout, which are listed from the largest down."""
    counted = [each for each in statistics if can_tally(layout.study, each.columns)]
    others = [each for each in statistics if each not in counted]
    found = dict(zip(others, _figures_of(layout, groups, others, options), strict=True))
    if counted:
        small = tallied(layout, sorted({column for each in counted for column in each.columns}))
        found |= zip(counted, _figures_of(small, groups, counted, options), strict=True)
    return [found[each] for each in statistics]


def _figures_of(
    layout: Layout, groups: np.ndarray, statistics: Sequence[Statistic], options: IntervalOptions
) -> list[Figures]:
    if len(groups) == 2 and layout.pool[groups].all():
        return [_both_ways(figures) for figures in _figures_of(layout, groups[:1], statistics, options)]
    several_in_reference = layout.pool.sum() - layout.pool[groups[0]] > 1
    can_be_pooled = not (several_in_reference and any(map(layout.averages, statistics)))
    if (len(groups) == 1 and can_be_pooled) or any(part.strata is not None for part in layout.study.parts):
        each = [_alone(layout.only(group), statistics, options, len(groups)) for group in groups]
        return [_joined(of_statistic) for of_statistic in zip(*each, strict=True)]

    found = [{name: field[..., groups] for name, field in layout.figures(each).items()} for each in statistics]
    for position, group in enumerate(groups):
        pending = [index for index, each in enumerate(statistics) if _is_pending(each, found[index], position)]
        if not pending:
            continue
        exact = _alone(layout.only(group), [statistics[index] for index in pending], options, len(groups))
        for index, figures in zip(pending, exact, strict=True):
            for name, field in figures.items():
                found[index][name][..., position] = field[..., 0]
    return found


def _joined(each: Sequence[Figures]) -> Figures:
    return {name: np.concatenate([figures[name] for figures in each], -1) for name in each[0]}


def _both_ways(figures: Figures) -> Figures:
    """Of two groups, each is the other's reference."""
    return {name: np.concatenate([field, field[::-1]], -1) for name, field in figures.items()}


def _is_pending(statistic: Statistic, figures: Figures, position: int) -> bool:
    """Whether a group needs a layout of its own."""
    if statistic.no_interval:
        return False
    if not figures["has_influence"][..., position].all():
        return position < MAX_PAIRED_GROUPS
    return bool(figures["rough"][..., position].any())


def _alone(pair: Layout, statistics: Sequence[Statistic], options: IntervalOptions, repeats: int) -> list[Figures]:
    """The figures of one group, with its reference as a group of its own."""
    found = []
    for statistic in statistics:
        figures = {name: field[..., :1] for name, field in pair.figures(statistic).items()}
        if not statistic.no_interval:
            _resample(figures, pair, statistic, options, repeats)
        found.append(figures)
    return found


def _resample(figures: Figures, pair: Layout, statistic: Statistic, options: IntervalOptions, repeats: int) -> None:
    """Fill in the precision of plain contrasts that lack an influence function."""
    for index, part in enumerate(pair.study.parts):
        if figures["has_influence"][0, index, 0] or part.strata is not None or len(part.models) > 1:
            continue
        value = figures["value"][:, index, 0]
        if np.isnan(value).any():
            continue
        try:
            estimates, covariance = from_resamples(
                statistic, pair.grouped(part, part.models[0]), value, options, repeats
            )
        except NoIntervalError:
            continue
        for name, field in estimates._asdict().items():
            figures[name][:, index, 0] = field
        figures["has_influence"][:, index, 0] = not np.isnan(estimates.variance).any()
        if covariance is not None:
            figures["covariance"][:, index, 0] = covariance[0, 1]


def tests(figures: Figures, confidence: float) -> dict[str, np.ndarray]:
    """Each contrast's interval and test, and the interval of the group's own value. NaN where there is none."""
    usable = ~np.isnan(figures["value"]) & (figures["floor"] < figures["ceiling"]) & (figures["has_influence"] == 1)
    usable = usable.all(0)
    both = Estimates(*(figures[name][:, usable] for name in Estimates._fields))
    shares, tail = as_shares(both), (1 - confidence) / 2
    cancelled = 2 * figures["covariance"][0, usable]
    pair = Pair(shares.take(0), shares.take(1), overlap(cancelled, both.take(0), both.take(1)))
    z, critical = pair.z_score(), normal_quantile(tail)
    limits = pair.lowest_difference(critical), pair.highest_difference(critical), *pair.first.limits(tail)
    found = np.full((len(TEST_COLUMNS), *usable.shape), np.nan)
    found[:, usable] = np.where(np.isnan(limits).any(0), np.nan, [*limits, p_values(z), z])
    return dict(zip(TEST_COLUMNS, found, strict=True))


def difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """0 where they differ only by rounding."""
    return np.where(np.abs(first - second) <= 1e-13 * np.abs(first), 0, first - second)
