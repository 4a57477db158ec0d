"""Tensors, lists, NumPy, pandas and polars, read into the columns of a `Batch`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from functools import lru_cache
from itertools import count
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import BOOLEAN, CATEGORICAL, GROUP, INTERVALS, PADDED, TYPED, Batch, BatchInfo
from torchfair._data.device import move
from torchfair._data.values import MISSING, Value, plain, require_number, text_code, text_hash

_WIDER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.uint16: torch.int32,
    torch.uint32: torch.int64,
    torch.uint64: torch.int64,
}
_NUMBER_TYPES = (int, float, np.number, np.bool_)

Translate = Callable[[Value], Value]


HALF_PRECISION = (torch.bfloat16, torch.float16)


@lru_cache(maxsize=1024)
def half_precision_flag(name: str, dtype: torch.dtype) -> str:
    """The flag of a column that came in one of `HALF_PRECISION`."""
    return f"{dtype} {name}"


def _as_id(value: Value) -> Value:
    """7 and "7" are one id, but "007" is another."""
    spells_number = isinstance(value, str) and value.isdecimal() and len(value) < 19 and str(int(value)) == value
    return int(value) if spells_number else value


def id_number(text: str) -> float:
    """What a column of ids holds for this text."""
    value = _as_id(text)
    if isinstance(value, str):
        return text_hash(value)
    return value


def bare(values: Tensor) -> Tensor:
    """A plain tensor with no autograd graph, and no subclass such as MONAI's MetaTensor."""
    if values.requires_grad:
        values = values.detach()
    if type(values) is Tensor:
        return values
    if hasattr(values, "placements"):
        return bare(_whole(values))
    if hasattr(values, "trigger_wait"):  # the output of a tensor-parallel layer, whose collective may be under way
        return bare(values.trigger_wait())
    return values.as_subclass(Tensor)


def _whole(dtensor: Any) -> Tensor:
    """Gathering shards here would hang any rank that makes no such update."""
    if not all(placement.is_replicate() for placement in dtensor.placements):
        raise TypeError(
            f"A DTensor with the placements {dtensor.placements} is not whole on this rank. Pass its .full_tensor(), "
            "or its .to_local() if only its samples are sharded and the other arguments hold the same ones."
        )
    return dtensor.to_local()


def from_numpy(array: np.ndarray) -> Tensor:
    # The field of a structured array has strides that are no multiple of its size.
    has_plain_strides = all(stride >= 0 and not stride % array.itemsize for stride in array.strides)
    usable = array.flags.writeable and array.dtype.isnative and has_plain_strides
    return torch.from_numpy(array if usable else array.astype(array.dtype.newbyteorder("=")))


def as_array(data: Any, name: str) -> Tensor | np.ndarray:
    """A tensor where the data are all numbers, otherwise an array of objects."""
    if isinstance(data, Tensor):
        return bare(data)
    if isinstance(data, str | bytes | Mapping | Set) or not isinstance(data, Iterable | np.number | np.bool_):
        raise TypeError(
            f"{name} must be a tensor, array, Series or list with one entry for each sample, "
            f"but it is a {type(data).__name__}."
        )
    if isinstance(data, np.ma.MaskedArray):
        data = data.tolist()
    if hasattr(data, "__array__"):
        array = np.asarray(data)
    else:
        data = list(cast(Iterable[Any], data))
        types = set(map(type, data))
        if types and all(issubclass(kind, Tensor) for kind in types):
            if len({item.shape for item in data}) > 1:
                raise ValueError(f"{name} is a list of tensors of different shapes. Join batches with torch.cat.")
            return torch.stack([bare(item) for item in data])
        array = np.array(data, dtype=None if all(issubclass(kind, _NUMBER_TYPES) for kind in types) else object)
        if types == {int} and array.dtype.kind == "f":  # some are beyond int64
            array = np.array(data, dtype=object)
    if array.dtype == object and array.size and isinstance(array.flat[0], np.ndarray | list):
        array = np.array(array.tolist(), dtype=object)  # a Series whose cells are rows
    if array.dtype.kind in "biuf":
        return from_numpy(array)
    return np.where(np.isnat(array), "", array.astype(str)) if array.dtype.kind == "M" else array


