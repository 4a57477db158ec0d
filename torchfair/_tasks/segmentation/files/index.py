"""The index of the table of groups, which names the cases."""

import sys
from collections.abc import Mapping
from typing import Any

from torchfair._data.alignment import holds_row_numbers
from torchfair._tasks.segmentation.columns import SPACING
from torchfair._tasks.segmentation.masks.spacing import is_one_for_all


def is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")  # nobody holds a Series without having imported pandas
    return pandas is not None and isinstance(data, (pandas.Series, pandas.DataFrame))


def index_of(groups: Any) -> Any:
    columns = groups.values() if isinstance(groups, Mapping) else [groups]
    return next((column.index for column in columns if is_pandas(column)), None)


def case_index(data: Any) -> Any:
    """The index of a pandas argument, unless it only numbers the rows."""
    index = index_of(data)
    if index is None or holds_row_numbers(index):
        return None
    return index


def cases_of(index: Any) -> list[Any]:
    """A spreadsheet with an empty row leaves its integers as floats."""
    if index.dtype.kind == "f" and not (index.to_numpy() % 1).any():
        return index.astype(int).tolist()
    return index.tolist()


def with_rows(arguments: Mapping[str, Any], index: Any, rows: list[int], in_table_order: bool) -> dict[str, Any]:
    """The groups, ids and weights of these rows. With `in_table_order`, a plain list has the table's order."""
    cases = index[rows]

    def take(name: str, data: Any) -> Any:
        if not hasattr(data, "__len__") or (name == SPACING and is_one_for_all(data)):
            return data
        if isinstance(data, Mapping):
            return {key: take(f"{name}[{key!r}]", column) for key, column in data.items()}
        if is_pandas(data) and data.index.is_unique and cases.isin(data.index).all():
            return data.loc[cases].set_axis(cases.to_flat_index().rename("case"))
        if case_index(data) is None and rows == list(range(len(index))):
            return data
        if case_index(data) is None and in_table_order and len(data) == len(index):
            return list(map(list(data).__getitem__, rows))
        raise ValueError(
            f"The files are paired with groups by case name, so the order of {name} is unclear. Pass it as a Series "
            "with the same index as groups."
        )

    return {name: take(name, data) for name, data in arguments.items()}
