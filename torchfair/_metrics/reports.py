"""The metrics that give a whole report from one state and one sync."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self, final

from torch import Tensor

from torchfair._data.batch import Batch
from torchfair._data.host import as_tensor
from torchfair._errors import issue_warnings
from torchfair._keywords import Data
from torchfair._metrics.base import SampleMetric, split_options
from torchfair._metrics.updates import TakesMasks, TakesScores, TakesTimes
from torchfair._report.analysis import Analysis, key_places
from torchfair._report.report import FairnessReport, report_of
from torchfair._report.values import report_values
from torchfair._signatures import give_constructor, spelt_out
from torchfair._stats.evaluation import Evaluation
from torchfair._tasks.classification.kept_thresholds import KeptThresholds
from torchfair._tasks.classification.task import Classification
from torchfair._tasks.regression import Regression
from torchfair._tasks.scores import NamedScores
from torchfair._tasks.segmentation.task import Segmentation
from torchfair._tasks.survival.task import Survival
from torchfair._tasks.task import Task


class ReportMetric(SampleMetric):
    _task_type: ClassVar[type[Task]]
    _finished_scores: tuple[str, ...] = ()  # the arguments that can stand in for the model's outputs

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "_task_type" in vars(cls):
            give_constructor(cls, spelt_out(cls._task_type))

    def __init__(self, **options: Any) -> None:
        own, common = split_options(options)
        super().__init__(self._task_type(own), **common)

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names of `update`'s arguments."""
        return self._task.arguments

    @property
    def uses_target(self) -> bool:
        """Whether any of the report's columns is made from `target`."""
        return "target" in self.arguments

    def _tensors(self, scalars: dict[str, float]) -> dict[str, Tensor]:
        return dict(zip(scalars, as_tensor(list(scalars.values()), self.device), strict=True))

    def _batch_value(self, evaluation: Evaluation | None, batch: Batch) -> dict[str, Tensor]:
        if evaluation is not None and evaluation.cohort.attributes:
            return self._tensors(Analysis(evaluation, self._task).scalars())
        # The keys must not depend on a batch's values, or ranks that log them would disagree.
        places = key_places(self._task, self._task.attribute_names(batch), self._task.classes_of(batch))
        columns = self._task.contents(batch.columns).definitions
        return self._tensors({"/".join([*place, column.name]): math.nan for place in places for column in columns})

    def compute(self) -> dict[str, Tensor]:
        """The summary as 0-d tensors keyed "<attribute>/<metric>", on all samples from all ranks.

        With several organs, each also has its own as "<attribute>/<class>/<metric>". `average=None` gives only those.
        """
        analysis = Analysis(self._all_samples(), self._task)
        issue_warnings(analysis.warnings(), self._task.settings.undefined)
        return self._tensors(analysis.scalars())

    def report(self) -> FairnessReport:
        """The whole report. Like `compute`, every rank must call it, and each gets the same."""
        return report_of(Analysis(self._all_samples(), self._task))

    def _blank_report(self, reason: str) -> FairnessReport:
        """A report with no figures, for samples that cannot be read."""
        analysis = Analysis(self._task.evaluate(Batch({})), self._task)
        return FairnessReport(report_values(analysis, blank_because=reason), analysis)

    @property
    def _may_choose_threshold(self) -> bool:
        """Whether the threshold can depend on the samples."""
        return False

    @property
    def _has_class_keys(self) -> bool:
        """Each organ is a result of its own. A classifier's labels, which may be thousands, are with `average=None`."""
        return self._task.shows_each_class or self._task.settings.average is None

    def _with_thresholds(self, kept: KeptThresholds | None) -> Self:
        """A copy with no samples. It decides with thresholds from other data, if they suit its options."""
        return self.fresh()

    def _summary_cells(self) -> list[tuple[str, str]]:
        """The summary's (attribute, column) pairs, which do not depend on the values. Every rank must call it."""
        batch = self._batch_of(self._synced())
        columns = ["n", "n_groups", *(column.name for column in self._task.contents(batch.columns).definitions)]
        return [(attribute, column) for attribute in self._task.attribute_names(batch) for column in columns]

    def plot(self, val: dict[str, Tensor] | Sequence[dict[str, Tensor]] | None = None, ax: Any = None) -> Any:
        """Plot results of `compute`, and return the figure and its axes. For the groups, use `report().plot()`."""
        if isinstance(val, dict | None):
            return self._plot(_not_mathematics(val or self.compute()), ax)
        return self._plot(list(map(_not_mathematics, val)), ax)


