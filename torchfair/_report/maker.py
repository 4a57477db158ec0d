"""The steps that report metrics and the `evaluate` functions share."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import fields
from typing import Any, final

from torchfair._data.batch import Batch
from torchfair._data.groups.intersections import Crossings, joined
from torchfair._errors import issue_warnings
from torchfair._report.build import ReportBuilder
from torchfair._report.contents import Contents
from torchfair._report.report import FairnessReport
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.catalog import CLASSIFICATION
from torchfair._tasks.classification.kept_thresholds import KeptThresholds
from torchfair._tasks.classification.task import Classification
from torchfair._tasks.segmentation.catalog import SEGMENTATION
from torchfair._tasks.segmentation.options import SegmentationSettings
from torchfair._tasks.segmentation.task import Segmentation
from torchfair._tasks.task import Task

Names = Iterable[Any] | None


@final
class ReportMaker:
    """A task, with the choice of a report's rows and columns."""

    def __init__(self, task: Task, metrics: Names, intersectional: Any, primary: Names = None) -> None:
        self.task = task
        self._metrics, self._primary = _as_list(metrics), _as_list(primary)
        self._crossings = Crossings(intersectional)
        self._kept: KeptThresholds | None = None
        if task.has_fixed_catalog:
            self.contents(())  # a wrong name fails now

    @classmethod
    def for_classifier(
        cls, options: Mapping[str, Any], metrics: Names, intersectional: Any, primary: Names = None
    ) -> "ReportMaker":
        """A classifier's task keeps only what the chosen columns need."""
        metrics, primary = _as_list(metrics), _as_list(primary)
        contents = Contents.of(CLASSIFICATION, metrics, primary, {})
        needs_target = any(statistic.needs_labels for statistic in _asked_for(contents, metrics, primary))
        task = Classification(options, contents.statistics, needs_target, for_report=True)
        return cls(task, metrics, intersectional, primary)

    @classmethod
    def for_masks(
        cls, options: Mapping[str, Any], metrics: Names, intersectional: Any, primary: Names = None
    ) -> "ReportMaker":
        """What the chosen columns need is measured, whether or not `measures` names it."""
        metrics, primary = _as_list(metrics), _as_list(primary)
        contents = Contents.of(SEGMENTATION, metrics, primary, SegmentationSettings.of(options).chosen())
        columns = {column for statistic in _asked_for(contents, metrics, primary) for column in statistic.columns}
        return cls(Segmentation(options, columns), metrics, intersectional, primary)

    def with_thresholds(self, kept: KeptThresholds) -> "ReportMaker":
        """A copy that makes its decisions with thresholds from other data."""
        maker, settings = copy(self), self.task.settings
        maker._kept = kept
        if getattr(settings, "score_bins", None):
            options = {field.name: getattr(settings, field.name) for field in fields(settings)}
            maker.task = self.for_classifier(options | kept.as_options(), self._metrics, False, self._primary).task
        return maker

    def contents(self, columns: Collection[str]) -> Contents:
        """For a table with these columns."""
        catalog, options = self.task.catalog(columns), self.task.settings.chosen()
        if not (columns or self.task.has_fixed_catalog):  # the names come with the data
            return Contents.of(catalog, None, None, options)
        return Contents.of(catalog, self._metrics, self._primary, options)

    def attribute_names(self, table: Batch) -> list[str]:
        """The rows of the summary, which do not depend on the table's values."""
        if not table.attributes:
            return []
        return [*table.attributes, *map(joined, self._crossings.names(table.attributes))]

    def evaluate(self, table: Batch) -> Evaluation:
        evaluation = self.task.evaluate(table, self._crossings)
        if self._kept is not None:
            self._kept.impose(evaluation.cohort)
        return evaluation

    def builder(self, evaluation: Evaluation) -> ReportBuilder:
        columns: Collection[str] = ()
        if evaluation.cohort.batch is not None:
            columns = evaluation.cohort.batch.columns
        return ReportBuilder(evaluation, self.contents(columns), self.task)

    def report(self, evaluation: Evaluation) -> FairnessReport:
        builder = self.builder(evaluation)
        if evaluation.settings.undefined == "raise":
            issue_warnings([each for each in builder.warnings() if each.code == "undefined"], "raise")
        return FairnessReport(builder.data(), builder)

    def blank_report(self, reason: str) -> FairnessReport:
        """A report with no figures, for samples that cannot be read."""
        builder = self.builder(self.evaluate(Batch({})))
        return FairnessReport(builder.data(blank_because=reason), builder)


def _as_list(names: Names) -> list[Any] | None:
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [names]
    return list(names)


def _asked_for(contents: Contents, metrics: Names, primary: Names) -> list[Statistic]:
    """The statistics that the user named."""
    if metrics is not None:
        return contents.statistics
    if primary is not None:
        return contents.primary
    return []
