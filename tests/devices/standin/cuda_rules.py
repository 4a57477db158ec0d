"""What CUDA refuses, and what an operator costs there, as read in ATen's sources."""

import math

import torch
from torch.utils._pytree import tree_leaves

_ALLOCATIONS = {"empty", "empty_strided", "resize_"}
_CAT_DIMS, _CAT_BATCH = 4, 128  # CAT_ARRAY_MAX_INPUT_DIMS and CAT_ARRAY_BATCH_SIZE
_CACHED = 2**16  # bytes; an operand this small stays in the cache however often it is read
_WAITS = {
    "_local_scalar_dense": 1,
    "_unique": 1,
    "_unique2": 1,
    "bincount": 2,
    "equal": 1,
    "masked_select": 1,
    "nonzero": 1,
    "repeat_interleave": 1,
    "unique_consecutive": 1,
    "unique_dim": 1,
}
_ELEMENTWISE = {  # not every overload of these is tagged as pointwise
    *("eq", "ne", "lt", "le", "gt", "ge", "bitwise_and", "bitwise_or", "bitwise_xor", "masked_fill", "where"),
}
_TAKE_CPU_SCALARS = {  # beside the pointwise operators
    *("eq", "ne", "lt", "le", "gt", "ge", "floor_divide", "__lshift", "__rshift", "isin"),
    *("fill", "masked_fill", "index_fill", "where", "_index_put_impl"),
}


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _among(tensor, tensors):
    return any(tensor is other for other in tensors)


class Operation:
    """One call of an ATen operator."""

    def __init__(self, operator, args, kwargs):
        parameters = operator._schema.arguments
        self.operator, self.name = operator, operator.overloadpacket.__name__
        self.arguments = {parameter.name: value for parameter, value in zip(parameters, args, strict=False)} | kwargs
        self.tensors = tensors_in(self.arguments)
        written = [each.name for each in parameters if each.alias_info and each.alias_info.is_write]
        self.written = tensors_in([self.arguments.get(name) for name in written])
        self.outs = tensors_in([kwargs.get(name) for name in written])
        self.indices = []
        if self.name in ("index", "_index_put_impl_"):
            self.indices = tensors_in(self.arguments["indices"])

    def check(self):
        if any(tensor.is_cpu and not self._may_be_on_cpu(tensor) for tensor in self.tensors):
            raise RuntimeError(f"Expected all tensors to be on the same device, but {self.operator} got a CPU tensor.")
        if torch.are_deterministic_algorithms_enabled() and self._is_nondeterministic():
            raise RuntimeError(f"{self.operator} does not have a deterministic implementation on CUDA.")

    def _may_be_on_cpu(self, tensor):
        if _among(tensor, self.indices):
            return True
        if tensor.ndim or _among(tensor, self.written):
            return False
        return torch.Tag.pointwise in self.operator.tags or self.name.rstrip("_") in _TAKE_CPU_SCALARS

    def _is_nondeterministic(self):
        if self.name in ("histc", "cumsum", "cumsum_"):
            return self.tensors[0].is_floating_point()
        if self.name == "bincount":
            return self.arguments.get("weights") is not None
        return self.name in ("median", "nanmedian") and "dim" in self.arguments

    def divides_by_a_number(self):
        """CUDA then multiplies by the reciprocal, which rounds differently (BinaryDivTrueKernel.cu)."""
        if self.name not in ("div", "div_") or self.arguments.get("rounding_mode"):
            return False
        divisor = self.arguments["other"]
        return isinstance(divisor, int | float) and divisor != 0 and self.tensors[0].is_floating_point()

    def cost(self, result):
        """The launches, waits and bytes moved."""
        if self.name in _ALLOCATIONS:
            return 0, 0, 0
        made = tensors_in(result)
        launches = int(self.name != "_local_scalar_dense" and any(tensor.numel() for tensor in made or self.tensors))
        shape = made[0].shape if made and self._is_elementwise() else None
        moved = sum(bytes_of(tensor, shape) for tensor in self._read(made)) + sum(map(bytes_of, made))
        if launches and self.name == "cat":
            launches = self._launches_of_cat(made[0])
        if launches and self.name == "count_nonzero":  # `ne`, and a `sum` that casts (TensorAdvancedIndexing.cpp)
            launches += 2
            moved += 18 * self.tensors[0].numel()
        if launches and self._casts_first(made):
            launches += 1
            moved += 2 * self.tensors[0].numel() * made[0].element_size()
        return launches, self._waits(), moved

    def _is_elementwise(self):
        return torch.Tag.pointwise in self.operator.tags or self.name.rstrip("_") in _ELEMENTWISE

    def _launches_of_cat(self, result):
        """One kernel takes many inputs, but only of the result's dtype and of few axes (cuda/Shape.cu)."""
        inputs = [tensor for tensor in self.arguments["tensors"] if tensor.numel()]
        if result.ndim > _CAT_DIMS or any(tensor.dtype is not result.dtype for tensor in inputs):
            return len(inputs)
        if all(tensor.is_contiguous() for tensor in inputs):
            return math.ceil(len(inputs) / _CAT_BATCH)
        return math.ceil(len(inputs) / (_CAT_BATCH // 2))

    def _read(self, made):
        if self.name in ("fill_", "zero_"):
            return []
        read = [tensor for tensor in self.tensors if not _among(tensor, self.outs)]
        if self.name in ("index", "index_select", "gather"):  # only the chosen elements of the source
            return read[1:] + made
        return read

    def _casts_first(self, made):
        """A reduction copies its whole input to the result's dtype, but for half to float (ReduceOpsUtils.h)."""
        if self.name not in ("sum", "nansum", "mean", "prod", "cumsum", "cumprod"):
            return False
        source, result = self.tensors[0].dtype, made[0].dtype
        return source != result and not (source in (torch.float16, torch.bfloat16) and result is torch.float32)

    def _waits(self):
        if self._is_masked_fill():
            return 0
        # An index on the host is copied first, and a mask's length must be read back.
        slow = [index for index in self.indices if index.is_cpu or index.dtype in (torch.bool, torch.uint8)]
        return _WAITS.get(self.name, 0) + sum(index.ndim > 0 for index in slow)

    def _is_masked_fill(self):
        if self.name != "_index_put_impl_" or [index.dtype for index in self.indices] != [torch.bool]:
            return False
        values = self.arguments["values"]
        return values.is_cpu and values.numel() == 1


def copy_cost(source, target, non_blocking):
    """The launches, waits and bytes moved."""
    if not target.numel():
        return 0, 0, 0
    waits = (source.is_cpu or target.is_cpu) and not non_blocking
    return 1, int(waits), bytes_of(source) + bytes_of(target)


def bytes_of(tensor, shape=None):
    """A tensor that is expanded, or broadcast to `shape`, is read for each element, unless it is small."""
    if not tensor.numel():
        return 0
    sizes = [size for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride]
    distinct = math.prod(sizes) * tensor.element_size()
    if distinct <= _CACHED:
        return distinct
    return math.prod(shape or tensor.shape) * tensor.element_size()
