"""What the metrics in a process know about its job. A running Lightning Trainer tells them."""

import math
from collections.abc import Callable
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

    def at_batch(self, batch: int) -> "Sampling":
        """Batches that come in order have no repeat before the last."""
        if self.padded and self.batches_in_order and (batch + 1) * self.batch_size < self.share_size:
            return self._replace(padded=False)
        return self


@dataclass
class Job:
    world_size: int | None = None
    sampling: Callable[[], Sampling | None] = lambda: None
    forgiven: tuple[type[Exception], ...] = ()  # the errors that give NaN and a warning, so that `fit` goes on


current = Job()
