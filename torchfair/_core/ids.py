"""What ids and weights do to a table's rows."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfair._errors import BadValuesError, counted
from torchfair._table.distinct import distinct, refuse
from torchfair._table.table import COUNT, GROUP, Table
from torchfair._table.values import MISSING, identity

_DESCRIBES_THE_SAMPLE = ("target", "subject_ids", "volume_ids", "sample_weight")


def id_codes(table: Table, name: str) -> tuple[Tensor, int]:
    """A number from 0 for each row's id, and how many ids there are."""
    ids = table.columns[name]
    if ids.dtype is torch.float32:
        refuse(table, ids.abs() >= 2**24, ids, f"{name} is too large for float32", "Pass ids as integers or strings.")
    absent = (ids != ids) | (ids == MISSING) if ids.element_size() == 8 else ids != ids
    refuse(table, absent, ids, f"{name} is missing", "Give every sample an id.")
    known, codes = ids.unique(return_inverse=True)
    return codes, len(known)


def one_row_each(table: Table, name: str, codes: Tensor, size: int, advice: str) -> Tensor:
    """A row for each id, after checking that the id's rows describe the same sample."""
    rows = torch.arange(len(codes), device=codes.device)
    first = codes.new_zeros(size).scatter_reduce_(0, codes, rows, "amin", include_self=False)
    for other, column in table.columns.items():
        if other.startswith(GROUP) or other in _DESCRIBES_THE_SAMPLE:
            if other.startswith(GROUP) and table.info.texts:
                column = _by_meaning(table, other)
            expected = column[first[codes]]
            differs = (column != expected) & ((column == column) | (expected == expected))
            conflicts = codes[differs if differs.ndim == 1 else differs.any(1)].unique()
            if len(conflicts):
                ids, what = counted(len(conflicts), "id"), other.removeprefix(GROUP)
                raise BadValuesError(f"{name} has {ids} whose rows differ in {what!r}. {advice}")
    return first


def _by_meaning(table: Table, name: str) -> Tensor:
    """Codes that are equal for "F" and "f", and for None and NaN."""
    found, numbers = distinct(table, name), dict[str, int]()
    return found.lookup([numbers.setdefault(identity(value), len(numbers)) for value in found.values(table.info.texts)])


def without_repeats(table: Table) -> Table:
    """Each of `sample_ids` once. Where repeats differ in their prediction, the choice ignores their order."""
    if "sample_ids" not in table.columns:
        return table
    codes, size = id_codes(table, "sample_ids")
    if size == len(codes):
        return table
    advice = "An id must name one sample in the whole data set; for several samples of one patient, use subject_ids."
    kept = one_row_each(table, "sample_ids", codes, size, advice)
    repeated = (torch.bincount(codes)[codes] > 1).nonzero()[:, 0]
    keys = [column[repeated].reshape(len(repeated), -1).cpu().double() for _, column in sorted(table.columns.items())]
    ids = codes[repeated].cpu().numpy()
    order = np.lexsort([*torch.cat(keys, 1).numpy().T, ids])
    lowest = repeated[order[np.unique(ids[order], return_index=True)[1]]]
    kept[codes[lowest]] = lowest
    return table.take(kept)


class Rows:
    """Gives the fields of `Samples` for any subset of a table's rows."""

    def __init__(self, table: Table) -> None:
        self._table = table
        count = table.columns.get(COUNT)
        weight, self._unit = _integer_weights(table) if "sample_weight" in table.columns else (count, 1.0)
        subjects = id_codes(table, "subject_ids")[0] if "subject_ids" in table.columns else None
        self._columns = {"count": count, "weight": weight, "subjects": subjects}

    def fields(self, keep: Tensor | None, **columns: Tensor | None) -> dict[str, Any]:
        """`keep` is a mask over the table's rows, or None for all; `columns` are cut down to it too."""
        rows = None if keep is None or bool(keep.all()) else keep.nonzero()[:, 0]
        taken = {
            name: column if column is None or rows is None else column[rows]
            for name, column in (self._columns | columns).items()
        }
        size = self._table.size if rows is None else len(rows)
        return {"device": self._table.device, "size": size, "rows": rows, "unit": self._unit, **taken}


def _integer_weights(table: Table) -> tuple[Tensor, float]:
    """Weights in the finest power-of-two unit whose total fits int64."""
    weights = table.columns["sample_weight"].double()
    wrong = ~((weights >= 0) & weights.isfinite())
    refuse(
        table, wrong, table.columns["sample_weight"], "sample_weight is not a finite, non-negative number", "Fix it."
    )
    largest = weights.max().item() if len(weights) else 1.0
    unit = math.ldexp(1.0, math.frexp(largest)[1] + len(weights).bit_length() - 60)
    return (weights / unit).ceil().long(), unit
