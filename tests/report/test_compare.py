"""`compare`, against DeLong's test, McNemar's, Newcombe's interval and the paired t."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import label_maps, real_data

import torchfair
from torchfair import FairnessReport, compare, evaluate, evaluate_regression, evaluate_scores, evaluate_segmentation

pytestmark = pytest.mark.filterwarnings("ignore::torchfair.FairnessWarning")

TESTS = ["difference", "low", "high", "p_value"]


def paired_t(after, before):
    test = stats.ttest_rel(after, before)
    return pytest.approx([np.mean(after) - np.mean(before), *test.confidence_interval(), test.pvalue], rel=1e-5)


def found(*hits, n=400, groups=("F", "M"), **options):
    """Each group has `n` cases, of which the model finds the first `hits`."""
    decisions = np.concatenate([np.arange(n) < each for each in hits])
    return evaluate(decisions, np.ones_like(decisions), {"sex": np.repeat(groups, n)}, **options)


def two_by_two(both, only_model, only_baseline, neither):
    counts = [both, only_model, only_baseline, neither]
    reports = {
        name: evaluate(np.repeat(hits, counts), np.ones(sum(counts), int), np.zeros(sum(counts), int))
        for name, hits in {"a": [1, 0, 1, 0], "b": [1, 1, 0, 0]}.items()
    }
    return compare(reports).contrasts().loc["b", "All", "All", "tpr"]


@pytest.fixture
def dice():
    """Two models' scores of 60 named cases, and their sex."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.uniform(0.6, 0.9, 60), "sex": ["F", "M"] * 30}, [f"case {k}" for k in range(60)])
    return table.assign(b=table["a"] + rng.normal(0.01, 0.02, 60))


def of_dice(table, model, **options):
    return evaluate_segmentation(dice=table[model], groups=table[["sex"]], **options)


def test_the_change_in_auc_has_delong_s_paired_z():
    compas = real_data("compas.csv")
    scores = {"deciles": compas["decile_score"], "levels": compas["score_text"].map({"Low": 1, "Medium": 5, "High": 8})}
    reports = {
        name: evaluate(each / 10, compas["two_year_recid"], compas[["age_cat"]]) for name, each in scores.items()
    }
    row = compare(reports).contrasts().loc["levels", "age_cat", "Greater than 45", "auc"]
    assert row["difference"] == pytest.approx(-0.0545, abs=5e-5)
    assert row["value"] == reports["levels"].by_group.loc[("age_cat", "Greater than 45"), "auc"]
    assert row["difference"] / ((row["high"] - row["low"]) / 2 / 1.963) == pytest.approx(-6.341755, rel=3e-3)


def test_the_change_in_a_rate_agrees_with_mcnemar_and_newcombe():
    # Agresti's 1,600 voters: McNemar's chi-squared is (86 - 150) ** 2 / 236, and the interval -0.06 to -0.02.
    row = two_by_two(794, 86, 150, 570)
    assert stats.t.isf(row["p_value"] / 2, 1599) == pytest.approx(64 / 236**0.5, rel=0.01)
    assert row[["difference", "low", "high"]].tolist() == pytest.approx([-0.04, -0.0587, -0.0213], abs=2e-4)
    # Newcombe's score interval for 36, 12, 2 and 0 is 0.057 to 0.340.
    assert two_by_two(36, 12, 2, 0)[["low", "high"]].tolist() == pytest.approx([0.057, 0.340], abs=0.01)


@pytest.mark.parametrize(("gained", "lost"), [(3, 0), (4, 0), (6, 0), (7, 2), (12, 3), (10, 6)])
def test_few_disagreements_are_judged_as_by_mcnemar_s_mid_p(gained, lost):
    mid_p = 2 * stats.binom.cdf(lost, gained + lost, 0.5) - stats.binom.pmf(lost, gained + lost, 0.5)
    assert (two_by_two(50, gained, lost, 20)["p_value"] < 0.05) == (mid_p < 0.05)


