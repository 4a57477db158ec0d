"""What a pair of mask shapes means. Channels are never pooled by accident: an unclear pair is refused."""

from typing import NamedTuple

from torch import Tensor

from torchfair._segmentation.options import SegmentationSettings

_MOST_LIKELY_CHANNELS = 4


class MaskForm(NamedTuple):
    preds: Tensor  # (B, channels, *spatial)
    target: Tensor  # (B, channels, *spatial)
    classes: int  # 0 for a binary mask
    exclusive: bool  # each voxel has one class; otherwise each channel is a binary mask
    doubtful_axes: tuple[int, ...] = ()  # spatial axes that could be channels, which only the values can show


def mask_form(preds: Tensor, target: Tensor, settings: SegmentationSettings) -> MaskForm:
    shapes = f"preds has the shape {tuple(preds.shape)} and target {tuple(target.shape)}"
    preds, target = _without_trailing_axis(preds, target), _without_trailing_axis(target, preds)
    doubtful: tuple[int, ...] = ()
    if preds.ndim == target.ndim + 1:
        target = target[:, None]
    elif target.ndim == preds.ndim + 1:
        preds = preds[:, None]
    elif preds.shape == target.shape and preds.ndim > 1 and not _has_channels(preds, settings, shapes):
        doubtful = _doubtful_axes(preds, settings)
        preds, target = preds[:, None], target[:, None]

    channels = {preds.shape[1], target.shape[1]} - {1} if min(preds.ndim, target.ndim) > 2 else None
    if channels is None or len(channels) > 1 or (len(preds), preds.shape[2:]) != (len(target), target.shape[2:]):
        raise ValueError(
            f"Masks must be (B, *spatial) or (B, C, *spatial) with the same B and spatial size, but {shapes}."
        )
    if settings.spatial_dims not in (None, preds.ndim - 2):
        raise ValueError(f"spatial_dims is {settings.spatial_dims}, but {shapes}. The first axis must be the batch.")
    if not preds.shape[2:].numel() or 0 in channels:
        raise ValueError(f"A mask needs at least one voxel, but {shapes}.")
    classes = channels.pop() if channels else settings.num_classes or 1
    if settings.num_classes not in (None, classes):
        raise ValueError(f"num_classes is {settings.num_classes}, but {shapes}. Channels belong on axis 1.")
    if settings.multilabel and not preds.shape[1] == target.shape[1] == classes:
        raise ValueError(f"With multilabel=True both masks must be (B, C, *spatial), but {shapes}.")
    if classes == 1:
        return MaskForm(preds, target, 0, False, doubtful)
    if settings.label is not None and settings.label >= classes:
        raise ValueError(f"label is {settings.label}, but there are only {classes} classes: {shapes}.")
    if target.shape[1] > preds.shape[1] and settings.num_classes is None:
        raise ValueError(f"Only target has channels: {shapes}. Check their order, or pass num_classes={classes}.")
    return MaskForm(preds, target, classes, not settings.multilabel, doubtful)


def _doubtful_axes(mask: Tensor, settings: SegmentationSettings) -> tuple[int, ...]:
    """Counted as in `MaskForm`, where a channel axis has been put in."""
    if settings.spatial_dims is not None or mask.ndim < 3:
        return ()
    if mask.ndim == 3:  # 2D images, unless they are signals with a channel for each class
        return tuple(
            axis + 1 for axis in (1, 2) if mask.shape[axis] == settings.num_classes and mask.shape[3 - axis] > 8
        )
    return (2, mask.ndim) if min(mask.shape[1:3]) > 1 and mask.shape[-1] > 1 else (2,)


def _without_trailing_axis(mask: Tensor, other: Tensor) -> Tensor:
    return mask[..., 0] if mask.shape == (*other.shape, 1) else mask


def _has_channels(mask: Tensor, settings: SegmentationSettings, shapes: str) -> bool:
    """Whether axis 1 is channels, for two masks of the same shape."""
    size = mask.shape[1]
    if mask.ndim == 2 or settings.spatial_dims == mask.ndim - 1:
        return False
    if size == 1 or settings.multilabel:
        return True
    certain = mask.ndim > 4 or settings.spatial_dims == mask.ndim - 2
    if settings.num_classes:
        return certain or (mask.ndim == 4 and size == settings.num_classes)
    if certain or (mask.ndim == 4 and size <= _MOST_LIKELY_CHANNELS):
        thin = "" if certain else " If these are thin volumes with no channel axis, pass spatial_dims=3."
        raise ValueError(
            f"Axis 1 looks like {size} channels: {shapes}. Pass num_classes={size} for one-hot masks, "
            f"with multilabel=True if the channels overlap.{thin}"
        )
    return False
