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
from torchfair._tasks.segmentation.columns import AS_LABELS, AS_LOGITS, NOISE, VISIBLE, WHITE, WHITE_16, Ranges
from torchfair._tasks.segmentation.masks import checks
from torchfair._tasks.segmentation.options import SegmentationSettings

_HIGHEST_PERCENTAGE = 100
_FOR_SHADES = "For probabilities from 0 to 255, pass score_type='probability'"
_PROBABILITIES = "probabilities or binary masks"


class Reading(NamedTuple):
    name: str
    position: int = 0  # on the second axis of the overlaps
    undecided: str | None = None  # why no measure can be given
    dark: np.ndarray | None = None  # the samples that were counted on a smaller scale, and so are in truth empty


def undecided(reason: str) -> Reading:
    return Reading("neither probabilities nor logits", undecided=reason)


def chosen_reading(ranges: Ranges, overlap: np.ndarray, settings: SegmentationSettings) -> Reading:
    """`overlap` has every reading. Raises where `preds` holds several labels, or is not what was declared."""
    has_scores = (ranges.score_low != 0) | (ranges.score_high != 0)
    if not has_scores.any():
        return Reading("a score for each class, of which the highest is taken" if ranges.best_score.any() else "labels")
    lows, highs = ranges.score_low[has_scores], ranges.score_high[has_scores]
    if settings.score_type == "logit":
        return _declared_logits(lows, highs)
    if settings.score_type == "probability":
        return _declared_probabilities(ranges.score_low, ranges.score_high)

    low, high = float(lows.min()), float(highs.max())
    may_be_labels = low >= -NOISE and not ranges.best_score[has_scores].any()
    if may_be_labels and overlap.shape[1] > AS_LABELS and ranges.preds_off.max() <= NOISE:
        return _label_map(ranges, overlap, settings)
    if score_type_of(low, high, any_only_logits=False, masks=True) == "probability":
        return Reading(_PROBABILITIES)
    if low < PROBABILITY_RANGE[0]:
        return _with_negative_values(low, high, ranges, overlap)
    seconds = ranges.score_second[ranges.score_high > RESAMPLED_RANGE[1]]
    if may_be_labels and checks.is_whole(np.concatenate([lows, highs, seconds])).all():
        return _binary_masks(ranges)
    return undecided(f"{why_unclear(low, high)}. {_FOR_SHADES}")


def _declared_logits(low: np.ndarray, high: np.ndarray) -> Reading:
    if not low.any() and checks.is_whole(high).all():
        raise UnsettledError(
            f"preds is declared as logits, but runs from 0 to {high.max():g}, as masks do. Leave score_type out."
        )
    return Reading("logits")


def _declared_probabilities(low: np.ndarray, high: np.ndarray) -> Reading:
    lowest, highest = RESAMPLED_RANGE
    white = 1
    if high.max() > _HIGHEST_PERCENTAGE:
        white = WHITE if high.max() <= highest * WHITE else WHITE_16
    what = "is declared as probabilities, but is far outside [0, 1]"
    advice = "Pass score_type='logit' for logits, and leave score_type out for labels. Divide percentages by 100."
    checks.refuse("preds", (high > highest * white) | (white > 1 and high.max() < white / 4), high, what, advice)
    checks.refuse("preds", low < lowest * white, low, what, advice)
    if white == 1:
        return Reading(_PROBABILITIES)
    # A map that is nearly empty is dark on any scale, but one with fractions, or one that is 8-bit white, is not.
    smaller = ((high <= highest) & ~checks.is_whole(high)) | ((high == WHITE) & (white == WHITE_16))
    checks.refuse("preds", smaller, high, f"runs up to {white}, but is on a smaller scale", "Bring all to one scale.")
    return Reading("probabilities from black to white", dark=high <= highest * (1 if white == WHITE else WHITE))


def _with_negative_values(low: float, high: float, ranges: Ranges, overlap: np.ndarray) -> Reading:
    if np.array_equal(overlap[:, 0], overlap[:, AS_LOGITS]):  # the choice changes nothing, as for -1 and 1
        return Reading("logits", AS_LOGITS)
    if RESAMPLED_RANGE[0] <= low / WHITE and RESAMPLED_PEAK <= high / WHITE <= RESAMPLED_RANGE[1]:
        return undecided(
            f"score_type is needed, because preds runs from {low:.4g} to {high:.4g}, as logits and resampled shades "
            f"both can. {_FOR_SHADES}, and for logits score_type='logit'"
        )
    lows = ranges.score_low
    if (only_logits(lows) | np.isinf(lows) | (ranges.score_fraction < PROBABILITY_RANGE[0])).any():
        return Reading("logits", AS_LOGITS)
    return undecided(why_unclear(low, high))


def _label_map(ranges: Ranges, overlap: np.ndarray, settings: SegmentationSettings) -> Reading:
    """For whole numbers, where `label` or one region is asked for."""
    high, true_high = ranges.score_high.max(), ranges.target_high.max()
    is_shaded = high > WHITE // 2 and true_high < VISIBLE
    if is_shaded and max(settings.asked_labels, default=VISIBLE) < VISIBLE:
        raise UnsettledError(checks.no_label_among_shades("preds", settings))
    if is_shaded and (ranges.score_low > NOISE).all():
        return undecided(f"score_type is needed, because preds has no 0, and reaches {high:g}. {_FOR_SHADES}")
    if high < 2 - NOISE < true_high and not np.array_equal(overlap[:, 0], overlap[:, AS_LABELS]):
        return undecided(
            f"preds holds only 0 and 1, so it may be the mask of the label {listed(settings.asked_labels)}, or a label "
            "map that never has that label. Pass score_type='probability' for a mask, or num_classes for a label map"
        )
    return Reading("labels", AS_LABELS)


def _binary_masks(ranges: Ranges) -> Reading:
    """Whole numbers from 0 to above 1 are a binary mask only if they are one label."""
    high, true_labels = ranges.score_high, ranges.target_high[ranges.target_high > 0].round()
    beyond = high > RESAMPLED_RANGE[1]
    advice = f"{checks.CHOOSE_CLASSES} {_FOR_SHADES}, and for logits score_type='logit'. Divide percentages by 100."
    checks.refuse_several_labels("preds", beyond & (ranges.score_second > NOISE), high, advice)
    checks.require_one_label("preds", high)
    other_class = beyond & (high < VISIBLE) & ~np.isin(high.round(), true_labels) & (true_labels < VISIBLE).any()
    checks.refuse("preds", other_class, high, "holds another label than target", checks.CHOOSE_CLASSES)
    return Reading("labels")