def test_agreement_on_few_cases_is_not_taken_for_certainty():
    row, wilson = two_by_two(30, 0, 0, 20), stats.binomtest(0, 50).proportion_ci(method="wilson").high
    assert row["p_value"] == 1 and [-row["low"], row["high"]] == pytest.approx([wilson] * 2, abs=0.005)


def test_the_change_in_a_mean_is_the_paired_t_with_one_adjustment(dice):
    dice = dice.assign(c=dice["b"].to_numpy()[::-1])
    table = compare({name: of_dice(dice, name) for name in "abc"}).contrasts()
    assert table.index.names == ["model", "attribute", "group", "statistic"]
    assert table.index.tolist()[:3] == [
        ("b", *place, "mean_dice") for place in [("All", "All"), ("sex", "F"), ("sex", "M")]
    ]
    for model in "bc":
        for place, rows in {("All", "All"): dice, ("sex", "F"): dice[::2], ("sex", "M"): dice[1::2]}.items():
            row = table.loc[model, *place, "mean_dice"]
            assert row[TESTS].tolist() == paired_t(rows[model], rows["a"])
            assert row[["value", "baseline_value"]].tolist() == pytest.approx(rows[[model, "a"]].mean().tolist())
    assert table["adjusted_p"].min() == pytest.approx(1 - (1 - table["p_value"].min()) ** 6)


def test_a_group_that_drew_none_of_a_model_s_failures_is_not_called_better(dice):
    dice["b"] = dice["b"] + 0.01
    assert compare({name: of_dice(dice, name) for name in "ab"}).contrasts()["p_value"].max() < 0.001
    dice.loc["case 1", "b"] = 0
    table = compare({name: of_dice(dice, name) for name in "ab"}).contrasts().loc["b"]
    assert table.loc["sex", "F", "mean_dice"]["p_value"] > 0.2
    assert table.loc["All", "All", "mean_dice"][TESTS].tolist() == paired_t(dice["b"], dice["a"])


def test_patients_are_the_unit(dice):
    copies = dice.loc[dice.index.repeat(5)].reset_index()
    table = compare({name: of_dice(copies, name, subject_ids=copies["index"]) for name in "ab"}).contrasts()
    assert table.loc["b", "All", "All", "mean_dice"][TESTS].tolist() == paired_t(dice["b"], dice["a"])


@pytest.mark.parametrize("how", ["index", "sample_ids", "NaN"])
def test_named_cases_are_compared_on_those_that_all_models_have(dice, how):
    tables = {"a": dice[3:], "b": dice[:-5].sample(frac=1, random_state=0)}
    reports = {}
    for name, table in tables.items():
        ids = {"subject_ids": table.index.tolist()}
        if how == "sample_ids":
            table, ids = table.reset_index(), ids | {"sample_ids": table.index.tolist()}
        if how == "NaN":
            table, ids = dice.assign(**{name: table[name]}), {}
        reports[name] = of_dice(table, name, **ids)
    comparison, shared = compare(reports), dice[3:-5]
    women = shared[shared["sex"] == "F"]
    assert comparison.contrasts().loc["b", "All", "All", "mean_dice"][TESTS].tolist() == paired_t(
        shared["b"], shared["a"]
    )
    assert comparison.contrasts().loc["b", "sex", "F", "mean_dice"][TESTS].tolist() == paired_t(women["b"], women["a"])
    assert comparison.left_out == {"a": 5, "b": 3}
    assert 'the 52 samples that all of them have. That leaves out 5 of "a", 3 of "b".' in comparison.explain()
    gap = np.ptp(shared.groupby("sex")["b"].mean())
    assert comparison.summary.loc[("b", "sex", "dice_gap"), "value"] == pytest.approx(gap)


def test_a_baseline_is_paired_by_the_names_of_its_cases_too(dice):
    shuffled = pd.concat([dice[2:], dice[:2]])  # the groups still agree row by row
    expected = of_dice(dice, "b").contrasts(baseline=of_dice(dice, "a"))
    pd.testing.assert_frame_equal(of_dice(shuffled, "b").contrasts(baseline=of_dice(dice, "a")), expected)


