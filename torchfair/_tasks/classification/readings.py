"""Whether `preds` holds probabilities, logits or decisions, which only all the data can say.

Scores in [0, 1] are probabilities. Logits show themselves by their negative scores. Anything else is unclear, so a few
stray values never switch the reading of the rest. Every test here gives the same answer on a grid of counts.
"""

import re
from typing import NamedTuple

import numpy as np
import torch

from torchfair._data.batch import FLOAT_PREDS, LANE, TWO_READINGS
from torchfair._data.host import HostBatch, equal_to_any
from torchfair._data.values import plain
from torchfair._errors import UnsettledError, counted
from torchfair._options import ROUNDING
from torchfair._tasks.classification.inputs import as_margins, as_probabilities
from torchfair._tasks.classification.labels import holds_classes, score_column
from torchfair._tasks.classification.options import OVERSHOOT, ClassificationSettings
from torchfair._tasks.classification.predictions import Reading

NEGATIVE_STEPS = (-90, -12, -5.5, -2.5, -1.25, -0.6, -0.3, -0.15)
"""A grid of counts is cut here too. Logits spread over several steps, and a code stays in one."""

_STRAYS = 0.02  # the share of the scores that can be negative without being logits
_FEWEST_CODES = 3
_LARGE_CODE = re.compile(r"-(9.*|10+|(\d)\2+)")  # -99, -998, -100 and -888 often mean "not scored", as -1 does


class ScoreReading(NamedTuple):
    reading: Reading
    doubt: str | None = None  # why there are no probabilities


_RAW = ScoreReading("raw", "with score_type='raw' the scores are no probabilities")
_DECLARED = {"logit": ScoreReading("logit"), "raw": _RAW}


def read_columns(table: HostBatch, settings: ClassificationSettings) -> ScoreReading:
    """What scores are when each column stands alone."""
    preds, declared = table.columns["preds"], settings.score_type
    if not preds.size:
        return _DECLARED.get(declared, ScoreReading("probability"))
    low, high = _checked_range(table, settings)
    if settings.num_classes:
        return _checked_classes(table, settings)
    if declared in _DECLARED:
        return _DECLARED[declared]
    if declared == "auto" and settings.pos_label is not None and holds_classes(table, settings):
        return ScoreReading("decision")
    if FLOAT_PREDS not in table.info.flags and settings.pos_label is None:
        return _checked_classes(table, settings)
    if {low, high} <= {0, 1} and equal_to_any(preds, [0, 1]).all():
        return ScoreReading("decision")
    if declared == "probability" or (low >= -ROUNDING and high <= 1 + ROUNDING):
        return ScoreReading("probability")
    _refuse_infinite_probabilities(table, low, high)
    if _are_logits(table, low, high):
        return ScoreReading("logit")
    outside = (preds < -ROUNDING) | (preds > 1 + ROUNDING)
    samples = counted(table.count(outside), "sample")
    return ScoreReading(
        "unclear",
        f"preds is outside [0, 1] for {samples}, but its negative values, if any, are too few for logits or could be "
        "codes. Leave out samples that were not scored, and divide percentages by 100. Or pass score_type: "
        "'probability' (which allows a little overshoot), 'logit', or 'raw' with a threshold on their own scale",
    )


def _are_logits(table: HostBatch, low: float, high: float) -> bool:
    preds = table.columns["preds"]
    if high < 0:
        return not low == high == -1
    if low == -high and equal_to_any(preds, [low, high]).all():
        return True  # the two sides of a margin
    # Where scores reach up towards 1, those a little under 0 may be the overshoot of probabilities.
    negative = preds < (-OVERSHOOT if high > 0.5 else -ROUNDING)
    negative &= preds != -1
    if low <= NEGATIVE_STEPS[0]:
        far_below = preds <= NEGATIVE_STEPS[0]
        if _LARGE_CODE.fullmatch(str(plain(preds[far_below].max()))):
            negative &= ~far_below
    scored = table.share(preds != 0)  # the score of an ignored label has been set to 0
    return table.share(negative) > _STRAYS * scored and not _look_like_a_code(table, negative, high)


def _look_like_a_code(table: HostBatch, negative: np.ndarray, high: float) -> bool:
    """Whether the negative scores are whole numbers beside probabilities, or one round number over and over."""
    negatives = np.compress(negative.ravel(), table.columns["preds"])
    nearest = plain(negatives.max())
    if isinstance(nearest, int) and 0 < high <= 1 + ROUNDING:
        return True
    is_round = round(float(nearest), 1) == nearest
    return is_round and table.count(negative) >= _FEWEST_CODES and not _span_steps(negatives)


