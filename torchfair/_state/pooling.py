"""The ranks' samples as one batch, in which each counts once.

A sample can be on several ranks in three ways, which are undone in this order: the ranks loaded one checkpoint, they
were given the same data (`copies.py`), or a sampler evened them out (`padding.py`).
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch

from torchfair._data.batch import COUNT, Batch, join_batches
from torchfair._state.copies import find_copies
from torchfair._state.edge_rows import Chunk, join_chunks
from torchfair._state.padding import find_repeats
from torchfair._state.rows import Rows, State, Storing


def pool_ranks(states: Sequence[State], task: Storing) -> Batch:
    batches = [state.batch() for state in states]
    filled = [batch for batch in batches if batch.size]
    if len(filled) < 2:
        return join_batches(filled or batches)
    info = join_batches([batch.take(slice(0)) for batch in filled]).info

    parts, states = _checkpoints_apart(states, task)
    copies, unproven_copies = find_copies(states, task.roles)
    states = [state for rank, state in enumerate(states) if rank not in copies]
    repeats, unresolved = find_repeats([state.edges for state in states], task.roles)
    for state, chunks in zip(states, repeats, strict=True):
        parts += _without(state, chunks, task)
    joined = _joined(parts, task)

    if not any(repeats):  # padding a tiny data set fills whole shares
        possible = max(unresolved.possible_repeats, unproven_copies.possible_repeats)
        unresolved = unresolved.joined(unproven_copies)._replace(possible_repeats=possible)
    left_out = sum(batch.samples() for batch in filled) - joined.samples()
    # Ranks that loaded one synced state each carry its counts.
    info = info._replace(
        repeats=left_out + max(batch.info.repeats for batch in filled),
        possible_repeats=max(batch.info.possible_repeats for batch in filled),
    )
    return Batch(joined.columns, info.joined(unresolved))


def _checkpoints_apart(states: Sequence[State], task: Storing) -> tuple[list[Batch], list[State]]:
    """Each saved state that several ranks loaded, once; and the ranks that have other samples, with only those."""
    origins = Counter(state.edges.loaded.origin for state in states if state.edges.loaded is not None)
    checkpoints: dict[str, Batch] = {}
    rest: list[State] = []
    for state in states:
        batch, loaded = state.batch(), state.edges.loaded
        if loaded is not None and origins[loaded.origin] > 1:
            if loaded.counts is None:
                checkpoints[loaded.origin] = batch.take(slice(loaded.rows))
                batch = batch.take(slice(loaded.rows, None))
            else:
                checkpoints[loaded.origin] = loaded.counts
                batch = _joined([batch, _negated(loaded.counts)], task)
        if batch.size:
            rest.append(Rows.of(batch, state.edges))
    return list(checkpoints.values()), rest


def _without(state: State, chunks: Sequence[Chunk], task: Storing) -> list[Batch]:
    """Batches that add up to the state without these edge rows."""
    batch = state.batch()
    if not chunks:
        return [batch]
    repeats = join_chunks(chunks)
    if COUNT in batch.columns:
        return [batch, _negated(_as_stored(repeats.batch, task))]
    from_end = repeats.rows - state.edges.rows  # a checkpoint's rows may be gone
    return [batch.take(torch.from_numpy(np.delete(np.arange(batch.size), from_end)))]


def _joined(batches: Sequence[Batch], task: Storing) -> Batch:
    batch = join_batches([batch for batch in batches if batch.size])
    if COUNT in batch.columns:  # each rank names a slot by the largest value that it saw there
        return _as_stored(batch, task)
    return batch


def _as_stored(batch: Batch, task: Storing) -> Batch:
    """On the task's grid of counts, which adds up the rows that fall in one cell."""
    return task.add(State(), batch).batch()


def _negated(counts: Batch) -> Batch:
    return counts.with_columns(count=-counts.columns[COUNT])
