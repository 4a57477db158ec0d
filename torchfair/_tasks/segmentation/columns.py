"""What is kept of each pair of masks, or of its scores.

overlap (B, readings, K, 3): for each way to read `preds`, and each class, the voxels in both masks and in each.
ranges (B, fields) float32: see `Ranges`.
voxels (B,): how many are not ignored. It is kept only with `ignore_index`.
measured (B, readings, scored classes, measures): the surface and lesion measures.
lesions (B, readings, scored classes, sizes, 3): the lesions by size, as `lesion_measures` counts them.
dice, nsd, hd95 (B,): scores from elsewhere. The liver's column of a table is "dice:liver".
"""

from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import CASE
from torchfair._data.roles import Role, Roles
from torchfair._tasks.segmentation.options import SegmentationSettings

OVERLAP, RANGES, VOXELS, MEASURED, LESIONS = "overlap", "ranges", "voxels", "measured", "lesions"
SPACING = "spacing"  # the size of a mask's voxels along three axes
GIVEN = ("dice", "nsd", "hd95")
ROLES = Roles(
    {"volume_ids": Role.FACT}
    | dict.fromkeys([OVERLAP, VOXELS, *GIVEN, *(f"{measure}:" for measure in GIVEN)], Role.OUTPUT)
    | dict.fromkeys([MEASURED, LESIONS, RANGES, SPACING, CASE], Role.DETAIL)
)

AS_PROBABILITIES, AS_LOGITS, AS_LABELS = range(3)  # the readings, without `score_type`
BOTH, PREDICTED, TRUE = range(3)  # the last axis of OVERLAP
NOT_MEASURED = -1  # in MEASURED and LESIONS, for a reading that the sample's own values rule out

NOISE = 1e-3  # how far from a whole number a file's scaling, or half precision, may leave a label
WHITE, WHITE_16 = 255, 65535
VISIBLE = 32  # darker greys look black, so they were meant as class numbers and not as shades

Fields = dict[str, Tensor]


class Ranges(NamedTuple):
    """What `update` notes of each sample's values, so that `compute` can check them. 0 where one does not apply."""

    # `preds` as scores that are thresholded
    score_low: np.ndarray
    score_high: np.ndarray
    score_fraction: np.ndarray  # the most negative fractional part
    score_second: np.ndarray  # the second highest, where none is negative
    # `preds` as a score for each class, or as labels
    best_score: np.ndarray
    preds_low: np.ndarray
    preds_high: np.ndarray
    preds_off: np.ndarray  # under 1, the farthest that a label is from a whole number; from 1, a voxel is not one-hot
    # `target`
    target_off: np.ndarray
    target_other: np.ndarray  # the highest value that is in no region; of a binary mask, the second highest
    target_high: np.ndarray
    target_low: np.ndarray
    target_border: np.ndarray  # the lowest value on a binary mask's border


def reading_count(settings: SegmentationSettings, has_classes: bool) -> int:
    """How many readings of `preds` are counted. It is the same for all batches that may be joined."""
    if settings.score_type != "auto" or (has_classes and settings.mask_threshold == 0.5):
        return 1
    if has_classes or len(settings.merged) != 1:
        return AS_LOGITS + 1
    return AS_LABELS + 1


def ranges_column(fields: Mapping[str, Tensor], overlap: Tensor) -> Tensor:
    """From (B, 1, 1) fields. Neighbours of one dtype are written together, which saves an accelerator launches."""
    size, width = overlap.shape[0], len(Ranges._fields)
    table, end = overlap.new_zeros((width * size, 1, 1), dtype=torch.float32), 0
    for dtype, names in groupby(Ranges._fields, lambda name: fields[name].dtype if name in fields else None):
        run = [fields.get(name, table) for name in names]
        start, end = end, end + len(run) * size
        if dtype is torch.float32:
            torch.cat(run, out=table[start:end])
        elif dtype is not None:
            table[start:end] = torch.cat(run) if len(run) > 1 else run[0]
    return table.view(width, size).T
