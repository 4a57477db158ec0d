"""A report's tables of intervals and tests. Each is a function of the samples and the options."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from torchfair._errors import with_article
from torchfair._report.analysis import Analysis
from torchfair._stats.contrasts.rows import CONTRAST_COLUMNS, contrast_rows
from torchfair._stats.intervals.group_rows import Level, group_rows
from torchfair._stats.intervals.metric_rows import class_metric_rows, metric_rows
from torchfair._stats.intervals.sample_size import precision_rows
from torchfair._stats.results import IntervalOptions, Row
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.statistics.calibration_table import calibration_rows, why_no_calibration

TABLES = (
    "primary",  # the contrasts of the primary statistics under one adjustment, which findings rest on
    *("groups", "overall"),  # each group's statistics, and those of all samples
    *("metrics", "class_metrics", "contrasts", "class_contrasts", "calibration"),  # what those methods return
    *("class_checks", "joint_checks"),  # a metric in each class: alone, and sharing the error rate with the others
    "ranges",  # for a band on every group
    "precision",  # for cases_needed
)
_OF_TESTS = (
    *("attribute", "group", "class", "statistic", "reference", "value", "reference_value", "difference", "low", "high"),
    *("p_value", "adjusted_p", "test", "n", "reference_n", "events", "reference_events", "reason"),
)
_OF_CHECKS = (
    *("attribute", "class", "metric", "value", "low", "high"),
    *("size", "size_low", "size_high", "reason", "uninformative"),
)


def interval_rows(analysis: Analysis, table: str, only: str | None, options: IntervalOptions) -> list[Row] | None:
    """`only` is the statistic or metric needed, or for calibration the class. None if there is no such table."""
    evaluation, cohort = analysis.evaluation, analysis.cohort
    if table == "calibration" and why_no_calibration(evaluation, analysis.contents.task):
        return None
    if not cohort.attributes:
        return []
    statistics = [each for each in analysis.contents.statistics if only in (None, each.name)]
    metrics = [each for each in analysis.contents.metrics if only in (None, each.name)]
    match table:
        case "primary":
            return _with(_OF_TESTS, contrast_rows(evaluation, analysis.primary, options))
        case "groups":
            return group_rows(evaluation, statistics, options, cohort.attributes)
        case "overall":
            return group_rows(evaluation, statistics, options, [None])
        case "metrics":
            return metric_rows(evaluation, metrics, options, analysis.headline_average, with_test=only is None)
        case "class_metrics":
            return class_metric_rows(evaluation, metrics, options)
        case "contrasts":
            return contrast_table(analysis, options, "headline")
        case "class_contrasts":
            return contrast_table(analysis, options, "classes")
        case "calibration":
            return calibration_rows(evaluation, options, [only] if only else [])
        case "class_checks" | "joint_checks":
            shared = _shared_by(options, len(cohort.classes) if table == "joint_checks" else 1)
            return _with(_OF_CHECKS, class_metric_rows(evaluation, metrics, shared, with_test=False))
        case "ranges":
            return _ranges(analysis, statistics, options)
        case "precision":
            return precision_rows(evaluation, metrics, options)
    raise KeyError(table)


def _shared_by(options: IntervalOptions, tests: int) -> IntervalOptions:
    """Any of so many intervals could miss by luck, so they share the error rate (Bonferroni)."""
    if tests < 2:
        return options
    return replace(options, confidence=1 - (1 - options.confidence) / tests)


def _ranges(analysis: Analysis, statistics: list[Statistic], options: IntervalOptions) -> list[Row]:
    """For each attribute and class, what some group is surely above, and what some group is surely below."""
    found: dict[tuple[str | None, ...], Row] = {}
    for attribute in analysis.cohort.attributes:
        shared = _shared_by(options, len(attribute.groups) * max(len(analysis.cohort.classes), 1))
        for row in group_rows(analysis.evaluation, statistics, shared, [attribute]):
            if row["low"] <= row["high"]:
                place = {name: row[name] for name in ("attribute", "class", "statistic")}
                ends = found.setdefault((*place.values(),), place | {"above": row["low"], "below": row["high"]})
                ends |= {"above": max(ends["above"], row["low"]), "below": min(ends["below"], row["high"])}
    return list(found.values())


def contrast_table(
    analysis: Analysis, options: IntervalOptions, level: Level, baseline: Analysis | None = None, **question: Any
) -> list[Row]:
    """The rows that users see. `question` has the other arguments of `contrasts()`."""
    if not analysis.cohort.attributes:
        return []
    statistics = analysis.contents.statistics
    if baseline is not None:
        if (task := baseline.contents.task) != analysis.contents.task:
            raise ValueError(f"The baseline cannot be paired with this report: it is {with_article(task)} report.")
        shared = {statistic.name for statistic in baseline.contents.statistics}
        statistics = [statistic for statistic in statistics if statistic.name in shared]
        if not statistics:
            raise ValueError("The baseline has none of this report's statistics. Make both with the same metrics.")
        question["baseline"] = baseline.evaluation
    rows = contrast_rows(analysis.evaluation, statistics, options, level=level, **question)
    columns = ["attribute", "group", "statistic", *CONTRAST_COLUMNS]
    if level == "classes":
        columns = ["class", *(name for name in columns if name != "n_classes")]
    return _with(columns, (row | {"reference": row["reference"] or "all others"} for row in rows))


def _with(columns: Iterable[str], rows: Iterable[Row]) -> list[Row]:
    names = list(columns)
    return [{name: row[name] for name in names if name in row} for row in rows]
