"""The order of the scores, from one integer sort for all groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import final

import numpy as np

from torchfair._data.sums import group_sums

_GROUP_SHIFT = 33  # a key is (group, 32 bits of rank, label)
_PIECE = 2**15  # rows whose keys are put together at once, so that each step finds them in the cache


def score_ranks(score: np.ndarray) -> np.ndarray:
    """Integers below 2**32 that order and tie exactly as the scores do."""
    if score.dtype != np.float32:
        with np.errstate(over="ignore"):
            single = score.astype(np.float32)
        if not np.array_equal(single, score):
            return np.unique(score, return_inverse=True)[1]
        score = single
    # A float's bits order as it does, once a positive one's sign is set and a negative one's bits are all flipped.
    bits = (score + 0).view(np.int32)  # adding 0 turns -0.0 into 0.0
    for start in range(0, len(bits), _PIECE):
        piece = bits[start : start + _PIECE]
        piece ^= piece >> 31 | -(2**31)
    return bits.view(np.uint32)


def _keys(codes: np.ndarray, ranks: np.ndarray, label: np.ndarray) -> np.ndarray:
    keys = np.empty(len(ranks), np.int64)
    for start in range(0, len(keys), _PIECE):
        rows = slice(start, start + _PIECE)
        piece = np.left_shift(codes[rows], _GROUP_SHIFT - 1, out=keys[rows])
        piece += ranks[rows]
        piece <<= 1
        piece += label[rows]
    return keys


def _weight_before(weights: np.ndarray | None, positions: np.ndarray) -> np.ndarray:
    if weights is None:
        return positions
    return np.append(0, weights.cumsum())[positions]


@final
@dataclass(frozen=True)
class Ranking:
    """Where each positive stands when rows are sorted by group, then score, then label.

    All of these are running weights over the whole order, so a group's own start at the group's bound.
    """

    keys: np.ndarray  # (positives,) in order
    weight: np.ndarray | None
    positives_below: np.ndarray  # (positives,) with a lower score
    negatives_below: np.ndarray
    negatives_up_to: np.ndarray  # (positives,) with a lower or the same score
    positive_bounds: np.ndarray  # (groups + 2,) rows with no group count as one more group
    negative_bounds: np.ndarray

    @classmethod
    def of(
        cls, ranks: np.ndarray, label: np.ndarray, weight: np.ndarray | None, codes: np.ndarray, size: int
    ) -> "Ranking":
        keys = _keys(codes, ranks, label)
        if weight is None:
            keys.sort()
        else:
            order = keys.argsort()
            keys, weight = keys[order], weight[order]
        places = (keys.astype(np.uint8) & 1).view(bool).nonzero()[0]
        own_keys = keys.take(places)
        own_weight = None if weight is None else weight[places]

        number = np.arange(len(places))
        negatives_up_to = _weight_before(weight, places) - _weight_before(own_weight, number)
        # Only a positive that follows a row with its own score needs a search for where that score starts.
        tied = (keys.take(places - 1, mode="clip") + 1 >= own_keys).nonzero()[0]
        if len(tied):
            number[tied] = own_keys.searchsorted(own_keys[tied])
            places[tied] = keys.searchsorted(own_keys[tied] - 1)
        positives_below = _weight_before(own_weight, number)
        negatives_below = _weight_before(weight, places) - positives_below

        starts = np.arange(size + 2) << _GROUP_SHIFT
        positive_bounds = _weight_before(own_weight, own_keys.searchsorted(starts))
        negative_bounds = _weight_before(weight, keys.searchsorted(starts)) - positive_bounds
        return cls(
            own_keys, own_weight, positives_below, negatives_below, negatives_up_to, positive_bounds, negative_bounds
        )

    def for_each_positive(self, by_group: np.ndarray) -> np.ndarray:
        """Its entry of an array over the groups and the rows with none."""
        return by_group.repeat(self._bounds_of_keys[1:] - self._bounds_of_keys[:-1])

    @cached_property
    def _bounds_of_keys(self) -> np.ndarray:
        if self.weight is None:
            return self.positive_bounds
        return self.keys.searchsorted(np.arange(len(self.positive_bounds)) << _GROUP_SHIFT)

    @cached_property
    def positives(self) -> np.ndarray:
        """The weight of each group's."""
        return self.positive_bounds[1:-1] - self.positive_bounds[:-2]

    @property
    def negatives(self) -> np.ndarray:
        return self.negative_bounds[1:-1] - self.negative_bounds[:-2]

    def mean_over_positives(self, values: np.ndarray) -> np.ndarray:
        if self.weight is None and values.dtype.kind == "i":  # positives are in the order of their groups
            totals = np.add.reduceat(np.append(values, 0), self.positive_bounds)[:-2]
            return np.where(self.positives > 0, totals, 0) / self.positives
        if self.weight is not None:  # as floats, because a product of two weights overflows int64
            values = np.nan_to_num(values.astype(np.float64) * self.weight)
        return group_sums(self.keys >> _GROUP_SHIFT, len(self.positive_bounds) - 1, values)[:-1] / self.positives

    def at_or_above(self) -> tuple[np.ndarray, np.ndarray]:
        """The true and false positives of the cut just under each positive."""
        hits = self.for_each_positive(self.positive_bounds[1:]) - self.positives_below
        return hits, self.for_each_positive(self.negative_bounds[1:]) - self.negatives_below


@final
class Ties:
    """Rows of one group with one score are a tie. Ties run in the order of group and score."""

    def __init__(
        self, ranks: np.ndarray, label: np.ndarray, weight: np.ndarray | None, codes: np.ndarray, size: int
    ) -> None:
        keys = _keys(codes, ranks, label) >> 1
        ties, self.of_row = np.unique(keys, return_inverse=True)
        group = ties >> (_GROUP_SHIFT - 1)
        bounds = group.searchsorted(np.arange(size + 2))
        self._first, self._after_last = bounds[group], bounds[group + 1]
        if weight is None:
            weight = np.ones(len(keys), np.int64)
        self.positives = group_sums(self.of_row, len(ties), weight * label)
        self.negatives = group_sums(self.of_row, len(ties), weight * ~label)

    def around(self, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Given an amount for each tie, the total of each tie's group below it, and above it."""
        running = np.append(0, amounts.cumsum())
        return running[:-1] - running[self._first], running[self._after_last] - running[1:]
