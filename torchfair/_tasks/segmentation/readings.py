"""How the masks of a whole data set are read: one reading for all of them, or an error that names the doubt."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from torchfair._errors import BadValuesError, UnsettledError, counted, listed
from torchfair._tasks.segmentation.evidence import (
    AS_LABELS,
    AS_LOGITS,
    AS_PROBABILITIES,
    AS_SHADES,
    NOISE,
    OVERSHOOT,
    PREDICTED,
    TRUE,
    WHITE,
    WHITE_16,
    evidence_of,
)
from torchfair._tasks.segmentation.layout import Evidence, require_no_one_hot_axis, require_plain_layout
from torchfair._tasks.segmentation.options import SegmentationSettings

VISIBLE = 32
"""Darker greys look black, so they were meant as class numbers and not as shades."""

_STRAYS = 0.02  # the share of a volume that may be outside [0, 1] without making it logits
_RINGING = 0.4  # resampling leaves at most this share of the voxels below 0, by this share of the highest value
_CONFIDENT, _FAINT = 0.8, 0.02  # only a sharp edge up to the first rings further below 0 than the second
_HIGHEST_PERCENTAGE = 100
_VOID_LABELS = (-1, -100)

_OF_SCORES = ("preds_low", "preds_high", "preds_fraction", "preds_from", "preds_top", "sum_to_one", "voxels")
_ANY_LABEL = "a non-negative whole number"
_CHOOSE_CLASSES = (
    "To score each class, pass num_classes or class_names. To merge them on purpose, pass label='any', or a list of "
    "labels. Leave a void label out with ignore_index."
)
_LABEL_ADVICE = {
    "target": (
        "Leave a void label out with ignore_index, or raise num_classes; for 0/255 masks leave it out. Round a "
        "resampled mask. If preds has a channel for each region and none for the background, pass "
        "regions={name: labels} and multilabel=True."
    ),
    "preds": (
        "Scores need a channel for each class. For one channel of logits or probabilities, and for 0/255 masks, leave "
        "num_classes out."
    ),
}


class Reading(NamedTuple):
    position: int  # on the second axis of "overlap"
    name: str


_MASKS = Reading(AS_PROBABILITIES, "labels")
_PROBABILITIES = Reading(AS_PROBABILITIES, "probabilities or binary masks")
_CLASS_SCORES = Reading(AS_PROBABILITIES, "a score for each class, of which the highest is taken")
_LOGITS = Reading(AS_LOGITS, "logits")
_SHADES = Reading(AS_SHADES, "probabilities from black to white")
_LABELS = Reading(AS_LABELS, "labels")


def chosen_reading(columns: Mapping[str, np.ndarray], settings: SegmentationSettings) -> Reading:
    """Raises `BadValuesError` where the values are wrong, or leave two readings."""
    found, overlap = evidence_of(columns), columns["overlap"]
    _require_valid_values(found)
    _require_named_labels(overlap[:, 0], settings)
    _require_one_foreground(found, overlap[:, 0, :, TRUE].sum(1))
    require_plain_layout(found, overlap[:, 0])
    _require_label_among_shades(found, overlap[:, 0], settings)
    return _reading_of_preds(found, overlap, settings)


def require_readable(columns: Mapping[str, np.ndarray], settings: SegmentationSettings, whole_preds: bool) -> None:
    """The checks that one pair can fail alone, for files, whose names `compute` no longer knows."""
    found = evidence_of(columns)
    _require_valid_values(found)
    if found["marked_first"].any():
        require_no_one_hot_axis(found)
    beyond_one = found["preds_low"].min() >= 0 and found["preds_high"].max() > 1 + OVERSHOOT
    if whole_preds and beyond_one and settings.score_type == "auto":  # so they are not logits
        _reading_of_preds(found, columns["overlap"], settings)


def _refuse(wrong: np.ndarray, values: np.ndarray, what: str, advice: str) -> None:
    if wrong.any():
        shown = [_plain(value) for value in np.unique(values[wrong])[:50]]
        raise BadValuesError(f"{what} for {counted(int(wrong.sum()), 'sample')} (found {listed(shown)}). {advice}")


def _refuse_values(wrong: np.ndarray, values: np.ndarray, side: str, kind: str, advice: str) -> None:
    if len(wrong) == 1 and wrong[0]:
        raise BadValuesError(f"{side} has the value {_plain(values[0])}, which is not {kind}. {advice}")
    _refuse(wrong, values, f"{side} has a value that is not {kind}", advice)


def _refuse_several(wrong: np.ndarray, high: np.ndarray, side: str, advice: str) -> None:
    if wrong.any():
        raise BadValuesError(
            f"{side} holds several labels or shades, up to {_plain(high.max())}, in "
            f"{counted(int(wrong.sum()), 'sample')}. As one binary mask they would be merged. {advice}"
        )


def _plain(value: float) -> float:
    if float(value).is_integer():
        return int(value)
    return float(f"{value:.6g}")


def _is_whole(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # infinity is not
        return np.abs(values - values.round()) <= NOISE


def _require_valid_values(found: Evidence) -> None:
    """What is wrong in a sample whatever the others hold."""
    for side in ("target", "preds"):
        if found[f"{side}_channels_low"].any() or found[f"{side}_channels_high"].any():
            _refuse_other_than_one_hot(found, side)
        if found[f"{side}_labels"].any():
            _require_labels(found, side)
    scores = np.maximum(found["preds_low"], found["best_score"])
    _refuse_values(np.isnan(scores), scores, "preds", "a number", "Check the model's output.")
    if found["target_low"].any() or found["target_high"].any():
        _require_a_valid_target(found)


def _refuse_other_than_one_hot(found: Evidence, side: str) -> None:
    fewest, most = found[f"{side}_channels_low"], found[f"{side}_channels_high"]
    holds_marks = side == "target" or found["best_score"].max() <= 1
    _refuse(
        ((fewest != 0) | (most != 0)) & holds_marks,
        1 + np.where(most > 0, most, fewest),
        f"{side} is not one-hot: some voxel is marked in another number of channels than 1",
        "Pass multilabel=True if regions overlap or lack a background, or spatial_dims=3 if axis 1 is spatial.",
    )


def _require_a_valid_target(found: Evidence) -> None:
    low, high = found["target_low"], found["target_high"]
    advice = "Data comes as (preds, target, groups). Round a resampled mask; leave a void label out with ignore_index."
    _refuse_values(~(low >= -NOISE), low, "target", _ANY_LABEL, advice)
    _refuse_values((~_is_whole(high) & (high < VISIBLE)) | np.isinf(high), high, "target", _ANY_LABEL, advice)
    several = _has_several_values(found)
    if not several.any():
        return
    if soft := int((several & (high < 1 + OVERSHOOT)).sum()):
        raise BadValuesError(
            f"target has a value between 0 and 1, which is not {_ANY_LABEL}, for {counted(soft, 'sample')}. {advice}"
        )
    _refuse_several(several & (high < VISIBLE), high, "target", _CHOOSE_CLASSES)


def _require_labels(found: Evidence, side: str) -> None:
    count, low, high, fraction = (found[f"{side}_{name}"] for name in ("labels", "low", "high", "fraction"))
    is_label_map = count > 0
    kind, advice = _ANY_LABEL, _LABEL_ADVICE[side]
    if np.isfinite(count.max()):
        kind = f"a class from 0 to {count.max() - 1:g}"
    _refuse_values(is_label_map & ~(low >= -NOISE), low, side, kind, advice)
    _refuse_values(is_label_map & ~(high < count - 1 + NOISE), high, side, kind, advice)
    _refuse(
        is_label_map & (fraction > NOISE),
        fraction,
        f"Each value of {side} must be {kind}, but some are off by a fraction",
        advice,
    )


def _require_named_labels(overlap: np.ndarray, settings: SegmentationSettings) -> None:
    if not settings.named_labels or settings.merged or settings.multilabel:
        return
    occurring = np.flatnonzero(overlap[..., TRUE].any(0) | overlap[..., PREDICTED].any(0))
    if unnamed := sorted(set(occurring.tolist()) - set(settings.labels) - set(settings.ignored)):
        raise BadValuesError(
            f"The masks hold the label {listed(unnamed)}, which class_names does not have. Name it, leave it out with "
            "ignore_index, or choose the labels to score with regions."
        )


# A binary target


def _has_several_values(found: Evidence) -> np.ndarray:
    return (found["target_high"] > NOISE) & (found["target_nonzero"] != found["target_top"])


def _require_one_foreground(found: Evidence, bright: np.ndarray) -> None:
    """`bright` counts the voxels above half of the highest value."""
    high, several = found["target_high"], _has_several_values(found)
    if several.any():
        if not _has_soft_edges(found, several, bright[several].sum()):
            _refuse_several(several, high, "target", _CHOOSE_CLASSES)
        return
    _require_one_label(high[found["target_nonzero"] > 0], "target")


def _has_soft_edges(found: Evidence, several: np.ndarray, bright: int) -> bool:
    """Whether it is white on black, with the shades that JPEG or anti-aliasing leave beside both, and few between."""
    names = ("target_nonzero", "target_visible", "target_top")
    nonzero, visible, top = (found[name][several].sum() for name in names)
    high = found["target_high"][several]
    is_white = any(0.9 * white <= high.max() <= white + NOISE and high.min() > white / 2 for white in (WHITE, WHITE_16))
    return is_white and nonzero > visible and bright > top > bright / 8 and visible - bright < bright / 2


def _require_one_label(values: np.ndarray, side: str) -> None:
    """`values` is each sample's one label. Some masks may be 0/1 while others are white on black."""
    labels = set(values.round().astype(int).tolist()) - {WHITE, WHITE_16}
    if max(labels, default=0) > WHITE // 2:
        labels.discard(1)
    if len(labels) > 1:
        raise BadValuesError(
            f"{side} holds the labels {listed(sorted(labels))}, in different samples, which would be merged. "
            f"{_CHOOSE_CLASSES}"
        )


