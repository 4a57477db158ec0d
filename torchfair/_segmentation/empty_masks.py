"""What empty true masks do to a gap. Each scores 0 or 1 for free, which is no difference in outlining."""

import numpy as np

from torchfair._core.evaluation import Evaluation
from torchfair._groups.attributes import Attribute
from torchfair._segmentation.catalog import MEAN_DICE

_NEGLIGIBLE = 5e-4


def effect_of_empty_masks(evaluation: Evaluation, attribute: Attribute) -> list[str]:
    """A note, if there is any."""
    samples = evaluation.cohort.whole
    if samples is None or samples.lacks("empty") or not samples["empty"].any():
        return []
    grouped, compared = evaluation.grouped(samples, attribute), evaluation.compared(MEAN_DICE, samples, attribute)
    if compared.sum() < 2:
        return []
    with np.errstate(invalid="ignore"):
        without = grouped.mean(samples["dice"], among=~samples["empty"])[compared]
    if np.isnan(without).any():
        return [f"{attribute.name}: in some group every true mask is empty, so its Dice says nothing about outlining."]
    gap, rest = np.ptp(evaluation.values(MEAN_DICE, grouped)[compared]), np.ptp(without)
    if abs(gap - rest) < _NEGLIGIBLE:
        return []
    effect = "hide"
    if rest < gap:
        effect = "explain"
    sizes = f"it is {gap:.3f} with them and {rest:.3f} without"
    return [f"{attribute.name}: empty true masks {effect} part of the Dice gap: {sizes}."]
