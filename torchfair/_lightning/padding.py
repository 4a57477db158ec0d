"""The hooks through which a running Trainer tells metrics about its samplers and its stage.

Every Trainer loads this module through an entry point, also in jobs that use no torchfair metric. So it imports
little, and does nothing until one of our metrics is made. Lightning would put a callback from an entry point into the
user's own list, and into the Trainer's pickle. These hooks join a Trainer only while it runs.
"""

import itertools
import sys
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

from torchfair._errors import BadValuesError, UnsettledError
from torchfair._lightning.logged import LoaderWatch, let_logged_members_lead
from torchfair._lightning.sampling import Epoch, read_epoch
from torchfair._lightning.trainer import running_hook, wrap_runs
from torchfair._state import run
from torchfair._state.run import Sampling

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
_BATCH_HOOKS = frozenset(
    [
        "training_step",
        "validation_step",
        "test_step",
        "on_train_batch_end",
        "on_validation_batch_end",
        "on_test_batch_end",
    ]
)
_EPOCH_NUMBERS = itertools.count()


class PaddingHooks:
    """It comes before all other callbacks."""

    def __init__(self) -> None:
        # Both are by `trainer.training`, since validation may interrupt a training epoch.
        self._epoch_numbers: dict[bool, int] = {}
        self._epochs: dict[bool, Epoch] = {}
        self._batch = 0, 0
        self._loader_watch = LoaderWatch()

    def _start_epoch(self, trainer: Any) -> None:
        self._epochs.pop(trainer.training, None)
        if trainer.world_size > 1:
            self._epoch_numbers[trainer.training] = next(_EPOCH_NUMBERS)
            run.current.sampling = partial(self._sampling, trainer)

    def _start_batch(self, trainer: Any, batch_idx: int, dataloader_idx: int = 0) -> None:
        if trainer.world_size == 1:
            return
        if trainer.training not in self._epoch_numbers:  # an epoch that is resumed has no start
            self._start_epoch(trainer)
        if trainer.training not in self._epochs:
            self._epochs[trainer.training] = _epoch(trainer, self._epoch_numbers[trainer.training], batch_idx == 0)
        self._batch = dataloader_idx, batch_idx

    def _sampling(self, trainer: Any) -> Sampling | None:
        if trainer.training not in self._epoch_numbers:
            return None
        epoch = self._epochs.get(trainer.training)
        if epoch is None:  # no batch has started
            return _epoch(trainer, self._epoch_numbers[trainer.training], True).outside_steps
        if running_hook(trainer) in _BATCH_HOOKS:
            return epoch.at_batch(*self._batch)
        return epoch.outside_steps

    def on_sanity_check_start(self, trainer: Any, pl_module: Any) -> None:
        run.current.forgiven = (UnsettledError,)  # a mistake in the data is best found before any training

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        run.current.forgiven = (BadValuesError,)

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._start_epoch(trainer)
        let_logged_members_lead(trainer, pl_module)

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int) -> None:
        self._start_batch(trainer, batch_idx)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        let_logged_members_lead(trainer, pl_module)

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        self._start_epoch(trainer)
        self._loader_watch = LoaderWatch()

    def on_validation_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        self._start_batch(trainer, batch_idx, dataloader_idx)

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        self._loader_watch.check(trainer, dataloader_idx)

    on_validation_end = on_test_end = on_train_end
    on_test_start = on_validation_start
    on_test_batch_start = on_validation_batch_start
    on_test_batch_end = on_validation_batch_end


def _epoch(trainer: Any, number: int, from_start: bool) -> Epoch:
    try:
        return read_epoch(trainer, number, from_start)
    except Exception:  # an odd loader must not end the run; the rows themselves can still show a repeat
        return Epoch([None], None)


def watch_trainers() -> None:
    """From now on, give the hooks to each run of a Trainer, in whichever Lightning packages are imported."""
    for package in _PACKAGES:
        if hasattr(sys.modules.get(package), "Trainer"):
            _watch(package)


@cache
def _watch(package: str) -> None:
    wrap_runs(sys.modules[package].Trainer, partial(_with_hooks, package))


def _with_hooks(package: str, run_stage: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @wraps(run_stage)
    def wrapped(trainer: Any) -> Any:
        hooks = _hooks(package)
        trainer.callbacks = [hooks, *trainer.callbacks]
        try:
            with run.current.in_trainer(trainer.world_size):
                return run_stage(trainer)
        finally:
            trainer.callbacks = [callback for callback in trainer.callbacks if callback is not hooks]

    return wrapped


def _hooks(package: str) -> Any:
    return _hooks_class(package)()


@cache
def _hooks_class(package: str) -> type:
    """Each Lightning package wants its own `Callback` as a base."""
    bases = PaddingHooks, sys.modules[package].Callback
    return type("SamplerPadding", bases, {"__reduce__": lambda self: (_hooks, (package,))})


def for_lightning() -> list[Any]:
    """The entry point, for a metric that was made before Lightning was imported. It adds no callback."""
    if "torchfair._metrics.base" in sys.modules:
        watch_trainers()
    return []


for_pytorch_lightning = for_lightning
