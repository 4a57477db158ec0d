"""Tables that are paired by name, covariates, and patients who count once."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score
from support import feed, scored

import torchfair
from torchfair import AUCGap, DisparateImpact
from torchfair._tasks.regression import Regression

PREDS, TARGET, GROUP = DATA = scored(200, 2)
PATIENTS = torch.arange(200) ** 2 // 1000
METADATA = pd.DataFrame({"case": ["z", "c", "b", "z", "a"], "sex": ["F", "M", "F", "M", "F"]})


@pytest.mark.parametrize("metadata", [METADATA, METADATA.set_index("case")])
def test_a_larger_table_of_metadata_is_read_by_name(metadata):
    scores = pd.DataFrame({"liver": [0.9, 0.7, 0.4]}, index=pd.Index(["a", "b", "c"], name="case"))
    assert torchfair.evaluate_segmentation(dice=scores, groups=metadata).summary["dice_gap"].item() == pytest.approx(
        0.4
    )
    assert torchfair.evaluate_scores(scores, metadata).summary["liver_gap"].item() == pytest.approx(0.4)
    with pytest.raises(ValueError, match="lacks 'd'"):
        torchfair.evaluate_scores(scores.rename({"c": "d"}), metadata)


def covariates_of(metric):
    return metric._all_samples().cohort.covariates


def test_covariates_keep_numbers_and_make_categories_of_text():
    metric = DisparateImpact(num_groups=2)
    metric.update([1, 0], None, [0, 1], covariates={"age": [31, 64], "scanner": ["GE", None], "ill": [True, False]})
    later = {"age": torch.tensor([0.5, torch.nan]), "scanner": ["Canon", "GE "], "ill": [True, True]}
    metric.update([1, 1], None, [0, 1], covariates=later)
    found = covariates_of(metric)
    assert [each.categories for each in found.values()] == [None, ["Canon", "GE"], ["False", "True"]]
    expected = [[31, 64, 0.5, np.nan], [1, np.nan, 0, 1], [1, 0, 1, 1]]
    np.testing.assert_array_equal([each.values for each in found.values()], expected)
    assert metric.compute() == 0.5


def test_covariates_are_never_judged_or_saved():
    secret = {"postcode": [f"secret {index % 7}" for index in range(200)]}
    assert torchfair.evaluate(*DATA, covariates=secret).to_json() == torchfair.evaluate(*DATA).to_json()


def test_covariates_follow_the_rows_that_are_kept():
    metric = AUCGap(ignore_index=-1)
    metric.update([0.1, 0.2, 0.3, 0.1], [0, -1, 1, 0], [0] * 4, sample_ids=[1, 2, 3, 1], covariates={"x": [5, 6, 7, 5]})
    assert covariates_of(metric)["x"].values.tolist() == [5, 7]


def test_a_column_that_its_task_has_not_declared_is_refused():
    class Undeclared(Regression):
        def _read_outputs(self, builder, data):
            builder.add_numbers("time", data["preds"])
            return 0

    with pytest.raises(TypeError, match="'time' has no role"):
        Undeclared({}).read({"preds": [1.0]})


class TestWeightingBySubject:
    def test_a_mean_is_that_of_the_patients_means(self):
        frame = pd.DataFrame({"error": (PREDS - TARGET).abs(), "patient": PATIENTS, "group": PATIENTS % 2})
        expected = frame.groupby(["group", "patient"]).error.mean().groupby("group").mean().tolist()
        options = {"groups": frame.group, "subject_ids": frame.patient, "weighting": "subject"}
        for report, column in (
            (torchfair.evaluate_regression(PREDS, TARGET, **options), "mae"),
            (torchfair.evaluate_scores(frame[["error"]], **options), "mean_error"),
            (torchfair.evaluate_segmentation(dice=frame.error, **options), "mean_dice"),
        ):
            assert report.by_group[column].tolist() == pytest.approx(expected)
            assert "Each patient counts once" in report.explain()

    def test_auc_is_scikit_learn_s_with_weights(self):
        weight = 1 / PATIENTS.bincount()[PATIENTS]
        metric = feed(AUCGap(weighting="subject"), *DATA, subject_ids=PATIENTS)
        for group, auc in metric.by_group().items():
            rows = int(group) == GROUP
            assert auc == pytest.approx(roc_auc_score(TARGET[rows], PREDS[rows], sample_weight=weight[rows]))

    def test_intervals_hold_their_level_where_sicker_patients_come_more_often(self):
        random, covered = np.random.default_rng(0), 0
        for _ in range(200):
            severity = random.normal(size=80)
            patients = np.arange(80).repeat(np.where((severity > 0) & (np.arange(80) % 2 == 0), 12, 1))
            scores = severity[patients] + random.normal(0, 0.5, len(patients))
            report = torchfair.evaluate_scores(scores, patients % 2, subject_ids=patients, weighting="subject")
            contrast = report.contrasts().iloc[0]
            covered += contrast["low"] <= 0 <= contrast["high"]
        assert 182 <= covered <= 198

    def test_counts_are_shares_of_patients(self):
        options = {"subject_ids": ["a", "a", "b"], "weighting": "subject", "threshold": 0.5}
        found = torchfair.functional.classification_statistics([0.9, 0.2, 0.1], [1, 1, 0], **options)
        assert [found[count].item() for count in ("tp", "fn", "tn")] == [0.5, 0.5, 1]

    def test_it_needs_subject_ids(self):
        with pytest.raises(TypeError, match="needs subject_ids"):
            AUCGap(weighting="subject").update(*DATA)
