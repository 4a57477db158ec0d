"""Whether `preds` holds probabilities, logits or decisions, which only all the data can say."""

from typing import NamedTuple

import numpy as np
import torch

from torchfair._data.batch import FLOAT_PREDS, LANE, TWO_READINGS
from torchfair._data.host import HostBatch, equal_to_any
from torchfair._errors import UnsettledError
from torchfair._tasks.classification.inputs import as_margins
from torchfair._tasks.classification.labels import holds_classes, score_column
from torchfair._tasks.classification.options import ClassificationSettings
from torchfair._tasks.classification.predictions import ScoreType
from torchfair._tasks.score_types import PROBABILITY_RANGE, only_logits, score_type_of, why_unclear

SAVED_AS_LOGITS = "saved as logits"
"""The flag of a state whose scores the release that saved it read as logits."""

NOTES = {
    "probability": "Scores were read as probabilities.",
    "logit": "Scores were read as logits.",
    "unclear": "Scores are neither probabilities nor logits, so at most their order was used: see score_type.",
}
"""What a report says where it read `score_type` from the data."""

NO_SCORES = "preds holds decisions, not scores"
_UNCLEAR_MATRIX = (
    "score_type is needed, because the rows of preds are beyond probabilities, yet have no negative fraction as logits "
    "have, and even their order depends on which they are. Pass score_type='logit' or 'raw', and leave out samples "
    "with a code such as -1"
)


class Reading(NamedTuple):
    score_type: ScoreType
    lacking: dict[str, str]  # why such scores cannot give a column, by its name


_PROBABILITIES, _LOGITS = Reading("probability", {}), Reading("logit", {})
_RAW = Reading("raw", {"probability": "with score_type='raw' the scores are no probabilities"})
_DECLARED = {"probability": _PROBABILITIES, "logit": _LOGITS, "raw": _RAW}


def read_columns(batch: HostBatch, settings: ClassificationSettings) -> Reading:
    """What scores are when each column stands alone."""
    preds, declared = batch.columns["preds"], settings.score_type
    if not preds.size:
        return _DECLARED.get(declared, _PROBABILITIES)
    low, high = _checked_range(batch, settings)
    if settings.num_classes:
        return _checked_classes(batch, settings)
    if declared in ("logit", "raw"):
        return _DECLARED[declared]
    if declared == "auto" and settings.pos_label is not None and holds_classes(batch, settings):
        return _decisions(settings)
    if FLOAT_PREDS not in batch.info.flags and settings.pos_label is None:
        return _checked_classes(batch, settings)
    if {low, high} <= {0, 1} and equal_to_any(preds, [0, 1]).all():
        return _decisions(settings)
    score_type = _score_type(batch, low, high)
    if score_type != "unclear":
        return _DECLARED[score_type]
    _refuse_infinite_probabilities(batch)
    return Reading("unclear", {"probability": why_unclear(low, high)})


def read_matrix(batch: HostBatch, settings: ClassificationSettings) -> tuple[HostBatch, Reading]:
    """Turn a softmax matrix into scores that each stand alone, keeping only the wanted column for a binary problem."""
    preds, lane, classes = batch.columns["preds"], batch.columns.get(LANE), settings.num_classes or 1
    score_type = _type_of_matrix(batch, settings)
    if lane is None:
        if score_type == "logit":
            preds = as_margins(torch.from_numpy(preds)).numpy()
        if not settings.num_classes:
            preds = np.ascontiguousarray(preds[:, score_column(batch, settings)])
        batch = batch.with_columns(preds=preds)
    elif TWO_READINGS in batch.info.flags:
        other = int(score_type != "logit")  # lanes hold probabilities, then logits, then the top class
        batch = batch.with_columns(lane=np.where(lane < 2 * classes, lane % classes, classes))
        batch = batch.take(lane // classes != other)

    preds = batch.columns["preds"]
    advice = "Check the logits for overflow."
    batch.refuse(np.isnan(preds), preds, "The softmax of preds is undefined", advice, UnsettledError)
    if score_type == "unclear":
        return batch, Reading("unclear", {"score": _UNCLEAR_MATRIX})
    if score_type == "probability" and equal_to_any(preds, [0, 1]).all():
        return batch, _decisions(settings)
    return batch, _DECLARED[score_type]


def require_scores(batch: HostBatch, settings: ClassificationSettings) -> None:
    """Refuse what is wrong with several classes' `preds` under any reading."""
    if batch.size:
        _checked_range(batch, settings)
    if not batch.info.width:
        _checked_classes(batch, settings)


def _type_of_matrix(batch: HostBatch, settings: ClassificationSettings) -> str:
    if not batch.size:
        return settings.score_type.replace("auto", "probability")
    low, high = _checked_range(batch, settings)
    if settings.score_type != "auto":
        return settings.score_type
    if LANE in batch.columns:  # the first lane holds the mark of each row that is no probabilities
        batch = batch.take(batch.columns[LANE] == 0)
        low, high = _checked_range(batch, settings)
    return _score_type(batch, low, high)


def _score_type(batch: HostBatch, low: float, high: float) -> ScoreType:
    if SAVED_AS_LOGITS in batch.info.flags:
        return "logit"
    return score_type_of(low, high, low < 0 and bool(only_logits(batch.columns["preds"]).any()))


def _decisions(settings: ClassificationSettings) -> Reading:
    if settings.score_type == "probability":  # as a decision tree's are
        return Reading("decision", {})
    return Reading("decision", {"rank": NO_SCORES, "probability": NO_SCORES})


def _refuse_infinite_probabilities(batch: HostBatch) -> None:
    preds = batch.columns["preds"]
    finite = preds[np.isfinite(preds)]
    if len(finite) and finite.min() >= 0 and finite.max() <= 1:
        advice = "The other scores are probabilities. If they are logits, pass score_type='logit'."
        batch.refuse(np.isinf(preds), preds, "preds is infinite", advice, UnsettledError)


def _checked_range(batch: HostBatch, settings: ClassificationSettings) -> tuple[float, float]:
    preds = batch.columns["preds"]
    low, high = preds.min().item(), preds.max().item()
    if np.isnan(low):
        advice = "Check the model's output for overflow or missing input."
        batch.refuse(np.isnan(preds), preds, "preds is NaN", advice, UnsettledError)
    if settings.score_type == "probability" and (low < 0 or high > 1):
        wrong = (preds < PROBABILITY_RANGE[0]) | (preds > PROBABILITY_RANGE[1])
        advice = "Leave out samples that were not scored. Otherwise pass score_type='logit' or 'raw'."
        batch.refuse(wrong, preds, "preds is outside [0, 1]", advice, UnsettledError)
    return low, high


def _checked_classes(batch: HostBatch, settings: ClassificationSettings) -> Reading:
    preds, last = batch.columns["preds"], (settings.num_classes or 2) - 1
    if settings.num_classes:
        advice = f"With num_classes, preds is an (N, {last + 1}) matrix of scores, or the predicted classes."
    else:
        advice = "Integers are predicted classes, and need pos_label. If they are scores, pass score_type='raw'."
    allowed = "0 or 1" if last == 1 else f"a class from 0 to {last}"
    batch.refuse(preds != preds.round().clip(0, last), preds, f"preds is not {allowed}", advice)
    return _decisions(settings)
