"""Whether two rows are equal, and whether different samples could be that equal by chance."""

from functools import cached_property
from typing import final

import numpy as np
import torch

from torchfair._data.batch import Batch
from torchfair._data.roles import Role, Roles

PROOF = 1e-3  # rows are left out only where chance would make them equal less often than this
TOLERANCE = 1e-3  # the relative difference between two passes of one sample, in another batch or on another device
PAIRS = 32  # of rows, which are enough for a proof
_MARGIN = 30  # a difference counts this many times over, since a few rows say little about how outputs crowd
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@final
class Fingerprints:
    """Rows, ready to be compared. The methods take arrays of positions among them."""

    def __init__(self, batch: Batch, roles: Roles) -> None:
        self.facts = hashed_facts(batch, roles)
        columns = [_matrix(batch, name) for name in roles.select(batch.columns, Role.OUTPUT)]
        outputs = np.nan_to_num(np.hstack(columns, dtype=np.float64), nan=-1, posinf=-2, neginf=-3)
        self.outputs = outputs[:, (outputs != outputs[:1]).any(0)]  # a constant tells no rows apart
        self._floor = TOLERANCE * np.abs(self.outputs).max(initial=0)  # near 0, rounding does not shrink with the value

    def decisions(self) -> np.ndarray:
        """Equal for rows with the same facts whose outputs round to the same whole numbers."""
        return _hashed(self.facts, self.outputs.round())

    def gaps(self, rows: np.ndarray, twins: np.ndarray) -> np.ndarray:
        """The largest relative difference between the outputs; infinite where the facts differ."""
        gaps = self.between(self.outputs[rows], self.outputs[twins])
        return np.where(self.facts[rows] == self.facts[twins], gaps, np.inf)

    def between(self, outputs: np.ndarray, others: np.ndarray) -> np.ndarray:
        size = np.maximum(np.abs(outputs), np.abs(others)) + self._floor
        return (np.abs(outputs - others) / size).max(-1, initial=0)

    def is_proof(self, rows: np.ndarray, twins: np.ndarray, rest: np.ndarray, tries: int = 1) -> bool:
        """Whether samples like `rest` would hardly come as close to `twins` as `rows` do, with `tries` for each.

        The chance of each pair is the larger of what the twin's digits allow and what `rest` shows.
        Twins with the same outputs count once, since neighbouring samples are often alike, as empty slices are.
        """
        kinds = _hashed(np.zeros_like(self.facts), self.outputs)
        values, counts = np.unique(kinds[rest], return_counts=True)
        is_tied = np.isin(kinds, values[counts > 1])
        if len(rest) < 2 or is_tied[rest].all():  # decisions, or data that goes round and round
            return False
        chance = 1.0
        for pair in np.unique(kinds[twins], return_index=True)[1][:PAIRS]:
            row, twin = rows[pair], twins[pair]
            once = max(self._by_digits(row, twin), self._by_rows(row, twin, rest[rest != twin], is_tied))
            chance *= min(1, tries * once)
            if chance < PROOF:
                return True
        return False

    def _by_digits(self, row: np.ndarray, twin: np.ndarray) -> float:
        """An output that lies 500 steps from 0 and from 1 is matched once in 500 times."""
        sizes, columns = np.unique(self._sizes[twin], return_index=True)  # equal outputs count once
        steps = np.maximum(self._steps[twin], _MARGIN * np.abs(self.outputs[row] - self.outputs[twin]))[columns]
        return float(np.prod(steps[sizes > steps] / sizes[sizes > steps]))

    def _by_rows(self, row: np.ndarray, twin: np.ndarray, others: np.ndarray, is_tied: np.ndarray) -> float:
        """The share of `others` that are about as close to the twin. Where rows of its size tie, it could have too."""
        reach, gaps = _MARGIN * self.gaps(row, twin), self.between(self.outputs[others], self.outputs[twin])
        close = np.divide(reach, gaps, out=np.ones_like(gaps), where=gaps > reach).mean()
        same_facts = (1 + np.count_nonzero(self.facts[others] == self.facts[twin])) / (1 + len(others))
        close *= max(same_facts, close)  # equal labels prove nothing alone, since they may follow a pattern
        sizes, size = self._sizes[others].sum(1), self._sizes[twin].sum()
        ties = is_tied[others][(size / 10 <= sizes) & (sizes <= size * 10)]
        return float(close + ties.sum() / max(len(ties), 1) / len(others))

    @cached_property
    def _sizes(self) -> np.ndarray:
        """How far each output is from 0 and from 1, where scores crowd."""
        return np.minimum(np.abs(self.outputs), np.abs(1 - self.outputs))

    @cached_property
    def _steps(self) -> np.ndarray:
        """The last digit of each output: of float32, unless its whole column is half precision or has few decimals."""
        exact = torch.from_numpy(self.outputs)
        is_half = ((exact.half() == exact) | (exact.bfloat16() == exact)).all(0).numpy()
        steps = np.abs(self.outputs) * np.where(is_half, 2.0**-7, 2.0**-24)
        for decimals in (3, 2, 1, 0):
            is_rounded = np.isclose(self.outputs.round(decimals), self.outputs, rtol=2.0**-22, atol=0).all(0)
            steps[:, is_rounded] = steps[:, is_rounded].clip(min=10.0**-decimals)
        return steps


def hashed_facts(batch: Batch, roles: Roles) -> np.ndarray:
    """Equal for rows whose labels, groups, ids and weights are."""
    hashes = np.zeros(batch.size, np.uint64)
    for name in roles.select(batch.columns, Role.FACT):
        hashes = _hashed(hashes, _matrix(batch, name))
    return hashes


def _matrix(batch: Batch, name: str) -> np.ndarray:
    column = batch.columns[name]
    return column.numpy().reshape(len(column), column.shape[1:].numel())


def _hashed(hashes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    if matrix.dtype.kind == "f":  # all NaNs are one, and so are both zeros
        matrix = np.where(np.isnan(matrix), np.nan, matrix.astype(np.float64) + 0.0).view(np.int64)
    for values in matrix.T:
        mixed = (hashes + values.astype(np.int64).view(np.uint64)) * _MIXER
        hashes = (mixed ^ (mixed >> np.uint64(32))) * _MIXER + np.uint64(1)
    return hashes
