"""Whether `preds` holds probabilities, logits or decisions, which only all the data can say."""

from typing import NamedTuple, cast

import numpy as np
import torch

from torchfair._data.batch import LANE
from torchfair._data.host import HostBatch, equal_to_any
from torchfair._errors import UnsettledError
from torchfair._tasks.classification.inputs import FLOAT_PREDS, TWO_READINGS, as_margins
from torchfair._tasks.classification.labels import predicted_classes, score_column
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


class ScoreReading(NamedTuple):
    score_type: ScoreType
    lacking: dict[str, str]  # why such scores cannot give a column, by its name


def read_scores(batch: HostBatch, settings: ClassificationSettings) -> tuple[HostBatch, ScoreReading]:
    """The batch with `preds` as scores that each stand alone, and what they are."""
    if not batch.size:
        return batch, _reading(settings.score_type.replace("auto", "probability"))
    low, high = check_scores(batch, settings)
    if batch.info.width and not settings.num_labels:
        return _read_matrix(batch, settings, low, high)
    if _must_be_classes(batch, settings):
        return batch, _decisions(settings)
    if settings.score_type in ("logit", "raw"):
        return batch, _reading(settings.score_type)
    if (classes := predicted_classes(batch, settings)) is not None:
        decisions, reason = classes
        reading = _decisions(settings) if reason is None else ScoreReading("decision", {"score": reason})
        return batch.with_columns(preds=decisions), reading
    if {low, high} <= {0, 1} and equal_to_any(batch.columns["preds"], [0, 1]).all():
        return batch, _decisions(settings)
    score_type = _score_type(batch, low, high)
    if score_type != "unclear":
        return batch, _reading(score_type)
    _refuse_infinite_probabilities(batch)
    return batch, ScoreReading("unclear", {"probability": why_unclear(low, high)})


def check_scores(batch: HostBatch, settings: ClassificationSettings) -> tuple[float, float]:
    """Refuse what is wrong with `preds` under any reading, and return its range."""
    preds = batch.columns["preds"]
    low, high = preds.min().item(), preds.max().item()
    if np.isnan(low):
        advice = "Check the model's output for overflow or missing input."
        batch.refuse(np.isnan(preds), preds, "preds is NaN", advice, UnsettledError)
    if settings.score_type == "probability" and (low < 0 or high > 1):
        wrong = (preds < PROBABILITY_RANGE[0]) | (preds > PROBABILITY_RANGE[1])
        advice = "Leave out samples that were not scored. Otherwise pass score_type='logit' or 'raw'."
        batch.refuse(wrong, preds, "preds is outside [0, 1]", advice, UnsettledError)
    if _must_be_classes(batch, settings):
        last, allowed = 1, "0 or 1"
        advice = "Integers are predicted classes, and need pos_label. If they are scores, pass score_type='raw'."
        if settings.num_classes:
            last, allowed = settings.num_classes - 1, f"a class from 0 to {settings.num_classes - 1}"
            advice = f"With num_classes, preds is an (N, {last + 1}) matrix of scores, or the predicted classes."
        batch.refuse(preds != preds.round().clip(0, last), preds, f"preds is not {allowed}", advice)
    return low, high


def _must_be_classes(batch: HostBatch, settings: ClassificationSettings) -> bool:
    """Whether its shape or dtype says that `preds` holds classes that are numbered from 0."""
    if batch.info.width and not settings.num_labels:
        return False
    if settings.num_classes:
        return True
    is_declared = settings.pos_label is not None or settings.score_type in ("logit", "raw")
    return FLOAT_PREDS not in batch.info.flags and not is_declared


def _read_matrix(
    batch: HostBatch, settings: ClassificationSettings, low: float, high: float
) -> tuple[HostBatch, ScoreReading]:
    """Of a softmax or its logits. A binary problem keeps only its own column."""
    preds, lane, score_type = batch.columns["preds"], batch.columns.get(LANE), settings.score_type
    if lane is None:
        if score_type == "auto":
            score_type = _score_type(batch, low, high)
        if score_type == "logit":
            preds = as_margins(torch.from_numpy(preds)).numpy()
        if not settings.num_classes:
            preds = np.ascontiguousarray(preds[:, score_column(batch, settings)])
        batch = batch.with_columns(preds=preds)
    elif TWO_READINGS in batch.info.flags:  # lanes hold probabilities, then logits, then the top class
        marked = batch.take(lane == 0)  # with the mark of each row that is no probabilities
        score_type = _score_type(marked, *check_scores(marked, settings))
        classes, other_reading = settings.num_classes or 1, int(score_type != "logit")
        batch = batch.with_columns(lane=np.where(lane < 2 * classes, lane % classes, classes))
        batch = batch.take(lane // classes != other_reading)

    preds = batch.columns["preds"]
    advice = "Check the logits for overflow."
    batch.refuse(np.isnan(preds), preds, "The softmax of preds is undefined", advice, UnsettledError)
    if score_type == "unclear":
        return batch, ScoreReading("unclear", {"score": _UNCLEAR_MATRIX})
    if score_type == "probability" and equal_to_any(preds, [0, 1]).all():
        return batch, _decisions(settings)
    return batch, _reading(score_type)


def _score_type(batch: HostBatch, low: float, high: float) -> ScoreType:
    if SAVED_AS_LOGITS in batch.info.flags:
        return "logit"
    return score_type_of(low, high, low < 0 and bool(only_logits(batch.columns["preds"]).any()))


def _reading(score_type: str) -> ScoreReading:
    if score_type == "raw":
        return ScoreReading("raw", {"probability": "with score_type='raw' the scores are no probabilities"})
    return ScoreReading(cast(ScoreType, score_type), {})


def _decisions(settings: ClassificationSettings) -> ScoreReading:
    if settings.score_type == "probability":  # as a decision tree's are
        return ScoreReading("decision", {})
    return ScoreReading("decision", {"rank": NO_SCORES, "probability": NO_SCORES})


def _refuse_infinite_probabilities(batch: HostBatch) -> None:
    preds = batch.columns["preds"]
    finite = preds[np.isfinite(preds)]
    if len(finite) and finite.min() >= 0 and finite.max() <= 1:
        advice = "The other scores are probabilities. If they are logits, pass score_type='logit'."
        batch.refuse(np.isinf(preds), preds, "preds is infinite", advice, UnsettledError)
