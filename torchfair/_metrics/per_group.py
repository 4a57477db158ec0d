"""`PerGroup`: any torchmetrics metric, for each group."""

import math
from collections.abc import Mapping
from typing import Any, Unpack, final

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from torchfair._core.comparison import disparity
from torchfair._core.evaluation import Evaluation
from torchfair._core.grouped import Grouped
from torchfair._core.outcome import announce, as_tensor, measure
from torchfair._core.samples import Inputs
from torchfair._core.statistic import Statistic
from torchfair._keywords import Data, GroupMetricOptions
from torchfair._metrics.base import SampleMetric, split_options
from torchfair._metrics.custom import ComparisonName
from torchfair._metrics.wrapped import Wrapped
from torchfair._table.table import Table
from torchfair._tasks import ForeignInputs


@final
class PerGroup(SampleMetric):
    """Any `torchmetrics.Metric`, for each group.

    Vectors and matrices are kept, and the metric sees each group's in one call. Larger samples, such as images or
    text, go through it one at a time, and only its state for each is kept. Either way batches and ranks do not matter.

    Args:
        metric: The metric. It is copied, and never changed.
        comparison: With "gap", "ratio", "worst" or "std", `compute` gives that one number instead of a dict.

    >>> from torchmetrics import MeanAbsoluteError
    >>> PerGroup(MeanAbsoluteError())(torch.tensor([1.0, 2.0, 6.0]), torch.tensor([1.0, 1.0, 1.0]), ["F", "F", "M"])
    {'F': tensor(0.5000), 'M': tensor(5.)}
    """

    def __init__(
        self, metric: Metric, comparison: ComparisonName | None = None, **options: Unpack[GroupMetricOptions]
    ) -> None:
        if not isinstance(metric, Metric):
            raise TypeError(f"metric must be a torchmetrics.Metric instance, but it is {metric!r}.")
        own, common = split_options(options)
        wrapped = Wrapped(metric)
        super().__init__(ForeignInputs(own, wrapped.description), **common)
        self._wrapped, name = wrapped, type(metric).__name__
        statistic = Statistic(name, name, self._numbers, metric.higher_is_better, "values", "the metric gave NaN")
        self._definition = None if comparison is None else disparity(statistic, comparison)
        self.__dict__["higher_is_better"] = (self._definition or metric).higher_is_better

    def update(self, *args: Any, groups: Data = None, sample_ids: Data = None, **kwargs: Any) -> None:
        """Add a batch: the metric's own arguments, then `groups`, last or by keyword."""
        if groups is None and args:
            *rest, groups = args
            args = tuple(rest)
        self._add({"inputs": self._wrapped.columns(args, kwargs), "groups": groups, "sample_ids": sample_ids})

    def _filter_kwargs(self, **kwargs: Any) -> dict[str, Any]:
        own = {name: value for name, value in kwargs.items() if name in ("groups", "sample_ids")}
        return self._wrapped.accepted(kwargs) | own

    def _results(self, grouped: Grouped) -> list[Any]:
        """The metric's result for each group; None for a group with no samples."""
        assert isinstance(grouped.samples, Inputs)
        table = Table(grouped.samples.columns)
        sizes = [*grouped.n.tolist(), grouped.samples.size - int(grouped.n.sum())]
        members = grouped.codes.argsort(stable=True).split(sizes)[:-1]
        return [self._wrapped.compute(table.take(rows).columns) if len(rows) else None for rows in members]

    def _numbers(self, grouped: Grouped) -> np.ndarray:
        results = self._results(grouped)
        if not all(result is None or (isinstance(result, Tensor) and result.numel() == 1) for result in results):
            raise ValueError(
                "comparison needs a metric that gives one number. Leave it out to get each group's result."
            )
        return np.array([math.nan if result is None else float(result) for result in results])

    def _by_group(self, evaluation: Evaluation) -> tuple[dict[str, Any], list[str]]:
        """Each group's result, with NaN for those that are left out; and their names."""
        if not evaluation.cohort.attributes or evaluation.cohort.whole is None:
            return {}, []
        attribute = evaluation.cohort.attributes[0]
        grouped = evaluation.grouped(evaluation.cohort.whole, attribute)
        results = dict(zip(attribute.groups, self._results(grouped), strict=True))
        left_out = [name for name, n in zip(attribute.groups, grouped.n, strict=True) if n < max(attribute.min_size, 1)]
        some = next((result for result in results.values() if result is not None), as_tensor(0, self.device))
        return results | dict.fromkeys(left_out, _blank(some)), left_out

    def _value(self, evaluation: Evaluation, quietly: bool) -> Tensor | dict[str, Tensor]:
        if self._definition is not None:
            return as_tensor(measure(self._definition, evaluation, quietly).value, self.device)
        results, left_out = self._by_group(evaluation)
        if not quietly:
            undefined = [] if results else ["PerGroup is undefined: no sample has a group."]
            caveats = [f"PerGroup gives NaN for {left_out}, which have too few samples."] if left_out else []
            announce(undefined, [*caveats, *evaluation.cohort.alerts], evaluation.settings.undefined)
        flat: dict[str, Tensor] = {}
        for group, result in results.items():
            flat |= (
                {f"{group}/{key}": value for key, value in result.items()}
                if isinstance(result, Mapping)
                else {group: result}
            )
        return flat

    def _batch_value(self, evaluation: Evaluation | None, batch: Table) -> Tensor | dict[str, Tensor]:
        return self._value(evaluation or self._analyse(Table({})), quietly=True)

    def compute(self) -> Tensor | dict[str, Tensor]:
        """A dict by group ("<group>/<key>" for a metric that gives a dict), or the one number of `comparison`."""
        return self._value(self._all_samples(), quietly=False)

    def by_group(self) -> dict[str, Any]:
        """Each group's result, as the metric gives it. Like `compute`, every rank must call it."""
        return self._by_group(self._all_samples())[0]


def _blank(result: Any) -> Any:
    """NaN in the shape of a result, so that keys and shapes do not depend on which groups have samples."""
    if isinstance(result, Mapping):
        return {key: _blank(value) for key, value in result.items()}
    if isinstance(result, Tensor):
        return torch.full_like(result, math.nan, dtype=torch.float32)
    return tuple(map(_blank, result)) if isinstance(result, tuple | list) else math.nan
