"""torchmetrics' `BootStrapper` resamples tensors only, and pairs them with everything else as it came."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.nn import Module
from torch.nn.modules.module import register_module_module_registration_hook
from torchmetrics.wrappers import BootStrapper

from torchfair._metrics.stored import StoredMetric


def _mark_resampled(parent: Module, name: str, child: Module | None) -> None:
    """A `BootStrapper` tells its copies of a metric nothing, so they are marked as they become its submodules."""
    if isinstance(parent, BootStrapper) and child is not None:
        for module in child.modules():
            if isinstance(module, StoredMetric):
                module._is_resampled = True


register_module_module_registration_hook(_mark_resampled)


def require_resampled(arguments: Mapping[str, Any]) -> None:
    for name, value in arguments.items():
        if value is None:
            continue
        if name.endswith("_ids"):
            raise TypeError(
                f"BootStrapper draws single rows, and some of them twice, which is wrong with {name}. "
                "Use the metric's own interval() instead."
            )
        if isinstance(value, Mapping):
            require_resampled({f"{name}[{key!r}]": column for key, column in value.items()})
        elif not isinstance(value, Tensor | int | float) and name != "spacing":
            raise TypeError(
                f"BootStrapper resamples only tensors, so {name}, a {type(value).__name__}, would be paired with the "
                "wrong samples. Pass tensors, with integer codes for text, or use the metric's own interval() instead."
            )
