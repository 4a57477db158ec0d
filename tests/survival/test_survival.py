"""Survival models: against scikit-survival and by hand, on bad input, and in a report."""

import runpy

import numpy as np
import pandas as pd
import pytest
import torch
from sksurv.datasets import load_flchain
from sksurv.metrics import concordance_index_ipcw, cumulative_dynamic_auc
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from support import ROOT, feed

import torchfair.functional as F
from benchmarks.simulation import survival as simulation
from torchfair import (
    ConcordanceGap,
    Disparity,
    FairnessReport,
    FairnessWarning,
    SurvivalFairness,
    combine,
    compare,
    evaluate_survival,
)
from torchfair._stats.samples import Grouped
from torchfair._stats.statistic import values_of
from torchfair._stats.variance.influence import Expansion
from torchfair._tasks.survival.catalog import SURVIVAL
from torchfair._tasks.survival.pairs import ComparablePairs
from torchfair._tasks.survival.task import Survival

FIGURES = ["c_index", "auc", "observed_expected"]


def cohort(size=600, ties=False, seed=0):
    """Calibrated probabilities of an event by time 1. Each of three groups has its own risk and follow-up."""
    rng = np.random.default_rng(seed)
    group = np.arange(size) % 3
    hazard = np.exp(rng.normal(0.4 * group - 1, 1))
    failure, leaving = rng.exponential(1 / hazard), rng.exponential(4 / (1 + group))
    risk, time = 1 - np.exp(-hazard), np.minimum(failure, leaving)
    if ties:
        risk, time = risk.round(1) + rng.normal(0, 1e-11, size), np.ceil(time * 8) / 8
    return risk.clip(0, 1), time, failure <= leaving, group


RISK, TIME, EVENT, GROUP = DATA = cohort()


def incidence(time, event, horizon):
    times, survival = kaplan_meier_estimator(event, time)
    return 1 - survival[times <= horizon][-1]


def oracle(risk, time, event, horizon):
    outcome = Surv.from_arrays(event, time)
    late_events_hidden = Surv.from_arrays(event & (time <= horizon), time)  # it would weigh them, though unused
    return [
        concordance_index_ipcw(outcome, outcome, risk, horizon)[0],
        cumulative_dynamic_auc(outcome, late_events_hidden, risk, horizon)[0][0],
        incidence(time, event, horizon) / risk.mean(),
    ]


@pytest.mark.parametrize("ties", [False, True])
def test_each_group_and_all_agree_with_scikit_survival(ties):
    risk, time, event, group = cohort(ties=ties)
    report = evaluate_survival(risk, time, event, group, horizon=1)
    expected = [oracle(risk[group == code], time[group == code], event[group == code], 1) for code in range(3)]
    np.testing.assert_allclose(report.by_group[FIGURES], expected, rtol=1e-12)
    np.testing.assert_allclose([report.overall[name] for name in FIGURES], oracle(risk, time, event, 1), rtol=1e-12)
    assert report.by_group["n_events"].tolist() == np.bincount(group, event).tolist()
    assert report.by_group["n_events_by_horizon"].tolist() == np.bincount(group, event & (time <= 1)).tolist()
    gap = np.ptp(np.array(expected)[:, 0])
    assert F.concordance_gap(risk, time, event, group, horizon=1) == pytest.approx(gap)
    assert F.concordance_gap(groups=group, event=event, time=time, risk=risk, horizon=1) == pytest.approx(gap)
    assert feed(ConcordanceGap(horizon=1), risk, time, event, group, batch_size=64).compute() == pytest.approx(gap)
    assert Disparity("c_index", "worst", horizon=1)(risk, time, event, group) == pytest.approx(min(expected)[0])


def test_flchain():
    people, outcome = load_flchain()
    age, time, death = people["age"].to_numpy(), outcome["futime"], outcome["death"]
    found = evaluate_survival(age, time, death, people["sex"], horizon=3650).by_group.loc["sex"]
    for sex in "FM":
        rows = (people["sex"] == sex).to_numpy()
        expected = oracle(age[rows], time[rows], death[rows], 3650)[:2]
        np.testing.assert_allclose(found.loc[sex, FIGURES[:2]].astype(float), expected, rtol=1e-12)


def test_the_pairs_of_flchain_give_harrell_s_published_c():
    people, outcome = load_flchain()
    grouped = grouped_of(people["age"], outcome["futime"], outcome["death"], people["sex"])
    later = ComparablePairs(grouped).later(np.ones(len(people)))
    harrell = grouped.total(later.concordant * grouped["event"]) / grouped.total(later.total * grouped["event"])
    assert harrell.round(5).tolist() == [0.79711, 0.76510]