def test_a_classifier_s_shared_samples_give_the_result_of_those_alone():
    rng = np.random.default_rng(1)
    target, group = rng.random(3000) < 0.3, rng.choice(["F", "M"], 3000)
    scores = {name: stats.norm.cdf(rng.normal(size=3000) + target) for name in "ab"}

    def compared(**rows):
        return compare(
            {
                name: evaluate(scores[name][at], target[at], group[at], sample_ids=at, threshold=0.6)
                for name, at in rows.items()
            }
        ).contrasts()

    shared = np.arange(100, 2900)
    pd.testing.assert_frame_equal(
        compared(a=np.arange(2900), b=rng.permutation(2900) + 100), compared(a=shared, b=shared)
    )


def test_a_gap_that_closed_only_because_the_better_group_got_worse():
    explained = compare({"plain": found(280, 360), "levelled": found(280, 284)}).explain()
    assert '"levelled" narrows a gap in sensitivity only by making the better group worse.' in explained
    assert '("M" minus "F") narrowed from 0.20 to 0.01' in explained and "only because the better group" in explained
    assert '"M" went from 0.90 to 0.71, and "F" from 0.70 to 0.70' in explained


def test_levelling_down_in_an_error_whose_lower_values_are_better():
    rng, sex = np.random.default_rng(0), np.repeat(["F", "M"], 300)
    error = rng.normal(size=600)
    scales = {"plain": np.where(sex == "F", 2, 1), "levelled": 2}
    reports = {name: evaluate_regression(error * scale, np.zeros(600), {"sex": sex}) for name, scale in scales.items()}
    men = np.abs(error[300:]).mean()
    assert f'got worse (levelling down): "M" went from {men:.2f} to {2 * men:.2f}' in compare(reports).explain()


@pytest.mark.parametrize(
    ("after", "said", "unsaid"),
    [
        ((356, 360), "narrows a gap in sensitivity, and nothing is shown to be worse", "got worse"),
        ((320, 324), "That is partly because the better group got worse", "only because"),
        ((280, 400), "has better results in sensitivity, but widens a gap", "narrow"),
        ((240, 320), "has worse results in sensitivity, and none is shown to be better", "the gap in"),
        ((360, 280), "moved from 0.20 to -0.20", "narrow"),
        ((282, 358), "That does not show that the two are equal", "by more than chance"),
    ],
)
def test_no_sentence_claims_more_than_its_test_shows(after, said, unsaid):
    explained = compare({"plain": found(280, 360), "new": found(*after)}).explain()
    assert said in explained and unsaid not in explained.split("Keep in mind")[0]


@pytest.fixture(scope="module")
def shifted():
    """A calibrated model, and one whose logits move by group. Women have fewer cases, and so more are missed."""
    rng, sex = np.random.default_rng(0), np.repeat(["F", "M"], 6000)
    logit = rng.normal(np.where(sex == "F", -1.5, -0.5), 1.5)
    target = rng.random(len(sex)) < 1 / (1 + np.exp(-logit))
    logits = {"plain": logit, "reweighted": logit + np.where(sex == "F", 0.5, -0.2)}
    return {name: evaluate(each, target, {"sex": sex}, threshold=0.5) for name, each in logits.items()}


def test_a_fix_that_broke_calibration(shifted):
    explained = compare(shifted).explain()
    assert re.search(r'"reweighted" narrows a gap in .*, but at a cost: it is worse in observed/expected', explained)
    before, after = (report.by_group.loc[("sex", "F"), "observed_expected"] for report in shifted.values())
    assert re.search(
        rf'Worse by more than chance: observed/expected in [^;]*"F" \({before:.2f} to {after:.2f}', explained
    )


def test_a_ratio_that_only_crossed_1_is_neither_better_nor_worse():
    target, group = np.arange(400) % 2, np.arange(400) // 200
    reports = {
        name: evaluate(np.full(400, risk), target, group, threshold=0.9) for name, risk in (("a", 0.45), ("b", 0.56))
    }
    explained = compare(reports).explain()
    assert "neither better nor worse" in explained and "Worse by" not in explained


