"""What a picture shows, as plain data: which attribute, class and groups, and each group's value."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, final

import numpy as np

from torchfair._catalog import CONTEXT_COLUMNS, COUNTS, STATISTICS
from torchfair._classification.predictions import BinaryPredictions
from torchfair._core.evaluation import Evaluation
from torchfair._core.samples import Samples
from torchfair._core.statistic import Statistic
from torchfair._errors import listed
from torchfair._groups.attributes import Attribute
from torchfair._report.build import ReportBuilder, Row
from torchfair._uncertainty import IntervalOptions, group_intervals

_MOST_IN_OWN_ORDER = 12


class Point(NamedTuple):
    group: str
    position: int  # among the attribute's groups
    n: int
    value: float | None
    too_small: bool  # under min_group_size
    low: float | None = None
    high: float | None = None

    @property
    def lack(self) -> str:
        """What stands in for a value that there is not."""
        return "no samples" if not self.n else "too few to show" if self.too_small else "undefined"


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

    @property
    def gap(self) -> float:
        values = [point.value for point in self.points if point.value is not None]
        return max(values) - min(values) if values else -1.0

    def heading(self, subject: str) -> str:
        prefix = "" if self.class_name is None else f"{self.class_name}: "
        return f"{prefix}{capitalised(subject)} by {self.attribute}"

    def only(self, groups: Sequence[str]) -> "Panel":
        known = {point.group: point for point in self.points}
        return replace(self, points=[known[chosen("groups", group, known)] for group in groups])

    def at_most(self, limit: int) -> "Panel":
        """A few groups keep their order, and more are sorted. Past `limit` the middle goes, so the gap's ends stay."""
        if len(self.points) <= min(limit, _MOST_IN_OWN_ORDER):
            return self
        defined = sorted((point for point in self.points if point.value is not None), key=lambda p: p.value or 0)
        lacking = [point for point in self.points if point.value is None]
        note = f"{limit} of {len(self.points):,} groups" if len(self.points) > limit else ""
        if len(defined) > limit:
            defined = defined[: limit - limit // 2] + defined[len(defined) - limit // 2 :]
            note += ": the lowest and highest"
        if note and lacking:
            note += f"; {len(lacking):,} with no value"
        return replace(self, points=[*defined, *lacking][:limit], note=note)


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def chosen(argument: str, value: Any, choices: Iterable[str]) -> str:
    known = list(choices)
    if value not in known:
        raise ValueError(f"{argument} must be one of {listed(known, 30) or 'none here'}, but it is {value!r}.")
    return value


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _built_in_glossary(data: Mapping[str, Any]) -> dict[str, Row]:
    """For a report that was saved without one."""
    titles = {end["statistic"]: end["title"] for finding in data["findings"] for end in finding["extremes"]}
    glossary = {}
    for name in data["statistics"][1:]:
        known = COUNTS.get(name) or STATISTICS.get(name)
        if known is not None and titles.get(name, known.title) != known.title:  # a user's own of the same name
            known = None
        glossary[name] = {
            "title": known.title if known else name,
            "description": (known or Statistic).description,
            "higher_is_better": (known or Statistic).higher_is_better,
            "is_count": name in COUNTS,
        }
    return glossary


def measured_points(
    evaluation: Evaluation, statistic: Statistic, samples: Samples, attribute: Attribute
) -> list[Point]:
    grouped = evaluation.grouped(samples, attribute)
    values = np.where(evaluation.compared(statistic, samples, attribute), evaluation.values(statistic, grouped), np.nan)
    return [
        Point(group, position, n, _number(value), n < attribute.min_size)
        for position, (group, n, value) in enumerate(zip(attribute.groups, grouped.n.tolist(), values, strict=True))
    ]


@final
class Panels:
    """A report's panels. They come from its aggregates where they can, so that a reloaded report has them too."""

    def __init__(
        self, data: Mapping[str, Any], source: ReportBuilder | None, intervals: Callable[[], Row | None]
    ) -> None:
        self.data, self.source, self._find_intervals = data, source, intervals
        self.attributes: list[str] = [row["attribute"] for row in data["summary"]]
        self.classes: list[str] = data["metadata"].get("classes", [])
        self.has_whole = data["task"] == "segmentation" or not self.classes
        self.glossary: dict[str, Row] = data.get("glossary") or _built_in_glossary(data)
        self.titles = {name: entry["title"] for name, entry in self.glossary.items() if not entry["is_count"]}
        """Of the report's statistics, by name."""

    @property
    def headline(self) -> str:
        return next(name for name in ("auc", "mean_dice", *self.titles) if name in self.titles)

    @cached_property
    def intervals(self) -> Row | None:
        return self._find_intervals()

    @cached_property
    def limits(self) -> dict[tuple[str, str, str | None, str], tuple[float | None, float | None]]:
        """Each interval by (attribute, group, class, statistic)."""
        return {
            (row["attribute"], row["group"], row.get("class"), row["statistic"]): (row["low"], row["high"])
            for row in (self.intervals["rows"] if self.intervals else [])
        }

    def rows(self, table: str, attribute: str, class_name: str | None = None) -> list[Row]:
        return [row for row in self.data[table] if row["attribute"] == attribute and row.get("class") == class_name]

    def saved(self, attribute: str, class_name: str | None, statistic: str) -> Panel:
        """Without intervals."""
        rows = self.rows("by_group" if class_name is None else "by_class", attribute, class_name)
        points = [
            Point(row["group"], position, row["n"], row[statistic], "min_group_size" in (row["skipped"] or ""))
            for position, row in enumerate(rows)
        ]
        pooled = self.data["overall"][statistic] if class_name is None else None
        if class_name is not None and self.source is not None:
            pooled = self._pooled(class_name, self.statistic(statistic))
        elif class_name is not None and statistic in CONTEXT_COLUMNS:
            pooled = self.rows("class_summary", attribute, class_name)[0].get(statistic)
        return Panel(attribute, class_name, self.titles[statistic], points, pooled)

    def with_intervals(self, panel: Panel, statistic: str) -> Panel:
        if self.intervals is None:
            return panel
        keys = [(panel.attribute, point.group, panel.class_name, statistic) for point in panel.points]
        limits = [self.limits.get(key, (None, None)) for key in keys]
        if self.source is not None and self.has_whole and panel.class_name is not None:  # an organ's are not saved
            plan = IntervalOptions(*(self.intervals[name] for name in ("confidence", "resamples", "seed")))
            samples, attribute = self.samples(panel.class_name), self.attribute(panel.attribute)
            ends = group_intervals(self.source.evaluation, self.statistic(statistic), samples, attribute, plan)
            limits = [(_number(ends.low[p.position]), _number(ends.high[p.position])) for p in panel.points]
        points = [
            point if point.value is None else point._replace(low=low, high=high)
            for point, (low, high) in zip(panel.points, limits, strict=True)
        ]
        known = any(point.low is not None for point in points)
        return replace(panel, points=points, confidence=self.intervals["confidence"] if known else None)

    def measured(self, attribute: str, class_name: str | None, statistic: str) -> Panel:
        """From the samples, for a statistic that need not be among the report's columns."""
        wanted = STATISTICS[statistic]
        points = measured_points(self.live.evaluation, wanted, self.samples(class_name), self.attribute(attribute))
        return Panel(attribute, class_name, wanted.title, points, self._pooled(class_name, wanted))

    def _pooled(self, class_name: str | None, statistic: Statistic) -> float | None:
        evaluation = self.live.evaluation
        return _number(evaluation.values(statistic, evaluation.grouped(self.samples(class_name), None))[0])

    def why_no_curves(self, statistic: str = "auc") -> str | None:
        """Why there are no curves of the columns that this statistic reads."""
        samples = self.live.evaluation.parts[0]
        if not isinstance(samples, BinaryPredictions):
            return f"this is a {self.data['task']} report"
        for column in STATISTICS[statistic].columns:
            if samples.lacks(column):
                return samples.lacks(column)
        if samples.reading == "decision":
            return "preds holds decisions"
        if samples.count is not None and "score_bins" not in self.data["metadata"]["options"]:
            return "these metrics keep only counts of decisions; add 'auc_gap' to metrics"
        return None

    @property
    def live(self) -> ReportBuilder:
        if self.source is None:
            raise ValueError(
                "This picture needs the samples, and a saved report holds only aggregates. Plot it before to_json(). "
                "A saved report has kind='groups', and 'heatmap' if it crossed two attributes with intersectional=True."
            )
        return self.source

    def samples(self, class_name: str | None) -> Samples:
        return self.live.evaluation.parts[0] if class_name is None else self.live.cohort.classes[class_name]

    def attribute(self, name: str) -> Attribute:
        return self.live.cohort.attributes[self.attributes.index(name)]

    def statistic(self, name: str) -> Statistic:
        return next(statistic for statistic in self.live.contents.statistics if statistic.name == name)
