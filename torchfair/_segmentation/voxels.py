"""The primitives on voxels whose best form differs between a CPU and an accelerator.

An accelerator must not be waited for, and pays for each launch and each byte. A CPU may look at values to skip work,
and goes through NumPy where torch does not vectorise: float comparisons, `masked_fill` and `max` with indices.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfair._table.device import IN_CACHE, known_within

# Neighbouring threads add to different copies of a histogram, so their atomics do not queue on a few bins.
_HISTOGRAM_COPIES = 256
_DETERMINISTIC_PIECE = 2**24  # in deterministic mode CUDA sorts what it scatters, with about 40 bytes for each value
_BLOCK = 128  # this many marks add up in one byte
_RUN_SAMPLING = 1021  # a prime, so that it does not keep step with the rows of a volume
_LONG_ROW = 2**15  # from here on, a call for each row costs less than it saves
_HALVES = (torch.float16, torch.bfloat16)
_SAME_WIDTH = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

Marks = Tensor | list[Tensor]
"""Several boolean masks of one shape. An accelerator stacks them; a CPU lists them, and shares those that are equal."""


class Span(NamedTuple):
    """The lowest and the highest value of each sample."""

    low: Tensor
    high: Tensor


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


def span(values: Tensor) -> Span:
    """Of (B, ...). Both ends are NaN where a value is."""
    if not values.is_cpu:
        return Span(*values.flatten(1).aminmax(dim=1))
    array = _on_host(values.flatten(1))
    step = max(_LONG_ROW, 4 * IN_CACHE // array.itemsize // len(array))
    parts = [array[:, start : start + step] for start in range(0, array.shape[1], step)]
    ends = np.array([(part.min(1), part.max(1)) for part in parts])  # the second pass finds its part in the cache
    return Span(torch.from_numpy(ends[:, 0].min(0)), torch.from_numpy(ends[:, 1].max(0)))


def table_of(fields: Mapping[str, Tensor], names: Sequence[str], dtype: torch.dtype, blank: Tensor) -> Tensor:
    """(B, names) from fields of the shape (B,). `blank` is such a field of zeros, for the names that have none."""
    table = blank.new_empty((len(blank), len(names)), dtype=dtype)
    if not blank.is_cpu:
        return torch.stack([fields.get(name, blank) for name in names], 1, out=table)
    array = table.numpy()
    array.fill(0)
    for position, name in enumerate(names):
        if name in fields:
            array[:, position] = _on_host(fields[name])
    return table


def at_least(values: Tensor, cuts: Tensor, bounds: Span) -> Marks:
    """`values >= cut` for (B, C, V) values within `bounds`, and each of (cuts, B)."""
    if not values.is_cpu:
        return values >= cuts[:, :, None, None]
    array, rows = _on_host(values), cuts.numpy()
    if not values.is_floating_point():
        rows = np.ceil(rows)
    everywhere = np.logical_and.reduce(rows <= bounds.low.numpy(), 1)
    nowhere = np.logical_and.reduce(rows > bounds.high.numpy(), 1)
    is_zero_or_one = values.dtype is torch.uint8 and bounds.high.numpy().max() <= 1
    marks, found = [], dict[bytes, Tensor]()
    for cut, is_full, is_empty in zip(rows, everywhere, nowhere, strict=True):
        if is_full or is_empty:
            marks.append(torch.from_numpy(np.array(is_full)).expand(values.shape))
            continue
        if is_zero_or_one and (cut == 1).all():
            marks.append(values.view(torch.bool))
            continue
        if cut.tobytes() not in found:
            found[cut.tobytes()] = torch.from_numpy(array >= _in_dtype(cut, array.dtype)[:, None, None])
        marks.append(found[cut.tobytes()])
    return marks


def _in_dtype(cut: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A whole-numbered cut as an integer where it fits, so that NumPy need not convert every voxel to a float."""
    if dtype.kind == "f":
        return cut
    with np.errstate(invalid="ignore"):
        narrow = cut.astype(dtype)
    if (narrow == cut).all():
        return narrow
    return cut


def _is_uniform(mask: Tensor) -> bool:
    return not any(mask.stride())