def is_categorical(data: Any) -> bool:
    """Whether a pandas or polars column has a dtype that declares categories."""
    return type(getattr(data, "dtype", None)).__name__.startswith(("Categorical", "Enum"))


def _factorized(data: Any, name: str) -> tuple[np.ndarray, list[Any]] | Tensor:
    """Positions in a list of the distinct values; or a tensor, where the data are all numbers."""
    if hasattr(data, "factorize") and data.dtype.kind not in "biuf":
        try:
            positions, distinct = data.factorize(use_na_sentinel=False)
            return positions, list(distinct)
        except TypeError:  # cells that are rows
            pass
    if type(data) in (list, tuple) and data and type(data[0]) is str:
        items, shape = data, (len(data),)
    else:
        array = as_array(data, name)
        if isinstance(array, Tensor):
            return array
        items, shape = array.ravel().tolist(), array.shape
    position: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        positions = np.fromiter(map(position.__getitem__, items), np.int64, len(items))
    except TypeError:
        raise ValueError(
            f"{name.removeprefix(GROUP)} must hold one value, or a row of the same length, for each sample. "
            "Pass several attributes as a dict of columns, not as a dict for each sample."
        ) from None
    return positions.reshape(shape), list(position)


def named_columns(data: Any, argument: str, unnamed: str) -> dict[str, Any]:
    """A dict, a frame, a matrix or one column, as columns by name."""
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        keys = list(getattr(data, "columns", data))
        if not keys or len(set(map(str, keys))) < len(keys):
            raise ValueError(f"{argument} needs at least one column, each with its own name, but it has {keys!r}.")
        return {str(key): data[key] for key in keys}
    if getattr(data, "ndim", 1) == 2 and data.shape[1] > 1:
        return {f"{unnamed}_{index}": data[:, index] for index in range(data.shape[1])}
    name = getattr(data, "name", None)
    if isinstance(name, str) and name:
        return {name: data}
    return {unnamed: data}


def plain_columns(arguments: Mapping[str, Any]) -> tuple[list[Tensor], list[Any]]:
    """The arguments with (N, 1) as (N,), and their form; nothing unless all are plain tensors, or dicts of them."""
    columns, form = [], []
    for name, data in arguments.items():
        if data is not None:
            for key, value in data.items() if type(data) is dict else ((None, data),):
                if type(value) is not Tensor or value.requires_grad:
                    return [], []
                shape = value.shape
                columns.append(value[:, 0] if len(shape) == 2 and shape[1] == 1 else value)
                form.append((name, key, value.dtype, value.device, shape))
    return columns, form


def same_memory(ours: Iterable[Tensor], theirs: Iterable[Tensor]) -> bool:
    def places(tensors: Iterable[Tensor]) -> list[Any]:
        return [(tensor.data_ptr(), tensor.dtype, tensor.device, tensor.shape) for tensor in tensors]

    found = places(ours)
    return found == places(theirs) and len(set(found)) == len(found)  # one tensor passed twice proves no order


