"""The figures of a comparison, as rows: each model's changes from the baseline, and its worst groups."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, final

import numpy as np

from torchfair._data.values import as_list
from torchfair._errors import listed
from torchfair._report.aggregates import Aggregates
from torchfair._report.analysis import Analysis
from torchfair._report.compare.shared_scores import with_shared_scores
from torchfair._stats.contrasts.rows import add_adjusted_p
from torchfair._stats.intervals.group_rows import Level, classes_of, group_limits
from torchfair._stats.models.changes import change_rows
from torchfair._stats.models.shared_samples import ALL, SharedSamples, shared_samples
from torchfair._stats.results import IntervalOptions, Row
from torchfair._stats.variance.estimation import estimation_of


class GroupValue(NamedTuple):
    """A group's value in one model. NaN where there is none."""

    group: str | None
    value: float
    low: float
    high: float


_NONE = GroupValue(None, math.nan, math.nan, math.nan)


class Standing(NamedTuple):
    """One model in one statistic."""

    overall: GroupValue
    worst: dict[str, GroupValue]  # by attribute
    gap: dict[str, float]  # the highest group minus the lowest


@final
class Models:
    """The first report is the baseline. Each must have its samples."""

    def __init__(self, reports: Mapping[str, Aggregates]) -> None:
        self.reports = reports
        self.baseline, *self.others = reports
        self.analyses: dict[str, Analysis] = {name: each.analysis for name, each in reports.items() if each.analysis}
        self.shared: dict[str, SharedSamples] = shared_samples(
            {name: analysis.evaluation for name, analysis in self.analyses.items()}
        )
        evaluations, self.scores_left_out = with_shared_scores(self.analyses, self.shared)
        if self.scores_left_out:
            self.shared = shared_samples(evaluations)
        first = reports[self.baseline]
        self.attributes, self.glossary, self.classes = first.attributes, first.glossary, first.classes
        common = set.intersection(*(set(report.titles) for report in reports.values()))
        held = self.analyses[self.baseline].contents.statistics
        self.statistics = {each.name: each for each in held if each.name in common}
        if not self.statistics:
            raise ValueError(f"{listed(reports)} have no statistic in common. Make them with the same metrics.")
        self.primary = [name for name in first.primary if name in self.statistics] or list(self.statistics)

    @property
    def size(self) -> int:
        """The samples that all the models have."""
        return int(np.count_nonzero(self.shared[self.baseline].everyone.codes == 0))

    def named(self, statistics: str | Sequence[str] | None) -> list[str]:
        """By default the primary ones."""
        if statistics is None:
            return self.primary
        known = self.reports[self.baseline].statistic_names
        asked = as_list(statistics)
        if unknown := [name for name in asked if known.get(name) not in self.statistics]:
            raise ValueError(f"{listed(unknown)} is not among the models' statistics: {listed(self.statistics, 30)}.")
        return list(dict.fromkeys(known[name] for name in asked))

    def changes(self, statistics: Sequence[str], level: Level, options: IntervalOptions) -> list[Row]:
        """Under one adjustment. A row with a `reference` is of the gap between two groups."""
        first, rows = self.shared[self.baseline], []
        places = [(each.name, group) for each in first.attributes for group in each.groups]
        order = {place: position for position, place in enumerate(places)}
        classes = {name: position for position, name in enumerate([None, *self.classes])}
        for model in self.others:
            of_model = []
            for name in statistics:
                of_model += change_rows(self.shared[model], first, self.statistics[name], level, options)
            of_model.sort(key=lambda row: (order[row["attribute"], row["group"]], classes[row["class"]]))
            rows += [{"model": model} | row for row in of_model]
        add_adjusted_p(rows, two_classes=len(self.classes) == 2)
        return rows

    def standing(self, model: str, name: str, options: IntervalOptions) -> Standing:
        shared, statistic = self.shared[model], self.statistics[name]
        ((classes, (index,)),) = classes_of(shared.evaluation, statistic, "headline")
        points = []
        for attribute in shared.attributes:
            figures: Sequence[Sequence[float]] = []
            if attribute.groups:
                question = shared.evaluation, statistic, classes, attribute, options
                values, limits = estimation_of(*question).both.value[0], group_limits(*question)
                figures = np.array([values, *limits])[..., index].T.tolist()
            each = (GroupValue(group, *of_group) for group, of_group in zip(attribute.groups, figures, strict=True))
            points.append([point for point in each if not math.isnan(point.value)])
        overall, *by_attribute = points
        worst, gap = {}, {}
        for attribute_name, groups in zip(self.attributes, by_attribute, strict=True):
            worst[attribute_name] = min(groups, key=lambda each: self.glossary[name].merit(each.value), default=_NONE)
            gap[attribute_name] = float(np.ptp([each.value for each in groups])) if len(groups) > 1 else math.nan
        return Standing(next(iter(overall), _NONE), worst, gap)


def is_everyone(row: Row) -> bool:
    return row["attribute"] == row["group"] == ALL
