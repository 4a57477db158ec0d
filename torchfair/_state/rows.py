"""A metric's state, and its plain form: a row for each sample. `counts.py` has the other form."""

import os
from collections.abc import Collection, Iterable
from typing import Any, ClassVar, Protocol, Self, final

import torch
from torch import Tensor

from torchfair._data.batch import Batch, BatchInfo, join_batches, join_column, require_same_form
from torchfair._data.device import move
from torchfair._data.roles import Roles
from torchfair._state.edge_rows import EdgeRows

_NO_INFO, _NO_EDGES = BatchInfo(), EdgeRows()
_FAN_IN = 32


class State(list[Tensor]):
    """An immutable list of tensors, with what the host knows about them.

    It is a list because torchmetrics expects one. It carries everything else itself because the members of a
    `MetricCollection` compute group share this one object and nothing more.
    """

    __slots__ = ("edges", "info", "names", "stamp")

    def __init__(self, tensors: Iterable[Tensor] = (), names: tuple[str, ...] = (), info: BatchInfo = _NO_INFO) -> None:
        self += tensors
        self.names = names
        self.info = info
        self.stamp: bytes | None = None
        self.edges = _NO_EDGES  # how the samples arrived, which matters on several ranks

    def stamped(self) -> bytes:
        """Names these samples in a cache, on whichever device they are."""
        self.stamp = self.stamp or os.urandom(8)
        return self.stamp

    def batch(self) -> Batch:
        """All the samples."""
        return Batch({}, self.info)

    def to(self, device: torch.device) -> "State":
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # `collection["name"]` deep-copies state on every access, which would make an epoch quadratic.
        return self


class Storing(Protocol):
    """What this layer needs of a task."""

    roles: ClassVar[Roles]

    @property
    def signature(self) -> dict[str, Any]: ...

    def add(self, state: State, batch: Batch) -> State: ...


def moved(state: State, device: torch.device) -> State:
    """The same samples on `device`."""
    if not state or state[0].device == device:
        return state
    result = state.to(device)
    result.stamp, result.edges = state.stamp, state.edges.to(device)
    return result


@final
class Rows(State):
    """Chunks of rows, stored flat: the first chunk's columns, then the second's."""

    __slots__ = ("batches",)
    batches: int

    @classmethod
    def of(cls, batch: Batch, edges: EdgeRows = _NO_EDGES) -> "Rows":
        """The batch's own tensors, not copies."""
        rows = cls(batch.columns.values(), tuple(batch.columns), batch.info)
        rows.batches, rows.edges = 1, edges
        return rows

    def batch(self) -> Batch:
        step = len(self.names)
        columns = {name: join_column(name, self[index::step], self.info) for index, name in enumerate(self.names)}
        return Batch(columns, self.info)

    def to(self, device: torch.device) -> "Rows":
        moved = Rows((move(tensor, device) for tensor in self), self.names, self.info)
        moved.batches = self.batches
        return moved


def add_rows(state: State, batch: Batch, narrow: str | None = None, owned: Collection[str] = ()) -> Rows:
    """`state` with copies of the batch's rows, so that the caller may reuse its buffers.

    The column called `narrow` is kept as float32. Those that are `owned` were made by the task, and need no copy.
    """
    if state and not (isinstance(state, Rows) and batch.columns.keys() == set(state.names)):
        state, batch = State(), join_batches([state.batch(), batch])
    if isinstance(state, Rows):
        if batch.info.width != state.info.width:
            require_same_form(state.names, state.info.width, batch)
        rows = Rows(state, state.names, state.info.joined(batch.info))
        rows.batches = state.batches + 1
    else:
        rows = Rows((), tuple(batch.columns), batch.info)
        rows.batches = 1
    for name in rows.names:
        column = batch.columns[name]
        if name == narrow and column.dtype is not torch.float32:
            rows.append(column.float())
        elif name in owned:
            rows.append(column)
        else:
            rows.append(column.clone())

    # Chunks merge like the digits of a counter: their number is logarithmic, and so is how often a row is copied.
    carry, step = rows.batches, len(rows.names)
    while carry % _FAN_IN == 0:
        tail = rows[-_FAN_IN * step :]
        rows[-_FAN_IN * step :] = [
            join_column(name, tail[index::step], rows.info) for index, name in enumerate(rows.names)
        ]
        carry //= _FAN_IN
    return rows
