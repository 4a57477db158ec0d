"""What a pair of mask shapes means. Channels are never pooled by accident: an unclear pair is refused."""

from enum import Enum, auto
from typing import NamedTuple

import torch
from torch import Tensor

from torchfair._tasks.segmentation.columns import reading_count
from torchfair._tasks.segmentation.options import ANY, SegmentationSettings

_FEW_CHANNELS = 4
_SHORTEST_SIGNAL = 9


class Scored(Enum):
    """What gets a Dice."""

    CLASSES = auto()  # each voxel has one class, from a label map or from the channel with the highest value
    CHANNELS = auto()  # each channel is a binary mask
    REGIONS = auto()  # the target's labels are merged into regions, by `label` or `regions`


class MaskForm(NamedTuple):
    settings: SegmentationSettings
    scored: Scored
    width: int  # how many classes, channels or regions there are; 0 for one binary mask
    labels: tuple[int, ...] = ()  # the label of each class, where they are known
    is_thresholded: bool = False  # `preds` has, or may have, a channel of scores for each mask that is scored

    @property
    def readings(self) -> int:
        return reading_count(self.settings, self.scored is Scored.CLASSES)


def with_form(
    preds: Tensor, target: Tensor, settings: SegmentationSettings, spatial_dims: int | None
) -> tuple[Tensor, Tensor, MaskForm]:
    """Both as (B, channels, *spatial), and what their channels mean."""
    shapes = tuple(preds.shape), tuple(target.shape)
    try:
        preds, target = _with_channel_axes(preds, target, settings, spatial_dims)
        _require_same_space(preds.shape, target.shape, spatial_dims)
        form = _form(preds.shape[1], target.shape[1], settings)
        _require_a_use_for_the_threshold(preds.shape[1], form)
    except ValueError as error:
        raise ValueError(f"preds has the shape {shapes[0]} and target {shapes[1]}. {error}") from None
    return preds, target, form


def _require_same_space(preds: torch.Size, target: torch.Size, spatial_dims: int | None) -> None:
    has_space = min(len(preds), len(target)) > 2
    if not has_space or (preds[0], preds[2:]) != (target[0], target[2:]) or len({preds[1], target[1]} - {1}) > 1:
        hint = ""
        if len(preds) > 4 and preds[3:] == target[3:] and target[1:3] == (1, 1):
            hint = " If axis 1 holds the outputs of deep supervision, pass the one at full size: preds[:, 0]."
        elif len(preds) > 4 and preds[2:] != target[2:] == preds[2:][::-1]:
            hint = " One may be (Z, Y, X), as SimpleITK and nnU-Net's .npz files are: reverse its spatial axes."
        raise ValueError(f"Masks must be (B, *spatial) or (B, C, *spatial) with the same B and spatial size.{hint}")
    if spatial_dims not in (None, len(preds) - 2):
        raise ValueError(f"They do not fit spatial_dims={spatial_dims}. The first axis must be the batch.")
    if not preds[1:].numel() or not target[1]:
        raise ValueError("A mask needs at least one voxel.")


def _with_channel_axes(
    preds: Tensor, target: Tensor, settings: SegmentationSettings, spatial_dims: int | None
) -> tuple[Tensor, Tensor]:
    if preds.ndim == target.ndim + 1:
        if preds.shape == (*target.shape, 1):
            return _with_channel_axes(preds[..., 0], target, settings, spatial_dims)
        return preds, target[:, None]
    if target.ndim == preds.ndim + 1:
        return _with_channel_axes(target, preds, settings, spatial_dims)[::-1]
    if preds.shape == target.shape and preds.ndim > 1 and not _has_channels(preds.shape, settings, spatial_dims):
        if spatial_dims is None:
            _require_only_space(preds.shape[1:], settings)
        return preds[:, None], target[:, None]
    return preds, target


def _has_channels(shape: torch.Size, settings: SegmentationSettings, spatial_dims: int | None) -> bool:
    """Whether axis 1 is channels, for two masks of the same shape."""
    size, axes = shape[1], len(shape)
    if axes == 2 or spatial_dims == axes - 1:
        return False
    if size == 1 or settings.multilabel:
        return True
    certain = axes > 4 or spatial_dims == axes - 2
    if settings.num_classes or len(settings.labels) > 2:
        return certain or (axes == 4 and size in settings.channel_counts)
    if certain:
        raise ValueError(f"Pass num_classes={size} for one-hot masks, or multilabel=True if the channels overlap.")
    return False


def _require_only_space(size: torch.Size, settings: SegmentationSettings) -> None:
    """For two masks that were given no channel axis. Their first and their last axis could still be one."""
    for axis, others in ((1, size[1:]), (len(size), size[:-1])):
        length = size[axis - 1]
        if length > 1 and _could_be_channels(length, others, axis == 1, settings):
            for_signals = " and spatial_dims=1" * (len(size) == 2)
            raise ValueError(
                f"Axis {axis}, of length {length}, could be channels or space. Channels go on axis 1, with "
                f"multilabel=True if each is a mask of its own, or with num_classes={length}{for_signals} if they are "
                f"one-hot. If it is space, pass spatial_dims={len(size)}."
            )