def _require_label_among_shades(found: Evidence, overlap: np.ndarray, settings: SegmentationSettings) -> None:
    asks_for_a_class = 0 < max(settings.asked_labels, default=0) < VISIBLE
    if asks_for_a_class and found["target_high"].max() >= WHITE and not overlap[..., TRUE].any():
        raise BadValuesError(_no_label_among_shades("target", settings))


def _no_label_among_shades(side: str, settings: SegmentationSettings) -> str:
    return (
        f"{side} holds shades such as 0 and 255, so nothing equals label={settings.label or settings.asked_labels}. "
        "Leave label out for a binary mask, or set it to the shade. For probabilities from 0 to 255, pass "
        "score_type='probability'. If 255 is a void label, pass ignore_index=255."
    )


# Predictions


def _reading_of_preds(found: Evidence, overlap: np.ndarray, settings: SegmentationSettings) -> Reading:
    may_be_scores = (found["preds_labels"] == 0) & ((found["preds_low"] != 0) | (found["preds_high"] != 0))
    scores = {name: found[name][may_be_scores] for name in _OF_SCORES}
    if settings.score_type == "logit" and overlap.shape[1] > AS_LOGITS:
        return _declared_logits(scores)
    if found["best_score"].any() and not may_be_scores.any():
        return _CLASS_SCORES
    if not may_be_scores.any():
        return _MASKS
    if settings.score_type == "probability":
        return _declared_probabilities(scores)
    if found["best_score"][may_be_scores].any():
        return _two_channels(scores)
    if scores["preds_low"].min() < -NOISE:
        return _probabilities_or_logits(scores, overlap)
    if _may_be_a_label_map(scores, overlap):
        return _label_map(found, overlap, settings)
    if scores["preds_high"].max() <= 1 + OVERSHOOT:
        return _PROBABILITIES
    return _masks_beyond_one(scores, found)


