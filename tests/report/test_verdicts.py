"""Verdicts, the release gate, and their agreement in every form of a report."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import ROOT, real_data, scored

from torchfair import ClassificationFairness, FairnessReport, evaluate, evaluate_scores, evaluate_segmentation

PARITY, TPR, FPR = "statistical_parity_difference", "equal_opportunity_difference", "false_positive_rate_difference"


def rates(*groups, **options):
    """A report without labels, from (name, size, number of positive decisions)."""
    decisions = [int(index < positives) for _, size, positives in groups for index in range(size)]
    return evaluate(decisions, groups={"sex": [name for name, size, _ in groups for _ in range(size)]}, **options)


def labelled(false_alarms, size=1000, change=None, **options):
    """Each sex has `size` positives, 80% of them found, and `size` negatives. A label is (F's, M's) false alarms."""
    rank = np.arange(size)
    columns = [
        np.concatenate([rank < 0.8 * size, rank < female, rank < 0.8 * size, rank < male])
        for female, male in false_alarms
    ]
    preds = np.column_stack(columns).astype(int)
    target = np.repeat([1, 0, 1, 0], size)[:, None].repeat(len(columns), 1)
    if change:
        change(preds, target)
    names = [f"disease {index}" for index in range(len(columns))]
    options = {"metrics": [FPR], "num_labels": len(columns), "class_names": names} | options
    return evaluate(preds, target, {"sex": ["F"] * 2 * size + ["M"] * 2 * size}, **options)


def reloaded(report, **options):
    return FairnessReport.from_json(report.to_json(**options))


@pytest.mark.parametrize(
    ("groups", "verdict", "note"),
    [
        ((("F", 5000, 2500), ("M", 5000, 2550)), "within", None),
        ((("F", 10, 4), ("M", 10, 4)), "inconclusive", "partly inside"),
        ((("F", 10, 3), ("M", 10, 6)), "inconclusive", "partly inside"),
        ((("F", 1000, 300), ("M", 1000, 600)), "outside", None),
        ((("F", 1000, 1000), ("M", 1000, 1000)), "undefined", "same decision"),
        ((("F", 10, 3),), "undefined", "fewer than two groups"),
    ],
)
def test_the_whole_interval_decides(groups, verdict, note):
    report = rates(*groups)
    row = report.verdicts().loc[("sex", PARITY)]
    assert row["verdict"] == verdict
    assert row["note"] is None if note is None else note in row["note"]
    assert {"within": "2 of 2 checks pass"}.get(verdict, verdict) in report.explain()


def test_four_patients_pass_nothing():
    report = evaluate([0.9, 0.1, 0.8, 0.2], [1, 0, 1, 0], list("FFMM"))
    assert report.explain().endswith("0 of 3 checks pass; 3 inconclusive.")


def test_without_an_interval_nothing_is_settled():
    for males in (1510, 2500):
        table = reloaded(rates(("F", 5000, 1500), ("M", 5000, males)), intervals=False).verdicts()
        assert set(table["verdict"]) == {"inconclusive"} and table["note"].str.contains("saved without").all()
    old = FairnessReport.from_json(ROOT / "tests" / "formats" / "report_1.json")
    assert old.verdicts({"auc_gap": 0.1})["verdict"].tolist() == ["inconclusive"]
    with pytest.raises(AssertionError, match="saved without"):
        reloaded(rates(("F", 500, 100), ("M", 500, 400)), intervals=False).require(allow_inconclusive=True)


def test_opposite_differences_never_pass():
    report = evaluate(*(np.tile(column, 200) for column in ([0, 1, 1, 0], [1, 0, 1, 0], [0, 0, 1, 1])), privileged=0)
    assert report.summary.loc["group", "average_odds_difference"] == 0
    row = report.verdicts({"average_odds_difference": 0.1}).loc[("group", "average_odds_difference")]
    assert (row["value"], row["verdict"]) == (1, "outside")


def test_bands():
    report = evaluate(*scored(300))
    assert "auc_gap" not in report.verdicts().loc["group"].index
    verdicts = report.verdicts({"auc_gap": 0.9, "worst_group_auc": (0.99, 1), FPR: None}).loc["group"]
    assert verdicts.loc[["auc_gap", "worst_group_auc"], "verdict"].tolist() == ["within", "outside"]
    assert FPR not in verdicts.index
    with pytest.raises(ValueError, match="'auc_gaps'"):
        report.verdicts({"auc_gaps": 0.1})
    with pytest.raises(ValueError, match=r"not best at 0.*\(low, high\)"):
        report.verdicts({"disparate_impact": 0.8})


@pytest.mark.parametrize(
    ("options", "checked"),
    [
        ({}, ["observed_expected_ratio", TPR, FPR]),
        ({"score_type": "raw"}, [TPR, FPR]),
        ({"primary": ["sensitivity", "auc"]}, [TPR]),
        ({"primary": ["observed_expected"]}, ["observed_expected_ratio"]),
        ({"primary": ["selection_rate"]}, [PARITY, "disparate_impact"]),
        ({"metrics": ["equalized_odds_difference", "accuracy_gap"]}, ["equalized_odds_difference"]),
        ({"metrics": ["specificity_gap", "npv_gap"]}, ["specificity_gap"]),
    ],
)
def test_the_default_checks_are_of_the_primary_statistics(options, checked):
    assert evaluate(*scored(300), **options).verdicts().loc["group"].index.tolist() == checked


def test_equal_rates_pass_at_any_prevalence():
    counts = [8000, 2000, 950, 50, 800, 200, 9500, 500]  # accuracy is 0.81 and 0.94
    preds, target = (np.tile(cells, 2).repeat(counts) for cells in ([1, 0, 0, 1], [1, 1, 0, 0]))
    evaluate(preds, target, np.repeat(["F", "M"], 11_000)).require()


class TestEveryGroup:
    """Of 1,000, 85% has a 95% interval of 0.826 to 0.872, and 77% one of 0.743 to 0.796."""

    @pytest.mark.parametrize(
        ("others", "positives", "verdict"),
        [(1, 850, "within"), (1, 810, "inconclusive"), (1, 700, "outside"), (19, 770, "inconclusive")],
    )
    def test_the_lowest_decides(self, others, positives, verdict):
        report = rates(("F", 1000, positives), *((f"M{index}", 1000, 900) for index in range(others)))
        for each in (report, reloaded(report)):
            row = each.verdicts({"selection_rate": (0.8, 1)}).loc[("sex", "selection_rate")]
            assert (row["verdict"], row["value"]) == (verdict, positives / 1000) and '"F" decides' in row["note"]

    def test_any_name_of_a_statistic_and_each_label(self):
        report = labelled([(100, 100), (100, 300)], metrics=None)
        table = report.verdicts({"sensitivity": (0.75, 1), "fpr": 0.2}).loc["sex"]
        assert table.loc[["sensitivity", "fpr"], "verdict"].tolist() == ["within", "outside"]
        assert table.loc["fpr", "class"] == "disease 1"
        with pytest.raises(ValueError, match="must be .low, high."):
            report.verdicts({"sensitivity": 0.8})
        dice = evaluate_segmentation(dice=[0.8, 0.9] * 100, groups=[0] * 100 + [1] * 100)
        dice.require({"dice": (0.8, 1)})

    def test_a_group_without_a_value_is_no_pass(self):
        target = [0, 1] * 1000 + [0] * 500
        with pytest.raises(AssertionError, match="group/sensitivity is inconclusive.*'X'"):
            evaluate(target, target, ["F"] * 2000 + ["X"] * 500).require({"sensitivity": (0.8, 1)})


def test_a_score_does_not_get_the_band_of_a_metric_with_its_name():
    report = evaluate_scores({"accuracy": np.arange(40.0)}, np.arange(40) % 2)
    assert "accuracy_gap" in report.summary and report.verdicts().empty


class TestParity:
    TRUTH = np.concatenate([np.arange(1000) < 200, np.arange(1000) < 600]).astype(int)

    def perfect(self, **options):
        return evaluate(self.TRUTH, self.TRUTH, {"sex": ["F"] * 1000 + ["M"] * 1000}, **options)

    def test_a_perfect_diagnosis_passes(self):
        report = self.perfect()
        report.require()
        assert report.explain().endswith("2 of 2 checks pass.") and PARITY in report.summary

    @pytest.mark.parametrize(
        ("options", "bands"), [({"privileged": "M"}, None), ({"favorable_outcome": 0}, None), ({}, {PARITY: 0.1})]
    )
    def test_it_is_checked_when_asked_for(self, options, bands):
        assert self.perfect(**options).verdicts(bands).loc[("sex", PARITY), "verdict"] == "outside"


class TestSeveralLabels:
    def test_the_worst_decides_and_is_named(self):
        report = labelled([(100, 100)] * 12 + [(100, 310), (350, 100)])
        assert report.summary.loc["sex", FPR] == pytest.approx(0.46 / 14)
        row = report.verdicts().loc[("sex", FPR)]
        assert (row["verdict"], row["class"], row["value"]) == ("outside", "disease 13", pytest.approx(0.25))
        assert "disease 13" in row["note"] and "also outside in 'disease 12'" in row["note"]

    def test_outside_allows_for_the_number_of_labels(self):
        # 0.1 against 0.237 of 1,000 each is 2.25 standard errors past the band: beyond 1.96, and short of 2.91.
        assert labelled([(100, 237)]).verdicts()["verdict"].item() == "outside"
        assert labelled([(100, 237)] + [(100, 100)] * 13).verdicts()["verdict"].item() == "inconclusive"

    def test_within_needs_no_allowance(self):
        # 0.1 against 0.163 is 2.46 standard errors inside the band.
        assert labelled([(100, 163)] * 14).verdicts()["verdict"].item() == "within"

    @pytest.mark.parametrize("spoiled", [0, 1], ids=["one decision for all", "no negatives"])
    def test_a_label_without_evidence_prevents_within(self, spoiled):
        def change(*columns):
            columns[spoiled][:, 1] = 1

        report = labelled([(100, 100)] * 2, change=change)
        assert report.verdicts().loc[("sex", FPR), ["verdict", "class"]].tolist() == ["inconclusive", "disease 1"]
        assert labelled([(100, 400)] * 2, change=change).verdicts()["verdict"].item() == "outside"

    def test_a_signed_band_keeps_its_direction(self):
        report = labelled([(100, 100), (100, 300)], privileged="M")
        assert report.verdicts()["value"].item() == pytest.approx(-0.2)
        assert report.verdicts({FPR: (-0.5, 0.1)})["verdict"].item() == "within"

    def test_a_saved_report_gives_the_same(self):
        report = labelled([(100, 100), (100, 300)], metrics=None, privileged="M")
        without = reloaded(report, intervals=False).verdicts()
        assert set(without["verdict"]) == {"inconclusive"} and without.loc[("sex", FPR), "class"] == "disease 1"
        for saved in (reloaded(report), pickle.loads(pickle.dumps(report))):
            for bands in (None, {FPR: 0.3}):
                pd.testing.assert_frame_equal(saved.verdicts(bands), report.verdicts(bands))
                assert saved.explain(bands) == report.explain(bands)

    def test_the_worst_organ_decides(self):
        target = np.tile(np.repeat([1, 2, 3], 10), (200, 1))[:, None]
        preds = target.copy()
        preds[::2, :, ::10] = 0
        preds[100:, :, :5] = 0  # for half of the patients, the liver's Dice falls from about 0.97 to 2/3
        groups = ["F"] * 100 + ["M"] * 100
        report = evaluate_segmentation(preds, target, groups, num_classes=4, class_names=["liver", "lung", "bone"])
        assert report.summary.loc["group", "dice_gap"] < 0.15
        row = report.verdicts({"dice_gap": 0.15}).loc[("group", "dice_gap")]
        assert (row["verdict"], row["class"]) == ("outside", "liver")


class TestGroupsLeftOut:
    def test_one_under_min_group_size_is_named(self):
        report = rates(("F", 5000, 2500), ("M", 5000, 2500), ("X", 3, 0), min_group_size=10)
        row = report.verdicts().loc[("sex", PARITY)]
        assert (row["verdict"], row["note"]) == ("within", "left out by min_group_size: 'X'")
        assert "'X' (fewer than min_group_size=10 samples)" in report.explain()

    @pytest.mark.parametrize("options", [{}, {"min_group_size": 10}])
    def test_one_without_a_value_prevents_within(self, options):
        target = [0, 1] * 1000 + [0] * 500
        table = evaluate(target, target, ["F"] * 1000 + ["M"] * 1000 + ["X"] * 500, **options).verdicts().loc["group"]
        assert table.loc[[FPR, "equal_opportunity_difference"], "verdict"].tolist() == ["within", "inconclusive"]
        assert "'X'" in table.loc["equal_opportunity_difference", "note"]


class TestRequire:
    def test_it_names_each_check_that_is_not_within(self):
        data = real_data("compas.csv").query("race in ['African-American', 'Caucasian']")
        report = evaluate(data["decile_score"] / 10, data["two_year_recid"], data[["race"]], threshold=0.45)
        with pytest.raises(AssertionError, match=f"race/{FPR} is 0.214") as raised:  # ProPublica's 44.85% and 23.45%
            report.require()
        assert "race/equal_opportunity_difference" in str(raised.value) and "accuracy_gap" not in str(raised.value)
        assert "primary=" in str(raised.value)

    def test_it_does_not_depend_on_earlier_calls(self):
        report = rates(("F", 100, 50), ("M", 100, 50))
        report.require(confidence=0.5)
        report.intervals(confidence=0.5)
        with pytest.raises(AssertionError, match="inconclusive"):
            report.require()

    def test_allow_inconclusive_still_fails_what_is_outside_or_undefined(self):
        rates(("F", 10, 4), ("M", 10, 4)).require(allow_inconclusive=True)
        for females, verdict in ((300, "outside"), (1000, "undefined")):
            with pytest.raises(AssertionError, match=verdict):
                rates(("F", 1000, females), ("M", 1000, 1000)).require(allow_inconclusive=True)

    def test_inconclusive_is_no_pass(self):
        with pytest.raises(AssertionError, match="inconclusive"):
            rates(("F", 10, 4), ("M", 10, 4)).require()

    def test_nothing_to_check_is_no_pass(self):
        dice = evaluate_segmentation(dice=[0.8, 0.9] * 100, groups=[0] * 100 + [1] * 100)
        for report in (dice, ClassificationFairness().report()):
            with pytest.raises(AssertionError, match="nothing was checked"):
                report.require()
        assert dice.require({"dice_gap": 0.2}) is None
        with pytest.raises(AssertionError, match="auc_gap has a band, but the report does not hold it"):
            dice.require({"dice_gap": 0.2, "auc_gap": 0.1})


def test_compare_shows_a_flip_of_the_worse_off_group():
    row = rates(("F", 10, 2), ("M", 10, 8)).compare(rates(("F", 10, 8), ("M", 10, 3))).loc[("sex", PARITY)]
    assert row.tolist() == [pytest.approx(0.6), pytest.approx(0.5), pytest.approx(-0.1), "F", "M"]
    row = labelled([(100, 100), (100, 300)]).compare(labelled([(300, 100), (100, 100)])).loc[("sex", FPR)]
    assert row.tolist()[3:] == ["M", "F", "disease 1", "disease 0"]
    assert rates(("F", 10, 2), ("M", 10, 2)).compare(rates(("F", 10, 2)))["self_worst_group"].isna().all()
