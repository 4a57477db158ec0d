"""A buffer of fixed size that makes a small update one copy for each column."""

import threading
from collections.abc import Mapping
from typing import final

import torch
from torch import Tensor


@final
class Buffer:
    """Rows are only ever appended, so states that share a buffer each keep seeing their own first rows."""

    __slots__ = ("_capacity", "_filled", "_lock", "columns")

    def __init__(self, like: Mapping[str, Tensor], capacity: int) -> None:
        with torch.inference_mode(False):  # or it could not be written outside inference mode
            self.columns = {name: column.new_zeros((capacity, *column.shape[1:])) for name, column in like.items()}
        self._capacity, self._filled = capacity, 0
        self._lock = threading.Lock()  # the clones of a metric share its buffer, and may be on other threads

    def append(self, after: int, columns: Mapping[str, Tensor]) -> int:
        """Write a batch after the first `after` rows, and return where it ends.

        0 if it does not fit, has other dtypes, or another state has written there already.
        """
        with self._lock:
            if after != self._filled or len(columns) != len(self.columns):
                return 0
            end = 0
            for name, rows in self.columns.items():
                column = columns[name]
                end = end or after + column.shape[0]
                if end > self._capacity or column.dtype is not rows.dtype:
                    return 0
                if rows.is_cpu:  # NumPy copies a few rows much faster
                    rows.numpy()[after:end] = column.numpy()
                else:
                    rows[after:end] = column
            self._filled = end
            return end

    def first(self, rows: int) -> dict[str, Tensor]:
        return {name: column[:rows] for name, column in self.columns.items()}
