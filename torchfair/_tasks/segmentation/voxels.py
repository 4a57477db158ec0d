"""The primitives on voxels whose best form differs between a CPU and an accelerator.

An accelerator must not be waited for, and pays for each launch and each byte. A CPU may look at values to skip work,
and goes through NumPy where torch does not vectorise: float comparisons, `masked_fill` and `max` with indices.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfair._data.device import IN_CACHE, known_within
from torchfair._tasks.segmentation.figures import Figures

# Neighbouring threads add to different copies of a histogram, so their atomics do not queue on a few bins.
_HISTOGRAM_COPIES = 256
_DETERMINISTIC_PIECE = 2**24  # in deterministic mode CUDA sorts what it scatters, with about 40 bytes for each value
_BLOCK = 128  # this many marks add up in one byte
_RUN_SAMPLING = 1021  # a prime, so that it does not keep step with the rows of a volume
_LONG_ROW = 2**15  # from here on, a call for each row costs less than it saves
_LARGEST_TABLE = 2**16  # bins; these still fit in the cache
_BINS = {np.uint8: 2**8, np.int16: 2**15, np.int32: 2**31}  # how many each type can number
_HALVES = (torch.float16, torch.bfloat16)
_SAME_WIDTH = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

Marks = Tensor | list[Tensor]
"""Several boolean masks of one shape. An accelerator stacks them; a CPU lists them, and shares those that are equal."""


class Span(NamedTuple):
    """The lowest and the highest value of each sample."""

    low: Figures
    high: Figures


def voxels_per_pass(mask: Tensor) -> int:
    """How many voxels to count at once: what a CPU's cache holds, or enough to hide a GPU's launch cost."""
    if not mask.is_cpu:
        return 2**25
    return 8 * IN_CACHE  # as marks or labels of one byte


def _on_host(values: Tensor) -> np.ndarray:
    if values.dtype is torch.bool:  # NumPy would widen it to compare it with a number
        return values.numpy().view(np.uint8)
    if values.dtype in _HALVES:
        return values.float().numpy()
    return values.numpy()


def compare(values: Tensor, operator: Callable[[Any, Any], Any], other: Tensor | float) -> Tensor:
    """`operator(values, other)`. Libraries round a number differently, so `other` is exact or its last bit is moot."""
    if not values.is_cpu:
        return operator(values, other)
    if isinstance(other, Tensor):
        return torch.from_numpy(operator(_on_host(values), _on_host(other)))
    return torch.from_numpy(operator(_on_host(values), other))


def as_figures(values: Tensor) -> Figures:
    if not values.is_cpu:
        return values
    return _on_host(values)


def span(values: Tensor) -> Span:
    """Of (B, ...). Both ends are NaN where a value is."""
    if not values.is_cpu:
        return Span(*values.flatten(1).aminmax(dim=1))
    array = _on_host(values).reshape(values.shape[0], -1)
    if not np.count_nonzero(array[:, 0]):  # a mask starts with background, so one pass may find both ends
        high = _highest_or_negative(array)
        if not np.count_nonzero(np.signbit(high)):
            return Span(np.minimum(high, 0), high)
    step = max(_LONG_ROW, 8 * IN_CACHE // array.itemsize // len(array))
    parts = [array[:, start : start + step] for start in range(0, array.shape[1], step)]
    ends = np.array([(part.min(1), part.max(1)) for part in parts])  # the second pass finds its part in the cache
    if len(parts) == 1:
        return Span(*ends[0])
    return Span(ends[:, 0].min(0), ends[:, 1].max(0))


def lowest(values: Tensor) -> Figures:
    """Of each sample, for a few values that may be far apart."""
    if not values.is_cpu:
        return values.amin(tuple(range(1, values.ndim)))
    if values.dtype is torch.bool:
        return values.numpy().reshape(values.shape[0], -1).all(1)
    return _on_host(values).reshape(values.shape[0], -1).min(1)


def _highest_or_negative(array: np.ndarray) -> np.ndarray:
    """Along the last axis. Read as unsigned, numbers from 0 keep their order, and those with a sign come after them."""
    return array.view(f"u{array.itemsize}").max(-1).view(array.dtype)


def at_least(values: Tensor, cuts: Figures, bounds: Span) -> Marks:
    """`values >= cut` for (B, C, V) values within `bounds`, and each of (cuts, B)."""
    if not values.is_cpu:
        return values >= cuts[:, :, None, None]
    if not values.is_floating_point():
        cuts = np.ceil(cuts)
    found: dict[bytes, Tensor] = {}
    for cut in cuts:
        if cut.tobytes() not in found:
            found[cut.tobytes()] = _at_least_on_host(values, cut, bounds)
    return [found[cut.tobytes()] for cut in cuts]


def known_gap(values: Tensor, cuts: Figures, bounds: Span) -> Tensor | None:
    """The values above two cuts, if it is known that none lies between them."""
    if not values.is_cpu:
        return None
    first, second = at_least(values, cuts, bounds)
    if first is second or np.array_equal(first.numpy(), second.numpy()):
        return first
    return None


def _at_least_on_host(values: Tensor, cut: np.ndarray, bounds: Span) -> Tensor:
    if _all(cut <= bounds.low):
        return _uniform(True, values.shape)
    if _all(cut > bounds.high):
        return _uniform(False, values.shape)
    if values.dtype is torch.uint8 and _all((cut == 1) & (bounds.high <= 1)):
        return values.view(torch.bool)
    array = _on_host(values)
    return torch.from_numpy(array >= _in_dtype(cut, array.dtype)[:, None, None])


def _all(flags: np.ndarray) -> bool:
    return np.count_nonzero(flags) == len(flags)  # a quarter of the time of `flags.all()`


def _uniform(value: bool, shape: torch.Size) -> Tensor:
    return torch.from_numpy(np.ndarray(shape, bool, bytearray([value]), strides=(0,) * len(shape)))


def _in_dtype(cut: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A whole-numbered cut as an integer where it fits, so that NumPy need not convert every voxel to a float."""
    if dtype.kind == "f":
        return cut
    with np.errstate(invalid="ignore"):
        narrow = cut.astype(dtype)
    if (narrow == cut).all():
        return narrow
    return cut


