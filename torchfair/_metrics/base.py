"""`update`, `forward` and `compute` of every metric. `stored.py` keeps the samples, and gathers them."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, wraps
from typing import Any

import torch
from torchmetrics import Metric
from torchmetrics.utilities import rank_zero_warn
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from torchfair._data.batch import Batch, join_batches
from torchfair._eager import eager
from torchfair._errors import BadValuesError, FairnessWarning, require_matplotlib
from torchfair._keywords import METRIC_OPTIONS
from torchfair._lightning.padding import watch_trainers
from torchfair._metrics.bootstrapper import require_resampled
from torchfair._metrics.fixed import is_ours
from torchfair._metrics.stored import StoredMetric, copied_to
from torchfair._state import job
from torchfair._state.rows import Rows
from torchfair._state.sync import gather
from torchfair._stats.evaluation import Evaluation
from torchfair._tasks.task import Task


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """torchfair's own options, and those of every `torchmetrics.Metric`."""
    common = {name: value for name, value in options.items() if name in METRIC_OPTIONS}
    return {name: value for name, value in options.items() if name not in common}, common


class SampleMetric(StoredMetric):
    is_differentiable = False
    full_state_update = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "compute" in vars(cls) and is_ours(cls):
            cls.compute = _in_context(cls.compute)  # type: ignore[method-assign, assignment]
        # TorchScript compiles every property of every submodule, unless told otherwise.
        properties = [name for name in dir(cls) if isinstance(getattr(cls, name, None), property | cached_property)]
        cls.__jit_unused_properties__ = [*cls.__jit_unused_properties__, *properties]

    def __init__(self, task: Task, **common: Any) -> None:
        super().__init__(task, **common)
        self._forwarded: list[Batch] | None = None  # by the `forward` that is running: a subclass may add several
        watch_trainers()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        watch_trainers()  # this may be a new process, as under ddp_spawn

    @property
    def __jit_ignored_attributes__(self) -> list[str]:  # type: ignore[override]
        """TorchScript would try to compile the classes of these. A scripted model has no use for them."""
        annotated = [name for base in type(self).__mro__ if is_ours(base) for name in inspect.get_annotations(base)]
        return ["device", *annotated, *(name for name, value in vars(self).items() if is_ours(type(value)))]

    @property
    def _positional(self) -> tuple[str, ...]:
        """The arguments that `update` takes by position, which end with the groups."""
        return self._task.positional()

    def _set_direction(self, higher_is_better: bool | None) -> None:
        """torchmetrics lets only a class set it."""
        object.__setattr__(self, "higher_is_better", higher_is_better)

    def _evaluate_quietly(self, batch: Batch) -> Evaluation:
        evaluation = self._task.evaluate(batch)
        evaluation.is_quiet = True
        return evaluation

    @abstractmethod
    def _batch_value(self, evaluation: Evaluation | None, batch: Batch) -> Any:
        """What `forward` returns, with no warning. `evaluation` is None for a batch with bad values."""

    # update

    def _wrap_update(self, update: Callable[..., None]) -> Callable[..., None]:
        if not is_ours(update):  # torchmetrics' wrapper costs more than the whole of a small update of ours
            update = super()._wrap_update(update)

        @wraps(update)
        def wrapped(*args: Any, **kwargs: Any) -> None:
            with self._lock:
                if self._is_synced:
                    raise TorchMetricsUserError("The metric is synced, so this batch would be lost. Call unsync().")
                if self._forwarded is not None:  # with `full_state_update`, torchmetrics passes the batch twice
                    self._forwarded.clear()
                count = self._update_count
                update(*args, **kwargs)
                object.__setattr__(self, "_update_count", count + 1)  # quicker than our own `__setattr__`

        return eager(wrapped)

    def _add(self, arguments: dict[str, Any]) -> None:
        if self._is_resampled:
            require_resampled(arguments)
        batch = self._task.read(arguments, self._state.info.flags)
        self._append(batch)
        if self._forwarded is not None:
            self._forwarded.append(batch)

    # forward

    @torch.jit.unused
    @eager
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Add the batch, and return the value on that batch alone: NaN, with no warning, where it has none."""
        with self._undone_on_error():
            batches: list[Batch] = []
            self._forwarded = batches
            if len(self._defaults) == 1 and is_ours(type(self).compute):
                self.update(*args, **kwargs)
                self._forward_cache = self._forwarded_value(batches)
            else:
                self._forward_cache = self._forward_of_subclass(batches, args, kwargs)
            self._forwarded = None
            return self._forward_cache

    def _forward_of_subclass(self, batches: list[Batch], args: Any, kwargs: Any) -> Any:
        """torchmetrics' own `forward`, run on copies of the states so that an error loses nothing."""
        with self._samples_set_aside(), _histories_kept(self):
            self._set_states(self._copy_state_dict())
            value = super().forward(*args, **kwargs)
        for batch in batches:
            self._append(batch)
        return value

    def _forwarded_batch(self, batches: list[Batch]) -> Batch:
        batch = join_batches(batches)
        if self.dist_sync_on_step and self.distributed_available_fn():
            return gather(Rows.of(batch), self._task, self._device, self.process_group, self.dist_sync_fn)
        return batch

    def _forwarded_value(self, batches: list[Batch]) -> Any:
        batch = self._forwarded_batch(batches)
        try:
            return self._batch_value(self._evaluate_quietly(batch), batch)
        except BadValuesError:
            return self._batch_value(None, batch)

    # compute

    def _wrap_compute(self, compute: Callable[..., Any]) -> Callable[..., Any]:
        """torchmetrics' wrapper would stay synced after an error, and cache for `compute` alone."""

        @wraps(compute)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            with self._lock:
                is_local = self._forwarded is not None and not self.dist_sync_on_step
                if len(self._defaults) == 1 or self._is_synced or is_local:
                    return compute(*args, **kwargs)
                # Its own states come back even in one process, as `compute` may assign to them.
                with self._replaced(self._added_states() | copied_to(self._synced().added_states, self.device)):
                    return compute(*args, **kwargs)

        return eager(wrapped)

    def _all_samples(self) -> Evaluation:
        """The evaluation of every rank's samples; inside `forward`, of the batch's."""
        with self._lock:
            if self._forwarded is not None:
                try:
                    return self._task.evaluate(self._forwarded_batch(self._forwarded))
                except BadValuesError:
                    return self._task.evaluate(Batch({}))
            synced = self._synced()
            if synced.evaluation is None:
                synced.evaluation = self._task.evaluate(self._batch_of(synced))
            return synced.evaluation

    def _plot(self, val: Any = None, ax: Any = None) -> Any:
        require_matplotlib()
        return super()._plot(val, ax)


