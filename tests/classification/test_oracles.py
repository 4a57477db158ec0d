"""Classification metrics against scikit-learn, fairlearn, fairmedfm and aif360."""

import warnings

import fairlearn.metrics as fairlearn
import fairmedfm
import numpy as np
import pandas as pd
import pytest
import torch
from aif360.datasets import BinaryLabelDataset
from aif360.metrics import ClassificationMetric
from fairmedfm import metrics as fairmedfm_metrics
from sklearn import metrics as sklearn
from support import feed, scored

import torchfair
from torchfair import Disparity
from torchfair import functional as F
from torchfair._stats.samples import Grouped
from torchfair._tasks.classification.ranking import ScoredSamples
from torchfair._tasks.classification.statistics.discrimination import AUC

CASES = [(groups, seed, ties) for seed, groups in enumerate([2, 3, 7, 12]) for ties in (False, True)]
each_case = pytest.mark.parametrize(("groups", "seed", "ties"), CASES)


def close(value):
    return pytest.approx(value, abs=1e-6)


def arrays(groups, seed, ties):
    preds, target, group = scored(600, groups, seed, ties)
    return preds.double().numpy(), target.numpy(), group.numpy()


def each_group(function, preds, target, group, weight=None):
    extra = lambda rows: {} if weight is None else {"sample_weight": weight[rows]}  # noqa: E731
    return np.array([function(target[group == g], preds[group == g], **extra(group == g)) for g in np.unique(group)])


@each_case
def test_auc_metrics(groups, seed, ties):
    preds, target, group = arrays(groups, seed, ties)
    aucs, pooled = each_group(sklearn.roc_auc_score, preds, target, group), sklearn.roc_auc_score(target, preds)
    assert F.auc_gap(preds, target, group) == close(np.ptp(aucs))
    assert F.worst_group_auc(preds, target, group) == close(aucs.min())
    assert F.equity_scaled_auc(preds, target, group) == close(pooled / (1 + np.abs(aucs - pooled).sum()))
    metric = feed(torchfair.AUCGap(), preds, target, group)
    assert {name: float(value) for name, value in metric.by_group().items()} == close(
        {str(code): auc for code, auc in enumerate(aucs)}
    )


@each_case
def test_summary_matches_fairmedfm_with_missing_groups(groups, seed, ties):
    preds, target, group = arrays(groups, seed, ties)
    names = pd.Series([f"site {code}" for code in group], dtype=object)
    names[50::17] = None
    known = names.notna().to_numpy()
    theirs = fairmedfm.evaluate(target, preds, pd.DataFrame({"site": names})).summary.loc["site"]
    threshold = fairmedfm_metrics.find_threshold(preds[known], target[known])
    ours = torchfair.evaluate(preds, target, {"site": names}, threshold=threshold).summary.loc["site"]
    columns = {
        "n": "n", "auc": "overall-auc", "accuracy": "overall-acc", "bce": "overall-bce", "ece": "overall-ece",
        "worst_group_auc": "worst-auc", "auc_gap": "auc-gap", "accuracy_gap": "acc-gap", "bce_gap": "bce-gap",
        "ece_gap": "ece-gap", "equalized_odds_score": "eod", "equal_opportunity_difference": "eo",
    }  # fmt: skip
    assert {name: ours[name] for name in columns} == close({name: theirs[other] for name, other in columns.items()})


