"""The stand-in's tensors. Each is an alias of a CPU tensor, labelled with another device."""

import weakref

import torch

NAME = "standin"

_storages = weakref.WeakSet()


def bytes_held():
    """The size of all that lives on the device now."""
    return sum(storage.nbytes() for storage in _storages)


def as_cpu_kernel(operator, *args, **kwargs):
    """Run the CPU's kernel on the tensors as they are. Only for operators that never touch the values."""
    return operator.redispatch(torch._C.DispatchKeySet(torch._C.DispatchKey.CPU), *args, **kwargs)


def point_at(tensor, host):
    """Make a device tensor an alias of a CPU tensor."""
    memory = host.untyped_storage()
    storage = torch._C._construct_storage_from_data_pointer(memory.data_ptr(), torch.device(NAME, 0), memory.nbytes())
    storage.host = memory
    _storages.add(storage)
    layout = host.storage_offset(), host.shape, host.stride()
    return as_cpu_kernel(torch.ops.aten.set_.source_Storage_storage_offset, tensor, storage, *layout)


def device_alias(host):
    return point_at(torch._C._acc.create_empty_tensor((0,), host.dtype), host)


def host_alias(tensor):
    if tensor.device.type != NAME:
        return tensor
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    return torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage().host, *layout)
