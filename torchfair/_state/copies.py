"""Ranks that hold the same samples: a loader that was not split, gathered batches, or tensor parallelism."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from torchfair._data.batch import COUNT, LANE, SAME_ON_EVERY_RANK, Batch, BatchInfo, join_batches
from torchfair._data.roles import Roles
from torchfair._state.edge_rows import EdgeRows
from torchfair._state.fingerprints import PAIRS, PROOF, TOLERANCE, Fingerprints, hashed_facts
from torchfair._state.job import PassNumber
from torchfair._state.rows import State

_SAME_LARGEST_SCORE = 1e-6  # closer than the largest scores of different samples come


def find_copies(states: Sequence[State], roles: Roles) -> tuple[list[int], BatchInfo]:
    """The ranks whose samples an earlier rank holds too, and what to say of those that only may be such."""
    if len(states) < 2 or "sample_ids" in states[0].names:
        return [], BatchInfo()
    batches = _as_rows(states)
    shares = [_shares(state.edges) for state in states]
    copies, unproven = [], []
    for rank, first in _equal_ranks(batches, shares, roles).items():
        is_known = bool(shares[rank] and shares[first])
        if is_known or _is_proof(batches[first], batches[rank], states[first].edges, roles):
            copies.append(rank)
        else:
            unproven.append(batches[rank])
    unresolved = BatchInfo(possible_repeats=sum(batch.samples() for batch in unproven))
    if math.prod(_chance_of_equal_counts(batch, roles) for batch in unproven) < PROOF / 10:
        unresolved = unresolved.flagged(SAME_ON_EVERY_RANK)
    return copies, unresolved


def _as_rows(states: Sequence[State]) -> list[Batch]:
    """Counts keep only the largest score of each slot, so their edge rows say more where they are all the rows."""
    batches = [state.batch() for state in states]
    if COUNT in batches[0].columns:
        edges = [state.edges.batch() for state in states]
        if [batch.size for batch in edges] == [batch.samples() for batch in batches]:
            return edges
    return batches


def _shares(edges: EdgeRows) -> dict[PassNumber, int]:
    """Which share of each pass a Trainer's sampler gave this rank; nothing unless it holds no more than those."""
    shares = {}
    for number, each in edges.passes.items():
        if each.sampling is None or each.sampling.shares < 2 or each.size > each.sampling.share_size:
            return {}
        shares[number] = each.sampling.share
    return shares


def _equal_ranks(batches: Sequence[Batch], shares: Sequence[dict[PassNumber, int]], roles: Roles) -> dict[int, int]:
    """Each rank whose rows equal an earlier rank's, and the first such."""
    totals = [(batch.size, int(hashed_facts(batch, roles).sum())) for batch in batches]

    def are_equal(one: int, other: int) -> bool:
        if totals[one] != totals[other] or (shares[one] and shares[other] and shares[one] != shares[other]):
            return False
        return _gap_in_any_order(batches[one], batches[other], roles) <= TOLERANCE

    equal: dict[int, list[int]] = {}
    for rank in range(len(batches)):
        first = next((first for first in equal if are_equal(first, rank)), rank)
        equal.setdefault(first, []).append(rank)
    # Every way of copying gives each share to equally many ranks. Among many ranks, some two are equal by chance.
    if len(set(map(len, equal.values()))) > 1:
        return {}
    return {rank: first for first, ranks in equal.items() for rank in ranks[1:]}


def _gap_in_any_order(one: Batch, other: Batch, roles: Roles) -> float:
    """Each output is sorted for itself among the rows with the same facts, so that rounding cannot change the order."""
    both = Fingerprints(join_batches([one, other]), roles)
    facts, outputs = both.facts.reshape(2, one.size), both.outputs.T.reshape(-1, 2, one.size)
    if not np.array_equal(*np.sort(facts)):
        return math.inf
    order = np.lexsort([outputs, np.broadcast_to(facts, outputs.shape)])
    ours, theirs = np.take_along_axis(outputs, order, -1).transpose(1, 2, 0)
    return float(both.between(ours, theirs).max())


def _is_proof(ours: Batch, theirs: Batch, our_edges: EdgeRows, roles: Roles) -> bool:
    """Whether two equal batches cannot be so by chance."""
    if COUNT in ours.columns:
        if our_edges.loaded is not None or not our_edges.passes:  # the largest scores may be a checkpoint's
            return False
        outputs = Fingerprints(our_edges.batch(), roles).outputs
        is_continuous = len(np.unique(outputs, axis=0)) > len(outputs) / 2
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
        cells = batch.columns[COUNT].double()
    else:
        cells = torch.tensor(np.unique(Fingerprints(batch, roles).decisions(), return_counts=True)[1]).double()
    return float(torch.distributions.Multinomial(int(cells.sum()), cells).log_prob(cells).exp())
