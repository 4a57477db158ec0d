"""An evaluation -> intervals: which groups take part, and how statistics and classes are put together."""

from dataclasses import fields
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._errors import listed
from torchfair._stats.bootstrap import NOT_RESAMPLED
from torchfair._stats.bounds import Evidence, bounds
from torchfair._stats.comparison import Definition, over_classes, pooled, signed_ratio, skewness
from torchfair._stats.evaluation import Evaluation, Result, what_is_compared
from torchfair._stats.groups import Groups
from torchfair._stats.results import GroupIntervals, Interval, IntervalOptions, NoIntervalError
from torchfair._stats.samples import Grouped, Samples
from torchfair._stats.statistic import Statistic

_CHANCE_SAYS_NOTHING = (
    "some groups are so small that a fair model would show a value like this, so the p-value rests on the other "
    "groups and a chance level would mislead; contrasts() says which differ, and min_group_size leaves small groups out"
)

# A report asks for several metrics of one statistic. An entry goes when its evaluation does.
_GROUPS: WeakKeyDictionary[Grouped, dict[tuple[Statistic, int, int], Groups]] = WeakKeyDictionary()


def metric_interval(
    evaluation: Evaluation,
    definition: Definition,
    attribute: Attribute | None,
    average: str | None,
    options: IntervalOptions,
) -> Interval:
    """The interval of `evaluation.measure(definition, attribute, average).value`."""
    result = evaluation.measure(definition, attribute, average)
    if attribute is None:
        return Interval(result.value, reason=result.reason)
    if evaluation.cohort.whole is not None:
        return class_interval(evaluation, definition, evaluation.cohort.whole, attribute, options)
    classes = evaluation.cohort.classes
    if average is None:
        return _stacked(
            {name: class_interval(evaluation, definition, classes[name], attribute, options) for name in classes}
        )
    parts = [_Part(evaluation, definition, samples, attribute, options) for samples in classes.values()]
    return _interval(result, [part for part in parts if part.result.reason is None], average)


def class_interval(
    evaluation: Evaluation,
    definition: Definition,
    samples: Samples,
    attribute: Attribute,
    options: IntervalOptions,
    with_test: bool = True,
) -> Interval:
    """The interval of `evaluation.compare(definition, samples, attribute).value`: one class or organ, or the whole."""
    part = _Part(evaluation, definition, samples, attribute, options)
    return _interval(part.result, [part], None, with_test)


def group_intervals(
    evaluation: Evaluation,
    statistic: Statistic,
    samples: Samples,
    attribute: Attribute | None,
    options: IntervalOptions,
) -> GroupIntervals:
    """Each group's statistic on its own, with no correction for their number. Without an attribute, all as one."""
    grouped = evaluation.grouped(samples, attribute)
    low, high = np.full((2, grouped.size), np.nan)
    known = ~np.isnan(evaluation.values(statistic, grouped))
    reason = statistic.no_interval or NOT_RESAMPLED
    if known.any() and (own := statistic.limits(grouped, options.confidence)):
        low, high = own
    elif known.any():
        try:
            with np.errstate(all="ignore"):
                groups = _groups(statistic, grouped, options)
                usable = known & ~np.isnan(groups.estimates.variance)
                low[usable], high[usable] = groups.take(usable).shares.limits((1 - options.confidence) / 2)
        except NoIntervalError as error:
            reason = str(error)

    if attribute is None:
        lacks = {0: evaluation.unavailable(statistic, samples) or statistic.undefined_when}
    else:
        lacks = evaluation.left_out(statistic, samples, attribute)
    reasons: list[str | None] = [None] * grouped.size
    for index in np.flatnonzero(known & np.isnan(low)).tolist():
        reasons[index] = reason
    for index in np.flatnonzero(~known).tolist():
        reasons[index] = lacks[index]
    return GroupIntervals(low, high, reasons)


def _groups(statistic: Statistic, grouped: Grouped, options: IntervalOptions) -> Groups:
    known, key = _GROUPS.setdefault(grouped, {}), (statistic, options.resamples, options.seed)
    if key not in known:
        known[key] = Groups.of(statistic, grouped, options)
    return known[key]


