"""Group values -> one number. Each metric is a `Definition`: statistics, and how their groups are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from torchfair._stats.statistic import Statistic


class Context(NamedTuple):
    """What a comparison may need beside the groups' values."""

    pooled: Callable[[], Any]  # the statistic on all the attribute's samples
    higher_is_better: bool | None
    settings: Any


Reduction = Callable[[np.ndarray, Context], np.ndarray]
"""Reduces the last axis, which runs over groups. NaN or infinity where a denominator is zero."""


def gap(values: np.ndarray, context: Context) -> np.ndarray:
    return values.max(-1) - values.min(-1)


def ratio(values: np.ndarray, context: Context) -> np.ndarray:
    lowest = values.min(-1)
    return np.where(lowest < 0, np.nan, lowest / values.max(-1))


def worst(values: np.ndarray, context: Context) -> np.ndarray:
    if context.higher_is_better:
        return values.min(-1)
    return values.max(-1)


def best(values: np.ndarray, context: Context) -> np.ndarray:
    if context.higher_is_better:
        return values.max(-1)
    return values.min(-1)


def furthest(values: np.ndarray, context: Context) -> np.ndarray:
    """The worst of a signed error, without its sign."""
    return np.abs(values).max(-1)


def furthest_from_one(values: np.ndarray, context: Context) -> np.ndarray:
    """The worst of a ratio that should be 1. A half is as far from it as 2."""
    low, high = values.min(-1), values.max(-1)
    return np.where(low * high < 1, low, high)


def std(values: np.ndarray, context: Context) -> np.ndarray:
    return values.std(-1)


def skewness(values: np.ndarray, context: Context) -> np.ndarray:
    return (1 - values.min(-1)) / (1 - values.max(-1))


def pooled(values: np.ndarray, context: Context) -> np.ndarray:
    return np.asarray(context.pooled())


def equity_scaled(values: np.ndarray, context: Context) -> np.ndarray:
    overall = pooled(values, context)
    return overall / (1 + np.abs(values - overall[..., None]).sum(-1))


def equity_scaled_dice(values: np.ndarray, context: Context) -> np.ndarray:
    if context.settings.variant == "fairseg":
        return equity_scaled(values, context)
    return pooled(values, context) / (1 + std(values, context))


def signed_difference(values: np.ndarray, context: Context) -> np.ndarray:
    """Everyone else minus the privileged."""
    return values[..., 1] - values[..., 0]


def signed_ratio(values: np.ndarray, context: Context) -> np.ndarray:
    """Everyone else over the privileged."""
    epsilon = getattr(context.settings, "epsilon", None) or 0.0
    return values[..., 1] / np.where(values[..., 0] == 0, epsilon, values[..., 0])


def mean_of(parts: np.ndarray) -> np.ndarray:
    return parts.sum(0) / len(parts)


def largest_of(parts: np.ndarray) -> np.ndarray:
    return parts.max(0)


def one_minus_mean_of(parts: np.ndarray) -> np.ndarray:
    return 1 - parts.mean(0)


def over_classes(sizes: Any, average: str | None, higher_is_better: bool | None) -> np.ndarray:
    """One value for all classes, which run along the first axis: the worst, or else the mean."""
    if average != "worst":
        return np.mean(sizes, 0)
    if higher_is_better:
        return np.min(sizes, 0)
    return np.max(sizes, 0)


@dataclass(frozen=True)
class Definition:
    """A metric: statistics, and how their groups are compared."""

    name: str
    title: str
    statistics: tuple[Statistic, ...]
    comparison: Reduction
    higher_is_better: bool | None
    signed: Reduction | None = None  # takes over with `privileged`
    combine: Callable[[np.ndarray], np.ndarray] = mean_of  # reduces the first axis, which runs over `statistics`
    splits_by_privilege: bool = False  # it has no sign, but still compares the privileged with everyone else

    def __hash__(self) -> int:
        return hash(self.name)

    @cached_property
    def columns(self) -> set[str]:
        """Those of the samples that it reads."""
        return {column for statistic in self.statistics for column in statistic.columns}

    @cached_property
    def per_class(self) -> bool:
        """False where it judges all of a classifier's classes at once."""
        return all(statistic.per_class for statistic in self.statistics)

    @property
    def needs_labels(self) -> bool:
        return any(statistic.needs_labels for statistic in self.statistics)

    def to_estimate(self, comparison: Reduction) -> list[Statistic]:
        """A rate and its complement have the same gap, so one estimate serves both."""
        if comparison is gap:
            return [statistic.complement or statistic for statistic in self.statistics]
        return list(self.statistics)

    def size_of(self, signed_parts: np.ndarray) -> np.ndarray:
        """A signed result without its direction, so that opposite differences cannot cancel."""
        if self.signed is signed_ratio:
            return self.combine(np.minimum(signed_parts, 1 / signed_parts))
        return self.combine(np.abs(signed_parts))


def disparity(statistic: Statistic, comparison: str, name: str | None = None, title: str | None = None) -> Definition:
    """The metric that compares one statistic by "gap", "ratio", "worst" or "std"."""
    statistics, title = (statistic,), title or statistic.title
    if comparison == "gap":
        return Definition(name or f"{statistic.name}_gap", f"{title} gap", statistics, gap, False)
    if comparison == "ratio":
        return Definition(name or f"{statistic.name}_ratio", f"{title} ratio", statistics, ratio, True)
    if comparison == "std":
        return Definition(name or f"{statistic.name}_std", f"{title} deviation", statistics, std, False)
    if comparison != "worst":
        raise ValueError(f"comparison must be 'gap', 'ratio', 'worst' or 'std', but it is {comparison!r}.")
    name = name or f"worst_group_{statistic.name}"
    if statistic.best_at_zero:
        return Definition(name, f"worst group's {title}, without its sign", statistics, furthest, False)
    if statistic.ideal == 1:
        return Definition(name, f"worst group's {title}", statistics, furthest_from_one, None)
    if statistic.higher_is_better is None:
        raise ValueError("'worst' must know which way is worse. Pass higher_is_better=True or False.")
    return Definition(name, f"worst group's {title}", statistics, worst, statistic.higher_is_better)


def pooled_value(statistic: Statistic) -> Definition:
    """The statistic on all groups together."""
    return Definition(statistic.name, statistic.title, (statistic,), pooled, statistic.higher_is_better)
