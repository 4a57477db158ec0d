"""What a report claims: only what a contrast's own adjusted test shows, and the same in every form."""

import html
import re

import numpy as np
import pytest
from support import ROOT, real_data

from torchfair import FairnessReport, evaluate, evaluate_regression, evaluate_scores, evaluate_segmentation

ECG_LABELS = ["1dAVb", "RBBB", "LBBB", "SB", "AF", "ST"]
FINDING = re.compile(
    r'(?:In "(?P<label>[^"]+)", t|T)he (?P<title>[\w -]+) is (?P<size>[\d.]+) (?P<direction>lower|higher) for '
    r'"(?P<group>[^"]+)" \((?P<value>[\d.]+)[^)]*\) than for [^(]+\((?P<other>[\d.]+)[^)]*\): '
    r"95% interval (?P<low>[\d.]+) to (?P<high>[\d.]+), adjusted p [<=] (?P<p>[\d.]*\d)"
)


def confusion(attribute="sex", options=None, **groups):
    """A report from each group's (true positives, false negatives, true negatives, false positives)."""
    counts = np.concatenate(list(groups.values()))
    preds, target = (np.tile(cells, len(groups)).repeat(counts) for cells in ([1, 0, 0, 1], [1, 1, 0, 0]))
    names = np.repeat(list(groups), 4).repeat(counts)
    metrics = ["equalized_odds_score", "false_positive_rate_difference", "accuracy_gap"]
    return evaluate(preds, target, {attribute: names}, metrics=metrics, **options or {})


def headline(report):
    return report.explain().splitlines()[0]


def accuses(words):
    return "more than chance" in words or "adjusted p <" in words or "adjusted p =" in words


def reloaded(report):
    return FairnessReport.from_json(report.to_json())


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


class TestHeadline:
    def test_compas_is_about_african_american_defendants(self, compas):
        assert compas.by_group["n"].min() == 1  # the intersection has groups of one person
        assert headline(compas).startswith(
            'By race, the specificity is lower for "African-American" than for the other'
        )
        # ProPublica's table: 990 and 805 for them, and 2,681 and 1,282 for all.
        assert (
            '"African-American" (0.552, 990 of 1,795) than for the other groups (0.780, 1,691 of 2,168)'
            in compas.explain()
        )

    def test_it_is_the_strongest_whichever_statistic_it_is_in(self):
        report = confusion(F=(700, 300, 900, 100), M=(800, 200, 500, 500))
        assert headline(report) == 'By sex, the specificity is lower for "M" than for "F", by more than chance.'
        assert 'The sensitivity is 0.100 lower for "F" (0.700, 700 of 1,000)' in report.explain()
        assert "The false positive rate is 0.500 against 0.100." in report.explain()

    def test_the_lowest_value_is_not_the_finding(self):
        report = confusion("site", a=(800, 200, 900, 100), b=(700, 300, 900, 100), tiny=(1, 2, 9, 1))
        assert 'lower for "b"' in headline(report) and 'lower for "tiny"' not in report.explain()

    def test_the_privileged_can_be_the_worse_off(self):
        report = confusion(options={"privileged": "M"}, F=(800, 200, 900, 100), M=(600, 400, 900, 100))
        assert 'is 0.200 lower for "M" (0.600, 600 of 1,000) than for "F"' in report.explain()

    def test_one_group_s_lead_accuses_no_other(self):
        alike = dict.fromkeys("bcdefgh", (14, 6, 18, 2))
        line = headline(confusion("site", a=(60, 0, 54, 6), **alike))
        assert 'sensitivity is higher for "a" than for the other groups' in line and "no single group" in line

    def test_prevalence_is_no_accusation(self):
        report = confusion(F=(60, 40, 4500, 500), M=(3000, 2000, 90, 10))
        assert "no group was found to do worse in sensitivity, false positive rate or specificity" in headline(report)
        assert "Unequal prevalence alone can cause such a difference" in report.explain()
        assert "more than chance" not in report.explain()

    def test_it_leads_where_nothing_else_can_be_tested(self):
        scores, target = np.repeat([0.9, 0.1, 0.9, 0.1], [90, 10, 50, 50]), np.ones(200, int)
        report = evaluate(
            scores, target, np.repeat(["F", "M"], 100), threshold=0.5, metrics=["ece_gap", "accuracy_gap"]
        )
        assert 'the accuracy is lower for "M"' in headline(report) and "Unequal prevalence" in headline(report)

    def test_without_a_finding_it_says_what_is_still_possible(self):
        report = confusion(F=(30, 20, 40, 10), M=(35, 15, 40, 10))
        # Newcombe's interval for 30 of 50 against 35 of 50 reaches -0.276.
        assert "no group was found to do worse" in headline(report) and not accuses(report.explain())
        size = re.search(r'behind by up to ([\d.]+) in sensitivity \("F"\)', headline(report))[1]
        assert float(size) == pytest.approx(0.276, abs=0.01)

    def test_a_score_with_no_better_direction_only_differs(self):
        noise, later = np.random.default_rng(0).normal(size=200), np.arange(200) % 2
        assert "differ" not in headline(evaluate_scores({"error": noise + later}, later, higher_is_better=False))
        assert "does not judge either direction" in headline(evaluate_scores({"volume": noise + later}, later))
        assert "the bias is" in headline(evaluate_regression(noise + 2 * later - 1, np.zeros(200), later))

    def test_what_could_not_be_tested_is_not_called_fair(self):
        report = confusion("site", a=(40, 10, 40, 10), b=(40, 10, 40, 10), healthy=(0, 0, 40, 10))
        assert 'Not tested: the sensitivity of "healthy" (no positive labels)' in report.explain()
        assert headline(report).endswith("Some groups or statistics could not be tested.")
        nobody = confusion(F=(0, 50, 50, 0), M=(0, 50, 50, 0))
        assert (
            headline(nobody) == "By sex, everyone gets the same decision, so equal rates are not evidence of fairness."
        )


