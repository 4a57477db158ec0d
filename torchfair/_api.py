"""The public names of `torchfair`."""

from typing import TYPE_CHECKING, Any

import torchfair.functional as functional
from torchfair._attributes.proxies import find_proxies
from torchfair._attributes.table import AttributeTable
from torchfair._errors import FairnessWarning
from torchfair._evaluate import evaluate, evaluate_regression, evaluate_scores, evaluate_segmentation, evaluate_survival
from torchfair._metrics.custom import Disparity, ScoreGap
from torchfair._metrics.named import (
    AccuracyGap,
    AUCGap,
    AverageOddsDifference,
    BCEGap,
    ConcordanceGap,
    DiceGap,
    DiceSkewness,
    DiceStd,
    DisparateImpact,
    ECEGap,
    EqualizedOddsDifference,
    EqualizedOddsScore,
    EqualOpportunityDifference,
    EquityScaledAUC,
    EquityScaledDice,
    FalsePositiveRateDifference,
    HD95Gap,
    NSDGap,
    StatisticalParityDifference,
    TheilIndex,
    WorstGroupAccuracy,
    WorstGroupAUC,
    WorstGroupDice,
)
from torchfair._metrics.per_group import PerGroup
from torchfair._metrics.reports import (
    ClassificationFairness,
    RegressionFairness,
    ScoreFairness,
    SegmentationFairness,
    SurvivalFairness,
)
from torchfair._report.compare.comparison import Comparison, compare
from torchfair._report.compare.runs import combine
from torchfair._report.report import FairnessReport
from torchfair._stats.results import Interval
from torchfair._stats.samples import Grouped, Influence
from torchfair._stats.statistic import Statistic

if TYPE_CHECKING:
    from torchfair._lightning.callback import FairnessCallback

__all__ = [
    "AUCGap",
    "AccuracyGap",
    "AttributeTable",
    "AverageOddsDifference",
    "BCEGap",
    "ClassificationFairness",
    "Comparison",
    "ConcordanceGap",
    "DiceGap",
    "DiceSkewness",
    "DiceStd",
    "DisparateImpact",
    "Disparity",
    "ECEGap",
    "EqualOpportunityDifference",
    "EqualizedOddsDifference",
    "EqualizedOddsScore",
    "EquityScaledAUC",
    "EquityScaledDice",
    "FairnessCallback",
    "FairnessReport",
    "FairnessWarning",
    "FalsePositiveRateDifference",
    "Grouped",
    "HD95Gap",
    "Influence",
    "Interval",
    "NSDGap",
    "PerGroup",
    "RegressionFairness",
    "ScoreFairness",
    "ScoreGap",
    "SegmentationFairness",
    "Statistic",
    "StatisticalParityDifference",
    "SurvivalFairness",
    "TheilIndex",
    "WorstGroupAUC",
    "WorstGroupAccuracy",
    "WorstGroupDice",
    "combine",
    "compare",
    "evaluate",
    "evaluate_regression",
    "evaluate_scores",
    "evaluate_segmentation",
    "evaluate_survival",
    "find_proxies",
    "functional",
]


def __getattr__(name: str) -> Any:
    # Lightning takes seconds to import, so it is loaded only for those who ask for the callback.
    if name == "FairnessCallback":
        from torchfair._lightning.callback import FairnessCallback

        return FairnessCallback
    raise AttributeError(f"module 'torchfair' has no attribute {name!r}")
