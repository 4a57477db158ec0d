"""The ranks' samples as one table, in which each counts once."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from torchfair._data.batch import COUNT, PADDING_KEPT, SAME_ON_EVERY_RANK, Batch, join_tables, require_same_form
from torchfair._state.copies import find_copies
from torchfair._state.padding import find_repeats
from torchfair._state.rows import State, Storing
from torchfair._state.shares import Share

Recount = Callable[[Batch], Batch]


def pooled(shares: Sequence[Share], task: Storing) -> Batch:
    def recounted(table: Batch) -> Batch:
        return task.add(State(), table).table()

    filled = [share for share in shares if share.table.size]
    if not filled:
        return join_tables([share.table for share in shares])
    for share in filled:
        require_same_form(list(filled[0].table.columns), filled[0].table.info.width, share.table)
    info = join_tables([share.table.take(slice(0)) for share in filled]).info
    earlier = max(share.table.info.repeats for share in filled), max(share.table.info.copies for share in filled)
    if len(filled) == 1:
        return filled[0].table

    checkpoints, apart = _checkpoints_apart(filled, recounted)
    copies = find_copies(apart)
    distinct = [share for rank, share in enumerate(apart) if rank not in copies.ranks]
    tables, repeats, suspected = _without_repeats(distinct, recounted)
    table = _joined([*checkpoints, *tables], recounted)

    left_out = sum(share.table.samples() for share in filled) - table.samples()
    info = info._replace(repeats=earlier[0] + repeats, copies=earlier[1] + left_out - repeats)
    # Padding a tiny data set fills whole shares, which then look like copies.
    if copies.suspected and repeats < min(share.table.samples() for share in filled):
        info = info.flagged(SAME_ON_EVERY_RANK)
    elif suspected:
        info = info.flagged(PADDING_KEPT)
    return Batch(table.columns, info)


def _joined(tables: Sequence[Batch], recounted: Recount) -> Batch:
    table = join_tables([table for table in tables if table.size])
    if COUNT in table.columns:  # each rank names a slot by the largest value that it saw there
        return recounted(table)
    return table


def _checkpoints_apart(shares: Sequence[Share], recounted: Recount) -> tuple[list[Batch], list[Share]]:
    """Each saved state that several ranks loaded, once; and the shares without those."""
    origins = [share.loaded.origin for share in shares if share.loaded is not None]
    checkpoints, rest = {}, []
    for share in shares:
        loaded, table = share.loaded, share.table
        if loaded is None or origins.count(loaded.origin) < 2:
            rest.append(share)
        elif loaded.counts is None:
            checkpoints[loaded.origin] = table.take(slice(loaded.rows))
            laps = {number: ends._replace(rows=ends.rows - loaded.rows) for number, ends in share.laps.items()}
            rest.append(Share(table.take(slice(loaded.rows, None)), laps, loaded))
        else:
            checkpoints[loaded.origin] = loaded.counts
            rest.append(share._replace(table=_joined([table, _negated(loaded.counts)], recounted)))
    return list(checkpoints.values()), rest


def _without_repeats(shares: Sequence[Share], recounted: Recount) -> tuple[list[Batch], int, bool]:
    """Tables that add up to the shares without their repeats; how many those were; and whether there may be others."""
    tables, rows = [], [list[np.ndarray]() for _ in shares]
    total, suspected = 0, False
    for number in sorted({number for share in shares for number in share.laps}):
        ranks = [rank for rank, share in enumerate(shares) if number in share.laps]
        repeats = find_repeats([shares[rank].laps[number] for rank in ranks])
        suspected |= repeats.suspected
        for rank, found in zip(ranks, repeats.rows, strict=True):
            ends = shares[rank].laps[number]
            total += len(found)
            if len(found) and COUNT in shares[rank].table.columns:
                tables.append(_negated(recounted(ends.table.take(torch.from_numpy(found)))))
            elif len(found):
                rows[rank].append(ends.rows[found])
    for share, dropped in zip(shares, rows, strict=True):
        table = share.table
        if dropped:
            table = table.take(torch.from_numpy(np.delete(np.arange(table.size), np.concatenate(dropped))))
        tables.append(table)
    return tables, total, suspected


def _negated(counts: Batch) -> Batch:
    return counts.with_columns(count=-counts.columns[COUNT])
