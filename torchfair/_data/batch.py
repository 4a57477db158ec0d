"""The one shape that samples have between `update` and `compute`."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from torchfair._data.device import empty, move, widest_float

GROUP = "group:"  # a column named "group:sex" holds the attribute "sex"
COVARIATE = "covariate:"
COUNT = "count"  # how many samples a row stands for, where that is not 1
LANE = "lane"  # which column of a score matrix a row came from, in a state of counts
CASE = "case"  # a hash of the name that a table or a file gave the sample; 0 for none

BOOLEAN = "boolean "  # followed by the name of a column that came as booleans
CATEGORICAL = "categorical "  # likewise, with a categorical dtype
TYPED = "text "  # followed by the name of a column that came as text
INTERVALS = "intervals "  # likewise, as pandas' intervals
PADDED = "padded "  # followed by a column's name and one of its texts, in `names`
SAME_ON_EVERY_RANK = "same on every rank"
PADDING_KEPT = "padding kept"
TOO_MANY_TEXTS = "too many texts"

_MAX_TEXTS = 100_000


Names = Mapping[str, str | int]
"""What hashed ids were given as, by `name_key`."""


def name_key(column: str, number: float) -> str:
    return f"{column} {number}"


def _joined_names(first: tuple[Names, ...], second: tuple[Names, ...]) -> tuple[Names, ...]:
    """Parts merge like the digits of a counter, so that a batch does not copy all the names before it."""
    parts = list(first)
    for part in second:
        while parts and len(parts[-1]) <= 2 * len(part):
            part = {**parts.pop(), **part}
        parts.append(part)
    return tuple(parts)


class BatchInfo(NamedTuple):
    """What the host knows about a batch, beside its tensors."""

    width: int = 0  # columns of `preds`, or classes of a mask; 0 for a vector
    texts: Mapping[int, str] = {}  # the text that each text code stands for
    flags: frozenset[str] = frozenset()
    repeats: int = 0  # samples that a sync left out, because a sampler repeated them or another rank held them too
    possible_repeats: int = 0  # samples that it kept, though they may be such
    names: tuple[Names, ...] = ()  # of a mask's case and ids, and of text that had spaces around it
    outputs: frozenset[str] = frozenset()  # the columns that the task declares as such
    details: frozenset[str] = frozenset()  # likewise. A batch may lack these; its rows then hold NaN or 0

    def flagged(self, flag: str) -> "BatchInfo":
        return self._replace(flags=self.flags | {flag})

    def joined(self, other: "BatchInfo") -> "BatchInfo":
        """The same object where `other` adds nothing, as most batches do."""
        if other is self:
            return self
        joined = self
        if not other.flags <= self.flags:
            joined = joined._replace(flags=self.flags | other.flags)
        if not other.texts.keys() <= self.texts.keys():
            if len(self.texts) > _MAX_TEXTS:
                joined = joined.flagged(TOO_MANY_TEXTS)
            else:
                joined = joined._replace(texts={**self.texts, **other.texts})
        if other.names:
            joined = joined._replace(names=_joined_names(self.names, other.names))
        if other.repeats or other.possible_repeats:
            possible = self.possible_repeats + other.possible_repeats
            joined = joined._replace(repeats=self.repeats + other.repeats, possible_repeats=possible)
        return joined


class Batch(NamedTuple):
    """Columns of equal length on one device. A batch is never changed in place."""

    columns: Mapping[str, Tensor]
    info: BatchInfo = BatchInfo()

    @property
    def size(self) -> int:
        for column in self.columns.values():
            return column.shape[0]
        return 0

    @property
    def device(self) -> torch.device:
        return next(iter(self.columns.values())).device

    @property
    def attributes(self) -> list[str]:
        return [name.removeprefix(GROUP) for name in self.columns if name.startswith(GROUP)]

    def take(self, rows: Tensor | slice) -> "Batch":
        return Batch({name: column[rows] for name, column in self.columns.items()}, self.info)

    def with_columns(self, **columns: Tensor) -> "Batch":
        return Batch({**self.columns, **columns}, self.info)

    def to(self, device: torch.device) -> "Batch":
        return Batch({name: move(column, device) for name, column in self.columns.items()}, self.info)

    def clone(self) -> "Batch":
        return Batch({name: column.clone() for name, column in self.columns.items()}, self.info)

    def samples(self) -> int:
        """How many samples all the rows stand for."""
        if COUNT not in self.columns:
            return self.size
        if LANE in self.columns:
            return int(self.columns[COUNT][self.columns[LANE] == 0].sum())
        return int(self.columns[COUNT].sum())


def require_same_form(names: Sequence[str], width: int, batch: Batch) -> None:
    """Refuse a batch that cannot continue the samples seen so far."""
    bookkeeping = {COUNT, LANE, *batch.info.details}
    before, now = set(names) - bookkeeping, batch.columns.keys() - bookkeeping
    if before != now:
        raise ValueError(
            f"Every batch, on every rank, must pass the same arguments and attributes, but some hold {sorted(before)} "
            f"and others {sorted(now)}. Pass the same ones, or use a metric for each kind of batch."
        )
    if width != batch.info.width:
        raise ValueError(
            f"Every batch, on every rank, must have the same number of classes or columns, but some have {width or 1} "
            f"and others {batch.info.width or 1}. Pass the inputs in one form throughout."
        )


def common_dtype(name: str, dtypes: set[torch.dtype], info: BatchInfo, device: torch.device) -> torch.dtype:
    """The dtype of a column whose batches came in several."""
    dtype, is_output = reduce(torch.promote_types, dtypes), name in info.outputs
    if dtype.is_floating_point and not is_output and (info.texts or name.endswith("_ids")):
        return widest_float(device)  # ids and text codes need 53 bits
    if torch.float32 in dtypes and (is_output or name.startswith((GROUP, COVARIATE))):
        return torch.float32  # widened, a float32 0.3 would be above a threshold of 0.3, and no tie with a float64 one
    return dtype


def join_column(name: str, parts: Sequence[Tensor], info: BatchInfo) -> Tensor:
    dtypes = {part.dtype for part in parts}
    if len(dtypes) > 1:
        dtype = common_dtype(name, dtypes, info, parts[0].device)
        parts = [part.to(dtype) for part in parts]
    if len(parts) == 1:
        return parts[0]
    shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
    return torch.cat(list(parts), out=empty(shape, parts[0].dtype, parts[0].device))


def join_batches(batches: Sequence[Batch]) -> Batch:
    batches = [batch for batch in batches if batch.columns]
    if not batches:
        return Batch({})
    if len(batches) == 1:
        return batches[0]
    first = batches[0]
    for batch in batches[1:]:
        require_same_form(list(first.columns), first.info.width, batch)
    info = reduce(BatchInfo.joined, (batch.info for batch in batches))
    examples = {name: column for batch in batches for name, column in batch.columns.items()}
    parts = {name: [_column_of(batch, name, like) for batch in batches] for name, like in examples.items()}
    return Batch({name: join_column(name, parts[name], info) for name in parts}, info)


def _column_of(batch: Batch, name: str, like: Tensor) -> Tensor:
    """A batch's column, or what stands for one that it may lack."""
    if name in batch.columns:
        return batch.columns[name]
    shape = (batch.size, *like.shape[1:])
    if name == COUNT:
        return like.new_ones(shape)
    if like.is_floating_point():
        return like.new_full(shape, torch.nan)
    return like.new_zeros(shape)
