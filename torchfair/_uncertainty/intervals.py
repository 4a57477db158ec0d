"""An evaluation -> intervals: which groups take part, and how statistics and classes are put together."""

from dataclasses import fields
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from torchfair._core.comparison import Definition, over_classes, pooled, signed_ratio, skewness
from torchfair._core.evaluation import Evaluation, Result, what_is_compared
from torchfair._core.samples import Grouped, Samples
from torchfair._core.statistic import Statistic
from torchfair._errors import listed
from torchfair._groups.attributes import Attribute
from torchfair._uncertainty.bootstrap import MIN_SUBJECTS, from_resamples
from torchfair._uncertainty.bounds import Evidence, bounds
from torchfair._uncertainty.estimates import Estimates
from torchfair._uncertainty.fair_model import FairModel, fair_model, p_value
from torchfair._uncertainty.influence import from_influence
from torchfair._uncertainty.results import GroupIntervals, Interval, IntervalOptions, NoIntervalError

_NOT_RESAMPLED = f"fewer than {MIN_SUBJECTS} independent samples, or the function fails on over 10% of the resamples"

# A report asks for several metrics of one statistic. An entry goes when its evaluation does.
_ESTIMATES: WeakKeyDictionary[Grouped, dict[tuple[Statistic, IntervalOptions], Estimates]] = WeakKeyDictionary()


def metric_interval(
    evaluation: Evaluation,
    definition: Definition,
    attribute: Attribute | None,
    average: str | None,
    plan: IntervalOptions,
) -> Interval:
    """The interval of `evaluation.measure(definition, attribute, average).value`."""
    result = evaluation.measure(definition, attribute, average)
    if attribute is None:
        return Interval(result.value, reason=result.reason)
    if evaluation.cohort.whole is not None:
        return class_interval(evaluation, definition, evaluation.cohort.whole, attribute, plan)
    classes = evaluation.cohort.classes
    if average is None:
        return _stacked(
            {name: class_interval(evaluation, definition, classes[name], attribute, plan) for name in classes}
        )
    parts = [_Part(evaluation, definition, samples, attribute, plan) for samples in classes.values()]
    return _interval(result, [part for part in parts if part.result.reason is None], average)


def class_interval(
    evaluation: Evaluation, definition: Definition, samples: Samples, attribute: Attribute, plan: IntervalOptions
) -> Interval:
    """The interval of `evaluation.compare(definition, samples, attribute).value`: one class or organ, or the whole."""
    part = _Part(evaluation, definition, samples, attribute, plan)
    return _interval(part.result, [part], None)


def group_intervals(
    evaluation: Evaluation, statistic: Statistic, samples: Samples, attribute: Attribute | None, plan: IntervalOptions
) -> GroupIntervals:
    """Each group's statistic on its own, with no correction for their number. Without an attribute, all as one."""
    grouped = evaluation.grouped(samples, attribute)
    low, high = np.full((2, grouped.size), np.nan)
    known = ~np.isnan(evaluation.values(statistic, grouped))
    if attribute is None:
        lacks = {0: evaluation.unavailable(statistic, samples) or statistic.undefined_when}
    else:
        lacks = evaluation.left_out(statistic, samples, attribute)
    reason = _NOT_RESAMPLED
    try:
        if known.any():
            estimates = _estimates(evaluation, statistic, grouped, plan)
            usable = known & ~np.isnan(estimates.variance)
            low[usable], high[usable] = estimates.take(usable).limits((1 - plan.confidence) / 2)
    except NoIntervalError as error:
        reason = str(error)
    reasons = [(reason if known[k] else lacks[k]) if np.isnan(low[k]) else None for k in range(grouped.size)]
    return GroupIntervals(low, high, reasons)


def _estimates(evaluation: Evaluation, statistic: Statistic, grouped: Grouped, plan: IntervalOptions) -> Estimates:
    known = _ESTIMATES.setdefault(grouped, {})
    if (statistic, plan) not in known:
        if statistic.no_interval:
            raise NoIntervalError(statistic.no_interval)
        value = evaluation.values(statistic, grouped)
        with np.errstate(divide="ignore", invalid="ignore"):  # in the groups that have no value
            terms = statistic.influence(grouped)
            if terms is None:
                known[statistic, plan] = from_resamples(statistic, grouped, value, plan)
            else:
                known[statistic, plan] = from_influence(statistic, grouped, terms, value)
    return known[statistic, plan]


