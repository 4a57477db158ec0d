"""The hooks that tell metrics which batch holds a sample that `DistributedSampler` repeated.

An entry point adds them to every Trainer, also in jobs that use no torchfair metric. So they do nothing on one
device, touch nothing but torchfair's own state, and never raise.
"""

import importlib
from functools import cache
from typing import Any

from torchfair._lightning.trainer import ordered_samplers, running_loaders, takes_turns
from torchfair._state import padding


class PaddingHooks:
    """Having these twice in one Trainer is harmless: the later one decides."""

    def __init__(self) -> None:
        self._passes: dict[tuple[bool, int], padding.PaddedPass | None] = {}

    def _start_batch(self, trainer: Any, batch_idx: int, dataloader_idx: int = 0) -> None:
        if trainer.world_size == 1:
            return
        key = trainer.training, dataloader_idx
        if key not in self._passes:
            self._passes[key] = _find_pass(trainer, dataloader_idx, from_start=batch_idx == 0)
        running = self._passes[key]
        padding.current[:] = [] if running is None else [running]
        if running is not None:
            running.start_batch(batch_idx)

    def _end_batches(self, training: bool) -> None:
        """An update from here on is not one row for each sample of a batch, but may still hold a repeat."""
        reached = [run for (kind, _), run in self._passes.items() if kind == training and run and run.reached]
        padding.current[:] = reached[:1]
        for run in reached:
            run.batch = None

    def _forget(self, training: bool) -> None:
        self._passes = {key: run for key, run in self._passes.items() if key[0] != training}
        padding.current.clear()

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._forget(training=True)

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int) -> None:
        self._start_batch(trainer, batch_idx)

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._end_batches(training=True)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._forget(training=True)

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        self._forget(training=False)

    def on_validation_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        self._start_batch(trainer, batch_idx, dataloader_idx)

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._end_batches(training=False)

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        self._forget(training=False)

    on_test_start = on_validation_start
    on_test_batch_start = on_validation_batch_start
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._passes = {}
        padding.current.clear()


def _find_pass(trainer: Any, dataloader_idx: int, from_start: bool) -> padding.PaddedPass | None:
    try:
        loaders, alone = running_loaders(trainer), takes_turns(trainer)
        # Training counts batches across all its loaders, and a resumed epoch restarts its loader but not the count.
        in_step = from_start and alone and not (trainer.training and len(loaders) > 1)
        candidates = [loaders[dataloader_idx]] if in_step or (alone and not trainer.training) else loaders
        return next(
            filter(None, (padding.padded_pass(loader, in_step, ordered_samplers()) for loader in candidates)), None
        )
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