def grouped_of(risk, time, event, groups, horizon=1, **more):
    task = Survival({"horizon": horizon})
    evaluation = task.evaluate(task.read({"risk": risk, "time": time, "event": event, "groups": groups, **more}))
    return evaluation.grouped(evaluation.cohort.whole, evaluation.cohort.attributes[0])


@pytest.mark.parametrize("statistic", SURVIVAL.by_group, ids=FIGURES)
@pytest.mark.parametrize("pooled", [False, True])
def test_influence_is_the_derivative_by_a_sample_s_weight(statistic, pooled):
    """So it includes what the sample does to the curve of censoring."""
    data, weight, step = cohort(90, ties=True), np.random.default_rng(1).uniform(0.5, 2, 90), 1e-5

    def expansion(weight):
        grouped = grouped_of(*data, sample_weight=weight)
        return Expansion(statistic, grouped.regrouped(np.array([0, 1, 1]), 2) if pooled else grouped)

    at_rest = expansion(weight)
    moved = [(expansion(weight * (1 + step * row)).value - at_rest.value).sum() / step for row in np.eye(90)[:45]]
    np.testing.assert_allclose(at_rest.influence()[:45], moved, atol=1e-6)


def test_weights_count_as_copies():
    copies = np.random.default_rng(2).integers(0, 4, len(RISK))
    weighted = evaluate_survival(*DATA, sample_weight=copies / 7)
    repeated = evaluate_survival(*(column.repeat(copies) for column in DATA))
    np.testing.assert_allclose(weighted.by_group[FIGURES[:2]], repeated.by_group[FIGURES[:2]], rtol=1e-10)


def test_copies_of_a_patient_add_no_evidence():
    once = evaluate_survival(*DATA, horizon=1).contrasts()
    thrice = evaluate_survival(*(np.tile(each, 3) for each in DATA), horizon=1, subject_ids=np.tile(range(600), 3))
    columns = ["difference", "low", "high"]
    np.testing.assert_allclose(thrice.contrasts()[columns], once[columns], atol=0.004)


def test_a_pooled_reference_keeps_each_group_s_censoring():
    row = evaluate_survival(*DATA, horizon=1).contrasts().xs("observed_expected", level="statistic").iloc[0]
    observed = sum(200 * incidence(TIME[code == GROUP], EVENT[code == GROUP], 1) for code in (1, 2))
    assert row["reference_value"] == pytest.approx(observed / RISK[GROUP > 0].sum(), rel=1e-12)


def test_large_strata_have_their_own_censoring_and_small_ones_their_group_s():
    by_group = grouped_of(*DATA)
    stratum = np.where(np.arange(600) < 12, 0, 1 + np.arange(600) % 2)
    values = values_of(Grouped(by_group.samples, GROUP * 3 + stratum, 9, by_group), SURVIVAL.by_group[2])
    rows = (GROUP == 0) & (stratum == 1)
    assert values[1] == pytest.approx(incidence(TIME[rows], EVENT[rows], 1) / RISK[rows].mean())

    values = values_of(Grouped(by_group.samples, np.arange(600), 600, by_group), SURVIVAL.by_group[2])
    assert (values * RISK)[GROUP == 0].mean() == pytest.approx(incidence(TIME[GROUP == 0], EVENT[GROUP == 0], 1))


def test_follow_up_that_ends_at_the_horizon():
    """Those censored just then are known to be free of the event."""
    risk, time, event = [0.9, 0.3, 0.6, 0.5, 0.1], [1, 2, 5, 5, 5], [1, 1, 1, 0, 0]
    found = evaluate_survival(risk * 2, time * 2, event * 2, list("aaaaabbbbb"), horizon=5).by_group.iloc[0]
    assert found[FIGURES].tolist() == pytest.approx([5 / 7, 5 / 6, 3 / 2.4])


def test_the_default_horizon_is_the_end_of_the_shortest_compared_follow_up():
    extra = zip(DATA, ([0.5] * 4, [0.01, 0.02, 0.01, 0.02], [True, False, False, False], [3, 3, 4, 4]), strict=True)
    data = [np.append(*each) for each in extra]
    assert evaluate_survival(*data).metadata["horizon"] == 0.02
    report, ends = evaluate_survival(*data, min_group_size=3), pd.Series(TIME).groupby(GROUP).max()
    assert report.metadata["horizon"] == ends.min() and f"The horizon was {ends.min():g}, the" in report.methods()
    assert evaluate_survival(*(np.delete(each, [600, 601]) for each in data)).metadata["horizon"] == ends.min()
    outcome = Surv.from_arrays(EVENT[::3], TIME[::3])
    expected = concordance_index_ipcw(outcome, outcome, RISK[::3], ends.min())[0]
    assert report.by_group["c_index"].iloc[0] == pytest.approx(expected, rel=1e-12)


