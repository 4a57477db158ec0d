"""The one place where a pair of tensors becomes a predicted and a true mask.

`update` cannot wait to see whether scores are probabilities or logits, so it makes a predicted mask for each reading,
and notes the ranges by which `compute` chooses one of them for all the data.
"""

from typing import final

import torch
from torch import Tensor

from torchfair._data.device import empty
from torchfair._options import logit
from torchfair._tasks.score_types import PROBABILITY_RANGE, RESAMPLED_RANGE, only_logits
from torchfair._tasks.segmentation.columns import AS_LABELS, NOISE, WHITE, WHITE_16, Fields, reading_count
from torchfair._tasks.segmentation.masks import voxels
from torchfair._tasks.segmentation.masks.shapes import MaskForm, Scored
from torchfair._tasks.segmentation.masks.voxels import among, at_least, compare, highest, span, widened, zeroed
from torchfair._tasks.segmentation.options import SegmentationSettings


@final
class Tile:
    """The masks of a form, or a part of them. `ranges` collects the fields of `Ranges`, each as (B, 1, 1)."""

    def __init__(self, form: MaskForm, settings: SegmentationSettings) -> None:
        self._form, self._settings = form, settings
        self.preds, self.target = form.preds.flatten(2), form.target.flatten(2)
        self.ranges: Fields = {}
        self.kept: Tensor | None = None
        if settings.ignored:
            ignored = among(self.target, settings.ignored)
            if form.scored is not Scored.CHANNELS and self.target.shape[1] > 1:
                ignored = ignored.any(1, keepdim=True)
            self.preds, self.target, self.kept = zeroed(self.preds, ignored), zeroed(self.target, ignored), ~ignored

    def spans(self) -> Fields:
        """The ranges on which thresholds depend, so that `masks` needs those of the whole samples."""
        is_binary = self._form.scored is Scored.CHANNELS
        if (is_binary or self._form.scores_regions) and self.preds.dtype is not torch.bool:
            self._note_span("score", self.preds)
        if is_binary and self.target.dtype is not torch.bool:
            self._note_span("target", self.target)
        return self.ranges

    def masks(self, spans: Fields) -> tuple[Tensor, Tensor]:
        """The predicted masks, stacked for each reading or as one for all, and the true ones.

        They are (B, K, V) booleans, or (B, 1, V) labels where classes are scored. Ignored voxels are in no class.
        """
        self.ranges = dict(spans)
        if self._form.scored is Scored.CLASSES:
            return self._without_ignored_labels(self._predicted_labels(), self._true_labels())
        if self._form.scored is Scored.CHANNELS:
            predicted, true = self._thresholded(), self._foreground()
        else:
            predicted, true = self._predicted_regions(), self._true_regions()
        if self.kept is None:
            return predicted, true
        return predicted & self.kept, true & self.kept

    def _note_span(self, argument: str, values: Tensor) -> None:
        self.ranges[f"{argument}_low"], self.ranges[f"{argument}_high"] = span(values)

    # Binary masks

    def _foreground(self) -> Tensor:
        """Above half of the highest value, which suits 0/1, 0/255 and soft edges alike."""
        if self.target.dtype is torch.bool:
            return self.target
        target, top = widened(self.target), widened(self.ranges["target_high"]).clamp(min=1)
        if target.is_cpu and target.dtype is torch.uint8 and int(top.max()) == 1:
            return target.view(torch.bool)
        if target.is_floating_point():
            half, divisor = top * 0.5, top - NOISE
        else:
            half, divisor = top >> 1, top
        if (below_the_top := voxels.remainders(target, divisor)) is not None:
            self.ranges["target_other"] = highest(below_the_top)
        return compare(torch.gt, target, half)

    def _thresholded(self) -> Tensor:
        if self.preds.dtype is torch.bool:
            return self.preds[None]
        scores = widened(self.preds)
        self._note_remainders(scores)
        predicted = self._by_score_type(scores, scores, reading_count(self._settings, has_classes=False))
        if predicted.shape[0] > AS_LABELS:
            predicted[AS_LABELS] = self._regions(self._rounded("preds", scores))
        return predicted

    def _by_score_type(self, as_probabilities: Tensor, as_logits: Tensor, readings: int) -> Tensor:
        threshold, score_type = self._settings.mask_threshold, self._settings.score_type
        predicted = empty((readings, *as_logits.shape), torch.bool, as_logits.device)
        first, *others = predicted.unbind()
        if score_type == "probability":
            compare(torch.ge, as_probabilities, threshold * _scale(self.ranges["score_high"]), first)
        elif score_type == "logit":
            at_least(as_logits, logit(threshold), first)
        else:
            at_least(as_probabilities, threshold, first)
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

    def _true_labels(self) -> Tensor:
        if self.target.shape[1] == 1:
            return self._label_map("target", self.target)
        return self._labels_of_channels(self._one_hot("target", self.target))

    def _predicted_labels(self) -> Tensor:
        preds = self.preds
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
        self._note_span("score", scores)
        self._note_remainders(scores)
        self.ranges["best_score"] = self.ranges["score_high"]
        background, foreground = scores.chunk(2, 1)
        return self._by_score_type(foreground, foreground - background, reading_count(self._settings, has_classes=True))

    def _label_map(self, argument: str, values: Tensor) -> Tensor:
        """A wrong value gives any label. It shows in `ranges`, and `compute` raises."""
        if values.dtype is torch.bool:
            values = values.to(torch.uint8)
        self._note_span(argument, values)
        labels = self._rounded(argument, values)
        if self._form.scored is Scored.CLASSES or (self._form.labels and self._settings.labels):
            return self._narrowed(labels)
        return labels

    def _rounded(self, argument: str, values: Tensor) -> Tensor:
        if not values.is_floating_point():
            return values
        whole = values.round()
        if (off := voxels.distance(values, whole)) is not None:
            self.ranges[f"{argument}_off"] = off
        return whole

    def _one_hot(self, argument: str, channels: Tensor) -> Tensor:
        """(b, 1, v) the marked channel."""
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
        for position, label in reversed(list(enumerate(self._form.labels))):
            if label != position:
                labels = labels.masked_fill(labels == position, label)
        return labels

    def _narrowed(self, labels: Tensor) -> Tensor:
        last = self._form.labels[-1]
        if last < 127:  # counting needs twice the labels, and one for ignored voxels
            return labels.to(torch.uint8)
        return labels.to(torch.int16).clamp(0, last)

    def _without_ignored_labels(self, predicted: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
        """Ignored voxels get a label of their own, after the last."""
        if self.kept is None:
            return predicted, true
        spare = (~self.kept).to(true.dtype) * self._form.width
        return torch.maximum(predicted, spare), torch.maximum(true, spare)

    # Regions

    def _true_regions(self) -> Tensor:
        if self.target.dtype is torch.bool and self._is_one_mask:
            return self._region_of_booleans(self.target)
        labels = self._true_labels()
        if known := self._settings.accounted_labels or self._form.labels:
            is_known = among(labels, known)
            if self.kept is not None:
                is_known |= ~self.kept
            self.ranges["target_other"] = highest(zeroed(labels, is_known))
        return self._regions(labels)

    def _predicted_regions(self) -> Tensor:
        if not self._form.scores_regions:
            return self._regions(self._predicted_labels())
        if self.preds.dtype is torch.bool and self._is_one_mask:
            return self._region_of_booleans(self.preds)[None]
        return self._thresholded()

    @property
    def _is_one_mask(self) -> bool:
        return self._form.scores_regions and self.preds.shape[1] == 1

    def _region_of_booleans(self, mask: Tensor) -> Tensor:
        """Booleans cannot number classes, so they are the region itself, unless that is black."""
        if list(self._settings.merged.values()) == [(0,)]:
            return ~mask
        return mask

    def _regions(self, labels: Tensor) -> Tensor:
        regions = [
            among(labels, region) if region else ~among(labels, (self._settings.background,))
            for region in self._settings.merged.values()
        ]
        if len(regions) == 1:
            return regions[0]
        return torch.cat(regions, -2)


def _scale(high: Tensor) -> Tensor:
    """What stands for a probability of 1 in each sample."""
    scale, top = torch.ones_like(high, dtype=torch.float32), high.float()
    scale.masked_fill_(top > RESAMPLED_RANGE[1], WHITE)
    return scale.masked_fill_(top > RESAMPLED_RANGE[1] * WHITE, WHITE_16)


def _settle_the_reading(low: Tensor, high: Tensor) -> bool:
    """Whether each sample's range says all that its remainders could."""
    within_probabilities = (low.numpy() >= PROBABILITY_RANGE[0]) & (high.numpy() <= RESAMPLED_RANGE[1])
    return bool((within_probabilities | only_logits(low.numpy())).all())
