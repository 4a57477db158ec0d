"""A statistic has one value in every table, and a small group has none in any."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import recall_score, roc_auc_score

import torchfair as tf
from torchfair._stats.intervals.limits import normal_quantile, student

pytestmark = pytest.mark.filterwarnings("ignore::torchfair.FairnessWarning", "error::RuntimeWarning")


def organs(size=90):
    """Many cases lack the tumour, which is the harder organ. Site "c" has it in 4 cases."""
    rng, site = np.random.default_rng(0), np.array(["a", "b", "c"])[np.arange(size) % 3]
    dice = pd.DataFrame({"liver": rng.uniform(0.85, 0.97, size), "tumour": rng.uniform(0.3, 0.8, size)})
    dice.loc[(rng.random(size) < 0.4) | (site == "c"), "tumour"] = np.nan
    dice.loc[[2, 5, 8, 11], "tumour"] = [0.1, 0.11, 0.15, 0.1336]
    return dice, {"site": site}


def labelled(size=900):
    rng = np.random.default_rng(0)
    target = rng.random((size, 3)) < 0.3
    return rng.normal(size=target.shape) + 1.5 * target - 1, target, {"site": rng.integers(3, size=size)}


def test_the_mean_dice_of_a_contrast_averages_each_case_first():
    dice, groups = organs()
    row = tf.evaluate_segmentation(dice=dice, groups=groups).contrasts().loc["site", "a", "mean_dice"]
    cases, own = dice.mean(axis=1), groups["site"] == "a"
    assert (row["value"], row["reference_value"]) == pytest.approx((cases[own].mean(), cases[~own].mean()))
    assert (row["n"], row["reference_n"]) == (30, 60)


@pytest.mark.parametrize("average", ["samples", "macro"])
def test_contrasts_of_organs_give_the_value_and_n_of_by_group(average):
    dice, groups = organs()
    report = tf.evaluate_segmentation(dice=dice, groups=groups, average=average)
    for table, by in ((report.contrasts(), report.by_group), (report.class_contrasts(), report.by_class)):
        assert table["value"].tolist() == pytest.approx(by["mean_dice"].tolist())
        assert table["n"].tolist() == by["n"].tolist()


def test_a_mean_over_labels_is_of_the_same_labels_in_every_group_and_table():
    logits, target, groups = labelled()
    target[groups["site"] == 2, 0] = False
    report = tf.evaluate(logits, target, groups, num_labels=3, threshold=0.5)
    table = report.contrasts()
    values = table["value"].unstack()
    np.testing.assert_allclose(values, report.by_group[values.columns], rtol=1e-12)
    assert table.loc[("site", "2", "auc"), "reason"] == "one label only in some class"
    own = groups["site"] == 0
    assert table.loc[("site", "0", "auc"), "value"] == pytest.approx(roc_auc_score(target[own], logits[own]))
    assert table.loc[("site", "0", "auc"), ["n", "n_classes"]].tolist() == [own.sum(), 3]


@pytest.mark.parametrize("average", ["samples", "macro"])
def test_an_organ_under_min_group_size_is_in_no_table_file_or_page(average):
    dice, groups = organs()
    report = tf.evaluate_segmentation(dice=dice, groups=groups, min_group_size=5, average=average)
    for table in (report.class_contrasts(), report.class_contrasts({"site": "a"}, baseline=report)):
        row = table.loc["site", "c", "tumour", "mean_dice"]
        assert row[["value", "difference", "low", "high", "p_value"]].isna().all() and "min_group_size" in row["reason"]
    others = report.class_contrasts().loc["site", "a", "tumour", "mean_dice"]
    assert others["reference_value"] == pytest.approx(dice["tumour"][groups["site"] == "b"].mean())
    numbers = []
    json.loads(report.to_json(), parse_float=lambda text: numbers.append(float(text)))
    assert not np.isclose(numbers, 0.1234, atol=1e-6).any() and "0.123" not in report.explain()
    assert ">0.123" not in report.to_html()


def test_a_signed_measure_that_happens_to_be_positive_may_be_negative():
    extra = np.array([0, 0, 1, 0, 9, 0, 0, 2, 0, 1, 0, 8])
    target, preds = np.arange(40) < np.full((12, 1, 1), 20), np.arange(40) < 20 + extra[:, None, None]
    report = tf.evaluate_segmentation(preds, target, np.arange(12) % 2, measures=["volume_error"])
    assert (report.group_intervals().xs("mean_volume_error", level="statistic")["low"] < 0).all()


def test_with_privileged_the_interval_of_equalized_odds_is_of_the_two_sides():
    logits, target, groups = labelled()
    arguments, site = (logits[:, 0], target[:, 0]), groups["site"]
    for kind in (tf.EqualizedOddsDifference, tf.EqualizedOddsScore):
        sides, merged = kind(threshold=0.5, privileged=0), kind(threshold=0.5)
        sides.update(*arguments, site)
        merged.update(*arguments, site > 0)
        assert vars(sides.interval()) == pytest.approx(vars(merged.interval()))


def test_adjusted_for_a_covariate_a_reference_is_the_mean_of_its_groups_in_each_stratum():
    logits, target, groups = labelled(3000)
    logits, target, site = logits[:, 0] + groups["site"], target[:, 0], groups["site"]
    view = np.array(["AP", "PA"])[np.arange(3000) % 2]
    report = tf.evaluate(logits, target, groups, covariates={"view": view}, threshold=0.5)
    table = report.contrasts(adjust_for="view").loc["site", "0"]

    def in_stratum(name):
        cells = [(view == name) & (site == other) for other in (1, 2)]
        aucs = [roc_auc_score(target[rows], logits[rows]) for rows in cells]
        rest = cells[0] | cells[1]
        auc = np.average(aucs, weights=[target[rows].sum() for rows in cells])
        return auc, recall_score(target[rest], logits[rest] > 0)

    cases = [target[view == name].sum() for name in ("AP", "PA")]
    expected = np.average([in_stratum("AP"), in_stratum("PA")], 0, cases)
    assert table.loc[["auc", "tpr"], "reference_value"].tolist() == pytest.approx(expected)
    assert table.loc["auc", "high"] - table.loc["auc", "low"] == pytest.approx(
        table.loc["auc", "crude_high"] - table.loc["auc", "crude_low"], rel=0.05
    )


def test_a_small_group_beside_a_large_one_can_be_adjusted_for_a_number():
    rng, group = np.random.default_rng(0), np.arange(5000) < 20
    report = tf.evaluate_segmentation(dice=rng.beta(8, 2, 5000), groups=group, covariates={"size": rng.random(5000)})
    assert report.contrasts(adjust_for="size")["p_value"].notna().all()


def test_the_t_quantile_is_exact():
    found = student(normal_quantile(0.025), 1 / np.array([1, 2, 30]))
    assert found == pytest.approx([12.706, 4.303, 2.042], abs=5e-4)
    assert student(normal_quantile(0.025), np.zeros(1)) == pytest.approx(stats.norm.isf(0.025))
