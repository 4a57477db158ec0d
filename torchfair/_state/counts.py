"""State of constant size: how many samples fell in each cell of a grid.

Each column is split wherever a difference could change the result: at a threshold, at 0 and 1, around each group code.
A slot remembers the largest value that fell in it, which stands for all of them. The counts are then rows like any
others, only with a multiplicity, and one piece of code reads both kinds, wrong values included.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any, final

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import COUNT, LANE, Batch, BatchInfo, common_dtype, require_same_form
from torchfair._data.device import bucketize, move
from torchfair._state.buffer import Buffer
from torchfair._state.rows import State

MAX_CELLS = 2**22
_LARGEST_INTEGER = 2**62
_BUFFER_ROWS = 8192


class Axis:
    """The slots of one column. Each of `thresholds` ends a slot, and each of `exact` has its own."""

    def __init__(self, exact: Iterable[float] = (), thresholds: Iterable[float] = ()) -> None:
        exact = {value for value in exact if value == value}
        # (value, True) ends a slot at the value, and (value, False) just below it.
        self._ends = sorted(
            {(value, True) for value in (*exact, *thresholds, math.inf)} | {(value, False) for value in exact}
        )
        self.size = len(self._ends) + 1  # NaN has the last slot
        self._edges: dict[tuple[torch.dtype, torch.device], Tensor] = {}

    def edges(self, like: Tensor) -> Tensor:
        key = like.dtype, like.device
        if key not in self._edges:
            self._edges[key] = move(torch.from_numpy(self._edges_in(like.dtype)), like.device)
        return self._edges[key]

    def slots(self, values: Tensor) -> Tensor:
        return bucketize(values, self.edges(values))

    def confined(self, largest: Tensor) -> Tensor:
        """Each slot's float back inside its slot, in case a change of dtype rounded it across an edge."""
        upper = self.edges(largest)
        lower = torch.minimum(upper[:-1].nextafter(upper[-1]), upper[1:])
        return torch.cat([torch.minimum(largest[:1], upper[:1]), largest[1:-1].clamp(lower, upper[1:]), largest[-1:]])

    def _edges_in(self, dtype: torch.dtype) -> np.ndarray:
        """The slots' upper ends, rounded as `values > threshold` rounds a Python number."""
        ends, closed = (np.array(part) for part in zip(*self._ends, strict=True))
        if dtype.is_floating_point:
            with np.errstate(over="ignore"):
                ends = ends.astype(np.float32 if dtype is torch.float32 else np.float64)
                edges = np.where(closed, ends, np.nextafter(ends, -np.inf))
        else:
            ends = ends.astype(np.float64).clip(-_LARGEST_INTEGER, _LARGEST_INTEGER)
            edges = np.where(closed, np.floor(ends), np.ceil(ends) - 1).astype(np.int64)
            edges[-1] = np.iinfo(np.int64).max
        return np.maximum.accumulate(edges)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_edges": {}}


