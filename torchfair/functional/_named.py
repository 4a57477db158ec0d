"""Each named metric as a function of all the data. An undefined result raises, unless `undefined="nan"`."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from torch import Tensor

from torchfair._data.host import as_tensor
from torchfair._keywords import Data
from torchfair._signatures import Function, spelt_out
from torchfair._stats.comparison import Definition
from torchfair._stats.evaluation import measure
from torchfair._tasks.catalog import DEFINITIONS, split_keywords, task_for, task_type, uses_of
from torchfair._tasks.task import Task


def _named(function: Function) -> Function:
    """Give a function the options of the metric that has its name."""
    definition = DEFINITIONS[function.__name__]
    return spelt_out(task_type(definition), uses_of(definition), undefined="raise")(function)


def _task(name: str, options: Mapping[str, Any]) -> tuple[Task, Definition]:
    if not options:
        return _task_with_no_options(name)
    return task_for(DEFINITIONS[name], {"undefined": "raise", **options})


@cache
def _task_with_no_options(name: str) -> tuple[Task, Definition]:
    """Checking the defaults again would be a fifth of a small call. A task holds no samples."""
    return _task(name, {"undefined": "raise"})


def _once(name: str, preds: Data, target: Data, groups: Data, keywords: Mapping[str, Any]) -> Tensor:
    data, options = split_keywords(preds, target, groups, keywords)
    task, definition = _task(name, options)
    batch = task.read_all(data)
    return as_tensor(measure(definition, task.evaluate(batch)).value, batch.device)


@_named
def auc_gap(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`AUCGap` on all the data at once."""
    return _once("auc_gap", preds, target, groups, options)


@_named
def worst_group_auc(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`WorstGroupAUC` on all the data at once."""
    return _once("worst_group_auc", preds, target, groups, options)


@_named
def equity_scaled_auc(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`EquityScaledAUC` on all the data at once."""
    return _once("equity_scaled_auc", preds, target, groups, options)


@_named
def bce_gap(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`BCEGap` on all the data at once."""
    return _once("bce_gap", preds, target, groups, options)


@_named
def ece_gap(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`ECEGap` on all the data at once."""
    return _once("ece_gap", preds, target, groups, options)


@_named
def accuracy_gap(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`AccuracyGap` on all the data at once."""
    return _once("accuracy_gap", preds, target, groups, options)


@_named
def worst_group_accuracy(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`WorstGroupAccuracy` on all the data at once."""
    return _once("worst_group_accuracy", preds, target, groups, options)


@_named
def equalized_odds_score(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`EqualizedOddsScore` on all the data at once."""
    return _once("equalized_odds_score", preds, target, groups, options)


@_named
def equal_opportunity_difference(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`EqualOpportunityDifference` on all the data at once."""
    return _once("equal_opportunity_difference", preds, target, groups, options)


@_named
def false_positive_rate_difference(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`FalsePositiveRateDifference` on all the data at once."""
    return _once("false_positive_rate_difference", preds, target, groups, options)


@_named
def equalized_odds_difference(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`EqualizedOddsDifference` on all the data at once."""
    return _once("equalized_odds_difference", preds, target, groups, options)


@_named
def average_odds_difference(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`AverageOddsDifference` on all the data at once."""
    return _once("average_odds_difference", preds, target, groups, options)


@_named
def statistical_parity_difference(preds: Data, target: Data = None, groups: Data = None, **options: Any) -> Tensor:
    """`StatisticalParityDifference` on all the data at once."""
    return _once("statistical_parity_difference", preds, target, groups, options)


@_named
def disparate_impact(preds: Data, target: Data = None, groups: Data = None, **options: Any) -> Tensor:
    """`DisparateImpact` on all the data at once."""
    return _once("disparate_impact", preds, target, groups, options)


@_named
def theil_index(preds: Data, target: Data, groups: Data, **options: Any) -> Tensor:
    """`TheilIndex` on all the data at once."""
    return _once("theil_index", preds, target, groups, options)


@_named
def dice_gap(preds: Data = None, target: Data = None, groups: Data = None, **options: Any) -> Tensor:
    """`DiceGap` on all the data at once."""
    return _once("dice_gap", preds, target, groups, options)


@_named
def worst_group_dice(preds: Data = None, target: Data = None, groups: Data = None, **options: Any) -> Tensor:
    """`WorstGroupDice` on all the data at once."""
    return _once("worst_group_dice", preds, target, groups, options)


@_named
def dice_std(preds: Data = None, target: Data = None, groups: Data = None, **options: Any) -> Tensor:
    """`DiceStd` on all the data at once."""
    return _once("dice_std", preds, target, groups, options)


@_named
def dice_skewness(preds: Data = None, target: Data = None, groups: Data = None, **options: Any) -> Tensor:
    """`DiceSkewness` on all the data at once."""
    return _once("dice_skewness", preds, target, groups, options)


@_named
def equity_scaled_dice(preds: Data = None, target: Data = None, groups: Data = None, **options: Any) -> Tensor:
    """`EquityScaledDice` on all the data at once."""
    return _once("equity_scaled_dice", preds, target, groups, options)


@_named
def nsd_gap(preds: Data = None, target: Data = None, groups: Data = None, **options: Any) -> Tensor:
    """`NSDGap` on all the data at once."""
    return _once("nsd_gap", preds, target, groups, options)


@_named
def hd95_gap(preds: Data = None, target: Data = None, groups: Data = None, **options: Any) -> Tensor:
    """`HD95Gap` on all the data at once."""
    return _once("hd95_gap", preds, target, groups, options)
