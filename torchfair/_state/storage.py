"""A batch as a flat dict of tensors: the format of checkpoints."""

import json
import re
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from torchfair._data.batch import COUNT, Batch, BatchInfo
from torchfair._data.device import as_bytes, dense_copy

FORMAT_VERSION = 3
_HEADER = "header"
_KEY = re.compile(rf"{_HEADER}|column_\d+")
_FIELDS = {"version": int, "signature": dict, "columns": list, "width": int, "texts": list, "flags": list}


class Saved(NamedTuple):
    """A metric's samples as a checkpoint holds them."""

    batch: Batch
    signature: Mapping[str, Any]  # the task's name, and the options under which the samples were read
    version: int
    origin: str | None  # equal only for copies of one saved state; version 1 has none


def is_packed_key(key: str) -> bool:
    return _KEY.fullmatch(key) is not None


def pack(batch: Batch, signature: Mapping[str, Any], rank: int) -> dict[str, Tensor]:
    """`signature` is the settings under which the samples were read, and `rank` is whose they are."""
    header = {
        "version": FORMAT_VERSION,
        "signature": signature,
        "columns": list(batch.columns),
        "width": batch.info.width,
        "texts": sorted(batch.info.texts.items()),
        "flags": sorted(batch.info.flags),
        "repeats": batch.info.repeats,
        "possible_repeats": batch.info.possible_repeats,
        "rank": rank,
        "checksum": _checksum(batch),
    }
    if batch.info.names:
        header["names"] = {key: name for part in batch.info.names for key, name in part.items()}
    columns = {f"column_{index}": dense_copy(column) for index, column in enumerate(batch.columns.values())}
    return {_HEADER: torch.frombuffer(bytearray(json.dumps(header).encode()), dtype=torch.uint8), **columns}


def unpack(packed: Mapping[str, Any], source: str) -> Saved:
    header = _read_header(packed, source)
    try:
        repeats = int(header.get("repeats", 0)) + int(header.get("copies", 0))  # version 2 counted these apart
        possible = int(header.get("possible_repeats", 0))
        info = BatchInfo(header["width"], dict(header["texts"]), frozenset(header["flags"]), repeats, possible)
        if "names" in header:
            info = info._replace(names=(dict(header["names"]),))
    except (TypeError, ValueError):
        _refuse(source, "its header cannot be read")
    batch = Batch(_read_columns(packed, header["columns"], source), info)
    if "checksum" not in header:
        return Saved(batch, header["signature"], header["version"], None)
    if header["checksum"] != _checksum(batch):
        _refuse(source, "its samples are not those that were saved, as after a cast to another dtype")
    return Saved(batch, header["signature"], header["version"], f"{header.get('rank')}:{header['checksum']}")


def _read_header(packed: Mapping[str, Any], source: str) -> dict[str, Any]:
    if _HEADER not in packed:
        _refuse(source, f"it has columns but no {_HEADER!r}")
    try:
        header = json.loads(packed[_HEADER].cpu().numpy().tobytes())
        is_newer = header["version"] > FORMAT_VERSION
    except (AttributeError, KeyError, TypeError, ValueError):
        _refuse(source, "its header cannot be read")
    if is_newer:
        raise ValueError(f"The state from {source} has format {header['version']}, which needs a newer torchfair.")
    for field, kind in _FIELDS.items():
        if not isinstance(header.get(field), kind):
            _refuse(source, f"its header lacks {field!r}")
    return header


def _read_columns(packed: Mapping[str, Any], names: list[Any], source: str) -> dict[str, Tensor]:
    columns = {}
    for index, name in enumerate(names):
        column = packed.get(f"column_{index}")
        if not isinstance(column, Tensor) or not column.ndim:
            _refuse(source, f"'column_{index}', which holds {name!r}, is missing")
        columns[str(name)] = column.detach()
    if len(columns) != len(packed) - 1:
        _refuse(source, f"its header names {len(columns)} columns, but it has {len(packed) - 1}")
    if len({len(column) for column in columns.values()}) > 1:
        _refuse(source, "its columns differ in length")
    if COUNT in columns and (columns[COUNT].dtype is not torch.int64 or (columns[COUNT] < 0).any()):
        _refuse(source, "its counts are not whole, positive numbers")
    return columns


def _checksum(batch: Batch) -> int:
    total = zlib.crc32(json.dumps([list(batch.columns), batch.info.width, sorted(batch.info.texts.items())]).encode())
    for column in batch.columns.values():
        total = zlib.crc32(f"{column.dtype}{tuple(column.shape)}".encode(), total)
        total = zlib.crc32(as_bytes(column.cpu()).numpy().data, total)
    return total


def _refuse(source: str, fault: str) -> NoReturn:
    raise ValueError(
        f"The state from {source} is damaged: {fault}. Load an intact copy, or delete all of this metric's keys "
        "from the state_dict to start with no samples."
    ) from None


def require_same_signature(theirs: Mapping[str, Any], ours: Mapping[str, Any], source: str) -> None:
    differences = [
        f"{name} is {theirs.get(name, 'the default')} there and {ours.get(name, 'the default')} here"
        for name in sorted({*theirs, *ours})
        if theirs.get(name) != ours.get(name)
    ]
    if differences:
        raise ValueError(
            f"The state from {source} was collected with other settings: {'; '.join(differences)}. "
            "Create both metrics with the same options."
        )
