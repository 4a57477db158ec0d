"""The named metrics. Each task's catalog.py holds their definitions, and its options.py their keywords."""

from torchfair._metrics.single import SingleMetric
from torchfair._metrics.updates import TakesMasks, TakesScores, TakesTimes


class AUCGap(SingleMetric, TakesScores, name="auc_gap"):
    """The largest group ROC AUC minus the smallest. Ties count half.

    >>> metric = AUCGap()
    >>> metric.update([0.9, 0.2, 0.7, 0.8, 0.1], [1, 0, 1, 0, 0], ["F", "F", "M", "M", "M"])
    >>> metric.compute(), metric.by_group()
    (tensor(0.5000), {'F': tensor(1.), 'M': tensor(0.5000)})
    """


class WorstGroupAUC(SingleMetric, TakesScores, name="worst_group_auc"):
    """The smallest group ROC AUC."""


class EquityScaledAUC(SingleMetric, TakesScores, name="equity_scaled_auc"):
    """AUC / (1 + the sum of each group's distance from it)."""


class BCEGap(SingleMetric, TakesScores, name="bce_gap"):
    """The gap in mean cross-entropy, with logs clamped at -100."""


class ECEGap(SingleMetric, TakesScores, name="ece_gap"):
    """The gap in expected calibration error. See `num_bins`, `binning` and `norm`."""


class AccuracyGap(SingleMetric, TakesScores, name="accuracy_gap"):
    """The gap in accuracy: top-1 with `num_classes`, and otherwise at the best-F1 threshold by default."""


class WorstGroupAccuracy(SingleMetric, TakesScores, name="worst_group_accuracy"):
    """The smallest group accuracy: top-1 with `num_classes`, and otherwise at the best-F1 threshold by default.

    >>> WorstGroupAccuracy(num_classes=3)([0, 1, 2, 2], [0, 1, 2, 1], ["F", "F", "M", "M"])
    tensor(0.5000)
    """


class EqualizedOddsScore(SingleMetric, TakesScores, name="equalized_odds_score"):
    """1 - (TPR gap + TNR gap) / 2, at the best-F1 threshold by default. 1 is fair.

    With `privileged`, both gaps are between them and everyone else.
    """


class EqualOpportunityDifference(SingleMetric, TakesScores, name="equal_opportunity_difference"):
    """The TPR gap, at the best-F1 threshold by default. With `privileged`, the others minus them."""


class FalsePositiveRateDifference(SingleMetric, TakesScores, name="false_positive_rate_difference"):
    """The FPR gap, at the best-F1 threshold by default. With `privileged`, the others minus them."""


class EqualizedOddsDifference(SingleMetric, TakesScores, name="equalized_odds_difference"):
    """The larger of the TPR and FPR gaps, at the best-F1 threshold by default. 0 is fair.

    With `privileged`, both gaps are between them and everyone else.
    """


class AverageOddsDifference(SingleMetric, TakesScores, name="average_odds_difference"):
    """The mean of the TPR and FPR gaps. With `privileged`, of the signed differences, which can cancel."""


class StatisticalParityDifference(SingleMetric, TakesScores, name="statistical_parity_difference"):
    """The gap in the rate of positive decisions, at 0.5 by default. With `privileged`, the others minus them."""


class DisparateImpact(SingleMetric, TakesScores, name="disparate_impact"):
    """The lowest rate of positive decisions over the highest. With `privileged`, the others over them.

    >>> DisparateImpact(privileged=0)([1, 0, 1, 1, 0], groups=[0, 0, 1, 1, 1])
    tensor(1.3333)
    """


class TheilIndex(SingleMetric, TakesScores, name="theil_index"):
    """The inequality, over individuals, of the benefit decision - label + 1."""


class DiceGap(SingleMetric, TakesMasks, name="dice_gap"):
    """The largest group mean Dice minus the smallest.

    >>> import torch
    >>> DiceGap()(torch.tensor([[[1, 1]], [[1, 0]]]), torch.tensor([[[1, 1]], [[1, 1]]]), ["F", "M"])
    tensor(0.3333)
    """


class WorstGroupDice(SingleMetric, TakesMasks, name="worst_group_dice"):
    """The smallest group mean Dice."""


class DiceStd(SingleMetric, TakesMasks, name="dice_std"):
    """The population standard deviation of the groups' mean Dice."""


class DiceSkewness(SingleMetric, TakesMasks, name="dice_skewness"):
    """(1 - the worst group's Dice) / (1 - the best group's). 1 is fair."""


class EquityScaledDice(SingleMetric, TakesMasks, name="equity_scaled_dice"):
    """Mean Dice / (1 + the groups' deviation); with `variant="fairseg"`, their summed distance from it."""


class NSDGap(SingleMetric, TakesMasks, name="nsd_gap"):
    """The gap in mean normalised surface Dice: the share of both boundaries within `nsd_tolerance` of the other.

    A missed structure scores 0. `update` waits for the device.
    """


class HD95Gap(SingleMetric, TakesMasks, name="hd95_gap"):
    """The gap in mean 95% Hausdorff distance, in the unit of `spacing`, or in voxels where none is known.

    A missed structure scores the volume's diagonal. `update` waits for the device.

    >>> import torch
    >>> HD95Gap()(torch.tensor([[[0, 1, 0]], [[1, 0, 0]]]), torch.tensor([[[0, 1, 0]]] * 2), ["F", "M"], spacing=0.5)
    tensor(0.5000)
    """


class ConcordanceGap(SingleMetric, TakesTimes, name="concordance_gap"):
    """The gap in Uno's C-index up to `horizon`, with each group's own censoring. A higher risk means an earlier event.

    >>> ConcordanceGap()([3, 2, 1, 3, 1, 2], [1, 2, 3, 1, 2, 3], [1, 1, 0, 1, 1, 0], ["F", "F", "F", "M", "M", "M"])
    tensor(0.3333)
    """
