"""torchmetrics' `BootStrapper` resamples tensors only, and pairs them with everything else as it came."""

import traceback
from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torchmetrics.wrappers import BootStrapper


def is_being_copied_by_bootstrapper() -> bool:
    """A `BootStrapper` tells the copies that it makes nothing, so the only sign is who is making them."""
    return any(frame.f_code is BootStrapper.__init__.__code__ for frame, _ in traceback.walk_stack(None))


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
