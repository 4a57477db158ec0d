"""With several classes, accuracy is that of the top class."""

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from support import feed, state_bytes

from torchfair import AccuracyGap, Disparity, FairnessWarning, WorstGroupAccuracy, evaluate
from torchfair import functional as F

GENERATOR = torch.Generator().manual_seed(0)
GROUP = torch.arange(600) % 3
CLASSES = torch.multinomial(torch.tensor([5.0, 3, 1, 1]), 600, True, generator=GENERATOR)
LOGITS = torch.randn(600, 4, generator=GENERATOR) + torch.nn.functional.one_hot(CLASSES) * GROUP[:, None]
WEIGHT = torch.rand(600, generator=GENERATOR)
FORMS = {"logits": LOGITS, "softmax": LOGITS.softmax(1), "classes": LOGITS.argmax(1), "unclear": LOGITS + 20}
STATES = {"rows": {}, "counts": {"num_groups": 3, "threshold": 0.5}, "bins": {"num_groups": 3, "score_bins": 16}}


def by_group(oracle, weight=None):
    weight = torch.ones(600) if weight is None else weight
    members = [code == GROUP for code in range(3)]
    return [oracle(CLASSES[rows], LOGITS.argmax(1)[rows], sample_weight=weight[rows]) for rows in members]


def ten_classes():
    """70% right for women, and all for men."""
    target, women = np.arange(2000) % 10, np.arange(2000) < 1000
    predicted = np.where(np.arange(2000) < 300, (target + 1) % 10, target)
    return np.eye(10)[predicted] * 0.8 + 0.02, target, {"sex": np.where(women, "F", "M")}


@pytest.mark.parametrize(("form", "state"), [(f, s) for f in FORMS for s in STATES if (f, s) != ("classes", "bins")])
def test_against_scikit_learn(form, state):
    options = {"num_classes": 4, "average": None, **STATES[state]}
    gap, worst, balanced = (
        feed(metric, FORMS[form], CLASSES, GROUP, batch_size=200)
        for metric in (AccuracyGap(**options), WorstGroupAccuracy(**options), Disparity("balanced_accuracy", **options))
    )
    assert gap.compute().shape == () and gap.compute() == pytest.approx(np.ptp(by_group(accuracy_score)))
    assert worst.compute() == pytest.approx(min(by_group(accuracy_score)))
    assert list(balanced.by_group().values()) == pytest.approx(by_group(balanced_accuracy_score))


def test_counts_do_not_grow():
    metric = feed(WorstGroupAccuracy(num_classes=4, **STATES["counts"]), LOGITS, CLASSES, GROUP)
    size = state_bytes(metric)
    assert state_bytes(feed(metric, LOGITS, CLASSES, GROUP)) == size


def test_a_weighted_report():
    report = evaluate(LOGITS, CLASSES, GROUP, num_classes=4, sample_weight=WEIGHT)
    assert report.by_group["accuracy"].tolist() == pytest.approx(by_group(accuracy_score, WEIGHT))
    assert report.by_group["balanced_accuracy"].tolist() == pytest.approx(by_group(balanced_accuracy_score, WEIGHT))
    own = evaluate(LOGITS, CLASSES, GROUP, num_classes=4, metrics=[Disparity("accuracy", "ratio")])
    assert own.by_group["accuracy"].tolist() == pytest.approx(by_group(accuracy_score))


def test_seventy_percent_right_is_not_ninety_four():
    preds, target, groups = ten_classes()
    assert F.accuracy_gap(preds, target, groups, num_classes=10) == pytest.approx(0.3)
    assert F.classification_statistics(preds, target, num_classes=10)["accuracy"] == pytest.approx(0.85)
    report = evaluate(preds, target, groups, num_classes=10)
    assert report.by_group["accuracy"].tolist() == pytest.approx([0.7, 1])
    assert report.summary.loc["sex", ["accuracy_gap", "worst_group_accuracy"]].tolist() == pytest.approx([0.3, 0.7])
    with pytest.raises(AssertionError, match="outside"):
        report.require({"accuracy_gap": 0.1})


def test_a_report_says_whose_decisions_its_rates_are():
    assert (
        "at its own threshold, while accuracy is of the top class"
        in evaluate(LOGITS, CLASSES, GROUP, num_classes=4).explain()
    )
    report = evaluate(LOGITS.argmax(1), CLASSES, GROUP, num_classes=4)
    assert "own threshold" not in report.explain()
    assert report.by_group["tpr"].tolist() == pytest.approx(by_group(balanced_accuracy_score))


def test_a_group_that_lacks_a_class_is_named():
    with pytest.warns(FairnessWarning, match="Some groups lack a class"):
        metric = Disparity("balanced_accuracy", "worst", num_classes=3)
        metric.update([0, 1, 2, 0, 1, 0], [0, 1, 2, 0, 1, 1], list("FFFMMM"))
        assert metric.compute() == 0.75


@pytest.mark.parametrize("weight", [None, 0.01])
def test_the_interval_of_balanced_accuracy_narrows_with_the_samples(weight):
    sizes, recalls = np.array([1000, 400, 100]), np.array([0.9, 0.7, 0.5])
    target = np.repeat([0, 1, 2], sizes)
    right = np.concatenate([np.arange(size) < size * recall for size, recall in zip(sizes, recalls, strict=True)])
    weights = weight and np.full(1500, weight)
    preds = np.where(right, target, (target + 1) % 3)
    report = evaluate(preds, target, {"site": ["a"] * 1500}, num_classes=3, sample_weight=weights)
    row = report.group_intervals().loc["site", "a", "All", "balanced_accuracy"]
    margin = 1.96 * np.sqrt((recalls * (1 - recalls) / sizes).sum()) / 3
    assert (row["low"], row["high"]) == pytest.approx((0.7 - margin, 0.7 + margin), abs=0.005)


def test_the_interval_of_balanced_accuracy_covers():
    random, recalls, covered = np.random.default_rng(0), np.array([0.9, 0.7, 0.5]), 0
    for _ in range(100):
        target = random.choice(3, 300, p=[0.7, 0.2, 0.1])
        right = random.random(300) < recalls[target] - 0.2 * (np.arange(300) % 2)
        metric = Disparity("balanced_accuracy", num_classes=3)
        metric.update(np.where(right, target, (target + 1) % 3), target, np.arange(300) % 2)
        interval = metric.interval()
        covered += interval.low <= 0.2 <= interval.high
    assert covered >= 90


@pytest.mark.parametrize("declared", [{}, {"num_groups": 3}])
def test_net_benefit(declared):
    preds, target = LOGITS.softmax(1)[:, 0], CLASSES == 0
    gain = ((preds > 0.2) * torch.where(target, 1, -0.2 / 0.8)).double()
    expected = [gain[code == GROUP].mean().item() for code in range(3)]
    for scores in (preds, preds.logit(), preds > 0.2):
        metric = feed(Disparity("net_benefit", threshold=0.2, **declared), scores, target, GROUP)
        assert list(metric.by_group().values()) == pytest.approx(expected, abs=1e-6)
    with pytest.warns(FairnessWarning, match="no threshold that is a probability"):
        assert feed(Disparity("net_benefit", **declared), preds > 0.2, target, GROUP).compute().isnan()
