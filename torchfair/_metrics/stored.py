"""A metric's samples as a torchmetrics state: adding, resetting, merging, syncing, moving and saving them.

torchmetrics takes a list state for plain tensors, which it clones, casts and empties in place. So each method here
handles the samples itself, and leaves whatever a subclass adds to `super()`, with the samples set aside meanwhile.
"""

import copy
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import torch
from lightning_utilities import apply_to_collection
from torch import Tensor
from torch.nn import Module
from torchmetrics import Metric
from torchmetrics.metric import jit_distributed_available
from torchmetrics.utilities.distributed import gather_all_tensors
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from torchfair._data.batch import COUNT, Batch
from torchfair._metrics.fixed import is_option, option_names, require_unchanged
from torchfair._state import job
from torchfair._state.edge_rows import Checkpoint, EdgeRows
from torchfair._state.rows import Rows, State, moved
from torchfair._state.storage import is_packed_key, pack, require_same_signature
from torchfair._state.sync import gather, own_rank, require_one_rank
from torchfair._stats.evaluation import Evaluation
from torchfair._tasks.task import Task

CPU = torch.device("cpu")
_SET_AT_EVERY_STEP = frozenset(["_device", "_update_count", "_forward_cache", "_synced_samples", "_forwarded"])


@dataclass
class SyncedSamples:
    """What has been gathered and computed since the last update. All of it is on the host."""

    key: tuple[bytes, int]  # the state's stamp, and the number of updates
    gathered: Batch | None = None  # None with only this rank's samples, which the state holds
    added_states: Mapping[str, Any] = field(default_factory=dict)  # those of a subclass
    evaluation: Evaluation | None = None


