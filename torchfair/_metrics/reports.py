"""The metrics that give a whole report from one state and one sync."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Unpack, final

from torch import Tensor

from torchfair._core.evaluation import Evaluation
from torchfair._core.outcome import announce, as_tensor
from torchfair._groups.attributes import joined
from torchfair._keywords import ClassificationMetricOptions, SegmentationMetricOptions
from torchfair._metrics.base import SampleMetric, split_options
from torchfair._metrics.updates import TakesMasks, TakesScores
from torchfair._report.build import ReportBuilder
from torchfair._report.contents import Contents
from torchfair._report.making import make_report, report_task
from torchfair._report.report import FairnessReport
from torchfair._table.table import Table


class ReportMetric(SampleMetric):
    def __init__(self, contents: Contents, intersectional: bool, options: Any) -> None:
        own, common = split_options(options)
        super().__init__(report_task(contents, own), **common)
        self._contents, self._intersectional = contents, intersectional

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names of `update`'s arguments."""
        return self._task.arguments

    @cached_property
    def uses_target(self) -> bool:
        """Whether any of the report's columns is made from `target`."""
        return any(column.needs_labels or column.task == "segmentation" for column in self._contents.definitions)

    def _analyse(self, table: Table) -> Evaluation:
        return self._task.analyse(table, separate=True, crossed=self._intersectional)

    def _tensors(self, scalars: dict[str, float]) -> dict[str, Tensor]:
        return dict(zip(scalars, as_tensor(list(scalars.values()), self.device), strict=True))

    def _batch_value(self, evaluation: Evaluation | None, batch: Table) -> dict[str, Tensor]:
        if evaluation is not None and evaluation.cohort.attributes:
            return self._tensors(ReportBuilder(evaluation, self._contents).scalars())
        # The keys must not depend on a batch's values, or ranks that log them would disagree.
        places, settings = batch.attributes, self._task.settings
        if self._intersectional and len(places) > 1:
            places.append(joined(places))
        if classes := getattr(settings, "separate_classes", None):
            places = [f"{place}/{name}" for place in places for name in classes]
        contents = (
            self._contents
            if "preds" not in batch.columns or "target" in batch.columns
            else self._contents.without_labels()
        )
        return self._tensors(
            {f"{place}/{column.name}": math.nan for place in places for column in contents.definitions}
        )

    def compute(self) -> dict[str, Tensor]:
        """The summary as 0-d tensors keyed "<attribute>/<metric>", on all samples from all ranks."""
        builder = ReportBuilder(self._all_samples(), self._contents)
        announce(builder.undefined(), builder.caveats(), self._task.settings.undefined)
        return self._tensors(builder.scalars())

    def report(self) -> FairnessReport:
        """The whole report. Like `compute`, every rank must call it, and each gets the same."""
        return make_report(self._all_samples(), self._contents)

    def plot(self, val: dict[str, Tensor] | Sequence[dict[str, Tensor]] | None = None, ax: Any = None) -> Any:
        """Plot results of `compute`, and return the figure and its axes. For the groups, use `report().plot()`."""
        # matplotlib reads text between dollar signs as mathematics.
        results = [val or self.compute()] if isinstance(val, dict | None) else val
        escaped = [{key.replace("$", r"\$"): value for key, value in result.items()} for result in results]
        return self._plot(escaped[0] if isinstance(val, dict | None) else escaped, ax)


@final
class ClassificationFairness(ReportMetric, TakesScores):
    """Every classification metric, for each attribute.

    Args:
        intersectional: Add a row for the combination of all the attributes.
        metrics: Limit the report, and its work, to these columns: names such as "auc_gap", or `Disparity` objects.

    >>> fairness = ClassificationFairness(metrics=["auc_gap"])
    >>> fairness.update([0.9, 0.2, 0.4, 0.6], [1, 0, 1, 0], {"sex": ["F", "F", "M", "M"]})
    >>> fairness.compute()
    {'sex/auc_gap': tensor(1.)}
    """

    def __init__(
        self,
        *,
        intersectional: bool = False,
        metrics: Sequence[Any] | None = None,
        **options: Unpack[ClassificationMetricOptions],
    ) -> None:
        super().__init__(Contents.of("classification", metrics), intersectional, options)


@final
class SegmentationFairness(ReportMetric, TakesMasks):
    """Every Dice metric, for each attribute. The arguments are those of `ClassificationFairness`.

    >>> fairness = SegmentationFairness(metrics=["dice_gap"])
    >>> fairness.update(dice=[0.9, 0.7, 0.5], groups={"site": ["a", "a", "b"]})
    >>> fairness.compute()
    {'site/dice_gap': tensor(0.3000)}
    """

    def __init__(
        self,
        *,
        intersectional: bool = False,
        metrics: Sequence[Any] | None = None,
        **options: Unpack[SegmentationMetricOptions],
    ) -> None:
        super().__init__(Contents.of("segmentation", metrics), intersectional, options)
