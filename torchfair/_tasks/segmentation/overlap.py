"""Masks -> voxel counts for each sample and class, a piece at a time and with no one-hot copy."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import eq

import torch
from torch import Tensor

from torchfair._tasks.segmentation.evidence import RANGES, evidence_columns, reading_count
from torchfair._tasks.segmentation.figures import Figures, as_column, for_each_sample, library_of, side_by_side
from torchfair._tasks.segmentation.layout import layout_evidence
from torchfair._tasks.segmentation.masks import Masks, Piece, masks_of, piece_of, spans_of
from torchfair._tasks.segmentation.options import SegmentationSettings
from torchfair._tasks.segmentation.shapes import MaskForm, Scored, spatial_order
from torchfair._tasks.segmentation.voxels import Marks, Span, compare, count_true, histograms, voxels_per_pass, within

_FEW_CHANNELS = 4

Fields = dict[str, Figures]


def count_overlaps(form: MaskForm, settings: SegmentationSettings) -> dict[str, Tensor]:
    """The columns that evidence.py describes, for a batch that is not empty."""
    limit = min(voxels_per_pass(form.preds), voxels_per_pass(form.target))
    step = max(1, limit // _voxels_a_sample(form))
    if form.target.shape[0] <= step:
        return _columns(form, settings, limit)
    batches = zip(form.preds.split(step), form.target.split(step), strict=True)
    parts = [_columns(form._replace(preds=preds, target=target), settings, limit) for preds, target in batches]
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _voxels_a_sample(form: MaskForm) -> int:
    """With a few channels, a piece is as large as its label map. With many, it must not grow with them."""
    channels = max(form.width, 1)
    if form.scored is Scored.CLASSES:
        channels = math.ceil(form.target.shape[1] / _FEW_CHANNELS)
    return channels * form.target.shape[2:].numel()


def _columns(form: MaskForm, settings: SegmentationSettings, limit: int) -> dict[str, Tensor]:
    """For samples that fit in one piece together, or for one that takes several."""
    if _voxels_a_sample(form) <= limit:
        (piece,) = _pieces(form, settings, limit)
        fields = _count(piece, spans_of(piece, form), form, settings)
    else:
        spans = reduce(_joined_spans, (spans_of(piece, form) for piece in _pieces(form, settings, limit)))
        fields = reduce(_joined, (_count(piece, spans, form, settings) for piece in _pieces(form, settings, limit)))
    fields |= layout_evidence(form, settings)

    overlap = fields["overlap"]
    readings = reading_count(settings, form.scored is Scored.CLASSES)
    voxels = for_each_sample(math.prod(form.target.shape[1:]), form.target, "int64")
    if "ignored" in fields:
        voxels -= fields["ignored"]
    if form.scores_regions and form.width:
        voxels *= form.width
    if overlap.shape[1] < readings:  # the first reading stands in for those that `preds` cannot have
        missing = [overlap[:, :1]] * (readings - overlap.shape[1])
        overlap = library_of(overlap).concatenate([overlap, *missing], 1)
    return {"overlap": as_column(overlap), "voxels": as_column(voxels)} | evidence_columns(fields, overlap)


def _pieces(form: MaskForm, settings: SegmentationSettings, limit: int) -> Iterator[Piece]:
    preds, target = form.preds, form.target
    if not preds.is_contiguous():
        axes = spatial_order(preds)
        preds, target = preds.permute(0, 1, *axes), target.permute(0, 1, *axes)
    slices = max(1, limit * target.shape[2] // _voxels_a_sample(form))
    if slices >= target.shape[2]:
        yield piece_of(preds, target, form, settings)
        return
    for guess, truth in zip(preds.split(slices, 2), target.split(slices, 2), strict=True):
        yield piece_of(guess, truth, form, settings)


def _joined_spans(first: dict[str, Span], second: dict[str, Span]) -> dict[str, Span]:
    joined = {}
    for side, (low, high) in first.items():
        library = library_of(low)
        joined[side] = Span(library.minimum(low, second[side].low), library.maximum(high, second[side].high))
    return joined


def _joined(first: Fields, second: Fields) -> Fields:
    """The fields of two pieces of one sample."""
    joined, library = first | second, library_of(first["overlap"])
    for name in first.keys() & second.keys():
        if name not in RANGES:
            joined[name] = first[name] + second[name]
        elif name.endswith("_low"):
            joined[name] = library.minimum(first[name], second[name])
        else:
            joined[name] = library.maximum(first[name], second[name])
    return joined


def _count(piece: Piece, spans: dict[str, Span], form: MaskForm, settings: SegmentationSettings) -> Fields:
    masks = masks_of(piece, spans, form, settings)
    if piece.ignored is not None:
        masks = _without_ignored(masks, piece.ignored, form)
    if form.scored is Scored.CLASSES:
        slots = form.width + (piece.ignored is not None)
        readings = [_class_counts(predicted[:, 0], masks.true[:, 0], slots) for predicted in masks.predicted]
        fields = {"overlap": library_of(readings[0]).stack(readings, 1)[:, :, : form.width]}
        fields |= _tallies(masks.to_count)
    else:
        fields = _region_counts(masks)
    if piece.ignored is not None:
        ignored = count_true([piece.ignored]).sum((0, 2))
        fields["ignored"] = ignored * (piece.target.shape[1] // piece.ignored.shape[1])
    return fields | masks.ranges


def _without_ignored(masks: Masks, ignored: Tensor, form: MaskForm) -> Masks:
    kept = ~ignored
    to_count = {names: within(marks, kept) for names, marks in masks.to_count.items()}
    if form.scored is not Scored.CLASSES:
        return Masks(within(masks.predicted, kept), masks.true & kept, masks.ranges, to_count)
    # They get a class of their own, after the last.
    spare = ignored.to(masks.true.dtype) * form.width
    predicted = [torch.maximum(labels, spare) for labels in masks.predicted]
    return Masks(predicted, torch.maximum(masks.true, spare), masks.ranges, to_count)


def _class_counts(predicted: Tensor, true: Tensor, slots: int) -> Figures:
    """(b, v) labels -> (b, slots, 3)."""
    if slots**2 <= 256:
        joint = histograms(predicted.add(true, alpha=slots), slots**2).reshape(-1, slots, slots)
        return side_by_side(joint.diagonal(0, 1, 2), joint.sum(1), joint.sum(2))
    hits = compare(predicted, eq, true).view(torch.uint8)
    by_hit = histograms(true.add(hits, alpha=slots), 2 * slots).reshape(-1, 2, slots)
    return side_by_side(by_hit[:, 1], histograms(predicted, slots), by_hit.sum(1))


def _region_counts(masks: Masks) -> Fields:
    # Masks of one shape are counted in one go, which saves an accelerator launches.
    alike = {names: marks for names, marks in masks.to_count.items() if marks[0].shape == masks.true.shape}
    others = {names: marks for names, marks in masks.to_count.items() if names not in alike}
    readings = len(masks.predicted)
    counts = count_true(within(masks.predicted, masks.true), masks.predicted, [masks.true], *alike.values())
    both, predicted, true = counts[:readings], counts[readings : 2 * readings], counts[2 * readings]
    overlap = side_by_side(both, predicted, true).swapaxes(0, 1)
    return {"overlap": overlap} | _named(alike, counts[2 * readings + 1 :]) | _tallies(others)


def _tallies(to_count: dict[tuple[str, ...], Marks]) -> Fields:
    if not to_count:
        return {}
    return _named(to_count, count_true(*to_count.values()))


def _named(to_count: dict[tuple[str, ...], Marks], counts: Figures) -> Fields:
    """(masks, b, channels) counts by name, added up over the channels."""
    if counts.shape[2] > 1:
        counts = counts.sum(2)[..., None]
    return dict(zip((name for names in to_count for name in names), counts[..., 0], strict=True))
