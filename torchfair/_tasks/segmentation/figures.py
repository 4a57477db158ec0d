"""A few numbers for each sample, such as its counts or its highest value.

They are tensors on an accelerator, and NumPy arrays on a CPU, where a call of torch costs several times as much.
"""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

Figures: TypeAlias = Any
"""A tensor or an array. Use only what both can do, or the functions here."""


def library_of(figures: Figures) -> ModuleType:
    """For the functions that torch and NumPy share."""
    if isinstance(figures, Tensor):
        return torch
    return np


def for_each_sample(value: float, masks: Tensor, dtype: str = "float32") -> Figures:
    if masks.is_cpu:
        return np.full(masks.shape[0], value, dtype)
    return masks.new_full(masks.shape[:1], value, dtype=getattr(torch, dtype))


def zeros(like: Figures) -> Figures:
    """(B,) in the narrowest type."""
    if isinstance(like, Tensor):
        return like.new_zeros(len(like), dtype=torch.uint8)
    return np.zeros(len(like), np.uint8)


def empty_floats(rows: int, like: Figures) -> Figures:
    """(rows, B), at least float32. An accelerator fills them itself, because a copy from the host may wait."""
    if isinstance(like, Tensor):
        return like.new_empty((rows, len(like)), dtype=torch.promote_types(like.dtype, torch.float32))
    return np.empty((rows, len(like)), as_floats(like).dtype)


def as_floats(figures: Figures) -> Figures:
    """NumPy would calculate with integers in float64, and torch does it in float32."""
    if isinstance(figures, Tensor) or figures.dtype.kind == "f":
        return figures
    return figures.astype(np.float32)


def fill(figures: Figures, value: float, where: Figures = True) -> None:
    if not isinstance(figures, Tensor):
        np.copyto(figures, value, where=where)
    elif where is True:
        figures.fill_(value)
    else:
        figures.masked_fill_(where, value)


def raise_to(figures: Figures, lowest: float) -> None:
    if isinstance(figures, Tensor):
        figures.clamp_(min=lowest)
    else:
        np.maximum(figures, lowest, out=figures)


def side_by_side(*counts: Figures) -> Figures:
    """Broadcast to the shape of the first, and stacked on a new last axis as int64."""
    first = counts[0]
    if isinstance(first, Tensor):
        stacked = first.new_empty((*first.shape, len(counts)), dtype=torch.int64)
        return torch.stack([some.expand_as(first) for some in counts], -1, out=stacked)
    array = np.empty((*first.shape, len(counts)), np.int64)
    for position, some in enumerate(counts):
        array[..., position] = some
    return array


def as_column(figures: Figures) -> Tensor:
    if isinstance(figures, Tensor):
        return figures
    return torch.from_numpy(figures)


def table_of(fields: Mapping[str, Figures], names: Sequence[str], dtype: str, blank: Figures) -> Tensor:
    """(B, names) from fields of the shape (B,). `blank` is such a field of zeros, for the names that have none."""
    if isinstance(blank, Tensor):
        table = blank.new_empty((len(blank), len(names)), dtype=getattr(torch, dtype))
        return torch.stack([fields.get(name, blank) for name in names], 1, out=table)
    array = np.zeros((len(blank), len(names)), dtype)
    for position, name in enumerate(names):
        if name in fields:
            array[:, position] = fields[name]
    return torch.from_numpy(array)
