"""The rows of each metric's value, interval and test."""

from collections.abc import Sequence

from torchfair._stats.comparison import Definition
from torchfair._stats.evaluation import Evaluation, Result
from torchfair._stats.intervals.metrics import class_intervals, metric_interval
from torchfair._stats.results import Interval, IntervalOptions, Row


def metric_rows(
    evaluation: Evaluation,
    definitions: Sequence[Definition],
    options: IntervalOptions,
    average: str | None,
    with_test: bool = True,
) -> list[Row]:
    """Each attribute's headline in each metric. Without `with_test` there is no p-value or chance level."""
    return [
        {"attribute": attribute.name, "metric": definition.name}
        | _figures(
            evaluation.measure(definition, attribute, average),
            metric_interval(evaluation, definition, attribute, average, options, with_test),
        )
        for attribute in evaluation.cohort.attributes
        for definition in definitions
    ]


def class_metric_rows(
    evaluation: Evaluation, definitions: Sequence[Definition], options: IntervalOptions, with_test: bool = True
) -> list[Row]:
    """`metric_rows` for each class, of the metrics that have a value for each."""
    classes, rows = evaluation.cohort.classes, []
    definitions = [each for each in definitions if each.per_class]
    for attribute in evaluation.cohort.attributes if classes else ():
        intervals = [class_intervals(evaluation, each, attribute, options, with_test) for each in definitions]
        rows += [
            {"attribute": attribute.name, "class": name, "metric": definition.name}
            | _figures(evaluation.compare(definition, samples, attribute), of_classes[name])
            for name, samples in classes.items()
            for definition, of_classes in zip(definitions, intervals, strict=True)
        ]
    return rows


def _figures(result: Result, interval: Interval) -> Row:
    return vars(interval) | {"size": result.size, "uninformative": result.uninformative}
