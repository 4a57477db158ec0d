"""Operating points: rules that choose one threshold on all the samples pooled."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from torchfair._options import is_number
from torchfair._tasks.classification.ranking import ScoredSamples

_ROUNDING = 1e-12  # 9 of 10 reach a sensitivity of 0.9, and sums of large weights that round must not break a tie


class OperatingPoint(NamedTuple):
    decisions: Callable[[ScoredSamples], np.ndarray | None]  # who is positive; None where the samples cannot say
    undefined_when: str
    needs_labels: bool = True


def _best_f1(samples: ScoredSamples) -> np.ndarray | None:
    positives, negatives = samples.ranking.positives, samples.ranking.negatives
    if not positives.totals[0]:
        return None
    hits = positives.at_or_above
    return _from_best_tie(samples, hits / (hits + negatives.at_or_above + positives.totals[0]))


def _youden(samples: ScoredSamples) -> np.ndarray | None:
    """The highest TPR - FPR (Youden, Cancer 3:32, 1950)."""
    positives, negatives = samples.ranking.positives, samples.ranking.negatives
    if not positives.totals[0] or not negatives.totals[0]:
        return None
    index = positives.at_or_above / positives.totals[0] - negatives.at_or_above / negatives.totals[0]
    return _from_best_tie(samples, 1 + index)


def _from_best_tie(samples: ScoredSamples, merit: np.ndarray) -> np.ndarray:
    """`merit` is that of the threshold just under each tie, and is not negative. The lowest of the best wins."""
    merit *= samples.ranking.positives.tied > 0
    lowest = int((merit >= merit.max() * (1 - 1e-14)).argmax())
    return samples["score"] >= samples["score"][samples.ranking.sample_of(lowest)]


def _sensitivity(share: float, samples: ScoredSamples) -> np.ndarray | None:
    """The highest threshold that reaches it."""
    lowest_positive = _reaching(samples, samples.order.rows[::-1], samples["label"], share)
    if lowest_positive is None:
        return None
    return samples["score"] >= lowest_positive


def _specificity(share: float, samples: ScoredSamples) -> np.ndarray | None:
    return _rejecting(samples, ~samples["label"], share)


def _selection_rate(share: float, samples: ScoredSamples) -> np.ndarray | None:
    return _rejecting(samples, np.ones(samples.size, bool), 1 - share)


def _rejecting(samples: ScoredSamples, among: np.ndarray, share: float) -> np.ndarray | None:
    """The decisions of the lowest threshold that leaves `share` of the marked samples negative."""
    if not share:
        return np.ones_like(among)
    highest_negative = _reaching(samples, samples.order.rows, among, share)
    if highest_negative is None:
        return None
    return samples["score"] > highest_negative


def _reaching(samples: ScoredSamples, rows: np.ndarray, among: np.ndarray, share: float) -> float | None:
    """The score at which `rows`, taken in turn, reach `share` of the marked samples' weight."""
    weight = among if samples.weight is None else among * samples.weight
    if not weight.any():
        return None
    running = weight[rows].cumsum()
    return samples["score"][rows[running.searchsorted(math.ceil(share * running[-1] * (1 - _ROUNDING)))]].item()


BEST_F1 = OperatingPoint(_best_f1, "no label is positive, so no threshold has a best F1")
_YOUDEN = OperatingPoint(_youden, "only one label occurs, so no threshold has a best Youden index")


def operating_point(option: Any) -> OperatingPoint | None:
    """The rule that a value of `threshold` names, if it names one."""
    if isinstance(option, str):
        return {"best_f1": BEST_F1, "youden": _YOUDEN}.get(option)
    if not isinstance(option, dict) or len(option) != 1:
        return None
    ((rate, share),) = option.items()
    if not is_number(share, 0, 1) or share == 0:
        return None
    if rate in ("sensitivity", "tpr"):
        return OperatingPoint(partial(_sensitivity, share), "no label is positive, so no threshold has a sensitivity")
    if rate in ("specificity", "tnr"):
        return OperatingPoint(partial(_specificity, share), "no label is negative, so no threshold has a specificity")
    if rate == "selection_rate":
        return OperatingPoint(partial(_selection_rate, share), "no sample has any weight", needs_labels=False)
    return None
