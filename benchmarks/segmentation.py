"""Dice against its peers."""

from collections.abc import Iterator
from importlib.util import find_spec

import torch
from torchmetrics.segmentation import DiceScore

import torchfair
from benchmarks.data import MASK_FORMS, masks, organs
from benchmarks.harness import Race, Reading, side_by_side
from torchfair import functional as F

VOLUME = (128, 128, 128)


def updated(preds, target, **options):
    """One `update` of a metric that exists already. Like the peers', it is not reset. Its Dice is read back later."""
    metric, groups = torchfair.DiceGap(**options), torch.zeros(len(preds), dtype=torch.int64, device=preds.device)

    def run():
        metric.update(preds, target, groups)
        return lambda: metric.by_group()["0"]

    return run


def with_monai(preds, target, classes):
    from monai.metrics import DiceMetric

    metric = DiceMetric(include_background=classes is None, num_classes=classes)

    def decided():
        if preds.shape[1] > target.shape[1]:
            return preds.argmax(1, keepdim=True)
        if classes is None and preds.is_floating_point():
            return preds >= 0.5
        return preds

    return lambda: metric(decided(), target).nanmean(1).mean()


def dice(device: torch.device) -> Iterator[Race]:
    for form in ("bool", "probabilities", "int64 labels", "logits", "one-hot"):
        yield from against_monai(f"128³ {MASK_FORMS[form]}", *masks(form, device))
    for name, shape, classes, count in (
        ("128³", VOLUME, 14, 1),
        ("192 x 160 x 90", (192, 160, 90), 30, 1),
        ("32 pairs of 64²", (64, 64), 3, 32),
    ):
        pair = organs(shape, classes, device, count)
        yield from against_monai(f"{name} int64 label maps, {classes} classes", *pair, classes)

    preds, truth, classes = masks("int64 labels", device)
    theirs = DiceScore(classes, include_background=False, average="macro", input_format="index").to(device)
    work, ours = f"`DiceGap.update`, 128³ {MASK_FORMS['int64 labels']}", updated(preds, truth, num_classes=classes)
    yield Race(work, ours, "torchmetrics `DiceScore`", lambda: theirs(preds[:, 0], truth[:, 0]))

    if find_spec("fairmedfm"):
        from fairmedfm._inputs import dice_scores

        for form in ("bool", "probabilities"):
            preds, truth, _ = masks(form, device)
            arrays = [mask[:, 0].cpu().numpy() for mask in (preds, truth)]
            work = f"`dice_per_sample`, 128³ {MASK_FORMS[form]}"
            yield Race(work, lambda: F.dice_per_sample(preds, truth), "fairmedfm", lambda: dice_scores(*arrays))


def against_monai(name, preds, truth, classes) -> Iterator[Race]:
    if find_spec("monai"):
        ours, theirs = updated(preds, truth, num_classes=classes), with_monai(preds, truth, classes)
        yield Race(f"`DiceGap.update`, {name}", ours, "MONAI `DiceMetric`", theirs)


def bandwidth(device: torch.device) -> Iterator[Reading]:
    preds, target = organs((256, 256, 256), 4, device)

    def copy_speed():
        destination = torch.empty_like(target)
        return 2 * target.nbytes / side_by_side(lambda: destination.copy_(target))[0][0] / 1e9

    def slowdown():
        seconds = side_by_side(updated(preds, target, num_classes=4))[0][0]
        return copy_speed() / (2 * target.nbytes / seconds / 1e9)

    yield Reading("Copy bandwidth of the device, read plus written", copy_speed, "GB/s")
    yield Reading("That bandwidth over the rate at which Dice reads two 256³ int64 label maps", slowdown, "x")
