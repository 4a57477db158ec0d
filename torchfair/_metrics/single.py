"""What every metric with one value has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from torchfair._data.batch import Batch
from torchfair._data.host import as_tensor
from torchfair._errors import issue_warnings, undefined
from torchfair._metrics.base import SampleMetric, split_options
from torchfair._metrics.updates import TakesMasks
from torchfair._signatures import give_constructor, spelt_out
from torchfair._stats.comparison import Definition
from torchfair._stats.evaluation import Evaluation, measure
from torchfair._stats.intervals.metrics import metric_interval
from torchfair._stats.results import Interval, IntervalOptions
from torchfair._tasks.catalog import DEFINITIONS, task_for, task_type, uses_of


class SingleMetric(SampleMetric):
    definition: Definition

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        if name is None:
            return
        definition = cls.definition = DEFINITIONS[name]
        cls.higher_is_better = definition.higher_is_better
        if issubclass(cls, TakesMasks):  # none of these has a sign
            cls.plot_lower_bound = 0.0
        give_constructor(cls, spelt_out(task_type(definition), uses_of(definition)), definition)

    def __init__(self, definition: Definition, /, **options: Any) -> None:
        own, common = split_options(options)
        task = task_for(definition, own)
        super().__init__(task, **common)
        self.definition = task.metric or definition  # as it is meant with these options
        # A signed value is best in the middle, so neither direction is better.
        is_signed = definition.signed not in (None, definition.comparison) and task.settings.privileged is not None
        self._set_direction(None if is_signed else definition.higher_is_better)

    def _refused_options(self) -> set[str]:
        settings = self._task.settings
        taken = {each.name for each in settings.offered(uses_of(self.definition))} | self.options.keys()
        return {each.name for each in settings.offered()} - taken

    @property
    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return self._task.settings.chosen()

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.options.items())

    def _batch_value(self, evaluation: Evaluation | None, batch: Batch) -> Tensor:
        if evaluation is not None:
            return as_tensor(measure(self.definition, evaluation).value, self.device)
        value = measure(self.definition, self._evaluate_quietly(Batch({}))).value
        if (classes := self._task.classes_of(batch)) and self._task.settings.average is None:
            value = np.full(len(classes), np.nan)
        return as_tensor(value, self.device)

    def compute(self) -> Tensor:
        """The value on all samples, from all ranks: a 0-d tensor, or one for each class with `average=None`."""
        return as_tensor(measure(self.definition, self._all_samples()).value, self.device)

    def by_group(self) -> dict[str, Tensor]:
        """Each group's statistic, NaN where it has none. Like `compute`, every rank must call it.

        A metric of two rates gives both, the true positive rate first. The last axis runs over the classes of a
        classifier that has several, and over the organs with any `average` but "samples".
        """
        evaluation = self._all_samples()
        if not evaluation.cohort.attributes:
            return {}
        attribute, statistics = evaluation.cohort.attributes[0], self.definition.statistics
        values = np.array(
            [
                [evaluation.values(statistic, evaluation.grouped(part, attribute)) for part in evaluation.cohort.parts]
                for statistic in statistics
            ]
        )
        if evaluation.cohort.whole is not None:
            values = values[:, 0]
        if len(statistics) == 1:
            values = values[0]
        lacks = (
            evaluation.unavailable(statistic, part) for statistic in statistics for part in evaluation.cohort.parts
        )
        messages = [undefined(f"Every group's value is NaN: {each}.") for each in dict.fromkeys(filter(None, lacks))]
        issue_warnings(messages + evaluation.cohort.messages, "nan")
        return dict(zip(attribute.groups, as_tensor(values, self.device).unbind(-1), strict=True))

    def interval(self, confidence: float = 0.95, resamples: int = 1000, seed: int = 0) -> Interval:
        """The value with `low`, `high`, a `p_value` against equal groups, and what a fair model shows by `chance`.

        Like `compute`, every rank must call it, and each gets the same. Where a number is NaN, `reason` says why.
        """
        options, evaluation = IntervalOptions(confidence, resamples, seed), self._all_samples()
        attribute = next(iter(evaluation.cohort.attributes), None)
        measure(self.definition, evaluation)  # for the warning or error that `compute` gives
        return metric_interval(evaluation, self.definition, attribute, evaluation.settings.average, options)

    def plot(self, val: Tensor | Sequence[Tensor] | None = None, ax: Any = None) -> Any:
        """Plot a value, or several over time, and return the figure and its axes. Needs matplotlib."""
        return self._plot(val, ax)
