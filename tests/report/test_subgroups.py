"""`worst_subgroups`, against pandas and a search by brute force."""

import html
import pickle
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from support import ROOT

import torchfair as tf
from benchmarks.simulation.subgroups import patients, selected

pytestmark = pytest.mark.filterwarnings("ignore::torchfair.FairnessWarning")
COLUMNS = ["rule", "conditions", "n", "value", "reference_value", "difference", "adjusted_p"]


def people(size=1500, seed=0):
    """The model is wrong more often about older women at site B."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"sex": rng.choice(["F", "M"], size), "site": rng.choice(["A", "B", "C"], size)})
    table = table.assign(age=rng.integers(20, 90, size), label=rng.random(size) < 0.6, noise=rng.normal(size=size))
    table["planted"] = (table["sex"] == "F") & (table["site"] == "B") & (table["age"] >= 55)
    table["wrong"] = rng.random(size) < 0.1 + 0.6 * table["planted"]
    return table.assign(preds=np.where(table["wrong"] != table["label"], 0.8, 0.2), weight=rng.uniform(0.5, 2, size))


def classified(table, groups=("sex", "site"), **options):
    options = {"covariates": table[["age"]], "threshold": 0.5} | options
    return tf.evaluate(table["preds"], table["label"], table[list(groups)], **options)


def scored(loss, groups, **options):
    return tf.evaluate_scores({"loss": np.asarray(loss, float)}, groups, higher_is_better=False, **options)


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize(
    ("statistic", "of_rows"),
    [
        ("sensitivity", lambda rows: np.average(~rows["wrong"], weights=rows["weight"] * rows["label"])),
        ("fpr", lambda rows: np.average(rows["wrong"], weights=rows["weight"] * ~rows["label"])),
        ("brier", lambda rows: np.average((rows["preds"] - rows["label"]) ** 2, weights=rows["weight"])),
    ],
)
def test_the_planted_subgroup_is_found_with_the_figures_of_pandas(statistic, of_rows):
    table = people()
    found = classified(table, sample_weight=table["weight"]).worst_subgroups(statistic)
    assert list(found) == COLUMNS and found["adjusted_p"].is_monotonic_increasing
    masks = [selected(table, conditions) for conditions in found["conditions"]]
    for row, mask in zip(found.itertuples(), masks, strict=True):
        assert row.n == mask.sum()
        assert (row.value, row.reference_value) == pytest.approx((of_rows(table[mask]), of_rows(table[~mask])))
    assert overlap(masks[0], table["planted"]) > 0.8 and found["adjusted_p"][0] == 1 / 200
    assert found["difference"][0] == pytest.approx(found["value"][0] - found["reference_value"][0], rel=0.3)
    assert all(2 * (first & second).sum() < min(first.sum(), second.sum()) for first, second in combinations(masks, 2))


def test_the_rule_and_p_value_are_those_of_a_search_by_brute_force():
    rng = np.random.default_rng(3)
    table = pd.DataFrame(rng.integers(2, size=(200, 3)), columns=list("abc"))
    loss = rng.normal(size=200) + 0.55 * (table["a"] * table["c"]).to_numpy()
    rules = [
        {name: [value] for name, value in zip("abc", values, strict=True) if value is not None}
        for values in list(product([None, 0, 1], repeat=3))[1:]
    ]
    masks = [selected(table, rule) for rule in rules]

    def t(values, mask):
        sides = values[:, mask], values[:, ~mask]
        variance = sum(np.maximum(side.var(1), loss.var()) / side.shape[1] for side in sides)
        return (sides[0].mean(1) - sides[1].mean(1)) / np.sqrt(variance)

    observed = np.ravel([t(loss[None], mask) for mask in masks])
    permuted = rng.permuted(np.tile(loss, (5000, 1)), axis=1)
    largest = np.max([t(permuted, mask) for mask in masks], 0)
    row = scored(loss, table).worst_subgroups("loss", top=1, resamples=5000).iloc[0]
    own = observed[rules.index(row["conditions"])]
    assert own >= 0.95 * observed.max()
    assert row["adjusted_p"] == pytest.approx((largest >= own).mean(), rel=0.5)  # it stops after 20 exceed


def test_two_subgroups_are_two_rows_and_the_third_is_chance():
    table = people(6000)
    other = (table["site"] == "C") & (table["age"] < 40)
    report = scored(
        table["noise"] + 3 * table["planted"] + other, table[["sex", "site", "age"]], bins={"age": [40, 55]}
    )
    found = report.worst_subgroups("loss")
    assert list(found["rule"][:2]) == ['age >= 55 and sex = "F" and site = "B"', 'age < 40 and site = "C"']
    assert found["conditions"][1] == {"age": (-np.inf, 40), "site": ["C"]}
    assert list(found["adjusted_p"] < 0.05) == [True, True, False]
    assert len(report.worst_subgroups("loss", depth=1, top=1, resamples=0)["conditions"][0]) == 1


@pytest.mark.parametrize("by_patient", [False, True])
def test_any_order_of_the_rows_gives_the_same_bits(by_patient):
    table = people(600).assign(patient=lambda rows: [f"p{row // 3}" for row in rows.index])

    def search(rows):
        preds, labels = np.c_[rows["preds"], rows["noise"] > 0], np.c_[rows["label"], rows["weight"] > 1]
        options = {"subject_ids": rows["patient"], "sample_weight": rows["weight"]} if by_patient else {}
        report = tf.evaluate(
            preds, labels, rows[["sex", "site"]], covariates=rows[["age"]], num_labels=2, threshold=0.5, **options
        )
        return report.worst_subgroups("sensitivity", resamples=49)

    pd.testing.assert_frame_equal(search(table), search(table.sample(frac=1, random_state=0)), check_exact=True)


def test_conditions_select_n_rows_of_a_messy_table():
    table, rng = people(3000), np.random.default_rng(1)
    table["sex"] = table["sex"].where(rng.random(3000) < 0.7, table["sex"].str.lower()).mask(rng.random(3000) < 0.1)
    table["age"] = table["age"].mask(rng.random(3000) < 0.1, -1).mask(rng.random(3000) < 0.1, 999)
    table["dose"] = (rng.integers(5, 10, 3000) / 10).astype(np.float32)
    table["bmi"] = pd.Series(rng.normal(27, 4, 3000)).mask(rng.random(3000) < 0.1)
    table = table.assign(smoker=rng.random(3000) < 0.3, ward=rng.integers(3, size=3000), arm=rng.integers(2, size=3000))
    causes = [
        table["sex"].isin(["F", "f"]) & table["age"].between(20, 39),
        table["smoker"] & table["age"].between(60, 89) & (table["arm"] == 1),
        (table["dose"] >= np.float32(0.7)) & (table["ward"] == 2) & (table["bmi"] < 24),
    ]
    loss = (table["noise"] + 2 * sum(causes)).mask(rng.random(3000) < 0.05)
    options = {"bins": {"age": [40, 60]}, "missing": {"age": [999]}, "group_names": {"arm": ["control", "treated"]}}
    report = scored(loss, table[["sex", "age", "ward", "arm"]], covariates=table[["dose", "bmi", "smoker"]], **options)
    found = report.worst_subgroups("loss", top=6, resamples=0)
    masks = [selected(table, conditions) for conditions in found["conditions"]]
    assert list(found["n"]) == [mask.sum() for mask in masks]
    assert list(found["n"]) == [selected(table.astype({"dose": float}), each).sum() for each in found["conditions"]]
    assert list(found["value"]) == pytest.approx([loss[mask].mean() for mask in masks])
    assert all(max(overlap(mask, cause) for mask in masks[:3]) > 0.7 for cause in causes)


def test_no_side_is_under_min_group_size():
    table = people()
    found = classified(table, min_group_size=200, intersectional=True).worst_subgroups("accuracy", resamples=0)
    assert len(found) == 3 and found["n"].between(200, 1300).all() and table["planted"].sum() < 200


def test_copies_of_a_patient_are_no_further_evidence():
    table = people(400)
    copies = table.loc[table.index.repeat(8)]
    found = [
        scored(rows["noise"], rows[["sex", "site"]], **options).worst_subgroups("loss", top=1).iloc[0]
        for rows, options in [(table, {}), (copies, {"subject_ids": copies.index.to_numpy()}), (copies, {})]
    ]
    assert found[0]["rule"] == found[1]["rule"] and found[2]["adjusted_p"] < 0.05 < found[1]["adjusted_p"]


def test_a_difference_within_patients_is_found():
    rng, eye = np.random.default_rng(0), np.tile(["left", "right"], 200)
    loss = rng.normal(size=200).repeat(2) + rng.normal(eye == "left")
    row = scored(loss, {"eye": eye}, subject_ids=np.arange(400) // 2).worst_subgroups("loss").iloc[0]
    assert row["conditions"] == {"eye": ["left"]} and row["adjusted_p"] < 0.05


@pytest.mark.parametrize(
    ("statistic", "of_errors"),
    [
        ("bias", np.mean),
        ("mae", lambda errors: errors.abs().mean()),
        ("rmse", lambda errors: (errors**2).mean() ** 0.5),
    ],
)
def test_errors_of_a_regression(statistic, of_errors):
    table = people()
    errors = table["noise"] - 3 * table["planted"]
    report = tf.evaluate_regression(errors, 0 * errors, table[["sex", "site"]], covariates=table[["age"]])
    row = report.worst_subgroups(statistic, top=1, resamples=39).iloc[0]
    mask = selected(table, row["conditions"])
    assert overlap(mask, table["planted"]) > 0.8 and row["adjusted_p"] < 0.05
    assert row["value"] == pytest.approx(of_errors(errors[mask]))


def test_organs_and_labels_have_the_values_of_by_group():
    table = people()
    is_b = table["site"] == "B"
    dice = pd.DataFrame({"liver": 0.9 + table["noise"] / 100, "spleen": table["weight"] / 10 + 0.6 - 0.1 * is_b})
    organs = tf.evaluate_segmentation(dice=dice, groups=table[["site"]])
    preds = np.c_[table["label"], table["label"] & ~(is_b & (table["noise"] > 0))]
    labels = tf.evaluate(
        preds, np.c_[table["label"], table["label"]], table[["site"]], class_names=["liver", "spleen"], num_labels=2
    )
    for report, statistic in [(organs, "mean_dice"), (labels, "tpr")]:
        both, one = (report.worst_subgroups(statistic, class_name=name).iloc[0] for name in (None, "spleen"))
        assert both["rule"] == one["rule"] == 'site = "B"'
        assert both["value"] == pytest.approx(report.by_group.loc[("site", "B"), statistic])
        assert one["value"] == pytest.approx(report.by_class.loc[("site", "B", "spleen"), statistic])


def test_a_users_own_mean_is_searched_and_their_median_is_not():
    class Missed(tf.Statistic):
        name, columns, higher_is_better = "missed", ("label", "decision"), False

        def value(self, grouped):
            return grouped.mean(~grouped["decision"], among=grouped["label"])

    def middle(preds, target):
        return preds.median()

    table = people(500)
    report = classified(table, metrics=["tpr_gap", tf.Disparity(middle, higher_is_better=True)])
    pd.testing.assert_frame_equal(report.worst_subgroups(Missed()), report.worst_subgroups("fnr"))
    with pytest.raises(ValueError, match="no mean over samples"):
        report.worst_subgroups("middle")


@pytest.mark.parametrize("loss", [[0.1] * 100, [0.0, 1.0] * 50, [1.0, 2.0, 3.0, 4.0]], ids=["same", "equal", "few"])
def test_where_nothing_is_worse_there_is_no_row(loss):
    report = scored(loss, np.arange(len(loss)) * 2 // len(loss))
    found = report.worst_subgroups("loss")
    assert found.empty and list(found) == COLUMNS
    assert "no subgroup that is large enough is worse" in report.to_html(subgroups=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"statistic": "auc"}, "compares pairs of samples.*held its level"),
        ({"statistic": "f1"}, "no mean over samples"),
        ({"statistic": "balanced_accuracy"}, "no mean over samples"),
        ({"statistic": "ece"}, "biased"),
        ({"statistic": "sensitivty"}, "'sensitivty' is not among .*'sensitivity'"),
        ({"statistic": ["tpr", "fpr"]}, "takes one statistic"),
        ({"depth": 4}, "depth must be a whole number from 1 to 3"),
        ({"top": 0}, "top must be"),
        ({"resamples": -1}, "resamples must be"),
        ({"class_name": "liver"}, "the classes are none"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        classified(people(200)).worst_subgroups(**{"statistic": "tpr"} | arguments)


def test_reports_that_cannot_be_searched():
    table = people(2000)
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 40))).add_prefix("x")
    codes = pd.DataFrame(np.random.default_rng(0).integers(50, size=(2000, 6)).astype(str)).add_prefix("x")
    for report, statistic, message in [
        (pickle.loads(pickle.dumps(classified(table))), "tpr", "saved report holds only aggregates"),
        (classified(table.assign(label=False)), "tpr", "undefined: no positive labels"),
        (tf.evaluate_scores({"ssim": table["noise"]}, table["sex"]), "ssim", "Declare higher_is_better"),
        (classified(table, covariates=wide), "accuracy", "too large: 42 columns give 12,383 sets.*Lower depth"),
        (classified(table, covariates=codes), "accuracy", "too large: there are .* rules"),
    ]:
        with pytest.raises(ValueError, match=message):
            report.worst_subgroups(statistic)
    assert len(classified(table, covariates=wide).worst_subgroups("accuracy", depth=1, resamples=0)) == 3


def test_only_a_page_that_asks_shows_a_covariate_and_it_stays_text():
    table, name, value = people(), "<b>secret</b>", '<script>"{{ 1 }}"'
    report = classified(table, ["sex"], covariates={name: table["site"].replace("B", value), "age": table["age"]})
    rule = report.worst_subgroups("sensitivity")["rule"][0]
    page = report.to_html(subgroups="sensitivity")
    assert f'{name} = "<script>\\"{{{{ 1 }}}}\\""' in rule and rule in html.unescape(page)
    assert "<script>" not in page and name not in page and "max-T" in page
    assert report.to_html(subgroups=True).count("Cross-fitted difference") == 2  # neither AUC nor observed/expected
    methods = report.methods(subgroups=True)
    assert "our adaptation of the max-T" in methods and "Westfall PH" in methods and "max-T" not in report.methods()
    for document in (report.to_html(), report.to_json(), report.to_markdown(), report.explain(), methods):
        assert "secret" not in document


def test_adult():
    """A rule of thumb that needs a degree misses the high earners who have none."""
    table = pd.read_csv(ROOT / "examples" / "data" / "adult.csv.gz")
    label, decision = table["income"] == ">50K", table["education-num"] >= 13
    covariates = table[["education-num", "hours-per-week"]]
    report = tf.evaluate(decision, label, table[["gender", "race", "age"]], bins={"age": 4}, covariates=covariates)
    (row,) = report.worst_subgroups("sensitivity").itertuples()
    assert (row.rule, row.n, row.value, row.reference_value) == ("education-num < 13", (~decision).sum(), 0, 1)


def test_weights_that_follow_a_group_raise_no_false_alarms():
    """Permuting with the weights alone gives 11% here."""
    p_values = []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        table, loss = patients(rng, 1000), rng.random(1000) < 0.7
        is_heavy = (table["scanner"] == 0) & (table["sex"] == 0) & ((table["race"] > 0) | (table["view"] > 0))
        report = scored(loss, table[["sex", "site", "race", "scanner"]], sample_weight=1 + 30 * is_heavy)
        p_values.append(report.worst_subgroups("loss", top=1, resamples=99)["adjusted_p"][0])
    assert np.mean(np.array(p_values) <= 0.05) <= 0.07


@pytest.mark.parametrize("role", ["groups", "covariates"])
@pytest.mark.parametrize(
    "spelt",
    [
        lambda age: pd.cut(age, [-np.inf, 54.5, np.inf]),
        lambda age: pd.cut(age, [0, 55, 100], right=False),
        lambda age: pd.Series(np.where(age < 55, " young", np.where(age % 2, " old", "old "))),
    ],
)
def test_conditions_match_a_column_of_intervals_or_of_padded_text(spelt, role):
    table = people()
    table["band"] = spelt(table["age"])
    columns = {"groups": ["sex", "site"], "covariates": ["label"]}
    columns[role].append("band")
    report = scored(table["wrong"], table[columns["groups"]], covariates=table[columns["covariates"]])
    found = report.worst_subgroups("loss", top=1, resamples=0).iloc[0]
    assert (selected(table, found["conditions"]) == table["planted"]).all() and found["n"] == table["planted"].sum()


@pytest.mark.parametrize("seed", range(4))
def test_no_later_row_is_better_than_all_other_samples(seed):
    table = people(seed=seed)
    wrong = table["noise"] + 2 * (table["age"] >= 70) > 1.2
    found = scored(wrong, table[["sex", "site"]], covariates=table[["age"]]).worst_subgroups("loss", top=5, resamples=0)
    assert len(found) and (found["value"] > found["reference_value"]).all()


@pytest.mark.filterwarnings("error::torchfair.FairnessWarning")
def test_a_measure_or_a_date_that_came_as_text_is_named():
    table = people()
    age = table["age"]
    covariates = {"typed": age.astype(object).mask(age == 30, "?"), "day": pd.to_datetime(age, unit="D")}
    covariates |= {"age": age, "code": age.astype(str).astype("category"), "ward": "ward " + age.astype(str)}
    report = scored(table["wrong"], table["sex"], covariates=covariates)
    with pytest.warns(tf.FairnessWarning, match="No range of 'typed', 'day' was searched"):
        report.worst_subgroups("loss", 1, resamples=0)
