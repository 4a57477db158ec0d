"""Masks -> voxel counts for each sample and class, a tile at a time and with no one-hot copy."""

import math
from functools import reduce

import torch
from torch import Tensor

from torchfair._tasks.segmentation.columns import OVERLAP, RANGES, VOXELS, Fields, ranges_column, reading_count
from torchfair._tasks.segmentation.masks.shapes import MaskForm, Scored
from torchfair._tasks.segmentation.masks.tiles import Tile
from torchfair._tasks.segmentation.masks.voxels import count_marks, label_overlaps, mask_overlaps, voxels_per_pass
from torchfair._tasks.segmentation.options import SegmentationSettings

_FEW_CHANNELS = 4
_SMALLEST_PICTURE = 8  # a smaller one is mostly border


def count_overlaps(form: MaskForm, settings: SegmentationSettings) -> Fields:
    """The columns OVERLAP, RANGES and VOXELS of a batch that is not empty."""
    samples, shape = form.target.shape[0], form.target.shape[1:]
    channels = max(form.width, 1)
    if form.scored is Scored.CLASSES:  # a few channels take no more room than a label map
        channels = math.ceil(shape[0] / _FEW_CHANNELS)
    fitting = voxels_per_pass(form.preds) / (channels * shape[1:].numel())  # samples in one tile
    if samples <= fitting:
        tile = Tile(form, settings)
        return _columns(_count(tile, tile.spans(), form), form, settings)
    if samples > 1:
        parts = [count_overlaps(part, settings) for part in _split(form, fitting, axis=0)]
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    slabs = _split(form, fitting * shape[1], axis=2)
    spans = reduce(_joined, (Tile(slab, settings).spans() for slab in slabs))
    return _columns(reduce(_joined, (_count(Tile(slab, settings), spans, form) for slab in slabs)), form, settings)


def _split(form: MaskForm, length: float, axis: int) -> list[MaskForm]:
    parts = (masks.split(max(1, int(length)), axis) for masks in (form.preds, form.target))
    return [form._replace(preds=preds, target=target) for preds, target in zip(*parts, strict=True)]


def _count(tile: Tile, spans: Fields, form: MaskForm) -> Fields:
    """The tile's ranges, and its overlaps as (3, readings, B, K)."""
    predicted, true = tile.masks(spans)
    if form.scored is not Scored.CLASSES:
        overlap = mask_overlaps(predicted, true)
    else:
        classes = form.width + (tile.kept is not None)
        counts = label_overlaps(predicted.flatten(0, 2), true.expand_as(predicted).flatten(0, 2), classes)
        overlap = counts.view(3, predicted.shape[0], -1, classes)[..., : form.width]
    fields = tile.ranges | {OVERLAP: overlap}
    if tile.kept is not None:
        fields[VOXELS] = count_marks(tile.kept).sum(1)
    return fields


def _joined(first: Fields, second: Fields) -> Fields:
    """The fields of two tiles of one sample."""
    joined = first | second
    for name in first.keys() & second.keys():
        if name in (OVERLAP, VOXELS):
            joined[name] = first[name] + second[name]
        elif name.endswith(("_low", "_fraction")):
            joined[name] = torch.minimum(first[name], second[name])
        else:
            joined[name] = torch.maximum(first[name], second[name])
    return joined


def _columns(fields: Fields, form: MaskForm, settings: SegmentationSettings) -> Fields:
    if form.scored is Scored.CHANNELS and not form.width:
        fields |= _border(form.as_given(form.target))
    overlap = fields[OVERLAP].permute(2, 1, 3, 0)
    readings = reading_count(settings, form.scored is Scored.CLASSES)
    if overlap.shape[1] == 1 < readings:
        overlap = overlap.expand(-1, readings, -1, -1)
    elif overlap.shape[1] < readings:  # two channels are no label map
        overlap = torch.cat([overlap, overlap[:, :1]], 1)
    columns = {OVERLAP: overlap, RANGES: ranges_column(fields, overlap)}
    if VOXELS in fields:
        columns[VOXELS] = fields[VOXELS]
    return columns


def _border(target: Tensor) -> Fields:
    """What shows a binary mask that is black on white. Of a volume, two faces say enough."""
    height, width = target.shape[-2:]
    if min(height, width) < _SMALLEST_PICTURE:
        return {}
    fields, axes = {}, tuple(range(1, target.ndim))
    if target.dtype is torch.bool:
        target = target.view(torch.uint8)
        fields["target_low"] = target.amin(axes).view(-1, 1, 1)
    border = target[..., :: height - 1, :]
    if target.ndim == 4:
        border = torch.cat([border, target[..., :: width - 1].mT], -1)
    return fields | {"target_border": border.amin(axes).view(-1, 1, 1)}
