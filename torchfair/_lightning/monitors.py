"""NaN for the monitored keys of an epoch that has no report."""

import math
from typing import Any, final

import torch
from torch import Tensor

from torchfair._data.host import as_tensor


@final
class StandIns:
    """Until one epoch has been read, the groups and classes are unknown, and a missing key would end the run."""

    def __init__(self) -> None:
        self._offered: dict[str, Tensor] = {}

    def offer(self, trainer: Any, prefix: str, device: torch.device) -> None:
        for watcher in (*trainer.callbacks, *trainer.lr_scheduler_configs):
            key = getattr(watcher, "monitor", None)
            if isinstance(key, str) and key.startswith(f"{prefix}/") and key not in trainer.callback_metrics:
                trainer.callback_metrics[key] = self._offered[key] = as_tensor(math.nan, device)

    def withdraw(self, trainer: Any) -> None:
        """So that a misspelt key is still found out."""
        while self._offered:
            key, stand_in = self._offered.popitem()
            if trainer.callback_metrics.get(key) is stand_in:
                del trainer.callback_metrics[key]
