"""Dice against its peers."""

from collections.abc import Iterator
from importlib.util import find_spec

import torch
from torchmetrics.segmentation import DiceScore

import torchfair
from benchmarks.data import organs
from benchmarks.harness import Limit, Race, side_by_side
from torchfair import functional as F

VOLUME = (128, 128, 128)


def updated(preds, target, **options):
    """One `update` of a metric that exists already. Its Dice is read back after the timing."""
    metric, groups = torchfair.DiceGap(**options), torch.zeros(len(preds), dtype=torch.int64, device=preds.device)

    def run():
        metric.reset()
        metric.update(preds, target, groups)
        return lambda: metric.by_group()["0"]

    return run


def with_monai(preds, target, classes):
    from monai.metrics import DiceMetric

    metric = DiceMetric(include_background=classes is None, num_classes=classes)

    def decided():
        if preds.shape[1] > target.shape[1]:
            return preds.argmax(1, keepdim=True)
        return preds >= 0.5 if classes is None and preds.is_floating_point() else preds

    return lambda: metric(decided(), target).nanmean(1).mean()


def dice(device: torch.device) -> Iterator[Race]:
    pair = organs(VOLUME, 4, device)
    logits = torch.randn(1, 4, *VOLUME, device=device).scatter_add_(1, pair[0], torch.full_like(pair[0], 3).float())
    probabilities = 1 - logits.softmax(1)[:, :1]
    one_hot = [torch.zeros_like(logits).scatter_(1, mask, 1) for mask in pair]
    cases = [
        ("two 128³ bool masks", [mask > 0 for mask in pair], None, 5),
        ("128³ probabilities and a uint8 mask", (probabilities, (pair[1] > 0).byte()), None, None),
        ("two 128³ int64 label maps, 4 classes", pair, 4, 10),
        ("two 128³ int64 label maps, 14 classes", organs(VOLUME, 14, device), 14, 10),
        ("128³ logits, 4 classes", (logits, pair[1]), 4, 10),
        ("two 128³ one-hot float masks, 4 classes", one_hot, 4, None),
        ("two 192 x 160 x 90 int64 label maps, 30 classes", organs((192, 160, 90), 30, device), 30, None),
        ("32 pairs of 64² int64 label maps, 3 classes", organs((64, 64), 3, device, 32), 3, None),
    ]
    for name, (preds, target), classes, goal in cases:
        ours = updated(preds, target, num_classes=classes)
        if find_spec("monai"):
            yield Race(
                f"`DiceGap.update`, {name}", ours, "MONAI `DiceMetric`", with_monai(preds, target, classes), goal
            )
        if preds is pair[0]:
            theirs = DiceScore(4, include_background=False, average="macro", input_format="index").to(device)
            work = f"`DiceGap.update`, {name}"
            yield Race(work, ours, "torchmetrics `DiceScore`", lambda: theirs(preds[:, 0], target[:, 0]), 10)
        if classes is None and find_spec("fairmedfm"):
            from fairmedfm._inputs import dice_scores

            arrays = [mask[:, 0].cpu().numpy() for mask in (preds, target)]
            work = f"`dice_per_sample`, {name}"
            yield Race(work, lambda: F.dice_per_sample(preds, target), "fairmedfm", lambda: dice_scores(*arrays), goal)


def bandwidth(device: torch.device) -> Iterator[Limit]:
    preds, target = organs((256, 256, 256), 4, device)

    def copy_speed():
        destination = torch.empty_like(target)
        return 2 * target.nbytes / side_by_side(lambda: destination.copy_(target))[0][0] / 1e9

    def slowdown():
        seconds = side_by_side(updated(preds, target, num_classes=4))[0][0]
        return copy_speed() / (2 * target.nbytes / seconds / 1e9)

    yield Limit("Copy bandwidth of the device, read plus written", copy_speed, "GB/s")
    most = 2 if device.type == "cuda" else None
    yield Limit("That bandwidth over the rate at which Dice reads two 256³ int64 label maps", slowdown, "x", most)
