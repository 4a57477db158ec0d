"""Values that no mask may hold."""

import numpy as np

from torchfair._errors import BadValuesError, UnsettledError, listed, plural
from torchfair._tasks.segmentation.columns import NOISE, PREDICTED, TRUE, VISIBLE, WHITE, WHITE_16, Ranges
from torchfair._tasks.segmentation.options import SegmentationSettings

CHOOSE_CLASSES = (
    "To score each class, pass num_classes or class_names. To merge them on purpose, pass label='any', or a list of "
    "labels. Leave a void label out with ignore_index."
)

_NEARLY_WHITE = 0.935  # 239 of 255; up to 16 evenly spaced classes have no such shade
_MOST = 0.75
_ANY_LABEL = "a non-negative whole number"
_ROUND = "Data comes as (preds, target, groups). Round a resampled mask."
_ERRORS = {"target": BadValuesError, "preds": UnsettledError}  # an untrained network may emit anything
_LABEL_ADVICE = {
    "target": (
        "Data comes as (preds, target, groups). Leave a void label out with ignore_index, or raise num_classes; for "
        "0/255 masks leave it out. Round a resampled mask. If preds has a channel for each region and none for the "
        "background, pass regions={name: labels} and multilabel=True."
    ),
    "preds": (
        "Scores need a channel for each class. For one channel of logits or probabilities, and for 0/255 masks, leave "
        "num_classes out."
    ),
}


def require_valid_samples(ranges: Ranges, width: int, settings: SegmentationSettings) -> None:
    """What is wrong in a sample whatever the others hold."""
    last = _last_label(width, settings)
    are_scores = (ranges.score_low != 0) | (ranges.score_high != 0) | (ranges.best_score > 1)
    _require_labels("target", ranges.target_low, ranges.target_high, ranges.target_off, last)
    _require_labels("preds", ranges.preds_low, ranges.preds_high, np.where(are_scores, 0, ranges.preds_off), last)
    scores = np.maximum(ranges.score_low, ranges.best_score)
    refuse("preds", np.isnan(scores), scores, "has a value that is not a number", "Check the model's output.")
    high, other = ranges.target_high, ranges.target_other
    refuse("target", ~is_whole(high) & (high < VISIBLE), high, f"has a value that is not {_ANY_LABEL}", _ROUND)
    if _is_binary(width, settings):
        _require_one_foreground(high, other)
    else:
        advice = "Add it to a region, name it in class_names, or leave it out with ignore_index."
        refuse("target", other > 2 * NOISE, other, "has a label that belongs to no class or region", advice)


def require_valid_data(ranges: Ranges, overlap: np.ndarray, width: int, settings: SegmentationSettings) -> None:
    """`overlap` is (B, K, 3), for any reading."""
    require_valid_samples(ranges, width, settings)
    if not settings.merged and _is_binary(width, settings):
        require_one_label("target", ranges.target_high[ranges.target_other <= 2 * NOISE])
        _require_white_on_black(ranges, overlap, settings)
    elif settings.named_labels and not settings.merged:
        _require_named_labels(overlap, settings)
    asks_for_a_class = 0 < max(settings.asked_labels, default=0) < VISIBLE
    if asks_for_a_class and ranges.target_high.max() >= WHITE and not overlap[..., TRUE].any():
        raise BadValuesError(no_label_among_shades("target", settings))


def refuse(argument: str, wrong: np.ndarray, values: np.ndarray, what: str, advice: str) -> None:
    if wrong.any():
        shown = [_plain(value) for value in np.unique(values[wrong])[:50]]
        samples = plural(int(wrong.sum()), "sample")
        raise _ERRORS[argument](f"{argument} {what} for {samples} (found {listed(shown)}). {advice}")


def refuse_several_labels(argument: str, wrong: np.ndarray, high: np.ndarray, advice: str) -> None:
    if wrong.any():
        raise _ERRORS[argument](
            f"{argument} holds several labels or shades, up to {_plain(high[wrong].max())}, in "
            f"{plural(int(wrong.sum()), 'sample')}. As one binary mask they would be merged. {advice}"
        )