def test_the_worst_groups_the_table_and_the_plot():
    comparison = compare({"plain": found(280, 360), "_new $x$": found(380, 340)})
    worst = comparison.worst_groups().xs("tpr", level="statistic")
    assert worst["group"].tolist() == ["F", "M"]
    np.testing.assert_allclose(worst[["value", "overall", "gap"]], [[0.7, 0.8, 0.2], [0.85, 0.9, 0.1]])
    assert worst.iloc[0][["low", "high"]].tolist() == pytest.approx(stats.binomtest(280, 400).proportion_ci())

    table = comparison.table(statistics="sensitivity")
    assert [cell[:6] for cell in table.loc["_new $x$", "Sensitivity"]] == ["0.900 ", "+0.100", "M", "0.850 "]
    assert r"\_new \$x\$" in table.to_latex()

    figure, axes = comparison.plot()
    np.testing.assert_allclose([each.get_offsets()[0] for each in axes.collections], [[0.8, 0.7], [0.9, 0.85]])
    assert [each.get_text() for each in figure.legends[0].get_texts()] == ["1  plain (baseline)", "2  _new $x$"]
    figure.canvas.draw()


def test_report_compare_is_the_summary_of_two_models(shifted):
    two, summary = shifted["plain"].compare(shifted["reweighted"]), compare(shifted).summary.loc["reweighted"]
    assert two[["other", "change", "other_worst_group"]].to_numpy().tolist() == summary.to_numpy().tolist()


def test_names_stay_text_and_unambiguous(tmp_path):
    name, groups = "<script>\n{{ 7 * 7 }}", ("All", "<img src=x>")
    comparison = compare({0: found(280, 360, groups=groups), name: found(380, 360, groups=groups)})
    table = comparison.contrasts()
    assert table.index.is_unique
    assert [table.loc[(name, attribute, "All", "tpr"), "value"] for attribute in ("All", "sex")] == [0.925, 0.95]
    assert 'all samples (0.80 to 0.93) and sex "All" (0.70 to 0.95)' in comparison.explain()
    assert r'"<script>\n{{ 7 * 7 }}" has better' in str(comparison)
    page = comparison.to_html(tmp_path / "models.html", title="<u>")
    assert page == (tmp_path / "models.html").read_text() and r"&lt;script&gt;\n{{ 7 * 7 }}" in page
    assert not re.search("<script|<img|<u>|nan", page + comparison._repr_html_())


def of_each_task(noise):
    rng, own = np.random.default_rng(0), np.random.default_rng(noise)
    groups, label, true = {"sex": ["F", "M"] * 100}, rng.random((200, 3)) < 0.4, rng.normal(size=200)
    scores, patients = 2 * label - 1 + noise * own.normal(size=(200, 3)), np.arange(200) // 4
    return {
        "labels": evaluate(scores, label, groups, num_labels=3, threshold=0.5, subject_ids=patients),
        "classes": evaluate(scores, label.argmax(1), groups, num_classes=3),
        "no labels": evaluate(scores[:, 0] + noise, None, groups),
        "weights": evaluate(scores[:, 0], label[:, 0], groups, sample_weight=rng.random(200), privileged="M"),
        "regression": evaluate_regression(true + noise * own.normal(size=200), true, groups),
        "survival": torchfair.evaluate_survival(
            stats.norm.cdf(noise * own.normal(size=200) - 4 * true),
            np.exp(true),
            label[:, 0] | label[:, 1],
            groups,
            horizon=1,
        ),
        "thresholds by group": evaluate(scores[:, 0], label[:, 0], groups, threshold="youden", threshold_by="sex"),
        "scores": evaluate_scores({"loss": noise * own.random(200), "age": true}, groups),
    }


def test_every_task_has_the_values_of_its_reports():
    for before, after in zip(of_each_task(1).values(), of_each_task(3).values(), strict=True):
        comparison = compare({"a": before, "b": after})
        table = comparison.contrasts().loc["b"]
        for (attribute, group, name), row in table.iterrows():
            expected = [
                report.overall[name] if attribute == "All" else report.by_group.loc[(attribute, group), name]
                for report in (after, before)
            ]
            assert row[["value", "baseline_value"]].tolist() == pytest.approx(expected, nan_ok=True)
            assert np.isnan(row["p_value"]) == (row["reason"] is not None)
        assert (table["adjusted_p"] < 0.05).any() and "by more than chance" in comparison.to_html()
        by_class = comparison.class_contrasts()
        for (_, *place, name), value in by_class.loc[by_class.index.isin(["sex"], "attribute"), "value"].items():
            assert value == pytest.approx(after.by_class.loc[tuple(place), name], nan_ok=True)