def within(marks: Marks, region: Tensor) -> Marks:
    """`marks & region`."""
    if isinstance(marks, Tensor):
        return marks & region
    distinct = {id(mask): mask for mask in marks}
    found = {key: _both(mask, region) for key, mask in distinct.items()}
    return [found[id(mask)] for mask in marks]


def _both(mask: Tensor, region: Tensor) -> Tensor:
    if not mask.is_cpu:
        return mask & region
    array = mask.numpy()
    if any(array.strides):
        return torch.from_numpy(array & region.numpy())
    if not array[0, 0, 0]:
        return mask
    if mask.shape == region.shape:
        return region
    return region.expand(mask.shape)


def count_true(*marks: Marks) -> Figures:
    """(all the masks, B, C) counts, of masks of the shape (B, C, V)."""
    if marks[0][0].is_cpu:
        return _count_on_host([mask for some in marks for mask in some])
    stacks: list[Tensor] = []
    for some in marks:
        if isinstance(some, Tensor):
            stacks.append(some)
        else:
            stacks += [mask[None] for mask in some]
    return _count_in_blocks(stacks)


def _count_on_host(masks: list[Tensor]) -> np.ndarray:
    distinct = {id(mask): mask for mask in masks}
    counts = {key: _count_rows(mask.numpy()) for key, mask in distinct.items()}
    return np.array([counts[id(mask)] for mask in masks])


def _count_rows(mask: np.ndarray) -> np.ndarray:
    if not mask.strides[2]:
        return mask[..., 0].astype(np.int64) * mask.shape[2]
    if mask.shape[2] < _LONG_ROW // 32:
        return mask.sum(2)
    samples, channels, _ = mask.shape
    counts = [np.count_nonzero(mask[sample, channel]) for sample in range(samples) for channel in range(channels)]
    return np.array(counts, np.int64).reshape(samples, channels)


