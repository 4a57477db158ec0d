"""A user's function of `(preds, target)` as a statistic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, final

import numpy as np
import torch

from torchfair._stats.samples import Grouped
from torchfair._stats.statistic import Statistic


@final
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class OfEachGroup(Statistic):
    """The function is called once for each group that has samples, with tensors on the host."""

    name: str
    title: str
    function: Callable[[torch.Tensor, torch.Tensor], Any]
    higher_is_better: bool | None
    description = "A function that this report's author supplied, computed on each group."
    columns = ("score", "label")
    undefined_when = "the function gave NaN"

    def value(self, grouped: Grouped) -> np.ndarray:
        if grouped.samples.weight is not None:
            raise ValueError("A statistic that is a function cannot use sample_weight or score_bins. Leave them out.")
        score, label = grouped["score"], grouped["label"].astype(np.int64)
        values = np.full(grouped.size, np.nan)
        # A fixed order, so that even a function that depends on order gives one answer.
        for group, rows in enumerate(grouped.members(np.lexsort([label, score]))):
            if len(rows):
                values[group] = float(self.function(torch.from_numpy(score[rows]), torch.from_numpy(label[rows])))
        return values
