"""One attribute's contrasts as rows, each with the reason for any number that it lacks."""

import math
from typing import final

import numpy as np

from torchfair._errors import counted
from torchfair._report import study
from torchfair._report.build import ReportBuilder, Row
from torchfair._stats.contrasts import TEST_COLUMNS, difference, figures_of, tests
from torchfair._stats.estimates import MAX_PAIRED_GROUPS
from torchfair._stats.influence import NO_RANGE
from torchfair._stats.intervals import too_few_for
from torchfair._stats.results import IntervalOptions
from torchfair._stats.samples import Samples
from torchfair._stats.sides import Model
from torchfair._stats.statistic import Statistic

Columns = dict[str, np.ndarray]  # each as (groups, classes, statistics)

_VALUES = ("value", "reference_value", "difference", "model_difference", "baseline_difference")
_COUNTS = ("n", "reference_n", "events", "reference_events", "left_out", "n_classes")
_NOT_RESAMPLED = (
    "it has no influence function, and resampling gives only a crude contrast of one class and one model: with 10 "
    "independent samples a side, in at most 200,000 calls, of a function that varies and seldom fails"
)


@final
class AttributeContrasts:
    def __init__(
        self,
        source: ReportBuilder,
        reference: study.Reference,
        statistics: list[Statistic],
        baselines: list[Model] | None,
        options: IntervalOptions,
        within_groups: bool,
    ) -> None:
        self._within_groups = within_groups
        self.source, self.reference, self.attribute = source, reference, reference.attribute
        self.statistics, self.baselines, self.options = statistics, baselines, options
        self.classes = study.compared_classes(source.cohort)
        self.class_names = list(dict.fromkeys([*self.classes, None]))
        self.shape = len(self.attribute.groups), len(self.class_names), len(statistics)
        self._left_out: dict[tuple[Statistic, Samples], dict[int, str]] = {}

    def rows(self, adjust_for: list[str]) -> list[Row]:
        if not self.attribute.groups:
            return []
        rows = self._rows([])
        if adjust_for:
            rows = [_beside_crude(*pair) for pair in zip(self._rows(adjust_for), rows, strict=True)]
        return rows

    def _rows(self, adjust_for: list[str]) -> list[Row]:
        columns = self._columns(adjust_for)
        cells = zip(*(column.ravel().tolist() for column in columns.values()), strict=True)
        rows, references = [], study.reference_names(self.source, self.reference)
        for (group, part, position), numbers in zip(np.ndindex(self.shape), cells, strict=True):
            if self.reference.named and self.reference.pool[group]:
                continue
            statistic = self.statistics[position]
            row = {
                "attribute": self.attribute.name,
                "group": self.attribute.groups[group],
                "class": self.class_names[part],
                "statistic": statistic.name,
                "title": statistic.title,
                "follows_prevalence": statistic.follows_prevalence,
                "needs_labels": statistic.needs_labels,
                "reference": references[group],
                **dict(zip(columns, numbers, strict=True)),
            }
            rows.append(self._finished(row, group, statistic))
        return rows

    def _columns(self, adjust_for: list[str]) -> Columns:
        of_study = study.study(self.source, adjust_for, self.baselines, self._within_groups)
        layout, groups = study.layout(self.source, of_study, self.reference)
        each = figures_of(layout, groups, self.statistics, self.options)
        figures = {name: np.full((2, *self.shape), np.nan) for name in each[0]}
        for name, field in figures.items():
            field[:, groups] = np.stack([of_statistic[name] for of_statistic in each], -1).swapaxes(1, 2)

        own, compared = figures["own_value"], figures["value"]
        columns = {"value": own[0], "reference_value": own[1], "difference": difference(*compared)}
        if self.baselines is not None:
            columns |= {"model_difference": difference(*own), "baseline_difference": difference(*(own - compared))}
        if len(self.classes) > 1:
            columns["n_classes"] = figures["classes"][0]
        unweighted = all(samples.weight is samples.count for samples in self.classes.values())
        events = np.where(unweighted & (figures["plain"] == 1), np.rint(compared * figures["n"]), np.nan)
        columns |= {"n": figures["n"][0], "reference_n": figures["n"][1]}
        columns |= {"events": events[0], "reference_events": events[1]}
        # These three only serve to find a row's reason.
        columns["others"] = np.broadcast_to((layout.pool.sum() - layout.pool)[:, None, None], self.shape)
        columns |= {"fewest": figures["fewest"].min(0), "has_influence": figures["has_influence"][0]}
        return columns | tests(figures, self.options.confidence)

    def _finished(self, row: Row, group: int, statistic: Statistic) -> Row:
        fewest, has_influence, others = row.pop("fewest"), row.pop("has_influence"), row.pop("others")
        row["reason"] = None
        if math.isnan(row["difference"]):
            row["reason"] = self._why_undefined(row, group, statistic, others, has_influence)
        elif statistic.no_interval:
            row["reason"] = statistic.no_interval
        elif not has_influence:
            row["reason"] = _NOT_RESAMPLED
        elif fewest < statistic.biased_below:
            row |= dict.fromkeys(TEST_COLUMNS, math.nan) | {"reason": too_few_for(statistic)}
        elif math.isnan(row["p_value"]):
            row["reason"] = NO_RANGE
        for name in _COUNTS:
            if name in row and not math.isnan(row[name]):
                row[name] = int(row[name])
        row["worse"] = _worse(row["difference"], statistic.higher_is_better)
        return row

    def _why_undefined(self, row: Row, group: int, statistic: Statistic, others: int, has_influence: bool) -> str:
        candidates = list(self.classes.values())
        if row["class"] in self.classes:
            candidates = [self.classes[row["class"]]]
        lacks = [self._lacks(statistic, samples).get(group) for samples in candidates]
        if lacks[0] is not None and all(lacks):
            return lacks[0]
        if not others:
            return "its reference has no samples, or fewer than min_group_size"
        if len(candidates) > 1:
            return "in no class do both the group and its reference have a value"
        if not math.isnan(row["reference_value"]):
            return f"the baseline has no {statistic.title} here"
        if row["reference_n"] and len(self.attribute.groups) > MAX_PAIRED_GROUPS and not has_influence:
            return f"the other groups are pooled for the {MAX_PAIRED_GROUPS} largest groups only"
        return f"in its reference: {statistic.why_undefined(candidates[0])}"

    def _lacks(self, statistic: Statistic, samples: Samples) -> dict[int, str]:
        if (statistic, samples) not in self._left_out:
            self._left_out[statistic, samples] = self.source.evaluation.left_out(statistic, samples, self.attribute)
        return self._left_out[statistic, samples]


def _worse(difference: float, higher_is_better: bool | None) -> str | None:
    if higher_is_better is None or not abs(difference) > 0:
        return None
    if (difference < 0) == higher_is_better:
        return "group"
    return "reference"


def _beside_crude(row: Row, crude: Row) -> Row:
    """An adjusted row. It has no figures where the strata that both sides share hold under half of their samples."""
    row |= {f"crude_{name}": crude[name] for name in ("difference", "low", "high")}
    if math.isnan(crude["difference"]):
        return row | {"left_out": math.nan, "reason": crude["reason"]}
    kept, samples = row["n"] + row["reference_n"], crude["n"] + crude["reference_n"]
    row["left_out"] = samples - kept
    if 2 * kept >= samples and 2 * row["n"] >= crude["n"]:
        return row
    row |= {name: math.nan for name in (*_VALUES, *TEST_COLUMNS) if name in row}
    reason = (
        f"too little overlap: {row['left_out']:,} of {counted(samples, 'sample')}, and {crude['n'] - row['n']:,} of "
        f"the group's {crude['n']:,}, are in strata that lack one side; adjust for fewer or coarser attributes"
    )
    return row | {"worse": None, "reason": reason}
