"""How earlier releases told logits from probabilities, so that the states they saved keep their values.

A state of counts holds only the largest score of each slot, and so only what its own release's rule looked at.
"""

import re

import numpy as np

from torchfair._data.batch import COUNT, FLOAT_PREDS, LANE, Batch
from torchfair._data.host import HostBatch, equal_to_any
from torchfair._data.values import plain
from torchfair._options import ROUNDING
from torchfair._state.storage import Saved
from torchfair._tasks.classification.options import ClassificationSettings
from torchfair._tasks.classification.readings import SAVED_AS_LOGITS

NEGATIVE_STEPS = (-90, -12, -5.5, -2.5, -1.25, -0.6, -0.3, -0.15)
"""Where the slots of version 2 ended."""

_LARGE_CODE = re.compile(r"-(9.*|10+|(\d)\2+)")


def with_its_reading(saved: Saved, settings: ClassificationSettings) -> Saved:
    """Flags a state of version 1 or 2 if the release that saved it read its scores as logits."""
    if not saved.batch.size or settings.score_type != "auto" or settings.regression_split is not None:
        return saved
    batch = HostBatch.of(saved.batch)
    preds, counted = batch.columns["preds"], np.ones(batch.columns["preds"].shape, bool)
    if settings.ignored and "target" in batch.columns:
        counted &= ~equal_to_any(batch.columns["target"], settings.ignored).reshape(-1, *_trailing(batch))
    is_matrix = bool(batch.info.width) and not settings.num_labels
    if is_matrix and LANE in batch.columns:
        counted &= batch.columns[LANE] == 0
    elif is_matrix:
        preds, counted = _marks(preds, saved.version), counted[:, 0]
    elif FLOAT_PREDS not in batch.info.flags and settings.pos_label is None:
        return saved
    count = batch.columns.get(COUNT, np.ones(preds.shape, np.int64))
    if not _were_logits(preds[counted], count[counted], saved.version, is_matrix):
        return saved
    return saved._replace(batch=Batch(saved.batch.columns, saved.batch.info.flagged(SAVED_AS_LOGITS)))


def _trailing(batch: HostBatch) -> tuple[int, ...]:
    """The shape of a row of the target, when it is laid over a row of `preds`."""
    preds, target = batch.columns["preds"], batch.columns["target"]
    return target.shape[1:] or (1,) * (preds.ndim - 1)


def _were_logits(scores: np.ndarray, count: np.ndarray, version: int, is_matrix: bool) -> bool:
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
