"""Each named metric as a function of all the data. An undefined result raises, unless `undefined="nan"`."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Unpack

from torch import Tensor

from torchfair._data.host import as_tensor
from torchfair._keywords import Data, MaskKeywords, ScoreKeywords
from torchfair._signatures import spelt_out
from torchfair._stats.evaluation import measure
from torchfair._tasks.catalog import DEFINITIONS, split_keywords, task_for
from torchfair._tasks.classification.options import ClassificationSettings
from torchfair._tasks.segmentation.options import SegmentationSettings
from torchfair._tasks.task import Task

_of_scores = spelt_out(ClassificationSettings, undefined="raise")
_of_masks = spelt_out(SegmentationSettings, undefined="raise")


def _task(name: str, options: Mapping[str, Any]) -> Task:
    if not options:
        return _task_with_no_options(name)
    return task_for(DEFINITIONS[name], {"undefined": "raise", **options})


@cache
def _task_with_no_options(name: str) -> Task:
    """Checking the defaults again would be a fifth of a small call. A task holds no samples."""
    return _task(name, {"undefined": "raise"})


def _once(name: str, preds: Data, target: Data, groups: Data, keywords: Mapping[str, Any]) -> Tensor:
    data, options = split_keywords(preds, target, groups, keywords)
    task = _task(name, options)
    table = task.read_all(data)
    return as_tensor(measure(DEFINITIONS[name], task.evaluate(table)).value, table.device)


@_of_scores
def auc_gap(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`AUCGap` on all the data at once."""
    return _once("auc_gap", preds, target, groups, options)


@_of_scores
def worst_group_auc(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`WorstGroupAUC` on all the data at once."""
    return _once("worst_group_auc", preds, target, groups, options)


@_of_scores
def equity_scaled_auc(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`EquityScaledAUC` on all the data at once."""
    return _once("equity_scaled_auc", preds, target, groups, options)


@_of_scores
def bce_gap(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`BCEGap` on all the data at once."""
    return _once("bce_gap", preds, target, groups, options)


@_of_scores
def ece_gap(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`ECEGap` on all the data at once."""
    return _once("ece_gap", preds, target, groups, options)


@_of_scores
def accuracy_gap(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`AccuracyGap` on all the data at once."""
    return _once("accuracy_gap", preds, target, groups, options)


@_of_scores
def equalized_odds_score(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`EqualizedOddsScore` on all the data at once."""
    return _once("equalized_odds_score", preds, target, groups, options)


@_of_scores
def equal_opportunity_difference(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`EqualOpportunityDifference` on all the data at once."""
    return _once("equal_opportunity_difference", preds, target, groups, options)


@_of_scores
def false_positive_rate_difference(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`FalsePositiveRateDifference` on all the data at once."""
    return _once("false_positive_rate_difference", preds, target, groups, options)


@_of_scores
def equalized_odds_difference(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`EqualizedOddsDifference` on all the data at once."""
    return _once("equalized_odds_difference", preds, target, groups, options)


@_of_scores
def average_odds_difference(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`AverageOddsDifference` on all the data at once."""
    return _once("average_odds_difference", preds, target, groups, options)


@_of_scores
def statistical_parity_difference(
    preds: Data, target: Data = None, groups: Data = None, **options: Unpack[ScoreKeywords]
) -> Tensor:
    """`StatisticalParityDifference` on all the data at once."""
    return _once("statistical_parity_difference", preds, target, groups, options)


@_of_scores
def disparate_impact(preds: Data, target: Data = None, groups: Data = None, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`DisparateImpact` on all the data at once."""
    return _once("disparate_impact", preds, target, groups, options)


@_of_scores
def theil_index(preds: Data, target: Data, groups: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """`TheilIndex` on all the data at once."""
    return _once("theil_index", preds, target, groups, options)


@_of_masks
def dice_gap(preds: Data = None, target: Data = None, groups: Data = None, **options: Unpack[MaskKeywords]) -> Tensor:
    """`DiceGap` on all the data at once."""
    return _once("dice_gap", preds, target, groups, options)


@_of_masks
def worst_group_dice(
    preds: Data = None, target: Data = None, groups: Data = None, **options: Unpack[MaskKeywords]
) -> Tensor:
    """`WorstGroupDice` on all the data at once."""
    return _once("worst_group_dice", preds, target, groups, options)


@_of_masks
def dice_std(preds: Data = None, target: Data = None, groups: Data = None, **options: Unpack[MaskKeywords]) -> Tensor:
    """`DiceStd` on all the data at once."""
    return _once("dice_std", preds, target, groups, options)


@_of_masks
def dice_skewness(
    preds: Data = None, target: Data = None, groups: Data = None, **options: Unpack[MaskKeywords]
) -> Tensor:
    """`DiceSkewness` on all the data at once."""
    return _once("dice_skewness", preds, target, groups, options)


@_of_masks
def equity_scaled_dice(
    preds: Data = None, target: Data = None, groups: Data = None, **options: Unpack[MaskKeywords]
) -> Tensor:
    """`EquityScaledDice` on all the data at once."""
    return _once("equity_scaled_dice", preds, target, groups, options)


@_of_masks
def nsd_gap(preds: Data, target: Data, groups: Data, **options: Unpack[MaskKeywords]) -> Tensor:
    """`NSDGap` on all the data at once."""
    return _once("nsd_gap", preds, target, groups, options)


@_of_masks
def hd95_gap(preds: Data, target: Data, groups: Data, **options: Unpack[MaskKeywords]) -> Tensor:
    """`HD95Gap` on all the data at once."""
    return _once("hd95_gap", preds, target, groups, options)
