"""How `preds` is read: in one way for a whole data set, by the range of its values."""

from typing import NamedTuple

import numpy as np

from torchfair._errors import UnsettledError, listed
from torchfair._tasks.score_types import (
    PROBABILITY_RANGE,
    RESAMPLED_PEAK,
    RESAMPLED_RANGE,
    only_logits,
    score_type_of,
    why_unclear,
)
from torchfair._tasks.segmentation.columns import AS_LABELS, AS_LOGITS, AS_PROBABILITIES, NOISE, WHITE, WHITE_16
from torchfair._tasks.segmentation.masks.checks import (
    CHOOSE_CLASSES,
    VISIBLE,
    Ranges,
    is_whole,
    no_label_among_shades,
    refuse,
    refuse_several_labels,
    require_one_label,
)
from torchfair._tasks.segmentation.options import SegmentationSettings

_HIGHEST_PERCENTAGE = 100
_FOR_SHADES = "For probabilities from 0 to 255, pass score_type='probability'"


class Reading(NamedTuple):
    position: int  # on the second axis of the overlaps
    name: str
    undecided: str | None = None  # why no measure can be given
    dark: np.ndarray | None = None  # the samples that were counted on a smaller scale, and so are in truth empty


_MASKS = Reading(AS_PROBABILITIES, "labels")
_PROBABILITIES = Reading(AS_PROBABILITIES, "probabilities or binary masks")
_CLASS_SCORES = Reading(AS_PROBABILITIES, "a score for each class, of which the highest is taken")
_LOGITS = Reading(AS_LOGITS, "logits")


def undecided(reason: str) -> Reading:
    return Reading(0, "neither probabilities nor logits", reason)


def chosen_reading(ranges: Ranges, overlap: np.ndarray, settings: SegmentationSettings) -> Reading:
    """`overlap` has every reading. Raises where `preds` holds several labels, or is not what was declared."""
    has_scores = (ranges["score_low"] != 0) | (ranges["score_high"] != 0)
    if not has_scores.any() and ranges["best_score"].any():
        return _CLASS_SCORES
    if settings.score_type == "logit" and has_scores.any():
        return _declared_logits(ranges["score_low"][has_scores], ranges["score_high"][has_scores])
    if not has_scores.any():
        return _MASKS
    if settings.score_type == "probability":
        return _declared_probabilities(ranges["score_low"], ranges["score_high"])

    low, high = float(ranges["score_low"][has_scores].min()), float(ranges["score_high"][has_scores].max())
    may_be_labels = low >= -NOISE and not ranges["best_score"][has_scores].any()
    if may_be_labels and overlap.shape[1] > AS_LABELS and ranges["preds_off"].max() <= NOISE:
        return _label_map(ranges, overlap, settings)
    if score_type_of(low, high, any_only_logits=False, masks=True) == "probability":
        return _PROBABILITIES
    if low < PROBABILITY_RANGE[0]:
        return _with_negative_values(low, high, ranges, overlap)
    if may_be_labels and _holds_whole_numbers(ranges):
        return _masks_beyond_one(ranges)
    return undecided(f"{why_unclear(low, high)}. {_FOR_SHADES}")


def _declared_logits(low: np.ndarray, high: np.ndarray) -> Reading:
    if not low.any() and is_whole(high).all():
        raise UnsettledError(
            f"preds is declared as logits, but runs from 0 to {high.max():g}, as masks do. Leave score_type out."
        )
    return Reading(0, _LOGITS.name)


