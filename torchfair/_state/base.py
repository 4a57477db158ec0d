"""What the two kinds of state have in common."""

from collections.abc import Iterable
from typing import Any, Self

import torch
from torch import Tensor

from torchfair._state.trail import Trail
from torchfair._table.table import Table, TableInfo

_NO_INFO = TableInfo()


class State(list[Tensor]):
    """An immutable list of tensors, with what the host knows about them.

    It is a list because torchmetrics expects one. It carries everything else itself because the members of a
    `MetricCollection` compute group share this one object and nothing more.
    """

    __slots__ = ("info", "names", "stamp", "trail")

    def __init__(self, tensors: Iterable[Tensor] = (), names: tuple[str, ...] = (), info: TableInfo = _NO_INFO) -> None:
        self += tensors
        self.names = names
        self.info = info
        self.stamp: bytes | None = None  # names these samples in a cache, on whichever device they are
        self.trail: Trail | None = None  # how the samples arrived, which matters on several ranks

    def table(self) -> Table:
        """All the samples."""
        return Table({}, self.info)

    def to(self, device: torch.device) -> "State":
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # `collection["name"]` deep-copies state on every access, which would make an epoch quadratic.
        return self


def moved(state: State, device: torch.device) -> State:
    """The same samples on `device`."""
    if not state or state[0].device == device:
        return state
    result = state.to(device)
    result.stamp = state.stamp
    if state.trail is not None:
        result.trail = state.trail.to(device)
    return result
