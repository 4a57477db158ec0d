"""Masks -> voxel counts for each sample and class, a piece at a time and with no one-hot copy."""

from collections.abc import Iterator
from operator import ge, gt, ne

import torch
from torch import Tensor

from torchfair._options import logit
from torchfair._segmentation.options import SegmentationSettings
from torchfair._segmentation.shapes import MaskForm
from torchfair._segmentation.stacking import stacked_channels
from torchfair._segmentation.voxels import (
    compare,
    count_marks,
    count_true,
    first_largest,
    histograms,
    known_binary,
    narrowed,
    voxels_per_pass,
    zeroed,
)
from torchfair._table.device import known_within, matches

BOTH, PREDICTED, TRUE = range(3)  # the last axis of "overlap"
IN_PREDS, IN_TARGET, IN_ONE_HOT = range(3)  # the last axis of "wrong"
SCORES, ZERO_ONE, LABELS = range(3)  # the values of "content"

# Resampling and sliding-window blending leave probabilities slightly outside [0, 1].
_OVERSHOOT = 1e-4


def count_overlaps(form: MaskForm, settings: SegmentationSettings) -> dict[str, Tensor]:
    """The columns for a batch of masks.

    overlap (B, K, 3): voxels in both masks, in `preds` and in `target`, for each class.
    voxels (B,): voxels that are not ignored.
    wrong (B, 3): a value that cannot be read, or -inf.
    stacked (B,): see `stacked_channels`.
    content (B,): with `label` on binary masks, what `preds` holds. K is then 2: cut at the threshold, or equal to it.
    """
    counter = _Counter(form, settings)
    if form.exclusive:
        counter.count_classes()
    else:
        counter.count_regions()
    return counter.columns | {"stacked": stacked_channels(form, counter.overlap, settings)}


