"""Telling one set of a model's weights from another, at a cost that does not grow with their size."""

from collections import defaultdict
from hashlib import blake2b
from itertools import chain

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy

_VALUES_OF_EACH = 64
_FLOATS = frozenset([torch.float16, torch.bfloat16, torch.float32, torch.float64])


def sample_weights(model: Module) -> list[Tensor]:
    """A copy of a few values of each parameter and buffer, for each device. It does not wait for any."""
    by_device = defaultdict(list)
    for tensor in filter(_is_readable, map(_own_part, chain(model.parameters(), model.buffers()))):
        # An odd step does not stay in one column of a matrix.
        by_device[tensor.device].append(tensor.flatten()[:: tensor.numel() // _VALUES_OF_EACH | 1])
    return list(map(torch.cat, by_device.values()))


def fingerprint(sample: list[Tensor]) -> str:
    values = b"".join(each.cpu().float().numpy().tobytes() for each in sample)
    return blake2b(values, digest_size=16).hexdigest()


def _own_part(tensor: Tensor) -> Tensor:
    if is_lazy(tensor):
        return tensor
    if hasattr(tensor, "to_local"):  # this rank's shard
        return tensor.to_local().detach()
    return tensor.detach()


def _is_readable(tensor: Tensor) -> bool:
    return type(tensor) is Tensor and tensor.dtype in _FLOATS and tensor.layout == torch.strided and not tensor.is_meta
