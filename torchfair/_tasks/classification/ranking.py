"""The order of the scores: one sort, which every grouping, threshold and influence shares."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, final

import numpy as np
import torch

from torchfair._stats.samples import Grouped, Samples


class ScoreOrder(NamedTuple):
    """From the lowest score to the highest."""

    rows: np.ndarray
    ranks: np.ndarray  # integers that are equal where the scores are


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredSamples(Samples):
    """Samples with a float column "score" and a boolean "label". Their weights may be whole or real."""

    @cached_property
    def order(self) -> ScoreOrder:
        # torch sorts integers by radix. NumPy's AVX-512 sort takes five times as long on AMD's Zen 4.
        ranks, rows = torch.from_numpy(ordered_bits(self["score"])).sort(stable=True)
        return ScoreOrder(rows.numpy(), ranks.numpy())

    @cached_property
    def ordered_labels(self) -> np.ndarray:
        return self["label"].take(self.order.rows)

    @cached_property
    def ranking(self) -> "Ranking":
        """Of all samples as one group."""
        return Ranking(self, slice(None), np.array([0, self.size, self.size]))


def ordered_bits(score: np.ndarray) -> np.ndarray:
    """Integers that order and tie exactly as the floats do."""
    bits = (score + 0).view(f"i{score.itemsize}")  # adding 0 turns -0.0 into 0.0
    if bits.min(initial=0) < 0:  # the bits of negative floats run backwards
        bits ^= (bits >> (8 * score.itemsize - 1)) & np.iinfo(bits.dtype).max
    return bits


def ranking(grouped: Grouped) -> "Ranking":
    """Each group's samples, picked out of the order of all."""
    samples = grouped.samples
    assert isinstance(samples, ScoredSamples)
    if grouped.size == 1 and not grouped.codes.any():
        return samples.ranking
    codes = grouped.codes.astype(np.min_scalar_type(grouped.size)).take(samples.order.rows)
    by_group = codes.argsort(kind="stable")  # a radix sort, for codes this narrow
    starts = codes.searchsorted(np.arange(grouped.size + 1, dtype=codes.dtype), sorter=by_group)
    return Ranking(samples, by_group, np.append(starts, samples.size))


@final
class Ranking:
    """Samples of one group with one score are a tie. Arrays run over the ties, by group and then by score.

    The samples that have no group come last, as one more group.
    """

    def __init__(self, samples: ScoredSamples, by_group: np.ndarray | slice, group_edges: np.ndarray) -> None:
        """`by_group` rearranges the order of the scores, so that each group lies between two of `group_edges`."""
        self._order, self._by_group = samples.order, by_group
        ranks, label = samples.order.ranks[by_group], samples.ordered_labels[by_group]
        is_edge = np.empty(samples.size + 1, bool)
        np.not_equal(ranks[1:], ranks[:-1], out=is_edge[1:-1])
        is_edge[group_edges] = True
        self._edges = edges = is_edge.nonzero()[0]
        self._bounds = edges.searchsorted(group_edges)

        if samples.weight is None:
            self._positives_before = _running(label)[edges]
            self._negatives_before = edges - self._positives_before
        else:
            weight = samples.weight[self._rows]
            self._positives_before = _running(weight * label)[edges]
            self._negatives_before = _running(weight * ~label)[edges]

    @property
    def _rows(self) -> np.ndarray:
        return self._order.rows[self._by_group]

    @property
    def positives(self) -> "Amounts":
        return Amounts(self._positives_before, self._bounds)

    @property
    def negatives(self) -> "Amounts":
        return Amounts(self._negatives_before, self._bounds)

    def amounts(self, of_ties: np.ndarray) -> "Amounts":
        return Amounts(_running(of_ties), self._bounds)

    def sums(self, of_ties: np.ndarray) -> np.ndarray:
        """For each group."""
        sums, occupied = np.zeros(len(self._bounds) - 1), self._bounds[:-1] < self._bounds[1:]
        sums[occupied] = np.add.reduceat(of_ties, self._bounds[:-1][occupied])
        return sums[:-1]

    def for_each_tie(self, of_groups: np.ndarray) -> np.ndarray:
        """Its group's entry; 0 where it has no group, or the entry is not finite."""
        known = np.where(np.isfinite(of_groups), of_groups, 0)
        return np.append(known, 0).repeat(np.diff(self._bounds))

    def tie_of_each_sample(self) -> np.ndarray:
        ties = np.empty(len(self._order.rows), np.int64)
        ties[self._rows] = np.arange(len(self._edges) - 1).repeat(np.diff(self._edges))
        return ties

    def sample_of(self, ties: np.ndarray | int) -> np.ndarray:
        """One of each tie's samples."""
        return self._rows[self._edges[ties]]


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
        return self.before[self.bounds[1:-1]] - self.before[self.bounds[:-2]]


def _running(values: np.ndarray) -> np.ndarray:
    """The total before each value, and after the last."""
    totals = np.zeros(len(values) + 1, np.result_type(values, np.int64))
    totals[1:] = values
    return totals.cumsum(out=totals)
