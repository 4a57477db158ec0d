"""The passes over voxels. None waits for an accelerator.

Where a function has a form of its own for the CPU, torch's operator takes several times as long there.
"""

import math
from collections.abc import Callable
from functools import cache, partial, reduce
from itertools import product

import numpy as np
import torch
from torch import Tensor

from torchfair._data.device import IN_CACHE, widened

_BLOCK = 128  # this many marks add up in one byte
_LONG_ROW = 2**12  # from here on, a call for each row costs less than it saves
_RUN_SAMPLING = 1021  # a prime, so that it does not keep step with the rows of a volume
_LARGEST_TABLE = 2**16  # bins; these still fit in a CPU's cache
_HISTOGRAM_COPIES = 2048  # neighbouring threads add to different copies, so they do not queue on the background's bin
_IN_NUMPY: dict[object, np.ufunc] = {torch.eq: np.equal, torch.ge: np.greater_equal, torch.gt: np.greater}


def voxels_per_pass(mask: Tensor) -> int:
    """How many voxels to count at once: what a CPU's cache holds, or enough to hide a GPU's launches."""
    if mask.is_cpu:
        return 8 * IN_CACHE
    if torch.are_deterministic_algorithms_enabled():  # CUDA then sorts what it scatters
        return 2**22
    return 2**24


def span(values: Tensor) -> tuple[Tensor, Tensor]:
    """(B, C, V) -> the lowest and the highest value of each sample, as (B, 1, 1). Both are NaN where a value is."""
    if values.shape[1] > 1:
        values = values.reshape(values.shape[0], 1, -1)
    if not values.is_cpu:
        return values.aminmax(dim=2, keepdim=True)
    if len(values) == 1 and values.itemsize > 1:  # one pass for both; NumPy's two are quicker on bytes
        return values.aminmax(keepdim=True)
    array = widened(values).numpy()
    return torch.from_numpy(array.min(2, keepdims=True)), torch.from_numpy(array.max(2, keepdims=True))


def highest(values: Tensor) -> Tensor:
    return values.amax((1, 2), keepdim=True)


