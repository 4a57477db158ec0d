"""Several labels or classes at once, and binned scores."""

import math

import numpy as np
import pytest
import torch
from sklearn.metrics import recall_score, roc_auc_score
from support import feed, scored

import torchfair
from torchfair import AUCGap, EqualOpportunityDifference, FairnessWarning
from torchfair import functional as F

GENERATOR = torch.Generator().manual_seed(0)
GROUP = torch.arange(300) % 3
CLASSES = torch.randint(4, (300,), generator=GENERATOR)
LABELS = torch.randint(-1, 2, (300, 4), generator=GENERATOR)  # -1 is missing
LOGITS = torch.randn(300, 4, generator=GENERATOR) + torch.nn.functional.one_hot(CLASSES) + LABELS * GROUP[:, None] / 2
NAMES = ["effusion", "mass", "nodule", "oedema"]
THRESHOLDS = [0.2, 0.3, 0.4, 0.5]
rows_and_counts = pytest.mark.parametrize("declared", [{}, {"num_groups": 3}], ids=["rows", "counts"])


def gaps(score, probabilities, labels):
    known = [[(labels[:, k] >= 0) & (g == GROUP) for g in range(3)] for k in range(4)]
    return np.ptp([[score(labels[rows, k], probabilities[rows, k], k) for rows in known[k]] for k in range(4)], axis=1)


def auc(target, preds, _):
    return roc_auc_score(target, preds)


def tpr(target, preds, k):
    return recall_score(target, preds > THRESHOLDS[k])


PROBLEMS = {
    "labels": (LOGITS, LABELS, {"num_labels": 4, "ignore_index": -1}, LOGITS.sigmoid(), LABELS),
    "classes": (LOGITS, CLASSES, {"num_classes": 4}, LOGITS.double().softmax(1), torch.nn.functional.one_hot(CLASSES)),
    "class probabilities": (
        LOGITS.softmax(1),
        [NAMES[k].title() for k in CLASSES],
        {"num_classes": 4, "class_names": NAMES},
        LOGITS.softmax(1),
        torch.nn.functional.one_hot(CLASSES),
    ),
}


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize(("average", "reduce"), [("macro", np.mean), ("worst", np.max), (None, np.array)])
@rows_and_counts
def test_against_scikit_learn(problem, average, reduce, declared):
    preds, target, options, probabilities, labels = PROBLEMS[problem]
    value = F.auc_gap(preds, target, GROUP, average=average, **options)
    assert value.numpy() == pytest.approx(reduce(gaps(auc, probabilities, labels)), abs=1e-6)
    metric = EqualOpportunityDifference(average=average, threshold=THRESHOLDS, **options, **declared)
    value = feed(metric, preds, target, GROUP).compute()
    assert value.numpy() == pytest.approx(reduce(gaps(tpr, probabilities, labels)), abs=1e-6)
    assert metric.by_group()["0"].shape == (4,)


def test_predicted_classes():
    predicted = LOGITS.argmax(1)
    recalls = [recall_score(CLASSES[g == GROUP], predicted[g == GROUP], average=None) for g in range(3)]
    value = F.equal_opportunity_difference(predicted, CLASSES, GROUP, num_classes=4, average=None)
    assert value.numpy() == pytest.approx(np.ptp(recalls, axis=0), abs=1e-6)


def test_opposite_gaps_never_cancel():
    data = {"preds": [[1, 0], [1, 1], [0, 1], [1, 1]], "groups": [0, 0, 1, 1], "num_labels": 2, "privileged": 0}
    assert F.statistical_parity_difference(**data, average=None).tolist() == [-0.5, 0.5]
    assert F.statistical_parity_difference(**data) == 0.5
    assert F.disparate_impact(**data, average=None).tolist() == [0.5, 2]
    assert F.disparate_impact(**data) == F.disparate_impact(**data, average="worst") == 0.5


