"""What a picture shows, as plain data: which attribute, class and groups, and each group's value."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, final

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._errors import listed
from torchfair._report.aggregates import Aggregates
from torchfair._report.build import ReportBuilder, Row
from torchfair._report.evidence import Evidence
from torchfair._report.text import capitalised, quoted
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Grouped, Samples
from torchfair._stats.statistic import Statistic

_MOST_IN_OWN_ORDER = 12


class Point(NamedTuple):
    group: str
    position: int  # among the attribute's groups
    n: int
    value: float | None
    too_small: bool  # under min_group_size
    low: float | None = None
    high: float | None = None
    counts: tuple[int, int] | None = None  # of a rate: its numerator and denominator
    is_shown: bool = True  # of a difference: whether its adjusted test shows it

    @property
    def size(self) -> str:
        """What the value rests on."""
        if self.counts is None:
            return f"n={self.n:,}"
        return "{:,} of {:,}".format(*self.counts)

    @property
    def lack(self) -> str:
        """What stands in for a value that there is not."""
        if not self.n:
            return "no samples"
        if self.too_small:
            return "too few to show"
        return "undefined"


@dataclass(frozen=True)
class Panel:
    """One statistic, for the groups of one attribute, in one class or in the whole."""

    attribute: str
    class_name: str | None
    title: str  # of the statistic
    points: list[Point]
    pooled: float | None
    confidence: float | None = None
    note: str = ""  # on the groups that are not shown
    against: str = ""  # what differences are from

    @property
    def gap(self) -> float:
        values = [point.value for point in self.points if point.value is not None]
        if not values:
            return -1.0
        return max(values) - min(values)

    def heading(self, subject: str) -> str:
        heading = f"{capitalised(subject)} by {self.attribute}"
        if self.class_name is None:
            return heading
        return f"{self.class_name}: {heading}"

    def only(self, groups: Sequence[str]) -> "Panel":
        known = {point.group: point for point in self.points}
        return replace(self, points=[known[chosen("groups", group, known)] for group in groups])

    def at_most(self, limit: int) -> "Panel":
        """A few groups keep their order, and more are sorted. Past `limit` the middle goes, so the gap's ends stay."""
        if len(self.points) <= min(limit, _MOST_IN_OWN_ORDER):
            return self
        defined = sorted((point for point in self.points if point.value is not None), key=lambda p: p.value or 0)
        lacking = [point for point in self.points if point.value is None]
        note = ""
        if len(self.points) > limit:
            note = f"{limit} of {len(self.points):,} groups"
        if len(defined) > limit:
            defined = defined[: limit - limit // 2] + defined[len(defined) - limit // 2 :]
            note += ": the lowest and highest"
        if note and lacking:
            note += f"; {len(lacking):,} with no value"
        return replace(self, points=[*defined, *lacking][:limit], note=note)


def chosen(argument: str, value: Any, choices: Iterable[str]) -> str:
    known = list(choices)
    if value not in known:
        raise ValueError(f"{argument} must be one of {listed(known, 30) or 'none here'}, but it is {value!r}.")
    return value


def _number(value: float) -> float | None:
    if np.isnan(value):
        return None
    return float(value)


def measured_points(
    evaluation: Evaluation, statistic: Statistic, samples: Samples, attribute: Attribute
) -> list[Point]:
    grouped = evaluation.grouped(samples, attribute)
    values = np.where(evaluation.compared(statistic, samples, attribute), evaluation.values(statistic, grouped), np.nan)
    return [
        Point(group, position, n, _number(value), n < attribute.min_size)
        for position, (group, n, value) in enumerate(zip(attribute.groups, grouped.n.tolist(), values, strict=True))
    ]


def reference_of(contrasts: Sequence[Row], averaged: bool = False) -> str:
    """What these contrasts of one attribute are against. `averaged` is for a statistic that compares pairs."""
    references = {row["reference"] for row in contrasts} - {None}
    if not references and averaged:
        return "the other groups' mean"
    if not references:
        return "the other groups pooled"
    if len(references) > 1:
        return "the other group"
    return quoted(references)


@final
class Panels:
    """A report's panels. They come from its aggregates where they can, so that a reloaded report has them too."""

    def __init__(self, report: Aggregates, source: ReportBuilder | None) -> None:
        self.report, self.source = report, source

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.report)

    def saved(self, attribute: str, class_name: str | None, statistic: str) -> Panel:
        """Each group's value, and its interval if the report has one."""
        report, points = self.report, []
        too_small = report.too_small(attribute, class_name)
        for position, row in enumerate(report.rows(attribute, class_name)):
            point = Point(row["group"], position, row["n"], row[statistic], row["group"] in too_small)
            low, high = report.limits(row, statistic)
            points.append(point._replace(low=low, high=high, counts=report.counts(row, statistic)))
        pooled = report.pooled(class_name) or report.summary(attribute, class_name)
        panel = Panel(attribute, class_name, report.titles[statistic], points, pooled.get(statistic))
        if (table := report.table("groups")) and any(point.low is not None for point in points):
            return replace(panel, confidence=table["confidence"])
        return panel

    def differences(self, attribute: str, class_name: str | None, statistic: str) -> Panel:
        """Each group's value minus its reference's."""
        evidence = self.evidence
        if not evidence.is_saved:
            raise ValueError("This report was saved without its contrasts. Call contrasts() before to_json().")
        tested_as = class_name
        if evidence.classes == [None]:
            tested_as = None
        rows = [row for row in evidence.rows(attribute, tested_as) if row["statistic"] == statistic]
        sizes = {row["group"]: row["n"] for row in self.report.rows(attribute, class_name)}
        too_small = self.report.too_small(attribute, class_name)
        points = [
            Point(row["group"], position, sizes.get(row["group"], 1), row["difference"], row["group"] in too_small)
            for position, row in enumerate(rows)
        ]
        points = [
            point._replace(low=row["low"], high=row["high"], is_shown=evidence.is_shown(row))
            for point, row in zip(points, rows, strict=True)
        ]
        title = self.report.titles[statistic]
        against = reference_of(rows, self.report.glossary[statistic].compares_pairs)
        return Panel(attribute, class_name, title, points, None, evidence.confidence, against=against)

    def measured(self, attribute: str, class_name: str | None, statistic: Statistic) -> Panel:
        """From the samples, for a statistic that need not be among the report's columns."""
        evaluation, samples = self.live.evaluation, self.samples(class_name)
        points = measured_points(evaluation, statistic, samples, self.attribute(attribute))
        pooled = evaluation.values(statistic, evaluation.grouped(samples, None))[0]
        return Panel(attribute, class_name, statistic.title, points, _number(pooled))

    def grouped(self, panel: Panel) -> Grouped:
        return self.live.evaluation.grouped(self.samples(panel.class_name), self.attribute(panel.attribute))

    @property
    def live(self) -> ReportBuilder:
        if self.source is None:
            raise ValueError(
                "This picture needs the samples, and a saved report holds only aggregates. Plot it before to_json(). "
                "A saved report has 'groups' and 'contrasts', and 'heatmap' if it was made with intersectional=True."
            )
        return self.source

    def samples(self, class_name: str | None) -> Samples:
        if class_name is None:
            return self.live.evaluation.parts[0]
        return self.live.cohort.classes[class_name]

    def attribute(self, name: str) -> Attribute:
        return self.live.cohort.attributes[self.report.attributes.index(name)]

    def statistic(self, name: str) -> Statistic:
        return next(statistic for statistic in self.live.contents.statistics if statistic.name == name)
