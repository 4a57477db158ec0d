"""Group-fairness metrics for PyTorch: a torchmetrics plug-in with a Lightning callback."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Each name is loaded on first use: every Lightning Trainer imports this package, and Lightning takes seconds to import.
_EXPORTS = {
    "_attributes.proxies": ["find_proxies"],
    "_attributes.table": ["AttributeTable"],
    "_errors": ["FairnessWarning"],
    "_evaluate": ["evaluate", "evaluate_regression", "evaluate_scores", "evaluate_segmentation", "evaluate_survival"],
    "_lightning.callback": ["FairnessCallback"],
    "_metrics.custom": ["Disparity", "ScoreGap"],
    "_metrics.named": [
        *("AUCGap", "WorstGroupAUC", "EquityScaledAUC", "BCEGap", "ECEGap", "AccuracyGap", "WorstGroupAccuracy"),
        *("EqualOpportunityDifference", "FalsePositiveRateDifference", "AverageOddsDifference"),
        *("EqualizedOddsDifference", "EqualizedOddsScore", "StatisticalParityDifference", "DisparateImpact"),
        *("TheilIndex", "ConcordanceGap"),
        *("DiceGap", "WorstGroupDice", "DiceStd", "DiceSkewness", "EquityScaledDice", "NSDGap", "HD95Gap"),
    ],
    "_metrics.per_group": ["PerGroup"],
    "_metrics.reports": [
        *("ClassificationFairness", "SegmentationFairness", "RegressionFairness", "SurvivalFairness", "ScoreFairness")
    ],
    "_report.compare.comparison": ["Comparison", "compare"],
    "_report.compare.runs": ["combine"],
    "_report.report": ["FairnessReport"],
    "_stats.results": ["Interval"],
    "_stats.samples": ["Grouped", "Influence"],
    "_stats.statistic": ["Statistic"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted([*_MODULE_OF, "functional"])


def __getattr__(name: str) -> Any:
    if name == "functional":
        return import_module("torchfair.functional")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'torchfair' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"torchfair.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
