"""Finding the samples that a sampler repeats to even out the ranks.

Batches are dealt to the ranks in turn. When the samples run out, the last round is filled with the first samples again.
`DistributedSampler` deals single samples, and accelerate whole batches. So a repeat and its twin are at known places.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from torchfair._data.batch import PADDING_KEPT, BatchInfo, join_batches
from torchfair._data.roles import Roles
from torchfair._state.edge_rows import ROWS_AT_EACH_EDGE, Chunk, EdgeRows, LoaderPass
from torchfair._state.fingerprints import TOLERANCE, Fingerprints
from torchfair._state.job import Sampling

_HALF_PRECISION = 0.03  # how far such an output may move
_SMALLEST_DATA_SET = 16  # fewer rows that go round and round on every rank are more likely a pattern in the data


def find_repeats(ranks: Sequence[EdgeRows], roles: Roles) -> tuple[list[list[Chunk]], BatchInfo]:
    """Each rank's repeats, and what to say of the rows that only may be such."""
    repeats: list[list[Chunk]] = [[] for _ in ranks]
    unresolved = BatchInfo()
    for number in sorted({number for edges in ranks for number in edges.passes}):
        passes = {rank: edges.passes[number] for rank, edges in enumerate(ranks) if number in edges.passes}
        if all(each.sampling is not None and not _may_hold_a_repeat(each) for each in passes.values()):
            continue
        found, of_the_pass = _in_one_pass(list(passes.values()), roles)
        unresolved = unresolved.joined(of_the_pass)
        for rank, chunk in zip(passes, found, strict=True):
            if len(chunk.rows):
                repeats[rank].append(chunk)
    return repeats, unresolved


def _in_one_pass(ranks: Sequence[LoaderPass], roles: Roles) -> tuple[list[Chunk], BatchInfo]:
    chunks = [rank.joined() for rank in ranks]
    prints = Fingerprints(join_batches([chunk.batch for chunk in chunks]), roles)
    # From here on, an array of integers holds positions among all ranks' edge rows.
    edges = np.split(np.arange(len(prints.facts)), np.cumsum([len(chunk.rows) for chunk in chunks])[:-1])
    samplings = [rank.sampling for rank in ranks if rank.sampling is not None and rank.sampling.samples]
    if len({sampling.share for sampling in samplings}) == len(ranks) > 1:
        found, unfound = _told_by_sampler(prints, edges, ranks, samplings)
        possible = 0
    else:
        found, possible = _told_by_rows(prints, edges, ranks)
        unfound = 0 if found else sum(map(_may_hold_a_repeat, ranks))
    unresolved = BatchInfo(possible_repeats=max(possible, unfound))
    if unfound:
        unresolved = unresolved.flagged(PADDING_KEPT)
    repeats = [chunk.take(np.flatnonzero(np.isin(rows, found))) for chunk, rows in zip(chunks, edges, strict=True)]
    return repeats, unresolved


def _may_hold_a_repeat(rank: LoaderPass) -> bool:
    known = rank.sampling
    if known is None:
        return False
    # A step that gathers its batches from all ranks gets the other ranks' repeats.
    return known.padded or (known.samples > 0 and rank.size == known.share_size * known.shares > known.samples)


def _told_by_rows(prints: Fingerprints, edges: list[np.ndarray], ranks: Sequence[LoaderPass]) -> tuple[list[int], int]:
    """The rows at padding positions that equal their twins, if that cannot be chance; or else how many do."""
    found, most = np.zeros(0, np.int64), 0
    for rows, twins in _equal_to_twins(prints, edges, ranks):
        most = max(most, len(rows))
        is_pattern = len(set(twins)) < min(len(rows), _SMALLEST_DATA_SET) and len(rows) >= len(ranks)
        if is_pattern or len(rows) <= len(found):
            continue
        # Two ways of dealing may share some pairs, so the longer one must be proved by its others.
        new, rest = ~np.isin(rows, found), np.setdiff1d(np.concatenate(edges), rows)
        if prints.is_proof(rows[new], twins[new], rest):
            found = rows
    return found.tolist(), most - len(found)


