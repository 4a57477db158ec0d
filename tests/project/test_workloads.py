"""The rules for reading input, from both sides: ordinary work is right and quiet, and each trap is right or named.

A workload is one output of a real network, in one form, on one to four ranks.
"""

import itertools
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.ndimage import zoom
from scipy.stats import mannwhitneyu
from support import take
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot
from torch.utils.data import BatchSampler, DistributedSampler

from torchfair import AUCGap, ClassificationFairness, DiceGap, DisparateImpact, EqualOpportunityDifference

STAGES = {0: "untrained", 2: "barely trained", 20: "trained"}  # by the number of steps


def on_ranks(ranks, make, data, read, batch_size=64):
    """What `read` gives for metrics that a padding sampler fed, and all warnings. Each rank syncs on its own thread."""
    sent, barrier = [None] * ranks, threading.Barrier(ranks, timeout=60)

    def fed(rank):
        def gather(tensor, group):
            sent[rank] = tensor
            barrier.wait()
            return sent

        metric = make(dist_sync_fn=gather, distributed_available_fn=lambda: ranks > 1)
        sampler = DistributedSampler(range(len(data[0])), ranks, rank)
        for rows in BatchSampler(sampler, batch_size, False):
            metric.update(*(take(column, torch.tensor(rows)) for column in data))
        return metric

    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(ranks) as threads:
        warnings.simplefilter("always")
        first, *_ = threads.map(read, list(map(fed, range(ranks))))
    return first, " ".join(str(warning.message) for warning in caught)


def by_group(metric):
    metric.compute()
    return np.array([value.tolist() for value in metric.by_group().values()])


def outputs(network, inputs, loss):
    optimizer = torch.optim.Adam(network.parameters(), 0.1)
    for step in range(max(STAGES) + 1):
        if step in STAGES:
            yield STAGES[step], network.eval()(inputs).detach()
        optimizer.zero_grad()
        loss(network.train()(inputs)).backward()
        optimizer.step()


def stated_reading(values, masks=False):
    """The table in the docs."""
    low, high = values.float().aminmax()
    if (low >= -0.05 and high <= 1.05) or (masks and low >= -0.8 and 0.8 <= high <= 1.8):
        return "probability"
    return "logit" if ((values < -0.05) & (values != values.round())).any() else "unclear"


def as_probabilities(scores, reading, exclusive):
    if reading == "probability":
        return scores.double()
    return scores.double().softmax(1) if exclusive else scores.double().sigmoid()


# Classifiers

N = 360  # of which a workload takes all, or 359, so that a sampler pads
GROUP = torch.arange(N) % 2
CLASSIFIERS = {
    "one logit": (1, {}),
    "two logits": (2, {}),
    "classes": (3, {"num_classes": 3}),
    "labels": (3, {"num_labels": 3}),
}


