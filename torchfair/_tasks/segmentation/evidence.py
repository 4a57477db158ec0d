"""What `update` notes about each pair of masks, so that `compute` can settle how all of them are read.

A table of masks has four columns:
    overlap (B, readings, K, 3): for each way to read `preds`, and each class, the voxels in both masks and in each.
    voxels (B,): the voxels that are not ignored, once for each channel of the target or region of scores.
    ranges (B, RANGES) float32 and tallies (B, TALLIES) int64: the evidence. A field that is 0 says nothing.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import Batch
from torchfair._tasks.segmentation.figures import Figures, table_of, zeros
from torchfair._tasks.segmentation.options import SegmentationSettings

BOTH, PREDICTED, TRUE = range(3)  # the last axis of "overlap"

# The second axis of "overlap". A mask that holds 0 and one label reads the same as probabilities.
AS_PROBABILITIES = 0
AS_LOGITS = AS_SHADES = 1  # shades from black to white, where score_type="probability" rules logits out
AS_LABELS = 2  # only with `label` or `regions`

NOISE = 1e-3
"""How far from a whole number a file's scaling, or half precision, may leave a label."""

OVERSHOOT = 0.5
"""How far outside [0, 1] resampling may leave a probability. Cubic interpolation in 3D reaches about 0.4."""

WHITE, WHITE_16 = 255, 65535

# Stored state holds the fields in this order. A name that ends in "_low" keeps the minimum, any other the maximum.
RANGES = (
    "preds_low",
    "preds_high",
    "preds_fraction",  # the largest distance from a whole number, where `preds` may be a label map
    "preds_labels",  # how many labels there are, where `preds` must be a label map; infinite if that is unknown
    "preds_channels_low",  # in how many channels a voxel is marked, less 1, where that must be 1
    "preds_channels_high",
    "target_low",
    "target_high",
    "target_fraction",
    "target_labels",
    "target_channels_low",
    "target_channels_high",
    "best_score",  # of all channels, where they are classes
    "border_rows_low",  # the target's first and last row
    "border_columns_low",
    "first_axis",  # the length of the axis that could be channels
    "last_axis",
    "sampled",  # the voxels that were looked at for signs of channels
)
TALLIES = (
    # Where `preds` may be labels beyond 1: the voxels above 0, and those at the highest value.
    # Elsewhere: those from the lowest value that a resampled probability may have, and those beyond the highest.
    "preds_from",
    "preds_top",
    "sum_to_one",  # where two channels are cut at a threshold
    # A binary target's voxels above 0, above an eighth of its highest value, and at that value.
    "target_nonzero",
    "target_visible",
    "target_top",
    # Among the sampled voxels of the target:
    "marked",
    "marked_first",  # at the first position of the axis that could be channels
    "marked_along",  # with the next voxel along that axis marked too
    "marked_across",  # the same, along another axis
    "sampled_ignored",
    "first_channel",  # where channel 0 of `preds` is on
    "first_channel_marked",
    "first_channel_unsure",  # where it is a little below 0
)


def reading_count(settings: SegmentationSettings, has_classes: bool) -> int:
    """How many readings of `preds` are counted. It is the same for all batches that may be joined."""
    if has_classes and settings.mask_threshold == 0.5:
        return 1
    if has_classes or not settings.merged:
        return AS_LOGITS + 1
    return AS_LABELS + 1


def evidence_columns(fields: Mapping[str, Figures], like: Figures) -> dict[str, Tensor]:
    """`ranges` and `tallies`, from fields of the shape (B,)."""
    blank = zeros(like)
    return {
        "ranges": table_of(fields, RANGES, "float32", blank),
        "tallies": table_of(fields, TALLIES, "int64", blank),
    }


def evidence_of(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each field by its name."""
    ranges = dict(zip(RANGES, columns["ranges"].T, strict=True))
    tallies = dict(zip(TALLIES, columns["tallies"].T, strict=True))
    return ranges | tallies | {"voxels": columns["voxels"]}


def upgraded(table: Batch, settings: SegmentationSettings) -> Batch:
    """A table that version 0.1 stored, in today's columns. Its volumes keep the reading that each got then."""
    if "wrong" not in table.columns:
        return table
    columns = dict(table.columns)
    overlap, wrong, stacked = columns["overlap"], columns.pop("wrong") != -torch.inf, columns.pop("stacked")
    pools_channels = (2 * (stacked >= 2).sum() > table.size) & (stacked == 3)
    ranges = {
        "preds_low": torch.where(wrong[:, 0], torch.nan, 0),
        "target_low": torch.where(wrong[:, 1], torch.nan, 0),
        "target_channels_high": wrong[:, 2] | pools_channels,
    }
    if "content" in columns:  # 0 for scores, 1 for only 0 and 1, 2 for labels; its two lanes are cut, and matched
        content = columns.pop("content")[:, None, None]
        cut, matched = overlap[:, :1], overlap[:, 1:]
        as_scores, as_labels = torch.where(content == 2, matched, cut), torch.where(content == 0, cut, matched)
        readings = [as_scores, as_scores, as_labels]
        ranges["preds_high"] = 2 * (content[:, 0, 0] == 2)
    else:
        readings = [overlap] * reading_count(settings, bool(table.info.width) and not settings.multilabel)
    columns["overlap"] = torch.stack(readings, 1)
    return Batch(columns | evidence_columns(ranges, overlap), table.info)
