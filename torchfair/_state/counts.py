"""State of constant size: how many samples fell in each cell of a grid.

Each column is cut wherever a difference could change the result: at a threshold, at 0 and 1, around each group code.
A slot remembers the largest value that fell in it, which stands for all of them. The counts are then rows like any
others, only with a multiplicity, and one piece of code reads both kinds, wrong values included.
"""

import math
from collections.abc import Iterable, Mapping
from typing import final

import numpy as np
import torch
from torch import Tensor

from torchfair._inputs.table import COUNT, LANE, Table, require_same_form
from torchfair._kernels import constant
from torchfair._state.base import State

MAX_CELLS = 2**22
_LARGEST_INTEGER = 2**62


@final
class Axis:
    """The slots of one column. No slot spans one of `cuts` (as in `value > cut`); each of `exact` has its own."""

    def __init__(self, exact: Iterable[float] = (), cuts: Iterable[float] = ()) -> None:
        exact = {value for value in exact if value == value}
        # (value, True) ends a slot at the value, and (value, False) just below it.
        self._ends = sorted(
            {(value, True) for value in (*exact, *cuts, math.inf)} | {(value, False) for value in exact}
        )
        self.size = len(self._ends) + 1  # NaN has the last slot
        self._tensors: dict[tuple[torch.dtype, torch.device], Tensor] = {}

    def slots(self, values: Tensor) -> Tensor:
        key = values.dtype, values.device
        if key not in self._tensors:
            self._tensors[key] = constant(self._edges_in(values.dtype), *key)
        return torch.bucketize(values, self._tensors[key])

    def _edges_in(self, dtype: torch.dtype) -> tuple[float, ...]:
        """The slots' upper ends, rounded as `values > cut` rounds a Python number."""
        ends, closed = (np.array(part) for part in zip(*self._ends, strict=True))
        if dtype.is_floating_point:
            with np.errstate(over="ignore"):
                ends = ends.astype(np.float32 if dtype is torch.float32 else np.float64)
                edges = np.where(closed, ends, np.nextafter(ends, -np.inf))
        else:
            ends = ends.astype(np.float64).clip(-_LARGEST_INTEGER, _LARGEST_INTEGER)
            edges = np.where(closed, np.floor(ends), np.ceil(ends) - 1).astype(np.int64)
            edges[-1] = np.iinfo(np.int64).max
        return tuple(np.maximum.accumulate(edges).tolist())

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_tensors": {}}


Grid = Mapping[str, Axis]


@final
class Counts(State):
    """The flat grid of counts, then for each column the largest value in each of its slots."""

    lanes: int  # columns of a score matrix, each with a grid of its own; 0 for a vector

    def table(self) -> Table:
        counts, *largest = self
        cells = counts.nonzero()[:, 0]
        columns = {COUNT: counts[cells]}
        for name, values in zip(self.names, largest, strict=True):
            columns[name] = values[cells % len(values)]
            cells = cells // len(values)
        if self.lanes:
            columns[LANE] = cells
        return Table(columns, self.facts)


def add_counts(state: State, batch: Table, grid: Grid, lanes: int) -> Counts:
    """`state`, which is empty or counts, with the batch added."""
    columns = batch.columns
    if isinstance(state, Counts):
        if batch.facts.width != state.facts.width or grid.keys() != set(state.names):
            require_same_form(state.names, state.facts.width, batch)
        updated = Counts(state, state.names, state.facts.joined(batch.facts))
    else:
        cells = math.prod(axis.size for axis in grid.values()) * max(lanes, 1)
        updated = Counts([torch.zeros(cells, dtype=torch.int64, device=batch.device)], tuple(grid), batch.facts)
        updated.extend(_lowest(_searchable(columns[name]), axis.size) for name, axis in grid.items())
    updated.lanes = lanes
    if lanes and LANE not in columns:
        columns = _one_row_a_lane(columns, lanes)

    stride = 1
    for position, name in enumerate(updated.names, 1):
        axis, values, largest = grid[name], _searchable(columns[name]), updated[position]
        slots = axis.slots(values)
        if largest.dtype is not values.dtype:
            dtype = torch.float64 if updated.facts.texts else torch.promote_types(largest.dtype, values.dtype)
            largest, values = largest.to(dtype), values.to(dtype)
        updated[position] = largest.scatter_reduce(0, slots, values, "amax")
        if position == 1:
            index = slots
        else:
            index.add_(slots, alpha=stride)
        stride *= axis.size
    if lanes:
        index.add_(columns[LANE], alpha=stride)
    updated[0] = updated[0].index_add(0, index, columns[COUNT] if COUNT in columns else torch.ones_like(index))
    return updated


def _searchable(values: Tensor) -> Tensor:
    return (values if values.dtype is torch.int64 or values.is_floating_point() else values.long()).contiguous()


def _lowest(like: Tensor, size: int) -> Tensor:
    return like.new_full((size,), -math.inf if like.is_floating_point() else -_LARGEST_INTEGER * 2)


def _one_row_a_lane(columns: Mapping[str, Tensor], lanes: int) -> dict[str, Tensor]:
    some = next(iter(columns.values()))
    wide = {**columns, LANE: torch.arange(lanes, device=some.device)[None]}
    return {
        name: (column if column.ndim == 2 else column[:, None]).expand(len(some), lanes).reshape(-1)
        for name, column in wide.items()
    }