def _may_be_a_label_map(scores: Evidence, overlap: np.ndarray) -> bool:
    """Data with a fraction anywhere never is."""
    is_counted = overlap.shape[1] > AS_LABELS and overlap.shape[2] == 1
    return is_counted and scores["preds_fraction"].max() <= NOISE and bool(_is_whole(scores["preds_high"]).all())


def _declared_logits(scores: Evidence) -> Reading:
    low, high = scores["preds_low"], scores["preds_high"]
    if len(low) and not low.any() and _is_whole(high).all():
        raise BadValuesError(
            f"preds is declared as logits, but runs from 0 to {high.max():g}, as masks do. Leave score_type out."
        )
    return _LOGITS


def _declared_probabilities(scores: Evidence) -> Reading:
    low, high = scores["preds_low"], scores["preds_high"]
    what = "preds is declared as probabilities, but is far outside [0, 1]"
    advice = "Pass score_type='logit' for logits, and leave score_type out for labels. Divide percentages by 100."
    if high.max() <= _HIGHEST_PERCENTAGE:
        _refuse(high > 1 + OVERSHOOT, high, what, advice)
        _refuse(low < -OVERSHOOT, low, what, advice)
        return _PROBABILITIES
    white = WHITE
    if high.max() > WHITE * (1 + OVERSHOOT):
        white = WHITE_16
    _refuse((high > white * (1 + OVERSHOOT)) | (high.max() < white / 4), high, what, advice)
    _refuse(low < -OVERSHOOT * high.max(), low, what, advice)
    # A map that is nearly empty is dark on any scale, but one with fractions, or one that is 8-bit white, is not.
    other_scale = ((high <= 1 + OVERSHOOT) & ~_is_whole(high)) | ((high == WHITE) & (white == WHITE_16))
    _refuse(other_scale, high, f"preds runs up to {white}, but is on a smaller scale", "Bring all to one scale.")
    return _SHADES


