"""A buffer of fixed size that makes a small update one copy for each column."""

from collections.abc import Mapping
from typing import final

import torch
from torch import Tensor

from torchfair._data.device import row_writer


@final
class Buffer:
    """Rows are only ever appended, so states that share a buffer each keep seeing their own first rows."""

    __slots__ = ("_capacity", "_filled", "_writers", "columns")

    def __init__(self, like: Mapping[str, Tensor], capacity: int) -> None:
        with torch.inference_mode(False):  # or it could not be written outside inference mode
            self.columns = {name: column.new_zeros((capacity, *column.shape[1:])) for name, column in like.items()}
        self._capacity, self._filled = capacity, 0
        self._writers = [(name, column.dtype, row_writer(column)) for name, column in self.columns.items()]

    def append(self, after: int, columns: Mapping[str, Tensor]) -> int:
        """Write a batch after the first `after` rows, and return where it ends.

        0 if it does not fit, has other dtypes, or another state has written there already.
        """
        if after != self._filled or len(columns) != len(self._writers):
            return 0
        end = 0
        for name, dtype, write in self._writers:
            column = columns[name]
            end = end or after + column.shape[0]
            if end > self._capacity or column.dtype is not dtype:
                return 0
            write(slice(after, end), column)
        self._filled = end
        return end

    def first(self, rows: int) -> dict[str, Tensor]:
        return {name: column[:rows] for name, column in self.columns.items()}
