"""`PerGroup`: any torchmetrics metric, for each group."""

import math
from collections.abc import Mapping
from typing import Any, final

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from torch import Tensor
from torchmetrics import Metric

from torchfair._data.batch import Batch
from torchfair._data.builder import BatchBuilder
from torchfair._data.groups.inputs import add_groups
from torchfair._data.host import HostBatch, as_tensor
from torchfair._data.roles import Role, Roles
from torchfair._errors import issue_warnings, misleading, undefined
from torchfair._keywords import Data
from torchfair._metrics.base import SampleMetric, split_options
from torchfair._metrics.custom import ComparisonName
from torchfair._metrics.wrapped import Wrapped
from torchfair._options import Settings
from torchfair._signatures import spelt_out
from torchfair._stats.comparison import disparity
from torchfair._stats.evaluation import Evaluation, measure
from torchfair._stats.samples import Cohort, Grouped, Samples
from torchfair._stats.statistic import Statistic
from torchfair._tasks.task import Task


@final
class _ForeignInputs(Task):
    """The columns that `PerGroup` keeps for the metric that it wraps."""

    name = "wrapped"
    arguments = ("inputs", "groups", "sample_ids")
    roles = Roles({"argument:": Role.OUTPUT, "state:": Role.OUTPUT})

    def __init__(self, options: Mapping[str, Any], statistic: "_ForeignStatistic") -> None:
        Settings.require_offered(options, ["groups"], "PerGroup")
        super().__init__(options, disparity(statistic, "gap"))
        self._description = statistic.wrapped.description

    @property
    def signature(self) -> dict[str, Any]:
        return super().signature | {"metric": self._description}

    def _read_outputs(self, builder: BatchBuilder, data: Mapping[str, Any]) -> int:
        builder.columns.update(data["inputs"])
        add_groups(builder, data.get("groups"), self.settings)
        return sum(column.shape[1:].numel() for column in data["inputs"].values())

    def _read_samples(self, batch: HostBatch, cohort: Cohort) -> HostBatch:
        columns = {name: column for name, column in batch.columns.items() if name.startswith(("argument:", "state:"))}
        cohort.everyone = cohort.whole = Samples(size=batch.size, columns=columns)
        return batch


@final
class _ForeignStatistic(Statistic):
    columns = ()
    undefined_when = "the metric gave NaN"

    def __init__(self, metric: Metric, higher_is_better: bool | None) -> None:
        self.name = self.title = type(metric).__name__
        self.higher_is_better = metric.higher_is_better if higher_is_better is None else higher_is_better
        self.wrapped = Wrapped(metric)

    def results(self, grouped: Grouped) -> list[Any]:
        """The metric's result for each group; None for a group with no samples."""
        results: list[Any] = [None] * grouped.size
        for group, rows in enumerate(grouped.members()):
            if len(rows):
                columns = {name: torch.from_numpy(column[rows]) for name, column in grouped.samples.columns.items()}
                results[group] = self.wrapped.compute(columns)
        return results

    def value(self, grouped: Grouped) -> np.ndarray:
        results = [torch.tensor(math.nan) if result is None else result for result in self.results(grouped)]
        if not all(isinstance(result, Tensor) and result.numel() == 1 for result in results):
            raise ValueError(
                "comparison needs a metric that gives one number. Leave it out to get each group's result."
            )
        return np.array(list(map(float, results)))


