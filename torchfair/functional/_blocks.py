"""Statistics of all samples, with no groups."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfair._data.groups.inputs import NO_GROUPS
from torchfair._data.host import as_tensor
from torchfair._errors import issue_warnings, misleading, undefined
from torchfair._keywords import Data
from torchfair._signatures import Function, spelt_out
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Samples, positions
from torchfair._stats.statistic import Statistic
from torchfair._tasks.catalog import DEFINITIONS, STATISTICS, split_keywords
from torchfair._tasks.classification.group_thresholds import problems_of
from torchfair._tasks.classification.options import ClassificationSettings
from torchfair._tasks.classification.predictions import NEEDS_LOGIT, BinaryPredictions
from torchfair._tasks.classification.readings import NO_SCORES
from torchfair._tasks.classification.statistics.rates import CONFUSION_COUNTS
from torchfair._tasks.classification.statistics.top_class import TopAccuracy
from torchfair._tasks.classification.task import Classification
from torchfair._tasks.segmentation.options import SegmentationSettings
from torchfair._tasks.segmentation.task import Segmentation

_DICE = Segmentation({}, DEFINITIONS["dice_gap"])  # checking the defaults again would be a sixth of a call
_USES = {
    "best_f1_threshold": ["subject_ids"],
    "expected_calibration_error": ["subject_ids", "ece"],
    "binary_cross_entropy": ["subject_ids"],
    "classification_statistics": ["subject_ids", "ece", "decision", "tpr"],
}


def _of_classifier(function: Function) -> Function:
    return spelt_out(Classification, _USES[function.__name__], undefined="raise")(function)


def _evaluate(
    name: str, preds: Data, target: Data, keywords: Mapping[str, Any], **fixed: Any
) -> tuple[Evaluation, torch.device]:
    data, options = split_keywords({"preds": preds, "target": target, "groups": NO_GROUPS}, keywords)
    ClassificationSettings.require_offered(options, _USES[name], name)
    task = Classification({"undefined": "raise", **options, **fixed}, DEFINITIONS["auc_gap"])
    batch = task.read_all(data)
    if not batch.size:
        raise ValueError("There are no samples.")
    return task.evaluate(batch), batch.device


def _for_each_class(evaluation: Evaluation, values: list[float]) -> np.ndarray:
    """With no axis of classes for a binary problem."""
    if evaluation.cohort.whole is None:
        return np.array(values)
    return np.array(values[0])


def _values(evaluation: Evaluation, statistic: Statistic) -> list[float]:
    return [evaluation.values(statistic, evaluation.grouped(part, None))[0] for part in evaluation.cohort.parts]


def _statistics(evaluation: Evaluation, device: torch.device, *names: str) -> dict[str, Tensor]:
    results, messages = {}, []
    has_rates = "tpr" in names  # decisions give those, so that they give no AUC is no fault
    for name in names:
        statistic = STATISTICS[name]
        values = _values(evaluation, statistic)
        for part, value in zip(evaluation.cohort.parts, values, strict=True):
            if np.isnan(value) and not (has_rates and evaluation.unavailable(statistic, part) == NO_SCORES):
                reason = evaluation.unavailable(statistic, part) or statistic.undefined_when
                messages.append(undefined(f"{name} is undefined: {reason}."))
        results[name] = as_tensor(_for_each_class(evaluation, values), device)
    issue_warnings([*dict.fromkeys(messages), *evaluation.cohort.messages], evaluation.settings.undefined)
    return results


def _why_no_threshold(problem: BinaryPredictions) -> str | None:
    if problem.score_type == "unclear":  # the split is known, but not as a probability
        return problem.lacks("probability")
    if not problem.size:
        return "there are no samples"
    return problem.lacks("decision")


def _thresholds(evaluation: Evaluation) -> Tensor:
    def of(problem: BinaryPredictions) -> float:
        if problem.threshold is None or _why_no_threshold(problem):
            return math.nan
        return problem.threshold.value

    # float64, and so on the host: rounded to float32, a threshold could land on the other side of a score.
    return torch.from_numpy(_for_each_class(evaluation, list(map(of, problems_of(evaluation.cohort)))))


@_of_classifier
def best_f1_threshold(preds: Data, target: Data, **options: Any) -> Tensor:
    """The probability above which decisions have the highest F1, to pass back as `threshold`. The lowest on ties.

    >>> best_f1_threshold([0.125, 0.25, 0.75, 0.875], [0, 0, 1, 1])
    tensor(0.5000, dtype=torch.float64)
    """
    evaluation, _ = _evaluate("best_f1_threshold", preds, target, options, threshold="best_f1")
    problems = problems_of(evaluation.cohort)
    reasons = dict.fromkeys(filter(None, map(_why_no_threshold, problems)))
    messages = [undefined(f"best_f1_threshold is undefined: {reason}.") for reason in reasons]
    messages += evaluation.cohort.messages
    if any(problem.needs_logit() for problem in problems):
        messages.append(misleading(NEEDS_LOGIT))
    issue_warnings(messages, evaluation.settings.undefined)
    return _thresholds(evaluation)


@_of_classifier
def expected_calibration_error(preds: Data, target: Data, **options: Any) -> Tensor:
    """The mean distance between probability and outcome rate over bins. See `num_bins`, `binning` and `norm`."""
    return _statistics(*_evaluate("expected_calibration_error", preds, target, options), "ece")["ece"]


@_of_classifier
def binary_cross_entropy(preds: Data, target: Data, **options: Any) -> Tensor:
    """The mean cross-entropy, with logs clamped at -100."""
    return _statistics(*_evaluate("binary_cross_entropy", preds, target, options), "bce")["bce"]


@_of_classifier
def classification_statistics(preds: Data, target: Data, **options: Any) -> dict[str, Tensor]:
    """`auc`, `accuracy`, `bce`, `ece`, `tpr`, `tnr`, `tp`, `fp`, `fn`, `tn` and `threshold` (default: best F1)."""
    evaluation, device = _evaluate("classification_statistics", preds, target, options)
    results = _statistics(evaluation, device, "auc", "accuracy", "bce", "ece", "tpr", "tnr")
    if options.get("num_classes") and (everyone := evaluation.cohort.everyone) is not None:
        results["accuracy"] = as_tensor(evaluation.values(TopAccuracy(), evaluation.grouped(everyone, None))[0], device)
    is_weighted = options.get("sample_weight") is not None or options.get("weighting") == "subject"
    for count in CONFUSION_COUNTS:
        counts = _for_each_class(evaluation, _values(evaluation, count))
        is_whole = not is_weighted and not np.isnan(counts).any()
        results[count.name] = torch.tensor(counts, dtype=torch.int64 if is_whole else torch.float32, device=device)
    return results | {"threshold": _thresholds(evaluation)}


@spelt_out(Segmentation, ["dice"])
def dice_per_sample(preds: Data, target: Data, **options: Any) -> Tensor:
    """(B,) Dice of each image or volume, in their order; NaN for one that is left out. (B, K) with `average=None`.

    >>> dice_per_sample(torch.tensor([[[1, 1, 0]], [[0, 0, 0]]]), torch.tensor([[[0, 1, 1]], [[0, 0, 0]]]))
    tensor([0.5000, 1.0000])
    """
    data, settings = split_keywords({"preds": preds, "target": target, "groups": NO_GROUPS}, options)
    if data.keys() & {"sample_ids", "volume_ids"}:
        raise TypeError(
            "dice_per_sample gives a value for each mask, in order, so it takes no sample_ids or volume_ids."
        )
    SegmentationSettings.require_offered(settings, ["dice"], "dice_per_sample")
    task = Segmentation(settings, _DICE.metric) if settings else _DICE
    batch = task.read_all(data)
    cohort = task.evaluate(batch).cohort
    reason = cohort.everyone and cohort.everyone.lacks("dice")
    messages = [undefined(f"Dice is undefined: {reason}.")] if reason else []
    issue_warnings(messages + cohort.messages, task.settings.undefined)
    if task.settings.average is None and cohort.classes:
        by_class = [_each_dice(samples, batch.size) for samples in cohort.classes.values()]
        return as_tensor(np.stack(by_class, 1), batch.device)
    return as_tensor(_each_dice(cohort.everyone, batch.size), batch.device)


def _each_dice(samples: Samples | None, size: int) -> np.ndarray:
    dice = np.full(size, np.nan)
    if samples is not None:
        dice[positions(samples.rows)] = samples["dice"]
    return dice
