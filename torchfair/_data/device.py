"""The primitives whose best form differs between a CPU and an accelerator. The logic above them is written once."""

import math
from collections.abc import Callable
from typing import final

import numpy as np
import torch
from torch import Tensor

IN_CACHE = 2**18
_LOOKUP_RANGE = 2**14
_FEW_EDGES, _PIECE = 64, 2**15


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def move(values: Tensor, device: torch.device) -> Tensor:
    """`values` on `device`, without waiting when they come from the host."""
    dtype = values.dtype
    if dtype is torch.float64:
        dtype = widest_float(device)
    if not values.is_cpu or device.type in ("cpu", "mps"):  # MPS may read the source after it is gone
        return values.to(device, dtype)
    # The caller may refill pinned memory while an asynchronous copy still reads it, so copy from a pageable clone.
    return values.clone().to(device, dtype, non_blocking=True)


def dense_copy(values: Tensor) -> Tensor:
    """A copy with no gaps. `clone()` and `contiguous()` keep the stride of one sample, as in `probs[:1, 1]`."""
    return values.clone(memory_format=torch.contiguous_format)


def as_bytes(values: Tensor) -> Tensor:
    flat = values.reshape(-1)
    if flat.stride() != (1,):
        flat = dense_copy(flat)
    return flat.view(torch.uint8)


def row_writer(buffer: Tensor) -> Callable[[slice, Tensor], None]:
    """A function that copies a tensor into rows of `buffer`. On the CPU, NumPy does it in a quarter of the time."""
    if not buffer.is_cpu:
        return buffer.__setitem__
    write = buffer.numpy().__setitem__
    return lambda rows, values: write(rows, values.numpy())


def bucketize(values: Tensor, edges: Tensor) -> Tensor:
    """`torch.bucketize` of a vector. A binary search mispredicts its branches, so the CPU compares with each edge."""
    if not values.is_cpu or len(edges) > _FEW_EDGES:
        return torch.bucketize(values.contiguous(), edges)
    slots, numbers, upper_ends = np.empty(len(values), np.int64), values.numpy(), edges.numpy()[:, None]
    for start in range(0, len(values), _PIECE):  # so that the comparisons stay in the cache
        piece = slice(start, start + _PIECE)
        above = (numbers[piece] <= upper_ends).view(np.uint8).sum(0, dtype=np.uint8)
        slots[piece] = len(edges) - above
    return torch.from_numpy(slots)


@final
class Edges:
    """`bucketize` with fixed edges. The CPU looks small integers up."""

    def __init__(self, edges: np.ndarray) -> None:
        self._edges = edges
        self._on_device: dict[torch.device, Tensor] = {}
        near = edges[np.abs(edges) < _LOOKUP_RANGE]
        self._range = (int(near.min()), int(near.max()) + 1) if edges.dtype.kind == "i" and len(near) else (0, 0)
        self._lookup = edges.searchsorted(np.arange(self._range[0], self._range[1] + 1))

    def slots(self, values: Tensor) -> Tensor:
        if values.is_cpu and not values.is_floating_point() and known_within(values, *self._range):
            return torch.from_numpy(self._lookup.take(values.numpy() - self._range[0]))
        return bucketize(values, self.like(values))

    def like(self, values: Tensor) -> Tensor:
        """The edges, on the device of `values`."""
        device = values.device
        if device not in self._on_device:
            self._on_device[device] = move(torch.from_numpy(self._edges), device)
        return self._on_device[device]


def add_at(counts: Tensor, index: Tensor, amounts: Tensor | None) -> Tensor:
    """A copy of `counts` with `amounts` (default 1) added at `index`."""
    if amounts is None and index.is_cpu:
        return torch.bincount(index, minlength=len(counts)).add_(counts)
    return counts.index_add(0, index, torch.ones_like(index) if amounts is None else amounts)


def empty(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """`torch.empty`. NumPy asks for huge pages, which makes a large CPU tensor several times quicker to fill."""
    if device.type != "cpu" or math.prod(shape) < IN_CACHE:
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.from_numpy(np.empty(math.prod(shape) * dtype.itemsize, np.uint8)).view(dtype).view(shape)


def known_within(values: Tensor, low: float, high: float) -> bool:
    """Whether all values are in [low, high]. False on an accelerator, where finding out would wait for it."""
    if not values.is_cpu or not values.numel():
        return not values.numel()
    smallest, largest = values.aminmax()
    return low <= smallest.item() and largest.item() <= high


def matches(values: Tensor, value: float) -> Tensor:
    """`values == value`, where NaN equals NaN and a narrow integer dtype does not wrap `value` around."""
    if value != value:
        return values.isnan()
    if not values.is_floating_point() and values.dtype is not torch.bool:
        limits = torch.iinfo(values.dtype)
        if not limits.min <= value <= limits.max:
            return torch.zeros_like(values, dtype=torch.bool)
    return values == value
