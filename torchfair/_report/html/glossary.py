"""What each metric and statistic means, for a reader who is not a programmer."""

from collections.abc import Mapping
from typing import Any

from torchfair._core.comparison import DEFINITIONS
from torchfair._core.statistic import STATISTICS

_COUNTS = {
    "n": "The number of samples, whatever their weights.",
    "n_empty": "The number of samples whose true mask is empty.",
}
_STATISTICS = {
    "auc": "The chance that a positive case scores above a negative one. 1 is perfect and 0.5 is guessing.",
    "average_precision": "The precision at each positive case's score, averaged over those cases. 1 is perfect.",
    "bce": "The mean of minus the logarithm of the probability given to the true label. 0 is perfect.",
    "brier": "The mean squared difference between the probability and the label. 0 is perfect.",
    "ece": "How far predicted probabilities are from observed rates, over bins of the probability. 0 is perfect. "
    "Small groups score worse by chance alone.",
    "accuracy": "The share of decisions that are right. It depends on how common the label is in a group.",
    "tpr": "The share of positive cases that get a positive decision: sensitivity, or recall.",
    "fnr": "The share of positive cases that are missed.",
    "fpr": "The share of negative cases that get a positive decision: false alarms.",
    "tnr": "The share of negative cases that get a negative decision: specificity.",
    "precision": "The share of positive decisions that are right: positive predictive value.",
    "npv": "The share of negative decisions that are right.",
    "f1": "The harmonic mean of precision (the share of positive decisions that are right) and sensitivity.",
    "balanced_accuracy": "The mean of sensitivity and specificity.",
    "theil_index": "How unequally errors fall on individuals, whatever their group. 0 is equal.",
    "selection_rate": "The share of samples that get the favourable decision, whatever their label. That is "
    "the positive decision unless this page says otherwise, even where it is unwelcome, as a diagnosis is.",
    "mean_dice": "The overlap of the predicted and true masks, from 0 to 1 (perfect), averaged over samples.",
    "mean_iou": "The masks' intersection over their union, from 0 to 1 (perfect), averaged over samples.",
}
_GAP = "The highest group's {} minus the lowest group's. 0 is equal."
_SIGNED = " Where a privileged group is named, it is everyone else's minus the privileged group's."
_SIGNED_METRICS = {"disparate_impact": _SIGNED.replace("minus", "over")}
_METRICS = {
    "equity_scaled_auc": "The pooled AUC, divided by 1 plus the sum of the groups' distances from it.",
    "equalized_odds_score": "1 minus the mean of the gaps in true positive rate and true negative rate. 1 is equal.",
    "equal_opportunity_difference": _GAP.format("true positive rate"),
    "false_positive_rate_difference": _GAP.format("false positive rate"),
    "equalized_odds_difference": "The larger of the gaps in true positive rate and false positive rate. 0 is equal.",
    "average_odds_difference": "The mean of the gaps in true positive rate and false positive rate. 0 is equal.",
    "statistical_parity_difference": _GAP.format("rate of favourable decisions")
    + " It ignores labels, so a perfect model shows one where the groups' true rates differ.",
    "disparate_impact": "The lowest group's rate of favourable decisions over the highest group's. 1 is equal.",
    "theil_index": _STATISTICS["theil_index"],
    "dice_gap": _GAP.format("mean Dice"),
    "dice_std": "The standard deviation of the groups' mean Dice. 0 is equal.",
    "dice_skewness": "The worst group's error (1 minus its Dice) over the best group's. 1 is equal.",
    "equity_scaled_dice": "The pooled mean Dice, divided by 1 plus the standard deviation of the groups' mean Dice.",
}
_FAIRSEG = "The pooled mean Dice, divided by 1 plus the sum of the groups' distances from it."


def of_statistic(name: str, title: str) -> str:
    if name in STATISTICS and STATISTICS[name].title == title:
        return _STATISTICS[name]
    return _COUNTS.get(name, "A function that this report's author supplied, computed on each group.")


def of_metric(finding: Mapping[str, Any], signed: bool, options: Mapping[str, Any]) -> str:
    name, title = finding["metric"], finding["title"]
    if name not in _METRICS or DEFINITIONS[name].title != title:
        return _of_comparison(title)
    if name == "equity_scaled_dice" and options.get("variant") == "fairseg":
        return _FAIRSEG
    if not signed:
        return _METRICS[name]
    return _METRICS[name] + _SIGNED_METRICS.get(name, _SIGNED)


def _of_comparison(title: str) -> str:
    """A title says how its statistic is compared: see `disparity`."""
    statistic, _, comparison = title.rpartition(" ")
    if title.startswith("worst group's "):
        return "The value of the group that does worst."
    if comparison == "ratio":
        return f"The lowest group's {statistic} over the highest group's. 1 is equal."
    if comparison == "deviation":
        return f"The standard deviation of the groups' {statistic}. 0 is equal."
    return _GAP.format(statistic)
