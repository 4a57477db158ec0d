"""A metric's interval, test and chance level: which groups take part, and how statistics and classes combine."""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property, partial
from typing import Any, final

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._errors import listed
from torchfair._stats.comparison import (
    Context,
    Definition,
    equity_scaled,
    equity_scaled_dice,
    over_classes,
    pooled,
    signed_ratio,
    skewness,
)
from torchfair._stats.evaluation import Evaluation, Result, as_one_group, once, what_is_compared
from torchfair._stats.intervals.bounds import bounds
from torchfair._stats.intervals.compared_groups import ComparedGroups
from torchfair._stats.results import Interval, IntervalOptions, NoIntervalError
from torchfair._stats.samples import Samples
from torchfair._stats.statistic import Statistic
from torchfair._stats.variance.bootstrap import NOT_RESAMPLED
from torchfair._stats.variance.estimation import Estimation, estimation_of

_CHANCE_SAYS_NOTHING = (
    "some groups are so small that a fair model would show a value like this, so the p-value rests on the other "
    "groups and a chance level would mislead; contrasts() says which differ, and min_group_size leaves small groups out"
)


def metric_interval(
    evaluation: Evaluation,
    definition: Definition,
    attribute: Attribute | None,
    average: str | None,
    options: IntervalOptions,
    with_test: bool = True,
) -> Interval:
    """The interval of `evaluation.measure(definition, attribute, average).value`."""
    result = evaluation.measure(definition, attribute, average)
    if attribute is None:
        return Interval(result.value, reason=result.reason)
    if (whole := evaluation.whole_of(definition)) is not None:
        metric = _intervals_of(evaluation, definition, (whole,), attribute, options)
        return metric.interval(result, [0], None, with_test)
    if average is None:
        return _stacked(class_intervals(evaluation, definition, attribute, options, with_test))
    metric = _intervals_of(evaluation, definition, tuple(evaluation.cohort.classes.values()), attribute, options)
    return metric.interval(result, metric.defined, average, with_test)


def class_intervals(
    evaluation: Evaluation, definition: Definition, attribute: Attribute, options: IntervalOptions, with_test: bool
) -> dict[str, Interval]:
    """The interval of `evaluation.compare(definition, samples, attribute).value` for each class."""
    classes = evaluation.cohort.classes
    metric = _intervals_of(evaluation, definition, tuple(classes.values()), attribute, options)
    return {name: metric.interval(metric.results[k], [k], None, with_test) for k, name in enumerate(classes)}


def too_few_for(statistic: Statistic) -> str:
    return (
        f"the {statistic.title} is biased in a group where it rests on fewer than {statistic.biased_below} "
        "independent samples"
    )