@each_case
@pytest.mark.parametrize("weighted", [False, True])
def test_rate_metrics_match_fairlearn(groups, seed, ties, weighted):
    preds, target, group = arrays(groups, seed, ties)
    weight = np.random.default_rng(seed).gamma(0.7, size=len(preds)) if weighted else None
    pairs = {
        F.disparate_impact: fairlearn.demographic_parity_ratio,
        F.statistical_parity_difference: fairlearn.demographic_parity_difference,
        F.equalized_odds_difference: fairlearn.equalized_odds_difference,
        F.equal_opportunity_difference: fairlearn.true_positive_rate_difference,
        F.false_positive_rate_difference: fairlearn.false_positive_rate_difference,
        F.accuracy_gap: fairlearn.accuracy_score_difference,
    }
    for ours, theirs in pairs.items():
        expected = theirs(target, preds > 0.4, sensitive_features=group, sample_weight=weight)
        assert ours(preds, target, group, threshold=0.4, sample_weight=weight) == close(expected)
    expected = fairlearn.equalized_odds_difference(
        target, preds > 0.4, sensitive_features=group, sample_weight=weight, agg="mean"
    )
    assert F.average_odds_difference(preds, target, group, threshold=0.4, sample_weight=weight) == close(expected)
    counted = feed(
        torchfair.EqualizedOddsScore(num_groups=groups, threshold=0.4), preds, target, group, sample_weight=weight
    )
    assert counted.compute() == close(1 - expected)


@each_case
@pytest.mark.parametrize("favorable", [1, 0])
def test_privileged_metrics_match_aif360(groups, seed, ties, favorable):
    preds, target, group = arrays(groups, seed, ties)

    def dataset(labels):
        frame = pd.DataFrame({"label": labels, "group": group}, dtype=float)
        names = {"label_names": ["label"], "protected_attribute_names": ["group"]}
        return BinaryLabelDataset(df=frame, favorable_label=favorable, unfavorable_label=1 - favorable, **names)

    others = [{"group": code} for code in range(groups) if code != 1]
    theirs = ClassificationMetric(dataset(target), dataset(preds > 0.5), others, [{"group": 1}])
    options = {"privileged": 1, "threshold": 0.5, "favorable_outcome": favorable}
    summary = torchfair.evaluate(preds, target, group, **options).summary.loc["group"]
    for name in (
        "statistical_parity_difference",
        "disparate_impact",
        "equal_opportunity_difference",
        "false_positive_rate_difference",
        "average_odds_difference",
        "theil_index",
    ):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            expected = getattr(theirs, name)()
        assert getattr(F, name)(preds, target, group, **options) == close(expected), name
        assert summary[name] == close(expected), name


@each_case
@pytest.mark.parametrize("norm", ["abs", "squared", "rmse"])
@pytest.mark.parametrize("bins", [1, 7, 10, 16])
def test_calibration_error_matches_fairmedfm(groups, seed, ties, norm, bins):
    preds, target, group = arrays(groups, seed, ties)
    for binning in ["range"] if ties else ["range", "quantile"]:  # pandas.qcut refuses tied edges
        options = {"num_bins": bins, "binning": binning, "norm": norm}
        oracle, members = fairmedfm_metrics.expected_calibration_error, [group == code for code in range(groups)]
        errors = [oracle(preds[rows], target[rows], bins, norm, binning == "quantile") for rows in members]
        assert F.ece_gap(preds, target, group, **options) == close(np.ptp(errors))


def test_unit_bins_put_zero_first_and_one_last():
    # Bins of 0.1: {0, 0.05} has error |0.05 - 1|, and {0.95, 1} has |1.95 - 1|.
    error = F.expected_calibration_error([0.0, 0.05, 0.95, 1.0], [1, 0, 1, 0], binning="unit")
    assert error == close((0.95 + 0.95) / 4)


def test_float32_scores_on_a_unit_edge_fall_as_float64_ones():
    preds, target = torch.tensor([0.1, 0.05, 0.3, 0.25], dtype=torch.float64), [1, 0, 1, 0]
    for scores in (preds, preds.float()):
        assert F.expected_calibration_error(scores, target, binning="unit") == close((0.85 + 0.45) / 4)


