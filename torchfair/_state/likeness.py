"""How alike rows are, and how likely different samples are to be that alike by chance.

Two rows of one sample have the same labels, groups, ids and weight. Their outputs, which are all other columns, are
equal up to rounding.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import CASE, COUNT, GROUP, LANE, SPACING, Batch

PROOF = 1e-3  # rows are dropped only where chance would give their likeness less often than this
ROUNDING = 1e-5  # of float32 arithmetic in another batch or on another device, in standard deviations of the outputs
LOW_PRECISION = 0.03  # likewise, of half precision

# The chance that is allowed for one value being equal in two samples.
_CONTINUOUS = 3e-8
_VOXEL_COUNT = 0.02
COARSE = 0.3  # half precision or two decimals; far above the truth, so that it takes six values to prove anything

_ABOUT_THE_READING = ("ranges", "tallies")  # of masks, such as a highest score, which saturates in many volumes
_OFTEN_EQUAL = ("measured", SPACING, CASE)  # of masks too: different cases share distances on a grid
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Prints(NamedTuple):
    """Each row of a table, in three numbers."""

    key: np.ndarray  # equal where labels, groups, ids and weights are
    output: np.ndarray  # a blend of the outputs, in standard deviations
    rarity: np.ndarray  # the chance that another sample has just these outputs, judged by their precision

    def take(self, rows: np.ndarray | slice) -> "Prints":
        return Prints(self.key[rows], self.output[rows], self.rarity[rows])

    def identities(self) -> np.ndarray:
        """Equal for rows that are equal in every column."""
        return _mixed(self.key, self.output)


def _describes_the_sample(name: str) -> bool:
    return name in ("target", "sample_weight", COUNT, LANE) or name.startswith(GROUP) or name.endswith("_ids")


def _is_output(name: str) -> bool:
    return not _describes_the_sample(name) and name not in _ABOUT_THE_READING + _OFTEN_EQUAL


def keys(table: Batch) -> np.ndarray:
    key = np.zeros(table.size, np.uint64)
    for name in sorted(table.columns):
        if _describes_the_sample(name):
            for values in _matrix(table.columns[name]).T:
                key = _mixed(key, values)
    return key


def prints(table: Batch) -> Prints:
    output, rarity, blended = np.zeros(table.size), np.ones(table.size), 0
    for name in sorted(filter(_is_output, table.columns)):
        column = table.columns[name]
        values = _matrix(column).astype(np.float64)
        finite = np.nan_to_num(values, nan=0.0, posinf=0.0, neginf=0.0).clip(-1e100, 1e100)
        varies = (values != values[:1]).any(0)
        values, finite = values[:, varies], finite[:, varies]
        spread = finite.std(0)
        scaled = np.nan_to_num(values / np.where(spread > 0, spread, 1), nan=-1e6, posinf=2e6, neginf=-2e6)
        # No weight is a fraction of another, so different rows do not blend into one number.
        weights = 1 + np.sin(blended + np.arange(values.shape[1])) / 2
        output += (scaled * weights).sum(1)
        rarity *= _precision(finite, column) ** _telling_values(finite)
        blended += values.shape[1]
    return Prints(keys(table), output / max(blended, 1) ** 0.5, rarity)


def _matrix(column: Tensor) -> np.ndarray:
    return column.numpy().reshape(len(column), column.shape[1:].numel())


def _mixed(key: np.ndarray, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(np.int64)
    mixed = (key + values.astype(np.int64).view(np.uint64)) * _MIXER
    return (mixed ^ (mixed >> np.uint64(32))) * _MIXER + np.uint64(1)


def _precision(values: np.ndarray, column: Tensor) -> float:
    """The chance that one of a column's values is equal in two samples."""
    if not column.is_floating_point():
        if column.ndim > 1:
            return _VOXEL_COUNT
        return 1.0  # decisions and classes
    exact = torch.from_numpy(values)
    is_half = (exact.half() == exact) | (exact.bfloat16() == exact)
    is_typed = np.abs(values.round(2) - values) <= 2e-7 * np.abs(values)
    if (is_half.numpy() | is_typed).all():
        return COARSE
    return _CONTINUOUS


def _telling_values(values: np.ndarray) -> np.ndarray:
    """How many different values each row has, but for those that empty masks and saturated scores all share."""
    ordered = np.sort(values, axis=1)
    is_new = np.diff(ordered, axis=1, prepend=-np.inf) != 0
    return (is_new & (ordered != 0) & (np.abs(ordered - 1) > 1e-4)).sum(1)


def isolation(outputs: np.ndarray) -> np.ndarray:
    """Each output's distance from the nearest other. 0 among fewer than three, which may be all that a model gives."""
    if len(outputs) < 3:
        return np.zeros(len(outputs))
    order = outputs.argsort()
    steps = np.diff(outputs[order], prepend=-np.inf, append=np.inf)
    distances = np.empty(len(outputs))
    distances[order] = np.minimum(steps[:-1], steps[1:])
    return distances


def tie_rate(rows: Prints) -> float:
    """The chance that a sample equals a given row that occurs once, from how many rows occur twice (Good 1953)."""
    occurrences = np.unique(rows.identities(), return_counts=True)[1]
    once, twice = int((occurrences == 1).sum()), int((occurrences == 2).sum())
    return min(1.0, 2 * twice / max(once * len(rows.key), 1))