def test_twenty_models_of_masks():
    preds, target = label_maps(n=12, shape=(4, 5, 6))
    share_fixed = np.random.default_rng(0).random(target.shape)
    masks = {f"net {k}": np.where(share_fixed < k / 25, target, preds) for k in range(20)}
    reports = {name: evaluate_segmentation(each, target, ["F", "M"] * 6, num_classes=3) for name, each in masks.items()}
    comparison = compare(reports)
    liver = [reports[name].cases.query("`class` == '1'")["dice"] for name in ("net 19", "net 0")]
    assert comparison.class_contrasts().loc["net 19", "All", "All", "1", "mean_dice"][TESTS].tolist() == paired_t(
        *liver
    )
    assert '"net 19" has better results in mean Dice' in comparison.explain() and len(comparison.table()) == 20
    assert comparison.to_html().count('class="tf-marker"') == len(comparison.plot()[1].collections) == 20


def test_what_cannot_be_tested_says_why_and_is_never_called_equal():
    target, group = [0, 1] * 20 + [1], ["F"] * 20 + ["M"] * 20 + ["X"]
    scores = evaluate(np.linspace(0, 1, 41), target, group, threshold=0.5)
    comparison = compare({"scores": scores, "decisions": evaluate(target, target, group)})
    reasons = comparison.contrasts().loc["decisions", "reason"]
    assert "decisions" in reasons["All", "All", "auc"] and "too few independent" in reasons["group", "X", "tpr"]
    assert "could not be tested, such as" in comparison.explain()


def test_means_over_different_organs_are_not_tested():
    target = np.zeros((8, 4, 4), int)
    target[:, :2] = 1
    invented = target.copy()
    invented[:2, 3, 3] = 2
    masks = {"a": target, "b": invented}
    options = {"num_classes": 3, "average": "macro"}
    comparison = compare({k: evaluate_segmentation(each, target, [0, 1] * 4, **options) for k, each in masks.items()})
    assert "different classes" in comparison.contrasts().loc["b", "All", "All", "mean_dice"]["reason"]
    assert "allowed for, but 6 changes could not be tested." in comparison.explain()


def test_a_small_group_stays_hidden(dice):
    dice.loc["case 0", "sex"] = "X"
    comparison = compare({name: of_dice(dice, name, min_group_size=5) for name in "ab"})
    row = comparison.contrasts().loc["b", "sex", "X", "mean_dice"]
    assert row[["value", "baseline_value", *TESTS]].isna().all() and "min_group_size" in row["reason"]
    assert "X" not in comparison.worst_groups()["group"].tolist()


def test_reports_that_were_made_differently_are_named(dice):
    reports = {name: of_dice(dice, name, failure_below=limit) for name, limit in (("a", 0.7), ("b", 0.8))}
    assert "The reports differ in failure_below" in compare(reports).explain()
    assert "differ in" not in compare({"a": found(280, 360), "b": found(280, 300, threshold=0.3)}).explain()


