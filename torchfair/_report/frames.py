"""A report's rows as a DataFrame. pandas is imported on first use."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_TEXT_COLUMNS = ("attribute", "group", "class", "metric", "statistic", "skipped", "reason", "verdict", "note")
_COMPARED_NAMES = ("model", "worst_group", "worst_class")


def frame(rows: Sequence[dict[str, Any]], index: list[str], columns: Sequence[str] = ()) -> pd.DataFrame:
    """Without `columns`, it has those of the rows."""
    import pandas as pd

    if rows and not columns:
        columns = list(rows[0])
    series = {}
    for name in dict.fromkeys([*index, *columns]):
        values = [row[name] for row in rows]
        if name in _TEXT_COLUMNS + _COMPARED_NAMES:
            series[name] = pd.Series(values, dtype=object)
        else:
            series[name] = pd.Series(list(map(nan_for_none, values)))
    return pd.DataFrame(series).set_index(index)


def nan_for_none(value: Any) -> Any:
    if value is None:
        return math.nan
    return value
