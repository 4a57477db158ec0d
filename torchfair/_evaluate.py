"""A whole report from saved predictions, in one call."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from torchfair._keywords import Data, MaskKeywords, ScoreKeywords
from torchfair._report.contents import Contents
from torchfair._report.making import make_report, report_task
from torchfair._report.report import FairnessReport
from torchfair._tasks import split_keywords


def evaluate(
    preds: Data,
    target: Data = None,
    groups: Data = None,
    *,
    intersectional: bool = False,
    metrics: Sequence[Any] | None = None,
    **options: Unpack[ScoreKeywords],
) -> FairnessReport:
    """The report of `ClassificationFairness`, on all the data at once.

    >>> report = evaluate([0.9, 0.2, 0.7, 0.8, 0.1], [1, 0, 1, 0, 0], {"sex": ["F", "F", "M", "M", "M"]})
    >>> float(report.summary.loc["sex", "auc_gap"])
    0.5
    """
    return _evaluate(Contents.of("classification", metrics), intersectional, preds, target, groups, options)


def evaluate_segmentation(
    preds: Data = None,
    target: Data = None,
    groups: Data = None,
    *,
    intersectional: bool = False,
    metrics: Sequence[Any] | None = None,
    **options: Unpack[MaskKeywords],
) -> FairnessReport:
    """The report of `SegmentationFairness`, from masks, lists of mask files, or `dice=` scores.

    >>> report = evaluate_segmentation(dice=[1.0, 0.5, 0.5], groups={"site": ["a", "a", "b"]})
    >>> float(report.summary.loc["site", "dice_gap"])
    0.25
    """
    return _evaluate(Contents.of("segmentation", metrics), intersectional, preds, target, groups, options)


def _evaluate(
    contents: Contents, intersectional: bool, preds: Data, target: Data, groups: Data, keywords: Mapping[str, Any]
) -> FairnessReport:
    data, options = split_keywords(preds, target, groups, keywords)
    task = report_task(contents, options)
    return make_report(task.analyse(task.read_all(data), separate=True, crossed=intersectional), contents)
