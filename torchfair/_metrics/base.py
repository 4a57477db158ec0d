"""Where torchfair meets `torchmetrics.Metric`. Only this, `plain_states` and `wrapped` use its private names.

torchmetrics takes a list state for plain tensors, which it clones, casts and empties in place. So each method here
handles the samples itself, and leaves whatever a subclass adds to `super()`, with the samples set aside meanwhile.
"""

import copy
import inspect
import os
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, Self

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.metric import jit_distributed_available
from torchmetrics.utilities import rank_zero_warn
from torchmetrics.utilities.distributed import gather_all_tensors
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from torchfair._data.batch import COUNT, Batch, join_tables
from torchfair._errors import BadValuesError, FairnessWarning, require_matplotlib
from torchfair._keywords import METRIC_OPTIONS
from torchfair._metrics.bootstrapper import is_being_copied_by_bootstrapper, require_resampled
from torchfair._metrics.fixed import FixedOptions, is_ours
from torchfair._metrics.plain_states import as_state, histories_kept, tensors_to
from torchfair._state import run
from torchfair._state.edge_rows import EdgeRows
from torchfair._state.rows import State, moved
from torchfair._state.storage import is_packed_key, pack, require_same_signature
from torchfair._state.sync import gather, own_rank, require_one_rank
from torchfair._stats.evaluation import Evaluation
from torchfair._tasks.task import Task

_CPU = torch.device("cpu")
_ADDING = threading.Lock()  # the clones of a metric share a buffer, so a lock for each metric is not enough


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """torchfair's own options, and those of every `torchmetrics.Metric`."""
    common = {name: value for name, value in options.items() if name in METRIC_OPTIONS}
    return {name: value for name, value in options.items() if name not in common}, common


@dataclass
class _Cache:
    """What has been gathered and computed since the last update. All of it is on the host."""

    key: tuple[bytes | None, int]
    gathered: Batch | None = None  # every rank's samples
    added_states: Mapping[str, Any] | None = None  # every rank's states that a subclass added
    evaluation: Evaluation | None = None