@final
class PerGroup(SampleMetric):
    """Any `torchmetrics.Metric`, for each group.

    Vectors and matrices are kept, and the metric sees each group's in one call. Larger samples, such as images or
    text, go through it one at a time, and only its state for each is kept. Either way batches and ranks do not matter.

    Args:
        metric: The metric. It is copied, and never changed.
        comparison: With "gap", "ratio", "worst" or "std", `compute` gives that one number instead of a dict.
        higher_is_better: Which way is better. By default as the metric says. "worst" needs it.

    >>> from torchmetrics import MeanAbsoluteError
    >>> PerGroup(MeanAbsoluteError())(torch.tensor([1.0, 2.0, 6.0]), torch.tensor([1.0, 1.0, 1.0]), ["F", "F", "M"])
    {'F': tensor(0.5000), 'M': tensor(5.)}
    """

    @spelt_out(_ForeignInputs, ["groups"])
    def __init__(
        self,
        metric: Metric,
        comparison: ComparisonName | None = None,
        *,
        higher_is_better: bool | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(metric, Metric):
            raise TypeError(f"metric must be a torchmetrics.Metric instance, but it is {metric!r}.")
        own, common = split_options(options)
        statistic = _ForeignStatistic(metric, higher_is_better)
        super().__init__(_ForeignInputs(own, statistic), **common)
        self._statistic, self._wrapped = statistic, statistic.wrapped
        self._definition = None if comparison is None else disparity(statistic, comparison)
        self._set_direction((self._definition or statistic).higher_is_better)

    def update(self, *args: Any, groups: Data = None, sample_ids: Data = None, **kwargs: Any) -> None:
        """Add a batch: the metric's own arguments, then `groups`, last or by keyword."""
        if groups is None and args:
            *rest, groups = args
            args = tuple(rest)
        self._add({"inputs": self._wrapped.columns(args, kwargs), "groups": groups, "sample_ids": sample_ids})

    def _filter_kwargs(self, **kwargs: Any) -> dict[str, Any]:
        own = {name: value for name, value in kwargs.items() if name in ("groups", "sample_ids")}
        return self._wrapped.accepted(kwargs) | own

    def _by_group(self, evaluation: Evaluation) -> tuple[dict[str, Any], list[str]]:
        """Each group's result, with NaN for those that are left out; and their names."""
        if not evaluation.cohort.attributes or evaluation.cohort.whole is None:
            return {}, []
        attribute = evaluation.cohort.attributes[0]
        grouped = evaluation.grouped(evaluation.cohort.whole, attribute)
        results = dict(zip(attribute.groups, self._statistic.results(grouped), strict=True))
        left_out = [name for name, n in zip(attribute.groups, grouped.n, strict=True) if n < max(attribute.min_size, 1)]
        some = next((result for result in results.values() if result is not None), as_tensor(0, self.device))
        results |= dict.fromkeys(left_out, _blank(some))
        return apply_to_collection(results, Tensor, Tensor.to, self.device), left_out

    def _value(self, evaluation: Evaluation) -> Tensor | dict[str, Tensor]:
        if self._definition is not None:
            return as_tensor(measure(self._definition, evaluation).value, self.device)
        results, left_out = self._by_group(evaluation)
        if not evaluation.is_quiet:
            messages = [] if results else [undefined("PerGroup is undefined: no sample has a group.")]
            if left_out:
                messages.append(misleading(f"PerGroup gives NaN for {left_out}, which have too few samples."))
            issue_warnings(messages + evaluation.cohort.messages, evaluation.settings.undefined)
        flat: dict[str, Tensor] = {}
        for group, result in results.items():
            if isinstance(result, Mapping):
                flat |= {f"{group}/{key}": value for key, value in result.items()}
            else:
                flat[group] = result
        return flat

    def _batch_value(self, evaluation: Evaluation | None, batch: Batch) -> Tensor | dict[str, Tensor]:
        return self._value(evaluation or self._evaluate_quietly(Batch({})))

    def compute(self) -> Tensor | dict[str, Tensor]:
        """A dict by group ("<group>/<key>" for a metric that gives a dict), or the one number of `comparison`."""
        return self._value(self._all_samples())

    def by_group(self) -> dict[str, Any]:
        """Each group's result, as the metric gives it. Like `compute`, every rank must call it."""
        return self._by_group(self._all_samples())[0]


def _blank(result: Any) -> Any:
    """NaN in the shape of a result, so that keys and shapes do not depend on which groups have samples."""
    if isinstance(result, Mapping):
        return {key: _blank(value) for key, value in result.items()}
    if isinstance(result, Tensor):
        return torch.full_like(result, math.nan, dtype=torch.float32)
    if isinstance(result, tuple | list):
        return tuple(map(_blank, result))
    return math.nan
