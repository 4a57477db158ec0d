"""The pairs of an event and someone of its group who outlasted it, summed in O(n log n) time and linear memory."""

from typing import NamedTuple, final

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.samples import Grouped
from torchfair._tasks.ids import as_integers
from torchfair._tasks.survival.samples import Runs, followed, placed


class Partners(NamedTuple):
    """For each sample, the weight of those that it is paired with."""

    total: np.ndarray
    concordant: np.ndarray  # where the event has the higher risk; a tie counts half


@final
class ComparablePairs:
    """Someone censored at the time of an event outlasted it. Two events at one time are no pair."""

    def __init__(self, grouped: Grouped) -> None:
        samples = followed(grouped)
        order = samples.in_order(grouped.codes)
        keys = [key[order] for key in (grouped.codes, samples["time"], samples["event"], samples.risk_rank)]
        # Equal samples are one point. Events at one time then rise strictly in risk, so none is concordant.
        points = Runs(*keys)
        self._point = placed(points.numbers(), order)
        self._codes, time, event, self._rank = (key[points.starts] for key in keys)
        self._groups, self._times = Runs(self._codes), Runs(self._codes, time, event)

    def later(self, weight: np.ndarray) -> Partners:
        """Of each sample as the event."""
        weight, unit = self._of_points(weight)
        total = self._times.spread(self._groups.after(weight)[self._times.lasts])
        concordant = _lower_after(self._codes, self._rank, weight)
        return Partners(total[self._point] * unit, concordant[self._point] * unit)

    def earlier(self, weight_of_events: np.ndarray) -> Partners:
        """Of each sample as the one who outlasts."""
        weight, unit = self._of_points(weight_of_events)
        total = self._times.spread(self._groups.before(weight)[self._times.starts])
        concordant = _lower_after(self._codes[::-1], self._rank.max() - self._rank[::-1], weight[::-1])[::-1]
        return Partners(total[self._point] * unit, concordant[self._point] * unit)

    def _of_points(self, weight: np.ndarray) -> tuple[np.ndarray, float]:
        """As integers, whose sums are exact in any order."""
        weight, unit = as_integers(weight)
        return group_sums(self._point, len(self._rank), weight), unit


def _lower_after(codes: np.ndarray, rank: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each entry, the weight of its group's later ones that have a lower rank, and half that of an equal rank.

    Each pair is counted at the highest bit in which its ranks differ. A stable partition by that bit then keeps
    the entries that still agree together, and in order.
    """
    bits = int(rank.max()).bit_length()
    key = (codes << bits) | rank
    key = key.astype(np.min_scalar_type(key.max()))
    order, lower = np.arange(len(key)), np.zeros_like(weight)
    for bit in reversed(range(bits)):
        leading = key >> bit
        is_high = (leading & 1).astype(bool)
        lower += Runs(leading >> 1).after(weight * ~is_high) * is_high
        moved = is_high.argsort(kind="stable")
        key, weight, order, lower = (each.take(moved) for each in (key, weight, order, lower))
    return placed(lower + Runs(key).after(weight) / 2, order)
