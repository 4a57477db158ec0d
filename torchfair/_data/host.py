"""The boundary between device and host. `compute` copies its batch here once, and all that follows is NumPy."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import COUNT, GROUP, LANE, Batch, BatchInfo
from torchfair._data.builder import HALF_PRECISION, half_precision_flag
from torchfair._data.device import as_bytes, empty, move
from torchfair._data.sums import group_sums
from torchfair._data.values import Value, decoded
from torchfair._errors import BadValuesError, listed, plural

_DENSE_RANGE = 2**14  # whole numbers this small are counted, not sorted
_FEW_TEXTS = 32


class Distinct(NamedTuple):
    """The values that occur in a column."""

    numbers: np.ndarray  # as stored, in increasing order
    counts: np.ndarray  # how many samples have each
    slots: np.ndarray  # where each stands in a lookup table of `size` entries
    size: int
    positions: np.ndarray  # each row's place in that table

    def values(self, texts: Mapping[int, str]) -> list[Value]:
        return decoded(self.numbers, texts)

    def lookup(self, results: list[int]) -> np.ndarray:
        """Each row's result, given one for each distinct value."""
        if results == self.slots.tolist():
            return self.positions
        by_slot = np.zeros(self.size, np.int64)
        by_slot[self.slots] = results
        return by_slot.take(self.positions)


class HostBatch(NamedTuple):
    """A `Batch` as NumPy columns. They may share memory with a metric's state, so they are never changed in place."""

    columns: Mapping[str, np.ndarray]
    info: BatchInfo = BatchInfo()

    @classmethod
    def of(cls, batch: Batch) -> "HostBatch":
        if next(iter(batch.columns.values())).is_cpu:
            return cls({name: column.numpy() for name, column in batch.columns.items()}, batch.info)
        return cls(_copied_at_once(batch.columns), batch.info)

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def attributes(self) -> list[str]:
        return [name.removeprefix(GROUP) for name in self.columns if name.startswith(GROUP)]

    def take(self, rows: np.ndarray) -> "HostBatch":
        return HostBatch({name: column[rows] for name, column in self.columns.items()}, self.info)

    def with_columns(self, **columns: np.ndarray) -> "HostBatch":
        return HostBatch({**self.columns, **columns}, self.info)

    def count(self, marked: np.ndarray) -> int:
        """How many samples the marked rows stand for. In a matrix, one mark is enough for its row."""
        if marked.ndim > 1:
            marked = np.logical_or.reduce(marked, 1)
        if LANE in self.columns:  # a sample has a row in each lane
            lanes = self.columns[LANE]
            return int(group_sums(lanes, int(lanes.max()) + 1, self.columns[COUNT] * marked).max())
        if COUNT in self.columns:
            return int(self.columns[COUNT][marked].sum())
        return int(np.count_nonzero(marked))

    def distinct(self, name: str) -> Distinct:
        candidates, positions = _factorized(self.columns[name], self.info.texts)
        counts = group_sums(positions, len(candidates), self.columns.get(COUNT))
        slots = counts.nonzero()[0]
        return Distinct(candidates[slots], counts[slots], slots, len(candidates), positions)

    def refuse(
        self,
        wrong: np.ndarray,
        values: np.ndarray,
        what: str,
        advice: str,
        error: type[BadValuesError] = BadValuesError,
    ) -> None:
        """Raise if any row is marked `wrong`, saying how many samples that is and what they hold."""
        if not wrong.any():
            return
        found = decoded(np.unique(values[wrong])[:50], self.info.texts)
        shown = [math.nan if value == "" else value for value in found]
        number = self.count(wrong)
        raise error(f"{what} for {plural(number, 'sample')} (found {listed(shown)}). {advice}")

    def require_unrounded(self, name: str, subject: str) -> None:
        """Half precision keeps small whole numbers. It merges years, and moves a measure across a cut point."""
        column = self.columns[name]
        for dtype in HALF_PRECISION:
            if half_precision_flag(name, dtype) in self.info.flags:
                rounded = (np.abs(column) >= 2 / torch.finfo(dtype).eps) | (column > np.floor(column))
                advice = (
                    f"It came as {dtype}, which a Trainer with precision='bf16-true' or '16-true' makes of every float "
                    "in a batch. Keep it as integers, or as a list, in the batch."
                )
                self.refuse(rounded, column, f"{subject} may have been rounded", advice)


def as_tensor(value: float | np.ndarray | list[float], device: torch.device) -> Tensor:
    """A result, on its way back."""
    return move(torch.from_numpy(np.array(value, np.float32)), device)


def equal_to_any(column: np.ndarray, values: tuple[float, ...] | list[float]) -> np.ndarray:
    """Where `column` holds one of a few values. NaN equals NaN, and a float32 0.1 equals 0.1."""
    found = np.zeros(column.shape, bool)
    for value in values:
        if math.isnan(value):
            found |= np.isnan(column)
        else:
            found |= column == value
    return found


def _copied_at_once(columns: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """Each copy waits for the device, so the columns travel as one."""
    names = sorted(columns, key=lambda name: -columns[name].itemsize)  # the widest first, so that all stay aligned
    flat = [as_bytes(columns[name]) for name in names]
    sizes = [len(column) for column in flat]
    pieces = empty((sum(sizes),), torch.uint8, torch.device("cpu")).copy_(torch.cat(flat)).split(sizes)
    by_name = dict(zip(names, pieces, strict=True))
    return {name: by_name[name].view(column.dtype).view(column.shape).numpy() for name, column in columns.items()}


def _factorized(column: np.ndarray, texts: Mapping[int, str]) -> tuple[np.ndarray, np.ndarray]:
    """Candidate values, some of which may not occur, and each row's position among them. Sorts as a last resort."""
    if not len(column):
        return column, column.astype(np.int64)
    low, high = column.min().item(), column.max().item()
    if math.isnan(low):
        known = ~np.isnan(column)
        candidates, known_positions = _factorized(column[known], texts)
        positions = np.full(len(column), len(candidates))
        positions[known] = known_positions
        return np.append(candidates, np.nan).astype(column.dtype), positions
    if low > -_DENSE_RANGE and high < _DENSE_RANGE:
        whole = column.astype(np.int64, copy=False)
        if column.dtype.kind != "f" or np.array_equal(whole, column):
            if low >= 0:
                return np.arange(int(high) + 1), whole
            return np.arange(int(low), int(high) + 1), whole - int(low)
    if low in texts:
        candidates = np.array(sorted(texts), column.dtype)
        positions = _positions_among(candidates, column)
        if np.array_equal(candidates.take(positions), column):
            return candidates, positions
    return np.unique(column, return_inverse=True)


def _positions_among(candidates: np.ndarray, column: np.ndarray) -> np.ndarray:
    if len(candidates) > _FEW_TEXTS:
        return candidates[:-1].searchsorted(column)
    # A binary search mispredicts its branches, which costs more than a comparison with each of a few candidates.
    positions = np.zeros(len(column), np.uint8)
    for candidate in candidates[:-1]:
        positions += (column > candidate).view(np.uint8)
    return positions.astype(np.int64)
