"""The stand-in as a PrivateUse1 backend of torch.

Each operator that has its own CPU kernel gets one that checks CUDA's rules, runs the CPU's on aliases and logs the
cost. Composite operators decompose, as on any accelerator.
"""

from contextlib import nullcontext
from functools import cache, partial

import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_map_only

from .cuda_rules import Operation, copy_cost
from .memory import NAME, as_cpu_kernel, device_alias, host_alias, point_at
from .records import log

_VIEWS = {"as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex", "is_set_to", "set_"}
_libraries = []  # a registration lasts as long as its library


@cache
def install():
    """Register the device and return it. This cannot be undone, so it belongs in a process of its own."""
    backend_registration._setup_privateuseone_for_python_backend(NAME, _device_module())
    aten, fallbacks = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    _libraries.extend([aten, fallbacks])
    aten.impl("_copy_from", _copy, "PrivateUse1")
    for operator in _operators_with_cpu_kernels():
        if operator.overloadpacket.__name__ in _VIEWS:
            aten.impl(operator, partial(as_cpu_kernel, operator), "PrivateUse1")
        elif not operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
            aten.impl(operator, partial(_run, operator), "PrivateUse1")
    fallbacks.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    torch.serialization.register_package(1, lambda storage: None, _load_on_cpu)
    return torch.device(NAME, 0)


def _device_module():
    class Module(backend_registration._DummyBackendModule):
        def get_amp_supported_dtype(self):
            return [torch.float16, torch.bfloat16]

        def device(self, index):
            return nullcontext()

        def get_rng_state(self, device=None):
            return torch.get_rng_state()

        def set_rng_state(self, state, device=None):
            torch.set_rng_state(state)

    return Module()


def _load_on_cpu(storage, location):
    """There is no allocator, so `torch.load` onto the device would crash the process."""
    if location.startswith(NAME):
        return storage
    return None


def _operators_with_cpu_kernels():
    for full_name in torch._C._dispatch_get_all_op_names():
        if full_name.startswith("aten::") and torch._C._dispatch_has_kernel_for_dispatch_key(full_name, "CPU"):
            name, _, overload = full_name.removeprefix("aten::").partition(".")
            yield getattr(getattr(torch.ops.aten, name), overload or "default")


def _copy(source, target, non_blocking=False):
    host_alias(target).copy_(host_alias(source))
    log(f"copy from {source.device.type} to {target.device.type}", *copy_cost(source, target, non_blocking))
    return target


def _run(operator, /, *args, **kwargs):
    operation = Operation(operator, args, kwargs)
    operation.check()
    hosts = {id(tensor): host_alias(tensor) for tensor in operation.tensors}
    for tensor in operation.written:
        if operation.name == "resize_" or not tensor.numel():  # resizing must not free memory that the device uses
            hosts[id(tensor)] = hosts[id(tensor)].clone()

    args, kwargs = tree_map_only(torch.Tensor, lambda tensor: hosts[id(tensor)], (args, kwargs))
    if kwargs.get("device") is not None:
        kwargs["device"] = torch.device("cpu")
    result = _run_on_cpu(operation, args, kwargs)

    written = {}
    for tensor in operation.written:
        host = hosts[id(tensor)]
        written[id(host)] = tensor
        if (host.shape, host.data_ptr()) != (tensor.shape, tensor.data_ptr()):
            point_at(tensor, host)

    def on_device(host):
        if id(host) in written:
            return written[id(host)]
        return device_alias(host)

    result = tree_map_only(torch.Tensor, on_device, result)
    log(operation.name, *operation.cost(result))
    return result


def _run_on_cpu(operation, args, kwargs):
    operator = operation.operator
    if operation.divides_by_a_number():
        multiply = getattr(torch.ops.aten, operation.name.replace("div", "mul"))
        kwargs.pop("rounding_mode", None)
        return multiply(args[0], 1 / args[1], **kwargs)
    for parameter in operator._schema.arguments:
        # torch hands a wrapped number over as a Python number, which only another overload takes.
        if str(parameter.type) == "Tensor" and isinstance(operation.arguments.get(parameter.name), int | float):
            return operator.overloadpacket(*args, **kwargs)
    return operator(*args, **kwargs)
