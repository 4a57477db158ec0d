"""Sorting int64 keys, which is most of the work of an exact AUC."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from timeit import repeat

import numpy as np
import torch
from torch import Tensor

_WORTH_A_RADIX = 2**12
_FITS_IN_CACHE = 2**16
_SAMPLING = 61
_MOST_THREADS = 8


def sorted_keys(keys: Tensor) -> Tensor:
    """Non-negative keys in ascending order. They may be sorted in place."""
    if not keys.is_cpu:
        return keys.sort().values
    sort = _fastest_on_this_cpu() if len(keys) >= _WORTH_A_RADIX else quicksort
    return torch.from_numpy(sort(keys.numpy()))


@cache
def _fastest_on_this_cpu() -> Callable[[np.ndarray], np.ndarray]:
    """NumPy's vectorised quicksort beats a radix sort on most CPUs, but is three times slower on some (AMD Zen 4)."""
    keys = np.random.default_rng(0).integers(2**36, size=2**14)
    return min((quicksort, radix_sort), key=lambda sort: min(repeat(lambda: sort(keys.copy()), number=1, repeat=3)))


def quicksort(keys: np.ndarray) -> np.ndarray:
    keys.sort()
    return keys


def radix_sort(keys: np.ndarray) -> np.ndarray:
    """NumPy's stable argsort of 8 and 16 bits is a counting sort, which is fast while its rows fit in the cache."""
    if len(keys) <= 2 * _FITS_IN_CACHE:
        return _sorted_by_digits(keys)
    # A sample cuts the range into buckets. Each block is grouped by bucket, and then each bucket is sorted.
    shift = max(int(keys.max()).bit_length() - 16, 0)
    sampled = np.bincount(keys[::_SAMPLING] >> shift, minlength=2**16) * _SAMPLING
    bucket_of = ((sampled.cumsum() - sampled) // max(_FITS_IN_CACHE, len(keys) // 250)).astype(np.uint8)
    blocks, buckets = np.array_split(keys, len(keys) // (2 * _FITS_IN_CACHE)), int(bucket_of[-1]) + 1

    def group(block: np.ndarray) -> np.ndarray:
        bucket = bucket_of.take(block >> shift)
        order = bucket.argsort(kind="stable")
        block[:] = block.take(order)
        return bucket.take(order).searchsorted(np.arange(buckets + 1, dtype=np.uint8))

    def sort(bucket: int) -> None:
        parts = [block[own[bucket] : own[bucket + 1]] for block, own in zip(blocks, bounds, strict=True)]
        result[starts[bucket] : starts[bucket + 1]] = _sorted_by_digits(np.concatenate(parts))

    with ThreadPoolExecutor(min(torch.get_num_threads(), _MOST_THREADS)) as pool:  # NumPy releases the GIL
        bounds = list(pool.map(group, blocks))
        starts, result = np.sum(bounds, 0), np.empty_like(keys)
        list(pool.map(sort, range(buckets)))
    return result


def _sorted_by_digits(keys: np.ndarray) -> np.ndarray:
    if not len(keys):
        return keys
    low = keys.min()
    keys = keys - low
    bits = int(keys.max()).bit_length()
    for shift in range(0, bits, 16):
        digits = (keys >> shift).astype(np.uint8 if bits - shift <= 8 else np.uint16)
        keys = keys.take(digits.argsort(kind="stable"))
    return np.add(keys, low, out=keys)
