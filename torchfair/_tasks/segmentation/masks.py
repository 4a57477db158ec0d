"""The one place where a pair of tensors becomes a predicted and a true mask.

`update` cannot wait to see whether scores are probabilities or logits, so it makes a predicted mask for each reading,
and notes the evidence by which `compute` chooses one of them for all the data.
"""

from functools import reduce
from operator import ge, le, ne, or_
from typing import NamedTuple

import torch
from torch import Tensor

from torchfair._data.device import matches
from torchfair._options import logit
from torchfair._tasks.segmentation.evidence import NOISE, OVERSHOOT, WHITE, WHITE_16
from torchfair._tasks.segmentation.figures import (
    Figures,
    as_floats,
    empty_floats,
    fill,
    for_each_sample,
    library_of,
    raise_to,
)
from torchfair._tasks.segmentation.options import Region, SegmentationSettings
from torchfair._tasks.segmentation.shapes import MaskForm, Scored
from torchfair._tasks.segmentation.voxels import (
    Marks,
    Span,
    as_figures,
    at_least,
    compare,
    first_largest,
    known_gap,
    known_labels,
    marked_channel,
    span,
    zeroed,
)

_RINGING = 0.01  # of the highest value: resampling leaves much of the background this far below 0
_SUM_TOLERANCE = 0.05


class Piece(NamedTuple):
    """Some voxels of some samples, as (b, channels, v). Both masks are 0 at the ignored voxels."""

    preds: Tensor
    target: Tensor
    ignored: Tensor | None


class Masks(NamedTuple):
    """(b, K, v) booleans; or, where classes are scored, (b, 1, v) labels."""

    predicted: Marks  # one for each reading, or a single one that holds for all
    true: Tensor
    ranges: dict[str, Figures]  # evidence
    to_count: dict[tuple[str, ...], Marks]  # more evidence, by the names of its tallies


def piece_of(preds: Tensor, target: Tensor, form: MaskForm, settings: SegmentationSettings) -> Piece:
    """From `form.preds` and `form.target`, or the same part of each."""
    preds, target = preds.flatten(2), target.flatten(2)
    if not settings.ignored:
        return Piece(preds, target, None)
    ignored = among(target, settings.ignored)
    if form.scored is not Scored.CHANNELS and target.shape[1] > 1:
        ignored = ignored.any(1, keepdim=True)
    return Piece(zeroed(preds, ignored), zeroed(target, ignored), ignored)


def among(values: Tensor, labels: tuple[int, ...]) -> Tensor:
    return reduce(or_, (matches(values, label) for label in labels))


def spans_of(piece: Piece, form: MaskForm) -> dict[str, Span]:
    """The span of each side whose cuts depend on it. `masks_of` needs those of the whole volumes."""
    sides = {}
    if form.scored is Scored.CHANNELS or form.scores_regions:
        sides["preds"] = piece.preds
    if form.scored is Scored.CHANNELS:
        sides["target"] = piece.target
    return {side: span(values) for side, values in sides.items() if values.dtype is not torch.bool}


def masks_of(piece: Piece, spans: dict[str, Span], form: MaskForm, settings: SegmentationSettings) -> Masks:
    reader = _Reader(form, settings)
    for side, bounds in spans.items():
        reader.note_span(side, bounds)
    if form.scored is Scored.CHANNELS:
        predicted = reader.cut_scores(piece.preds, spans.get("preds"))
        true = reader.foreground(piece.target, spans.get("target"))
    elif form.scored is Scored.CLASSES:
        predicted, true = reader.predicted_labels(piece), reader.true_labels(piece)
    else:
        predicted, true = reader.predicted_regions(piece, spans.get("preds")), reader.true_regions(piece)
    return Masks(predicted, true, reader.ranges, reader.to_count)


