"""Where torchfair meets `torchmetrics.Metric`. Only this and `wrapped.py` use its private names."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Self

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from torchfair._core.evaluation import Evaluation
from torchfair._core.task import Task
from torchfair._errors import BadValuesError, require_matplotlib
from torchfair._keywords import MetricOptions
from torchfair._state import padding
from torchfair._state.base import State
from torchfair._state.storage import HEADER, pack, require_same_signature, unpack
from torchfair._state.sync import gather
from torchfair._table.table import COUNT, Table

_CPU = torch.device("cpu")


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """torchfair's own options, and those of every `torchmetrics.Metric`."""
    common = {name: value for name, value in options.items() if name in MetricOptions.__annotations__}
    return {name: value for name, value in options.items() if name not in common}, common


class SampleMetric(Metric):
    """A metric whose one state is an immutable `State`.

    Nothing is changed in place, so a failed call loses nothing, compute groups can share the state, and it does not
    matter whether it was made in inference mode.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, task: Task, **common: Any) -> None:
        super().__init__(**common)
        self._task = task
        # MetricCollection shares state between metrics whose state names match, so the name holds the settings.
        self._state_name = f"samples_{task.digest}"
        self.add_state(self._state_name, [])
        self._state = State()
        self._batches: list[Table] | None = None

    def _analyse(self, table: Table) -> Evaluation:
        return self._task.evaluate(table)

    @abstractmethod
    def _batch_value(self, evaluation: Evaluation | None, batch: Table) -> Any:
        """What `forward` returns, with no warning. `evaluation` is None for a batch with bad values."""

    @property
    def _state(self) -> State:
        return self.__dict__[self._state_name]

    @_state.setter
    def _state(self, state: State) -> None:
        self.__dict__.update({self._state_name: state, "_evaluation": None})

    def _add(self, arguments: dict[str, Any]) -> None:
        if torch.compiler.is_compiling():
            # Tracing would specialise on the growing state and recompile at every step.
            return torch.compiler.disable(self._add_eagerly)(arguments)
        return self._add_eagerly(arguments)

    def _add_eagerly(self, arguments: dict[str, Any]) -> None:
        fields = self.__dict__  # Module.__setattr__ costs more than the rest of a small update
        if fields["_is_synced"]:
            raise TorchMetricsUserError("The metric is synced, so this batch would be lost. Call unsync() first.")
        batch = self._task.read(arguments)
        if padding.current and "sample_ids" not in batch.columns:
            batch = padding.current[0](batch, id(self))
        self._merge(batch)
        fields["_update_count"] += 1
        if fields["_batches"] is not None:
            fields["_batches"].append(batch)

    def _merge(self, table: Table) -> None:
        first = next(iter(table.columns.values()), None)
        if first is None or not first.shape[0]:
            return
        fields, device = self.__dict__, first.device
        state = fields[self._state_name]
        if self.compute_on_cpu:
            table = table.to(_CPU)
        elif device != fields["_device"]:
            state = state.to(device)
        fields[self._state_name] = self._task.add(state, table)
        fields["_device"], fields["_evaluation"] = device, None

    def _wrap_update(self, update: Callable[..., None]) -> Callable[..., None]:
        return update

    def _wrap_compute(self, compute: Callable[[], Any]) -> Callable[[], Any]:
        return compute

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Add the batch, and return the value on that batch alone: NaN, with no warning, where it has none."""
        if torch.compiler.is_compiling():
            return torch.compiler.disable(self._forward_eagerly)(*args, **kwargs)
        return self._forward_eagerly(*args, **kwargs)

    def _forward_eagerly(self, *args: Any, **kwargs: Any) -> Any:
        fields, batches = self.__dict__, list[Table]()
        before = {name: fields[name] for name in (self._state_name, "_update_count", "_device")}
        fields["_batches"] = batches
        try:
            self.update(*args, **kwargs)
            batch = batches[-1] if batches else Table({})
            if self.dist_sync_on_step and self.distributed_available_fn():
                batch = self._gather(batch)
            try:
                evaluation = self._analyse(batch)
            except BadValuesError:
                evaluation = None
            fields["_forward_cache"] = value = self._batch_value(evaluation, batch)
        except BaseException:
            fields.update(before)
            raise
        finally:
            fields["_batches"] = None
        return value

    def _gather(self, table: Table, group: Any = None, gather_tensors: Callable[..., Any] | None = None) -> Table:
        group, gather_tensors = group or self.process_group, gather_tensors or self.dist_sync_fn
        gathered = gather(table, self._task.signature, self._device, group, gather_tensors)
        # Each rank's counts name a slot by the largest value that it saw there, so they are counted together again.
        gathered = gathered if self.compute_on_cpu else gathered.to(self._device)
        return self._task.add(State(), gathered).table() if COUNT in gathered.columns else gathered

    def _all_samples(self) -> Evaluation:
        """The evaluation of every rank's samples. A cache never skips the sync, which other ranks would be left in."""
        state = self._state
        if self.sync_on_compute and not self._is_synced and self.distributed_available_fn():
            return self._analyse(self._gather(state.table()))
        cached = self.__dict__["_evaluation"]
        if cached is None or cached[0] is not state or not self.compute_with_cache:
            cached = state, self._analyse(state.table())
            self.__dict__["_evaluation"] = cached if self.compute_with_cache else None
        return cached[1]

    def sync(
        self,
        dist_sync_fn: Callable[..., Any] | None = None,
        process_group: Any = None,
        should_sync: bool = True,
        distributed_available: Callable[[], bool] | None = None,
    ) -> None:
        """Hold every rank's samples until `unsync()`."""
        if self._is_synced and should_sync:
            raise TorchMetricsUserError("The Metric has already been synced.")
        if should_sync and (distributed_available or self.distributed_available_fn)():
            own = self._state
            everyone = self._gather(own.table(), process_group, dist_sync_fn)
            self._state = self._task.add(State(), everyone) if everyone.size else State()
            self._cache, self._is_synced = {self._state_name: own}, True

    def reset(self) -> None:
        self._state = State()
        self.__dict__.update(_update_count=0, _forward_cache=None, _cache=None, _is_synced=False)

    def fresh(self) -> Self:
        """A metric with the same settings and no samples. Unlike `clone`, it works with a `process_group`."""
        copied = copy.copy(self)
        copied.reset()
        return copied

    def merge_state(self, incoming_state: dict[str, Any] | Metric) -> None:
        """Add the samples of another metric with the same settings, or of its `metric_state`."""
        if isinstance(incoming_state, SampleMetric):
            require_same_signature(incoming_state._task.signature, self._task.signature, "the other metric")
        states = incoming_state.metric_state if isinstance(incoming_state, Metric) else incoming_state
        state = states.get(self._state_name) if isinstance(states, Mapping) else None
        if not isinstance(state, State):
            raise ValueError("merge_state needs a torchfair metric with the same settings, or its metric_state.")
        if state:
            self._merge(state.table().to(self._device) if self._state else state.table())
            self._update_count += incoming_state.update_count if isinstance(incoming_state, Metric) else 1

    def _apply(self, fn: Callable[[Tensor], Tensor], exclude_state: Any = "") -> Self:
        """State moves, but never changes its dtype. `self.log` calls this at every step, so staying put is quick."""
        device = fn(torch.empty(0, dtype=torch.int64, device=self._device)).device
        if device != self._device:
            self._device = device
            if not self.compute_on_cpu:
                self._state = self._state.to(device)
        return self

    def state_dict(  # type: ignore[override]
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Empty, unless `persistent(True)` was called."""
        destination = {} if destination is None else destination
        if self._persistent[self._state_name]:
            packed = pack(self._state.table(), self._task.signature)
            destination.update({prefix + name: tensor.clone() for name, tensor in packed.items()})
        return destination

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        if prefix + HEADER in state_dict:
            packed = {name.removeprefix(prefix): value for name, value in state_dict.items() if name.startswith(prefix)}
            table = unpack(packed, self._task.signature, "the checkpoint").to(self._device)
            self.reset()
            self._merge(table)
            self._update_count = int(table.size > 0)

    def _plot(self, val: Any = None, ax: Any = None) -> Any:
        require_matplotlib()
        return super()._plot(val, ax)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_evaluation": None}

    def __hash__(self) -> int:
        return id(self)