def test_the_horizon_is_stated_with_the_group_that_set_it_and_the_events_that_it_leaves():
    data = [3, 2, 1] * 2, [100, 200, 900, 100, 400, 300], [1, 0, 1, 1, 0, 1], {"site": list("AAABBB")}
    told = (
        '400, the latest time that every compared group was followed to (set by site "B"). Follow-up lasted up to 900'
    )
    assert f"{told}, and 3 of 4 events came by the horizon." in evaluate_survival(*data).explain()
    in_years = evaluate_survival(*data, horizon=2)
    assert "The horizon was 2. Follow-up lasted up to 900, and 0 of 4 events" in in_years.explain()
    assert "Further settings" not in in_years.methods()
    assert "every compared group" not in evaluate_survival(*data[:2], [0] * 6, data[3]).explain()


def test_runs_are_combined_only_at_one_horizon():
    with pytest.raises(ValueError, match="differ in their horizon"):
        combine([evaluate_survival(*cohort(seed=seed)) for seed in (0, 1)])
    default = evaluate_survival(*DATA)
    stated = evaluate_survival(*DATA, horizon=default.metadata["horizon"], score_type="raw")
    assert combine([default, stated])["n_runs"].max() == 2


@pytest.mark.parametrize("adjust_for", [None, "half"])
def test_probabilities_against_a_baseline_of_log_hazards(adjust_for):
    options = {"horizon": 1, "covariates": {"half": list("ab") * 300}}
    ours, cox = evaluate_survival(*DATA, **options), evaluate_survival(np.log(RISK), *DATA[1:], **options)
    rows = ours.contrasts(baseline=cox, adjust_for=adjust_for).xs("0", level="group").droplevel(0)
    assert rows["difference"][FIGURES[:2]].tolist() == [0, 0]
    assert np.isnan(rows["difference"]["observed_expected"])
    assert rows["reason"]["observed_expected"].startswith("the baseline has no ratio of observed")
    assert "C-index" in str(compare({"cox": cox, "ours": ours})) and "C-index" in str(
        compare({"ours": ours, "cox": cox})
    )
    assert "observed by the horizon" in ours.methods() and "observed by the horizon" not in cox.methods()


def test_only_probabilities_for_a_stated_horizon_are_calibrated():
    logit, expected = np.log(RISK / (1 - RISK)), evaluate_survival(*DATA, horizon=1).by_group[FIGURES]
    found = evaluate_survival(logit, *DATA[1:], horizon=1, score_type="logit").by_group[FIGURES]
    np.testing.assert_allclose(found, expected)
    for risk, options in ((logit, {"horizon": 1}), (RISK, {}), (RISK, {"horizon": 1, "score_type": "raw"})):
        metric = feed(SurvivalFairness(**options), risk, *DATA[1:], batch_size=600)
        assert metric.report().by_group["observed_expected"].isna().all()
        assert not any("observed_expected" in warning for warning in metric.report().warnings)
    with pytest.warns(FairnessWarning, match="see horizon and score_type"):
        feed(SurvivalFairness(metrics=["observed_expected_ratio"]), *DATA, batch_size=600).compute()


