"""What a Trainer's loaders say about the samples that their samplers repeat."""

import itertools
from functools import cached_property
from typing import Any, final

from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, default_collate, default_convert

from torchfair._lightning.trainer import (
    batch_limit,
    draws_own_batches,
    ordered_samplers,
    running_hook,
    running_loaders,
    takes_turns,
)
from torchfair._state.job import PassNumber, Sampling

_SEVERAL_LOADERS = -1
_EPOCH_NUMBERS = itertools.count()
_BATCH_HOOKS = {
    *("training_step", "validation_step", "test_step"),
    *("on_train_batch_end", "on_validation_batch_end", "on_test_batch_end"),
}


@final
class Epoch:
    """A training, validation or test epoch on this rank."""

    def __init__(self, trainer: Any) -> None:
        self._trainer, self._number = trainer, next(_EPOCH_NUMBERS)
        self.loader, self.batch = 0, 0  # the latest that was started

    def sampling(self) -> Sampling | None:
        """Of the rows that a metric is given now. Away from a step, they may be any loader's."""
        try:
            samplings = self._of_each_loader
        except Exception:  # an odd loader must not end the run; the rows themselves can still show a repeat
            return None
        if self._counts_each_loader and running_hook(self._trainer) in _BATCH_HOOKS:
            sampling = samplings[self.loader]
            return sampling and sampling.at_batch(self.batch)
        return _together(samplings, (self._number, _SEVERAL_LOADERS))

    @cached_property
    def _counts_each_loader(self) -> bool:
        """Whether the hooks' numbers say which batch of which loader a step has. Training counts across its loaders."""
        if self._trainer.training and len(running_loaders(self._trainer)) > 1:
            return False
        return takes_turns(self._trainer) and not draws_own_batches(self._trainer)

    @cached_property
    def _of_each_loader(self) -> list[Sampling | None]:
        samplings = []
        for index, loader in enumerate(running_loaders(self._trainer)):
            batches = batch_limit(self._trainer, index) if self._counts_each_loader else None
            samplings.append(sampling_of(loader, (self._number, index), batches, not self._trainer.training))
        return samplings


def _together(samplings: list[Sampling | None], pass_number: PassNumber) -> Sampling | None:
    known = [sampling for sampling in samplings if sampling is not None]
    if len(known) < len(samplings) or len({sampling.padded for sampling in known}) != 1:
        return None
    if len(known) == 1:
        return known[0]._replace(pass_number=pass_number, batches_in_order=False)
    return Sampling(pass_number, known[0].padded)


def sampling_of(loader: Any, pass_number: PassNumber, batches: float | None, repeatable: bool) -> Sampling | None:
    """None without a `DistributedSampler`. `batches` is how many are run, where batch numbers count this loader's."""
    batch_sampler = getattr(loader, "batch_sampler", None)
    direct: Any = getattr(loader, "sampler", None)
    if batch_sampler is not None:
        direct = getattr(batch_sampler, "sampler", None)
    sampler: Any = _distributed_sampler([direct, batch_sampler, getattr(loader, "sampler", None)])
    if sampler is None:
        return None
    samples, batch_size = len(sampler.dataset), getattr(batch_sampler, "batch_size", None) or 1
    padded = len(sampler) > len(range(sampler.rank, samples, sampler.num_replicas))
    in_order = False
    if batches is not None and sampler is direct and _keeps_order(loader, sampler):
        in_order, padded = True, padded and batches * batch_size >= len(sampler)
    plain = getattr(loader, "collate_fn", None) in (default_collate, default_convert)
    return Sampling(
        pass_number, padded, samples, sampler.num_replicas, sampler.rank, batch_size, in_order, plain, repeatable
    )


def _keeps_order(loader: Any, sampler: Any) -> bool:
    """Whether the loader's last batch is the one with the repeat, and its first the one with the twin."""
    if not isinstance(loader, DataLoader) or (loader.num_workers and not getattr(loader, "in_order", True)):
        return False
    if loader.batch_sampler is not None and type(loader.batch_sampler).__iter__ is not BatchSampler.__iter__:
        return False
    return any(type(sampler).__iter__ is known.__iter__ for known in ordered_samplers())


def _distributed_sampler(samplers: list[Any]) -> Any:
    """The first of `samplers` that is distributed, or else one that they wrap."""
    wrapped = [inner for sampler in samplers for inner in getattr(sampler, "__dict__", {}).values()]
    return next((sampler for sampler in (*samplers, *wrapped) if isinstance(sampler, DistributedSampler)), None)
