"""What a class or function does about a result that is undefined or leaves something out."""

import numpy as np
import torch
from torch import Tensor
from torchmetrics.utilities import rank_zero_warn

from torchfair._core.comparison import Definition
from torchfair._core.evaluation import Evaluation, Result
from torchfair._errors import FairnessWarning
from torchfair._table.device import move


def as_tensor(value: float | np.ndarray | list[float], device: torch.device) -> Tensor:
    return move(torch.from_numpy(np.array(value, np.float32)), device)


def announce(undefined: list[str], caveats: list[str], on_undefined: str) -> None:
    """Raise, or give at most one warning."""
    if undefined and on_undefined == "raise":
        raise ValueError(" ".join([*undefined, "Pass undefined='nan' to get NaN instead."]))
    if undefined or caveats:
        rank_zero_warn(" ".join([*undefined, *caveats]), FairnessWarning)


def measure(definition: Definition, evaluation: Evaluation, quietly: bool = False) -> Result:
    """A single metric, which compares the combinations of all the attributes."""
    attribute = next(iter(evaluation.cohort.attributes), None)
    result = evaluation.measure(definition, attribute, getattr(evaluation.settings, "average", "macro"))
    if attribute is None and (classes := getattr(evaluation.settings, "separate_classes", None)):
        result.value = np.full(len(classes), np.nan)
    if not quietly:
        undefined = [f"{definition.name} is undefined: {result.reason}."] if result.reason else []
        caveats = [f"{definition.name}: {caveat}" for caveat in result.caveats]
        announce(undefined, [*caveats, *evaluation.cohort.alerts], evaluation.settings.undefined)
    return result
