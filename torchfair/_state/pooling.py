"""The ranks' samples as one batch, in which each counts once."""

from collections.abc import Sequence

import numpy as np
import torch

from torchfair._data.batch import COUNT, PADDING_KEPT, SAME_ON_EVERY_RANK, Batch, join_batches
from torchfair._state.copies import find_copies
from torchfair._state.edge_rows import Share
from torchfair._state.padding import Repeats, find_repeats
from torchfair._state.rows import State, Storing
from torchfair._state.run import PassNumber


def pooled(shares: Sequence[Share], task: Storing) -> Batch:
    filled = [share for share in shares if share.batch.size]
    if len(filled) < 2:
        return join_batches([share.batch for share in filled or shares])
    info = join_batches([share.batch.take(slice(0)) for share in filled]).info

    checkpoints, rest = _checkpoints_apart(filled, task)
    copies = find_copies(rest, task.roles)
    distinct = [share for rank, share in enumerate(rest) if rank not in copies.ranks]
    batches, repeats = _without_repeats(distinct, task)
    batch = _joined([*checkpoints, *batches], task)

    left_out = sum(share.batch.samples() for share in filled) - batch.samples()
    possible = sum(each.possible for each in repeats)
    if any(each.unfound for each in repeats):
        info = info.flagged(PADDING_KEPT)
    if not any(len(rows) for each in repeats for rows in each.rows):  # padding a tiny data set fills whole shares
        possible = max(possible, copies.possible)
        if copies.likely:
            info = info.flagged(SAME_ON_EVERY_RANK)
    # Ranks that loaded one synced state each carry its counts.
    info = info._replace(
        repeats=left_out + max(share.batch.info.repeats for share in filled),
        possible_repeats=possible + max(share.batch.info.possible_repeats for share in filled),
    )
    return Batch(batch.columns, info)


def _as_stored(batch: Batch, task: Storing) -> Batch:
    """On the task's grid of counts, which adds up the rows that fall in one cell."""
    return task.add(State(), batch).batch()


def _joined(batches: Sequence[Batch], task: Storing) -> Batch:
    batch = join_batches([batch for batch in batches if batch.size])
    if COUNT in batch.columns:  # each rank names a slot by the largest value that it saw there
        return _as_stored(batch, task)
    return batch


def _checkpoints_apart(shares: Sequence[Share], task: Storing) -> tuple[list[Batch], list[Share]]:
    """Each saved state that several ranks loaded, once; and the shares without those."""
    origins = [share.edges.loaded.origin for share in shares if share.edges.loaded is not None]
    checkpoints, rest = {}, []
    for batch, edges in shares:
        loaded = edges.loaded
        if loaded is None or origins.count(loaded.origin) < 2:
            rest.append(Share(batch, edges))
        elif loaded.counts is None:
            checkpoints[loaded.origin] = batch.take(slice(loaded.rows))
            rest.append(Share(batch.take(slice(loaded.rows, None)), edges))
        else:
            checkpoints[loaded.origin] = loaded.counts
            rest.append(Share(_joined([batch, _negated(loaded.counts)], task), edges))
    return list(checkpoints.values()), rest


def _without_repeats(shares: Sequence[Share], task: Storing) -> tuple[list[Batch], list[Repeats]]:
    """Batches that add up to the shares without their repeats, and what was found in each pass."""
    found = []
    repeats: list[dict[PassNumber, np.ndarray]] = [{} for _ in shares]
    for number in sorted({number for share in shares for number in share.edges.passes}):
        ranks = [rank for rank, share in enumerate(shares) if number in share.edges.passes]
        found.append(find_repeats([shares[rank].edges.passes[number] for rank in ranks], task.roles))
        for rank, rows in zip(ranks, found[-1].rows, strict=True):
            if len(rows):
                repeats[rank][number] = rows
    return [batch for share, rows in zip(shares, repeats, strict=True) for batch in _without(share, rows, task)], found


def _without(share: Share, repeats: dict[PassNumber, np.ndarray], task: Storing) -> list[Batch]:
    batch, edges = share
    chunks = [(edges.passes[number].joined(), rows) for number, rows in repeats.items()]
    if not chunks:
        return [batch]
    if COUNT in batch.columns:
        rows = [chunk.batch.take(torch.from_numpy(rows)) for chunk, rows in chunks]
        return [batch, _negated(_as_stored(join_batches(rows), task))]
    from_end = np.concatenate([chunk.rows[rows] for chunk, rows in chunks]) - edges.rows  # a checkpoint's may be gone
    return [batch.take(torch.from_numpy(np.delete(np.arange(batch.size), from_end)))]


def _negated(counts: Batch) -> Batch:
    return counts.with_columns(count=-counts.columns[COUNT])
