"""A metric offers the options that can change it, and refuses the others."""

import inspect
import json

import pandas as pd
import pytest
import torch
from support import ROOT, feed, label_maps, scored
from torch._dynamo.testing import CompileCounter
from torchmetrics import MeanMetric, MetricCollection

import torchfair
from torchfair import AUCGap, DiceGap, Disparity, ECEGap, PerGroup
from torchfair import functional as F
from torchfair._metrics.single import SingleMetric
from torchfair._metrics.updates import TakesMasks, TakesScores
from torchfair._tasks.classification.task import Classification

DATA = scored(300, 2)
NAMED = [kind for kind in SingleMetric.__subclasses__() if kind.__name__ in torchfair.__all__]
OF_SCORES = [kind for kind in NAMED if issubclass(kind, TakesScores)]
OF_MASKS = [kind for kind in NAMED if issubclass(kind, TakesMasks)]
SOMETIMES = {
    "threshold": 0.31,
    "threshold_logit": -0.8,
    "favorable_outcome": 0,
    "num_bins": 3,
    "binning": "quantile",
    "norm": "rmse",
}


def results(metric):
    feed(metric, *DATA, batch_size=300)
    return metric.compute().item(), [value.tolist() for value in metric.by_group().values()]


@pytest.mark.parametrize("kind", OF_SCORES)
@pytest.mark.parametrize("option", SOMETIMES)
def test_an_option_is_offered_exactly_where_it_changes_the_result(kind, option):
    options, definition = {option: SOMETIMES[option]}, kind.definition
    forced = kind()
    forced._task = Classification(options, definition)
    changes = results(forced) != results(kind())
    assert (option in inspect.signature(kind).parameters) == changes
    assert (option in inspect.signature(getattr(F, definition.name)).parameters) == changes
    if not changes:
        with pytest.raises(TypeError, match=f"{option} cannot change {definition.name}: it is only for"):
            kind(**options)
        with pytest.raises(TypeError, match=f"{option} cannot change"):
            getattr(F, definition.name)(*DATA, **options)


@pytest.mark.parametrize(
    ("option", "takers"),
    [
        ("epsilon", {"DisparateImpact"}),
        ("variant", {"EquityScaledDice"}),
        ("nsd_tolerance", {"NSDGap"}),
        ("measures", set()),
    ],
)
def test_options_of_one_metric(option, takers):
    assert {kind.__name__ for kind in OF_SCORES + OF_MASKS if option in inspect.signature(kind).parameters} == takers


def test_a_disparity_and_a_building_block_refuse_too():
    with pytest.raises(TypeError, match="threshold cannot change brier_gap.*make decisions"):
        Disparity("brier", threshold=0.5)
    with pytest.raises(TypeError, match="min_group_size cannot change dice_per_sample.*compare groups"):
        F.dice_per_sample(*label_maps(), num_classes=3, min_group_size=5)
    with pytest.raises(TypeError, match="threshold cannot change best_f1_threshold"):
        F.best_f1_threshold(*DATA[:2], threshold=0.5)


def test_weighting_needs_a_metric_that_takes_subjects():
    with pytest.raises(TypeError, match="weighting cannot change PerGroup"):
        PerGroup(MeanMetric(), weighting="subject")
    # The first patient's two samples count a half each, and one of them is found.
    options = {"threshold": 0.5, "weighting": "subject", "subject_ids": [0, 0, 1, 2]}
    counts = F.classification_statistics([0.9, 0.2, 0.8, 0.1], [1, 1, 1, 0], **options)
    assert (counts["tp"], counts["fn"]) == (1.5, 0.5)


def test_a_misspelling_is_matched_with_an_offered_option():
    with pytest.raises(TypeError, match="no option 'num_bin' for ece_gap. Did you mean 'num_bins'"):
        ECEGap(num_bin=3)


def test_equal_states_still_share():
    collection = MetricCollection([AUCGap(), ECEGap(num_bins=3), torchfair.AccuracyGap(threshold="youden")])
    collection.update(*DATA)
    assert len(collection.compute_groups) == 1


@pytest.mark.parametrize("release", [1, 2])
def test_a_release_s_state_loads_without_the_options_that_did_nothing(release):
    """They were AUCGap(threshold=0.3, num_bins=5), the same with score_bins, and DiceGap(variant="fairseg")."""
    metrics = torch.nn.ModuleDict(
        {"rows": AUCGap(), "counts": AUCGap(score_bins=256, group_names=["F", "M"]), "masks": DiceGap(num_classes=3)}
    )
    stored = json.loads((ROOT / "tests" / "formats" / f"state_{release}_idle_options.json").read_text())
    metrics.load_state_dict(
        {key: torch.tensor(values, dtype=getattr(torch, dtype)) for key, (dtype, values) in stored.items()}
    )
    # The samples are those of tests/project/test_formats.py.
    assert [float(metric.compute()) for metric in metrics.values()] == pytest.approx([0.25, 0.25, 2 / 3])


def test_an_option_that_matters_must_still_match():
    saved = feed(ECEGap(num_bins=3), *DATA)
    saved.persistent(True)
    with pytest.raises(ValueError, match="num_bins is 3 there"):
        ECEGap().load_state_dict(saved.state_dict())


def test_per_group_takes_the_direction_that_it_asks_for():
    with pytest.raises(ValueError, match="higher_is_better"):
        PerGroup(MeanMetric(), "worst")
    for direction, worst in ((True, 2), (False, 5)):
        metric = PerGroup(MeanMetric(), "worst", higher_is_better=direction)
        assert metric(torch.tensor([1.0, 3.0, 5.0]), ["F", "F", "M"]) == worst
        assert metric.higher_is_better is direction


@pytest.mark.parametrize("functions", [[F.auc_gap], [getattr(F, kind.definition.name) for kind in OF_SCORES[:10]]])
def test_a_function_is_one_graph_break_with_no_recompiles(functions):
    torch.compiler.reset()
    for function in functions:
        counter = CompileCounter()

        def step(preds, target, groups, function=function):
            return function(preds * 4 - 2, target, groups) + 1

        step.__code__ = step.__code__.replace()
        compiled = torch.compile(step, backend=counter)
        strict = {"fail_on_recompile_limit_hit": True} if torch.__version__ >= "2.7" else {}
        with torch._dynamo.config.patch(strict):
            for seed in range(20):
                data = scored(100, 2, seed)
                assert compiled(*data) == step(*data)
        assert counter.frame_count == 2  # one graph before the call, and one after
    assert torch._dynamo.explain(step)(*data).graph_break_count == 1


def test_a_report_s_choices_may_come_in_any_container():
    data = [0.9, 0.2, 0.7, 0.4], [1, 0, 1, 0], {"sex": list("FFMM"), "site": list("aaab")}
    expected = torchfair.evaluate(*data, metrics=["auc_gap"], primary=["auc"], intersectional=[("sex", "site")])
    pairs = pd.Series([("sex", "site")])
    found = torchfair.evaluate(*data, metrics={"auc_gap": 0.05}, primary="auc", intersectional=pairs)
    assert found.to_json() == expected.to_json()
