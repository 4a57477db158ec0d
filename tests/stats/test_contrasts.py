"""Contrasts against published figures, outside oracles and working by hand."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn import metrics as sk
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep
from support import real_data

import torchfair as tf
from benchmarks.simulation import references
from torchfair._stats.contrasts.rows import contrast_rows
from torchfair._stats.results import IntervalOptions
from torchfair._tasks.catalog import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::torchfair.FairnessWarning", "error::RuntimeWarning")

TESTED = ["low", "high", "p_value", "adjusted_p"]


def classified(size, groups=3, seed=0, labels=()):
    rng = np.random.default_rng(seed)
    target, group = rng.random((size, *labels)) < 0.35, rng.integers(groups, size=size)
    shift = (0.4 * group / groups).reshape(-1, *[1] * len(labels))
    preds = 1 / (1 + np.exp(0.6 - rng.normal(size=target.shape) - (1.4 - shift) * target - shift))
    return {"preds": preds, "target": target, "groups": {"g": group, "site": rng.integers(3, size=size)}}


def rows_of(data, rows):
    return {name: rows_of(column, rows) if isinstance(column, dict) else column[rows] for name, column in data.items()}


def ends(row):
    return row["low"], row["high"]


def compas(levels=None):
    table = real_data("compas.csv")
    score = table["decile_score"] / 10 if levels is None else table["score_text"].map(levels)
    return tf.evaluate(score, table["two_year_recid"], table[["race", "sex", "age_cat"]], threshold=0.45)


THREE_LEVELS = {"Low": 0.1, "Medium": 0.5, "High": 0.9}


def test_compas_false_positive_rates_crude_and_by_age():
    report, place = compas(), ("race", "African-American", "fpr")
    crude = report.contrasts({"race": "Caucasian"}).loc[place]
    assert (crude["events"], crude["n"], crude["reference_events"], crude["reference_n"]) == (805, 1795, 349, 1488)
    assert crude["difference"] == pytest.approx(0.2139, abs=5e-5)
    assert ends(crude) == pytest.approx((0.182, 0.245), abs=6e-4)
    adjusted = report.contrasts({"race": "Caucasian"}, ["age_cat"]).loc[place]
    assert adjusted["difference"] == pytest.approx(0.1759, abs=5e-5)
    assert ends(adjusted) == pytest.approx((0.144, 0.208), abs=6e-4)
    assert (adjusted["crude_difference"], adjusted["left_out"]) == (crude["difference"], 0)


def test_compas_observed_over_expected_differs_by_sex():
    row = compas().contrasts().loc["sex", "Female", "observed_expected"]
    assert (row["value"], row["reference_value"]) == pytest.approx((0.85567, 1.03062), abs=5e-6)
    assert row["adjusted_p"] < 0.001 and row["reference"] == "Male"


def test_compas_paired_change_in_the_auc_difference():
    table = compas(THREE_LEVELS).contrasts({"age_cat": "Greater than 45"}, baseline=compas())
    row = table.loc["age_cat", "25 - 45", "auc"]
    assert row["difference"] == pytest.approx(0.0288, abs=5e-5)
    assert row["difference"] == pytest.approx(row["model_difference"] - row["baseline_difference"])
    assert ends(row) == pytest.approx((0.011, 0.047), abs=1e-3) and round(row["p_value"], 3) == 0.002


def test_compas_gives_delongs_paired_z():
    """Beside a large reference on which the two models agree, the contrast is one group's own change."""
    table = real_data("compas.csv")
    old = (table["age_cat"] == "Greater than 45").to_numpy()
    rows = np.r_[old.nonzero()[0], np.tile((~old).nonzero()[0], 10)]
    deciles = table["decile_score"] / 10
    baseline, model = (
        tf.evaluate(score.to_numpy()[rows], table["two_year_recid"].to_numpy()[rows], old[rows], metrics=["auc_gap"])
        for score in (deciles, deciles.where(~old, table["score_text"].map(THREE_LEVELS)))
    )
    row = model.contrasts(baseline=baseline).xs("True", level="group").iloc[0]
    assert row["difference"] == pytest.approx(-0.0545, abs=5e-5)
    assert row["difference"] / (np.ptp(ends(row)) / 2 / 1.959964) == pytest.approx(-6.3417550, rel=0.015)


