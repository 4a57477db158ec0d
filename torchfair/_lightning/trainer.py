"""What torchfair needs to know about a Trainer. No other module touches Lightning's private names."""

import sys
from collections.abc import Callable
from typing import Any

from torch.utils.data import DistributedSampler

_WRAPPER_MODULES = ("lightning.fabric.utilities.distributed", "lightning_fabric.utilities.distributed")


def wrap_runs(trainer_class: Any, wrap: Callable[[Any], Any]) -> None:
    """Wrap the loops of `fit`, `validate`, `test` and `predict`: after `setup`, and in each rank's own process."""
    trainer_class._run_stage = wrap(trainer_class._run_stage)


def running_loaders(trainer: Any) -> list[Any]:
    """The loaders of the loop that is running. `trainer.val_dataloaders` gives `fit`'s in a later `validate`."""
    return trainer._active_loop._combined_loader.flattened


def takes_turns(trainer: Any) -> bool:
    """Whether each batch comes from one loader, as opposed to one batch from each of several."""
    combined = trainer._active_loop._combined_loader
    return len(combined.flattened) == 1 or combined._mode == "sequential"


def batch_limit(trainer: Any, dataloader_idx: int) -> float:
    """How many batches of this loader the running loop takes."""
    limit = trainer._active_loop.max_batches
    if isinstance(limit, list):
        return limit[dataloader_idx]
    return limit


def draws_own_batches(trainer: Any) -> bool:
    """Whether the step takes `dataloader_iter`, in which case the hooks' batch numbers lag behind."""
    return type(trainer._active_loop._data_fetcher).__name__ == "_DataLoaderIterDataFetcher"


def running_hook(trainer: Any) -> str | None:
    """The name of the hook or step, of the module or of a callback, that is running."""
    return trainer.lightning_module._current_fx_name


def logging_step(trainer: Any) -> int:
    """The step under which Lightning logs an epoch's values."""
    return trainer.fit_loop.epoch_loop._batches_that_stepped


def results_by_loader(trainer: Any) -> list[dict[str, Any]]:
    """The dicts that `validate` and `test` will print and return. They can be had only until the epoch has ended."""
    return trainer._active_loop._logged_outputs


def logged_for_the_epoch(trainer: Any) -> list[Any]:
    """The running loop's records of the Metric objects given to `self.log`, with `value`, `meta` and `has_reset`."""
    return [result for result in (trainer._results or {}).values() if not result.is_tensor and result.meta.on_epoch]


def runs_in_child_processes(trainer: Any) -> bool:
    """Whether the process that called the Trainer only waits, as under ddp_spawn and ddp_fork."""
    return hasattr(trainer.strategy.launcher, "_start_method")


def ordered_samplers() -> tuple[Any, ...]:
    """The samplers that put a rank's repeated sample last."""
    wrappers = (sys.modules[name].DistributedSamplerWrapper for name in _WRAPPER_MODULES if name in sys.modules)
    return (DistributedSampler, *wrappers)
