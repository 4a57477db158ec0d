"""A metric's samples from every rank, gathered once for each result."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torchmetrics.metric import jit_distributed_available
from torchmetrics.utilities.distributed import gather_all_tensors

from torchfair._data.batch import Batch
from torchfair._metrics.plain_states import tensors_to
from torchfair._metrics.stored import CPU, StoredMetric
from torchfair._state.edge_rows import EdgeRows
from torchfair._state.rows import State
from torchfair._state.sync import gather, require_one_rank
from torchfair._stats.evaluation import Evaluation
from torchfair._tasks.task import Task


@dataclass
class SyncedSamples:
    """What has been gathered and computed since the last update. All of it is on the host."""

    key: tuple[bytes, int]  # the state's stamp, and the number of updates
    gathered: Batch | None = None  # None with only this rank's samples, which the state holds
    added_states: Mapping[str, Any] | None = None  # those of a subclass
    evaluation: Evaluation | None = None


class SyncedMetric(StoredMetric):
    def __init__(self, task: Task, **common: Any) -> None:
        super().__init__(task, **common)
        self._synced_samples: SyncedSamples | None = None

    def _synced(self) -> SyncedSamples:
        """Sync, unless that was done since the last update: then one rank alone may look again."""
        state, cached = self._state, self._synced_samples
        key = _stamp(state), self._update_count
        if cached is not None and cached.key == key and self._covers_the_right_ranks(cached):
            return cached
        synced = SyncedSamples(key)
        if self._is_synced:
            synced.gathered = state.batch().to(CPU)
            synced.added_states = tensors_to(self._added_states(), CPU)
        elif self._to_sync and self.distributed_available_fn():
            synced.gathered = self._gather(state.batch(), state.edges, self.dist_sync_fn, self.process_group)
            synced.added_states = tensors_to(self._gather_added_states(self.dist_sync_fn, self.process_group), CPU)
        elif self._to_sync and self.distributed_available_fn is jit_distributed_available:
            require_one_rank(self.device, state.edges)
        if self.compute_with_cache:
            self._synced_samples = synced
        return synced

    def _covers_the_right_ranks(self, cached: SyncedSamples) -> bool:
        if cached.gathered is not None:
            return self._is_synced or self._to_sync
        return not (self._is_synced or (self._to_sync and self.distributed_available_fn()))

    def _batch_of(self, synced: SyncedSamples) -> Batch:
        if synced.gathered is None:
            return self._state.batch()
        return synced.gathered

    @contextmanager
    def _added_states_of_all_ranks(self) -> Iterator[None]:
        with self._lock:
            own = self._added_states()
            self._set_states(tensors_to(self._synced().added_states or {}, self.device))
            try:
                yield
            finally:
                self._set_states(own)

    def _gather(self, batch: Batch, edges: EdgeRows | None, gather_tensors: Any, group: Any) -> Batch:
        if gather_tensors is gather_all_tensors:  # torchmetrics' default, which takes a collective more
            gather_tensors = None
        return gather(batch, edges, self._task, self._device, group, gather_tensors)

    def _gather_added_states(self, gather_tensors: Any, group: Any) -> dict[str, Any]:
        own = self._added_states()
        try:
            with self._samples_set_aside(), torch.inference_mode(False):
                super()._sync_dist(gather_tensors or gather_all_tensors, group)
            return self._added_states()
        finally:
            self._set_states(own)

    def _sync_dist(self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None) -> None:
        """What torchmetrics' `sync` calls."""
        own, group = self._state, process_group or self.process_group
        if dist_sync_fn is gather_all_tensors:
            dist_sync_fn = self.dist_sync_fn or dist_sync_fn
        batch = self._gather(own.batch(), own.edges, dist_sync_fn, group)
        added = self._gather_added_states(dist_sync_fn, group)
        everyone = State()
        if batch.size:
            everyone = self._task.add(everyone, batch)
        if group is self.process_group:  # what is computed now is still good after `unsync`
            everyone.stamp = _stamp(own)
        self._set_states(added | {self._state_name: everyone})

    def reset(self) -> None:
        """Forget all samples."""
        with self._lock:
            self._synced_samples = None
            super().reset()

    def _reduce_states(self, incoming_state: dict[str, Any]) -> None:
        super()._reduce_states(incoming_state)
        self._synced_samples = None

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        self._synced_samples = None

    def __getstate__(self) -> dict[str, Any]:
        cached = self._synced_samples and replace(self._synced_samples, evaluation=None)
        return super().__getstate__() | {"_synced_samples": cached}


def _stamp(state: State) -> bytes:
    state.stamp = state.stamp or os.urandom(8)
    return state.stamp
