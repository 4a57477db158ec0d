"""The first and last rows of each pass over a loader, where a sampler's repeats and their twins are.

A state of counts forgets its rows, so on several ranks these few are kept beside it, and beside rows in the same way.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from torchfair._data.batch import Batch, join_batches
from torchfair._state.job import PassNumber, Sampling

ROWS_AT_EACH_EDGE = 1024  # repeats fill at most one batch
_UNNUMBERED = (-1, -1)


class Chunk(NamedTuple):
    batch: Batch
    rows: np.ndarray  # where each is in the state

    def take(self, positions: np.ndarray) -> "Chunk":
        return Chunk(self.batch.take(torch.from_numpy(positions)), self.rows[positions])

    def to(self, device: torch.device) -> "Chunk":
        return Chunk(self.batch.to(device), self.rows)


def join_chunks(chunks: Sequence[Chunk]) -> Chunk:
    return Chunk(join_batches([chunk.batch for chunk in chunks]), np.concatenate([chunk.rows for chunk in chunks]))


def _copied(batch: Batch, start: int, stop: int, first_row: int) -> Chunk:
    """Some rows of a batch, whose buffers the caller may reuse."""
    if stop - start < batch.size:
        batch = batch.take(slice(start, stop))
    return Chunk(batch.clone(), np.arange(first_row + start, first_row + stop))


class LoaderPass(NamedTuple):
    """One rank's pass over a loader. Outside a Trainer, that is everything since the last reset."""

    sampling: Sampling | None = None
    size: int = 0
    first_batch_size: int = 0
    head: tuple[Chunk, ...] = ()
    tail: tuple[Chunk, ...] = ()
    rows_in_tail: int = 0

    def extended(self, batch: Batch, row: int, sampling: Sampling | None) -> "LoaderPass":
        size, head, tail, held = batch.size, self.head, self.tail, self.rows_in_tail
        for_head = min(max(ROWS_AT_EACH_EDGE - self.size, 0), size)
        if for_head:
            head += (_copied(batch, 0, for_head, row),)
        if for_head < size:
            tail += (_copied(batch, max(for_head, size - ROWS_AT_EACH_EDGE), size, row),)
            held += len(tail[-1].rows)
        while tail and held - len(tail[0].rows) >= ROWS_AT_EACH_EDGE:
            held, tail = held - len(tail[0].rows), tail[1:]
        return LoaderPass(sampling, self.size + size, self.first_batch_size or size, head, tail, held)

    def joined(self) -> Chunk:
        return join_chunks(self.head + self.tail)

    def to(self, device: torch.device) -> "LoaderPass":
        head, tail = (tuple(chunk.to(device) for chunk in chunks) for chunks in (self.head, self.tail))
        return self._replace(head=head, tail=tail)


class Checkpoint(NamedTuple):
    """Saved samples, which every rank may have loaded."""

    origin: str  # equal only for the same saved state
    rows: int  # they are the state's first
    counts: Batch | None  # or, where the state is counts, these


class EdgeRows(NamedTuple):
    rows: int = 0  # how many the state has been given; it stays 0 where no edge rows are kept
    passes: Mapping[PassNumber, LoaderPass] = {}
    loaded: Checkpoint | None = None

    def extended(self, batch: Batch, sampling: Sampling | None) -> "EdgeRows":
        number = _UNNUMBERED if sampling is None else sampling.pass_number
        longer = self.passes.get(number, LoaderPass()).extended(batch, self.rows, sampling)
        return EdgeRows(self.rows + batch.size, {**self.passes, number: longer}, self.loaded)

    def batch(self) -> Batch:
        return join_batches([each.joined().batch for each in self.passes.values()])

    def compacted(self) -> "EdgeRows":
        """With one chunk for each pass, which is quick to send."""
        passes = {number: each._replace(head=(each.joined(),), tail=()) for number, each in self.passes.items()}
        return self._replace(passes=passes)

    def to(self, device: torch.device) -> "EdgeRows":
        return self._replace(passes={number: each.to(device) for number, each in self.passes.items()})
