"""The rows of a report's contrasts: each group against its reference. These need the samples."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from torchfair._report import study
from torchfair._report.build import ReportBuilder, Row
from torchfair._report.contrast_rows import AttributeContrasts
from torchfair._report.pairing import paired
from torchfair._stats import multiplicity
from torchfair._stats.results import IntervalOptions

USUAL_COLUMNS = ("value", "reference_value", "difference", "low", "high", "p_value", "adjusted_p")
COLUMNS = (
    *USUAL_COLUMNS,
    *("crude_difference", "crude_low", "crude_high", "model_difference", "baseline_difference"),
    *("n", "reference_n", "events", "reference_events", "left_out", "n_classes", "reference", "reason"),
)
"""Those that users see, in order. Some come only with `adjust_for`, a `baseline` or several classes."""
ALL_OTHERS = "all others"

# Both tables ask for the same rows. An entry goes when its report does.
_PLAIN_ROWS: WeakKeyDictionary[ReportBuilder, tuple[IntervalOptions, list[Row]]] = WeakKeyDictionary()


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
    return _with_adjusted_p(_rows(source, options, question))


def rows_for_findings(source: ReportBuilder, options: IntervalOptions) -> list[Row]:
    """`family_rows`, but an AUC is set against the mean of the other groups' AUCs.

    That of their samples pooled rises with the differences in risk between them, so every group could be "behind".
    """
    if all(len(attribute.groups) <= 2 for attribute in source.cohort.attributes):
        return family_rows(source, options)
    return family_rows(source, options, Question(within_groups=True))


def headline_rows(source: ReportBuilder, options: IntervalOptions, question: Question = _PLAIN) -> list[Row]:
    rows = [row for row in _rows(source, options, question) if row["class"] is None]
    return _shown(rows, ["attribute", "group", "statistic"], COLUMNS)


def class_rows(source: ReportBuilder, options: IntervalOptions, question: Question = _PLAIN) -> list[Row]:
    rows = _rows(source, options, question)
    if len(source.cohort.classes) == 1:
        rows = [row | {"class": name} for name in source.cohort.classes for row in rows]
    rows = [row for row in rows if row["class"] is not None]
    return _shown(rows, ["attribute", "group", "class", "statistic"], [name for name in COLUMNS if name != "n_classes"])


def named_references(rows: Sequence[Row]) -> dict[str, str]:
    """By attribute, where a reference was chosen. Such a group has no rows of its own."""
    groups = {(row["attribute"], row["group"]) for row in rows}
    chosen = [row for row in rows if row["reference"] not in (None, ALL_OTHERS)]
    return {row["attribute"]: row["reference"] for row in chosen if (row["attribute"], row["reference"]) not in groups}


def _shown(rows: list[Row], index: list[str], columns: Sequence[str]) -> list[Row]:
    rows = [row | {"reference": row["reference"] or ALL_OTHERS} for row in _with_adjusted_p(rows)]
    return [{name: row[name] for name in (*index, *columns) if name in row} for row in rows]


def _with_adjusted_p(rows: list[Row]) -> list[Row]:
    p_values = {row["test"]: row["p_value"] for row in rows if row["test"] is not None}
    adjusted = dict(zip(p_values, multiplicity.adjusted(np.array([*p_values.values()], float)).tolist(), strict=True))
    return [row | {"adjusted_p": adjusted.get(row["test"], np.nan)} for row in rows]


def _rows(source: ReportBuilder, options: IntervalOptions, question: Question) -> list[Row]:
    if not source.cohort.attributes:
        return []
    if not question.is_plain:
        return _answer(source, options, question)
    if source not in _PLAIN_ROWS or _PLAIN_ROWS[source][0] != options:
        _PLAIN_ROWS[source] = options, _answer(source, options, question)
    return _PLAIN_ROWS[source][1]


def _answer(source: ReportBuilder, options: IntervalOptions, question: Question) -> list[Row]:
    if question.within_groups and question.adjust_for:
        raise ValueError("adjust_for pools the reference in each stratum, so it cannot be combined with within_groups.")
    references = study.references(source.evaluation, question.reference)
    covariates = study.covariates(source.cohort, question.adjust_for)
    statistics, baselines = source.contents.statistics, None
    if question.baseline is not None:
        baselines = paired(source, question.baseline)
        shared = {statistic.name for statistic in question.baseline.contents.statistics}
        statistics = [statistic for statistic in statistics if statistic.name in shared]
        if not statistics:
            raise ValueError("The baseline has none of this report's statistics. Make both with the same metrics.")
    rows = []
    with np.errstate(all="ignore"):
        for reference in references:
            others = [name for name in covariates if name != reference.attribute.name]
            if covariates and not others:
                continue
            contrasts = AttributeContrasts(source, reference, statistics, baselines, options, question.within_groups)
            rows += contrasts.rows(others)
    _number_tests(rows, two_classes=len(source.cohort.classes) == 2)
    return rows


def _number_tests(rows: list[Row], two_classes: bool) -> None:
    """Rows that mirror each other are one test, and are known by their equal figures.

    Two rates can add up to 1, two groups are each the other's reference, and two classes can be each other's negatives.
    """
    numbers: dict[tuple[Any, ...], int] = {}
    for row in rows:
        row["test"] = None
        if not math.isnan(row["p_value"]):
            place = row["attribute"], frozenset([row["group"], row["reference"]]), two_classes or row["class"]
            row["test"] = numbers.setdefault((place, row["z"], f"{abs(row['difference']):.7e}"), len(numbers))
