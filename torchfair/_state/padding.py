"""Leaving out the sample that `DistributedSampler` repeats on a rank to even out the shares.

Lightning's hooks say which batch is running, and every metric that is updated meanwhile asks here.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch.utils.data import BatchSampler, DataLoader, DistributedSampler

from torchfair._table.table import PADDING_KEPT, Table

current: list[Callable[[Table, int], Table]] = []
"""While a Trainer runs a padded loader in this process: a function from a batch and its metric's id to what is kept."""


@dataclass
class PaddedPass:
    """One pass over a loader that gives this rank a repeat, which can only be its last sample."""

    samples: int  # on this rank, with the repeat
    batch_size: int
    certain: bool  # the batches come in the sampler's order
    batch: int = 0  # the one that is running
    _latest_batch: dict[int, int] = field(default_factory=dict)
    _irregular: set[int] = field(default_factory=set)

    def trim(self, table: Table, owner: int) -> Table:
        """`table` without the repeat; or, where it is not certain which row that is, whole and flagged.

        It is certain for a metric that got one update for each batch, with one row for each sample.
        """
        remaining, since = self.samples - self.batch * self.batch_size, self.batch - self._latest_batch.get(owner, -1)
        self._latest_batch[owner] = self.batch
        if table.size != min(remaining, self.batch_size) or not (since == 1 or (since == 0 and self.batch_size == 1)):
            self._irregular.add(owner)
        if self.certain and remaining > self.batch_size:
            return table
        return table.take(slice(0, -1)) if self.certain and owner not in self._irregular else flagged(table)


def flagged(table: Table) -> Table:
    return Table(table.columns, table.info.flagged(PADDING_KEPT))


def padded_pass(loader: Any, batches: float, in_step: bool, ordered_samplers: tuple[Any, ...]) -> PaddedPass | None:
    """None unless the first `batches` of `loader` may hold a repeat on this rank.

    `in_step` says that batch numbers count this loader's batches from its start. `ordered_samplers` are the classes
    whose `__iter__` is known to put the repeat last.
    """
    batch_sampler = getattr(loader, "batch_sampler", None)
    direct = getattr(batch_sampler if batch_sampler is not None else loader, "sampler", None)
    sampler: Any = _distributed_sampler([direct, batch_sampler, getattr(loader, "sampler", None)])
    if sampler is None or len(sampler) <= len(range(sampler.rank, len(sampler.dataset), sampler.num_replicas)):
        return None
    batch_size = getattr(batch_sampler, "batch_size", None) or 1
    certain = (
        in_step
        and sampler is direct
        and isinstance(loader, DataLoader)
        and any(getattr(type(sampler), "__iter__", None) is known.__iter__ for known in ordered_samplers)
        and (batch_sampler is None or getattr(type(batch_sampler), "__iter__", None) is BatchSampler.__iter__)
        and (getattr(loader, "in_order", True) or loader.num_workers == 0)
    )
    return None if certain and batches * batch_size < len(sampler) else PaddedPass(len(sampler), batch_size, certain)


def _distributed_sampler(samplers: list[Any]) -> Any:
    """The first of `samplers` that is distributed, or else one that they wrap."""
    wrapped = [inner for sampler in samplers for inner in getattr(sampler, "__dict__", {}).values()]
    return next((sampler for sampler in (*samplers, *wrapped) if isinstance(sampler, DistributedSampler)), None)
