"""What a plot shows, as plain data. matplotlib and the page both draw from it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, final

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._errors import listed
from torchfair._report.aggregates import Aggregates
from torchfair._report.analysis import Analysis
from torchfair._report.summary.findings import is_finding, primary_rows
from torchfair._report.text import capitalised, number, quoted
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.results import Row
from torchfair._stats.samples import Grouped, Samples
from torchfair._stats.statistic import Statistic
from torchfair._tasks.catalog import PLOTS
from torchfair._tasks.curves import Curve, CurvePlot, Labels

# Okabe and Ito's colours, without the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MOST_IN_OWN_ORDER = 12


class Point(NamedTuple):
    group: str
    position: int  # among the attribute's groups
    n: int
    value: float | None
    too_small: bool = False  # under min_group_size
    low: float | None = None
    high: float | None = None
    counts: tuple[int, int] | None = None  # of a rate: its numerator and denominator
    is_found: bool = False  # a finding names it

    @property
    def size(self) -> str:
        """What the value rests on."""
        if self.counts is None:
            return f"n={self.n:,}"
        return "{:,} of {:,}".format(*self.counts)

    @property
    def lack(self) -> str:
        """What stands in for a missing value."""
        if not self.n:
            return "no samples"
        return "too few to show" if self.too_small else "undefined"


@final
@dataclass(frozen=True)
class Panel:
    """One statistic, for the groups of one attribute, in one class or in the whole."""

    attribute: str
    class_name: str | None
    title: str  # of the statistic
    points: list[Point]
    pooled: float | None = None
    note: str = ""  # on the groups that are not shown
    against: str = ""  # what differences are from

    def heading(self, subject: str) -> str:
        heading = f"{capitalised(subject)} by {self.attribute}"
        return heading if self.class_name is None else f"{self.class_name}: {heading}"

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


class Chart(NamedTuple):
    """A task's plot of one panel. The lists follow the panel's points."""

    plot: CurvePlot
    panel: Panel
    labels: Labels
    curves: list[Curve | None]
    legend: list[tuple[str, str]]  # the group, and its figures


def chosen(argument: str, value: Any, choices: Iterable[str]) -> str:
    known = list(choices)
    if value not in known:
        raise ValueError(f"{argument} must be one of {listed(known, 30) or 'none here'}, but it is {value!r}.")
    return value


def widest_first(report: Aggregates, attributes: Sequence[str], statistic: str) -> list[str]:
    """The classes, by their largest gap between groups."""

    def gap(attribute: str, name: str) -> float:
        known = [row[statistic] for row in report.rows(attribute, name) if row.get(statistic) is not None]
        return max(known) - min(known) if known else -1.0

    return sorted(report.classes, key=lambda name: -max(gap(attribute, name) for attribute in attributes))


def values(report: Aggregates, attribute: str, class_name: str | None, statistic: str) -> Panel:
    """Each group's value and interval, which a reloaded report has too."""
    too_small = report.too_small(attribute, class_name)
    points = [
        Point(
            row["group"],
            position,
            row["n"],
            row.get(statistic),
            row["group"] in too_small,
            *report.limits(row, statistic),
            report.counts(row, statistic),
        )
        for position, row in enumerate(report.rows(attribute, class_name))
    ]
    pooled = report.pooled(class_name) or report.metric_values(attribute, class_name)
    return Panel(attribute, class_name, report.titles[statistic], points, pooled.get(statistic))