@cache
def classifier(kind, prevalence, seed):
    """Each stage's logits, the target, and the positives of each column."""
    torch.manual_seed(seed)
    width, _ = CLASSIFIERS[kind]
    positive = torch.stack([torch.randperm(N // 2).repeat_interleave(2) for _ in range(3)], 1) < prevalence * N / 2
    if kind == "labels":
        target, signal = positive.long(), positive
    elif kind == "classes":
        target = torch.where(positive[:, 0], 1 + torch.arange(N) // 2 % 2, 0)
        signal = positive = one_hot(target).bool()
    else:
        target, signal, positive = positive[:, 0].long(), positive[:, :1], positive[:, :1]

    def loss(logits):
        if kind in ("two logits", "classes"):
            return cross_entropy(logits, target)
        return binary_cross_entropy_with_logits(logits, positive.float())

    features = torch.randn(N, 3) + signal * (1 + GROUP[:, None] / 2)
    norm = [nn.Identity(), nn.BatchNorm1d(8), nn.LayerNorm(8)][seed % 3]
    network = nn.Sequential(nn.Linear(3, 8), norm, nn.ReLU(), nn.Linear(8, width))
    return dict(outputs(network, features, loss)), target, positive


def each_group(statistic, scores, positive):
    """(groups, columns)"""
    members = [GROUP[: len(scores)] == code for code in range(2)]
    columns = list(zip(scores.T, positive.T, strict=True))
    return np.array([[statistic(score[rows], label[rows]) for score, label in columns] for rows in members])


def auc(score, label):
    return mannwhitneyu(score[label], score[~label], method="asymptotic").statistic / int(label.sum() * (~label).sum())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("prevalence", [0.05, 0.4, 0.95])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_classifiers(kind, prevalence, seed):
    stages, target, positive = classifier(kind, prevalence, seed)
    exclusive, random = kind in ("two logits", "classes"), np.random.default_rng([seed, int(100 * prevalence)])
    for (stage, logits), form in itertools.product(stages.items(), ["logits", "probabilities", "bfloat16", "declared"]):
        ranks, options = int(random.integers(1, 5)), CLASSIFIERS[kind][1]
        # Where scores are coarse or tied, a repeat could be chance, and stays.
        n = N - int(random.integers(2)) if form != "bfloat16" and len(logits.unique(dim=0)) == N else N
        preds = {"probabilities": as_probabilities(logits, "logit", exclusive).float(), "bfloat16": logits.bfloat16()}
        preds = preds.get(form, logits)[:n]
        reading = stated_reading(preds)
        if form == "declared":
            reading, options = "logit", options | {"score_type": "logit"}
        scores = as_probabilities(preds, reading, exclusive)[:, -positive.shape[1] :]
        data, truth, workload = (preds, target[:n], GROUP[:n]), positive[:n], (stage, form, ranks, n)

        threshold = round(scores.median().item(), 3) + 1e-4
        rate = options | {"threshold": min(threshold, 0.999), "num_groups": 2 if random.random() < 0.5 else None}
        found, said = on_ranks(ranks, lambda o=rate, **sync: EqualOpportunityDifference(**o, **sync), data, by_group)
        if reading == "unclear":
            assert np.isnan(found).all() and "score_type" in said, workload
            continue
        decisions = (scores > rate["threshold"]).double()
        recall = each_group(lambda decided, label: decided[label].mean(), decisions, truth)
        assert found.reshape(recall.shape) == pytest.approx(recall, abs=1e-6), workload
        is_constant = (decisions.amin(0) == decisions.amax(0)).any()
        assert "same decision" in said if is_constant else not said, workload

        found, said = on_ranks(ranks, lambda o=options, **sync: AUCGap(**o, **sync), data, by_group)
        ranked = scores if exclusive else preds.double()
        # Scores are kept in float32, where a softmax can round two of them to a tie.
        assert found.reshape(recall.shape) == pytest.approx(each_group(auc, ranked, truth), abs=1e-3), workload
        assert not said, workload


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_report_says_only_how_it_read_its_input(kind, ranks):
    stages, target, _ = classifier(kind, 0.4, 0)
    data = stages["trained"][:-1], target[:-1], GROUP[:-1]
    options = CLASSIFIERS[kind][1]
    report, said = on_ranks(ranks, lambda **sync: ClassificationFairness(**options, **sync), data, lambda m: m.report())
    assert (report.overall["n"], report.metadata["score_type"], said) == (N - 1, "logit", "")
    assert [each["text"] for each in report.to_dict()["messages"] if each["level"] == "warning"] == []


# Masks

VOLUMES = 8
SEGMENTERS = {"one mask": (1, {}), "classes": (3, {}), "regions": (2, {"multilabel": True})}


@cache
def segmenter(kind, dims, width, seed):
    """Each stage's logits for noisy images of two nested balls, the target, and the mask of each class."""
    torch.manual_seed(seed)
    grid = torch.stack(torch.meshgrid(*[torch.linspace(0, 1, 24 // (dims - 1))] * dims, indexing="ij"))
    distance = (grid - (0.4 + 0.2 * torch.rand(VOLUMES, dims, *[1] * dims))).norm(dim=1, keepdim=True)
    balls = torch.cat([distance < width / 2, distance < width / 3], 1)
    channels, labels = SEGMENTERS[kind][0], balls.sum(1)
    target = masks = balls[:, :channels]
    if kind == "classes":
        target, masks = labels, torch.stack([labels == 1, labels == 2], 1)

    def loss(logits):
        if kind == "classes":
            return cross_entropy(logits, labels)
        return binary_cross_entropy_with_logits(logits, masks.float())

    convolution, norm = {2: (nn.Conv2d, nn.BatchNorm2d), 3: (nn.Conv3d, nn.BatchNorm3d)}[dims]
    network = nn.Sequential(convolution(1, 4, 3, padding=1), norm(4), nn.ReLU(), convolution(4, channels, 1))
    return dict(outputs(network, labels[:, None] + 0.5 * torch.randn(distance.shape), loss)), target, masks


def group_dice(predicted, masks):
    """Of (B, K, *spatial) booleans."""
    predicted, masks = predicted.flatten(2), masks.flatten(2)
    dice = (2 * (predicted & masks).sum(2) / (predicted.sum(2) + masks.sum(2))).nanmean(1)
    return [dice[code::2].mean().item() for code in range(2)]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("width", [0.3, 0.8])
@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("kind", SEGMENTERS)
def test_segmenters(kind, dims, width, seed):
    stages, target, masks = segmenter(kind, dims, width, seed)
    exclusive, random = kind == "classes", np.random.default_rng([seed, dims, int(10 * width)])
    for (stage, logits), form in itertools.product(stages.items(), ["logits", "probabilities", "float16"]):
        ranks, options = int(random.choice([1, 2, 4])), SEGMENTERS[kind][1]
        preds = {"probabilities": as_probabilities(logits, "logit", exclusive).float(), "float16": logits.half()}
        preds = preds.get(form, logits)
        data, workload = (preds, target, GROUP[:VOLUMES]), (stage, form, ranks)
        found, said = on_ranks(ranks, lambda o=options, **sync: DiceGap(**o, **sync), data, by_group, batch_size=3)

        reading = stated_reading(preds, masks=True)
        if reading == "unclear" and not exclusive:
            assert np.isnan(found).all() and "score_type" in said, workload
            continue
        predicted = as_probabilities(preds, reading, False) >= 0.5
        if exclusive:
            predicted = torch.stack([preds.argmax(1) == label for label in (1, 2)], 1)
        assert found == pytest.approx(group_dice(predicted, masks), abs=1e-6), workload
        assert not said if predicted.any() else "empty" in said, workload


# Traps


def outcome(metric, *data):
    """The groups' values, and all that was said on the way."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            metric.update(*data)
            return by_group(metric), " ".join(str(warning.message) for warning in caught)
        except (ValueError, TypeError) as error:
            return np.nan, str(error)


def with_first(values, first):
    values = values.clone()
    values.view(-1)[0] = first
    return values


def classifier_traps():
    """Each is (options, preds, target), and the keyword that its message must name; or None if it must be right."""
    stages, y, _ = classifier("one logit", 0.4, 0)
    p = stages["trained"][:, 0].sigmoid()
    words, frame = np.where(y, "mel", "benign"), pd.DataFrame({"mel": p, "benign": 1 - p})
    traps = {
        "a -1 among probabilities": ({}, with_first(p, -1), y, "score_type"),
        "percentages": ({}, 100 * p, y, "score_type"),
        "a matrix of percentages": ({}, 100 * torch.stack([1 - p, p], 1), y, "score_type"),
        "deciles beside pos_label": ({"pos_label": 2}, (10 * p).ceil(), y + 1, "score_type"),
        "points beside pos_label": ({"pos_label": 2}, (3 * p).round(), y + 1, "score_type"),
        "swapped arguments": ({}, y, p, "swapped"),
        "a third class": ({}, p, with_first(y, 2), "pos_label"),
        "a -1 among labels": ({"pos_label": 1}, p, with_first(y, -1), "ignore_index"),
        "labels -1 and -2": ({"pos_label": -1}, p, y - 2, None),
        "classes -1 and -2": ({"pos_label": -1}, (p > 0.5).long() - 2, y - 2, None),
        "YES and NO": ({"num_labels": 1}, p, np.where(y, "YES", "NO"), None),
        "the positive column first": ({"pos_label": "mel"}, frame, words, None),
        "columns with a prefix": ({"pos_label": "mel"}, frame.set_axis(["pMel", "pBenign"], axis=1), words, None),
        "columns of other names": (
            {"pos_label": "mel"},
            frame.set_axis(["ill", "well"], axis=1),
            words,
            "score_column",
        ),
        "a target that names its column": ({}, frame, pd.Series(y, name="mel"), None),
        "one-hot columns in another order": ({"score_column": 0}, frame, pd.get_dummies(words), None),
        **{
            f"the columns {names}": ({}, frame.set_axis(names, axis=1), y, None)
            for names in ([1, 0], ["p_1", "p_0"], ["yes", "no"], [True, False])
        },
    }
    return traps, each_group(lambda score, label: (score[label] > 0.5).double().mean(), p[:, None], y[:, None] == 1)


@pytest.mark.parametrize("declared", [{}, {"num_groups": 2}], ids=["rows", "counts"])
def test_a_classifier_s_traps(declared):
    traps, recall = classifier_traps()
    for trap, (options, preds, target, keyword) in traps.items():
        found, said = outcome(EqualOpportunityDifference(threshold=0.5, **options, **declared), preds, target, GROUP)
        if keyword is None:
            assert not said and found.ravel() == pytest.approx(recall.ravel()), trap
        else:
            assert np.isnan(found).all() and keyword in said, trap


def test_traps_of_masks():
    stages, target, masks = segmenter("one mask", 2, 0.8, 0)
    p, labels = stages["trained"].sigmoid(), segmenter("classes", 2, 0.8, 0)[1]
    traps = {
        "a -1 among probabilities": ({}, with_first(p, -1), target, "score_type"),
        "percentages": ({}, 100 * p, target, "score_type"),
        "merged classes": ({}, labels, labels, "num_classes"),
        "black on white": ({}, 255 * ~target, 255 * ~target, "label=0"),
        "regions with no keyword": ({}, target.expand(-1, 6, -1, -1), target.expand(-1, 6, -1, -1), "multilabel"),
        "a label in no region": ({"regions": {"whole": [1, 4]}}, labels, labels, "class_names"),
    }
    for trap, (options, preds, truth, keyword) in traps.items():
        found, said = outcome(DiceGap(**options), preds, truth, GROUP[:VOLUMES])
        assert np.isnan(found).all() and keyword in said, trap

    stages, _, masks = segmenter("one mask", 3, 0.8, 0)
    resampled = torch.from_numpy(np.array([zoom(mask, 1.5) for mask in (stages["trained"][:, 0] > 0).float()]))[:, None]
    truth = torch.nn.functional.interpolate(masks.float(), scale_factor=1.5) > 0
    found, said = outcome(DiceGap(), resampled, truth, GROUP[:VOLUMES])
    assert resampled.min() < -0.05 and not said and found == pytest.approx(group_dice(resampled >= 0.5, truth))


@pytest.mark.parametrize("sites", [[f"site {code}" for code in range(120)], [f"{code:03}" for code in range(21)]])
def test_many_sites_are_groups(sites):
    p = classifier("one logit", 0.4, 0)[0]["trained"].repeat(3, 1)[:1000]
    groups = [sites[row % len(sites)] for row in range(1000)]
    found, said = outcome(DisparateImpact(), p, None, {"site": groups})
    expected = pd.Series(p[:, 0] > 0).groupby(groups).mean()
    assert not said and sorted(found) == pytest.approx(sorted(expected))
