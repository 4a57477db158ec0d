"""Operating points: rules that choose one threshold on all the samples pooled."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, final

import numpy as np

from torchfair._options import is_number
from torchfair._tasks.classification.ranking import ScoredSamples

_ROUNDING = 1e-12  # 9 of 10 reach a sensitivity of 0.9, and sums of large weights that round must not break a tie


class OperatingPoint(ABC):
    needs_labels: ClassVar[bool] = True
    undefined_when: ClassVar[str]

    @abstractmethod
    def decisions(self, samples: ScoredSamples) -> np.ndarray | None:
        """Who is positive; None where the samples cannot say."""


@final
class BestF1(OperatingPoint):
    undefined_when = "no label is positive, so no threshold has a best F1"

    def decisions(self, samples: ScoredSamples) -> np.ndarray | None:
        positives, negatives = samples.ranking.positives, samples.ranking.negatives
        if not positives.totals[0]:
            return None
        hits = positives.at_or_above
        return _from_best_tie(samples, hits / (hits + negatives.at_or_above + positives.totals[0]))


@final
class Youden(OperatingPoint):
    """The highest TPR - FPR (Youden, Cancer 3:32, 1950)."""

    undefined_when = "only one label occurs, so no threshold has a best Youden index"

    def decisions(self, samples: ScoredSamples) -> np.ndarray | None:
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


@final
@dataclass(frozen=True)
class Sensitivity(OperatingPoint):
    """The highest threshold that reaches it."""

    share: float
    undefined_when = "no label is positive, so no threshold has a sensitivity"

    def decisions(self, samples: ScoredSamples) -> np.ndarray | None:
        lowest_positive = _reaching(samples, samples.order.rows[::-1], samples["label"], self.share)
        if lowest_positive is None:
            return None
        return samples["score"] >= lowest_positive


@final
@dataclass(frozen=True)
class Specificity(OperatingPoint):
    """The lowest threshold that reaches it."""

    share: float
    undefined_when = "no label is negative, so no threshold has a specificity"

    def decisions(self, samples: ScoredSamples) -> np.ndarray | None:
        return _rejecting(samples, ~samples["label"], self.share)


@final
@dataclass(frozen=True)
class SelectionRate(OperatingPoint):
    """The lowest threshold that selects at most that share."""

    share: float
    needs_labels = False
    undefined_when = "no sample has any weight"

    def decisions(self, samples: ScoredSamples) -> np.ndarray | None:
        return _rejecting(samples, np.ones(len(samples["score"]), bool), 1 - self.share)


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


BEST_F1 = BestF1()
_BY_NAME = {"best_f1": BEST_F1, "youden": Youden()}
_BY_RATE: dict[str, Callable[[float], OperatingPoint]] = {
    "sensitivity": Sensitivity,
    "tpr": Sensitivity,
    "specificity": Specificity,
    "tnr": Specificity,
    "selection_rate": SelectionRate,
}


def operating_point(option: Any) -> OperatingPoint | None:
    """The rule that a value of `threshold` names, if it names one."""
    if isinstance(option, str):
        return _BY_NAME.get(option)
    if not isinstance(option, dict) or len(option) != 1:
        return None
    ((rate, share),) = option.items()
    if rate in _BY_RATE and is_number(share, 0, 1) and share > 0:
        return _BY_RATE[rate](share)
    return None
