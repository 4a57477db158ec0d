"""How earlier releases read `preds`, so that the states they saved keep their values.

A state of counts holds only the largest score of each slot, and so only what its own release's rule looked at.
"""

import re

import numpy as np

from torchfair._data.batch import COUNT, LANE, Batch
from torchfair._data.host import HostBatch, equal_to_any
from torchfair._data.values import plain
from torchfair._options import ROUNDING
from torchfair._state.storage import Saved
from torchfair._tasks.classification.inputs import FLOAT_PREDS
from torchfair._tasks.classification.labels import SAVED_AS_CLASSES, SAVED_AS_SCORES, not_in_target, whole_preds
from torchfair._tasks.classification.options import ClassificationSettings
from torchfair._tasks.classification.readings import SAVED_AS_LOGITS

NEGATIVE_STEPS = (-90, -12, -5.5, -2.5, -1.25, -0.6, -0.3, -0.15)
"""Where the slots of version 2 ended."""

_LARGE_CODE = re.compile(r"-(9.*|10+|(\d)\2+)")


def with_its_reading(saved: Saved, settings: ClassificationSettings) -> Saved:
    """A state of version 1 or 2, flagged with how the release that saved it read its scores."""
    if not saved.batch.size or settings.score_type != "auto" or settings.regression_split is not None:
        return saved
    batch, info = HostBatch.of(saved.batch), saved.batch.info
    is_matrix = bool(info.width) and not settings.num_labels
    if settings.pos_label is not None and not is_matrix and "target" in batch.columns:
        info = info._replace(flags=info.flags | _flags_beside_pos_label(batch, settings))
    could_be_logits = is_matrix or FLOAT_PREDS in info.flags or settings.pos_label is not None
    if could_be_logits and _were_logits(batch, settings, saved.version, is_matrix):
        info = info.flagged(SAVED_AS_LOGITS)
    return saved._replace(batch=Batch(saved.batch.columns, info))


def _flags_beside_pos_label(batch: HostBatch, settings: ClassificationSettings) -> set[str]:
    """Whole numbers were classes if at least half of them were labels."""
    predicted = whole_preds(batch)
    if set(predicted) <= {0, 1} or any(isinstance(value, str) for value in predicted):
        return set()
    if 2 * len(not_in_target(predicted, batch, settings)) > len(predicted):
        return {SAVED_AS_SCORES}
    return {SAVED_AS_CLASSES}


def _were_logits(batch: HostBatch, settings: ClassificationSettings, version: int, is_matrix: bool) -> bool:
    scores = batch.columns["preds"]
    if is_matrix and LANE not in batch.columns:
        scores = _marks(scores, version)
    count = batch.columns.get(COUNT, np.ones(scores.shape, np.int64))
    if is_matrix and LANE in batch.columns:
        count = count * (batch.columns[LANE] == 0)
    if "target" in batch.columns:
        count = count * ~equal_to_any(batch.columns["target"], settings.ignored)
    scores, count = scores[count > 0], count[count > 0]

    if not _outside(scores, ROUNDING).any():
        return False
    if version == 1:
        return True
    if is_matrix:
        return bool(count[scores < -ROUNDING].sum() > 0.02 * count.sum())
    return _logits_in_version_2(scores, count)


def _outside(scores: np.ndarray, margin: float) -> np.ndarray:
    return (scores < -margin) | (scores > 1 + margin)


def _marks(matrix: np.ndarray, version: int) -> np.ndarray:
    """For each row, as counts held it: -1 like logits, 0 for probabilities, and 2 for neither."""
    low, high, total = matrix.min(1), matrix.max(1), matrix.sum(1)
    off_total, outside = np.abs(total - 1) > 0.02, _outside(matrix, ROUNDING).any(1)
    like_logits = outside
    if version == 2:
        percentages = (low >= 0) & (np.abs(total - 100) <= 2)
        not_scored = (low == high) & (high < 0)
        like_logits = ((off_total & outside) | _outside(matrix, 0.05).any(1)) & ~percentages & ~not_scored
    return np.select([like_logits, off_total | outside], [-1.0, 2.0], 0.0)


def _logits_in_version_2(scores: np.ndarray, count: np.ndarray) -> bool:
    low, high = scores.min(), scores.max()
    if high < 0:
        return not low == high == -1
    if low == -high and equal_to_any(scores, [low, high]).all():
        return True
    negative = (scores < (-0.05 if high > 0.5 else -ROUNDING)) & (scores != -1)
    far_below = scores <= NEGATIVE_STEPS[0]
    if far_below.any() and _LARGE_CODE.fullmatch(str(plain(scores[far_below].max()))):
        negative &= ~far_below
    if count[negative].sum() <= 0.02 * count[scores != 0].sum():
        return False
    nearest = plain(scores[negative].max())
    if isinstance(nearest, int) and 0 < high <= 1 + ROUNDING:
        return False
    slots = np.array(NEGATIVE_STEPS, scores.dtype).searchsorted(scores[negative])
    is_one_code = round(float(nearest), 1) == nearest and count[negative].sum() >= 3 and slots.min() == slots.max()
    return not is_one_code
