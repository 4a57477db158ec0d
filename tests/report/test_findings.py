"""What a report's summary says: who is served worst, how, and only what a test shows."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import real_data

from torchfair import FairnessReport, evaluate, evaluate_regression, evaluate_scores, evaluate_segmentation

ECG_LABELS = ["1dAVb", "RBBB", "LBBB", "SB", "AF", "ST"]
FINDING = re.compile(
    r'The (?P<title>[\w -]+?)(?: in "(?P<label>[^"]+)")? is (?P<size>[\d.]+) (?P<direction>lower|higher) for '
    r'"(?P<group>[^"]+)" \((?P<value>[\d.]+)[^)]*\) than for [^(]+\((?P<other>[\d.]+)[^)]*\): '
    r"95% interval (?P<low>[\d.]+) to (?P<high>[\d.]+), adjusted p [<=] (?P<p>[\d.]*\d)"
)
CALIBRATED = "A calibrated model shows this pattern"


def confusion(attribute="sex", options=None, **groups):
    """A report from each group's (true positives, false negatives, true negatives, false positives)."""
    counts = np.concatenate(list(groups.values()))
    preds, target = (np.tile(cells, len(groups)).repeat(counts) for cells in ([1, 0, 0, 1], [1, 1, 0, 0]))
    return evaluate(preds, target, {attribute: np.repeat(list(groups), 4).repeat(counts)}, **options or {})


def summary(report):
    return report.explain().split("\n\n")[0].splitlines()


def line(report, attribute="sex"):
    (found,) = (each for each in summary(report) if each.startswith(f"{attribute}:"))
    return found.partition(":")[2].strip()


def accuses(words):
    return "more than chance" in words or "adjusted p <" in words or "adjusted p =" in words


def reloaded(report, **options):
    return FairnessReport.from_json(report.to_json(**options))


