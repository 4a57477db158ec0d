"""The hooks through which a running Trainer tells metrics about its samplers and its stage.

Every Trainer loads this module through an entry point, also in jobs that use no torchfair metric. So it imports
little, and does nothing until one of our metrics is made. Lightning would put a callback from an entry point into the
user's own list, and into the Trainer's pickle. These hooks join a Trainer only while it runs.
"""

import sys
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

from torchfair._errors import BadValuesError, UnsettledError
from torchfair._lightning.logged import let_logged_members_lead, require_one_loader
from torchfair._lightning.sampling import Epoch
from torchfair._lightning.trainer import wrap_runs
from torchfair._state import job
from torchfair._state.job import Job, Sampling

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")


class PaddingHooks:
    """It comes before all other callbacks."""

    def __init__(self) -> None:
        self._epochs: dict[bool, Epoch] = {}  # by `trainer.training`, since validation may interrupt a training epoch
        self._logged: dict[int, tuple[int, int]] = {}

    def sampling(self, trainer: Any) -> Sampling | None:
        epoch = self._epochs.get(trainer.training)
        return None if epoch is None else epoch.sampling()

    def _start_epoch(self, trainer: Any) -> None:
        if trainer.world_size > 1:
            self._epochs[trainer.training] = Epoch(trainer)

    def on_sanity_check_start(self, trainer: Any, pl_module: Any) -> None:
        job.current.forgiven = (UnsettledError,)  # a mistake in the data is best found before any training

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        job.current.forgiven = (BadValuesError,)
        self._start_epoch(trainer)  # an epoch that is resumed has no start of its own

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._start_epoch(trainer)
        let_logged_members_lead(trainer, pl_module)

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        self._start_epoch(trainer)
        self._logged = {}

    def on_train_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if epoch := self._epochs.get(trainer.training):
            epoch.loader, epoch.batch = dataloader_idx, batch_idx

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        require_one_loader(trainer, dataloader_idx, self._logged)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        let_logged_members_lead(trainer, pl_module)

    on_test_start = on_validation_start
    on_validation_batch_start = on_test_batch_start = on_train_batch_start
    on_test_batch_end = on_validation_batch_end
    on_validation_end = on_test_end = on_train_end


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
        outer = job.current  # a hook of one Trainer may run another
        job.current = Job(trainer.world_size, partial(hooks.sampling, trainer))
        try:
            return run_stage(trainer)
        finally:
            job.current = outer
            trainer.callbacks = [callback for callback in trainer.callbacks if callback is not hooks]

    return wrapped


def _hooks(package: str) -> Any:
    """Each Lightning package wants its own `Callback` as a base."""
    bases = PaddingHooks, sys.modules[package].Callback
    return type("SamplerPadding", bases, {"__reduce__": lambda self: (_hooks, (package,))})()


def for_lightning() -> list[Any]:
    """The entry point, for a metric that was made before Lightning was imported. It adds no callback."""
    if "torchfair._metrics.base" in sys.modules:
        watch_trainers()
    return []


for_pytorch_lightning = for_lightning