def test_chest_xrays_are_compared_by_patient():
    table = real_data("chest_xray_dice.csv.gz")
    report = tf.evaluate_segmentation(dice=table["rca_dice"], groups=table[["sex"]], subject_ids=table["patient_id"])
    row = report.contrasts().loc["sex", "F", "mean_dice"]
    assert (row["value"], row["reference_value"]) == pytest.approx((0.932648, 0.936975), abs=1e-6)
    sexes = [
        references.mean(rows["rca_dice"].to_numpy(), rows["patient_id"].to_numpy()) for _, rows in table.groupby("sex")
    ]
    expected = stats.norm.interval(0.95, row["difference"], np.sqrt(sum(sex.variance for sex in sexes)))
    assert ends(row) == pytest.approx(expected, abs=5e-5)


ORACLES = {
    "auc": lambda y, p, w: sk.roc_auc_score(y, p, sample_weight=w),
    "bce": lambda y, p, w: sk.log_loss(y, p, sample_weight=w),
    "tpr": lambda y, p, w: sk.recall_score(y, p > 0.5, sample_weight=w),
    "precision": lambda y, p, w: sk.precision_score(y, p > 0.5, sample_weight=w),
    "f1": lambda y, p, w: sk.f1_score(y, p > 0.5, sample_weight=w),
    "observed_expected": lambda y, p, w: (w * y).sum() / (w * p).sum(),
}


@pytest.mark.parametrize("reference", [None, [0], [0, 1]])
def test_both_sides_are_the_statistic_of_their_samples(reference):
    data, weight = classified(600, 4), np.random.default_rng(1).exponential(size=600)
    table = tf.evaluate(**data, threshold=0.5, sample_weight=weight).contrasts(
        reference and {"g": reference}, within_groups=False
    )
    group = data["groups"]["g"]
    sides = {"value": group == 3, "reference_value": np.isin(group, reference or [0, 1, 2])}
    for name, oracle in ORACLES.items():
        for side, rows in sides.items():
            expected = oracle(data["target"][rows], data["preds"][rows], weight[rows])
            assert table.loc[("g", "3", name), side] == pytest.approx(expected, abs=1e-10)
    assert len(table.loc["g"].index.unique("group")) == 4 - len(reference or [])


@pytest.mark.parametrize("counts", [(56, 70, 48, 80), (9, 10, 3, 10), (12, 30, 150, 300), (5, 56, 0, 29)])
def test_two_rates_get_about_newcombes_score_interval(counts):
    hits, size, other_hits, other_size = counts
    preds = np.r_[np.arange(size) < hits, np.arange(other_size) < other_hits]
    row = tf.evaluate(preds, groups=np.repeat([0, 1], [size, other_size])).contrasts().iloc[0]
    expected = confint_proportions_2indep(*counts, method="newcomb", compare="diff")
    assert ends(row) == pytest.approx(expected, abs=0.1 * np.ptp(expected))


def test_tight_dice_gets_about_welchs_interval():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0.934, 0.015, 30), rng.normal(0.898, 0.015, 30)
    report = tf.evaluate_segmentation(dice=np.r_[first, second], groups=np.repeat([0, 1], 30))
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    for row in (report.contrasts().iloc[0], report.intervals().iloc[0]):
        assert ends(row) == pytest.approx(expected, abs=0.1 * np.ptp(expected))


