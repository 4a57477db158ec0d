"""Signs, in the values, that an axis which was taken for space holds channels."""

import torch
from torch import Tensor

from torchfair._segmentation.options import SegmentationSettings
from torchfair._segmentation.shapes import MaskForm
from torchfair._table.device import known_within, matches

SPATIAL, NO_BACKGROUND, UNCLEAR, CHANNELS = range(4)
_LINES_A_SIDE = 12
_FEWEST_LINES = 9  # in a smaller mask, one voxel in each line is no coincidence


def stacked_channels(form: MaskForm, overlap: Tensor, settings: SegmentationSettings) -> Tensor:
    """(B,) how much each sample looks like channels. `compute` refuses data where most might be, and some are."""
    signs = torch.zeros(len(overlap), dtype=torch.uint8, device=overlap.device)
    if not form.doubtful_axes:
        return signs
    # Channels mark one voxel in each line, so the counts alone clear most masks.
    marked, voxels = overlap[:, 1 if form.classes else 0 :, -1].sum(1), form.target.shape[1:].numel()
    counts_tell = settings.label is None and settings.ignore_index is None
    for axis in form.doubtful_axes:
        lines = form.target[:, 0].movedim(axis - 1, -1)
        if axis == 2 and 1 < lines.shape[-1] == form.classes - 1:  # as if saved without the background channel
            signs = signs.masked_fill(overlap[:, 2:].sum((1, 2)) == 0, NO_BACKGROUND)
        line_count = voxels // lines.shape[-1]
        plausible = marked <= 1.2 * line_count if counts_tell else torch.ones_like(signs, dtype=torch.bool)
        if known_within(plausible, 0, 0) or (line_count < _FEWEST_LINES and axis != 2):
            continue
        steps = [slice(None, None, max(1, side // _LINES_A_SIDE)) for side in lines.shape[1:-1]]
        sample = lines[(slice(None), *steps)].flatten(1, -2)
        lines_left: Tensor | int = sample.shape[1]
        if settings.ignore_index is not None:
            ignored = matches(sample, settings.ignore_index)
            sample, lines_left = sample.masked_fill(ignored, 0), (~ignored.all(2)).sum(1)
        one_hot = ((sample if form.classes else sample != 0).sum(2) == 1).sum(1)
        mostly = plausible & (10 * one_hot >= 9 * lines_left)
        if known_within(mostly, 0, 0):
            continue
        if axis == 2 and not form.classes:
            telling = one_hot > 0
        else:  # a slab or a slanted plane is one-hot too, but only a background fills much of the first position
            background = (lines[..., 0] != 0).flatten(1).sum(1)
            telling = (background < line_count) & (
                background > (0 if lines.shape[-1] == form.classes else 0.3 * line_count)
            )
        signs = torch.maximum(signs, mostly * (telling.to(torch.uint8) + UNCLEAR))
    return signs