class SampleMetric(FixedOptions):
    """A metric whose samples are an immutable `State`.

    Nothing is changed in place, so a failed call loses nothing, compute groups can share the state, and it does not
    matter whether it was made in inference mode.
    """

    is_differentiable = False
    full_state_update = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "compute" in vars(cls) and is_ours(cls):
            cls.compute = _never_ending_training(cls.compute)  # type: ignore[method-assign, assignment]
        # TorchScript compiles every property of every submodule, unless told otherwise.
        properties = [name for name in dir(cls) if isinstance(getattr(cls, name, None), property | cached_property)]
        cls.__jit_unused_properties__ = [*cls.__jit_unused_properties__, *properties]

    def __init__(self, task: Task, **common: Any) -> None:
        super().__init__(**common)
        self._task = task
        # MetricCollection shares state between metrics whose state names match, so the name holds the settings.
        self._state_name = f"samples_{task.digest}"
        self.add_state(self._state_name, [])
        self._lock = threading.RLock()
        self._known: _Cache | None = None
        self._batches: list[Batch] | None = None  # what the latest update added, while `forward` runs
        self._batch: Batch | None = None  # those as one table, from all ranks with `dist_sync_on_step`
        self._is_resampled = False

    @property
    def __jit_ignored_attributes__(self) -> list[str]:  # type: ignore[override]
        """TorchScript would try to compile the classes of these. A scripted model has no use for them."""
        annotated = [name for base in type(self).__mro__ if is_ours(base) for name in inspect.get_annotations(base)]
        return ["device", *annotated, *(name for name, value in vars(self).items() if is_ours(type(value)))]

    def _analyse(self, table: Batch) -> Evaluation:
        return self._task.evaluate(table)

    @abstractmethod
    def _batch_value(self, evaluation: Evaluation | None, batch: Batch) -> Any:
        """What `forward` returns, with no warning. `evaluation` is None for a batch with bad values."""

    @property
    def _state(self) -> State:
        return self.__dict__[self._state_name]

    def __setattr__(self, name: str, value: Any) -> None:
        fields = self.__dict__
        if name == fields.get("_state_name"):
            fields[name] = as_state(value, fields.get(name, []))
            return
        super().__setattr__(name, value)
        if name == "sync_on_compute":
            fields["_to_sync"] = value

    @contextmanager
    def _samples_set_aside(self) -> Iterator[None]:
        with self._lock:
            state = self._state
            self.__dict__[self._state_name] = State()
            try:
                yield
            finally:
                self.__dict__[self._state_name] = state

    def _added_states(self) -> dict[str, Any]:
        """The states of a subclass."""
        return {name: getattr(self, name) for name in self._defaults if name != self._state_name}

    # Adding samples

    def _wrap_update(self, update: Callable[..., None]) -> Callable[..., None]:
        if not is_ours(update):  # torchmetrics' wrapper costs more than the whole of a small update of ours
            update = super()._wrap_update(update)

        @wraps(update)
        def wrapped(*args: Any, **kwargs: Any) -> None:
            if torch.compiler.is_compiling():
                # Tracing would specialise on the growing state and recompile at every step.
                torch.compiler.disable(wrapped)(*args, **kwargs)
                return
            fields = self.__dict__  # Module.__setattr__ is slow
            with fields["_lock"]:
                if fields["_is_synced"]:
                    raise TorchMetricsUserError("The metric is synced, so this batch would be lost. Call unsync().")
                if fields["_batches"]:
                    fields["_batches"] = []
                count = fields["_update_count"]
                fields["_known"] = None
                update(*args, **kwargs)
                fields["_update_count"] = count + 1

        return wrapped

    def _add(self, arguments: dict[str, Any]) -> None:
        fields = self.__dict__
        if fields["_is_resampled"]:
            require_resampled(arguments)
        batch = self._task.read(arguments)
        self._append(batch)
        if fields["_batches"] is not None:
            fields["_batches"].append(batch)

    def _append(self, table: Batch) -> None:
        """Add samples. The state follows them to their device."""
        first = next(iter(table.columns.values()), None)
        if first is None or not first.shape[0]:
            return
        fields, device = self.__dict__, first.device
        state = fields[self._state_name]
        if fields["compute_on_cpu"]:
            table, state = table.to(_CPU), moved(state, _CPU)
        elif device != fields["_device"]:
            state = moved(state, device)
        with _ADDING:
            grown = self._task.add(state, table)
        if state.edges is not None or (not state and self.distributed_available_fn()):
            grown.edges = self._edges_after(state.edges or EdgeRows(), table)
        fields[self._state_name], fields["_device"] = grown, device

    def _edges_after(self, edges: EdgeRows, table: Batch) -> EdgeRows:
        if COUNT in table.columns or "sample_ids" in table.columns or not self.distributed_available_fn():
            return edges._replace(rows=edges.rows + table.size)
        return edges.extended(table, run.current.sampling())

    @torch.jit.unused
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Add the batch, and return the value on that batch alone: NaN, with no warning, where it has none."""
        if torch.compiler.is_compiling():
            return torch.compiler.disable(self._forward_eagerly)(args, kwargs)
        return self._forward_eagerly(args, kwargs)

    def _forward_eagerly(self, args: Any, kwargs: Any) -> Any:
        fields = self.__dict__
        with fields["_lock"]:
            before = fields.copy()
            fields["_batches"] = []
            try:
                if len(self._defaults) > 1 or not is_ours(type(self).compute):
                    return self._forward_of_subclass(args, kwargs)
                self.update(*args, **kwargs)
                fields["_forward_cache"] = value = self._value_of_batch()
                return value
            except BaseException:
                fields.update(before)
                raise
            finally:
                fields["_batches"] = fields["_batch"] = None

    def _forward_of_subclass(self, args: Any, kwargs: Any) -> Any:
        """torchmetrics' own `forward`, run on copies of the states so that an error loses nothing."""
        with self._samples_set_aside(), histories_kept(self):
            self.__dict__.update(self._copy_state_dict())
            value = super().forward(*args, **kwargs)
        for batch in self._batches or ():
            self._append(batch)
        return value

    def _latest_batch(self) -> Batch:
        if self._batch is not None:
            return self._batch
        batch = join_tables(self._batches or ())
        if self.dist_sync_on_step and self.distributed_available_fn():
            batch = self._gather(batch, None, self.dist_sync_fn, self.process_group)
        self.__dict__["_batch"] = batch
        return batch

    def _value_of_batch(self) -> Any:
        batch = self._latest_batch()
        try:
            return self._batch_value(self._analyse(batch), batch)
        except BadValuesError:
            return self._batch_value(None, batch)

    # Results

    def _wrap_compute(self, compute: Callable[..., Any]) -> Callable[..., Any]:
        """torchmetrics' wrapper would stay synced after an error, and cache for `compute` alone."""

        @wraps(compute)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            if len(self._defaults) == 1 or self._is_synced:
                return compute(*args, **kwargs)
            with self._lock, self._every_rank_s_added_states():
                return compute(*args, **kwargs)

        return wrapped

    @contextmanager
    def _every_rank_s_added_states(self) -> Iterator[None]:
        own = self._added_states()
        if self._batches is None or self.dist_sync_on_step:
            self.__dict__.update(tensors_to(self._gathered().added_states or {}, self.device))
        try:
            yield
        finally:
            self.__dict__.update(own)

    def _all_samples(self) -> Evaluation:
        """The evaluation of every rank's samples; inside `forward`, of the batch's."""
        with self._lock:
            if self._batches is not None:
                try:
                    return self._analyse(self._latest_batch())
                except BadValuesError:
                    return self._analyse(Batch({}))
            known = self._gathered()
            if known.evaluation is None:
                known.evaluation = self._analyse(self._table_of(known))
            return known.evaluation

    def _table_of(self, known: _Cache) -> Batch:
        if known.gathered is None:
            return self._state.table()
        return known.gathered

    def _gathered(self) -> _Cache:
        """Sync, unless that was done since the last update: then one rank alone may look again."""
        state = self._state
        state.stamp = state.stamp or os.urandom(8)
        key = state.stamp, self._update_count
        if self._known is not None and self._known.key == key and self._is_current(self._known):
            return self._known
        known = _Cache(key)
        if self._is_synced:
            known.gathered = state.table().to(_CPU)
            known.added_states = tensors_to(self._added_states(), _CPU)
        elif self._to_sync and self.distributed_available_fn():
            known.gathered = self._gather(state.table(), state.edges, self.dist_sync_fn, self.process_group)
            known.added_states = tensors_to(self._gather_added_states(self.dist_sync_fn, self.process_group), _CPU)
        elif self._to_sync and self.distributed_available_fn is jit_distributed_available:
            require_one_rank(self.device, state.edges)
        if self.compute_with_cache:
            self.__dict__["_known"] = known
        return known

    def _is_current(self, known: _Cache) -> bool:
        if known.gathered is not None:
            return self._is_synced or self._to_sync
        return not (self._is_synced or (self._to_sync and self.distributed_available_fn()))

    # Ranks

    def _gather(self, table: Batch, edges: EdgeRows | None, gather_tensors: Any, group: Any) -> Batch:
        if gather_tensors is gather_all_tensors:  # torchmetrics' default, which takes a collective more
            gather_tensors = None
        return gather(table, edges, self._task, self._device, group, gather_tensors)

    def _gather_added_states(self, gather_tensors: Any, group: Any) -> dict[str, Any]:
        own = self._added_states()
        try:
            with self._samples_set_aside(), torch.inference_mode(False):
                super()._sync_dist(gather_tensors or gather_all_tensors, group)
            return self._added_states()
        finally:
            self.__dict__.update(own)

    def _sync_dist(self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None) -> None:
        own, group = self._state, process_group or self.process_group
        if dist_sync_fn is gather_all_tensors:
            dist_sync_fn = self.dist_sync_fn or dist_sync_fn
        table = self._gather(own.table(), own.edges, dist_sync_fn, group)
        added = self._gather_added_states(dist_sync_fn, group)
        everyone = State()
        if table.size:
            everyone = self._task.add(everyone, table)
        if group is self.process_group:  # what is computed now is still good after `unsync`
            everyone.stamp = own.stamp = own.stamp or os.urandom(8)
        self.__dict__.update(added | {self._state_name: everyone})

    # Resetting, merging, moving and saving

    def reset(self) -> None:
        """Forget all samples."""
        with self._lock:
            self.__dict__.update({self._state_name: State(), "_known": None})
            super().reset()

    def fresh(self) -> Self:
        """A metric with the same settings and no samples. Unlike `clone`, it works with a `process_group`."""
        shared = [self._task, self.process_group, self.dist_sync_fn, self.distributed_available_fn]
        memo = {id(each): each for each in shared} | {id(self._forward_cache): None}
        with self._lock:
            known, self._known = self._known, None
            copied = copy.deepcopy(self, memo)
            self._known = known
        copied.reset()
        return copied

    def merge_state(self, incoming_state: dict[str, Any] | Metric) -> None:
        """Add the samples of another metric with the same settings, or of its `metric_state`."""
        if isinstance(incoming_state, SampleMetric):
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
        state = as_state(incoming_state[self._state_name], [])
        before = self.__dict__.copy()
        try:
            with self._samples_set_aside():
                super()._reduce_states(incoming_state | {self._state_name: []})
            if state and self._state:
                self._append(state.table().to(self._device))
            elif state:
                self._append(state.table())
        except BaseException:
            self.__dict__.update(before)
            raise
        self._known = None

    def _copy_state_dict(self) -> dict[str, Any]:
        with self._samples_set_aside():
            copied = super()._copy_state_dict()
        return copied | {self._state_name: self._state}

    def _move_list_states_to_cpu(self) -> None:
        with self._samples_set_aside():
            super()._move_list_states_to_cpu()

    def _apply(self, fn: Callable[[Tensor], Tensor], exclude_state: Any = "") -> Self:
        """The samples move, but never change their dtype."""
        device = self._device
        super()._apply(fn, [self._state_name, *(name for name in self._defaults if name in exclude_state)])
        if self._device != device and not self.compute_on_cpu:
            with self._lock:
                self.__dict__[self._state_name] = moved(self._state, self._device)
                if self._cache is not None:  # this rank's own samples, while it is synced
                    self._cache[self._state_name] = moved(as_state(self._cache[self._state_name], []), self._device)
        return self

    def state_dict(  # type: ignore[override]
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Holds the samples only after `persistent(True)`."""
        with self._samples_set_aside():
            destination = super().state_dict(destination, prefix, keep_vars)
        if destination.pop(prefix + self._state_name, None) is not None:
            packed = pack(self._state.table(), self._task.signature, self._owner())
            destination.update({prefix + name: tensor for name, tensor in packed.items()})
        return destination

    def _owner(self) -> int:
        """The rank whose samples these are. Synced ones are the same whichever rank saves them."""
        if self._is_synced:
            return 0
        return own_rank()

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        names = [key.removeprefix(prefix) for key in state_dict if key.startswith(prefix)]
        packed = {name: state_dict.pop(prefix + name) for name in names if is_packed_key(name)}
        if packed:
            self._load_samples(*self._task.load(packed, f"the checkpoint's {prefix[:-1] or 'metric'!r}"))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
        self._known = None

    def _load_samples(self, table: Batch, origin: str | None) -> None:
        self.__dict__.update({self._state_name: State(), "_cache": None, "_is_synced": False})
        self._append(table.to(self._device))
        self._update_count = int(table.size > 0)
        if table.size:
            self._state.edges = EdgeRows.of_checkpoint(table, origin)

    def _plot(self, val: Any = None, ax: Any = None) -> Any:
        require_matplotlib()
        return super()._plot(val, ax)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__() | {"_lock": None}
        if self._known is not None:
            state["_known"] = replace(self._known, evaluation=None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._lock = threading.RLock()
        self._is_resampled = self._is_resampled or is_being_copied_by_bootstrapper()

    def __hash__(self) -> int:
        return id(self)


def _never_ending_training(compute: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One of torchfair's own `compute` methods, which a subclass reaches by `super()`.

    Inside `forward` it gives the batch's value, quietly. In a `fit` that is past its sanity check, bad values give NaN.
    """

    @wraps(compute)
    def wrapped(metric: SampleMetric) -> Any:
        with metric._lock:
            if metric._batches is not None:
                return metric._value_of_batch()
            try:
                return compute(metric)
            except BadValuesError as error:
                if not run.current.forgiving:
                    raise
                rank_zero_warn(f"{type(metric).__name__} is NaN, so that training can go on. {error}", FairnessWarning)
                return metric._batch_value(None, metric._state.table())

    return wrapped
