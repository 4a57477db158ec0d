"""Statistics of the scores' order, from one integer sort for all groups."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from torchfair._kernels import group_sums, sorted_keys

GROUP_SHIFT = 33  # a key is (group, 32 bits of rank, label)


def score_ranks(score: Tensor) -> Tensor:
    """Integers below 2**32 that order and tie exactly as the scores do."""
    single = score.float()
    if score.dtype is not torch.float32 and not torch.equal(single.to(score.dtype), score):
        return _ordered_bits(score, torch.int64).unique(return_inverse=True)[1]
    return _ordered_bits(single, torch.int32).long().add_(2**31)


def _ordered_bits(score: Tensor, dtype: torch.dtype) -> Tensor:
    bits = (score + 0.0).view(dtype)  # adding 0 turns -0.0 into 0.0
    limits = torch.iinfo(dtype)
    return bits.bitwise_xor_((bits >> limits.bits - 1).bitwise_and_(limits.max))


def _running(weights: Tensor) -> Tensor:
    """The total before each position, and after the last."""
    totals = weights.new_empty(len(weights) + 1)
    totals[0] = 0
    torch.cumsum(weights, 0, out=totals[1:])
    return totals


@dataclass(frozen=True)
class Ranking:
    """Rows sorted by group, then score, then label."""

    keys: Tensor
    positives: Tensor  # (rows + 1,) the weight of the positives before each position
    negatives: Tensor
    bounds: Tensor  # (groups + 1,) where each group starts; rows with no group come after the last

    @classmethod
    def of(cls, rank_and_label: Tensor, weight: Tensor | None, codes: Tensor, size: int) -> "Ranking":
        keys = rank_and_label.add(codes, alpha=1 << GROUP_SHIFT)
        if weight is None:
            keys = sorted_keys(keys)
            positives = _running(keys & 1)
            negatives = torch.arange(len(positives), device=keys.device).sub_(positives)
        else:
            keys, order = keys.sort()
            weight = weight[order]
            positives = _running(weight * (keys & 1))
            negatives = _running(weight).sub_(positives)
        return cls(
            keys,
            positives,
            negatives,
            torch.searchsorted(keys, torch.arange(size + 1, device=keys.device) << GROUP_SHIFT),
        )

    def runs(self) -> tuple[Tensor, Tensor]:
        """Where each run of one group's equal scores starts, with the end after the last; and each run's group."""
        scores = self.keys >> 1
        starts = torch.ones(len(scores) + 1, dtype=torch.bool, device=scores.device)
        torch.ne(scores[1:], scores[:-1], out=starts[1:-1])
        edges = starts.nonzero()[:, 0]
        return edges, self.keys[edges[:-1]] >> GROUP_SHIFT

    def totals(self) -> tuple[Tensor, Tensor]:
        return self.positives[self.bounds].diff().double(), self.negatives[self.bounds].diff().double()


def auc(ranking: Ranking, weighted: bool) -> np.ndarray:
    """The share of (positive, negative) pairs in the right order; a tie counts half."""
    keys, positives, negatives, bounds = ranking.keys, ranking.positives, ranking.negatives, ranking.bounds
    size = len(bounds)
    total_positives, total_negatives = ranking.totals()
    if weighted:  # products of weights overflow int64
        groups = keys >> GROUP_SHIFT
        below = (negatives[:-1] - negatives[bounds][groups]).double()
        pairs = group_sums(groups, size, positives.diff() * below)[:-1]
    else:
        pairs = _running(positives.diff().mul_(negatives[:-1]))[bounds].diff()
        pairs = (pairs - positives[bounds].diff() * negatives[bounds[:-1]]).double()
    # Tied negatives sort first, so each tied pair was counted in full. Ties are where only the label changes.
    turns = (keys[1:].bitwise_xor(keys[:-1]) == 1).nonzero()[:, 0] + 1
    start, end = torch.searchsorted(keys, keys[turns] - 1), torch.searchsorted(keys, keys[turns] + 1)
    tied = (negatives[turns] - negatives[start]).double() * (positives[end] - positives[turns])
    ties = group_sums(keys[turns] >> GROUP_SHIFT, size, tied)[:-1]
    return ((pairs - ties / 2) / (total_positives * total_negatives)).cpu().numpy()


def average_precision(ranking: Ranking) -> np.ndarray:
    edges, groups = ranking.runs()
    ends = torch.cat([ranking.bounds[1:], edges[-1:]])[groups]
    hits, misses = (running[ends] - running[edges[:-1]] for running in (ranking.positives, ranking.negatives))
    gained = (ranking.positives[edges].diff() * (hits.double() / (hits + misses))).nan_to_num_()
    return (group_sums(groups, len(ranking.bounds), gained)[:-1] / ranking.totals()[0]).cpu().numpy()


def best_f1_rank(ranking: Ranking) -> int | None:
    """The rank of the lowest score that the best cut of a one-group ranking calls positive; None with no positives."""
    positives, negatives = ranking.positives[-1], ranking.negatives[-1]
    if not positives:
        return None
    starts = ranking.runs()[0][:-1]
    hits, misses = positives - ranking.positives[starts], negatives - ranking.negatives[starts]
    half_f1 = hits.double() / (hits + misses + positives)
    return int(ranking.keys[starts[half_f1.argmax()]]) >> 1  # argmax takes the first, so the lowest cut on ties
