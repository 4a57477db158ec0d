"""Masks -> voxel counts for each sample and class, a tile at a time and with no one-hot copy."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from torchfair._tasks.score_types import RESAMPLED_RANGE
from torchfair._tasks.segmentation.classes import scored_classes
from torchfair._tasks.segmentation.columns import AS_LOGITS, OVERLAP, RANGES, VOXELS, ranges_column, reading_count
from torchfair._tasks.segmentation.masks.shapes import MaskForm, Scored, spatial_order
from torchfair._tasks.segmentation.masks.tiles import Tile
from torchfair._tasks.segmentation.masks.voxels import Span, count_marks, label_overlaps, mask_overlaps, voxels_per_pass
from torchfair._tasks.segmentation.measures.whole_masks import measure_whole_masks
from torchfair._tasks.segmentation.options import SegmentationSettings

_FEW_CHANNELS = 4
_SMALLEST_PICTURE = 8  # a smaller one is mostly border
_NEARLY_0, _LARGE = 1e-4, 2**15

Fields = dict[str, Tensor]


def count_overlaps(form: MaskForm, settings: SegmentationSettings) -> dict[str, Tensor]:
    """The columns that columns.py describes, for a batch that is not empty."""
    limit = voxels_per_pass(form.preds)
    step = max(1, limit // _voxels_a_sample(form))
    if form.target.shape[0] <= step:
        return _columns(form, settings, limit)
    batches = zip(form.preds.split(step), form.target.split(step), strict=True)
    parts = [_columns(form._replace(preds=preds, target=target), settings, limit) for preds, target in batches]
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _voxels_a_sample(form: MaskForm) -> int:
    """With a few channels, a tile is as large as its label map. With many, it must not grow with them."""
    channels = max(form.width, 1)
    if form.scored is Scored.CLASSES:
        channels = math.ceil(form.target.shape[1] / _FEW_CHANNELS)
    return channels * form.target.shape[2:].numel()


def _columns(form: MaskForm, settings: SegmentationSettings, limit: int) -> dict[str, Tensor]:
    """For samples that fit in one tile together, or for one that takes several."""
    if _voxels_a_sample(form) <= limit:
        (tile,) = _tiles(form, settings, limit)
        fields = _count(tile, tile.spans(), form)
    else:
        spans = reduce(_joined_spans, (tile.spans() for tile in _tiles(form, settings, limit)))
        fields = reduce(_joined, (_count(tile, spans, form) for tile in _tiles(form, settings, limit)))
    if form.scored is Scored.CHANNELS and not form.width:
        fields |= _border(form.target)

    overlap = fields[OVERLAP].permute(2, 1, 3, 0)
    readings = reading_count(settings, form.scored is Scored.CLASSES)
    if overlap.shape[1] == 1:
        overlap = overlap.expand(-1, readings, -1, -1)
    elif overlap.shape[1] < readings:  # two channels are no label map
        overlap = torch.cat([overlap, overlap[:, :1]], 1)
    columns = {OVERLAP: overlap, RANGES: ranges_column(fields, overlap, overlap.shape[0])}
    if VOXELS in fields:
        columns[VOXELS] = fields[VOXELS]
    return columns


def _tiles(form: MaskForm, settings: SegmentationSettings, limit: int) -> Iterator[Tile]:
    preds, target = form.preds, form.target
    if not preds.is_contiguous():
        axes = spatial_order(preds)
        preds, target = preds.permute(0, 1, *axes), target.permute(0, 1, *axes)
    slices = max(1, limit * target.shape[2] // _voxels_a_sample(form))
    if slices >= target.shape[2]:
        yield Tile(preds, target, form, settings)
        return
    for guess, truth in zip(preds.split(slices, 2), target.split(slices, 2), strict=True):
        yield Tile(guess, truth, form, settings)


def _joined_spans(first: dict[str, Span], second: dict[str, Span]) -> dict[str, Span]:
    return {
        side: Span(torch.minimum(low, second[side].low), torch.maximum(high, second[side].high))
        for side, (low, high) in first.items()
    }


def _joined(first: Fields, second: Fields) -> Fields:
    """The fields of two tiles of one sample."""
    joined = first | second
    for name in first.keys() & second.keys():
        if name in (OVERLAP, VOXELS):
            joined[name] = first[name] + second[name]
        elif name.endswith("_low"):
            joined[name] = torch.minimum(first[name], second[name])
        else:
            joined[name] = torch.maximum(first[name], second[name])
    return joined


def _count(tile: Tile, spans: dict[str, Span], form: MaskForm) -> Fields:
    """The tile's ranges, and its overlaps as (3, readings, b, K)."""
    predicted, true = tile.masks(spans)
    if form.scored is not Scored.CLASSES:
        overlap = mask_overlaps(predicted, true)
    else:
        labels, readings = true.expand_as(predicted), predicted.shape[0]
        classes = form.width + (tile.kept is not None)
        counts = label_overlaps(predicted.flatten(0, 2), labels.flatten(0, 2), classes)
        overlap = counts.view(3, readings, -1, classes)[..., : form.width]
    fields = tile.ranges | {OVERLAP: overlap}
    if tile.kept is not None:
        fields[VOXELS] = count_marks(tile.kept).sum((0, 2))
    return fields


