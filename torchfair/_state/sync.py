"""Every rank's samples on every rank, in two collectives whatever each rank saw."""

import io
from collections.abc import Callable, Mapping
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from torchfair._state.storage import pack, unpack
from torchfair._table.table import SAME_ON_EVERY_RANK, Table, join_tables

_TOO_MANY_FOR_CHANCE = 20


def gather(
    table: Table,
    signature: Mapping[str, Any],
    device: torch.device,
    group: Any = None,
    gather_tensors: Callable[..., list[Tensor]] | None = None,
) -> Table:
    """All ranks' tables as one, on the host. Any error comes after the collectives, so no rank is left waiting.

    `gather_tensors` is a user's `dist_sync_fn`, which is handed one tensor of bytes on `device`.
    """
    packed = {name: tensor.cpu() for name, tensor in pack(table, signature).items()}
    # gloo writes its output from another thread, which may not touch inference tensors.
    # NCCL sends from the current CUDA device, which a script may not have set.
    with torch.inference_mode(False), torch.cuda.device(device if device.type == "cuda" else -1):
        if gather_tensors is None:
            arrays: list[Any] = [None] * dist.get_world_size(group)
            dist.all_gather_object(arrays, {name: tensor.numpy() for name, tensor in packed.items()}, group=group)
            parts = [{name: torch.from_numpy(array) for name, array in part.items()} for part in arrays]
        else:
            parts = [_from_bytes(part) for part in gather_tensors(_to_bytes(packed).to(device), group=group)]
    tables = [unpack(part, signature, f"rank {rank}") for rank, part in enumerate(parts)]
    joined = join_tables(tables)
    return Table(joined.columns, joined.info.flagged(SAME_ON_EVERY_RANK)) if _all_alike(tables) else joined


def _all_alike(tables: list[Table]) -> bool:
    first = tables[0]
    if len(tables) < 2 or first.size < _TOO_MANY_FOR_CHANCE or "sample_ids" in first.columns:
        return False
    return all(
        table.size == first.size
        and all(torch.equal(table.columns[name], first.columns[name]) for name in first.columns)
        for table in tables[1:]
    )


def _to_bytes(packed: dict[str, Tensor]) -> Tensor:
    buffer = io.BytesIO()
    torch.save(packed, buffer)
    return torch.frombuffer(bytearray(buffer.getbuffer()), dtype=torch.uint8)


def _from_bytes(data: Tensor) -> dict[str, Tensor]:
    return torch.load(io.BytesIO(data.cpu().numpy().tobytes()), weights_only=True)
