"""A table as a flat dict of tensors: the format of checkpoints, and of what ranks send each other."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from torchfair._table.table import Table, TableInfo

FORMAT_VERSION = 1
HEADER = "header"


def pack(table: Table, signature: Mapping[str, Any]) -> dict[str, Tensor]:
    """`signature` is the settings under which the samples were read."""
    header = {
        "version": FORMAT_VERSION,
        "signature": signature,
        "columns": list(table.columns),
        "width": table.info.width,
        "texts": sorted(table.info.texts.items()),
        "flags": sorted(table.info.flags),
    }
    columns = {f"column_{index}": column for index, column in enumerate(table.columns.values())}
    return {HEADER: torch.frombuffer(bytearray(json.dumps(header).encode()), dtype=torch.uint8), **columns}


def unpack(packed: Mapping[str, Tensor], signature: Mapping[str, Any], source: str) -> Table:
    header = json.loads(packed[HEADER].cpu().numpy().tobytes())
    if header["version"] > FORMAT_VERSION:
        raise ValueError(f"The state from {source} has format {header['version']}, which needs a newer torchfair.")
    require_same_signature(header["signature"], signature, source)
    columns = {name: packed[f"column_{index}"] for index, name in enumerate(header["columns"])}
    return Table(columns, TableInfo(header["width"], dict(header["texts"]), frozenset(header["flags"])))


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
