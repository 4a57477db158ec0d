"""The rows of a report's interval tables. These need the samples."""

from dataclasses import asdict

from torchfair._core.samples import Samples
from torchfair._core.statistic import Statistic
from torchfair._groups.attributes import Attribute
from torchfair._report.build import ReportBuilder, Row
from torchfair._uncertainty import IntervalOptions, class_interval, group_intervals, metric_interval


def metric_rows(source: ReportBuilder, options: IntervalOptions) -> list[Row]:
    return [
        {"attribute": attribute.name, "metric": definition.name}
        | asdict(metric_interval(source.evaluation, definition, attribute, source.headline_average, options))
        for attribute in source.cohort.attributes
        for definition in source.contents.metrics
    ]


def class_rows(source: ReportBuilder, options: IntervalOptions, with_test: bool = True) -> list[Row]:
    return [
        {"attribute": attribute.name, "class": name, "metric": definition.name}
        | asdict(class_interval(source.evaluation, definition, samples, attribute, options, with_test))
        for attribute in source.cohort.attributes
        for name, samples in source.cohort.classes.items()
        for definition in source.contents.metrics
    ]


def group_rows(source: ReportBuilder, options: IntervalOptions) -> list[Row]:
    cohort, rows = source.cohort, []
    parts = [({"class": name}, samples) for name, samples in cohort.classes.items()]
    if cohort.whole is not None:
        parts = [({}, cohort.whole)]
    for attribute in cohort.attributes:
        columns = [
            (place | {"statistic": statistic.name}, _of_each_group(source, statistic, samples, attribute, options))
            for place, samples in parts
            for statistic in source.contents.statistics
        ]
        for index, group in enumerate(attribute.groups):
            rows += [{"attribute": attribute.name, "group": group} | place | cells[index] for place, cells in columns]
    return rows


def _of_each_group(
    source: ReportBuilder, statistic: Statistic, samples: Samples, attribute: Attribute, options: IntervalOptions
) -> list[Row]:
    evaluation = source.evaluation
    values = evaluation.values(statistic, evaluation.grouped(samples, attribute))
    low, high, reasons = group_intervals(evaluation, statistic, samples, attribute, options)
    cells = zip(values.tolist(), low.tolist(), high.tolist(), reasons, strict=True)
    rows = [dict(zip(("value", "low", "high", "reason"), each, strict=True)) for each in cells]
    for index, reason in evaluation.left_out(statistic, samples, attribute).items():
        rows[index] = dict.fromkeys(rows[index]) | {"reason": reason}
    return rows
