"""The first and last rows of each pass over a loader, where a sampler's repeats and their twins are.

A state of counts forgets its rows, so on several ranks these few are kept beside it, and beside rows in the same way.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch

from torchfair._data.batch import COUNT, Batch
from torchfair._state.run import LapNumber, Sampling

ROWS_AT_EACH_END = 1024  # repeats fill at most one batch
_UNNUMBERED = (-1, -1)


class Piece(NamedTuple):
    place: int  # of its first row, in the pass
    row: int  # of its first row, in the state
    table: Batch


class Lap(NamedTuple):
    """One pass over a loader. Outside a Trainer, that is everything since the last reset."""

    sampling: Sampling | None = None
    size: int = 0
    first_batch: int = 0
    last_batch: int = 0
    head: tuple[Piece, ...] = ()
    tail: tuple[Piece, ...] = ()

    def extended(self, batch: Batch, row: int, sampling: Sampling | None) -> "Lap":
        size, head, tail = batch.size, self.head, self.tail
        for_head = min(max(ROWS_AT_EACH_END - self.size, 0), size)
        if for_head:
            head += (Piece(self.size, row, _copy(batch, 0, for_head)),)
        if for_head < size:
            start = max(for_head, size - ROWS_AT_EACH_END)
            tail += (Piece(self.size + start, row + start, _copy(batch, start, size)),)
        while len(tail) > 1 and self.size + size - tail[1].place >= ROWS_AT_EACH_END:
            tail = tail[1:]
        return Lap(sampling, self.size + size, self.first_batch or size, size, head, tail)

    def to(self, device: torch.device) -> "Lap":
        return self._replace(head=_moved(self.head, device), tail=_moved(self.tail, device))


class Loaded(NamedTuple):
    """Samples from a checkpoint, which every rank may have loaded."""

    origin: str  # equal only for the same saved state
    rows: int  # they are the state's first
    counts: Batch | None  # or, where the state is counts, these


class EdgeRows(NamedTuple):
    rows: int = 0  # how many the state has been given
    laps: Mapping[LapNumber, Lap] = {}
    loaded: Loaded | None = None

    @classmethod
    def of_checkpoint(cls, table: Batch, origin: str | None) -> "EdgeRows":
        if origin is None:
            return cls(table.size)
        counts = None
        if COUNT in table.columns:
            counts = _copy(table.to(torch.device("cpu")), 0, table.size)
        return cls(table.size, {}, Loaded(origin, table.size, counts))

    def extended(self, batch: Batch, sampling: Sampling | None) -> "EdgeRows":
        number = _UNNUMBERED
        if sampling is not None:
            number = sampling.lap
        lap = self.laps.get(number, Lap()).extended(batch, self.rows, sampling)
        return EdgeRows(self.rows + batch.size, {**self.laps, number: lap}, self.loaded)

    def to(self, device: torch.device) -> "EdgeRows":
        return self._replace(laps={number: lap.to(device) for number, lap in self.laps.items()})


def _copy(batch: Batch, start: int, stop: int) -> Batch:
    """The caller may reuse its buffers."""
    if stop - start < batch.size:
        batch = batch.take(slice(start, stop))
    return Batch({name: column.clone() for name, column in batch.columns.items()}, batch.info)


def _moved(pieces: tuple[Piece, ...], device: torch.device) -> tuple[Piece, ...]:
    return tuple(piece._replace(table=piece.table.to(device)) for piece in pieces)
