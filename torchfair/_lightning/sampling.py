"""What a Trainer's loaders say about the samples that their samplers repeat."""

from typing import Any, NamedTuple

from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, default_collate, default_convert

from torchfair._lightning.trainer import batch_limit, draws_own_batches, ordered_samplers, running_loaders, takes_turns
from torchfair._state.run import PassNumber, Sampling

_SEVERAL_LOADERS = -1


class Epoch(NamedTuple):
    """A training, validation or test epoch on this rank."""

    loaders: list[Sampling | None]  # for each `dataloader_idx`, as it is at the loader's end
    outside_steps: Sampling | None  # for rows that some other hook passes on, which may be any loader's

    def at_batch(self, loader: int, batch: int) -> Sampling | None:
        sampling = self.loaders[min(loader, len(self.loaders) - 1)]
        if sampling is None or not sampling.batches_in_order:
            return sampling
        is_last = (batch + 1) * sampling.batch_size * sampling.shares >= sampling.samples
        return sampling._replace(padded=sampling.padded and is_last)


def read_epoch(trainer: Any, number: int, from_start: bool) -> Epoch:
    """`from_start` is False for a resumed epoch, which restarts its loader but not the count of batches."""
    loaders = running_loaders(trainer)
    # Training counts batches across all its loaders.
    apart = takes_turns(trainer) and not draws_own_batches(trainer) and not (trainer.training and len(loaders) > 1)
    samplings = []
    for index, loader in enumerate(loaders):
        batches = None
        if apart and from_start:
            batches = batch_limit(trainer, index)
        samplings.append(sampling_of(loader, (number, index), batches, repeatable=not trainer.training))
    together = _together(samplings, (number, _SEVERAL_LOADERS))
    if apart:
        return Epoch(samplings, together)
    return Epoch([together], together)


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
