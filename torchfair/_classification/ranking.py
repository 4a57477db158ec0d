"""The order of the scores, from one integer sort for all groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import final

import numpy as np

from torchfair._table.sums import group_sums

GROUP_SHIFT = 33  # a key is (group, 32 bits of rank, label)


def score_keys(score: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Integers that order and tie exactly as the scores do, followed by one bit for the label."""
    keys = np.left_shift(_ranks(score), 1, dtype=np.int64)
    keys += label
    return keys


def _ranks(score: np.ndarray) -> np.ndarray:
    """Below 2**32."""
    with np.errstate(over="ignore"):
        single = np.add(score, 0, dtype=np.float32)  # adding 0 turns -0.0 into 0.0
    if score.dtype != np.float32 and not np.array_equal(single, score):
        return np.unique(score, return_inverse=True)[1]
    # A float's bits order as it does, once a positive one's sign is set and a negative one's bits are all flipped.
    bits = single.view(np.int32)
    flips = bits >> 31
    flips |= np.iinfo(np.int32).min
    bits ^= flips
    return bits.view(np.uint32)


def _with_groups(keys: np.ndarray, codes: np.ndarray | None) -> np.ndarray:
    """In new memory."""
    if codes is None:
        return keys.copy()
    grouped = codes << GROUP_SHIFT
    grouped += keys
    return grouped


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
    def of(cls, keys: np.ndarray, weight: np.ndarray | None, codes: np.ndarray | None, size: int) -> "Ranking":
        """`keys` come from `score_keys`. Without `codes`, all rows are one group."""
        keys = _with_groups(keys, codes)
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
        number[tied] = own_keys.searchsorted(own_keys[tied])
        places[tied] = keys.searchsorted(own_keys[tied] - 1)
        positives_below = _weight_before(own_weight, number)
        negatives_below = _weight_before(weight, places) - positives_below

        starts = np.arange(size + 2) << GROUP_SHIFT
        positive_bounds = _weight_before(own_weight, own_keys.searchsorted(starts))
        negative_bounds = _weight_before(weight, keys.searchsorted(starts)) - positive_bounds
        return cls(
            own_keys, own_weight, positives_below, negatives_below, negatives_up_to, positive_bounds, negative_bounds
        )

    @cached_property
    def groups(self) -> np.ndarray:
        """Of each positive."""
        return self.keys >> GROUP_SHIFT

    @property
    def positives(self) -> np.ndarray:
        """The weight of each group's."""
        return self.positive_bounds[1:-1] - self.positive_bounds[:-2]

    @property
    def negatives(self) -> np.ndarray:
        return self.negative_bounds[1:-1] - self.negative_bounds[:-2]

    def mean_over_positives(self, values: np.ndarray) -> np.ndarray:
        if self.weight is not None:  # as floats, because a product of two weights overflows int64
            values = np.nan_to_num(values.astype(np.float64) * self.weight)
        return group_sums(self.groups, len(self.positive_bounds) - 1, values)[:-1] / self.positives

    def at_or_above(self) -> tuple[np.ndarray, np.ndarray]:
        """The true and false positives of the cut just under each positive."""
        hits = self.positive_bounds[1:][self.groups] - self.positives_below
        return hits, self.negative_bounds[1:][self.groups] - self.negatives_below


@final
class Ties:
    """Rows of one group with one score are a tie. Ties run in the order of group and score."""

    def __init__(self, keys: np.ndarray, weight: np.ndarray | None, codes: np.ndarray, size: int) -> None:
        keys, label = _with_groups(keys, codes) >> 1, (keys & 1).astype(bool)
        ties, self.of_row = np.unique(keys, return_inverse=True)
        group = ties >> (GROUP_SHIFT - 1)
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
