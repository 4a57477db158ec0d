"""A cohort, asked for metrics: which groups can be compared, what comes out, and what was left out."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, cast, final

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._errors import Message, issue_warnings, listed, misleading, undefined
from torchfair._options import Settings
from torchfair._stats.comparison import (
    Context,
    Definition,
    Reduction,
    over_classes,
    pooled,
    ratio,
    signed_ratio,
    skewness,
)
from torchfair._stats.samples import Cohort, Grouped, Samples
from torchfair._stats.statistic import Statistic, values_of

_Cached = TypeVar("_Cached", bound=Callable[..., Any])
_ZERO_DENOMINATOR: dict[Reduction, str] = {
    ratio: "the highest {} is 0, or one is negative",
    signed_ratio: "the privileged group's {} is 0 (epsilon can stand in for it)",
    skewness: "the best group's {} is 1",
}


@dataclass
class Result:
    value: Any = np.nan  # a float; with average=None, an array with one for each class
    size: float = np.nan  # the value without its direction, which is what averages and verdicts use
    reason: str | None = None  # why it is undefined
    messages: list[Message] = field(default_factory=list)  # what was left out, or makes the value misleading
    uninformative: bool = False  # the groups could not have differed, as when everyone got the same decision


class _UndefinedError(Exception):
    """Its message is a `Result`'s reason."""


def once(function: _Cached) -> _Cached:
    """For a function of an `Evaluation` and of hashable arguments: the evaluation keeps each result."""

    @wraps(function)
    def remembered(evaluation: "Evaluation", *arguments: Hashable) -> Any:
        key = remembered, *arguments
        if key not in evaluation._results:
            evaluation._results[key] = function(evaluation, *arguments)
        return evaluation._results[key]

    return cast(_Cached, remembered)


@final
class Evaluation:
    """Computes each sum and sort once, however many metrics ask for it."""

    def __init__(self, cohort: Cohort, settings: Settings) -> None:
        self.cohort, self.settings = cohort, settings
        self.is_quiet = False  # nobody will read its warnings, as with one batch's value, so none is looked for
        self._results: dict[tuple[Hashable, ...], Any] = {}

    @once
    def grouped(self, samples: Samples, attribute: Attribute | None) -> Grouped:
        """Without an attribute, all samples are one group."""
        if attribute is None:
            return Grouped(samples, np.zeros(samples.size, np.int64), 1)
        if samples.rows is None:
            return Grouped(samples, attribute.codes, len(attribute.groups))
        return Grouped(samples, attribute.codes[samples.rows], len(attribute.groups))

    @once
    def values(self, statistic: Statistic, grouped: Grouped) -> np.ndarray:
        """The statistic for each group; NaN where a group cannot give it."""
        if self.unavailable(statistic, grouped.samples):
            return np.full(grouped.size, np.nan)
        return grouped.derived(values_of, statistic)

    def headline(self, statistic: Statistic, attribute: Attribute | None) -> np.ndarray:
        """Each group's value of the whole, or else its mean over the classes: the same ones for every group.

        NaN where a group lacks one of them, or is under min_group_size in it. Without an attribute, of all samples.
        """
        by_class = []
        for samples in self.cohort.parts_of(statistic.per_class):
            values = self.values(statistic, self.grouped(samples, attribute))
            if attribute is not None:
                values = np.where(self.compared(statistic, samples, attribute), values, np.nan)
            by_class.append(values)
        if len(by_class) == 1:
            return by_class[0]
        return np.mean([values for values in by_class if not np.isnan(values).all()] or by_class, 0)

    def unavailable(self, statistic: Statistic, samples: Samples) -> str | None:
        """Why no group at all can give the statistic."""
        if not samples.size:
            return "there are no samples"
        for column in statistic.columns:
            if reason := samples.lacks(column):
                return reason
        return None

    @once
    def compared(self, statistic: Statistic, samples: Samples, attribute: Attribute) -> np.ndarray:
        """A mask of the groups that take part in comparisons of the statistic."""
        grouped = self.grouped(samples, attribute)
        compared = ~np.isnan(self.values(statistic, grouped))
        if attribute.min_size > 1:
            compared &= grouped.n >= attribute.min_size
        compared.flags.writeable = False
        return compared

    @once
    def left_out(self, statistic: Statistic, samples: Samples, attribute: Attribute) -> dict[int, str]:
        """Why each other group does not, by its position."""
        reasons = {}
        for index in (~self.compared(statistic, samples, attribute)).nonzero()[0].tolist():
            size = self.grouped(samples, attribute).n[index]
            if not size:
                reasons[index] = "no samples"
            elif size < attribute.min_size:
                reasons[index] = f"fewer than min_group_size={attribute.min_size} samples"
            else:
                reasons[index] = self.unavailable(statistic, samples) or statistic.why_undefined(samples)
        return reasons

    def _context(self, statistic: Statistic, samples: Samples, attribute: Attribute) -> Context:
        def on_everyone() -> float:
            return self.values(statistic, self.grouped(samples, as_one_group(self, attribute)))[0]

        return Context(on_everyone, statistic.higher_is_better, self.settings)

    def measure(self, definition: Definition, attribute: Attribute | None, average: str | None = "macro") -> Result:
        """The metric's headline. Classes are compared first and averaged after, so opposite gaps never cancel."""
        if attribute is None:
            return Result(reason="there are no samples")
        if (whole := self.whole_of(definition)) is not None:
            return self.compare(definition, whole, attribute)
        by_class = {name: self.compare(definition, part, attribute) for name, part in self.cohort.classes.items()}
        result = _over_classes(definition, by_class, average)
        if average is None:
            result.value = np.array([each.value for each in by_class.values()])
        return result

    def whole_of(self, definition: Definition) -> Samples | None:
        """What the metric's headline is computed on; None where it is averaged over the classes."""
        if definition.per_class:
            return self.cohort.whole
        return self.cohort.everyone

    @once
    def compare(self, definition: Definition, samples: Samples, attribute: Attribute) -> Result:
        """The metric for one class, or for the whole."""
        comparison, between, signed = what_is_compared(definition, attribute)
        result = Result()
        with np.errstate(divide="ignore", invalid="ignore"):
            try:
                parts = np.array(
                    [
                        self._compare_one(statistic, comparison, samples, between, attribute, result.messages)
                        for statistic in definition.statistics
                    ]
                )
            except _UndefinedError as error:
                return Result(reason=str(error))
            result.value = result.size = float(definition.combine(parts))
            if signed:
                result.size = float(definition.size_of(parts))
            if not self.is_quiet:
                self._add_warnings(result, definition, samples, between)
        return result

    def _compare_one(
        self,
        statistic: Statistic,
        comparison: Reduction,
        samples: Samples,
        between: Attribute,
        attribute: Attribute,
        messages: list[Message],
    ) -> np.ndarray:
        if reason := self.unavailable(statistic, samples):
            raise _UndefinedError(reason)
        values = np.empty(0)
        if comparison is not pooled:
            values = self.values(statistic, self.grouped(samples, between))[self.compared(statistic, samples, between)]
            dropped = ""
            if len(values) < len(between.groups):
                dropped = _describe(between, self.left_out(statistic, samples, between))
            if len(values) < 2:
                raise _UndefinedError(_too_few_groups(statistic, dropped, between, attribute))
            if dropped:
                messages.append(misleading(f"Left out of the {statistic.title}: {dropped}."))
        value = comparison(values, self._context(statistic, samples, between))
        if np.isfinite(value):
            return value
        if comparison in _ZERO_DENOMINATOR:
            raise _UndefinedError(_ZERO_DENOMINATOR[comparison].format(statistic.title))
        raise _UndefinedError(f"the samples give no {statistic.title}: {statistic.why_undefined(samples)}")

    def _add_warnings(self, result: Result, definition: Definition, samples: Samples, between: Attribute) -> None:
        """What makes a defined value misleading."""
        if definition.comparison is pooled:
            grouped = self.grouped(samples, None)
        else:
            grouped = self.grouped(samples, between)
            compared = np.zeros(grouped.size, bool)
            for statistic in definition.statistics:
                compared |= self.compared(statistic, samples, between)
            if text := samples.no_evidence(sorted(definition.columns), grouped, compared):
                result.messages.append(misleading(text))
                result.uninformative = True
        for statistic in definition.statistics:
            if text := statistic.caveat(grouped):
                result.messages.append(misleading(text))


