"""The primitives whose best form differs between a CPU and an accelerator. The logic above them is written once."""

import math
from collections.abc import Callable
from typing import final

import numpy as np
import torch
from torch import Tensor

# Neighbouring threads add to different copies of a histogram, so their atomics do not queue on a few bins.
_HISTOGRAM_COPIES = 256
_IN_CACHE = 2**18
_RUN_SAMPLING = 1021  # a prime, so that it does not keep step with the rows of a volume
_LOOKUP_RANGE = 2**14
_LONG_ROW = 2**15  # from here on, a call for each row costs less than it saves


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
        if values.is_cpu and not values.is_floating_point() and known_within(values, *self._range):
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


def voxels_per_pass(mask: Tensor) -> int:
    """How many voxels to count at once: what a CPU's cache holds, or enough to hide a GPU's launch cost."""
    if not mask.is_cpu:
        return 2**24
    return _IN_CACHE if mask.is_floating_point() else 8 * _IN_CACHE  # integers are narrowed to a byte first


def empty(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """`torch.empty`. NumPy asks for huge pages, which makes a large CPU tensor several times quicker to fill."""
    if device.type != "cpu" or math.prod(shape) < _IN_CACHE:
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.from_numpy(np.empty(math.prod(shape) * dtype.itemsize, np.uint8)).view(dtype).view(shape)


def in_pieces(function: Callable[..., Tensor], *columns: Tensor) -> Tensor:
    """An elementwise function of vectors. On the CPU it runs on pieces, so that its temporaries stay in the cache."""
    if not columns[0].is_cpu or len(columns[0]) <= _IN_CACHE:
        return function(*columns)
    result = empty(columns[0].shape, function(*(column[:1] for column in columns)).dtype, columns[0].device)
    for out, *pieces in zip(*(column.split(_IN_CACHE // 2) for column in (result, *columns)), strict=True):
        out.copy_(function(*pieces))
    return result


def narrowed(labels: Tensor, last: int, dtype: torch.dtype) -> Tensor | None:
    """Integers as `dtype` if they are known to be in [0, last]. The CPU converts each piece from its cache."""
    if not labels.is_cpu or labels.is_floating_point():
        return None
    result = torch.empty(labels.numel(), dtype=dtype, device=labels.device)
    for out, piece in zip(result.split(_IN_CACHE), labels.reshape(-1).split(_IN_CACHE), strict=True):
        if not known_within(piece, 0, last):
            return None
        out.copy_(piece)
    return result.view(labels.shape)


def known_within(values: Tensor, low: float, high: float) -> bool:
    """Whether all values are in [low, high]. False on an accelerator, where finding out would wait for it."""
    if not values.is_cpu or not values.numel():
        return not values.numel()
    smallest, largest = values.aminmax()
    return low <= smallest.item() and largest.item() <= high


def count_true(mask: Tensor) -> Tensor:
    """(B, V) bool -> (B,) int64."""
    if mask.is_cpu and mask.shape[1] >= _LONG_ROW // 8:
        return torch.from_numpy(np.array([np.count_nonzero(row) for row in mask.numpy()], dtype=np.int64))
    return mask.sum(1)


def histograms(index: Tensor, size: int) -> Tensor:
    """(B, V) integers in [0, size) -> (B, size) counts."""
    return (_histograms_by_bincount if index.is_cpu else _histograms_by_scatter)(index, size)


def _histograms_by_bincount(index: Tensor, size: int) -> Tensor:
    rows, voxels = index.shape
    if voxels >= _LONG_ROW:
        return torch.from_numpy(np.stack([_histogram(row, size) for row in index.contiguous().numpy()]))
    index = index + torch.arange(0, rows * size, size, dtype=torch.int32, device=index.device)[:, None]
    return torch.bincount(index.reshape(-1), minlength=rows * size).view(rows, size)


def _histogram(index: np.ndarray, size: int) -> np.ndarray:
    sampled = index[1::_RUN_SAMPLING] != index[:-1:_RUN_SAMPLING]
    if np.count_nonzero(sampled) < len(sampled) // 16:  # real masks are long runs, which count as one entry each
        ends = np.append(np.flatnonzero(index[1:] != index[:-1]), len(index) - 1)
        return np.bincount(index[ends], np.diff(ends, prepend=-1), size).astype(np.int64)
    if index.dtype != np.uint8 or size > 32 or len(index) % 2:
        return torch.bincount(torch.from_numpy(index), minlength=size).numpy()
    pairs = torch.bincount(torch.from_numpy(index.view(np.int16)), minlength=256 * size).numpy()  # two voxels at a time
    table = pairs.reshape(size, 256)[:, :size]
    return table.sum(0) + table.sum(1)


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