class _Part:
    """A metric on one class, or on the whole."""

    def __init__(
        self,
        evaluation: Evaluation,
        definition: Definition,
        samples: Samples,
        attribute: Attribute,
        plan: IntervalOptions,
    ) -> None:
        self.evaluation, self.definition, self.samples, self.plan = evaluation, definition, samples, plan
        self.result = evaluation.compare(definition, samples, attribute)
        self.comparison, self.attribute, self.signed = what_is_compared(definition, attribute)

    @cached_property
    def evidence(self) -> list[Evidence]:
        return [self._evidence(statistic) for statistic in self.definition.statistics]

    def _evidence(self, statistic: Statistic) -> Evidence:
        evaluation, samples, attribute = self.evaluation, self.samples, self.attribute

        def everyone() -> Estimates:
            return _estimates(evaluation, statistic, evaluation.grouped(samples, attribute, pool=True), self.plan)

        context = evaluation.context(statistic, samples, attribute)
        if self.comparison is pooled:
            return Evidence(everyone(), everyone, context, self.plan)
        groups = _estimates(evaluation, statistic, evaluation.grouped(samples, attribute), self.plan)
        compared = evaluation.compared(statistic, samples, attribute)
        if lacking := np.flatnonzero(compared & np.isnan(groups.variance)).tolist():
            names = listed(attribute.groups[index] for index in lacking)
            raise NoIntervalError(f"{names}: {_NOT_RESAMPLED}; min_group_size leaves small groups out")
        return Evidence(groups.take(compared), everyone, context, self.plan)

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
        is_ratio = self.comparison is signed_ratio
        candidates = np.column_stack([limits, np.clip(float(is_ratio), *limits.T)])
        sizes = np.minimum(candidates, 1 / candidates) if is_ratio else np.abs(candidates)
        return np.column_stack([sizes.min(1), sizes.max(1)])

    def fair(self) -> tuple[list[FairModel], np.ndarray]:
        """A fair model for each statistic, and the size of the metric in each of their draws."""
        if self.comparison is pooled:
            raise NoIntervalError(
                f"the {self.definition.title} compares no groups, so it has no p-value or chance level"
            )
        index, models, parts = getattr(self.samples, "index", 0), [], []
        for position, (statistic, evidence) in enumerate(zip(self.definition.statistics, self.evidence, strict=True)):
            if evidence.groups.subjects.min() < (needed := statistic.biased_below) - 0.5:
                raise NoIntervalError(
                    f"the {statistic.title} is biased in a group with fewer than about {needed} independent "
                    "positives, so it has no p-value or chance level; min_group_size leaves small groups out"
                )
            model = fair_model(evidence.groups, self.plan, index, position)
            parts.append(self.comparison(model.values, evidence.context._replace(pooled=model.overall.copy)))
            models.append(model._replace(values=np.empty(0)))
        return models, (self.definition.size_of if self.signed else self.definition.combine)(np.array(parts))


def _interval(result: Result, parts: list[_Part], average: str | None) -> Interval:
    """Of one part, or with `average`, of the sizes of several."""
    if result.reason is not None:
        return Interval(result.value, reason=result.reason)
    first, found, reason = parts[0], {}, None
    error, higher_is_better = 1 - first.plan.confidence, first.definition.higher_is_better

    def averaged(sizes: Any) -> np.ndarray:
        return over_classes(sizes, average, higher_is_better)

    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            limits = averaged([part.size_bounds(error) for part in parts])
            if len(parts) > 1:  # any class could seem unfair, so they share the error rate on that side
                side = int(bool(higher_is_better))
                limits[side] = averaged([part.size_bounds(error / len(parts))[side] for part in parts])
            found["size_low"], found["size_high"] = _around(result.size, limits)
            limits = first.signed_bounds(error) if first.signed and average is None else limits
            found["low"], found["high"] = _around(result.value, limits)
            models, sizes = zip(*(part.fair() for part in parts), strict=True)
            found["p_value"] = p_value([model for each in models for model in each])
            draws = averaged(np.nan_to_num(sizes, nan=1.0, posinf=np.inf))  # 0 / 0: the groups came out equal
            # Skewness divides by a number near 0, so it may have no mean.
            found["chance"] = float(np.median(draws) if first.comparison is skewness else draws.mean())
    except NoIntervalError as lack:
        reason = str(lack)
    return Interval(result.value, reason=reason, **found)


def _around(value: float, limits: np.ndarray) -> tuple[float, float]:
    return float(min(limits[0], value)), float(max(limits[1], value))


def _stacked(by_class: dict[str, Interval]) -> Interval:
    reasons = [f"class {name!r}: {each.reason}" for name, each in by_class.items() if each.reason]
    names = [field.name for field in fields(Interval) if field.name != "reason"]
    numbers = {name: np.array([getattr(each, name) for each in by_class.values()]) for name in names}
    return Interval(reason="; ".join(reasons) or None, **numbers)
