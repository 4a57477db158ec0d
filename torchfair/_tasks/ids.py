"""What ids and weights do to a batch's rows."""

import math
from collections.abc import Mapping
from typing import Any, final

import numpy as np
import torch.distributed

from torchfair._data.batch import COUNT, COVARIATE, GROUP
from torchfair._data.host import HostBatch
from torchfair._data.roles import Role, Roles
from torchfair._data.values import MISSING, identity
from torchfair._errors import BadValuesError, plural
from torchfair._stats.samples import Cohort

BY_SUBJECT = "by subject"  # a flag: each of `subject_ids` counts once
_USUAL_RANKS = 8  # that saved predictions may have come from
_ROUNDING = {"rtol": 2.0**-7, "atol": 1e-4}  # between two passes of one sample in half precision


def id_codes(batch: HostBatch, name: str) -> tuple[np.ndarray, int]:
    """A number from 0 for each row's id, and how many ids there are."""
    ids = batch.columns[name]
    if ids.dtype == np.float32:
        batch.refuse(np.abs(ids) >= 2**24, ids, f"{name} is too large for float32", "Pass ids as integers or strings.")
    batch.refuse(np.isnan(ids) | (ids == MISSING), ids, f"{name} is missing", "Give every sample an id.")
    known, codes = np.unique(ids, return_inverse=True)
    return codes, len(known)


def one_row_each(batch: HostBatch, roles: Roles, name: str, codes: np.ndarray, size: int, advice: str) -> np.ndarray:
    """A row for each id, after checking that the id's rows describe the same sample."""
    chosen = np.zeros(size, np.int64)
    chosen[codes] = np.arange(len(codes))
    for other in roles.select(batch.columns.keys() - {"sample_ids"}, Role.FACT):
        column = _by_meaning(batch, other)
        expected = column[chosen[codes]]
        differs = (column != expected) & ~(np.isnan(column) & np.isnan(expected))
        conflicts = np.unique(codes[differs.reshape(len(codes), -1).any(1)])
        if len(conflicts):
            ids, what = plural(len(conflicts), "id"), other.removeprefix(GROUP).removeprefix(COVARIATE)
            raise BadValuesError(f"{name} has {ids} whose rows differ in {what!r}. {advice}")
    return chosen


def _by_meaning(batch: HostBatch, name: str) -> np.ndarray:
    """A column, with equal numbers for the groups "F" and "f", and for None and NaN."""
    if not (name.startswith((GROUP, COVARIATE)) and batch.info.texts):
        return batch.columns[name]
    found, numbers = batch.distinct(name), dict[str, int]()
    return found.lookup([numbers.setdefault(identity(value), len(numbers)) for value in found.values(batch.info.texts)])


def without_repeats(batch: HostBatch, roles: Roles, cohort: Cohort) -> HostBatch:
    """Each of `sample_ids` once. Where repeats differ in their prediction, the choice ignores their order."""
    if "sample_ids" not in batch.columns:
        return batch
    codes, size = id_codes(batch, "sample_ids")
    if size == len(codes):
        return batch
    advice = "An id must name one sample in the whole data set; for several samples of one patient, use subject_ids."
    kept = one_row_each(batch, roles, "sample_ids", codes, size, advice)

    repeated = (np.bincount(codes)[codes] > 1).nonzero()[0]
    outputs = roles.select(batch.columns, Role.OUTPUT)
    predictions = np.hstack([batch.columns[name][repeated].reshape(len(repeated), -1) for name in outputs], dtype=float)
    order = np.lexsort([*predictions.T, codes[repeated]])
    ids, first, among_ids = np.unique(codes[repeated][order], return_index=True, return_inverse=True)
    predictions = predictions[order]
    alike = np.isclose(predictions, predictions[first[among_ids]], equal_nan=True, **_ROUNDING).all(1)
    _require_only_padding(len(alike) - int(np.count_nonzero(alike)), size)

    kept[ids] = repeated[order[first]]
    cohort.repeats += len(codes) - size
    if _ranks() == 1:  # a sampler's padding must not make a report differ from that of one process
        cohort.note(
            "repeats", f"Left out {plural(len(codes) - size, 'repeat')} of a sample that has the same sample_ids."
        )
    return batch.take(kept)


def _ranks() -> int:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_world_size()
    return 1


def _require_only_padding(different: int, ids: int) -> None:
    """A sampler repeats fewer samples than there are ranks, and dropout may give those another prediction."""
    explained = max(1, min(_USUAL_RANKS - 1, ids // 4), _ranks() - 1)
    if different > explained:
        raise BadValuesError(
            f"sample_ids repeats an id with another prediction in {plural(different, 'row')}, which is more than a "
            "sampler's padding explains. For several samples of one patient, pass the ids as subject_ids. Evaluate "
            "several models, folds or epochs one at a time."
        )


@final
class SampleSelector:
    """Gives the fields of `Samples` for any subset of the rows."""

    def __init__(self, batch: HostBatch) -> None:
        self._size = batch.size
        self._by_subject = BY_SUBJECT in batch.info.flags
        self._optional = {}
        if COUNT in batch.columns:
            self._optional["count"] = batch.columns[COUNT]
        if "sample_weight" in batch.columns:
            self._optional["weight"] = _checked_weights(batch)
        if "subject_ids" in batch.columns:
            self._optional["subjects"] = id_codes(batch, "subject_ids")[0]

    def fields(self, keep: np.ndarray | None, columns: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """`keep` is a mask over the rows, or None for all; `columns` are restricted to it too."""
        fields: dict[str, Any] = {"size": self._size, "columns": columns, **self._optional}
        if keep is not None and not keep.all():
            rows = keep.nonzero()[0]
            fields = {name: column[rows] for name, column in self._optional.items()}
            fields |= {"size": len(rows), "rows": rows, "columns": {name: columns[name][rows] for name in columns}}
        if self._by_subject:  # a patient's weight is shared among those of their samples that are kept
            subjects = fields["subjects"]
            fields["weight"] = fields.get("weight", 1.0) / np.bincount(subjects)[subjects]
        if "weight" not in fields:
            return fields | {"weight": fields.get("count")}
        weight, unit = as_integers(fields["weight"])
        return fields | {"weight": weight, "unit": unit}


def _checked_weights(batch: HostBatch) -> np.ndarray:
    given = batch.columns["sample_weight"]
    weights = given.astype(np.float64)
    wrong = ~((weights >= 0) & np.isfinite(weights))
    batch.refuse(wrong, given, "sample_weight is not a finite, non-negative number", "Fix it.")
    return weights


def as_integers(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights in the finest power-of-two unit whose total fits int64, and that unit."""
    unit = math.ldexp(1.0, math.frexp(weights.max(initial=0))[1] + len(weights).bit_length() - 60)
    return np.ceil(weights / unit).astype(np.int64), unit