class BatchBuilder:
    """Collects one batch's columns, and checks what can be checked without looking at a tensor's values."""

    __slots__ = ("columns", "earlier_flags", "flags", "names", "texts")

    def __init__(self, earlier_flags: frozenset[str] = frozenset()) -> None:
        self.earlier_flags = earlier_flags  # of the batches that this one continues
        self.columns: dict[str, Tensor] = {}
        self.texts: dict[int, str] = {}
        self.flags: list[str] = []
        self.names: dict[str, str | int] = {}

    def read(self, data: Any, name: str, translate: Translate | None = None, keep_text: bool = True) -> Tensor:
        """`data` as numbers, with text as text codes, and a trailing axis of length 1 dropped."""
        read = bare(data) if isinstance(data, Tensor) else _factorized(data, name)
        if isinstance(read, Tensor):
            values = read
            dtype = values.dtype
            if dtype in _WIDER:
                if dtype.is_floating_point:
                    self.flags.append(half_precision_flag(name, dtype))
                values = values.to(_WIDER[dtype])
            elif dtype is torch.bool:
                self.flags.append(BOOLEAN + name)
                values = values.to(torch.uint8)
            elif dtype.is_complex:
                raise TypeError(f"{name} must hold real numbers, but its dtype is {dtype}.")
        else:
            positions, distinct = read
            if is_categorical(data):
                self.flags.append(CATEGORICAL + name)
            if any(isinstance(value, bool | np.bool_) for value in distinct):
                self.flags.append(BOOLEAN + name)
            if str in map(type, distinct):
                self.flags.append(TYPED + name)
            if keep_text:
                self._remember_spellings(name, distinct)
            values = torch.from_numpy(np.asarray(self._encode(distinct, translate, keep_text).take(positions)))
        if values.ndim == 1:
            return values
        if values.ndim == 0:  # a last batch of one sample, after `squeeze()`
            return values[None]
        return values[:, 0] if values.shape[1:] == (1,) else values

    def _remember_spellings(self, name: str, distinct: list[Any]) -> None:
        """A subgroup's conditions must match the user's own column."""
        for value in distinct:
            if isinstance(value, str):
                if value != value.strip():
                    self.names[f"{PADDED}{name} {value}"] = str(value)
            elif type(value).__name__ == "Interval":
                self.flags.append(INTERVALS + name)

    def _encode(self, distinct: list[Any], translate: Translate | None, keep_text: bool) -> np.ndarray:
        numbers: list[float] = []
        for value in map(plain, distinct):
            value = translate(value) if translate else value
            if not isinstance(value, str):
                numbers.append(value)
            elif keep_text or not value:
                numbers.append(code := text_code(value))
                self.texts[code] = value
            else:
                numbers.append(text_hash(value))
        if float not in map(type, numbers):
            return np.array(numbers, dtype=np.int64)
        return np.array([np.nan if number == MISSING else number for number in numbers])  # NaN survives float32

    def add_vector(self, name: str, data: Any, translate: Translate | None = None, keep_text: bool = True) -> None:
        values = self.read(data, name, translate, keep_text)
        if values.ndim != 1:
            raise ValueError(f"{name} must have one value for each sample, but its shape is {tuple(values.shape)}.")
        self.columns[name] = values

    def add_numbers(self, name: str, data: Any) -> None:
        self.add_vector(name, data, lambda value: require_number(value, name))

    def add_ids(self, name: str, data: Any) -> None:
        if isinstance(data, Tensor) and data.dtype in HALF_PRECISION:
            raise TypeError(f"{name} is {data.dtype}, which rounds different ids to one. Pass integers or strings.")
        self.add_vector(name, data, _as_id, keep_text=False)

    def extend(self, other: "BatchBuilder") -> None:
        self.columns |= other.columns
        self.texts |= other.texts
        self.flags += other.flags
        self.names |= other.names

    def batch(self, width: int = 0) -> Batch:
        columns = self.columns
        first_name, first = next(iter(columns.items()))
        size, device = first.shape[0], first.device
        for name, column in columns.items():
            if column.shape[0] != size:
                raise ValueError(
                    f"{first_name} has {size} samples but {name} has {len(column)}. "
                    "Every argument needs one entry for each sample, along its first axis."
                )
            if column.device != device:
                columns[name] = move(column, device)
        info = BatchInfo(width, self.texts, frozenset(self.flags))
        if self.names:
            info = info._replace(names=(self.names,))
        return Batch(columns, info)
