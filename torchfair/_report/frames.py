"""A report's rows as a DataFrame. pandas is imported on first use."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_TEXT_COLUMNS = ("attribute", "group", "class", "metric", "statistic", "skipped", "reason", "verdict", "note")


def frame(rows: Sequence[dict[str, Any]], index: list[str], columns: Sequence[str] = ()) -> pd.DataFrame:
    """`columns` are those that a table with no rows has."""
    import pandas as pd

    series = {}
    for name in rows[0] if rows else [*index, *columns]:
        values = [row[name] for row in rows]
        if name in _TEXT_COLUMNS:
            series[name] = pd.Series(values, dtype=object)
        else:
            series[name] = pd.Series([math.nan if value is None else value for value in values])
    return pd.DataFrame(series).set_index(index)