def within(marks: Marks, region: Tensor) -> Marks:
    """`marks & region`."""
    if isinstance(marks, Tensor):
        return marks & region
    found: dict[int, Tensor] = {}
    for mask in marks:
        if id(mask) in found:
            continue
        if not _is_uniform(mask) or not mask.is_cpu:
            found[id(mask)] = mask & region
        elif mask[0, 0, 0]:
            found[id(mask)] = region.expand(mask.shape)
        else:
            found[id(mask)] = mask
    return [found[id(mask)] for mask in marks]


def count_true(*marks: Marks) -> Tensor:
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


def _count_on_host(masks: list[Tensor]) -> Tensor:
    places = [(mask.data_ptr(), mask.stride()) for mask in masks]
    counts = {place: _count_rows(mask.numpy()) for place, mask in dict(zip(places, masks, strict=True)).items()}
    return torch.from_numpy(np.array([counts[place] for place in places]))


def _count_rows(mask: np.ndarray) -> np.ndarray:
    if not mask.strides[2]:
        return mask[..., 0] * np.int64(mask.shape[2])
    if mask.shape[2] < _LONG_ROW // 32:
        return mask.sum(2)
    return np.array([[np.count_nonzero(row) for row in sample] for sample in mask], dtype=np.int64)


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


def first_largest(scores: Tensor) -> tuple[Tensor, Tensor]:
    """(B, C, V) -> (B,) that is NaN where a score is, and (B, V) of the first channel with the highest score."""
    if not scores.is_cpu or scores.shape[1] > 255:
        top, labels = scores.max(1)
        return top.amax(1), labels
    best, first = [], np.zeros((len(scores), scores.shape[2]), np.uint8)
    for part, channels in _parts_in_cache(scores):
        highest, so_far = channels[0].copy(), first[:, part]
        for number, channel in enumerate(channels[1:], 1):
            higher = (channel > highest).view(np.uint8)
            np.maximum(so_far, np.multiply(higher, number, out=higher), out=so_far)
            np.maximum(highest, channel, out=highest)
        best.append(highest.max(1))
    return torch.from_numpy(np.max(best, 0)), torch.from_numpy(first)


def _parts_in_cache(values: Tensor) -> Iterator[tuple[slice, np.ndarray]]:
    """(B, C, V) -> some of the voxels at a time, and their values as (C, B, v)."""
    if values.stride(2) == 1 and values.dtype not in _HALVES:
        step = max(_LONG_ROW // 8, 2 * _LONG_ROW // len(values))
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
    result = torch.empty(values.numel(), dtype=dtype, device=values.device)
    for out, piece in zip(result.split(IN_CACHE), values.reshape(-1).split(IN_CACHE), strict=True):
        if not known_within(piece, 0, last):
            return None
        out.copy_(piece)
        if values.is_floating_point() and not np.array_equal(out.numpy(), _on_host(piece)):
            return None
    return result.view(values.shape)


def histograms(index: Tensor, size: int) -> Tensor:
    """(B, V) integers -> (B, size) counts. They must be in [0, size), but for bytes, where others count anywhere."""
    if index.is_cpu:
        return _histograms_by_bincount(index, size)
    if not torch.are_deterministic_algorithms_enabled() or index.numel() <= _DETERMINISTIC_PIECE:
        return _histograms_by_scatter(index, size)
    pieces = index.split(max(1, _DETERMINISTIC_PIECE // len(index)), 1)
    return torch.stack([_histograms_by_scatter(piece, size) for piece in pieces]).sum(0)


def _histograms_by_bincount(index: Tensor, size: int) -> Tensor:
    rows, voxels = index.shape
    if not known_within(index, 0, size - 1):
        index = index.clamp(max=size - 1)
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
    bins = max(size, 256)
    most = min(_HISTOGRAM_COPIES, voxels // (64 * bins) + 1)  # the copies stay small beside the voxels
    copies = next(count for count in range(most, 0, -1) if voxels % count == 0)
    table = torch.zeros(rows, copies, bins, dtype=torch.int32, device=index.device)
    starts = torch.arange(0, table.numel(), bins, dtype=torch.int32, device=index.device)
    places = (index.reshape(rows, -1, copies) + starts.view(rows, 1, copies)).flatten()
    table.view(-1).index_add_(0, places, table.new_ones(()).expand_as(places))
    return table[..., :size].sum(1, dtype=torch.int32)
