"""Whether a model's outputs are probabilities or logits, by the range of all of them."""

from typing import Literal, TypeVar

import numpy as np
from torch import Tensor

Values = TypeVar("Values", Tensor, np.ndarray)

# The negative ends are rounded to float32, so that a tensor holding -0.05 is within the range in any precision.
PROBABILITY_RANGE = float(np.float32(-0.05)), 1.05
"""Averaging or interpolation leaves probabilities a little outside [0, 1]."""

RESAMPLED_RANGE = float(np.float32(-0.8)), 1.8  # of a hard mask after cubic resampling
RESAMPLED_PEAK = 0.8


def only_logits(values: Values) -> Values:
    """Marks the values that only a logit can have: negative, and no whole number such as the code -1."""
    return (values < PROBABILITY_RANGE[0]) & (values != values.round())


def score_type_of(
    low: float, high: float, any_only_logits: bool, masks: bool = False
) -> Literal["probability", "logit", "unclear"]:
    """From the lowest and the highest of all the outputs, and whether `only_logits` marks any."""
    if PROBABILITY_RANGE[0] <= low and high <= PROBABILITY_RANGE[1]:
        return "probability"
    if masks and RESAMPLED_RANGE[0] <= low and RESAMPLED_PEAK <= high <= RESAMPLED_RANGE[1]:
        return "probability"
    if any_only_logits:
        return "logit"
    return "unclear"


def why_unclear(low: float, high: float) -> str:
    """The reason for a result that needs probabilities."""
    return (
        f"score_type is needed, because preds runs from {low:.4g} to {high:.4g}: beyond probabilities, yet with no "
        "negative fraction as logits have. Pass score_type='logit' if they are logits. Otherwise divide percentages "
        "by 100, and leave out samples with a code such as -1"
    )