@final
class Grid:
    def __init__(self, axes: Mapping[str, Axis], lanes: int) -> None:
        """`lanes` is how many columns of a score matrix each have a grid of their own; 0 for a vector."""
        self.axes, self.lanes = axes, lanes
        self.cells = math.prod(axis.size for axis in axes.values()) * max(lanes, 1)
        # Counting copies the grid, so a large grid waits for more rows.
        self.buffer_rows = max(_BUFFER_ROWS, self.cells // 16) // max(lanes, 1) + 1

    def empty(self, like: Batch) -> list[Tensor]:
        """The flat grid of counts, then for each column the largest value in each of its slots."""
        totals = [torch.zeros(self.cells, dtype=torch.int64, device=like.device)]
        for name, axis in self.axes.items():
            values = _searchable(like.columns[name][:0])
            totals.append(values.new_full((axis.size,), -math.inf if values.is_floating_point() else -(2**63)))
        return totals

    def add(self, totals: list[Tensor], columns: Mapping[str, Tensor], info: BatchInfo) -> list[Tensor]:
        if self.lanes and LANE not in columns:
            columns = _one_row_a_lane(columns, self.lanes)
        index, updated = columns.get(LANE), []
        for (name, axis), largest in zip(self.axes.items(), totals[1:], strict=True):
            values = _searchable(columns[name])
            slots = axis.slots(values)
            if largest.dtype is values.dtype:
                updated.append(largest.scatter_reduce(0, slots, values, "amax"))
            else:
                dtype = common_dtype(name, {largest.dtype, values.dtype}, info, values.device)
                updated.append(axis.confined(largest.to(dtype).scatter_reduce(0, slots, values.to(dtype), "amax")))
            index = slots if index is None else slots.add_(index, alpha=axis.size)
        assert index is not None
        amounts = columns[COUNT] if COUNT in columns else torch.ones_like(index)
        return [totals[0].index_add(0, index, amounts), *updated]

    def rows(self, totals: list[Tensor]) -> dict[str, Tensor]:
        cells = totals[0].nonzero()[:, 0]
        columns = {COUNT: totals[0][cells]}
        for name, largest in reversed(list(zip(self.axes, totals[1:], strict=True))):
            columns[name] = largest[cells % len(largest)]
            cells = cells // len(largest)
        return {name: columns[name] for name in (*self.axes, COUNT)} | ({LANE: cells} if self.lanes else {})


@final
class Counts(State):
    """A grid's totals, then the columns of a buffer, where small batches wait to be counted together."""

    __slots__ = ("buffer", "grid", "waiting")
    grid: Grid
    buffer: Buffer | None
    waiting: int  # how many of the buffer's rows belong to this state

    @classmethod
    def of(cls, grid: Grid, totals: list[Tensor], info: BatchInfo, buffer: Buffer | None, waiting: int = 0) -> "Counts":
        counts = cls([*totals, *(buffer.columns.values() if buffer else ())], tuple(grid.axes), info)
        counts.grid, counts.buffer, counts.waiting = grid, buffer, waiting
        return counts

    def totals(self) -> list[Tensor]:
        """With the waiting rows counted."""
        totals = self[: 1 + len(self.names)]
        return (
            self.grid.add(totals, self.buffer.first(self.waiting), self.info)
            if self.buffer and self.waiting
            else totals
        )

    def batch(self) -> Batch:
        return Batch(self.grid.rows(self.totals()), self.info)

    def to(self, device: torch.device) -> "Counts":
        return Counts.of(self.grid, [move(tensor, device) for tensor in self.totals()], self.info, None)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling for a spawned rank puts tensors in shared memory, where several ranks must not write to one buffer.
        return Counts.of, (self.grid, self.totals(), self.info, None)


def add_counts(state: State, batch: Batch, grid: Grid) -> Counts:
    """`state`, which is empty or counts, with the batch added."""
    if not isinstance(state, Counts):
        state = Counts.of(grid, grid.empty(batch), batch.info, None)
    elif grid is not state.grid:
        require_same_form(state.names, state.info.width, batch)
    grid, buffer = state.grid, state.buffer
    info = state.info.joined(batch.info)
    if buffer and (waiting := buffer.append(state.waiting, batch.columns)):
        updated = Counts(state, state.names, info)
        updated.grid, updated.buffer, updated.waiting = grid, buffer, waiting
        return updated

    totals = state.totals()
    if COUNT in batch.columns:
        return Counts.of(
            grid, grid.add(totals, batch.columns, info), info, buffer and Buffer(buffer.columns, grid.buffer_rows)
        )
    buffer = Buffer(batch.columns, grid.buffer_rows)
    waiting = buffer.append(0, batch.columns)
    return Counts.of(grid, totals if waiting else grid.add(totals, batch.columns, info), info, buffer, waiting)


def _searchable(values: Tensor) -> Tensor:
    return (values if values.dtype is torch.int64 or values.is_floating_point() else values.long()).contiguous()


def _one_row_a_lane(columns: Mapping[str, Tensor], lanes: int) -> dict[str, Tensor]:
    some = next(iter(columns.values()))
    wide = {**columns, LANE: torch.arange(lanes, device=some.device)[None]}
    return {
        name: (column if column.ndim == 2 else column[:, None]).expand(len(some), lanes).reshape(-1)
        for name, column in wide.items()
    }