def differences(report: Aggregates, attribute: str, class_name: str | None, statistic: str) -> Panel:
    """Each group's value minus its reference's."""
    tested_as = class_name if len(report.classes) > 1 else None
    if statistic in report.primary and report.intervals("primary") is not None:
        rows = primary_rows(report, attribute, tested_as)
    elif (table := report.intervals("contrasts" if tested_as is None else "class_contrasts")) is not None:
        rows = [row for row in table if (row["attribute"], row.get("class")) == (attribute, tested_as)]
    else:
        raise ValueError("This report was saved without its contrasts. Evaluate the predictions again.")
    rows = [row for row in rows if row["statistic"] == statistic]
    sizes = {row["group"]: row["n"] for row in report.rows(attribute, class_name)}
    too_small, points = report.too_small(attribute, class_name), []
    for position, row in enumerate(rows):
        group = row["group"]
        point = Point(group, position, sizes.get(group, 1), row["difference"], group in too_small)
        points.append(point._replace(low=row["low"], high=row["high"], is_found=is_finding(report, row)))
    against = _reference(rows, report.glossary[statistic].compares_pairs)
    return Panel(attribute, class_name, report.titles[statistic], points, against=against)


def _reference(contrasts: Sequence[Row], is_averaged: bool) -> str:
    references = {row["reference"] for row in contrasts} - {None, "all others"}
    if not references:
        return "the other groups' mean" if is_averaged else "the other groups pooled"
    return "the other group" if len(references) > 1 else quoted(references)


def task_plots(report: Aggregates) -> Mapping[str, CurvePlot]:
    return PLOTS.get(report.data["task"], {})


def analysis_of(report: Aggregates) -> Analysis:
    if report.analysis is None:
        raise ValueError(
            "This plot needs the samples, and a saved report holds only aggregates. Plot it before to_json(). "
            "A saved report has 'groups' and 'contrasts', and 'heatmap' if it was made with intersectional=True."
        )
    return report.analysis


def samples_of(report: Aggregates, class_name: str | None) -> Samples:
    cohort = analysis_of(report).cohort
    if class_name is not None:
        return cohort.classes[class_name]
    return cohort.parts[0]


def attribute_of(report: Aggregates, name: str) -> Attribute:
    return analysis_of(report).cohort.attributes[report.attributes.index(name)]


def statistic_of(report: Aggregates, name: str) -> Statistic:
    return next(statistic for statistic in analysis_of(report).contents.statistics if statistic.name == name)


def grouped_of(report: Aggregates, panel: Panel) -> Grouped:
    samples, attribute = samples_of(report, panel.class_name), attribute_of(report, panel.attribute)
    return analysis_of(report).evaluation.grouped(samples, attribute)


def measured_points(
    evaluation: Evaluation, statistic: Statistic, samples: Samples, attribute: Attribute
) -> list[Point]:
    grouped = evaluation.grouped(samples, attribute)
    numbers, compared = (
        evaluation.values(statistic, grouped).tolist(),
        evaluation.compared(statistic, samples, attribute),
    )
    return [
        Point(group, index, n, numbers[index] if compared[index] else None, n < attribute.min_size)
        for index, (group, n) in enumerate(zip(attribute.groups, grouped.n.tolist(), strict=True))
    ]


def measured(report: Aggregates, attribute: str, class_name: str | None, statistic: Statistic) -> Panel:
    """From the samples, for a statistic that need not be among the report's columns."""
    samples, groups = samples_of(report, class_name), attribute_of(report, attribute)
    points = measured_points(analysis_of(report).evaluation, statistic, samples, groups)
    return Panel(attribute, class_name, statistic.title, points)


def chart(report: Aggregates, plot: CurvePlot, panel: Panel) -> Chart:
    grouped, min_size = grouped_of(report, panel), attribute_of(report, panel.attribute).min_size
    labels, curves, legend = plot.labels(grouped), [], []
    for point in panel.points:
        with np.errstate(divide="ignore", invalid="ignore"):
            curve = None if point.value is None else plot.curve(grouped, point.position, min_size)
        if curve is None:
            figure = point._replace(too_small=point.too_small or point.value is not None).lack
        else:
            figure = f"{labels.legend or panel.title} {number(point.value if curve.value is None else curve.value)}"
        curves.append(curve)
        legend.append((point.group, f"{figure}, n={point.n:,}"))
    return Chart(plot, panel, labels, curves, legend)
