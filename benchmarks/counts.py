"""What each job costs on the stand-in accelerator, beside a peer. tests/devices holds the same rows to their limits."""

import gc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any

import torch
from torchmetrics.classification import BinaryAUROC, BinaryFairness

import torchfair
from benchmarks.data import MASK_FORMS, attributes, batches, masks, scored
from benchmarks.segmentation import with_monai
from tests.devices import standin
from torchfair import functional as F

GROUPS = 8

# A job puts its inputs on the device and returns the call that is counted.
Job = Callable[[torch.device], Callable[[], Any]]


@dataclass
class Count:
    """A cost of ours, which should stay at or below `most`. A measure gives a number and the lines that cause it."""

    work: str
    ours: Callable[[], tuple[float, str]]
    most: float
    peer: str = ""
    theirs: Callable[[], tuple[float, str]] | None = None


def cost(kind: str, job: Job) -> tuple[float, str]:
    call = job(standin.install())
    with standin.record() as calls:
        call()
    return getattr(calls, kind), calls.by_site(kind)


def traffic(form: str, job: Job) -> tuple[float, str]:
    moved, sites = cost("bytes_moved", job)
    preds, target, _ = masks(form, "cpu")
    return moved / (preds.nbytes + target.nbytes), sites


def our_dice(form: str, device: torch.device) -> Callable[[], Any]:
    preds, target, classes = masks(form, device)
    group = torch.zeros(1, dtype=torch.int64, device=device)
    return partial(torchfair.DiceGap(num_classes=classes).update, preds, target, group)


def monai_dice(form: str, device: torch.device) -> Callable[[], Any]:
    return with_monai(*masks(form, device))


def list_of_masks(device: torch.device) -> Callable[[], Any]:
    preds, target = (list(side) for side in (torch.rand(2, 32, 64, 64) < 0.3).to(device))
    return partial(torchfair.DiceGap().update, preds, target, torch.arange(32, device=device) % 2)


def dice() -> Iterator[Count]:
    most_traffic = {"bool": 4, "probabilities": 9, "one-hot": 3.3, "uint8 labels": 13, "float16 logits": 6}
    for form, name in MASK_FORMS.items():
        ours, theirs = partial(our_dice, form), partial(monai_dice, form)
        if form in most_traffic:
            work, most = f"Dice, bytes moved over the input's: {name}", most_traffic[form]
            yield Count(work, partial(traffic, form, ours), most, "MONAI", partial(traffic, form, theirs))
        work = f"Dice, launches: {name}"
        yield Count(work, partial(cost, "launches", ours), 27, "MONAI", partial(cost, "launches", theirs))
    yield Count("Dice, launches: a list of 32 masks of one shape", partial(cost, "launches", list_of_masks), 27)


def step(make: Callable[[], Any], device: torch.device) -> Callable[[], Any]:
    return partial(make().to(device), *scored(256, GROUPS, device))


def auroc_step(device: torch.device) -> Callable[[], Any]:
    return partial(BinaryAUROC(validate_args=False).to(device), *scored(256, GROUPS, device)[:2])


def dice_step(device: torch.device) -> Callable[[], Any]:
    preds, target = (torch.rand(2, 8, 32, 32) < 0.3).to(device)
    return partial(torchfair.DiceGap(), preds, target, torch.arange(8, device=device) % 2)


def forward() -> Iterator[Count]:
    waits = partial(partial, cost, "waits")
    ours = partial(step, partial(torchfair.DisparateImpact, num_groups=GROUPS))
    theirs = partial(step, partial(BinaryFairness, GROUPS, task="equal_opportunity", validate_args=False))
    yield Count("Waits in `DisparateImpact.forward`", waits(ours), 4, "torchmetrics `BinaryFairness`", waits(theirs))
    ours = partial(step, torchfair.AUCGap)
    yield Count("Waits in `AUCGap.forward`", waits(ours), 4, "torchmetrics `BinaryAUROC`", waits(auroc_step))
    yield Count("Waits in `DiceGap.forward`", waits(dice_step), 4)


def filled_metric(labels: int | None, device: torch.device, n: int = 2048) -> torchfair.ClassificationFairness:
    preds, target, _ = scored(n * (labels or 1), GROUPS, device)
    groups = {name: codes.to(device) for name, codes in attributes(n).items()}
    metric = torchfair.ClassificationFairness(num_labels=labels, intersectional=True)
    columns = preds.view(n, -1).squeeze(1), target.view(n, -1).squeeze(1), *groups.values()
    for scores, truth, *codes in batches(columns, 256):
        metric.update(scores, truth, dict(zip(groups, codes, strict=True)))
    return metric


def whole_report(labels: int | None, device: torch.device) -> Callable[[], Any]:
    metric = filled_metric(labels, device)
    return lambda: metric.report().to_json()


def held_by_report(labels: int | None) -> tuple[float, str]:
    device = standin.install()
    gc.collect()
    before = standin.bytes_held()
    metric = filled_metric(labels, device)
    report = metric.report()
    metric.reset()
    gc.collect()
    return standin.bytes_held() - before, f"held by a {type(report).__name__} after its metric's reset"


def binned_auc(device: torch.device) -> Callable[[], Any]:
    return partial(F.auc_gap, *scored(2048, GROUPS, device), num_groups=GROUPS, score_bins=4096)


def results() -> Iterator[Count]:
    for labels, name in ((None, "one label"), (14, "14 labels")):
        yield Count(f"Waits in a report, {name}", partial(cost, "waits", partial(whole_report, labels)), 12)
        yield Count(f"Bytes of device memory that a report holds, {name}", partial(held_by_report, labels), 0)
    yield Count("Launches in `auc_gap(score_bins=4096)`", partial(cost, "launches", binned_auc), 60)


def updates_with_strings(device: torch.device) -> Callable[[], Any]:
    preds, target, site = scored(64, GROUPS, device)
    columns = {"site": site, "sex": ["F", "M"] * 32, "age": 20.0 + site}
    orders = [dict(order) for order in permutations(columns.items())]
    metrics = [torchfair.ClassificationFairness() for _ in orders]

    def call() -> None:
        for metric, groups in zip(metrics, orders, strict=True):
            metric.update(preds, target, groups)
            metric.update(groups=groups, target=target, preds=preds)

    return call


def all_counts() -> list[Count]:
    strings = partial(cost, "waits", updates_with_strings)
    updates = Count("Waits in `update`, with strings beside tensors in every order", strings, 0)
    return [*dice(), *forward(), *results(), updates]
