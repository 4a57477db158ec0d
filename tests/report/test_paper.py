"""`FairnessReport.table` and `methods`."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.stats import quantile_test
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
        assert table.columns.tolist() == [
            "Cases/n",
            "AUC",
            "Sensitivity",
            "Specificity",
            "PPV",
            "NPV",
            "Observed/expected",
        ]
        assert table.index[-1] == ("All", "All") and table.map(type).eq(str).all(axis=None)
        for group, (tn, fp, fn, tp) in {"Caucasian": (1139, 349, 461, 505), "All": (2681, 1282, 1216, 2035)}.items():
            row = table.xs(group, level="group").iloc[0]
            assert row["Cases/n"] == f"{tp + fn:,}/{tn + fp + fn + tp:,}"
            for cell, (hits, misses) in zip(row.iloc[2:6], [(tp, fn), (tn, fp), (tp, fp), (tn, fn)], strict=True):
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
        assert table.iloc[2].tolist() == ["-/4", *"------"]

    def test_reloaded_and_empty(self):
        report = evaluate(PREDS, TARGET, SEX)
        assert "(" not in FairnessReport.from_json(report.to_json(intervals=False)).table().to_csv()
        table = report.table(confidence=0.8)
        assert FairnessReport.from_json(report.to_json(confidence=0.8)).table().equals(table)
        assert not table.equals(report.table())
        assert ClassificationFairness().report().table().empty

    def test_a_choice_of_statistics(self):
        report = evaluate(PREDS, TARGET, SEX, threshold=0.5)
        table = report.table(statistics=["accuracy", "sensitivity"])
        assert table.columns.tolist() == ["Cases/n", "Accuracy", "Sensitivity"]
        assert numbers(table.iloc[-1, 1])[0] == pytest.approx(np.mean((PREDS > 0.5) == TARGET), abs=0.0005)
        assert report.table(statistics="auc").columns.tolist() == ["Cases/n", "AUC"]
        with pytest.raises(ValueError, match="must be one of 'auc'"):
            report.table(statistics=["dice"])

    def test_patients_and_samples_with_no_group(self):
        groups = ["a"] * 6 + ["b"] * 3 + [None] * 2
        report = torchfair.evaluate_scores({"x": PREDS[:11]}, groups, subject_ids=[1, 1, 1, 2, 2, 3, 4, 4, 5, 6, 6])
        for each in (report, FairnessReport.from_json(report.to_json())):
            rows = each.table().droplevel("attribute")[["n", "Patients"]].to_records().tolist()
            assert rows == [("a", "6", "3"), ("b", "3", "2"), ("(missing)", "2", "-"), ("All", "11", "6")]

    def test_top_1_accuracy_has_rows_of_its_own(self):
        table = evaluate([0, 1, 2, 0] * 2, [0, 1, 2, 1] * 2, list("FFFFMMMM"), num_classes=3).table()
        assert table.loc[("group", "F", "All"), "Accuracy"].startswith("0.750 (")


class TestMedians:
    @staticmethod
    def report(shifts, **options):
        """A voxel that is predicted `shifts` away, or missed where that is 0."""
        row, shifts = np.arange(500), np.array(shifts)[:, None]
        preds, target = (row == shifts) & (shifts > 0), np.broadcast_to(row == 0, (len(shifts), 500)).copy()
        masks = (each[:, None].repeat(2, 1) for each in (preds, target))
        return torchfair.evaluate_segmentation(*masks, [0] * len(shifts), measures=["hd95"], spacing=(1, 1), **options)

    def test_one_missed_structure_does_not_swamp_a_distance(self):
        report = self.report([*range(1, 20), 0])
        low, high = quantile_test([*range(1, 20), 500]).confidence_interval()
        for each in (report, FairnessReport.from_json(report.to_json())):
            row = each.table().iloc[0]
            assert numbers(row["Median HD95 (spacing units)"]) == [10.5, low, high] and row["Missed"] == "1"
            assert "Mean HD95 (spacing units)" not in row
            assert "Mean HD95 (spacing units)" in each.table(statistics="hd95")
        assert "sign test, which we adapted" in report.methods()

    def test_repeated_samples_do_not_narrow_the_interval(self):
        once = self.report(range(1, 13)).table()
        thrice = self.report(np.arange(1, 13).repeat(3), subject_ids=np.arange(12).repeat(3)).table()
        assert thrice["Median HD95 (spacing units)"].equals(once["Median HD95 (spacing units)"])

    @pytest.mark.parametrize("weighting", ["sample", "subject"])
    def test_the_interval_covers_with_unequal_numbers_of_alike_samples(self, weighting):
        random, sites, patients = np.random.default_rng(0), 300, 25
        ids = np.repeat(np.arange(sites * patients), random.geometric(0.25, sites * patients))
        distances = np.exp(random.normal(size=sites * patients)[ids] + 0.1 * random.normal(size=len(ids)))
        groups = {"site": [f"site {site}" for site in ids // patients]}
        report = torchfair.evaluate_segmentation(hd95=distances, groups=groups, subject_ids=ids, weighting=weighting)
        medians = report.group_intervals().xs("median_hd95", level="statistic")
        assert ((medians["low"] <= 1) & (medians["high"] >= 1)).mean() >= 0.93

    def test_five_samples_have_no_interval(self):
        assert self.report([1, 2, 3, 4, 5]).table()["Median HD95 (spacing units)"].iloc[0] == "3.000"


class TestLatex:
    NAMES = ("<30", "50% & up", "a_b #1 $x^2$", "[site] ~{\\oops}", "*")

    @pytest.fixture
    def table(self):
        return evaluate(PREDS, TARGET, {"[r&d]": np.array(self.NAMES)[np.arange(300) % 5]}).table()

    def test_text_is_escaped_once(self, table):
        latex = table.to_latex()
        for words in (r"(95\% interval)", r"\textless{}30", r"50\% \& up", r"a\_b \#1 \$x\textasciicircum{}2\$"):
            assert words in latex
        assert table.to_latex(escape=True) == latex and "50% & up" in table.to_latex(escape=False)
        assert r"50\% \& up" in table.loc["[r&d]", ["AUC"]].to_latex() and "50% & up" in table.to_csv()

    @pytest.mark.skipif(shutil.which("pdflatex") is None, reason="pdflatex is not on PATH")
    def test_it_compiles(self, table, tmp_path):
        body = table.to_latex() + table.loc["[r&d]"].to_latex(columns=["AUC"]) + table.T.to_latex()
        preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        (tmp_path / "paper.tex").write_text(preamble + body + r"\end{document}", encoding="utf-8")
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, check=True)


class TestMethods:
    def test_it_says_only_what_was_done(self):
        methods = evaluate(PREDS, TARGET, {"sex": SEX}, threshold=0.3).methods()
        assert f"torchfair {torchfair.__version__} on 300 samples, with {TARGET.sum()} cases" in methods
        for phrase in ("read as probabilities", "above a probability of 0.3", "as independent", "Holm", "DeLong ER"):
            assert phrase in methods
        for phrase in ("chosen", "cluster", "weights", "left out", "Calibration was", "standardised", "bootstrap"):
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
        plain = report.methods()
        methods = report.methods(reference={"site": "a"}, adjust_for="sex", calibration=True)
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
            assert phrase in methods
        report.calibration()
        report.contrasts(reference={"site": "a"}, adjust_for="sex")
        assert FairnessReport.from_json(report.to_json()).methods() == report.methods() == plain

    def test_a_baseline_and_a_wrong_name(self):
        report = evaluate(PREDS, TARGET, SEX)
        assert "set against a baseline model" in report.methods(baseline=evaluate(PREDS**2, TARGET, SEX))
        with pytest.raises(ValueError, match="adjust_for names 'agee'"):
            report.methods(adjust_for="agee")

    def test_our_own_adjustments_and_the_definitions(self):
        options = {"num_classes": 3, "measures": ["hd95", "lesion_recall"], "subject_ids": np.arange(8) // 2}
        methods = torchfair.evaluate_segmentation(*label_maps(8), [0] * 4 + [1] * 4, **options).methods()
        for pattern in (
            "adjustments are torchfair.s own",
            "Šidák Z",
            "HD95[^.]*95th percentile",
            "lesion[^.]*connected",
        ):
            assert re.search(pattern, methods)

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
    assert "the 80% intervals" in report.methods(0.8)
    assert report.table().equals(usual) and "80%" not in report.methods()


def test_the_methods_give_a_cut_near_1_in_full():
    for preds, words in (
        ([0.1, 0.99998, 0.99999, 1], "a probability of 0.999985,"),
        ([-3.5, 20, 22, 30], "a logit of 21,"),
    ):
        report = evaluate(preds * 2, [0, 0, 1, 1] * 2, list("FFFFMMMM"))
        assert words in report.methods()


def test_the_methods_name_a_reference_that_another_attribute_also_has():
    report = evaluate(PREDS, TARGET, {"site": GROUP, "smoker": np.arange(300) % 2})
    assert 'took "0" for site as the reference' in report.methods(reference={"site": 0})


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
