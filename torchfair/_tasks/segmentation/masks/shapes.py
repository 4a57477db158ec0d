"""What a pair of mask shapes means. Channels are never pooled by accident: an unclear pair is refused."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from torch import Tensor

from torchfair._tasks.segmentation.options import ANY, SegmentationSettings

_FEW_CHANNELS = 4
_SHORTEST_SIGNAL = 9


class Scored(Enum):
    """What gets a Dice."""

    CLASSES = auto()  # each voxel has one class, from a label map or from the channel with the highest value
    CHANNELS = auto()  # each channel is a binary mask
    REGIONS = auto()  # the target's labels are merged into regions, by `label` or `regions`


class MaskForm(NamedTuple):
    preds: Tensor  # (B, channels, *spatial)
    target: Tensor  # (B, channels, *spatial)
    scored: Scored
    width: int  # how many classes, channels or regions there are; 0 for one binary mask
    labels: tuple[int, ...] = ()  # the label of each class, where they are known
    scores_regions: bool = False  # `preds` has, or may have, a channel of scores for each region
    spacing: np.ndarray | None = None  # (B, spatial axes) the size of a voxel, with NaN where it is unknown


def mask_form(preds: Tensor, target: Tensor, settings: SegmentationSettings) -> MaskForm:
    shapes = f"preds has the shape {tuple(preds.shape)} and target {tuple(target.shape)}"
    preds, target = _without_trailing_axis(preds, target), _without_trailing_axis(target, preds)
    if preds.ndim == target.ndim + 1:
        target = target[:, None]
    elif target.ndim == preds.ndim + 1:
        preds = preds[:, None]
    elif preds.shape == target.shape and preds.ndim > 1 and not _has_channels(preds, settings, shapes):
        _require_only_space(tuple(target.shape[1:]), settings, shapes)
        preds, target = preds[:, None], target[:, None]
    _require_same_space(preds, target, settings, shapes)

    if settings.regions:
        form = _region_form(preds, target, settings, shapes)
    elif settings.multilabel:
        form = _multilabel_form(preds, target, settings, shapes)
    else:
        form = _class_form(preds, target, settings, shapes)
    _require_a_use_for_the_threshold(form, settings, shapes)
    return form


def spatial_order(masks: Tensor) -> list[int]:
    """The spatial axes of (B, channels, *spatial), from the outermost in memory. NIfTI volumes are column-major."""
    return sorted(range(2, masks.ndim), key=masks.stride, reverse=True)


def in_one_order(form: MaskForm) -> MaskForm:
    """With the target laid out in memory as `preds` is, so that each later pass need not transpose it again."""
    if form.preds.is_contiguous() and form.target.is_contiguous():
        return form
    axes = [0, 1, *spatial_order(form.preds)]
    walked = form.target.permute(axes)
    strides = [stride for stride, size in zip(walked.stride()[2:], walked.shape[2:], strict=True) if size > 1]
    if strides == sorted(strides, reverse=True):
        return form
    return form._replace(target=walked.contiguous().permute(np.argsort(axes).tolist()))


def _require_same_space(preds: Tensor, target: Tensor, settings: SegmentationSettings, shapes: str) -> None:
    has_space = min(preds.ndim, target.ndim) > 2
    if (
        not has_space
        or (preds.shape[0], preds.shape[2:]) != (target.shape[0], target.shape[2:])
        or _clash(preds, target)
    ):
        raise ValueError(
            f"Masks must be (B, *spatial) or (B, C, *spatial) with the same B and spatial size, but {shapes}."
            + _hint(preds, target)
        )
    if settings.spatial_dims not in (None, preds.ndim - 2):
        raise ValueError(f"spatial_dims is {settings.spatial_dims}, but {shapes}. The first axis must be the batch.")
    if not preds.shape[1:].numel() or not target.shape[1]:
        raise ValueError(f"A mask needs at least one voxel, but {shapes}.")


def _clash(preds: Tensor, target: Tensor) -> bool:
    return len({preds.shape[1], target.shape[1]} - {1}) > 1


def _hint(preds: Tensor, target: Tensor) -> str:
    if preds.ndim > 4 and preds.shape[3:] == target.shape[3:] and target.shape[1:3] == (1, 1):
        return " If axis 1 holds the outputs of deep supervision, pass the one at full size: preds[:, 0]."
    if preds.ndim > 4 and preds.shape[2:] != target.shape[2:] == preds.shape[2:][::-1]:
        return " One may be (Z, Y, X), as SimpleITK and nnU-Net's .npz files are: reverse its spatial axes."
    return ""


def _multilabel_form(preds: Tensor, target: Tensor, settings: SegmentationSettings, shapes: str) -> MaskForm:
    channels = preds.shape[1]
    if channels != target.shape[1]:
        raise ValueError(
            f"With multilabel=True both masks must be (B, C, *spatial), but {shapes}. If target is a label map, say "
            "which labels each channel stands for: regions={'whole': [1, 2, 4], 'core': [1, 4]}."
        )
    if len(_labels(channels, settings, shapes)) != channels:
        raise ValueError(f"With multilabel=True both masks must have a channel for each class, but {shapes}.")
    if channels == 1:
        return _binary_form(preds, target, settings)
    if settings.label == ANY:
        raise ValueError("With multilabel=True each channel is a mask of its own, so label must be one channel.")
    return MaskForm(preds, target, Scored.CHANNELS, channels)


def _class_form(preds: Tensor, target: Tensor, settings: SegmentationSettings, shapes: str) -> MaskForm:
    channels = max(preds.shape[1], target.shape[1])
    labels = _labels(channels, settings, shapes)
    names_one_class = channels == 1 and labels == (0, 1) and settings.num_classes is None
    if len(labels) == 1 or (names_one_class and not settings.counts_class_0 and not settings.background):
        return _binary_form(preds, target, settings)
    if target.shape[1] > preds.shape[1] and not settings.labels:
        raise ValueError(f"Only target has channels: {shapes}. Check their order, or pass num_classes={channels}.")
    if settings.label is None or isinstance(settings.label, int):
        return MaskForm(preds, target, Scored.CLASSES, labels[-1] + 1, labels)
    return MaskForm(preds, target, Scored.REGIONS, 0, labels)


def _binary_form(preds: Tensor, target: Tensor, settings: SegmentationSettings) -> MaskForm:
    if settings.label is None:
        return MaskForm(preds, target, Scored.CHANNELS, 0)
    return MaskForm(preds, target, Scored.REGIONS, 0, scores_regions=True)


def _region_form(preds: Tensor, target: Tensor, settings: SegmentationSettings, shapes: str) -> MaskForm:
    regions, channels = len(settings.merged), preds.shape[1]
    if settings.multilabel or (channels == regions > 1 and _are_no_classes(channels, settings, shapes)):
        if channels != regions:
            raise ValueError(
                f"With multilabel=True, preds needs a channel for each of {regions} regions, but {shapes}."
            )
        if target.shape[1] > 1:
            return MaskForm(preds, target, Scored.CHANNELS, regions)
        return MaskForm(preds, target, Scored.REGIONS, regions, scores_regions=True)
    labels = _labels(max(channels, target.shape[1]), settings, shapes)
    if len(labels) == 1:
        return MaskForm(preds, target, Scored.REGIONS, regions, scores_regions=regions == 1)
    return MaskForm(preds, target, Scored.REGIONS, regions, labels)


def _are_no_classes(channels: int, settings: SegmentationSettings, shapes: str) -> bool:
    """For as many channels as there are regions."""
    if settings.labels:
        return channels not in settings.channel_counts
    if channels < len({settings.background, *settings.asked_labels}):
        return True
    raise ValueError(
        f"The {channels} channels may be the regions or the classes: {shapes}. Pass multilabel=True if each is a "
        f"region. If each is a class, pass num_classes={channels}, or class_names as a dict from label to name."
    )


def _highest_label(settings: SegmentationSettings) -> int:
    return max(settings.asked_labels, default=0)


def _labels(channels: int, settings: SegmentationSettings, shapes: str) -> tuple[int, ...]:
    """The label that each channel stands for; or, with one channel, those that a label map may hold."""
    if channels == 1:
        return settings.labels or (0,)
    if settings.num_classes not in (None, channels):
        raise ValueError(f"num_classes is {settings.num_classes}, but {shapes}. Channels belong on axis 1.")
    if channels == len(settings.labels):
        return settings.labels
    if settings.named_labels and channels not in settings.channel_counts:
        raise ValueError(f"class_names gives {len(settings.labels)} classes, with the background, but {shapes}.")
    if isinstance(settings.class_names, list) and not settings.regions:
        names = len(settings.class_names)
        if channels not in (names, names + (not settings.counts_class_0)):
            raise ValueError(f"class_names has {names} names, but the masks have {channels} classes: {shapes}.")
    if _highest_label(settings) >= channels and not (settings.regions and settings.multilabel):
        raise ValueError(
            f"The label {_highest_label(settings)} is asked for, but there are only {channels} classes: {shapes}. "
            "If the labels have gaps, give each channel's as class_names={1: 'necrosis', 2: 'oedema', 4: 'enhancing'}."
        )
    return tuple(range(channels))


def _require_a_use_for_the_threshold(form: MaskForm, settings: SegmentationSettings, shapes: str) -> None:
    takes_the_highest = form.scored is not Scored.CHANNELS and not form.scores_regions
    if takes_the_highest and form.preds.shape[1] > 2 and settings.mask_threshold != 0.5:
        raise ValueError(
            f"mask_threshold has no meaning where the highest of several classes is taken: {shapes}. Leave it out. To "
            "threshold one class, pass its probabilities alone: preds.softmax(1)[:, k] with label=k."
        )


def _require_only_space(size: tuple[int, ...], settings: SegmentationSettings, shapes: str) -> None:
    """For two masks that were given no channel axis. Their first and their last axis could still be one."""
    if settings.spatial_dims is not None:
        return
    for_signals = " and spatial_dims=1" * (len(size) == 2)
    for axis, others in ((1, size[1:]), (len(size), size[:-1])):
        length = size[axis - 1]
        if length > 1 and _could_be_channels(length, others, axis == 1, settings):
            raise ValueError(
                f"Axis {axis}, of length {length}, could be channels or space: {shapes}. Channels go on axis 1, with "
                f"multilabel=True if each is a mask of its own, or with num_classes={length}{for_signals} if they are "
                f"one-hot. If it is space, pass spatial_dims={len(size)}."
            )


def _could_be_channels(length: int, others: tuple[int, ...], is_first: bool, settings: SegmentationSettings) -> bool:
    classes = len(settings.labels)
    if len(others) == 1:  # a picture, unless it is a signal with a channel for each class
        return length == settings.num_classes and others[0] >= max(_SHORTEST_SIGNAL, length + 1)
    if not others or (classes > 2 and length not in {classes - 1, *settings.channel_counts}):
        return False
    if 2 * length <= min(others):
        return True
    is_shorter_than_a_square = length < others[0] == others[-1]
    return is_first and (is_shorter_than_a_square or (length <= _FEW_CHANNELS and not settings.labels))


def _without_trailing_axis(mask: Tensor, other: Tensor) -> Tensor:
    if mask.shape == (*other.shape, 1):
        return mask[..., 0]
    return mask


def _has_channels(mask: Tensor, settings: SegmentationSettings, shapes: str) -> bool:
    """Whether axis 1 is channels, for two masks of the same shape."""
    size = mask.shape[1]
    if mask.ndim == 2 or settings.spatial_dims == mask.ndim - 1:
        return False
    if size == 1 or settings.multilabel:
        return True
    certain = mask.ndim > 4 or settings.spatial_dims == mask.ndim - 2
    if settings.num_classes or len(settings.labels) > 2:
        return certain or (mask.ndim == 4 and size in settings.channel_counts)
    if certain:
        raise ValueError(
            f"Axis 1 looks like {size} channels: {shapes}. Pass num_classes={size} for one-hot masks, with "
            "multilabel=True if the channels overlap."
        )
    return False
