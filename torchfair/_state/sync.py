"""Every rank's samples on every rank, in two collectives whatever each rank saw."""

import io
from collections.abc import Callable, Mapping
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from torchfair._inputs.table import Table, join_tables
from torchfair._state.storage import pack, unpack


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
    with torch.inference_mode(False):
        if gather_tensors is None:
            arrays: list[Any] = [None] * dist.get_world_size(group)
            dist.all_gather_object(arrays, {name: tensor.numpy() for name, tensor in packed.items()}, group=group)
            parts = [{name: torch.from_numpy(array) for name, array in part.items()} for part in arrays]
        else:
            parts = [_from_bytes(part) for part in gather_tensors(_to_bytes(packed).to(device), group=group)]
    tables = [unpack(part, signature, f"rank {rank}") for rank, part in enumerate(parts)]
    return join_tables(tables)


def _to_bytes(packed: dict[str, Tensor]) -> Tensor:
    buffer = io.BytesIO()
    torch.save(packed, buffer)
    return torch.frombuffer(bytearray(buffer.getbuffer()), dtype=torch.uint8)


def _from_bytes(data: Tensor) -> dict[str, Tensor]:
    return torch.load(io.BytesIO(data.cpu().numpy().tobytes()), weights_only=True)
