"""How strongly two columns go together, from 0 to 1."""

import math
from typing import NamedTuple

import numpy as np

from torchfair._data.groups.markers import MAX_UNDECLARED_NUMBERS

_ROWS_THAT_OUTWEIGH_CHANCE = 100  # for each category


class Variable(NamedTuple):
    values: np.ndarray  # float64: numbers, or one code for each category. NaN is missing.
    categorical: bool


def association(first: Variable, second: Variable) -> float:
    """The strength on the rows where both are known. NaN where either is constant there, or like an id."""
    known = ~np.isnan(first.values) & ~np.isnan(second.values)
    numbers, categories = [], []
    for variable in (first, second):
        values = variable.values[known]
        if not len(values) or values.min() == values.max():
            return math.nan
        if variable.categorical:
            categories.append(np.unique(values, return_inverse=True)[1])
        else:
            numbers.append(_standardized(values))
    if len(numbers) == 2:
        # Any two points lie on a line.
        return min(1.0, abs(float(numbers[0] @ numbers[1]))) if known.sum() > 2 else math.nan
    if any(_is_like_an_id(codes) for codes in categories):
        return math.nan
    squared = _correlation_ratio_squared(*categories, *numbers) if numbers else _cramers_v_squared(*categories)
    return math.sqrt(min(1.0, max(0.0, squared)))


def _standardized(values: np.ndarray) -> np.ndarray:
    """With mean 0 and length 1."""
    centred = values - values.mean()
    return centred / np.linalg.norm(centred)


def _is_like_an_id(codes: np.ndarray) -> bool:
    """Categories of one row each predict anything perfectly, and say nothing about a new row."""
    size = int(codes.max()) + 1
    return size == len(codes) or size > max(MAX_UNDECLARED_NUMBERS, len(codes) / 2)


def _cramers_v_squared(first: np.ndarray, second: np.ndarray) -> float:
    """With Bergsma's bias correction. Only the cells that occur are stored, so many categories are cheap."""
    row_totals, column_totals = np.bincount(first), np.bincount(second)
    rows, columns, freedom = len(row_totals), len(column_totals), len(first) - 1
    cells, counts = np.unique(first * columns + second, return_counts=True)
    phi_squared = (counts / row_totals[cells // columns] * counts / column_totals[cells % columns]).sum() - 1
    corrected = phi_squared - (rows - 1) * (columns - 1) / freedom
    return corrected / min(size - 1 - (size - 1) ** 2 / freedom for size in (rows, columns))


def _correlation_ratio_squared(codes: np.ndarray, standardized: np.ndarray) -> float:
    sizes = np.bincount(codes)
    explained = (np.bincount(codes, standardized) ** 2 / sizes).sum()
    if len(sizes) <= max(MAX_UNDECLARED_NUMBERS, len(codes) / _ROWS_THAT_OUTWEIGH_CHANCE):
        return explained
    # Many small categories explain much by chance alone: with five rows each, the ratio of pure noise is 0.45.
    by_chance = (len(sizes) - 1) / (len(codes) - 1)
    return (explained - by_chance) / (1 - by_chance)
