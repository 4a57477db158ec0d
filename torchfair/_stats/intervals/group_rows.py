"""The rows of each group's own value and interval."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._stats.evaluation import Evaluation, once
from torchfair._stats.intervals.moderation import own_limits
from torchfair._stats.results import IntervalOptions, Row
from torchfair._stats.samples import Samples
from torchfair._stats.statistic import Statistic
from torchfair._stats.variance.estimation import estimation_of

Level = Literal["headline", "classes", "all"]
"""The last is the headline, and each class if there are several."""


class Classes(NamedTuple):
    """Samples that are estimated together."""

    samples: tuple[Samples, ...]
    shown: dict[int, str | None]  # a name by position. None is the headline, and past the samples comes their mean


def classes_of(evaluation: Evaluation, statistic: Statistic, level: Level) -> list[Classes]:
    cohort = evaluation.cohort
    names: dict[int, str | None] = {}
    if statistic.per_class and (level == "classes" or (level == "all" and len(cohort.classes) > 1)):
        names = dict(enumerate(cohort.classes))
    each, parts = tuple(cohort.classes.values()), tuple(cohort.parts_of(statistic.per_class))
    if level == "classes":
        return [Classes(each, names)] if names else []
    headline: dict[int, str | None] = {len(parts) if len(parts) > 1 else 0: None}
    if not names or parts == each:
        return [Classes(parts, names | headline)]
    return [Classes(each, names), Classes(parts, headline)]


def group_rows(
    evaluation: Evaluation,
    statistics: Sequence[Statistic],
    options: IntervalOptions,
    attributes: Sequence[Attribute | None],
) -> list[Row]:
    """Each group, in each class and in the headline, whose class is None. The attribute None is all samples.

    The intervals have no correction for their number.
    """
    cohort, rows = evaluation.cohort, []
    for attribute in attributes:
        cells: dict[str | None, list[list[Row]]] = {name: [] for name in (*cohort.classes, None)}
        for statistic in statistics if attribute is None or attribute.groups else ():
            for classes in (
                *classes_of(evaluation, statistic, "classes"),
                *classes_of(evaluation, statistic, "headline"),
            ):
                for index, name in classes.shown.items():
                    cells[name].append(_rows(evaluation, statistic, classes, index, attribute, options))
        columns = [column for of_class in cells.values() for column in of_class]
        rows += [row for of_group in zip(*columns, strict=True) for row in of_group]
    return rows


def _rows(
    evaluation: Evaluation,
    statistic: Statistic,
    classes: Classes,
    index: int,
    attribute: Attribute | None,
    options: IntervalOptions,
) -> list[Row]:
    found = estimation_of(evaluation, statistic, classes.samples, attribute, options)
    low, high = group_limits(evaluation, statistic, classes.samples, attribute, options)[..., index]
    n = found.both.n[0, :, index]
    if index == len(classes.samples):
        assert evaluation.cohort.everyone is not None
        n = evaluation.grouped(evaluation.cohort.everyone, attribute).n
    rows = []
    for group, figures in enumerate(np.column_stack([found.both.value[0, :, index], low, high]).tolist()):
        row: Row = {"attribute": None, "group": None}
        if attribute is not None:
            row = {"attribute": attribute.name, "group": attribute.groups[group]}
        row |= {"class": classes.shown[index], "statistic": statistic.name}
        row |= zip(("value", "low", "high"), figures, strict=True)
        if math.isnan(row["value"]):
            row |= {"n": math.nan, "reason": why_no_value(evaluation, statistic, classes, attribute, group, index)}
        else:
            row |= {"n": int(n[group]), "reason": found.reason if math.isnan(row["low"]) else None}
        rows.append(row)
    return rows


@once
def group_limits(
    evaluation: Evaluation,
    statistic: Statistic,
    classes: tuple[Samples, ...],
    attribute: Attribute | None,
    options: IntervalOptions,
) -> np.ndarray:
    """(2, groups, classes): the lower limits, then the upper ones."""
    groups = estimation_of(evaluation, statistic, classes, attribute, options).both.take(0)
    known = ~np.isnan(groups.value)
    with np.errstate(all="ignore"):
        limits = own_limits(groups, options.confidence)
        for index in np.flatnonzero(known[:, : len(classes)].any(0)):
            given = statistic.limits(evaluation.grouped(classes[index], attribute), options.confidence)
            if given is not None:
                limits[..., index] = np.where(known[:, index], given, np.nan)
    return limits


def why_no_value(
    evaluation: Evaluation, statistic: Statistic, classes: Classes, attribute: Attribute | None, group: int, index: int
) -> str:
    """For a group in one of the classes, or past them, in their mean."""
    candidates = classes.samples[index : index + 1] or classes.samples
    if attribute is None:
        return evaluation.unavailable(statistic, candidates[0]) or statistic.why_undefined(candidates[0])
    lacks = [evaluation.left_out(statistic, samples, attribute) for samples in candidates]
    lacks = [each for each in lacks if len(each) < len(attribute.groups)] or lacks
    reasons = [each[group] for each in lacks if group in each]
    return reasons[0] if reasons.count(reasons[0]) == len(lacks) else f"{reasons[0]} in some class"
