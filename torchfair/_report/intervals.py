"""The rows of a report's interval tables. These need the samples."""

from dataclasses import asdict

from torchfair._report.build import ReportBuilder, Row
from torchfair._report.further_intervals import estimates
from torchfair._stats.intervals import class_interval, metric_interval
from torchfair._stats.results import IntervalOptions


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
            (
                place | {"statistic": statistic.name},
                estimates(source.evaluation, statistic, samples, attribute, options),
            )
            for place, samples in parts
            for statistic in source.contents.statistics
        ]
        for index, group in enumerate(attribute.groups):
            rows += [{"attribute": attribute.name, "group": group} | place | cells[index] for place, cells in columns]
    return rows
