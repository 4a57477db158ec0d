"""Two reports side by side."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from torchfair._report.build import Row
from torchfair._report.frames import frame

if TYPE_CHECKING:
    import pandas as pd

ByMetric = dict[tuple[str, str], Row]  # by (attribute, metric)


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
    cells: ByMetric = {
        (row["attribute"], metric): {side: row[metric]}
        for row in data["summary"]
        for metric in data["metrics"]
        if metric in row
    }
    for metric in data["findings"]:
        worst = {f"{side}_worst_group": metric["worst_group"], f"{side}_worst_class": metric["class"]}
        cells[metric["attribute"], metric["metric"]] |= worst
    return cells
