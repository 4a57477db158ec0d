"""A buffer of fixed size that makes a small update one copy for each column."""

import threading
from collections.abc import Mapping
from typing import Any, final

import torch
from torch import Tensor


@final
class Buffer:
    """Rows are only ever appended, so states that share a buffer each keep seeing their own first rows.

    On the CPU NumPy owns the rows. It copies a few much faster, and `share_memory()` cannot take them away.
    """

    __slots__ = ("_capacity", "_filled", "_is_cpu", "_lock", "_stores", "columns")

    def __init__(self, like: Mapping[str, Tensor], capacity: int) -> None:
        self._is_cpu = all(column.is_cpu for column in like.values())
        self._stores: list[tuple[str, torch.dtype, Any]] = []
        for name, column in like.items():
            with torch.inference_mode(False):  # or it could not be written outside inference mode
                zeros = column.new_zeros((capacity, *column.shape[1:]))
            self._stores.append((name, column.dtype, zeros.numpy() if self._is_cpu else zeros))
        self._capacity, self._filled = capacity, 0
        self._lock = threading.Lock()  # the clones of a metric share its buffer, and may be on other threads
        self.columns = self.first(capacity)

    def append(self, after: int, columns: Mapping[str, Tensor]) -> int:
        """Write a batch after the first `after` rows, and return where it ends.

        0 if it does not fit, has other dtypes, or another state has written there already.
        """
        with self._lock:
            if after != self._filled or len(columns) != len(self._stores):
                return 0
            end = 0
            for name, dtype, store in self._stores:
                column = columns[name]
                end = end or after + column.shape[0]
                if end > self._capacity or column.dtype is not dtype:
                    return 0
                store[after:end] = column.numpy() if self._is_cpu else column
            self._filled = end
            return end

    def first(self, rows: int) -> dict[str, Tensor]:
        if self._is_cpu:
            return {name: torch.from_numpy(store[:rows]) for name, _, store in self._stores}
        return {name: store[:rows] for name, _, store in self._stores}
