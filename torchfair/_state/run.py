"""What the metrics in a process know about its job. A running Lightning Trainer tells them most of it."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

PassNumber = tuple[int, int]
"""Numbers the passes over loaders, alike on every rank: the epoch in this process, and the loader."""


class Sampling(NamedTuple):
    """What is known about the sampler behind the rows that a metric is given now."""

    pass_number: PassNumber
    padded: bool  # whether the pass may have reached a sample that the sampler repeats
    samples: int = 0  # in the data set; 0 where this and the rest are not known
    shares: int = 0  # into how many the sampler splits them
    share: int = -1  # which is this rank's
    batch_size: int = 1
    batches_in_order: bool = False
    rows_in_order: bool = False  # within each batch too
    repeatable: bool = False  # the model is not training, so a sample gets the same output twice

    @property
    def share_size(self) -> int:
        """With the repeat."""
        return math.ceil(self.samples / self.shares)


def _unknown() -> None:
    return None


@dataclass
class Run:
    world_size: int | None = None
    forgiven: tuple[type[Exception], ...] = ()  # the errors that give NaN and a warning, so that `fit` goes on
    sampling: Callable[[], Sampling | None] = _unknown
    had_group: bool = False  # a metric of this process has synced through a process group

    @contextmanager
    def in_trainer(self, world_size: int) -> Iterator[None]:
        """A hook of one Trainer may run another, so what was known before comes back afterwards."""
        before = self.world_size, self.forgiven, self.sampling
        self.world_size, self.forgiven, self.sampling = world_size, (), _unknown
        try:
            yield
        finally:
            self.world_size, self.forgiven, self.sampling = before

    def clear(self) -> None:
        self.world_size, self.forgiven, self.sampling = None, (), _unknown


current = Run()
