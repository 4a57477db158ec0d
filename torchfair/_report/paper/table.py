"""The table of a paper: each group's size, and its statistics with their intervals, as text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from torchfair._data.values import as_list
from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.glossary import CASES
from torchfair._stats.results import Row

if TYPE_CHECKING:
    import pandas as pd

ALL, NO_GROUP = "All", "(missing)"
_SUBJECTS = "n_subjects"


class PaperTable(NamedTuple):
    headings: list[str]
    rows: dict[tuple[str | None, str | None, str | None], list[str]]  # by attribute, group and class; None is all


def usual_statistics(report: Aggregates) -> list[str]:
    """The main ones. A distance has its median, because one missed structure swamps its mean."""
    medians = {name: f"median_{report.glossary[name].mean_of}" for name in report.main}
    names = [median if median in report.titles else name for name, median in medians.items()]
    return list(dict.fromkeys(names))


def heading(report: Aggregates, column: str) -> str:
    entry = report.glossary[column]
    title = text.capitalised(entry.label)
    return f"{title} ({entry.unit})" if entry.unit else title


def classes_with(report: Aggregates, statistics: Sequence[str]) -> list[str | None]:
    """Those that a table has rows for. None is all together, where a statistic such as top-1 accuracy stands."""
    if not all(report.glossary[name].per_class for name in statistics):
        return list(dict.fromkeys([None, *report.table_classes]))
    return report.table_classes


def cells(report: Aggregates, statistics: Sequence[str], classes: Sequence[str | None]) -> PaperTable:
    decimals = {name: text.decimals_of(report, name) for name in statistics}
    counts = [_SUBJECTS] * (report.data["overall"].get(_SUBJECTS) is not None)
    headings = ["Cases/n" if report.has_cases else "n", *["Patients"] * len(counts)]
    headings += [heading(report, name) for name in (*statistics, *report.other_counts)]

    def size(row: Row) -> str:
        is_summed_over_labels = row.get("class") is None and not report.has_whole
        if report.has_cases and not is_summed_over_labels:
            return f"{text.number(row.get(CASES))}/{row['n']:,}"
        return f"{row['n']:,}"

    def estimate(row: Row, name: str) -> str:
        value = text.number(row.get(name), decimals[name])
        if row.get(name) is not None and (limits := text.interval(*report.limits(row, name), decimals[name])):
            return f"{value} ({limits})"
        return value

    def line(row: Row) -> list[str]:
        before, after = ([text.number(row.get(name)) for name in names] for names in (counts, report.other_counts))
        return [size(row), *before, *(estimate(row, name) for name in statistics), *after]

    rows: dict[tuple[str | None, str | None, str | None], list[str]] = {}
    for attribute in report.attributes:
        for of_one_group in zip(*(report.rows(attribute, name) for name in classes), strict=True):
            rows |= {(attribute, row["group"], row.get("class")): line(row) for row in of_one_group}
        for name in classes:
            if n := _without_group(report, attribute, name):
                rows[attribute, None, name] = line({"class": name, "n": n})
    for name in classes:
        if report.attributes and (pooled := report.pooled(name)):
            rows[None, None, name] = line(pooled)
    return PaperTable(headings, rows)


def _without_group(report: Aggregates, attribute: str, class_name: str | None) -> int:
    pooled = report.pooled(class_name)
    if pooled is None:
        return 0
    return pooled["n"] - sum(row["n"] for row in report.rows(attribute, class_name))


def group_name(attribute: str | None, group: str | None) -> str:
    if group is not None:
        return group
    return ALL if attribute is None else NO_GROUP


def paper_table(report: Aggregates, statistics: str | Sequence[str] | None) -> pd.DataFrame:
    import pandas as pd

    from torchfair._report.paper.latex import TextTable

    names = usual_statistics(report)
    if statistics is not None:
        names = list(dict.fromkeys(map(report.statistic_named, as_list(statistics))))
    classes = classes_with(report, names)
    headings, rows = cells(report, names, classes)
    levels = {
        "attribute": [ALL if attribute is None else attribute for attribute, _, _ in rows],
        "group": [group_name(attribute, group) for attribute, group, _ in rows],
    }
    if classes != [None]:
        levels["class"] = [ALL if name is None else name for _, _, name in rows]
    index = pd.MultiIndex.from_arrays(list(levels.values()), names=list(levels))
    columns = pd.Index(headings)
    if any(" to " in cell for line in rows.values() for cell in line):
        columns.name = f"({text.percent(report.confidence)} interval)"
    return TextTable(list(rows.values()), index, columns, dtype=object)
