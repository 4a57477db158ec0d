"""Groups as people really code and type them."""

import numpy as np
import pandas as pd
import pytest
import torch
from support import feed, real_data

import torchfair
from torchfair import DisparateImpact, FairnessWarning, evaluate, find_proxies
from torchfair import functional as F


def sizes(groups, **options):
    """Fed in batches, so that declared groups are kept as counts."""
    metric = torchfair.ClassificationFairness(**options)
    report = feed(metric, torch.arange(len(groups)) % 2, None, groups, batch_size=3).report()
    return report.by_group.loc["group", "n"].to_dict()


def test_compas_coded_from_minus_one_is_named():
    compas = real_data("compas.csv")
    codes = compas.race.map({"African-American": -1, "Caucasian": 0}).fillna(1).astype(int)
    decisions = compas.decile_score >= 5
    with pytest.raises(ValueError, match=r"missing=\[-1\].*group_names"):
        F.statistical_parity_difference(decisions, groups=codes)
    rates = decisions.groupby(codes).mean()
    for options in ({"missing": []}, {"group_names": {-1: "a", 0: "b", 1: "c"}}):
        assert F.statistical_parity_difference(decisions, groups=codes, **options) == pytest.approx(np.ptp(rates))
    for options in ({"missing": [-1]}, {"num_groups": 2}):
        assert F.statistical_parity_difference(decisions, groups=codes, **options) == pytest.approx(
            np.ptp(rates.loc[0:])
        )


@pytest.mark.parametrize("container", [torch.tensor, list, lambda codes: list(map(str, codes))])
def test_what_minus_one_means(container):
    assert sizes(container([-1, 1, 1])) == {"-1": 1, "1": 2}
    assert sizes(container([-2, -1, 0, 1, 2])) == dict.fromkeys(["-2", "-1", "0", "1", "2"], 1)
    assert sizes(container([-1, 0, 70]), bins=[40]) == {"<40": 1, ">=40": 1}
    assert sizes(container([-1, -2, 1]), bins=[0]) == {"<0": 2, ">=0": 1}
    assert sum(sizes(container([-1, *range(30)]), bins=2).values()) == 30
    assert sum(sizes(container(range(-15, 15)), bins=2).values()) == 30
    for options in ({}, {"bins": [0, 1]}, {"bins": 2}, {"privileged": lambda code: code > 0}):
        with pytest.raises(ValueError, match="holds -1"):
            sizes(container([-1, 0, 1]), **options)


def test_proxies_read_minus_one_as_metrics_do():
    signs = pd.DataFrame({"sex": [-1, 1] * 20, "height": [160, 180] * 20})
    assert find_proxies(signs, "sex") == {"sex": {"height": pytest.approx(1)}}
    codes = pd.DataFrame({"race": [-1, 0, 1] * 20, "zone": ["a", "b", "b"] * 20})
    for frame in (codes, codes.astype(str)):
        with pytest.raises(ValueError, match="holds -1"):
            find_proxies(frame, "race")
        assert find_proxies(frame, "race", missing=[]) == {"race": {"zone": pytest.approx(1, abs=0.02)}}
        assert find_proxies(frame, "race", missing=[-1]) == {"race": {}}


def test_names_that_read_the_same_are_one_group():
    names = ["Native American"] * 2 + [
        "Native\xa0American",
        "native  american",
        "Native American\u200b",
        "\uff26",
        "F",
        "F",
    ]
    assert sizes(names) == {"F": 3, "Native American": 5}
    assert sizes(names, group_names=["F", "Native American"]) == {"F": 3, "Native American": 5}


@pytest.mark.parametrize(
    "pair", [("M", "Male"), ("F.", "F"), ("Fem.", "Female"), ("African-American", "African American")]
)
def test_names_that_look_like_one_group_are_pointed_out_by_every_interface(pair):
    groups, decisions = [*pair, "Other"] * 4, [1, 1, 1, 0, 0, 0] * 2
    metric = feed(DisparateImpact(), decisions, None, groups)
    report = feed(torchfair.ClassificationFairness(), decisions, None, groups)
    frame = pd.DataFrame({"sex": groups, "decision": decisions})
    calls = [metric.compute, metric.by_group, metric.interval, report.compute, lambda: find_proxies(frame, "sex")]
    for call in [*calls, lambda: F.disparate_impact(decisions, groups=groups)]:
        with pytest.warns(FairnessWarning, match="look like one"):
            call()
    assert "look like one" in report.report().explain()
    assert F.disparate_impact(decisions, groups=groups, group_names=[*pair, "Other"]) == 1


@pytest.mark.parametrize(
    "names",
    [
        ["A", "B", "AB", "O"],
        ["A+", "A-"],
        ["I", "II", "III", "IV", "V", "VIII"],
        ["Male", "Female"],
        ["Asian", "Asian American"],
        ["site 1", "site 10", "1.5 T", "15 T", "1-5", "15"],
    ],
)
def test_different_names_are_left_alone(names):
    assert F.disparate_impact([0] * len(names) + [1] * len(names), groups=names * 2) == 1


