"""Signs, in the values, that masks are not laid out as their shapes suggest: noted by `update`, judged by `compute`."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from torchfair._errors import BadValuesError, UnsettledError
from torchfair._tasks.segmentation.evidence import NOISE, TRUE
from torchfair._tasks.segmentation.figures import Figures, for_each_sample
from torchfair._tasks.segmentation.masks import among
from torchfair._tasks.segmentation.options import SegmentationSettings
from torchfair._tasks.segmentation.shapes import MaskForm, Scored
from torchfair._tasks.segmentation.voxels import count_true, lowest

_SAMPLED_VOXELS = 2**12  # enough to look at, if they come from a few slices
_LONGEST_STEP = 64
_FEWEST_LINES = 9  # in a smaller mask, one voxel in each line is a coincidence
_SMALLEST_PICTURE = 8
_MOST_REGIONS = 32
_FEWEST_CASES = 3
_ON = 0.5  # as a probability and as a logit

Evidence = Mapping[str, np.ndarray]


def layout_evidence(form: MaskForm, settings: SegmentationSettings) -> dict[str, Figures]:
    fields: dict[str, Figures] = {}
    if form.doubtful_axis is not None:
        fields |= _along_the_axis(form.target[:, 0], form.doubtful_axis - 1, settings)
    if form.scored is Scored.CHANNELS and not form.width and min(form.target.shape[-2:]) >= _SMALLEST_PICTURE:
        fields |= _border(form.target)
    classes_come_from_the_shape = form.scored is Scored.CLASSES and not settings.labels
    has_class_scores = form.preds.shape[1] > 2 and form.preds.is_floating_point()
    if classes_come_from_the_shape and has_class_scores:
        fields |= _first_channel(form.preds[:, 0], form.target[:, 0], settings)
    return fields


def _some_slices(masks: Tensor, axis: int) -> Tensor:
    step = max(1, min(masks.shape[1:].numel() // _SAMPLED_VOXELS, masks.shape[axis] // 4, _LONGEST_STEP))
    return masks.movedim(axis, 0)[step // 2 :: step].movedim(0, axis)


def _for_each_sample(sizes: dict[str, int], like: Tensor) -> dict[str, Figures]:
    return {name: for_each_sample(size, like) for name, size in sizes.items()}


def _counted(marks: Tensor, names: Sequence[str]) -> dict[str, Figures]:
    """(names, B, ...) booleans."""
    return dict(zip(names, count_true(marks.flatten(2)[:, :, None])[..., 0], strict=True))


def _along_the_axis(target: Tensor, axis: int, settings: SegmentationSettings) -> dict[str, Figures]:
    lines = target.movedim(axis, 1)
    if lines.ndim > 3:  # one other axis is kept whole, to compare this one with
        lines = _some_slices(lines, 2)
    names = ["marked", "marked_first", "marked_along", "marked_across"]
    if settings.ignored:
        names.append("sampled_ignored")
    marks = lines.new_zeros((len(names), *lines.shape), dtype=torch.bool)
    marked = torch.gt(lines, NOISE, out=marks[0])
    if settings.ignored:
        marks[4] = among(lines, settings.ignored)
        marked &= ~marks[4]
    marks[1, :, 0] = marked[:, 0]
    torch.logical_and(marked[:, 1:], marked[:, :-1], out=marks[2, :, 1:])
    torch.logical_and(marked[..., 1:], marked[..., :-1], out=marks[3, ..., 1:])
    which = "first_axis"
    if axis > 1:
        which = "last_axis"
    sizes = {which: lines.shape[1], "sampled": lines.shape[1:].numel()}
    return _counted(marks, names) | _for_each_sample(sizes, target)


def _border(target: Tensor) -> dict[str, Figures]:
    height, width = target.shape[-2:]
    rows = lowest(target[..., :: height - 1, :])
    if target.ndim > 4:  # two whole faces of a volume say enough
        return {"border_rows_low": rows, "border_columns_low": rows}
    return {"border_rows_low": rows, "border_columns_low": lowest(target[..., :: width - 1])}


def _first_channel(scores: Tensor, target: Tensor, settings: SegmentationSettings) -> dict[str, Figures]:
    scores, target = _some_slices(scores, 1), _some_slices(target, 1)
    marks = target.new_empty((4, *target.shape), dtype=torch.bool)
    marked, on = torch.gt(target, NOISE, out=marks[0]), torch.gt(scores, _ON, out=marks[1])
    if settings.ignored:
        marks[:2] &= ~among(target, settings.ignored)
    torch.logical_and(marked, on, out=marks[2])
    torch.eq(scores.floor(), -1, out=marks[3])
    return _counted(marks, ("marked", "first_channel", "first_channel_marked", "first_channel_unsure"))


def require_plain_layout(found: Evidence, overlap: np.ndarray) -> None:
    """`overlap` is (B, K, 3), for any reading."""
    if found["marked_first"].any():
        require_no_one_hot_axis(found)
        _require_no_axis_of_regions(found)
    if found["border_rows_low"].any():
        _require_white_on_black(found, overlap)
    if found["first_channel"].any():
        _require_a_background_channel(found, overlap)


def require_no_one_hot_axis(found: Evidence) -> None:
    """One-hot channels mark one voxel in each line. So does a slab, but it has no background that comes first."""
    length = np.maximum(found["first_axis"] + found["last_axis"], 1)
    lines = (found["sampled"] - found["sampled_ignored"]) / length
    one_in_each = (np.abs(found["marked"] - lines) <= 0.1 * lines) & (found["marked_along"] <= 0.02 * lines)
    one_hot = one_in_each & (length > 1) & (lines >= _FEWEST_LINES)
    has_background = (found["marked_first"] > 0) & (found["marked_first"] < found["marked"])
    if one_hot.mean() > 0.5 and (one_hot & has_background).any():
        where = "first"
        if found["last_axis"].any():
            where = "last"
        raise BadValuesError(
            f"target is one-hot along its {where} axis, which was taken for space, so the one-hot channels would be "
            "pooled. Put channels on axis 1 and pass num_classes, counting the background, or multilabel=True if there "
            "is none. For true volumes, or for 1D signals, pass spatial_dims."
        )


def _require_no_axis_of_regions(found: Evidence) -> None:
    """A structure goes on from one slice to the next, and seldom reaches the first. Channels do neither."""
    length = found["first_axis"] + found["last_axis"]
    short = (length > 1) & (length <= _MOST_REGIONS) & (found["marked"] > 0)
    if 2 * short.sum() <= np.count_nonzero(found["marked"]):
        return
    marked, along, across = (found[name][short].sum() for name in ("marked", "marked_along", "marked_across"))
    pairs = 1 - 1 / length[short].min()  # the last slice has no next one
    slices_differ = across > 0.6 * marked and along < 0.5 * across * pairs
    beyond_the_first = (found["marked_first"] > 0) & (found["marked_first"] < found["marked"])
    # Nested regions do go on from one channel to the next, but case after case the first is by far the largest.
    first_is_largest = found["marked_first"] * length > 1.5 * found["marked"]
    are_nested = across > 0.6 * marked and short.sum() >= _FEWEST_CASES and first_is_largest[short].all()
    if (slices_differ or are_nested) and beyond_the_first[short].mean() > 0.75:
        size = int(length[short].max())
        raise BadValuesError(
            f"target has an axis of length {size} that was taken for space, but its {size} masks are unlike the "
            "slices of a volume, so they look like channels, which would be pooled. Put channels on axis 1 and pass "
            "multilabel=True. If these are thin volumes, pass spatial_dims=3."
        )


def _require_white_on_black(found: Evidence, overlap: np.ndarray) -> None:
    border = np.minimum(found["border_rows_low"], found["border_columns_low"])
    lined = border > np.maximum(found["target_high"] / 2, NOISE)
    true = overlap[:, 0, TRUE]
    has_both = (true > 0) & (true < found["voxels"])
    if lined.mean() > 0.75 and has_both.any() and lined[has_both].mean() > 0.75:
        raise BadValuesError(
            "The foreground of target lines the whole border of its masks, as it does where they are black on white. "
            "Pass label=0 if black is the structure, or label='any' if white is."
        )


def _require_a_background_channel(found: Evidence, overlap: np.ndarray) -> None:
    """The arg max takes channel 0 for the background. Among candidates for one mask, it follows the foreground."""
    names = ("marked", "first_channel", "first_channel_marked", "first_channel_unsure")
    marked, on, on_marked, unsure = (float(found[name].sum()) for name in names)
    foreground = overlap[:, 1, TRUE].sum() / max(found["voxels"].sum(), 1)
    if overlap[:, 2:, TRUE].any() or not marked or not 0 < foreground < 1:
        return
    background = marked * (1 - foreground) / foreground  # among the sampled voxels
    on_background = (on - on_marked) / background
    follows_the_foreground = on_marked / marked > max(0.1, min(5 * on_background, on_background + 0.5))
    is_untrained = unsure > 0.1 * background  # such a network may follow anything bright
    if follows_the_foreground and not is_untrained:
        raise UnsettledError(
            f"preds has {overlap.shape[1]} channels, but target holds only 0 and 1, and channel 0 marks its foreground "
            "and not its background. If the channels are candidates for one mask, as SAM's are, pass one of them: "
            f"preds[:, best]. If they are classes, pass num_classes={overlap.shape[1]}."
        )
