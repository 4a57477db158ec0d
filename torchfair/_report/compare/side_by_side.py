"""Reports' metrics side by side. It needs no samples, and tests nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from torchfair._report.frames import frame, nan_for_none
from torchfair._stats.results import Row

if TYPE_CHECKING:
    import pandas as pd

_INDEX = ["model", "attribute", "metric"]


def side_by_side(reports: Mapping[str, Row]) -> pd.DataFrame:
    """By model, attribute and metric. `change` is from the first model."""
    cells = {name: _cells(data) for name, data in reports.items()}
    keys = dict.fromkeys(key for of_model in cells.values() for key in of_model)
    columns = ["value", "change", "worst_group"]
    if any(finding["class"] is not None for data in reports.values() for finding in data["findings"]):
        columns.append("worst_class")
    baseline, rows = next(iter(cells.values())), []
    for name, of_model in cells.items():
        for key in keys:
            row = dict.fromkeys(columns) | of_model.get(key, {}) | dict(zip(_INDEX, (name, *key), strict=True))
            row["change"] = nan_for_none(row["value"]) - nan_for_none(baseline.get(key, {}).get("value"))
            rows.append(row)
    return frame(rows, _INDEX, columns)


def two_side_by_side(ours: Row, theirs: Row) -> pd.DataFrame:
    """The same, with columns for each of the two."""
    table = side_by_side({"self": ours, "other": theirs})
    halves = {"self": table.iloc[: len(table) // 2], "other": table.iloc[len(table) // 2 :]}
    wide = halves["other"][["change"]].droplevel("model")
    for position, (name, half) in enumerate(halves.items()):
        wide.insert(position, name, half["value"].droplevel("model"))
    for column in table.columns.drop(["value", "change"]):
        for name, half in halves.items():
            wide[f"{name}_{column}"] = half[column].droplevel("model")
    return wide


def _cells(data: Row) -> dict[tuple[str, str], Row]:
    cells: dict[tuple[str, str], Row] = {
        (row["attribute"], metric): {"value": row[metric]}
        for row in data["summary"]
        for metric in data["metrics"]
        if metric in row
    }
    for row in data["findings"]:
        cells[row["attribute"], row["metric"]] |= {"worst_group": row["worst_group"], "worst_class": row["class"]}
    return cells
