"""Every conjunction of a few conditions, and sums over the samples of all of them at once."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import final

import numpy as np

from torchfair._stats.search.conditions import Column

Rule = list[tuple[Column, int]]  # each column, with the position of its condition
_LARGEST_TABLE = 4096  # cells, so that it stays in the cache


def count_rules(conditions: Sequence[int], depth: int) -> int:
    """How many rules columns with so many conditions give, without listing them."""
    by_depth = [1] + [0] * depth
    for count in conditions:
        by_depth[1:] = [without + shorter * count for without, shorter in zip(by_depth[1:], by_depth, strict=False)]
    return sum(by_depth[1:])


@final
class Rules:
    """They are numbered from the shortest. A cell holds the `rows` that no condition tells apart."""

    def __init__(self, columns: Sequence[Column], rows: np.ndarray, depth: int) -> None:
        from scipy.sparse import csc_array

        self._columns = columns
        codes = [column.codes[rows] for column in columns]
        self._shape = [max(column.levels, int(each.max()) + 1) for column, each in zip(columns, codes, strict=True)]
        self._sets = [each for size in range(1, depth + 1) for each in combinations(range(len(columns)), size)]
        self._starts = np.cumsum([0, *(math.prod(len(columns[index]) for index in each) for each in self._sets)])
        self.size = int(self._starts[-1])
        self.cell_of_row = _cells(codes, self._shape)
        self.cells = int(self.cell_of_row.max()) + 1
        example = np.empty(self.cells, np.int64)
        example[self.cell_of_row] = rows
        codes = [column.codes[example] for column in columns]

        ones, each_once = np.ones(self.cells), np.arange(self.cells + 1, dtype=np.int32)
        self._tables = []
        for axes, sets in self._shared_tables().items():
            shape = [self._shape[axis] for axis in axes]
            places = np.ravel_multi_index([codes[axis] for axis in axes], shape).astype(np.int32)
            self._tables.append((axes, csc_array((ones, places, each_once), (math.prod(shape), self.cells)), sets))

    def _shared_tables(self) -> dict[tuple[int, ...], list[int]]:
        """Cross-tables of several columns, and the sets that each serves. Each costs one pass over the cells."""
        limit = min(_LARGEST_TABLE, self.cells // 8)
        narrowest_first = sorted(range(len(self._shape)), key=self._shape.__getitem__)
        waiting = {each: position for position, each in enumerate(self._sets)}
        tables = {}
        while waiting:
            longest = next(reversed(waiting))
            axes = set(longest)
            for axis in narrowest_first:
                if math.prod(self._shape[each] for each in axes | {axis}) <= limit:
                    axes.add(axis)
            served = [each for size in range(len(longest)) for each in combinations(sorted(axes), size + 1)]
            tables[tuple(sorted(axes))] = [waiting.pop(each) for each in served if each in waiting]
        return tables

    def sums(self, by_cell: np.ndarray) -> np.ndarray:
        """(cells, columns) -> (rules, columns)."""
        by_cell, width = np.ascontiguousarray(by_cell), by_cell.shape[1]
        by_rule = np.empty((self.size, width))
        for axes, tabulate, sets in self._tables:
            table = (tabulate @ by_cell).reshape(*(self._shape[axis] for axis in axes), width)
            for position in sets:
                kept = self._sets[position]
                sums = table.sum(tuple(place for place, axis in enumerate(axes) if axis not in kept))
                done = 1
                for axis in kept:
                    sums = self._columns[axis].sums(sums.reshape(done, self._shape[axis], -1))
                    done *= len(self._columns[axis])
                by_rule[self._starts[position] : self._starts[position + 1]] = sums.reshape(done, width)
        return by_rule

    def __getitem__(self, number: int) -> Rule:
        position = self._starts.searchsorted(number, side="right") - 1
        columns = [self._columns[index] for index in self._sets[position]]
        conditions = np.unravel_index(number - self._starts[position], list(map(len, columns)))
        return list(zip(columns, map(int, conditions), strict=True))


def members(rule: Rule) -> np.ndarray:
    """A mask over all the rows."""
    return np.logical_and.reduce([column.holds(index) for column, index in rule])


def _cells(codes: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    key, span = np.zeros(len(codes[0]), np.int64), 1
    for column, size in zip(codes, shape, strict=True):
        if span * size >= 2**62:
            key, span = np.unique(key, return_inverse=True)[1], len(key)
        key, span = key * size + column, span * size
    return np.unique(key, return_inverse=True)[1]
