"""Samples that were each followed for a time, and their order in that time."""

from dataclasses import dataclass
from functools import cached_property
from typing import final

import numpy as np

from torchfair._stats.samples import Grouped, Samples
from torchfair._tasks.classification.ranking import ordered_bits, radix_sorted

_TIED_RISKS = 1e-8  # as in scikit-survival


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class FollowedSamples(Samples):
    """With the columns "risk", "time", "event" and "event_by_horizon", and perhaps "probability"."""

    horizon: float

    @cached_property
    def weights(self) -> np.ndarray:
        if self.weight is None:
            return np.ones(self.size, np.int64)
        return self.weight

    @cached_property
    def risk_rank(self) -> np.ndarray:
        """From 0, and equal where risks are tied. Risks that are all tiny, or merely dense, keep their order."""
        order = radix_sorted(ordered_bits(self["risk"])).rows
        risk = self["risk"][order]
        tolerance = _TIED_RISKS * min(1.0, np.abs(risk).max())
        gaps = np.diff(risk, prepend=risk[0])
        near = Runs((gaps > tolerance).cumsum())
        is_one_tie = near.spread(risk[near.lasts] - risk[near.starts] <= tolerance)
        return placed((gaps > tolerance * is_one_tie).cumsum(), order)

    @cached_property
    def _in_time(self) -> np.ndarray:
        order, times = radix_sorted(ordered_bits(self["time"]))
        moment = 2 * Runs(times).numbers() + ~self["event"][order]
        return order[radix_sorted(moment * self.size + self.risk_rank[order]).rows]

    def in_order(self, codes: np.ndarray) -> np.ndarray:
        """The positions by code and then by time. At one time events come first, from the lowest risk up."""
        narrow = codes.astype(np.min_scalar_type(codes.max()))  # these sort in linear time
        return self._in_time[narrow[self._in_time].argsort(kind="stable")]


def followed(grouped: Grouped) -> FollowedSamples:
    assert isinstance(grouped.samples, FollowedSamples)
    return grouped.samples


def last_times(grouped: Grouped) -> np.ndarray:
    """How long each group is followed; minus infinity for one with no weight."""
    last = np.full(grouped.size + 1, -np.inf)
    np.maximum.at(last, grouped.codes, np.where(followed(grouped).weights > 0, grouped["time"], -np.inf))
    return last[:-1]


def placed(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Undoes `values = original[order]`."""
    original = np.empty_like(values)
    original[order] = values
    return original


@final
class Runs:
    """The stretches of neighbours that are equal in all the keys."""

    def __init__(self, first: np.ndarray, *others: np.ndarray) -> None:
        is_edge = np.empty(len(first) + 1, bool)
        is_edge[0] = is_edge[-1] = True
        np.not_equal(first[1:], first[:-1], out=is_edge[1:-1])
        for key in others:
            is_edge[1:-1] |= key[1:] != key[:-1]
        edges = is_edge.nonzero()[0]
        self.starts, self.lasts, self._lengths = edges[:-1], edges[1:] - 1, edges[1:] - edges[:-1]

    def spread(self, of_runs: np.ndarray) -> np.ndarray:
        return of_runs.repeat(self._lengths)

    def numbers(self) -> np.ndarray:
        """Each entry's run."""
        return self.spread(np.arange(len(self.starts)))

    def before(self, values: np.ndarray) -> np.ndarray:
        """For each entry, the sum of the earlier ones in its run."""
        running = np.append(0, values[:-1].cumsum())
        return running - self.spread(running[self.starts])

    def after(self, values: np.ndarray) -> np.ndarray:
        running = values.cumsum()
        return self.spread(running[self.lasts]) - running
