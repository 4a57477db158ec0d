"""The table of a paper: each group's size and main statistics with their intervals, as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.build import Row
from torchfair._report.glossary import CASES

if TYPE_CHECKING:
    import pandas as pd

_ALL = "All"


def paper_table(report: Aggregates) -> pd.DataFrame:
    import pandas as pd

    rows = []
    for attribute in report.attributes:
        by_class = [report.rows(attribute, name) for name in report.parts]
        rows += [row for of_one_group in zip(*by_class, strict=True) for row in of_one_group]
    if report.attributes:
        rows += filter(None, map(report.pooled, report.parts))
    index = ["attribute", "group"]
    if report.parts != [None]:
        index.append("class")
    counts = report.other_counts
    headings = [
        _size_heading(report),
        *(text.capitalised(report.glossary[name].title) for name in report.main + counts),
    ]
    decimals = {name: text.decimals_of(report, name) for name in report.main}
    cells = [
        [
            _size(report, row),
            *(_estimate(report, row, name, decimals[name]) for name in report.main),
            *(text.number(row[name]) for name in counts),
        ]
        for row in rows
    ]
    names = [[row.get(level, _ALL) for row in rows] for level in index]
    columns = pd.Index(headings)
    if intervals := report.table("groups"):
        columns.name = f"({text.percent(intervals['confidence'])} interval)"
    return pd.DataFrame(cells, pd.MultiIndex.from_arrays(names, names=index), columns, dtype=object)


def _size_heading(report: Aggregates) -> str:
    if report.has_cases:
        return "Cases/n"
    return "n"


def _size(report: Aggregates, row: Row) -> str:
    if report.has_cases:
        return f"{text.number(row[CASES])}/{row['n']:,}"
    return f"{row['n']:,}"


def _estimate(report: Aggregates, row: Row, statistic: str, decimals: int) -> str:
    value = text.number(row[statistic], decimals)
    if interval := text.interval(*report.limits(row, statistic), decimals):
        return f"{value} ({interval})"
    return value
