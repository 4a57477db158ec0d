"""A segmentation report's samples as a DataFrame. Nothing here is ever saved."""

from __future__ import annotations

from collections import ChainMap
from typing import TYPE_CHECKING, Any

import numpy as np

from torchfair._data.batch import CASE, name_key
from torchfair._data.host import HostBatch
from torchfair._stats.samples import Cohort, Samples, positions
from torchfair._tasks.segmentation.classes import FOREGROUND

if TYPE_CHECKING:
    import pandas as pd

_IDS = {"sample_ids": "sample_id", "volume_ids": "volume_id", "subject_ids": "subject_id"}
_ONLY_COUNTED = ("empty",)


def case_table(cohort: Cohort) -> pd.DataFrame:
    """In the order of the samples, and within each in that of the classes."""
    import pandas as pd

    if cohort.batch is None or cohort.everyone is None:
        return pd.DataFrame(columns=[CASE, "class"])
    table, classes = cohort.batch, cohort.classes or {FOREGROUND: cohort.everyone}
    ids = _ids(table)
    figures = _figures(list(classes.values()), table.size)
    taken = {*ids, "class", *figures}
    groups = {}
    for attribute in cohort.attributes:
        names = np.array([*attribute.groups, None], object)
        groups[_free_name(attribute.name, taken)] = names[attribute.codes]
    columns: dict[str, Any] = {name: np.repeat(values, len(classes)) for name, values in (ids | groups).items()}
    columns["class"] = list(classes) * table.size
    return pd.DataFrame(columns | figures).infer_objects()


def _free_name(attribute: str, taken: set[str]) -> str:
    if attribute in taken:
        return f"{attribute} (group)"
    return attribute


def _ids(table: HostBatch) -> dict[str, np.ndarray]:
    """`case` is the case's name, or else its id, or else its position."""
    names = ChainMap(*map(dict, table.info.names))

    def as_given(column: str) -> np.ndarray:
        numbers = table.columns[column].tolist()
        return np.array([names.get(name_key(column, number), number) for number in numbers], object)

    ids = {name: as_given(column) for column, name in _IDS.items() if column in table.columns}
    case = ids.get("volume_id", ids.get("sample_id", np.arange(table.size)))
    if CASE in table.columns and "volume_id" not in ids:
        case = np.where(table.columns[CASE] == 0, case, as_given(CASE))
    return {CASE: case} | ids


def _figures(classes: list[Samples], size: int) -> dict[str, np.ndarray]:
    """A class that does not count for a sample has no measure, no volume and no mark."""
    figures = {}
    for name, column in classes[0].columns.items():
        if name in _ONLY_COUNTED:
            continue
        values = np.zeros((size, len(classes)), column.dtype)
        if column.dtype.kind == "f" and name != "true_volume":
            values.fill(np.nan)
        for position, samples in enumerate(classes):
            values[positions(samples.rows), position] = samples[name]
        figures[name] = values.ravel()
    return figures
