"""The rows of a report's contrasts: each group against its reference. These need the samples."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torchfair._report.build import ReportBuilder, Row
from torchfair._stats.results import IntervalOptions
from torchfair._stats.tables import contrast_rows

USUAL_COLUMNS = ("value", "reference_value", "difference", "low", "high", "p_value", "adjusted_p")
COLUMNS = (
    *USUAL_COLUMNS,
    *("crude_difference", "crude_low", "crude_high", "model_difference", "baseline_difference"),
    *("n", "reference_n", "events", "reference_events", "left_out", "n_classes", "reference", "reason"),
)
"""Those that users see, in order. Some come only with `adjust_for`, a `baseline` or several classes."""
ALL_OTHERS = "all others"


class Question(NamedTuple):
    reference: Mapping[str, Any] | None = None
    adjust_for: Sequence[str] = ()
    baseline: ReportBuilder | None = None
    within_groups: bool = False

    @property
    def is_plain(self) -> bool:
        return self.reference is None and not (self.adjust_for or self.baseline or self.within_groups)


_PLAIN = Question()


class Standardised(NamedTuple):
    """Contrasts that a page shows beside the crude ones."""

    covariates: list[str]
    rows: list[Row]


def family_rows(source: ReportBuilder, options: IntervalOptions, question: Question = _PLAIN) -> list[Row]:
    """Every contrast of a report under one adjustment: those of each class, and the headline's, whose class is None."""
    return _rows(source, options, question, "all")


def rows_for_findings(source: ReportBuilder, options: IntervalOptions) -> list[Row]:
    """`family_rows`, but an AUC is set against the mean of the other groups' AUCs.

    That of their samples pooled rises with the differences in risk between them, so every group could be "behind".
    """
    if all(len(attribute.groups) <= 2 for attribute in source.cohort.attributes):
        return family_rows(source, options)
    return family_rows(source, options, Question(within_groups=True))


def headline_rows(source: ReportBuilder, options: IntervalOptions, question: Question = _PLAIN) -> list[Row]:
    rows = _rows(source, options, question, "headline")
    return _shown(rows, ["attribute", "group", "statistic"], COLUMNS)


def class_rows(source: ReportBuilder, options: IntervalOptions, question: Question = _PLAIN) -> list[Row]:
    rows = _rows(source, options, question, "classes")
    return _shown(rows, ["attribute", "group", "class", "statistic"], [name for name in COLUMNS if name != "n_classes"])


def named_references(rows: Sequence[Row]) -> dict[str, str]:
    """By attribute, where a reference was chosen. Such a group has no rows of its own."""
    groups = {(row["attribute"], row["group"]) for row in rows}
    chosen = [row for row in rows if row["reference"] not in (None, ALL_OTHERS)]
    return {row["attribute"]: row["reference"] for row in chosen if (row["attribute"], row["reference"]) not in groups}


def _shown(rows: list[Row], index: list[str], columns: Sequence[str]) -> list[Row]:
    rows = [row | {"reference": row["reference"] or ALL_OTHERS} for row in rows]
    return [{name: row[name] for name in (*index, *columns) if name in row} for row in rows]


def _rows(source: ReportBuilder, options: IntervalOptions, question: Question, level: Any) -> list[Row]:
    statistics, baseline = source.contents.statistics, None
    if question.baseline is not None:
        if source.contents.task != question.baseline.contents.task:
            raise ValueError(f"The baseline cannot be paired: it is a {question.baseline.contents.task} report.")
        baseline, shared = question.baseline.evaluation, {each.name for each in question.baseline.contents.statistics}
        statistics = [statistic for statistic in statistics if statistic.name in shared]
        if not statistics:
            raise ValueError("The baseline has none of this report's statistics. Make both with the same metrics.")
    asked: dict[str, Any] = question._asdict() | {"baseline": baseline}
    rows = contrast_rows(source.evaluation, statistics, options, level=level, **asked)
    titles = {statistic.name: statistic.title for statistic in statistics}
    return [row | {"z": -row["p_value"], "title": titles[row["statistic"]]} for row in rows]
