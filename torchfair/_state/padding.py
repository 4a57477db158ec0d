"""Finding the samples that a sampler repeats to even out the ranks.

Batches are dealt to the ranks in turn. When the samples run out, the last round is filled with the first samples again.
`DistributedSampler` deals single samples, and accelerate whole batches. So a repeat and its twin are at known places.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, final

import numpy as np

from torchfair._data.batch import join_batches
from torchfair._data.roles import Roles
from torchfair._state.edge_rows import ROWS_AT_EACH_EDGE, LoaderPass
from torchfair._state.fingerprints import PROOF, ROUNDING, Fingerprints
from torchfair._state.run import Sampling

_HALF_PRECISION = 0.03  # how far such an output may move
_FIRST_LOOK = 16  # pairs, which rule out most ways of dealing
_LONGEST_PATTERN = 16  # fewer rows that go round and round are more likely tied scores than a whole data set
_LONG_MATCH = 8  # so many equal rows at accelerate's places outweigh fewer at those of a DistributedSampler
_NO_ROWS = np.zeros(0, np.int64)


class Repeats(NamedTuple):
    rows: list[np.ndarray]  # for each rank, which of its edge rows are repeats
    possible: int = 0  # how many others may be
    unfound: bool = False  # a Trainer's sampler says that there are others


def find_repeats(ranks: Sequence[LoaderPass], roles: Roles) -> Repeats:
    """The repeats in one pass over a loader, given in the order of the ranks."""
    samplings = [rank.sampling for rank in ranks if rank.sampling is not None]
    padded = sum(map(_may_hold_a_repeat, ranks))
    if len(samplings) == len(ranks) and not padded:
        return Repeats([_NO_ROWS] * len(ranks))
    pool = _Pool(ranks, roles)
    if len({sampling.share for sampling in samplings if sampling.samples}) == len(ranks) > 1:
        found, possible = _told_by_sampler(pool, samplings)
        return Repeats(pool.by_rank(found), possible, possible > 0)
    found, possible = _told_by_rows(pool)
    if padded and not len(found):
        return Repeats(pool.by_rank(found), max(possible, padded), True)
    return Repeats(pool.by_rank(found), possible)


def _may_hold_a_repeat(rank: LoaderPass) -> bool:
    known = rank.sampling
    if known is None:
        return False
    # A step that gathers its batches from all ranks gets the other ranks' repeats.
    return known.padded or (known.samples > 0 and rank.size == known.share_size * known.shares > known.samples)


@final
class _Pool:
    """All ranks' edge rows. Any array of integers here holds positions among them."""

    def __init__(self, ranks: Sequence[LoaderPass], roles: Roles) -> None:
        chunks = [rank.joined() for rank in ranks]
        self.ranks = ranks
        self.fingerprints = Fingerprints(join_batches([chunk.batch for chunk in chunks]), roles)
        self.gaps = self.fingerprints.gaps
        self.rank = np.repeat(np.arange(len(ranks)), [chunk.batch.size for chunk in chunks])
        self.place = np.concatenate([chunk.places for chunk in chunks])
        self._stride = max(rank.size for rank in ranks)
        self._addresses = self.rank * self._stride + self.place

    def dealt(self, turns: np.ndarray, batch_size: int) -> np.ndarray:
        """The rows that were dealt at these turns, where all ranks have equally many."""
        batch, within = np.divmod(turns, batch_size)
        deal, rank = np.divmod(batch, len(self.ranks))
        return self._addresses.searchsorted(rank * self._stride + deal * batch_size + within)

    def by_rank(self, rows: np.ndarray) -> list[np.ndarray]:
        starts = self.rank.searchsorted(np.arange(len(self.ranks)))
        return [rows[self.rank[rows] == rank] - start for rank, start in enumerate(starts)]

    def chance(self, rows: np.ndarray, twins: np.ndarray) -> float:
        return self.fingerprints.chance(rows, twins, np.delete(np.arange(len(self.rank)), rows))

    def equal_pairs(self, rows: np.ndarray, twins: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """The pairs, of one of `rows` and one of `twins`, that are equal within `tolerance`."""
        found, found_twins = np.nonzero([self.gaps(row, twins) <= tolerance for row in rows])
        return rows[found], twins[found_twins]


def _told_by_rows(pool: _Pool) -> tuple[np.ndarray, int]:
    """The rows at padding positions that equal their twins, if that cannot be chance; or else how many do."""
    deals = sorted(_fitting_deals(pool), key=lambda deal: -len(deal[1]))
    for _, rows, twins in deals:
        samples = len(np.unique(twins))
        is_pattern = samples < min(len(rows), _LONGEST_PATTERN) and len(rows) >= len(pool.ranks)
        if not is_pattern and pool.chance(rows, twins) < PROOF:
            return rows, 0
    likeliest = [rows for batch_size, rows, _ in deals if batch_size == 1 or len(rows) >= _LONG_MATCH]
    return _NO_ROWS, max(map(len, likeliest or [rows for _, rows, _ in deals]), default=0)


def _fitting_deals(pool: _Pool) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each batch size under which the last rows equal the first, with the most repeats that fit and their twins."""
    sizes, ranks = {rank.size for rank in pool.ranks}, len(pool.ranks)
    if len(sizes) > 1 or ranks < 2:
        return
    size, update = sizes.pop(), pool.ranks[0].first_batch_size
    for batch_size in range(1, min(size, ROWS_AT_EACH_EDGE) + 1):
        if size % batch_size or (update > 1 and update % batch_size):  # an update is one sample, or whole batches
            continue
        last_round = np.arange((size - batch_size) * ranks + 1, size * ranks)
        starts_again = pool.gaps(pool.dealt(last_round, batch_size), np.zeros(1, np.int64)) <= ROUNDING
        for samples in last_round[starts_again].tolist():
            turns = np.arange(samples, size * ranks)
            if _fits(pool, turns[:_FIRST_LOOK], samples, batch_size) and _fits(pool, turns, samples, batch_size):
                yield batch_size, pool.dealt(turns, batch_size), pool.dealt(turns % samples, batch_size)
                break


def _fits(pool: _Pool, turns: np.ndarray, samples: int, batch_size: int) -> bool:
    gaps = pool.gaps(pool.dealt(turns, batch_size), pool.dealt(turns % samples, batch_size))
    return bool(gaps.max() <= ROUNDING)


def _told_by_sampler(pool: _Pool, samplings: Sequence[Sampling]) -> tuple[np.ndarray, int]:
    """A Trainer's sampler says which ranks have a repeat. These are its rows, and how many could not be told."""
    rank_of = {sampling.share: rank for rank, sampling in enumerate(samplings)}
    repeats = []
    for rank, sampling in enumerate(samplings):
        turn = (sampling.share_size - 1) * sampling.shares + sampling.share
        twin_rank = rank_of.get(turn % sampling.samples)
        if sampling.padded and turn >= sampling.samples and twin_rank is not None:
            repeats.append(_repeat_on(pool, rank, twin_rank, sampling))
    return np.array([row for row in repeats if row is not None], np.int64), repeats.count(None)


def _repeat_on(pool: _Pool, rank: int, twin_rank: int, sampling: Sampling) -> int | None:
    """The row of `rank` that repeats the first sample of `twin_rank`; None if that cannot be told."""
    own, other = np.flatnonzero(pool.rank == rank), np.flatnonzero(pool.rank == twin_rank)
    size = sampling.share_size
    last_batch = own[-1 - (size - 1) % sampling.batch_size :]
    first_batch = other[: sampling.batch_size]
    is_whole = sampling.batches_in_order and pool.ranks[rank].size == pool.ranks[twin_rank].size == size
    gap_in_place = pool.gaps(own[-1:], other[:1])[0]
    if is_whole and sampling.rows_in_order and gap_in_place == 0:
        return int(own[-1])

    # A collate function or the step may have sorted a batch, and a batch sampler may have moved it.
    for rows, twins in ((own[-1:], other[:1]), (last_batch, first_batch), (own, other)):
        for tolerance in (0, ROUNDING):
            found, found_twins = pool.equal_pairs(rows, twins, tolerance)
            if len(found) == 1 and pool.chance(found, found_twins) * len(rows) * len(twins) < PROOF:
                return int(found[0])
    if not is_whole:
        return None
    if sampling.rows_in_order and gap_in_place < np.inf:
        is_random = not sampling.repeatable or not len(pool.equal_pairs(last_batch, first_batch, ROUNDING)[0])
        if is_random or gap_in_place <= _HALF_PRECISION:  # dropout, augmentation or rounding changed the output
            return int(own[-1])
    # One of the last batch is the repeat, so it is enough that the others cannot be.
    any_output = np.finfo(np.float64).max
    for tolerance in (any_output, _HALF_PRECISION, 0) if sampling.repeatable else (any_output,):
        found = pool.equal_pairs(last_batch, first_batch, tolerance)[0]
        if len(found) and not pool.gaps(found, found[:1]).any():
            return int(found[-1])
    return None
