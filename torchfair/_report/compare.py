"""Two reports side by side."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from torchfair._report.build import ByMetric, Row
from torchfair._report.frames import frame
from torchfair._report.glossary import Entry, glossary_of

if TYPE_CHECKING:
    import pandas as pd


def side_by_side(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> pd.DataFrame:
    columns = ["self", "other", "self_worst_group", "other_worst_group"]
    if any(finding["class"] is not None for finding in (*ours["findings"], *theirs["findings"])):
        columns += ["self_worst_class", "other_worst_class"]
    cells: ByMetric = {}
    for side, data in (("self", ours), ("other", theirs)):
        for key, found in _cells(data, side).items():
            cells.setdefault(key, {}).update(found)
    rows = [
        {"attribute": attribute, "metric": metric} | {name: found.get(name) for name in columns}
        for (attribute, metric), found in cells.items()
    ]
    table = frame(rows, ["attribute", "metric"], columns)
    table.insert(2, "change", table["other"] - table["self"])
    return table


def _cells(data: Mapping[str, Any], side: str) -> ByMetric:
    cells: dict[tuple[str, str], Row] = {
        (row["attribute"], metric): {side: row[metric]}
        for row in data["summary"]
        for metric in data["metrics"]
        if metric in row
    }
    glossary = glossary_of(data)
    for finding in data["findings"]:
        worst = {f"{side}_worst_group": _worst_group(finding, glossary), f"{side}_worst_class": finding["class"]}
        cells[finding["attribute"], finding["metric"]] |= worst
    return cells


def _worst_group(finding: Row, glossary: Mapping[str, Entry]) -> str | None:
    """In the statistic whose groups are furthest apart. None where they are equal, or no direction is worse."""
    ends = max(finding["extremes"], key=_gap, default=None)
    if ends is None or not _gap(ends):
        return None
    entry = glossary[ends["statistic"]]
    if entry.best_at_zero:
        return max(ends["worst"], ends["best"], key=lambda end: abs(end["value"]))["group"]
    if entry.higher_is_better is None:
        return None
    return ends["worst"]["group"]


def _gap(ends: Row) -> float:
    return abs(ends["worst"]["value"] - ends["best"]["value"])
