"""The statistics of the scores' order, which need neither a threshold nor probabilities."""

from typing import final

import numpy as np

from torchfair._stats.samples import Grouped, Influence
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.predictions import predictions_of
from torchfair._tasks.classification.ranking import Ranking, Ties


def ranking(grouped: Grouped) -> Ranking:
    samples = predictions_of(grouped)
    if grouped.size == 1 and not grouped.codes.any():
        return samples.ranking
    return Ranking.of(samples.ranks, samples["label"], samples.weight, grouped.codes, grouped.size)


def _ties(grouped: Grouped) -> Ties:
    samples = predictions_of(grouped)
    return Ties(samples.ranks, samples["label"], samples.weight, grouped.codes, grouped.size)


class OfRanks(Statistic):
    columns = ("score", "label")
    higher_is_better = True
    range = (0.0, 1.0)
    compares_pairs = True

    def caveat(self, grouped: Grouped) -> str | None:
        bins = predictions_of(grouped).settings.score_bins
        if not bins or grouped.samples.count is None:
            return None
        order = grouped.derived(ranking)
        tied = order.mean_over_positives(order.negatives_up_to - order.negatives_below) / order.negatives
        if not (tied > 80 / bins).any():
            return None
        return (
            f"The scores fall in few of the score_bins, so {np.nanmax(tied):.0%} of a group's pairs count as ties. "
            "Unless they really are tied, leave score_bins out."
        )


@final
class AUC(OfRanks):
    """The share of (positive, negative) pairs in the right order; a tie counts half."""

    name = "auc"
    title = "AUC"
    description = "The chance that a case scores above a non-case. 1 is perfect and 0.5 is guessing."
    discrete = True
    undefined_when = "one label only"

    def value(self, grouped: Grouped) -> np.ndarray:
        order = grouped.derived(ranking)
        twice_beaten = order.negatives_below + order.negatives_up_to
        twice_beaten -= order.for_each_positive(2 * order.negative_bounds[:-1])
        return order.mean_over_positives(twice_beaten) / (2 * order.negatives)

    def influence(self, grouped: Grouped) -> list[Influence]:
        """Placements (DeLong et al., Biometrics 44:837, 1988): the share of the other label in the right order."""
        ties, label = _ties(grouped), grouped["label"]
        positives_below, positives_above = ties.around(ties.positives)
        negatives_below, negatives_above = ties.around(ties.negatives)
        beaten = (negatives_below + ties.negatives / 2) / (negatives_below + ties.negatives + negatives_above).clip(1)
        beating = (positives_above + ties.positives / 2) / (positives_below + ties.positives + positives_above).clip(1)
        auc = grouped.for_each_sample(self.value(grouped))
        return [
            Influence((beaten[ties.of_row] - auc) * label, label),
            Influence((beating[ties.of_row] - auc) * ~label, ~label),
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
        hits, false_alarms = order.at_or_above()
        return order.mean_over_positives(hits / (hits + false_alarms))

    def influence(self, grouped: Grouped) -> list[Influence]:
        """A positive brings its own precision, and every sample changes that of the positives at or below its score."""
        ties, label = _ties(grouped), grouped["label"]
        hits = ties.positives + ties.around(ties.positives)[1]
        called = (hits + ties.negatives + ties.around(ties.negatives)[1]).clip(1)
        precision, pull = hits / called, ties.positives / called
        gain = ties.around(pull)[0] + pull
        loss = ties.around(pull * precision)[0] + pull * precision
        own = (precision + gain)[ties.of_row] - grouped.for_each_sample(self.value(grouped))
        return [Influence(label * own - loss[ties.of_row], label)]