class _Counter:
    def __init__(self, form: MaskForm, settings: SegmentationSettings) -> None:
        self.form, self.settings = form, settings
        self.label = None if form.classes else settings.label
        size, device = len(form.preds), form.preds.device
        lanes = form.classes or (1 if self.label is None else 2)
        self.overlap = torch.zeros(size, lanes, 3, dtype=torch.int64, device=device)
        self.voxels = torch.full((size,), form.target.shape[1:].numel(), dtype=torch.int64, device=device)
        self.wrong = torch.full((size, 3), -torch.inf, dtype=torch.float32, device=device)
        self.columns = {"overlap": self.overlap, "voxels": self.voxels, "wrong": self.wrong}

    def _pieces(self) -> Iterator[tuple[slice, Tensor, Tensor, Tensor | None]]:
        """(samples, preds, target, ignored voxels), flattened to (b, channels, v). Ignored voxels are zeroed."""
        preds, target = self.form.preds, self.form.target
        if not preds.is_contiguous():  # NIfTI volumes are column-major: walk them in memory order
            axes = sorted(range(2, preds.ndim), key=preds.stride, reverse=True)
            preds, target = preds.permute(0, 1, *axes), target.permute(0, 1, *axes)
        limit = min(voxels_per_pass(preds), voxels_per_pass(target))
        per_sample, depth = target.shape[1:].numel(), target.shape[2]
        samples, slices = max(1, limit // per_sample), max(1, limit * depth // per_sample)
        for first in range(0, len(preds), samples):
            rows = slice(first, first + samples)
            for start in range(0, depth, slices):
                guess, truth = (mask[rows, :, start : start + slices].flatten(2) for mask in (preds, target))
                ignored = None
                if self.settings.ignore_index is not None:
                    ignored = matches(truth, self.settings.ignore_index)
                    ignored = ignored.any(1, keepdim=True) if self.form.exclusive else ignored
                    guess, truth = zeroed(guess, ignored), zeroed(truth, ignored)
                yield rows, guess, truth, ignored

    def _witness(self, rows: slice, where: int, wrong: Tensor, values: Tensor) -> None:
        """Keep one wrong value of each sample, for the error that `compute` raises."""
        if not known_within(wrong.view(torch.uint8), 0, 0):
            found = values.float().clamp(min=torch.finfo(torch.float32).min).masked_fill(~wrong, -torch.inf)
            self.wrong[rows, where] = torch.maximum(self.wrong[rows, where], found.flatten(1).amax(1))

    def _discount(self, rows: slice, ignored: Tensor, channels: int = 1) -> None:
        self.voxels[rows].sub_(count_true(ignored.flatten(1)), alpha=channels)

    def count_classes(self) -> None:
        classes = self.form.classes
        slots = classes + (self.settings.ignore_index is not None)  # ignored voxels get one of their own
        narrow = torch.uint8 if 2 * slots <= 256 else torch.int16
        for rows, guess, truth, ignored in self._pieces():
            predicted = self._labels(rows, IN_PREDS, guess, ignored, narrow)
            true = self._labels(rows, IN_TARGET, truth, ignored, narrow)
            if ignored is not None:
                self._discount(rows, ignored, truth.shape[1])
                predicted, true = (
                    labels.add_(ignored[:, 0].view(torch.uint8), alpha=classes) for labels in (predicted, true)
                )
            if slots**2 <= 256:
                joint = histograms(predicted.add_(true, alpha=slots), slots**2).view(-1, slots, slots)
                counts = joint.diagonal(dim1=1, dim2=2), joint.sum(1), joint.sum(2)
            else:
                by_hit = histograms(true.add(predicted == true, alpha=slots), 2 * slots).view(-1, 2, slots)
                counts = by_hit[:, 1], histograms(predicted, slots), by_hit.sum(1)
            self.overlap[rows].add_(torch.stack(counts, 2)[:, :classes])

    def _labels(self, rows: slice, where: int, mask: Tensor, ignored: Tensor | None, narrow: torch.dtype) -> Tensor:
        """(b, channels, v) -> (b, v) class numbers, in new memory."""
        floating, last = mask.is_floating_point(), self.form.classes - 1
        if mask.shape[1] == 1:
            mask = mask[:, 0]
            if (labels := narrowed(mask, last, narrow)) is not None:
                return labels
            labels = mask.to(narrow).clamp(0, last)
            if floating:
                self._witness(rows, where, compare(mask, ne, labels), mask)
            else:  # one pass over the volume, where a comparison of every voxel would take several
                ends = torch.stack(mask.aminmax(dim=1), 1).long()
                self._witness(rows, where, (ends < 0) | (ends > last), ends)
            return labels
        top, labels = first_largest(mask)
        if where == IN_PREDS and floating:
            self._witness(rows, where, compare(top, ne, top), top)
        else:
            marked = count_marks(compare(mask, ne, 0))
            wrong = compare(marked, ne, 1) if ignored is None else compare(marked, ne, 1) & ~ignored[:, 0]
            self._witness(rows, IN_ONE_HOT, wrong, marked)
            self._witness(rows, where, compare(top, ne, 1) & compare(marked, gt, 0), top)
        return labels.to(narrow)

    def count_regions(self) -> None:
        cuts, beyond_one = self._cuts() if self.form.preds.is_floating_point() else (None, None)
        fractions = torch.zeros_like(self.voxels)
        for rows, guess, truth, ignored in self._pieces():
            true = self._foreground(rows, IN_TARGET, truth)
            if cuts is None:
                readings = [self._foreground(rows, IN_PREDS, guess)]
            elif self.label is None:
                readings = [compare(guess, ge, cuts[rows])]
            else:
                readings = [compare(guess, ge, cuts[rows]), guess == self.label]
                fractions[rows].add_(count_true(((guess != guess.round()) | (guess < 0)).flatten(1)))
            predicted = torch.cat(readings, 1) if len(readings) > 1 else readings[0]
            if ignored is not None:
                self._discount(rows, ignored)
                predicted, true = predicted & ~ignored, true & ~ignored
            for lane, marked in ((BOTH, predicted & true), (PREDICTED, predicted), (TRUE, true)):
                self.overlap[rows, :, lane].add_(count_true(marked.flatten(0, 1)).view(marked.shape[:2]))
        if self.label is not None:
            content = torch.full_like(fractions, SCORES)
            if beyond_one is not None and self.settings.score_type == "auto":
                content = (beyond_one + ZERO_ONE).masked_fill(fractions > 0, SCORES)
            self.columns["content"] = content

    def _foreground(self, rows: slice, where: int, mask: Tensor) -> Tensor:
        """The foreground of a label map."""
        if mask.dtype is torch.bool:
            return mask
        marked = compare(mask, ne, 0) if self.label is None else matches(mask, self.label)
        if mask.is_floating_point():
            if self.label is not None or not known_binary(mask, marked):
                self._witness(rows, where, compare(mask, ne, mask.round().abs_()), mask)
        elif mask.dtype.is_signed and not known_within(mask, 0, torch.inf):
            lowest = mask.amin(2)
            self._witness(rows, where, lowest < 0, lowest)
        return marked

    def _cuts(self) -> tuple[Tensor, Tensor]:
        """Where each float volume is cut, as (B, 1, 1), and whether it has values above 1."""
        preds, settings = self.form.preds, self.settings
        # The cuts are at least float32, so half-precision volumes are widened before they are compared.
        low = torch.zeros(len(preds), dtype=torch.promote_types(preds.dtype, torch.float32), device=preds.device)
        high = low.clone()
        for rows, guess, _, _ in self._pieces():
            low[rows] = torch.minimum(low[rows], guess.amin((1, 2)))
            high[rows] = torch.maximum(high[rows], guess.amax((1, 2)))
        negative, beyond_one = low < -_OVERSHOOT, high > 1 + _OVERSHOOT
        wrong = high.isnan()
        cuts = torch.full_like(low, settings.mask_threshold)
        if settings.score_type == "probability":
            wrong = wrong | negative | beyond_one
        elif settings.score_type == "logit":
            cuts = torch.full_like(low, logit(settings.mask_threshold))
        else:
            cuts = cuts.masked_fill(beyond_one, torch.finfo(low.dtype).tiny)
            cuts = cuts.masked_fill(negative, logit(settings.mask_threshold))
        self._witness(slice(None), IN_PREDS, wrong[:, None], torch.where(negative, low, high)[:, None])
        return cuts[:, None, None], beyond_one
