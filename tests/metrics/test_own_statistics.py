"""`Statistic`, the way to extend the library."""

import pickle

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score
from support import feed, scored
from torchmetrics import MetricCollection

import torchfair
from torchfair import Disparity, Grouped, Statistic
from torchfair._tasks.catalog import STATISTICS
from torchfair._tasks.segmentation.catalog import SEGMENTATION


class ResampledYouden(Statistic):
    name, columns, higher_is_better, range = "youden_j", ("label", "decision"), True, (-1, 1)

    def value(self, grouped):
        label, decision = grouped["label"], grouped["decision"]
        return grouped.mean(decision, among=label) - grouped.mean(decision, among=~label)


class Youden(ResampledYouden):
    def influence(self, grouped):
        label, decision = grouped["label"], grouped["decision"]
        return [grouped.influence_on_mean(decision, label), grouped.influence_on_mean(decision, ~label).times(-1)]


@pytest.mark.parametrize("declared", [{}, {"num_groups": 3}], ids=["rows", "counts"])
def test_a_statistic_of_one_s_own_works_everywhere(declared):
    preds, target, group = scored()
    expected = [balanced_accuracy_score(target[group == k], preds[group == k] > 0.5, adjusted=True) for k in range(3)]
    metric = pickle.loads(pickle.dumps(feed(Disparity(Youden(), threshold=0.5, **declared), preds, target, group)))
    assert list(metric.by_group().values()) == pytest.approx(expected)
    report = torchfair.evaluate(preds, target, group, metrics=[Disparity(Youden())], threshold=0.5, **declared)
    assert report.summary.loc["group", "youden_j_gap"] == pytest.approx(np.ptp(expected))
    assert "youden_j" in torchfair.FairnessReport.from_json(report.to_json()).to_html()


@pytest.mark.parametrize("declared", [{}, {"num_groups": 2}], ids=["rows", "counts"])
def test_without_an_influence_function_the_interval_is_resampled(declared):
    exact, resampled = (
        feed(Disparity(kind(), threshold=0.5, **declared), *scored(2000, 2), batch_size=2000).interval(resamples=400)
        for kind in (Youden, ResampledYouden)
    )
    assert (resampled.low, resampled.high) == pytest.approx((exact.low, exact.high), abs=0.015)


def test_its_test_keeps_its_level():
    generator, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        target = generator.random(400) < 0.3
        metric = Disparity(Youden(), threshold=0.5)
        metric.update(generator.normal(2 * target - 1, 1.5), target, generator.integers(2, size=400))
        alarms += metric.interval(resamples=200).p_value < 0.05
    assert 2 <= alarms <= 18  # the 0.1% and 99.4% points of a binomial(200, 0.05)


# Plain means, as MAE is, and medians, which have no influence function.
OF_MASKS = [name for name, statistic in STATISTICS.items() if {*statistic.columns} <= SEGMENTATION.columns]


@pytest.mark.parametrize("name", [name for name in STATISTICS if name != "ece" and name not in OF_MASKS])
def test_each_influence_function_is_the_slope_of_its_value(name):
    """Giving one sample a little more weight moves the value as its influence says."""
    preds, target, group = scored(60, 2, ties=True)
    options = {"threshold": 0.42} if "decision" in STATISTICS[name].columns else {}
    truth = (torch.arange(60) % 9, target) if "time" in STATISTICS[name].columns else (target,)

    def grouped(weights) -> Grouped:
        metric = feed(Disparity(name, **options), preds.clamp(0.02, 0.98), *truth, group, sample_weight=weights)
        evaluation = metric._all_samples()
        return evaluation.grouped(evaluation.cohort.whole, evaluation.cohort.attributes[0])

    statistic, ones = STATISTICS[name], torch.ones(60, dtype=torch.float64)
    before = grouped(ones)
    terms = statistic.influence(before)
    for row in (0, 1, 17, 40):
        own = before.codes == before.codes[row]
        slope = sum(term.deviation[row] / term.base[own].sum() for term in terms)
        moved = statistic.value(grouped(ones + 1e-6 * (torch.arange(60) == row))) - statistic.value(before)
        assert moved[before.codes[row]] / 1e-6 == pytest.approx(slope, abs=1e-6)


class Unnamed(Statistic):
    def value(self, grouped):
        return 0.5


class OneNumber(Unnamed):
    name, columns = "one", ("label",)


class Misspelt(OneNumber):
    columns = ("labels",)


@pytest.mark.parametrize(
    ("statistic", "message"),
    [
        (Youden, "instance"),
        (Unnamed(), "needs a name"),
        (Misspelt(), "No task has"),
        (OneNumber(), "each of the 3 groups"),
    ],
)
def test_mistakes_are_named(statistic, message):
    with pytest.raises((TypeError, ValueError), match=message):
        feed(Disparity(statistic), *scored()).compute()


def test_a_disparity_prints_what_it_is():
    assert repr(Disparity("npv", "worst", threshold=0.3)) == "Disparity('npv', 'worst', threshold=0.3)"
    assert repr(torchfair.ScoreGap("ratio")) == "ScoreGap('ratio')"
    assert Disparity("sensitivity").definition == Disparity("tpr").definition


def test_options_that_leave_the_state_alone_do_not_stop_sharing():
    makers = {
        "auc": torchfair.AUCGap,
        "ece": lambda: torchfair.ECEGap(num_bins=5, min_group_size=2),
        "low": lambda: torchfair.EqualOpportunityDifference(threshold=0.3, privileged=0),
        "high": lambda: torchfair.EqualOpportunityDifference(threshold=0.7),
    }
    collection = feed(MetricCollection({name: make() for name, make in makers.items()}), *scored())
    assert len(collection.compute_groups) == 1
    assert collection.compute() == {name: feed(make(), *scored()).compute() for name, make in makers.items()}