def sexes(n):
    return np.arange(n) % 2, {"sex": np.tile(["F", "M"], n // 2)}


@pytest.fixture(scope="module")
def compas():
    data = real_data("compas.csv")
    groups = data[["race", "sex", "age_cat"]]
    return evaluate(data["decile_score"] / 10, data["two_year_recid"], groups, threshold=0.45, intersectional=True)


@pytest.fixture(scope="module")
def organs():
    """Women's tumours and men's kidneys each lose 40% of their voxels, which takes 0.25 off their Dice."""
    women = np.arange(60) % 2 == 0
    lost = np.random.default_rng(0).integers(0, 5, (60, 3)) + 40 * np.column_stack([women, ~women, women & False])
    target = np.tile(np.repeat([1, 2, 3], 100), (60, 1))
    preds = np.where(np.tile(np.arange(100), 3) < lost.repeat(100, 1), 0, target)
    groups, names = {"sex": np.where(women, "F", "M")}, ["tumour", "kidney", "liver"]
    return evaluate_segmentation(preds[:, None], target[:, None], groups, num_classes=4, class_names=names)


class TestFindings:
    def test_missed_cases_lead_over_surer_false_alarms(self):
        assert summary(confusion(F=(60, 40, 9800, 200), M=(90, 10, 9600, 400))) == [
            "20,200 samples. The model finds 150 of 200 cases (sensitivity 0.75) at specificity 0.97.",
            'sex: "F" has more cases missed (sensitivity 0.60 against 0.90) and "M" has more false alarms '
            "(4% against 2%), by more than chance.",
        ]

    def test_attributes_go_by_size_with_both_sides_of_each_shift(self):
        random = np.random.default_rng(0)
        (male, groups), age = sexes(20_000), random.integers(3, size=20_000)
        target = random.random(20_000) < 0.3
        preds = random.normal(size=20_000) + 2 * target + 0.3 * male + 0.5 * age > 1.6
        report = evaluate(preds, target, groups | {"age": np.array(["<30", "30-50", ">=50"])[age]})
        by_age, by_sex = summary(report)[1:]
        for found, missed, alarmed in ((by_age, "<30", ">=50"), (by_sex, "F", "M")):
            assert f'"{missed}" has more cases missed' in found and f'"{alarmed}" has more false alarms' in found
            assert "worst" not in found

    def test_a_gap_can_be_sure_and_small(self):
        assert line(confusion(F=(8000, 2000, 9000, 1000), M=(8300, 1700, 9000, 1000))) == (
            '"F" has more cases missed (sensitivity 0.80 against 0.83), by more than chance. No large gap is possible.'
        )

    def test_one_group_can_have_both_errors(self):
        assert line(confusion(F=(600, 400, 700, 300), M=(900, 100, 900, 100))).startswith(
            '"F" has more cases missed (sensitivity 0.60 against 0.90) and more false alarms (30% against 10%)'
        )

    def test_compas_has_propublica_s_finding(self, compas):
        assert compas.by_group["n"].min() == 1  # the intersection has groups of one person
        # ProPublica's table: 990 and 805 for African-American defendants, and 2,681 and 1,282 for all.
        assert '"African-American" has more false alarms (45% against 22%)' in line(compas, "race")
        assert '"Female" has its risk overestimated (observed/expected 0.86 against 1.03)' in line(compas)

    def test_the_privileged_can_be_the_worse_off(self):
        report = confusion(options={"privileged": "M"}, F=(800, 200, 900, 100), M=(600, 400, 900, 100))
        assert line(report).startswith('"M" has more cases missed (sensitivity 0.60 against 0.80)')
        assert 'is 0.200 lower for "M" (0.600, 600 of 1,000) than for "F"' in report.explain()

    def test_the_lowest_value_is_not_the_finding_but_is_not_hidden(self):
        report = confusion("site", a=(800, 200, 900, 100), b=(700, 300, 900, 100), tiny=(1, 2, 9, 1))
        found, _, unsettled = line(report, "site").partition("by more than chance")
        assert found.startswith('"b" has more cases missed') and "tiny" not in found
        assert 'Not settled: "tiny" is lowest (sensitivity 0.33 against 0.75), but has only 3 cases' in unsettled

    def test_a_second_group_that_is_worse_off_is_named(self):
        groups = {"small": (45, 55, 900, 100), "large": (1400, 600, 9000, 1000), "rest": (1800, 200, 9000, 1000)}
        found = line(confusion("site", **groups), "site")
        assert found.startswith('"small" has more cases missed') and 'Also worse off: "large".' in found
        assert "rest" not in found

    def test_the_other_side_of_a_shift_is_named_even_if_it_is_not_settled(self):
        found, _, unsettled = line(confusion(F=(70, 30, 9500, 500), M=(77, 23, 8200, 1800))).partition("than chance.")
        assert found.startswith('"M" has more false alarms (18% against 5%)') and '"F"' not in found
        assert unsettled == ' Not settled: "F" is lowest (sensitivity 0.70 against 0.77), which may be chance.'

    def test_a_small_finding_does_not_hide_the_same_group_s_missed_cases(self):
        found = line(confusion(F=(5, 5, 9700, 300), M=(8, 2, 9900, 100)))
        assert found.startswith('"F" has more false alarms') and "(sensitivity 0.50 against 0.80)" in found

    @pytest.mark.parametrize("options", [{}, {"privileged": "Caucasian"}])
    def test_a_positive_decision_may_be_a_harm_so_both_ends_are_named(self, options):
        data = real_data("compas.csv")
        found = line(evaluate(data["decile_score"] >= 5, groups=data[["race"]], **options), "race")
        # ProPublica's table: 805 and 1,369 of 3,696.
        assert re.search(r'"African-American" has a higher rate of positive decisions[a-z ]* \(0.59 against', found)
        assert '"Other" has a lower rate' in found and "worse" not in found

    def test_biases_of_opposite_signs_are_both_named(self):
        noise, (male, groups) = np.random.default_rng(0).normal(size=400), sexes(400)
        found = line(evaluate_regression(noise + np.where(male, 3, -3.3), np.zeros(400), groups))
        assert '"F" has predictions that are too low' in found and '"M" has predictions that are too high' in found
        assert '"M"' not in line(evaluate_regression(noise + np.where(male, 0.3, -3.3), np.zeros(400), groups))

    def test_the_bias_of_a_least_squares_fit_is_0(self):
        data = real_data("boston_regression.csv")
        report = evaluate_regression(data["prediction"], data["MEDV"], data[["AGE"]], bins={"AGE": [30, 55]})
        assert summary(report)[0].endswith("; bias 0.00.")
        tiny = evaluate_regression(data["MEDV"] * 2e-9, data["MEDV"] * 1e-9, {"old": data["AGE"] > 55})
        assert summary(tiny)[0].endswith("; bias 0.000000023.")  # the mean of MEDV is 22.5

    def test_one_group_s_lead_accuses_no_other(self):
        report = confusion("site", a=(60, 0, 54, 6), **dict.fromkeys("bcdefgh", (14, 6, 18, 2)))
        assert line(report, "site").startswith('"a" has a higher sensitivity than the other groups (1.00 against 0.70)')

    def test_only_primary_statistics_are_findings(self):
        groups = {"F": (60, 40, 4500, 500), "M": (3000, 2000, 90, 10)}  # equal rates at unequal prevalence
        assert not accuses(confusion(**groups).explain())
        chosen = line(confusion(options={"primary": ["ppv"]}, **groups))
        assert chosen.startswith('"F" has a lower PPV (0.107 against 0.997)') and "Unequal prevalence" in chosen

    def test_parity_is_primary_without_labels_or_when_asked_for(self):
        male, groups = sexes(1000)
        decisions = np.arange(1000) // 2 % 10 < 3 + 3 * male
        expected = '"F" has a lower rate of positive decisions (0.30 against 0.60)'
        assert line(evaluate(decisions, groups=groups)).startswith(expected)
        assert line(evaluate(decisions, decisions, groups, privileged="M")).startswith(expected)
        assert not accuses(evaluate(decisions, decisions, groups).explain())

    def test_a_favourable_negative_class_has_no_missed_cases(self):
        report = confusion(options={"favorable_outcome": 0}, F=(800, 200, 500, 500), M=(800, 200, 900, 100))
        assert "a lower sensitivity (0.50 against 0.90)" in line(report) and "missed" not in line(report)
        assert "take the negative class, which is favourable, as the positive one" in summary(report)[0]

    def test_regression_and_scores(self):
        noise, (male, groups) = np.random.default_rng(0).normal(size=400), sexes(400)
        found = line(evaluate_regression(noise - 2 * male, np.zeros(400), groups))
        assert '"M" has predictions that are too low (bias -' in found and "a higher mean absolute error" in found
        loss = evaluate_scores({"loss": noise + 5 + male}, groups, higher_is_better=False)
        assert line(loss).startswith('"M" has a higher mean loss')


class TestCalibration:
    @pytest.mark.parametrize("equal_prevalence", [False, True])
    def test_an_underestimated_risk_is_named_and_fails(self, equal_prevalence):
        random, (male, groups) = np.random.default_rng(0), sexes(20_000)
        risk = random.beta(2, 12, 20_000) * np.where(male | equal_prevalence, 2, 1)
        report = evaluate(risk.clip(0, 1) / (1 + male), random.random(20_000) < risk, groups)
        assert re.search(r'"M" has [^"]*its risk underestimated \(observed/expected (1\.9|2\.0)', line(report))
        assert "prevalence" not in report.explain()
        assert report.verdicts().loc[("sex", "observed_expected_ratio"), "verdict"] == "outside"

    def test_the_true_risk_shows_a_shift_that_prevalence_explains(self):
        random, (male, groups) = np.random.default_rng(0), sexes(20_000)
        risk = expit(1.3 * random.normal(size=20_000) + np.where(male, -0.8, -2.2))
        target = random.random(20_000) < risk
        found = line(evaluate(risk, target, groups))
        assert found.startswith('"F" has more cases missed') and '"M" has more false alarms' in found
        assert CALIBRATED in found and '(15% for "F" against 35%).' in found
        evaluate(risk, target, groups, primary=["observed_expected"]).require()
        assert CALIBRATED not in line(evaluate(risk > 0.3, target, groups))  # decisions cannot show calibration

    def test_too_few_cases_do_not_show_that_calibration_is_alike(self):
        random, (male, groups) = np.random.default_rng(0), sexes(600)
        risk = expit(1.3 * random.normal(size=600) + np.where(male, -0.8, -2.2))
        found = line(evaluate(risk, random.random(600) < risk, groups, threshold=0.3))
        assert CALIBRATED in found and found.endswith("but calibration could differ too.")

    def test_a_shift_at_equal_prevalence_is_not_excused(self):
        random, (male, groups) = np.random.default_rng(0), sexes(20_000)
        risk = expit(1.3 * random.normal(size=20_000) - 1)
        found = line(evaluate(risk ** np.where(male, 0.7, 1.3), random.random(20_000) < risk, groups))
        assert "more cases missed" in found and CALIBRATED not in found


class TestWithoutFindings:
    def test_a_model_that_is_bad_for_all_says_so_first(self):
        report = confusion(F=(19, 39, 900, 100), M=(19, 39, 900, 100))
        assert "finds 38 of 116 cases (sensitivity 0.33)" in summary(report)[0] and not accuses(report.explain())

    def test_a_small_site_is_lowest_and_not_settled(self):
        dice = np.r_[np.tile([0.7, 0.8, 0.9, 0.8], 25), 0.3, 0.6, 0.9]
        report = evaluate_segmentation(dice=dice, groups={"site": ["A", "B"] * 50 + ["G"] * 3})
        expected = 'not settled. "G" is lowest (mean Dice 0.60 against 0.80), but has only 3 samples.'
        assert line(report, "site") == expected

    def test_a_group_is_not_called_lowest_in_a_distance_that_is_highest(self):
        lengths = np.r_[np.tile([18, 19, 20, 19], 5), 4, 19, 20]
        preds = (np.arange(30) < lengths[:, None])[:, None, None].repeat(4, 2)
        target, sites = np.broadcast_to(np.arange(30) < 20, preds.shape).copy(), ["A"] * 20 + ["G"] * 3
        report = evaluate_segmentation(preds, target, {"site": sites}, measures=["dice", "hd95"])
        assert '"G" does worst (mean Dice' in line(report, "site") and "HD95" in line(report, "site")

    def test_many_samples_of_few_subjects_are_few(self):
        dice = np.r_[np.tile([0.7, 0.8, 0.9, 0.8], 25), np.repeat([0.3, 0.6, 0.9], 40)]
        groups, ids = {"site": ["A", "B"] * 50 + ["G"] * 120}, np.r_[3:103, np.repeat([0, 1, 2], 40)]
        found = line(evaluate_segmentation(dice=dice, groups=groups, subject_ids=ids), "site")
        assert '"G" is lowest (mean Dice 0.60 against 0.80), but has only 3 subjects.' in found

    @pytest.mark.parametrize(("spacing", "unit"), [(2, "spacing units"), (None, "voxels")])
    def test_distances_have_their_unit(self, spacing, unit):
        lost = np.r_[np.tile([1, 2, 3], 8), 2, 20]
        preds, target = np.arange(40) >= lost[:, None, None], np.ones((26, 1, 40), bool)
        groups = {"site": ["A"] * 24 + ["G"] * 2}
        report = evaluate_segmentation(preds, target, groups, measures=["dice", "hd95"], spacing=spacing)
        assert re.search(rf"mean HD95 [\d.]+ {unit} against [\d.]+ {unit}", line(report, "site"))

    def test_no_large_gap_is_possible_with_enough_samples(self):
        # The normal interval for 800 of 1,000 twice is 0.035 either way.
        found = line(confusion(F=(800, 200, 9000, 1000), M=(800, 200, 9000, 1000)))
        assert found == "no large gap is possible. The widest that the data allow is 0.04 in sensitivity."

    def test_two_groups_can_be_far_apart_and_each_near_the_rest(self):
        # Each is within 0.09 of the rest, but the two ends are 0.12 apart.
        ends = {"a": (7400, 2600, 9000, 1000), "c": (8600, 1400, 9000, 1000)}
        report = confusion("site", **ends, b=(32_000, 8000, 9000, 1000))
        assert report.contrasts().xs("tpr", level="statistic")[["low", "high"]].abs().max(axis=None) < 0.1
        assert "large gap" not in line(report, "site") and "large gap" not in line(reloaded(report), "site")
        alike = confusion("site", **dict.fromkeys("abc", (8000, 2000, 90_000, 10_000)))
        assert line(alike, "site").startswith("no large gap is possible")

    def test_what_could_not_be_tested_is_not_called_fair(self):
        alike = dict.fromkeys("ab", (1600, 400, 9000, 1000))
        assert line(confusion("site", **alike, healthy=(0, 0, 900, 100)), "site") == (
            'not settled. The sensitivity of "healthy" could not be tested (no positive labels).'
        )
        assert line(confusion(F=(0, 50, 50, 0), M=(0, 50, 50, 0))) == (
            "not tested. Everyone gets the same decision, so equal rates are not evidence of fairness."
        )
        assert line(confusion(F=(40, 10, 40, 10))) == "not tested. There are no two groups to compare."

    def test_a_report_saved_without_tests_claims_nothing(self):
        saved = reloaded(confusion(F=(100, 900, 900, 100), M=(900, 100, 900, 100)), intervals=False)
        for shown in (saved.explain(), str(saved), saved.to_html()):
            assert "saved without its contrasts" in shown and not accuses(shown)


class TestClasses:
    def test_the_mean_over_labels_comes_with_the_largest(self):
        random, (male, groups) = np.random.default_rng(0), sexes(6000)
        target = random.random((6000, 14)) < 0.1
        skill = np.where(male[:, None], 1.5, np.where(np.arange(14) == 3, 0.5, 1.25))
        names = [f"disease {index}" for index in range(14)]
        report = evaluate(
            skill * target + random.normal(size=target.shape) - 3, target, groups, num_labels=14, class_names=names
        )
        mean, single = report.by_group.loc["sex", "auc"], report.by_class["auc"].xs("disease 3", level="class")["sex"]
        assert line(report).startswith('"F" has') and "on average over the labels" in line(report)
        assert (
            f'a lower AUC ({mean["F"]:.2f} against {mean["M"]:.2f}; most in "disease 3", '
            f"{single['F']:.2f} against {single['M']:.2f})"
        ) in line(report)

    def test_several_classes_are_judged_by_top_1_accuracy(self):
        (male, groups), target = sexes(2000), np.arange(2000) // 20 % 10
        preds = np.where((male == 0) & (np.arange(2000) // 2 % 10 < 3), (target + 1) % 10, target)
        report = evaluate(preds, target, groups, num_classes=10)
        assert summary(report)[0].endswith("accuracy 0.85; mean sensitivity 0.85.")
        scores = evaluate(np.eye(10)[preds] * 0.5 + 0.05, target, groups, num_classes=10)
        assert "mean sensitivity 0.85 (each class at its own threshold); mean AUC" in summary(scores)[0]
        assert line(report).startswith('"F" has a lower accuracy (0.70 against 1.00)')
        assert report.verdicts({"accuracy_gap": 0.1}).loc[("sex", "accuracy_gap"), "verdict"] == "outside"

    def test_opposite_gaps_in_two_organs_are_both_found(self, organs):
        assert organs.summary.loc["sex", "dice_gap"] < 0.01
        for words in ('"F" has a lower mean Dice in "tumour"', '"M" has a lower mean Dice in "kidney"'):
            assert words in line(organs)
        found = {(each["label"], each["group"]): float(each["size"]) for each in FINDING.finditer(organs.explain())}
        assert found == pytest.approx({("tumour", "F"): 0.25, ("kidney", "M"): 0.25}, abs=0.015)

    @pytest.mark.parametrize("women_with_the_hard_organ", [0, 20])
    def test_a_hard_organ_that_one_group_has_more_often_accuses_nobody(self, women_with_the_hard_organ):
        dice = np.random.default_rng(0).normal([0.9, 0.85, 0.5], 0.03, (100, 3)).repeat(2, 0)
        dice[2 * women_with_the_hard_organ :: 2, 2] = np.nan
        report = evaluate_segmentation(dice=dice, groups=sexes(200)[1])
        assert report.summary.loc["sex", "dice_gap"] > 0.09
        assert not accuses(report.explain()) and not accuses(reloaded(report).explain())
        assert line(report).endswith("so their means over the classes cannot be compared.")

    def test_organs_missing_at_random_leave_the_mean_a_finding_and_hd95_hides_no_dice(self):
        random, (male, groups) = np.random.default_rng(0), sexes(400)
        dice = random.normal(0.8, 0.03, (400, 3)) + 0.05 * male[:, None]
        dice[random.random(dice.shape) < 0.2] = np.nan
        found = line(evaluate_segmentation(dice=dice, hd95=100 * (1 - dice) ** 2, groups=groups))
        assert found.startswith('"F" has a higher mean HD95 on average over the classes')
        assert "a lower mean Dice (0.80 against 0.85" in found

    def test_print_shows_each_organ(self, organs):
        value = organs.by_class.loc[("sex", "M", "kidney"), "mean_dice"]
        assert ["kidney", "M", "30", f"{value:.3f}", "0"] in [each.split() for each in str(organs).splitlines()]

    def test_two_of_five_ecgs_are_not_settled(self):
        data = real_data("ecg.csv")
        preds, target = (data[[f"{kind}_{label}" for label in ECG_LABELS]].to_numpy() for kind in ("prob", "y"))
        cuts = [0.124, 0.07, 0.05, 0.278, 0.390, 0.174]
        report = evaluate(preds, target, data[["sex"]], num_labels=6, class_names=ECG_LABELS, threshold=cuts)
        assert (
            line(report) == 'not settled. "F" is lowest in "AF" (sensitivity 0.40 against 1.00), but has only 5 cases.'
        )


def test_no_sentence_contradicts_itself_or_the_table(compas):
    table = compas.contrasts().sort_index()
    names = {entry["title"]: name for name, entry in compas.to_dict(intervals=False)["glossary"].items()}
    found = list(FINDING.finditer(compas.explain()))
    assert len(found) == 6 and len(compas.explain().splitlines()) < 40
    for each in found:
        size, value, other, low, high, p = (float(each[key]) for key in ("size", "value", "other", "low", "high", "p"))
        assert 0 < low <= size <= high and p <= 0.05
        assert value - other == pytest.approx({"lower": -size, "higher": size}[each["direction"]], abs=0.0011)
        (row,) = table.xs((each["group"], names[each["title"]]), level=["group", "statistic"]).itertuples()
        assert (row.value, abs(row.difference)) == pytest.approx((value, size), abs=0.00051)


def test_every_form_says_the_same(organs):
    for report in (organs, reloaded(organs)):
        page = html.unescape(re.sub("<[^>]*>", "", report.to_html()))
        for shown in (report.explain(), page, str(report)):
            assert line(organs) in " ".join(shown.split())


def test_decisions_have_no_auc_in_any_form():
    report = confusion(F=(60, 40, 980, 20), M=(90, 10, 960, 40))
    for each in (report, reloaded(report)):
        for shown in (each.explain(), str(each), each.to_html(), each.to_markdown(), each.methods(), str(each.table())):
            assert not re.search(r"AUC|\bauc|DeLong|ross-entropy|[Oo]bserved.expected", shown)


def test_the_group_behind_equalized_odds_is_that_of_the_wider_gap():
    groups = {"<30": (51, 49, 9700, 300), "30-50": (770, 230, 8800, 1200), ">=50": (800, 200, 7700, 2300)}
    report, key = confusion("age", **groups), ("age", "equalized_odds_difference")
    assert report.summary.loc[key] == pytest.approx(0.80 - 0.51)
    assert report.compare(reloaded(report)).loc[key, ["self_worst_group", "other_worst_group"]].tolist() == ["<30"] * 2
    saved = pd.DataFrame(report.to_dict(intervals=False)["findings"]).set_index(["attribute", "metric"]).loc[key]
    assert saved["worst_group"] == saved["extremes"][0]["worst"]["group"] == "<30"


def test_a_fair_model_is_seldom_accused():
    accused = 0
    for seed in range(150):
        random = np.random.default_rng(seed)
        risk = expit(2 * random.normal(size=600) - 1)
        groups = {"sex": random.integers(2, size=600), "site": random.choice(3, 600, p=[0.7, 0.25, 0.05])}
        accused += accuses(evaluate(risk, random.random(600) < risk, groups)._summary())
    assert accused <= 0.07 * 150


def test_a_large_gap_leads_over_a_small_surer_one():
    leads = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        missed, alarms = random.binomial(150, [0.35, 0.1]), random.binomial(10_000, [0.02, 0.05])
        cells = np.column_stack([150 - missed, missed, 10_000 - alarms, alarms])
        leads += 'sex: "F" has more cases missed' in confusion(F=cells[0], M=cells[1])._summary()
    assert leads >= 90
