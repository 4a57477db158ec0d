"""A stand-in accelerator: real values in plain tensors on a device that is not the CPU, under CUDA's rules.

    device = standin.install()
    with standin.record() as calls:
        metric.update(preds.to(device), target.to(device), groups.to(device))
    calls.launches, calls.waits, calls.bytes_moved

The counts are a model and not a timing: a sort is one launch, and caches and atomics are ignored. The stand-in cannot
show speed, streams, NCCL, autocast or a kernel that CUDA lacks for some dtype, and its tensors cannot be pickled.
It is built on private names of torch 2.13.
"""

from .backend import install
from .memory import bytes_held
from .records import Record, record

__all__ = ["Record", "bytes_held", "install", "record"]
