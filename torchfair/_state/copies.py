"""Ranks that hold the same samples: a loader that was not split, gathered batches, or tensor parallelism."""

import math
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from torchfair._data.batch import COUNT, LANE, Batch, join_tables
from torchfair._state.likeness import COARSE, LOW_PRECISION, PROOF, ROUNDING, Prints, isolation, keys, prints
from torchfair._state.run import LapNumber
from torchfair._state.shares import Share

_SUSPICIOUS = 0.05  # alike tables get a warning where chance would give them less often than this
_CLOSE_LARGEST_SCORE = 0.02  # the chance that is allowed for it, where all counts are equal too


class Likeness(Enum):
    DIFFERENT = 0
    ALIKE = 1  # as different samples can be too
    SAME = 2


class Copies(NamedTuple):
    ranks: list[int]  # whose samples an earlier rank holds too
    suspected: bool  # others look like copies, with no proof


def find_copies(shares: Sequence[Share]) -> Copies:
    ranks = [rank for rank, share in enumerate(shares) if share.table.size]
    if len(ranks) < 2 or "sample_ids" in shares[ranks[0]].table.columns:
        return Copies([], False)
    copies, sets = [], dict[int, list[int]]()  # each set of alike ranks, by the first of them
    totals = {rank: (shares[rank].table.size, int(keys(shares[rank].table).sum())) for rank in ranks}
    for rank in ranks:
        for first in sets:
            likeness = Likeness.DIFFERENT
            if totals[first] == totals[rank]:
                likeness = _likeness_of_shares(shares[first], shares[rank])
            if likeness is Likeness.SAME:
                copies.append(rank)
            if likeness is not Likeness.DIFFERENT:
                sets[first].append(rank)
                break
        else:
            sets[rank] = [rank]
    # Every way of copying gives each share to equally many ranks. Among many ranks, some two are alike by chance.
    if len({len(members) for members in sets.values()}) > 1:
        return Copies([rank for rank in copies if shares[rank].table.samples() > 2], False)
    doubtful = [shares[rank] for rank in ranks if rank not in sets and rank not in copies]
    chance = math.prod(_chance_of_equal_counts(share.table) for share in doubtful if not _is_own_share(share))
    return Copies(copies, chance < _SUSPICIOUS)


def _sampler_shares(share: Share) -> dict[LapNumber, int]:
    """Which share of each pass a Trainer's sampler gave this rank."""
    samplings = {number: ends.sampling for number, ends in share.laps.items()}
    return {number: known.share for number, known in samplings.items() if known is not None and known.shares > 1}


def _is_own_share(share: Share) -> bool:
    """Whether a Trainer's sampler split the data, and the rank holds no more than its part."""
    for ends in share.laps.values():
        known = ends.sampling
        if known is None or known.shares < 2 or ends.size > math.ceil(known.samples / known.shares):
            return False
    return bool(share.laps)


def _likeness_of_shares(one: Share, other: Share) -> Likeness:
    likeness = _likeness(one.table, other.table)
    if likeness is Likeness.DIFFERENT:
        return likeness
    if _is_own_share(one) and _is_own_share(other):
        if _sampler_shares(one) == _sampler_shares(other):
            return Likeness.SAME
        return Likeness.DIFFERENT
    if COUNT not in one.table.columns:
        return likeness
    # A table of counts holds only the largest score of each slot. Its first and last rows say more.
    ends, other_ends = (join_tables([lap.table for lap in share.laps.values()]) for share in (one, other))
    of_ends = Likeness.DIFFERENT
    if ends.size and ends.size == other_ends.size:
        of_ends = _likeness(ends, other_ends)
    if of_ends is Likeness.SAME or ends.size == one.table.samples():
        return of_ends
    if one.loaded is not None or (ends.size and (isolation(prints(ends).output) > 0).mean() < 0.5):
        return Likeness.ALIKE  # the largest scores are a checkpoint's, or the model gives few different ones
    return likeness


def _likeness(one: Batch, other: Batch) -> Likeness:
    both = prints(join_tables([one, other]))
    ours, theirs = _sorted(both.take(slice(one.size))), _sorted(both.take(slice(one.size, None)))
    gaps = np.abs(ours.output - theirs.output)
    if (ours.key != theirs.key).any() or gaps.max() > LOW_PRECISION:
        return Likeness.DIFFERENT
    if gaps.max() > ROUNDING:
        return Likeness.ALIKE
    if COUNT in one.columns:  # a slot's largest score stands in several cells
        telling = np.unique(ours.output, return_index=True)[1]
        if_rounded = _CLOSE_LARGEST_SCORE
    else:  # a score that several samples have proves nothing
        telling = np.flatnonzero(isolation(ours.output) > 100 * gaps.max())
        if_rounded = COARSE
    chances = np.where(gaps[telling] > 0, np.maximum(ours.rarity[telling], if_rounded), ours.rarity[telling])
    if chances.prod() < PROOF:
        return Likeness.SAME
    return Likeness.ALIKE


def _sorted(rows: Prints) -> Prints:
    return rows.take(np.lexsort([rows.output, rows.key]))


def _chance_of_equal_counts(table: Batch) -> float:
    """That as many other samples, drawn at this table's own frequencies, fill each of its cells equally."""
    if LANE in table.columns:
        table = table.take(table.columns[LANE] == 0)
    if COUNT in table.columns:
        cells = table.columns[COUNT].numpy()
    else:
        cells = np.unique(prints(table).identities(), return_counts=True)[1]
    total = int(cells.sum())
    sizes, how_many = np.unique(cells, return_counts=True)
    logs = [size * math.log(size / total) - math.lgamma(size + 1) for size in sizes.tolist()]
    return math.exp(math.lgamma(total + 1) + float(np.dot(logs, how_many)))
