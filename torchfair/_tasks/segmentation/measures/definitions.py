"""What can be measured of one case and class, and what each measure is where a mask is empty."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import final

import numpy as np

from torchfair._tasks.segmentation.measures.lesions import LESION_MEASURES
from torchfair._tasks.segmentation.measures.surfaces import SURFACE_MEASURES

OF_WHOLE_MASKS = (*SURFACE_MEASURES, *LESION_MEASURES)
"""The measures that do not add up over pieces. `update` takes them on the host."""


@final
@dataclass(frozen=True, kw_only=True)
class Measure:
    name: str
    title: str
    description: str
    higher_is_better: bool | None = True  # None where 0 is best
    range: tuple[float, float] = (0.0, 1.0)
    of_counts: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None  # (both, predicted, true)
    if_missed: float | None = None  # where only the prediction is empty, and the formula gives nothing
    needs_truth: bool = False  # undefined where the true mask is empty
    is_overlap: bool = False  # a sample that is empty in both masks has `empty_score`
    has_unit: bool = False  # it depends on the spacing

    def if_both_empty(self, empty_score: float) -> float:
        """Its value where that counts as a result."""
        if self.needs_truth or math.isnan(empty_score):
            return math.nan
        if self.higher_is_better:
            return empty_score
        return 0.0


_MEASURES = [
    Measure(
        name="dice",
        title="Dice",
        description="The overlap of the predicted and true masks, from 0 to 1 (perfect), averaged over samples.",
        of_counts=lambda both, predicted, true: 2 * both / (predicted + true),
        is_overlap=True,
    ),
    Measure(
        name="iou",
        title="IoU",
        description="The masks' intersection over their union, from 0 to 1 (perfect), averaged over samples.",
        of_counts=lambda both, predicted, true: both / (predicted + true - both),
        is_overlap=True,
    ),
    Measure(
        name="sensitivity",
        title="sensitivity",
        description="The share of the true mask that was predicted, averaged over the samples that have one.",
        of_counts=lambda both, predicted, true: both / true,
        needs_truth=True,
    ),
    Measure(
        name="precision",
        title="precision",
        description="The share of the predicted mask that is true, averaged over samples. A missed structure has 0.",
        of_counts=lambda both, predicted, true: both / predicted,
        if_missed=0.0,
    ),
    Measure(
        name="volume_error",
        title="volume error",
        description="The predicted volume over the true one, minus 1, averaged over samples. Below 0 it is too small.",
        higher_is_better=None,
        range=(-1.0, math.inf),
        of_counts=lambda both, predicted, true: (predicted - true) / true,
        needs_truth=True,
    ),
    Measure(
        name="nsd",
        title="NSD",
        description="Normalised surface Dice: the share of both boundaries that is within the tolerance of the other, "
        "from 0 to 1 (perfect), averaged over samples.",
        has_unit=True,
    ),
    Measure(
        name="hd95",
        title="HD95",
        description="The distance within which 95% of each boundary lies from the other, averaged over samples. 0 is "
        "perfect, and a missed structure has the volume's diagonal.",
        higher_is_better=False,
        range=(0.0, math.inf),
        has_unit=True,
    ),
    Measure(
        name="assd",
        title="ASSD",
        description="Average symmetric surface distance: the mean distance from either boundary to the other, averaged "
        "over samples. 0 is perfect, and a missed structure has the volume's diagonal.",
        higher_is_better=False,
        range=(0.0, math.inf),
        has_unit=True,
    ),
    Measure(
        name="lesion_recall",
        title="lesion recall",
        description="The share of the true lesions that a predicted one matches, averaged over the samples with any.",
        needs_truth=True,
    ),
    Measure(
        name="lesion_precision",
        title="lesion precision",
        description="The share of the predicted lesions that match a true one, averaged over samples. A missed "
        "structure has 0.",
        if_missed=0.0,
    ),
    Measure(
        name="lesion_f1",
        title="lesion F1",
        description="The harmonic mean of lesion recall and lesion precision, averaged over samples.",
    ),
    Measure(
        name="lesion_dice",
        title="lesion Dice",
        description="The mean Dice of a sample's lesions, where a missed or false one has 0, averaged over samples. "
        "Small lesions count as much as large ones.",
    ),
]
MEASURES = {measure.name: measure for measure in _MEASURES}
