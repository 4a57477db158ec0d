"""A whole report from saved predictions, in one call."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from torchfair._data.alignment import holds_row_numbers, index_of_rows
from torchfair._data.batch import CASE, COUNT, Batch
from torchfair._data.device import move
from torchfair._keywords import Data
from torchfair._report.analysis import Analysis
from torchfair._report.report import FairnessReport, report_of
from torchfair._signatures import spelt_out
from torchfair._tasks.catalog import split_keywords
from torchfair._tasks.classification.task import Classification
from torchfair._tasks.regression import Regression
from torchfair._tasks.scores import NamedScores
from torchfair._tasks.segmentation.task import Segmentation
from torchfair._tasks.survival.task import Survival
from torchfair._tasks.task import Task


@spelt_out(Classification)
def evaluate(preds: Data, target: Data = None, groups: Data = None, **options: Any) -> FairnessReport:
    """The report of `ClassificationFairness`, on all the data at once.

    >>> report = evaluate([0.9, 0.2, 0.7, 0.8, 0.1], [1, 0, 1, 0, 0], {"sex": ["F", "F", "M", "M", "M"]})
    >>> float(report.summary.loc["sex", "auc_gap"])
    0.5
    """
    return _report(Classification, {"preds": preds, "target": target, "groups": groups}, options)


@spelt_out(Segmentation)
def evaluate_segmentation(
    preds: Data = None, target: Data = None, groups: Data = None, **options: Any
) -> FairnessReport:
    """The report of `SegmentationFairness`, from masks, lists of mask files, or `dice=` scores.

    >>> report = evaluate_segmentation(dice=[1.0, 0.5, 0.5], groups={"site": ["a", "a", "b"]})
    >>> float(report.summary.loc["site", "dice_gap"])
    0.25
    """
    return _report(Segmentation, {"preds": preds, "target": target, "groups": groups}, options)


@spelt_out(Regression)
def evaluate_regression(preds: Data, target: Data, groups: Data, **options: Any) -> FairnessReport:
    """The report of `RegressionFairness`, on all the data at once.

    >>> report = evaluate_regression([52, 61, 40, 47], [50, 60, 43, 48], {"sex": ["F", "F", "M", "M"]})
    >>> report.by_group["bias"].tolist()
    [1.5, -2.0]
    """
    return _report(Regression, {"preds": preds, "target": target, "groups": groups}, options)


@spelt_out(Survival)
def evaluate_survival(risk: Data, time: Data, event: Data, groups: Data, **options: Any) -> FairnessReport:
    """The report of `SurvivalFairness`, on all the data at once. A higher risk means an earlier event.

    >>> report = evaluate_survival([3, 2, 1, 3, 1, 2], [1, 2, 3, 1, 2, 3], [1, 1, 0, 1, 1, 0], list("FFFMMM"))
    >>> report.by_group["c_index"].round(2).tolist(), report.metadata["horizon"]
    ([1.0, 0.67], 3.0)
    """
    return _report(Survival, {"risk": risk, "time": time, "event": event, "groups": groups}, options)


@spelt_out(NamedScores)
def evaluate_scores(scores: Data, groups: Data, **options: Any) -> FairnessReport:
    """The report of `ScoreFairness`, on all the data at once.

    >>> report = evaluate_scores({"ssim": [0.75, 1.0, 0.5]}, ["F", "F", "M"], higher_is_better={"ssim": True})
    >>> report.summary.loc["group", ["ssim_gap", "worst_group_ssim"]].tolist()
    [0.375, 0.5]
    """
    return _report(NamedScores, {"scores": scores, "groups": groups}, options)


def _report(kind: type[Task], positional: Mapping[str, Any], keywords: Mapping[str, Any]) -> FairnessReport:
    data, options = split_keywords(positional, keywords)
    task = kind(options)
    batch = task.read_all(data)
    if batch.device.type == "cpu":  # intervals are worked out later, and the caller may reuse an array by then
        batch = batch.clone()
    if kind is not Segmentation:  # which names its cases itself, by their files too
        batch = _with_case_names(batch, data)
    return report_of(Analysis(task.evaluate(batch), task))


def _with_case_names(batch: Batch, data: Mapping[str, Any]) -> Batch:
    """An index that names the samples pairs them with another model's."""
    index = index_of_rows(data)
    if index is None or holds_row_numbers(index) or len(index) != batch.size or COUNT in batch.columns:
        return batch
    # Python's hash will do, as a report's samples never leave the process. 0 would be no name.
    hashes = np.fromiter(map(hash, map(str, index.tolist())), np.int64, len(index)) | 1
    return batch.with_columns(**{CASE: move(torch.from_numpy(hashes), batch.device)})
