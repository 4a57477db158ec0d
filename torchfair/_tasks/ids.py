"""What ids and weights do to a table's rows."""

import math
from collections.abc import Mapping
from typing import Any, final

import numpy as np
import torch.distributed

from torchfair._data.batch import CASE, COUNT, GROUP
from torchfair._data.host import HostBatch
from torchfair._data.values import MISSING, identity
from torchfair._errors import BadValuesError, counted
from torchfair._stats.samples import Cohort

_DESCRIBES_THE_SAMPLE = ("target", "subject_ids", "volume_ids", "sample_weight")
_USUAL_RANKS = 8  # that saved predictions may have come from
_ROUNDING = {"rtol": 2.0**-7, "atol": 1e-4}  # between two passes of one sample in half precision


def id_codes(table: HostBatch, name: str) -> tuple[np.ndarray, int]:
    """A number from 0 for each row's id, and how many ids there are."""
    ids = table.columns[name]
    if ids.dtype == np.float32:
        table.refuse(np.abs(ids) >= 2**24, ids, f"{name} is too large for float32", "Pass ids as integers or strings.")
    table.refuse(np.isnan(ids) | (ids == MISSING), ids, f"{name} is missing", "Give every sample an id.")
    known, codes = np.unique(ids, return_inverse=True)
    return codes, len(known)


def one_row_each(table: HostBatch, name: str, codes: np.ndarray, size: int, advice: str) -> np.ndarray:
    """A row for each id, after checking that the id's rows describe the same sample."""
    chosen = np.zeros(size, np.int64)
    chosen[codes] = np.arange(len(codes))
    for other in filter(_describes_the_sample, table.columns):
        column = _by_meaning(table, other)
        expected = column[chosen[codes]]
        differs = (column != expected) & ~(np.isnan(column) & np.isnan(expected))
        conflicts = np.unique(codes[differs.reshape(len(codes), -1).any(1)])
        if len(conflicts):
            ids, what = counted(len(conflicts), "id"), other.removeprefix(GROUP)
            raise BadValuesError(f"{name} has {ids} whose rows differ in {what!r}. {advice}")
    return chosen


def _describes_the_sample(column: str) -> bool:
    """As opposed to what the model made of it."""
    return column.startswith(GROUP) or column in _DESCRIBES_THE_SAMPLE


def _by_meaning(table: HostBatch, name: str) -> np.ndarray:
    """A column, with equal numbers for the groups "F" and "f", and for None and NaN."""
    if not (name.startswith(GROUP) and table.info.texts):
        return table.columns[name]
    found, numbers = table.distinct(name), dict[str, int]()
    return found.lookup([numbers.setdefault(identity(value), len(numbers)) for value in found.values(table.info.texts)])


def without_repeats(table: HostBatch, cohort: Cohort) -> HostBatch:
    """Each of `sample_ids` once. Where repeats differ in their prediction, the choice ignores their order."""
    if "sample_ids" not in table.columns:
        return table
    codes, size = id_codes(table, "sample_ids")
    if size == len(codes):
        return table
    advice = "An id must name one sample in the whole data set; for several samples of one patient, use subject_ids."
    kept = one_row_each(table, "sample_ids", codes, size, advice)

    repeated = (np.bincount(codes)[codes] > 1).nonzero()[0]
    outputs = sorted(name for name in table.columns.keys() - {"sample_ids", CASE} if not _describes_the_sample(name))
    predictions = np.hstack([table.columns[name][repeated].reshape(len(repeated), -1) for name in outputs], dtype=float)
    order = np.lexsort([*predictions.T, codes[repeated]])
    ids, first, among_ids = np.unique(codes[repeated][order], return_index=True, return_inverse=True)
    predictions = predictions[order]
    alike = np.isclose(predictions, predictions[first[among_ids]], equal_nan=True, **_ROUNDING).all(1)
    _require_only_padding(len(alike) - int(np.count_nonzero(alike)), size)

    kept[ids] = repeated[order[first]]
    cohort.repeats += len(codes) - size
    if _ranks() == 1:  # a sampler's padding must not make a report differ from that of one process
        cohort.note(
            "repeats", f"Left out {counted(len(codes) - size, 'repeat')} of a sample that has the same sample_ids."
        )
    return table.take(kept)


def _ranks() -> int:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_world_size()
    return 1


def _require_only_padding(different: int, ids: int) -> None:
    """A sampler repeats fewer samples than there are ranks, and dropout may give those another prediction."""
    explained = max(1, min(_USUAL_RANKS - 1, ids // 4), _ranks() - 1)
    if different > explained:
        raise BadValuesError(
            f"sample_ids repeats an id with another prediction in {counted(different, 'row')}, which is more than a "
            "sampler's padding explains. For several samples of one patient, pass the ids as subject_ids. Evaluate "
            "several models, folds or epochs one at a time."
        )


@final
class SampleSelector:
    """Gives the fields of `Samples` for any subset of a table's rows."""

    def __init__(self, table: HostBatch) -> None:
        self._size = table.size
        self._unit = 1.0
        self._count = self._weight = table.columns.get(COUNT)
        self._subjects = None
        if "sample_weight" in table.columns:
            self._weight, self._unit = _integer_weights(table)
        if "subject_ids" in table.columns:
            self._subjects = id_codes(table, "subject_ids")[0]

    def fields(self, keep: np.ndarray | None, columns: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """`keep` is a mask over the table's rows, or None for all; `columns` are cut down to it too."""
        fields = {"count": self._count, "weight": self._weight, "subjects": self._subjects}
        if keep is None or keep.all():
            return {"size": self._size, "columns": columns, "unit": self._unit, **fields}
        rows = keep.nonzero()[0]
        fields = {name: column[rows] for name, column in fields.items() if column is not None}
        if self._weight is self._count:
            fields["weight"] = fields.get("count")
        columns = {name: column[rows] for name, column in columns.items()}
        return {"size": len(rows), "rows": rows, "columns": columns, "unit": self._unit, **fields}


def _integer_weights(table: HostBatch) -> tuple[np.ndarray, float]:
    """Weights in the finest power-of-two unit whose total fits int64."""
    given = table.columns["sample_weight"]
    weights = given.astype(np.float64)
    wrong = ~((weights >= 0) & np.isfinite(weights))
    table.refuse(wrong, given, "sample_weight is not a finite, non-negative number", "Fix it.")
    unit = math.ldexp(1.0, math.frexp(weights.max(initial=0))[1] + len(weights).bit_length() - 60)
    return np.ceil(weights / unit).astype(np.int64), unit