def _could_be_channels(length: int, others: torch.Size, is_first: bool, settings: SegmentationSettings) -> bool:
    if len(others) < 2:  # a picture, unless it is a signal with a channel for each class
        return length == settings.num_classes and others.numel() >= max(_SHORTEST_SIGNAL, length + 1)
    classes = len(settings.labels)
    if classes > 2 and length not in {classes - 1, len(settings.merged), *settings.channel_counts}:
        return False
    if 2 * length <= min(others):
        return True
    is_shorter_than_a_square = length < others[0] == others[-1]
    return is_first and (is_shorter_than_a_square or (length <= _FEW_CHANNELS and not classes))


def _form(predicted: int, true: int, settings: SegmentationSettings) -> MaskForm:
    """From how many channels each mask has."""
    if settings.regions:
        return _region_form(predicted, true, settings)
    if settings.multilabel:
        return _multilabel_form(predicted, true, settings)
    channels = max(predicted, true)
    labels = _labels(channels, settings)
    names_one_class = channels == 1 and labels == (0, 1) and settings.num_classes is None
    if len(labels) == 1 or (names_one_class and not settings.counts_class_0 and not settings.background):
        return _binary_form(settings)
    if true > predicted and not settings.labels:
        raise ValueError(f"Only target has channels. Check their order, or pass num_classes={channels}.")
    if settings.label is None or isinstance(settings.label, int):
        return MaskForm(settings, Scored.CLASSES, labels[-1] + 1, labels)
    return MaskForm(settings, Scored.REGIONS, 0, labels)


def _binary_form(settings: SegmentationSettings) -> MaskForm:
    scored = Scored.CHANNELS if settings.label is None else Scored.REGIONS
    return MaskForm(settings, scored, 0, is_thresholded=True)


def _multilabel_form(predicted: int, true: int, settings: SegmentationSettings) -> MaskForm:
    if predicted != true or len(_labels(true, settings)) != true:
        raise ValueError(
            "With multilabel=True both masks need a channel for each class. If target is a label map, say which "
            "labels each channel stands for: regions={'whole': [1, 2, 4], 'core': [1, 4]}."
        )
    if true == 1:
        return _binary_form(settings)
    if settings.label == ANY:
        raise ValueError("With multilabel=True each channel is a mask of its own, so label must be one channel.")
    return MaskForm(settings, Scored.CHANNELS, true, is_thresholded=True)


def _region_form(predicted: int, true: int, settings: SegmentationSettings) -> MaskForm:
    regions = len(settings.merged)
    if settings.multilabel and predicted != regions:
        raise ValueError(f"With multilabel=True, preds needs a channel for each of {regions} regions.")
    if settings.multilabel or (predicted == regions > 1 and _are_no_classes(predicted, settings)):
        scored = Scored.CHANNELS if true > 1 else Scored.REGIONS
        return MaskForm(settings, scored, regions, is_thresholded=True)
    labels = _labels(max(predicted, true), settings)
    if len(labels) == 1:
        return MaskForm(settings, Scored.REGIONS, regions, is_thresholded=regions == 1)
    return MaskForm(settings, Scored.REGIONS, regions, labels)


def _are_no_classes(channels: int, settings: SegmentationSettings) -> bool:
    """For as many channels as there are regions."""
    if settings.labels:
        return channels not in settings.channel_counts
    if channels < len({settings.background, *settings.asked_labels}):
        return True
    raise ValueError(
        f"The {channels} channels may be the regions or the classes. Pass multilabel=True if each is a region. If "
        f"each is a class, pass num_classes={channels}, or class_names as a dict from label to name."
    )


def _labels(channels: int, settings: SegmentationSettings) -> tuple[int, ...]:
    """The label that each channel stands for; or, with one channel, those that a label map may hold."""
    if channels == 1:
        return settings.labels or (0,)
    if settings.num_classes not in (None, channels):
        raise ValueError(f"num_classes is {settings.num_classes}, but axis 1 has {channels} channels.")
    if channels == len(settings.labels):
        return settings.labels
    names, fitting = settings.class_names, {channels}
    if settings.named_labels:
        fitting = settings.channel_counts
    elif names and not settings.regions:
        fitting = {len(names), len(names) + (not settings.counts_class_0)}
    if channels not in fitting:
        raise ValueError(f"class_names has {len(names)} names, but the masks have {channels} classes.")
    if (last := max(settings.asked_labels, default=0)) >= channels:
        raise ValueError(
            f"The label {last} is asked for, but there are only {channels} classes. If the labels have gaps, give "
            "each channel's as class_names={1: 'necrosis', 2: 'oedema', 4: 'enhancing'}."
        )
    return tuple(range(channels))


def _require_a_use_for_the_threshold(channels: int, form: MaskForm) -> None:
    if form.settings.mask_threshold != 0.5 and form.labels and channels > 2:
        raise ValueError(
            "mask_threshold has no meaning where the highest of several classes is taken. Leave it out. To threshold "
            "one class, pass its probabilities alone: preds.softmax(1)[:, k] with label=k."
        )
