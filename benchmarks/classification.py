"""Rates, AUC, reports and intervals against their peers."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import pandas as pd
import torch
from torchmetrics.classification import BinaryAUROC, BinaryFairness

import torchfair
from benchmarks.data import attributes, batches, scored
from benchmarks.harness import Race
from torchfair import functional as F

GROUPS = 8


def epoch(metric, stream, method="update"):
    metric.reset()
    step = getattr(metric, method)
    for batch in stream:
        step(*batch)
    return metric.compute()


def rates(device: torch.device) -> Iterator[Race]:
    for size, steps, methods in ((32, 1000, ["update"]), (256, 1000, ["update", "forward"]), (65_536, 10, ["update"])):
        stream = batches(scored(size * steps, GROUPS, device), size)
        ours = torchfair.DisparateImpact(num_groups=GROUPS)
        # Its task "demographic_parity" does the same work, but fails on a GPU. The first value of "all" is that one.
        theirs = BinaryFairness(GROUPS, task="all", validate_args=False).to(device)
        for method in methods:
            yield Race(
                f"`DisparateImpact.{method}`, batch {size:,}, 8 groups",
                lambda: epoch(ours, stream, method),
                "torchmetrics `BinaryFairness`",
                lambda: next(iter(epoch(theirs, stream, method).values())),
                calls=steps,
                # It credits the wrong group when a batch lacks one, which happens at batch size 32.
                tolerance={32: 0.05}.get(size, 1e-5),
            )
        if find_spec("fairret") and size <= 256:
            from fairret.metric import LinearFractionalParity
            from fairret.statistic import PositiveRate

            peer = LinearFractionalParity(PositiveRate(), GROUPS, lambda rates, _: rates.min() / rates.max()).to(device)
            ready = [((p > 0.5).float()[:, None], torch.nn.functional.one_hot(g, GROUPS).float()) for p, _, g in stream]
            work = f"`DisparateImpact.update`, batch {size}, 8 groups"
            yield Race(work, lambda: epoch(ours, stream), "fairret", lambda: epoch(peer, ready), calls=steps)


def gap_of_each_group(make, stream):
    metrics = [make() for _ in range(GROUPS)]
    for preds, target, group in stream:
        for code, metric in enumerate(metrics):
            rows = group == code
            metric.update(preds[rows], target[rows])
    values = torch.stack([metric.compute() for metric in metrics])
    return values.amax(0) - values.amin(0)


def auc(device: torch.device) -> Iterator[Race]:
    peers = {"torchmetrics `BinaryAUROC` a group": lambda: BinaryAUROC(validate_args=False).to(device)}
    if find_spec("torcheval"):
        from torcheval.metrics import BinaryAUROC as TorchevalAUROC

        peers["torcheval `BinaryAUROC` a group"] = lambda: TorchevalAUROC(device=device)
    epochs = [(10_000, 64), (1_000_000, 1024)]
    if device.type == "cuda":
        epochs.append((10_000_000, 65_536))
    for n, size in epochs:
        stream = batches(scored(n, GROUPS, device), size)
        for peer, make in peers.items():
            yield Race(
                f"`AUCGap` epoch, {n:,} samples, batch {size:,}",
                lambda: epoch(torchfair.AUCGap(), stream),
                peer,
                lambda: gap_of_each_group(make, stream),
            )
    for n in (2_000, 1_000_000):
        data = scored(n, GROUPS, device)
        preds, target, group = (column.cpu().numpy() for column in data)
        work = f"`auc_gap`, {n:,} samples"
        if find_spec("scors"):
            import scors

            def with_scors():
                return np.ptp([scors.roc_auc(target[rows := group == code], preds[rows]) for code in range(GROUPS)])

            yield Race(work, lambda: F.auc_gap(*data), "scors a group", with_scors)
        if find_spec("fairmedfm"):
            import fairmedfm

            def with_fairmedfm():
                return fairmedfm.auc_gap(target, preds, sensitive_features=group)

            yield Race(work, lambda: F.auc_gap(*data), "fairmedfm", with_fairmedfm)


def reports(device: torch.device) -> Iterator[Race]:
    if not find_spec("fairmedfm"):
        return
    import fairmedfm

    for n, crossed in ((2_000, False), (100_000, False), (100_000, True)):
        preds, labels, _ = scored(n, GROUPS)
        table, on_device = pd.DataFrame(attributes(n)), (preds.to(device), labels.to(device))
        ours, theirs = ["auc_gap", "bce_gap", "ece_gap"], ["auc-gap", "bce-gap", "ece-gap"]
        work = f"`evaluate`, {n:,} samples, 3 attributes"
        if crossed:
            work += " and their intersection"
        yield Race(
            work,
            lambda: torchfair.evaluate(*on_device, table, intersectional=crossed).summary[ours],
            "fairmedfm",
            lambda: fairmedfm.evaluate(labels.numpy(), preds.numpy(), table, intersectional=crossed).summary[theirs],
        )


def intervals(device: torch.device) -> Iterator[Race]:
    data = scored(20_000, GROUPS, device)
    preds, target, group = (column.cpu().numpy() for column in data)
    work = "Interval of the AUC gap, 20,000 samples, 1,000 resamples"

    def ours():
        metric = torchfair.AUCGap()
        metric.update(*data)
        return metric.interval(resamples=1000).value

    # The peers' intervals are of other kinds, so only the values at their centres are compared.
    if find_spec("rapidstats"):
        from rapidstats import Bootstrap

        def with_rapidstats():
            members = [group == code for code in range(GROUPS)]
            return np.ptp([Bootstrap(1000, seed=0).roc_auc(target[rows], preds[rows])[1] for rows in members])

        yield Race(work, ours, "rapidstats a group", with_rapidstats, tolerance=2e-3)
    if find_spec("fairlearn"):
        from fairlearn.metrics import MetricFrame
        from sklearn.metrics import roc_auc_score

        def with_fairlearn():
            bootstrap = {"n_boot": 1000, "ci_quantiles": [0.025, 0.975], "random_state": 0}
            return MetricFrame(
                metrics=roc_auc_score, y_true=target, y_pred=preds, sensitive_features=group, **bootstrap
            ).difference()

        yield Race(work, ours, "fairlearn", with_fairlearn)
