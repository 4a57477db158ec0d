"""Operating points, against a search of every cut."""

from fractions import Fraction

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_curve
from support import feed, real_data, scored

import torchfair
from torchfair import evaluate
from torchfair import functional as F

RULES = [
    "youden",
    "best_f1",
    {"sensitivity": 0.9},
    {"sensitivity": 1},
    {"specificity": 0.95},
    {"specificity": 1.0},
    {"selection_rate": 0.1},
    {"selection_rate": 1},
]


def searched(rule, scores, labels, weights):
    """The decisions of the cut that the rule describes, in exact arithmetic."""
    splits = [scores >= cut for cut in np.unique(scores)] + [np.zeros(len(scores), bool)]  # from the lowest cut

    def share(marked, among):
        return Fraction(int(weights[marked & among].sum()), int(weights[among].sum()))

    if rule == "youden":
        return max(splits, key=lambda split: share(split, labels) - share(split, ~labels))
    if rule == "best_f1":
        return max(splits, key=lambda s: Fraction(int(weights[s & labels].sum()), int(weights @ (1 * s + labels))))
    ((rate, wanted),) = rule.items()
    wanted = Fraction(str(wanted))
    if rate == "sensitivity":
        return next(split for split in reversed(splits) if share(split, labels) >= wanted)
    if rate == "specificity":
        return next(split for split in splits if share(~split, ~labels) >= wanted)
    return next(split for split in splits if share(split, labels | ~labels) <= wanted)


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize("form", ["probability", "tied", "logit", "raw"])
def test_the_cut_is_the_one_that_the_rule_describes_and_can_be_passed_back(rule, form):
    for seed in range(4):
        scores, labels, group = (column.numpy() for column in scored(50, 2, seed, ties=form in ("tied", "raw")))
        scores = {"logit": 8 * scores - 4, "raw": (20 * scores).round().astype(int)}.get(form, scores)
        weights = np.random.default_rng(seed).integers(1, 4, 50) if seed % 2 else None
        options = {
            "sample_weight": weights,
            "score_type": "raw" if form == "raw" else "auto",
            "metrics": "accuracy_gap",
        }
        weights = np.ones(50, int) if weights is None else weights
        decisions = searched(rule, scores, labels == 1, weights)
        report = evaluate(scores, labels, group, threshold=rule, **options)
        again = evaluate(scores, labels, group, threshold=report.metadata["threshold"], **options)
        for each in (report, again):
            assert each.overall["tp"] == weights[decisions & (labels == 1)].sum()
            assert each.overall["fp"] == weights[decisions & (labels == 0)].sum()
        assert (report.metadata["threshold_rule"], again.metadata["threshold_rule"]) == (rule, None)
        assert "chosen on these same data" in str(report) and "chosen on" not in str(again)


def test_each_label_gets_its_own_operating_point():
    ecg = real_data("ecg.csv")
    names = ["1dAVb", "RBBB", "LBBB", "SB", "AF", "ST"]
    scores, labels = (
        ecg[[f"prob_{name}" for name in names]].to_numpy(),
        ecg[[f"y_{name}" for name in names]].to_numpy(),
    )
    report = evaluate(scores, labels, ecg.sex, num_labels=6, threshold="youden")
    for index, cut in enumerate(report.metadata["threshold"]):
        fpr, tpr, cuts = roc_curve(labels[:, index], scores[:, index])
        assert np.array_equal(scores[:, index] > cut, scores[:, index] >= cuts[np.argmax(tpr - fpr)])


def test_thresholds_with_a_label_that_had_none_are_accepted_back():
    scores, labels, group = scored(100)
    data = torch.stack([scores, scores], 1), torch.stack([labels, 0 * labels], 1), group
    cuts = evaluate(*data, num_labels=2).metadata["threshold"]
    assert cuts[1] is None
    again = evaluate(*data, num_labels=2, threshold=cuts)
    assert again.metadata["threshold"] == cuts and again.by_class["fpr"].isna().tolist() == [False, True] * 3


def test_a_lone_metric_takes_a_rule_and_only_a_selection_rate_needs_no_labels():
    scores, labels, group = scored(200)
    top = scores >= scores.sort().values[-20]
    metric = feed(
        torchfair.StatisticalParityDifference(threshold={"selection_rate": 0.1}, num_groups=3), scores, None, group
    )
    assert metric.compute() == pytest.approx(np.ptp([top[group == code].float().mean() for code in range(3)]))
    with pytest.raises(TypeError, match="target is required"):
        F.disparate_impact(scores, None, group, threshold="youden")
    with pytest.raises(ValueError, match="no label is negative"):
        F.accuracy_gap(scores, torch.ones_like(labels), group, threshold={"specificity": 0.9})


@pytest.mark.parametrize("rule", ["best", {"sensitivity": 90}, {"ppv": 0.5}, {"sensitivity": 0.9, "specificity": 0.9}])
def test_other_rules_are_refused(rule):
    with pytest.raises(ValueError, match="'youden'"):
        torchfair.AccuracyGap(threshold=rule)


@pytest.mark.parametrize("options", [{}, {"num_groups": 3, "metrics": ["accuracy_gap"]}], ids=["rows", "counts"])
def test_many_scores_on_the_threshold_are_pointed_out(options):
    scores, labels, group = scored(ties=True)
    for threshold, pointed_out in ((0.5, True), (0.52, False)):
        report = feed(torchfair.ClassificationFairness(threshold=threshold, **options), scores, labels, group).report()
        note = f"{int((scores == 0.5).sum())} of 400 scores equal the threshold"
        assert any(note in warning for warning in report.warnings) == pointed_out


def test_every_column_of_a_report_uses_one_threshold():
    scores, labels, group = scored()
    for options in ({}, {"num_groups": 3, "metrics": ["disparate_impact"]}):
        report = feed(torchfair.ClassificationFairness(**options), scores, labels, group).report()
        decisions = scores > F.best_f1_threshold(scores, labels)
        rates = [float(decisions[group == code].float().mean()) for code in range(3)]
        assert report.by_group["selection_rate"].tolist() == pytest.approx(rates)


def test_compas_observed_over_expected():
    compas = real_data("compas.csv")
    by_sex = evaluate(compas.decile_score / 10, compas.two_year_recid, compas.sex).by_group.loc["sex"]
    assert by_sex["observed_expected"].tolist() == pytest.approx([0.85567, 1.03062], abs=1e-5)
    assert by_sex["n_positive"].tolist() == compas.groupby("sex").two_year_recid.sum().tolist()
