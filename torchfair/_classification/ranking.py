"""Statistics of the scores' order, from one integer sort for all groups."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from torchfair._classification.sorting import sorted_keys
from torchfair._table.device import empty, group_sums, in_pieces, true_positions

GROUP_SHIFT = 33  # a key is (group, 32 bits of rank, label)


def score_ranks(score: Tensor, label: Tensor | None = None) -> Tensor:
    """Integers below 2**32 that order and tie exactly as the scores do; with `label`, followed by one bit for it."""
    single = score.float()
    if score.dtype is not torch.float32 and not torch.equal(single.to(score.dtype), score):
        ranks = _ordered_bits(score, torch.int64).unique(return_inverse=True)[1]
        return ranks if label is None else ranks.mul_(2).add_(label)

    def of_piece(scores: Tensor, *labels: Tensor) -> Tensor:
        ranks = _ordered_bits(scores, torch.int32).long().add_(2**31)
        return labels[0].long().add_(ranks, alpha=2) if labels else ranks

    return in_pieces(of_piece, single, *([] if label is None else [label]))


def _ordered_bits(score: Tensor, dtype: torch.dtype) -> Tensor:
    bits = (score + 0.0).view(dtype)  # adding 0 turns -0.0 into 0.0
    limits = torch.iinfo(dtype)
    return bits.bitwise_xor_((bits >> limits.bits - 1).bitwise_and_(limits.max))


def _weight_before(weights: Tensor | None) -> Callable[[Tensor], Tensor]:
    """A function from positions to the total weight before each."""
    if weights is None:
        return lambda positions: positions
    return torch.cat([weights.new_zeros(1), weights.cumsum(0)]).__getitem__


@dataclass(frozen=True)
class Ranking:
    """Where each positive stands when rows are sorted by group, then score, then label.

    All of these are running weights over the whole order, so a group's own start at the group's bound.
    """

    keys: Tensor  # (positives,) in order
    weight: Tensor | None
    positives_below: Tensor  # (positives,) with a lower score
    negatives_below: Tensor
    negatives_up_to: Tensor  # (positives,) with a lower or the same score
    positive_bounds: Tensor  # (groups + 2,) rows with no group count as one more group
    negative_bounds: Tensor

    @classmethod
    def of(cls, rank_and_label: Tensor, weight: Tensor | None, codes: Tensor, size: int) -> "Ranking":
        keys = empty(rank_and_label.shape, torch.int64, codes.device)
        torch.add(rank_and_label, codes, alpha=1 << GROUP_SHIFT, out=keys)
        if weight is None:
            keys = sorted_keys(keys)
        else:
            keys, order = keys.sort()
            weight = weight[order]
        places = true_positions(keys.to(torch.uint8).bitwise_and_(1).view(torch.bool))
        own_keys, own_weight = keys.index_select(0, places), None if weight is None else weight[places]
        rows_before, positives_before = _weight_before(weight), _weight_before(own_weight)

        number = torch.arange(len(places), device=keys.device)
        up_to = rows_before(places) - positives_before(number)
        # Only a positive that follows a row with its own score needs a search for where that score starts.
        tied = true_positions(keys.index_select(0, (places - 1).clamp_(min=0)).add_(1) >= own_keys)
        number[tied] = torch.searchsorted(own_keys, own_keys[tied])
        places[tied] = torch.searchsorted(keys, own_keys[tied] - 1)
        positives_below = positives_before(number)

        starts = torch.arange(size + 2, device=keys.device) << GROUP_SHIFT
        positive_bounds = positives_before(torch.searchsorted(own_keys, starts))
        negative_bounds = rows_before(torch.searchsorted(keys, starts)) - positive_bounds
        negatives_below = rows_before(places) - positives_below
        return cls(own_keys, own_weight, positives_below, negatives_below, up_to, positive_bounds, negative_bounds)

    @cached_property
    def groups(self) -> Tensor:
        return self.keys >> GROUP_SHIFT

    def mean_over_positives(self, values: Tensor) -> Tensor:
        # A product of two weights overflows int64.
        weighted = values if self.weight is None else (values.double() * self.weight).nan_to_num_()
        totals = group_sums(self.groups, len(self.positive_bounds) - 1, weighted)
        return (totals.double() / self.positive_bounds.diff())[:-1]

    def at_or_above(self) -> tuple[Tensor, Tensor]:
        """The true and false positives of the cut just under each positive."""
        hits = self.positive_bounds[1:][self.groups] - self.positives_below
        return hits, self.negative_bounds[1:][self.groups] - self.negatives_below


def auc(ranking: Ranking) -> np.ndarray:
    """The share of (positive, negative) pairs in the right order; a tie counts half."""
    bounds = ranking.negative_bounds
    twice_beaten = (ranking.negatives_below + ranking.negatives_up_to).sub_(
        bounds.index_select(0, ranking.groups), alpha=2
    )
    return (ranking.mean_over_positives(twice_beaten) / (2 * bounds.diff()[:-1])).cpu().numpy()


def tied_share(ranking: Ranking) -> np.ndarray:
    """The share of (positive, negative) pairs that tie."""
    tied = ranking.mean_over_positives(ranking.negatives_up_to - ranking.negatives_below)
    return (tied / ranking.negative_bounds.diff()[:-1]).cpu().numpy()


def average_precision(ranking: Ranking) -> np.ndarray:
    hits, misses = ranking.at_or_above()
    return ranking.mean_over_positives(hits.double() / (hits + misses)).cpu().numpy()


def best_f1_rank(ranking: Ranking) -> int | None:
    """The rank of the lowest score that the best cut of a one-group ranking calls positive; None with no positives."""
    positives = ranking.positive_bounds[1]
    if not positives:
        return None
    hits, misses = ranking.at_or_above()
    half_f1 = hits.double() / (hits + misses + positives)
    if ranking.weight is not None:
        half_f1.masked_fill_(ranking.weight == 0, -1)
        half_f1.clamp_(max=half_f1.max() * (1 - 1e-13))  # sums of large weights round, which must not break a tie
    return int(ranking.keys[half_f1.argmax()]) >> 1  # argmax takes the first, so the lowest cut on ties