def _two_channels(scores: Evidence) -> Reading:
    low, high = scores["preds_low"].min(), scores["preds_high"].max()
    if scores["sum_to_one"].sum() >= (1 - _STRAYS) * scores["voxels"].sum() or (low >= 0 and high <= 1):
        return _PROBABILITIES
    if low >= 0 and high > _HIGHEST_PERCENTAGE / 2:
        raise BadValuesError(f"preds runs from {low:g} to {high:g}, so mask_threshold needs score_type beside it.")
    return _LOGITS


def _probabilities_or_logits(scores: Evidence, overlap: np.ndarray) -> Reading:
    """For data with a negative value."""
    low, high, voxels = scores["preds_low"], scores["preds_high"], np.maximum(scores["voxels"], 1)
    inside = np.where((low >= -NOISE) & (high > 1 + OVERSHOOT), 0, scores["preds_from"] - scores["preds_top"])
    if low.min() >= -OVERSHOOT and high.max() <= 1 + OVERSHOOT:
        negative = 1 - inside.sum() / voxels.sum()
        is_deep = -low.min() > _RINGING * high.max()
        if negative > _RINGING or (is_deep and negative > _STRAYS):
            return _LOGITS
        if high.max() >= _CONFIDENT or -low.min() <= _FAINT:
            return _PROBABILITIES
        raise UnsettledError(
            f"preds runs from {low.min():.3g} to {high.max():.3g}, as an untrained network's logits do, and as faint "
            "probabilities do after resampling. Pass score_type='logit' or 'probability'."
        )
    if np.array_equal(overlap[:, AS_PROBABILITIES], overlap[:, AS_LOGITS]):
        return _LOGITS
    if high.max() > _HIGHEST_PERCENTAGE / 2 and -low.min() <= _RINGING * high.max() and low.min() not in _VOID_LABELS:
        raise UnsettledError(
            f"preds runs from {low.min():g} to {high.max():g}, as resampled shades from 0 to 255 or percentages do. "
            "For shades pass score_type='probability', and for logits score_type='logit'. Divide percentages by 100."
        )
    like_logits = 1 - inside / voxels > _STRAYS
    like_labels = low.min() in _VOID_LABELS and _is_whole(low).all() and _is_whole(high).all()
    if like_logits.mean() >= 0.5 and not like_labels:
        return _LOGITS
    raise UnsettledError(
        f"preds looks like probabilities or labels, but for values that reach from {low.min():g} to {high.max():g}. "
        "Replace those, or pass score_type='logit' if all of it is logits."
    )


def _label_map(found: Evidence, overlap: np.ndarray, settings: SegmentationSettings) -> Reading:
    """For whole numbers, where `label` or one region is asked for."""
    high, true_high = found["preds_high"].max(), found["target_high"].max()
    labels = settings.asked_labels
    is_shaded = high > WHITE // 2 and true_high < VISIBLE
    if is_shaded and labels and max(labels) < VISIBLE:
        raise BadValuesError(_no_label_among_shades("preds", settings))
    if is_shaded and (found["preds_low"] > NOISE).all():
        raise BadValuesError("preds has no 0, and looks like shades from 0 to 255. Pass score_type='probability'.")
    differ = not np.array_equal(overlap[:, AS_PROBABILITIES], overlap[:, AS_LABELS])
    if differ and high < 1 + OVERSHOOT < true_high:
        raise UnsettledError(
            f"preds holds only 0 and 1, so it may be the mask of the label {listed(labels)}, or a label map that never "
            "has that label. Pass score_type='probability' for a mask, or num_classes for a label map."
        )
    return _LABELS


def _masks_beyond_one(scores: Evidence, found: Evidence) -> Reading:
    """For data from 0 to above 1, which is a mask only if each sample holds one label."""
    high = scores["preds_high"]
    beyond = high > 1 + OVERSHOOT
    _refuse_several(
        (beyond & (scores["preds_from"] != scores["preds_top"])) | ~_is_whole(high),
        high,
        "preds",
        f"{_CHOOSE_CLASSES} For probabilities from 0 to 255, pass score_type='probability', and for logits "
        "score_type='logit'. Divide percentages by 100.",
    )
    _require_one_label(high, "preds")
    true_labels = found["target_high"][found["target_nonzero"] > 0].round()
    other_class = beyond & (high < VISIBLE) & ~np.isin(high.round(), true_labels) & (true_labels < VISIBLE).any()
    _refuse(other_class, high, "preds holds another label than target", _CHOOSE_CLASSES)
    return _MASKS
