"""What each metric and statistic means, for a reader who is not a programmer."""

from collections.abc import Mapping
from typing import Any

from torchfair._catalog import DEFINITIONS, STATISTICS

SAMPLES = "The number of samples, whatever their weights."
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
    "theil_index": STATISTICS["theil_index"].description,
    "dice_gap": _GAP.format("mean Dice"),
    "dice_std": "The standard deviation of the groups' mean Dice. 0 is equal.",
    "dice_skewness": "The worst group's error (1 minus its Dice) over the best group's. 1 is equal.",
    "equity_scaled_dice": "The pooled mean Dice, divided by 1 plus the standard deviation of the groups' mean Dice.",
}
_FAIRSEG = "The pooled mean Dice, divided by 1 plus the sum of the groups' distances from it."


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
