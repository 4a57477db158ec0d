"""The caller of `whole_masks`, until `inputs` makes whole masks itself."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from torchfair._tasks.segmentation.classes import scored_classes
from torchfair._tasks.segmentation.evidence import AS_LOGITS, OVERSHOOT
from torchfair._tasks.segmentation.masks import masks_of, piece_of, spans_of
from torchfair._tasks.segmentation.options import SegmentationSettings
from torchfair._tasks.segmentation.shapes import MaskForm, Scored, spatial_order
from torchfair._tasks.segmentation.whole_masks import measure_whole_masks


def whole_mask_columns(
    form: MaskForm, settings: SegmentationSettings, measures: Sequence[str], spacing: Tensor | None, readings: int
) -> dict[str, Tensor]:
    classes = scored_classes(form.width, settings)
    axes = [0, 1, *spatial_order(form.preds)]
    preds, target = form.preds.permute(axes), form.target.permute(axes)
    piece = piece_of(preds, target, form, settings)
    spans = spans_of(piece, form)
    masks = masks_of(piece, spans, form, settings)

    def whole(mask: Tensor) -> Tensor:
        if piece.ignored is not None:
            mask = mask.masked_fill(piece.ignored, form.width * (form.scored is Scored.CLASSES and 0 in classes))
        return mask.unflatten(2, target.shape[2:]).permute(np.argsort(axes).tolist())

    predicted, possible = [whole(mask) for mask in masks.predicted], None
    predicted += predicted[:1] * (readings - len(predicted))
    if "preds" in spans and settings.score_type != "probability":
        low = torch.as_tensor(spans["preds"].low)
        logits = (low < -OVERSHOOT) | (settings.score_type == "logit")
        possible = (~logits)[:, None].repeat(1, readings)
        lowest = form.preds.flatten(1).amin(1)
        at_0 = (lowest == 0) | ((lowest > 0) & (lowest < 1e-4) & (form.preds[0].numel() > 2**15))
        possible[:, AS_LOGITS] = logits | ~at_0
    return measure_whole_masks(predicted, whole(masks.true), classes, spacing, settings, measures, possible)
