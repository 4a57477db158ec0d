"""What is kept of each pair of masks.

overlap (B, readings, K, 3): for each way to read `preds`, and each class, the voxels in both masks and in each.
ranges (B, RANGES) float32: the extremes of their values, by which `compute` checks them and chooses the reading.
voxels (B,): how many are not ignored. It is kept only with `ignore_index`.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from torchfair._tasks.segmentation.options import SegmentationSettings

OVERLAP, RANGES, VOXELS = "overlap", "ranges", "voxels"
BOTH, PREDICTED, TRUE = range(3)  # the last axis of OVERLAP
AS_PROBABILITIES, AS_LOGITS, AS_LABELS = range(3)  # its second axis, without `score_type`

NOISE = 1e-3
"""How far from a whole number a file's scaling, or half precision, may leave a label."""

WHITE, WHITE_16 = 255, 65535

# A stored state has them in this order. A field that does not apply is 0.
FIELDS = (
    "score_low",  # of `preds`, where a threshold applies
    "score_high",
    "remainder_low",  # of a sample with negative scores: the most negative fractional part
    "remainder_high",  # of any other: the second highest score
    "best_score",  # where the channel with the highest score is taken
    "preds_low",  # of a label map
    "preds_high",
    "preds_off",  # under 1, the farthest that a label is from a whole number; from 1, a voxel is not one-hot
    "target_off",
    "target_unknown",  # the highest label that belongs to no class or region
    "target_low",
    "target_high",
    "target_second",  # of a binary mask: its second highest value
    "target_border",  # and the lowest value on its border
)


def reading_count(settings: SegmentationSettings, has_classes: bool) -> int:
    """How many readings of `preds` are counted. It is the same for all batches that may be joined."""
    if settings.score_type != "auto" or (has_classes and settings.mask_threshold == 0.5):
        return 1
    if has_classes or len(settings.merged) != 1:
        return AS_LOGITS + 1
    return AS_LABELS + 1


def ranges_column(fields: Mapping[str, Tensor], like: Tensor, size: int) -> Tensor:
    """From (B,) fields. Neighbours of one dtype are written together, which saves an accelerator launches."""
    table = like.new_zeros((len(FIELDS), size), dtype=torch.float32)
    run: list[Tensor] = []
    for end, name in enumerate([*FIELDS, ""]):
        values = fields.get(name)
        if run and (values is None or values.dtype is not run[0].dtype):
            _write(table[end - len(run) : end], run)
            run = []
        if values is not None:
            run.append(values)
    return table.T


def _write(rows: Tensor, fields: list[Tensor]) -> None:
    if len(fields) == 1:
        rows.copy_(fields[0])
    elif fields[0].dtype is rows.dtype:
        torch.stack(fields, out=rows)
    else:
        rows.copy_(torch.stack(fields))


def ranges_of(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return dict(zip(FIELDS, columns[RANGES].T, strict=True))