def _border(target: Tensor) -> Fields:
    """What shows a binary mask that is black on white. Of a volume, two faces say enough."""
    if target.ndim < 4 or min(target.shape[-2:]) < _SMALLEST_PICTURE:
        return {}
    fields = {}
    if target.dtype is torch.bool:
        target = target.view(torch.uint8)
        fields["target_low"] = target.amin(tuple(range(1, target.ndim)))
    height, width = target.shape[-2:]
    border = target[..., :: height - 1, :]
    if target.ndim == 4:
        border = torch.cat([border, target[..., :: width - 1].mT], -1)
    return fields | {"target_border": border.amin(tuple(range(1, border.ndim)))}


def whole_mask_columns(
    form: MaskForm, settings: SegmentationSettings, measures: Sequence[str], spacing: Tensor | None
) -> dict[str, Tensor]:
    """The measures that do not add up over tiles, for each reading."""
    axes = [0, 1, *spatial_order(form.preds)]  # flattening them in another order would copy them
    preds, target = form.preds.permute(axes), form.target.permute(axes)
    tile = Tile(preds, target, form, settings)
    spans = tile.spans()
    masks = tile.masks(spans)

    def in_shape(mask: Tensor) -> Tensor:
        return mask.unflatten(2, target.shape[2:]).permute(np.argsort(axes).tolist())

    readings = reading_count(settings, form.scored is Scored.CLASSES)
    predicted, possible = list(map(in_shape, masks.predicted)), None
    predicted += predicted[:1] * (readings - len(predicted))
    if "score" in spans and readings > AS_LOGITS:
        possible = _possible_readings(spans["score"].low, preds, readings, tile.kept is not None)
    classes = scored_classes(form.width, settings)
    return measure_whole_masks(predicted, in_shape(masks.true), classes, spacing, settings, measures, possible)


def _possible_readings(low: Tensor, preds: Tensor, readings: int, has_ignored: bool) -> Tensor:
    """(B, readings). Masks and probabilities have their background at 0, where logits end only by chance."""
    only_logits = low < RESAMPLED_RANGE[0]
    if has_ignored:  # those voxels were set to 0
        low = preds.amin(tuple(range(1, preds.ndim)))
    ends_at_0 = low == 0
    if preds[0].numel() > _LARGE:
        ends_at_0 |= (low > 0) & (low < _NEARLY_0)
    possible = (~only_logits)[:, None].repeat(1, readings)
    possible[:, AS_LOGITS] = only_logits | ~ends_at_0
    return possible
