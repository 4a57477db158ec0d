"""The primitives whose best form differs between a CPU and an accelerator. The logic above them is written once."""

import math

import numpy as np
import torch
from torch import Tensor

IN_CACHE = 2**18
_FEW_EDGES, _FEW_CODES, _ROWS_AT_ONCE = 64, 2**10, 2**15


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def widened(values: Tensor) -> Tensor:
    """Half precision as float32, which NumPy can read and which holds any threshold."""
    if values.is_floating_point() and values.itemsize < 4:
        return values.float()
    return values


def move(values: Tensor, device: torch.device) -> Tensor:
    """`values` on `device`, without waiting when they come from the host."""
    if values.device == device:
        return values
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


def bucketize(values: Tensor, edges: Tensor) -> Tensor:
    """`torch.bucketize` of a vector. A binary search mispredicts its branches, so the CPU looks small codes up, and
    compares other values with each edge."""
    if not values.is_cpu or not len(values) or len(edges) > _FEW_EDGES:
        return torch.bucketize(values, edges)
    numbers = values.numpy()
    if numbers.dtype == np.int64 and (highest := numbers.view(np.uint64).max()) < _FEW_CODES:  # and none is negative
        return torch.from_numpy(edges.numpy().searchsorted(np.arange(int(highest) + 1)).take(numbers))
    slots, upper_ends = np.empty(len(values), np.int64), edges.numpy()[:, None]
    for start in range(0, len(values), _ROWS_AT_ONCE):  # so that the comparisons stay in the cache
        rows = slice(start, start + _ROWS_AT_ONCE)
        above = (numbers[rows] <= upper_ends).view(np.uint8).sum(0, dtype=np.uint8)
        slots[rows] = len(edges) - above
    return torch.from_numpy(slots)


def empty(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """`torch.empty`. NumPy asks for huge pages, which makes a large CPU tensor several times quicker to fill."""
    if device.type != "cpu" or math.prod(shape) < IN_CACHE:
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.from_numpy(np.empty(math.prod(shape) * dtype.itemsize, np.uint8)).view(dtype).view(shape)


def matches(values: Tensor, value: float) -> Tensor:
    """`values == value`, where NaN equals NaN and a narrow integer dtype does not wrap `value` around."""
    if value != value:
        return values.isnan()
    if not values.is_floating_point() and values.dtype is not torch.bool:
        limits = torch.iinfo(values.dtype)
        if not limits.min <= value <= limits.max:
            return torch.zeros_like(values, dtype=torch.bool)
    return values == value
