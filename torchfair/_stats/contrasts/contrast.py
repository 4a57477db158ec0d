"""Each group against its reference: which estimates a contrast rests on, and its interval and test."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from torchfair._stats.contrasts.strata import Levels, standardised, strata_of, strata_of_a_number
from torchfair._stats.estimates import MAX_PAIRED_GROUPS, Estimates
from torchfair._stats.intervals.limits import normal_quantile
from torchfair._stats.intervals.moderation import as_pair
from torchfair._stats.results import IntervalOptions
from torchfair._stats.statistic import Statistic, values_of
from torchfair._stats.variance.design import Design, Model
from torchfair._stats.variance.estimation import Estimation, FirstOrder, estimate


class Tests(NamedTuple):
    """NaN where a contrast has none."""

    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray


def tests(both: Estimates, confidence: float) -> Tests:
    """The first axis of `both` holds the groups, then their references."""
    usable, z = both.has_limits.all(0), normal_quantile((1 - confidence) / 2)
    pair = as_pair(both.take((slice(None), usable)))
    figures = np.array([pair.lowest_difference(z), pair.highest_difference(z), pair.p_value()])
    found = np.full((len(figures), *usable.shape), np.nan)
    found[:, usable] = np.where(np.isnan(figures).any(0), np.nan, figures)
    return Tests(*found)


def difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """0 where they differ only by rounding."""
    return np.where(np.abs(first - second) <= 1e-13 * np.abs(first), 0, first - second)


def crude(
    design: Design,
    statistic: Statistic,
    found: Estimation,
    groups: np.ndarray,
    within_groups: bool,
    options: IntervalOptions,
) -> Estimates:
    """`found`, in which a reference is a mean of groups, with their samples pooled where that is another thing.

    `groups` are those that have a contrast, from the largest down.
    """
    design = design.merged(statistic.columns)
    if design.partner is not None or (within_groups and statistic.compares_pairs) or _pools(design, statistic, found):
        return found.both
    both, groups = np.array(found.both), groups[:MAX_PAIRED_GROUPS]
    both[:, 1], averaged = np.nan, averaged_classes(design, found.both)
    for group in groups:
        alone = estimate(design.only(group), statistic, options, averaged=averaged, repeats=len(groups))
        both[:, :, group] = np.array(alone.both)[:, :, 0]
    return Estimates(*both)


def _pools(design: Design, statistic: Statistic, found: Estimation) -> bool:
    """Whether the weighted mean of the groups' values is that of their samples pooled, as it is for a mean."""
    merged = np.where(design.pool, 0, 1)
    for models, totals, values in zip(design.classes, found.totals, found.both.model_value[0].T, strict=False):
        if np.isnan(values).all():
            continue
        if totals is None or not totals.any() or statistic.compares_pairs:
            return False
        (pooled,) = values_of(models[0].grouped.regrouped(merged, 1), statistic)
        if not abs(np.nansum(totals * values) / totals.sum() - pooled) <= 1e-11 * np.nanmax(np.abs(values)):
            return False
        if np.ptp(values[totals > 0]) > 1e-3 * abs(pooled):  # unlike values leave no room for a coincidence
            return True
    return True


def adjusted(
    design: Design,
    statistic: Statistic,
    unadjusted: Estimates,
    columns: Sequence[Sequence[Levels]],
    groups: np.ndarray,
    within_groups: bool,
    options: IntervalOptions,
) -> Estimates:
    """Both sides of these groups' contrasts standardised to their joint mix of each class's `columns`."""
    within = design.codes if within_groups and statistic.compares_pairs and design.partner is None else None
    averaged = averaged_classes(design, unadjusted)
    both = np.full_like(np.array(unadjusted), np.nan)

    @lru_cache(len(columns))  # groups of about one size come together, and have the same strata
    def strata(index: int, each: int) -> np.ndarray:
        return strata_of(columns[index], each)

    for position, group in enumerate(groups):
        if position and design.partner is not None and design.partner[groups[0]] == group:
            both[:, :, group] = both[:, ::-1, groups[0]]
            continue
        pair, patients = design.only(group), 2 * np.nan_to_num(unadjusted.patients[:, group]).min(0)

        def expand(index: int, model: Model, pair: Design = pair, patients: np.ndarray = patients) -> FirstOrder:
            each = strata_of_a_number(columns[index], patients[index])
            return standardised(pair, statistic, model, strata(index, each), within)

        both[:, :, group] = np.array(estimate(pair, statistic, options, expand=expand, averaged=averaged).both)[:, :, 0]
    return Estimates(*both)


def averaged_classes(design: Design, both: Estimates) -> np.ndarray:
    """A mask of those in which any group has a value."""
    return ~np.isnan(both.model_value[0, :, : len(design.classes)]).all(0)
