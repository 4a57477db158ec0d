"""The rows of a report's interval tables. These need the samples."""

from torchfair._report.build import ReportBuilder, Row
from torchfair._stats import tables
from torchfair._stats.results import IntervalOptions


def _without(rows: list[Row], *names: str) -> list[Row]:
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def metric_rows(source: ReportBuilder, options: IntervalOptions) -> list[Row]:
    rows = tables.metric_rows(source.evaluation, source.contents.metrics, options, source.headline_average)
    return _without(rows, "size", "uninformative")


def class_rows(source: ReportBuilder, options: IntervalOptions, with_test: bool = True) -> list[Row]:
    rows = tables.class_metric_rows(source.evaluation, source.contents.metrics, options, with_test)
    return _without(rows, "size", "uninformative")


def group_rows(source: ReportBuilder, options: IntervalOptions) -> list[Row]:
    rows = tables.group_rows(source.evaluation, source.contents.statistics, options)
    rows = [row for row in rows if row["attribute"] is not None]
    if source.cohort.whole is None:
        return _without([row for row in rows if row["class"] is not None], "n")
    return _without([row for row in rows if row["class"] is None], "n", "class")
