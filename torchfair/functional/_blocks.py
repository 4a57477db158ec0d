"""Statistics of all samples, with no groups."""

import math
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor

from torchfair._classification.predictions import NEEDS_LOGIT
from torchfair._classification.task import Classification
from torchfair._core.evaluation import Evaluation
from torchfair._core.outcome import announce, as_tensor
from torchfair._core.samples import Samples, Values
from torchfair._core.statistic import STATISTICS
from torchfair._groups.inputs import NO_GROUPS
from torchfair._keywords import Data, MaskKeywords, ScoreKeywords
from torchfair._options import WITH_LABELS
from torchfair._segmentation.cohort import ALL_EMPTY
from torchfair._segmentation.task import Segmentation
from torchfair._tasks import split_keywords

_COUNTS = ("tp", "fp", "fn", "tn")


def _analyse(preds: Data, target: Data, keywords: Mapping[str, Any]) -> tuple[Evaluation, torch.device]:
    data, options = split_keywords(preds, target, NO_GROUPS, keywords)
    task = Classification({"undefined": "raise", **options}, [], needs_target=True)
    table = task.read_all(data)
    if not table.size:
        raise ValueError("There are no samples.")
    return task.analyse(table), table.device


def _for_each_class(evaluation: Evaluation, values: list[float]) -> Any:
    return values if evaluation.cohort.whole is None else values[0]


def _statistics(evaluation: Evaluation, device: torch.device, *names: str) -> dict[str, Tensor]:
    results, undefined = {}, []
    for name in names:
        statistic = STATISTICS[name]
        values = [evaluation.values(statistic, evaluation.grouped(part, None))[0] for part in evaluation.parts]
        for part, value in zip(evaluation.parts, values, strict=True):
            if np.isnan(value):
                undefined.append(
                    f"{name} is undefined: {evaluation.unavailable(statistic, part) or statistic.undefined_when}."
                )
        results[name] = as_tensor(_for_each_class(evaluation, values), device)
    announce(list(dict.fromkeys(undefined)), evaluation.cohort.alerts, evaluation.settings.undefined)
    return results


def _thresholds(evaluation: Evaluation) -> Tensor:
    def of(part: Samples) -> float:
        problem = evaluation.problem(part)
        cut = problem.cut(WITH_LABELS) if problem and part.size else None
        return math.nan if cut is None else cut.probability

    # float64, and so on the host: rounded to float32, a threshold could land on the other side of a score.
    return torch.tensor(_for_each_class(evaluation, [of(part) for part in evaluation.parts]), dtype=torch.float64)


def best_f1_threshold(preds: Data, target: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """The probability above which decisions have the highest F1, to pass back as `threshold`. The lowest on ties.

    >>> best_f1_threshold([0.125, 0.25, 0.75, 0.875], [0, 0, 1, 1])
    tensor(0.5000, dtype=torch.float64)
    """
    evaluation, _ = _analyse(preds, target, {**options, "threshold": "best_f1"})
    thresholds = _thresholds(evaluation)
    undefined = ["best_f1_threshold is undefined: no label is positive."] if thresholds.isnan().any() else []
    inexact = any(problem.needs_logit(WITH_LABELS) for problem in evaluation.problems())
    announce(undefined, [*evaluation.cohort.alerts, *([NEEDS_LOGIT] if inexact else [])], evaluation.settings.undefined)
    return thresholds


def expected_calibration_error(preds: Data, target: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """The mean distance between probability and outcome rate over bins. See `num_bins`, `binning` and `norm`."""
    return _statistics(*_analyse(preds, target, options), "ece")["ece"]


def binary_cross_entropy(preds: Data, target: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """The mean cross-entropy, with logs clamped at -100."""
    return _statistics(*_analyse(preds, target, options), "bce")["bce"]


def classification_statistics(preds: Data, target: Data, **options: Unpack[ScoreKeywords]) -> dict[str, Tensor]:
    """`auc`, `accuracy`, `bce`, `ece`, `tpr`, `tnr`, `tp`, `fp`, `fn`, `tn` and `threshold` (default: best F1)."""
    evaluation, device = _analyse(preds, target, options)
    results = _statistics(evaluation, device, "auc", "accuracy", "bce", "ece", "tpr", "tnr")
    for name in _COUNTS:
        counts = np.array(
            _for_each_class(
                evaluation, [getattr(evaluation.grouped(p, None).confusion, name)[0] for p in evaluation.parts]
            )
        )
        whole = options.get("sample_weight") is None and not np.isnan(counts).any()
        results[name] = torch.tensor(counts, dtype=torch.int64 if whole else torch.float32, device=device)
    return results | {"threshold": _thresholds(evaluation)}


def dice_per_sample(preds: Data, target: Data, **options: Unpack[MaskKeywords]) -> Tensor:
    """(B,) Dice of each image or volume, in their order. NaN for one that is left out.

    >>> dice_per_sample(torch.tensor([[[1, 1, 0]], [[0, 0, 0]]]), torch.tensor([[[0, 1, 1]], [[0, 0, 0]]]))
    tensor([0.5000, 1.0000])
    """
    data, settings = split_keywords(preds, target, NO_GROUPS, options)
    if data.keys() & {"sample_ids", "volume_ids"}:
        raise TypeError(
            "dice_per_sample gives a value for each mask, in order, so it takes no sample_ids or volume_ids."
        )
    task = Segmentation(settings)
    table = task.read_all(data)
    dice = torch.full((table.size,), torch.nan, dtype=torch.float32, device=table.device)
    cohort = task.analyse(table).cohort
    announce([], [alert for alert in cohort.alerts if alert != ALL_EMPTY], "nan")
    if isinstance(samples := cohort.whole, Values):
        dice[slice(None) if samples.rows is None else samples.rows.to(dice.device)] = samples.value.float().to(
            dice.device
        )
    return dice
