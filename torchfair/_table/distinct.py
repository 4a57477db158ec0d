"""The distinct values of a column."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from torchfair._errors import BadValuesError, counted, listed
from torchfair._table.device import bucketize, group_sums
from torchfair._table.table import COUNT, Table
from torchfair._table.values import Value, decoded

_DENSE_RANGE = 2**14


class Distinct(NamedTuple):
    numbers: Tensor  # the values that occur, as stored
    counts: Tensor  # how many samples have each
    slots: Tensor  # where each stands in a lookup table of `size` entries
    size: int
    positions: Tensor  # each row's place in that table

    def values(self, texts: Mapping[int, str]) -> list[Value]:
        return decoded(self.numbers, texts)

    def lookup(self, results: list[int]) -> Tensor:
        """Each row's result, given one for each distinct value."""
        if results == self.slots.tolist():
            return self.positions
        table = self.positions.new_zeros(self.size)
        table[self.slots] = torch.tensor(results, dtype=torch.int64, device=table.device)
        return table.index_select(0, self.positions)


def distinct(table: Table, name: str) -> Distinct:
    candidates, positions = _factorize(table.columns[name], table.info.texts)
    counts = group_sums(positions, len(candidates), table.columns.get(COUNT))
    slots = counts.nonzero()[:, 0]
    return Distinct(candidates[slots], counts[slots], slots, len(candidates), positions)


def _factorize(column: Tensor, texts: Mapping[int, str]) -> tuple[Tensor, Tensor]:
    """Candidate values, some of which may not occur, and each row's position among them. Sorts as a last resort."""
    if not len(column):
        return column, column.long()
    low, high = (bound.item() for bound in column.aminmax())
    if low != low:
        absent = column.isnan()
        candidates, known = _factorize(column[~absent], texts)
        positions = torch.full_like(column, len(candidates), dtype=torch.int64).masked_scatter_(~absent, known)
        return torch.cat([candidates.to(column.dtype), column.new_full((1,), torch.nan)]), positions
    if low > -_DENSE_RANGE and high < _DENSE_RANGE:
        whole, first = column.long(), min(int(low), 0)
        if not column.is_floating_point() or bool((whole == column).all()):
            return torch.arange(first, int(high) + 1, device=column.device), whole - first if first else whole
    if low in texts:
        candidates = torch.tensor(sorted(texts), dtype=column.dtype, device=column.device)
        positions = bucketize(column, candidates[:-1])
        if torch.equal(candidates.index_select(0, positions), column):
            return candidates, positions
    return column.unique(return_inverse=True)


def refuse(table: Table, wrong: Tensor, values: Tensor, what: str, advice: str) -> None:
    """Raise if any row is marked `wrong`, saying how many samples that is and what they hold."""
    if not wrong.any():
        return
    found = values[wrong]
    shown = [
        value if value != "" else float("nan")
        for value in decoded(found[found == found].unique()[:50], table.info.texts)
    ]
    shown += [float("nan")] if bool((found != found).any()) else []
    number = table.count(wrong if wrong.ndim == 1 else wrong.any(1))
    raise BadValuesError(f"{what} for {counted(number, 'sample')} (found {listed(shown)}). {advice}")
