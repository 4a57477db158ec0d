"""The statistics of the scores' order, which need neither a threshold nor probabilities."""

from typing import final

import numpy as np

from torchfair._stats.samples import Grouped, Influence
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.predictions import predictions_of
from torchfair._tasks.classification.ranking import Ranking, ranking

_TIES_IN_BINS = 80  # over score_bins: the share of pairs that well-spread scores leave tied, at most


class OfRanks(Statistic):
    """Of any `ScoredSamples`."""

    columns = ("rank", "label")
    higher_is_better = True
    range = (0.0, 1.0)
    compares_pairs = True

    def caveat(self, grouped: Grouped) -> str | None:
        if grouped.samples.count is None:
            return None
        bins = predictions_of(grouped).settings.score_bins
        if not bins:
            return None
        order = grouped.derived(ranking)
        tied = _share_of_pairs(order, order.negatives.tied)
        if not (tied > _TIES_IN_BINS / bins).any():
            return None
        return (
            f"The scores fall in few of the score_bins, so {np.nanmax(tied):.0%} of a group's pairs count as ties. "
            "Unless they really are tied, leave score_bins out."
        )


def _share_of_pairs(order: Ranking, negatives: np.ndarray) -> np.ndarray:
    """Of each group's (positive, negative) pairs, given how many negatives each tie's positives are paired with."""
    pairs = np.multiply(order.positives.tied, negatives, dtype=np.float64)  # a product of weights overflows int64
    return order.sums(pairs) / order.positives.totals / order.negatives.totals


def _auc(grouped: Grouped) -> np.ndarray:
    order = grouped.derived(ranking)
    twice_beaten = order.negatives.below
    twice_beaten *= 2
    twice_beaten += order.negatives.tied
    return _share_of_pairs(order, twice_beaten) / 2


@final
class AUC(OfRanks):
    """The share of (positive, negative) pairs in the right order; a tie counts half."""

    name = "auc"
    title = "AUC"
    description = "The chance that a case scores above a non-case. 1 is perfect and 0.5 is guessing."
    discrete = True
    undefined_when = "one label only"
    method = "auc"

    def value(self, grouped: Grouped) -> np.ndarray:
        return grouped.derived(_auc)

    def influence(self, grouped: Grouped) -> list[Influence]:
        """Placements (DeLong et al., Biometrics 44:837, 1988): the share of the other label in the right order."""
        order, label = grouped.derived(ranking), grouped["label"]
        positives, negatives, auc = order.positives, order.negatives, order.for_each_tie(self.value(grouped))
        beaten = (negatives.below + negatives.tied / 2) * order.for_each_tie(1 / negatives.totals)
        beating = (positives.at_or_above - positives.tied / 2) * order.for_each_tie(1 / positives.totals)
        tie = order.tie_of_each_sample()
        return [
            Influence((beaten - auc).take(tie) * label, label),
            Influence((beating - auc).take(tie) * ~label, ~label),
        ]


@final
class AveragePrecision(OfRanks):
    name = "average_precision"
    title = "average precision"
    description = "The PPV at each case's score, averaged over the cases. 1 is perfect."
    undefined_when = "no positive labels"
    biased_below = 20
    follows_prevalence = True

    def value(self, grouped: Grouped) -> np.ndarray:
        order = grouped.derived(ranking)
        precision = order.positives.at_or_above / _called(order)
        return order.sums(order.positives.tied * precision) / order.positives.totals

    def influence(self, grouped: Grouped) -> list[Influence]:
        """A positive brings its own precision, and every sample changes that of the positives at or below its score."""
        order, label = grouped.derived(ranking), grouped["label"]
        called = _called(order)
        precision, pull = order.positives.at_or_above / called, order.positives.tied / called
        gain = order.amounts(pull).below + pull
        loss = order.amounts(pull * precision).below + pull * precision
        own = precision + gain - order.for_each_tie(self.value(grouped))
        tie = order.tie_of_each_sample()
        return [Influence(label * own.take(tie) - loss.take(tie), label)]


def _called(order: Ranking) -> np.ndarray:
    """The weight that a threshold just under each tie calls positive; 1 where that is none, to divide by."""
    called = order.positives.at_or_above + order.negatives.at_or_above
    return np.where(called > 0, called, 1)
