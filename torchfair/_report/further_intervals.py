"""The intervals that tables and pictures show beside `group_intervals`: of all groups pooled, and of each organ."""

from torchfair._data.groups.attributes import Attribute
from torchfair._report.build import ReportBuilder, Row
from torchfair._report.glossary import main_statistics
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.intervals import group_intervals
from torchfair._stats.results import IntervalOptions
from torchfair._stats.samples import Samples
from torchfair._stats.statistic import Statistic


def estimates(
    evaluation: Evaluation,
    statistic: Statistic,
    samples: Samples,
    attribute: Attribute | None,
    options: IntervalOptions,
) -> list[Row]:
    """Each group's value, interval, and reason for what it lacks. Without an attribute, those of all as one."""
    values = evaluation.values(statistic, evaluation.grouped(samples, attribute))
    low, high, reasons = group_intervals(evaluation, statistic, samples, attribute, options)
    cells = zip(values.tolist(), low.tolist(), high.tolist(), reasons, strict=True)
    rows = [dict(zip(("value", "low", "high", "reason"), each, strict=True)) for each in cells]
    if attribute is not None:
        for index, reason in evaluation.left_out(statistic, samples, attribute).items():
            rows[index] = dict.fromkeys(rows[index]) | {"reason": reason}
    return rows


def further_rows(source: ReportBuilder, options: IntervalOptions) -> list[Row]:
    """A pooled row has None as its attribute and group."""
    cohort, rows = source.cohort, []
    parts: dict[str | None, Samples] = dict(cohort.classes.items())
    if cohort.whole is not None:
        parts[None] = cohort.whole
    for class_name, samples in parts.items():
        for statistic in main_statistics(source.contents.statistics):
            place = {"class": class_name, "statistic": statistic.name}
            (pooled,) = estimates(source.evaluation, statistic, samples, None, options)
            rows.append({"attribute": None, "group": None} | place | pooled)
            if class_name is None or cohort.whole is None:
                continue
            for attribute in cohort.attributes:
                of_groups = estimates(source.evaluation, statistic, samples, attribute, options)
                for group, cells in zip(attribute.groups, of_groups, strict=True):
                    rows.append({"attribute": attribute.name, "group": group} | place | cells)
    return rows