def _declared_probabilities(low: np.ndarray, high: np.ndarray) -> Reading:
    lowest, highest = RESAMPLED_RANGE
    white = 1
    if high.max() > _HIGHEST_PERCENTAGE:
        white = WHITE if high.max() <= highest * WHITE else WHITE_16
    what = "preds is declared as probabilities, but is far outside [0, 1]"
    advice = "Pass score_type='logit' for logits, and leave score_type out for labels. Divide percentages by 100."
    refuse((high > highest * white) | (white > 1 and high.max() < white / 4), high, what, advice, "preds")
    refuse(low < lowest * white, low, what, advice, "preds")
    if white == 1:
        return _PROBABILITIES
    # A map that is nearly empty is dark on any scale, but one with fractions, or one that is 8-bit white, is not.
    other_scale = ((high <= highest) & ~is_whole(high)) | ((high == WHITE) & (white == WHITE_16))
    refuse(
        other_scale, high, f"preds runs up to {white}, but is on a smaller scale", "Bring all to one scale.", "preds"
    )
    dark = high <= highest * (1 if white == WHITE else WHITE)
    return Reading(0, "probabilities from black to white", dark=dark)


def _with_negative_values(low: float, high: float, ranges: Ranges, overlap: np.ndarray) -> Reading:
    if np.array_equal(overlap[:, AS_PROBABILITIES], overlap[:, AS_LOGITS]):  # as for -1 and 1
        return _LOGITS
    if RESAMPLED_RANGE[0] <= low / WHITE and RESAMPLED_PEAK <= high / WHITE <= RESAMPLED_RANGE[1]:
        return undecided(
            f"score_type is needed, because preds runs from {low:.4g} to {high:.4g}, as logits and resampled shades "
            f"both can. {_FOR_SHADES}, and for logits score_type='logit'"
        )
    lows = ranges["score_low"]
    if (only_logits(lows) | np.isinf(lows) | (ranges["remainder_low"] < PROBABILITY_RANGE[0])).any():
        return _LOGITS
    return undecided(why_unclear(low, high))


def _label_map(ranges: Ranges, overlap: np.ndarray, settings: SegmentationSettings) -> Reading:
    """For whole numbers, where `label` or one region is asked for."""
    high, true_high, labels = ranges["score_high"].max(), ranges["target_high"].max(), settings.asked_labels
    is_shaded = high > WHITE // 2 and true_high < VISIBLE
    if is_shaded and labels and max(labels) < VISIBLE:
        raise UnsettledError(no_label_among_shades("preds", settings))
    if is_shaded and (ranges["score_low"] > NOISE).all():
        return undecided(f"score_type is needed, because preds has no 0, and reaches {high:g}. {_FOR_SHADES}")
    if high < 2 - NOISE < true_high and not np.array_equal(overlap[:, AS_PROBABILITIES], overlap[:, AS_LABELS]):
        return undecided(
            f"preds holds only 0 and 1, so it may be the mask of the label {listed(labels)}, or a label map that never "
            "has that label. Pass score_type='probability' for a mask, or num_classes for a label map"
        )
    return Reading(AS_LABELS, "labels")


def _holds_whole_numbers(ranges: Ranges) -> bool:
    """Judged by each sample's lowest value and its two highest."""
    high = ranges["score_high"]
    second = ranges["remainder_high"][high > RESAMPLED_RANGE[1]]
    return bool(is_whole(np.concatenate([ranges["score_low"], high, second])).all())


def _masks_beyond_one(ranges: Ranges) -> Reading:
    """Whole numbers from 0 to above 1 are a binary mask only if they are one label."""
    high, true_high = ranges["score_high"], ranges["target_high"].round()
    beyond = high > RESAMPLED_RANGE[1]
    advice = f"{CHOOSE_CLASSES} {_FOR_SHADES}, and for logits score_type='logit'. Divide percentages by 100."
    refuse_several_labels(beyond & (ranges["remainder_high"] > NOISE), high, "preds", advice)
    require_one_label(high, "preds")
    true_labels = true_high[true_high > 0]
    other_class = beyond & (high < VISIBLE) & ~np.isin(high.round(), true_labels) & (true_labels < VISIBLE).any()
    refuse(other_class, high, "preds holds another label than target", CHOOSE_CLASSES, "preds")
    return _MASKS
