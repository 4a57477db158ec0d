"""Whether two rows are equal, and how likely different samples are to be that equal by chance."""

from functools import cached_property
from typing import final

import numpy as np
import torch

from torchfair._data.batch import Batch
from torchfair._data.roles import Role, Roles

PROOF = 1e-3  # rows are left out only where chance would make them equal less often than this
ROUNDING = 1e-3  # the relative difference between two passes of one sample, in another batch or on another device

_NEAR_ZERO = 1e-3  # of a column's largest value: below that, rounding need not shrink with the value
_COARSE = 0.05  # the chance that is allowed for a tie in half precision, or with three decimals
_CROWDING = 0.2  # the share of the samples that may lie within a factor of e, in their distance from 0 or from 1
_FLOAT32_STEP = 2.0**-24
_MARGIN = 30  # on the chance of so small a difference, which one neighbour estimates poorly
_NEIGHBOURS = 32
_MOST_PAIRS = 32
_FEWEST_UNIQUE = 0.1
_FAR = 1e100  # stands in for NaN and the infinities
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@final
class Fingerprints:
    """Rows, ready to be compared. The methods take arrays of positions among them."""

    def __init__(self, batch: Batch, roles: Roles) -> None:
        self.facts = hashed_facts(batch, roles)
        columns = [_matrix(batch, name).astype(np.float64) for name in roles.select(batch.columns, Role.OUTPUT)]
        outputs = np.hstack(columns)
        largest = np.concatenate([np.full(column.shape[1], _largest(column)) for column in columns])
        outputs = np.nan_to_num(outputs, nan=-_FAR, posinf=2 * _FAR, neginf=-2 * _FAR)
        varies = (outputs != outputs[:1]).any(0)  # a constant tells no rows apart
        self.outputs = outputs[:, varies]
        self._floor = _NEAR_ZERO * largest[varies] + np.finfo(np.float64).tiny

    def gaps(self, rows: np.ndarray, twins: np.ndarray) -> np.ndarray:
        """The largest relative difference between the outputs; infinite where the facts differ."""
        return np.where(self.facts[rows] == self.facts[twins], self.gaps_of_outputs(rows, twins), np.inf)

    def gaps_of_outputs(self, rows: np.ndarray, twins: np.ndarray) -> np.ndarray:
        return self.between(self.outputs[rows], self.outputs[twins])

    def between(self, outputs: np.ndarray, others: np.ndarray) -> np.ndarray:
        size = np.maximum(np.abs(outputs), np.abs(others)) + self._floor
        return (np.abs(outputs - others) / size).max(-1, initial=0)

    @cached_property
    def _output_hashes(self) -> np.ndarray:
        return _hashed(np.zeros(len(self.facts), np.uint64), self.outputs)

    def hashes(self) -> np.ndarray:
        """Equal for rows that are equal in every fact and output."""
        return _hashed(self.facts, self.outputs)

    def ties(self, among: np.ndarray) -> np.ndarray:
        """For each of these rows, whether another of them has just the same outputs."""
        _, kinds, counts = np.unique(self._output_hashes[among], return_inverse=True, return_counts=True)
        return counts[kinds] > 1

    def chance(self, rows: np.ndarray, twins: np.ndarray, among: np.ndarray) -> float:
        """That other samples would be as close to `twins` as `rows` are, if drawn like `among`, which holds the twins.

        Twins with the same outputs count once, since neighbouring samples are often alike, as empty slices are.
        """
        tied = self.ties(among)
        if len(among) < 2 or 1 - tied.mean() < _FEWEST_UNIQUE:  # decisions, or data that goes round and round
            return 1.0
        chance = 1.0
        for pair in np.sort(np.unique(self._output_hashes[twins], return_index=True)[1])[:_MOST_PAIRS]:
            twin, others = twins[pair], among != twins[pair]
            gap = float(self.gaps(rows[pair], twin))
            by_neighbours = self._chance_by_neighbours(twin, gap, among[others], tied[others])
            chance *= max(by_neighbours, self._chance_by_precision(rows[pair], twin))
        return chance

    def _chance_by_neighbours(self, twin: np.ndarray, gap: float, others: np.ndarray, tied: np.ndarray) -> float:
        distances = self.gaps_of_outputs(others, twin)
        as_close = np.count_nonzero((distances <= 2 * gap) & (self.facts[others] == self.facts[twin]))
        if as_close:
            return (as_close + 1) / (len(others) + 1)
        # An output that occurs once recurs about as often as those around it do (Good, Biometrika 40:237, 1953).
        by_ties = tied[np.argsort(distances, kind="stable")[:_NEIGHBOURS]].mean()
        by_density = _MARGIN * gap / distances.min(where=distances > gap, initial=1)
        return min(1.0, float(max(by_ties, by_density)) / len(others))

    def _chance_by_precision(self, row: np.ndarray, twin: np.ndarray) -> float:
        """The least that the outputs' digits allow, which is all there is to go by among few rows."""
        values, columns = np.unique(np.abs(self.outputs[twin]), return_index=True)
        differences = np.maximum(np.abs(self.outputs[row] - self.outputs[twin])[columns], _FLOAT32_STEP * values)
        with np.errstate(divide="ignore", invalid="ignore"):
            chances = _CROWDING * differences / np.minimum(values, np.abs(1 - values))
            chances[self._is_coarse[columns]] = _COARSE
            chances = np.where(self._is_whole[columns], 2 / values, chances)  # counts, or classes
        return float(chances.clip(max=1).prod(where=(values != 0) & (values != 1) & (values < _FAR)))

    @cached_property
    def _is_whole(self) -> np.ndarray:
        return np.all(self.outputs % 1 == 0, axis=0)

    @cached_property
    def _is_coarse(self) -> np.ndarray:
        """For each column, whether it came in half precision or with three decimals."""
        exact = torch.from_numpy(self.outputs)
        is_half = ((exact.half() == exact) | (exact.bfloat16() == exact)).numpy()
        is_short = np.isclose(self.outputs.round(3), self.outputs, rtol=2e-7, atol=0)
        return np.all(is_half | is_short, axis=0)


def hashed_facts(batch: Batch, roles: Roles) -> np.ndarray:
    """Equal for rows whose labels, groups, ids and weights are."""
    hashes = np.zeros(batch.size, np.uint64)
    for name in roles.select(batch.columns, Role.FACT):
        hashes = _hashed(hashes, _matrix(batch, name))
    return hashes


def _matrix(batch: Batch, name: str) -> np.ndarray:
    column = batch.columns[name]
    return column.numpy().reshape(len(column), column.shape[1:].numel())


def _largest(values: np.ndarray) -> float:
    return float(np.abs(values).max(where=np.isfinite(values), initial=0))


def _hashed(hashes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    if matrix.dtype.kind == "f":  # all NaNs are one, and so are both zeros
        matrix = np.where(np.isnan(matrix), np.nan, matrix.astype(np.float64) + 0.0).view(np.int64)
    for values in matrix.T:
        mixed = (hashes + values.astype(np.int64).view(np.uint64)) * _MIXER
        hashes = (mixed ^ (mixed >> np.uint64(32))) * _MIXER + np.uint64(1)
    return hashes
