"""What a report's analyses cost, on a small and a large data set. No peer has them."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import torch

import torchfair
from benchmarks.data import attributes, scored
from benchmarks.harness import Limit, cost_ratio, side_by_side

SIZES = (2_000, 100_000)


def calls(size: int, device: torch.device) -> dict[str, Callable[[], Any]]:
    """Each makes a new report, so that nothing is cached."""
    preds, target, _ = scored(size, 8, device)
    groups, patients = pd.DataFrame(attributes(size)), torch.arange(size) // 4
    labels = [torch.stack([column.roll(k) for k in range(6)], 1) for column in (preds, target)]
    dice = labels[0].double().sqrt()

    def report(scores=preds, **options):
        return torchfair.evaluate(scores, target, groups, **options)

    return {
        "`evaluate`": report,
        "with Youden's cut": lambda: report(threshold="youden"),
        "and `contrasts()`": lambda: report().contrasts(),
        "and `contrasts()`, with `subject_ids`": lambda: report(subject_ids=patients).contrasts(),
        "and `contrasts()`, with `adjust_for`": lambda: report().contrasts(adjust_for=groups.columns[:1]),
        "and `contrasts()`, with a `baseline`": lambda: report().contrasts(baseline=report(preds.roll(1))),
        "and `calibration()`": lambda: report().calibration(),
        "and `table()`": lambda: report().table(),
        "and `explain()`": lambda: report().explain(),
        "and `explain()`, with 6 labels": lambda: torchfair.evaluate(*labels, groups, num_labels=6).explain(),
        "`evaluate_regression` and `explain()`": lambda: torchfair.evaluate_regression(preds, target, groups).explain(),
        "`evaluate_segmentation`, a table of 6 organs, and `explain()`": lambda: torchfair.evaluate_segmentation(
            dice=dice, groups=groups
        ).explain(),
    }


def analyses(device: torch.device) -> Iterator[Limit]:
    for size in SIZES:
        each = calls(size, device)
        for name, call in each.items():
            yield Limit(f"{size:,} samples: {name}", lambda: 1000 * side_by_side(call, least=3)[0][0], "ms")
    work = f"`evaluate` and `contrasts()` over `evaluate`, {SIZES[-1]:,} samples, 3 attributes"
    yield Limit(work, lambda: cost_ratio(each["and `contrasts()`"], each["`evaluate`"]), "x", 10)