@each_case
@pytest.mark.parametrize("weighted", [False, True])
def test_every_statistic_of_disparity_matches_scikit_learn(groups, seed, ties, weighted):
    preds, target, group = arrays(groups, seed, ties)
    preds = preds.clip(0.01, 0.99)
    weight = np.random.default_rng(seed).gamma(0.7, size=len(preds)) if weighted else None

    def decided(function, **fixed):
        return lambda y, p, **extra: function(y, p > 0.45, **fixed, **extra)

    oracles = {
        "auc": (sklearn.roc_auc_score, True),
        "average_precision": (sklearn.average_precision_score, True),
        "bce": (sklearn.log_loss, False),
        "brier": (sklearn.brier_score_loss, False),
        "accuracy": (decided(sklearn.accuracy_score), True),
        "balanced_accuracy": (decided(sklearn.balanced_accuracy_score), True),
        "precision": (decided(sklearn.precision_score), True),
        "npv": (decided(sklearn.precision_score, pos_label=0), True),
        "f1": (decided(sklearn.f1_score), True),
        "tnr": (decided(sklearn.recall_score, pos_label=0), True),
        "fnr": (decided(fairlearn.false_negative_rate), False),
        "selection_rate": (decided(fairlearn.selection_rate), True),
    }
    for statistic, (oracle, higher_is_better) in oracles.items():
        values = each_group(oracle, preds, target, group, weight)
        worst = values.min() if higher_is_better else values.max()
        for comparison, expected in {
            "gap": np.ptp(values), "ratio": values.min() / values.max(), "worst": worst, "std": values.std()
        }.items():  # fmt: skip
            options = {} if statistic in ("auc", "average_precision", "bce", "brier") else {"threshold": 0.45}
            value = Disparity(statistic, comparison, **options)(preds, target, group, sample_weight=weight)
            assert value == close(expected), (statistic, comparison)


@each_case
@pytest.mark.parametrize("weighted", [False, True])
def test_best_f1_is_the_highest_that_scikit_learn_finds(groups, seed, ties, weighted):
    preds, target, _ = arrays(groups, seed, ties)
    weight = np.random.default_rng(seed).gamma(0.7, size=len(preds)) if weighted else None
    precision, recall, _ = sklearn.precision_recall_curve(target, preds, sample_weight=weight)
    best = (2 * precision * recall / np.maximum(precision + recall, 1e-300)).max()
    threshold = F.best_f1_threshold(preds, target, sample_weight=weight)
    assert sklearn.f1_score(target, preds > float(threshold), sample_weight=weight) == close(best)


def test_building_blocks_match_fairmedfm():
    preds, target, _ = arrays(2, 0, True)
    theirs = fairmedfm_metrics.binary_classification_report(preds, target, 0.3)
    theirs |= {"accuracy": theirs.pop("acc"), "threshold": 0.3}
    ours = F.classification_statistics(preds, target, threshold=0.3)
    assert {name: float(value) for name, value in ours.items()} == close(theirs)
    assert F.binary_cross_entropy(preds, target) == close(theirs["bce"])
    assert F.expected_calibration_error(preds, target) == close(theirs["ece"])


def test_cross_entropy_clamps_its_logs_and_reads_logits_exactly():
    assert F.binary_cross_entropy([0.0, 0.5], [1, 1]) == pytest.approx((100 + np.log(2)) / 2)
    assert F.binary_cross_entropy([40.0, -500.5], [0, 1]) == pytest.approx((40 + 100) / 2)


@pytest.mark.parametrize("binning", ["range", "unit", "quantile"])
def test_whole_weights_are_repeats(binning):
    preds, target, group = scored(200)
    weight = torch.arange(200) % 4
    weighted = torchfair.evaluate(preds, target, group, sample_weight=weight, binning=binning).summary
    repeats = [column.repeat_interleave(weight) for column in (preds, target, group)]
    repeated = torchfair.evaluate(*repeats, binning=binning).summary
    pd.testing.assert_frame_equal(weighted.drop(columns="n"), repeated.drop(columns="n"), atol=1e-9)


