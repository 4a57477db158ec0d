"""The one place where `preds` and `target` become a predicted and a true mask.

`update` cannot wait to see whether scores are probabilities or logits, so it makes a predicted mask for each reading,
and notes the ranges by which `compute` chooses one of them for all the data.
"""

from typing import final

import torch
from torch import Tensor

from torchfair._data.device import empty, widened
from torchfair._options import logit
from torchfair._tasks.score_types import PROBABILITY_RANGE, RESAMPLED_RANGE, only_logits
from torchfair._tasks.segmentation.columns import AS_LABELS, NOISE, WHITE, WHITE_16, Fields, reading_count
from torchfair._tasks.segmentation.masks import voxels
from torchfair._tasks.segmentation.masks.shapes import MaskForm, Scored
from torchfair._tasks.segmentation.masks.voxels import among, at_least, highest, marked_by, span, zeroed


def spans_of(preds: Tensor, target: Tensor, form: MaskForm) -> Fields:
    """The ranges on which thresholds depend. The slabs of one sample must share them."""
    preds, target, _ = _flattened(preds, target, form)
    return _spans(preds, target, form)


@final
class HardMasks:
    """Of (B, channels, *spatial) tensors, with their voxels in a row.

    Attributes:
        true: (B, K, V) booleans, or (B, 1, V) labels where classes are scored. Ignored voxels are in no class.
        predicted: the same, stacked for each reading or as one for all.
        kept: the voxels that are not ignored; None without `ignore_index`.
        ranges: the fields of `Ranges`, each as (B, 1, 1).
    """

    def __init__(self, preds: Tensor, target: Tensor, form: MaskForm, spans: Fields | None = None) -> None:
        self.preds, self.form, self._settings = preds, form, form.settings
        preds, target, self.kept = _flattened(preds, target, form)
        self.ranges = dict(spans or _spans(preds, target, form))
        predicted, true = self._predicted(preds), self._true(target)
        if self.kept is not None and form.scored is Scored.CLASSES:
            spare = (~self.kept).to(true.dtype) * form.width  # a label of their own, after the last
            predicted, true = predicted.maximum(spare), true.maximum(spare)
        elif self.kept is not None:
            predicted, true = predicted & self.kept, true & self.kept
        self.predicted, self.true = predicted, true

    def unflattened(self, masks: Tensor) -> Tensor:
        """(..., V) -> (..., *spatial)."""
        axes = _memory_order(self.preds)
        return masks.unflatten(-1, [self.preds.shape[axis] for axis in axes]).movedim(tuple(sorted(axes)), axes)

    def _predicted(self, preds: Tensor) -> Tensor:
        if self.form.is_thresholded and preds.dtype is torch.bool:
            return self._booleans(preds)[None]
        if self.form.is_thresholded:
            return self._thresholded(widened(preds))
        labels = self._predicted_labels(preds)
        if self.form.scored is Scored.CLASSES:
            return labels
        return self._regions(labels)

    def _true(self, target: Tensor) -> Tensor:
        if self.form.scored is Scored.CHANNELS:
            return self._foreground(target)
        if target.dtype is torch.bool and self.form.is_thresholded and self.preds.shape[1] == 1:
            return self._booleans(target)
        if target.shape[1] == 1:
            labels = self._label_map("target", target)
        else:
            labels = self._labels_of_channels(self._one_hot("target", target))
        if self.form.scored is Scored.CLASSES:
            return labels
        self._note_unknown_labels(labels)
        return self._regions(labels)

    # Binary masks

    def _booleans(self, mask: Tensor) -> Tensor:
        """They cannot number classes, so they are the region itself, unless that is black."""
        if self.form.scored is Scored.REGIONS and list(self._settings.merged.values()) == [(0,)]:
            return ~mask
        return mask

    def _foreground(self, target: Tensor) -> Tensor:
        """Above half of the highest value, which suits 0/1, 0/255 and soft edges alike."""
        if target.dtype is torch.bool:
            return target
        target, top = widened(target), widened(self.ranges["target_high"]).clamp(min=1)
        if target.is_cpu and target.dtype is torch.uint8 and int(top.max()) == 1:
            return target.view(torch.bool)
        if target.is_floating_point():
            half, divisor = top * 0.5, top - NOISE
        else:
            half, divisor = top >> 1, top
        if (below_the_top := voxels.remainders(target, divisor)) is not None:
            self.ranges["target_other"] = highest(below_the_top)
        return marked_by(torch.gt, target, half)

    def _thresholded(self, scores: Tensor) -> Tensor:
        self._note_remainders(scores)
        predicted = self._by_score_type(scores, scores, reading_count(self._settings, has_classes=False))
        if len(predicted) > AS_LABELS:
            predicted[AS_LABELS] = self._regions(self._rounded("preds", scores))
        return predicted

    def _by_score_type(self, as_probabilities: Tensor, as_logits: Tensor, readings: int) -> Tensor:
        threshold, score_type = self._settings.mask_threshold, self._settings.score_type
        predicted = empty((readings, *as_logits.shape), torch.bool, as_logits.device)
        first, *others = predicted.unbind()
        if score_type == "probability":
            marked_by(torch.ge, as_probabilities, threshold * _scale(self.ranges["score_high"]), first)
        elif score_type == "logit":
            at_least(as_logits, logit(threshold), first)
        else:
            at_least(as_probabilities, threshold, first)
            if self.form.is_thresholded and first.is_cpu and float(self.ranges["score_low"].min()) >= logit(threshold):
                # So it is for all probabilities and masks. torch would wake threads that then spin while files load.
                others[0].numpy().fill(True)
            else:
                at_least(as_logits, logit(threshold), others[0])
        return predicted

    def _note_remainders(self, scores: Tensor) -> None:
        """One division shows both whether negative scores have fractions, and whether a mask has several labels."""
        low, high = widened(self.ranges["score_low"]), widened(self.ranges["score_high"])
        if self._settings.score_type != "auto" or (scores.is_cpu and _settle_the_reading(low, high)):
            return
        divisor = high.clamp(min=1).masked_fill_(low < PROBABILITY_RANGE[0], 1)
        if (left := voxels.remainders(scores, divisor)) is not None:
            self.ranges["score_fraction"], self.ranges["score_second"] = span(left)

    # Labels

    def _predicted_labels(self, preds: Tensor) -> Tensor:
        if preds.shape[1] == 1:
            return self._label_map("preds", preds)[None]
        if preds.dtype is torch.bool:
            return self._labels_of_channels(self._one_hot("preds", preds))[None]
        if preds.shape[1] == 2 and self._settings.mask_threshold != 0.5:
            return self._labels_of_channels(self._second_channel(preds.float()).view(torch.uint8))
        if not preds.is_floating_point():  # scores from 0 to 255, or marks, of which each voxel must have one
            self._one_hot("preds", preds)
        self.ranges["best_score"], channel = voxels.first_largest(preds)
        return self._labels_of_channels(channel)[None]

    def _second_channel(self, scores: Tensor) -> Tensor:
        """Where the second of two classes reaches `mask_threshold`, for each reading."""
        self.ranges |= _span("score", scores)
        self.ranges["best_score"] = self.ranges["score_high"]
        self._note_remainders(scores)
        background, foreground = scores.chunk(2, 1)
        return self._by_score_type(foreground, foreground - background, reading_count(self._settings, has_classes=True))

    def _label_map(self, argument: str, values: Tensor) -> Tensor:
        """A wrong value gives any label. It shows in `ranges`, and `compute` raises."""
        if values.dtype is torch.bool:
            values = values.to(torch.uint8)
        self.ranges |= _span(argument, values)
        labels = self._rounded(argument, values)
        if self.form.scored is Scored.CLASSES or (self.form.labels and self._settings.labels):
            return self._narrowed(labels)
        return labels

    def _rounded(self, argument: str, values: Tensor) -> Tensor:
        if not values.is_floating_point():
            return values
        whole = values.round()
        self.ranges[f"{argument}_off"] = highest((values - whole).abs_())
        return whole

    def _one_hot(self, argument: str, channels: Tensor) -> Tensor:
        """(B, 1, V) the marked channel."""
        dtype = torch.uint8 if channels.shape[1] < 256 else torch.int16
        if channels.dtype is torch.bool:
            channels = channels.view(torch.uint8)
        marks = at_least(channels, NOISE).view(torch.uint8)
        how_many = marks.sum(1, keepdim=True, dtype=dtype)
        if self.kept is not None:
            how_many += ~self.kept
        self.ranges[f"{argument}_off"] = highest(how_many.bitwise_xor_(1))  # 0 only where it is 1 throughout
        numbers = torch.arange(channels.shape[1], dtype=dtype, device=channels.device)
        return marks.to(dtype).mul_(numbers[:, None]).sum(1, keepdim=True, dtype=dtype)

    def _labels_of_channels(self, channel: Tensor) -> Tensor:
        labels = self._narrowed(channel)
        for position, label in reversed(list(enumerate(self.form.labels))):
            if label != position:
                labels = labels.masked_fill(labels == position, label)
        return labels

    def _narrowed(self, labels: Tensor) -> Tensor:
        last = self.form.labels[-1]
        if last < 127:  # counting needs twice the labels, and one for ignored voxels
            return labels.to(torch.uint8)
        return labels.to(torch.int16).clamp(0, last)

    # Regions

    def _note_unknown_labels(self, labels: Tensor) -> None:
        if known := self._settings.accounted_labels or self.form.labels:
            is_known = among(labels, known)
            if self.kept is not None:
                is_known |= ~self.kept
            self.ranges["target_other"] = highest(zeroed(labels, is_known))

    def _regions(self, labels: Tensor) -> Tensor:
        regions = [
            among(labels, region) if region else ~among(labels, (self._settings.background,))
            for region in self._settings.merged.values()
        ]
        if len(regions) == 1:
            return regions[0]
        return torch.cat(regions, -2)