@final
class _MetricIntervals:
    """A metric on each of some classes. Those that compare the same groups are worked out together."""

    def __init__(
        self,
        evaluation: Evaluation,
        definition: Definition,
        classes: tuple[Samples, ...],
        attribute: Attribute,
        options: IntervalOptions,
    ) -> None:
        self.definition, self.options, self.classes = definition, options, classes
        self.results = [evaluation.compare(definition, samples, attribute) for samples in classes]
        self.defined = [index for index, result in enumerate(self.results) if result.reason is None]
        self.comparison, between, self.signed = what_is_compared(definition, attribute)
        self._contexts = [Context(tuple, each.higher_is_better, evaluation.settings) for each in definition.statistics]
        self._limits: dict[float, np.ndarray] = {}
        self._reasons: dict[int, str] = {}
        self._groups: list[tuple[list[int], list[ComparedGroups]]] = []  # classes, and their groups in each statistic
        self._everyone: list[Estimation] = []
        if not self.defined:
            return

        statistics = definition.to_estimate(self.comparison)

        def of_each_statistic(groups: Attribute | None) -> list[Estimation]:
            return [estimation_of(evaluation, each, classes, groups, options) for each in statistics]

        if self.comparison in (pooled, equity_scaled, equity_scaled_dice):
            self._everyone = of_each_statistic(as_one_group(evaluation, between))
        found = self._everyone if self.comparison is pooled else of_each_statistic(between)
        alike: dict[bytes, list[int]] = {}
        compared = np.array([~np.isnan(each.both.value[0]) for each in found])
        has_limits = np.array([each.both.has_limits[0] for each in found])
        for index in self.defined:
            lacking = compared[..., index] & ~has_limits[..., index]
            if lacking.any():
                position = int(lacking.any(1).argmax())
                self._reasons[index] = _why_no_limits(found[position].reason, between, lacking[position])
            else:
                alike.setdefault(compared[..., index].tobytes(), []).append(index)
        for members in alike.values():
            self._groups.append((members, [_groups(evaluation, each, tuple(members)) for each in found]))

    def interval(self, result: Result, classes: list[int], average: str | None, with_test: bool) -> Interval:
        """Of one class, or with `average`, of the sizes of several."""
        reason = result.reason or next((self._reasons[index] for index in classes if index in self._reasons), None)
        if reason is not None:
            return Interval(result.value, reason=reason)
        found: dict[str, Any] = {}
        try:
            with np.errstate(all="ignore"):
                found |= self._ends(result, classes, average)
                if with_test:
                    found["p_value"] = self._p_value(classes)
                    found["chance"] = self._chance(result, classes, average, found["p_value"])
        except NoIntervalError as lack:
            found["reason"] = str(lack)
        return Interval(result.value, **found)

    def _ends(self, result: Result, classes: list[int], average: str | None) -> dict[str, float]:
        error, higher_is_better = 1 - self.options.confidence, self.definition.higher_is_better
        limits = over_classes(self._size_bounds(error, classes).T, average, higher_is_better)
        if len(classes) > 1:  # any class could seem unfair, so they share the error rate at that end
            end = int(bool(higher_is_better))
            shared = self._size_bounds(error / len(classes), classes)[end]
            limits[end] = over_classes(shared, average, higher_is_better)
        size_low, size_high = _around(result.size, limits)
        if self.signed and average is None:
            limits = self._signed_bounds(error, classes[0])
        low, high = _around(result.value, limits)
        return {"low": low, "high": high, "size_low": size_low, "size_high": size_high}

    def _bounds(self, error: float) -> np.ndarray:
        """(statistics, 2, classes)."""
        if error not in self._limits:
            limits = np.full((len(self._contexts), 2, len(self.classes)), np.nan)
            for members, of_statistics in self._groups:
                for position, (groups, context) in enumerate(zip(of_statistics, self._contexts, strict=True)):
                    everyone = partial(self._all_as_one, position, members)
                    found = bounds(self.comparison, groups, everyone, context, self.options, error)
                    limits[position][:, members] = found
            self._limits[error] = limits
        return self._limits[error]

    def _all_as_one(self, position: int, classes: list[int]) -> ComparedGroups:
        return ComparedGroups.of(self._everyone[position], classes)

    def _signed_bounds(self, error: float, index: int) -> np.ndarray:
        limits = self._bounds(error)[..., index]
        if len(limits) == 1 or self.classes[index].subjects is not None:
            return self.definition.combine(limits)
        # The rates of the two labels are independent, so their margins add as standard errors do.
        each = zip(self._of_class(index), self._contexts, strict=True)
        values = np.array([[self.comparison(groups.value, context)] for groups, context in each])
        return self.results[index].value + np.array([-1, 1]) * np.hypot(*(limits - values)) / 2

    def _size_bounds(self, error: float, classes: list[int]) -> np.ndarray:
        """(2, classes)."""
        limits = self._unsigned(self._bounds(error)[..., classes])
        if len(limits) > 1:  # these are gaps, and either could seem to exceed 0
            limits[:, 0] = self._unsigned(self._bounds(error / len(limits))[..., classes])[:, 0]
        return np.sort(self.definition.combine(limits), 0)

    def _unsigned(self, limits: np.ndarray) -> np.ndarray:
        if not self.signed:
            return limits
        low, high = limits[:, 0], limits[:, 1]
        if self.comparison is signed_ratio:
            candidates = np.array([low, high, np.clip(1.0, low, high)])
            sizes = np.minimum(candidates, 1 / candidates)
        else:
            sizes = np.abs([low, high, np.clip(0.0, low, high)])
        return np.stack([sizes.min(0), sizes.max(0)], 1)

    def _of_class(self, index: int) -> list[ComparedGroups]:
        members, of_statistics = next(each for each in self._groups if index in each[0])
        return [groups.of_class(members.index(index)) for groups in of_statistics]

    def _of_each_class(self, figure: Callable[[ComparedGroups], np.ndarray]) -> np.ndarray:
        """(statistics, classes)."""
        figures = np.full((len(self._contexts), len(self.classes)), np.nan)
        for members, of_statistics in self._groups:
            figures[:, members] = list(map(figure, of_statistics))
        return figures

    @cached_property
    def _p_values(self) -> np.ndarray:
        return self._of_each_class(lambda groups: groups.p_value)

    @cached_property
    def _fewest_patients(self) -> np.ndarray:
        return self._of_each_class(lambda groups: groups.estimates.patients.min(0))

    def _p_value(self, classes: list[int]) -> float:
        """It shares the error rate among statistics and classes as the limits do, so that the two agree."""
        if self.comparison is pooled:
            raise NoIntervalError(
                f"the {self.definition.title} compares no groups, so it has no p-value or chance level"
            )
        for statistic, fewest in zip(self.definition.statistics, self._fewest_patients[:, classes], strict=True):
            if fewest.min() < statistic.biased_below:
                raise NoIntervalError(
                    f"{too_few_for(statistic)}, so it has no p-value or chance level; min_group_size leaves small "
                    "groups out"
                )
        p_values = self._p_values[:, classes]
        return float(np.clip(p_values.size * p_values.min(), 1 / (self.options.resamples + 1), 1))

    def _fair_sizes(self, index: int) -> np.ndarray:
        """The metric without its direction, in each of `resamples` fair models."""
        parts = []
        for position, (groups, context) in enumerate(zip(self._of_class(index), self._contexts, strict=True)):
            generator = self.options.generator(2, index, position)
            values, overall = groups.fair_draws(generator, self.options.shape_of_draws(groups.size))
            parts.append(self.comparison(values, context._replace(pooled=overall.copy)))
        if self.signed:
            return self.definition.size_of(np.array(parts))
        return self.definition.combine(np.array(parts))

    def _chance(self, result: Result, classes: list[int], average: str | None, p_value: float) -> float:
        sizes = np.nan_to_num(list(map(self._fair_sizes, classes)), nan=1.0, posinf=np.inf)  # 0 / 0: they are equal
        draws = over_classes(sizes, average, self.definition.higher_is_better)
        chance = float(draws.mean())
        if self.comparison is skewness:  # it divides by a number near 0, so it may have no mean
            chance = float(np.median(draws))
        if p_value < 1 - self.options.confidence and _is_no_worse(result.size, chance, self.definition):
            raise NoIntervalError(_CHANCE_SAYS_NOTHING)
        return chance


@once
def _groups(evaluation: Evaluation, found: Estimation, classes: tuple[int, ...]) -> ComparedGroups:
    return ComparedGroups.of(found, classes)


@once
def _intervals_of(
    evaluation: Evaluation,
    definition: Definition,
    classes: tuple[Samples, ...],
    attribute: Attribute,
    options: IntervalOptions,
) -> _MetricIntervals:
    return _MetricIntervals(evaluation, definition, classes, attribute, options)


def _why_no_limits(reason: str, attribute: Attribute, lacking: np.ndarray) -> str:
    if reason != NOT_RESAMPLED or len(lacking) != len(attribute.groups):
        return reason
    names = listed(attribute.groups[index] for index in np.flatnonzero(lacking))
    return f"{names}: {reason}; min_group_size leaves small groups out"


def _is_no_worse(size: float, chance: float, definition: Definition) -> bool:
    if definition.higher_is_better is None:  # a ratio that should be 1
        return bool(np.abs(np.log(size)) <= np.abs(np.log(chance)))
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