def test_the_mean_over_labels_with_patients_in_several_groups_matches_a_bootstrap_by_patient():
    rng, size = np.random.default_rng(0), 6000
    patient, group = np.arange(size) // 4, rng.choice(3, size, p=[0.6, 0.3, 0.1])
    latent = 2 * rng.normal(size=size // 4)[patient, None] + rng.normal(size=(size, 2)) + group[:, None]
    decisions, target = latent > [0, 1], rng.random((size, 2)) < [0.7, 0.3]
    report = tf.evaluate(decisions, target, {"g": group}, num_labels=2, subject_ids=patient)
    times = rng.multinomial(size // 4, np.full(size // 4, 4 / size), 1500)[:, patient].astype(float)

    def tpr(rows):
        return (times @ (decisions & target & rows[:, None]) / (times @ (target & rows[:, None]))).mean(1)

    for name, reference, others in ((0, None, group != 0), (2, None, group != 2), (1, {"g": 0}, group == 0)):
        row = report.contrasts(reference).loc["g", str(name), "tpr"]
        assert np.ptp(ends(row)) == pytest.approx(2 * 1.96 * np.std(tpr(group == name) - tpr(others)), rel=0.06)
    each = report.class_contrasts().xs("tpr", level="statistic")["difference"].groupby("group").mean()
    assert report.contrasts().xs("tpr", level="statistic")["difference"].tolist() == pytest.approx(each.tolist())


@pytest.mark.parametrize("extra", ["", "subject_ids", "sample_weight"])
def test_the_variance_of_a_reference_is_that_of_its_samples_as_one_group(extra):
    data, rng = classified(900, 4, labels=(2,)), np.random.default_rng(0)
    group = data["groups"]["g"]
    more = {"subject_ids": 4 * rng.integers(50, size=900) + group, "sample_weight": rng.exponential(size=900)}
    data |= {name: column for name, column in more.items() if name == extra}
    among_four, of_two = (
        tf.evaluate(**data | {"groups": {"g": codes}}, num_labels=2, threshold=0.5)
        for codes in (group, group.clip(0, 1))
    )
    for tables in (
        (among_four.contrasts(), of_two.contrasts()),
        (among_four.class_contrasts(), of_two.class_contrasts()),
    ):
        first, second = (
            table.loc["g", "0"].query("statistic in ['tpr', 'f1', 'bce', 'observed_expected']") for table in tables
        )
        np.testing.assert_allclose(first[["low", "high"]], second[["low", "high"]], atol=2e-4)


def test_adjusted_p_is_holms_with_mirror_images_counted_once():
    data = classified(900, 2)
    table = tf.evaluate(data["preds"], data["target"], data["groups"]["g"], threshold=0.5).contrasts()
    first, second = (table.xs(group, level="group").droplevel(0) for group in "01")
    distinct = first.drop(["tnr", "ece"])
    assert distinct["adjusted_p"].tolist() == pytest.approx(multipletests(distinct["p_value"], method="hs")[1])
    assert first.loc["tnr", "adjusted_p"] == first.loc["fpr", "adjusted_p"] == second.loc["fpr", "adjusted_p"]


def test_intervals_and_tests_agree_in_small_groups():
    for seed, confidence in enumerate([0.95, 0.8, 0.99, 0.6]):
        report = tf.evaluate(**classified(120, 6, seed), subject_ids=np.arange(120) // 2)
        table = report.contrasts(confidence=confidence).dropna(subset="p_value")
        assert ((table["p_value"] < 1 - confidence) == ((table["low"] > 0) | (table["high"] < 0))).all()
        assert (table["low"] <= table["difference"]).all() and (table["difference"] <= table["high"]).all()
        gaps = report.intervals(confidence).filter(regex="_gap|_difference", axis=0)
        assert ((gaps["p_value"] < 1 - confidence) == (gaps["low"] > 0)).all()
        assert not ((gaps["p_value"] < 1 - confidence) & (gaps["chance"] > gaps["value"])).any()


def test_standardising_by_hand():
    # TPR is 0.9 in the young and 0.5 in the old at both sites; 20 of a's cases are of an age that b lacks.
    cells = [("a", "young", 90, 100), ("a", "old", 10, 20), ("b", "young", 18, 20), ("b", "old", 30, 60)]
    cells.append(("a", "child", 0, 20))
    rows = [(site, age, index < hits) for site, age, hits, size in cells for index in range(size)]
    table = pd.DataFrame(rows, columns=["site", "age", "found"])
    report = tf.evaluate(table["found"], np.ones(len(table), int), table[["site", "age"]])
    adjusted = report.contrasts(adjust_for="age")
    row = adjusted.loc["site", "a", "tpr"]
    assert row["value"] == row["reference_value"] == pytest.approx((120 * 0.9 + 80 * 0.5) / 200)
    assert (row["difference"], row["p_value"], row["left_out"], row["n"]) == (0, 1, 20, 120)
    assert row["crude_difference"] == pytest.approx(100 / 140 - 48 / 80)
    assert adjusted.index.unique("attribute").tolist() == ["site"]


def test_adjusted_auc_weighs_strata_by_their_positives():
    data = classified(900, 2)
    (group, site), target = data["groups"].values(), data["target"]
    rows = [(group == 0) & (site == k) for k in range(3)]
    each = [sk.roc_auc_score(target[chosen], data["preds"][chosen]) for chosen in rows]
    row = tf.evaluate(**data).contrasts(adjust_for=["site"]).loc["g", "0", "auc"]
    assert row["value"] == pytest.approx(np.average(each, weights=np.bincount(site[target])))


def test_a_numeric_column_adjusts_by_about_root_n_quantile_strata():
    rng = np.random.default_rng(0)
    group = np.arange(900) % 2
    target = rng.normal(50 + 4 * group, 10)
    error = 0.2 * (target - 50) + rng.normal(size=900)
    row = tf.evaluate_regression(target + error, target, group).contrasts(adjust_for="target").iloc[2]
    means = pd.Series(error).groupby([group, pd.qcut(target, 30, labels=False)]).mean()
    assert row.name[2] == "bias" and row["difference"] == pytest.approx((means[0] - means[1]).mean())


def test_too_little_overlap_gives_a_reason_and_the_crude_difference():
    data = classified(400, 2)
    data["groups"]["site"] = np.where(np.arange(400) < 60, 2, data["groups"]["g"])
    row = tf.evaluate(**data).contrasts(adjust_for=["site"]).loc["g", "0", "accuracy"]
    assert row[["value", "difference", *TESTED]].isna().all() and "340 of 400" in row["reason"]
    assert row["left_out"] == 340 and np.isfinite(row["crude_difference"])


def test_small_groups_are_in_no_figure_and_the_privileged_are_the_reference():
    data = classified(300)
    data["groups"] = np.array(["a", "b", "c"])[data["groups"]["g"]]
    data["groups"][:4] = "d"
    table = tf.evaluate(**data, min_group_size=5, threshold=0.5).contrasts().droplevel(0)
    assert table.loc["d"].drop(columns=["reference", "reason"]).isna().all(axis=None)
    assert table.loc["d", "reason"].str.contains("min_group_size=5").all()
    without = tf.evaluate(**rows_of(data, slice(4, None)), threshold=0.5).contrasts().droplevel(0)
    pd.testing.assert_frame_equal(table.drop("d"), without, check_dtype=False)
    named = tf.evaluate(**data).contrasts({"group": "A"})
    pd.testing.assert_frame_equal(tf.evaluate(**data, privileged="a").contrasts(), named)


@pytest.mark.parametrize("extra", [(), ("subject_ids", "sample_weight")])
def test_the_order_of_rows_changes_no_bit(extra):
    rng = np.random.default_rng(0)
    more = {"subject_ids": rng.integers(100, size=300), "sample_weight": rng.exponential(size=300)}
    data = classified(300, labels=(2,)) | {name: more[name] for name in extra} | {"sample_ids": np.arange(300)}
    other = data | {"preds": data["preds"] ** rng.uniform(0.5, 2, (300, 2))}

    def tables():
        report, baseline = (tf.evaluate(**rows_of(each, rng.permutation(300)), num_labels=2) for each in (data, other))
        return report.contrasts(), report.class_contrasts(), report.contrasts({"g": 0}, "site", baseline)

    for first, second in zip(tables(), tables(), strict=True):
        pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_counts_give_what_rows_give():
    data = classified(900, labels=(2,))
    options = {"threshold": 0.5, "num_labels": 2, "metrics": ["equalized_odds_difference", "accuracy_gap"]}
    rows, counts = (tf.ClassificationFairness(**options, **more) for more in ({}, {"num_groups": 3}))
    for metric in (rows, counts):
        metric.update(**data)
    rows, counts = rows.report(), counts.report()
    assert counts._analysis.cohort.everyone.count is not None and rows._analysis.cohort.everyone.count is None
    for adjust_for in (None, "site"):
        pd.testing.assert_frame_equal(*(each.class_contrasts(None, adjust_for) for each in (rows, counts)))
    exact, cautious = rows.contrasts(), counts.contrasts()  # counts do not say how the labels go together
    assert exact["difference"].tolist() == pytest.approx(cautious["difference"].tolist())
    assert (cautious["low"] <= exact["low"]).all() and (exact["high"] <= cautious["high"]).all()
    with pytest.raises(ValueError, match="only counts"):
        counts.contrasts(baseline=rows)


def test_a_model_against_itself_shows_no_change():
    report = tf.evaluate(**classified(300))
    table = report.contrasts(baseline=report).drop("ece", level="statistic")
    assert (table["difference"] == 0).all() and (table["p_value"] == 1).all()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: rows_of(data, slice(1, None)), "99 samples"),
        (lambda data: rows_of(data, slice(None, None, -1)), "'g' differs"),
        (lambda data: data | {"target": ~data["target"]}, "label differs in 100"),
        (lambda data: data | {"groups": {"g": data["groups"]["g"]}}, "lacks 'site'"),
        (lambda data: data | {"subject_ids": np.arange(100) // 2}, "subject_ids"),
        (lambda data: data | {"favorable_outcome": 0}, "favorable_outcome"),
    ],
)
def test_a_baseline_on_other_samples_is_refused(change, words):
    data = classified(100)
    with pytest.raises(ValueError, match=words):
        tf.evaluate(**data).contrasts(baseline=tf.evaluate(**change(data)))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"reference": {"race": 0}}, "attributes are 'g', 'site'"),
        ({"reference": {"g": 7}}, "no group of 'g'"),
        ({"reference": "0"}, "name the attribute"),
        ({"adjust_for": ["age"]}, "covariates="),
        ({"adjust_for": {"site": np.arange(60)}}, "takes names, but it is of type dict"),
        ({"adjust_for": np.arange(60)}, "takes names, but it holds 60"),
        ({"baseline": {}}, "another model's report"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_a_wrong_argument_is_named(arguments, words):
    with pytest.raises(ValueError, match=words):
        tf.evaluate(**classified(60)).contrasts(**arguments)


def test_the_default_tables_are_saved():
    report = tf.evaluate(**classified(200, labels=(2,)), num_labels=2)
    tables = report.contrasts(), report.class_contrasts()
    report.contrasts({"g": 0})
    loaded = tf.FairnessReport.from_json(report.to_json())
    for saved, table in zip((loaded.contrasts(), loaded.class_contrasts()), tables, strict=True):
        pd.testing.assert_frame_equal(saved, table)
    with pytest.raises(ValueError, match="need the samples"):
        loaded.contrasts({"g": 0})


def test_a_function_is_resampled_and_a_biased_statistic_has_no_test():
    def squared_error(preds, target):
        return (preds - target).square().mean()

    report = tf.evaluate(**classified(600), metrics=[tf.Disparity(squared_error), tf.Disparity("brier"), "ece_gap"])
    table = report.contrasts(resamples=200).loc["g", "0"]
    assert ends(table.loc["squared_error"]) == pytest.approx(ends(table.loc["brier"]), abs=0.006)
    assert table.loc["ece", TESTED].isna().all() and "biased" in table.loc["ece", "reason"]
    adjusted = report.contrasts(adjust_for="site", resamples=20).loc["g", "0"]
    assert adjusted.loc["squared_error", "difference"] == pytest.approx(adjusted.loc["brier", "difference"])
    assert "no influence function" in adjusted.loc["squared_error", "reason"]


def test_opposite_gaps_in_two_organs_show_in_each_and_cancel_in_the_mean():
    rng, sex = np.random.default_rng(0), np.arange(60) % 2
    target = torch.tensor([1] * 40 + [2] * 40).expand(60, 80)
    missed = rng.random((60, 80)) < np.where(np.arange(80) // 40 == sex[:, None], 0.5, 0.1)
    preds = target * torch.from_numpy(~missed)
    report = tf.evaluate_segmentation(preds.view(60, 8, 10), target.reshape(60, 8, 10), sex, num_classes=3)
    assert (report.class_contrasts()["adjusted_p"] < 1e-6).all() and (report.contrasts()["p_value"] > 0.05).all()
    family = pd.DataFrame(
        contrast_rows(report._analysis.evaluation, report._analysis.primary, IntervalOptions())
    ).query("adjusted_p < 0.05")
    assert family.query("difference < 0")[["group", "class"]].to_numpy().tolist() == [["0", "1"], ["1", "2"]]
    assert family["test"].nunique() == 2


@pytest.mark.parametrize("size", [1, 2, 5, 12, 40])
@pytest.mark.parametrize("extra", ["", "subject_ids", "sample_weight"])
def test_every_row_has_a_test_or_a_reason(size, extra):
    rng = np.random.default_rng(size)
    more = {"subject_ids": rng.integers(size // 3 + 1, size=size), "sample_weight": rng.exponential(size=size) ** 3}
    more = {name: column for name, column in more.items() if name == extra}
    data = classified(size, seed=size, labels=(2,))
    values = {"groups": data["groups"], **more}
    reports = [
        tf.evaluate(**data, **more, num_labels=2),
        tf.evaluate_regression(data["preds"][:, 0], data["preds"][:, 1], **values),
        tf.evaluate_segmentation(dice=data["preds"][:, 0].round(1), **values),
    ]
    for report in reports:
        tables = report.contrasts(), report.class_contrasts(), report.contrasts(None, "site", report)
        for table in filter(len, tables):
            assert (table["reason"].isna() == table[TESTED].notna().all(axis=1)).all()
            assert not (table["low"] > table["difference"]).any() and not (table["high"] < table["difference"]).any()


def test_thousands_of_groups_stay_within_memory():
    data = classified(30_000, 1500)
    group = data["groups"] = data["groups"]["g"]
    report = tf.evaluate(**data, num_groups=1500, threshold=0.5, metrics=["auc_gap", "accuracy_gap"])
    tracemalloc.start()
    table = report.contrasts().droplevel(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # a number for each sample and group would take 360 MB
    expected = sk.accuracy_score(data["target"][group != 7], data["preds"][group != 7] > 0.5)
    assert table.loc[("7", "accuracy"), "reference_value"] == pytest.approx(expected, abs=1e-12)


def test_every_method_has_its_references():
    for method in METHODS.values():
        years = set(re.findall(r"\b(?:19|20)\d\d\b", method.text))
        assert len(years) == len(method.references) and all(year in "".join(method.references) for year in years)


def age_bands(size, seed=0):
    """A calibrated model whose AUC is 0.76 in each band."""
    rng = np.random.default_rng(seed)
    age = rng.integers(3, size=size)
    prevalence = np.array([0.03, 0.15, 0.5])[age]
    target = rng.random(size) < prevalence
    return rng.normal(size=size) + target - 0.5 + np.log(prevalence / (1 - prevalence)), target, age


def test_differences_in_risk_between_the_other_groups_accuse_nobody():
    logits, target, age = age_bands(9000)
    report = tf.evaluate(logits, target, {"age": age}, metrics=["auc_gap"])
    assert (report.contrasts(within_groups=False)["high"] < 0).all()  # each is below the others pooled
    assert (report.contrasts()["p_value"] > 0.05).all() and "more than chance" not in report.explain()

    aucs = np.array([sk.roc_auc_score(target[age == k], logits[age == k]) for k in range(3)])
    cases = np.bincount(age, target)
    expected = [np.average(np.delete(aucs, k), weights=np.delete(cases, k)) for k in range(3)]
    assert report.contrasts()["reference_value"].tolist() == pytest.approx(expected)
    against_two = report.contrasts({"age": [1, 2]})
    assert against_two["reference_value"].tolist() == pytest.approx(expected[:1])


@pytest.mark.parametrize("images", [1, 3])
def test_the_width_against_a_mean_of_groups_is_that_of_repeated_samples(images):
    tables = []
    for seed in range(120):
        logits, target, age = (column.repeat(images) for column in age_bands(1500, seed))
        logits += (age == 1) * target
        patients = np.arange(1500).repeat(images)
        report = tf.evaluate(logits, target, {"age": age}, metrics=["auc_gap"], subject_ids=patients)
        tables.append(report.contrasts().loc["age", "2", "auc"][["difference", "low", "high"]])
    difference, low, high = np.array(tables, float).T
    assert (high - low).mean() / 2 == pytest.approx(1.96 * difference.std(), rel=0.15)


def test_references_and_covariates_in_any_container():
    data = classified(300, 2)
    code = data["groups"]["g"]
    expected = tf.evaluate(**data).contrasts({"g": 0}, ["site"]).loc["g"].to_numpy()[:, :7].astype(float)
    for column, options in ((code, {"group_names": {"g": ["F", "M"]}}), (code == 1, {})):
        report = tf.evaluate(**data | {"groups": data["groups"] | {"g": column}}, **options)
        for reference in (0, np.array([0]), torch.tensor(0)):
            found = report.contrasts({"g": reference}, pd.Index(["site"])).loc["g"]
            np.testing.assert_array_equal(found.to_numpy()[:, :7].astype(float), expected)
