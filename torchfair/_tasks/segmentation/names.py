"""The names of cases and the text of ids, which `report.cases` gives back. Columns hold only their hashes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import CASE, name_key
from torchfair._data.builder import BatchBuilder, as_array, id_number
from torchfair._data.values import plain, text_hash
from torchfair._tasks.segmentation.columns import GIVEN
from torchfair._tasks.segmentation.files.formats import paths_of, stem
from torchfair._tasks.segmentation.files.index import case_index


def add_texts_of_ids(builder: BatchBuilder, data: Mapping[str, Any]) -> None:
    for argument, ids in data.items():
        if not argument.endswith("_ids") or isinstance(ids, Tensor):
            continue
        values = as_array(ids, argument)
        if isinstance(values, np.ndarray):
            texts = [text for text in map(plain, values.ravel().tolist()) if isinstance(text, str)]
            builder.names |= {name_key(argument, id_number(text)): text for text in texts}


def add_case_names(builder: BatchBuilder, data: Mapping[str, Any]) -> None:
    names = _case_names(data)
    if not names:
        return
    numbers = [text_hash(str(name)) for name in names]
    builder.columns[CASE] = torch.tensor(numbers, dtype=torch.int64)
    builder.names |= {name_key(CASE, number): name for number, name in zip(numbers, names, strict=True)}


def _case_names(data: Mapping[str, Any]) -> list[str | int]:
    """From the index of a table, or else from the files' names."""
    for argument in filter(data.__contains__, (*GIVEN, "groups")):
        index = case_index(data[argument])
        if index is not None:
            return list(map(_plain_name, index))
    paths = paths_of(data.get("target")) or paths_of(data.get("preds")) or []
    stems: list[str | int] = list(map(stem, paths))
    if len(set(stems)) < len(set(paths)):
        return list(map(str, paths))
    return stems


def _plain_name(name: Any) -> str | int:
    if isinstance(name, int | np.integer):
        return int(name)
    return str(name)
