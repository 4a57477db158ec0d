"""Statistics of all samples, with no groups."""

import math
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor

from torchfair._analysis import Analysis
from torchfair._inputs.groups import NO_GROUPS
from torchfair._inputs.options import Data, MaskKeywords, ScoreKeywords
from torchfair._inputs.settings import WITH_LABELS
from torchfair._outcome import announce, as_tensor
from torchfair._samples.segmentation import ALL_EMPTY
from torchfair._samples.study import Samples, Values
from torchfair._statistics.catalog import STATISTICS
from torchfair._statistics.problem import NEEDS_LOGIT
from torchfair._tasks import Classification, Segmentation, split_keywords

_COUNTS = ("tp", "fp", "fn", "tn")


def _analyse(preds: Data, target: Data, keywords: Mapping[str, Any]) -> tuple[Analysis, torch.device]:
    data, options = split_keywords(preds, target, NO_GROUPS, keywords)
    task = Classification({"undefined": "raise", **options}, [], needs_target=True)
    table = task.read_all(data)
    if not table.size:
        raise ValueError("There are no samples.")
    return task.analyse(table), table.device


def _for_each_class(analysis: Analysis, values: list[float]) -> Any:
    return values if analysis.study.whole is None else values[0]


def _statistics(analysis: Analysis, device: torch.device, *names: str) -> dict[str, Tensor]:
    results, undefined = {}, []
    for name in names:
        statistic = STATISTICS[name]
        values = [analysis.values(statistic, analysis.grouped(part, None))[0] for part in analysis.parts]
        for part, value in zip(analysis.parts, values, strict=True):
            if np.isnan(value):
                undefined.append(
                    f"{name} is undefined: {analysis.unavailable(statistic, part) or statistic.undefined_when}."
                )
        results[name] = as_tensor(_for_each_class(analysis, values), device)
    announce(list(dict.fromkeys(undefined)), analysis.study.alerts, analysis.settings.undefined)
    return results


def _thresholds(analysis: Analysis) -> Tensor:
    def of(part: Samples) -> float:
        problem = analysis.problem(part)
        cut = problem.cut(WITH_LABELS) if problem and part.size else None
        return math.nan if cut is None else cut.probability

    # float64, and so on the host: rounded to float32, a threshold could land on the other side of a score.
    return torch.tensor(_for_each_class(analysis, [of(part) for part in analysis.parts]), dtype=torch.float64)


def best_f1_threshold(preds: Data, target: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """The probability above which decisions have the highest F1, to pass back as `threshold`. The lowest on ties.

    >>> best_f1_threshold([0.125, 0.25, 0.75, 0.875], [0, 0, 1, 1])
    tensor(0.5000, dtype=torch.float64)
    """
    analysis, _ = _analyse(preds, target, {**options, "threshold": "best_f1"})
    thresholds = _thresholds(analysis)
    undefined = ["best_f1_threshold is undefined: no label is positive."] if thresholds.isnan().any() else []
    inexact = any(problem.needs_logit(WITH_LABELS) for problem in analysis.problems())
    announce(undefined, [*analysis.study.alerts, *([NEEDS_LOGIT] if inexact else [])], analysis.settings.undefined)
    return thresholds


def expected_calibration_error(preds: Data, target: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """The mean distance between probability and outcome rate over bins. See `num_bins`, `binning` and `norm`."""
    return _statistics(*_analyse(preds, target, options), "ece")["ece"]


def binary_cross_entropy(preds: Data, target: Data, **options: Unpack[ScoreKeywords]) -> Tensor:
    """The mean cross-entropy, with logs clamped at -100."""
    return _statistics(*_analyse(preds, target, options), "bce")["bce"]


def classification_statistics(preds: Data, target: Data, **options: Unpack[ScoreKeywords]) -> dict[str, Tensor]:
    """`auc`, `accuracy`, `bce`, `ece`, `tpr`, `tnr`, `tp`, `fp`, `fn`, `tn` and `threshold` (default: best F1)."""
    analysis, device = _analyse(preds, target, options)
    results = _statistics(analysis, device, "auc", "accuracy", "bce", "ece", "tpr", "tnr")
    for name in _COUNTS:
        counts = np.array(
            _for_each_class(analysis, [getattr(analysis.grouped(p, None).confusion, name)[0] for p in analysis.parts])
        )
        whole = options.get("sample_weight") is None and not np.isnan(counts).any()
        results[name] = torch.tensor(counts, dtype=torch.int64 if whole else torch.float32, device=device)
    return results | {"threshold": _thresholds(analysis)}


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
    study = task.analyse(table).study
    announce([], [alert for alert in study.alerts if alert != ALL_EMPTY], "nan")
    if isinstance(samples := study.whole, Values):
        dice[slice(None) if samples.rows is None else samples.rows.to(dice.device)] = samples.value.float().to(
            dice.device
        )
    return dice