def test_ages_as_text_are_read_as_numbers():
    ages = [str(age) for age in range(15, 90)]
    with pytest.raises(ValueError, match="75 different numbers.*bins"):
        sizes([*ages, ">89"])
    for oldest in (">89", "> 89", "90+", ">=90", "\u226590"):
        assert sizes([*ages, oldest, "<1"], bins=[40, 60]) == {"<40": 26, "40-60": 20, ">=60": 31}
        assert sizes([*ages, oldest], bins=2) == {"<52.5": 38, ">=52.5": 38}
    for groups, bins in (([*ages, ">89"], [40, 95]), ([*ages, "<50"], [40]), (["30", ">89", ">89"], 2)):
        with pytest.raises(ValueError, match="not a number.*certain"):
            sizes(groups, bins=bins)


@pytest.mark.parametrize("images", [1, 4, 10])
def test_patient_ids_among_the_attributes_are_refused(images):
    table = pd.DataFrame({"sex": ["F", "M"] * 250, "patient": [f"P{index:04}" for index in range(500)]}).loc[
        np.arange(500).repeat(images)
    ]
    scores = np.linspace(0, 1, len(table))
    with pytest.raises(ValueError, match="'patient' has 500 different values.*subject_ids"):
        evaluate(scores, scores > 0.3, table)
    hidden = evaluate(scores, scores > 0.3, table, min_group_size=11).by_group.loc["patient"]
    assert hidden.drop(columns=["n", "skipped"]).isna().all(axis=None)


def test_a_column_that_follows_the_patient_is_refused_at_any_size():
    patients = np.arange(30).repeat(40)
    scores, names = np.linspace(0, 1, 1200), {"who": [f"P{index}" for index in patients]}
    with pytest.raises(ValueError, match="'who' has 30 different values"):
        evaluate(scores, np.arange(1200) % 2, names, subject_ids=patients)
    assert evaluate(scores, np.arange(1200) % 2, names).summary["n_groups"].item() == 30


@pytest.mark.parametrize(
    "sites",
    [
        [f"site {index}" for index in range(120)],
        [f"{index:03}" for index in range(1, 22)],
        [f"{index:03}" for index in range(1, 121)],
        pd.Categorical(range(101, 221)),
    ],
)
def test_many_sites_are_groups(sites):
    column = pd.Series(sites).take(np.arange(1000) % len(sites))
    report = evaluate(np.linspace(0, 1, 1000), groups={"site": column})
    assert report.by_group.loc["site", "n"].to_dict() == column.astype(str).value_counts().to_dict()


def test_ages_with_their_unit():
    with pytest.raises(ValueError, match="70 different numbers.*bins"):
        sizes([f"{age:03}Y" for age in range(70)] * 3)
    assert sizes(["045Y", "018M", "003D", "61 years", "60y"], bins=[2, 60]) == {"<2": 2, "2-60": 1, ">=60": 2}


def test_adult_s_countries_are_groups():
    adult = real_data("adult.csv.gz")
    assert evaluate(adult.age / 100, groups=adult["native-country"]).summary["n_groups"].item() == 42


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (torch.arange(2015.0, 2023), {}),
        (torch.arange(2015.0, 2023), {"bins": [2019]}),
        (torch.tensor([59.9, 30.5]), {"bins": [60]}),
    ],
)
def test_an_attribute_that_half_precision_has_rounded_is_named(values, options):
    with pytest.raises(ValueError, match="may have been rounded.*bf16-true.*integers"):
        sizes(values.bfloat16(), **options)


def test_small_whole_numbers_survive_half_precision():
    assert sizes(torch.tensor([59.0, 60, 99]).bfloat16(), bins=[60]) == {"<60": 1, ">=60": 2}


def test_intersectional_takes_combinations():
    groups = {"sex": ["F", "F", "M", "M"], "race": ["a", "b", "a", "b"], "site": [1, 1, 1, 2]}
    for option in ([("sex", "race")], ["sex", "race"]):
        report = evaluate([1, 0, 1, 0], groups=groups, intersectional=option)
        assert report.summary.index.tolist() == ["sex", "race", "site", "sex & race"]
    metric = torchfair.ClassificationFairness(
        intersectional=[("sex", "race"), ("site", "sex")], metrics="disparate_impact"
    )
    assert list(metric([float("nan")] * 4, groups=groups))[3:] == [
        "sex & race/disparate_impact",
        "site & sex/disparate_impact",
    ]
    with pytest.raises(ValueError, match="names 'age'"):
        evaluate([1, 0, 1, 0], groups=groups, intersectional=[("sex", "age")])
    for option in ("sex", [("sex",)], {"sex": "race"}):
        with pytest.raises(ValueError, match="intersectional must be"):
            torchfair.ClassificationFairness(intersectional=option)
