"""The order of the scores: one sort, which every grouping, threshold and influence shares."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, final

import numpy as np
import torch

from torchfair._stats.samples import Grouped, Samples, finite

_TORCH_RADIX = 2**15  # from this length, torch sorts integers by radix, on all threads


class ScoreOrder(NamedTuple):
    """From the lowest score to the highest."""

    rows: np.ndarray
    ranks: np.ndarray  # integers that are equal where the scores are


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredSamples(Samples):
    """Samples with a float column "score" and a boolean "label". Their weights may be whole or real."""

    @cached_property
    def order(self) -> ScoreOrder:
        return radix_sorted(ordered_bits(self["score"]))

    @cached_property
    def ordered_labels(self) -> np.ndarray:
        return self["label"].take(self.order.rows)

    @cached_property
    def ranking(self) -> "Ranking":
        """Of all samples as one group."""
        return Ranking(self, None, np.array([0, self.size, self.size]))


def ordered_bits(score: np.ndarray) -> np.ndarray:
    """Integers that order and tie exactly as the floats do."""
    bits = (score + 0).view(f"i{score.itemsize}")  # adding 0 turns -0.0 into 0.0
    if bits.min(initial=0) < 0:  # the bits of negative floats run backwards
        bits ^= (bits >> (8 * score.itemsize - 1)) & np.iinfo(bits.dtype).max
    return bits


def radix_sorted(bits: np.ndarray) -> ScoreOrder:
    """By radix, since NumPy's default sort takes five times as long on AMD's Zen 4 as elsewhere."""
    if len(bits) >= _TORCH_RADIX:
        ranks, rows = torch.from_numpy(bits).sort(stable=True)
        return ScoreOrder(rows.numpy(), ranks.numpy())
    *lower, highest = bits.view(np.uint16).reshape(-1, bits.itemsize // 2).T  # NumPy sorts 16 bits by radix
    order = np.lexsort([*lower, highest.view(np.int16)])
    return ScoreOrder(order, bits.take(order))


def ranking(grouped: Grouped) -> "Ranking":
    """Each group's samples, picked out of the order of all."""
    samples = grouped.samples
    assert isinstance(samples, ScoredSamples)
    if grouped.size == 1 and not grouped.codes.any():
        return samples.ranking
    codes = grouped.codes.astype(np.min_scalar_type(grouped.size + 1)).take(samples.order.rows)
    by_group = codes.argsort(kind="stable")  # a radix sort, for codes this narrow
    starts = codes.searchsorted(np.arange(grouped.size + 2, dtype=codes.dtype), sorter=by_group)
    return Ranking(samples, by_group, starts)


@final
class Ranking:
    """Samples of one group are a tie where no order between them matters: they have one score, or are a run of
    negatives. Arrays run over the ties, by group and then by score. Samples with no group come last, as one more.
    """

    def __init__(self, samples: ScoredSamples, by_group: np.ndarray | None, group_edges: np.ndarray) -> None:
        """`by_group` rearranges the order of the scores, so that each group lies between two of `group_edges`."""
        self._order, self._by_group = samples.order, by_group
        label = self._rearranged(samples.ordered_labels)
        self._edges = edges = _edges_of_ties(self._rearranged(samples.order.ranks), label, group_edges)
        self._bounds = edges.searchsorted(group_edges)
        if samples.weight is None:
            positives = _running(label).take(edges)
            negatives = edges - positives
        else:
            weight = samples.weight.take(self._rows)
            positives, negatives = (_running(weight * marked).take(edges) for marked in (label, ~label))
        self.positives, self.negatives = Amounts(positives, self._bounds), Amounts(negatives, self._bounds)

    def _rearranged(self, in_order: np.ndarray) -> np.ndarray:
        if self._by_group is None:
            return in_order
        return in_order.take(self._by_group)

    @property
    def _rows(self) -> np.ndarray:
        return self._rearranged(self._order.rows)

    def amounts(self, of_ties: np.ndarray) -> "Amounts":
        return Amounts(_running(of_ties), self._bounds)

    def sums(self, of_ties: np.ndarray) -> np.ndarray:
        """For each group."""
        sums, occupied = np.zeros(len(self._bounds) - 1), self._bounds[:-1] < self._bounds[1:]
        sums[occupied] = np.add.reduceat(of_ties, self._bounds[:-1][occupied])
        return sums[:-1]

    def for_each_tie(self, of_groups: np.ndarray) -> np.ndarray:
        """Its group's entry; 0 where it has no group, or the entry is not finite."""
        return np.append(finite(of_groups), 0).repeat(np.diff(self._bounds))

    def tie_of_each_sample(self) -> np.ndarray:
        ties = np.empty(len(self._order.rows), np.int64)
        ties[self._rows] = np.arange(len(self._edges) - 1).repeat(np.diff(self._edges))
        return ties

    def sample_of(self, tie: int) -> int:
        """The first of the tie's samples."""
        return int(self._rows[self._edges[tie]])


class Amounts(NamedTuple):
    """What each tie holds, such as the weight of its positives."""

    before: np.ndarray  # the running total at each edge between ties
    bounds: np.ndarray  # the edges at which groups meet

    @property
    def tied(self) -> np.ndarray:
        return self.before[1:] - self.before[:-1]

    @property
    def below(self) -> np.ndarray:
        """In the tie's group, with a lower score."""
        start = self.before[self.bounds[:-1]].repeat(self.bounds[1:] - self.bounds[:-1])
        return np.subtract(self.before[:-1], start, out=start)

    @property
    def at_or_above(self) -> np.ndarray:
        end = self.before[self.bounds[1:]].repeat(self.bounds[1:] - self.bounds[:-1])
        return np.subtract(end, self.before[:-1], out=end)

    @property
    def totals(self) -> np.ndarray:
        """Of each group."""
        at_bounds = self.before.take(self.bounds)
        return at_bounds[1:-1] - at_bounds[:-2]


def _edges_of_ties(ranks: np.ndarray, label: np.ndarray, group_edges: np.ndarray) -> np.ndarray:
    is_edge = np.empty(len(ranks) + 1, bool)
    np.not_equal(ranks[1:], ranks[:-1], out=is_edge[1:-1])
    is_edge[group_edges] = True
    lone_negative = is_edge[:-1] & is_edge[1:] & ~label
    is_edge[1:-1] &= ~(lone_negative[:-1] & lone_negative[1:])
    is_edge[group_edges] = True
    return is_edge.nonzero()[0]


def _running(values: np.ndarray) -> np.ndarray:
    """The total before each value, and after the last."""
    narrowest = np.int32 if len(values) < 2**30 else np.int64  # for booleans, with room to double them
    totals = np.zeros(len(values) + 1, np.promote_types(values.dtype, narrowest))
    totals[1:] = values
    return totals.cumsum(out=totals, dtype=totals.dtype)
