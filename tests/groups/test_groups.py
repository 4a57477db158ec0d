"""How `groups` is read, and what happens when a group or a result is undefined."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from support import feed, run_python, scored

import torchfair
from torchfair import AUCGap, DisparateImpact, FairnessWarning, StatisticalParityDifference
from torchfair import functional as F


def sizes(groups, batch_size=2, **options):
    """The samples in each group, from a report that is fed in small batches where the container can be sliced."""
    metric = torchfair.ClassificationFairness(metrics=["disparate_impact"], **options)
    n = len(next(iter(groups.values())) if isinstance(groups, dict) else groups)
    if isinstance(groups, list | dict | torch.Tensor):
        feed(metric, torch.linspace(0, 1, n), None, groups, batch_size=batch_size)
    else:
        metric.update(torch.linspace(0, 1, n), None, groups)
    return metric.report().by_group["n"].droplevel("attribute").to_dict()


@pytest.mark.parametrize(
    "groups",
    [
        ["F", "M", None, "F", float("nan")],
        ["F", " m", "", "f", "  ", "M", "M", "F"][:5],
        np.array(["F", "M", "", "F", " "]),
        np.array([b"F", b"M", b"", b"F", b""]),
        np.ma.array(["F", "M", "x", "F", "x"], mask=[0, 0, 1, 0, 1]),
        pd.Series(["F", "M", pd.NA, "F", None], dtype="string"),
        pd.Series(pd.Categorical(["F", "M", None, "F", None], categories=["X", "M", "F"])),
        pd.Categorical(["F", "M", None, "F", None]),
        pl.Series(["F", "M", None, "F", None]),
        pl.Series(["F", "M", None, "F", None], dtype=pl.Categorical),
    ],
)
def test_text_in_any_container(groups):
    assert {name.upper(): n for name, n in sizes(groups).items()} == {"F": 2, "M": 1}


@pytest.mark.parametrize(
    "groups",
    [
        torch.tensor([2, 10, -1, 2]),
        torch.tensor([2, 10, torch.nan, 2], dtype=torch.bfloat16),
        [2, 10.0, None, 2.0],
        [2, "10", "-1", "2"],
        pd.Series([2, 10, None, 2], dtype="Int64"),
        pl.Series([2, 10, None, 2]),
        np.array([[2], [10], [-1], [2]], dtype=np.int8),
    ],
)
def test_numbers_in_any_container_come_in_numeric_order(groups):
    assert list(sizes(groups, missing=[-1]).items()) == [("2", 2), ("10", 1)]


@pytest.mark.parametrize(
    "groups",
    [[True, False, None, True], pd.Series([True, False, None, True], dtype="boolean"), torch.tensor([1, 0, 1]).bool()],
)
def test_booleans(groups):
    assert sizes(groups) == {"False": 1, "True": 2}


def test_large_and_fractional_numbers_are_named_as_they_print():
    assert sizes(torch.tensor([2**60, 2**60 + 1, -5])) == {"-5": 1, str(2**60): 1, str(2**60 + 1): 1}
    assert sizes(torch.tensor([1.5, 0.1, 0.1, 9.9]), missing=[9.9]) == {"0.1": 2, "1.5": 1}


def test_spellings_are_one_group_shown_as_the_commonest_or_as_declared():
    typed = ["female", "Female ", " Female", "MALE", "male", "male", "Zo\u00eb", "Zoe\u0308", "Zo\u00eb"]
    assert sizes(typed) == {"Female": 3, "male": 3, "Zo\u00eb": 3}
    assert sizes(typed[:6], group_names=["Male", "FEMALE"]) == {"Male": 3, "FEMALE": 3}


def test_declared_groups_take_codes_or_names_in_any_batch():
    for names, codes in ((["F", "M"], [0, 1]), ({2: "F", 1: "M"}, [2, 1]), ({"-1": "F", "1": "M"}, [-1, 1])):
        for metric in (DisparateImpact(group_names=names), DisparateImpact(group_names=names, threshold="best_f1")):
            metric.update([1, 0], [1, 0], torch.tensor(codes))
            metric.update([1, 1, 0], [1, 0, 0], ["f", "M", None])
            metric.update([1], [1], torch.tensor([codes[1]], dtype=torch.float32))
            assert metric.by_group() == {"F": 1, "M": pytest.approx(2 / 3)}


def test_a_batch_with_only_the_last_group_counts_for_that_group():
    metric = DisparateImpact(num_groups=3)
    for group, decisions in enumerate(([0, 0, 0, 1], [0, 1, 0, 1], [1, 1, 1, 1])):
        metric.update(torch.tensor(decisions), groups=torch.full((4,), group))
    assert metric.by_group() == {"0": 0.25, "1": 0.5, "2": 1}
    assert metric.compute() == 0.25


@pytest.mark.parametrize("metric_class", [AUCGap, DisparateImpact])
@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        ([0, 1, 7, 7], {"num_groups": 2}, "unknown group for 2 samples .found 7.*num_groups=2"),
        ([0, 1, -2, 0], {"num_groups": 2}, "1 sample .found -2"),
        ([0, 1, 0.5, 0], {"num_groups": 2}, "1 sample .found 0.5"),
        (["F", "M", "X", "F"], {"group_names": ["F", "M"]}, "1 sample .found 'X'"),
        ([30, 50, "?", 70], {"bins": [40]}, r"not a number for 1 sample .found '\?'.*missing="),
    ],
)
def test_wrong_groups_fail_in_compute(metric_class, groups, options, message):
    metric = metric_class(**options)
    assert metric([0.1, 0.9, 0.2, 0.8], [0, 1, 0, 1], groups).isnan()
    with pytest.raises(ValueError, match=message):
        metric.compute()


def test_twenty_numbers_are_groups_but_more_are_not():
    assert len(sizes(torch.arange(20))) == 20
    with pytest.raises(ValueError, match="21 different numbers.*bins.*num_groups"):
        sizes(torch.arange(21))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_groups": 3, "group_names": ["F", "M"]}, "num_groups is 3 but group_names has 2"),
        ({"group_names": ["F", "f "]}, "repeat"),
        ({"group_names": [1, 2]}, "could be either"),
        ({"group_names": "FM"}, "list of names"),
        ({"num_groups": 10_001}, "10,000"),
        ({"bins": [60, 40]}, "increasing"),
        ({"bins": [40], "num_groups": 2}, "not both"),
        ({"bins": [40], "privileged": 0}, "name bins"),
        ({"group_names": ["F", "M"], "privileged": "Male"}, "'F', 'M'"),
        ({"min_group_size": {"sex": -1}}, "at least 0"),
    ],
)
def test_wrong_group_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        AUCGap(**options)


def test_an_option_for_an_attribute_that_is_not_there():
    with pytest.raises(ValueError, match="'Age', but groups holds 'age'"):
        AUCGap(bins={"Age": [40]}).update([0.5], [1], {"age": [30]})


@pytest.mark.parametrize("threshold", [0.5, "best_f1"], ids=["counts", "rows"])
@pytest.mark.parametrize(
    "ages",
    [
        torch.tensor([39, 40, 59, 60, 0, -1, 999]),
        torch.tensor([39.9, 40, 59.9, 60, 0, torch.nan, 999]),
        ["39", " 40", "59.9", 60, 0, "", "?"],
    ],
)
def test_cut_points(ages, threshold):
    metric = torchfair.ClassificationFairness(
        bins=[40, 60], missing=[999, "?"], metrics=["accuracy_gap"], threshold=threshold
    )
    report = feed(metric, torch.linspace(0, 1, 7), torch.ones(7), ages, batch_size=2).report()
    assert report.by_group.loc["group", "n"].to_dict() == {"<40": 2, "40-60": 2, ">=60": 1}
    assert report.metadata["missing"] == {"group": 2}


def test_minus_one_is_a_value_of_a_measure_that_goes_below_zero():
    assert sizes(torch.tensor([-2.5, -1.0, -1.0, 0.5]), bins=[-1]) == {"<-1": 1, ">=-1": 3}


def test_quantile_bins_come_from_all_the_data():
    ages = torch.arange(1, 102).flip(0)
    assert np.quantile(ages, [0.25, 0.5, 0.75]).tolist() == [26, 51, 76]
    assert sizes(ages, batch_size=7, bins=4) == {"<26": 25, "26-51": 25, "51-76": 25, ">=76": 26}
    assert sizes(torch.tensor([0, 0, 0, 0, 0, 0, 5, 9]), bins=4) == {"<1.25": 6, ">=1.25": 2}


def test_several_attributes():
    sex, age = ["F", "F", "M", "M", None], [70, 30, 70, 70, 30]
    options = {"bins": {"age": [60]}}
    expected = {"F": 2, "M": 2, "<60": 2, ">=60": 3, "F & <60": 1, "F & >=60": 1, "M & >=60": 2}
    for groups in (
        {"sex": sex, "age": age},
        pd.DataFrame({"sex": sex, "age": age}),
        pl.DataFrame({"sex": sex, "age": age}),
    ):
        assert sizes(groups, intersectional=True, **options) == expected
        metric = StatisticalParityDifference(**options)
        metric.update([1, 0, 1, 0, 1], groups=groups)
        assert metric.by_group() == {"F & <60": 0, "F & >=60": 1, "M & >=60": 0.5}
    matrix = torch.tensor([[0, 5], [1, 5], [1, 6]])
    for groups in (matrix, matrix.numpy(), matrix.tolist()):
        summary = torchfair.evaluate([1, 0, 1], None, groups, intersectional=True).summary
        assert summary["n_groups"].to_dict() == {"group_0": 2, "group_1": 2, "group_0 & group_1": 3}


def test_combinations_never_share_a_name():
    metric = StatisticalParityDifference()
    metric.update([1, 0], groups={"x": ["a & b", "a"], "y": ["c", "b & c"]})
    assert metric.by_group() == {'"a & b" & c': 1, 'a & "b & c"': 0}


@pytest.mark.parametrize(
    ("groups", "options"),
    [
        (["a", "a", "b", "b", "c", "c"], {"privileged": "A"}),
        (["a", "z", "b", "b", "c", "c"], {"privileged": ["a", "z"]}),
        (["a", "a", "b", "b", "c", "c"], {"privileged": lambda name: name == "a"}),
        ([0, 0, 1, 1, 2, 2], {"privileged": 0, "group_names": ["a", "b", "c"]}),
        ([0, 0, 1, 1, 2, 2], {"privileged": "a", "group_names": ["a", "b", "c"]}),
        ([True, True, False, False, False, False], {"privileged": True}),
        ([45, 50, 20, 21, 70, 71], {"privileged": lambda age: 30 < age < 55}),
        ([45, 50, 20, 21, 70, 59], {"privileged": lambda age: 30 < age < 55, "bins": [40, 60]}),
        ([45, 50, 20, 21, 70, 71], {"privileged": "40-60", "bins": [40, 60]}),
        ({"x": [0, 0, 0, 1, 1, 1], "y": [1, 1, 0, 1, 0, 1]}, {"privileged": {"x": 0, "y": 1}}),
    ],
)
def test_privileged_is_compared_with_everyone_else_pooled(groups, options):
    decisions = [1, 1, 1, 0, 0, 0]
    assert feed(StatisticalParityDifference(**options), decisions, None, groups, batch_size=4).compute() == -0.75
    assert F.disparate_impact(decisions, None, groups, **options) == 0.25


def test_a_privileged_group_that_never_occurs_is_undefined():
    with pytest.raises(ValueError, match="'privileged' .no samples.*the groups are 'F', 'M'"):
        F.disparate_impact([1, 0], None, ["F", "M"], privileged="Male", epsilon=0.01)


def test_epsilon_stands_in_for_a_privileged_rate_of_zero():
    data = [0, 0, 1, 0], None, [0, 0, 1, 1]
    with pytest.raises(ValueError, match="epsilon"):
        F.disparate_impact(*data, privileged=0)
    assert F.disparate_impact(*data, privileged=0, epsilon=0.01) == pytest.approx(50)


def test_small_groups_are_listed_and_named_but_not_compared():
    metric = StatisticalParityDifference(min_group_size=2)
    metric.update([1, 0, 1, 1, 0], groups=["a", "a", "b", "b", "c"])
    assert metric.by_group() == {"a": 0.5, "b": 1, "c": 0}
    with pytest.warns(FairnessWarning, match="'c' .fewer than min_group_size=2"):
        assert metric.compute() == 0.5


def test_a_declared_group_with_no_samples_is_named():
    with pytest.warns(FairnessWarning, match="'c' .no samples"):
        assert F.disparate_impact([1, 0, 1], None, [0, 0, 1], group_names=["a", "b", "c"]) == 0.5


@pytest.mark.parametrize(
    ("metric_class", "data", "reason"),
    [
        (AUCGap, ([0.1, 0.9], [0, 1], [0, 0]), "fewer than two groups"),
        (torchfair.WorstGroupAUC, ([0.1, 0.9, 0.5], [0, 1, 1], [0, 0, 1]), "'1' .one label only"),
        (torchfair.EqualizedOddsScore, ([0.1, 0.9], [0, 0], [0, 1]), "no label is positive"),
        (DisparateImpact, ([0.1, 0.2], None, [0, 1]), "highest rate of positive decisions is 0"),
        (DisparateImpact, ([0.1, 0.9], None, [None, None]), "fewer than two groups"),
        (AUCGap, ([], [], []), "no samples"),
    ],
)
def test_undefined_is_nan_with_one_warning_or_an_error(metric_class, data, reason):
    metric, function = metric_class(), getattr(F, metric_class.definition.name)
    assert metric(*data).isnan()  # a warning here would be an error
    for call in (metric.compute, lambda: function(*data, undefined="nan")):
        with pytest.warns(FairnessWarning, match=reason) as caught:
            assert call().isnan()
        assert len(caught) == 1
    strict = metric_class(undefined="raise")
    assert strict(*data).isnan()
    for call in (strict.compute, lambda: function(*data)):
        with pytest.raises(ValueError, match=reason):
            call()


def test_one_decision_for_everyone_is_pointed_out():
    with pytest.warns(FairnessWarning, match="same decision.*not evidence of fairness"):
        assert F.disparate_impact([0.6, 0.7], None, [0, 1]) == 1


def test_opposite_rate_differences_do_not_hide_in_unsigned_metrics():
    data = [0, 1, 1, 0], [1, 0, 1, 0], [0, 0, 1, 1]
    assert F.average_odds_difference(*data, privileged=0) == 0
    assert F.average_odds_difference(*data) == F.equalized_odds_difference(*data, privileged=0) == 1
    assert F.equalized_odds_score(*data, privileged=0) == 0


class TestLimits:
    def test_ids_passed_as_an_attribute(self):
        n = 120_000
        metric = feed(AUCGap(), torch.rand(n), torch.arange(n) % 2, [f"p{i}" for i in range(n)], batch_size=10_000)
        with pytest.raises(ValueError, match="more than 10,000 groups.*subject_ids"):
            metric.compute()

    @pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA is enforced on Linux")
    def test_refusals_need_little_memory(self):
        program = """
