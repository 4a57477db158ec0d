"""The primitives whose best form differs between a CPU and an accelerator. The logic above them is written once."""

import math
from collections.abc import Callable
from typing import final

import numpy as np
import torch
from torch import Tensor

# Neighbouring threads add to different copies of a histogram, so their atomics do not queue on a few bins.
_HISTOGRAM_COPIES = 256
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


@final
class Edges:
    """`torch.bucketize` with fixed edges."""

    def __init__(self, edges: np.ndarray) -> None:
        self._edges = edges
        self._on_device: dict[torch.device, Tensor] = {}
        near = edges[np.abs(edges) < _LOOKUP_RANGE]
        self._range = (int(near.min()), int(near.max()) + 1) if edges.dtype.kind == "i" and len(near) else (0, 0)
        self._lookup = edges.searchsorted(np.arange(self._range[0], self._range[1] + 1))

    def slots(self, values: Tensor) -> Tensor:
        # A binary search mispredicts its branches, so the CPU compares with every edge, or looks the slot up.
        if values.is_cpu and values.is_floating_point() and len(self._edges) <= 32:
            above = (values.numpy() <= self._edges[:, None]).view(np.uint8).sum(0, dtype=np.uint8)
            return torch.from_numpy((len(self._edges) - above).astype(np.int64))
        if not values.is_floating_point() and known_within(values, *self._range):
            return torch.from_numpy(self._lookup.take(values.numpy() - self._range[0]))
        return torch.bucketize(values, self.like(values))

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


def voxels_per_pass(device: torch.device) -> int:
    """How many voxels to count at once: what a CPU's cache holds, or enough to hide a GPU's launch cost."""
    return 2**18 if device.type == "cpu" else 2**24


def known_within(values: Tensor, low: float, high: float) -> bool:
    """Whether all values are in [low, high]. False on an accelerator, where finding out would wait for it."""
    if not values.is_cpu or not values.numel():
        return not values.numel()
    smallest, largest = values.aminmax()
    return low <= smallest.item() and largest.item() <= high


def count_true(mask: Tensor) -> Tensor:
    """(B, V) bool -> (B,) int64."""
    if mask.is_cpu and mask.shape[1] >= 2**12:
        return torch.from_numpy(np.array([np.count_nonzero(row) for row in mask.numpy()], dtype=np.int64))
    return mask.sum(1)


def histograms(index: Tensor, size: int) -> Tensor:
    """(B, V) integers in [0, size) -> (B, size) counts."""
    return (_histograms_by_bincount if index.is_cpu else _histograms_by_scatter)(index, size)


def _histograms_by_bincount(index: Tensor, size: int) -> Tensor:
    rows = len(index)
    if rows > 1:
        index = index + torch.arange(0, rows * size, size, dtype=torch.int32, device=index.device)[:, None]
    return torch.bincount(index.reshape(-1), minlength=rows * size).view(rows, size)


def _histograms_by_scatter(index: Tensor, size: int) -> Tensor:
    rows, voxels = index.shape
    copies = max(1, min(_HISTOGRAM_COPIES, voxels // size))
    spare = -voxels % copies
    padded = torch.nn.functional.pad(index, (0, spare)) if spare else index
    spread = padded.long().reshape(rows, -1, copies)
    table = torch.zeros(rows, size, copies, dtype=torch.int32, device=index.device)
    counts = table.scatter_add_(1, spread, table.new_ones(()).expand_as(spread)).sum(2)
    counts[:, 0] -= spare
    return counts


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
