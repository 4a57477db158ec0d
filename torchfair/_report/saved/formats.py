"""A report as JSON values, and back from those of any release."""

import math
from collections.abc import Mapping
from typing import Any

from torchfair._report.saved.migration import from_version_1
from torchfair._stats.results import Row

SCHEMA_VERSION = 2
_REQUIRED = (
    *("task", "metrics", "statistics", "summary", "by_group", "class_summary", "by_class", "overall"),
    *("findings", "warnings", "caveats", "metadata"),
)
# JSON has no number for infinity, so these keys may hold "inf". Elsewhere that is a user's text.
_BY_GROUP = ("threshold_logit", "selection_threshold_logit")  # with threshold_by, they hold dicts
_UNBOUNDED = frozenset(["low", "high", "size_low", "size_high", "above", "below", *_BY_GROUP])
_NESTED, _INFINITE = (dict, list), (math.inf, -math.inf)


def without_nan(value: Any) -> Any:
    """A copy as a report holds it, with None for NaN."""
    if isinstance(value, list):
        return list(map(without_nan, value))
    if isinstance(value, dict):
        return {
            name: without_nan(item) if isinstance(item, _NESTED) or item != item else item
            for name, item in value.items()
        }
    return None if value != value else value


def _with_infinity(value: Any, key: str = "") -> Any:
    """A copy of what a file holds, with infinity as a number."""
    if isinstance(value, dict):
        return {name: _with_infinity(item, key if key in _BY_GROUP else name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_infinity(item, key) for item in value]
    if key in _UNBOUNDED and value in ("inf", "-inf"):
        return float(value)
    return None if value != value else value


def _strict(value: Any) -> Any:
    """A copy for JSON, with infinity as text."""
    if isinstance(value, dict):
        return {name: _strict(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) if isinstance(item, _NESTED) or item in _INFINITE else item for item in value]
    return str(value) if value in _INFINITE else value


def written(values: Row, tables: Mapping[str, Row]) -> Row:
    """The tables of intervals go by column, which takes a third of the room."""
    if not tables:
        return _strict(values)
    return _strict(values | {"intervals": {name: _by_column(table) for name, table in tables.items()}})


def read(data: Any) -> tuple[Row, dict[str, Row]]:
    """A report's values, and its tables of intervals."""
    if not isinstance(data, dict) or not isinstance(data.get("schema_version"), int):
        raise ValueError("This is not a torchfair report: it has no schema_version.")
    if data["schema_version"] > SCHEMA_VERSION:
        raise ValueError(f"This report has schema_version {data['schema_version']}, which needs a newer torchfair.")
    if lacking := [key for key in _REQUIRED if key not in data]:
        raise ValueError(f"This report is incomplete: it lacks {', '.join(lacking)}.")
    values = _with_infinity(data)
    tables = values.pop("intervals", {})
    if values["schema_version"] == 1:
        return from_version_1(values, tables)
    return values, {name: _by_row(table) for name, table in tables.items()}


def _by_column(table: Row) -> Row:
    options = dict(table)
    rows = options.pop("rows")
    names = dict.fromkeys(name for row in rows for name in row)
    return options | {"columns": {name: _coded([row.get(name) for row in rows]) for name in names}}


def _coded(column: list[Any]) -> Any:
    """Each text is written once."""
    if not any(isinstance(cell, str) for cell in column):
        return column
    codes = {text: code for code, text in enumerate(dict.fromkeys(column))}
    return {"texts": list(codes), "codes": [codes[text] for text in column]}


def _by_row(table: Row) -> Row:
    options = dict(table)
    columns = {name: _decoded(column) for name, column in options.pop("columns").items()}
    return options | {"rows": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]}


def _decoded(column: Any) -> list[Any]:
    if isinstance(column, list):
        return column
    return [column["texts"][code] for code in column["codes"]]