@contextmanager
def _histories_kept(parent: Metric) -> Iterator[None]:
    """Let the metrics inside `parent` see one batch alone. Its `reset`, which `forward` calls, would empty them."""
    inner = [module for module in parent.modules() if isinstance(module, Metric) and module is not parent]
    histories = [(metric, metric._copy_state_dict(), metric.update_count) for metric in inner]
    for metric in inner:
        metric.reset()
        metric._to_sync = parent.dist_sync_on_step
    try:
        yield
    except BaseException:
        for metric in inner:
            metric.reset()
        raise
    finally:
        for metric, states, updates in histories:
            metric._update_count += updates
            if updates:
                metric._reduce_states(states)
            metric._to_sync, metric._computed = metric.sync_on_compute, None


def _in_context(compute: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One of torchfair's own `compute` methods, which a subclass reaches by `super()`.

    Inside `forward` it gives the batch's value, quietly. Bad values that must not end a `fit` give NaN.
    """

    @wraps(compute)
    def wrapped(metric: SampleMetric) -> Any:
        with metric._lock:
            if metric._forwarded is not None:
                return metric._forwarded_value(metric._forwarded)
            try:
                return compute(metric)
            except BadValuesError as error:
                if not isinstance(error, job.current.forgiven):
                    raise
                rank_zero_warn(f"{type(metric).__name__} is NaN, so that training can go on. {error}", FairnessWarning)
                return metric._batch_value(None, metric._state.batch())

    return wrapped