def marked_by(
    operator: Callable[..., Tensor], values: Tensor, other: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """`torch.eq`, `torch.ge` or `torch.gt`. A number must be one that the dtype of `values` can hold."""
    if not values.is_cpu:
        return operator(values, other, out=out)
    operand = other.numpy() if isinstance(other, Tensor) else other
    result = None if out is None else out.numpy()
    return torch.from_numpy(_IN_NUMPY[operator](widened(values).numpy(), operand, out=result))


def at_least(values: Tensor, threshold: float, out: Tensor | None = None) -> Tensor:
    """`values >= threshold`, which a narrow integer dtype does not wrap around."""
    if values.is_floating_point():
        return marked_by(torch.ge, values, threshold, out)
    limits = torch.iinfo(values.dtype)
    if threshold > limits.max:
        return marked_by(torch.gt, values, limits.max, out)
    return marked_by(torch.ge, values, max(math.ceil(threshold), limits.min), out)


def among(values: Tensor, labels: tuple[int, ...]) -> Tensor:
    """Where a label map holds one of the labels. Consecutive ones take two comparisons, however many they are."""
    if values.dtype is torch.bool:
        values = values.to(torch.uint8)
    wanted = set(labels)
    if not values.is_floating_point():
        limits = torch.iinfo(values.dtype)
        wanted = {label for label in wanted if limits.min <= label <= limits.max}
    if not wanted:
        return torch.zeros_like(values, dtype=torch.bool)
    firsts = sorted(label for label in wanted if label - 1 not in wanted)
    lasts = sorted(label for label in wanted if label + 1 not in wanted)
    return reduce(Tensor.logical_or_, map(partial(_between, values), firsts, lasts))


def _between(values: Tensor, first: int, last: int) -> Tensor:
    if first == last:
        return marked_by(torch.eq, values, first)
    return marked_by(torch.ge, values, first) ^ marked_by(torch.gt, values, last)


def zeroed(values: Tensor, where: Tensor) -> Tensor:
    if values.is_floating_point():  # NaN times 0 is NaN
        return values.masked_fill(where, 0)
    return values * ~where


def remainders(values: Tensor, divisor: Tensor) -> Tensor | None:
    """`fmod` of (B, C, V) by each sample's divisor; None if it is seen that each value is 0 or reaches the divisor."""
    if values.is_cpu:
        zeros, reaching = marked_by(torch.eq, values, 0), marked_by(torch.ge, values, divisor)
        if np.count_nonzero(zeros.numpy()) + np.count_nonzero(reaching.numpy()) == values.numel():
            return None
    return values.fmod(divisor)


def first_largest(scores: Tensor) -> tuple[Tensor, Tensor]:
    """(B, C, V) -> each sample's highest score, or NaN; and (B, 1, V) the first channel with a voxel's highest."""
    if not scores.is_cpu or scores.shape[1] > 255:
        top, channel = scores.max(1, keepdim=True)
        return highest(top), channel
    best, first = [], np.zeros((len(scores), scores.shape[2]), np.uint8)
    step = max(_LONG_ROW, IN_CACHE // 4 // len(scores))  # a channel and the running results share the cache
    if scores.stride(2) != 1 or scores.itemsize == 2:  # each part is then copied, with all its channels
        step = max(_LONG_ROW, 2 * IN_CACHE // scores.shape[:2].numel())
    for start in range(0, scores.shape[2], step):
        part = widened(scores[..., start : start + step])
        if part.stride(2) != 1:
            part = part.contiguous()
        channels = part.numpy().swapaxes(0, 1)
        top, so_far = channels[0].copy(), first[:, start : start + step]
        for number, channel in enumerate(channels[1:], 1):
            higher = (channel > top).view(np.uint8)
            np.maximum(so_far, np.multiply(higher, number, out=higher), out=so_far)
            np.maximum(top, channel, out=top)
        best.append(top.max(1))
    return torch.from_numpy(np.max(best, 0)[:, None, None]), torch.from_numpy(first[:, None])


def mask_overlaps(predicted: Tensor, true: Tensor) -> Tensor:
    """(R, B, K, V) and (B, K, V) booleans -> (3, R, B, K) voxels in both masks, in the predicted and in the true."""
    if not true.is_cpu or true.shape[2] < _LONG_ROW:
        return count_marks(predicted & true, predicted, true.expand_as(predicted))
    counts, guesses, truths = np.empty((3, *predicted.shape[:3]), np.int64), predicted.numpy(), true.numpy()
    for row in product(*map(range, true.shape[:2])):
        in_true = np.count_nonzero(truths[row])
        for reading, masks in enumerate(guesses):
            in_predicted, in_both = np.count_nonzero(masks[row]), in_true
            if in_predicted < true.shape[2]:  # probabilities, read as logits, are all foreground
                in_both = np.count_nonzero(masks[row] & truths[row])
            counts[:, reading, row[0], row[1]] = in_both, in_predicted, in_true
    return torch.from_numpy(counts)


def count_marks(*marks: Tensor) -> Tensor:
    """n boolean tensors of the shape (..., V) -> (n, ...)."""
    *shape, voxels = marks[0].shape
    # `sum` would copy booleans to int64, while a block of them adds up in a byte.
    block = _largest_divisor(voxels, _BLOCK)
    sums = marks[0].new_empty((len(marks), *shape, voxels // block), dtype=torch.int8)
    for mask, out in zip(marks, sums.unbind(), strict=True):
        torch.sum(mask.view(torch.int8).unflatten(-1, (block, -1)), -2, dtype=torch.int8, out=out)
    return sums.abs_().view(torch.uint8).sum(-1)  # Pillow stores True as 255, which is -1 here


@cache
def _largest_divisor(number: int, most: int) -> int:
    return next(divisor for divisor in range(most, 0, -1) if number % divisor == 0)


def label_overlaps(predicted: Tensor, true: Tensor, classes: int) -> Tensor:
    """(B, V) labels -> (3, B, classes) voxels in both and in each. A byte that is no class counts anywhere."""
    if classes**2 <= 256:
        joint = histograms(predicted.add(true, alpha=classes), classes**2).reshape(-1, classes, classes)
        return torch.stack([joint.diagonal(0, 1, 2), *(joint.sum(axis, dtype=joint.dtype) for axis in (1, 2))]).long()
    hits = marked_by(torch.eq, predicted, true).view(torch.uint8)
    missed, found = histograms(true.add(hits, alpha=classes), 2 * classes).chunk(2, 1)
    return torch.stack([found, histograms(predicted, classes), missed + found]).long()


def histograms(index: Tensor, size: int) -> Tensor:
    """(B, V) integers -> (B, size) counts. They must be in [0, size), but for bytes, where others count anywhere."""
    if not index.is_cpu:
        return _histograms_by_scatter(index, size)
    array = index.numpy()
    if array.max() >= size:
        array = np.minimum(array, size - 1)
    flat = array.reshape(-1)
    changes = flat[1::_RUN_SAMPLING] != flat[:-1:_RUN_SAMPLING]
    if np.count_nonzero(changes) < len(changes) // 16:
        return torch.from_numpy(_histograms_of_runs(array, size))
    return torch.from_numpy(_histograms_of_pairs(array, size))


def _histograms_by_scatter(index: Tensor, size: int) -> Tensor:
    """`bincount` waits for the device. With these copies, scattering is also several times as fast."""
    rows, voxels = index.shape
    bins = max(size, 256)
    copies = _largest_divisor(voxels, min(_HISTOGRAM_COPIES, voxels // (4 * bins) + 1))
    places = index.long().reshape(rows, -1, copies)
    table = index.new_zeros((rows, bins, copies), dtype=torch.int32)
    table.scatter_add_(1, places, table.new_ones(()).expand_as(places))
    return table[:, :size].sum(2, dtype=torch.int32)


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
    rows, voxels = index.shape
    half, is_odd = divmod(voxels, 2)
    if not is_odd and size**2 <= min(_LARGEST_TABLE, half // 8):
        dtype = np.uint8 if size**2 <= 256 else np.int32
        pairs = np.multiply(index[:, :half], size, dtype=dtype, casting="unsafe")
        np.add(pairs, index[:, half:], out=pairs, casting="unsafe")
        table = _histograms_of_pairs(pairs, size**2).reshape(-1, size, size)
        return table.sum(1) + table.sum(2)
    if rows > 1:
        index = index + np.arange(0, rows * size, size, dtype=np.int32)[:, None]
    return torch.bincount(torch.from_numpy(index.reshape(-1)), minlength=rows * size).numpy().reshape(rows, size)
