"""The primitives whose best form differs between a CPU and an accelerator. The logic above them is written once."""

import math
from collections.abc import Callable
from typing import final

import numpy as np
import torch
from torch import Tensor

IN_CACHE = 2**18
_LOOKUP_RANGE = 2**14


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def move(values: Tensor, device: torch.device) -> Tensor:
    """`values` on `device`, without waiting when they come from the host."""
    dtype = widest_float(device) if values.dtype is torch.float64 else values.dtype
    # The caller may refill pinned memory while an asynchronous copy still reads it, so copy from a pageable clone.
    if values.is_cpu and device.type == "cuda":
        return values.clone().to(device, dtype, non_blocking=True)
    return values.to(device, dtype)


def row_writer(buffer: Tensor) -> Callable[[slice, Tensor], None]:
    """A function that copies a tensor into rows of `buffer`. On the CPU, NumPy does it in a quarter of the time."""
    if not buffer.is_cpu:
        return buffer.__setitem__
    write = buffer.numpy().__setitem__
    return lambda rows, values: write(rows, values.numpy())


def bucketize(values: Tensor, edges: Tensor) -> Tensor:
    """`torch.bucketize` of a vector. A binary search mispredicts its branches, so the CPU compares with each edge."""
    if not values.is_cpu or len(edges) > 32:
        return torch.bucketize(values.contiguous(), edges)

    def of_piece(piece: Tensor) -> Tensor:
        above = (piece.numpy() <= edges.numpy()[:, None]).view(np.uint8).sum(0, dtype=np.uint8)
        return torch.from_numpy((len(edges) - above).astype(np.int64))

    return in_pieces(of_piece, values)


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
            # Filled in on an accelerator, because a copy from the host would wait for it.
            filled = (torch.full((), edge, dtype=values.dtype, device=device) for edge in self._edges.tolist())
            self._on_device[device] = torch.from_numpy(self._edges) if values.is_cpu else torch.stack(list(filled))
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


def in_pieces(function: Callable[..., Tensor], *columns: Tensor) -> Tensor:
    """An elementwise function of vectors. On the CPU it runs on pieces, so that its temporaries stay in the cache."""
    if not columns[0].is_cpu or len(columns[0]) <= IN_CACHE:
        return function(*columns)
    result = empty(columns[0].shape, function(*(column[:1] for column in columns)).dtype, columns[0].device)
    for out, *pieces in zip(*(column.split(IN_CACHE // 2) for column in (result, *columns)), strict=True):
        out.copy_(function(*pieces))
    return result


def known_within(values: Tensor, low: float, high: float) -> bool:
    """Whether all values are in [low, high]. False on an accelerator, where finding out would wait for it."""
    if not values.is_cpu or not values.numel():
        return not values.numel()
    smallest, largest = values.aminmax()
    return low <= smallest.item() and largest.item() <= high


def group_sums(codes: Tensor, size: int, values: Tensor | None = None) -> Tensor:
    """The sum of `values` (default 1) for each code in [0, size): the same bits in any order of the rows."""
    if values is None:
        return torch.bincount(codes, minlength=size)
    totals = values.new_zeros(size)
    if not values.is_floating_point() or not len(values):
        return totals.index_add_(0, codes, values)
    # Values on a grid coarse enough that no partial sum rounds add up exactly. Further passes sum what was cut off.
    headroom, largest = len(values).bit_length() + 1, _largest_size(values)
    if not largest < 2.0**960:  # infinity, NaN, or too near to either for the grid
        return _sums_in_any_order(codes, size, values)
    negligible = min(largest, 1.0) * 2.0**-48
    while largest > negligible:
        shift = math.ldexp(1.5, math.frexp(largest)[1] + headroom)
        rounded = (values + shift).sub_(shift)
        totals = totals + _sums_in_any_order(codes, size, rounded)
        values = rounded.neg_().add_(values)
        largest = _largest_size(values)
    return totals


def _largest_size(values: Tensor) -> float:
    low, high = values.aminmax()
    return max(-low.item(), high.item())


def _sums_in_any_order(codes: Tensor, size: int, values: Tensor) -> Tensor:
    return torch.bincount(codes, values, size) if values.is_cpu else values.new_zeros(size).index_add_(0, codes, values)


def true_positions(mask: Tensor) -> Tensor:
    return torch.from_numpy(np.flatnonzero(mask.numpy())) if mask.is_cpu else mask.nonzero()[:, 0]
