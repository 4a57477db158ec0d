"""The primitives on voxels whose best form differs between a CPU and an accelerator.

On the CPU, torch does not vectorise float comparisons, `masked_fill` or `max` with indices, so these go around them.
"""

from collections.abc import Callable
from operator import eq, ne
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfair._table.device import IN_CACHE, known_within

# Neighbouring threads add to different copies of a histogram, so their atomics do not queue on a few bins.
_HISTOGRAM_COPIES = 256
_RUN_SAMPLING = 1021  # a prime, so that it does not keep step with the rows of a volume
_LONG_ROW = 2**15  # from here on, a call for each row costs less than it saves
_SAME_WIDTH = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def voxels_per_pass(mask: Tensor) -> int:
    """How many voxels to count at once: what a CPU's cache holds, or enough to hide a GPU's launch cost."""
    if not mask.is_cpu:
        return 2**24
    return 2 * IN_CACHE if mask.is_floating_point() else 8 * IN_CACHE  # integers are narrowed to a byte first


def _on_host(values: Tensor) -> np.ndarray:
    if values.dtype is torch.bool:  # NumPy would widen it to compare it with a number
        return values.numpy().view(np.uint8)
    return (values.float() if values.dtype in (torch.float16, torch.bfloat16) else values).numpy()


def compare(values: Tensor, operator: Callable[[Any, Any], Any], other: Tensor | int) -> Tensor:
    """`operator(values, other)`. `other` is a tensor, 0 or 1, because libraries round other numbers differently."""
    if not values.is_cpu:
        return operator(values, other)
    return torch.from_numpy(operator(_on_host(values), _on_host(other) if isinstance(other, Tensor) else other))


def zeroed(values: Tensor, where: Tensor) -> Tensor:
    """`values.masked_fill(where, 0)`."""
    if not values.is_cpu:
        return values.masked_fill(where, 0)
    bits = _SAME_WIDTH[values.itemsize]
    return (values.view(bits) & where.to(bits).sub_(1)).view(values.dtype)


def first_largest(scores: Tensor) -> tuple[Tensor, Tensor]:
    """(B, C, V) -> (B, V) of the largest value and of the first channel that has it. Any channel stands for NaN."""
    rows, channels, voxels = scores.shape
    if not scores.is_cpu or channels > 256:
        return scores.max(1)
    countdown = np.arange(channels - 1, -1, -1, dtype=np.uint8)[:, None]
    top, first = scores.new_empty(rows, voxels), np.empty((rows, voxels), np.uint8)
    step = max(_LONG_ROW // 8, 2 * IN_CACHE // (rows * channels))
    for part in (slice(start, start + step) for start in range(0, voxels, step)):
        piece = scores[..., part]
        piece = compare(piece, ne, 0).view(torch.uint8) if piece.dtype is torch.bool else piece  # Pillow's True is 255
        piece = piece if piece.stride(2) == 1 else piece.contiguous()
        top[:, part] = piece.amax(1)
        first[:, part] = countdown[0] - (_on_host(compare(piece, eq, top[:, None, part])) * countdown).max(1)
    return top, torch.from_numpy(first)


def count_marks(marks: Tensor) -> Tensor:
    """(B, C, V) bool -> (B, V) counts, in the narrowest dtype that holds them."""
    return marks.view(torch.uint8).sum(1, dtype=torch.uint8 if marks.shape[1] < 256 else torch.int32)


def known_binary(values: Tensor, nonzero: Tensor) -> bool:
    """Whether all values are 0 or 1. False on an accelerator, where finding out would wait for it."""
    return values.is_cpu and not (_on_host(nonzero) > _on_host(compare(values, eq, 1))).any()


def narrowed(labels: Tensor, last: int, dtype: torch.dtype) -> Tensor | None:
    """Integers as `dtype` if they are known to be in [0, last]. The CPU converts each piece from its cache."""
    if not labels.is_cpu or labels.is_floating_point():
        return None
    result = torch.empty(labels.numel(), dtype=dtype, device=labels.device)
    for out, piece in zip(result.split(IN_CACHE), labels.reshape(-1).split(IN_CACHE), strict=True):
        if not known_within(piece, 0, last):
            return None
        out.copy_(piece)
    return result.view(labels.shape)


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
