"""Figures that others published, from their own data."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import feed, real_data

import torchfair
from torchfair import functional as F

ECG = {"1dAVb": 0.124, "RBBB": 0.07, "LBBB": 0.05, "SB": 0.278, "AF": 0.390, "ST": 0.174}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_propublica_table(dtype):
    compas = real_data("compas.csv")
    scores = (compas.decile_score / 10).astype(dtype)
    report = torchfair.evaluate(scores, compas.two_year_recid, compas[["race"]], threshold=0.4)
    counts = ["tn", "fp", "fn", "tp"]
    assert [report.overall[name] for name in counts] == [2681, 1282, 1216, 2035]
    by_race = report.by_group.loc["race"]
    assert by_race.loc["African-American", counts].tolist() == [990, 805, 532, 1369]
    assert by_race.loc["Caucasian", counts].tolist() == [1139, 349, 461, 505]
    assert (100 * by_race.loc[["African-American", "Caucasian"], "fpr"]).round(2).tolist() == [44.85, 23.45]
    assert (100 - 100 * by_race.loc[["African-American", "Caucasian"], "tpr"]).round(2).tolist() == [27.99, 47.72]


def test_compas_with_its_heavy_ties():
    compas = real_data("compas.csv").query("race in ['African-American', 'Caucasian']")
    data = compas.decile_score / 10, compas.two_year_recid, compas.race
    assert F.auc_gap(*data) == pytest.approx(0.0013118931, abs=1e-9)
    assert F.equalized_odds_score(*data) == pytest.approx(0.8206360251, abs=1e-7)
    report = torchfair.evaluate(*data)
    assert report.overall["f1"] == pytest.approx(0.6687, abs=5e-5)
    assert 0.2 <= report.metadata["threshold"] < 0.3
    assert F.equalized_odds_score(*data, threshold=0.3) == pytest.approx(0.8061, abs=5e-5)  # fairmedfm's split


def test_transparentai_regression_figures():
    boston = real_data("boston_regression.csv")
    data = boston.prediction, boston.MEDV, boston.AGE
    options = {"regression_split": "mean", "privileged": lambda age: 30 < age < 55}
    report = torchfair.evaluate(*data, **options)
    for name, expected in {
        "statistical_parity_difference": -0.2041836536594836,
        "disparate_impact": 0.674582301980198,
        "equal_opportunity_difference": 0.018181818181818188,
        "average_odds_difference": -0.0884835589941973,
        "theil_index": 0.06976073748626294,
    }.items():
        assert report.summary.loc["AGE", name] == pytest.approx(expected, abs=1e-12)
        assert getattr(F, name)(*data, **options) == pytest.approx(expected, abs=1e-6)
    assert report.by_group.loc["AGE"].index.tolist() == ["privileged", "unprivileged"]
    by_number = F.disparate_impact(*data, **options | {"regression_split": boston.MEDV.mean()})
    assert by_number == pytest.approx(0.674582301980198, abs=1e-6)


def test_pyhealth_example():
    data = {"preds": [1, 0, 1, 1, 0], "groups": [0, 0, 1, 1, 1], "privileged": 0}
    assert F.disparate_impact(**data) == pytest.approx(4 / 3)
    assert F.statistical_parity_difference(**data) == pytest.approx(1 / 6)


def ecg():
    frame = real_data("ecg.csv")
    return frame[[f"prob_{name}" for name in ECG]].to_numpy(), frame[[f"y_{name}" for name in ECG]].to_numpy(), frame


def test_ecg_f1_scores_and_gaps_by_sex():
    preds, target, frame = ecg()
    options = {"num_labels": 6, "class_names": list(ECG), "threshold": list(ECG.values())}
    everyone = torchfair.evaluate(preds, target, ["all"] * len(frame), **options)
    assert everyone.by_class["f1"].round(3).tolist() == [0.897, 0.944, 1.000, 0.882, 0.870, 0.960]
    women = (frame.sex == "F").to_numpy()
    expected = [
        abs(roc_auc_score(target[women, k], preds[women, k]) - roc_auc_score(target[~women, k], preds[~women, k]))
        for k in range(6)
    ]
    assert F.auc_gap(preds, target, frame.sex, average=None, num_labels=6).tolist() == pytest.approx(expected, abs=1e-6)
    by_label = torchfair.evaluate(preds, target, frame[["sex"]], **options).class_summary.loc["sex", "auc_gap"]
    assert by_label.to_dict() == pytest.approx(dict(zip(ECG, expected, strict=True)), abs=1e-9)


def test_binned_auc_on_scores_that_crowd_near_zero():
    preds, target, frame = ecg()
    metric = torchfair.AUCGap(num_labels=6, group_names=["F", "M"], score_bins=4096)
    for sex, aucs in feed(metric, preds, target, frame.sex.tolist(), batch_size=300).by_group().items():
        rows = (frame.sex == sex).to_numpy()
        assert np.abs(aucs.numpy() - roc_auc_score(target[rows], preds[rows], average=None)).max() < 1e-3


def test_chest_xray_mean_dice():
    frame = real_data("chest_xray_dice.csv.gz")
    by_sex = torchfair.evaluate_segmentation(dice=frame.rca_dice, groups=frame[["sex"]]).by_group.loc["sex"]
    assert by_sex["mean_dice"].round(6).to_dict() == {"F": 0.932648, "M": 0.936975}
    assert by_sex["n"].to_dict() == {"F": 48780, "M": 63340}
