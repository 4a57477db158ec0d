"""Ranks that hold the same samples: a loader that was not split, gathered batches, or tensor parallelism."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torchfair._data.batch import COUNT, LANE, Batch, join_batches
from torchfair._data.roles import Roles
from torchfair._state.edge_rows import Share
from torchfair._state.fingerprints import PAIRS, PROOF, ROUNDING, Fingerprints, hashed_facts
from torchfair._state.run import PassNumber

_SAME_LARGEST_SCORE = 1e-6  # closer than the largest scores of different samples come


class Copies(NamedTuple):
    ranks: list[int]  # whose samples an earlier rank holds too
    possible: int = 0  # samples of other ranks that equal an earlier rank's, as coarse outputs can by chance
    likely: bool = False  # their counts would hardly be equal by chance


def find_copies(shares: Sequence[Share], roles: Roles) -> Copies:
    ranks = [rank for rank, share in enumerate(shares) if share.batch.size]
    if len(ranks) < 2 or "sample_ids" in shares[ranks[0]].batch.columns:
        return Copies([])
    totals = {rank: (shares[rank].batch.size, int(hashed_facts(shares[rank].batch, roles).sum())) for rank in ranks}
    equal: dict[int, list[int]] = {}  # the later ranks that equal each first one
    for rank in ranks:
        candidates = (first for first in equal if totals[first] == totals[rank])
        first = next((first for first in candidates if _are_equal(shares[first], shares[rank], roles)), None)
        if first is None:
            equal[rank] = []
        else:
            equal[first].append(rank)
    # Every way of copying gives each share to equally many ranks. Among many ranks, some two are equal by chance.
    if len(set(map(len, equal.values()))) > 1:
        return Copies([])
    copies = [rank for first in equal for rank in equal[first] if _is_copy(shares[first], shares[rank], roles)]
    unproven = [shares[rank].batch for later in equal.values() for rank in later if rank not in copies]
    chance = math.prod(_chance_of_equal_counts(batch, roles) for batch in unproven)
    return Copies(copies, sum(batch.samples() for batch in unproven), chance < PROOF / 10)


def _own_share(share: Share) -> dict[PassNumber, int]:
    """Which share of each pass a Trainer's sampler gave this rank; nothing unless it holds no more than those."""
    given = {}
    for number, each in share.edges.passes.items():
        if each.sampling is None or each.sampling.shares < 2 or each.size > each.sampling.share_size:
            return {}
        given[number] = each.sampling.share
    return given


def _edge_rows(share: Share) -> Batch:
    return join_batches([each.joined().batch for each in share.edges.passes.values()])


def _as_rows(one: Share, other: Share) -> tuple[Batch, Batch]:
    """Counts keep only the largest score of each slot, so their edge rows say more where they are all the rows."""
    if COUNT in one.batch.columns:
        ours, theirs = _edge_rows(one), _edge_rows(other)
        if ours.size == theirs.size == one.batch.samples():
            return ours, theirs
    return one.batch, other.batch


def _are_equal(one: Share, other: Share, roles: Roles) -> bool:
    if _own_share(one) and _own_share(other) and _own_share(one) != _own_share(other):
        return False
    return _gap_in_any_order(*_as_rows(one, other), roles) <= ROUNDING


def _gap_in_any_order(one: Batch, other: Batch, roles: Roles) -> float:
    """Each output is sorted for itself among the rows with the same facts, so that rounding cannot change the order."""
    both = Fingerprints(join_batches([one, other]), roles)
    facts, outputs = both.facts.reshape(2, one.size), both.outputs.T.reshape(-1, 2, one.size)
    if not np.array_equal(*np.sort(facts)):
        return math.inf
    order = np.lexsort([outputs, np.broadcast_to(facts, outputs.shape)])
    ours, theirs = np.take_along_axis(outputs, order, -1).transpose(1, 2, 0)
    return float(both.between(ours, theirs).max())


def _is_copy(one: Share, other: Share, roles: Roles) -> bool:
    """Whether two equal shares cannot be so by chance."""
    if _own_share(one) and _own_share(other):
        return True
    ours, theirs = _as_rows(one, other)
    if COUNT in ours.columns:
        edges = _edge_rows(one)
        if one.edges.loaded is not None or not edges.size:  # the largest scores may be a checkpoint's
            return False
        is_continuous = len(np.unique(Fingerprints(edges, roles).outputs, axis=0)) > edges.size / 2
        return is_continuous and _gap_in_any_order(ours, theirs, roles) <= _SAME_LARGEST_SCORE
    both = Fingerprints(join_batches([ours, theirs]), roles)
    twins, candidates = np.arange(min(ours.size, PAIRS)), ours.size + np.arange(theirs.size)
    rows = np.array([candidates[both.gaps(candidates, twin).argmin()] for twin in twins[:, None]])
    tries = 1
    if both.gaps(rows, twins).any():  # of so many rows, one is near by chance
        tries = theirs.size
    return both.is_proof(rows, twins, np.arange(ours.size), tries)


def _chance_of_equal_counts(batch: Batch, roles: Roles) -> float:
    """That as many other samples, drawn at the batch's own frequencies, fill each of its cells equally."""
    if LANE in batch.columns:
        batch = batch.take(batch.columns[LANE] == 0)
    if COUNT in batch.columns:
        cells = batch.columns[COUNT].numpy()
    else:
        cells = np.unique(Fingerprints(batch, roles).decisions(), return_counts=True)[1]
    total = int(cells.sum())
    logs = [size * math.log(size / total) - math.lgamma(size + 1) for size in cells.tolist()]
    return math.exp(math.lgamma(total + 1) + sum(logs))
