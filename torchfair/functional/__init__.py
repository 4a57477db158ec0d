"""Every metric as one call on all the data, and the building blocks that they are made of."""

from torchfair.functional._blocks import (
    best_f1_threshold,
    binary_cross_entropy,
    classification_statistics,
    dice_per_sample,
    expected_calibration_error,
)
from torchfair.functional._named import FUNCTIONS as _OF_METRICS

globals().update(_OF_METRICS)

__all__ = [
    "best_f1_threshold",
    "binary_cross_entropy",
    "classification_statistics",
    "dice_per_sample",
    "expected_calibration_error",
]
__all__ += sorted(_OF_METRICS)
