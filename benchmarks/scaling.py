"""How our own cost grows, in time and in memory."""

import logging
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from statistics import median

import lightning
import torch
from torch import nn

import torchfair
from benchmarks.classification import epoch
from benchmarks.data import attributes, batches, scored
from benchmarks.harness import Reading, cost_ratio, peak_megabytes, printed
from torchfair import functional as F


def time_ratios(device: torch.device) -> Iterator[Reading]:
    preds, target, group = data = scored(200_000, 8, device)
    names = [f"site {code}" for code in group.tolist()]
    streams = {groups: batches(scored(200_000, groups, device), 256) for groups in (8, 1000)}
    worded = [(p, t, names[256 * step : 256 * step + 256]) for step, (p, t, _) in enumerate(streams[8])]
    wide = torch.stack([preds.roll(k) for k in range(14)], 1), torch.stack([target.roll(k) for k in range(14)], 1)

    def ratio(work, function, baseline):
        return Reading(work, lambda: cost_ratio(function, baseline), "x")

    def run(metric_class, stream, method="update", **options):
        return lambda: epoch(metric_class(**options), stream, method)

    yield ratio("Strings over codes, `auc_gap`", lambda: F.auc_gap(preds, target, names), lambda: F.auc_gap(*data))
    yield ratio("Strings over codes, `AUCGap` epoch", run(torchfair.AUCGap, worded), run(torchfair.AUCGap, streams[8]))
    for metric_class in (torchfair.AUCGap, torchfair.DisparateImpact):
        many, few = (run(metric_class, streams[groups], num_groups=groups) for groups in (1000, 8))
        yield ratio(f"1,000 groups over 8, `{metric_class.__name__}` epoch", many, few)
    yield ratio(
        "14 labels over one, `auc_gap`", lambda: F.auc_gap(*wide, group, num_labels=14), lambda: F.auc_gap(*data)
    )
    large, small = (run(torchfair.AUCGap, batches(scored(n, 8, device), 1024)) for n in (10_000_000, 1_000_000))
    yield ratio("10M samples over 1M, `AUCGap` epoch", large, small)
    ones = batches(scored(100_000, 8, device), 1)
    yield ratio(
        "100,000 updates of one sample over 10,000", *(run(torchfair.AUCGap, ones[:n]) for n in (100_000, 10_000))
    )
    steps = streams[8] * 4
    yield ratio("3,000 `forward` calls over 300", *(run(torchfair.AUCGap, steps[:n], "forward") for n in (3000, 300)))


class Network(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        layers = nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 48, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1)
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(48, 1))

    def validation_step(self, batch, batch_idx):
        return {
            "preds": self.layers(batch["image"]) + batch["noise"],
            "target": batch["label"],
            "groups": batch["groups"],
        }


def callback(device: torch.device) -> Iterator[Reading]:
    """The time inside the callback's hooks, because whole runs differ from each other by more than it adds."""
    steps, image = 300, torch.randn(64, 3, 32, 32)
    stream = [
        {"image": image, "noise": torch.randn(64, 1), "label": torch.randint(2, (64,)), "groups": attributes(64)}
        for _ in range(steps)
    ]

    def validate():
        fairness, spent = (
            torchfair.FairnessCallback(torchfair.ClassificationFairness(intersectional=True), verbose=False),
            {},
        )
        for hook in ("start", "batch_start", "batch_end", "epoch_end", "end"):
            original = getattr(fairness, f"on_validation_{hook}")

            def timed(*args, original=original, hook=hook):
                start = time.perf_counter()
                original(*args)
                spent[hook] = spent.get(hook, 0) + time.perf_counter() - start

            setattr(fairness, f"on_validation_{hook}", timed)
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            logger = lightning.pytorch.loggers.CSVLogger(folder)
            trainer = lightning.Trainer(
                accelerator=device.type, devices=1, logger=logger, callbacks=[fairness], enable_progress_bar=False
            )
            start = time.perf_counter()
            trainer.validate(Network(), torch.utils.data.DataLoader(stream, None), verbose=False)
            network = time.perf_counter() - start - sum(spent.values())
        page = spent.pop("end")
        return 1000 * network / steps, 100 * sum(spent.values()) / network, page

    logging.disable(logging.INFO)  # Lightning's banners
    runs = []

    def figure(index):
        runs.extend(validate() for _ in range(3 - len(runs)))
        return median(run[index] for run in runs)

    yield Reading(f"Validating a small convolutional network, {steps} batches of 64", lambda: figure(0), "ms a batch")
    yield Reading("What the callback adds to that epoch, 3 attributes and their intersection", lambda: figure(1), "%")
    yield Reading("The callback's closing page with its intervals and plots, once a run", lambda: figure(2), "s")


def memory(device: torch.device) -> Iterator[Reading]:
    def bytes_a_sample():
        metric = torchfair.AUCGap()
        epoch(metric, batches(scored(100_000, 8, device), 100))
        return sum(tensor.nbytes for state in metric.metric_state.values() for tensor in state) / 100_000

    yield Reading("State of `AUCGap`, float32 scores", bytes_a_sample, "bytes a sample")
    # torch's own import leaves a full garbage collection due, which would fall on whatever is imported next.
    start = "import gc, time, torchmetrics; gc.collect(); t = time.time(); from torchfair import AUCGap; "
    start += "print(time.time() - t)"
    yield Reading(
        "`from torchfair import AUCGap` after `import torchmetrics`",
        lambda: 1000 * median(printed(start) for _ in range(3)),
        "ms",
    )
    if device.type != "cpu" or sys.platform != "linux":
        return
    feed = "metric = torchfair.AUCGap()\nfor batch in stream: metric.update(*batch)\n"
    for work, setup, run in (
        ("`AUCGap` epoch, 10M samples", "stream = batches(scored(10**7, 8), 1024)", feed + "metric.compute()"),
        (
            "Interval of the AUC gap, 1M samples",
            "stream = batches(scored(10**6, 8), 1024)",
            feed + "metric.interval()",
        ),
        (
            "`evaluate` and `explain()`, 10M samples, 3 attributes",
            "data = *scored(10**7, 8)[:2], attributes(10**7)",
            "torchfair.evaluate(*data).explain()",
        ),
        (
            "Dice of two 512 x 512 x 300 uint8 label maps (157 MB), 105 classes",
            "pair = torch.randint(105, (2, 1, 512, 512, 300), dtype=torch.uint8)",
            "torchfair.functional.dice_per_sample(*pair, num_classes=105)",
        ),
    ):
        yield Reading(f"Peak memory above the input: {work}", lambda: peak_megabytes(setup, run), "MB")
