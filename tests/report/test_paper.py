"""`FairnessReport.table` and `methods`."""

import re

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint
from support import ROOT, label_maps, real_data, scored

import torchfair
from torchfair import ClassificationFairness, FairnessReport, evaluate

PREDS, TARGET, GROUP = (column.numpy() for column in scored(300))
SEX = np.array(["F", "M"])[np.arange(300) % 2]


def numbers(cell):
    return [float(number) for number in re.findall(r"-?[\d.]+", cell)]


class TestTable:
    def test_propublica_s_counts(self):
        data = real_data("compas.csv")
        table = evaluate(data["decile_score"] / 10, data["two_year_recid"], data[["race"]], threshold=0.45).table()
        assert table.columns.tolist() == ["Cases/n", "AUC", "Sensitivity", "Specificity", "PPV", "NPV"]
        assert table.index[-1] == ("All", "All") and table.map(type).eq(str).all(axis=None)
        for group, (tn, fp, fn, tp) in {"Caucasian": (1139, 349, 461, 505), "All": (2681, 1282, 1216, 2035)}.items():
            row = table.xs(group, level="group").iloc[0]
            assert row["Cases/n"] == f"{tp + fn:,}/{tn + fp + fn + tp:,}"
            for cell, (hits, misses) in zip(row.iloc[2:], [(tp, fn), (tn, fp), (tp, fp), (tn, fn)], strict=True):
                exact = hits / (hits + misses), *proportion_confint(hits, hits + misses, method="beta")
                assert numbers(cell) == pytest.approx(exact, abs=0.00051)

    def test_each_label_has_its_pooled_row(self):
        preds, target = np.column_stack([PREDS, 1 - PREDS]), np.column_stack([TARGET, 1 - TARGET])
        table = evaluate(preds, target, {"sex": SEX}, num_labels=2, class_names=["a", "b"]).table()
        assert table.index.names == ["attribute", "group", "class"] and len(table) == 6
        assert table["Cases/n"].tolist()[-2:] == [f"{TARGET.sum()}/300", f"{300 - TARGET.sum()}/300"]

    def test_other_tasks_show_their_measures(self):
        regression = torchfair.evaluate_regression(PREDS, TARGET, SEX).table()
        assert regression.columns.tolist() == ["n", "Mean absolute error", "Root mean squared error", "Bias"]
        assert numbers(regression.iloc[-1, 1])[0] == pytest.approx(np.abs(PREDS - TARGET).mean(), abs=0.0005)
        assert torchfair.evaluate_scores({"SSIM": PREDS}, SEX).table().columns.tolist() == ["n", "Mean SSIM"]
        assert evaluate(PREDS, groups=SEX).table().columns.tolist() == ["n", "Rate of positive decisions"]
        organs = torchfair.evaluate_segmentation(*label_maps(8), [0, 1] * 4, num_classes=3).table()
        assert organs.index.unique("class").tolist() == ["All", "1", "2"]
        assert all(low < value < high for value, low, high in map(numbers, organs["Mean Dice"]))

    def test_a_small_group_shows_only_its_size(self):
        table = evaluate(PREDS, TARGET, np.arange(300) // 148, min_group_size=5).table()
        assert table.iloc[2].tolist() == ["-/4", *"-----"]

    def test_reloaded_and_empty(self):
        report = evaluate(PREDS, TARGET, SEX)
        assert "(" not in FairnessReport.from_json(report.to_json()).table().to_csv()
        table = report.table(confidence=0.8)
        assert FairnessReport.from_json(report.to_json()).table().equals(table)
        assert not table.equals(report.table(confidence=0.95))
        assert ClassificationFairness().report().table().empty


class TestMethods:
    def test_it_says_only_what_was_done(self):
        methods = evaluate(PREDS, TARGET, {"sex": SEX}, threshold=0.3).methods()
        assert f"torchfair {torchfair.__version__} on 300 samples, with {TARGET.sum()} cases" in methods
        for phrase in ("read as probabilities", "above a probability of 0.3", "as independent", "Holm", "DeLong ER"):
            assert phrase in methods
        for phrase in ("chosen", "cluster", "weighted", "left out", "Calibration was", "standardised", "bootstrap"):
            assert phrase not in methods

    def test_every_choice_is_in_it(self):
        target, site = np.where(np.arange(300) < 6, -1, TARGET), [None] * 10 + ["tiny"] * 2 + ["a", "b", "c"] * 96
        report = evaluate(
            np.log(PREDS / (1 - PREDS)),
            target,
            {"sex": SEX, "site": site},
            threshold={"tpr": 0.9},
            ignore_index=-1,
            subject_ids=np.arange(300) // 3,
            sample_weight=1 + GROUP,
            privileged={"sex": "M"},
            min_group_size=5,
        )
        report.calibration()
        report.contrasts(reference={"site": "a"}, adjust_for="sex")
        for phrase in (
            "294 samples from 98 subjects",
            "read as logits",
            "chosen on these same data with all groups pooled (sensitivity at least 0.9)",
            "weighted by the given sample weights",
            "Left out 6 samples whose target is ignore_index",
            "by site, 4 samples with no value were left out",
            '"tiny" was left out',
            'the reference, "M" for sex',
            "as a cluster",
            "Obuchowski NA",
            'took "a" for site as the reference and was standardised for sex',
            "Van Calster B",
        ):
            assert phrase in report.methods()
        assert FairnessReport.from_json(report.to_json()).methods() == report.methods()

    def test_other_tasks_have_no_threshold(self):
        methods = torchfair.evaluate_regression(PREDS, TARGET, SEX).methods(confidence=0.9)
        assert "mean absolute error" in methods and "below 0.1; the 90% intervals" in methods
        assert "positive above" not in methods and "DeLong" not in methods

    def test_a_report_saved_without_tests_names_none(self):
        methods = FairnessReport.from_json(ROOT / "tests" / "formats" / "report_1.json").methods()
        assert "No contrasts between groups were saved" in methods and "Holm" not in methods


@pytest.mark.parametrize("trials", [1, 5, 7, 60, 1000])
def test_rates_have_the_exact_clopper_pearson_interval(trials):
    hits = np.unique([0, 1, 2 * trials // 5, trials - 1, trials])
    preds = (np.arange(trials) < hits[:, None]).ravel()
    report = evaluate(preds, groups=np.arange(len(hits)).repeat(trials))
    expected = np.transpose(proportion_confint(hits, trials, method="beta"))
    assert report.group_intervals()[["low", "high"]].to_numpy() == pytest.approx(expected, abs=1e-9)


def test_a_table_names_its_level_and_the_methods_agree():
    report = evaluate(PREDS, TARGET, SEX)
    usual = report.table()
    assert report.table(0.8).columns.name == "(80% interval)"
    assert "own intervals are 80%" in report.methods()
    assert report.table().equals(usual) and "80%" not in report.methods()


def test_the_methods_give_a_cut_near_1_in_full():
    for preds, words in (
        ([0.1, 0.99998, 0.99999, 1], "a probability of 0.999985,"),
        ([-3.0, 20, 22, 30], "a logit of 21,"),
    ):
        report = evaluate(preds * 2, [0, 0, 1, 1] * 2, list("FFFFMMMM"))
        assert words in report.methods()


def test_the_methods_name_a_reference_that_another_attribute_also_has():
    report = evaluate(PREDS, TARGET, {"site": GROUP, "smoker": np.arange(300) % 2})
    report.contrasts(reference={"site": 0})
    assert 'took "0" for site as the reference' in report.methods()


def test_a_favourable_negative_class_is_never_called_a_case_in_calibration():
    data = real_data("compas.csv")
    words = evaluate(data["decile_score"] / 10, data["two_year_recid"], data[["sex"]], favorable_outcome=0).explain()
    assert 'expected unfavourable outcomes is 0.175 lower for "Female" (0.856, n=1,395)' in words
    assert "The negative class is the favourable one" in words


def test_the_worst_bias_is_the_furthest_from_0():
    data = [3, 4, 0.5, 1.5], [1, 2, 1, 2], list("FFMM")
    report = torchfair.evaluate_regression(*data)
    assert report.compare(report).loc[("group", "bias_gap"), "self_worst_group"] == "F"
    assert torchfair.Disparity("bias", "worst")(*data) == 2
