"""The hooks that tell metrics which batch holds a sample that `DistributedSampler` repeated.

An entry point adds them to every Trainer, also in jobs that use no torchfair metric. So they do nothing on one
device, touch nothing but torchfair's own state, and never raise.
"""

import importlib
import math
from functools import cache, partial
from typing import Any

from torchfair._lightning.trainer import (
    batch_limit,
    draws_own_batches,
    ordered_samplers,
    running_hook,
    running_loaders,
    takes_turns,
)
from torchfair._state import padding
from torchfair._table.table import Table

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


class PaddingHooks:
    """Having these twice in one Trainer is harmless: the later one decides."""

    def __init__(self) -> None:
        self._passes: dict[tuple[bool, int], padding.PaddedPass | None] = {}

    def _start_batch(self, trainer: Any, batch_idx: int, dataloader_idx: int = 0) -> None:
        if trainer.world_size == 1:
            return
        if trainer.training:
            self._forget(training=False)
        key = trainer.training, dataloader_idx
        if key not in self._passes:
            self._passes[key] = _find_pass(trainer, dataloader_idx, from_start=batch_idx == 0)
        running = self._passes[key]
        if running is not None:
            running.batch = batch_idx
        padding.current[:] = [partial(_trim, trainer, running)] if any(self._passes.values()) else []

    def _forget(self, training: bool) -> None:
        self._passes = {key: run for key, run in self._passes.items() if key[0] != training}
        if not any(self._passes.values()):
            padding.current.clear()

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._forget(training=True)

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int) -> None:
        self._start_batch(trainer, batch_idx)

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        self._forget(training=False)

    def on_validation_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        self._start_batch(trainer, batch_idx, dataloader_idx)

    on_test_start = on_validation_start
    on_test_batch_start = on_validation_batch_start

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        self._passes = {}
        padding.current.clear()

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self.teardown(trainer, pl_module, "")


def _trim(trainer: Any, running: padding.PaddedPass | None, table: Table, owner: int) -> Table:
    # In any other hook the rows are not one batch's, but may still hold a repeat.
    if running_hook(trainer) not in _BATCH_HOOKS:
        return padding.flagged(table)
    return table if running is None else running.trim(table, owner)


def _find_pass(trainer: Any, dataloader_idx: int, from_start: bool) -> padding.PaddedPass | None:
    try:
        loaders, samplers = running_loaders(trainer), ordered_samplers()
        # Training counts batches across all its loaders.
        if takes_turns(trainer) and not draws_own_batches(trainer) and not (trainer.training and len(loaders) > 1):
            # A resumed epoch restarts its loader, but not the count.
            return padding.padded_pass(
                loaders[dataloader_idx], batch_limit(trainer, dataloader_idx), from_start, samplers
            )
        return next(filter(None, (padding.padded_pass(loader, math.inf, False, samplers) for loader in loaders)), None)
    except Exception:  # someone else's job must not fail here; a torchfair metric warns that it could not trim
        return padding.PaddedPass(samples=0, batch_size=1, certain=False)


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