def test_a_label_that_is_undefined_is_named():
    labels = torch.cat([LABELS[:, :3].clamp(min=0), torch.zeros(300, 1)], 1)
    metric = feed(AUCGap(num_labels=4, class_names=NAMES), LOGITS, labels, GROUP)
    with pytest.warns(FairnessWarning, match="No AUC gap for class 'oedema'"):
        assert metric.compute() == F.auc_gap(LOGITS[:, :3], labels[:, :3], GROUP, num_labels=3)


@rows_and_counts
def test_a_wrong_label_is_counted_once(declared):
    target = CLASSES.clone()
    target[:2] = 4
    with pytest.raises(ValueError, match="not 0 to 3 for 2 samples .found 4"):
        feed(EqualOpportunityDifference(num_classes=4, threshold=0.5, **declared), LOGITS, target, GROUP).compute()


def test_report_tables():
    options = {"num_labels": 4, "class_names": NAMES, "ignore_index": -1}
    report = torchfair.evaluate(LOGITS, LABELS, {"g": GROUP}, **options)
    expected = gaps(auc, LOGITS, LABELS)
    assert report.class_summary.loc["g", "auc_gap"].tolist() == pytest.approx(expected)
    assert report.summary.loc["g", ["n", "auc_gap"]].tolist() == pytest.approx([300, expected.mean()])
    assert report.by_class.loc[("g", "1", "mass"), "n"] == ((GROUP == 1) & (LABELS[:, 1] >= 0)).sum()
    assert report.by_group.loc[("g", "1"), "auc"] == pytest.approx(report.by_class.loc[("g", "1"), "auc"].mean())
    assert report.metadata["threshold"] == F.best_f1_threshold(LOGITS, LABELS, **options).tolist()
    assert report.class_summary.loc["g"].index.tolist() == NAMES
    assert report.class_intervals().loc[("g", "mass", "auc_gap"), "value"] == pytest.approx(expected[1])

    separate = torchfair.ClassificationFairness(average=None, **options)
    keys = list(separate(LOGITS, LABELS, {"g": GROUP}))
    assert separate.compute()["g/mass/auc_gap"] == pytest.approx(expected[1], abs=1e-6)
    assert separate.report().summary.equals(report.class_summary)
    spoiled = separate(LOGITS * math.nan, LABELS, {"g": GROUP})
    assert list(spoiled) == keys


@pytest.mark.parametrize(
    "transform",
    [
        lambda p: p,
        torch.logit,
        lambda p: p**12,
        lambda p: (torch.logit(p).double() + 19).sigmoid(),
        lambda p: 1 - (1 - p.double()) ** 6,
        lambda p: 20 * torch.logit(p),
    ],
)
def test_binned_auc_is_within_a_thousandth(transform):
    preds, target, group = scored(5000)
    preds = transform(preds)
    binned = feed(AUCGap(num_groups=3, score_bins=4096), preds, target, group, batch_size=1000).by_group()
    exact = [roc_auc_score(target[group == g], preds[group == g]) for g in range(3)]
    assert list(binned.values()) == pytest.approx(exact, abs=1e-3)


def test_a_binned_report_is_close_to_the_exact_one_and_its_cut_can_be_passed_back():
    data = scored(5000)
    exact, binned = (torchfair.evaluate(*data, num_groups=3, score_bins=bins) for bins in (None, 4096))
    columns = ["auc", "bce", "ece", "f1"]
    assert binned.by_group[columns].to_numpy() == pytest.approx(exact.by_group[columns].to_numpy(), abs=3e-3)
    assert torchfair.evaluate(*data, threshold=binned.metadata["threshold"]).overall["tp"] == binned.overall["tp"]


def test_score_bins_with_ids_keeps_exact_rows():
    data = scored()
    assert F.auc_gap(*data, num_groups=3, score_bins=4, sample_ids=torch.arange(400)) == F.auc_gap(*data)


def test_score_bins_needs_declared_groups():
    with pytest.raises(ValueError, match="num_groups"):
        AUCGap(score_bins=64).update(*scored())


def test_scores_that_span_few_bins_are_pointed_out():
    preds, target, group = scored(500)
    with pytest.warns(FairnessWarning, match="few of the score_bins"):
        F.auc_gap(0.5 + preds / 1000, target, group, num_groups=3, score_bins=4096)