def _not_mathematics(result: dict[str, Tensor]) -> dict[str, Tensor]:
    """matplotlib reads text between dollar signs as mathematics."""
    return {key.replace("$", r"\$"): value for key, value in result.items()}


@final
class ClassificationFairness(ReportMetric, TakesScores):
    """Every classification metric, for each attribute.

    >>> fairness = ClassificationFairness(metrics=["auc_gap"])
    >>> fairness.update([0.9, 0.2, 0.4, 0.6], [1, 0, 1, 0], {"sex": ["F", "F", "M", "M"]})
    >>> fairness.compute()
    {'sex/auc_gap': tensor(1.)}
    """

    _task_type = Classification
    _task: Classification

    @property
    def uses_target(self) -> bool:
        return any(statistic.needs_labels for statistic in self._task.contents(()).statistics)

    @property
    def _may_choose_threshold(self) -> bool:
        return bool(self._task.settings.rules) or not self._task.settings.has_threshold

    def _with_thresholds(self, kept: KeptThresholds | None) -> Self:
        copied = self.fresh()
        if kept is not None and kept.suit(self._task.settings):
            copied._task = self._task.with_thresholds(kept)
        return copied


@final
class SegmentationFairness(ReportMetric, TakesMasks):
    """Dice, or any of `measures`, compared for each attribute: over all organs, and in each.

    >>> fairness = SegmentationFairness(metrics=["dice_gap"])
    >>> fairness.update(dice=[0.9, 0.7, 0.5], groups={"site": ["a", "a", "b"]})
    >>> fairness.compute()
    {'site/dice_gap': tensor(0.3000)}
    """

    _task_type = Segmentation
    _finished_scores = ("dice", "nsd", "hd95")


@final
class RegressionFairness(ReportMetric):
    """Each group's mean absolute error, root mean squared error and bias (preds - target), and their gaps.

    >>> fairness = RegressionFairness(metrics=["bias_gap"])
    >>> fairness.update([52, 61, 40, 47], [50, 60, 43, 48], {"sex": ["F", "F", "M", "M"]})
    >>> fairness.compute()
    {'sex/bias_gap': tensor(3.5000)}
    """

    _task_type = Regression

    def update(
        self,
        preds: Data,
        target: Data,
        groups: Data,
        *,
        covariates: Data = None,
        sample_ids: Data = None,
        subject_ids: Data = None,
        sample_weight: Data = None,
    ) -> None:
        """Add a batch of (N,) predicted and true numbers. The other arguments are those of any metric."""
        extras = {"sample_ids": sample_ids, "subject_ids": subject_ids, "sample_weight": sample_weight}
        self._add({"preds": preds, "target": target, "groups": groups, "covariates": covariates, **extras})


@final
class SurvivalFairness(ReportMetric, TakesTimes):
    """Each group's C-index, AUC and observed/expected at a horizon, and their gaps.

    >>> fairness = SurvivalFairness(horizon=2.5, metrics=["worst_group_c_index"])
    >>> fairness.update([3, 2, 1, 3, 1, 2], [1, 2, 3, 1, 2, 3], [1, 1, 0, 1, 1, 0], {"sex": list("FFFMMM")})
    >>> fairness.compute()
    {'sex/worst_group_c_index': tensor(0.6667)}
    """

    _task_type = Survival


@final
class ScoreFairness(ReportMetric):
    """Each group's mean of any named numbers that you compute for each sample, such as SSIM, and their gaps.

    >>> fairness = ScoreFairness(higher_is_better={"ssim": True}, metrics=["worst_group_ssim"])
    >>> fairness.update({"ssim": [0.75, 1.0, 0.5]}, {"sex": ["F", "F", "M"]})
    >>> fairness.compute()
    {'sex/worst_group_ssim': tensor(0.5000)}
    """

    _task_type = NamedScores

    def update(
        self,
        scores: Data,
        groups: Data,
        *,
        covariates: Data = None,
        sample_ids: Data = None,
        subject_ids: Data = None,
        sample_weight: Data = None,
    ) -> None:
        """Add a batch. `scores` is a dict or a DataFrame of (N,) numbers. NaN is left out, with a warning."""
        extras = {"sample_ids": sample_ids, "subject_ids": subject_ids, "sample_weight": sample_weight}
        self._add({"scores": scores, "groups": groups, "covariates": covariates, **extras})
