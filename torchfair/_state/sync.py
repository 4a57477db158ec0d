"""Every rank's samples on every rank, in two collectives whatever each rank saw."""

import io
import os
import pickle
import sys
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torchmetrics.utilities.distributed import gather_all_tensors

from torchfair._data.batch import Batch
from torchfair._state import job
from torchfair._state.pooling import pool_ranks
from torchfair._state.rows import Rows, State, Storing
from torchfair._state.storage import require_same_signature

_had_group = False  # a metric of this process has synced through a process group


def gather(
    state: State, task: Storing, device: torch.device, group: Any, gather_tensors: Callable[..., Any] | None
) -> Batch:
    """All ranks' samples, each once, on the host. Any error comes after the collectives, so no rank is left waiting.

    `gather_tensors` is a user's `dist_sync_fn`, which is handed one tensor of bytes on `device`.
    """
    global _had_group
    ours = task.signature
    message = _dumps((ours, Rows.of(state.batch(), state.edges.compacted())))
    # gloo writes its output from another thread, which may not touch inference tensors.
    with torch.inference_mode(False), torch.cuda.device(_cuda_index(device)):
        if gather_tensors is None or gather_tensors is gather_all_tensors:  # which takes a collective more
            messages: list[Any] = [None] * dist.get_world_size(group)
            dist.all_gather_object(messages, message, group=group)
            _had_group = True
        else:
            sent = torch.frombuffer(bytearray(message), dtype=torch.uint8).to(device)
            messages = [part.cpu().numpy().tobytes() for part in gather_tensors(sent, group=group)]
    signatures, states = zip(*map(pickle.loads, messages), strict=True)
    for rank, signature in enumerate(signatures):
        require_same_signature(signature, ours, f"rank {rank}")
    return pool_ranks(states, task)


def _cuda_index(device: torch.device) -> torch.device | int:
    """NCCL sends from the current CUDA device, which a script may not have set. -1 changes nothing."""
    if device.type == "cuda":
        return device
    return -1


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A tensor as an array: pickled as it is, a view would take all of its storage along."""
        if isinstance(value, Tensor):
            return torch.from_numpy, (value.cpu().numpy(),)
        return NotImplemented


def _dumps(value: Any) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


def own_rank() -> int:
    if dist.is_available() and dist.is_initialized():
        return dist.get_rank()
    return 0


def require_one_rank(state: State, device: torch.device) -> None:
    """Refuse to pass one rank's samples off as all of them, where there is no process group to sync through."""
    if _had_group and not state.edges.passes:
        return  # the group was closed before these samples came, so one process carries on alone
    ranks = _launched_ranks(device)
    if ranks > 1:
        raise RuntimeError(
            f"This job has {ranks} ranks but no torch.distributed process group, so a result would cover one rank's "
            "samples only. Call torch.distributed.init_process_group first (gloo also works beside XLA), or pass "
            "dist_sync_fn and distributed_available_fn. For this rank's own result, pass sync_on_compute=False."
        )


def _launched_ranks(device: torch.device) -> int:
    if job.current.world_size is not None:
        return job.current.world_size
    if device.type == "xla":
        return sys.modules["torch_xla"].runtime.world_size()
    return int(os.environ.get("WORLD_SIZE") or 1)
