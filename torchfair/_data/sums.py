"""Sums by group that have the same bits in any order of the rows."""

import math

import numpy as np

_IN_CACHE = 2**15  # rows


def group_sums(codes: np.ndarray, size: int, values: np.ndarray | None = None) -> np.ndarray:
    """The sum of `values` (by default 1) for each code in [0, size). Integers give integers."""
    if values is None:
        return np.bincount(codes, minlength=size)
    if values.dtype.kind == "f":
        return _float_sums(codes, size, values.astype(np.float64, copy=False))
    if values.dtype.kind == "b":  # counts are exact as floats, and this is quicker
        return np.bincount(codes, values, size).astype(np.int64)
    totals = np.zeros(size, np.int64)
    np.add.at(totals, codes, values.astype(np.int64, copy=False))
    return totals


def _float_sums(codes: np.ndarray, size: int, values: np.ndarray) -> np.ndarray:
    """Values on a grid so coarse that no partial sum rounds add up exactly. Further passes sum what was cut off."""
    largest = _largest_size(values)
    if not largest < 2.0**960:  # infinity, NaN, or too near to either for the grid
        return np.bincount(codes, values, size)
    headroom, negligible, shifts = len(values).bit_length() + 1, min(largest, 1.0) * 2.0**-48, []
    while largest > negligible:
        exponent = math.frexp(largest)[1] + headroom
        shifts.append(math.ldexp(1.5, exponent))
        largest = math.ldexp(1.0, exponent - 53)  # half a step of that grid
    totals, step = np.zeros((len(shifts), size)), max(_IN_CACHE, 4 * size)
    for start in range(0, len(values), step):
        rest, of_rest = values[start : start + step], codes[start : start + step]
        for shift, total in zip(shifts, totals, strict=True):
            rounded = rest + shift
            rounded -= shift
            total += np.bincount(of_rest, rounded, size)
            if shift == shifts[-1] or not (rest := np.subtract(rest, rounded, out=rounded)).any():
                break
    return sum(totals, np.zeros(size))


def _largest_size(values: np.ndarray) -> float:
    return float(max(-values.min(initial=0), values.max(initial=0)))