class TestClasses:
    def test_opposite_gaps_in_two_organs_are_both_found(self, organs):
        assert organs.summary.loc["sex", "dice_gap"] < 0.01
        for shown in (organs.explain(), " ".join(str(organs).split()), html.unescape(organs.to_html())):
            found = {(each["label"], each["group"]): float(each["size"]) for each in FINDING.finditer(shown)}
            assert found == pytest.approx({("tumour", "F"): 0.25, ("kidney", "M"): 0.25}, abs=0.015)
        assert 'In "liver", no group was found to do worse' in organs.explain()

    def test_print_and_markdown_show_each_organ(self, organs):
        value = organs.by_class.loc[("sex", "M", "kidney"), "mean_dice"]
        assert ["kidney", "M", "30", f"{value:.3f}", "0"] in [line.split() for line in str(organs).splitlines()]
        assert f"| kidney | M | 30 | {value:.3f} | 0 |" in organs.to_markdown()

    def test_a_label_is_named_only_with_its_own_test(self):
        # The widest gap is in the rare label, where it rests on 4 cases a group.
        rank = np.arange(1000)
        target = np.tile(np.column_stack([rank < 4, rank < 500]), (2, 1))
        preds = np.vstack([np.column_stack([rank < 1, rank < 300]), np.column_stack([rank < 4, rank < 400])])
        options = {"num_labels": 2, "class_names": ["rare", "common"], "metrics": ["equal_opportunity_difference"]}
        report = evaluate(preds, target, {"sex": np.repeat(["F", "M"], 1000)}, **options)
        assert headline(report).startswith('By sex, in "common", the sensitivity is lower for "F"')
        assert 'In "rare", no group was found to do worse' in report.explain()

    def test_two_of_five_ecgs_are_no_finding(self):
        data = real_data("ecg.csv")
        preds, target = (data[[f"{kind}_{label}" for label in ECG_LABELS]].to_numpy() for kind in ("prob", "y"))
        cuts = [0.124, 0.07, 0.05, 0.278, 0.390, 0.174]
        report = evaluate(preds, target, data[["sex"]], num_labels=6, class_names=ECG_LABELS, threshold=cuts)
        assert headline(report).startswith("By sex, no group was found to do worse")
        assert 'in sensitivity ("F" in "AF")' in headline(report)
        page = report.to_html()
        assert re.search(r"<td>0.400<small>[^<]*</small><small>2 of 5</small>", page) and "0.400, n=506" not in page


def test_no_sentence_contradicts_itself_or_the_table(compas):
    table, titles = compas.contrasts().sort_index(), compas.to_dict()["glossary"]
    names = {entry["title"]: name for name, entry in titles.items()}
    found = list(FINDING.finditer(compas.explain()))
    assert len(found) > 10 and "a fair model would show" not in compas.explain()
    for each in found:
        size, value, other, low, high, p = (float(each[key]) for key in ("size", "value", "other", "low", "high", "p"))
        assert 0 < low <= size <= high and p <= 0.05
        assert value - other == pytest.approx({"lower": -size, "higher": size}[each["direction"]], abs=0.0011)
        (row,) = table.xs((each["group"], names[each["title"]]), level=["group", "statistic"]).itertuples()
        assert row.adjusted_p < 0.05 and abs(row.difference) == pytest.approx(size, abs=0.00051)


def test_every_form_says_the_same(organs):
    line = headline(organs)
    for report in (organs, reloaded(organs)):
        page = html.unescape(re.sub("<[^>]*>", "", report.to_html()))
        for shown in (report.explain(), page, str(report), report._closing_table()):
            assert line in " ".join(shown.split())


def test_contrasts_wait_until_they_are_asked_for_and_without_them_nothing_is_claimed():
    report = confusion(F=(100, 900, 900, 100), M=(900, 100, 900, 100))
    assert "not tested" in str(report) and "intervals" not in report.to_dict()
    for saved in (reloaded(report), FairnessReport.from_json(ROOT / "tests" / "formats" / "report_1.json")):
        for shown in (saved.explain(), saved.to_html()):
            assert "no difference between groups was tested" in shown
            assert not accuses(shown) and "was found" not in shown
    report.contrasts()
    assert headline(reloaded(report)) == headline(report)


def test_a_fair_model_is_seldom_accused():
    accused = 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        target = random.random(600) < 0.3
        groups = {"sex": random.integers(2, size=600), "site": random.choice(3, 600, p=[0.7, 0.25, 0.05])}
        report = evaluate(random.normal(size=600) + 2 * target - 1, target, groups, intersectional=True)
        report.contrasts()
        accused += accuses(str(report))
    assert accused <= 4  # at 5%, more happen once in 60