class TestDeliberateDifferences:
    def test_the_best_f1_split_is_the_one_applied(self):
        decisions, target, group = [1, 1, 0, 0, 1, 0, 0, 0], [1, 1, 0, 0, 1, 1, 0, 0], [0] * 4 + [1] * 4
        assert fairmedfm.evaluate(target, np.array(decisions, float), group).summary["eod"].iloc[0] == 1
        assert F.equalized_odds_score(decisions, target, group) == 0.75

    def test_a_group_with_one_label_still_has_its_rate(self):
        preds, target = [0.9, 0.1, 0.8, 0.2, 0.3, 0.7], [1, 0, 1, 0, 1, 1]
        group = ["a", "a", "b", "b", "c", "c"]
        assert F.equal_opportunity_difference(preds, target, group, threshold=0.5) == 0.5
        with pytest.warns(torchfair.FairnessWarning, match="'c' .one label only"):
            assert F.auc_gap(preds, target, group) == 0

    def test_attributes_share_one_threshold(self):
        preds, target, group = scored()
        partial = torch.where(preds > 0.35, group, -1)
        report = torchfair.evaluate(preds, target, {"all": group, "partial": partial}, num_groups=3)
        decisions = preds > report.metadata["threshold"]
        assert report.by_group.loc[("partial", "0"), "tp"] == (decisions & (target == 1) & (partial == 0)).sum()
        assert report.metadata["threshold"] == F.best_f1_threshold(preds, target)

    @pytest.mark.parametrize("options", [{}, {"num_groups": 2}])
    @pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
    def test_a_score_equal_to_the_threshold_is_negative(self, options, dtype):
        metric = torchfair.StatisticalParityDifference(threshold=0.3, **options)
        metric.update(torch.tensor([0.3, 0.31], dtype=dtype), groups=torch.tensor([0, 1]))
        assert metric.by_group() == {"0": 0, "1": 1}

    def test_a_report_has_one_threshold_and_a_lone_metric_its_own_default(self):
        preds, target, group = scored()
        summary = torchfair.evaluate(preds, target, group).summary.loc["group"]
        cut = F.best_f1_threshold(preds, target)
        assert cut != 0.5
        assert summary["accuracy_gap"] == close(float(F.accuracy_gap(preds, target, group, threshold=cut)))
        assert summary["disparate_impact"] == close(float(F.disparate_impact(preds, target, group, threshold=cut)))
        assert F.disparate_impact(preds, target, group) == F.disparate_impact(preds, target, group, threshold=0.5)
        assert torchfair.evaluate(preds, groups=group).metadata["threshold"] == 0.5


def test_one_name_is_one_number_as_a_class_a_function_and_a_column():
    preds, target, group = scored()
    summary = torchfair.evaluate(preds, target, group, threshold=0.4).summary.loc["group"]
    classes = [getattr(torchfair, name) for name in torchfair.__all__ if name[0].isupper()]
    named = [cls for cls in classes if hasattr(cls, "definition") and cls.definition.name in summary]
    assert len(named) == 15
    for cls in named:
        name = cls.definition.name
        assert name.replace("_", "") == cls.__name__.lower()
        options = {"threshold": 0.4} if "decision" in cls.definition.columns else {}
        value = feed(cls(**options), preds, target, group).compute()
        assert value.shape == ()
        assert value == getattr(F, name)(preds, target, group, **options) == np.float32(summary[name])


@pytest.mark.parametrize("n", [300, 40_000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_auc_of_any_samples_with_real_weights(n, dtype):
    random = np.random.default_rng(n)
    label, codes, weight = random.random(n) < 0.3, random.integers(4, size=n), random.gamma(0.5, size=n) / n
    score = np.where(random.random(n) < 0.5, random.normal(label).round(1), random.normal(label)).astype(dtype)
    samples = ScoredSamples(size=n, columns={"score": score, "label": label}, weight=weight)
    members = [codes == code for code in range(3)]  # the code 3 is no group
    expected = [sklearn.roc_auc_score(label[rows], score[rows], sample_weight=weight[rows]) for rows in members]
    assert AUC().value(Grouped(samples, codes, 3)) == pytest.approx(expected, abs=1e-10)
