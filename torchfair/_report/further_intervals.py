"""The intervals that tables and pictures show beside `group_intervals`: of all groups pooled, and of each organ."""

from torchfair._data.groups.attributes import Attribute
from torchfair._report.build import ReportBuilder, Row
from torchfair._report.glossary import main_statistics
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.group_table import Classes, rows_of_class
from torchfair._stats.results import IntervalOptions
from torchfair._stats.samples import Samples
from torchfair._stats.statistic import Statistic
from torchfair._stats.tables import group_rows


def estimates(
    evaluation: Evaluation,
    statistic: Statistic,
    samples: Samples,
    attribute: Attribute | None,
    options: IntervalOptions,
) -> list[Row]:
    """Each group's value, interval, and reason for what it lacks. Without an attribute, those of all as one."""
    rows = rows_of_class(evaluation, statistic, Classes((samples,), {0: None}), 0, attribute, options)
    return [{name: row[name] for name in ("value", "low", "high", "reason")} for row in rows]


def further_rows(source: ReportBuilder, options: IntervalOptions) -> list[Row]:
    """A pooled row has None as its attribute and group."""
    rows = group_rows(source.evaluation, main_statistics(source.contents.statistics), options)
    has_whole = source.cohort.whole is not None
    return [
        {name: value for name, value in row.items() if name != "n"}
        for row in rows
        if row["attribute"] is None or (has_whole and row["class"] is not None)
    ]