def _memory_order(preds: Tensor) -> tuple[int, ...]:
    """The spatial axes, counted from the end, in an order that needs no transposing. NIfTI volumes are column-major."""
    return tuple(sorted(range(2 - preds.ndim, 0), key=preds.stride, reverse=True))


def _flattened(preds: Tensor, target: Tensor, form: MaskForm) -> tuple[Tensor, Tensor, Tensor | None]:
    """Both as (B, channels, V) with 0 for ignored voxels, and which voxels are kept."""
    axes = _memory_order(preds)
    preds, target = (masks.permute(0, 1, *axes).flatten(2) for masks in (preds, target))
    if not form.settings.ignored:
        return preds, target, None
    ignored = among(target, form.settings.ignored)
    if form.scored is not Scored.CHANNELS and target.shape[1] > 1:
        ignored = ignored.any(1, keepdim=True)
    return zeroed(preds, ignored), zeroed(target, ignored), ~ignored


def _spans(preds: Tensor, target: Tensor, form: MaskForm) -> Fields:
    spans: Fields = {}
    if form.is_thresholded and preds.dtype is not torch.bool:
        spans |= _span("score", preds)
    if form.scored is Scored.CHANNELS and target.dtype is not torch.bool:
        spans |= _span("target", target)
    return spans


def _span(name: str, values: Tensor) -> Fields:
    low, high = span(values)
    return {f"{name}_low": low, f"{name}_high": high}


def _scale(high: Tensor) -> Tensor:
    """What stands for a probability of 1 in each sample."""
    scale, top = torch.ones_like(high, dtype=torch.float32), high.float()
    scale.masked_fill_(top > RESAMPLED_RANGE[1], WHITE)
    return scale.masked_fill_(top > RESAMPLED_RANGE[1] * WHITE, WHITE_16)


def _settle_the_reading(low: Tensor, high: Tensor) -> bool:
    """Whether each sample's range says all that its remainders could."""
    within_probabilities = (low.numpy() >= PROBABILITY_RANGE[0]) & (high.numpy() <= RESAMPLED_RANGE[1])
    return bool((within_probabilities | only_logits(low.numpy())).all())