class _Reader:
    """Reads one piece, and keeps the evidence that it comes across."""

    def __init__(self, form: MaskForm, settings: SegmentationSettings) -> None:
        self.form, self.settings = form, settings
        self.ranges: dict[str, Figures] = {}
        self.to_count: dict[tuple[str, ...], Marks] = {}

    def note_span(self, name: str, bounds: Span) -> None:
        self.ranges[f"{name}_low"], self.ranges[f"{name}_high"] = bounds

    # Binary masks

    def foreground(self, target: Tensor, bounds: Span | None) -> Tensor:
        """From half of the highest value, which suits 0/1, 0/255 and soft edges alike."""
        if bounds is None:
            return target
        high, library = as_floats(bounds.high), library_of(bounds.high)
        cuts = empty_floats(4, high)
        library.multiply(high, 1 / 2, out=cuts[0])
        fill(cuts[1], NOISE)
        library.multiply(high, 1 / 8, out=cuts[2])
        library.subtract(high, NOISE, out=cuts[3])
        raise_to(cuts, NOISE)
        if (clean := known_gap(target, cuts[1::2], bounds)) is not None:  # so the other two cuts give the same
            marks: Marks = [clean] * len(cuts)
        else:
            marks = at_least(target, cuts, bounds)
        self.to_count["target_nonzero", "target_visible", "target_top"] = marks[1:]
        return marks[0]

    def cut_scores(self, preds: Tensor, bounds: Span | None) -> Marks:
        if bounds is None:
            return [preds]
        low, high, library = as_floats(bounds.low), as_floats(bounds.high), library_of(bounds.high)
        cuts = empty_floats(4, high)
        fill(cuts[0], self.settings.mask_threshold)
        fill(cuts[1], self._second_cut())
        if self.settings.score_type == "probability":
            fill(cuts[1], self.settings.mask_threshold * WHITE_16, high > WHITE * (1 + OVERSHOOT))
        if self.settings.score_type != "auto":
            return at_least(preds, cuts[:2], bounds)
        not_labels = (low < -NOISE) | (high <= 1 + OVERSHOOT)
        fill(library.multiply(high, -_RINGING, out=cuts[2]), NOISE, ~not_labels)
        fill(library.subtract(high, NOISE, out=cuts[3]), 1 + OVERSHOOT, not_labels)
        marks = at_least(preds, cuts, bounds)
        self.to_count["preds_from", "preds_top"] = marks[2:]
        return marks[:2]

    def _second_cut(self) -> float:
        if self.settings.score_type == "probability":
            return self.settings.mask_threshold * WHITE
        return logit(self.settings.mask_threshold)

    # Labels

    def true_labels(self, piece: Piece) -> Tensor:
        if piece.target.shape[1] == 1:
            return self._label_map("target", piece.target)
        return self._labels_of_channels(self._one_hot("target", piece.target, piece.ignored))

    def predicted_labels(self, piece: Piece) -> list[Tensor]:
        preds = piece.preds
        if preds.shape[1] == 1:
            return [self._label_map("preds", preds)]
        if preds.shape[1] == 2 and self.settings.mask_threshold != 0.5 and preds.dtype is not torch.bool:
            return [self._labels_of_channels(mask.view(torch.uint8)) for mask in self._cut_two_channels(preds)]
        if preds.dtype is torch.bool:
            return [self._labels_of_channels(self._one_hot("preds", preds, piece.ignored))]
        if not preds.is_floating_point():  # scores from 0 to 255, or marks, of which each voxel must have one
            self._one_hot("preds", preds, piece.ignored)
        self.ranges["best_score"], channel = first_largest(preds)
        return [self._labels_of_channels(channel)]

    def _label_map(self, side: str, values: Tensor) -> Tensor:
        """A wrong value gives any label. It is noted, and `compute` raises."""
        labels = self.form.labels
        if not labels:
            self._note_label_count(side, torch.inf, values)
            self.note_span(side, span(values))
            return self._rounded(side, values)
        self._note_label_count(side, labels[-1] + 1, values)
        known = known_labels(values, labels[-1], self._label_dtype)
        if known is not None:
            return known
        self.note_span(side, span(values))
        return self._narrowed(self._rounded(side, values))

    def _note_label_count(self, side: str, count: float, values: Tensor) -> None:
        self.ranges[f"{side}_labels"] = for_each_sample(count, values)

    def _rounded(self, side: str, values: Tensor) -> Tensor:
        if not values.is_floating_point():
            return values
        whole = values.round()
        self.ranges[f"{side}_fraction"] = as_figures(torch.linalg.vector_norm(values - whole, torch.inf, (1, 2)))
        return whole

    def _one_hot(self, side: str, channels: Tensor, ignored: Tensor | None) -> Tensor:
        how_many, which = marked_channel(channels, NOISE)
        if ignored is not None:
            how_many += ignored[:, 0]
        low, high = span(how_many)
        self.note_span(f"{side}_channels", Span(low - 1.0, high - 1.0))
        return which

    def _cut_two_channels(self, preds: Tensor) -> list[Tensor]:
        """Where the second class reaches `mask_threshold`, for each reading."""
        bounds = span(preds)
        self.note_span("preds", bounds)
        self.ranges["best_score"] = bounds.high
        background, foreground = preds.to(torch.promote_types(preds.dtype, torch.float32)).unbind(1)
        sums_to_one = compare((background + foreground).sub_(1).abs_(), le, _SUM_TOLERANCE)
        self.to_count["sum_to_one",] = [sums_to_one[:, None]]
        as_probabilities = compare(foreground, ge, self.settings.mask_threshold)
        if self.settings.score_type == "probability":
            return [as_probabilities, compare(foreground, ge, self._second_cut())]
        return [as_probabilities, compare(foreground - background, ge, self._second_cut())]

    def _labels_of_channels(self, channel: Tensor) -> Tensor:
        """(b, v) channel numbers -> (b, 1, v) labels."""
        labels = self._narrowed(channel[:, None])
        for position, label in reversed(list(enumerate(self.form.labels))):
            if label != position:
                labels = labels.masked_fill(labels == position, label)
        return labels

    @property
    def _label_dtype(self) -> torch.dtype:
        if self.form.labels[-1] < 127:  # counting needs twice the labels, and one for ignored voxels
            return torch.uint8
        return torch.int16

    def _narrowed(self, labels: Tensor) -> Tensor:
        if self._label_dtype is torch.uint8:
            return labels.to(torch.uint8)
        return labels.to(torch.int16).clamp(0, self.form.labels[-1])

    # Regions

    def true_regions(self, piece: Piece) -> Tensor:
        if piece.target.dtype is torch.bool and self._is_one_mask:
            return self._region_of_booleans(piece.target)
        return self._regions(self.true_labels(piece))

    def predicted_regions(self, piece: Piece, bounds: Span | None) -> Marks:
        preds = piece.preds
        if not self.form.scores_regions:
            return [self._regions(labels) for labels in self.predicted_labels(piece)]
        if not self._is_one_mask:
            return self.cut_scores(preds, bounds)
        if bounds is None:
            return [self._region_of_booleans(preds)]
        return [*self.cut_scores(preds, bounds), self._regions(self._rounded("preds", preds))]

    @property
    def _is_one_mask(self) -> bool:
        return self.form.scores_regions and self.form.preds.shape[1] == 1

    def _region_of_booleans(self, mask: Tensor) -> Tensor:
        """Booleans cannot number classes, so they are the region itself, unless that is black."""
        if list(self.settings.merged.values()) == [(0,)]:
            return ~mask
        return mask

    def _regions(self, labels: Tensor) -> Tensor:
        regions = [_region(labels, region) for region in self.settings.merged.values()]
        if len(regions) == 1:
            return regions[0]
        return torch.cat(regions, 1)


def _region(labels: Tensor, region: Region) -> Tensor:
    if region is None:
        return compare(labels, ne, 0)
    return among(labels, region)
