"""The conditions that a subgroup's rule can set on one attribute or covariate."""

import json
import math
import re
from dataclasses import dataclass
from itertools import combinations
from typing import Any, final

import numpy as np

from torchfair._data.batch import BOOLEAN, COVARIATE, GROUP, INTERVALS, PADDED
from torchfair._data.groups.attributes import PRIVILEGE, Attribute
from torchfair._data.groups.grouping import Grouping
from torchfair._data.host import HostBatch
from torchfair._data.values import as_number
from torchfair._stats.evaluation import Evaluation

_MOST_DECLARED_BINS = 20  # more give way to quantiles
_INTERVAL = re.compile(r"([(\[])(-?inf|[-+.e\d]+), (inf|[-+.e\d]+)([)\]])")  # of numbers, as pandas writes it
_CLOSED: dict[str, Any] = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}
_LEEWAY = 0.3  # of a bin's samples, by which a cut point may move to be a round number


@final
@dataclass(frozen=True, eq=False)
class Categories:
    """Each condition is one category."""

    name: str
    codes: np.ndarray  # of each row: a category, or `levels` for none
    labels: list[str]
    as_passed: list[list[Any]]  # each category's values in the user's own column

    @property
    def levels(self) -> int:
        return len(self.labels)

    def __len__(self) -> int:
        return self.levels

    def sums(self, by_level: np.ndarray) -> np.ndarray:
        """(..., codes, columns) -> (..., conditions, columns)."""
        return by_level[..., : self.levels, :]

    def condition(self, index: int) -> list[Any]:
        return self.as_passed[index]

    def holds(self, index: int) -> np.ndarray:
        return self.codes == index

    def text(self, index: int) -> str:
        return f"{self.name} = {json.dumps(self.labels[index], ensure_ascii=False)}"


@final
class NumericRanges:
    """Each condition is a run of neighbouring bins. `edges` has the outer limits too.

    A run with two inner ends has both on every `stride`th edge.
    """

    def __init__(self, name: str, codes: np.ndarray, edges: list[float], stride: int = 1) -> None:
        self.name, self.codes, self._edges, self.levels = name, codes, edges, len(edges) - 1
        inner = range(1, self.levels)
        self._runs = [(0, edge) for edge in inner] + [(edge, self.levels) for edge in inner]
        self._runs += combinations(range(stride, self.levels, stride), 2)
        starts, stops = np.array(self._runs, int).reshape(-1, 2).T[..., None]
        bins = np.arange(self.levels + 1)
        self._covers = ((starts <= bins) & (bins < stops)).astype(np.float64)

    def __len__(self) -> int:
        return len(self._runs)

    def sums(self, by_level: np.ndarray) -> np.ndarray:
        """(..., codes, columns) -> (..., conditions, columns)."""
        return self._covers[:, : by_level.shape[-2]] @ by_level

    def condition(self, index: int) -> tuple[float, float]:
        start, stop = self._runs[index]
        return float(self._edges[start]), float(self._edges[stop])

    def holds(self, index: int) -> np.ndarray:
        start, stop = self._runs[index]
        return (start <= self.codes) & (self.codes < stop)

    def text(self, index: int) -> str:
        low, high = (repr(edge).removesuffix(".0") for edge in self.condition(index))
        start, stop = self._runs[index]
        if start == 0:
            return f"{self.name} < {high}"
        if stop == self.levels:
            return f"{self.name} >= {low}"
        return f"{low} <= {self.name} < {high}"


Column = Categories | NumericRanges


def columns_of(evaluation: Evaluation, counted: np.ndarray, least: int, bins: int) -> list[Column]:
    """Those that have a condition, by name. A covariate stands in for an attribute of the same name.

    A number gets up to `bins` quantile bins of the `counted` rows. A category needs `least` of those rows.
    """
    cohort, batch = evaluation.cohort, evaluation.cohort.batch
    assert batch is not None
    columns: dict[str, Column] = {}
    for attribute in cohort.attributes:
        if GROUP + attribute.name in batch.columns:  # a crossing is not, and the search makes its own
            grouping = evaluation.settings.grouping(attribute.name)
            columns[attribute.name] = _of_attribute(batch, attribute, grouping, counted, bins)
    for name, (values, categories) in cohort.covariates.items():
        if categories is None:
            columns[name] = _ranges(name, values, counted, bins, np.empty(0))
        else:
            codes = np.nan_to_num(values, nan=len(categories)).astype(np.int64)
            columns[name] = Categories(name, codes, categories, _as_passed(batch, COVARIATE + name, codes, categories))
    usable = [_without_rare(columns[name], counted, least) for name in sorted(columns)]
    return [column for column in usable if len(column)]


def _of_attribute(batch: HostBatch, attribute: Attribute, grouping: Grouping, counted: np.ndarray, bins: int) -> Column:
    name, codes, groups = attribute.name, attribute.codes, attribute.groups
    is_split_number = attribute.privilege is not None and groups is PRIVILEGE
    if grouping.bins is None and not is_split_number:
        as_passed = _as_passed(batch, GROUP + name, codes, groups)
        if grouping.named:  # the user's column may hold the names or their codes
            as_passed = [[group, *values] for group, values in zip(groups, as_passed, strict=True)]
        return Categories(name, codes, groups, as_passed)
    stored = batch.columns[GROUP + name]
    numbers = np.where(np.isin(stored, list(batch.info.texts)), np.nan, stored.astype(np.float64))
    is_missing = codes == len(groups)
    values, markers = np.where(is_missing, np.nan, numbers), numbers[is_missing]
    if isinstance(grouping.bins, list) and len(groups) <= _MOST_DECLARED_BINS:
        return NumericRanges(name, codes, _edges(values, grouping.bins, markers))
    return _ranges(name, values, counted, bins, markers)


