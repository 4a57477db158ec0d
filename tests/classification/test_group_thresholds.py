"""`threshold_by`: a threshold, or a rule, for each group."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score, recall_score

import torchfair
from torchfair import Disparity, FairnessReport, FairnessWarning, evaluate

BY_SEX = {"F": 0.25, "M": 0.4}
RULES = [None, "best_f1", "youden", {"sensitivity": 0.9}, {"specificity": 0.8}, {"selection_rate": 0.3}]


def cohort(n=600, labels=(), seed=0):
    random = np.random.default_rng(seed)
    sex, site = random.choice(["F", "M"], n), random.choice(["a", "b"], n)
    risk = random.beta(np.where(sex == "F", 2, 3), 5, (*labels, n)).T.astype(np.float32)
    return risk, (random.random(risk.shape) < risk).astype(int), {"sex": sex, "site": site}


def by_sex(*data, **options):
    return evaluate(*data, threshold_by="sex", **options)


def cells(report):
    return report.by_group[["tp", "fp", "fn", "tn"]]


def test_only_decisions_change():
    risk, label, groups = cohort()
    report, plain = by_sex(risk, label, groups, threshold=BY_SEX), evaluate(risk, label, groups, threshold=0.3)
    decision = risk > np.where(groups["sex"] == "F", 0.25, 0.4)
    for (attribute, group), row in report.by_group.iterrows():
        rows = groups[attribute] == group
        assert row["tpr"] == pytest.approx(recall_score(label[rows], decision[rows]))
        assert row["f1"] == pytest.approx(f1_score(label[rows], decision[rows]))
        assert row["selection_rate"] == pytest.approx(decision[rows].mean())
    of_scores = ["auc", "ece", "observed_expected"]
    assert report.by_group[of_scores].equals(plain.by_group[of_scores])
    assert report.metadata["threshold"] == BY_SEX


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("logits", [False, True])
def test_a_rule_is_applied_in_each_group_and_can_be_passed_back(rule, logits):
    risk, label, groups = cohort()
    scores = np.log(risk / (1 - risk)) if logits else risk
    report = by_sex(scores, label, groups, threshold=rule)
    for group in "FM":
        rows = groups["sex"] == group
        alone = evaluate(scores[rows], label[rows], {"site": groups["site"][rows]}, threshold=rule)
        assert report.metadata["threshold"][group] == alone.metadata["threshold"]
        assert report.by_group.loc[("sex", group), "tp"] == alone.overall["tp"]
    saved = FairnessReport.from_json(report.to_json(intervals=False)).metadata
    for name in ("threshold", "threshold_logit")[: 1 + logits]:
        assert cells(by_sex(scores, label, groups, **{name: saved[name]})).equals(cells(report))


def test_several_labels():
    risk, label, groups = cohort(labels=[2])
    options = {"num_labels": 2, "class_names": ["x", "y"]}
    report = by_sex(risk, label, groups, threshold=["youden", BY_SEX], **options)
    first = by_sex(risk[:, 0], label[:, 0], groups, threshold="youden").metadata["threshold"]
    assert report.metadata["threshold"] == [first, BY_SEX]
    assert '0.25 for "F", 0.4 for "M" in y' in str(report.methods())
    for given in (report.metadata["threshold"], {group: [first[group], BY_SEX[group]] for group in "FM"}):
        assert by_sex(risk, label, groups, threshold=given, **options).by_class.equals(report.by_class)


@pytest.mark.parametrize("options", [{}, {"group_names": ["F", "M"]}, {"group_names": ["F", "M"], "score_bins": 64}])
def test_a_single_metric_in_batches(options):
    risk, label, groups = cohort()
    sex = groups["sex"]
    metric = torchfair.EqualOpportunityDifference(threshold_by="sex", threshold=BY_SEX, **options)
    for rows in np.array_split(np.random.default_rng(1).permutation(len(risk)), 7):
        metric.update(torch.tensor(risk[rows]), torch.tensor(label[rows]), {"sex": sex[rows]})
    found = [recall_score(label[sex == group], risk[sex == group] > BY_SEX[group]) for group in "FM"]
    assert metric.compute().item() == pytest.approx(abs(found[0] - found[1]))


@pytest.mark.parametrize(
    ("third", "options", "said"),
    [
        ("X", {"threshold": BY_SEX}, "no threshold for 'X' of sex, as none was given"),
        (None, {"threshold": BY_SEX}, "no threshold for a missing value of sex"),
        ("X", {"threshold": {"sensitivity": 0.9}}, "no threshold for 'X' of sex, as no label is positive"),
        ("X", {"threshold": {"specificity": 0.9}, "min_group_size": 50}, "'X' of sex, as a rule needs min_group_size"),
    ],
)
def test_samples_with_no_threshold_are_named_and_left_out_of_decisions_alone(third, options, said):
    risk, label, groups = cohort()
    groups["sex"] = groups["sex"].astype(object)
    groups["sex"][:30], label[:30] = third, 0
    report = by_sex(risk, label, groups, **options)
    assert any(said in warning and "30 samples" in warning for warning in report.warnings)
    assert said in str(report.methods())
    rest = by_sex(risk[30:], label[30:], {name: each[30:] for name, each in groups.items()}, **options)
    for name in ("fpr", "selection_rate", "accuracy"):
        ours, theirs = (each.contrasts().xs(name, level="statistic").loc["site"] for each in (report, rest))
        assert np.allclose(ours[["value", "low", "high", "n"]], theirs[["value", "low", "high", "n"]])
    assert report.overall["auc"] == evaluate(risk, label, groups).overall["auc"]
    if third:
        assert report.by_group.loc[("sex", "X"), ["fp", "fpr", "selection_rate"]].isna().all()
        assert report.metadata["threshold"]["X"] is None


def test_a_statistic_of_the_user_s_never_takes_no_decision_for_a_negative():
    class Flagged(torchfair.Statistic):
        name, columns = "flagged", ("decision",)

        def value(self, grouped):
            return grouped.mean(grouped["decision"])

    metric = Disparity(Flagged(), threshold_by="sex", threshold=BY_SEX)
    assert metric([0.3, 0.3], [1, 1], {"sex": ["F", "M"]}) == 1
    metric.update([0.9], [1], {"sex": ["X"]})
    with pytest.warns(FairnessWarning, match="no threshold for 'X'"):
        assert metric.compute().isnan()


def test_a_group_called_sensitivity():
    data = [0.3, 0.3, 0.6, 0.6], [1, 1, 1, 1], {"sex": ["sensitivity", "other"] * 2}
    with pytest.raises(ValueError, match="could be a rule, or the threshold of the group"):
        by_sex(*data, threshold={"sensitivity": 0.5})
    assert by_sex(*data, threshold={"sensitivity": 0.5, "other": 0.1}).by_group["tpr"].tolist() == [1, 0.5]
    report = by_sex(*data, threshold={"sensitivity": {"sensitivity": 1}, "other": 0.5})
    assert report.by_group["tpr"].tolist() == [0.5, 1]
    assert "a rule for each group" in str(report.methods())


@pytest.mark.parametrize(
    ("values", "keys", "options"),
    [
        ([0, 1], [0, 1], {}),
        ([0.0, 1.0], ["0", 1.0], {}),
        ([False, True], [False, True], {}),
        (["F", "M"], [" f", "m"], {}),
        ([0, 1], ["F", "M"], {"group_names": ["F", "M"]}),
        ([30, 70], ["<50", ">=50"], {"bins": [50]}),
    ],
)
def test_keys_name_groups_as_the_report_does(values, keys, options):
    threshold = dict(zip(keys, [0.2, 0.4], strict=True))
    report = by_sex([0.3, 0.3], [1, 1], {"sex": np.array(values)}, threshold=threshold, **options)
    assert report.by_group["tpr"].tolist() == [1, 0]


def test_a_series_is_by_group_even_with_as_many_labels():
    report = by_sex(*cohort(labels=[2]), num_labels=2, threshold=pd.Series(BY_SEX))
    assert report.metadata["threshold"] == [BY_SEX, BY_SEX]


def test_what_is_said():
    risk, label, groups = cohort(6000)
    assert "A calibrated model" in evaluate(risk, label, groups, threshold=0.3).explain()
    given, chosen = (by_sex(risk, label, groups, threshold=each) for each in ({"F": 0.4, "M": 0.25}, "youden"))
    assert "A calibrated model" not in given.explain()
    assert 'of 0.4 for "F", 0.25 for "M". The threshold differed by sex.' in str(given.methods())
    assert "chosen on these same data within each group (best Youden index)" in str(chosen.methods())
    assert "The threshold differs by sex, and was chosen on these same data" in chosen.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": BY_SEX}, "name the attribute in threshold_by"),
        ({"threshold_by": "gender"}, "names the attribute 'gender', but groups holds"),
        ({"threshold_by": ["sex", "site"]}, "name of one attribute"),
        ({"threshold_by": "sex", "threshold": {"F": 25, "M": 40}}, "must be a probability"),
        ({"threshold_by": "sex", "threshold": {"F": 0.2, "f": 0.4}}, "name a group twice"),
        ({"threshold_by": "sex", "threshold": {"F": [0.2, 0.3]}}, "has 2 values"),
        ({"threshold_by": "sex", "threshold": [0.2, 0.3]}, "by group are a dict"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evaluate(*cohort(20), **options)


def test_a_metric_of_scores_refuses_it():
    with pytest.raises(TypeError, match="threshold_by cannot change"):
        torchfair.AUCGap(threshold_by="sex")