import resource, pytest, torch, torchfair.functional as F
n = 10**6
preds, ids = torch.rand(n), torch.arange(n)
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
cross = {name: torch.randint(9000, (n,)) for name in "abcdef"}
for groups, options in ((ids, {}), (cross, {"num_groups": 9000})):
    with pytest.raises(ValueError, match="more than 10,000 groups"):
        F.disparate_impact(preds, groups=groups, **options)
print("refused")
"""
        assert run_python("-c", program).strip() == "refused"

    def test_a_cross_that_is_too_large(self):
        preds, target, _ = scored(20_000)
        groups = {name: torch.randint(5000, (20_000,)) for name in "abcdef"}
        metric = feed(DisparateImpact(num_groups=5000), preds, target, groups, batch_size=20_000)
        with pytest.raises(ValueError, match="combination of 'a', 'b'.*more than 10,000 groups"):
            metric.compute()


class TestPairingByIndex:
    preds, target, group = (pd.Series(column, index=[f"p{i}" for i in range(60)]) for column in scored(60))

    def expected(self, rows=slice(None)):
        return F.auc_gap(*(column[rows].to_numpy() for column in (self.preds, self.target, self.group)))

    def test_another_order_is_paired_by_label_with_a_note(self):
        arguments = self.preds, self.target[::-1], {"g": self.group.sample(frac=1, random_state=0)}
        assert F.auc_gap(*arguments) == AUCGap()(*arguments) == self.expected()
        assert any("paired by index label" in warning for warning in torchfair.evaluate(*arguments).warnings)

    def test_a_subset_of_a_table_is_paired_by_label(self):
        rows = slice(None, None, -2)
        assert F.auc_gap(self.preds[rows], self.target, self.group.to_frame()) == self.expected(rows)
        preds, target, group = (column.reset_index(drop=True) for column in (self.preds, self.target, self.group))
        assert F.auc_gap(preds[rows], target, group) == self.expected(rows)

    def test_a_default_index_makes_the_intent_unclear(self):
        preds, target, group = (column.reset_index(drop=True) for column in (self.preds, self.target, self.group))
        for arguments in ((preds, target[::-1], group), (preds[::-1], target, group), (preds[:30], target, group)):
            with pytest.raises(ValueError, match=r"default.*by position.*to_numpy.*by label.*\.loc"):
                F.auc_gap(*arguments)

    def test_row_numbers_against_labels_can_only_be_paired_by_position(self):
        assert F.auc_gap(self.preds.reset_index(drop=True), self.target, self.group) == self.expected()

    def test_an_unknown_label_is_named(self):
        with pytest.raises(ValueError, match="lacks 'p0'"):
            F.auc_gap(self.preds, self.target.rename({"p0": "q"}), self.group)

    def test_labels_among_the_later_arguments_are_paired_too(self):
        assert F.auc_gap(self.preds.reset_index(drop=True), self.target, self.group[::-1]) == self.expected()


def test_a_group_whose_targets_are_all_ignored_is_named():
    with pytest.warns(FairnessWarning, match="left out 'c' .every target is ignore_index"):
        F.auc_gap([0.9, 0.1, 0.8, 0.2, 0.3], [1, 0, 1, 0, -1], list("aabbc"), ignore_index=-1)


def test_a_declared_group_that_is_in_no_combination_is_named():
    with pytest.warns(FairnessWarning, match="sex: left out 'X' .no samples"):
        F.disparate_impact([1, 0], groups={"sex": [0, 1], "site": [5, 5]}, group_names={"sex": ["F", "M", "X"]})


@pytest.mark.parametrize("missing", ["Unknown", 2])
def test_a_declared_group_that_is_marked_missing(missing):
    for groups in (torch.tensor([0, 1, 2]), ["F", "M", "unknown"]):
        assert sizes(groups, group_names=["F", "M", "unknown"], missing=[missing]) == {"F": 1, "M": 1}


def test_names_that_are_numbers_may_come_in_a_tensor():
    assert sizes(torch.tensor([2019, 2020, 1]), group_names=[2019, 2020]) == {"2019": 1, "2020": 2}


def test_a_misspelt_privileged_group_is_named():
    with pytest.warns(FairnessWarning, match="'asain', which no sample has"):
        F.disparate_impact([1, 1, 0], groups=["W", "Asian", "B"], privileged=["W", "Asain"])


def test_numbers_that_were_saved_as_text():
    assert sizes(["1", "1.0", "-1.0", "01"], missing=[-1]) == {"01": 1, "1": 2}
    ages = [*map(str, range(30, 60)), "?"]
    with pytest.raises(ValueError, match="30 different numbers.*bins"):
        sizes(ages, missing=["?"])
    with pytest.raises(ValueError, match="30 different numbers.*bins"):
        sizes(ages)


def test_a_stray_negative_age_does_not_make_minus_one_an_age():
    for stray in (-2, -9):
        with pytest.raises(ValueError, match="holds -1"):
            sizes(torch.tensor([30, 50, -1, -1, stray]), bins=[40])
    assert sizes(torch.tensor([30, 50, -1, -1]), bins=[0, 40]) == {"<0": 0, "0-40": 1, ">=40": 1}
    assert sizes(torch.tensor([-2, -1, 1]), bins=[0]) == {"<0": 2, ">=0": 1}


def test_a_group_that_is_not_compared_cannot_hide_that_everyone_gets_one_decision():
    report = torchfair.evaluate([1] * 20 + [0], groups=["a", "b"] * 10 + ["c"], min_group_size=5)
    assert set(report.verdicts()["verdict"]) == {"undefined"}
