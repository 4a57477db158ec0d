"""The page's forest plot: a row for each group, and a column for each primary statistic."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.html.axis import Scale
from torchfair._report.html.selection import Selection
from torchfair._report.paper.table import heading
from torchfair._report.plots.panels import Point, values

_MOST_COLUMNS = 4
_USUAL_INTERVALS = 2  # how many of them an axis reaches beyond the values


class ForestColumn(NamedTuple):
    title: str
    hint: str  # which way is better
    axis: Scale
    pooled: float | None
    decimals: int
    digits: int  # of its longest number

    def number(self, point: Point) -> str:
        return text.number(point.value, self.decimals)

    def limits(self, point: Point) -> str:
        return text.interval(point.low, point.high, self.decimals)


class Forest(NamedTuple):
    columns: list[ForestColumn]
    blocks: list[tuple[str | None, list[tuple[Point, ...]]]]  # a heading and its rows


def forests(report: Aggregates, shown: Selection) -> list[Forest]:
    """One, unless there are too many statistics to stand side by side."""
    starts = range(0, len(shown.statistics), _MOST_COLUMNS)
    return [_forest(report, shown, shown.statistics[start : start + _MOST_COLUMNS]) for start in starts]


def _forest(report: Aggregates, shown: Selection, statistics: Sequence[str]) -> Forest:
    overall = report.data["overall"]
    total = [Point("All", 0, overall["n"], overall[name], False, *report.limits(overall, name)) for name in statistics]
    blocks: list[tuple[str | None, list[tuple[Point, ...]]]] = [(None, [tuple(total)])]
    for attribute, groups in shown.groups.items():
        rows = list(zip(*(_points(report, shown, attribute, name) for name in statistics), strict=True))
        blocks.append((shown.heading(attribute), [rows[position] for position in groups]))
    by_column = zip(*(row for _, rows in blocks for row in rows), strict=True)
    return Forest([_column(report, name, points) for name, points in zip(statistics, by_column, strict=True)], blocks)


def _points(report: Aggregates, shown: Selection, attribute: str, statistic: str) -> list[Point]:
    points = values(report, attribute, None, statistic).points
    return [point._replace(is_found=(attribute, point.group, None, statistic) in shown.worse) for point in points]


def _column(report: Aggregates, statistic: str, points: Sequence[Point]) -> ForestColumn:
    decimals = text.decimals_of(report, statistic)
    digits = max(len(text.number(point.value, decimals)) for point in points)
    hint = report.glossary[statistic].direction
    return ForestColumn(heading(report, statistic), hint, _axis(points), points[0].value, decimals, digits)


def _axis(points: Sequence[Point]) -> Scale:
    """It holds every value. A tiny group's interval may run off it, or the others' would be too short to see."""
    known = [point.value for point in points if point.value is not None]
    limits = [(point.low, point.high) for point in points if point.low is not None and point.high is not None]
    if not known or not limits:
        return Scale.around(known)
    lows, highs = zip(*limits, strict=True)
    reach = _USUAL_INTERVALS * median(high - low for low, high in limits)
    return Scale.around([*known, max(min(lows), min(known) - reach), min(max(highs), max(known) + reach)])