@once
def as_one_group(evaluation: Evaluation, attribute: Attribute) -> Attribute | None:
    """All the samples that have the attribute; None if that is all of them."""
    absent = attribute.codes == len(attribute.groups)
    if not absent.any():
        return None
    return Attribute(attribute.name, ["all"], absent.astype(np.int64))


def what_is_compared(definition: Definition, attribute: Attribute) -> tuple[Reduction, Attribute, bool]:
    """The comparison, the groups that it is between, and whether it is the signed one against the privileged."""
    if definition.signed is not None and attribute.privilege is not None:
        return definition.signed, attribute.privilege, True
    if definition.splits_by_privilege and attribute.privilege is not None:
        return definition.comparison, attribute.privilege, False
    return definition.comparison, attribute, False


def _over_classes(definition: Definition, by_class: dict[str, Result], average: str | None) -> Result:
    lacking = [f"class {name!r}, where {result.reason}" for name, result in by_class.items() if result.reason]
    defined = [result for result in by_class.values() if result.reason is None]
    if not defined:
        return Result(reason="it is for every class; see " + lacking[0])
    messages = [each.about(f"Class {name!r}") for name, result in by_class.items() for each in result.messages]
    messages += [misleading(f"No {definition.title} for {where}.") for where in lacking]
    size = float(over_classes([result.size for result in defined], average, definition.higher_is_better))
    return Result(size, size, None, messages, all(result.uninformative for result in defined))


def _too_few_groups(statistic: Statistic, dropped: str, between: Attribute, attribute: Attribute) -> str:
    reason = f"fewer than two groups have a defined {statistic.title}"
    if dropped:
        reason += f": {dropped}"
    if not dropped or between is attribute.privilege:
        reason += f"; the groups are {listed(attribute.groups) or 'none'}"
    return reason


def _describe(attribute: Attribute, reasons: dict[int, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for index, reason in reasons.items():
        by_reason.setdefault(reason, []).append(attribute.groups[index])
    return "; ".join(f"{listed(groups, 20)} ({reason})" for reason, groups in by_reason.items())


def measure(definition: Definition, evaluation: Evaluation) -> Result:
    """A single metric, which compares the combinations of all the attributes."""
    attribute = next(iter(evaluation.cohort.attributes), None)
    result = evaluation.measure(definition, attribute, evaluation.settings.average)
    classes = evaluation.settings.separate_classes
    if attribute is None and classes and definition.per_class:
        result.value = np.full(len(classes), np.nan)
    if not evaluation.is_quiet:
        messages = [undefined(f"{definition.name} is undefined: {result.reason}.")] if result.reason else []
        messages += [message.about(definition.name) for message in result.messages]
        issue_warnings(messages + evaluation.cohort.messages, evaluation.settings.undefined)
    return result