def _count_in_blocks(stacks: list[Tensor]) -> Tensor:
    """torch would copy a mask to int64 before it sums it. Blocks add up as bytes, with no copy."""
    *_, samples, channels, voxels = stacks[0].shape
    block = next((size for size in range(_BLOCK, _BLOCK // 2, -1) if voxels % size == 0), _BLOCK)
    blocks, rest = divmod(voxels, block)
    sums = stacks[0].new_empty((sum(map(len, stacks)), samples, channels, blocks + bool(rest)), dtype=torch.int8)
    for stack, out in zip(stacks, sums.split([len(stack) for stack in stacks]), strict=True):
        marks = stack.view(torch.int8)
        torch.sum(marks[..., : voxels - rest].unflatten(3, (blocks, block)), 4, dtype=torch.int8, out=out[..., :blocks])
        if rest:
            torch.sum(marks[..., -rest:], 3, dtype=torch.int8, out=out[..., blocks])
    # Pillow stores True as 255, which is -1 here.
    return sums.abs_().view(torch.uint8).sum(3, dtype=torch.int32)


def zeroed(values: Tensor, where: Tensor) -> Tensor:
    """`values.masked_fill(where, 0)`."""
    if not values.is_cpu:
        return values.masked_fill(where, 0)
    bits = _SAME_WIDTH[values.itemsize]
    return (values.view(bits) & where.to(bits).sub_(1)).view(values.dtype)


def first_largest(scores: Tensor) -> tuple[Figures, Tensor]:
    """(B, C, V) -> (B,) that is NaN where a score is, and (B, V) of the first channel with the highest score."""
    if not scores.is_cpu or scores.shape[1] > 255:
        top, labels = scores.max(1)
        return as_figures(top.amax(1)), labels
    best, first = [], np.zeros((len(scores), scores.shape[2]), np.uint8)
    for part, channels in _parts_in_cache(scores):
        highest, so_far = channels[0].copy(), first[:, part]
        for number, channel in enumerate(channels[1:], 1):
            higher = (channel > highest).view(np.uint8)
            np.maximum(so_far, np.multiply(higher, number, out=higher), out=so_far)
            np.maximum(highest, channel, out=highest)
        best.append(highest.max(1))
    return np.max(best, 0), torch.from_numpy(first)


def _parts_in_cache(values: Tensor) -> Iterator[tuple[slice, np.ndarray]]:
    """(B, C, V) -> some of the voxels at a time, and their values as (C, B, v)."""
    if values.stride(2) == 1 and values.dtype not in _HALVES:
        step = max(_LONG_ROW // 8, IN_CACHE // 4 // len(values))  # a channel and the running results share the cache
        array = _on_host(values).swapaxes(0, 1)
        for start in range(0, values.shape[2], step):
            yield slice(start, start + step), array[..., start : start + step]
        return
    step = max(_LONG_ROW // 8, 2 * IN_CACHE // values.shape[:2].numel())  # each part is copied, with all its channels
    for start in range(0, values.shape[2], step):
        yield slice(start, start + step), _on_host(values[..., start : start + step].contiguous()).swapaxes(0, 1)


def marked_channel(values: Tensor, above: float) -> tuple[Tensor, Tensor]:
    """(B, C, V) -> (B, V) of how many channels are marked, and of which one that is where it is one."""
    if not values.is_floating_point():
        above = int(above)
    if not values.is_cpu or values.shape[1] > 255:
        dtype = torch.uint8
        if values.shape[1] > 255:
            dtype = torch.int16
        marks = (values > above).view(torch.uint8)
        numbers = torch.arange(values.shape[1], dtype=dtype, device=values.device)[:, None]
        return marks.sum(1, dtype=dtype), (marks * numbers).sum(1, dtype=dtype)
    how_many, which = np.zeros((2, len(values), values.shape[2]), np.uint8)
    for part, channels in _parts_in_cache(values):
        so_far, numbered = how_many[:, part], which[:, part]
        for channel in channels[:0:-1]:  # from the last, so that a mark in channel k is added up k times
            so_far += (channel > above).view(np.uint8)
            numbered += so_far
        so_far += (channels[0] > above).view(np.uint8)
    return torch.from_numpy(how_many), torch.from_numpy(which)


def known_labels(values: Tensor, last: int, dtype: torch.dtype) -> Tensor | None:
    """`values` as `dtype` if they are known to be whole numbers in [0, last]. A CPU converts each piece from cache."""
    if not values.is_cpu:
        return None
    if values.dtype in (torch.bool, dtype):
        labels = values.to(dtype)
        if not _is_within(labels.numpy().reshape(-1), last):
            return None
        return labels
    given, result = values.reshape(-1), torch.empty(values.numel(), dtype=dtype, device=values.device)
    for start in range(0, values.numel(), IN_CACHE):
        piece = given[start : start + IN_CACHE]
        labels = result[start : start + IN_CACHE].copy_(piece)
        if not values.is_floating_point():
            is_valid = known_within(piece, 0, last)
        else:
            is_valid = _is_within(labels.numpy(), last) and np.array_equal(labels.numpy(), _on_host(piece))
        if not is_valid:
            return None
    return result.view(values.shape)


def _is_within(integers: np.ndarray, last: int) -> bool:
    return bool(0 <= _highest_or_negative(integers) <= last)


def histograms(index: Tensor, size: int) -> Figures:
    """(B, V) integers -> (B, size) counts. They must be in [0, size), but for bytes, where others count anywhere."""
    if index.is_cpu:
        return _histograms_on_host(index.contiguous().numpy(), size)
    if not torch.are_deterministic_algorithms_enabled() or index.numel() <= _DETERMINISTIC_PIECE:
        return _histograms_by_scatter(index, size)
    pieces = index.split(max(1, _DETERMINISTIC_PIECE // len(index)), 1)
    return torch.stack([_histograms_by_scatter(piece, size) for piece in pieces]).sum(0)


def _histograms_on_host(index: np.ndarray, size: int) -> np.ndarray:
    if index.max() >= size:
        index = np.minimum(index, size - 1)
    flat = index.reshape(-1)
    changes = flat[1::_RUN_SAMPLING] != flat[:-1:_RUN_SAMPLING]
    if np.count_nonzero(changes) < len(changes) // 16:
        return _histograms_of_runs(index, size)
    return _histograms_of_pairs(index, size)


def _histograms_of_runs(index: np.ndarray, size: int) -> np.ndarray:
    """Real masks are long runs, which count as one entry each."""
    rows, voxels = index.shape
    flat, is_last = index.reshape(-1), np.empty(index.size, bool)
    np.not_equal(flat[:-1], flat[1:], out=is_last[:-1])
    is_last[voxels - 1 :: voxels] = True
    ends = np.flatnonzero(is_last)
    counts = np.bincount(ends // voxels * size + flat[ends], np.diff(ends, prepend=-1), rows * size)
    return counts.astype(np.int64).reshape(rows, size)


def _histograms_of_pairs(index: np.ndarray, size: int) -> np.ndarray:
    """Counting an entry costs far more than joining two, so voxels are joined in pairs while their table is small."""
    half, is_odd = divmod(index.shape[1], 2)
    if is_odd or size**2 > min(_LARGEST_TABLE, half // 8):
        return _histograms_by_bincount(index, size)
    dtype = next(dtype for dtype, bins in _BINS.items() if size**2 <= bins)
    pairs = np.multiply(index[:, :half], size, dtype=dtype, casting="unsafe")
    np.add(pairs, index[:, half:], out=pairs, casting="unsafe")
    table = _histograms_of_pairs(pairs, size**2).reshape(-1, size, size)
    return table.sum(1) + table.sum(2)


def _histograms_by_bincount(index: np.ndarray, size: int) -> np.ndarray:
    rows, voxels = index.shape
    if voxels >= _LONG_ROW:
        return np.array([torch.bincount(torch.from_numpy(row), minlength=size).numpy() for row in index])
    places = index + np.arange(0, rows * size, size, dtype=np.int32)[:, None]
    return torch.bincount(torch.from_numpy(places.reshape(-1)), minlength=rows * size).numpy().reshape(rows, size)


def _histograms_by_scatter(index: Tensor, size: int) -> Tensor:
    rows, voxels = index.shape
    bins = max(size, 256)
    most = min(_HISTOGRAM_COPIES, voxels // (64 * bins) + 1)  # the copies stay small beside the voxels
    copies = next(count for count in range(most, 0, -1) if voxels % count == 0)
    table = torch.zeros(rows, copies, bins, dtype=torch.int32, device=index.device)
    starts = torch.arange(0, table.numel(), bins, dtype=torch.int32, device=index.device)
    places = (index.reshape(rows, -1, copies) + starts.view(rows, 1, copies)).flatten()
    table.view(-1).index_add_(0, places, table.new_ones(()).expand_as(places))
    return table[..., :size].sum(1, dtype=torch.int32)