class _Part:
    """A metric on one class, or on the whole."""

    def __init__(
        self,
        evaluation: Evaluation,
        definition: Definition,
        samples: Samples,
        attribute: Attribute,
        options: IntervalOptions,
    ) -> None:
        self.evaluation, self.definition, self.samples, self.options = evaluation, definition, samples, options
        self.result = evaluation.compare(definition, samples, attribute)
        self.comparison, self.attribute, self.signed = what_is_compared(definition, attribute)

    @cached_property
    def evidence(self) -> list[Evidence]:
        return [self._evidence(statistic) for statistic in self.definition.statistics]

    def _evidence(self, statistic: Statistic) -> Evidence:
        evaluation, samples, attribute = self.evaluation, self.samples, self.attribute

        def everyone() -> Groups:
            return _groups(statistic, evaluation.grouped(samples, attribute, pool=True), self.options)

        context = evaluation.context(statistic, samples, attribute)
        if self.comparison is pooled:
            return Evidence(everyone(), everyone, context, self.options)
        groups = _groups(statistic, evaluation.grouped(samples, attribute), self.options)
        compared = evaluation.compared(statistic, samples, attribute)
        if lacking := np.flatnonzero(compared & np.isnan(groups.estimates.variance)).tolist():
            names = listed(attribute.groups[index] for index in lacking)
            raise NoIntervalError(f"{names}: {NOT_RESAMPLED}; min_group_size leaves small groups out")
        return Evidence(groups.take(compared), everyone, context, self.options)

    def _bounds(self, error: float) -> np.ndarray:
        """(statistics, 2)."""
        return np.array([bounds(self.comparison, evidence, error) for evidence in self.evidence])

    def signed_bounds(self, error: float) -> np.ndarray:
        limits = self._bounds(error)
        if len(limits) == 1 or self.samples.subjects is not None:
            return self.definition.combine(limits)
        # The rates of the two labels are independent, so their margins add as standard errors do.
        values = np.array([[self.comparison(each.groups.value, each.context)] for each in self.evidence])
        return self.result.value + np.array([-1, 1]) * np.hypot(*(limits - values)) / 2

    def size_bounds(self, error: float) -> np.ndarray:
        limits = self._unsigned(self._bounds(error))
        if len(limits) > 1:  # these are gaps, and either could seem to exceed 0
            limits[:, 0] = self._unsigned(self._bounds(error / len(limits)))[:, 0]
        return np.sort(self.definition.combine(limits))

    def _unsigned(self, limits: np.ndarray) -> np.ndarray:
        if not self.signed:
            return limits
        if self.comparison is signed_ratio:
            candidates = np.column_stack([limits, np.clip(1.0, *limits.T)])
            sizes = np.minimum(candidates, 1 / candidates)
        else:
            sizes = np.abs(np.column_stack([limits, np.clip(0.0, *limits.T)]))
        return np.column_stack([sizes.min(1), sizes.max(1)])

    def p_value(self) -> float:
        """It shares the error rate among the statistics as `size_bounds` does, so that the two agree."""
        if self.comparison is pooled:
            raise NoIntervalError(
                f"the {self.definition.title} compares no groups, so it has no p-value or chance level"
            )
        for statistic, evidence in zip(self.definition.statistics, self.evidence, strict=True):
            if evidence.groups.estimates.patients.min() < statistic.biased_below:
                raise NoIntervalError(
                    f"{too_few_for(statistic)}, so it has no p-value or chance level; min_group_size leaves small "
                    "groups out"
                )
        return len(self.evidence) * min(evidence.groups.p_value for evidence in self.evidence)

    def fair_sizes(self) -> np.ndarray:
        """The metric without its direction, in each of `resamples` fair models."""
        parts = []
        for position, (groups, _, context, options) in enumerate(self.evidence):
            generator = options.generator(2, getattr(self.samples, "index", 0), position)
            values, overall = groups.fair_draws(generator, options.shape_of_draws(groups.size))
            parts.append(self.comparison(values, context._replace(pooled=overall.copy)))
        if self.signed:
            return self.definition.size_of(np.array(parts))
        return self.definition.combine(np.array(parts))


def too_few_for(statistic: Statistic) -> str:
    return (
        f"the {statistic.title} is biased in a group where it rests on fewer than {statistic.biased_below} "
        "independent samples"
    )


def _interval(result: Result, parts: list[_Part], average: str | None, with_test: bool = True) -> Interval:
    """Of one part, or with `average`, of the sizes of several."""
    if result.reason is not None:
        return Interval(result.value, reason=result.reason)
    found: dict[str, Any] = {}
    try:
        with np.errstate(all="ignore"):
            found |= _limits(result, parts, average)
            if with_test:
                found["p_value"] = _p_value(parts)
                found["chance"] = _chance(result, parts, average, found["p_value"])
    except NoIntervalError as lack:
        found["reason"] = str(lack)
    return Interval(result.value, **found)


def _limits(result: Result, parts: list[_Part], average: str | None) -> dict[str, float]:
    first = parts[0]
    error, higher_is_better = 1 - first.options.confidence, first.definition.higher_is_better
    limits = over_classes([part.size_bounds(error) for part in parts], average, higher_is_better)
    if len(parts) > 1:  # any class could seem unfair, so they share the error rate on that side
        side = int(bool(higher_is_better))
        shared = [part.size_bounds(error / len(parts))[side] for part in parts]
        limits[side] = over_classes(shared, average, higher_is_better)
    size_low, size_high = _around(result.size, limits)
    if first.signed and average is None:
        limits = first.signed_bounds(error)
    low, high = _around(result.value, limits)
    return {"low": low, "high": high, "size_low": size_low, "size_high": size_high}


def _p_value(parts: list[_Part]) -> float:
    smallest = 1 / (parts[0].options.resamples + 1)
    return float(np.clip(len(parts) * min(part.p_value() for part in parts), smallest, 1))


def _chance(result: Result, parts: list[_Part], average: str | None, p_value: float) -> float:
    first = parts[0]
    sizes = np.nan_to_num([part.fair_sizes() for part in parts], nan=1.0, posinf=np.inf)  # 0 / 0: the groups are equal
    draws = over_classes(sizes, average, first.definition.higher_is_better)
    chance = float(draws.mean())
    if first.comparison is skewness:  # it divides by a number near 0, so it may have no mean
        chance = float(np.median(draws))
    if p_value < 1 - first.options.confidence and _is_no_worse(result.size, chance, first.definition):
        raise NoIntervalError(_CHANCE_SAYS_NOTHING)
    return chance


def _is_no_worse(size: float, chance: float, definition: Definition) -> bool:
    if definition.higher_is_better:
        return size >= chance
    return size <= chance


def _around(value: float, limits: np.ndarray) -> tuple[float, float]:
    return float(min(limits[0], value)), float(max(limits[1], value))


def _stacked(by_class: dict[str, Interval]) -> Interval:
    reasons = [f"class {name!r}: {each.reason}" for name, each in by_class.items() if each.reason]
    names = [field.name for field in fields(Interval) if field.name != "reason"]
    numbers = {name: np.array([getattr(each, name) for each in by_class.values()]) for name in names}
    return Interval(reason="; ".join(reasons) or None, **numbers)
