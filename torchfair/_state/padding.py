"""Finding the samples that a sampler repeats to even out the ranks.

Batches are dealt to the ranks in turn. When the samples run out, the last round is filled with the first samples again.
`DistributedSampler` deals single samples, and accelerate whole batches. So a repeat and its twin are at known places.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, final

import numpy as np

from torchfair._data.batch import join_tables
from torchfair._state.edge_rows import ROWS_AT_EACH_END
from torchfair._state.likeness import COARSE, LOW_PRECISION, PROOF, ROUNDING, isolation, prints, tie_rate
from torchfair._state.run import Sampling
from torchfair._state.shares import Ends

_SUSPICIOUS = 0.02  # equal rows at other places get a warning where chance gives them less often than this
_HALF_PRECISION_TIE = 1e-3
_MIXED_PRECISION = 3e-3  # how far float32 scores move when the model runs in float16 or TF32
_RARE = 0.01  # a score that a larger share of the rows have proves nothing
_RARE_TIE = 0.09  # the chance that is allowed for a rarer one, so that it takes three
_LONGEST_PATTERN = 16  # fewer rows that go round and round are more likely tied scores than a whole data set


class Repeats(NamedTuple):
    rows: list[np.ndarray]  # for each rank, which rows of its `Ends` are repeats
    suspected: bool  # there may be others


def find_repeats(ranks: Sequence[Ends]) -> Repeats:
    """The repeats in one pass over a loader, given in the order of the ranks."""
    samplings = [ends.sampling for ends in ranks if ends.sampling is not None]
    is_padded = any(map(_may_hold_a_repeat, ranks))
    if len(samplings) == len(ranks) and not is_padded:
        return Repeats([np.zeros(0, np.int64) for _ in ranks], False)
    pool = _Pool(ranks)
    shares = {sampling.share for sampling in samplings if sampling.samples}
    if len(shares) == len(ranks) > 1:
        found, suspected = _told_by_sampler(pool, samplings)
    else:
        found, suspected = _told_by_rows(pool)
        suspected = suspected or (is_padded and not len(found))
    return Repeats(pool.by_rank(found), suspected)


def _may_hold_a_repeat(ends: Ends) -> bool:
    known = ends.sampling
    if known is None:
        return False
    # A step that gathers its batches from all ranks gets the other ranks' repeats.
    return known.padded or (known.samples > 0 and ends.size == _share_size(known) * known.shares > known.samples)


def _share_size(sampling: Sampling) -> int:
    return math.ceil(sampling.samples / sampling.shares)


@final
class _Pool:
    """All ranks' first and last rows. Any array of integers here holds positions among them."""

    def __init__(self, ranks: Sequence[Ends]) -> None:
        self.ranks = ranks
        self.prints = prints(join_tables([ends.table for ends in ranks]))
        self.identity = self.prints.identities()
        self.rank = np.repeat(np.arange(len(ranks)), [ends.table.size for ends in ranks])
        self.place = np.concatenate([ends.places for ends in ranks])
        self.from_end = np.concatenate([ends.size - 1 - ends.places for ends in ranks])
        self._stride = max(ends.size for ends in ranks)
        self._addresses = self.rank * self._stride + self.place

    def dealt(self, turns: np.ndarray, batch_size: int) -> np.ndarray:
        """The rows that were dealt at these turns, where all ranks have equally many."""
        batch, within = np.divmod(turns, batch_size)
        deal, rank = np.divmod(batch, len(self.ranks))
        return self._addresses.searchsorted(rank * self._stride + deal * batch_size + within)

    def by_rank(self, rows: np.ndarray) -> list[np.ndarray]:
        starts = self.rank.searchsorted(np.arange(len(self.ranks)))
        return [rows[self.rank[rows] == rank] - start for rank, start in enumerate(starts)]

    def gaps(self, rows: np.ndarray, twins: np.ndarray) -> np.ndarray:
        """How far apart the outputs are; infinite where the labels or groups differ."""
        key, output = self.prints.key, self.prints.output
        return np.where(key[rows] == key[twins], np.abs(output[rows] - output[twins]), np.inf)

    def chances(self, rows: np.ndarray, twins: np.ndarray) -> np.ndarray:
        """For each pair, the chance that two given samples are as alike. 1 for a value that is common."""
        others = np.setdiff1d(np.arange(len(self.rank)), rows)
        others = np.union1d(others, twins)
        rest = self.prints.take(others)
        nearest, gaps = isolation(rest.output)[others.searchsorted(twins)], self.gaps(rows, twins)
        with np.errstate(divide="ignore", invalid="ignore"):
            by_rounding = 100 * gaps / (nearest * len(others))  # 100 times what the scores' density gives
        outputs, own = np.sort(rest.output), self.prints.output[twins]
        tied = (outputs.searchsorted(own, "right") - outputs.searchsorted(own) - 1) / len(others)
        by_ties = np.where((gaps == 0) & (tied > 0) & (tied < _RARE), _RARE_TIE, 1.0)
        least = np.maximum(self.prints.rarity[twins], tie_rate(rest))
        return np.maximum(least, np.where(nearest > gaps, by_rounding, by_ties))

    def equal_pairs(self, rows: np.ndarray, twins: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """The pairs, of one of `rows` and one of `twins`, that are alike within `tolerance`."""
        found, found_twins = np.nonzero(self.gaps(rows[:, None], twins[None]) <= tolerance)
        return rows[found], twins[found_twins]


def _told_by_rows(pool: _Pool) -> tuple[np.ndarray, bool]:
    """Where nothing is known about the sampler, only equal continuous outputs at just the right places are proof."""
    suspected = False
    for rows, twins in sorted(_fitting_deals(pool), key=lambda deal: -len(deal[0])):
        gaps = pool.gaps(rows, twins)
        once = np.unique(twins, return_index=True)[1]
        chances = pool.chances(rows, twins)[once]
        is_pattern = len(rows) > len(once) and len(once) < _LONGEST_PATTERN and len(rows) >= len(pool.ranks)
        if gaps.max() <= ROUNDING and chances.prod() < PROOF and not is_pattern:
            return rows, False
        suspected = suspected or _may_be_twins(pool, rows, twins)
    return np.zeros(0, np.int64), suspected or _has_displaced_twins(pool)


def _may_be_twins(pool: _Pool, rows: np.ndarray, twins: np.ndarray) -> bool:
    """Whether the outputs are equal, or closer than few others are. Scores that crowd near 0 are all close."""
    gaps = pool.gaps(rows, twins)
    if gaps.max() == 0:
        return True
    outputs, own = np.sort(pool.prints.output), pool.prints.output[twins]
    as_close = outputs.searchsorted(own + gaps, "right") - outputs.searchsorted(own - gaps) - 2
    worst = float(np.maximum(as_close / len(outputs), gaps).max())
    if np.median(pool.prints.rarity) == COARSE:
        return worst < LOW_PRECISION
    return worst < LOW_PRECISION and worst ** len(rows) < _MIXED_PRECISION


def _fitting_deals(pool: _Pool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(repeats, twins) for each batch size and number of samples under which all those pairs are alike."""
    sizes, ranks = {ends.size for ends in pool.ranks}, len(pool.ranks)
    if len(sizes) > 1 or ranks < 2:
        return
    size, update, first = sizes.pop(), pool.ranks[0].first_batch, np.zeros(1, np.int64)
    for batch_size in range(1, min(size, ROWS_AT_EACH_END) + 1):
        if size % batch_size or (update > 1 and update % batch_size):  # an update is one sample, or whole batches
            continue
        last_round = np.arange((size - batch_size) * ranks + 1, size * ranks)
        starts_again = pool.gaps(pool.dealt(last_round, batch_size), first) <= LOW_PRECISION
        for samples in last_round[starts_again].tolist():
            turns = np.arange(samples, size * ranks)
            if _fits(pool, turns[:16], samples, batch_size) and _fits(pool, turns, samples, batch_size):
                yield pool.dealt(turns, batch_size), pool.dealt(turns % samples, batch_size)
                break


def _fits(pool: _Pool, turns: np.ndarray, samples: int, batch_size: int) -> bool:
    gaps = pool.gaps(pool.dealt(turns, batch_size), pool.dealt(turns % samples, batch_size))
    return bool(gaps.max() <= LOW_PRECISION)


def _has_displaced_twins(pool: _Pool) -> bool:
    """Whether rows recur near those places, as after sorting or filtering batches, or pooling two loaders."""
    _, inverse, occurrences = np.unique(pool.identity, return_inverse=True, return_counts=True)
    paired = np.flatnonzero(occurrences[inverse] == 2)
    early, late = paired[np.argsort(inverse[paired], kind="stable")].reshape(-1, 2).T
    in_first = pool.place < np.array([ends.first_batch for ends in pool.ranks])[pool.rank]
    in_last = pool.from_end < np.array([ends.last_batch for ends in pool.ranks])[pool.rank]
    anywhere, position = np.ones(len(pool.rank), bool), np.arange(len(pool.rank))
    # Any padding repeats the first rank's first sample, and ends the last rank with a repeat.
    windows = [(in_first, in_last), (position == 0, anywhere), (anywhere, position == position[-1])]
    for twins, repeats in windows:
        hits = (twins[early] & repeats[late]) | (twins[late] & repeats[early])
        if len(pool.ranks) > 1 and twins is in_first:
            hits &= pool.rank[early] != pool.rank[late]
        if not hits.any():
            continue
        chance = float(pool.chances(late[hits], early[hits]).min())
        if chance == COARSE:
            chance = max(_HALF_PRECISION_TIE, tie_rate(pool.prints.take(np.setdiff1d(position, late[hits]))))
        expected, found = chance * twins.sum() * repeats.sum(), int(hits.sum())
        if found > expected and _log_poisson_bound(found, expected) < math.log(_SUSPICIOUS):
            return True
    return False


def _log_poisson_bound(found: int, expected: float) -> float:
    return found * math.log(max(expected, 1e-300)) - math.lgamma(found + 1)


def _told_by_sampler(pool: _Pool, samplings: Sequence[Sampling]) -> tuple[np.ndarray, bool]:
    """A Trainer's sampler says which ranks have a repeat, and which hold the twins. It remains to find the rows."""
    rank_of = {sampling.share: rank for rank, sampling in enumerate(samplings)}
    found, suspected = [], False
    for rank, sampling in enumerate(samplings):
        turn = (_share_size(sampling) - 1) * sampling.shares + sampling.share
        twin_rank = rank_of.get(turn % sampling.samples)
        if not sampling.padded or turn < sampling.samples or twin_rank is None:
            continue
        row = _repeat_on(pool, rank, twin_rank, sampling)
        if row is None:
            suspected = True
        else:
            found.append(row)
    return np.array(found, np.int64), suspected


def _repeat_on(pool: _Pool, rank: int, twin_rank: int, sampling: Sampling) -> int | None:
    """The row of `rank` that repeats the first sample of `twin_rank`; None if that cannot be told."""
    size = _share_size(sampling)
    own, other = np.flatnonzero(pool.rank == rank), np.flatnonzero(pool.rank == twin_rank)
    last = own[pool.from_end[own] <= (size - 1) % sampling.batch_size]
    first = other[pool.place[other] < sampling.batch_size]
    is_whole = sampling.batches_in_order and pool.ranks[rank].size == pool.ranks[twin_rank].size == size
    gap_in_place = pool.gaps(own[-1:], other[:1])[0]
    if is_whole and sampling.rows_in_order and gap_in_place == 0:
        return int(own[-1])

    # A collate function or the step may have sorted a batch, and a batch sampler may have moved it.
    for rows, twins in ((own[-1:], other[:1]), (last, first), (own, other)):
        for tolerance in (0, ROUNDING):
            found, found_twins = pool.equal_pairs(rows, twins, tolerance)
            if len(found) == 1 and pool.chances(found, found_twins)[0] * len(rows) * len(twins) < PROOF:
                return int(found[0])
    if not is_whole:
        return None
    if sampling.rows_in_order and gap_in_place < np.inf:
        is_random = not sampling.repeatable or not len(pool.equal_pairs(last, first, ROUNDING)[0])
        if is_random or gap_in_place <= LOW_PRECISION:  # dropout, augmentation or rounding changed the output
            return int(own[-1])
    # One of the last batch is the repeat, so it is enough that the others cannot be.
    for tolerance in (np.finfo(np.float64).max, LOW_PRECISION, 0):
        found = pool.equal_pairs(last, first, tolerance)[0]
        if len(set(pool.identity[found].tolist())) == 1 and (tolerance > 1 or sampling.repeatable):
            return int(found[-1])
    return None