def _as_passed(batch: HostBatch, column: str, codes: np.ndarray, labels: list[str]) -> list[list[Any]]:
    """Every spelling of each category, with its type."""
    found = batch.distinct(column)
    values: list[Any] = found.values(batch.info.texts)
    category_of = np.zeros(len(values), np.int64)
    category_of[found.lookup(list(range(len(values))))] = codes
    spellings: list[list[Any]] = [[] for _ in range(len(labels) + 1)]
    padded: dict[str, set[str]] = {}
    for names in batch.info.names:
        for key, text in names.items():
            if key == f"{PADDED}{column} {text}":
                padded.setdefault(str(text).strip(), set()).add(str(text))
    for value, category in zip(values, category_of.tolist(), strict=True):
        spellings[category] += [_with_its_type(batch, column, value), *sorted(padded.get(value, ()))]
    return spellings[:-1]


def _with_its_type(batch: HostBatch, column: str, value: Any) -> Any:
    if BOOLEAN + column in batch.info.flags and value in (0, 1):
        return bool(value)
    if INTERVALS + column in batch.info.flags and (parts := _INTERVAL.fullmatch(str(value))):
        import pandas as pd

        return pd.Interval(as_number(parts[2]), as_number(parts[3]), _CLOSED[parts[1] + parts[4]])
    return value


def _without_rare(column: Column, counted: np.ndarray, least: int) -> Column:
    if isinstance(column, NumericRanges):
        return column
    sizes = np.bincount(column.codes[counted], minlength=column.levels + 1)[:-1]
    kept = np.flatnonzero((sizes >= least) & (sizes < len(counted)))
    codes = np.full(column.levels + 1, len(kept))
    codes[kept] = np.arange(len(kept))
    labels, as_passed = [column.labels[each] for each in kept], [column.as_passed[each] for each in kept]
    return Categories(column.name, codes[column.codes], labels, as_passed)


def _ranges(name: str, values: np.ndarray, counted: np.ndarray, bins: int, markers: np.ndarray) -> NumericRanges:
    ordered = np.sort(values[counted])
    ordered = ordered[np.isfinite(ordered)]
    distinct = np.unique(ordered)
    cut_points = _cut_points(ordered, distinct, bins)
    codes = np.searchsorted(cut_points, values, side="right")
    codes[~(values < math.inf)] = len(cut_points) + 1
    is_fine = len(distinct) > bins and len(cut_points) > 5  # narrow ranges are many, and cost the others their power
    return NumericRanges(name, codes, _edges(values, cut_points, markers), 2 if is_fine else 1)


def _edges(values: np.ndarray, cut_points: list[float], markers: np.ndarray) -> list[float]:
    """The outer ones are infinite, unless that would take in a number that marks a missing value, such as -1."""
    low, high = -math.inf, math.inf
    if markers.size and cut_points:
        lowest, highest = np.nanmin(np.append(values, cut_points)), np.nanmax(np.append(values, cut_points))
        if (below := markers[markers < lowest]).size:
            low = _roundest(below.max(), lowest)
        if (above := markers[markers > highest]).size:
            high = _roundest(highest, above.min())
    return [low, *cut_points, high]


def _cut_points(ordered: np.ndarray, distinct: np.ndarray, bins: int) -> list[float]:
    """Round numbers near the quantiles; or between all the values, if those are few."""
    below = np.arange(len(distinct) - 1)
    above = below + 1
    if len(distinct) > bins:
        shares = (np.arange(1, bins) + np.array([[-_LEEWAY], [_LEEWAY]])) / bins
        below, above = distinct.searchsorted(ordered[(shares * len(ordered)).astype(int)])
        below = below.clip(max=len(distinct) - 2)
        above = np.maximum(above, below + 1)
    cut_points = {}
    for low, high in zip(distinct[below], distinct[above], strict=True):
        cut_point = _roundest(low, high)
        as_float32 = float(np.float32(np.clip(cut_point, -1e38, 1e38)))
        position = distinct.searchsorted(as_float32)
        if as_float32 < cut_point and position > 0 and distinct[position] == as_float32:
            # 0.7 would hold a float32 0.7 or not, according to the precision in which the user compares them.
            cut_point = _roundest(distinct[position - 1], as_float32)
        cut_points[distinct.searchsorted(cut_point)] = cut_point
    return sorted(cut_points.values())


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low`, and not above `high`."""
    if low < 0 <= high:
        return 0.0
    first = -math.floor(math.log10(max(abs(low), abs(high))))
    for digits in range(first, min(first + 15, 300)):
        for candidate in (round(float(low / 2 + high / 2), digits), round(float(high), digits)):
            if low < candidate <= high:
                return candidate
    return float(high)
