"""Reports of named scores and of regressions."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import mean_absolute_error, root_mean_squared_error
from support import feed, real_data

import torchfair
from torchfair import FairnessReport, FairnessWarning, evaluate_regression, evaluate_scores


@pytest.mark.parametrize("weighted", [False, True])
def test_regression_agrees_with_scikit_learn(weighted):
    boston = real_data("boston_regression.csv")
    weight = boston.AGE if weighted else pd.Series(1.0, boston.index)
    report = evaluate_regression(boston.prediction, boston.MEDV, boston.AGE, bins=[50], sample_weight=weight)
    expected = [
        [
            mean_absolute_error(part.MEDV, part.prediction, sample_weight=weight[part.index]),
            root_mean_squared_error(part.MEDV, part.prediction, sample_weight=weight[part.index]),
            np.average(part.prediction - part.MEDV, weights=weight[part.index]),
        ]
        for _, part in boston.groupby(boston.AGE >= 50)
    ]
    np.testing.assert_allclose(report.by_group[["mae", "rmse", "bias"]], expected, atol=1e-9)
    summary = report.summary.loc["AGE"]
    np.testing.assert_allclose(summary[["mae_gap", "rmse_gap", "bias_gap"]], np.ptp(expected, axis=0), atol=1e-9)
    np.testing.assert_allclose(summary[["worst_group_mae", "worst_group_rmse"]], np.max(expected, axis=0)[:2])
    assert report.intervals()[["low", "high", "p_value"]].notna().all(axis=None)
    assert FairnessReport.from_json(report.to_json()).by_group.equals(report.by_group)


def test_regression_depends_on_the_samples_alone():
    generator = torch.Generator().manual_seed(0)
    age = torch.randint(20, 90, (300,), generator=generator)
    data = (age + 5 * torch.randn(300, generator=generator))[:, None], age, ["F", "M"] * 150
    shuffled = feed(torchfair.RegressionFairness(), *data, batch_size=7, rows=torch.randperm(300, generator=generator))
    assert shuffled.report().to_json() == evaluate_regression(*data).to_json()
    assert feed(torchfair.Disparity("mae"), *data).compute() == shuffled.compute()["group/mae_gap"]


def test_a_regression_refuses_what_is_not_a_number():
    with pytest.raises(ValueError, match="target is not finite for 1 sample"):
        evaluate_regression([1, 2], [1, None], [0, 1])
    with pytest.raises(ValueError, match="one value for each sample"):
        evaluate_regression(np.ones((2, 3)), np.ones((2, 3)), [0, 1])


def test_named_scores():
    scores = pd.DataFrame({"ssim": [0.5, 1.0, 0.25, 0.25], "error": [4, 2, 9, 1], "size": [1, 2, 3, 4]})
    directions = {"ssim": True, "error": False}
    report = evaluate_scores(scores, {"sex": list("FFMM")}, higher_is_better=directions)
    assert report.by_group.loc["sex", ["mean_ssim", "mean_error"]].values.tolist() == [[0.75, 3], [0.25, 5]]
    assert report.summary.loc["sex"].to_dict() == {
        "n": 4, "n_groups": 2, "ssim_gap": 0.5, "worst_group_ssim": 0.25, "error_gap": 2, "worst_group_error": 5,
        "size_gap": 2, "mean_ssim": 0.5, "mean_error": 4, "mean_size": 2.5,
    }  # fmt: skip
    metric = feed(
        torchfair.ScoreFairness(higher_is_better=directions),
        scores.to_dict("list"),
        {"sex": list("FFMM")},
        batch_size=3,
        rows=torch.arange(4),
    )
    assert metric.report().to_json() == report.to_json()
    with pytest.raises(ValueError, match="higher_is_better names 'psnr'"):
        evaluate_scores(scores, list("FFMM"), higher_is_better={"psnr": True})


def test_scores_are_paired_with_groups_by_index():
    scores, sex = pd.Series([1.0, 3.0], ["a", "b"]), pd.Series(["M", "F"], ["b", "a"], name="sex")
    assert evaluate_scores({"x": scores}, sex).by_group.loc["sex", "mean_x"].to_dict() == {"F": 1, "M": 3}


def test_a_missed_structure_that_scores_nan_is_counted_by_group():
    hd95, sex = [2, np.nan, np.nan, 3, 4, 5], list("FFFMMM")
    with pytest.warns(FairnessWarning, match="2 of 3 in 'F'.*worst possible score"):
        feed(torchfair.ScoreGap(), hd95, sex).compute()
    report = evaluate_scores({"hd95": hd95, "dice": [1, 0, 0, 1, 1, 1]}, sex)
    assert report.by_group[["mean_hd95", "mean_dice"]].values.tolist() == [[2, 1 / 3], [4, 1]]
    assert any("'hd95'" in warning and "2 of 3 in 'F'" in warning for warning in report.warnings)
    with pytest.raises(ValueError, match="infinite") as refusal:
        evaluate_scores([1, np.inf], [0, 1])
    assert "NaN" not in str(refusal.value)