def test_tiny_or_dense_risks_keep_their_order_and_float32_times_meet_the_horizon():
    assert F.concordance_gap(RISK * 1e-12, *DATA[1:]) == F.concordance_gap(*DATA)
    assert F.concordance_gap(0.5 + RISK * 1e-7, *DATA[1:]) == F.concordance_gap(*DATA)
    tenths = np.ceil(TIME * 10)
    whole = evaluate_survival(RISK, tenths, EVENT, GROUP, horizon=3).by_group
    single = (tenths / 10).astype("f")
    for time, horizon in ((single, 0.3), (single.tolist(), 0.3), (tenths / 10, torch.tensor(0.3))):
        assert evaluate_survival(RISK, time, EVENT, GROUP, horizon=horizon).by_group.equals(whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": np.where(np.arange(600) == 5, -1, TIME)}, r"time is negative for 1 sample \(found -1"),
        ({"time": np.where(EVENT, TIME, np.nan)}, "time is not finite .* last known time"),
        ({"time": torch.tensor(TIME).bfloat16()}, "time may have been rounded"),
        ({"time": pd.to_timedelta(TIME, "D")}, "dates or durations"),
        ({"event": EVENT + 1}, r"event is not 0 or 1 .*found 2\). Pass 1 or True"),
        ({"event": np.where(EVENT, "dead", "alive")}, "event"),
        ({"time": EVENT, "event": TIME}, "may be swapped"),
        ({"event": None}, "event is required"),
        ({"risk": RISK * np.nan}, "risk is not finite"),
        ({"risk": np.ones((600, 4))}, "risk must have one value for each sample"),
        ({"risk": 100 * RISK, "horizon": 1, "score_type": "probability"}, r"outside \[0, 1\]"),
        ({"score_type": "probability"}, "needs horizon"),
        *(({"horizon": wrong}, "horizon must be one positive number") for wrong in (0, np.inf, [1, 2], "5y")),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evaluate_survival(**{"risk": RISK, "time": TIME, "event": EVENT, "groups": GROUP} | change)


def test_a_group_that_is_not_followed_to_the_horizon_has_no_figures():
    time, event = np.where(GROUP == 2, TIME.clip(max=0.5), TIME), EVENT & ((GROUP < 2) | (TIME < 0.5))
    report = evaluate_survival(RISK, time, event, GROUP, horizon=1)
    assert report.by_group[FIGURES].isna().to_numpy().tolist() == [[False] * 3, [False] * 3, [True] * 3]
    assert any("nobody in '2' is followed to the horizon of 1" in each and "0.5" in each for each in report.warnings)
    others = report.contrasts().xs("0", level="group").droplevel(0)["reference_value"]
    assert others[FIGURES].tolist() == pytest.approx(report.by_group[FIGURES].iloc[1].tolist())


def test_a_group_without_events_is_named():
    with pytest.warns(FairnessWarning, match=r"Left out of the C-index: '2' \(no event before the horizon"):
        gap = F.concordance_gap(RISK, TIME, EVENT & (GROUP < 2), GROUP, horizon=1)
    assert gap == F.concordance_gap(*(each[GROUP < 2] for each in DATA), horizon=1)
    assert "no event" in evaluate_survival(RISK, TIME, np.zeros(600), GROUP).explain()


def test_a_risk_that_points_the_wrong_way_is_remarked_on():
    assert "pass the opposite" in evaluate_survival(-RISK, *DATA[1:]).explain()
    assert "pass the opposite" not in evaluate_survival(*DATA).explain()


def test_paired_models():
    ours, noise = evaluate_survival(*DATA, horizon=1), np.random.default_rng(3).random(600)
    theirs = evaluate_survival(np.where(GROUP == 0, noise, RISK), *DATA[1:], horizon=1)
    row = ours.contrasts(baseline=theirs).xs("c_index", level="statistic").iloc[0]
    assert row["difference"] == pytest.approx((ours.by_group - theirs.by_group)["c_index"].iloc[0]) and row["low"] > 0
    with pytest.raises(ValueError, match="horizon differs"):
        ours.contrasts(baseline=evaluate_survival(*DATA, horizon=0.9))
    with pytest.raises(ValueError, match="time differs"):
        ours.contrasts(baseline=evaluate_survival(RISK, TIME[::-1], EVENT, GROUP, horizon=1))


def test_the_report_in_words_tables_and_pictures():
    risk = np.where(GROUP == 0, np.random.default_rng(4).permutation(RISK), RISK)
    report = evaluate_survival(risk, TIME, EVENT, {"site": np.array(list("ABC"))[GROUP]}, horizon=1)
    assert '"A" has' in report.explain() and "C-index" in report.explain().split("\n\n")[0]
    assert report.table().columns[1:4].tolist() == ["C-index", "AUC", "Observed/expected"]
    assert all(each in report.methods() for each in ("The horizon was 1.", "Uno et al. (2011)", "2007;102:527"))
    saved = FairnessReport.from_json(report.to_json())
    assert saved.explain() == report.explain() and saved.methods() == report.methods()
    assert "Kaplan-Meier curves" in report.to_html()

    x, y = report.plot("survival")[1].lines[0].get_data()
    times, survival = kaplan_meier_estimator(EVENT[::3], TIME[::3])
    np.testing.assert_allclose(y, np.append(1, survival)[times.searchsorted(x, "right")])
    assert (TIME[::3] >= x[-1]).sum() >= 10


def test_a_checkpoint_keeps_the_samples():
    metric, loaded = SurvivalFairness(horizon=1), SurvivalFairness(horizon=1)
    metric.persistent(True), loaded.persistent(True)
    loaded.load_state_dict(feed(metric, *DATA, batch_size=100).state_dict())
    assert loaded.report().to_json() == evaluate_survival(*DATA, horizon=1).to_json()


@pytest.mark.parametrize("adjust_for", [None, "site"])
def test_a_slice_of_the_simulation(adjust_for):
    """Follow-up is unequal. A true rate of 5% gives more than 6 misses in 40 less than once in 200 times."""
    found = simulation.outcome(simulation.Setting("slice", 400, adjust_for=adjust_for), 40)
    assert np.nanmax([*(1 - found.own_coverage), *(1 - found.coverage), found.findings]) < 6.5 / 40


def test_the_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "survival.py"), run_name="__main__")
    assert 'sex: "F" has its risk overestimated' in capsys.readouterr().out
    assert "Kaplan-Meier curves" in (tmp_path / "survival.html").read_text()
