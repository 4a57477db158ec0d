"""The rows of a report's interval tables. These need the samples."""

from dataclasses import asdict

from torchfair._report.build import ReportBuilder, Row
from torchfair._uncertainty import IntervalOptions, class_interval, group_intervals, metric_interval


def metric_rows(source: ReportBuilder, plan: IntervalOptions) -> list[Row]:
    return [
        {"attribute": attribute.name, "metric": definition.name}
        | asdict(metric_interval(source.evaluation, definition, attribute, source.headline_average, plan))
        for attribute in source.cohort.attributes
        for definition in source.contents.metrics
    ]


def class_rows(source: ReportBuilder, plan: IntervalOptions) -> list[Row]:
    return [
        {"attribute": attribute.name, "class": name, "metric": definition.name}
        | asdict(class_interval(source.evaluation, definition, samples, attribute, plan))
        for attribute in source.cohort.attributes
        for name, samples in source.cohort.classes.items()
        for definition in source.contents.metrics
    ]


def group_rows(source: ReportBuilder, plan: IntervalOptions) -> list[Row]:
    evaluation, cohort, rows = source.evaluation, source.cohort, []
    parts = (
        [({"class": name}, part) for name, part in cohort.classes.items()]
        if cohort.whole is None
        else [({}, cohort.whole)]
    )
    for attribute in cohort.attributes:
        columns = [
            (
                place | {"statistic": statistic.name},
                evaluation.values(statistic, evaluation.grouped(samples, attribute)),
                group_intervals(evaluation, statistic, samples, attribute, plan),
                evaluation.left_out(statistic, samples, attribute),
            )
            for place, samples in parts
            for statistic in source.contents.statistics
        ]
        for index, group in enumerate(attribute.groups):
            for place, values, ends, left_out in columns:
                numbers = {"value": values[index], "low": ends.low[index], "high": ends.high[index]}
                shown = {name: None if index in left_out else float(number) for name, number in numbers.items()}
                reason = left_out.get(index, ends.reasons[index])
                rows.append({"attribute": attribute.name, "group": group} | place | shown | {"reason": reason})
    return rows
