"""State that keeps a row for each sample."""

from typing import final

import torch

from torchfair._state.base import State
from torchfair._table.device import move
from torchfair._table.table import Table, join_column, join_tables, require_same_form

_FAN_IN = 32


@final
class Rows(State):
    """Chunks of rows, stored flat: the first chunk's columns, then the second's."""

    __slots__ = ("batches",)
    batches: int

    def table(self) -> Table:
        step = len(self.names)
        columns = {name: join_column(name, self[index::step], self.info) for index, name in enumerate(self.names)}
        return Table(columns, self.info)

    def to(self, device: torch.device) -> "Rows":
        moved = Rows((move(tensor, device) for tensor in self), self.names, self.info)
        moved.batches = self.batches
        return moved


def add_rows(state: State, batch: Table, narrow: str | None = None) -> Rows:
    """`state` with copies of the batch's rows, so that the caller may reuse its buffers.

    The column called `narrow` is kept as float32.
    """
    if state and not (isinstance(state, Rows) and batch.columns.keys() == set(state.names)):
        state, batch = State(), join_tables([state.table(), batch])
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
