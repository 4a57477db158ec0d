"""The hooks through which a Trainer tells metrics about its samplers and its stage.

An entry point adds them to every Trainer, also in jobs that use no torchfair metric. So they import little, touch
nothing but torchfair's own metrics, and raise only about one of those.
"""

import importlib
import itertools
from functools import cache, partial
from typing import Any

from torchfair._lightning.logged import LoaderWatch, let_logged_members_lead
from torchfair._lightning.sampling import Epoch, read_epoch
from torchfair._lightning.trainer import running_hook
from torchfair._state import run
from torchfair._state.run import Sampling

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
    """Having these twice in one Trainer is harmless: the later one decides."""

    def __init__(self) -> None:
        # Both are by `trainer.training`, since validation may interrupt a training epoch.
        self._epoch_numbers: dict[bool, int] = {}
        self._epochs: dict[bool, Epoch] = {}
        self._batch = 0, 0
        self._loader_watch = LoaderWatch()

    def _start_stage(self, trainer: Any) -> None:
        run.current.world_size = trainer.world_size
        run.current.forgiving = trainer.state.fn == "fit" and not trainer.sanity_checking

    def _start_epoch(self, trainer: Any) -> None:
        self._start_stage(trainer)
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
        if epoch is None:  # another callback's hook has come before ours
            return _epoch(trainer, self._epoch_numbers[trainer.training], True).outside_steps
        if running_hook(trainer) in _BATCH_HOOKS:
            return epoch.at_batch(*self._batch)
        return epoch.outside_steps

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        self._start_stage(trainer)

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

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        let_logged_members_lead(trainer, pl_module)

    on_test_start = on_validation_start
    on_test_batch_start = on_validation_batch_start
    on_test_batch_end = on_validation_batch_end
    on_test_end = on_validation_end

    def on_predict_start(self, trainer: Any, pl_module: Any) -> None:
        self._start_stage(trainer)

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        self._epoch_numbers, self._epochs = {}, {}
        run.current.clear()

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        PaddingHooks.teardown(self, trainer, pl_module, "")


def _epoch(trainer: Any, number: int, from_start: bool) -> Epoch:
    try:
        return read_epoch(trainer, number, from_start)
    except Exception:  # someone else's job must not fail here; the rows themselves can still show a repeat
        return Epoch([None], None)


def _callback(package: str) -> Any:
    return _callback_class(package)()


@cache
def _callback_class(package: str) -> type:
    """Each Lightning package wants its own `Callback` as a base, and the other may not have been imported."""
    base = importlib.import_module(package).Callback
    return type("SamplerPadding", (PaddingHooks, base), {"__reduce__": lambda self: (_callback, (package,))})


def for_lightning() -> Any:
    return _callback("lightning.pytorch")


def for_pytorch_lightning() -> Any:
    return _callback("pytorch_lightning")
