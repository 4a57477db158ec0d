"""Several labels or classes, binned scores, weights, custom metrics and mask files against their peers."""

import tempfile
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import torch
from torchmetrics.classification import BinaryAUROC, BinaryCohenKappa, MulticlassAUROC, MultilabelAUROC

import torchfair
from benchmarks.classification import GROUPS, epoch, gap_of_each_group
from benchmarks.data import batches, organs, scored
from benchmarks.harness import Race
from torchfair import functional as F


def streams(device: torch.device) -> Iterator[Race]:
    preds, target, group = data = scored(100_000, GROUPS, device)
    stream = batches(data, 256)
    wide = batches((*(torch.stack([column.roll(k) for k in range(14)], 1) for column in (preds, target)), group), 256)
    classes = torch.randint(10, target.shape, device=device)
    logits = torch.randn(len(classes), 10, device=device) + torch.nn.functional.one_hot(classes)
    for work, ours, peer, make, batch_stream, tolerance in (
        (
            "`AUCGap(num_labels=14)`",
            lambda: torchfair.AUCGap(num_labels=14, average=None),
            "`MultilabelAUROC`",
            lambda: MultilabelAUROC(14, average=None, validate_args=False),
            wide,
            1e-5,
        ),
        (
            "`AUCGap(num_classes=10)`",
            lambda: torchfair.AUCGap(num_classes=10, average=None),
            "`MulticlassAUROC`",
            lambda: MulticlassAUROC(10, average=None, validate_args=False),
            batches((logits, classes, group), 256),
            1e-5,
        ),
        (
            "`AUCGap(score_bins=4096)`",
            lambda: torchfair.AUCGap(num_groups=GROUPS, score_bins=4096),
            "`BinaryAUROC(thresholds=4096)`",
            lambda: BinaryAUROC(thresholds=4096, validate_args=False),
            stream,
            1e-3,
        ),
        (
            "`PerGroup(BinaryCohenKappa())`",
            lambda: torchfair.PerGroup(BinaryCohenKappa(validate_args=False), "gap"),
            "`BinaryCohenKappa`",
            lambda: BinaryCohenKappa(validate_args=False),
            stream,
            1e-5,
        ),
    ):
        yield Race(
            f"{work} epoch, 100,000 samples, batch 256",
            lambda: epoch(ours(), batch_stream),
            f"torchmetrics {peer} a group",
            lambda: gap_of_each_group(lambda: make().to(device), batch_stream),
            tolerance=tolerance,
        )


def saved(device: torch.device) -> Iterator[Race]:
    data = scored(100_000, GROUPS, device)
    preds, target, group = (column.cpu().numpy() for column in data)
    weight, error = np.random.default_rng(0).random(len(preds)), np.abs(preds - target)
    if find_spec("fairlearn"):
        from fairlearn.metrics import MetricFrame, equalized_odds_difference

        yield Race(
            "`equalized_odds_difference` with weights, 100,000 samples",
            lambda: F.equalized_odds_difference(*data, threshold=0.5, sample_weight=weight),
            "fairlearn",
            lambda: equalized_odds_difference(target, preds > 0.5, sensitive_features=group, sample_weight=weight),
        )
        yield Race(
            "`ScoreGap`, 100,000 samples",
            lambda: torchfair.ScoreGap()(error, data[2]),
            "fairlearn",
            lambda: MetricFrame(
                metrics=lambda _, e: e.mean(), y_true=target, y_pred=error, sensitive_features=group
            ).difference(),
        )
    if find_spec("fairmedfm") and find_spec("nibabel"):
        import fairmedfm
        import nibabel

        with tempfile.TemporaryDirectory() as folder:
            files = [[f"{folder}/{side}{case}.nii.gz" for case in range(8)] for side in ("preds", "target")]
            for paths, masks in zip(files, organs((128, 128, 128), 2, "cpu", 8), strict=True):
                for path, mask in zip(paths, masks[:, 0].numpy().astype(np.uint8), strict=True):
                    nibabel.save(nibabel.Nifti1Image(mask, np.eye(4)), path)
            sex = ["F", "M"] * 4
            yield Race(
                "`evaluate_segmentation`, 8 pairs of 128³ NIfTI files",
                lambda: torchfair.evaluate_segmentation(*files, sex).summary["dice_gap"],
                "fairmedfm",
                lambda: fairmedfm.evaluate_segmentation(sex, pred_masks=files[0], true_masks=files[1]).summary[
                    "delta_dice"
                ],
            )
