"""The steps that report metrics and the `evaluate` functions share."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, final

from torchfair._data.batch import Batch
from torchfair._data.groups.intersections import Crossings, joined
from torchfair._errors import issue_warnings
from torchfair._keywords import one_or_several
from torchfair._report.analysis import Analysis
from torchfair._report.report import FairnessReport
from torchfair._report.values import report_values
from torchfair._stats.evaluation import Evaluation
from torchfair._tasks.contents import Contents
from torchfair._tasks.task import Task

Names = Iterable[Any] | None


@final
class ReportMaker:
    """A task, with the choice of a report's rows and columns."""

    def __init__(
        self, kind: type[Task], options: Mapping[str, Any], metrics: Names, intersectional: Any, primary: Names
    ) -> None:
        self._metrics, self._primary = one_or_several(metrics), one_or_several(primary)
        self.task = kind.for_report(options, self._metrics, self._primary)
        self._crossings = Crossings(intersectional)
        if kind.has_fixed_catalog:
            self.contents(())  # a wrong name fails now

    def contents(self, columns: Collection[str]) -> Contents:
        """For a batch with these columns."""
        catalog, options = self.task.catalog(columns), self.task.settings.chosen()
        if not (columns or self.task.has_fixed_catalog):  # the names come with the data
            return Contents.of(catalog, None, None, options)
        return Contents.of(catalog, self._metrics, self._primary, options)

    def attribute_names(self, batch: Batch) -> list[str]:
        """The rows of the summary, which do not depend on the batch's values."""
        if not batch.attributes:
            return []
        return [*batch.attributes, *map(joined, self._crossings.names(batch.attributes))]

    def evaluate(self, batch: Batch) -> Evaluation:
        return self.task.evaluate(batch, self._crossings)

    def analysis(self, evaluation: Evaluation) -> Analysis:
        batch = evaluation.cohort.batch
        return Analysis(evaluation, self.contents(() if batch is None else batch.columns), self.task)

    def report(self, evaluation: Evaluation) -> FairnessReport:
        analysis = self.analysis(evaluation)
        if evaluation.settings.undefined == "raise":
            issue_warnings([each for each in analysis.warnings() if each.code == "undefined"], "raise")
        return FairnessReport(report_values(analysis), analysis)

    def blank_report(self, reason: str) -> FairnessReport:
        """A report with no figures, for samples that cannot be read."""
        analysis = self.analysis(self.evaluate(Batch({})))
        return FairnessReport(report_values(analysis, blank_because=reason), analysis)
