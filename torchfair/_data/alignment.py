"""Pairing pandas arguments by their index, where position would pair one patient's score with another's label."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from torchfair._errors import listed

_HOW_TO_CHOOSE = (
    "To pair by position, pass .to_numpy() or .reset_index(drop=True) for each. "
    "To pair by label, select the rows yourself: {name}.loc[{first}.index]."
)


def aligned(arguments: dict[str, Any]) -> bool:
    """Put each pandas argument in the order of the first one, in place. True if any had to be reordered."""
    pandas = sys.modules.get("pandas")  # nobody holds a Series without having imported pandas
    if pandas is None:
        return False
    indexed = pandas.Series, pandas.DataFrame
    first: tuple[str, Any] | None = None
    moved = False

    def in_order(name: str, data: Any) -> Any:
        nonlocal first, moved
        if not isinstance(data, indexed):
            return data
        first = first or (name, data.index)
        key = first[1].name
        if key is not None and key in getattr(data, "columns", ()) and _is_default(data.index):
            data = data.set_index(key)  # a table as it is read from a file, with the labels in a column
        rows = _rows(*first, name, data.index)
        if rows is None and _is_default(first[1]):  # the rest must agree with the first labels that there are
            first = name, data.index
        moved = moved or rows is not None
        return data if rows is None else data.iloc[rows]

    for name, data in arguments.items():
        if isinstance(data, Mapping):
            arguments[name] = {key: in_order(f"{name}[{key!r}]", column) for key, column in data.items()}
        elif isinstance(data, indexed):
            arguments[name] = in_order(name, data)
    return moved


def index_of_rows(arguments: Mapping[str, Any]) -> Any:
    """The labels of the rows, in the order that `aligned` gives them. None where no argument has any."""
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return None
    for data in arguments.values():
        for column in data.values() if isinstance(data, Mapping) else [data]:
            if isinstance(column, pandas.Series | pandas.DataFrame) and not _is_default(column.index):
                return column.index
    return None


def holds_row_numbers(index: Any) -> bool:
    return index.dtype.kind in "iu" and index.name is None


def _is_default(index: Any) -> bool:
    return holds_row_numbers(index) and np.array_equal(index, np.arange(len(index)))


def _rows(first: str, wanted: Any, name: str, index: Any) -> np.ndarray | None:
    """The rows of `name` that go with those of `first`; None to pair by position."""
    if index.equals(wanted):
        return None
    choose = _HOW_TO_CHOOSE.format(name=name, first=first)
    found, same_length = wanted.isin(index), len(index) == len(wanted)
    if not found.all():
        if same_length and (_is_default(wanted) or _is_default(index)):
            return None  # row numbers against labels: position is the only pairing there is
        raise ValueError(
            f"{first} has {len(wanted)} samples and {name} has {len(index)}, but the index of {name} lacks "
            f"{listed(wanted[~found].tolist())}. Give them the same index, or pass .to_numpy() to pair by position."
        )
    if _is_default(wanted) or (same_length and _is_default(index)):
        default = first if _is_default(wanted) else name
        raise ValueError(
            f"{first} and {name} have different indexes, and that of {default} is the default 0, 1, 2, ..., which may "
            f"be labels or mere row numbers. {choose}"
        )
    used = np.flatnonzero(index.isin(wanted))
    index = index[used]
    if not index.is_unique:
        repeated = listed(index[index.duplicated()].unique().tolist())
        raise ValueError(f"{first} and {name} have different indexes, and that of {name} repeats {repeated}. {choose}")
    return used[index.get_indexer(wanted)]
