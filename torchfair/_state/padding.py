"""Leaving out the sample that `DistributedSampler` repeats on a rank to even out the shares.

Lightning's hooks say which batch is running, and every metric that is updated meanwhile asks here.
"""

from dataclasses import dataclass, field
from typing import Any

from torch.utils.data import BatchSampler, DataLoader, DistributedSampler

from torchfair._inputs.table import PADDING_KEPT, Table


@dataclass
class PaddedPass:
    """One pass over a loader that gives this rank a repeat, which can only be its last sample."""

    samples: int  # on this rank, with the repeat
    batch_size: int
    certain: bool  # the batches come in the sampler's order
    batch: int | None = None  # the one that is running
    reached: bool = False  # the repeat has been loaded
    _updated: set[int] = field(default_factory=set)
    _irregular: set[int] = field(default_factory=set)

    def start_batch(self, index: int) -> None:
        self.batch = index
        self.reached = self.reached or not self.certain or (index + 1) * self.batch_size >= self.samples
        self._updated.clear()

    def trim(self, table: Table, owner: int) -> Table:
        """`table` without the repeat; or, where it is not certain which row that is, whole and flagged."""
        remaining = 0 if self.batch is None else self.samples - self.batch * self.batch_size
        expected = min(remaining, self.batch_size)
        if table.size != expected or (owner in self._updated and self.batch_size > 1):
            self._irregular.add(owner)
        self._updated.add(owner)
        if not self.reached:
            return table
        if self.certain and owner not in self._irregular:
            return table.take(slice(0, -1))
        return Table(table.columns, table.facts.flagged(PADDING_KEPT))


current: list[PaddedPass] = []
"""The pass that is running in this process, if it is padded."""


def padded_pass(loader: Any, in_step: bool, ordered_samplers: tuple[Any, ...]) -> PaddedPass | None:
    """None unless this rank's share of `loader` holds a repeat.

    `in_step` says that batch numbers count this loader's batches from its start. `ordered_samplers` are the classes
    whose `__iter__` is known to put the repeat last.
    """
    batch_sampler = getattr(loader, "batch_sampler", None)
    sampler: Any = getattr(batch_sampler, "sampler", None) or getattr(loader, "sampler", None)
    if not isinstance(sampler, DistributedSampler):
        return None
    dataset: Any = sampler.dataset
    if len(sampler) <= len(range(sampler.rank, len(dataset), sampler.num_replicas)):
        return None
    certain = (
        in_step
        and isinstance(loader, DataLoader)
        and any(type(sampler).__iter__ is known.__iter__ for known in ordered_samplers)
        and (batch_sampler is None or type(batch_sampler).__iter__ is BatchSampler.__iter__)
        and (getattr(loader, "in_order", True) or loader.num_workers == 0)
    )
    return PaddedPass(len(sampler), getattr(batch_sampler, "batch_size", None) or 1, certain)
