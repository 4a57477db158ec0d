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

from torchfair._data.batch import Batch
from torchfair._state import run
from torchfair._state.edge_rows import EdgeRows, Share
from torchfair._state.pooling import pooled
from torchfair._state.rows import Storing
from torchfair._state.storage import require_same_signature


def gather(
    batch: Batch,
    edges: EdgeRows | None,
    task: Storing,
    device: torch.device,
    group: Any = None,
    gather_tensors: Callable[..., list[Tensor]] | None = None,
) -> Batch:
    """All ranks' samples, each once, on the host. Any error comes after the collectives, so no rank is left waiting.

    `gather_tensors` is a user's `dist_sync_fn`, which is
    handed one tensor of bytes on `device`.
    """
    signature = task.signature
    message = _dumps((signature, Share(batch, (edges or EdgeRows()).compacted())))
    # gloo writes its output from another thread, which may not touch inference tensors.
    with torch.inference_mode(False), torch.cuda.device(_cuda_index(device)):
        if gather_tensors is None:
            messages: list[Any] = [None] * dist.get_world_size(group)
            dist.all_gather_object(messages, message, group=group)
            run.current.had_group = True
        else:
            sent = torch.frombuffer(bytearray(message), dtype=torch.uint8).to(device)
            messages = [part.cpu().numpy().tobytes() for part in gather_tensors(sent, group=group)]
    shares: list[Share] = []
    for rank, received in enumerate(messages):
        theirs, share = pickle.loads(received)
        require_same_signature(theirs, signature, f"rank {rank}")
        shares.append(share)
    return pooled(shares, task)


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


def require_one_rank(device: torch.device, edges: EdgeRows | None) -> None:
    """Refuse to pass one rank's samples off as all of them, where there is no process group to sync through."""
    if run.current.had_group and (edges is None or not edges.passes):
        return  # the group was closed before these samples came, so one process carries on alone
    ranks = _launched_ranks(device)
    if ranks > 1:
        raise RuntimeError(
            f"This job has {ranks} ranks but no torch.distributed process group, so a result would cover one rank's "
            "samples only. Call torch.distributed.init_process_group first (gloo also works beside XLA), or pass "
            "dist_sync_fn and distributed_available_fn. For this rank's own result, pass sync_on_compute=False."
        )


def _launched_ranks(device: torch.device) -> int:
    if run.current.world_size is not None:
        return run.current.world_size
    if device.type == "xla":
        return sys.modules["torch_xla"].runtime.world_size()
    return int(os.environ.get("WORLD_SIZE") or 1)