class StoredMetric(Metric):
    """A metric whose samples are an immutable `State`.

    Nothing is changed in place, so a failed call loses nothing, compute groups can share the state, and it does not
    matter whether it was made in inference mode.
    """

    _task: Task
    _state_name = ""
    _synced_samples: SyncedSamples | None = None
    _is_resampled = False  # it is one of a BootStrapper's copies

    def __init__(self, task: Task, **common: Any) -> None:
        super().__init__(**common)
        self._task = task
        self._lock = threading.RLock()
        # MetricCollection shares state between metrics whose state names match, so the name holds the settings.
        self._state_name = f"samples_{task.digest}"
        self.add_state(self._state_name, [])

    if not TYPE_CHECKING:  # or a type checker would accept any attribute

        def __getattr__(self, name: str) -> Any:
            if name in self.__dict__.get("_modules", ()) or name not in option_names(self):
                return super().__getattr__(name)
            return copy.deepcopy(getattr(self._task.settings, name))

    def __setattr__(self, name: str, value: Any) -> None:
        # Module's own search for parameters and buffers would cost as much as a small update.
        if name in _SET_AT_EVERY_STEP:
            object.__setattr__(self, name, value)
        elif name == self._state_name:
            object.__setattr__(self, name, _as_state(value, getattr(self, name, [])))
        elif name[0] != "_" and is_option(self, name) and not isinstance(value, Module):
            require_unchanged(self, name, value)
        else:
            super().__setattr__(name, value)
        if name == "sync_on_compute":
            self._to_sync = value

    @property
    def _state(self) -> State:
        return getattr(self, self._state_name)

    def _set_state(self, state: State) -> None:
        object.__setattr__(self, self._state_name, state)

    def _set_states(self, states: Mapping[str, Any]) -> None:
        for name, state in states.items():
            setattr(self, name, state)

    def _added_states(self) -> dict[str, Any]:
        """The states of a subclass."""
        return {name: getattr(self, name) for name in self._defaults if name != self._state_name}

    @contextmanager
    def _replaced(self, states: Mapping[str, Any]) -> Iterator[None]:
        """Let `states` stand in for the metric's own of the same names."""
        with self._lock:
            own = {name: getattr(self, name) for name in states}
            self._set_states(states)
            try:
                yield
            finally:
                self._set_states(own)

    def _samples_set_aside(self) -> AbstractContextManager[None]:
        return self._replaced({self._state_name: State()})

    @contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        """torchmetrics leaves a metric half changed after an error, with its sync turned off."""
        with self._lock:
            attributes = vars(self).copy()
            try:
                yield
            except BaseException:
                vars(self).update(attributes)
                raise

    def _append(self, batch: Batch) -> None:
        """Add samples. The state follows them to their device."""
        if self._synced_samples is not None:  # also with no samples, since other ranks may have got some
            self._synced_samples = None
        first = next(iter(batch.columns.values()), None)
        if first is None or not first.shape[0]:
            return
        state, device = self._state, first.device
        has_moved = device != self._device
        if self.compute_on_cpu:
            batch, state = batch.to(CPU), moved(state, CPU)
        elif has_moved:
            state = moved(state, device)
        grown = self._task.add(state, batch)
        if state.edges.rows or (not state and self.distributed_available_fn()):
            grown.edges = self._edges_after(state.edges, batch)
        self._set_state(grown)
        if has_moved:
            self._device = device

    def _edges_after(self, edges: EdgeRows, batch: Batch) -> EdgeRows:
        if COUNT in batch.columns or "sample_ids" in batch.columns or not self.distributed_available_fn():
            return edges._replace(rows=edges.rows + batch.size)
        return edges.extended(batch, job.current.sampling())

    # Resetting, copying and merging

    def reset(self) -> None:
        """Forget all samples."""
        with self._lock:
            self._set_state(State())
            self._synced_samples = None
            super().reset()

    def fresh(self) -> Self:
        """A metric with the same settings and no samples. Unlike `clone`, it works with a `process_group`."""
        shared = [self._task, self.process_group, self.dist_sync_fn, self.distributed_available_fn]
        copied = copy.deepcopy(self, {id(each): each for each in shared} | {id(self._forward_cache): None})
        copied.reset()
        return copied

    def merge_state(self, incoming_state: dict[str, Any] | Metric) -> None:
        """Add the samples of another metric with the same settings, or of its `metric_state`."""
        if isinstance(incoming_state, StoredMetric):
            require_same_signature(incoming_state._task.signature, self._task.signature, "the other metric")
        states, updates = incoming_state, 1
        if isinstance(incoming_state, Metric):
            states, updates = incoming_state.metric_state, incoming_state.update_count
        if not isinstance(states, Mapping) or not isinstance(states.get(self._state_name), State):
            raise ValueError("merge_state needs a torchfair metric with the same settings, or its metric_state.")
        with self._lock:
            self._reduce_states(dict(states))
            self._update_count += updates

    def _reduce_states(self, incoming_state: dict[str, Any]) -> None:
        batch = _as_state(incoming_state[self._state_name], []).batch()
        with self._undone_on_error():
            with self._samples_set_aside():
                super()._reduce_states(incoming_state | {self._state_name: []})
            self._append(batch.to(self._device) if self._state else batch)

    def _copy_state_dict(self) -> dict[str, Any]:
        with self._samples_set_aside():
            copied = super()._copy_state_dict()
        return copied | {self._state_name: self._state}

    # Syncing

    def _synced(self) -> SyncedSamples:
        """Sync, unless that was done since the last update: then one rank alone may look again."""
        synced = SyncedSamples((self._state.stamped(), self._update_count))
        cached = self._synced_samples
        if cached is not None and cached.key == synced.key and self._covers_the_right_ranks(cached):
            return cached
        if self._is_synced or (self._to_sync and self.distributed_available_fn()):
            with self._replaced(self.metric_state):  # so that they come back
                if not self._is_synced:
                    self._sync_dist()
                synced.gathered = self._state.batch().to(CPU)
                synced.added_states = copied_to(self._added_states(), CPU)
        elif self._to_sync and self.distributed_available_fn is jit_distributed_available:
            require_one_rank(self._state, self.device)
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

    def _sync_dist(self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None) -> None:
        """What torchmetrics' `sync` calls."""
        own, group = self._state, process_group or self.process_group
        if dist_sync_fn is gather_all_tensors:
            dist_sync_fn = self.dist_sync_fn or dist_sync_fn
        batch = gather(own, self._task, self._device, group, dist_sync_fn)
        with self._samples_set_aside(), torch.inference_mode(False):
            super()._sync_dist(dist_sync_fn, group)
        everyone = State()
        if COUNT in batch.columns:
            everyone = self._task.add(everyone, batch)
        elif batch.size:
            everyone = Rows.of(batch)
        if group is self.process_group:  # what is computed now is still good after `unsync`
            everyone.stamp = own.stamped()
        self._set_state(everyone)

    # Moving

    def _move_list_states_to_cpu(self) -> None:
        with self._samples_set_aside():
            super()._move_list_states_to_cpu()

    def _apply(self, fn: Callable[[Tensor], Tensor], exclude_state: Any = "") -> Self:
        """The samples move, but never change their dtype."""
        device = self._device
        super()._apply(fn, [self._state_name, *(name for name in self._defaults if name in exclude_state)])
        if self._device != device and not self.compute_on_cpu:
            with self._lock:
                self._set_state(moved(self._state, self._device))
                if self._cache is not None:  # this rank's own samples, while it is synced
                    self._cache[self._state_name] = moved(_as_state(self._cache[self._state_name], []), self._device)
        return self

    # Saving

    def state_dict(  # type: ignore[override]
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Holds the samples only after `persistent(True)`."""
        with self._samples_set_aside():
            destination = super().state_dict(destination, prefix, keep_vars)
        if destination.pop(prefix + self._state_name, None) is not None:
            rank = 0 if self._is_synced else own_rank()  # synced samples are the same whichever rank saves them
            packed = pack(self._state.batch(), self._task.signature, rank)
            destination.update({prefix + name: tensor for name, tensor in packed.items()})
        return destination

    def _refused_options(self) -> Collection[str]:
        """Those that cannot change this metric. Earlier releases took them, so a checkpoint may name them."""
        return ()

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        names = [key.removeprefix(prefix) for key in state_dict if key.startswith(prefix)]
        packed = {name: state_dict.pop(prefix + name) for name in names if is_packed_key(name)}
        if packed:
            source = f"the checkpoint's {prefix[:-1] or 'metric'!r}"
            self._load_samples(*self._task.load(packed, source, self._refused_options()))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
        self._synced_samples = None

    def _load_samples(self, batch: Batch, origin: str | None) -> None:
        self._set_state(State())
        self._cache, self._is_synced = None, False
        self._append(batch.to(self._device))
        self._update_count = int(batch.size > 0)
        loaded = None
        if origin is not None and batch.size:
            loaded = Checkpoint(origin, batch.size, batch.to(CPU).clone() if COUNT in batch.columns else None)
        self._state.edges = EdgeRows(batch.size, loaded=loaded)

    def __getstate__(self) -> dict[str, Any]:
        cached = self._synced_samples and replace(self._synced_samples, evaluation=None)
        return super().__getstate__() | {"_lock": None, "_synced_samples": cached}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._lock = threading.RLock()

    def __hash__(self) -> int:
        return id(self)


def copied_to(states: Mapping[str, Any], device: torch.device) -> dict[str, Any]:
    return apply_to_collection(states, Tensor, lambda tensor: tensor.to(device, copy=True))


def _as_state(value: Any, current: list[Tensor]) -> State:
    """What torchmetrics assigns to the state, which is a plain list if it has been through a wrapper's `.to()`."""
    if isinstance(value, State):
        return value
    if not value:
        return State()
    if isinstance(current, State) and [tensor.shape for tensor in value] == [tensor.shape for tensor in current]:
        return current  # ClasswiseWrapper moves the state a second time
    raise TorchMetricsUserError(
        "A torchfair metric's state cannot be rebuilt from plain tensors, which is what Running makes of it when "
        "it is moved or logged. Log the result of its compute(), and move it only while it is empty."
    )