def test_bad_input(dice):
    plain = found(280, 360)
    for reports, message in [
        ([plain, plain], "takes a dict .* This is a list"),
        ({"a": plain}, "at least two models"),
        ({1: plain, "1": plain}, "same name as text"),
        ({"a": plain, "b": "b.json"}, "'b' must be a report"),
        ({"a": plain, "b": FairnessReport.from_json(plain.to_json())}, "'b' is a saved report"),
        ({"a": plain, "b": evaluate([], [], {"sex": []})}, "'b' has no samples"),
        ({"a": plain, "b": of_dice(dice, "b")}, "'b' is a segmentation report"),
        ({"a": plain, "b": found(28, 36, n=40)}, "'b' cannot be compared with 'a'.* 800 samples, and this report 80"),
        ({"a": plain, "b": found(280, 360, groups=("M", "F"))}, "'sex' differs in 800 samples"),
        ({"a": plain, "b": evaluate([1] * 800, [0] * 800, {"sex": np.repeat(["F", "M"], 400)})}, "the label differs"),
        ({"a": plain, "b": evaluate([1] * 800, [1] * 800, {"site": [0] * 800})}, "attributes 'site'"),
        ({"a": of_dice(dice[:30], "a"), "b": of_dice(dice[30:], "b")}, "case names differ.* none in common"),
        ({"a": of_dice(dice, "a"), "b": of_dice(dice[:30], "b"), "c": of_dice(dice[30:], "b")}, "No sample is in all"),
        (dict.fromkeys("ab", evaluate([1, 0], [1, 1], {"All": ["All", "B"]})), "here means all samples"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare(reports)
    comparison = torchfair.compare({"a": plain, "b": plain})
    for call, message in [
        (lambda: comparison.plot("dice"), "'dice' is not among"),
        (lambda: comparison.plot(attribute="age"), "attribute must be among 'sex'"),
        (lambda: comparison.contrasts(95), "such as 0.95"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="holds its samples"):
        pickle.dumps(comparison)


@pytest.mark.parametrize("index", [[f"case {k}" for k in range(60)], pd.Index(range(60), name="id")])
@pytest.mark.parametrize(
    ("statistic", "made"),
    [
        ("mean_loss", lambda score, rows: evaluate_scores({"loss": score}, rows["sex"])),
        ("mae", lambda score, rows: evaluate_regression(score, 0 * score, rows["sex"])),
        ("brier", lambda score, rows: evaluate(score**0.5, [0] * len(rows), rows["sex"], metrics=["brier_gap"])),
    ],
)
def test_every_task_pairs_the_samples_that_an_index_names(dice, index, statistic, made):
    table = dice.set_axis(index).sort_values("sex")
    shuffled = table.sample(frac=1, random_state=0).sort_values("sex")  # the groups agree by position too
    for rows in (shuffled, shuffled[5:]):
        comparison = compare({"a": made(table["a"], table), "b": made(rows["b"], rows)})
        change = comparison.contrasts().loc["b", "All", "All", statistic]
        assert change[TESTS].tolist() == paired_t(rows["b"], rows["a"])
        assert comparison.left_out == {"a": 60 - len(rows), "b": 0}


def test_a_sample_with_a_threshold_in_only_one_model_is_left_out_of_both():
    sex, scores = ["F", "M", None] * 40, [0.6, 0.6, 0.2] * 40
    plain = evaluate(scores, [1] * 120, {"sex": sex}, threshold=0.5)
    by_sex = evaluate(scores, [1] * 120, {"sex": sex}, threshold={"F": 0.4, "M": 0.5}, threshold_by="sex")
    for reports in ({"a": plain, "b": by_sex}, {"a": by_sex, "b": plain}):
        comparison = compare(reports)
        change = comparison.contrasts().loc["b", "All", "All", "tpr"]
        assert change[["value", "baseline_value", "n"]].tolist() == [1, 1, 80]
        assert comparison.left_out == {"a": 40, "b": 40}
    assert compare({"a": by_sex, "b": by_sex}).left_out == {"a": 0, "b": 0}
    with pytest.raises(ValueError, match="only one has a threshold for 40 samples"):
        by_sex.contrasts(baseline=plain)


def test_selecting_more_is_no_better_model_but_selecting_fewer_levels_down():
    def selects(*counts):
        decisions = np.concatenate([np.arange(400) < each for each in counts])
        return evaluate(decisions, None, {"sex": np.repeat(["F", "M"], 400)})

    said = compare({"a": selects(100, 200), "more": selects(200, 300), "fewer": selects(100, 104)}).explain()
    assert '"more" differs, but is shown to be neither better nor worse.' in said
    assert '"fewer" narrows a gap in rate of positive decisions only by making the better group worse.' in said


def test_a_headline_that_names_a_narrowed_gap_names_a_widened_one():
    def made(*right):
        is_right, label = np.concatenate([np.arange(400) < each for each in right]), np.repeat([1, 1, 0, 0], 400)
        return evaluate(is_right == label, label, {"sex": np.repeat(["F", "M", "F", "M"], 400)})

    said = compare({"a": made(280, 360, 360, 360), "b": made(356, 360, 280, 360)}).explain()
    assert "it is worse in specificity. It also widens a gap in specificity.\n" in said


def test_quantiles_of_other_samples_and_part_of_a_patient_are_refused_with_their_cause(dice):
    def both(**options):
        table = dice.assign(age=range(60), patient=np.arange(60) // 3)
        return {
            name: evaluate_scores({"loss": rows[name]}, rows["age"], subject_ids=rows["patient"], **options)
            for name, rows in {"a": table, "b": table[10:]}.items()
        }

    with pytest.raises(ValueError, match=r"each binned 'age' at its own quantiles\. Give both one list of cut points"):
        compare(both(bins=2))
    with pytest.raises(ValueError, match="quantile groups of 'age', which a list of cut points"):
        torchfair.combine(both(bins={"age": 2}))
    with pytest.raises(ValueError, match="the same samples of each patient"):
        compare(both(bins=[30], weighting="subject"))
    assert compare(both(bins=[30])).left_out == {"a": 10, "b": 0} and len(torchfair.combine(both(bins=[30])))


@pytest.mark.parametrize("average", ["samples", "macro"])
def test_organs_are_paired_by_name_and_compared_where_every_model_has_a_score(dice, average):
    rng = np.random.default_rng(1)
    before = pd.DataFrame(rng.uniform(0.5, 0.9, (60, 2)), dice.index, ["liver", "spleen"])
    after = before + rng.normal(0.01, 0.02, (60, 2))
    after.loc[before["spleen"].nsmallest(10).index, "spleen"] = np.nan  # its hardest cases
    tables = {"a": before, "b": after.iloc[::-1, ::-1]}
    comparison = compare(
        {name: evaluate_segmentation(dice=each, groups=dice["sex"], average=average) for name, each in tables.items()}
    )
    before = before.where(after.notna())
    for organ in before:
        change = comparison.class_contrasts().loc["b", "All", "All", organ, "mean_dice"]
        assert change[TESTS].tolist() == paired_t(after[organ].dropna(), before[organ].dropna())
    means = [each.mean(axis=int(average == "samples")).mean() for each in (after, before)]
    change = comparison.contrasts().loc["b", "All", "All", "mean_dice"]
    assert change[["value", "baseline_value"]].tolist() == pytest.approx(means)
    assert "10 scores that only some of them have" in comparison.explain()


def test_one_of_several_scores_is_compared_where_every_model_has_it(dice):
    scores = {
        "a": {"loss": dice["a"], "time": dice["b"]},
        "b": {"loss": dice["b"].mask(dice["a"] > 0.8), "time": dice["b"]},
    }
    changes = compare({name: evaluate_scores(each, dice["sex"]) for name, each in scores.items()}).contrasts()
    kept = dice[dice["a"] <= 0.8]
    assert changes.loc["b", "All", "All", "mean_loss"][TESTS].tolist() == paired_t(kept["b"], kept["a"])
    assert changes.loc["b", "All", "All", "mean_time"]["n"] == 60


def test_labels_in_another_order_and_an_index_of_any_values():
    rng, index = np.random.default_rng(0), pd.Index([(1, 2), "\ud800", None, 2.5, *range(96)], dtype=object)
    scores = pd.DataFrame(rng.random((100, 2)), index, ["AF", "ST"])
    target = pd.DataFrame(rng.random((100, 2)) < 0.5, index, ["AF", "ST"])
    a, b = (evaluate(each, target, [0, 1] * 50, num_labels=2) for each in (scores, scores.iloc[:, ::-1]))
    for changes in (compare({"a": a, "b": b}).class_contrasts(), b.class_contrasts(baseline=a)):
        assert changes["difference"].abs().max() == pytest.approx(0, abs=1e-12)