def _equal_to_twins(
    prints: Fingerprints, edges: list[np.ndarray], ranks: Sequence[LoaderPass]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each batch size that the sampler may have dealt, the most last rows that equal the first; and those first."""
    size, update = ranks[0].size, ranks[0].first_batch_size
    if len(ranks) < 2 or any(rank.size != size for rank in ranks):
        return
    for batch_size in range(1, min(size, ROWS_AT_EACH_EDGE) + 1):
        if size % batch_size or (update > 1 and update % batch_size):  # an update is one sample, or whole batches
            continue
        first = np.concatenate([rows[:batch_size] for rows in edges])
        last = np.concatenate([rows[-batch_size:] for rows in edges])
        earlier = (size - batch_size) * len(ranks)
        for start in 1 + np.flatnonzero(prints.gaps(last[1:], first[0]) <= TOLERANCE):
            rows, samples = last[start:], earlier + start
            if prints.gaps(rows[:16], first[np.arange(len(rows[:16])) % samples]).max() > TOLERANCE:
                continue  # a few pairs rule out most starts, of which decisions have thousands
            twins = first[np.arange(len(rows)) % samples]  # a tiny data set goes round more than once
            if prints.gaps(rows, twins).max() <= TOLERANCE:
                yield rows, twins
                break


def _told_by_sampler(
    prints: Fingerprints, edges: list[np.ndarray], ranks: Sequence[LoaderPass], samplings: Sequence[Sampling]
) -> tuple[list[int], int]:
    """A Trainer's sampler says which ranks have a repeat. These are its rows, and how many could not be told."""
    rank_of = {sampling.share: rank for rank, sampling in enumerate(samplings)}
    repeats = []
    for rank, sampling in enumerate(samplings):
        turn = (sampling.share_size - 1) * sampling.shares + sampling.share
        twin_rank = rank_of.get(turn % sampling.samples)
        if sampling.padded and turn >= sampling.samples and twin_rank is not None:
            is_whole = sampling.batches_in_order and ranks[rank].size == ranks[twin_rank].size == sampling.share_size
            repeats.append(_repeat_among(prints, edges[rank], edges[twin_rank], sampling, is_whole))
    return [row for row in repeats if row is not None], repeats.count(None)


def _repeat_among(
    prints: Fingerprints, own: np.ndarray, other: np.ndarray, sampling: Sampling, is_whole: bool
) -> int | None:
    """Which of `own` repeats the sample that `other` began with. If `is_whole`, it is in the last batch."""
    if is_whole and sampling.rows_in_order and prints.gaps(own[-1], other[0]) == 0:
        return int(own[-1])
    # A collate function or the step may have sorted a batch, and a batch sampler may have moved it.
    last_batch = own[-1 - (sampling.share_size - 1) % sampling.batch_size :]
    first_batch = other[: sampling.batch_size]
    for rows, twins in ((own[-1:], other[:1]), (last_batch, first_batch), (own, other)):
        if (row := _by_proof(prints, rows, twins)) is not None:
            return row
    if is_whole:
        return _by_elimination(prints, last_batch, first_batch, sampling)
    return None


def _by_proof(prints: Fingerprints, rows: np.ndarray, twins: np.ndarray) -> int | None:
    """The row of the nearest pair, if the two are equal and that cannot be chance."""
    gaps = np.array([prints.gaps(row, twins) for row in rows])
    row, twin = np.nonzero(gaps == gaps.min())
    rest = np.delete(np.arange(len(prints.facts)), rows[row])
    if len(row) == 1 and gaps.min() <= TOLERANCE and prints.is_proof(rows[row], twins[twin], rest, gaps.size):
        return int(rows[row[0]])
    return None


def _by_elimination(prints: Fingerprints, rows: np.ndarray, twins: np.ndarray, sampling: Sampling) -> int | None:
    """One of `rows` is the repeat: the last, unless it cannot be, or else the only kind of row that can."""
    gaps = np.array([prints.gaps(row, twins).min() for row in rows])
    gap_in_place = prints.gaps(rows[-1], twins[0])
    is_random = not sampling.repeatable or gaps.min() > TOLERANCE  # dropout or augmentation changed the output
    if sampling.rows_in_order and gap_in_place < np.inf and (is_random or gap_in_place <= _HALF_PRECISION):
        return int(rows[-1])
    candidates = rows[gaps < np.inf]
    if sampling.repeatable and gaps.min() == 0:
        candidates = rows[gaps == 0]
    elif sampling.repeatable and gaps.min() <= _HALF_PRECISION:
        candidates = rows[gaps <= _HALF_PRECISION]
    if len(candidates) and not prints.gaps(candidates, candidates[0]).any():
        return int(candidates[-1])
    return None