def _span_steps(negatives: np.ndarray) -> bool:
    lowest, highest = np.array(NEGATIVE_STEPS, negatives.dtype).searchsorted([negatives.min(), negatives.max()])
    return bool(lowest != highest)


def _refuse_infinite_probabilities(table: HostBatch, low: float, high: float) -> None:
    if low > -np.inf and high < np.inf:
        return
    preds = table.columns["preds"]
    finite = preds[np.isfinite(preds)]
    if len(finite) and finite.min() >= 0 and finite.max() <= 1:
        advice = "The other scores look like probabilities. If they are logits, pass score_type='logit'."
        table.refuse(np.isinf(preds), preds, "preds is infinite", advice)


def _checked_range(table: HostBatch, settings: ClassificationSettings) -> tuple[float, float]:
    preds = table.columns["preds"]
    low, high = preds.min().item(), preds.max().item()
    if np.isnan(low):
        table.refuse(np.isnan(preds), preds, "preds is NaN", "Check the model's output for overflow or missing input.")
    if settings.score_type == "probability" and (low < 0 or high > 1):
        wrong = (preds < -OVERSHOOT) | (preds > 1 + OVERSHOOT)
        advice = "Leave out samples that were not scored. Otherwise pass score_type='logit' or 'raw'."
        table.refuse(wrong, preds, "preds is outside [0, 1]", advice)
    return low, high


def _checked_classes(table: HostBatch, settings: ClassificationSettings) -> ScoreReading:
    preds, last = table.columns["preds"], (settings.num_classes or 2) - 1
    if settings.num_classes:
        advice = f"With num_classes, preds is an (N, {last + 1}) matrix of scores, or the predicted classes."
    else:
        advice = "Integers are predicted classes, and need pos_label. If they are scores, pass score_type='raw'."
    allowed = "0 or 1" if last == 1 else f"a class from 0 to {last}"
    table.refuse(preds != preds.round().clip(0, last), preds, f"preds is not {allowed}", advice)
    return ScoreReading("decision")


def read_matrix(table: HostBatch, settings: ClassificationSettings) -> tuple[HostBatch, ScoreReading]:
    """Turn a softmax matrix into scores that each stand alone, keeping only the wanted column for a binary problem."""
    preds, lane, classes = table.columns["preds"], table.columns.get(LANE), settings.num_classes or 1
    if table.size:
        _checked_range(table, settings)
    logits = settings.score_type == "logit" or (settings.score_type == "auto" and _is_matrix_of_logits(table))
    if lane is None:
        if logits:
            preds = as_margins(torch.from_numpy(preds)).numpy()
        if not settings.num_classes:
            preds = np.ascontiguousarray(preds[:, score_column(table, settings)])
        table = table.with_columns(preds=preds)
    elif TWO_READINGS in table.info.flags:
        table = table.with_columns(lane=lane % classes).take((lane >= classes) == logits)

    preds = table.columns["preds"]
    if logits:
        table.refuse(np.isnan(preds), preds, "The softmax of preds is undefined", "Check the logits for overflow.")
        return table, ScoreReading("logit")
    if settings.score_type == "raw":
        return table, _RAW
    if equal_to_any(preds, [0, 1]).all():
        return table, ScoreReading("decision")
    return table, ScoreReading("probability")


def _is_matrix_of_logits(table: HostBatch) -> bool:
    """Even the order of a column depends on the answer, so there is no result without one."""
    if LANE in table.columns:
        table = table.take(table.columns[LANE] == 0)
        marks = table.columns["preds"]
    else:
        marks = as_probabilities(torch.from_numpy(table.columns["preds"]))[:, 0].numpy()
    # In counts a mark may stand as another number on the same side of [0, 1].
    like_logits = marks < -ROUNDING
    misfits = like_logits | (marks > 1 + ROUNDING)
    if not misfits.any():
        return False
    if table.share(like_logits) > _STRAYS:
        return True
    raise UnsettledError(
        f"The rows of preds do not sum to 1, or leave [0, 1], for {counted(table.count(misfits), 'sample')}, but preds "
        "does not look like logits either. Leave out samples that were not scored, or say what the columns are with "
        "score_type: 'probability' (also for separate sigmoids, as is num_labels), 'logit' or 'raw'."
    )
