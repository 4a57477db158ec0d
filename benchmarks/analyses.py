"""What a report's analyses cost: against scikit-learn's bare AUCs, and on their own where no peer has them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch

import torchfair
from benchmarks.data import attributes, scored
from benchmarks.harness import Race, Reading, cost_ratio, side_by_side

SIZES = (2_000, 100_000)


def with_labels(columns: tuple[torch.Tensor, ...], labels: int) -> list[torch.Tensor]:
    return [torch.stack([column.roll(shift) for shift in range(labels)], 1).squeeze(1) for column in columns]


def explained(preds: torch.Tensor, target: torch.Tensor, groups: pd.DataFrame) -> Callable[[], Any]:
    """The timed work. Its AUCs are read back afterwards."""
    report = torchfair.evaluate(preds, target, groups, num_labels=preds.shape[1] if preds.ndim == 2 else None)
    report.explain()
    return lambda: report.by_group["auc"]


def bare_aucs(preds: np.ndarray, target: np.ndarray, groups: pd.DataFrame, by_label: bool) -> list[float]:
    """Each group's mean over the labels, from a call for each label or from one for all."""
    from sklearn.metrics import roc_auc_score

    members = [rows for attribute in groups for rows in groups.groupby(attribute).indices.values()]
    if by_label:
        return [np.mean(list(map(roc_auc_score, target[rows].T, preds[rows].T))) for rows in members]
    return [roc_auc_score(target[rows], preds[rows]) for rows in members]


def whole_analysis(device: torch.device) -> Iterator[Race]:
    for size, labels in ((2_000, 1), (20_000, 14), (20_000, 100), (800_000, 1), (10_000_000, 1)):
        data, groups = with_labels(scored(size, 8, device)[:2], labels), pd.DataFrame(attributes(size))
        arrays = [column.cpu().numpy() for column in data]
        work = f"`evaluate` and `explain()`, {size:,} samples, {labels} label{'s' * (labels > 1)}, 3 attributes"
        peers = {"scikit-learn's AUC, a call for each group": False}
        if labels > 1:
            peers["scikit-learn's AUC, a call for each group and label"] = True
        for peer, by_label in peers.items():
            yield Race(work, lambda: explained(*data, groups), peer, lambda: bare_aucs(*arrays, groups, by_label))


def calls(size: int, device: torch.device) -> dict[str, Callable[[], Any]]:
    """Each makes a new report, so that nothing is cached."""
    preds, target, _ = scored(size, 8, device)
    groups, patients = pd.DataFrame(attributes(size)), torch.arange(size) // 4
    labels = with_labels((preds, target), 6)
    dice = labels[0].double().sqrt()
    narrow = {"equal_opportunity_difference": 2 / size**0.5}  # so that the check is inconclusive at any size

    def report(scores=preds, **options):
        return torchfair.evaluate(scores, target, groups, **options)

    def runs(number):
        return {k: report(preds.roll(k)) for k in range(number)}

    def nets():
        return {k: torchfair.evaluate_segmentation(dice=dice.roll(k, 0), groups=groups) for k in range(20)}

    return {
        "`evaluate`": report,
        "with Youden's threshold": lambda: report(threshold="youden"),
        "with Youden's threshold for each group": lambda: report(threshold="youden", threshold_by=groups.columns[0]),
        "and `verdicts()`, with `cases_needed`": lambda: report(preds.roll(1)).verdicts(narrow),
        "and `contrasts()`": lambda: report().contrasts(),
        "and `contrasts()`, with `subject_ids`": lambda: report(subject_ids=patients).contrasts(),
        "and `contrasts()`, with `adjust_for`": lambda: report().contrasts(adjust_for=groups.columns[:1]),
        "and `contrasts()`, with a `baseline`": lambda: report().contrasts(baseline=report(preds.roll(1))),
        "and `calibration()`": lambda: report().calibration(),
        "and `table()`": lambda: report().table(),
        "and `explain()`": lambda: report().explain(),
        "and `explain()`, with 6 labels": lambda: torchfair.evaluate(*labels, groups, num_labels=6).explain(),
        "4 models, and `compare().explain()`": lambda: torchfair.compare(runs(4)).explain(),
        "4 models, and `compare().contrasts()`": lambda: torchfair.compare(runs(4)).contrasts(),
        "20 tables of 6 organs, and `compare().explain()`": lambda: torchfair.compare(nets()).explain(),
        "5 runs, and `combine`": lambda: torchfair.combine(runs(5)),
        "`evaluate_regression` and `explain()`": lambda: torchfair.evaluate_regression(preds, target, groups).explain(),
        "`evaluate_segmentation`, a table of 6 organs, and `explain()`": lambda: torchfair.evaluate_segmentation(
            dice=dice, groups=groups
        ).explain(),
    }


def analyses(device: torch.device) -> Iterator[Reading]:
    for size in SIZES:
        each = calls(size, device)
        for name, call in each.items():
            yield Reading(f"{size:,} samples: {name}", lambda: 1000 * side_by_side(call, least=3)[0][0], "ms")
    work = f"`evaluate` and `contrasts()` over `evaluate`, {SIZES[-1]:,} samples, 3 attributes"
    yield Reading(work, lambda: cost_ratio(each["and `contrasts()`"], each["`evaluate`"]), "x")
