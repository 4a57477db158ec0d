"""Masks -> voxel counts for each sample and class, a slab at a time and with no one-hot copy."""

import math
from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from torchfair._tasks.segmentation.columns import OVERLAP, RANGES, VOXELS, Fields, ranges_column
from torchfair._tasks.segmentation.masks.hard_masks import HardMasks, spans_of
from torchfair._tasks.segmentation.masks.shapes import MaskForm, Scored
from torchfair._tasks.segmentation.masks.voxels import count_marks, label_overlaps, mask_overlaps, voxels_per_pass
from torchfair._tasks.segmentation.measures.whole_masks import measure_whole_masks

_FEW_CHANNELS = 4
_SMALLEST_PICTURE = 8  # a smaller one is mostly border


def mask_columns(
    preds: Tensor, target: Tensor, form: MaskForm, measures: Sequence[str], spacing: Tensor | None
) -> Fields:
    """What is kept of a batch that is not empty. `measures` are those of whole masks, and need the `spacing`."""
    samples, fitting = len(target), _samples_per_pass(target, form)
    step = max(1, int(fitting))
    if measures and not target.is_cpu:  # each part would wait for the device
        step = samples
    if samples > step:
        parts = [
            mask_columns(preds[rows], target[rows], form, measures, None if spacing is None else spacing[rows])
            for rows in (slice(start, start + step) for start in range(0, samples, step))
        ]
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    if measures:
        masks = HardMasks(preds, target, form)
        return _columns(_count(masks), target, form) | measure_whole_masks(masks, measures, spacing)
    return _columns(_count_in_slabs(preds, target, form, fitting), target, form)


def _samples_per_pass(target: Tensor, form: MaskForm) -> float:
    channels = max(form.width, 1)
    if form.scored is Scored.CLASSES:  # a few channels take no more room than a label map
        channels = math.ceil(target.shape[1] / _FEW_CHANNELS)
    return voxels_per_pass(target) / (channels * target.shape[2:].numel())


def _count_in_slabs(preds: Tensor, target: Tensor, form: MaskForm, share: float) -> Fields:
    """A pass takes this share of a sample."""
    if share >= 1:
        return _count(HardMasks(preds, target, form))
    axis = max(range(2, preds.ndim), key=preds.stride)
    thickness = max(1, int(share * preds.shape[axis]))
    slabs = list(zip(preds.split(thickness, axis), target.split(thickness, axis), strict=True))
    spans = reduce(_joined, (spans_of(*slab, form) for slab in slabs))
    return reduce(_joined, (_count(HardMasks(*slab, form, spans)) for slab in slabs))


def _count(masks: HardMasks) -> Fields:
    """Their ranges, and their overlaps as (3, readings, B, K)."""
    fields = masks.ranges | {OVERLAP: _overlaps(masks.predicted, masks.true, masks.form)}
    if masks.kept is not None:
        fields[VOXELS] = count_marks(masks.kept)[0].sum(1)
    return fields


def _overlaps(predicted: Tensor, true: Tensor, form: MaskForm) -> Tensor:
    step = voxels_per_pass(true)
    if true.shape[-1] > step:  # whole masks
        parts = zip(predicted.split(step, -1), true.split(step, -1), strict=True)
        return reduce(torch.add, (_overlaps(*part, form) for part in parts))
    if form.scored is not Scored.CLASSES:
        return mask_overlaps(predicted, true)
    classes = form.width + bool(form.settings.ignored)
    counts = label_overlaps(predicted.flatten(0, 2), true.expand_as(predicted).flatten(0, 2), classes)
    return counts.view(3, len(predicted), -1, classes)[..., : form.width]


def _joined(first: Fields, second: Fields) -> Fields:
    """The fields of two slabs of one sample."""
    joined = first | second
    for name in first.keys() & second.keys():
        if name in (OVERLAP, VOXELS):
            joined[name] = first[name] + second[name]
        elif name.endswith(("_low", "_fraction")):
            joined[name] = torch.minimum(first[name], second[name])
        else:
            joined[name] = torch.maximum(first[name], second[name])
    return joined


def _columns(fields: Fields, target: Tensor, form: MaskForm) -> Fields:
    if form.scored is Scored.CHANNELS and not form.width:
        fields |= _border(target)
    overlap, readings = fields[OVERLAP].permute(2, 1, 3, 0), form.readings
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