def require_one_label(argument: str, highest: np.ndarray) -> None:
    """From each sample's one label. Some masks may be 0/1 while others are white on black."""
    labels = set(np.unique(highest.round()).tolist()) - {0, WHITE, WHITE_16}
    if max(labels, default=0) > WHITE // 2:
        labels.discard(1)
    if len(labels) > 1:
        raise _ERRORS[argument](
            f"{argument} holds the labels {listed(sorted(map(int, labels)))}, in different samples, which would be "
            f"merged. {CHOOSE_CLASSES}"
        )


def no_label_among_shades(argument: str, settings: SegmentationSettings) -> str:
    return (
        f"{argument} holds shades such as 0 and 255, so nothing equals "
        f"label={settings.label or settings.asked_labels}. "
        "Leave label out for a binary mask, or set it to the shade. For probabilities from 0 to 255, pass "
        "score_type='probability'. If 255 is a void label, pass ignore_index=255."
    )


def is_whole(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # infinity is not
        return np.abs(values - values.round()) <= NOISE


def _plain(value: float) -> float:
    if float(value).is_integer():
        return int(value)
    return float(f"{value:.6g}")


def _is_binary(width: int, settings: SegmentationSettings) -> bool:
    """Whether each channel of the target is a binary mask."""
    if settings.multilabel:
        return not settings.regions
    return not width and not settings.merged


def _last_label(width: int, settings: SegmentationSettings) -> float:
    """The highest that a label map may hold."""
    if settings.multilabel:
        return np.inf
    if width and not settings.regions:
        return width - 1
    if settings.merged and settings.labels:
        return settings.labels[-1]
    return np.inf


def _require_labels(argument: str, low: np.ndarray, high: np.ndarray, off: np.ndarray, last: float) -> None:
    kind, advice = _ANY_LABEL, _LABEL_ADVICE[argument]
    if last < np.inf:
        kind = f"a class from 0 to {last}"
    for wrong, values in ((~(low >= -NOISE), low), (~(high < last + NOISE), high)):
        if len(wrong) == 1 and wrong[0]:
            raise _ERRORS[argument](f"{argument} has the value {_plain(values[0])}, which is not {kind}. {advice}")
        refuse(argument, wrong, values, f"has a value that is not {kind}", advice)
    if not_one_hot := int((off >= 1).sum()):
        raise _ERRORS[argument](
            f"{argument} is not one-hot in {plural(not_one_hot, 'sample')}: some voxel is marked in no channel, or in "
            "several. Pass multilabel=True if regions overlap or lack a background, or spatial_dims=3 if axis 1 is "
            "spatial."
        )
    refuse(argument, off > NOISE, off, f"is off {kind} by a fraction", advice)


def _require_named_labels(overlap: np.ndarray, settings: SegmentationSettings) -> None:
    occurring = np.flatnonzero(overlap[..., TRUE].any(0) | overlap[..., PREDICTED].any(0))
    if unnamed := sorted(set(occurring.tolist()) - set(settings.labels) - set(settings.ignored)):
        raise _ERRORS["target" if overlap[:, unnamed, TRUE].any() else "preds"](
            f"The masks hold the label {listed(unnamed)}, which class_names does not have. Name it, leave it out with "
            "ignore_index, or choose the labels to score with regions."
        )


def _require_one_foreground(high: np.ndarray, second: np.ndarray) -> None:
    """A binary target holds 0 and one other value, unless it is white on black with soft edges."""
    several = second > 2 * NOISE
    if not several.any():
        return
    what = f"has a value between 0 and 1, which is not {_ANY_LABEL},"
    refuse("target", several & (high < 2 - NOISE), second, what, _ROUND)
    white = high.max().round()
    has_soft_edges = white in (WHITE, WHITE_16) and second.max() >= _NEARLY_WHITE * white
    if not has_soft_edges or high[several].min() <= white / 2:
        refuse_several_labels("target", several, high, CHOOSE_CLASSES)


def _require_white_on_black(ranges: Ranges, overlap: np.ndarray, settings: SegmentationSettings) -> None:
    if not ranges.target_border.any():
        return
    half = np.maximum(ranges.target_high, 1) / 2
    lined = (ranges.target_border > half) & ~np.isin(ranges.target_border, settings.ignored)
    has_both = (ranges.target_low < half) & (overlap[:, 0, TRUE] > 0)
    if lined.mean() > _MOST and has_both.any() and lined[has_both].mean() > _MOST:
        raise BadValuesError(
            "The foreground of target lines the whole border of its masks, as it does where they are black on white. "
            "Pass label=0 if black is the structure, or label='any' if white is."
        )
